//! Merges that the forge would make by itself: from a queue, or through the auto-merge that 0.1.0
//! turned on. The record notes each before it is asked for, so that a later pass can call it off.

use super::context::RepoContext;
use super::execute::BranchWriter;
use super::outcome::{WriteError, forge_failure};
use crate::domain::pull_request::{ForgeMergeAction, Record, record_of};
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::PullRequest;
use crate::domain::types::git::BRANCH_PREFIX;
use crate::forge::Forge;

impl BranchWriter<'_> {
    pub(super) async fn note_forge_merge(
        &self,
        forge: &dyn Forge,
        to: ForgeMergeAction,
    ) -> Result<(), WriteError> {
        self.note(forge, |record| record.auto_merge = to.noted()).await
    }

    /// `was_on` says that the forge had agreed. If it has nothing to cancel then, someone else did.
    pub(super) async fn call_off(&self, forge: &dyn Forge, was_on: bool) -> Result<(), WriteError> {
        let Some(PullRequest { number, url, .. }) = &self.pull else { return Ok(()) };
        let _writing = super::shutdown::writing().await;
        let is_stopped = !forge.cancel_merge(*number).await.map_err(forge_failure)? && was_on;
        tracing::info!(url, is_stopped, "the forge will not merge it by itself");
        self.note_forge_merge(
            forge,
            if is_stopped { ForgeMergeAction::Stopped } else { ForgeMergeAction::None },
        )
        .await
    }
}

/// Calls off every merge of which it is not known that it was judged. This comes before the
/// repository is read, so that no fault in that keeps one on. False if there was none.
pub async fn disarm(repo: &RepoContext<'_>) -> (bool, Vec<Diagnostic>) {
    call_off_each(repo, |pull, record| {
        let tip = repo.refs.branches.get(&pull.head);
        (ForgeMergeAction::of(record) == ForgeMergeAction::Unsure)
            .then(|| tip.is_some_and(|tip| ForgeMergeAction::was_turned_on(record, tip)))
    })
    .await
}

/// Takes out of the queue what this owner put there and has not `judged` in this attempt. False if
/// there was none.
pub async fn dequeue(
    repo: &RepoContext<'_>,
    judged: impl Fn(&str) -> bool,
) -> (bool, Vec<Diagnostic>) {
    let picks = |pull: &PullRequest, record: &Record| {
        let is_own = record.owners.contains(&repo.owner.fingerprint(&pull.base));
        (is_own && ForgeMergeAction::of(record) == ForgeMergeAction::Queued && !judged(&pull.head))
            .then_some(true)
    };
    call_off_each(repo, picks).await
}

async fn call_off_each(
    repo: &RepoContext<'_>,
    picks: impl Fn(&PullRequest, &Record) -> Option<bool>,
) -> (bool, Vec<Diagnostic>) {
    let (mut any, mut errors) = (false, Vec::new());
    let Some(forge) = repo.forge.filter(|_| !repo.dry_run) else { return (any, errors) };
    for pull in repo.open.all {
        let is_bots = pull.head.starts_with(BRANCH_PREFIX) && repo.open.is_bots(pull);
        let record = is_bots.then(|| record_of(pull).ok()).flatten();
        let Some(was_on) = record.and_then(|record| picks(pull, &record)) else { continue };
        any = true;
        let writer = BranchWriter::new(repo, &pull.head, &pull.base, Some(pull.clone()));
        if let Err(WriteError::Error(mut error)) = writer.call_off(forge, was_on).await {
            error.problem = error.problem.about(format!("pull request {}", pull.number));
            errors.push(error);
        }
    }
    (any, errors)
}
