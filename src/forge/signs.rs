//! Refusals that the caller can work around.

use crate::domain::types::diagnostic::Problem;

/// On some of GitHub's plans a private repository has no drafts.
pub fn refuses_drafts(problem: &Problem) -> bool {
    problem.cause.contains("Draft pull requests are not supported")
}

/// Gitea refuses to close a merged pull request, but only after it has taken the new text.
pub fn is_merged_already(problem: &Problem) -> bool {
    problem.cause.contains("already merged")
}
