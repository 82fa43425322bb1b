//! A repository on the real Gitea that `tests/run` starts.

mod client;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::SystemTime;

use axum::http::Method;
use serde_json::{Value, json};

use super::git::{Git, Refs};
use super::wire::{Reply, Request};
use super::{Access, Backend, MergeStyle, Proposal, Pull, Rule, Source, State};
pub use client::wait_for;
use client::{Client, setting};

pub struct Gitea {
    client: Client,
    organization: String,
    bot_token: String,
    git: Git,
    fork: OnceLock<String>,
    /// Gitea has taken in the first push.
    is_filled: AtomicBool,
}

impl Gitea {
    /// Makes an organization that the person owns, with one repository that the bot may write to.
    pub fn create(origin: &str, folder: &Path) -> Gitea {
        let gitea = Gitea {
            client: Client::new(origin),
            organization: unused_name(),
            bot_token: setting("IMAGEBUMP_TEST_GITEA_BOT_TOKEN"),
            git: Git::at(folder),
            fork: OnceLock::new(),
            is_filled: AtomicBool::new(false),
        };
        let organization = &gitea.organization;
        gitea.client.api(Method::POST, "/orgs", json!({"username": organization}));
        let repository = json!({"name": "fleet", "private": true, "default_branch": "main"});
        gitea.client.api(Method::POST, &format!("/orgs/{organization}/repos"), repository);
        gitea.client.api(
            Method::PUT,
            &gitea.route("/collaborators/bot"),
            json!({"permission": "write"}),
        );
        gitea
    }

    pub fn call(&self, method: &str, route: &str, body: Value) -> Value {
        let route = route.replace("{owner}", &self.organization);
        self.client.api(method.parse().expect("an HTTP method"), &route, body)
    }

    fn path(&self) -> String {
        format!("{}/fleet", self.organization)
    }

    fn route(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.path())
    }

    /// Where Gitea keeps the repository.
    pub fn folder(&self) -> PathBuf {
        Path::new(&setting("IMAGEBUMP_TEST_GITEA_REPOSITORIES")).join(self.path() + ".git")
    }

    fn refs(&self) -> Refs {
        Git::at(&self.folder()).refs()
    }

    fn patch(&self, number: u64, change: Value) {
        self.client.api(Method::PATCH, &self.route(&format!("/pulls/{number}")), change);
    }

    fn propose(&self, head: &str, proposal: &Proposal) -> u64 {
        let Proposal { base, title, body, .. } = proposal;
        let fields = json!({"head": head, "base": base, "title": title, "body": body});
        number(&self.client.api(Method::POST, &self.route("/pulls"), fields))
    }

    fn list(&self) -> Vec<Value> {
        const LIMIT: usize = 50;
        let mut pulls = Vec::new();
        for page in 1.. {
            let route =
                self.route(&format!("/pulls?state=all&sort=oldest&limit={LIMIT}&page={page}"));
            let found: Vec<Value> =
                serde_json::from_value(self.client.get(&route)).expect("a list");
            let is_last = found.len() < LIMIT;
            pulls.extend(found);
            if is_last {
                break;
            }
        }
        pulls.sort_by_key(number);
        pulls
    }

    fn counts_as_empty(&self) -> bool {
        let is_empty = !self.is_filled.load(Ordering::Relaxed)
            && self.client.get(&self.route(""))["empty"] == true;
        self.is_filled.fetch_or(!is_empty, Ordering::Relaxed);
        is_empty
    }

    /// All pull requests, once Gitea's queues have caught up with the pushes.
    fn settled_list(&self) -> Vec<Value> {
        wait_for(|| {
            let refs = self.refs();
            if refs.is_empty() {
                return Ok(Vec::new());
            }
            if self.counts_as_empty() {
                return Err("the repository counts as empty".to_owned());
            }
            let pulls = self.list();
            match pulls.iter().find(|pull| trails_its_branch(pull, &refs)) {
                Some(pull) => Err(format!("pull request {} trails its branch", number(pull))),
                None => Ok(pulls),
            }
        })
    }
}

