//! A registry stand-in, for what the real one cannot be made to do: tokens, pages, quirks, outages.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use url::Url;

use super::image::{Image, OCI};
use super::{RUNTIME, digest_of};

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    pub url: Url,
    pub authorization: String,
    pub accept: String,
    pub if_none_match: String,
    pub proxy_authorization: String,
    pub body: String,
}

/// It answers a request, or leaves it to the next one.
type Quirk = Arc<dyn Fn(&Asked) -> Option<Response> + Send + Sync>;

#[derive(Default)]
struct State {
    tags: BTreeMap<String, Vec<String>>,
    /// The digests of the tags that have a whole image, by repository and tag.
    pushed: BTreeMap<(String, String), String>,
    /// Manifests and blobs, by digest.
    contents: BTreeMap<String, String>,
    /// The `manifest` field that Google's registries add to a listing, by repository.
    uploads: BTreeMap<String, serde_json::Value>,
    /// What it serves as a plain web server, by path.
    files: BTreeMap<String, Vec<u8>>,
    page_size: Option<usize>,
    /// The limit and what remains of it, for the repositories below `acme/`.
    pulls: Option<(usize, usize)>,
    quirks: Vec<Quirk>,
    log: Vec<Asked>,
}

#[derive(Clone)]
pub struct Registry {
    pub host: String,
    state: Arc<Mutex<State>>,
}

