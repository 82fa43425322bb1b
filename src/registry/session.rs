//! One registry during one pass: its address, its logins, and requests that use them.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::header::{ACCEPT, AUTHORIZATION, LOCATION};
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use super::auth::{self, Challenge, Grant, TokenService};
use super::credentials::{self, Credential};
use super::endpoint::Routes;
use super::transport::{Reply, send};
use crate::diagnostic::Problem;
use crate::http::{Http, MAX_REDIRECTS, authority};

const REQUESTS_AT_ONCE: usize = 16;

pub struct Session {
    http: Http,
    routes: Routes,
    /// Ends in `/v2/`.
    root: Url,
    /// What `/v2/` asked for. It saves each repository a refused request.
    greeting: Option<Challenge>,
    credential: OnceCell<Result<Credential, String>>,
    /// By repository path.
    grants: Mutex<HashMap<String, Grant>>,
    turns: Semaphore,
}

impl Session {
    /// Finds the address that answers. A host that is down fails here, once for all its images.
    pub async fn open(http: &Http, routes: &Routes, host: &str) -> Result<Self, Problem> {
        let mut causes = Vec::new();
        for root in routes.roots(host) {
            let client = http.client_for(&root)?;
            match send(&root, || client.get(root.clone())).await {
                // Plain HTTP to a TLS port gets a 400, and the fault is then the one before.
                Ok(reply) if reply.status == StatusCode::BAD_REQUEST && !causes.is_empty() => {}
                Ok(reply) => return Ok(Self::new(http, routes, root, &reply)),
                Err(problem) => causes.push(problem.cause),
            }
        }
        Err(Problem::new(
            causes.join("; "),
            "check the host's name, the network, the proxy and the certificate; for plain HTTP, \
             `insecure: true` is not enough: pass `--insecure-registry HOST`",
        ))
    }

    fn new(http: &Http, routes: &Routes, root: Url, ping: &Reply) -> Self {
        // The scope in this challenge can be a placeholder.
        let mut greeting = Challenge::of(ping).filter(|_| ping.url.origin() == root.origin());
        if let Some(Challenge::Bearer(service)) = &mut greeting {
            service.scope = None;
        }
        Self {
            http: http.clone(),
            routes: routes.clone(),
            root,
            greeting,
            credential: OnceCell::new(),
            grants: Mutex::default(),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
        }
    }

