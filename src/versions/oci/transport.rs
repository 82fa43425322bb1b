//! Sends one request to a registry, and says whether a fault may pass.

use std::error::Error;
use std::io;

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::{authority, excerpt};
use crate::sys::http::{LinkLocal, describe};
use crate::sys::retry::RetryDecision;

/// Of a token or a refusal, no more is read.
const MAX_SHORT_REPLY: usize = 256 << 10;
pub const UNREACHABLE: &str = "check the host's name, the network and the proxy; a private CA \
     needs `caFile`, and a client certificate `certFile`, under `registries` in `--config`";

pub struct RegistryReply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Why an attempt has no reply to show.
pub struct RequestError {
    pub problem: Problem,
    pub verdict: RetryDecision,
}

/// The host answered, with something that asking again will not change.
impl From<Problem> for RequestError {
    fn from(problem: Problem) -> Self {
        Self { problem, verdict: RetryDecision::Answered }
    }
}

pub fn judge<T>(
    outcome: &Result<T, RequestError>,
    verdict: impl Fn(&T) -> RetryDecision,
) -> RetryDecision {
    outcome.as_ref().map_or_else(|fault| fault.verdict, verdict)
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

    /// Docker Hub's allowance of pulls, which takes hours to come back.
    pub fn is_spent(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
            && self.header("ratelimit-remaining").and_then(|left| left.split(';').next())
                == Some("0")
    }

    pub fn verdict(&self) -> RetryDecision {
        match RetryDecision::of_reply(self.status.as_u16(), &self.headers) {
            RetryDecision::Retry if self.is_spent() => RetryDecision::Failed,
            verdict => verdict,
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
        let mut response = request.send().await.map_err(|error| broken(url, &error))?;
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
    // An I/O error hides the error that it wraps from `source`.
    let mut causes = std::iter::successors(Some(error as &(dyn Error + 'static)), |&cause| {
        match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => cause.source(),
        }
    });
    if causes.clone().any(<dyn Error>::is::<LinkLocal>) {
        return RequestError { problem: link_local(url), verdict: RetryDecision::Failed };
    }
    let is_tls = causes.any(|cause| {
        cause.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::InvalidData)
    });
    let lasts = is_tls || error.is_builder() || error.is_redirect();
    // The error's own words hold the URL, whose query can be signed.
    let why = error.source().map_or_else(|| "the request failed".to_owned(), describe);
    let cause = format!("no answer from {}://{}: {why}", url.scheme(), authority(url));
    let verdict = if lasts { RetryDecision::Failed } else { RetryDecision::Retry };
    RequestError { problem: Problem::new(cause, UNREACHABLE), verdict }
}
