//! One registry during one pass: its address, its login and its limits.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use reqwest::{Method, StatusCode};
use url::Url;

use super::clients::{Clients, Trust};
use super::concurrency::AdaptiveConcurrency;
use super::endpoint::Routes;
use super::login::{Challenge, RegistryLogin};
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
}

pub struct Session {
    pub shared: Arc<SharedLimits>,
    /// Ends in `/v2/`.
    pub root: Url,
    /// What `/v2/` asked for. It saves each repository a refused request.
    pub initial_challenge: Option<Challenge>,
    pub clients: Clients,
    pub login: RegistryLogin,
    pub health: retry::HostRetries,
    /// How often it has passed a limit on size.
    pub excesses: AtomicUsize,
    pub concurrency: AdaptiveConcurrency,
}

impl Session {
    /// Finds which of `roots` answers. A host that is down fails here, once for all its images.
    pub async fn open(shared: Arc<SharedLimits>, roots: &[Url]) -> Result<Self, Problem> {
        let host = roots.first().map(authority).unwrap_or_default();
        let (settings, policy) = (shared.routes.settings(&host), shared.routes.retries);
        let about = |problem: Problem| problem.about(format!("`registries.{host}`"));
        let login = RegistryLogin::new(&host, &settings.login, policy.host_timeout / 2);
        let login = login.map_err(about)?;
        let connection = settings.connection().map_err(about)?;
        let clients = Clients::new(shared.http.clone(), connection, policy.request_timeout);
        let health = shared.retries.host(&host);
        let ping = health.call(
            "",
            || ping(&clients, roots),
            |outcome| judge(outcome, |(_, reply)| reply.retry_decision()),
        );
        let (root, reply) = ping.await?.map_err(ping_failure)?;
        // The scope in this challenge can be a placeholder.
        let mut initial_challenge = Challenge::of(&reply);
        if let Some(Challenge::Bearer(service)) = &mut initial_challenge {
            service.scope = None;
        }
        if initial_challenge.is_some() {
            // Here, a slow helper is not taken for a registry that does not answer.
            login.credential().await;
        }
        let (concurrency, excesses) =
            (AdaptiveConcurrency::new(settings.concurrency), AtomicUsize::new(0));
        Ok(Self { shared, root, initial_challenge, clients, login, health, excesses, concurrency })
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

async fn ping(clients: &Clients, roots: &[Url]) -> Result<(Url, RegistryReply), RequestError> {
    let (mut causes, mut lasts) = (Vec::new(), true);
    for root in roots {
        let request = match clients.request(Method::GET, root, Trust::Home).await {
            // The other root is plain HTTP.
            Err(problem) if problem.kind == ProblemKind::NoCaCertificates && roots.len() > 1 => {
                causes.push(problem.cause);
                continue;
            }
            request => request?,
        };
        match async { Incoming::start(root, request).await?.short().await }.await {
            // Plain HTTP to a TLS port gets a 400, and the error before it is then the real one.
            Ok(reply) if reply.status == StatusCode::BAD_REQUEST && !causes.is_empty() => {}
            Ok(reply) => return Ok((root.clone(), reply)),
            Err(RequestError::Unreachable { cause, lasts: this_lasts }) => {
                causes.push(cause);
                lasts = this_lasts;
            }
            Err(error) => return Err(error),
        }
    }
    Err(RequestError::Unreachable { cause: causes.join("; "), lasts })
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
