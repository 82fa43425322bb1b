//! Pull requests, repositories, releases and webhooks of forges. Adapters fetch and write; they never
//! decide.
//!
//! A new forge is a folder that implements [`ForgeProvider`] and [`Forge`], and an entry in [`FORGES`].

mod api;
mod attestations;
mod auto_merge;
mod credential;
mod errors;
mod issues;
mod json;
mod labels;
mod open_pulls;
mod paging;
mod pulls;
mod releases;
mod reply;
mod repositories;
mod sweep;
pub mod webhook;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use url::Url;

use api::Api;
use attestations::AttestationSource;
pub use attestations::{attestations, attesting_forges, forge_trusted_roots};
pub use auto_merge::{Merge, Merged};
pub use credential::ForgeCredential;
pub use errors::ForgeError;
use errors::Remedies;
pub use issues::{Issue, IssueText, IssueTracker};
pub use labels::Added;
use releases::ReleaseSource;
pub use releases::{Missing, SourceReader};
use reply::{ForgeReply, TransientRefusal};
use repositories::RepoLister;
pub use repositories::{EVERY_REPOSITORY, RepoSummary, list_repositories};
use sweep::Sweeper;
pub use sweep::{PushEvidence, RepoActivity, SweepQuery, sweep, sweep_key};
use webhook::WebhookReader;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate,
};
use crate::git::CommitSigner;
use crate::sys::http::Http;
use crate::sys::secret::Secret;

mod gitea;
mod github;
mod gitlab;

/// Every kind of forge. The values of `--forge`, the schema and the `/hooks/NAME` routes come from here.
pub static FORGES: &[&dyn ForgeProvider] = &[&github::GitHub, &gitlab::GitLab, &gitea::Gitea];

/// The facts about one kind of forge that need no code.
pub struct ForgeInfo {
    /// Its name in `--forge`, in the settings and in `/hooks/NAME`.
    pub name: &'static str,
    /// Other names that `--forge` and the settings accept.
    pub aliases: &'static [&'static str],
    /// What `--help` says beside the name.
    pub help: Option<&'static str>,
    /// The hosts that are known to run it. One that starts with a dot stands for all below it.
    pub hosts: &'static [&'static str],
    /// The path of the API below the forge's own address.
    pub api_path: &'static str,
    /// Whether a project's path may have more than two parts.
    pub has_subgroups: bool,
    /// The variables in which its own tools look for a token.
    pub token_variables: &'static [&'static str],
    /// The name that goes with a token in git.
    pub git_user: &'static str,
    /// How to log in as an App, if it has Apps.
    pub app_login: Option<AppLogin>,
    /// The path from a repository's page to the files of a commit.
    files_route: &'static str,
    /// The path from a repository's page to the comparison of two revisions.
    compare_route: &'static str,
    /// The character that makes a link of a pull request's number.
    pull_sign: char,
    remedies: Remedies,
}

/// Makes the credential of the App with this id and private key, for one repository.
pub type AppLogin = fn(&str, Secret, &ForgeAddress) -> Result<ForgeCredential, Problem>;

/// Reads a variable of the environment.
pub type ReadVariable<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One kind of forge. A method with a default is needed only by a forge that differs from the usual.
#[async_trait]
pub trait ForgeProvider: RepoLister + ReleaseSource + WebhookReader + Sync {
    fn info(&self) -> &'static ForgeInfo;

    async fn connect(&self, api: Api, project: &str) -> Result<Box<dyn Forge>, Problem>;

    /// The API's address if the operator gives none. `origin` is that of the repository's URL, and
    /// `above` holds the parts of its path before the owner.
    fn default_api_url(&self, origin: &Url, above: &[String]) -> String {
        self.info().api_url_below(origin, above)
    }

    /// The API's address from the one that the operator gives, which may be the forge's own.
    fn complete_api_url(&self, given: &str) -> String {
        let path = self.info().api_path;
        if given.ends_with(path) { given.to_owned() } else { format!("{given}/{path}") }
    }

    /// How it attests to what its CI has built, if it does.
    fn attestations(&self) -> Option<&dyn AttestationSource> {
        None
    }

    /// How it tells in bulk which repositories have changed, if it can.
    fn sweeper(&self) -> Option<&dyn Sweeper> {
        None
    }

    /// The variables whose token may go to this host.
    fn token_variables(&self, _host: &str, _variable: ReadVariable) -> &'static [&'static str] {
        self.info().token_variables
    }

    /// Explains a token, or the lack of one, with which the API is sure to refuse.
    fn check_token(&self, _token: Option<&Secret>, _variable: ReadVariable) -> Result<(), Problem> {
        Ok(())
    }

    /// The name that must go with this token at a plain git remote, if it is one of this forge's.
    fn plain_git_user(&self, _token: &Secret, _variable: ReadVariable) -> Option<&'static str> {
        None
    }

    /// Why this refusal will pass, if it will.
    fn transient_refusal(&self, reply: &ForgeReply) -> Option<TransientRefusal> {
        reply.is_limited().then_some(TransientRefusal::RateLimit)
    }
}

