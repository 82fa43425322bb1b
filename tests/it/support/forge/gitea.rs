//! A repository on the real Gitea that `tests/run` starts: a reverse proxy, and the person's API calls.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, SystemTime};

use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use serde_json::{Value, json};

use super::git::{self, Git, Refs};
use super::wire::{Reply, Request};
use super::{Access, Backend, MergeStyle, Proposal, Pull, RUNTIME, State};

const PATIENCE: Duration = Duration::from_secs(60);

/// Headers about one connection, which a proxy does not pass on.
const HOP_HEADERS: [&str; 5] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "expect",
];

pub struct Gitea {
    client: reqwest::Client,
    upstream: String,
    origin: String,
    organization: String,
    bot_token: String,
    person_token: String,
    git: Git,
    fork: OnceLock<String>,
}

impl Gitea {
    /// Makes an organization that the person owns, with one repository that the bot may write to.
    pub fn create(origin: &str, folder: &Path) -> Gitea {
        let client = reqwest::Client::builder()
            .no_proxy()
            .no_gzip()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE);
        let gitea = Gitea {
            client: client.build().expect("an HTTP client"),
            upstream: setting("IMAGEBUMP_TEST_GITEA_URL"),
            origin: origin.to_owned(),
            organization: unused_name(),
            bot_token: setting("IMAGEBUMP_TEST_GITEA_BOT_TOKEN"),
            person_token: setting("IMAGEBUMP_TEST_GITEA_PERSON_TOKEN"),
            git: Git::at(folder),
            fork: OnceLock::new(),
        };
        let organization = &gitea.organization;
        gitea.api(Method::POST, "/orgs", json!({"username": organization}));
        let repository = json!({"name": "fleet", "private": true, "default_branch": "main"});
        gitea.api(
            Method::POST,
            &format!("/orgs/{organization}/repos"),
            repository,
        );
        gitea.api(
            Method::PUT,
            &gitea.route("/collaborators/bot"),
            json!({"permission": "write"}),
        );
        gitea
    }

    fn path(&self) -> String {
        format!("{}/fleet", self.organization)
    }

    fn route(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.path())
    }

    fn remote(&self, path: &str) -> String {
        git::as_person(&format!("{}/{path}.git", self.upstream), &self.person_token)
    }

    fn refs(&self) -> Refs {
        self.git.refs(&self.remote(&self.path()))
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
    fn api(&self, method: Method, route: &str, body: Value) -> Value {
        wait_for(|| {
            let url = format!("{}/api/v1{route}", self.upstream);
            let mut request = self
                .client
                .request(method.clone(), url)
                .bearer_auth(&self.person_token);
            if !body.is_null() {
                request = request.json(&body);
            }
            let reply = Gitea::send(request);
            let text = String::from_utf8_lossy(&reply.body);
            match reply.status.as_u16() {
                200..300 => Ok(serde_json::from_str(&text).unwrap_or_default()),
                405 => Err(format!("{method} {route} answers 405 {text}")),
                status => panic!("{method} {route} answered {status} {text}"),
            }
        })
    }

    fn get(&self, route: &str) -> Value {
        self.api(Method::GET, route, Value::Null)
    }

    fn patch(&self, number: u64, change: Value) {
        self.api(
            Method::PATCH,
            &self.route(&format!("/pulls/{number}")),
            change,
        );
    }

    fn propose(&self, head: &str, proposal: &Proposal) -> u64 {
        let Proposal {
            base, title, body, ..
        } = proposal;
        let fields = json!({"head": head, "base": base, "title": title, "body": body});
        number(&self.api(Method::POST, &self.route("/pulls"), fields))
    }

    fn list(&self) -> Vec<Value> {
        const LIMIT: usize = 50;
        let mut pulls = Vec::new();
        for page in 1.. {
            let route = self.route(&format!(
                "/pulls?state=all&sort=oldest&limit={LIMIT}&page={page}"
            ));
            let found: Vec<Value> = serde_json::from_value(self.get(&route)).expect("a list");
            let is_last = found.len() < LIMIT;
            pulls.extend(found);
            if is_last {
                break;
            }
        }
        pulls.sort_by_key(number);
        pulls
    }

    /// All pull requests, once Gitea's queues have caught up with the pushes.
    fn settled_list(&self) -> Vec<Value> {
        wait_for(|| {
            let refs = self.refs();
            if refs.is_empty() {
                return Ok(Vec::new());
            }
            if self.get(&self.route(""))["empty"] == true {
                return Err("the repository counts as empty".to_owned());
            }
            let pulls = self.list();
            match pulls.iter().find(|pull| trails_its_branch(pull, &refs)) {
                Some(pull) => Err(format!("pull request {} trails its branch", number(pull))),
                None => Ok(pulls),
            }
        })
    }

    /// Points a URL that Gitea gives out at the front, so that following it is recorded too.
    fn relocate(&self, text: &[u8]) -> Bytes {
        String::from_utf8_lossy(text)
            .replace(&self.upstream, &self.origin)
            .into()
    }
}

