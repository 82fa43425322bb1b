//! The requests that answer one question about one repository: logins, redirects and limits.

use std::fs::File;
use std::io::{Seek, Write};
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::future::Either;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, AUTHORIZATION, IF_MODIFIED_SINCE, IF_NONE_MATCH, LOCATION};
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use tokio::sync::{OnceCell, SemaphorePermit};
use url::Url;

use super::clients::Trust;
use super::concurrency::LookupPermit;
use super::http_charts::no_room;
use super::key::RegistryKey;
use super::login;
use super::login::{Challenge, Grant};
use super::memory_limit::SMALL;
use super::session::Session;
use super::transport::{Incoming, RegistryReply, RequestError, judge};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::sys::http::{MAX_REDIRECTS, send_unredirected};
use crate::sys::retry::RetryDecision;
use crate::versions::helm::Validators;

/// So much more of a reply shows that the host is alive.
const STEP: usize = 64 << 10;
/// After so many, a host has no more large lookups in this pass.
const MAX_EXCESSES: usize = 4;
/// A refusal can only echo a recent grant.
const GRANTS_REMEMBERED: usize = 2 * MAX_REDIRECTS;

/// What to ask for.
#[derive(Clone, Copy)]
pub struct Want<'a> {
    pub accept: &'a str,
    pub max_mib: usize,
}

/// A body that goes to a file, and only if it has changed.
pub struct Download {
    pub validators: Validators,
    pub body: File,
}

pub struct Lookup<'a> {
    pub download: Option<Download>,
    pub session: &'a Session,
    /// As the registry knows it, with a mirror's project.
    pub path: String,
    /// Held from first to last, so that one who has `large` never waits for one who wants it.
    permit: LookupPermit<'a>,
    large: OnceCell<Option<SemaphorePermit<'a>>>,
    /// The bytes of the replies so far.
    read: AtomicUsize,
    sent: Mutex<Vec<Grant>>,
}

impl Session {
    /// Waits until another question about the repository at `path` may be asked.
    pub async fn lookup(&self, path: &str) -> Lookup<'_> {
        let path = format!("{}{path}", self.connection.project);
        let permit = self.connection.concurrency.acquire().await;
        let (large, read, sent) = (OnceCell::new(), AtomicUsize::new(0), Mutex::default());
        Lookup { download: None, session: self, path, permit, large, read, sent }
    }
}

