//! The outcome of adding a label, a reviewer or an assignee to a pull request.

use super::errors::ApiError;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;

/// Whether a forge that works took a label or a person.
#[derive(Debug, PartialEq)]
pub enum Added {
    Yes,
    /// It knows no such label or account, or will not have it here. With its words, if any.
    No(String),
    /// The token lacks a right that only this item takes. The remedy names it.
    Forbidden(Problem),
}

impl Added {
    /// Forges drop some names without a word, so `is_listed` says whether the reply shows the item.
    pub(super) fn from_reply(
        item: &LabelOrPerson,
        is_listed: Result<bool, ApiError>,
    ) -> Result<Self, Problem> {
        match is_listed {
            Ok(true) => Ok(Self::Yes),
            Ok(false) => Ok(Self::No(format!("cannot add {item}: the forge left it out"))),
            Err(error)
                if error.reply_is(|reply| matches!(reply.status.as_u16(), 400 | 404 | 422)) =>
            {
                Ok(Self::No(error.problem.cause))
            }
            Err(error) => Err(error.problem),
        }
    }
}

/// Whether `name` is among these, in any case.
pub fn includes(names: impl IntoIterator<Item = impl AsRef<str>>, name: &str) -> bool {
    names.into_iter().any(|listed| listed.as_ref().to_lowercase() == name.to_lowercase())
}
