//! Which policies each of an automation's branches is to have, and in which order they are written.
//!
//! A bump leaves a pull request only once another has it, and not at all while it is in doubt or a
//! person holds either of the two. So a change of `split` loses none and leaves none offered twice.

use std::collections::{BTreeMap, BTreeSet};

use super::bumps::AutomationBumps;
use crate::domain::catalog::Target;
use crate::domain::plan::TargetState;
use crate::domain::pull_request::branch_pulls::BranchPulls;
use crate::domain::pull_request::keep::broken_file::uneditable;
use crate::domain::pull_request::keep::failed_lookup::new_values;
use crate::domain::pull_request::observed::ObservedBranch;
use crate::domain::pull_request::record::hash;
use crate::domain::pull_request::status::BranchAction;
use crate::domain::types::collections::grouped;

/// Yields each branch once. Tell it through [`Self::finished`] what became of one before the next.
pub struct BranchQueue<'a> {
    /// The positions of the branches that are still to come.
    pending: Vec<usize>,
    assignments: BTreeMap<&'a str, PolicyBranches>,
}

/// The positions of the branches that have one policy's values, and of those that are to have them.
struct PolicyBranches {
    current: Vec<usize>,
    wanted: Vec<usize>,
    has_bump: bool,
}

/// One branch's part of the work.
#[derive(Debug, PartialEq)]
pub struct QueuedBranch<'a> {
    /// The branch's position among those that were observed.
    pub position: usize,
    /// The policies whose bumps it is to have.
    pub policies: BTreeSet<&'a str>,
    /// Whether it has bumps that go to another branch.
    pub loses_bumps: bool,
}

impl PolicyBranches {
    fn leaves(&self, position: usize) -> bool {
        self.current.contains(&position) && !self.wanted.contains(&position)
    }
}

impl<'a> BranchQueue<'a> {
    /// `is_merging` tells the branches that must stay as they are because they are being merged.
    pub fn new(
        bumps: &AutomationBumps<'_, 'a>,
        branches: &[ObservedBranch],
        is_merging: impl Fn(&ObservedBranch) -> bool,
    ) -> Self {
        let AutomationBumps { base, automation, .. } = *bumps;
        let has_unparsed_files = uneditable(base, automation).next().is_some();
        let is_frozen: Vec<_> = branches
            .iter()
            .map(|branch| branch.is_frozen(base.name) || is_merging(branch))
            .collect();
        let changed = |observed: &ObservedBranch| {
            new_values(if branches.len() > 1 { observed.branch.changes() } else { &[] })
        };
        let changed: Vec<_> = branches.iter().map(changed).collect();
        let position = |name: &String| branches.iter().position(|branch| branch.name == *name);
        let usual = position(&bumps.main).filter(|_| bumps.split.is_none());
        let assign = |(policy, targets): (&'a str, Vec<(&Target, &TargetState)>)| {
            let has_policy = |&at: &usize| {
                let BranchPulls { open, previous, .. } = &branches[at].pulls;
                branches.len() == 1
                    || (open.is_some() && previous.record.offers(&hash(policy)))
                    || targets.iter().any(|(target, _)| changed[at].contains_key(&target.key))
            };
            let current: Vec<_> = (0..branches.len()).filter(has_policy).collect();
            let due = bumps.branch_for_policy.get(policy);
            let (has_bump, due) = (due.is_some(), due.and_then(position));
            let is_unknown =
                targets.iter().any(|(_, state)| matches!(state, TargetState::Unknown(_)));
            let stays = has_unparsed_files || is_unknown || due.is_some_and(|at| is_frozen[at]);
            let mut wanted = current.clone();
            wanted.retain(|&at| stays || is_frozen[at]);
            if wanted.is_empty() {
                wanted.extend(due.or(usual));
            }
            (policy, PolicyBranches { current, wanted, has_bump })
        };
        let targets = base.plan.targets_of(bumps.index);
        let by_policy = grouped(targets, |(target, _)| target.policy_name.as_str());
        let assignments = by_policy.into_iter().map(assign).collect();
        Self { pending: (0..branches.len()).collect(), assignments }
    }

    /// Notes what became of a branch. If it could not be written, each policy stays where it was,
    /// unless the branch `has_dealt_with` it: its pull request offers it, or a person declined it.
    pub fn finished(
        &mut self,
        position: usize,
        action: BranchAction,
        has_dealt_with: impl Fn(&str) -> bool,
    ) {
        if matches!(action, BranchAction::Fail | BranchAction::Hold) {
            for (policy, PolicyBranches { current, wanted, .. }) in &mut self.assignments {
                if wanted.contains(&position) && !has_dealt_with(policy) {
                    wanted.extend(&*current);
                }
            }
        }
    }

    /// Whether a branch has values that one that is still to come must get first.
    fn waits(&self, position: usize) -> bool {
        let mut leaving = self.assignments.values().filter(|policy| policy.leaves(position));
        leaving.any(|policy| policy.wanted.iter().any(|at| self.pending.contains(at)))
    }
}

impl<'a> Iterator for BranchQueue<'a> {
    type Item = QueuedBranch<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        // Where two exchange bumps, one must go first.
        let position =
            *self.pending.iter().find(|&&at| !self.waits(at)).or(self.pending.first())?;
        self.pending.retain(|&at| at != position);
        let wanted = self.assignments.iter().filter(|(_, to)| to.wanted.contains(&position));
        let policies = wanted.map(|(policy, _)| *policy).collect();
        let loses_bumps =
            self.assignments.values().any(|policy| policy.has_bump && policy.leaves(position));
        Some(QueuedBranch { position, policies, loses_bumps })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each policy moves from one of two branches to the other.
    fn queue(moves: &[(&'static str, usize)]) -> BranchQueue<'static> {
        let assign = |&(policy, from): &(&'static str, usize)| {
            (policy, PolicyBranches { current: vec![from], wanted: vec![1 - from], has_bump: true })
        };
        BranchQueue { pending: vec![0, 1], assignments: moves.iter().map(assign).collect() }
    }

    fn queued(position: usize, policies: &[&'static str], loses: bool) -> QueuedBranch<'static> {
        QueuedBranch { position, policies: policies.iter().copied().collect(), loses_bumps: loses }
    }

    #[test]
    fn a_bump_leaves_a_branch_only_once_another_has_it() {
        for (action, has_dealt_with, last) in [
            (BranchAction::Open, true, queued(0, &[], true)),
            (BranchAction::Hold, true, queued(0, &[], true)),
            (BranchAction::Hold, false, queued(0, &["web"], false)),
            (BranchAction::Fail, false, queued(0, &["web"], false)),
        ] {
            let mut queue = queue(&[("web", 0)]);
            assert_eq!(queue.next(), Some(queued(1, &["web"], false)));
            queue.finished(1, action, |_| has_dealt_with);
            assert_eq!(Vec::from_iter(queue), [last]);
        }
    }

    #[test]
    fn two_branches_can_exchange_bumps() {
        let order = Vec::from_iter(queue(&[("web", 0), ("api", 1)]));
        assert_eq!(order, [queued(0, &["api"], true), queued(1, &["web"], true)]);
    }
}
