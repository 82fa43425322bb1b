//! Requests to a registry's own API. Its failures are kept apart from those of the registry, which
//! must stay usable without it.

use jiff::Timestamp;
use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::{PushTimeAnswers, TagPush};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::Image;
use crate::domain::types::registry::ManifestAnswer;
use crate::domain::types::text::authority;
use crate::sys::retry::{HostRetries, RetryDecision};
use crate::sys::secret::Secret;
use crate::versions::oci::clients::{Clients, Trust};
use crate::versions::oci::connection::SharedLimits;
use crate::versions::oci::endpoint::split_root;
use crate::versions::oci::key::RegistryKey;
use crate::versions::oci::login::{self, Challenge, Grant};
use crate::versions::oci::lookup::Lookup;
use crate::versions::oci::session::Session;
use crate::versions::oci::transport::{Incoming, RegistryReply, RequestError, judge};

const MAX_MIB: usize = 4;
const REMEDY: &str = "let the registry's login read its API, or run again when that is back";

/// The token of the forge that holds the repository. It is sent only to that forge's own API.
pub struct ForgeToken {
    pub api: Url,
    pub secret: Secret,
}

/// An API at another host than its registry.
pub struct VendorHost {
    base: Url,
    clients: Clients,
}

impl VendorHost {
    pub fn new(shared: &SharedLimits, host: &str) -> Result<Self, Problem> {
        // An API has no projects, so a path in its mirror's URL is the API's own place.
        let roots = shared.routes.roots(host);
        let root = roots.iter().find(|root| root.path().ends_with("/v2/")).or(roots.first());
        let root = root.ok_or_else(|| {
            Problem::new(format!("{host} has no address"), "correct the URL of its mirror")
        })?;
        let base = above(&split_root(root).0);
        let connection = shared.routes.settings(&RegistryKey::at(root, "")).connection()?;
        let timeout = shared.routes.retries.request_timeout;
        Ok(Self { base, clients: Clients::new(shared.http.clone(), connection, timeout) })
    }
}

/// The API that knows about one image.
pub struct VendorApi<'a> {
    pub(super) answers: &'a PushTimeAnswers,
    image: &'a Image,
    pub session: &'a Session,
    /// The repository as the API names it, which on a mirror may have a prefix.
    pub name: String,
    /// Ends in `/`.
    pub base: Url,
    clients: &'a Clients,
    health: HostRetries,
    forge: Option<&'a ForgeToken>,
}

impl<'a> VendorApi<'a> {
    pub(super) fn new(
        answers: &'a PushTimeAnswers,
        image: &'a Image,
        lookup: &Lookup<'a>,
        other_host: Option<&'a VendorHost>,
        forge: Option<&'a ForgeToken>,
    ) -> Self {
        let (session, connection) = (lookup.session, &lookup.session.connection);
        let (base, name, clients) = match other_host {
            Some(host) => (host.base.clone(), image.path.as_str(), &host.clients),
            None => (above(&connection.root), lookup.path.as_str(), &connection.clients),
        };
        let health = connection.shared.retries.host(&format!("the API at {}", authority(&base)));
        Self { answers, image, session, name: name.to_owned(), base, clients, health, forge }
    }

    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// The name's first part, and the rest with `slash` for each `/`.
    pub fn owner_and_rest(&self, slash: &str) -> Option<(&str, String)> {
        self.name.split_once('/').map(|(owner, rest)| (owner, rest.replace('/', slash)))
    }

    /// The registry's user and password, for an API on its own host.
    pub async fn basic(&self) -> Option<Grant> {
        login::basic(self.session.login.credential().await.as_ref())
    }

    /// The forge's token, if this is the forge's API.
    pub fn forge_token(&self) -> Result<Option<Grant>, Problem> {
        let own = self.forge.filter(|forge| forge.api.origin() == self.base.origin());
        own.map(|forge| Ok(format!("Bearer {}", forge.secret.word()?.expose_secret()).into()))
            .transpose()
    }

    /// A token for this `action` on the repository, from the registry's token service.
    pub async fn registry_token(&self, action: &str) -> Result<Option<Grant>, Problem> {
        let Some(Challenge::Bearer(service)) = &self.session.connection.initial_challenge else {
            return Ok(self.basic().await);
        };
        let ask = async {
            self.session.check_token_service(&service.realm, Trust::Home)?;
            let mut service = service.clone();
            service.scope = Some(format!("repository:{}:{action}", self.name));
            let credential = self.session.login.credential().await;
            let attempt = || async {
                let granted =
                    service.grant(self.clients, Trust::Home, &self.name, credential.as_ref());
                granted.await?.map_err(|reply| {
                    RequestError::NoToken(refusal(&reply).about("no token"), reply.retry_decision())
                })
            };
            let answered = |_: &Grant| RetryDecision::Answered;
            let call = self.health.call(&self.name, attempt, |outcome| judge(outcome, answered));
            call.await?.map(Some).map_err(RequestError::into_problem)
        };
        self.answers.grants.get(self.image.clone(), ask).await
    }

    /// The client follows no redirect to another origin, so `grant` stays with this host.
    pub async fn get(&self, url: &Url, grant: Option<&Grant>) -> Result<RegistryReply, Problem> {
        let attempt = || async {
            let request = self.clients.request(Method::GET, url, Trust::Home).await?;
            let mut request = request.header(ACCEPT, "application/json");
            if let Some(grant) = grant {
                request = request.header(AUTHORIZATION, grant.expose_secret());
            }
            let mut incoming = Incoming::start(url, request).await?;
            let (host, status) = (authority(url), incoming.reply.status.as_u16());
            tracing::debug!(host, path = url.path(), status, "registry's API answered");
            if incoming.exceeds(MAX_MIB << 20).await? {
                let cause = format!("{host} sent a reply of more than {MAX_MIB} MiB");
                return Err(RequestError::Final(Problem::new(cause, REMEDY)));
            }
            Ok(incoming.reply)
        };
        let call = self
            .health
            .call(&self.name, attempt, |outcome| judge(outcome, RegistryReply::retry_decision));
        Box::pin(call).await?.map_err(RequestError::into_problem)
    }

    /// The reply's JSON. A status in `silent` says that this API has nothing to tell this login.
    pub fn read(&self, reply: &RegistryReply, silent: &[u16]) -> ManifestAnswer<Value> {
        match reply.status {
            status if silent.contains(&status.as_u16()) => Ok(None),
            status if !status.is_success() => Err(refusal(reply)),
            _ => serde_json::from_slice(&reply.body).map(Some).map_err(|_| self.unreadable()),
        }
    }

    /// The push that an answer tells of, which must name both.
    pub(super) fn push(
        &self,
        digest: Option<&str>,
        time: Option<Timestamp>,
    ) -> ManifestAnswer<TagPush> {
        let (digest, time) = digest.zip(time).ok_or_else(|| self.unreadable())?;
        Ok(Some(TagPush { digest: digest.to_owned(), time }))
    }

    pub fn unreadable(&self) -> Problem {
        let host = authority(&self.base);
        Problem::new(format!("the answer from {host} lacks the digest or its push time"), REMEDY)
    }
}

/// The address that has `/v2/` right below it.
fn above(root: &Url) -> Url {
    let mut base = root.clone();
    base.set_path(root.path().strip_suffix("v2/").unwrap_or("/"));
    base
}

/// The reply's own words are left out, since they may echo a login.
fn refusal(reply: &RegistryReply) -> Problem {
    Problem::new(format!("{} answered {}", authority(&reply.url), reply.status), REMEDY)
}
