//! Pull requests on GitHub, GitLab and Gitea. Adapters fetch and write; they never decide.

mod api;
mod errors;
mod gitea;
mod github;
mod gitlab;
mod labels;
mod listing;
mod merge;
mod reply;
mod source;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use url::Url;

pub use errors::ForgeError;
pub use github::app::{App, ForgeCredential};
pub use labels::Added;
pub use listing::{EVERY_REPOSITORY, RepoSummary, list_repositories};
pub use merge::{Merge, Merged};
pub use source::{Missing, SourceReader};

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate,
};
use crate::git::CommitSigner;
use crate::sys::http::Http;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
    Gitea,
}

/// A repository, as its forge's API knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgeAddress {
    pub kind: ForgeKind,
    pub api: Url,
    /// `OWNER/NAME`; on GitLab with any subgroups.
    pub project: String,
}

impl ForgeAddress {
    /// The account or group that the project is in.
    fn owner(&self) -> &str {
        self.project.rsplit_once('/').map_or("", |(owner, _)| owner)
    }
}

#[async_trait]
pub trait Forge: Send + Sync {
    /// Whose token this is.
    fn account(&self) -> &Account;

    /// If the forge signs the commits that it makes for this account.
    fn signer(&self) -> Option<Arc<dyn CommitSigner>> {
        None
    }

    /// `None` if the forge did not say where the repository's pages are.
    fn file_urls(&self) -> Option<&FileUrls>;

    /// Everyone's open pull requests.
    async fn open_pulls(&self) -> Result<Vec<PullRequest>, Problem>;

    /// The pull requests from branches of this name that are not open, and possibly others.
    async fn finished_pulls(&self, branch: &str) -> Result<Vec<PullRequest>, Problem>;

    /// The same for all branches, as far as one request goes.
    async fn latest_pulls(&self) -> Result<LatestPulls, Problem>;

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
        revision: &PullRequestUpdate,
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
    let api = api::Api::new(http, address, credential.tokens(http))?;
    Ok(match address.kind {
        ForgeKind::GitHub => Box::new(github::GitHub::connect(api, &address.project).await?),
        ForgeKind::GitLab => Box::new(gitlab::GitLab::connect(api, &address.project).await?),
        ForgeKind::Gitea => Box::new(gitea::Gitea::connect(api, &address.project).await?),
    })
}

/// `home` is the repository's page, and `route` leads from it to the files of a commit.
fn file_urls(home: Option<&str>, route: &str, pull_sign: char) -> Option<FileUrls> {
    let home = Url::parse(home?).ok().filter(|url| url.scheme().starts_with("http"))?;
    Some(FileUrls { prefix: format!("{}/{route}", home.as_str().trim_end_matches('/')), pull_sign })
}
