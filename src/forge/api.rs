//! Sends any forge's requests: the login, retries and JSON replies.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Method, Request, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use url::Url;

use super::ForgeAddress;
use super::errors::ApiError;
use super::paging::Paged;
use super::reply::{ForgeReply, TransientRefusal, TransportError, retry_decision};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::sys::http::Http;
use crate::sys::retry::{HostRetries, Quota, RateLimits, RetryDecision};
use crate::sys::secret::Tokens;

const MAX_REPLY_MIB: usize = 64;
/// How long a request is repeated while the forge is not ready for it.
const MAX_LAG: Duration = Duration::from_secs(60);
/// The first and the longest pause meanwhile.
const LAG_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

/// A forge's API, on behalf of one repository.
#[derive(Clone)]
pub struct Api {
    address: ForgeAddress,
    client: Client,
    tokens: Option<Arc<dyn Tokens>>,
    /// `None` if each request is tried once.
    retries: Option<HostRetries>,
    rate_limits: RateLimits,
    /// What messages call the part of the API whose quota the requests use.
    quota_name: &'static str,
    may_wait: bool,
    max_reply_mib: usize,
}

impl Api {
    pub fn new(
        http: &Http,
        address: &ForgeAddress,
        tokens: Arc<dyn Tokens>,
    ) -> Result<Self, Problem> {
        Ok(Self::without_retries(http, address, Some(tokens))?.with_retries(http))
    }

    /// A forge may tell the kinds of its tokens by how they start.
    pub async fn has_token_with(&self, prefix: &str) -> bool {
        let Some(tokens) = &self.tokens else { return false };
        tokens.token().await.is_ok_and(|token| token.expose_secret().starts_with(prefix))
    }

    /// The same API, under the retry policy.
    pub fn with_retries(self, http: &Http) -> Self {
        let retries = http.retries().host(&format!("the API at {}", self.host()));
        Self { retries: Some(retries), ..self }
    }

