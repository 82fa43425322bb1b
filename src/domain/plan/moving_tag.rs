//! The digests that a tag had before. One of them stands in while the present one is too young, so
//! that a tag which is pushed more often than `minimumAge` still advances.

use super::target_group::{CandidateResult, TargetGroup};
use crate::domain::catalog::Target;
use crate::domain::gates::{Blocked, Hold, HoldKind, Purpose, Question};
use crate::domain::types::image::is_digest;
use crate::domain::types::sighting::{Sighting, TagHistory};

/// After so many earlier digests that have aged and are held all the same, only one that is on
/// offer is tried.
const MAX_FAULTY: usize = 4;

/// An earlier digest has aged, and the registry no longer serves it.
pub const DROPPED_DIGEST: HoldKind = HoldKind::lasting(
    "dropped digest",
    "have the registry keep untagged images for longer than `minimumAge`, or shorten that",
);

/// How one tag fares, with all its digests.
pub struct TagResult {
    /// `None` if every digest is held.
    pub result: Option<CandidateResult>,
    /// Why digests are held, first the one that the tag has now.
    pub holds: Vec<Hold>,
}

impl From<Hold> for TagResult {
    fn from(hold: Hold) -> Self {
        Self { result: None, holds: vec![hold] }
    }
}

impl<'a> TargetGroup<'a> {
    /// Tries the tag as it is, and then its earlier digests, newest first.
    pub fn attempt_digests(&self, tag: &'a str) -> Result<TagResult, Blocked> {
        let mut newest = match self.attempt(tag, None) {
            Err(Blocked::Held(hold)) if hold.kind.cost.is_age() => hold,
            Err(Blocked::Held(hold)) => return Ok(hold.into()),
            result => return Ok(TagResult { result: Some(result?), holds: Vec::new() }),
        };
        let is_offered = |digest: &&str| self.gates.offers_digest(tag, digest);
        let mut earlier = self.earlier_digests(tag)?;
        // A pull request is merged as it stands, even if a newer digest has aged meanwhile.
        if self.value_writer.facts.purpose == Purpose::Merge {
            earlier.retain(is_offered);
        }
        let (mut result, mut faults, mut next_to_age) = (None, Vec::new(), None);
        for (at, digest) in earlier.iter().enumerate() {
            if faults.len() >= MAX_FAULTY && !is_offered(digest) {
                continue;
            }
            match self.attempt(tag, Some(digest)) {
                Ok(found) => {
                    result = matches!(found, CandidateResult::Passed(_)).then_some(found);
                    break;
                }
                Err(Blocked::Held(hold)) if hold.kind.cost.is_age() => next_to_age = Some(hold),
                Err(Blocked::Held(hold)) => faults.push(hold),
                Err(Blocked::Needs(mut questions)) if questions.iter().all(Question::tells_age) => {
                    let stops = earlier[at + 1..].iter().map(|next| self.attempt(tag, Some(next)));
                    let more = stops.filter_map(Result::err).flat_map(Blocked::questions);
                    questions.extend(more.filter(Question::tells_age));
                    return Err(Blocked::Needs(questions));
                }
                Err(stop) => return Err(stop),
            }
        }
        if let Some(hold) = next_to_age {
            newest.reason += &format!("; {}", hold.reason);
        }
        faults.retain(|hold| result.is_none() || hold.kind != DROPPED_DIGEST);
        Ok(TagResult { result, holds: [newest].into_iter().chain(faults).collect() })
    }

    /// The questions that keep the tag's clock running, whatever else holds it now.
    pub fn watch(&self, tag: &'a str) -> Vec<Question> {
        let stop = self.gates.traits().counts_age.then(|| self.earlier_digests(tag).err());
        stop.flatten().map(Blocked::questions).unwrap_or_default()
    }

    /// Those that the values can pin without a step back, newest first.
    fn earlier_digests(&self, tag: &'a str) -> Result<Vec<&'a str>, Blocked> {
        if !self.would_move(tag)? {
            return Ok(Vec::new());
        }
        let (writer, request) = (&self.value_writer, self.request(tag));
        let Some(history) = self.history(tag, tag)? else { return Ok(Vec::new()) };
        let (staying, moving): (Vec<&Target>, Vec<_>) = (self.targets_taking_tag(&request)?)
            .into_iter()
            .partition(|target| self.has_tag(target, tag) && writer.keeps_image(target));
        if moving.iter().any(|target| writer.pulls_by_tag(target, &request)) {
            return Ok(Vec::new());
        }
        let mut earlier: Vec<&Sighting> = history.earlier.iter().collect();
        let pinned = staying.iter().filter_map(|target| target.parts().digest);
        for pinned in pinned.filter(|digest| is_digest(digest)) {
            if let Some(time) = history.first_seen(pinned) {
                earlier.retain(|seen| seen.first_seen > time || seen.digest == pinned);
            } else if let Some(in_git) = self.history(tag, pinned)? {
                // Someone may have pinned it by hand, so it is known to be older only than the
                // digests that the tag has had since.
                earlier.retain(|seen| seen.first_seen >= in_git.current.first_seen);
            }
        }
        Ok(earlier.into_iter().map(|seen| seen.digest.as_str()).collect())
    }

    /// `None` if the registry does not serve `reference`.
    fn history(&self, tag: &str, reference: &str) -> Result<Option<&'a TagHistory>, Blocked> {
        let answer =
            self.value_writer.facts.sightings(&self.value_writer.resolved.image, reference)?;
        answer.as_ref().map(Option::as_ref).map_err(|why| self.gates.candidate(tag).failure(why))
    }
}
