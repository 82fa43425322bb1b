//! The real `gh` and `glab` drive the stand-ins, so that these hold more than our own beliefs.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::forge::{Forge, Kind, MergeStyle, State};

/// A forge with the branches `one`, `two` and `three`, and a clone in which its client runs.
struct Session {
    forge: Forge,
    home: TempDir,
    program: OsString,
    settings: Vec<(&'static str, String)>,
    /// The proxy for every host but loopback. Nothing may arrive here.
    outside: TcpListener,
}

impl Session {
    fn gh() -> Session {
        let mut session = Session::start(Kind::GitHub, "IMAGEBUMP_TEST_GH");
        session.settings.extend([
            ("GH_HOST", session.host()),
            ("GH_ENTERPRISE_TOKEN", session.forge.token()),
            ("GH_NO_UPDATE_NOTIFIER", "1".to_owned()),
            ("GH_TELEMETRY", "false".to_owned()),
        ]);
        session
    }

    fn glab() -> Session {
        let mut session = Session::start(Kind::GitLab, "IMAGEBUMP_TEST_GLAB");
        session.settings.extend([
            ("GITLAB_HOST", session.host()),
            ("GITLAB_TOKEN", session.forge.token()),
            ("API_PROTOCOL", "http".to_owned()),
            ("GLAB_CHECK_UPDATE", "false".to_owned()),
            ("GLAB_SEND_TELEMETRY", "false".to_owned()),
        ]);
        session
    }

    fn start(kind: Kind, variable: &str) -> Session {
        let program = std::env::var_os(variable)
            .unwrap_or_else(|| panic!("{variable} is not set: `tests/run --clients` sets it"));
        let outside = TcpListener::bind("127.0.0.1:0").unwrap();
        outside.set_nonblocking(true).unwrap();
        let proxy = format!("http://{}", outside.local_addr().unwrap());
        let session = Session {
            forge: Forge::start(kind),
            home: TempDir::new().unwrap(),
            program,
            settings: vec![("HTTP_PROXY", proxy.clone()), ("HTTPS_PROXY", proxy)],
            outside,
        };
        session.git("init --initial-branch=main");
        session.git(&format!("remote add origin {}", session.forge.repo_url()));
        session.git("commit --allow-empty --message Start");
        for branch in ["one", "two", "three"] {
            session.git(&format!("switch --create {branch} main"));
            session.git(&format!("commit --allow-empty --message {branch}"));
        }
        session.git(&format!("push --all {}", session.forge.person_remote()));
        session
    }

    fn host(&self) -> String {
        self.forge.api_url().split('/').nth(2).unwrap().to_owned()
    }

    fn isolated(&self, mut command: Command) -> Command {
        command
            .current_dir(self.home.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home.path())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    fn git(&self, line: &str) {
        let mut git = self.isolated(Command::new("git"));
        git.args(["-c", "user.name=person", "-c", "user.email=person@example.com"]);
        let output = git.args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "git {line}: {output:?}");
    }

    /// Runs the client. Spaces alone separate its arguments.
    fn run(&self, line: &str) -> Output {
        let mut client = self.isolated(Command::new(&self.program));
        let output = client.envs(self.settings.clone()).args(line.split(' ')).output().unwrap();
        let visitor = self.outside.accept().map_err(|error| error.kind());
        assert_eq!(visitor.err(), Some(ErrorKind::WouldBlock), "{line} tried another host");
        output
    }

    fn succeeds(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails_with(&self, line: &str, words: &str) {
        let output = self.run(line);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        // glab wraps its errors.
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(!output.status.success() && said.contains(words), "{line}: {said}");
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeeds(line)).unwrap()
    }

    /// One field of every item in the lists that the client prints.
    fn numbers(&self, line: &str, field: &str) -> Vec<u64> {
        let printed = self.succeeds(line);
        let pages = serde_json::Deserializer::from_str(&printed).into_iter::<Vec<Value>>();
        pages.flat_map(Result::unwrap).map(|item| item[field].as_u64().unwrap()).collect()
    }

