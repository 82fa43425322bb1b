//! Keeps a bump on the branch while its lookup fails: unknown is not "up to date".

use std::collections::{BTreeMap, BTreeSet};

use super::broken_file::{Line, changed_lines};
use crate::domain::catalog::{Target, ValueKey, finders};
use crate::domain::plan::{Change, Selection, TargetState};
use crate::domain::policy::Parts;
use crate::domain::pull_request::base::PlannedBase;
use crate::domain::types::collections::grouped;
use crate::domain::types::git::FileChange;
use crate::domain::types::id::AutomationId;

/// A value before and after a branch's commit.
pub struct ValueChange<'a> {
    file: &'a str,
    pub key: ValueKey,
    /// `None` if the commit added it.
    pub old: Option<String>,
    pub new: String,
}

pub fn moves(branch: &[FileChange]) -> Vec<ValueChange<'_>> {
    let mut moves = Vec::new();
    for change @ FileChange { file, old, new } in branch {
        let before = finders::values(file, old);
        if before.is_empty() {
            // The file did not parse when the branch was built.
            for Line { target, new_value: new, .. } in changed_lines(change).unwrap_or_default() {
                moves.push(ValueChange {
                    file,
                    old: Some(target.value.text().to_owned()),
                    key: target.key,
                    new,
                });
            }
        }
        // A clean branch changes or adds values, so they pair up with those it started from.
        let after = finders::values(file, new);
        let mut unpaired = grouped(before.iter().rev(), |(key, _)| key);
        for (position, (key, new)) in after.iter().cloned().enumerate() {
            let old = match before.len() == after.len() {
                true => before.get(position),
                false => unpaired.get_mut(&key).and_then(Vec::pop),
            };
            let (key, old) = old.cloned().map_or((key, None), |(key, old)| (key, Some(old)));
            moves.push(ValueChange { file, key, old, new });
        }
    }
    moves
}

/// What a branch changes its values to, by their keys.
pub fn new_values(branch: &[FileChange]) -> BTreeMap<ValueKey, BTreeSet<String>> {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for step in moves(branch).into_iter().filter(|step| step.old.as_ref() != Some(&step.new)) {
        values.entry(step.key).or_default().insert(step.new);
    }
    values
}

/// For each unknown target that the base has not changed, the value that the branch gave it; and
/// the same for the lines kept in files that do not parse.
pub fn kept_bumps<'a>(
    base: &PlannedBase<'a>,
    automation: AutomationId,
    moves: &[ValueChange<'_>],
    kept: &'a [Line],
) -> Vec<Change<'a>> {
    let on_branch = |target: &'a Target| {
        let old = Some(target.value.whole().text()).filter(|_| !target.value.is_missing());
        let same_value =
            moves.iter().filter(|step| step.key == target.key && step.old.as_deref() == old);
        // The base may have moved the value to another file.
        let is_gone = |file: &str| {
            let is_there =
                |t: &Target| t.location.file == file && t.policy_name == target.policy_name;
            !base.plan.targets().any(|(t, _)| is_there(t))
                && !kept.iter().any(|line| is_there(&line.target))
        };
        let step = (same_value.clone().find(|step| step.file == target.location.file))
            .or_else(|| same_value.clone().find(|step| is_gone(step.file)))?;
        Some((target, target.value.read(&step.new).filter(|new| new != target.value.text())?))
    };
    let change = |(target, new): (&'a Target, String)| {
        let policy = base.plan.policy_of(target);
        let [from, to] = [target.value.text(), &new].map(|value| Parts::of(target.part, value));
        let downgrade = policy.is_some_and(|bound| from.downgrades_to(&to, &bound.policy));
        let selection = Selection::new(to.tag, to.digest);
        Change {
            target,
            policy,
            new: new.clone(),
            downgrade,
            selection,
            unchecked: false,
            review: None,
            findings: Default::default(),
            receipt: None,
            together: None,
        }
    };
    let targets = base.plan.targets_of(automation);
    let unknown = targets.filter(|(_, state)| matches!(state, TargetState::Unknown(_)));
    let mut changes: Vec<_> = (unknown.filter_map(|(target, _)| on_branch(target)))
        .chain(kept.iter().map(|line| (&line.target, line.new_value.clone())))
        .map(change)
        .collect();
    for peers in grouped(&mut changes, |change| change.target.policy_name.clone()).into_values() {
        Selection::share(peers.into_iter().map(|change| &mut change.selection));
    }
    changes
}
