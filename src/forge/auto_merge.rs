//! A request to merge a pull request and its outcome, in the same terms for every forge.

use jiff::Timestamp;
use serde_json::Value;

use super::errors::ApiError;
use super::json::text;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::MergeMethod;

/// What to merge, and how.
#[derive(Clone, Copy)]
pub struct Merge<'a> {
    pub number: u64,
    pub commit: &'a str,
    pub method: MergeMethod,
    pub enqueues: bool,
}

/// How a forge that works took the request.
#[derive(Debug, PartialEq)]
pub enum Merged {
    /// It is merged, or enqueued if that was asked.
    Yes,
    /// Not yet, or not this commit.
    Later,
    Behind,
    /// The forge refused, with these words.
    No(String),
}

pub const MERGE: &str = "merge";
pub const CANCEL: &str = "turn off auto-merge";
/// The remedy when auto-merge stays on.
pub const CANCEL_BY_HAND: &str = "turn it off, or take it out of the queue, by hand";

impl Merged {
    /// Reads the reply to a merge. A refusal for good is no failure of the pass.
    pub(super) fn from_reply<T>(outcome: Result<T, ApiError>) -> Result<Self, Problem> {
        let Err(error) = outcome else { return Ok(Self::Yes) };
        match &error.reply {
            Some(reply) if reply.status.is_success() => Ok(Self::Yes),
            Some(reply) if reply.is_refusal() => Ok(Self::No(error.problem.cause)),
            _ => Err(error.problem),
        }
    }
}

/// The earliest `merged_at` of these pull requests.
pub fn first_merge<'a>(pulls: impl Iterator<Item = &'a Value>) -> Option<Timestamp> {
    pulls.filter_map(|pull| text(&pull["merged_at"]).parse().ok()).min()
}
