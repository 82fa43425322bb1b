//! The repositories of an organisation, a group or an App's installation.

use async_trait::async_trait;

use super::ForgeAddress;
use super::api::Api;
use super::credential::ForgeCredential;
use crate::domain::types::diagnostic::Problem;
use crate::sys::http::Http;

/// The last part of an address that stands for all of its owner's repositories.
pub const EVERY_REPOSITORY: &str = "*";

/// A repository that can take pull requests.
#[derive(Clone, Debug, PartialEq)]
pub struct RepoSummary {
    /// Its path below the owner, with any subgroups.
    pub path: String,
    pub topics: Vec<String>,
    pub is_fork: bool,
}

/// Whose repositories to list.
pub struct RepoQuery<'a> {
    pub owner: &'a str,
    /// It only saves pages: repositories without it may be listed too.
    pub topic: Option<&'a str>,
    /// Whether the token is that of an App's installation.
    pub is_app: bool,
    /// What completes "cannot …" in a message.
    pub task: String,
}

/// A repository as a forge lists it.
pub struct ListedRepo {
    /// Its path, with the owner's.
    pub full_name: String,
    pub topics: Option<Vec<String>>,
    pub is_read_only: bool,
    pub is_fork: bool,
}

/// How one kind of forge lists an owner's repositories.
#[async_trait]
pub trait RepoLister {
    async fn repositories(
        &self,
        api: &Api,
        query: &RepoQuery<'_>,
    ) -> Result<Vec<ListedRepo>, Problem>;
}

/// The owner's repositories, in order of their paths. Some may lack `topic`.
pub async fn list_repositories(
    http: &Http,
    address: &ForgeAddress,
    credential: &ForgeCredential,
    topic: Option<&str>,
) -> Result<Vec<RepoSummary>, Problem> {
    let api = Api::new(http, address, credential.tokens(http))?;
    let (owner, is_app) = (address.owner(), matches!(credential, ForgeCredential::App(_)));
    let query =
        RepoQuery { owner, topic, is_app, task: format!("find the repositories of {owner}") };
    let listed = address.provider.repositories(&api, &query).await?;
    let depth = owner.split('/').count();
    let mut usable: Vec<_> =
        listed.into_iter().filter_map(|repository| repository.usable(depth)).collect();
    usable.sort_by(|a, b| a.path.cmp(&b.path));
    usable.dedup_by(|a, b| a.path == b.path);
    Ok(usable)
}

impl ListedRepo {
    /// `depth` is the number of parts in the owner's path, which may have been renamed.
    fn usable(self, depth: usize) -> Option<RepoSummary> {
        if self.is_read_only {
            return None;
        }
        let parts: Vec<_> = self.full_name.split('/').skip(depth).collect();
        let is_name = |part: &&str| {
            !matches!(*part, "" | "." | "..")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if parts.is_empty() || !parts.iter().all(is_name) {
            tracing::warn!(name = self.full_name, "left out a repository that no URL can name");
            return None;
        }
        let topics = self.topics.unwrap_or_default();
        Some(RepoSummary { path: parts.join("/"), topics, is_fork: self.is_fork })
    }
}
