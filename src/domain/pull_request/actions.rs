//! What is to be written for a branch, in which order.

use super::status::{AutoMerge, Verb};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::{Attachment, Pull, Revision, Text};
use crate::domain::types::git::Id;

pub enum Action {
    /// Pushes or deletes the branch, provided that it is still at `from`.
    Move {
        from: Option<Id>,
        to: Option<Id>,
    },
    Open(Text),
    Revise {
        number: u64,
        revision: Revision,
        previous_body: String,
    },
    /// Adds these, and then notes them in the record.
    Attach(Vec<Attachment>),
    /// Keeps the forge from merging the pull request with this number by itself.
    CancelMerge(u64),
}

pub enum Stop {
    Hold(String),
    Error(Diagnostic),
}

/// The actions are in an order that a pass can die in: the next one finishes the job.
#[derive(Default)]
pub struct Decision {
    pub actions: Vec<Action>,
    pub stop: Option<Stop>,
    /// What the pull request says afterwards, or would say if there were a forge.
    pub text: Option<Text>,
    pub auto_merge: Option<AutoMerge>,
}

impl Decision {
    pub fn hold(reason: impl Into<String>) -> Self {
        Self { stop: Some(Stop::Hold(reason.into())), ..Self::default() }
    }

    pub fn error(code: Code, cause: String, remedy: impl Into<String>) -> Self {
        Self {
            stop: Some(Stop::Error(Problem::new(cause, remedy).general(code))),
            ..Self::default()
        }
    }

    pub fn verb(&self, has_pull: bool) -> Verb {
        let counts = |action: &&Action| !matches!(action, Action::CancelMerge(_));
        match (&self.stop, &Vec::from_iter(self.actions.iter().filter(counts))[..]) {
            (Some(Stop::Error(_)), _) => Verb::Fail,
            (Some(Stop::Hold(_)), _) => Verb::Hold,
            (None, []) => Verb::None,
            (None, [Action::Open(_), ..] | [_, Action::Open(_), ..]) => Verb::Open,
            (None, [Action::Revise { revision, .. }, ..]) if revision.close => Verb::Close,
            (None, _) if has_pull => Verb::Update,
            (None, [Action::Move { to: None, .. }]) => Verb::Delete,
            (None, _) => Verb::Push,
        }
    }
}

/// Adds the revision to `actions` and returns the new text, unless it changes nothing.
pub fn revise(open: &Pull, revision: Revision, actions: &mut Vec<Action>) -> Option<Text> {
    if revision.title.is_none() && revision.body == open.body && !revision.close {
        return None;
    }
    let text = Text {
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
