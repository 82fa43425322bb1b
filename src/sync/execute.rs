//! Carries out a decision's actions.

use super::context::RepoContext;
use super::outcome::{WriteError, forge_failure, git_failure};
use crate::domain::pull_request::{Action, Body, Record, labels};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{
    LabelOrPerson, PullRequest, PullRequestText, PullRequestUpdate, PullState,
};
use crate::forge::{Added, Forge, ForgeError};
use crate::git::PushError;

pub struct BranchWriter<'a> {
    pub repo: &'a RepoContext<'a>,
    pub branch: &'a str,
    pub base: &'a str,
    /// The pull request as the forge last showed it.
    pub pull: Option<PullRequest>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> BranchWriter<'a> {
    pub fn new(
        repo: &'a RepoContext<'a>,
        branch: &'a str,
        base: &'a str,
        pull: Option<PullRequest>,
    ) -> Self {
        Self { repo, branch, base, pull, warnings: Vec::new() }
    }
}

/// A body with its record changed, unless it has none or that changes nothing.
pub(super) fn amended(body: &str, change: impl FnOnce(&mut Record)) -> Option<String> {
    let block = Body::of(body).own_part();
    Record::amend(block, change)
        .filter(|noted| noted != block)
        .map(|noted| body.replace(block, &noted))
}

impl BranchWriter<'_> {
    pub async fn execute(&mut self, actions: &[Action]) -> Result<(), WriteError> {
        let _writing = super::shutdown::writing().await;
        let repo = self.repo;
        for action in actions.iter().filter(|_| !repo.dry_run) {
            match (action, repo.forge) {
                (Action::Push { from, to }, _) => self.push(from.as_deref(), Some(to)).await?,
                (Action::DeleteBranch { from }, _) => self.push(from.as_deref(), None).await?,
                (Action::Open(text), Some(forge)) => self.open(forge, text).await?,
                (Action::Update { number, change, previous_body }, Some(forge)) => {
                    self.update(forge, *number, change, previous_body).await?;
                }
                (Action::Attach(items), Some(forge)) => {
                    self.add_labels_and_people(forge, items).await?
                }
                (Action::CancelMerge(number), Some(forge)) => {
                    forge.cancel_merge(*number).await.map_err(forge_failure)?;
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    async fn push(&self, from: Option<&str>, to: Option<&str>) -> Result<(), WriteError> {
        self.repo.git.push(self.branch, from, to).await.map_err(|error| match error {
            PushError::Moved => WriteError::Raced,
            PushError::Queued => WriteError::Queued,
            PushError::Failed(problem) => git_failure(problem).into(),
        })?;
        tracing::info!(branch = self.branch, from, to, "moved the branch");
        Ok(())
    }

    /// An item that fails stops no other, and is left for the next pass.
    async fn add_labels_and_people(
        &mut self,
        forge: &dyn Forge,
        items: &[LabelOrPerson],
    ) -> Result<(), WriteError> {
        let Some(pull) = self.pull.clone() else { return Ok(()) };
        let (mut done, mut failure) = (Vec::new(), None);
        for item in items {
            match add(forge, pull.number, item).await {
                Ok(added) => {
                    tracing::info!(url = pull.url, %item, accepted = matches!(added, Added::Yes), "attached");
                    done.push(labels::receipt(item));
                    self.warnings.extend(match added {
                        Added::Yes => None,
                        Added::No(cause) => Some(labels::refusal(cause)),
                        Added::Forbidden(problem) => Some(problem.general(Code::RefusedSetting)),
                    });
                }
                Err(problem) => failure = failure.or(Some(problem)),
            }
        }
        self.note(forge, |record| record.attached.extend(done)).await?;
        failure.map_or(Ok(()), |problem| Err(forge_failure(problem).into()))
    }

    /// Changes the record of the body as it is now: a person may have written in it, or closed it.
    pub(super) async fn note(
        &self,
        forge: &dyn Forge,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), WriteError> {
        let Some(PullRequest { number, .. }) = self.pull else { return Ok(()) };
        let open = forge.open_pulls(&[self.branch], self.repo.open.former_authors).await;
        let open = open.map_err(forge_failure)?;
        let now = open.into_iter().find(|open| open.number == number);
        if let Some(body) = now.and_then(|open| amended(&open.body, change)) {
            let change = PullRequestUpdate { title: None, body, close: false };
            forge.update(number, &change).await.map_err(edit_failure)?;
        }
        Ok(())
    }

    async fn open(&mut self, forge: &dyn Forge, text: &PullRequestText) -> Result<(), WriteError> {
        let opened = match forge.open(self.branch, self.base, text).await {
            Err(ForgeError::DraftsUnsupported(_)) if text.draft => {
                let cause = "this repository has no draft pull requests, so it gets a ready one";
                let problem = Problem::new(cause, "remove `draft` from the repository's settings");
                self.warnings.push(problem.general(Code::RefusedSetting));
                forge
                    .open(self.branch, self.base, &PullRequestText { draft: false, ..text.clone() })
                    .await
            }
            opened => opened,
        };
        let pull = opened.map_err(forge_failure)?.ok_or(WriteError::Raced)?;
        tracing::info!(branch = self.branch, url = pull.url, "opened a pull request");
        self.repo.note_written(&pull);
        self.pull = Some(pull);
        Ok(())
    }

    async fn update(
        &mut self,
        forge: &dyn Forge,
        number: u64,
        change: &PullRequestUpdate,
        previous_body: &str,
    ) -> Result<(), WriteError> {
        let (branch, closed) = (self.branch, change.close);
        check_ticks(forge, number, previous_body).await?;
        let pull = match forge.update(number, change).await {
            Err(ForgeError::AlreadyMerged(_)) if closed => None,
            reply => Some(reply.map_err(edit_failure)?),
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
        self.repo.note_written(&pull);
        self.pull = Some(pull);
        Ok(())
    }
}

/// A box may have been ticked since `body` was read. Then all must be decided anew.
pub(super) async fn check_ticks(
    forge: &dyn Forge,
    number: u64,
    body: &str,
) -> Result<(), WriteError> {
    let read = Body::of(body);
    if read.has_decline_boxes()
        && let Some(now) = forge.pull(number).await.map_err(forge_failure)?
        && !Body::of(&now.body).has_ticks_of(&read)
    {
        return Err(WriteError::Raced);
    }
    Ok(())
}

fn edit_failure(error: ForgeError) -> WriteError {
    match error {
        ForgeError::EditedMeanwhile(_) => WriteError::Raced,
        error => forge_failure(error).into(),
    }
}

async fn add(forge: &dyn Forge, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
    let added = forge.add_label_or_person(number, item).await?;
    let (Added::No(_), Some(other)) = (&added, labels::second_choice(item)) else {
        return Ok(added);
    };
    Ok(match forge.add_label_or_person(number, &other).await? {
        Added::No(_) => added,
        second => second,
    })
}
