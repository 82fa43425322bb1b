//! One private repository on a forge: a GitHub or GitLab stand-in, or the real Gitea.
//!
//! The bot reaches it over HTTP through [`front`], which records writes and injects faults.
//! The test plays the other account, `person`, through the methods of [`Forge`].

mod attachments;
mod checks;
mod front;
mod git;
mod gitea;
mod issues;
mod meddle;
mod rules;
mod source;
mod stand_in;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use super::RUNTIME;
pub use attachments::Attachments;
pub use checks::{Check, Protection};
use front::Front;
pub use git::{Git, Refs, configure};
use gitea::Gitea;
pub use issues::Issue;
pub use meddle::Arrivals;
pub use rules::Rule;
pub use source::{Release, Source};
pub use stand_in::App;
use stand_in::StandIn;
pub use wire::Reply;
use wire::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeStyle {
    Merge,
    Squash,
    Rebase,
    FastForward,
}

/// A pull request as a person sees it. `head` and `base` are branch names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub state: State,
    pub title: String,
    pub body: String,
    pub head: String,
    pub base: String,
    pub by_bot: bool,
}

/// What it takes to open a pull request.
struct Proposal<'a> {
    head: &'a str,
    base: &'a str,
    title: &'a str,
    body: &'a str,
}

/// Where the repository is, and how each account gets in.
struct Access {
    path: String,
    bot_token: String,
    person_token: String,
}

/// What stands behind the front. The methods after `serve` act as the person.
trait Backend: Send + Sync {
    fn access(&self) -> Access;
    fn serve(&self, request: &Request) -> Reply;
    fn pulls(&self) -> Vec<Pull>;
    fn merge(&self, number: u64, style: MergeStyle, delete_branch: bool);
    fn close(&self, number: u64);
    fn edit(&self, number: u64, title: Option<&str>, body: Option<&str>);
    fn retarget(&self, number: u64, base: &str);
    fn open(&self, proposal: &Proposal) -> u64;
    fn open_from_fork(&self, proposal: &Proposal) -> u64;
    fn enforce(&self, rule: Rule);
    /// Makes the repository, and fills in its commits.
    fn add_source(&self, source: &mut Source, messages: &[&str]);
    /// Lets a key read and push over SSH, and returns the URL for that.
    fn add_deploy_key(&self, _public_key: &str) -> Option<String> {
        None
    }
    fn settle(&self) {}
    fn gitea(&self) -> Option<&Gitea> {
        None
    }
    fn stand_in(&self) -> Option<&StandIn> {
        None
    }
}

/// A stand-in's repository as a folder, which git reaches with fewer processes than over HTTP.
#[derive(Clone)]
pub struct LocalRemote {
    pub folder: String,
    backend: Arc<dyn Backend>,
}

impl LocalRemote {
    /// Makes a push and its effect on the pull requests one step.
    pub fn receive<T>(&self, push: impl FnOnce() -> T) -> T {
        self.backend.stand_in().expect("a stand-in").with_repository(|repository| {
            let result = push();
            repository.follow_branches();
            result
        })
    }
}

/// Clones share the repository, so a hook can own one.
#[derive(Clone)]
pub struct Forge {
    kind: Kind,
    front: Arc<Front>,
    backend: Arc<dyn Backend>,
    folder: Arc<TempDir>,
}

impl Forge {
    /// An empty private repository with the default branch `main`. Both accounts may write.
    pub fn start(kind: Kind) -> Forge {
        let folder = TempDir::with_prefix("imagebump-forge-").expect("a temporary folder");
        let (listener, origin) = front::listen();
        let backend: Arc<dyn Backend> = match kind {
            Kind::GitHub => Arc::new(StandIn::github(&origin, folder.path())),
            Kind::GitLab => Arc::new(StandIn::gitlab(&origin, folder.path())),
            Kind::Gitea => Arc::new(Gitea::create(&origin, folder.path())),
        };
        Forge {
            kind,
            front: Arc::new(Front::start(listener, origin, backend.clone())),
            backend,
            folder: Arc::new(folder),
        }
    }

