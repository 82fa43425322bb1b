//! Copies what people declined or reverted from one of an automation's branches to another, so
//! that it holds wherever `split` puts a bump.
//!
//! Records may disagree about a policy. Then the one with the higher `generation` knows better: it was
//! written by a pass that had read the other.

use std::collections::BTreeSet;

use crate::domain::pull_request::history::BranchPulls;
use crate::domain::pull_request::record::{Record, VersionHash};

/// The record that counts for one branch.
pub struct OtherBranchRecord {
    record: Record,
    is_open: bool,
    is_draft: bool,
    /// The number of its newest pull request.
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

    fn versions(&self) -> impl Iterator<Item = &VersionHash> {
        let Record { offered, declined, merged, .. } = &self.record;
        offered.iter().chain(declined).chain(merged)
    }

    /// Whether a tick here would forget the holds of `other`. The box of a finished pull request
    /// stays ticked, but says nothing of later ones.
    fn speaks_for(&self, other: &Self) -> bool {
        self.is_open || other.number <= self.number
    }

    /// Whether a person has started over here since `version` was held at `generation`.
    fn offers_anew(&self, version: &VersionHash, generation: u64) -> bool {
        self.record.generation > generation && self.is_open && self.record.offered.contains(version)
    }

    /// Whether the policy has selected another value since.
    fn has_moved_on(&self, version: &VersionHash, generation: u64) -> bool {
        let mut noted =
            self.versions().filter(|noted| noted.policy() == version.policy()).peekable();
        self.record.generation > generation
            && noted.peek().is_some()
            && noted.all(|noted| noted != version)
    }
}

/// Gives a branch the holds of other automations for the policies whose hashes `is_inherited`
/// accepts, unless a person has started over on it since.
pub fn inherit(
    pulls: &mut BranchPulls,
    others: &[OtherBranchRecord],
    is_inherited: impl Fn(&str) -> bool,
) {
    let (itself, is_ticked) = (OtherBranchRecord::from(&*pulls), pulls.asks_to_start_over());
    let forgets = |other: &OtherBranchRecord| is_ticked && itself.speaks_for(other);
    let matters = |version: &&VersionHash| {
        is_inherited(version.policy()) && !itself.record.offered.contains(version)
    };
    let record = &mut pulls.previous.record;
    for OtherBranchRecord { record: other, .. } in others.iter().filter(|other| !forgets(other)) {
        record.declined.extend(other.declined.iter().filter(matters).cloned());
        record.merged.extend(other.merged.iter().filter(matters).cloned());
        record.learn(other);
    }
}

/// Gives a branch the holds that count for these policies, which are named by their hashes. Returns
/// the generation at which it may offer them.
pub fn merge_declined(
    pulls: &mut BranchPulls,
    siblings: &[OtherBranchRecord],
    policies: &BTreeSet<String>,
) -> u64 {
    let itself = OtherBranchRecord::from(&*pulls);
    let all = || siblings.iter().chain([&itself]);
    let matters = |version: &VersionHash| policies.contains(version.policy());
    let is_ticked = pulls.asks_to_start_over();
    let forgets = |other: &OtherBranchRecord| is_ticked && itself.speaks_for(other);
    let record = &mut pulls.previous.record;
    record.declined.retain(|version| !matters(version));
    record.merged.retain(|version| !matters(version));
    for OtherBranchRecord { record: other, .. } in all().filter(|other| !forgets(other)) {
        let stands = |version: &&VersionHash| {
            matters(version) && !all().any(|sibling| sibling.offers_anew(version, other.generation))
        };
        let is_current = |version: &&VersionHash| {
            !all().any(|sibling| sibling.has_moved_on(version, other.generation))
        };
        record.declined.extend(other.declined.iter().filter(stands).cloned());
        record.merged.extend(other.merged.iter().filter(stands).filter(is_current).cloned());
    }
    // A record may know the tag of a hold that only a later one brings, so this comes last.
    all().filter(|other| !forgets(other)).for_each(|other| record.learn(&other.record));
    let concerned = siblings.iter().filter(|sibling| sibling.versions().any(matters));
    concerned
        .map(|sibling| sibling.record.generation.saturating_add(1))
        .fold(record.generation, u64::max)
}
