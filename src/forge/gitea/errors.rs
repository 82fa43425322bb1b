//! What Gitea's refusals mean.

use crate::forge::ForgeError;
use crate::forge::errors::{ApiError, PULL_IS_FINISHED, Remedies};

pub const REMEDIES: Remedies = Remedies {
    rights: "the scopes `write:repository` and `write:issue`",
    if_forbidden: None,
    by_words: &[
        (
            &["required scope"],
            "make a token with the scope named here; the bot uses `write:repository` and `write:issue`",
        ),
        (&["cannot change state"], PULL_IS_FINISHED),
    ],
};

pub fn lacks_scope(error: &ApiError) -> bool {
    error.has_status(403) && error.says("required scope")
}

/// Gitea gives no reason for a 404, so the remedy follows from what was tried.
pub fn of_open(error: ApiError) -> ForgeError {
    let remedy = "check that the reviewers exist, and that nothing deletes `imagebump/` branches";
    let is_unexplained = error.has_status(404) && !error.is_explained;
    if is_unexplained { error.with_remedy(remedy).into() } else { error.into() }
}

/// Gitea refuses to close a merged pull request, but only after it has taken the new text.
pub fn of_update(error: ApiError) -> ForgeError {
    if error.says("already merged") {
        ForgeError::AlreadyMerged(error.problem)
    } else if error.says("already changed") {
        ForgeError::EditedMeanwhile(error.problem)
    } else {
        error.into()
    }
}
