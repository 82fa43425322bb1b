//! What GitLab's refusals mean.

use crate::forge::errors::{BASE_IS_GONE, BRANCH_IS_GONE, Remedies};

pub const REMEDIES: Remedies = Remedies {
    rights: "the scope `api` and the Developer role",
    if_forbidden: Some("check that the project has merge requests turned on"),
    by_words: &[
        (
            &["insufficient_scope"],
            "make a token with the scope `api`; `read_api` serves only dry runs",
        ),
        (&["source_branch"], BRANCH_IS_GONE),
        (&["target_branch"], BASE_IS_GONE),
    ],
};
