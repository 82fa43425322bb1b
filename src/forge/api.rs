//! Sends any forge's requests: the login, retries and JSON replies.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Method, Request, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use url::Url;

use super::ForgeAddress;
use super::errors::ApiError;
use super::paging::Paged;
use super::reply::{ForgeReply, TransportError, retry_decision};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::sys::http::Http;
use crate::sys::retry::{HostRetries, RetryDecision};
use crate::sys::secret::Tokens;

const MAX_REPLY_MIB: usize = 64;

/// A forge's API, on behalf of one repository.
#[derive(Clone)]
pub struct Api {
    address: ForgeAddress,
    client: Client,
    tokens: Option<Arc<dyn Tokens>>,
    /// `None` if each request is tried once.
    retries: Option<HostRetries>,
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
        let client = http.client_for(&address.api)?;
        let address = address.clone();
        Ok(Self { address, client, tokens, retries: None, max_reply_mib: MAX_REPLY_MIB })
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

    /// Sends a request under the retry policy, and once more with a new token if the first is
    /// refused. A request that is not repeatable goes again only if it surely did nothing.
    pub async fn send(&self, request: Request, is_repeatable: bool) -> Result<ForgeReply, Problem> {
        let (mut renewed, limits) = (false, AtomicU32::new(0));
        let judge = |outcome: &Result<ForgeReply, TransportError>| {
            let reply = outcome.as_ref().ok();
            let is_limited = reply.is_some_and(ForgeReply::is_limited);
            let limits = limits.fetch_add(is_limited.into(), Ordering::Relaxed);
            reply
                .and_then(|reply| self.address.provider.retry_decision(reply, limits))
                .unwrap_or_else(|| retry_decision(outcome, is_repeatable))
        };
        loop {
            let token = match &self.tokens {
                Some(tokens) => Some(tokens.token().await?),
                None => None,
            };
            let outcome = self.retry(|| self.attempt(&request, token.as_ref()), judge).await?;
            let reply = outcome.map_err(|error| self.unreachable(&error))?;
            let Some((tokens, token)) = self.tokens.as_ref().zip(token) else { return Ok(reply) };
            let may_renew = self.retries.is_some() && !renewed;
            if reply.status != StatusCode::UNAUTHORIZED
                || !may_renew
                || !tokens.replace(&token).await
            {
                return Ok(ForgeReply { token, ..reply });
            }
            renewed = true;
        }
    }

    /// The outcome of the last attempt. The error says that time ran out.
    pub async fn retry<T, F: Future<Output = T>>(
        &self,
        mut attempt: impl FnMut() -> F,
        judge: impl Fn(&T) -> RetryDecision,
    ) -> Result<T, Problem> {
        match &self.retries {
            Some(retries) => retries.call(&self.address.project, attempt, judge).await,
            None => Ok(attempt().await),
        }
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
