//! Git's smart HTTP protocol, through `git upload-pack` and `git receive-pack`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::Mutex;

use flate2::read::GzDecoder;

use super::{SIBLING, Site};
use crate::support::forge::Git;
use crate::support::forge::wire::{Reply, Request};

const SERVICES: [&str; 3] = ["/info/refs", "/git-upload-pack", "/git-receive-pack"];

/// The repository and the service that a path names, if it is a git path.
pub fn split(path: &str) -> Option<(&str, &'static str)> {
    SERVICES.into_iter().find_map(|service| {
        let repository = path.strip_prefix('/')?.strip_suffix(service)?;
        Some((repository.strip_suffix(".git").unwrap_or(repository), service))
    })
}

pub fn serve(site: &mut Site, request: &Request, path: &str, service: &str) -> Reply {
    if request.basic_password().and_then(|token| site.account(&token)).is_none() {
        return Reply::new(401, "Basic authentication with a token is required.\n")
            .with("content-type", "text/plain")
            .with("www-authenticate", "Basic realm=\"stand-in\"");
    }
    let pushes = request.path_and_query().ends_with("git-receive-pack");
    let minted = request.basic_password().and_then(|token| site.app.token(&token));
    if minted.is_some_and(|minted| !minted.allows_git(path, pushes)) {
        return Reply::new(403, "Write access to repository not granted.\n")
            .with("content-type", "text/plain");
    }
    let sibling = site.sibling();
    let git = if path == SIBLING || super::sweep::is_idle(path) {
        &sibling
    } else {
        site.repository.git()
    };
    let program = if pushes { "receive-pack" } else { "upload-pack" };
    let (body, kind) = match service {
        "/info/refs" => (advertise(git, program, request), "advertisement"),
        _ => (run(git, &[program], request), "result"),
    };
    if service == "/git-receive-pack" {
        site.repository.follow_branches();
    }
    Reply::new(200, body).with("content-type", &format!("application/x-git-{program}-{kind}"))
}

fn advertise(git: &Git, program: &str, request: &Request) -> Vec<u8> {
    let line = format!("# service=git-{program}\n");
    let heading = format!("{:04x}{line}0000", line.len() + 4);
    let ask = || run(git, &[program, "--advertise-refs"], request);
    // Version 2 greets with the capabilities alone, which only the repository's settings change.
    if program != "upload-pack" || request.header("git-protocol") != Some("version=2") {
        return [heading.into_bytes(), ask()].concat();
    }
    static GREETINGS: Mutex<BTreeMap<Vec<u8>, Vec<u8>>> = Mutex::new(BTreeMap::new());
    let settings = fs::read(git.folder().join("config")).expect("a repository's config");
    let greeting = GREETINGS.lock().unwrap().entry(settings).or_insert_with(ask).clone();
    [heading.into_bytes(), greeting].concat()
}

fn run(git: &Git, args: &[&str], request: &Request) -> Vec<u8> {
    let mut input = request.body.to_vec();
    if request.header("content-encoding") == Some("gzip") {
        input.clear();
        GzDecoder::new(&request.body[..]).read_to_end(&mut input).expect("a gzipped body");
    }
    let mut child = git
        .command()
        .args(args)
        .args(["--stateless-rpc", "."])
        .env("GIT_PROTOCOL", request.header("git-protocol").unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("git on PATH");
    let mut stdin = child.stdin.take().expect("a pipe");
    std::thread::scope(|scope| {
        // If git refuses the request it stops reading it; its reply says why.
        scope.spawn(move || stdin.write_all(&input));
        child.wait_with_output().expect("git's output").stdout
    })
}