    /// The address of `rest` in the repository at `path`.
    pub fn url(&self, path: &str, rest: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}{path}/{rest}", self.root.path()));
        url
    }

    /// Sends a request for the repository at `path`, logging in and following redirects.
    pub async fn request(
        &self,
        method: Method,
        url: &Url,
        path: &str,
        accept: &str,
    ) -> Result<Reply, Problem> {
        let _turn = self.turns.acquire().await;
        let mut url = url.clone();
        for _ in 0..MAX_REDIRECTS {
            let reply = self.authorised(&method, &url, path, accept).await?;
            let location =
                reply.header(LOCATION.as_str()).filter(|_| reply.status.is_redirection());
            let Some(next) = location.and_then(|location| reply.url.join(location).ok()) else {
                return Ok(reply);
            };
            self.check_referral("redirects to", &next)?;
            url = next;
        }
        Err(Problem::new(
            format!("{} redirects without end", self.host()),
            "check the registry's address",
        ))
    }

    /// Credentials and tokens stay with the registry's origin; any other is answered anonymously.
    async fn authorised(
        &self,
        method: &Method,
        url: &Url,
        path: &str,
        accept: &str,
    ) -> Result<Reply, Problem> {
        let client = self.http.client_for(url)?;
        let attempt = async |grant: Option<&Grant>| {
            let request = || {
                let request = client.request(method.clone(), url.clone()).header(ACCEPT, accept);
                match grant {
                    Some(grant) => request.header(AUTHORIZATION, grant.expose_secret()),
                    None => request,
                }
            };
            send(url, request).await
        };
        let at_home = url.origin() == self.root.origin();
        let known = if at_home { self.known_grant(path).await } else { None };
        let reply = attempt(known.as_ref()).await?;
        let Some(challenge) = Challenge::of(&reply) else { return Ok(reply) };
        match self.answer(&challenge, path, at_home).await? {
            Some(grant)
                if known.is_none_or(|known| known.expose_secret() != grant.expose_secret()) =>
            {
                attempt(Some(&grant)).await
            }
            _ => Ok(reply),
        }
    }

    /// If logging in ahead fails, the request's own challenge gets the last word.
    async fn known_grant(&self, path: &str) -> Option<Grant> {
        let known = self.grants().get(path).cloned();
        match (known, &self.greeting) {
            (None, Some(greeting)) => self.answer(greeting, path, true).await.ok().flatten(),
            (known, _) => known,
        }
    }

    async fn answer(
        &self,
        challenge: &Challenge,
        path: &str,
        at_home: bool,
    ) -> Result<Option<Grant>, Problem> {
        let credential = if at_home { self.credential().await.as_ref().ok() } else { None };
        let grant = match challenge {
            Challenge::Basic => auth::basic(credential),
            Challenge::Bearer(service) => Some(self.token(service, path, credential).await?),
        };
        if let Some(grant) = grant.as_ref().filter(|_| at_home) {
            self.grants().insert(path.to_owned(), grant.clone());
        }
        Ok(grant)
    }

    async fn token(
        &self,
        service: &TokenService,
        path: &str,
        credential: Option<&Credential>,
    ) -> Result<Grant, Problem> {
        self.check_referral("asks for a login at", &service.realm)?;
        let grant = service.grant(&self.http.client_for(&service.realm)?, path, credential).await?;
        grant.map_err(|reply| self.refusal(&reply).about("no token"))
    }

    fn check_referral(&self, how: &str, to: &Url) -> Result<(), Problem> {
        self.routes.check_referral(&self.root, to).map_err(|why| {
            let cause = format!(
                "{} {how} {}://{}, which is refused: {why}",
                self.host(),
                to.scheme(),
                authority(to)
            );
            Problem::new(cause, "correct the registry's external address")
        })
    }

    /// Explains a reply that is not the one hoped for.
    pub fn refusal(&self, reply: &Reply) -> Problem {
        let (host, summary) = (self.host(), self.summary(reply));
        match (reply.status.as_u16(), self.credential.get()) {
            (401 | 403 | 404, login) => Problem::new(
                format!("{summary}: missing or not permitted"),
                match login {
                    Some(Ok(_)) => format!(
                        "check the image's name, and that Docker's login for {host} may list it"
                    ),
                    Some(Err(why)) => {
                        format!("check the image's name, or run `docker login {host}`: {why}")
                    }
                    None => "check the image's name".to_owned(),
                },
            ),
            (429, _) => Problem::new(
                summary,
                format!("wait, or run `docker login {host}` for a higher limit"),
            ),
            (500.., _) => Problem::new(summary, "run again when the registry is back"),
            _ => Problem::new(summary, "check that this host is a container registry"),
        }
    }

    fn summary(&self, reply: &Reply) -> String {
        let grants = self.grants();
        let mut secrets: Vec<_> =
            grants.values().filter_map(|g| g.expose_secret().rsplit(' ').next()).collect();
        let credential = self.credential.get().and_then(|found| found.as_ref().ok());
        let basic = auth::basic(credential);
        secrets.extend(basic.as_ref().and_then(|grant| grant.expose_secret().rsplit(' ').next()));
        secrets.extend(credential.map(Credential::secret));
        reply.summary(&secrets)
    }

    pub fn host(&self) -> String {
        authority(&self.root)
    }

    async fn credential(&self) -> &Result<Credential, String> {
        self.credential.get_or_init(async || credentials::find(&self.host()).await).await
    }

    fn grants(&self) -> MutexGuard<'_, HashMap<String, Grant>> {
        self.grants.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
