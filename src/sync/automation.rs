//! Observes all of an automation's branches, and has each brought up to date in the right order.

use std::collections::{BTreeMap, BTreeSet};

use super::branch::BranchSync;
use super::context::RepoContext;
use super::outcome::{BranchOutcome, MergeState, MergeStates};
use crate::domain::pull_request::{
    AutomationBumps, BranchQueue, ObservedBranch, PlannedBase, branches, hash, record_of,
};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::id::AutomationId;

/// Syncs the automation with this index in the plan's catalog. There is an outcome for each branch
/// that matters, and at least one.
pub async fn sync_automation<'a>(
    repo: &RepoContext<'_>,
    base: &PlannedBase<'a>,
    index: AutomationId,
    merges: &MergeStates,
) -> Vec<BranchOutcome<'a>> {
    let bumps = &AutomationBumps::new(base, index);
    if let Some(reason) = base.pause(index) {
        return pause(repo, bumps, reason);
    }
    match observe(repo, bumps).await {
        Ok(observed) => sync_branches(repo, bumps, observed, merges).await,
        Err(error) => {
            let report = AutomationReport::new(bumps.automation, &bumps.due);
            let status = repo.open.status(bumps.base_name(), &bumps.main);
            vec![BranchOutcome::new(report, status, Vec::new(), Some(error.into()))]
        }
    }
}

/// Leaves the open pull requests as they are.
fn pause<'a>(
    repo: &RepoContext<'_>,
    bumps: &AutomationBumps<'_, 'a>,
    reason: &str,
) -> Vec<BranchOutcome<'a>> {
    let mut names: BTreeSet<_> = repo.open.branches_of(&bumps.main).collect();
    let is_idle = names.is_empty() && bumps.has_nothing_to_do();
    if names.is_empty() {
        names.insert(&bumps.main);
    }
    let outcome = |name: &String| {
        let mut status = repo.open.status(bumps.base_name(), name);
        if !is_idle {
            status.hold(reason);
        }
        BranchOutcome::new(AutomationReport::new(bumps.automation, &[]), status, Vec::new(), None)
    };
    names.into_iter().map(outcome).collect()
}

/// Observes all the branches or none, since any of them may have a bump.
async fn observe(
    repo: &RepoContext<'_>,
    bumps: &AutomationBumps<'_, '_>,
) -> Result<Vec<ObservedBranch>, Diagnostic> {
    let existing = branches(repo.refs, &bumps.main).into_iter().map(|(name, _)| name);
    let due: BTreeSet<_> = bumps.branch_for_policy.values().collect();
    let open: BTreeSet<_> = repo.open.branches_of(&bumps.main).collect();
    let mut names: BTreeSet<_> = existing.chain(due.clone()).chain(open.clone()).collect();
    names.insert(&bumps.main);
    let mut all = Vec::new();
    for name in names {
        let observed = repo.observe(bumps.base, name).await?;
        let is_wanted = *name == bumps.main || due.contains(name) || open.contains(name);
        all.extend((is_wanted || !observed.branch.is_copy(name)).then_some(observed));
    }
    Ok(all)
}

async fn sync_branches<'a>(
    repo: &RepoContext<'_>,
    bumps: &AutomationBumps<'_, 'a>,
    observed: Vec<ObservedBranch>,
    merges: &MergeStates,
) -> Vec<BranchOutcome<'a>> {
    let is_merging =
        |branch: &ObservedBranch| matches!(merges.of(branch), Some(MergeState::Merging(_)));
    let mut queue = BranchQueue::new(bumps, &observed, is_merging);
    let mut outcomes = BTreeMap::new();
    while let Some(queued) = queue.next() {
        let (position, merge) = (queued.position, merges.of(&observed[queued.position]));
        let (outcome, pull) = BranchSync::new(repo, bumps, &observed, queued).run(merge).await;
        let record = pull.and_then(|pull| record_of(&pull).ok());
        queue.finished(position, outcome.action(), |policy| {
            record.as_ref().is_some_and(|record| record.offers(&hash(policy)))
                || outcome.held.iter().any(|(change, _)| change.target.policy_name == policy)
        });
        outcomes.insert(position, outcome);
    }
    // The first is that of the automation's own branch.
    let keeps_first = !bumps.split.by_image || outcomes.values().all(BranchOutcome::is_idle);
    outcomes.retain(|&position, outcome| !outcome.is_idle() || (position == 0 && keeps_first));
    outcomes.into_values().collect()
}
