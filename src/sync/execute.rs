//! Carries out a decision's actions.

use super::context::RepoContext;
use crate::domain::pull_request::{Action, Body, Record};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{PullRequest, PullRequestText, PullRequestUpdate, PullState};
use crate::forge::{Forge, ForgeError};
use crate::git::PushError;

pub enum WriteError {
    Raced,
    /// The branch cannot be changed while a person has it in the merge queue.
    Queued,
    Error(Diagnostic),
}

impl From<Diagnostic> for WriteError {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

pub struct BranchWriter<'a> {
    pub site: &'a RepoContext<'a>,
    pub branch: &'a str,
    pub base: &'a str,
    /// As the forge last showed it.
    pub pull: Option<PullRequest>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> BranchWriter<'a> {
    pub fn new(
        site: &'a RepoContext<'a>,
        branch: &'a str,
        base: &'a str,
        pull: Option<PullRequest>,
    ) -> Self {
        Self { site, branch, base, pull, warnings: Vec::new() }
    }
}

/// A body with its record changed, unless it has none or that changes nothing.
fn amended(body: &str, change: impl FnOnce(&mut Record)) -> Option<String> {
    let own = Body::of(body).own_part();
    Record::amend(own, change).filter(|noted| noted != own).map(|noted| body.replace(own, &noted))
}

pub fn forge_failure(error: impl Into<Problem>) -> Diagnostic {
    error.into().general(Code::Forge)
}

pub fn git_failure(problem: Problem) -> Diagnostic {
    problem.general(Code::Git)
}

impl BranchWriter<'_> {
    pub async fn execute(&mut self, actions: &[Action]) -> Result<(), WriteError> {
        let _in_hand = super::shutdown::writing().await;
        let Self { site, branch, .. } = *self;
        for action in actions.iter().filter(|_| !site.dry_run) {
            match (action, site.forge) {
                (Action::Move { from, to }, _) => {
                    let pushed = site.store.push(branch, from.as_deref(), to.as_deref()).await;
                    pushed.map_err(|error| match error {
                        PushError::Moved => WriteError::Raced,
                        PushError::Queued => WriteError::Queued,
                        PushError::Failed(problem) => git_failure(problem).into(),
                    })?;
                    tracing::info!(branch, from, to, "moved the branch");
                }
                (Action::Open(text), Some(forge)) => self.open(forge, text).await?,
                (Action::Revise { number, revision, previous_body }, Some(forge)) => {
                    self.update(forge, *number, revision, previous_body).await?;
                }
                (Action::Attach(items), Some(forge)) => self.attach(forge, items).await?,
                (Action::CancelMerge(number), Some(forge)) => {
                    forge.cancel_merge(*number).await.map_err(forge_failure)?;
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    /// Changes the record of the body as it is now: a person may have written in it, or closed it.
    pub(super) async fn note(
        &self,
        forge: &dyn Forge,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), WriteError> {
        let Some(PullRequest { number, .. }) = self.pull else { return Ok(()) };
        let open = forge.open_pulls().await.map_err(forge_failure)?;
        let now = open.into_iter().find(|open| open.number == number);
        if let Some(body) = now.and_then(|open| amended(&open.body, change)) {
            let revision = PullRequestUpdate { title: None, body, close: false };
            forge.update(number, &revision).await.map_err(forge_failure)?;
        }
        Ok(())
    }

    async fn open(&mut self, forge: &dyn Forge, text: &PullRequestText) -> Result<(), WriteError> {
        let opened = match forge.open(self.branch, self.base, text).await {
            Err(ForgeError::DraftsUnsupported(_)) if text.draft => {
                let cause = "this repository has no draft pull requests, so it gets a ready one";
                let problem = Problem::new(cause, "remove `draft` from `.imagebump.yaml`");
                self.warnings.push(problem.general(Code::RefusedSetting));
                forge
                    .open(self.branch, self.base, &PullRequestText { draft: false, ..text.clone() })
                    .await
            }
            opened => opened,
        };
        let pull = opened.map_err(forge_failure)?.ok_or(WriteError::Raced)?;
        tracing::info!(branch = self.branch, url = pull.url, "opened a pull request");
        self.pull = Some(pull);
        Ok(())
    }

    async fn update(
        &mut self,
        forge: &dyn Forge,
        number: u64,
        revision: &PullRequestUpdate,
        previous_body: &str,
    ) -> Result<(), WriteError> {
        let (branch, closed) = (self.branch, revision.close);
        let pull = match forge.update(number, revision).await {
            Err(ForgeError::AlreadyMerged(_)) if closed => None,
            reply => Some(reply.map_err(forge_failure)?),
        };
        let expected = if closed { PullState::Closed } else { PullState::Open };
        // Whoever finished it meanwhile never saw the new text, so that must not count.
        let Some(pull) = pull.filter(|pull| pull.state == expected) else {
            let undo =
                PullRequestUpdate { title: None, body: previous_body.to_owned(), close: false };
            forge.update(number, &undo).await.map_err(forge_failure)?;
            return Err(WriteError::Raced);
        };
        tracing::info!(branch, url = pull.url, closed, "revised a pull request");
        self.pull = Some(pull);
        Ok(())
    }
}
