//! Labels, reviewers and assignees.

use serde_json::Value;

use super::api::Api;
use super::reply::ForgeReply;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;

/// How a forge that works took an attachment.
#[derive(Debug, PartialEq)]
pub enum Added {
    Yes,
    /// It knows no such label or account, or will not have it here. With its words, if any.
    No(String),
}

impl LabelOrPerson {
    /// Reads the reply to a request for it. Forges drop some names without a word, so `shows` must
    /// find it in the reply.
    pub(super) fn verdict(
        &self,
        api: &Api,
        reply: &ForgeReply,
        shows: impl Fn(&Value) -> bool,
    ) -> Result<Added, Problem> {
        match api.read::<Value>(&format!("add {self}"), reply) {
            Ok(json) if shows(&json) => Ok(Added::Yes),
            Ok(_) => Ok(Added::No(format!("cannot add {self}: the forge left it out"))),
            Err(problem) if matches!(reply.status.as_u16(), 400 | 404 | 422) => {
                Ok(Added::No(problem.cause))
            }
            Err(problem) => Err(problem),
        }
    }
}

/// The field `key` of each object in a list.
pub fn each<'a>(list: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    list.as_array().into_iter().flatten().map(move |item| &item[key])
}

pub fn has(list: &Value, key: &str, name: &str) -> bool {
    each(list, key).filter_map(Value::as_str).any(|own| own.to_lowercase() == name.to_lowercase())
}
