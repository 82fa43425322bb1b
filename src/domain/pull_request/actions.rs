//! What is to be written for a branch, in which order.

use super::status::{AutoMerge, BranchAction};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{LabelOrPerson, PullRequest, PullRequestText, PullRequestUpdate};
use crate::domain::types::git::ObjectId;

pub enum Action {
    /// Moves or creates the branch, provided that it is still at `from`.
    Push {
        from: Option<ObjectId>,
        to: ObjectId,
    },
    /// Deletes the branch, provided that it is still at `from`.
    DeleteBranch {
        from: Option<ObjectId>,
    },
    Open(PullRequestText),
    Update {
        number: u64,
        change: PullRequestUpdate,
        previous_body: String,
    },
    /// Adds these, and then notes them in the record.
    Attach(Vec<LabelOrPerson>),
    /// Keeps the forge from merging the pull request with this number by itself.
    CancelMerge(u64),
}

pub enum StopReason {
    Hold(String),
    Error(Diagnostic),
}

/// The actions are in an order that a pass can die in: the next one finishes the job.
#[derive(Default)]
pub struct Decision {
    pub actions: Vec<Action>,
    pub stop: Option<StopReason>,
    /// What the pull request says afterwards, or would say if there were a forge.
    pub text: Option<PullRequestText>,
    pub auto_merge: Option<AutoMerge>,
}

impl Decision {
    pub fn hold(reason: impl Into<String>) -> Self {
        Self { stop: Some(StopReason::Hold(reason.into())), ..Self::default() }
    }

    pub fn error(code: Code, cause: String, remedy: impl Into<String>) -> Self {
        Self {
            stop: Some(StopReason::Error(Problem::new(cause, remedy).general(code))),
            ..Self::default()
        }
    }

    pub fn action(&self, has_pull: bool) -> BranchAction {
        let counts = |action: &&Action| !matches!(action, Action::CancelMerge(_));
        match (&self.stop, &Vec::from_iter(self.actions.iter().filter(counts))[..]) {
            (Some(StopReason::Error(_)), _) => BranchAction::Fail,
            (Some(StopReason::Hold(_)), _) => BranchAction::Hold,
            (None, []) => BranchAction::None,
            (None, [Action::Open(_), ..] | [_, Action::Open(_), ..]) => BranchAction::Open,
            (None, [Action::Update { change, .. }, ..]) if change.close => BranchAction::Close,
            (None, _) if has_pull => BranchAction::Update,
            (None, [Action::DeleteBranch { .. }]) => BranchAction::Delete,
            (None, _) => BranchAction::Push,
        }
    }
}

/// Adds the revision to `actions` and returns the new text, unless it changes nothing.
pub fn update(
    open: &PullRequest,
    change: PullRequestUpdate,
    actions: &mut Vec<Action>,
) -> Option<PullRequestText> {
    if change.title.is_none() && change.body == open.body && !change.close {
        return None;
    }
    let text = PullRequestText {
        title: change.title.as_ref().unwrap_or(&open.title).clone(),
        body: change.body.clone(),
        draft: false,
    };
    actions.push(Action::Update { number: open.number, change, previous_body: open.body.clone() });
    Some(text)
}
