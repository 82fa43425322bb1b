//! The log of exchanges that `tests/conformance` checks against GitHub's OpenAPI description and
//! GraphQL schema.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use crate::support::forge::wire::{Reply, Request};

static LOG: LazyLock<Option<Mutex<File>>> = LazyLock::new(|| {
    let folder = PathBuf::from(std::env::var_os("IMAGEBUMP_TEST_GITHUB_LOG")?);
    fs::create_dir_all(&folder).expect("a folder for the GitHub log");
    let path = folder.join(format!("{}.jsonl", std::process::id()));
    let file = File::options().create(true).append(true).open(path);
    Some(Mutex::new(file.expect("a writable GitHub log")))
});

/// Headers are left out, and with them the token.
pub fn record(route: &str, request: &Request, reply: &Reply) {
    let Some(log) = &*LOG else { return };
    let exchange = json!({
        "method": request.method.as_str(),
        "path": route,
        "query": request.query(),
        "request": read(&request.body),
        "status": reply.status.as_u16(),
        "reply": read(&reply.body),
    });
    let mut log = log.lock().expect("the GitHub log's lock");
    log.write_all(format!("{exchange}\n").as_bytes()).expect("a writable GitHub log");
}

/// Null for no body, and a string for one that is not JSON.
fn read(body: &[u8]) -> Value {
    if body.is_empty() {
        return Value::Null;
    }
    serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
}
