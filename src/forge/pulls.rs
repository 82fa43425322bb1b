//! What all forges share in listing and opening pull requests.

use super::Forge;
use super::api::Api;
use super::errors::ApiError;
use super::paging::Paged;
use crate::domain::types::forge::{LatestPulls, PullRequest, PullRequestText};
use crate::sys::retry::RetryDecision;

pub const LIST_PULLS: &str = "list the pull requests";
pub const READ_PULL: &str = "read the pull request";

/// The pull requests of a list's page, which may hold up to `size`.
pub fn latest<T: Into<PullRequest>>(page: Paged<Vec<T>>, size: u8) -> LatestPulls {
    let are_all = page.is_last(size);
    LatestPulls { pulls: page.content.into_iter().map(T::into).collect(), are_all }
}

/// Opens a pull request with `post`; `None` if there already is one. When no reply says what became
/// of it, it is looked for, and sent again only if it is known not to exist.
pub async fn open_once<T, F>(
    api: &Api,
    forge: &dyn Forge,
    (head, base, text): (&str, &str, &PullRequestText),
    post: impl Fn() -> F,
) -> Result<Option<PullRequest>, ApiError>
where
    T: Into<PullRequest>,
    F: Future<Output = Result<T, ApiError>>,
{
    let attempt = || async {
        let error = match post().await {
            Ok(pull) => return (Ok(Some(pull.into())), RetryDecision::Answered),
            Err(error) => error,
        };
        let if_absent = match &error.reply {
            Some(reply) if reply.is_duplicate() => return (Ok(None), RetryDecision::Answered),
            Some(reply) if reply.is_refusal() => return (Err(error), RetryDecision::Failed),
            Some(reply) => RetryDecision::of_reply(reply.status.as_u16(), &reply.headers),
            None if error.problem.limited_until().is_some() => {
                return (Err(error), RetryDecision::Failed);
            }
            None => RetryDecision::Retry,
        };
        let Ok(open) = forge.open_pulls(&[head], &[]).await else {
            return (Err(error), RetryDecision::Failed);
        };
        let has_branches =
            |pull: &PullRequest| pull.head == head && pull.base == base && !pull.from_fork;
        // With other words it is another run's, and what was observed is out of date.
        let has_text =
            |pull: &PullRequest| pull.body.split_whitespace().eq(text.body.split_whitespace());
        match open.into_iter().find(has_branches) {
            Some(pull) => (Ok(Some(pull).filter(has_text)), RetryDecision::Answered),
            None => (Err(error), if_absent),
        }
    };
    let mut tries = 0;
    loop {
        let (outcome, decision) = attempt().await;
        tries += 1;
        if !api.pause(tries, decision).await {
            return outcome;
        }
    }
}
