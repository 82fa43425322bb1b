//! Sends the requests of a cloud login, and keeps its secrets out of messages.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::{authority, excerpt};
use crate::sys::http::{Http, is_loopback, metadata_client, names_link_local};
use crate::sys::retry::Retries;
use crate::sys::secret::Secret;
use crate::versions::oci::transport::{Incoming, RegistryReply, RequestError, judge, link_local};

/// Where the clouds' services put the reason for a refusal.
const REASONS: [&str; 8] = [
    "/__type",
    "/error",
    "/error_description",
    "/message",
    "/Message",
    "/error/message",
    "/errors/0/message",
    "/errorMessage",
];

/// A variable's value. A CI system sets one that it lacks to nothing, which counts as not set.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Parses the address of a service. `origin` names the variable or field that gave it.
pub fn address(origin: &str, text: &str) -> Result<Url, Problem> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Problem::new(format!("{origin} does not give a URL"), "correct it, or take it away")
    })
}

/// The text in a field of a JSON object, unless it is empty.
pub fn text_of<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object[field].as_str().filter(|text| !text.is_empty())
}

/// Clones share the secrets that they know.
#[derive(Clone)]
pub struct CloudClient {
    http: Http,
    retries: Retries,
    secrets: Arc<Mutex<Vec<SecretString>>>,
}

/// The JSON object with which a service accepted a request.
pub struct CloudReply {
    pub body: Value,
    client: CloudClient,
    host: String,
}

impl CloudClient {
    pub fn new(http: Http, retries: Retries) -> Self {
        Self { http, retries, secrets: Arc::default() }
    }

    /// Notes a secret, so that no message shows it if a service echoes it.
    pub fn secret(&self, text: &str) -> SecretString {
        let encoded: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        self.secrets.lock().extend([text.into(), encoded.into()]);
        text.into()
    }

    /// Reads the token in a file that `origin` names. Such a file is replaced every hour or so.
    pub fn token_in(
        &self,
        origin: &str,
        path: impl Into<PathBuf>,
    ) -> Result<SecretString, Problem> {
        Ok(self.secret(Secret::of_file(origin, path.into()).word()?.expose_secret()))
    }

    /// A service's words as one short line, without the secrets.
    pub fn quote(&self, said: &str) -> String {
        let secrets = self.secrets.lock();
        excerpt(said, &secrets.iter().map(ExposeSecret::expose_secret).collect::<Vec<_>>())
    }

    /// Starts a request to a service on the network, through the environment's proxy.
    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, Problem> {
        if names_link_local(url) {
            return Err(link_local(url));
        }
        if url.scheme() != "https" && !is_loopback(url) {
            let cause = format!("http://{} would get a secret without TLS", authority(url));
            return Err(Problem::new(cause, "give that service's address with `https://`"));
        }
        Ok(self.http.client_for(url)?.request(method, url.clone()))
    }

    /// Starts a request to a service that the cloud runs on this machine.
    pub fn metadata_request(&self, method: Method, url: &Url) -> Result<RequestBuilder, Problem> {
        Ok(metadata_client(url)?.request(method, url.clone()))
    }

    /// Sends a request, and sends it again if an error may pass.
    pub async fn send(&self, request: RequestBuilder) -> Result<RegistryReply, Problem> {
        let malformed = || {
            let cause = "a token or a name has characters that no request can hold";
            Problem::new(cause, "check the cloud's variables and files for stray line ends")
        };
        let (client, request) = request.build_split();
        let request = request.map_err(|_| malformed())?;
        let (url, host) = (request.url(), authority(request.url()));
        let attempt = || async {
            let copy = request.try_clone().ok_or_else(malformed)?;
            Incoming::start(url, RequestBuilder::from_parts(client.clone(), copy))
                .await?
                .short()
                .await
        };
        let health = self.retries.host(&host);
        let call =
            health.call("", attempt, |outcome| judge(outcome, RegistryReply::retry_decision));
        let reply = Box::pin(call).await?.map_err(|error| match error {
            RequestError::Unreachable { cause, .. } => Problem::new(
                cause,
                format!("check that the network lets this process reach {host}"),
            ),
            other => other.into_problem(),
        })?;
        tracing::debug!(host, status = reply.status.as_u16(), "cloud service answered");
        Ok(reply)
    }

    /// Sends a request that is answered in JSON. `remedy` is for a refusal.
    pub async fn json(&self, request: RequestBuilder, remedy: &str) -> Result<CloudReply, Problem> {
        self.accepted(&self.send(request).await?, remedy)
    }

    /// Reads a reply in JSON. `remedy` is for a refusal.
    pub fn accepted(&self, reply: &RegistryReply, remedy: &str) -> Result<CloudReply, Problem> {
        let (host, status) = (authority(&reply.url), reply.status);
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        if status.is_success() {
            return Ok(CloudReply { body, client: self.clone(), host });
        }
        let reasons: Vec<_> = REASONS.iter().filter_map(|at| body.pointer(at)?.as_str()).collect();
        let said = match reply.header("content-type") {
            Some(kind) if kind.starts_with("text/plain") && body.is_null() => {
                self.quote(&String::from_utf8_lossy(&reply.body))
            }
            _ => self.quote(&reasons.join(": ")),
        };
        let said = if said.is_empty() { said } else { format!(" ({said})") };
        let is_down = status.is_server_error() || status.as_u16() == 429;
        let remedy = if is_down { "run again when that service is back" } else { remedy };
        Err(Problem::new(format!("{host} answered {status}{said}"), remedy))
    }
}

impl CloudReply {
    /// The token in a field.
    pub fn token(&self, field: &str) -> Result<SecretString, Problem> {
        let token = text_of(&self.body, field).ok_or_else(|| self.lacks(field))?;
        Ok(self.client.secret(token))
    }

    pub fn lacks(&self, field: &str) -> Problem {
        let cause = format!("{} answered without a usable `{field}`", self.host);
        Problem::new(cause, "check that this address is the cloud's own service")
    }
}
