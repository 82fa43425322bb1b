//! A forge's reply, or the lack of one, and whether to ask again.

use std::error::Error;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use reqwest::Response;
use secrecy::SecretString;
use serde_json::Value;

use crate::sys::http::{describe, is_tls_error, next_link};
use crate::sys::retry::{RetryDecision, retry_after};

pub struct ForgeReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    /// Whether the body was dropped for its size.
    pub is_too_large: bool,
    /// The token that the request carried, to keep out of messages.
    pub(super) token: SecretString,
}

/// A refusal that time will lift. Nothing was done, so any request may be sent again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransientRefusal {
    RateLimit,
    /// The forge has yet to take in an earlier write, or holds a lock for it.
    NotReady,
}

/// Why there is no reply.
pub struct TransportError {
    pub why: String,
    /// Whether the forge may have got the request.
    sent: bool,
    /// Whether another try may succeed.
    is_transient: bool,
}

impl TransportError {
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let request_error = causes.find_map(|error| error.downcast_ref::<reqwest::Error>());
        let lasts = |error: &reqwest::Error| {
            error.is_builder() || error.is_redirect() || (error.is_connect() && is_tls_error(error))
        };
        Self {
            why: describe(error),
            sent: !request_error.is_some_and(reqwest::Error::is_connect),
            is_transient: !request_error.is_none_or(lasts),
        }
    }

    pub fn unsendable() -> Self {
        Self { why: "the request cannot be built".to_owned(), sent: false, is_transient: false }
    }
}

impl ForgeReply {
    pub async fn read(mut response: Response, max_mib: usize) -> Result<Self, TransportError> {
        let (mut body, mut is_too_large) = (Vec::new(), false);
        while !is_too_large
            && let Some(part) =
                response.chunk().await.map_err(|error| TransportError::of(&error))?
        {
            body.extend_from_slice(&part);
            is_too_large = body.len() > max_mib << 20;
        }
        Ok(Self {
            status: response.status(),
            headers: response.headers().clone(),
            body: if is_too_large { String::new() } else { String::from_utf8_lossy(&body).into() },
            is_too_large,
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

    /// Whether the token lacks a right. The 403 of a rate limit never gets past `Api::send`.
    pub fn is_forbidden(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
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

    /// Whether the token has used up its own allowance of requests.
    pub fn is_spent(&self) -> bool {
        self.header("x-ratelimit-remaining") == "0"
    }

    /// How long a rate limit lasts, if the reply says. The server's clock counts, not ours.
    pub fn wait(&self) -> Option<Duration> {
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
        let details = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|detail| detail.get("message").unwrap_or(detail));
        let said = [&body["message"], &body["error"], &body["error_description"]]
            .into_iter()
            .chain(details);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        said.filter(|value| !value.is_null()).map(|value| format!(": {}", text(value))).collect()
    }
}

/// A request that is not `repeatable` goes again only if it surely did nothing.
pub fn retry_decision(
    outcome: &Result<ForgeReply, TransportError>,
    repeatable: bool,
) -> RetryDecision {
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) if error.is_transient && (repeatable || !error.sent) => {
            return RetryDecision::Retry;
        }
        Err(_) => return RetryDecision::Failed,
    };
    match RetryDecision::of_reply(reply.status.as_u16(), &reply.headers) {
        // A limit is one credential's, and says that the host works.
        _ if reply.is_limited() => RetryDecision::Answered,
        RetryDecision::Retry | RetryDecision::RetryAfter(_) if !repeatable => RetryDecision::Failed,
        usual => usual,
    }
}
