//! Which pull requests are an automation's own, and what their records say.

use std::cmp::Reverse;

use super::record::{Record, Unreadable};
use super::split::names::{belongs, parts};
use super::status::{BranchStatus, PullLink};
use super::text::Body;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{Account, PullRequest, PullState};

/// A repository's open pull requests, and the accounts that are the bot's.
pub struct OpenPulls<'a> {
    pub all: &'a [PullRequest],
    /// Whose token the bot has. Plain git has no account.
    pub account: Option<&'a Account>,
    pub former_authors: &'a [String],
}

#[derive(Clone, Default)]
pub struct BranchPulls {
    pub open: Option<PullRequest>,
    /// Another account's open pull request from the automation's branch.
    pub foreign: Option<PullRequest>,
    /// Newest first.
    pub finished: Vec<PullRequest>,
    pub previous: PreviousRecord,
    /// The pull request whose record a later release wrote.
    pub newer: Option<u64>,
    pub warning: Option<Diagnostic>,
}

#[derive(Clone, Default)]
pub struct PreviousRecord {
    /// The open pull request's record, or else only the holds that finished ones leave.
    pub record: Record,
    /// The box is ticked on the open pull request.
    pub start_over: bool,
    /// A new pull request would take the place of a draft, which is how a person stops a merge.
    pub follows_draft: bool,
}

impl<'a> OpenPulls<'a> {
    /// Whether the bot opened it. Anyone can open one from a fork's branch of the same name.
    pub fn is_bots(&self, PullRequest { author, from_fork, .. }: &PullRequest) -> bool {
        let is_author = |login: &String| login.eq_ignore_ascii_case(&author.login);
        let is_account =
            |bot: &Account| is_author(&bot.login) || (bot.id.is_some() && bot.id == author.id);
        !from_fork
            && (self.account.is_some_and(is_account) || self.former_authors.iter().any(is_author))
    }

    /// The open pull requests from a branch, with no record read yet.
    pub fn of_branch(&self, branch: &str) -> BranchPulls {
        let from_branch = (self.all.iter())
            .filter(|pull| pull.head == branch && !pull.from_fork && pull.state == PullState::Open);
        let (bots, foreign): (Vec<_>, Vec<_>) = from_branch.partition(|pull| self.is_bots(pull));
        let newest =
            |pulls: Vec<&PullRequest>| pulls.into_iter().max_by_key(|pull| pull.number).cloned();
        BranchPulls { open: newest(bots), foreign: newest(foreign), ..BranchPulls::default() }
    }

    /// The branches from which a pull request is open, of the automation whose own one is `main`.
    pub fn branches_of(&self, main: &str) -> impl Iterator<Item = &'a String> {
        let pulls = self.all.iter().filter(|pull| !pull.from_fork);
        pulls.map(|pull| &pull.head).filter(move |head| belongs(head, main))
    }

    /// The status of a branch for which nothing has been done.
    pub fn status(&self, base: &str, branch: &str) -> BranchStatus {
        BranchStatus {
            part: parts(branch).1.map(str::to_owned),
            pull_request: self.of_branch(branch).open.as_ref().map(PullLink::from),
            ..BranchStatus::new(base, branch.to_owned())
        }
    }

    /// Those of `pulls` that are the bot's, from this branch and finished, newest first.
    pub fn finished_among(&self, pulls: &[PullRequest], branch: &str) -> Vec<PullRequest> {
        let counts = |pull: &&PullRequest| {
            pull.head == branch && pull.state != PullState::Open && self.is_bots(pull)
        };
        let mut finished: Vec<_> = pulls.iter().filter(counts).cloned().collect();
        finished.sort_by_key(|pull| Reverse(pull.number));
        finished
    }
}

impl BranchPulls {
    /// Whether the open pull request has a record, so that finished ones do not matter.
    pub fn has_open_record(&self) -> bool {
        self.open.as_ref().is_some_and(|open| record_of(open) != Err(Unreadable::Malformed))
    }

    /// From a branch's newest pull request alone.
    pub fn of(pull: &PullRequest) -> Self {
        let (open, finished): (Vec<_>, _) =
            [pull.clone()].into_iter().partition(|pull| pull.state == PullState::Open);
        let mut pulls = Self { open: open.into_iter().next(), finished, ..Self::default() };
        pulls.read_records();
        pulls
    }

    /// Fills `previous` from the newest pull request that has a record.
    pub fn read_records(&mut self) {
        self.previous.follows_draft =
            self.finished.first().is_some_and(|last| last.is_draft && is_withdrawn(last));
        let asks_to_start_over = |pull: &PullRequest| Body::of(&pull.body).asks_to_start_over();
        self.previous.start_over = self.open.as_ref().is_some_and(asks_to_start_over);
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
                record.owners.clear();
                record.attached.clear();
                record.auto_merge = None;
            }
            if self.previous.start_over || asks_to_start_over(pull) {
                record.forget_holds();
            }
            return self.previous.record = record;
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
    /// not count: a commit pushed just before that is work nobody has accepted or declined.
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

pub fn record_of(pull: &PullRequest) -> Result<Record, Unreadable> {
    Record::find(Body::of(&pull.body).own_part())
}

fn malformed(pull: &PullRequest) -> Diagnostic {
    let cause = format!("the hidden record in pull request {} is missing or damaged", pull.number);
    let remedy =
        "write above or below the bot's text, not inside it; the record before this one is used";
    Problem::new(cause, remedy).general(Code::MalformedRecord)
}