impl Lookup<'_> {
    /// The address of `rest` in the repository.
    pub fn url(&self, rest: &str) -> Url {
        let mut url = self.session.connection.root.clone();
        url.set_path(&format!("{}{}/{rest}", self.session.connection.root.path(), self.path));
        url
    }

    pub fn host(&self) -> String {
        self.session.connection.host()
    }

    /// Sends a request, logging in and following redirects; and all that again if an error may pass.
    pub async fn request(
        &self,
        method: Method,
        url: &Url,
        want: Want<'_>,
    ) -> Result<RegistryReply, Problem> {
        self.request_until(method, url, want, |_| false).await
    }

    /// As [`Lookup::request`], but a reply that `is_final` is never asked for again.
    pub async fn request_until(
        &self,
        method: Method,
        url: &Url,
        want: Want<'_>,
        is_final: impl Fn(&RegistryReply) -> bool,
    ) -> Result<RegistryReply, Problem> {
        let decide = |reply: &RegistryReply| match is_final(reply) {
            true => RetryDecision::Failed,
            false => reply.retry_decision(),
        };
        let attempt = || async {
            let outcome = self.follow(&method, url, want).await;
            match judge(&outcome, decide) {
                RetryDecision::Answered => self.permit.was_answered(),
                RetryDecision::Failed => {}
                _ => self.permit.was_throttled(),
            }
            outcome
        };
        let Session { connection, login, .. } = self.session;
        let call = || {
            let decide = |outcome: &_| judge(outcome, decide);
            match self.download {
                Some(_) => {
                    Either::Left(Box::pin(connection.health.transfer(url.path(), attempt, decide)))
                }
                None => {
                    Either::Right(Box::pin(connection.health.call(&self.path, attempt, decide)))
                }
            }
        };
        let sent = Instant::now();
        let mut outcome = call().await?;
        if is_refused(&outcome) && Box::pin(login.replace(connection, sent)).await? {
            outcome = call().await?;
        }
        let reply = outcome.map_err(RequestError::into_problem)?;
        if self.read.fetch_add(reply.body.len(), Relaxed) + reply.body.len() > SMALL {
            self.admit_large().await?;
        }
        Ok(reply)
    }

    /// Explains a reply that is not the one hoped for.
    pub fn refusal(&self, reply: &RegistryReply) -> Problem {
        self.session.login.refusal(reply, &self.sent.lock())
    }

    /// The same for the index of a Helm repository.
    pub fn index_refusal(&self, reply: &RegistryReply) -> Problem {
        let Problem { cause, remedy, .. } = self.refusal(reply);
        let remedy = remedy.replace("the image's name", "the repository's address");
        Problem::new(cause, remedy.replace("a container registry", "a Helm repository"))
            .about("`index.yaml`")
    }

    /// Refuses what has passed a limit. `what` continues "HOST sent".
    pub fn excess(&self, what: &str) -> Problem {
        self.session.connection.excesses.fetch_add(1, Relaxed);
        Problem::new(
            format!("{} sent {what}", self.host()),
            "check the registry and any proxy before it; docs/reference/limits.md#registries lists the limits",
        )
    }

    async fn follow(
        &self,
        method: &Method,
        url: &Url,
        want: Want<'_>,
    ) -> Result<RegistryReply, RequestError> {
        let mut url = url.clone();
        for _ in 0..MAX_REDIRECTS {
            let reply = self.authorised(method, &url, want).await?;
            let location =
                reply.header(LOCATION.as_str()).filter(|_| reply.status.is_redirection());
            let Some(next) = location.and_then(|location| reply.url.join(location).ok()) else {
                return Ok(reply);
            };
            self.session.connection.check_referral("redirects to", &next)?;
            url = next;
        }
        let cause = format!("{} redirects without end", self.host());
        Err(Problem::new(cause, "check the registry's address").into())
    }

    /// Credentials and tokens stay with the registry's origin, and with the path that they were
    /// given for. Any other place is asked anonymously.
    async fn authorised(
        &self,
        method: &Method,
        url: &Url,
        want: Want<'_>,
    ) -> Result<RegistryReply, RequestError> {
        let Session { connection, login, .. } = self.session;
        let is_covered = match self.download {
            Some(_) => login.key.covers(&RegistryKey::at(url, "")),
            None => !login.key.excludes(url),
        };
        let at_home = url.origin() == connection.root.origin() && is_covered;
        let trust = if at_home { Trust::Home } else { Trust::Stranger };
        let known = if at_home { self.known_grant().await } else { None };
        let mut reply = self.send(method, url, trust, known.as_ref(), want).await?;
        if at_home && known.is_none() && connection.initial_challenge.is_none() {
            reply = self.volunteer_login(method, url, want, reply).await?;
        }
        let Some(challenge) = Challenge::of(&reply) else { return Ok(reply) };
        let grant = match trust {
            Trust::Home => self.renew(&challenge, known.as_ref()).await?,
            Trust::Stranger => self.answer(&challenge, trust).await?,
        };
        match grant.filter(|grant| !is_same(grant, known.as_ref())) {
            Some(grant) => self.send(method, url, trust, Some(&grant), want).await,
            None => Ok(reply),
        }
    }

    /// Some registries never ask for a login, and only hide what needs one. Returns the reply that
    /// counts: the `anonymous` one unless the login gets further.
    async fn volunteer_login(
        &self,
        method: &Method,
        url: &Url,
        want: Want<'_>,
        anonymous: RegistryReply,
    ) -> Result<RegistryReply, RequestError> {
        let status = anonymous.status.as_u16();
        if !matches!(status, 401 | 403 | 404) || Challenge::of(&anonymous).is_some() {
            return Ok(anonymous);
        }
        let login = &self.session.login;
        let Some(grant) = login.unchallenged_grant().await else { return Ok(anonymous) };
        let reply = self.send(method, url, Trust::Home, Some(&grant), want).await?;
        match (reply.status.as_u16(), Challenge::of(&reply)) {
            (_, Some(Challenge::Bearer(_))) => {}
            (401 | 403, _) => return Ok(anonymous),
            (200..=399, _) => *login.slot(&self.path).lock().await = Some((None, grant)),
            _ => {}
        }
        Ok(reply)
    }

    /// If logging in ahead fails, the request's own challenge gets the last word.
    async fn known_grant(&self) -> Option<Grant> {
        let slot = self.session.login.slot(&self.path);
        let mut slot = slot.lock().await;
        if let (None, Some(initial_challenge)) =
            (&*slot, &self.session.connection.initial_challenge)
        {
            *slot =
                self.answer(initial_challenge, Trust::Home).await.ok()?.map(|grant| (None, grant));
        }
        slot.as_ref().map(|(_, grant)| grant.clone())
    }

    /// Another request may have replaced the `refused` grant meanwhile.
    async fn renew(
        &self,
        challenge: &Challenge,
        refused: Option<&Grant>,
    ) -> Result<Option<Grant>, RequestError> {
        let (slot, wanted) = (self.session.login.slot(&self.path), challenge.scope());
        let mut slot = slot.lock().await;
        if !slot.as_ref().is_some_and(|(scope, grant)| *scope == wanted && !is_same(grant, refused))
        {
            *slot = self.answer(challenge, Trust::Home).await?.map(|grant| (wanted, grant));
        }
        Ok(slot.as_ref().map(|(_, grant)| grant.clone()))
    }

    async fn answer(
        &self,
        challenge: &Challenge,
        trust: Trust,
    ) -> Result<Option<Grant>, RequestError> {
        let Session { login, connection, .. } = self.session;
        let credential = if trust == Trust::Home { login.credential().await } else { None };
        let credential = credential.as_ref();
        let Challenge::Bearer(service) = challenge else { return Ok(login::basic(credential)) };
        self.session.check_token_service(&service.realm, trust)?;
        service.grant(&connection.clients, trust, &self.path, credential).await?.map(Some).map_err(
            |reply| {
                RequestError::NoToken(
                    self.refusal(&reply).about("no token"),
                    reply.retry_decision(),
                )
            },
        )
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        trust: Trust,
        grant: Option<&Grant>,
        want: Want<'_>,
    ) -> Result<RegistryReply, RequestError> {
        let request = self.session.connection.clients.request(method.clone(), url, trust).await?;
        let mut request = request.header(ACCEPT, want.accept);
        if let Some(grant) = grant {
            request = request.header(AUTHORIZATION, grant.expose_secret());
            let mut sent = self.sent.lock();
            sent.truncate(GRANTS_REMEMBERED);
            sent.insert(0, grant.clone());
        }
        let retries = self.session.connection.shared.routes.retries;
        if let Some(Download { validators: Validators { etag, last_modified }, .. }) =
            &self.download
        {
            let conditions = [(IF_NONE_MATCH, etag), (IF_MODIFIED_SINCE, last_modified)];
            if let Some((name, Some(value))) =
                conditions.into_iter().find(|(_, value)| value.is_some())
            {
                request = request.header(name, value);
            }
            request = request.timeout(retries.transfer_timeout);
        }
        let sent = within(
            retries.request_timeout,
            url,
            self.download.is_some(),
            send_unredirected(request),
        );
        let mut incoming = Incoming::of(url, sent.await?)?;
        let status = incoming.reply.status;
        // Storage services sign their URLs, some in the path.
        let path = if trust == Trust::Home { url.path() } else { "" };
        tracing::debug!(host = authority(url), path, status = status.as_u16(), "registry answered");
        if status >= StatusCode::MULTIPLE_CHOICES {
            return incoming.short().await;
        }
        if let Some(Download { body, .. }) = &self.download {
            return self.save(incoming, body, want).await;
        }
        while incoming.exceeds(incoming.reply.body.len() + STEP).await? {
            self.session.connection.health.is_alive();
            match incoming.reply.body.len() {
                size if size > want.max_mib << 20 => {
                    return Err(self
                        .excess(&format!("a reply of more than {} MiB", want.max_mib))
                        .into());
                }
                size if size > SMALL => self.admit_large().await?,
                _ => {}
            }
        }
        Ok(incoming.reply)
    }

    async fn save(
        &self,
        mut incoming: Incoming,
        mut file: &File,
        want: Want<'_>,
    ) -> Result<RegistryReply, RequestError> {
        file.set_len(0).and_then(|()| file.rewind()).map_err(no_room)?;
        let (url, mut size) = (incoming.reply.url.clone(), 0);
        let timeout = self.session.connection.shared.routes.retries.request_timeout;
        loop {
            let has_more = within(timeout, &url, true, incoming.exceeds(STEP)).await??;
            size += incoming.reply.body.len();
            if size > want.max_mib << 20 {
                return Err(self
                    .excess(&format!("a reply of more than {} MiB", want.max_mib))
                    .into());
            }
            file.write_all(&std::mem::take(&mut incoming.reply.body)).map_err(no_room)?;
            if !has_more {
                return Ok(incoming.reply);
            }
        }
    }

    async fn admit_large(&self) -> Result<(), Problem> {
        if self.large.initialized() {
            return Ok(());
        }
        let shared = &self.session.connection.shared;
        let mut permit = pin!(self.large.get_or_init(|| shared.memory.admit_large()));
        // The host is not the cause of this wait.
        while tokio::time::timeout(shared.routes.retries.host_timeout / 8, &mut permit)
            .await
            .is_err()
        {
            self.session.connection.health.is_alive();
        }
        if self.session.connection.excesses.load(Relaxed) >= MAX_EXCESSES {
            return Err(self.excess("more than 1 MiB, after several replies that passed a limit"));
        }
        Ok(())
    }
}

/// A download as a whole may take long, but no step of it.
async fn within<T>(
    timeout: Duration,
    url: &Url,
    applies: bool,
    step: impl Future<Output = T>,
) -> Result<T, RequestError> {
    if !applies {
        return Ok(step.await);
    }
    tokio::time::timeout(timeout, step).await.map_err(|_| RequestError::Unreachable {
        cause: format!("{} did not answer within `retries.requestTimeout`", authority(url)),
        lasts: false,
    })
}

/// Whether the registry or its token service may have turned the login down.
fn is_refused(outcome: &Result<RegistryReply, RequestError>) -> bool {
    match outcome {
        Ok(reply) => matches!(reply.status.as_u16(), 401 | 403),
        Err(error) => matches!(error, RequestError::NoToken(_, RetryDecision::Answered)),
    }
}

fn is_same(grant: &Grant, other: Option<&Grant>) -> bool {
    other.is_some_and(|other| other.expose_secret() == grant.expose_secret())
}