impl ForgeInfo {
    pub fn is_known_host(&self, host: &str) -> bool {
        let matches =
            |known: &&str| host == *known || (known.starts_with('.') && host.ends_with(known));
        self.hosts.iter().any(matches)
    }

    fn api_url_below(&self, origin: &Url, path: &[String]) -> String {
        format!("{origin}{}", [path, &[self.api_path.to_owned()]].concat().join("/"))
    }

    /// `home` is the repository's page, as the forge names it.
    fn file_urls(&self, home: Option<&str>) -> Option<FileUrls> {
        let home = Url::parse(home?).ok().filter(|url| url.scheme().starts_with("http"))?;
        let prefix = format!("{}/{}", home.as_str().trim_end_matches('/'), self.files_route);
        Some(FileUrls { prefix, pull_sign: self.pull_sign })
    }
}

impl PartialEq for dyn ForgeProvider {
    fn eq(&self, other: &Self) -> bool {
        self.info().name == other.info().name
    }
}

impl fmt::Debug for dyn ForgeProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info().name)
    }
}

/// A repository, as its forge's API knows it.
#[derive(Clone, Debug)]
pub struct ForgeAddress {
    pub provider: &'static dyn ForgeProvider,
    pub api: Url,
    /// `OWNER/NAME`, with any subgroups.
    pub project: String,
}

impl ForgeAddress {
    /// The account or group that the project is in.
    pub fn owner(&self) -> &str {
        self.project.rsplit_once('/').map_or("", |(owner, _)| owner)
    }
}

/// A repository's id, which takes a request to learn unless it is remembered.
pub trait ListingId {
    /// It counts only once a reply has confirmed it.
    fn suggest(&self, id: u64);

    fn known(&self) -> Option<u64>;
}

/// The pull requests of one repository.
#[async_trait]
pub trait Forge: Send + Sync {
    /// The account that the token belongs to.
    fn account(&self) -> &Account;

    /// The forge's commit API, if it signs the commits that it makes for this account.
    fn signer(&self) -> Option<Arc<dyn CommitSigner>> {
        None
    }

    fn issues(&self) -> Option<&dyn IssueTracker> {
        None
    }

    /// The id that its listings need, if it is a forge that needs one.
    fn listing_id(&self) -> Option<&dyn ListingId> {
        None
    }

    /// `None` if the forge does not say where the repository's pages are.
    async fn file_urls(&self) -> Option<&FileUrls>;

    /// The open pull requests that are the bot's or from one of `branches`, and possibly others.
    async fn open_pulls(
        &self,
        branches: &[&str],
        former_authors: &[String],
    ) -> Result<Vec<PullRequest>, Problem>;

    /// Whether it can be asked for [`Self::finished_pulls`].
    fn lists_by_branch(&self) -> bool {
        true
    }

    /// The latest pull requests from branches of this name that are not open, as far as one
    /// request goes, and possibly others.
    async fn finished_pulls(&self, _branch: &str) -> Result<Vec<PullRequest>, Problem> {
        Ok(Vec::new())
    }

    /// One page of the finished pull requests, and possibly others, by the time of their last
    /// change. `only_own` lets the forge leave out those of other accounts.
    async fn latest_pulls(&self, only_own: bool, page: u32) -> Result<LatestPulls, Problem>;

    /// `None` if it has been deleted.
    async fn pull(&self, number: u64) -> Result<Option<PullRequest>, Problem>;

    /// `None` if there already is one.
    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError>;

    async fn update(
        &self,
        number: u64,
        update: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError>;

    /// Adds to what the pull request has. It is safe to repeat.
    async fn add_label_or_person(
        &self,
        number: u64,
        item: &LabelOrPerson,
    ) -> Result<Added, Problem>;

    /// `commit` is the tip of the pull request's branch.
    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem>;

    /// Merges or enqueues that commit and no other, within the base's rules.
    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem>;

    /// Takes a pull request out of the queue, or turns off the forge's auto-merge. False if it had
    /// neither.
    async fn cancel_merge(&self, number: u64) -> Result<bool, Problem>;

    /// When a pull request brought this commit to `base`, if one did.
    async fn merged_at(&self, commit: &str, base: &str) -> Result<Option<Timestamp>, Problem>;
}

pub async fn connect(
    http: &Http,
    address: &ForgeAddress,
    credential: &ForgeCredential,
) -> Result<Box<dyn Forge>, Problem> {
    let api = Api::new(http, address, credential.tokens(http))?;
    address.provider.connect(api, &address.project).await
}

/// An error if the credential is under a rate limit that is too long to sit out. Nothing is sent.
pub fn check_rate_limit(
    http: &Http,
    address: &ForgeAddress,
    credential: &ForgeCredential,
) -> Result<(), Problem> {
    Api::new(http, address, credential.tokens(http))?.quota().check()
}

/// The path from a repository's page to the comparison of two revisions. Where the settings name no
/// forge at `host`, the host's own name may tell.
pub fn compare_route(provider: Option<&dyn ForgeProvider>, host: &str) -> &'static str {
    let guess = || FORGES.iter().copied().find(|forge| host.contains(forge.info().name));
    provider.or_else(guess).map_or("compare", |forge| forge.info().compare_route)
}
