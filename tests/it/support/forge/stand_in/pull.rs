//! One pull request, as a stand-in stores it.

use super::Account;
use crate::support::forge::git::Git;
use crate::support::forge::{Attachments, Check, MergeStyle, State};

#[derive(Clone)]
pub struct PullRecord {
    pub number: u64,
    pub author: Account,
    pub state: State,
    pub title: String,
    pub body: String,
    pub head: String,
    pub base: String,
    pub from_fork: bool,
    /// The two tips follow their branches while the pull request is open.
    pub head_commit: String,
    pub base_commit: String,
    pub merge_commit: Option<String>,
    pub attached: Attachments,
    /// Auto-merge is on.
    pub is_armed: bool,
    pub is_queued: bool,
    /// The person's review.
    pub approves: Option<bool>,
    pub merged_on: Option<String>,
    /// The latest required check, and the commit that it ran on.
    pub checked: Option<(String, Check)>,
    /// The commit for which the forge has worked out whether it merges.
    pub inspected: Option<String>,
    /// Orders pull requests by their last change.
    pub changed: u64,
}

impl PullRecord {
    /// The id across the whole forge, which no route takes in place of the number.
    pub fn id(&self) -> u64 {
        90_000 + self.number
    }

    pub fn brought(&self, commit: &str) -> bool {
        self.head_commit == commit || self.merge_commit.as_deref() == Some(commit)
    }

    /// A made-up time that keeps pull requests in order.
    pub fn created_at(&self) -> String {
        self.time_on("2025-01-01")
    }

    pub fn finished_at(&self) -> Option<String> {
        (self.state != State::Open).then(|| self.time_on("2025-01-02"))
    }

    pub fn merged_at(&self) -> Option<String> {
        self.merged_on.clone().or(self.finished_at()).filter(|_| self.state == State::Merged)
    }

    pub fn updated_at(&self) -> String {
        self.finished_at().unwrap_or_else(|| self.created_at())
    }

    /// Moves the HEAD of a clone of the base to the result of the merge.
    pub fn land(&self, clone: &Git, style: MergeStyle) {
        let head = &self.head_commit;
        match style {
            MergeStyle::Merge => {
                clone.run(&["merge", "--no-ff", "-m", &format!("Merge {}", self.head), head])
            }
            MergeStyle::Squash => {
                clone.run(&["merge", "--squash", head]);
                clone.run(&["commit", "--allow-empty", "--message", &self.title])
            }
            MergeStyle::FastForward => clone.run(&["merge", "--ff-only", head]),
            MergeStyle::Rebase => clone.run(&["rebase", "--force-rebase", &self.base, head]),
        };
    }

    fn time_on(&self, day: &str) -> String {
        format!("{day}T{:02}:{:02}:00Z", self.number / 60 % 24, self.number % 60)
    }
}

/// Why a write is refused. Each dialect has its own words for it.
#[derive(Debug)]
pub enum Refusal {
    NoHead,
    NoBase,
    NoCommits,
    Duplicate(u64),
    BlankTitle,
    LongTitle(usize),
    LongBody(usize),
    CannotReopen,
}
