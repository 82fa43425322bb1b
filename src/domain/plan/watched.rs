//! Which of a policy's candidates have their first sight recorded.

use crate::domain::types::text::fingerprint;

/// So many of the best candidates all are.
const ALL: usize = 64;

/// Whether the candidate that has `rank` better ones is watched. Past the first 64, a quarter are,
/// and half as many again each time that the rank doubles.
///
/// A tag's hash decides how long it stays watched as newer tags push it down. So one that is
/// watched has been so ever since it appeared, and however many follow it, some tag near any age has
/// a clock. That takes 16 requests more for each doubling, and no record of the choice.
pub fn is_watched(rank: usize, tag: &str) -> bool {
    let Some(doublings) = (rank / ALL).checked_ilog2() else { return true };
    let hash = u32::from_str_radix(&fingerprint([tag], 8), 16).unwrap_or_default();
    hash.trailing_zeros() >= doublings + 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_of_many_tags_are_watched_and_none_starts_late() {
        let tag = |number: usize| format!("1.{number}.0");
        let watched = Vec::from_iter((0..4096).filter(|&rank| is_watched(rank, &tag(rank))));
        assert!((120..200).contains(&watched.len()), "{}", watched.len());
        assert!(watched.windows(2).all(|pair| pair[1] - pair[0] <= 1 + pair[0] / 2));
        assert!(watched.iter().all(|&rank| (0..rank).all(|before| is_watched(before, &tag(rank)))));
    }
}
