//! The token services and APIs of hosted registries, as their documents and sources describe them.

use std::sync::{Arc, Mutex};

use axum::response::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::folder::Folder;
use crate::support::image::Image;
use crate::support::manifests::{ONE_X, app, policy_for};
use crate::support::registry::{Asked, reply};

use super::super::{BOTH, OLD};

pub const PASSWORD: &str = "the-password";
/// `bot` and [`PASSWORD`].
const LOGIN: &str = "Ym90OnRoZS1wYXNzd29yZA==";
/// A time for the fields that do not tell when the tag got its digest.
const OTHER_TIME: &str = "2020-02-02T00:00:00Z";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Acr,
    DockerHub,
    Ghcr,
    GitLab,
    Harbor,
    Quay,
}

#[derive(Clone)]
pub struct Push {
    pub tag: String,
    pub digest: String,
    pub time: String,
}

/// A folder whose one image, at 1.0.0, is in a vendor's registry that wants a login.
pub struct Hosted {
    pub folder: Folder,
    pub vendor: Vendor,
    /// What the API knows, oldest first.
    pub pushes: Arc<Mutex<Vec<Push>>>,
}

impl Hosted {
    pub fn new(vendor: Vendor, settings: &str) -> Self {
        Self::within(Folder::empty(), vendor, settings)
    }

    /// The quirks that the folder's registry has already come first.
    pub fn within(folder: Folder, vendor: Vendor, settings: &str) -> Self {
        let hosted = Self { folder, vendor, pushes: Arc::default() };
        let Self { folder, pushes, .. } = &hosted;
        let image = format!("{}/{}", vendor.host(), vendor.name());
        folder.write("flux.yaml", policy_for("web", &image, ONE_X));
        folder.write("app.yaml", app("web", "1.0.0"));
        folder.write(".imagebump.yaml", settings);
        let logins = json!({"auths": {&folder.registry.host: {"auth": LOGIN}}});
        folder.bot.write(".docker/config.json", logins.to_string());
        let pushes = pushes.clone();
        folder.registry.quirk(move |asked| match asked.url.path().contains(vendor.api_path()) {
            true => vendor.answer(asked, &pushes.lock().unwrap()),
            false => vendor.guard(asked),
        });
        hosted.push("1.0.0", OLD);
        hosted
    }

    /// Pushes an image that claims to have been built long ago.
    pub fn push(&self, tag: &str, time: &str) {
        let image = Image::described(&format!("{tag} {time}"), BOTH, OLD, &[]);
        let digest = self.folder.registry.push(self.vendor.name(), tag, &image);
        self.pushes.lock().unwrap().push(Push { tag: tag.into(), digest, time: time.into() });
    }

    pub fn api_calls(&self) -> Vec<Asked> {
        self.folder.registry.asked(self.vendor.api_path())
    }
}

impl Vendor {
    pub const ALL: [Self; 6] =
        [Self::Acr, Self::DockerHub, Self::Ghcr, Self::GitLab, Self::Harbor, Self::Quay];

