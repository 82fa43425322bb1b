//! The repositories of an organisation, a group or an App's installation.

use reqwest::StatusCode;
use serde::Deserialize;

use super::api::{Api, encoded};
use super::github::ForgeCredential;
use super::{ForgeAddress, ForgeKind};
use crate::domain::types::diagnostic::Problem;
use crate::sys::http::Http;

/// The last part of an address that stands for all of its owner's repositories.
pub const EVERY_REPOSITORY: &str = "*";

/// A repository that can take pull requests.
#[derive(Clone, Debug, PartialEq)]
pub struct RepoSummary {
    /// Below the owner; on GitLab with any subgroups.
    pub path: String,
    pub topics: Vec<String>,
}

#[derive(Deserialize)]
struct Found {
    #[serde(alias = "path_with_namespace")]
    full_name: String,
    topics: Option<Vec<String>>,
    archived: Option<bool>,
    /// GitHub's.
    disabled: Option<bool>,
    /// Only Gitea's mirrors are sure to refuse a push.
    mirror: Option<bool>,
    /// GitLab's.
    marked_for_deletion_on: Option<String>,
}

#[derive(Deserialize)]
struct OfInstallation {
    repositories: Vec<Found>,
}

impl From<OfInstallation> for Vec<Found> {
    fn from(page: OfInstallation) -> Self {
        page.repositories
    }
}

/// In order of their paths. `topic` only saves pages: others may be listed too.
pub async fn list_repositories(
    http: &Http,
    address: &ForgeAddress,
    credential: &ForgeCredential,
    topic: Option<&str>,
) -> Result<Vec<RepoSummary>, Problem> {
    let (kind, owner) = (address.kind, address.owner());
    let api = Api::new(http, address, credential.tokens(http))?;
    let is_app = matches!(credential, ForgeCredential::App(_));
    let size = if kind == ForgeKind::Gitea { 50 } else { 100 };
    let route = match kind {
        ForgeKind::GitHub if is_app => format!("installation/repositories?per_page={size}"),
        ForgeKind::GitHub => format!("orgs/{owner}/repos?sort=full_name&per_page={size}"),
        ForgeKind::Gitea => format!("orgs/{owner}/repos?limit={size}"),
        ForgeKind::GitLab => {
            let topic = topic.map(|topic| format!("&topic={}", encoded(topic))).unwrap_or_default();
            let filter =
                "include_subgroups=true&with_shared=false&archived=false&order_by=id&sort=asc";
            format!("groups/{}/projects?{filter}{topic}&per_page={size}", encoded(owner))
        }
    };
    let task = format!("find the repositories of {owner}");
    let page = async |number| {
        let reply = api.get(&format!("{route}&page={number}")).await?;
        match api.read::<serde::de::IgnoredAny>(&task, &reply) {
            Err(problem) if is_out_of_reach(kind, reply.status) => {
                Err(Problem::new(problem.cause, remedy(kind)))
            }
            _ => Ok(reply),
        }
    };
    let found: Vec<Found> = if is_app {
        api.pages_of::<OfInstallation, _, _>(&task, size, &page).await?
    } else {
        api.pages_of::<Vec<_>, _, _>(&task, size, &page).await?
    };
    let depth = owner.split('/').count();
    let mut listed: Vec<_> = found.into_iter().filter_map(|one| one.usable(kind, depth)).collect();
    listed.sort_by(|a, b| a.path.cmp(&b.path));
    listed.dedup_by(|a, b| a.path == b.path);
    Ok(listed)
}

/// GitHub's 403 has many causes, each with words of its own.
fn is_out_of_reach(kind: ForgeKind, status: StatusCode) -> bool {
    status == StatusCode::NOT_FOUND || (status == StatusCode::FORBIDDEN && kind == ForgeKind::Gitea)
}

fn remedy(kind: ForgeKind) -> &'static str {
    match kind {
        ForgeKind::GitHub => {
            "name an organisation in `url`; a person's repositories take a GitHub App"
        }
        ForgeKind::GitLab => "name a group in `url`, and make the token's account a member of it",
        ForgeKind::Gitea => "name an organisation in `url`, and give the token `read:organization`",
    }
}

impl Found {
    /// `depth` is the number of parts in the owner's path, which may have been renamed.
    fn usable(self, kind: ForgeKind, depth: usize) -> Option<RepoSummary> {
        let is_read_only =
            [self.archived, self.disabled, self.mirror.filter(|_| kind == ForgeKind::Gitea)]
                .contains(&Some(true));
        if is_read_only || self.marked_for_deletion_on.is_some() {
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
        Some(RepoSummary { path: parts.join("/"), topics: self.topics.unwrap_or_default() })
    }
}
