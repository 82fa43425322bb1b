//! Carries what people declined or reverted from one of an automation's branches to another, so
//! that it holds wherever `split` puts a bump.
//!
//! Records may disagree about a policy. Then the one with the higher `turn` knows better: it was
//! written by a pass that had read the other.

use std::collections::BTreeSet;

use crate::domain::pull_request::history::BranchPulls;
use crate::domain::pull_request::record::{Record, VersionHash};

/// The record that counts for one branch.
pub struct OtherBranchRecord {
    record: Record,
    is_open: bool,
    is_draft: bool,
    /// That of its newest pull request.
    number: Option<u64>,
}

impl From<&BranchPulls> for OtherBranchRecord {
    fn from(pulls: &BranchPulls) -> Self {
        let number = pulls.newest().map(|pull| pull.number);
        let is_draft = pulls.open.as_ref().is_some_and(|pull| pull.is_draft);
        Self {
            record: pulls.previous.record.clone(),
            is_open: pulls.open.is_some(),
            is_draft,
            number,
        }
    }
}

impl OtherBranchRecord {
    pub fn offers_as_draft(&self, policies: &BTreeSet<String>) -> bool {
        self.is_draft && policies.iter().any(|policy| self.record.offers(policy))
    }

    fn marks(&self) -> impl Iterator<Item = &VersionHash> {
        let Record { offered, declined, merged, .. } = &self.record;
        offered.iter().chain(declined).chain(merged)
    }

    /// Whether a tick here would forget the holds of `other`. The box of a finished pull request
    /// stays ticked, but says nothing of later ones.
    fn speaks_for(&self, other: &Self) -> bool {
        self.is_open || other.number <= self.number
    }

    /// Whether a person has started over here since `mark` was held at `turn`.
    fn offers_anew(&self, mark: &VersionHash, generation: u64) -> bool {
        self.record.generation > generation && self.is_open && self.record.offered.contains(mark)
    }

    /// Whether the policy has selected another value since.
    fn has_moved_on(&self, mark: &VersionHash, generation: u64) -> bool {
        let mut own = self.marks().filter(|own| own.policy() == mark.policy()).peekable();
        self.record.generation > generation && own.peek().is_some() && own.all(|own| own != mark)
    }
}

/// Gives a branch the holds of other automations for the policies whose hashes `is_inherited`
/// accepts, unless a person has started over on it since.
pub fn inherit(
    own: &mut BranchPulls,
    others: &[OtherBranchRecord],
    is_inherited: impl Fn(&str) -> bool,
) {
    let (itself, is_ticked) = (OtherBranchRecord::from(&*own), own.asks_to_start_over());
    let forgets = |other: &OtherBranchRecord| is_ticked && itself.speaks_for(other);
    let matters = |mark: &&VersionHash| {
        is_inherited(mark.policy())
            && !itself.record.offered.contains(mark)
    };
    let record = &mut own.previous.record;
    for OtherBranchRecord { record: other, .. } in others.iter().filter(|one| !forgets(one)) {
        record.declined.extend(other.declined.iter().filter(matters).cloned());
        record.merged.extend(other.merged.iter().filter(matters).cloned());
        record.learn(other);
    }
}

/// Gives `own` the holds that count for these policies, which are named by their hashes. Returns
/// the turn at which it may offer them.
pub fn merge_declined(
    own: &mut BranchPulls,
    siblings: &[OtherBranchRecord],
    policies: &BTreeSet<String>,
) -> u64 {
    let itself = OtherBranchRecord::from(&*own);
    let all = || siblings.iter().chain([&itself]);
    let matters = |mark: &VersionHash| policies.contains(mark.policy());
    let is_ticked = own.asks_to_start_over();
    let forgets = |other: &OtherBranchRecord| is_ticked && itself.speaks_for(other);
    let record = &mut own.previous.record;
    record.declined.retain(|mark| !matters(mark));
    record.merged.retain(|mark| !matters(mark));
    for OtherBranchRecord { record: other, .. } in all().filter(|one| !forgets(one)) {
        let stands = |mark: &&VersionHash| {
            matters(mark) && !all().any(|s| s.offers_anew(mark, other.generation))
        };
        let is_current =
            |mark: &&VersionHash| !all().any(|one| one.has_moved_on(mark, other.generation));
        record.declined.extend(other.declined.iter().filter(stands).cloned());
        record.merged.extend(other.merged.iter().filter(stands).filter(is_current).cloned());
    }
    // A record may know the tag of a hold that only a later one brings, so this comes last.
    all().filter(|other| !forgets(other)).for_each(|other| record.learn(&other.record));
    let concerned = siblings.iter().filter(|sibling| sibling.marks().any(matters));
    concerned
        .map(|sibling| sibling.record.generation.saturating_add(1))
        .fold(record.generation, u64::max)
}
