//! What the three APIs have in common: JSON replies, numbered pages and refusals.

use std::error::Error;

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::{Address, Kind, Revision};
use crate::diagnostic::Problem;
use crate::http::{authority, describe, next_link};
use crate::text::excerpt;

const MAX_PAGES: usize = 2000;

pub struct Api {
    kind: Kind,
    pub root: Url,
    pub token: SecretString,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    /// Whether this is the forge's way to say that the pull request exists.
    pub fn is_duplicate(&self) -> bool {
        matches!(self.status.as_u16(), 409 | 422) && self.body.contains("already exists")
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The forge's own words, wherever it put them.
    fn message(&self) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details =
            body["errors"].as_array().into_iter().flatten().map(|e| e.get("message").unwrap_or(e));
        let said = [&body["message"], &body["error"], &body["error_description"]]
            .into_iter()
            .chain(details);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        said.filter(|value| !value.is_null()).map(|value| format!(": {}", text(value))).collect()
    }
}

impl Api {
    pub fn new(address: &Address, token: &SecretString) -> Self {
        Self { kind: address.kind, root: address.api.clone(), token: token.clone() }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.root.as_str().trim_end_matches('/'))
    }

    /// Sends the token as `Authorization`, the one header that never follows a redirect elsewhere.
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply, Problem> {
        let exchange = async {
            let response = request.bearer_auth(self.token.expose_secret()).send().await?;
            let (status, headers) = (response.status(), response.headers().clone());
            Ok(Reply { status, headers, body: response.text().await? })
        };
        exchange.await.map_err(|error: reqwest::Error| self.unreachable(&error))
    }

    pub fn unreachable(&self, error: &(dyn Error + 'static)) -> Problem {
        let cause = format!("no answer from {}: {}", authority(&self.root), describe(error));
        Problem::new(cause, "check the API's address, the network, the proxy and the certificate")
    }

    /// The reply's content. `task` completes "cannot …".
    pub fn read<T: DeserializeOwned>(&self, task: &str, reply: &Reply) -> Result<T, Problem> {
        tracing::debug!(task, status = reply.status.as_u16(), "forge answered");
        let fault = |what: String, remedy| {
            let what = excerpt(&what, &[self.token.expose_secret()]);
            Problem::new(format!("cannot {task}: {} {what}", authority(&self.root)), remedy)
        };
        if !reply.status.is_success() {
            return Err(fault(
                format!("answered {}{}", reply.status, reply.message()),
                self.remedy(reply),
            ));
        }
        serde_json::from_str(&reply.body).map_err(|error| {
            fault(
                format!("sent an unexpected reply: {error}"),
                "check the forge's kind and its API address".to_owned(),
            )
        })
    }

    fn remedy(&self, reply: &Reply) -> String {
        let rights = match self.kind {
            Kind::GitHub => "write access to contents and pull requests",
            Kind::GitLab => "the scope `api` and the Developer role; a CI job token cannot work",
            Kind::Gitea => "the scopes `write:repository` and `read:user`",
        };
        let limited =
            reply.header("x-ratelimit-remaining") == "0" || reply.body.contains("rate limit");
        match reply.status.as_u16() {
            status if status == 429 || (status == 403 && limited) => {
                "run again when the rate limit allows".to_owned()
            }
            401 => "use a token that is valid for this host and has not expired".to_owned(),
            403 if reply.body.contains("GitHub Actions is not permitted") => {
                "allow Actions to create pull requests in Settings > Actions > General".to_owned()
            }
            403 => format!("give the token {rights}"),
            404 => format!(
                "check the repository's URL and the API's address, and give the token {rights}"
            ),
            500.. => "run again when the forge is back".to_owned(),
            _ => "check the forge's kind, its API address and the repository's settings".to_owned(),
        }
    }

    /// Every page of a list. Pages are asked for by number, so a link cannot lead the token away.
    pub async fn pages<T: DeserializeOwned, F>(
        &self,
        size: usize,
        page: impl Fn(usize) -> F,
    ) -> Result<Vec<T>, Problem>
    where
        F: Future<Output = Result<Reply, Problem>>,
    {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let reply = page(number).await?;
            let found: Vec<T> = self.read("list the pull requests", &reply)?;
            let promised =
                next_link(&reply.headers).is_some() || !reply.header("x-next-page").is_empty();
            let more = promised || found.len() == size;
            items.extend(found);
            if !more {
                return Ok(items);
            }
        }
        let cause = format!("cannot list the pull requests: there are more than {MAX_PAGES} pages");
        Err(Problem::new(cause, "check any proxy before the forge"))
    }
}

/// A revision in the JSON that GitHub and Gitea take.
pub fn revision_json(Revision { title, body, close }: &Revision) -> Value {
    let mut json = json!({ "body": body });
    if let Some(title) = title {
        json["title"] = json!(title);
    }
    if *close {
        json["state"] = json!("closed");
    }
    json
}
