//! One registry during one pass: its address and its limits. All its logins share them.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use url::Url;

use super::allowance::PullAllowance;
use super::clients::{Clients, Trust};
use super::concurrency::AdaptiveConcurrency;
use super::endpoint::{Routes, split_root};
use super::hosts::HostSettings;
use super::key::RegistryKey;
use super::login::{Challenge, DockerLogins};
use super::memo::Memo;
use super::memory_limit::MemoryLimit;
use super::transport::{Incoming, RegistryReply, RequestError, judge};
use crate::domain::types::diagnostic::{Problem, ProblemKind};
use crate::domain::types::text::authority;
use crate::sys::http::Http;
use crate::sys::retry;
use crate::sys::retry::Retries;

/// What the registries of one pass have in common.
pub struct SharedLimits {
    pub http: Http,
    pub routes: Routes,
    pub retries: Retries,
    pub memory: MemoryLimit,
    /// By login, by whether that is withheld, and by whether the images are Docker Hub's.
    pub allowances: Arc<Memo<(RegistryKey, bool, bool), Arc<PullAllowance>>>,
    pub docker_logins: OnceLock<DockerLogins>,
}

pub struct Connection {
    pub shared: Arc<SharedLimits>,
    /// Ends in `/v2/`, unless it is the index of a Helm repository.
    pub root: Url,
    /// What a mirror puts before each repository's path: nothing, or a project and a `/`.
    pub project: String,
    /// What `/v2/` asked for. It saves each repository a refused request.
    pub initial_challenge: Option<Challenge>,
    pub clients: Clients,
    pub health: retry::HostRetries,
    /// How often it has passed a limit on size.
    pub excesses: AtomicUsize,
    pub concurrency: AdaptiveConcurrency,
    /// How many of the page sizes it has refused.
    pub refused_page_sizes: AtomicUsize,
    /// Whether a GET has found a manifest that a HEAD did not.
    pub head_misses_manifests: AtomicBool,
}

impl Connection {
    /// Finds which of `roots` answers. A host that is down fails here, once for all its images.
    pub async fn open(
        shared: Arc<SharedLimits>,
        roots: &[Url],
        key: &RegistryKey,
        settings: &HostSettings,
    ) -> Result<Self, Problem> {
        let connection = settings
            .connection()
            .map_err(|problem| problem.about(format!("`registries.{key}`")))?;
        let timeout = shared.routes.retries.request_timeout;
        let clients = Clients::new(shared.http.clone(), connection, timeout);
        let Some(first) = roots.first() else {
            return Err(Problem::new(format!("{key} has no address"), "check the image's name"));
        };
        // A host with certificates never falls back to plain HTTP.
        let is_usable = |root: &&Url| !settings.has_tls() || root.scheme() == first.scheme();
        let roots: Vec<_> = roots.iter().filter(is_usable).collect();
        let health = shared.retries.host(&authority(first));
        let (mut root, mut project, mut initial_challenge) = (first.clone(), String::new(), None);
        if first.path().ends_with('/') {
            let ping = health.call(
                "",
                || ping(&clients, &roots),
                |outcome| judge(outcome, |(_, reply)| reply.retry_decision()),
            );
            let (answered, reply) = ping.await?.map_err(ping_failure)?;
            ((root, project), initial_challenge) = (split_root(&answered), Challenge::of(&reply));
        }
        // The scope in this challenge can be a placeholder.
        if let Some(Challenge::Bearer(service)) = &mut initial_challenge {
            service.scope = None;
        }
        Ok(Self {
            shared,
            root,
            project,
            initial_challenge,
            clients,
            health,
            excesses: AtomicUsize::new(0),
            concurrency: AdaptiveConcurrency::new(settings.concurrency),
            refused_page_sizes: AtomicUsize::new(0),
            head_misses_manifests: AtomicBool::new(false),
        })
    }

    pub fn host(&self) -> String {
        authority(&self.root)
    }

    pub fn check_referral(&self, how: &str, to: &Url) -> Result<(), Problem> {
        self.shared.routes.check_referral(&self.root, to).map_err(|why| {
            let (host, scheme, to) = (self.host(), to.scheme(), authority(to));
            let cause = format!("{host} {how} {scheme}://{to}, which is refused: {why}");
            Problem::new(cause, "correct the registry's external address")
        })
    }
}

async fn ping(clients: &Clients, roots: &[&Url]) -> Result<(Url, RegistryReply), RequestError> {
    let (mut causes, mut lasts) = (Vec::new(), true);
    for (at, &root) in roots.iter().enumerate() {
        let (api, _) = split_root(root);
        // Only a mirror's URL has two readings with one scheme.
        let is_ambiguous = roots.get(at + 1).is_some_and(|next| next.scheme() == root.scheme());
        let has_plain_fallback = !is_ambiguous && at + 1 < roots.len();
        let request = match clients.request(Method::GET, &api, Trust::Home).await {
            Err(problem) if problem.kind == ProblemKind::NoCaCertificates && has_plain_fallback => {
                causes.push(problem.cause);
                continue;
            }
            request => request?,
        };
        match async { Incoming::start(&api, request).await?.short().await }.await {
            // Plain HTTP to a TLS port gets a 400, and the error before it is then the real one.
            Ok(reply) if reply.status == StatusCode::BAD_REQUEST && !causes.is_empty() => {}
            Ok(reply) if is_ambiguous && is_no_api(&reply) => {}
            Ok(reply) => return Ok((root.clone(), reply)),
            Err(RequestError::Unreachable { cause, lasts: this_lasts }) if !is_ambiguous => {
                causes.push(cause);
                lasts = this_lasts;
            }
            Err(error) => return Err(error),
        }
    }
    Err(RequestError::Unreachable { cause: causes.join("; "), lasts })
}

/// Harbor answers every unknown path with its web page.
fn is_no_api(reply: &RegistryReply) -> bool {
    match reply.status.as_u16() {
        200 => reply.header(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("html")),
        status => matches!(status, 300..=400 | 403..=405),
    }
}

fn ping_failure(error: RequestError) -> Problem {
    let is_unreachable = matches!(error, RequestError::Unreachable { .. });
    let mut problem = error.into_problem();
    if is_unreachable {
        problem.remedy +=
            "; for plain HTTP, `insecure: true` is not enough: pass `--insecure-registry HOST`";
    }
    problem
}
