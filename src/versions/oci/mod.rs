//! Asks registries for tags, digests and what they stand for, each question once per pass.

mod allowed;
mod clients;
mod concurrency;
mod details;
mod documents;
mod endpoint;
mod hosts;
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
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

pub use allowed::AllowedRegistries;
pub use endpoint::{Mirror, Routes};
pub use hosts::{HostSettings, ProxySetting, proxy_url};
pub use login::{ExplicitLogin, LoginSource, SecretSetting, is_helper};
use manifest_summary::ManifestSummary;
use memo::Memo;
use memory_limit::MemoryLimit;
use metadata::Metadata;
use session::{Session, SharedLimits};
use store::MetadataCache;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{DigestAnswer, ManifestAnswer, TagListing};
use crate::sys::http::Http;
use crate::sys::retry::Retries;

/// Remembers its answers, so one value serves one pass.
pub struct Registries {
    shared: Arc<SharedLimits>,
    /// By the addresses that are tried, so the registries behind one mirror share its limits.
    sessions: Memo<Vec<Url>, Result<Arc<Session>, Problem>>,
    listings: Memo<Image, tags::ListedTags>,
    manifests: Memo<(Image, String), DigestAnswer>,
    /// The digests of the tags whose manifests were fetched without a HEAD.
    downloads: Memo<(Image, String), DigestAnswer>,
    push_times: Memo<(Image, String), ManifestAnswer<jiff::Timestamp>>,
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
        Self::sharing(
            Arc::new(SharedLimits { http, routes, retries, memory }),
            MetadataCache::default(),
        )
    }

    fn sharing(shared: Arc<SharedLimits>, store: MetadataCache) -> Self {
        Self {
            shared,
            sessions: Memo::new(),
            listings: Memo::new(),
            manifests: Memo::new(),
            downloads: Memo::new(),
            push_times: Memo::new(),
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
        is_discovered: bool,
    ) -> Option<Arc<Self>> {
        let (routes, allowed) = (&self.shared.routes, allowed.map(<[_]>::to_vec));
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
        Self::sharing(
            Arc::new(SharedLimits { http, routes, retries, memory: MemoryLimit::new() }),
            self.store.clone(),
        )
    }

    pub async fn tags(&self, image: &Image) -> TagListing {
        self.listing(image).await.map(|(tags, _)| tags)
    }

    async fn listing(&self, image: &Image) -> tags::ListedTags {
        let list =
            async { tags::list(&self.session(image).await?.lookup(&image.path).await).await };
        self.listings.get(image.clone(), list).await
    }

    pub async fn manifest(&self, image: &Image, tag: &str) -> DigestAnswer {
        let ask = async {
            let session = self.session(image).await?;
            let named = manifest::head(&session.lookup(&image.path).await, tag).await?;
            match named {
                Some(None) => self.download(image, tag).await,
                named => Ok(named.flatten()),
            }
        };
        self.manifests.get((image.clone(), tag.to_owned()), ask).await
    }

    async fn session(&self, image: &Image) -> Result<Arc<Session>, Problem> {
        self.session_at(self.shared.routes.admit(image)?).await
    }

    async fn session_at(&self, roots: Vec<Url>) -> Result<Arc<Session>, Problem> {
        let open = async { Session::open(Arc::clone(&self.shared), &roots).await.map(Arc::new) };
        self.sessions.get(roots.clone(), open).await
    }
}