    /// Leaves number 1 merged, 2 closed, 3 open, and 4 open from a fork's branch `three`.
    fn fill(&self) {
        for branch in ["one", "two", "three"] {
            self.forge.open(branch, "main", branch, "");
        }
        self.forge.open_from_fork("three", "main", "fork", "");
        self.forge.merge(1, MergeStyle::Squash, true);
        self.forge.close(2);
    }
}

#[test]
#[ignore = "needs gh: tests/run --clients"]
fn gh_creates_edits_and_closes_a_pull_request() {
    let gh = Session::gh();
    let pulls = format!("{}/repos/acme/fleet/pulls", gh.forge.api_url());
    let create = |head| format!("api {pulls} -f title=First -f base=main -f head={head}");

    let created = gh.json(&create("one"));
    assert_eq!(created["number"], 1);
    assert_eq!(created["body"], Value::Null);
    gh.fails_with(&create("one"), "A pull request already exists for acme:one");
    gh.fails_with(&create("main"), "No commits between");
    gh.fails_with(&create("absent"), r#""code":"invalid""#);

    let edit = format!("api --method PATCH {pulls}/1");
    gh.succeeds(&format!("{edit} -f title=Second -f body=Text"));
    gh.fails_with(&format!("{edit} -f title={}", "x".repeat(257)), "HTTP 422");
    gh.succeeds(&format!("{edit} -f state=closed"));
    let pull = &gh.forge.pulls()[0];
    assert_eq!((&*pull.title, &*pull.body), ("Second", "Text"));
    assert_eq!((pull.state, pull.by_bot), (State::Closed, true));
}

#[test]
#[ignore = "needs gh: tests/run --clients"]
fn gh_filters_and_pages_the_list() {
    let gh = Session::gh();
    gh.fill();
    gh.forge.set_page_size(1);
    let pulls = format!("{}/repos/acme/fleet/pulls", gh.forge.api_url());
    let list = |query| gh.numbers(&format!("api --paginate {pulls}{query}"), "number");

    assert_eq!(list(""), [4, 3]);
    assert_eq!(list("?state=all"), [4, 3, 2, 1]);
    assert_eq!(list("?state=all&head=acme:three"), [3]);
    assert_eq!(list("?state=all&head=three"), [4, 3, 2, 1]);
    assert_eq!(gh.json(&format!("api {pulls}/1"))["merged"], true);
}

#[test]
#[ignore = "needs gh: tests/run --clients"]
fn gh_learns_whose_token_it_has() {
    let mut gh = Session::gh();
    let api = gh.forge.api_url();
    let user = format!("api {api}/user");
    assert_eq!(gh.json(&user)["login"], "bot");
    assert_eq!(gh.json(&format!("api {api}/repos/acme/fleet"))["default_branch"], "main");

    gh.forge.use_workflow_token();
    gh.fails_with(&user, "HTTP 403");
    let viewer =
        gh.json(&format!("api http://{}/api/graphql -f query={{viewer{{login}}}}", gh.host()));
    assert_eq!(viewer["data"]["viewer"]["login"], "github-actions[bot]");

    gh.settings.push(("GH_ENTERPRISE_TOKEN", "wrong".to_owned()));
    gh.fails_with(&user, "Bad credentials (HTTP 401)");
}

#[test]
#[ignore = "needs glab: tests/run --clients"]
fn glab_creates_edits_and_closes_a_merge_request() {
    let glab = Session::glab();
    let create =
        "mr create --yes --source-branch one --target-branch main --title First --description Text";

    assert!(glab.succeeds(create).contains("/-/merge_requests/1"));
    glab.fails_with(create, "Another open merge request already exists for this source branch: !1");

    glab.succeeds("mr update 1 --title Second --description One\r\n/approve\r\nTwo\r\n");
    glab.fails_with(&format!("mr update 1 --title {}", "x".repeat(256)), "is too long");
    glab.succeeds("mr close 1");
    let pull = &glab.forge.pulls()[0];
    assert_eq!((&*pull.title, &*pull.body), ("Second", "One\nTwo"));
    assert_eq!((pull.state, pull.by_bot), (State::Closed, true));
}

#[test]
#[ignore = "needs glab: tests/run --clients"]
fn glab_filters_and_pages_the_list() {
    let glab = Session::glab();
    glab.fill();
    let list = |options| glab.numbers(&format!("mr list --output json{options}"), "iid");

    assert_eq!(list(""), [4, 3]);
    assert_eq!(list(" --merged"), [1]);
    assert_eq!(list(" --closed"), [2]);
    assert_eq!(list(" --all --source-branch three"), [4, 3]);
    assert_eq!(list(" --all --per-page 3 --page 2"), [1]);

    glab.forge.set_page_size(1);
    let every_page = "api --paginate projects/acme%2Fplatform%2Ffleet/merge_requests";
    assert_eq!(glab.numbers(every_page, "iid"), [4, 3, 2, 1]);
}

#[test]
#[ignore = "needs glab: tests/run --clients"]
fn glab_learns_whose_token_it_has() {
    let mut glab = Session::glab();
    assert_eq!(glab.json("api user")["username"], "bot");

    glab.settings.push(("GITLAB_TOKEN", "wrong".to_owned()));
    glab.fails_with("api user", "HTTP 401");
}