impl Backend for Gitea {
    fn access(&self) -> Access {
        Access {
            path: self.path(),
            bot_token: self.bot_token.clone(),
            person_token: self.person_token.clone(),
        }
    }

    fn serve(&self, request: &Request) -> Reply {
        let url = format!("{}{}", self.upstream, request.path_and_query());
        let forwarded = self.client.request(request.method.clone(), url);
        let forwarded = forwarded.headers(without_hops(&request.headers));
        let mut reply = Gitea::send(forwarded.body(request.body.clone()));
        for value in reply.headers.values_mut() {
            *value = self.relocate(value.as_bytes())[..]
                .try_into()
                .expect("a header value");
        }
        if request.path().starts_with("/api/") {
            reply.body = self.relocate(&reply.body);
        }
        reply
    }

    fn pulls(&self) -> Vec<Pull> {
        self.settled_list().iter().map(read_pull).collect()
    }

    fn merge(&self, number: u64, style: MergeStyle, delete_branch: bool) {
        self.settle();
        let style = match style {
            MergeStyle::Merge => "merge",
            MergeStyle::Squash => "squash",
            MergeStyle::Rebase => "rebase",
        };
        let route = self.route(&format!("/pulls/{number}"));
        let fields = json!({"Do": style, "delete_branch_after_merge": delete_branch});
        self.api(Method::POST, &format!("{route}/merge"), fields);
        wait_for(|| {
            let pull = read_pull(&self.get(&route));
            if pull.state != State::Merged {
                Err(format!("pull request {number} is not merged"))
            } else if delete_branch
                && self
                    .refs()
                    .contains_key(&format!("refs/heads/{}", pull.head))
            {
                Err(format!("{} is not deleted", pull.head))
            } else {
                Ok(())
            }
        });
    }

    fn close(&self, number: u64) {
        self.settle();
        self.patch(number, json!({"state": "closed"}));
    }

    fn edit(&self, number: u64, title: Option<&str>, body: Option<&str>) {
        self.patch(number, json!({"title": title, "body": body}));
    }

    fn retarget(&self, number: u64, base: &str) {
        self.settle();
        self.patch(number, json!({"base": base}));
    }

    fn open(&self, proposal: &Proposal) -> u64 {
        self.settle();
        self.propose(proposal.head, proposal)
    }

    fn open_from_fork(&self, proposal: &Proposal) -> u64 {
        self.settle();
        let fork = self.fork.get_or_init(|| {
            let fork = self.api(
                Method::POST,
                &self.route("/forks"),
                json!({"name": self.organization}),
            );
            text(&fork["full_name"])
        });
        self.git
            .in_clone(&self.remote(&self.path()), proposal.base, |clone| {
                let refspec = format!(
                    "+{}:refs/heads/{}",
                    clone.commit_fork_change(),
                    proposal.head
                );
                clone.run(&["push", "--quiet", &self.remote(fork), &refspec]);
            });
        self.propose(&format!("person:{}", proposal.head), proposal)
    }

    fn settle(&self) {
        self.settled_list();
    }
}

fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: tests/run starts Gitea and sets it"))
}

/// A name that no other test has, in this process or another that shares the server.
fn unused_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .expect("a clock after 1970")
        .as_secs();
    format!(
        "acme-{now:x}-{}-{}",
        std::process::id(),
        NEXT.fetch_add(1, Ordering::Relaxed)
    )
}

/// Repeats `attempt` until it succeeds. Its error says what is still amiss.
fn wait_for<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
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

fn trails_its_branch(pull: &Value, refs: &Refs) -> bool {
    if pull["state"] != "open" || pull["head"]["repo_id"] != pull["base"]["repo_id"] {
        return false;
    }
    let tip = refs.get(&format!("refs/heads/{}", text(&pull["head"]["label"])));
    let mirrored = refs.get(&format!("refs/pull/{}/head", number(pull)));
    tip != mirrored || tip != Some(&text(&pull["head"]["sha"]))
}

fn read_pull(pull: &Value) -> Pull {
    let state = match (pull["merged"] == true, pull["state"] == "open") {
        (true, _) => State::Merged,
        (false, true) => State::Open,
        (false, false) => State::Closed,
    };
    Pull {
        number: number(pull),
        state,
        title: text(&pull["title"]),
        body: text(&pull["body"]),
        head: text(&pull["head"]["label"]),
        base: text(&pull["base"]["label"]),
        by_bot: pull["user"]["login"] == "bot",
    }
}

fn number(pull: &Value) -> u64 {
    pull["number"].as_u64().expect("a pull request's number")
}

fn text(value: &Value) -> String {
    value.as_str().expect("a string from Gitea").to_owned()
}
