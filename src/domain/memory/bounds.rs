//! Keeps a part of the memory within its size.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

/// The length of a value in JSON.
pub fn stored_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |text| text.len())
}

/// Keeps the entries of the highest `rank` that fit into `room` bytes.
pub fn retain_within<T: Serialize, R: Ord>(
    entries: &mut BTreeMap<String, T>,
    mut room: usize,
    rank: impl Fn(&T) -> R,
) {
    let mut all = Vec::from_iter(std::mem::take(entries));
    all.sort_by_key(|(_, value)| Reverse(rank(value)));
    for entry in all {
        if let Some(left) = room.checked_sub(stored_size(&entry)) {
            room = left;
            entries.insert(entry.0, entry.1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_ranks_go_first() {
        let mut entries =
            BTreeMap::from([("a", 3), ("b", 1), ("c", 2)].map(|(k, v)| (k.into(), v)));
        retain_within(&mut entries, 2 * r#"["a",3]"#.len(), |rank| *rank);
        assert_eq!(Vec::from_iter(entries.keys()), ["a", "c"]);
    }
}
