//! Reads the releases and commits of an image's source repository.
//!
//! Each request is tried once and outside the retry policy, so that evidence can never make a forge
//! count as down.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::ForgeAddress;
use super::api::Api;
use super::errors::{ApiError, optional};
use super::json::text;
use crate::domain::types::forge::{CommitRange, Release};
use crate::sys::http::Http;
use crate::sys::secret::Tokens;

/// How one kind of forge tells of a source repository. All names must be safe in a URL.
#[async_trait]
pub trait ReleaseSource {
    async fn describe(&self, api: &Api, project: &str) -> Result<SourceDescription, ApiError>;

    /// The newest releases that are published.
    async fn releases(&self, api: &Api, project: &str) -> Result<Vec<Release>, ApiError>;

    /// The commits that the second revision has and the first lacks.
    async fn commits(
        &self,
        api: &Api,
        project: &str,
        range: [&str; 2],
    ) -> Result<CommitRange, ApiError>;
}

pub const READ_SOURCE: &str = "read the source repository";

pub struct SourceDescription {
    /// Its present path, which after a transfer is not the one that was asked for.
    pub name: String,
    /// Whether everyone who can use the forge can read its commits and releases.
    pub is_public: bool,
}

pub struct SourceReader {
    api: Api,
    address: ForgeAddress,
    description: SourceDescription,
}

/// The forge says that there is no such thing.
pub struct Missing;

impl SourceReader {
    /// `None` if the repository cannot be read. The project's name must be safe in a URL.
    pub async fn open(
        http: &Http,
        address: ForgeAddress,
        tokens: Option<Arc<dyn Tokens>>,
    ) -> Option<Self> {
        let is_anonymous = tokens.is_none();
        let api = Api::without_retries(http, &address, tokens).ok()?;
        let mut description = logged(address.provider.describe(&api, &address.project).await)?;
        description.is_public |= is_anonymous;
        Some(Self { api, address, description })
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn is_public(&self) -> bool {
        self.description.is_public
    }

    /// The newest releases that are published; `None` for any failure.
    pub async fn releases(&self) -> Option<Vec<Release>> {
        let ForgeAddress { provider, project, .. } = &self.address;
        logged(optional(provider.releases(&self.api, project).await)).map(Option::unwrap_or_default)
    }

    /// The commits that `to` has and `from` lacks; `None` for any failure. Both must be safe in a URL.
    pub async fn commits(&self, from: &str, to: &str) -> Result<Option<CommitRange>, Missing> {
        let ForgeAddress { provider, project, .. } = &self.address;
        let found = logged(optional(provider.commits(&self.api, project, [from, to]).await));
        found.map(|range| range.ok_or(Missing)).transpose()
    }
}

fn logged<T>(outcome: Result<T, ApiError>) -> Option<T> {
    outcome.inspect_err(|error| tracing::debug!(cause = error.problem.cause, "no notes")).ok()
}

/// Reads releases in the shape that GitHub and Gitea share, and leaves out the drafts.
pub fn published_releases(listed: &[Value]) -> Vec<Release> {
    let published = listed.iter().filter(|release| release["draft"] != true);
    let read = |release: &Value| Release {
        tag: text(&release["tag_name"]).to_owned(),
        text: text(&release["body"]).to_owned(),
        is_prerelease: release["prerelease"] == true,
    };
    published.map(read).collect()
}

/// `messages` are newest first, and `total` may count more commits than they do.
pub fn commit_range<'a>(
    messages: impl Iterator<Item = &'a str>,
    total: Option<u64>,
) -> CommitRange {
    let subject = |message: &str| message.trim().lines().next().unwrap_or_default().to_owned();
    let subjects: Vec<_> = messages.map(subject).collect();
    let total = total.and_then(|total| total.try_into().ok()).unwrap_or(0);
    CommitRange { total: subjects.len().max(total), subjects }
}
