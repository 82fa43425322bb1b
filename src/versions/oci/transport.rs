//! Sends one request to a registry, and says whether an error may pass.

use std::error::Error;

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::{authority, excerpt};
use crate::sys::http::{describe, is_link_local_error, is_tls_error};
use crate::sys::retry::{RetryDecision, retry_after};

/// Of a token or a refusal, no more is read.
const MAX_SHORT_REPLY: usize = 256 << 10;
/// In seconds. A limit with a shorter window is a rate, which can be waited for.
const SHORTEST_PULL_WINDOW: u64 = 600;
const UNREACHABLE: &str = "check the host's name, the network and the proxy; a private CA \
     needs `caFile`, and a client certificate `certFile`, under `registries` in `--config`";

pub struct RegistryReply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Why an attempt has no reply to show.
pub enum RequestError {
    /// No reply came. It lasts if, for example, the certificate is bad.
    Unreachable { cause: String, lasts: bool },
    /// The host's name leads to a link-local address.
    LinkLocal(Problem),
    /// The token service gave no token, with a reply that may be worth another try.
    NoToken(Problem, RetryDecision),
    /// Asking again will not change it.
    Final(Problem),
}

impl From<Problem> for RequestError {
    fn from(problem: Problem) -> Self {
        Self::Final(problem)
    }
}

impl RequestError {
    pub fn retry_decision(&self) -> RetryDecision {
        match self {
            Self::Unreachable { lasts: false, .. } => RetryDecision::Retry,
            Self::Unreachable { lasts: true, .. } | Self::LinkLocal(_) => RetryDecision::Failed,
            Self::NoToken(_, retry_decision) => *retry_decision,
            Self::Final(_) => RetryDecision::Answered,
        }
    }

    pub fn into_problem(self) -> Problem {
        match self {
            Self::Unreachable { cause, .. } => Problem::new(cause, UNREACHABLE),
            Self::LinkLocal(problem) | Self::NoToken(problem, _) | Self::Final(problem) => problem,
        }
    }
}

pub fn judge<T>(
    outcome: &Result<T, RequestError>,
    retry_decision: impl Fn(&T) -> RetryDecision,
) -> RetryDecision {
    outcome.as_ref().map_or_else(RequestError::retry_decision, retry_decision)
}

impl RegistryReply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The status, and the registry's own words for it less any of `secrets`.
    pub fn summary(&self, secrets: &[&str]) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let error = &body["errors"][0];
        let said = error["message"].as_str().or(error["code"].as_str());
        let said = said.map(|text| format!(" ({})", excerpt(text, secrets)));
        format!("{} answered {}{}", authority(&self.url), self.status, said.unwrap_or_default())
    }

    /// The count in a header about an allowance of pulls, such as Docker Hub's `76;w=21600`.
    pub fn pulls(&self, header: &str) -> Option<usize> {
        let (count, window) = self.header(header)?.split_once(';')?;
        let window: u64 = window.trim().strip_prefix("w=")?.parse().ok()?;
        count.trim().parse().ok().filter(|_| window >= SHORTEST_PULL_WINDOW)
    }

    /// Whether an allowance of pulls is used up. It takes hours to come back.
    pub fn is_spent(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS && self.pulls("ratelimit-remaining") == Some(0)
    }

    pub fn retry_decision(&self) -> RetryDecision {
        match self.status {
            _ if self.is_spent() => RetryDecision::Failed,
            StatusCode::TOO_MANY_REQUESTS => RetryDecision::Throttled(retry_after(&self.headers)),
            status => RetryDecision::of_reply(status.as_u16(), &self.headers),
        }
    }
}

/// A reply whose body is yet to be read.
pub struct Incoming {
    response: Response,
    pub reply: RegistryReply,
}

impl Incoming {
    pub async fn start(url: &Url, request: RequestBuilder) -> Result<Self, RequestError> {
        Self::of(url, request.send().await)
    }

    pub fn of(url: &Url, sent: reqwest::Result<Response>) -> Result<Self, RequestError> {
        let mut response = sent.map_err(|error| broken(url, &error))?;
        let (url, status) = (response.url().clone(), response.status());
        let headers = std::mem::take(response.headers_mut());
        Ok(Self { response, reply: RegistryReply { url, status, headers, body: Vec::new() } })
    }

    /// Reads until the body is longer than `size`. False if it ended before.
    pub async fn exceeds(&mut self, size: usize) -> Result<bool, RequestError> {
        while self.reply.body.len() <= size {
            match self.response.chunk().await.map_err(|error| broken(&self.reply.url, &error))? {
                Some(chunk) => self.reply.body.extend_from_slice(&chunk),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The reply, with its body cut off if it is longer than any token or refusal.
    pub async fn short(mut self) -> Result<RegistryReply, RequestError> {
        self.exceeds(MAX_SHORT_REPLY).await?;
        Ok(self.reply)
    }
}

pub fn link_local(url: &Url) -> Problem {
    Problem::new(
        format!("{} is refused: it leads to a link-local address", authority(url)),
        "reach the registry at another address; no setting allows these",
    )
}

fn broken(url: &Url, error: &reqwest::Error) -> RequestError {
    if is_link_local_error(error) {
        return RequestError::LinkLocal(link_local(url));
    }
    let lasts = is_tls_error(error) || error.is_builder() || error.is_redirect();
    // The error's own words hold the URL, whose query can be signed.
    let why = error.source().map_or_else(|| "the request failed".to_owned(), describe);
    let cause = format!("no answer from {}://{}: {why}", url.scheme(), authority(url));
    RequestError::Unreachable { cause, lasts }
}
