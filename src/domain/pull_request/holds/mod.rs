//! What people declined or reverted. A version stays held until the base has moved past it.
//!
//! `history` turns finished pull requests into holds, and `scope` says which values each is for.

mod history;
mod scope;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use history::{FinishedPull, PullHistory, PullOutcome};
pub use scope::{AppliedHold, BaseHolds};

use super::record::{Offers, Record, VersionHash};
use crate::domain::types::collections::grouped;

/// How many holds of a kind one policy can have on one branch. Beyond that the oldest ends.
const MAX_HOLDS: usize = 32;

/// The versions that one branch's finished pull requests offered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holds {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    declined: BTreeMap<VersionHash, VersionHold>,
    /// Such a version is held only while no value has it, which means that it was reverted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    merged: BTreeMap<VersionHash, VersionHold>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VersionHold {
    /// The pull request that it comes from. Release 0.1.0 did not note it for earlier holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull: Option<u64>,
    /// The tag that it went to, if that was a step forward.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
}

impl Holds {
    /// The holds of which a record carries a copy.
    fn of(record: &Record) -> Self {
        let hold = |version: &VersionHash| {
            let (pull, tag) = (record.pulls.get(version), record.tags.get(version));
            (version.clone(), VersionHold { pull: pull.copied(), tag: tag.cloned() })
        };
        let [declined, merged] =
            [&record.declined, &record.merged].map(|versions| versions.iter().map(hold).collect());
        Self { declined, merged }
    }

    /// Gives a record a copy, from which a lost memory is restored.
    pub fn copy_to(&self, record: &mut Record) {
        record.declined = self.declined.keys().cloned().collect();
        record.merged = self.merged.keys().cloned().collect();
        record.pulls.clear();
        record.tags.retain(|version, _| record.offered.contains(version));
        for (version, VersionHold { pull, tag }, _) in self.iter() {
            record.pulls.extend(pull.map(|number| (version.clone(), number)));
            let tag = tag.clone().filter(|_| !record.offered.contains(version));
            record.tags.extend(tag.map(|tag| (version.clone(), tag)));
        }
    }

    /// Each hold, with whether its pull request was merged.
    fn iter(&self) -> impl Iterator<Item = (&VersionHash, &VersionHold, bool)> {
        let declined = self.declined.iter().map(|(version, hold)| (version, hold, false));
        declined.chain(self.merged.iter().map(|(version, hold)| (version, hold, true)))
    }

    fn retain(&mut self, keeps: impl Fn(&VersionHash, &VersionHold) -> bool) {
        for holds in [&mut self.declined, &mut self.merged] {
            holds.retain(|version, hold| keeps(version, hold));
        }
    }

    /// A hold without a tag has no place in the order, so it ends with its policy's next merge.
    fn end_unordered(&mut self, merged: &Offers) {
        let policies: BTreeSet<_> = merged.keys().map(VersionHash::policy).collect();
        self.retain(|version, hold| hold.tag.is_some() || !policies.contains(version.policy()));
    }

    fn add(&mut self, offers: Offers, number: u64, is_merged: bool) {
        let holds = if is_merged { &mut self.merged } else { &mut self.declined };
        let hold = |(version, tag)| (version, VersionHold { pull: Some(number), tag });
        holds.extend(offers.into_iter().map(hold));
        let mut oldest = Vec::new();
        for mut own in grouped(&*holds, |&(version, _)| version.policy()).into_values() {
            own.sort_by_key(|(_, hold)| Reverse(hold.pull));
            oldest.extend(own.into_iter().skip(MAX_HOLDS).map(|(version, _)| version.clone()));
        }
        for version in oldest {
            holds.remove(&version);
        }
    }
}
