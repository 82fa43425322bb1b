//! Which pull requests are an automation's own, and what their records say.

use super::holds::{FinishedPull, Holds, PullHistory, PullOutcome};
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
    /// The one that was finished last.
    pub last: Option<FinishedPull>,
    /// What the finished ones leave.
    pub holds: Holds,
    pub previous: PreviousRecord,
    /// The pull request whose record a later release wrote.
    pub newer: Option<u64>,
    pub warning: Option<Diagnostic>,
}

#[derive(Clone, Default)]
pub struct PreviousRecord {
    /// The open pull request's record, if it has one.
    pub record: Record,
    /// The box is ticked on the open pull request.
    pub start_over: bool,
    /// A new pull request would take the place of a draft, which is how a person stops a merge.
    pub follows_draft: bool,
}

impl<'a> OpenPulls<'a> {
    /// Whether the bot opened it. Anyone can open one from a fork's branch of the same name.
    pub fn is_bots(&self, PullRequest { author, from_fork, .. }: &PullRequest) -> bool {
        let is_author =
            |login: &String| !login.is_empty() && login.eq_ignore_ascii_case(&author.login);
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
}

impl BranchPulls {
    /// Reads the open pull request's record, and what is remembered of the finished ones.
    pub fn read(&mut self, branch: &str, history: &PullHistory) {
        let known = history.branches.get(branch);
        self.last = known.and_then(|known| known.last.clone());
        self.holds = known.map(|known| known.holds.clone()).unwrap_or_default();
        self.previous.follows_draft =
            self.withdrew_last() && self.last.as_ref().is_some_and(|last| last.draft);
        // What such a pull request holds may be on any of the automation's branches by now.
        let is_related = |(other, _): &(&String, _)| parts(other).0 == parts(branch).0;
        self.newer = history.newer.iter().find(is_related).map(|(_, &number)| number);
        let Some(open) = &self.open else { return };
        self.previous.start_over = Body::of(&open.body).asks_to_start_over();
        match record_of(open) {
            Ok(record) => self.previous.record = record,
            Err(Unreadable::Newer) => self.newer = Some(open.number),
            Err(Unreadable::Malformed) => self.warning = Some(malformed(open)),
        }
        known.iter().for_each(|known| known.complete(&mut self.previous.record));
        self.holds.copy_to(&mut self.previous.record);
    }

    /// Whether a person merged or closed the last pull request at this commit.
    pub fn ended_at(&self, commit: &str) -> bool {
        self.open.is_none() && self.last.as_ref().is_some_and(|last| last.ended_at(commit))
    }

    /// Whether it was the bot that closed the last one.
    pub fn withdrew_last(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.outcome == PullOutcome::Withdrawn)
    }

    /// Whether the bot closed a pull request at this commit, and was asked to drop what people added.
    pub fn gave_up(&self, commit: &str) -> bool {
        self.open.is_none()
            && self.withdrew_last()
            && self.last.as_ref().is_some_and(|last| last.commit == commit && last.start_over)
    }
}

pub fn record_of(pull: &PullRequest) -> Result<Record, Unreadable> {
    Record::find(Body::of(&pull.body).own_part())
}

pub(super) fn malformed(pull: &PullRequest) -> Diagnostic {
    let cause = format!("the hidden record in pull request {} is missing or damaged", pull.number);
    let remedy =
        "write above or below the bot's text, not inside it; what the memory knows of it counts";
    Problem::new(cause, remedy).general(Code::MalformedRecord)
}