    /// The value for `--forge`.
    pub fn flag(&self) -> &'static str {
        match self.kind {
            Kind::GitHub => "github",
            Kind::GitLab => "gitlab",
            Kind::Gitea => "gitea",
        }
    }

    /// The clone URL, without credentials.
    pub fn repo_url(&self) -> String {
        format!("{}/{}.git", self.front.origin, self.backend.access().path)
    }

    /// The API root of a self-hosted instance. GitHub's API also answers at the bare origin.
    pub fn api_url(&self) -> String {
        let version = match self.kind {
            Kind::GitHub => 3,
            Kind::GitLab => 4,
            Kind::Gitea => 1,
        };
        format!("{}/api/v{version}", self.front.origin)
    }

    /// The bot's token.
    pub fn token(&self) -> String {
        self.backend.access().bot_token
    }

    /// A git remote that fetches and pushes as the person.
    pub fn person_remote(&self) -> String {
        git::as_person(&self.repo_url(), &self.backend.access().person_token)
    }

    /// The bare repository, to be read only.
    pub fn bare_folder(&self) -> PathBuf {
        self.backend.gitea().map_or_else(|| self.folder.path().to_owned(), Gitea::folder)
    }

    /// Only the stand-ins have one.
    pub fn local_remote(&self) -> Option<LocalRemote> {
        let folder = self.folder.path().to_str().expect("a UTF-8 path").to_owned();
        self.backend.stand_in().map(|_| LocalRemote { folder, backend: self.backend.clone() })
    }

    /// Every pull request, oldest first, with all pushes so far taken into account.
    pub fn pulls(&self) -> Vec<Pull> {
        self.backend.pulls()
    }

    pub fn merge(&self, number: u64, style: MergeStyle, delete_branch: bool) {
        self.backend.merge(number, style, delete_branch);
    }

    pub fn close(&self, number: u64) {
        self.backend.close(number);
    }

    pub fn edit(&self, number: u64, title: Option<&str>, body: Option<&str>) {
        self.backend.edit(number, title, body);
    }

    pub fn retarget(&self, number: u64, base: &str) {
        self.backend.retarget(number, base);
    }

    /// Opens a pull request from an existing branch of this repository.
    pub fn open(&self, head: &str, base: &str, title: &str, body: &str) -> u64 {
        self.backend.open(&Proposal { head, base, title, body })
    }

    /// Opens a pull request from the person's fork, where `head` is `base` plus one commit.
    pub fn open_from_fork(&self, head: &str, base: &str, title: &str, body: &str) -> u64 {
        self.backend.open_from_fork(&Proposal { head, base, title, body })
    }

    /// Waits until open pull requests show their branch's real tip.
    pub fn settle(&self) {
        self.backend.settle();
    }

    /// The writes that the bot has attempted since the last call, refused ones included:
    /// `METHOD /path` for the API, `push REF` and `delete REF` for git. Retries of one that
    /// [`Forge::fail`] refuses count as one.
    pub fn take_writes(&self) -> Vec<String> {
        self.front.take_writes()
    }

    /// How many API calls and git requests the bot's token has made since the last call.
    pub fn take_request_counts(&self) -> (usize, usize) {
        let is_git = |path: &&String| path.ends_with("/info/refs") || path.ends_with("-pack");
        let all = self.front.take_requests();
        let git = all.iter().filter(is_git).count();
        (all.len() - git, git)
    }

    /// Answers the bot's matching requests with `status`, unexecuted, until [`Forge::heal`].
    /// `path_contains` is looked for in the path and the query.
    pub fn fail(&self, method: &str, path_contains: &str, status: u16) {
        self.front.fail(method, path_contains, status);
    }

    pub fn heal(&self) {
        self.front.heal();
    }

    /// Runs `hook` once, before the bot's next matching request is served. It may use the forge.
    pub fn before_next(
        &self,
        method: &str,
        path_contains: &str,
        hook: impl FnOnce() + Send + 'static,
    ) {
        self.front.before_next(method, path_contains, Box::new(hook));
    }

    /// Runs `hook` once, when the bot's `n`th write from now is done but not yet answered.
    pub fn after_write(&self, n: usize, hook: impl FnOnce() + Send + 'static) {
        self.front.after_write(n, Box::new(hook));
    }

    /// Makes the bot's token behave as a workflow's `GITHUB_TOKEN`.
    pub fn use_workflow_token(&self) {
        assert_eq!(self.kind, Kind::GitHub, "only GitHub has workflow tokens");
        self.stand_in().use_workflow_token();
    }

    /// Reads or changes the GitHub App, which is installed from the start.
    pub fn with_app<T>(&self, work: impl FnOnce(&mut App) -> T) -> T {
        self.stand_in().with_app(work)
    }

    /// As an Enterprise Server without web commit signing.
    pub fn stop_signing(&self) {
        self.stand_in().stop_signing();
    }

    /// Makes the bot's token a GitLab project's or group's, with the account that GitLab gives it.
    pub fn use_resource_token(&self, login: &'static str) {
        self.stand_in().use_resource_token(login);
    }

    /// A second private repository of a stand-in, for git alone: its URL, and its folder.
    pub fn add_sibling(&self) -> (String, String) {
        (format!("{}/{}.git", self.front.origin, stand_in::SIBLING), self.stand_in().add_sibling())
    }

    /// The URLs of the repositories that have the sibling's content, and an API that is enough for an idle pass.
    pub fn idle_fleet(&self) -> Vec<String> {
        (0..stand_in::sweep::IDLE)
            .map(|number| format!("{}/acme/idle-{number}.git", self.front.origin))
            .collect()
    }

    pub fn enforce(&self, rule: Rule) {
        self.backend.enforce(rule);
    }

    /// Makes a stand-in refuse every push with these words.
    pub fn refuse_pushes(&self, words: &str) {
        self.stand_in().refuse_pushes(words);
    }

    /// Makes a stand-in refuse the pushes that change a workflow file, as GitHub does.
    pub fn refuse_workflows(&self) {
        self.stand_in().refuse_workflows();
    }

    pub fn add_deploy_key(&self, public_key: &str) -> String {
        self.backend.add_deploy_key(public_key).expect("only Gitea speaks SSH")
    }

    /// Calls the real Gitea's API as the person. `{owner}` in the route is the organization.
    pub fn gitea(&self, method: &str, route: &str, body: serde_json::Value) -> serde_json::Value {
        self.backend.gitea().expect("only Gitea can do this").call(method, route, body)
    }

    /// Caps the pages of a stand-in's lists, whatever size the client asks for.
    pub fn set_page_size(&self, n: usize) {
        self.stand_in().set_page_size(n);
    }

    fn stand_in(&self) -> &StandIn {
        self.backend.stand_in().expect("only the stand-ins can do this")
    }
}
