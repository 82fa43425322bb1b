//! What became of an automation's branch and pull request.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::domain::types::forge::{PullRequest, PullRequestText};

/// What `run` did for an automation, or in a dry run would do.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchStatus {
    pub base: String,
    pub branch: String,
    /// What follows the automation's own branch in that name, if `split` made it.
    pub part: Option<String>,
    pub action: BranchAction,
    /// Why the action is `hold`.
    pub reason: Option<String>,
    pub pull_request: Option<PullLink>,
    pub title: Option<String>,
    pub body: Option<String>,
    /// `None` unless the settings ask for it and there is something to merge.
    pub auto_merge: Option<AutoMerge>,
    /// Of a pull request that waits for a person, where they are read and have not all passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<OpenChecks>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OpenChecks {
    /// Some have not ended, or may still appear.
    Awaited,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BranchAction {
    None,
    Open,
    Update,
    Close,
    /// Or put in the merge queue.
    Merge,
    /// Of a branch without a pull request.
    Push,
    Delete,
    Hold,
    Fail,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PullLink {
    pub number: u64,
    pub url: String,
}

/// How far a pull request's auto-merge has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AutoMerge {
    pub state: AutoMergeState,
    pub reason: Option<String>,
    /// When it is worth looking again, if no event of the forge will say so.
    #[serde(skip)]
    pub retry_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AutoMergeState {
    On,
    Off,
    Waiting,
    Refused,
    Merged,
}

impl BranchStatus {
    pub fn new(base: &str, branch: String) -> Self {
        let base = base.to_owned();
        Self {
            base,
            branch,
            part: None,
            action: BranchAction::None,
            reason: None,
            pull_request: None,
            title: None,
            body: None,
            auto_merge: None,
            checks: None,
        }
    }

    pub fn hold(&mut self, reason: &str) {
        (self.action, self.reason) = (BranchAction::Hold, Some(reason.to_owned()));
    }

    pub fn describe(&mut self, action: BranchAction, text: Option<PullRequestText>) {
        self.action = action;
        (self.title, self.body) = text.map(|text| (text.title, text.body)).unzip();
    }
}

impl From<&PullRequest> for PullLink {
    fn from(pull: &PullRequest) -> Self {
        Self { number: pull.number, url: pull.url.clone() }
    }
}

impl AutoMerge {
    /// It is merged when its checks pass.
    pub fn on(reason: &str) -> Self {
        Self { state: AutoMergeState::On, ..Self::off(reason) }
    }

    /// The next pass judges it.
    pub fn of_new_commit(now: Timestamp) -> Self {
        let retry_at = now.checked_add(SignedDuration::from_secs(61)).ok();
        Self { state: AutoMergeState::On, reason: None, retry_at }
    }

    pub fn merged() -> Self {
        Self { state: AutoMergeState::Merged, reason: None, retry_at: None }
    }

    /// A bump does not qualify.
    pub fn off(reason: &str) -> Self {
        Self { state: AutoMergeState::Off, reason: Some(reason.to_owned()), retry_at: None }
    }

    /// It needs a person.
    pub fn waiting(reason: &str) -> Self {
        Self { state: AutoMergeState::Waiting, ..Self::off(reason) }
    }

    pub fn refused(reason: &str) -> Self {
        Self { state: AutoMergeState::Refused, ..Self::off(reason) }
    }

    /// Whether its updates qualify, and it is still open.
    pub fn is_due(&self) -> bool {
        !matches!(self.state, AutoMergeState::Off | AutoMergeState::Merged)
    }

    pub fn is_merged(&self) -> bool {
        self.state == AutoMergeState::Merged
    }

    pub fn is_on(&self) -> bool {
        self.state == AutoMergeState::On
    }
}