    /// An API whose failures never make the forge count as down.
    pub fn without_retries(
        http: &Http,
        address: &ForgeAddress,
        tokens: Option<Arc<dyn Tokens>>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            address: address.clone(),
            client: http.client_for(&address.api)?,
            tokens,
            retries: None,
            rate_limits: http.retries().rate_limits().clone(),
            quota_name: "API",
            may_wait: true,
            max_reply_mib: MAX_REPLY_MIB,
        })
    }

    /// The same API for a merge, which must not be sent long after it was decided. It sits out no
    /// rate limit and no lock.
    pub fn without_waiting(&self) -> Self {
        Self { may_wait: false, ..self.clone() }
    }

    /// The same API, for a part of it that has a quota of its own.
    pub fn with_quota(&self, quota_name: &'static str) -> Self {
        Self { quota_name, ..self.clone() }
    }

    /// The same API, which stops reading a reply at this size.
    pub fn with_max_reply(&self, mib: usize) -> Self {
        Self { max_reply_mib: mib, ..self.clone() }
    }

    pub fn host(&self) -> String {
        authority(&self.address.api)
    }

    /// The API's address, with no `/` at its end.
    pub fn root(&self) -> &str {
        self.address.api.as_str().trim_end_matches('/')
    }

    /// `path` is below the API's address.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_to(method, &format!("{}/{path}", self.root()))
    }

    pub fn request_to(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// Sends a request and reads its reply. `task` completes "cannot …".
    pub async fn fetch<T: DeserializeOwned>(
        &self,
        task: &str,
        request: RequestBuilder,
    ) -> Result<T, ApiError> {
        Ok(self.fetch_page(task, request).await?.content)
    }

    /// As [`Self::fetch`], for one page of a list.
    pub async fn fetch_page<T: DeserializeOwned>(
        &self,
        task: &str,
        request: RequestBuilder,
    ) -> Result<Paged<T>, ApiError> {
        let request = self.build(request)?;
        let is_repeatable = request.method() != Method::POST;
        let reply = self.successful(task, self.send(request, is_repeatable).await?)?;
        match serde_json::from_str(&reply.body) {
            Ok(content) => Ok(Paged { content, has_more: reply.promises_more() }),
            Err(error) => Err(self.unexpected(task, reply, error)),
        }
    }

    pub fn build(&self, request: RequestBuilder) -> Result<Request, Problem> {
        let mut request =
            request.build().map_err(|error| self.unreachable(&TransportError::of(&error)))?;
        drop_empty_query(request.url_mut());
        Ok(request)
    }

    /// Sends a request under the retry policy. It also goes again after a rate limit, while the
    /// forge is not ready for it or for its token, and once with a new token if the first is
    /// refused. A request that is not repeatable goes again only if it surely did nothing.
    pub async fn send(&self, request: Request, is_repeatable: bool) -> Result<ForgeReply, Problem> {
        let may_wait = self.may_wait && self.retries.is_some();
        let mut limited = self.quota().request(may_wait);
        let (mut renewed, mut lag) = (false, Duration::ZERO);
        loop {
            limited.wait().await?;
            let reply = self.send_with_retries(&request, is_repeatable).await?;
            match self.address.provider.transient_refusal(&reply) {
                Some(TransientRefusal::RateLimit) => {
                    limited.refused(reply.wait());
                    continue;
                }
                Some(TransientRefusal::NotReady) if may_wait && lag < MAX_LAG => {
                    let pause = lag.clamp(LAG_PAUSES[0], LAG_PAUSES[1]).min(MAX_LAG - lag);
                    tracing::debug!(
                        pause_ms = pause.as_millis(),
                        "the forge is not ready; asking again"
                    );
                    tokio::time::sleep(pause).await;
                    lag += pause;
                    continue;
                }
                _ => limited.passed(reply.wait().filter(|_| reply.is_spent())),
            }
            let is_refused = reply.status == StatusCode::UNAUTHORIZED && self.retries.is_some();
            match self.tokens.as_ref().filter(|_| is_refused) {
                Some(tokens) if tokens.wait_if_new(&reply.token).await => {}
                Some(tokens) if !renewed && tokens.replace(&reply.token).await => renewed = true,
                _ => return Ok(reply),
            }
        }
    }

    /// A name for its credential. It is no secret.
    pub fn credential_name(&self) -> String {
        self.tokens.as_ref().map(|tokens| tokens.quota_owner()).unwrap_or_default()
    }

    pub fn quota(&self) -> Quota {
        let server = format!("the {} at {}", self.quota_name, self.host());
        self.rate_limits.quota(&server, self.tokens.as_deref())
    }

    /// Pauses after `tries` attempts at work that sends several requests, and says whether to make
    /// another.
    pub async fn pause(&self, tries: u32, decision: RetryDecision) -> bool {
        let Some(retries) = &self.retries else { return false };
        let pause = retries.backoff(tries).and_then(|backoff| match decision {
            RetryDecision::Retry => Some(backoff),
            RetryDecision::RetryAfter(asked) => (asked < retries.budget()).then_some(asked),
            _ => None,
        });
        let Some(pause) = pause else { return false };
        tokio::time::sleep(pause).await;
        true
    }

    async fn send_with_retries(
        &self,
        request: &Request,
        is_repeatable: bool,
    ) -> Result<ForgeReply, Problem> {
        let token = match &self.tokens {
            Some(tokens) => Some(tokens.token().await?),
            None => None,
        };
        let attempt = || self.attempt(request, token.as_ref());
        let judge = |outcome: &_| retry_decision(outcome, is_repeatable);
        let outcome = match &self.retries {
            Some(retries) => retries.call(&self.address.project, attempt, judge).await?,
            None => attempt().await,
        };
        let reply = outcome.map_err(|error| self.unreachable(&error))?;
        Ok(ForgeReply { token: token.unwrap_or_default(), ..reply })
    }

    /// The token goes in `Authorization`, the one header that never follows a redirect elsewhere.
    async fn attempt(
        &self,
        request: &Request,
        token: Option<&SecretString>,
    ) -> Result<ForgeReply, TransportError> {
        let mut request = request.try_clone().ok_or_else(TransportError::unsendable)?;
        if let Some(token) = token {
            let mut login = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
                .map_err(|_| TransportError::unsendable())?;
            login.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, login);
        }
        let response = self.client.execute(request).await;
        let response = response.map_err(|error| TransportError::of(&error))?;
        ForgeReply::read(response, self.max_reply_mib).await
    }

    /// The reply, if its status is one of success.
    pub fn successful(&self, task: &str, reply: ForgeReply) -> Result<ForgeReply, ApiError> {
        tracing::debug!(task, status = reply.status.as_u16(), "forge answered");
        if !reply.status.is_success() {
            Err(ApiError::refused(&self.address, task, reply))
        } else if reply.is_too_large {
            Err(self.unexpected(task, reply, format!("it is over {} MiB", self.max_reply_mib)))
        } else {
            Ok(reply)
        }
    }

    /// The error for a successful reply that cannot be read.
    pub fn unexpected(&self, task: &str, reply: ForgeReply, why: impl Display) -> ApiError {
        ApiError::unexpected(&self.address, task, reply, why)
    }

    pub fn unreachable(&self, error: &TransportError) -> Problem {
        let cause = format!("no answer from {}: {}", self.host(), error.why);
        Problem::new(cause, "check the API's address, the network, the proxy and the certificate")
    }
}

/// The crates that build requests leave a `?` where there are no parameters.
fn drop_empty_query(url: &mut Url) {
    if url.query() == Some("") {
        url.set_query(None);
    }
}

/// A name, made safe for one part of a path.
pub fn path_segment(name: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(name, ESCAPED)
}