impl Backend for Gitea {
    fn gitea(&self) -> Option<&Gitea> {
        Some(self)
    }

    fn access(&self) -> Access {
        Access {
            path: self.path(),
            bot_token: self.bot_token.clone(),
            person_token: self.client.person_token.clone(),
        }
    }

    fn serve(&self, request: &Request) -> Reply {
        let reply = self.client.forward(request);
        // Pull request routes answer 404 until a queue has taken in a repository's first push.
        if request.path().ends_with("/git-receive-pack") && self.counts_as_empty() {
            self.settle();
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
            MergeStyle::FastForward => "fast-forward-only",
        };
        let route = self.route(&format!("/pulls/{number}"));
        let fields = json!({"Do": style, "delete_branch_after_merge": delete_branch});
        self.client.api(Method::POST, &format!("{route}/merge"), fields);
        wait_for(|| {
            let pull = read_pull(&self.client.get(&route));
            if pull.state != State::Merged {
                Err(format!("pull request {number} is not merged"))
            } else if delete_branch
                && self.refs().contains_key(&format!("refs/heads/{}", pull.head))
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
            let fork = self.client.api(
                Method::POST,
                &self.route("/forks"),
                json!({"name": self.organization}),
            );
            text(&fork["full_name"])
        });
        self.git.in_clone(&self.client.remote(&self.path()), proposal.base, |clone| {
            let refspec = format!("+{}:refs/heads/{}", clone.commit_fork_change(), proposal.head);
            clone.run(&["push", "--quiet", &self.client.remote(fork), &refspec]);
        });
        self.propose(&format!("person:{}", proposal.head), proposal)
    }

    fn enforce(&self, rule: Rule) {
        self.settle();
        let protect = |signed: bool| {
            let fields = json!({"rule_name": "imagebump/*", "enable_push": signed, "require_signed_commits": signed});
            self.client.api(Method::POST, &self.route("/branch_protections"), fields)
        };
        match rule {
            Rule::Protected => protect(false),
            Rule::SignedCommits => protect(true),
            Rule::Archived => {
                self.client.api(Method::PATCH, &self.route(""), json!({"archived": true}))
            }
        };
    }

    fn add_source(&self, source: &mut Source, messages: &[&str]) {
        let (route, name) = (format!("/repos/{}", source.path), source.path.rsplit('/').next());
        let post = |route: String, fields| self.client.api(Method::POST, &route, fields);
        let fields = json!({"name": name, "private": !source.is_public, "default_branch": "main"});
        post(format!("/orgs/{}/repos", self.organization), fields);
        // With write access the bot is shown drafts.
        let access = json!({"permission": "write"});
        self.client.api(Method::PUT, &format!("{route}/collaborators/bot"), access);
        let folder = tempfile::tempdir().expect("a temporary folder");
        let git = Git::at(folder.path());
        git.run(&["init", "--quiet", "--initial-branch=main"]);
        for message in messages {
            git.run(&["commit", "--quiet", "--allow-empty", "--message", message]);
            source.commits.push((git.run(&["rev-parse", "HEAD"]), (*message).to_owned()));
        }
        git.run(&["push", "--quiet", &self.client.remote(&source.path), "main"]);
        let is_filled = || self.client.get(&route)["empty"] == false;
        wait_for(|| is_filled().then_some(()).ok_or("the source counts as empty".to_owned()));
        for release in &source.releases {
            let fields = json!({
                "tag_name": release.tag, "name": release.tag, "body": release.text,
                "draft": release.is_draft, "target_commitish": "main",
            });
            post(format!("{route}/releases"), fields);
        }
    }

    fn add_deploy_key(&self, public_key: &str) -> Option<String> {
        let fields = json!({"title": "bot", "key": public_key, "read_only": false});
        self.client.api(Method::POST, &self.route("/keys"), fields);
        Some(text(&self.client.get(&self.route(""))["ssh_url"]))
    }

    fn settle(&self) {
        self.settled_list();
    }
}

/// A name that no other test has, in this process or another that shares the server.
fn unused_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs();
    format!("acme-{now:x}-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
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
