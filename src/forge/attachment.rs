//! Labels, reviewers and assignees.

use std::fmt;

use serde_json::Value;

use super::api::Api;
use super::reply::Reply;
use crate::diagnostic::Problem;

#[derive(Clone, Debug, PartialEq)]
pub enum Attachment {
    Label(String),
    Reviewer(String),
    /// A team's name without its organization's, to review.
    Team(String),
    Assignee(String),
}

/// How a forge that works took an attachment.
#[derive(Debug, PartialEq)]
pub enum Attached {
    Yes,
    /// It knows no such label or account, or will not have it here. With its words, if any.
    No(String),
}

impl Attachment {
    /// Its kind and name.
    pub fn parts(&self) -> [&str; 2] {
        match self {
            Self::Label(name) => ["label", name],
            Self::Reviewer(name) => ["reviewer", name],
            Self::Team(name) => ["team", name],
            Self::Assignee(name) => ["assignee", name],
        }
    }

    /// Reads the reply to a request for it. Forges drop some names without a word, so `shows` must
    /// find it in the reply.
    pub(super) fn verdict(
        &self,
        api: &Api,
        reply: &Reply,
        shows: impl Fn(&Value) -> bool,
    ) -> Result<Attached, Problem> {
        match api.read::<Value>(&format!("add {self}"), reply) {
            Ok(json) if shows(&json) => Ok(Attached::Yes),
            Ok(_) => Ok(Attached::No(format!("cannot add {self}: the forge left it out"))),
            Err(problem) if matches!(reply.status.as_u16(), 400 | 404 | 422) => {
                Ok(Attached::No(problem.cause))
            }
            Err(problem) => Err(problem),
        }
    }
}

impl fmt::Display for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kind, name] = self.parts();
        write!(f, "the {kind} `{name}`")
    }
}

/// The field `key` of each object in a list.
pub(super) fn each<'a>(list: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    list.as_array().into_iter().flatten().map(move |item| &item[key])
}

pub(super) fn has(list: &Value, key: &str, name: &str) -> bool {
    each(list, key).filter_map(Value::as_str).any(|own| own.to_lowercase() == name.to_lowercase())
}
