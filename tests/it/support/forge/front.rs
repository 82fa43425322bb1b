//! The HTTP server before every forge. It records the bot's writes, and injects faults and races.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::State;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::meddle::{Attempt, Meddler};
use super::wire::{Reply, Request};
use super::{App, Backend, RUNTIME};

type Hook = Box<dyn FnOnce() + Send>;

/// A free loopback port, and its origin.
pub fn listen() -> (TcpListener, String) {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a loopback port");
    let origin = format!("http://{}", listener.local_addr().expect("a bound address"));
    (listener, origin)
}

pub struct Front {
    pub origin: String,
    gate: Arc<Gate>,
    server: JoinHandle<()>,
}

impl Front {
    pub fn start(listener: TcpListener, origin: String, backend: Arc<dyn Backend>) -> Front {
        let gate = Arc::new(Gate {
            bot_token: backend.access().bot_token,
            backend,
            script: Mutex::default(),
        });
        let router = Router::new().fallback(receive).with_state(gate.clone());
        let server = RUNTIME.spawn(crate::support::serve(listener, router));
        Front { origin, gate, server }
    }

    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.gate.script().writes)
    }

    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.gate.script().requests)
    }

    pub fn fail(&self, method: &str, path_contains: &str, status: u16) {
        let pattern = Pattern::new(method, path_contains);
        self.gate.script().faults.push((pattern, status));
    }

    pub fn after_write(&self, n: usize, hook: Hook) {
        let script = &mut self.gate.script();
        script.after_write = Some((script.writes.len() + n, hook));
    }

    pub fn heal(&self) {
        let mut script = self.gate.script();
        script.faults.clear();
        script.meddlers.clear();
    }

    pub fn meddle(&self, method: &str, path_contains: &str, meddler: Meddler) {
        self.gate.script().meddlers.push((Pattern::new(method, path_contains), meddler));
    }

    pub fn before_next(&self, method: &str, path_contains: &str, hook: Hook) {
        let pattern = Pattern::new(method, path_contains);
        self.gate.script().hooks.push((pattern, hook));
    }
}

impl Drop for Front {
    /// The bot sees a panic on a server thread as a 500 and may recover; the test must not.
    fn drop(&mut self) {
        self.server.abort();
        let panics = std::mem::take(&mut self.gate.script().panics);
        assert!(
            panics.is_empty() || std::thread::panicking(),
            "a hook or the forge panicked: {panics:#?}"
        );
    }
}

struct Pattern {
    method: Method,
    path_contains: String,
}

impl Pattern {
    fn new(method: &str, path_contains: &str) -> Pattern {
        Pattern {
            method: method.parse().expect("an HTTP method"),
            path_contains: path_contains.to_owned(),
        }
    }

    fn matches(&self, request: &Request) -> bool {
        request.method == self.method && request.path_and_query().contains(&self.path_contains)
    }
}

#[derive(Default)]
struct Script {
    requests: Vec<String>,
    writes: Vec<String>,
    faults: Vec<(Pattern, u16)>,
    meddlers: Vec<(Pattern, Meddler)>,
    hooks: Vec<(Pattern, Hook)>,
    after_write: Option<(usize, Hook)>,
    panics: Vec<String>,
}

struct Gate {
    backend: Arc<dyn Backend>,
    bot_token: String,
    script: Mutex<Script>,
}

