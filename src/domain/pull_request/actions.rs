//! What is to be written for a branch, in which order.

use super::status::{AutoMerge, BranchAction};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{LabelOrPerson, PullRequest, PullRequestText, PullRequestUpdate};
use crate::domain::types::git::ObjectId;

pub enum Action {
    /// Pushes or deletes the branch, provided that it is still at `from`.
    Move {
        from: Option<ObjectId>,
        to: Option<ObjectId>,
    },
    Open(PullRequestText),
    Revise {
        number: u64,
        revision: PullRequestUpdate,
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

    pub fn verb(&self, has_pull: bool) -> BranchAction {
        let counts = |action: &&Action| !matches!(action, Action::CancelMerge(_));
        match (&self.stop, &Vec::from_iter(self.actions.iter().filter(counts))[..]) {
            (Some(StopReason::Error(_)), _) => BranchAction::Fail,
            (Some(StopReason::Hold(_)), _) => BranchAction::Hold,
            (None, []) => BranchAction::None,
            (None, [Action::Open(_), ..] | [_, Action::Open(_), ..]) => BranchAction::Open,
            (None, [Action::Revise { revision, .. }, ..]) if revision.close => BranchAction::Close,
            (None, _) if has_pull => BranchAction::Update,
            (None, [Action::Move { to: None, .. }]) => BranchAction::Delete,
            (None, _) => BranchAction::Push,
        }
    }
}

/// Adds the revision to `actions` and returns the new text, unless it changes nothing.
pub fn update(
    open: &PullRequest,
    revision: PullRequestUpdate,
    actions: &mut Vec<Action>,
) -> Option<PullRequestText> {
    if revision.title.is_none() && revision.body == open.body && !revision.close {
        return None;
    }
    let text = PullRequestText {
        title: revision.title.as_ref().unwrap_or(&open.title).clone(),
        body: revision.body.clone(),
        draft: false,
    };
    actions.push(Action::Revise {
        number: open.number,
        revision,
        previous_body: open.body.clone(),
    });
    Some(text)
}
