//! What GitLab's refusals mean.

use crate::forge::errors::{BASE_IS_GONE, Remedies};
use crate::forge::reply::{ForgeReply, TransientRefusal};

pub const REMEDIES: Remedies = Remedies {
    rights: "the scope `api` and the Developer role",
    if_forbidden: Some("check that the project has merge requests turned on"),
    by_words: &[
        (
            &["insufficient_scope"],
            "make a token with the scope `api`; `read_api` serves only dry runs",
        ),
        (
            &["source_branch"],
            "GitLab did not find the pushed branch within a minute, and the next pass tries again; if this repeats, check GitLab's background jobs, and what deletes `imagebump/` branches",
        ),
        (&["resource lock"], "GitLab held a lock for a minute; the next pass tries again"),
        (&["target_branch"], BASE_IS_GONE),
    ],
};

/// GitLab learns of a pushed branch in the background, which can take 40 seconds.
pub fn transient_refusal(reply: &ForgeReply) -> Option<TransientRefusal> {
    let says = |words| reply.body.contains(words);
    match reply.status.as_u16() {
        400 if says("source_branch") && says("does not exist") => Some(TransientRefusal::NotReady),
        409 if says("Resource lock") => Some(TransientRefusal::NotReady),
        _ => reply.is_limited().then_some(TransientRefusal::RateLimit),
    }
}
