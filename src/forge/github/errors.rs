//! What GitHub's refusals mean.

use std::time::Duration;

use crate::forge::ForgeError;
use crate::forge::errors::{ApiError, BASE_IS_GONE, BRANCH_IS_GONE, PULL_IS_FINISHED, Remedies};
use crate::forge::reply::ForgeReply;
use crate::sys::retry::RetryDecision;

/// What GitHub asks for after a secondary limit that names no time. It doubles with each.
const SECONDARY_WAIT: Duration = Duration::from_secs(60);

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

/// Whether the reply is about a pull request that GitHub has just made and does not know everywhere yet.
pub fn is_not_visible_yet(reply: &ForgeReply) -> bool {
    reply.is_refusal() && reply.body.contains("Could not resolve to a node")
}

pub fn retry_decision(reply: &ForgeReply, limits: u32) -> Option<RetryDecision> {
    if !reply.is_limited() {
        return is_not_visible_yet(reply).then_some(RetryDecision::Retry);
    }
    let is_open_ended = reply.wait().is_none() && reply.body.contains("secondary rate limit");
    is_open_ended.then(|| RetryDecision::Limited(SECONDARY_WAIT * (1 << limits.min(6))))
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
    ["was modified", "expected head", "rate limit", "something went wrong"]
        .iter()
        .any(|sign| words.contains(sign))
}

#[cfg(test)]
mod tests {
    use secrecy::SecretString;

    use super::*;
    use crate::forge::reply;

    fn judged(
        status: u16,
        headers: &[(&'static str, &str)],
        body: &str,
        limits: u32,
    ) -> RetryDecision {
        let headers = [&[("date", "Thu, 01 Jan 1970 00:01:40 GMT")], headers].concat();
        let pair = |(name, value): (&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        let reply = ForgeReply {
            status: status.try_into().unwrap(),
            headers: headers.into_iter().map(pair).collect(),
            body: body.to_owned(),
            is_too_large: false,
            token: SecretString::default(),
        };
        retry_decision(&reply, limits).unwrap_or_else(|| reply::retry_decision(&Ok(reply), false))
    }

    #[test]
    fn even_a_create_waits_out_a_limit_for_as_long_as_the_forge_says() {
        let seconds = Duration::from_secs;
        let reset = ("x-ratelimit-reset", "130");
        let (spent, left) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-remaining", "9"));
        let secondary = "You have exceeded a secondary rate limit";
        for status in [403, 429] {
            assert_eq!(
                judged(status, &[spent, reset], "", 0),
                RetryDecision::RetryAfter(seconds(30))
            );
            assert_eq!(
                judged(status, &[("retry-after", "7")], "", 0),
                RetryDecision::Limited(seconds(7))
            );
            assert_eq!(
                judged(status, &[left, reset], secondary, 0),
                RetryDecision::Limited(seconds(60))
            );
            assert_eq!(judged(status, &[], secondary, 2), RetryDecision::Limited(seconds(240)));
        }
        assert_eq!(
            judged(429, &[("ratelimit-reset", "105")], "", 0),
            RetryDecision::Limited(seconds(5))
        );
        assert_eq!(judged(403, &[left, reset], "Forbidden", 0), RetryDecision::Answered);
        assert_eq!(judged(201, &[spent, reset], "", 0), RetryDecision::Answered);
        assert_eq!(judged(422, &[], "Could not resolve to a node", 0), RetryDecision::Retry);
        assert_eq!(judged(502, &[], "", 0), RetryDecision::Failed);
    }
}
