//! The forges' own auto-merge.

use super::api::Api;
use super::reply::Reply;
use crate::diagnostic::Problem;

/// What would come of asking for auto-merge now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prospect {
    /// The forge has not yet taken in the commit.
    Settling,
    Draft,
    Conflicted,
    /// It would merge at once, since the commit has no checks.
    NoChecks,
    /// It would merge at once, although the commit's checks have not passed.
    Unenforced,
    /// It would wait for the checks, or they have passed.
    Guarded,
}

/// How a forge that works took the request.
#[derive(Debug, PartialEq)]
pub enum Armed {
    Yes,
    /// Not yet, or not for this commit.
    Later,
    /// With its words.
    No(String),
}

pub(super) const ARM: &str = "turn on auto-merge";
pub(super) const DISARM: &str = "turn off auto-merge";
/// The remedy when auto-merge stays on.
pub(super) const DISARM_BY_HAND: &str =
    "turn it off by hand; until then the branch is left as it is";

/// For a reply that is no success: a refusal for good is no failure of the pass.
pub(super) fn refusal(api: &Api, reply: &Reply) -> Result<Armed, Problem> {
    match api.read::<serde_json::Value>(ARM, reply) {
        Ok(_) => Ok(Armed::Yes),
        Err(problem) if reply.is_refusal() && !reply.is_limited() => Ok(Armed::No(problem.cause)),
        Err(problem) => Err(problem),
    }
}