pub fn reply(status: u16, headers: &[(&'static str, &str)], body: &str) -> Response {
    let mut response = (StatusCode::from_u16(status).unwrap(), body.to_owned()).into_response();
    for (name, value) in headers {
        if *name == "content-type" {
            response.headers_mut().remove(*name);
        }
        response.headers_mut().append(*name, value.parse().unwrap());
    }
    response
}

pub fn manifest(repository: &str, tag: &str) -> String {
    json!({"schemaVersion": 2, "manifests": [], "annotations": {"name": format!("{repository}:{tag}")}}).to_string()
}

pub fn digest(repository: &str, tag: &str) -> String {
    digest_of(manifest(repository, tag).as_bytes())
}

impl Asked {
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn is(&self, path_end: &str) -> bool {
        self.url.path().ends_with(path_end)
    }
}

impl Registry {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let registry =
            Self { host: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let server = registry.clone();
        let routes = Router::new().fallback(move |request| server.clone().serve(request));
        RUNTIME.spawn(super::serve(listener, routes));
        registry
    }

    pub fn as_mirror(&self) -> String {
        format!("*=http://{}", self.host)
    }

    pub fn set(&self, repository: &str, tags: &[impl AsRef<str>]) {
        let mut tags: Vec<_> = tags.iter().map(|tag| tag.as_ref().to_owned()).collect();
        tags.sort();
        self.state().tags.insert(repository.to_owned(), tags);
    }

    pub fn publish(&self, repository: &str, tag: &str) {
        let mut state = self.state();
        let tags = state.tags.entry(repository.to_owned()).or_default();
        tags.insert(tags.partition_point(|known| known.as_str() < tag), tag.to_owned());
        tags.dedup();
    }

    /// Publishes or moves a tag, to a single image created at an RFC 3339 time. Returns its digest.
    pub fn publish_at(&self, repository: &str, tag: &str, created: &str) -> String {
        self.push(repository, tag, &Image::single(OCI, &format!("{repository}:{tag}"), created))
    }

    pub fn push(&self, repository: &str, tag: &str, image: &Image) -> String {
        self.publish(repository, tag);
        let blobs = image.blobs.iter().map(|blob| String::from_utf8(blob.clone()).unwrap());
        let parts = blobs.chain(image.manifests.iter().map(|(_, body)| body.clone()));
        let mut state = self.state();
        state.contents.extend(parts.map(|part| (digest_of(part.as_bytes()), part)));
        state.pushed.insert((repository.to_owned(), tag.to_owned()), image.digest());
        image.digest()
    }

    /// Serves a file with an ETag, as a Helm repository does.
    pub fn put_file(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state().files.insert(path.to_owned(), content.into());
    }

    /// How many manifest bodies and blobs were asked for so far.
    pub fn downloads(&self) -> usize {
        let asked = [self.asked("/manifests/"), self.asked("/blobs/")].concat();
        asked.iter().filter(|asked| asked.method == "GET").count()
    }

    /// The manifest GETs so far, which Docker Hub would count.
    pub fn manifest_gets(&self) -> usize {
        self.asked("/manifests/").iter().filter(|asked| asked.method == "GET").count()
    }

    /// Gives the push time of the digest that a tag has now, in RFC 3339, as Google's registries do.
    pub fn set_push_time(&self, repository: &str, tag: &str, time: &str) {
        let millis = time.parse::<jiff::Timestamp>().unwrap().as_millisecond().to_string();
        let mut state = self.state();
        let pushed = state.pushed.get(&(repository.to_owned(), tag.to_owned())).cloned();
        let digest = pushed.unwrap_or_else(|| digest(repository, tag));
        state.uploads.entry(repository.to_owned()).or_default()[digest] =
            json!({"tag": [tag], "timeCreatedMs": "0", "timeUploadedMs": millis});
    }

    /// Counts the manifest GETs below `acme/`, and tells of the allowance, as Docker Hub does.
    pub fn count_pulls(&self, limit: usize, remaining: usize) {
        self.state().pulls = Some((limit, remaining));
    }

    pub fn pulls_left(&self) -> usize {
        self.state().pulls.unwrap().1
    }

    pub fn set_page_size(&self, size: usize) {
        self.state().page_size = Some(size);
    }

    /// Earlier quirks come first.
    pub fn quirk(&self, quirk: impl Fn(&Asked) -> Option<Response> + Send + Sync + 'static) {
        self.state().quirks.push(Arc::new(quirk));
    }

    /// Refuses the requests whose URL contains `part`, until [`Registry::heal`].
    pub fn fail(&self, part: &'static str, status: u16) {
        self.quirk(move |asked| {
            asked.url.as_str().contains(part).then(|| reply(status, &[("retry-after", "0")], ""))
        });
    }

    pub fn heal(&self) {
        self.state().quirks.clear();
    }

    /// Demands a token for each repository, and hands it to requests with this `Authorization`.
    pub fn demand_tokens(&self, login: &'static str) {
        let realm = format!("http://{}/token", self.host);
        self.quirk(move |asked| {
            if asked.is("/token") {
                let token = json!({"access_token": format!("for-{}", asked.parameter("scope")?)});
                let allowed = asked.authorization == login && asked.parameter("service")? == "a, b";
                return Some(if allowed {
                    reply(200, &[], &token.to_string())
                } else {
                    reply(401, &[], "")
                });
            }
            let scope = format!(
                "repository:{}:pull",
                route(&asked.url).map_or("user/image", |(name, _)| name)
            );
            let challenge = format!(
                r#"Basic realm="x", Bearer realm="{realm}",service="a, b",scope="{scope}""#
            );
            (asked.authorization != format!("Bearer for-{scope}"))
                .then(|| reply(401, &[("www-authenticate", &challenge)], ""))
        });
    }

    /// The requests so far whose URL contains `part`.
    pub fn asked(&self, part: &str) -> Vec<Asked> {
        self.state().log.iter().filter(|asked| asked.url.as_str().contains(part)).cloned().collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn serve(self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let header =
            |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap()).to_owned();
        let asked = Asked {
            method: head.method.to_string(),
            // As a proxy, it is given the whole URL.
            url: Url::parse(&format!("http://{}", self.host))
                .unwrap()
                .join(&head.uri.to_string())
                .unwrap(),
            authorization: header("authorization"),
            accept: header("accept"),
            if_none_match: header("if-none-match"),
            proxy_authorization: header("proxy-authorization"),
            body: String::from_utf8(axum::body::to_bytes(body, 1 << 20).await.unwrap().into())
                .unwrap(),
        };
        self.state().log.push(asked.clone());
        let quirks = self.state().quirks.clone();
        let answer =
            move || quirks.iter().find_map(|quirk| quirk(&asked)).or_else(|| self.count(&asked));
        tokio::task::spawn_blocking(answer).await.unwrap().unwrap_or_else(|| reply(404, &[], ""))
    }

    fn count(&self, asked: &Asked) -> Option<Response> {
        let (mut response, path) = (self.answer(asked)?, asked.url.path());
        let is_counted = path.starts_with("/v2/acme/") && path.contains("/manifests/");
        if let Some((limit, remaining)) = self.state().pulls.as_mut().filter(|_| is_counted) {
            match remaining {
                0 => response = reply(429, &[], "You have reached your pull rate limit."),
                _ => *remaining -= usize::from(asked.method == "GET"),
            }
            for (name, count) in [("ratelimit-limit", limit), ("ratelimit-remaining", remaining)] {
                response.headers_mut().insert(name, format!("{count};w=21600").parse().unwrap());
            }
        }
        Some(response)
    }

    fn answer(&self, asked: &Asked) -> Option<Response> {
        if let Some(content) = self.state().files.get(asked.url.path()) {
            let etag = format!("\"{}\"", digest_of(content));
            return Some(match asked.if_none_match == etag {
                true => reply(304, &[], ""),
                false => ([("etag", etag)], content.clone()).into_response(),
            });
        }
        let Some((name, wanted)) = route(&asked.url) else {
            return asked.is("/v2/").then(|| reply(200, &[], "{}"));
        };
        let state = self.state();
        let tags = state.tags.get(name)?;
        if let Some(tag) = wanted {
            let pushed = state.pushed.get(&(name.to_owned(), tag.to_owned()));
            let key = pushed.filter(|_| tags.iter().any(|t| t == tag)).map_or(tag, String::as_str);
            if let Some(content) = state.contents.get(key) {
                return Some(reply(200, &[("docker-content-digest", key)], content));
            }
            if let Some(tag) =
                tag.contains(':').then(|| tags.iter().find(|t| digest(name, t) == tag))
            {
                return Some(reply(200, &[], &manifest(name, tag?)));
            }
            let found = || {
                reply(200, &[("docker-content-digest", &digest(name, tag))], &manifest(name, tag))
            };
            return tags.iter().any(|known| known == tag).then(found);
        }
        let size =
            state.page_size.or_else(|| asked.parameter("n")?.parse().ok()).unwrap_or(usize::MAX);
        let rest = &tags
            [asked.parameter("last").map_or(0, |last| tags.partition_point(|tag| *tag <= last))..];
        let mut body = json!({"name": name, "tags": rest[..size.min(rest.len())]});
        if let Some(uploads) = state.uploads.get(name) {
            body["manifest"] = uploads.clone();
        }
        let body = body.to_string();
        Some(match rest.get(size) {
            Some(_) => {
                let link = format!(
                    r#"</v2/{name}/tags/list?last={}&n={size}>; rel="next""#,
                    rest[size - 1]
                );
                reply(200, &[("link", &link)], &body)
            }
            None => reply(200, &[], &body),
        })
    }
}

/// The repository, and the tag or digest if a manifest or blob is asked for.
fn route(url: &Url) -> Option<(&str, Option<&str>)> {
    let path = url.path().strip_prefix("/v2/")?;
    let manifest = path
        .split_once("/manifests/")
        .or(path.split_once("/blobs/"))
        .map(|(name, tag)| (name, Some(tag)));
    manifest.or(path.strip_suffix("/tags/list").map(|name| (name, None)))
}
