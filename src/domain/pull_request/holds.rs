//! What people declined or reverted. A version stays held until the base has moved past it.

use std::cmp::{Ordering, Reverse};

use super::policy_changes::PolicyChanges;
use super::record::{Record, VersionHash};
use crate::domain::policy::Policy;

/// How many holds one policy can have. Beyond that the oldest ends.
const MAX_HOLDS: usize = 32;
/// A record notes the tag and the pull request of so many versions, so that it fits into a body.
const MAX_NOTES: usize = 250;

impl Record {
    /// Turns what a finished pull request offered into holds.
    pub fn finish(&mut self, number: u64, is_merged: bool) {
        // A hold without a tag has no place in the order, so it ends with the policy's next merge.
        // A branch that a person edited may have been merged without that update.
        if is_merged && !self.paused {
            let (tags, offered) = (&self.tags, &self.offered);
            for holds in [&mut self.declined, &mut self.merged] {
                holds.retain(|version| {
                    tags.contains_key(version) || version.peers(offered).next().is_none()
                });
            }
        }
        let room = MAX_NOTES.saturating_sub(self.pulls.len());
        self.pulls.extend(self.offered.iter().take(room).map(|version| (version.clone(), number)));
        if is_merged { &mut self.merged } else { &mut self.declined }.append(&mut self.offered);
    }

    /// Notes the tag of a version. It is `None` for what is no step forward, even if the same version once was.
    pub fn note_tag(&mut self, version: &VersionHash, tag: Option<&String>) {
        self.tags.remove(version);
        let tag = tag.filter(|_| self.tags.len() < MAX_NOTES);
        self.tags.extend(tag.map(|tag| (version.clone(), tag.clone())));
    }

    /// Takes over what another record knows of its holds, unless its own pull request is later.
    pub fn learn(&mut self, other: &Self) {
        let holds = Vec::from_iter(self.declined.iter().chain(&self.merged).cloned());
        for version in holds {
            let (number, tag) = (other.pulls.get(&version), other.tags.get(&version));
            let order = number.cmp(&self.pulls.get(&version));
            if order.is_gt() || (order.is_eq() && tag.is_some()) {
                self.note_tag(&version, tag);
                self.pulls.extend(number.map(|&number| (version, number)));
            }
        }
    }

    /// Ends the holds of a policy that the base has moved past, and the oldest of too many, unless
    /// that one `is_selected`.
    pub fn end_holds(
        &mut self,
        selected: &VersionHash,
        (changes, policy): (&PolicyChanges<'_, '_>, &Policy),
        is_selected: impl Fn(&VersionHash) -> bool,
    ) {
        let is_passed = |tag: &String| {
            let mut places = changes.tags().map(|now| policy.place(now, tag)).peekable();
            places.peek().is_some() && places.all(|place| place == Some(Ordering::Greater))
        };
        for holds in [&mut self.declined, &mut self.merged] {
            let mut all = Vec::from_iter(selected.peers(holds).cloned());
            all.sort_by_key(|version| Reverse(self.pulls.get(version).copied()));
            for (rank, version) in all.iter().enumerate() {
                if (rank >= MAX_HOLDS && !is_selected(version))
                    || self.tags.get(version).is_some_and(is_passed)
                {
                    holds.remove(version);
                }
            }
        }
    }
}
