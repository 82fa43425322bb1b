//! What people declined or reverted. A version stays held until the base has moved past it.

use std::cmp::{Ordering, Reverse};

use super::record::{Mark, Record};
use super::share::Share;
use crate::policy::Policy;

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
            let offered = Self { offered: self.offered.clone(), ..Self::default() };
            let tags = &self.tags;
            for holds in [&mut self.declined, &mut self.merged] {
                holds.retain(|mark| tags.contains_key(mark) || !offered.offers(mark.policy()));
            }
        }
        let room = MAX_NOTES.saturating_sub(self.pulls.len());
        self.pulls.extend(self.offered.iter().take(room).map(|mark| (mark.clone(), number)));
        if is_merged { &mut self.merged } else { &mut self.declined }.append(&mut self.offered);
    }

    pub fn note_tag(&mut self, mark: &Mark, tag: &str) {
        if self.tags.len() < MAX_NOTES {
            self.tags.insert(mark.clone(), tag.to_owned());
        }
    }

    /// Takes over what another record knows of its marks.
    pub fn learn(&mut self, other: &Self) {
        for mark in self.declined.iter().chain(&self.merged) {
            if let Some(tag) = other.tags.get(mark) {
                self.tags.entry(mark.clone()).or_insert_with(|| tag.clone());
            }
            if let Some(&number) = other.pulls.get(mark) {
                let own = self.pulls.entry(mark.clone()).or_insert(number);
                *own = number.max(*own);
            }
        }
    }

    /// Ends the holds of a policy that the base has moved past, unless one `is_selected`.
    pub fn end_holds(
        &mut self,
        own: &Mark,
        (share, policy): (&Share<'_, '_>, &Policy),
        is_selected: impl Fn(&Mark) -> bool,
    ) {
        let is_passed = |tag: &String| {
            let mut places = share.tags().map(|now| policy.place(now, tag)).peekable();
            places.peek().is_some() && places.all(|place| place == Some(Ordering::Greater))
        };
        for holds in [&mut self.declined, &mut self.merged] {
            let mut all = Vec::from_iter(own.peers(holds).filter(|one| !is_selected(one)).cloned());
            all.sort_by_key(|mark| Reverse(self.pulls.get(mark).copied()));
            for (rank, mark) in all.iter().enumerate() {
                if rank >= MAX_HOLDS || self.tags.get(mark).is_some_and(is_passed) {
                    holds.remove(mark);
                }
            }
        }
    }
}
