//! Push times. The standard API has none, so each kind of registry has a file that asks its own.

mod acr;
mod api;
mod docker_hub;
mod ecr;
mod ghcr;
mod gitea;
mod gitlab;
mod google;
mod harbor;
mod quay;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

pub use api::ForgeToken;
use api::{VendorApi, VendorHost};
pub use google::listed;

use super::Registries;
use super::login::{Challenge, Grant};
use super::memo::Memo;
use super::session::Session;
use crate::domain::types::cloud_provider::CloudProvider;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{DOCKER_HUB, Image, is_tag};
use crate::domain::types::registry::ManifestAnswer;

/// After so many lookups in a row that gave no time, the image's other tags get the last answer.
const MAX_MISSES: usize = 4;
/// 2013, before which no registry existed. An earlier time is a placeholder.
const EARLIEST: Timestamp = Timestamp::constant(1_356_998_400, 0);

/// Push times by digest.
pub type PushTimes = BTreeMap<String, Timestamp>;

/// What a registry's own API says about a tag.
#[derive(Clone)]
struct TagPush {
    digest: String,
    time: Timestamp,
}

/// The API that has an image's push times.
#[derive(Clone, Copy, PartialEq)]
enum PushTimeSource {
    Acr,
    DockerHub,
    Ecr,
    Ghcr,
    Gitea,
    GitLab,
    Harbor,
    Quay,
}

type Misses = Vec<ManifestAnswer<TagPush>>;

/// What one pass has learnt from those APIs.
pub(super) struct PushTimeAnswers {
    /// By image and tag, and by whether a forge's token was at hand.
    tags: Memo<(Image, String, bool), ManifestAnswer<TagPush>>,
    /// For each image, the answers without a time since the last with one.
    misses: Mutex<HashMap<(Image, bool), Misses>>,
    hosts: Memo<&'static str, Result<Arc<VendorHost>, Problem>>,
    grants: Memo<Image, Result<Option<Grant>, Problem>>,
    version_pages: Memo<(Url, bool), ManifestAnswer<Arc<ghcr::VersionPage>>>,
}

impl PushTimeAnswers {
    pub fn new() -> Self {
        Self {
            tags: Memo::new(),
            misses: Mutex::default(),
            hosts: Memo::new(),
            grants: Memo::new(),
            version_pages: Memo::new(),
        }
    }
}

impl PushTimeSource {
    /// A self-hosted registry is known by the token service that it names, which costs no request.
    /// That of a mirror comes first, since the mirror is what answers.
    fn of(image: &Image, session: &Session) -> Option<Self> {
        if session.login.cloud().is_some_and(|cloud| cloud.login.provider == CloudProvider::Aws) {
            return Some(Self::Ecr);
        }
        let by_token_service = match &session.connection.initial_challenge {
            Some(Challenge::Bearer(tokens)) => {
                let is_at = |end| tokens.realm.path().ends_with(end);
                match tokens.service.as_deref() {
                    Some("harbor-registry") => Some(Self::Harbor),
                    Some("container_registry") if is_at("/v2/token") => Some(Self::Gitea),
                    _ if is_at("/jwt/auth") => Some(Self::GitLab),
                    _ if is_at("/v2/auth") => Some(Self::Quay),
                    _ if is_at("/oauth2/token") => Some(Self::Acr),
                    _ => None,
                }
            }
            _ => None,
        };
        by_token_service.or(match image.host.as_str() {
            DOCKER_HUB => Some(Self::DockerHub),
            ghcr::REGISTRY => Some(Self::Ghcr),
            "quay.io" => Some(Self::Quay),
            "registry.gitlab.com" => Some(Self::GitLab),
            host => host.ends_with(".azurecr.io").then_some(Self::Acr),
        })
    }

    /// The host of an API that is not the registry's own.
    fn other_host(self) -> Option<&'static str> {
        match self {
            Self::DockerHub => Some(docker_hub::API),
            Self::Ghcr => Some(ghcr::API),
            _ => None,
        }
    }
}

