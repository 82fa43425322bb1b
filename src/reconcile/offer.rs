//! What a pull request should offer: the plan's bumps, plus those kept through a failure, less
//! those that a person declined or reverted.

use std::collections::{BTreeMap, BTreeSet};

use super::Base;
use super::branch::Branch;
use super::carry::carried;
use super::pulls::Memory;
use super::record::{Mark, Record, hash};
use crate::flux::{Field, Target};
use crate::plan::{Change, Parts, Plan, State, grouped};

pub struct Offer<'a> {
    pub changes: Vec<Change<'a>>,
    pub held: Vec<Change<'a>>,
    /// The offers and the holds that still apply. The title's hash is the one remembered.
    pub record: Record,
    /// What each policy selects, by its name.
    marks: BTreeMap<&'a str, Mark>,
    /// Something failed, so more may be due than is known.
    pub uncertain: bool,
    /// A file of the base that cannot be edited, and in which the branch may have bumps that a
    /// rebuild would drop.
    pub stuck_on: Option<&'a str>,
}

impl<'a> Offer<'a> {
    pub fn new(base: &Base<'a>, automation: usize, branch: &Branch, memory: &Memory) -> Self {
        let plan = base.plan;
        let on_branch = if let Branch::Clean { changes, .. } = branch { &changes[..] } else { &[] };
        let mut due = plan.changes_of(automation);
        due.extend(carried(base, automation, on_branch));
        let due = grouped(due, |change| change.target.policy_name.as_str());
        let in_force =
            plan.targets_of(automation).filter(|(_, state)| !matches!(state, State::Held(_)));
        let covered = |file: &&str| plan.catalog.automations[automation].covers_file(file);
        let uneditable = || plan.uneditable_files().filter(covered);
        // A file that is gone may have been renamed to it.
        let had_bumps = |file: &&str| {
            on_branch.iter().any(|change| change.file == *file || !base.tree.exists(&change.file))
        };
        let mut offer = Self {
            changes: Vec::new(),
            held: Vec::new(),
            record: Record { offered: BTreeSet::new(), paused: false, ..memory.record.clone() },
            marks: BTreeMap::new(),
            uncertain: uneditable().next().is_some(),
            stuck_on: uneditable().find(had_bumps),
        };
        for (policy, targets) in grouped(in_force, |(target, _)| target.policy_name.as_str()) {
            let changes = due.get(policy).map(Vec::as_slice).unwrap_or_default();
            offer.add_policy(
                policy,
                mark(plan, &targets, changes, &memory.record),
                &targets,
                changes,
            );
        }
        offer.changes.sort_by_key(|change| &change.target.place);
        offer
    }

    fn add_policy(
        &mut self,
        policy: &'a str,
        mark: Mark,
        targets: &[(&Target, &State)],
        changes: &[Change<'a>],
    ) {
        if targets.iter().any(|(_, state)| matches!(state, State::Unknown(_))) {
            self.uncertain = true;
        } else {
            // A hold ends when its policy selects another value.
            for holds in [&mut self.record.declined, &mut self.record.merged] {
                holds.retain(|held| held.policy() != mark.policy() || *held == mark);
            }
        }
        let only_names = changes.iter().all(|change| change.target.field == Field::Name);
        let in_use = targets
            .iter()
            .any(|(t, state)| **state == State::Current && (t.field != Field::Name || only_names));
        if self.record.declined.contains(&mark) || (self.record.merged.contains(&mark) && !in_use) {
            self.held.extend_from_slice(changes);
        } else if !changes.is_empty() {
            self.changes.extend_from_slice(changes);
            self.record.offered.insert(mark.clone());
        }
        self.marks.insert(policy, mark);
    }

    /// The changes that `record` offers, and the others.
    pub fn split_by(&self, record: &Record) -> (Vec<Change<'a>>, Vec<Change<'a>>) {
        let mark = |change: &Change<'_>| self.marks.get(change.target.policy_name.as_str());
        self.changes
            .iter()
            .cloned()
            .partition(|change| mark(change).is_some_and(|m| record.offered.contains(m)))
    }
}

/// Made from the values that the targets end up with, so that a kept bump has the mark it had.
fn mark(
    plan: &Plan,
    targets: &[(&Target, &State)],
    changes: &[Change<'_>],
    known: &Record,
) -> Mark {
    let (first, _) = targets[0];
    let image = plan.policy_of(first).map(|bound| bound.spelling.as_str());
    let key = hash(&first.policy_name);
    if let Some(earlier) = known.offered.iter().find(|mark| image.is_none() && mark.policy() == key)
    {
        return earlier.clone();
    }
    let mut selection = BTreeSet::new();
    for (target, _) in targets {
        let change = changes.iter().find(|change| std::ptr::eq(change.target, *target));
        let parts =
            Parts::of(target.field, change.map_or(&target.slot.value, |change| &change.new));
        selection.extend(parts.tag.into_iter().chain(parts.digest));
    }
    Mark::new(&first.policy_name, image.into_iter().chain(selection))
}
