//! What the three APIs have in common: the login, retries, JSON replies and numbered pages.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::reply::{ForgeReply, TransportError, verdict};
use super::{Forge, ForgeAddress, ForgeError, ForgeKind, errors, github};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{LatestPulls, PullRequest, PullRequestText, PullRequestUpdate};
use crate::domain::types::text::{authority, excerpt};
use crate::sys::http::Http;
use crate::sys::retry::{HostRetries, RetryDecision};
use crate::sys::secret::Tokens;

const MAX_PAGES: usize = 2000;
const LIST_PULLS: &str = "list the pull requests";
/// POSTs that are safe to repeat and are not paced as writes. GraphQL's only mutations enter
/// or leave the merge queue, or turn auto-merge off.
const QUESTIONS: [&str; 2] = ["/graphql", "/access_tokens"];
/// Making these twice leaves nothing behind that anyone sees.
const LOOSE_OBJECTS: [&str; 2] = ["/git/trees", "/git/commits"];

#[derive(Clone)]
pub struct Api {
    pub(super) kind: ForgeKind,
    pub client: Client,
    pub root: Url,
    project: String,
    tokens: Arc<dyn Tokens>,
    host: HostRetries,
}

impl Api {
    pub fn new(
        http: &Http,
        address: &ForgeAddress,
        tokens: Arc<dyn Tokens>,
    ) -> Result<Self, Problem> {
        let ForgeAddress { kind, api: root, project } = address.clone();
        let host = http.retries().host(&format!("the API at {}", authority(&root)));
        Ok(Self { kind, client: http.client_for(&root)?, root, project, tokens, host })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.root.as_str().trim_end_matches('/'))
    }

    /// `path` is below the API's address.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, self.url(path))
    }

    pub async fn get(&self, path: &str) -> Result<ForgeReply, Problem> {
        self.send(self.request(Method::GET, path)).await
    }

    /// [`Self::get`], then [`Self::read`].
    pub async fn fetch<T: DeserializeOwned>(&self, task: &str, path: &str) -> Result<T, Problem> {
        self.read(task, &self.get(path).await?)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<ForgeReply, Problem> {
        let (client, request) = request.build_split();
        let request = request.map_err(|error| self.unreachable(&TransportError::of(&error)))?;
        let attempt = |login| {
            let (client, copy) = (&client, request.try_clone());
            async move {
                let mut copy = copy.ok_or_else(TransportError::unsendable)?;
                copy.headers_mut().insert(AUTHORIZATION, login);
                let response =
                    client.execute(copy).await.map_err(|error| TransportError::of(&error))?;
                ForgeReply::of(response).await
            }
        };
        self.exchange(request.method(), request.url().path(), attempt).await
    }

    /// Makes a request under the retry policy. `attempt` gets the value for `Authorization`, the
    /// one header that never follows a redirect elsewhere.
    pub async fn exchange<F: Future<Output = Result<ForgeReply, TransportError>>>(
        &self,
        method: &Method,
        path: &str,
        attempt: impl Fn(HeaderValue) -> F,
    ) -> Result<ForgeReply, Problem> {
        let is_any = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
        let writes = !method.is_safe() && !is_any(&QUESTIONS);
        let repeatable = method != Method::POST || !writes || is_any(&LOOSE_OBJECTS);
        let (mut renewed, limits) = (false, AtomicU32::new(0));
        let judge = |outcome: &Result<ForgeReply, TransportError>| {
            let is_limited = outcome.as_ref().is_ok_and(ForgeReply::is_limited);
            verdict(outcome, repeatable, limits.fetch_add(is_limited.into(), Ordering::Relaxed))
        };
        loop {
            let token = self.tokens.token().await?;
            let login = self.login(&token)?;
            let turn = match self.kind {
                ForgeKind::GitHub if writes => Some(github::turn(&authority(&self.root)).await),
                _ => None,
            };
            let outcome = self.host.call(&self.project, || attempt(login.clone()), judge).await?;
            drop(turn);
            let reply = outcome.map_err(|lost| self.unreachable(&lost))?;
            let refused = reply.status == StatusCode::UNAUTHORIZED;
            if !refused || renewed || !self.tokens.replace(&token).await {
                return Ok(ForgeReply { token, ..reply });
            }
            renewed = true;
        }
    }

    fn login(&self, token: &SecretString) -> Result<HeaderValue, Problem> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
            .map_err(|_| self.unreachable(&TransportError::unsendable()))?;
        value.set_sensitive(true);
        Ok(value)
    }

    pub fn unreachable(&self, lost: &TransportError) -> Problem {
        let cause = format!("no answer from {}: {}", authority(&self.root), lost.why);
        Problem::new(cause, "check the API's address, the network, the proxy and the certificate")
    }

    /// Opens a pull request with `post`; `None` if there already is one. When no reply says what
    /// became of it, it is looked for, and sent again only if it is known not to exist.
    pub async fn create<T, F>(
        &self,
        forge: &dyn Forge,
        (head, base, text): (&str, &str, &PullRequestText),
        post: impl Fn() -> F,
        classify: fn(&ForgeReply, Problem) -> ForgeError,
    ) -> Result<Option<PullRequest>, ForgeError>
    where
        T: DeserializeOwned + Into<PullRequest>,
        F: Future<Output = Result<ForgeReply, Problem>>,
    {
        let task = match self.kind {
            ForgeKind::GitLab => "open the merge request",
            _ => "open the pull request",
        };
        let attempt = || async {
            let (problem, again) = match post().await {
                Ok(reply) if reply.is_duplicate() => return (Ok(None), RetryDecision::Answered),
                Ok(reply) => match self.read::<T>(task, &reply) {
                    Ok(pull) => return (Ok(Some(pull.into())), RetryDecision::Answered),
                    Err(problem) if reply.is_refusal() => {
                        return (Err(classify(&reply, problem)), RetryDecision::Failed);
                    }
                    Err(problem) => {
                        (problem, RetryDecision::of_reply(reply.status.as_u16(), &reply.headers))
                    }
                },
                Err(problem) => (problem, RetryDecision::Retry),
            };
            let Ok(open) = forge.open_pulls().await else {
                return (Err(problem.into()), RetryDecision::Failed);
            };
            let is_it =
                |pull: &PullRequest| pull.head == head && pull.base == base && !pull.from_fork;
            // With other words it is a rival's, and what was observed is out of date.
            let is_own =
                |pull: &PullRequest| pull.body.split_whitespace().eq(text.body.split_whitespace());
            match open.into_iter().find(is_it) {
                Some(pull) => (Ok(Some(pull).filter(is_own)), RetryDecision::Answered),
                None => (Err(problem.into()), again),
            }
        };
        self.host.call(&self.project, attempt, |(_, verdict)| *verdict).await?.0
    }

    /// The reply's content. `task` completes "cannot …".
    pub fn read<T: DeserializeOwned>(&self, task: &str, reply: &ForgeReply) -> Result<T, Problem> {
        tracing::debug!(task, status = reply.status.as_u16(), "forge answered");
        let fault = |what: String, remedy| {
            let what = excerpt(&what, &[reply.token.expose_secret()]);
            Problem::new(format!("cannot {task}: {} {what}", authority(&self.root)), remedy)
        };
        if !reply.status.is_success() {
            return Err(fault(
                format!("answered {}{}", reply.status, reply.message()),
                errors::remedy(self.kind, task, reply),
            ));
        }
        serde_json::from_str(&reply.body).map_err(|error| {
            fault(
                format!("sent an unexpected reply: {error}"),
                "check the forge's kind and its API address".to_owned(),
            )
        })
    }

    pub fn first_page<T: DeserializeOwned + Into<PullRequest>>(
        &self,
        size: usize,
        reply: &ForgeReply,
    ) -> Result<LatestPulls, Problem> {
        let found: Vec<T> = self.read(LIST_PULLS, reply)?;
        let are_all = found.len() < size && !reply.promises_more();
        Ok(LatestPulls { pulls: found.into_iter().map(T::into).collect(), are_all })
    }

    /// Every page of a list of pull requests.
    pub async fn pages<T: DeserializeOwned, F>(
        &self,
        size: usize,
        page: impl Fn(usize) -> F,
    ) -> Result<Vec<T>, Problem>
    where
        F: Future<Output = Result<ForgeReply, Problem>>,
    {
        self.pages_of::<Vec<T>, T, F>(LIST_PULLS, size, page).await
    }

    /// Every page of a list, each read as a `P`. Pages are asked for by number, so a link cannot
    /// lead the token away.
    pub async fn pages_of<P: DeserializeOwned + Into<Vec<T>>, T, F>(
        &self,
        task: &str,
        size: usize,
        page: impl Fn(usize) -> F,
    ) -> Result<Vec<T>, Problem>
    where
        F: Future<Output = Result<ForgeReply, Problem>>,
    {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let reply = page(number).await?;
            let found: Vec<T> = self.read::<P>(task, &reply)?.into();
            let more = reply.promises_more() || found.len() == size;
            items.extend(found);
            if !more {
                return Ok(items);
            }
        }
        let cause = format!("cannot {task}: there are more than {MAX_PAGES} pages");
        Err(Problem::new(cause, "check any proxy before the forge"))
    }
}

/// A name, made safe for a query or for one part of a path.
pub fn encoded(name: &str) -> String {
    byte_serialize(name.as_bytes()).collect()
}

/// A revision in the JSON that GitHub and Gitea take.
pub fn revision_json(PullRequestUpdate { title, body, close }: &PullRequestUpdate) -> Value {
    let mut json = json!({ "body": body });
    if let Some(title) = title {
        json["title"] = json!(title);
    }
    if *close {
        json["state"] = json!("closed");
    }
    json
}