impl Registries {
    /// When the registry got the digest that `tag` has now.
    pub async fn pushed(&self, image: &Image, tag: &str) -> ManifestAnswer<Timestamp> {
        if !is_tag(tag) {
            return Ok(None);
        }
        let Some(digest) = self.manifest(image, tag).await? else { return Ok(None) };
        self.push_time(image, (tag, &digest), None).await
    }

    /// When the registry got `digest`, which `tag` has or had. It is `None` where the registry does
    /// not tell, and an error where it should have.
    pub async fn push_time(
        &self,
        image: &Image,
        (tag, digest): (&str, &str),
        forge: Option<&ForgeToken>,
    ) -> ManifestAnswer<Timestamp> {
        if !is_tag(tag) || image.index.is_some() {
            return Ok(None);
        }
        let listed = self.listing(image).await?.1;
        let time = match listed.is_empty() {
            true => self.ask_vendor(image, (tag, digest), forge).await?,
            false => Some(*listed.get(digest).ok_or_else(|| other_digest(image, tag))?),
        };
        Ok(time.filter(|time| *time >= EARLIEST))
    }

    async fn ask_vendor(
        &self,
        image: &Image,
        (tag, digest): (&str, &str),
        forge: Option<&ForgeToken>,
    ) -> ManifestAnswer<Timestamp> {
        let (session, routes) = (self.session(image).await?, &self.shared.routes);
        let Some(source) = PushTimeSource::of(image, &session) else { return Ok(None) };
        let other_host = match source.other_host() {
            // Whoever mirrors a registry may not be able to reach the host of its API.
            Some(host) if routes.mirrors(&image.host) && !routes.mirrors(host) => return Ok(None),
            Some(host) => {
                let open = async { VendorHost::new(&self.shared, host).map(Arc::new) };
                Some(self.push_times.hosts.get(host, open).await?)
            }
            None => None,
        };
        // Only GHCR knows a digest that its tag has left.
        if source != PushTimeSource::Ghcr
            && self.manifest(image, tag).await?.as_deref() != Some(digest)
        {
            return Ok(None);
        }
        let lookup = session.lookup(&image.path).await;
        let forge = forge.filter(|_| !routes.is_anonymous);
        let api = VendorApi::new(&self.push_times, image, &lookup, other_host.as_deref(), forge);
        let misses_key = (image.clone(), forge.is_some());
        let ask = async {
            let misses = &self.push_times.misses;
            if let Some(last) =
                misses.lock().get(&misses_key).and_then(|all| all.get(MAX_MISSES - 1))
            {
                return last.clone();
            }
            let answer = match source {
                PushTimeSource::Acr => acr::ask(&api, tag).await,
                PushTimeSource::DockerHub => docker_hub::ask(&api, tag).await,
                PushTimeSource::Ecr => ecr::ask(&api, tag).await,
                PushTimeSource::Ghcr => ghcr::ask(&api, digest).await,
                PushTimeSource::Gitea => gitea::ask(&api, tag).await,
                PushTimeSource::GitLab => gitlab::ask(&api, tag).await,
                PushTimeSource::Harbor => harbor::ask(&api, tag, digest).await,
                PushTimeSource::Quay => quay::ask(&api, tag).await,
            };
            let mut misses = misses.lock();
            let own = misses.entry(misses_key.clone()).or_default();
            match &answer {
                Ok(Some(_)) => own.clear(),
                _ => own.push(answer.clone()),
            }
            answer
        };
        let subject = if source == PushTimeSource::Ghcr { digest } else { tag };
        let key = (image.clone(), subject.to_owned(), forge.is_some());
        match self.push_times.tags.get(key, ask).await? {
            Some(push) if push.digest != digest => Err(other_digest(image, tag)),
            push => Ok(push.map(|push| push.time)),
        }
    }
}

/// The time of another digest may be that of the image that this one has just replaced.
fn other_digest(image: &Image, tag: &str) -> Problem {
    Problem::new(
        format!("the push time that the registry has for `{image}:{tag}` is another digest's"),
        "run again when the registry has caught up",
    )
}

/// Reads a time in RFC 3339.
fn time_in(field: &Value) -> Option<Timestamp> {
    field.as_str()?.parse().ok()
}
