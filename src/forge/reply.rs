//! A forge's reply, or the lack of one, and whether to ask again.

use std::error::Error;
use std::time::{Duration, SystemTime};

use axum::body::{Body, to_bytes};
use http::{HeaderMap, Response, StatusCode};
use secrecy::SecretString;
use serde_json::Value;

use crate::sys::http::{describe, next_link};
use crate::sys::retry::{RetryDecision, retry_after};

const MAX_REPLY_MIB: usize = 64;
/// What GitHub asks for after a secondary limit that names no time. It doubles with each.
const SECONDARY_WAIT: Duration = Duration::from_secs(60);
/// GitHub's words for a pull request that it has just made and does not know everywhere yet.
pub const TOO_EARLY: &str = "Could not resolve to a node";

pub struct ForgeReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    /// What the request carried, to keep out of messages.
    pub(super) token: SecretString,
}

/// Why there is no reply.
pub struct TransportError {
    pub why: String,
    /// Whether the forge may have got the request.
    sent: bool,
    may_pass: bool,
}

impl TransportError {
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let own = causes.find_map(|error| error.downcast_ref::<reqwest::Error>());
        let why = describe(error);
        let may_pass = !why.contains("certificate")
            && own.is_some_and(|error| !error.is_builder() && !error.is_redirect());
        Self { why, sent: !own.is_some_and(reqwest::Error::is_connect), may_pass }
    }

    pub fn unsendable() -> Self {
        Self { why: "the request cannot be built".to_owned(), sent: false, may_pass: false }
    }
}

impl ForgeReply {
    pub async fn of(response: reqwest::Response) -> Result<Self, TransportError> {
        Self::read(Response::from(response).map(Body::new)).await
    }

    pub async fn read(response: Response<Body>) -> Result<Self, TransportError> {
        let (head, body) = response.into_parts();
        let body = to_bytes(body, MAX_REPLY_MIB << 20).await.map_err(|error| {
            let lost = TransportError::of(&error);
            let why = format!("{} (a reply may have {MAX_REPLY_MIB} MiB)", lost.why);
            if lost.may_pass { lost } else { TransportError { why, ..lost } }
        })?;
        let body = String::from_utf8_lossy(&body).into_owned();
        Ok(Self {
            status: head.status,
            headers: head.headers,
            body,
            token: SecretString::default(),
        })
    }

    /// Whether this is the forge's way to say that the pull request exists.
    pub fn is_duplicate(&self) -> bool {
        matches!(self.status.as_u16(), 409 | 422) && self.body.contains("already exists")
    }

    /// Whether it is certain that nothing was done.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status.as_u16(), 300..=407 | 409..=498)
    }

    pub fn is_limited(&self) -> bool {
        let says_so = self.is_spent()
            || !self.header("retry-after").is_empty()
            || self.body.to_lowercase().contains("rate limit");
        self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.status == StatusCode::FORBIDDEN && says_so)
    }

    /// Whether its headers name a next page.
    pub fn promises_more(&self) -> bool {
        next_link(&self.headers).is_some() || !self.header("x-next-page").is_empty()
    }

    /// Whether the token has used up GitHub's primary rate limit.
    fn is_spent(&self) -> bool {
        self.header("x-ratelimit-remaining") == "0"
    }

    /// How long a rate limit lasts, if the reply says. The server's clock counts, not ours.
    fn wait(&self) -> Option<Duration> {
        retry_after(&self.headers).or_else(|| {
            let name = if self.is_spent() { "x-ratelimit-reset" } else { "ratelimit-reset" };
            let reset = Duration::from_secs(self.header(name).parse().ok()?);
            let now = httpdate::parse_http_date(self.header("date")).unwrap_or(SystemTime::now());
            Some(reset.saturating_sub(now.duration_since(SystemTime::UNIX_EPOCH).ok()?))
        })
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The forge's own words, wherever it put them.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details =
            body["errors"].as_array().into_iter().flatten().map(|e| e.get("message").unwrap_or(e));
        let said = [&body["message"], &body["error"], &body["error_description"]]
            .into_iter()
            .chain(details);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let said = said.filter(|value| !value.is_null()).map(|value| format!(": {}", text(value)));
        let wait = self.wait().filter(|_| self.is_limited());
        said.chain(wait.map(|wait| format!(" (for {}s more)", wait.as_secs()))).collect()
    }
}

/// A request that is not `repeatable` goes again only if it surely did nothing. `limits` is how
/// often it has met a rate limit before.
pub fn verdict(
    outcome: &Result<ForgeReply, TransportError>,
    repeatable: bool,
    limits: u32,
) -> RetryDecision {
    let reply = match outcome {
        Ok(reply) => reply,
        Err(lost) if lost.may_pass && (repeatable || !lost.sent) => return RetryDecision::Retry,
        Err(_) => return RetryDecision::Failed,
    };
    match (RetryDecision::of_reply(reply.status.as_u16(), &reply.headers), reply.wait()) {
        // The primary limit is one token's, so it must not stop the repositories of another.
        (_, Some(wait)) if reply.is_limited() && reply.is_spent() => {
            RetryDecision::RetryAfter(wait)
        }
        (_, Some(wait)) if reply.is_limited() => RetryDecision::Limited(wait),
        _ if reply.is_limited() && reply.body.contains("secondary rate limit") => {
            RetryDecision::Limited(SECONDARY_WAIT * (1 << limits.min(6)))
        }
        _ if reply.is_limited() => RetryDecision::Retry,
        _ if reply.is_refusal() && reply.body.contains(TOO_EARLY) => RetryDecision::Retry,
        (RetryDecision::Retry | RetryDecision::RetryAfter(_), _) if !repeatable => {
            RetryDecision::Failed
        }
        (usual, _) => usual,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            token: SecretString::default(),
        };
        verdict(&Ok(reply), false, limits)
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
