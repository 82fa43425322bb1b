//! Which pull requests are an automation's own, and what they remember.

use super::record::{Record, Unreadable};
use super::text::Body;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{PullRequest, PullState};
use crate::sync::RepoContext;

#[derive(Default)]
pub struct BranchPulls {
    pub open: Option<PullRequest>,
    /// Another account's open pull request from the automation's branch.
    pub foreign: Option<PullRequest>,
    /// Newest first.
    pub finished: Vec<PullRequest>,
    pub memory: PreviousRecord,
    /// The pull request whose record a later release wrote.
    pub newer: Option<u64>,
    pub warning: Option<Diagnostic>,
}

#[derive(Default)]
pub struct PreviousRecord {
    /// The open pull request's record, or else only the holds that finished ones leave.
    pub record: Record,
    /// The box is ticked on the open pull request.
    pub start_over: bool,
    /// A new pull request would take the place of a draft, which is how a person stops a merge.
    pub follows_draft: bool,
}

impl BranchPulls {
    pub fn among(site: &RepoContext<'_>, branch: &str) -> Self {
        let from_branch = site
            .open_pulls
            .iter()
            .filter(|pull| is_from(pull, branch) && pull.state == PullState::Open);
        let (own, foreign): (Vec<_>, Vec<_>) = from_branch.partition(|pull| is_own(site, pull));
        let newest =
            |pulls: Vec<&PullRequest>| pulls.into_iter().max_by_key(|pull| pull.number).cloned();
        Self { open: newest(own), foreign: newest(foreign), ..Self::default() }
    }

    /// Fills `memory`. Finished pull requests are asked for only if no open one has a record.
    pub async fn load_history(
        &mut self,
        site: &RepoContext<'_>,
        branch: &str,
    ) -> Result<(), Problem> {
        let has_record =
            self.open.as_ref().is_some_and(|open| record_of(open) != Err(Unreadable::Malformed));
        if !has_record {
            self.finished = site.finished(branch).await?;
        }
        self.read_records();
        Ok(())
    }

    /// From a branch's newest pull request alone.
    pub fn of(pull: &PullRequest) -> Self {
        let (open, finished): (Vec<_>, _) =
            [pull.clone()].into_iter().partition(|pull| pull.state == PullState::Open);
        let mut own = Self { open: open.into_iter().next(), finished, ..Self::default() };
        own.read_records();
        own
    }

    fn read_records(&mut self) {
        self.memory.follows_draft =
            self.finished.first().is_some_and(|last| last.is_draft && is_withdrawn(last));
        let asks_to_start_over = |pull: &PullRequest| Body::of(&pull.body).asks_to_start_over();
        self.memory.start_over = self.open.as_ref().is_some_and(asks_to_start_over);
        for pull in self.open.iter().chain(&self.finished) {
            let mut record = match record_of(pull) {
                Ok(record) => record,
                Err(Unreadable::Newer) => return self.newer = Some(pull.number),
                Err(Unreadable::Malformed) => {
                    self.warning.get_or_insert_with(|| malformed(pull));
                    continue;
                }
            };
            if pull.state != PullState::Open {
                record.finish(pull.number, pull.state == PullState::Merged);
                record.paused = false;
                record.sources.clear();
                record.attached.clear();
                record.auto_merge = None;
            }
            if self.memory.start_over || asks_to_start_over(pull) {
                record.forget_holds();
            }
            return self.memory.record = record;
        }
    }

    /// Whether the box is ticked on the open pull request, or else on the newest finished one.
    pub fn asks_to_start_over(&self) -> bool {
        self.newest().is_some_and(|pull| Body::of(&pull.body).asks_to_start_over())
    }

    pub fn newest(&self) -> Option<&PullRequest> {
        self.open.as_ref().or(self.finished.first())
    }

    /// Whether a person merged or closed a pull request at this commit. One that the bot closed does
    /// not count: a commit pushed just before that is work nobody has ruled on.
    pub fn ended_at(&self, commit: &str) -> bool {
        self.open.is_none()
            && self.finished.iter().any(|pull| pull.head_commit == commit && !is_withdrawn(pull))
    }

    /// Whether it was the bot that closed the newest finished one.
    pub fn withdrew_last(&self) -> bool {
        self.finished.first().is_some_and(is_withdrawn)
    }

    /// Whether the bot closed a pull request at this commit, and was asked to drop what people added.
    pub fn gave_up(&self, commit: &str) -> bool {
        let is_asked =
            |pull: &PullRequest| is_withdrawn(pull) && Body::of(&pull.body).asks_to_start_over();
        self.open.is_none()
            && self
                .finished
                .first()
                .is_some_and(|pull| pull.head_commit == commit && is_asked(pull))
    }
}

/// Whether the bot closed it. A paused one may offer nothing too, if its record was lost.
fn is_withdrawn(pull: &PullRequest) -> bool {
    pull.state == PullState::Closed
        && record_of(pull).is_ok_and(|record| record.offered.is_empty() && !record.paused)
}

/// Anyone can open a pull request from a fork's branch of the same name.
pub fn is_from(pull: &PullRequest, branch: &str) -> bool {
    pull.head == branch && !pull.from_fork
}

pub fn is_own(site: &RepoContext<'_>, PullRequest { author, .. }: &PullRequest) -> bool {
    let is_author = |login: &String| login.eq_ignore_ascii_case(&author.login);
    let account = site.forge.map(|forge| forge.account());
    account.is_some_and(|own| is_author(&own.login) || (own.id.is_some() && own.id == author.id))
        || site.former_authors.iter().any(is_author)
}

pub fn record_of(pull: &PullRequest) -> Result<Record, Unreadable> {
    Record::find(Body::of(&pull.body).own_part())
}

fn malformed(pull: &PullRequest) -> Diagnostic {
    let cause = format!("the hidden record in pull request {} is missing or damaged", pull.number);
    let remedy =
        "write above or below the bot's text, not inside it; the record before this one is used";
    Problem::new(cause, remedy).general(Code::MalformedRecord)
}
