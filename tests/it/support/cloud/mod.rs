//! A stand-in for the identity services of AWS, Google, Azure and GitHub Actions, on one port.
//! Each secret that it takes or gives holds the word `s3cret`.

mod aws;
mod azure;
mod google;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use url::form_urlencoded;

pub use aws::{KEY, ROLE};
pub use google::{POOL_PROVIDER, SERVICE_ACCOUNT};

use super::RUNTIME;
use super::registry::{Registry, reply};

/// The variables that send each request of a cloud login to `host`, and none to a real service.
pub fn endpoints(host: &str) -> Vec<(&'static str, String)> {
    let urls = [
        "AWS_ENDPOINT_URL",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "AZURE_AUTHORITY_HOST",
        "AZURE_POD_IDENTITY_AUTHORITY_HOST",
    ];
    let hosts = ["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, host.to_owned()));
    urls.map(|name| (name, format!("http://{host}"))).into_iter().chain(hosts).collect()
}

#[derive(Clone, Debug)]
pub struct CloudRequest {
    pub method: String,
    pub path: String,
    /// Those of the query and of a form.
    pub parameters: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

struct State {
    host: String,
    /// How long a new token lasts.
    life: SignedDuration,
    /// The logins that a registry accepts, each as `USER:PASSWORD`.
    logins: Vec<String>,
    issued: usize,
    /// What ECR says of an image, by repository and tag.
    images: BTreeMap<(String, String), (String, Timestamp)>,
    /// The names of requests that fail, and their status.
    failures: Vec<(String, u16)>,
    log: Vec<CloudRequest>,
}

#[derive(Clone)]
pub struct Cloud {
    pub host: String,
    state: Arc<Mutex<State>>,
}

impl CloudRequest {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    fn has(&self, parameters: &[(&str, &str)]) -> bool {
        parameters.iter().all(|(name, value)| self.parameter(name) == *value)
    }

    /// The operation at AWS, and elsewhere the path's last part.
    pub fn name(&self) -> &str {
        let target = self.header("x-amz-target").rsplit('.').next().unwrap();
        let last = self.path.trim_end_matches('/').rsplit(['/', ':']).next().unwrap();
        [target, self.parameter("Action"), last].into_iter().find(|it| !it.is_empty()).unwrap_or("")
    }
}

fn json_reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

/// The token that a cluster or a CI job has for an audience.
pub fn oidc_token(audience: &str) -> String {
    format!("s3cret-oidc+{audience}")
}

impl State {
    fn end(&self) -> Timestamp {
        Timestamp::from_second((Timestamp::now() + self.life).as_second()).unwrap()
    }

    /// A new password for a registry. `middle` goes where a JWT has its claims.
    fn issue(&mut self, user: &str, middle: &str) -> String {
        self.issued += 1;
        let password = format!("s3cret.{middle}.{}", self.issued);
        self.logins.push(format!("{user}:{password}"));
        password
    }

    fn answer(&mut self, request: CloudRequest) -> Response {
        self.log.push(request.clone());
        if let Some((_, status)) = self.failures.iter().find(|(name, _)| name == request.name()) {
            let echo = format!("refused {:?} {}", request.headers.values(), request.body);
            let headers = [("retry-after", "0"), ("location", "/elsewhere")];
            let body = json!({"error": {"message": echo}}).to_string();
            return reply(*status, &headers, &body);
        }
        if request.path == "/idtoken" {
            let token = json!({"value": oidc_token(request.parameter("audience"))});
            let is_job = request.header("authorization") == "Bearer s3cret-job"
                && request.parameter("api-version") == "2.0";
            return if is_job { json_reply(200, token) } else { reply(401, &[], "") };
        }
        aws::answer(self, &request)
            .or_else(|| google::answer(self, &request))
            .or_else(|| azure::answer(self, &request))
            .unwrap_or_else(|| reply(404, &[], ""))
    }
}

impl Cloud {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let state = State {
            host: host.clone(),
            life: SignedDuration::from_hours(1),
            logins: Vec::new(),
            issued: 0,
            images: BTreeMap::new(),
            failures: Vec::new(),
            log: Vec::new(),
        };
        let cloud = Self { host, state: Arc::new(Mutex::new(state)) };
        let server = cloud.clone();
        let routes = Router::new().fallback(move |request| server.clone().serve(request));
        RUNTIME.spawn(super::serve(listener, routes));
        cloud
    }

    /// Makes `registry` want this cloud's logins: by Basic for `aws`, as ECR does, or else for a token.
    pub fn guard(&self, registry: &Registry, provider: &str) {
        let host = &registry.host;
        let challenge = match provider {
            "aws" => r#"Basic realm="ecr",service="ecr.amazonaws.com""#.to_owned(),
            _ => format!(r#"Bearer realm="http://{host}/token",service="{host}""#),
        };
        self.guard_by(registry, challenge);
    }

    /// The same, with this `WWW-Authenticate`.
    pub fn guard_by(&self, registry: &Registry, challenge: String) {
        let (cloud, host) = (self.clone(), registry.host.clone());
        registry.quirk(move |asked| {
            let mut state = cloud.state();
            if asked.is("/oauth2/exchange") {
                let kind = ("content-type".into(), "application/x-www-form-urlencoded".into());
                let headers = [("host".into(), host.clone()), kind].into();
                return Some(state.answer(parse(
                    &asked.method,
                    "/oauth2/exchange",
                    headers,
                    &asked.body,
                )));
            }
            let (scheme, login) = asked.authorization.split_once(' ').unwrap_or_default();
            let is_known = state.logins.iter().any(|known| BASE64_STANDARD.encode(known) == login);
            match asked.is("/token") {
                true if is_known => Some(json_reply(200, json!({"token": login}))),
                false if is_known && challenge.starts_with(scheme) => None,
                _ => Some(reply(401, &[("www-authenticate", &challenge)], "")),
            }
        });
    }

    /// Has registries accept a login that this cloud did not issue.
    pub fn accept(&self, user: &str, password: &str) {
        self.state().logins.push(format!("{user}:{password}"));
    }

    /// The logins that registries accept, each as `USER:PASSWORD`.
    pub fn logins(&self) -> Vec<String> {
        self.state().logins.clone()
    }

    pub fn revoke_all(&self) {
        self.state().logins.clear();
    }

    pub fn set_token_life(&self, life: SignedDuration) {
        self.state().life = life;
    }

    /// Has ECR's API describe a tag.
    pub fn describe(&self, repository: &str, tag: &str, digest: &str, pushed: Timestamp) {
        self.state().images.insert((repository.into(), tag.into()), (digest.into(), pushed));
    }

    /// Answers the requests of this [`CloudRequest::name`] with a status, and with all that they sent.
    pub fn fail(&self, name: &str, status: u16) {
        self.state().failures.push((name.to_owned(), status));
    }

    pub fn heal(&self) {
        self.state().failures.clear();
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<CloudRequest> {
        std::mem::take(&mut self.state().log)
    }

    /// The same, by name.
    pub fn take_names(&self) -> Vec<String> {
        self.take_requests().iter().map(|request| request.name().to_owned()).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn serve(self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter();
        let headers =
            headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
        let headers = headers.collect();
        let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
        let (target, body) = (head.uri.to_string(), str::from_utf8(&body).unwrap());
        self.state().answer(parse(head.method.as_str(), &target, headers, body))
    }
}

fn parse(
    method: &str,
    target: &str,
    headers: BTreeMap<String, String>,
    body: &str,
) -> CloudRequest {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_form = headers.get("content-type").is_some_and(|kind| kind.contains("urlencoded"));
    let parts = [query, if is_form { body } else { "" }];
    let parameters =
        parts.iter().flat_map(|part| form_urlencoded::parse(part.as_bytes()).into_owned());
    let (method, path, body) = (method.to_owned(), path.to_owned(), body.to_owned());
    CloudRequest { method, path, parameters: parameters.collect(), headers, body }
}
