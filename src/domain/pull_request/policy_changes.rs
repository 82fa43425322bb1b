//! The targets and changes that one policy has in an automation, and what it selects.

use std::collections::BTreeSet;

use crate::domain::catalog::Target;
use crate::domain::plan::{Change, TargetState};
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::collections::grouped;
use crate::domain::types::image::is_tag;

pub struct PolicyChanges<'a, 'b> {
    pub policy: &'a str,
    pub targets: &'b [(&'b Target, &'b TargetState)],
    pub changes: &'b [Change<'a>],
    /// Its bumps are for this branch.
    pub is_owned: bool,
}

pub fn is_unknown(state: &TargetState) -> bool {
    matches!(state, TargetState::Unknown(_))
}

impl PolicyChanges<'_, '_> {
    /// Whether the base has what the policy selects, anywhere.
    pub fn is_in_use(&self) -> bool {
        let only_names = self.changes.iter().all(|change| change.target.part == RefPart::Name);
        let counts = |target: &Target| target.part != RefPart::Name || only_names;
        self.targets.iter().any(|(target, state)| **state == TargetState::Current && counts(target))
    }

    /// The tag to which its changes go, if that is a step forward.
    pub fn next_tag(&self) -> Option<String> {
        let mut forward = self.changes.iter().filter(|change| !change.downgrade);
        forward.find_map(|change| {
            let [old, new] = [change.old(), &change.new].map(|v| Parts::of(change.target.part, v));
            let tag = new.tag.filter(|_| old.tag != new.tag)?.replace('+', "_");
            is_tag(&tag).then_some(tag)
        })
    }

    /// The tags and digests that the targets end up with, so that a kept bump has the hash it had.
    /// After a failure they may differ. Then the planner's bumps count first, and kept ones next.
    pub fn selection(&self) -> BTreeSet<&str> {
        let has_bump =
            self.targets.iter().any(|(_, state)| matches!(state, TargetState::Bump { .. }));
        let (mut tags, mut digests) = (Vec::new(), Vec::new());
        for (target, state) in self.targets {
            let change = self.changes.iter().find(|change| change.target.id == target.id);
            let weight = (has_bump && !is_unknown(state), is_unknown(state) && change.is_some());
            let parts =
                Parts::of(target.part, change.map_or(target.value.text(), |change| &change.new));
            tags.extend(parts.tag.map(|tag| (weight, tag)));
            digests.extend(parts.digest.map(|digest| (weight, digest)));
        }
        let best = [tags, digests].map(|all| grouped(all, |(weight, _)| *weight).pop_last());
        best.into_iter().flatten().flat_map(|(_, all)| all).map(|(_, part)| part).collect()
    }
}