    /// Those that can be self-hosted have a name that tells nothing.
    fn host(self) -> &'static str {
        match self {
            Self::DockerHub => "docker.io",
            Self::Ghcr => "ghcr.io",
            _ => "registry.test",
        }
    }

    fn name(self) -> &'static str {
        if self == Self::DockerHub { "acme/web" } else { "acme/team/web" }
    }

    pub fn api_path(self) -> &'static str {
        match self {
            Self::Acr => "/acr/v1/",
            Self::DockerHub => "/v2/repositories/",
            Self::Ghcr => "/packages/container/",
            Self::GitLab => "/gitlab/v1/",
            Self::Harbor => "/api/v2.0/",
            Self::Quay => "/api/v1/",
        }
    }

    /// The token service, and the refusal of a request without its token.
    fn guard(self, asked: &Asked) -> Option<Response> {
        let (realm, service) = match self {
            Self::Acr => ("/oauth2/token", "registry.test"),
            Self::DockerHub => ("/token", "registry.docker.io"),
            Self::Ghcr => ("/token", "ghcr.io"),
            Self::GitLab => ("/jwt/auth", "container_registry"),
            Self::Harbor => ("/service/token", "harbor-registry"),
            Self::Quay => ("/v2/auth", "registry.test"),
        };
        if asked.url.path() == realm {
            let token = json!({"token": format!("for-{}", asked.parameter("scope")?)});
            return Some(reply(200, &[], &token.to_string()));
        }
        let realm = asked.url.join(realm).unwrap();
        let challenge = format!(r#"Bearer realm="{realm}",service="{service}""#);
        (!self.has_token(asked, "pull"))
            .then(|| reply(401, &[("www-authenticate", &challenge)], ""))
    }

    fn has_token(self, asked: &Asked, action: &str) -> bool {
        asked.authorization == format!("Bearer for-repository:{}:{action}", self.name())
    }

    fn answer(self, asked: &Asked, pushes: &[Push]) -> Option<Response> {
        let is_admitted = match self {
            Self::Acr => self.has_token(asked, "metadata_read"),
            Self::DockerHub | Self::Quay => asked.authorization.is_empty(),
            Self::Ghcr => asked.authorization == format!("Bearer {PASSWORD}"),
            Self::GitLab => self.has_token(asked, "pull"),
            Self::Harbor => asked.authorization == format!("Basic {LOGIN}"),
        };
        if !is_admitted {
            return Some(reply(401, &[], ""));
        }
        let (path, newest_first) = (asked.url.path(), || pushes.iter().rev());
        let of_tag = |tag: &str| newest_first().find(|push| push.tag == tag);
        let body = || match self {
            Self::Acr => {
                let Push { tag, digest, time } =
                    of_tag(path.strip_prefix("/acr/v1/acme/team/web/_tags/")?)?;
                Some(json!({"registry": "registry.test", "imageName": self.name(), "tag": {
                    "name": tag, "digest": digest, "createdTime": OTHER_TIME, "lastUpdateTime": time,
                }}))
            }
            Self::DockerHub => {
                let Push { tag, digest, time } =
                    of_tag(path.strip_prefix("/v2/repositories/acme/web/tags/")?)?;
                let image = json!({"digest": "sha256:1", "last_pushed": OTHER_TIME});
                Some(
                    json!({"name": tag, "digest": digest, "tag_last_pushed": time, "images": [image]}),
                )
            }
            Self::Ghcr => {
                let version = |Push { tag, digest, time }: &Push| {
                    json!({
                        "name": digest, "created_at": time, "updated_at": time,
                        "metadata": {"package_type": "container", "container": {"tags": [tag]}},
                    })
                };
                (path == "/users/acme/packages/container/team%2Fweb/versions")
                    .then(|| newest_first().map(version).collect())
            }
            Self::GitLab => {
                let part = asked.parameter("name")?;
                let tag = |Push { tag, digest, time }: &Push| {
                    json!({
                        "name": tag, "digest": digest, "created_at": OTHER_TIME, "updated_at": time,
                        "published_at": time,
                    })
                };
                let mut matching =
                    Vec::from_iter(pushes.iter().filter(|it| it.tag.contains(&part)));
                matching.sort_by_key(|push| &push.tag);
                (path == "/gitlab/v1/repositories/acme/team/web/tags/list/")
                    .then(|| matching.into_iter().map(tag).collect())
            }
            Self::Harbor => {
                let artifacts = "/api/v2.0/projects/acme/repositories/team%252Fweb/artifacts/";
                let digest = path.strip_prefix(artifacts)?.strip_suffix("/tags")?;
                let tag = |push: &Push| json!({"name": push.tag, "push_time": push.time});
                Some(pushes.iter().filter(|push| push.digest == digest).map(tag).collect())
            }
            Self::Quay => {
                let Push { tag, digest, time } = of_tag(&asked.parameter("specificTag")?)?;
                let start = time.parse::<Timestamp>().unwrap().as_second();
                let tag = json!({"name": tag, "manifest_digest": digest, "start_ts": start});
                (path == "/api/v1/repository/acme/team/web/tag/")
                    .then(|| json!({"tags": [tag], "page": 1, "has_additional": false}))
            }
        };
        Some(match (body(), self) {
            (Some(Value::Array(all)), Self::Ghcr) => {
                let number = asked.parameter("page").map_or(1, |number| number.parse().unwrap());
                page(asked, &all, 100 * (number - 1), 100, &format!("page={}", number + 1))
            }
            // Pages of one tag, so that the link is needed.
            (Some(Value::Array(all)), Self::GitLab) => {
                let last = asked.parameter("last").unwrap_or_default();
                let start = all.partition_point(|tag| tag["name"].as_str() <= Some(&last));
                let (name, last) = (asked.parameter("name")?, all.get(start)?["name"].as_str()?);
                page(asked, &all, start, 1, &format!("name={name}&last={last}"))
            }
            (Some(body), _) => reply(200, &[], &body.to_string()),
            (None, _) => reply(404, &[], ""),
        })
    }
}

fn page(asked: &Asked, all: &[Value], start: usize, size: usize, next: &str) -> Response {
    let body = Value::from_iter(all.iter().skip(start).take(size).cloned()).to_string();
    let link = format!(r#"<{}?{next}>; rel="next""#, asked.url.path());
    let links = [("link", link.as_str())];
    reply(200, if all.len() > start + size { &links } else { &[] }, &body)
}
