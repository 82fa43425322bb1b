//! GitHub and GitLab, played by one model of a repository with an API dialect for each.

mod github;
mod gitlab;
mod issues;
mod listing;
mod paging;
mod protection;
mod pull;
mod repository;
mod smart_http;
pub(super) mod sweep;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::wire::{Reply, Request};
use super::{
    Access, Attachments, Backend, Git, Kind, MergeStyle, Proposal, Pull, Rule, Source, rules,
};
pub use github::App;
use repository::Repository;

const BOT_TOKEN: &str = "stand-in-token-of-the-bot";
const PERSON_TOKEN: &str = "stand-in-token-of-the-person";

pub const SIBLING: &str = "acme/policies";

const REPOSITORY_ID: u64 = 4100;
const FORK_ID: u64 = 4200;

/// When accounts and repositories were made.
const LONG_AGO: &str = "2024-01-01T00:00:00Z";

#[derive(Clone, Copy, PartialEq)]
pub struct Account {
    id: u64,
    login: &'static str,
}

const BOT: Account = Account { id: 101, login: "bot" };
pub(super) const PERSON: Account = Account { id: 102, login: "person" };
const WORKFLOW: Account = Account { id: 41_898_282, login: "github-actions[bot]" };
const APP: Account = Account { id: 103, login: "bumper[bot]" };

impl Account {
    fn is_app(self) -> bool {
        self == WORKFLOW || self == APP
    }
}

/// All that a stand-in knows.
struct Site {
    origin: String,
    repository: Repository,
    /// The account behind the bot's token.
    bot: Account,
    max_page_size: usize,
    kind: Kind,
    app: App,
    signs_commits: bool,
    has_drafts: bool,
    sources: Vec<Source>,
    issues: Vec<(Account, super::issues::Issue)>,
    /// Each text of an issue that a sweep has seen.
    issue_history: Vec<super::issues::Issue>,
}

impl Account {
    /// One of those with access to the repository.
    fn named(login: &str) -> Option<Account> {
        [BOT, PERSON].into_iter().find(|account| account.login.eq_ignore_ascii_case(login))
    }
}

impl Site {
    fn account(&self, token: &str) -> Option<Account> {
        match token {
            BOT_TOKEN => Some(self.bot),
            PERSON_TOKEN => Some(PERSON),
            _ => self.app.token(token).map(|_| APP),
        }
    }

    fn sibling(&self) -> Git {
        Git::at(&self.repository.git().folder().join("sibling.git"))
    }
}

/// Serves one request at a time, so that a push and its effect on pull requests are one step.
pub struct StandIn {
    path: &'static str,
    api: fn(&mut Site, &Request) -> Reply,
    site: Mutex<Site>,
}

impl StandIn {
    pub fn github(origin: &str, folder: &Path) -> StandIn {
        let site = StandIn::empty_site(Kind::GitHub, origin, folder);
        StandIn { path: github::PATH, api: github::serve, site }
    }

    pub fn gitlab(origin: &str, folder: &Path) -> StandIn {
        let site = StandIn::empty_site(Kind::GitLab, origin, folder);
        StandIn { path: gitlab::PATH, api: gitlab::serve, site }
    }

    pub fn use_workflow_token(&self) {
        self.site().bot = WORKFLOW;
    }

    pub fn use_resource_token(&self, login: &'static str) {
        self.site().bot = Account { id: 104, login };
    }

    pub fn with_app<T>(&self, work: impl FnOnce(&mut App) -> T) -> T {
        work(&mut self.site().app)
    }

    pub fn stop_signing(&self) {
        self.site().signs_commits = false;
    }

    pub fn add_sibling(&self) -> String {
        let site = self.site();
        let folder = site.sibling().folder().to_str().expect("a UTF-8 path").to_owned();
        site.repository.git().run(&["init", "--quiet", "--bare", "--initial-branch=main", &folder]);
        folder
    }