impl Gate {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().expect("the script's lock")
    }

    fn answer(&self, request: &Request) -> Reply {
        let pass = || {
            let reply = self.pass(request);
            self.take_due_hook().into_iter().for_each(|hook| hook());
            reply
        };
        catch_unwind(AssertUnwindSafe(pass)).unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str);
            let cause = cause.or(panic.downcast_ref().copied()).unwrap_or("unknown cause");
            let report = format!("{} {}: {cause}", request.method, request.uri);
            self.script().panics.push(report.clone());
            Reply::new(500, report)
        })
    }

    fn pass(&self, request: &Request) -> Reply {
        let token = request.authorization("bearer").map(str::to_owned).or(request.basic_password());
        let is_minted = token.is_some_and(|token| token.starts_with(App::TOKEN_PREFIX));
        if !request.carries(&self.bot_token) && !is_minted {
            return self.backend.serve(request);
        }
        self.script().requests.push(request.uri.path().to_owned());
        if let Some(hook) = self.take_hook(request) {
            hook();
        }
        let (writes, fault) = (writes_in(request), self.fault(request));
        if fault.is_none() || !self.script().writes.ends_with(&writes) {
            self.script().writes.extend(writes);
        }
        let injected = |status| Reply::json(status, &json!({"message": "injected fault"}));
        match fault {
            Some(status @ 500..) => injected(status).with("retry-after", "0"),
            Some(status) => injected(status),
            None => self.meddled(request).unwrap_or_else(|| self.backend.serve(request)),
        }
    }

    fn meddled(&self, request: &Request) -> Option<Reply> {
        let matching = |(pattern, meddler): &(Pattern, Meddler)| {
            pattern.matches(request).then(|| meddler.clone())
        };
        let meddlers: Vec<_> = self.script().meddlers.iter().filter_map(matching).collect();
        let attempt = Attempt { request, serve: &|| self.backend.serve(request) };
        meddlers.iter().find_map(|meddler| meddler(&attempt))
    }

    fn take_due_hook(&self) -> Option<Hook> {
        let Script { after_write, writes, .. } = &mut *self.script();
        after_write.take_if(|(n, _)| *n <= writes.len()).map(|(_, hook)| hook)
    }

    fn take_hook(&self, request: &Request) -> Option<Hook> {
        let hooks = &mut self.script().hooks;
        let index = hooks.iter().position(|(pattern, _)| pattern.matches(request))?;
        Some(hooks.remove(index).1)
    }

    fn fault(&self, request: &Request) -> Option<u16> {
        let faults = &self.script().faults;
        let found = faults.iter().find(|(pattern, _)| pattern.matches(request));
        found.map(|(_, status)| *status)
    }
}

async fn receive(State(gate): State<Arc<Gate>>, request: axum::extract::Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return axum::http::StatusCode::BAD_REQUEST.into_response();
    };
    let request = Request { method: parts.method, uri: parts.uri, headers: parts.headers, body };
    let reply = tokio::task::spawn_blocking(move || gate.answer(&request));
    let reply = reply.await.expect("panics are caught");
    reply.deliver().await
}

fn writes_in(request: &Request) -> Vec<String> {
    let path = request.path();
    if request.method.is_safe() || path.ends_with("/git-upload-pack") || is_graphql_query(request) {
        Vec::new()
    } else if path.ends_with("/git-receive-pack") {
        ref_commands(&request.body)
    } else if path.ends_with("/graphql") {
        let enqueues = String::from_utf8_lossy(&request.body).contains("enqueuePullRequest");
        vec![format!("POST {path}#{}", if enqueues { "enqueue" } else { "cancel" })]
    } else {
        vec![format!("{} {path}", request.method)]
    }
}

fn is_graphql_query(request: &Request) -> bool {
    request.path().ends_with("/graphql")
        && serde_json::from_slice::<Value>(&request.body).is_ok_and(|body| {
            let document = body["query"].as_str().unwrap_or_default();
            !document.trim_start().starts_with("mutation")
        })
}

/// A push starts with `OLD NEW REF` packets, after any `shallow ID` ones. Git never compresses it.
fn ref_commands(mut body: &[u8]) -> Vec<String> {
    let mut commands = Vec::new();
    while let Some((packet, rest)) = split_packet(body) {
        body = rest;
        let line = String::from_utf8_lossy(packet);
        let command = line.split('\0').next().unwrap_or_default();
        if let [_, new, name] = command.split_whitespace().collect::<Vec<_>>()[..] {
            let deletes = new.bytes().all(|digit| digit == b'0');
            commands.push(format!("{} {name}", if deletes { "delete" } else { "push" }));
        }
    }
    commands
}

/// The first pkt-line's payload and what follows it; nothing at a flush packet.
fn split_packet(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = usize::from_str_radix(str::from_utf8(bytes.get(..4)?).ok()?, 16).ok()?;
    Some((bytes.get(4..length)?, bytes.get(length..)?))
}
