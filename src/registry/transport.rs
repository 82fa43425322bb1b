//! Sends one request to a registry, again if the fault may pass, and reads the whole reply.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use crate::diagnostic::Problem;
use crate::http::{authority, describe};
use crate::text::excerpt;

const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// A longer `Retry-After` is a spent allowance, which is not worth waiting for.
const MAX_PAUSE: Duration = Duration::from_secs(5);
const MAX_REPLY_MIB: usize = 64;

pub struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The status, and the registry's own words for it less any of `secrets`.
    pub fn summary(&self, secrets: &[&str]) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let said = body["errors"][0]["message"]
            .as_str()
            .map(|text| format!(" ({})", excerpt(text, secrets)));
        format!("{} answered {}{}", authority(&self.url), self.status, said.unwrap_or_default())
    }

    /// How long to wait before asking again, if that could help.
    fn pause(&self, usual: Duration) -> Option<Duration> {
        let asked =
            self.header(RETRY_AFTER.as_str()).and_then(|seconds| seconds.trim().parse().ok());
        let pause = asked.map_or(usual, Duration::from_secs);
        let may_pass = matches!(self.status.as_u16(), 408 | 429 | 499 | 500 | 502..=504 | 522);
        (may_pass && pause <= MAX_PAUSE).then_some(pause)
    }
}

enum Failure {
    Transport(reqwest::Error),
    TooLong,
}

pub async fn send(url: &Url, request: impl Fn() -> RequestBuilder) -> Result<Reply, Problem> {
    let mut pauses = PAUSES.into_iter();
    let outcome = loop {
        let outcome = exchange(request()).await;
        let pause = pauses.next().and_then(|usual| match &outcome {
            Ok(reply) => reply.pause(usual),
            Err(Failure::Transport(error)) => {
                (!error.is_connect() && !error.is_timeout()).then_some(usual)
            }
            Err(Failure::TooLong) => None,
        });
        let Some(pause) = pause else { break outcome };
        tracing::debug!(host = authority(url), path = url.path(), ?pause, "asking again");
        tokio::time::sleep(pause).await;
    };
    let host = authority(url);
    outcome.map_err(|failure| match failure {
        Failure::Transport(error) => Problem::new(
            format!("no answer from {}://{host}: {}", url.scheme(), describe(&error.without_url())),
            "check the host's name, the network, the proxy and the certificate",
        ),
        Failure::TooLong => Problem::new(
            format!("{host} sent a reply of more than {MAX_REPLY_MIB} MiB"),
            "check that this host is a container registry",
        ),
    })
}

async fn exchange(request: RequestBuilder) -> Result<Reply, Failure> {
    let mut response = request.send().await.map_err(Failure::Transport)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Failure::Transport)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_MIB << 20 {
            return Err(Failure::TooLong);
        }
    }
    let (url, status) = (response.url().clone(), response.status());
    tracing::debug!(
        host = authority(&url),
        path = url.path(),
        status = status.as_u16(),
        "registry answered"
    );
    Ok(Reply { url, status, headers: std::mem::take(response.headers_mut()), body })
}
