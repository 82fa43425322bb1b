//! Asks registries for tags, digests and what they stand for, each question once per pass.

mod allowance;
mod allowed;
mod clients;
mod concurrency;
mod connection;
mod details;
mod documents;
mod endpoint;
mod hosts;
mod http_charts;
mod key;
mod login;
mod lookup;
mod manifest;
mod manifest_summary;
mod memo;
mod memory_limit;
mod metadata;
mod page;
mod pushed;
mod session;
mod signatures;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use url::Url;

pub use allowance::PullQueue;
pub use allowed::AllowedRegistries;
use connection::{Connection, SharedLimits};
pub use endpoint::{Mirror, Routes};
pub use hosts::{HostSettings, ProxySetting, proxy_url};
pub use key::RegistryKey;
pub use login::{CloudLogin, ExplicitLogin, LoginSource, SecretSetting, is_helper};
use manifest::Head;
use manifest_summary::ManifestSummary;
use memo::Memo;
use memory_limit::MemoryLimit;
use metadata::Metadata;
pub use pushed::ForgeToken;
use session::{ConnectionId, Session, SessionId};
use store::MetadataCache;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{DigestAnswer, ManifestAnswer, TagListing};
use crate::sys::http::Http;
use crate::sys::retry::Retries;
use crate::versions::helm::ChartIndex;

/// Remembers its answers, so one value serves one pass.
pub struct Registries {
    shared: Arc<SharedLimits>,
    connections: Memo<ConnectionId, Result<Arc<Connection>, Problem>>,
    sessions: Memo<SessionId, Result<Arc<Session>, Problem>>,
    listings: Memo<Image, tags::ListedTags>,
    manifests: Memo<(Image, String), DigestAnswer>,
    /// The digests of the tags whose manifests were fetched without a HEAD.
    downloads: Memo<(Image, String), DigestAnswer>,
    push_times: pushed::PushTimeAnswers,
    /// By the address that is asked.
    indexes: Memo<Url, Result<Arc<ChartIndex>, Problem>>,
    /// By digest, as is the next.
    summaries: Memo<(Image, String), ManifestAnswer<Arc<ManifestSummary>>>,
    metadata: Memo<(Image, String), ManifestAnswer<Arc<Metadata>>>,
    store: MetadataCache,
    /// By their own `allowedRegistries`; those without get no login.
    limited: Mutex<HashMap<Option<Vec<AllowedRegistries>>, Arc<Self>>>,
}

impl Registries {
    pub fn new(http: Http, routes: Routes) -> Self {
        let (retries, memory) = (Retries::new(routes.retries), MemoryLimit::new());
        let (allowances, docker_logins) = (Arc::new(Memo::new()), OnceLock::new());
        let shared = SharedLimits { http, routes, retries, memory, allowances, docker_logins };
        Self::sharing(Arc::new(shared), MetadataCache::default())
    }

    fn sharing(shared: Arc<SharedLimits>, store: MetadataCache) -> Self {
        Self {
            shared,
            connections: Memo::new(),
            sessions: Memo::new(),
            listings: Memo::new(),
            manifests: Memo::new(),
            downloads: Memo::new(),
            push_times: pushed::PushTimeAnswers::new(),
            indexes: Memo::new(),
            summaries: Memo::new(),
            metadata: Memo::new(),
            store,
            limited: Mutex::default(),
        }
    }

    /// Keeps what never changes below `dir`, for later passes.
    pub fn with_cache(self, dir: Option<PathBuf>) -> Self {
        Self { store: MetadataCache::new(dir.as_deref()), ..self }
    }

    /// The same registries, with no answer remembered. It is for use within a pass: a host that
    /// was given up stays so.
    pub fn without_cached_answers(&self) -> Self {
        self.with_routes(self.shared.routes.clone())
    }

    /// Those of a repository that has its own `allowed`, or that anyone may have made and so gets
    /// no login unless some list bounds what it can ask for. They share no answer with others.
    pub fn limited(
        &self,
        allowed: Option<&[AllowedRegistries]>,
        name: &str,
        is_discovered: bool,
    ) -> Option<Arc<Self>> {
        let routes = &self.shared.routes;
        let by_name = routes
            .allowed
            .as_deref()
            .filter(|all| all.iter().any(AllowedRegistries::has_placeholder));
        let allowed = allowed
            .or(by_name)
            .map(|all| Vec::from_iter(all.iter().map(|entry| entry.for_repository(name))));
        if allowed.is_none() && (!is_discovered || routes.allowed.is_some()) {
            return None;
        }
        let mut known = self.limited.lock();
        Some(Arc::clone(known.entry(allowed.clone()).or_insert_with(|| {
            let mut routes = routes.clone();
            (routes.is_anonymous, routes.allowed) = (allowed.is_none(), allowed);
            Arc::new(self.with_routes(routes))
        })))
    }

    fn with_routes(&self, routes: Routes) -> Self {
        let (http, retries) = (self.shared.http.clone(), self.shared.retries.clone());
        let (memory, docker_logins) = (MemoryLimit::new(), OnceLock::new());
        let allowances = Arc::clone(&self.shared.allowances);
        let shared = SharedLimits { http, routes, retries, memory, allowances, docker_logins };
        Self::sharing(Arc::new(shared), self.store.clone())
    }

    pub async fn tags(&self, image: &Image) -> TagListing {
        self.listing(image).await.map(|(tags, _)| tags)
    }

    async fn listing(&self, image: &Image) -> tags::ListedTags {
        let list = async {
            match &image.index {
                Some(index) => Ok((self.chart_tags(image, index).await?, Default::default())),
                None => tags::list(&self.session(image).await?.lookup(&image.path).await).await,
            }
        };
        self.listings.get(image.clone(), list).await
    }

    /// Nexus answers 404 to a HEAD for manifests that it serves, so only a GET shows that one is missing.
    pub async fn manifest(&self, image: &Image, tag: &str) -> DigestAnswer {
        let ask = async {
            if let Some(index) = &image.index {
                return Ok(self
                    .chart_version(image, index, tag)
                    .await?
                    .map(|version| version.digest));
            }
            let session = self.session(image).await?;
            let head = manifest::head(&session.lookup(&image.path).await, tag).await?;
            match head {
                Head::Digest(digest) => return Ok(Some(digest)),
                // A registry that counts pulls answers a HEAD truly.
                Head::Missing if session.allowance.spare().is_some() => return Ok(None),
                _ => {}
            }
            let digest = self.download(image, tag).await?;
            if head == Head::Missing && digest.is_some() {
                session.connection.head_misses_manifests.store(true, Relaxed);
            }
            Ok(digest)
        };
        self.manifests.get((image.clone(), tag.to_owned()), ask).await
    }
}
