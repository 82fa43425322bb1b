//! What people declined or reverted. A version stays held until the base has moved past it.

use std::cmp::{Ordering, Reverse};

use super::policy_changes::PolicyChanges;
use super::record::{Record, VersionHash};
use crate::domain::policy::Policy;

/// For one policy. Beyond that the oldest ends.
const MAX_HOLDS: usize = 32;
/// A record notes the tag and the pull request of so many marks, so that it fits into a body.
const MAX_NOTES: usize = 250;

impl Record {
    /// Turns what a finished pull request offered into holds.
    pub fn finish(&mut self, number: u64, is_merged: bool) {
        // A hold without a tag has no place in the order, so it ends with the policy's next merge.
        // A branch that a person edited may have been merged without that update.
        if is_merged && !self.paused {
            let (tags, offered) = (&self.tags, &self.offered);
            for holds in [&mut self.declined, &mut self.merged] {
                holds
                    .retain(|mark| tags.contains_key(mark) || mark.peers(offered).next().is_none());
            }
        }
        let room = MAX_NOTES.saturating_sub(self.pulls.len());
        self.pulls.extend(self.offered.iter().take(room).map(|mark| (mark.clone(), number)));
        if is_merged { &mut self.merged } else { &mut self.declined }.append(&mut self.offered);
    }

    /// `None` for what is no step forward, even if the same version once was.
    pub fn note_tag(&mut self, mark: &VersionHash, tag: Option<&String>) {
        self.tags.remove(mark);
        let tag = tag.filter(|_| self.tags.len() < MAX_NOTES);
        self.tags.extend(tag.map(|tag| (mark.clone(), tag.clone())));
    }

    /// Takes over what another record knows of its holds, unless its own pull request is later.
    pub fn learn(&mut self, other: &Self) {
        let holds = Vec::from_iter(self.declined.iter().chain(&self.merged).cloned());
        for mark in holds {
            let (number, tag) = (other.pulls.get(&mark), other.tags.get(&mark));
            let order = number.cmp(&self.pulls.get(&mark));
            if order.is_gt() || (order.is_eq() && tag.is_some()) {
                self.note_tag(&mark, tag);
                self.pulls.extend(number.map(|&number| (mark, number)));
            }
        }
    }

    /// Ends the holds of a policy that the base has moved past, and the oldest of too many, unless
    /// that one `is_selected`.
    pub fn end_holds(
        &mut self,
        own: &VersionHash,
        (share, policy): (&PolicyChanges<'_, '_>, &Policy),
        is_selected: impl Fn(&VersionHash) -> bool,
    ) {
        let is_passed = |tag: &String| {
            let mut places = share.tags().map(|now| policy.place(now, tag)).peekable();
            places.peek().is_some() && places.all(|place| place == Some(Ordering::Greater))
        };
        for holds in [&mut self.declined, &mut self.merged] {
            let mut all = Vec::from_iter(own.peers(holds).cloned());
            all.sort_by_key(|mark| Reverse(self.pulls.get(mark).copied()));
            for (rank, mark) in all.iter().enumerate() {
                if (rank >= MAX_HOLDS && !is_selected(mark))
                    || self.tags.get(mark).is_some_and(is_passed)
                {
                    holds.remove(mark);
                }
            }
        }
    }
}