    pub fn refuse_pushes(&self, words: &str) {
        rules::refuse_pushes(self.site().repository.git(), words);
    }

    pub fn refuse_workflows(&self) {
        rules::refuse_workflows(self.site().repository.git());
    }

    pub fn refuse_drafts(&self) {
        self.site().has_drafts = false;
    }

    pub fn attached<T>(&self, number: u64, access: impl FnOnce(&mut Attachments) -> T) -> T {
        access(&mut self.site().repository.pull_mut(number).attached)
    }

    pub(super) fn with_repository<T>(&self, work: impl FnOnce(&mut Repository) -> T) -> T {
        work(&mut self.site().repository)
    }

    pub fn set_page_size(&self, n: usize) {
        assert!(n > 0, "a page holds at least one item");
        self.site().max_page_size = n;
    }

    fn empty_site(kind: Kind, origin: &str, folder: &Path) -> Mutex<Site> {
        Mutex::new(Site {
            origin: origin.to_owned(),
            repository: Repository::create(kind, folder),
            bot: BOT,
            max_page_size: 100,
            kind,
            app: App::default(),
            signs_commits: true,
            has_drafts: true,
            sources: Vec::new(),
            issues: Vec::new(),
            issue_history: Vec::new(),
        })
    }

    /// A poisoned lock is ignored: the panic behind it is the one worth reporting.
    fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend for StandIn {
    fn access(&self) -> Access {
        Access {
            path: self.path.to_owned(),
            bot_token: BOT_TOKEN.to_owned(),
            person_token: PERSON_TOKEN.to_owned(),
        }
    }

    fn serve(&self, request: &Request) -> Reply {
        match smart_http::split(request.path()) {
            Some((path, service))
                if path == self.path || path == SIBLING || sweep::is_idle(path) =>
            {
                smart_http::serve(&mut self.site(), request, path, service)
            }
            Some(_) => Reply::new(404, "Repository not found.\n"),
            None => (self.api)(&mut self.site(), request),
        }
    }

    fn pulls(&self) -> Vec<Pull> {
        let site = self.site();
        let pulls = site.repository.pulls().iter().map(|pull| Pull {
            number: pull.number,
            state: pull.state,
            title: pull.title.clone(),
            body: pull.body.clone(),
            head: pull.head.clone(),
            base: pull.base.clone(),
            by_bot: pull.author != PERSON,
        });
        pulls.collect()
    }

    fn merge(&self, number: u64, style: MergeStyle, delete_branch: bool) {
        self.site().repository.merge(number, style, delete_branch);
    }

    fn close(&self, number: u64) {
        self.site().repository.close(number);
    }

    fn edit(&self, number: u64, title: Option<&str>, body: Option<&str>) {
        let edited = self.site().repository.edit(number, title, body);
        edited.expect("the forge accepts the edit");
    }

    fn retarget(&self, number: u64, base: &str) {
        let retargeted = self.site().repository.retarget(number, base);
        retargeted.expect("the forge accepts the new base");
    }

    fn open(&self, proposal: &Proposal) -> u64 {
        let opened = self.site().repository.open(PERSON, proposal);
        opened.expect("the forge accepts the pull request")
    }

    fn open_from_fork(&self, proposal: &Proposal) -> u64 {
        let opened = self.site().repository.open_from_fork(PERSON, proposal);
        opened.expect("the forge accepts the pull request")
    }

    fn enforce(&self, rule: Rule) {
        let kind = self.site().kind;
        self.refuse_pushes(rule.words(kind));
    }

    fn add_source(&self, source: &mut Source, messages: &[&str]) {
        let id = |message: &str| crate::support::digest_of(message.as_bytes())[7..47].to_owned();
        source.commits = messages.iter().map(|&one| (id(one), one.to_owned())).collect();
        self.site().sources.push(source.clone());
    }

    fn stand_in(&self) -> Option<&StandIn> {
        Some(self)
    }
}

/// One JSON object with the fields of two.
fn extended(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
