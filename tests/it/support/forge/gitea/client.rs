//! HTTP to Gitea: requests passed on from the front, and the person's own.

use std::time::{Duration, Instant};

use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use serde_json::Value;

use crate::support::forge::wire::{Reply, Request};
use crate::support::forge::{RUNTIME, git};

const PATIENCE: Duration = Duration::from_secs(60);

/// Headers about one connection, which a proxy does not pass on.
const HOP_HEADERS: [&str; 5] =
    ["host", "connection", "content-length", "transfer-encoding", "expect"];

pub struct Client {
    http: reqwest::Client,
    upstream: String,
    /// The front's.
    origin: String,
    pub person_token: String,
}

impl Client {
    pub fn new(origin: &str) -> Client {
        let http = reqwest::Client::builder()
            .no_proxy()
            .no_gzip()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE);
        Client {
            http: http.build().expect("an HTTP client"),
            upstream: setting("IMAGEBUMP_TEST_GITEA_URL"),
            origin: origin.to_owned(),
            person_token: setting("IMAGEBUMP_TEST_GITEA_PERSON_TOKEN"),
        }
    }

    /// The person's git remote for a repository.
    pub fn remote(&self, path: &str) -> String {
        git::as_person(&format!("{}/{path}.git", self.upstream), &self.person_token)
    }

    pub fn forward(&self, request: &Request) -> Reply {
        let url = format!("{}{}", self.upstream, request.path_and_query());
        let forwarded = self
            .http
            .request(request.method.clone(), url)
            .headers(without_hops(&request.headers))
            .body(request.body.clone());
        let mut reply = Client::send(forwarded);
        for value in reply.headers.values_mut() {
            *value = self.relocate(value.as_bytes())[..].try_into().expect("a header value");
        }
        if request.path().starts_with("/api/") {
            reply.body = self.relocate(&reply.body);
        }
        reply
    }

    fn send(request: reqwest::RequestBuilder) -> Reply {
        RUNTIME.block_on(async {
            let response = request.send().await.expect("an answer from Gitea");
            Reply {
                status: response.status(),
                headers: without_hops(response.headers()),
                body: response.bytes().await.expect("a whole answer from Gitea"),
            }
        })
    }

    /// Calls the API as the person. Gitea answers 405 while it is still checking a pull request.
    pub fn api(&self, method: Method, route: &str, body: Value) -> Value {
        wait_for(|| {
            let url = format!("{}/api/v1{route}", self.upstream);
            let mut request =
                self.http.request(method.clone(), url).bearer_auth(&self.person_token);
            if !body.is_null() {
                request = request.json(&body);
            }
            let reply = Client::send(request);
            let text = String::from_utf8_lossy(&reply.body);
            match reply.status.as_u16() {
                200..300 => Ok(serde_json::from_str(&text).unwrap_or_default()),
                405 => Err(format!("{method} {route} answers 405 {text}")),
                status => panic!("{method} {route} answered {status} {text}"),
            }
        })
    }

    pub fn get(&self, route: &str) -> Value {
        self.api(Method::GET, route, Value::Null)
    }

    /// Points a URL that Gitea gives out at the front, so that following it is recorded too.
    fn relocate(&self, text: &[u8]) -> Bytes {
        String::from_utf8_lossy(text).replace(&self.upstream, &self.origin).into()
    }
}

pub fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: tests/run starts Gitea and sets it"))
}

/// Repeats `attempt` until it succeeds. Its error says what is still amiss.
pub fn wait_for<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(reason) => assert!(Instant::now() < deadline, "gave up on Gitea: {reason}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn without_hops(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}
