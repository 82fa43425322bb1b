//! What GitHub's refusals mean.

use serde_json::Value;

use crate::forge::ForgeError;
use crate::forge::errors::{ApiError, BASE_IS_GONE, BRANCH_IS_GONE, PULL_IS_FINISHED, Remedies};
use crate::forge::json::{items, text};
use crate::forge::reply::{ForgeReply, TransientRefusal};

pub const REMEDIES: Remedies = Remedies {
    rights: "write access to contents and pull requests",
    if_forbidden: None,
    by_words: &[
        (
            &["github actions is not permitted"],
            "turn on \"Allow GitHub Actions to create and approve pull requests\" in Settings > Actions > General, of the organization too",
        ),
        (
            &["not accessible by integration"],
            "give the workflow `permissions: {contents: write, pull-requests: write}`, or the App write access to contents and pull requests; a workflow's token reaches only its own repository",
        ),
        (
            &["not accessible by personal access token"],
            "add this repository to the fine-grained token, with write access to contents and pull requests",
        ),
        (&["saml enforcement"], "authorize the token for the organization's single sign-on"),
        (&["ip allow list"], "add this machine's address to the organization's IP allow list"),
        (&[r#""field":"head""#], BRANCH_IS_GONE),
        (&[r#""field":"base""#], BASE_IS_GONE),
        (&["state cannot be changed"], PULL_IS_FINISHED),
        (
            &["review cannot be requested", "reviews may only be requested"],
            "name as reviewers only people and teams with access, and not the bot's own account",
        ),
    ],
};

/// GitHub says this of a pull request that it has just made and does not know everywhere yet, and
/// of a team that the token may not see.
const NO_NODE: &str = "Could not resolve to a node";
/// How the id of a team starts, in the present form and in the older one.
const TEAM_IDS: [&str; 2] = ["'T_", "'MDQ6VGVhb"];

pub fn transient_refusal(reply: &ForgeReply) -> Option<TransientRefusal> {
    if reply.is_limited() || is_graphql_limit(reply) {
        return Some(TransientRefusal::RateLimit);
    }
    let is_team = || TEAM_IDS.iter().any(|start| reply.body.contains(start));
    (lacks_node(reply) && !is_team()).then_some(TransientRefusal::NotReady)
}

pub fn lacks_node(reply: &ForgeReply) -> bool {
    reply.is_refusal() && reply.body.contains(NO_NODE)
}

/// GraphQL tells of a limit under the status 200.
fn is_graphql_limit(reply: &ForgeReply) -> bool {
    let is_limit = |error: &Value| {
        text(&error["type"]).starts_with("RATE_LIMIT")
            || text(&error["message"]).to_lowercase().contains("rate limit")
    };
    reply.status.is_success()
        && reply.body.contains(r#""errors""#)
        && serde_json::from_str(&reply.body)
            .is_ok_and(|body: Value| items(&body["errors"]).any(is_limit))
}

/// On some of GitHub's plans a private repository has no drafts.
pub fn of_open(error: ApiError) -> ForgeError {
    if error.says("draft pull requests are not supported") {
        ForgeError::DraftsUnsupported(error.problem)
    } else {
        error.into()
    }
}

/// Whether these words refuse a merge only for the moment.
pub fn may_merge_later(words: &str) -> bool {
    let words = words.to_lowercase();
    ["was modified", "expected head", "something went wrong"]
        .iter()
        .any(|sign| words.contains(sign))
}

#[cfg(test)]
mod tests {
    use secrecy::SecretString;

    use super::*;

    #[test]
    fn only_limits_and_a_pull_request_that_is_too_new_pass_by_themselves() {
        use TransientRefusal::{NotReady, RateLimit};
        let no_node = |id: &str| format!("{NO_NODE} with the global id of '{id}'.");
        for (status, body, expected) in [
            (403, "You have exceeded a secondary rate limit", Some(RateLimit)),
            (429, "", Some(RateLimit)),
            (200, r#"{"errors":[{"type":"RATE_LIMITED"}]}"#, Some(RateLimit)),
            (200, r#"{"errors":[{"type":"RATE_LIMIT"}]}"#, Some(RateLimit)),
            (200, r#"{"errors":[{"message":"A secondary rate limit"}]}"#, Some(RateLimit)),
            (200, r#"{"errors":[{"type":"NOT_FOUND"}]}"#, None),
            (200, r#"[{"title":"errors","body":"rate limit"}]"#, None),
            (403, "Forbidden", None),
            (422, &no_node("PR_kwDOAA"), Some(NotReady)),
            (422, &no_node("T_kwDOAA"), None),
            (422, &no_node("MDQ6VGVhbTE="), None),
        ] {
            let reply = ForgeReply {
                status: status.try_into().unwrap(),
                headers: Default::default(),
                body: body.to_owned(),
                is_too_large: false,
                token: SecretString::default(),
            };
            assert_eq!(transient_refusal(&reply), expected, "{body}");
        }
    }
}
