//! Pull requests on GitHub, GitLab and Gitea. Adapters fetch and write; they never decide.

mod api;
mod attachment;
mod gitea;
mod github;
mod gitlab;
mod listing;
mod merge;
mod refusal;
mod reply;
mod signs;
mod source;
mod web;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use url::Url;

pub use attachment::Attached;
pub use github::app::{App, Credential};
pub use listing::{EVERY_REPOSITORY, Listed, list_repositories};
pub use merge::{Merge, Merged};
pub use signs::{is_merged_already, refuses_drafts};
pub use source::{Missing, SourceReader, text};
pub use web::Web;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{Account, Attachment, Latest, MergeStatus, Pull, Revision, Text};
use crate::git::Notary;
use crate::sys::http::Http;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

/// A repository, as its forge's API knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub kind: Kind,
    pub api: Url,
    /// `OWNER/NAME`; on GitLab with any subgroups.
    pub project: String,
}

impl Address {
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
    fn notary(&self) -> Option<Arc<dyn Notary>> {
        None
    }

    /// `None` if the forge did not say where the repository's pages are.
    fn web(&self) -> Option<&Web>;

    /// Everyone's open pull requests.
    async fn open_pulls(&self) -> Result<Vec<Pull>, Problem>;

    /// The pull requests from branches of this name that are not open, and possibly others.
    async fn finished_pulls(&self, branch: &str) -> Result<Vec<Pull>, Problem>;

    /// The same for all branches, as far as one request goes.
    async fn latest_pulls(&self) -> Result<Latest, Problem>;

    /// `None` if there already is one.
    async fn open(&self, head: &str, base: &str, text: &Text) -> Result<Option<Pull>, Problem>;

    async fn revise(&self, number: u64, revision: &Revision) -> Result<Pull, Problem>;

    /// Adds to what the pull request has. It is safe to repeat.
    async fn attach(&self, number: u64, item: &Attachment) -> Result<Attached, Problem>;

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
    address: &Address,
    credential: &Credential,
) -> Result<Box<dyn Forge>, Problem> {
    let api = api::Api::new(http, address, credential.tokens(http))?;
    Ok(match address.kind {
        Kind::GitHub => Box::new(github::GitHub::connect(api, &address.project).await?),
        Kind::GitLab => Box::new(gitlab::GitLab::connect(api, &address.project).await?),
        Kind::Gitea => Box::new(gitea::Gitea::connect(api, &address.project).await?),
    })
}
