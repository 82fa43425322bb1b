//! Reads the releases and commits of an image's source repository.
//!
//! Each request is tried once and outside the retry policy, so that evidence can never make a forge
//! count as down.

use std::sync::Arc;

use reqwest::{Client, StatusCode};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::reply::ForgeReply;
use super::{ForgeAddress, ForgeKind};
use crate::domain::types::forge::{CommitRange, Release};
use crate::sys::http::Http;
use crate::sys::secret::Tokens;

pub struct SourceReader {
    client: Client,
    kind: ForgeKind,
    /// The repository's, in the API.
    url: String,
    tokens: Option<Arc<dyn Tokens>>,
    description: Value,
}

/// The forge says that there is no such thing.
pub struct Missing;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl SourceReader {
    /// `None` if the repository cannot be read. The project's name must be safe in a URL.
    pub async fn open(
        http: &Http,
        ForgeAddress { kind, api, project }: ForgeAddress,
        tokens: Option<Arc<dyn Tokens>>,
    ) -> Option<Self> {
        let route = match kind {
            ForgeKind::GitLab => format!("projects/{}", project.replace('/', "%2F")),
            _ => format!("repos/{project}"),
        };
        let url = format!("{}/{route}", api.as_str().trim_end_matches('/'));
        let client = http.client_for(&api).ok()?;
        let reader = Self { client, kind, url, tokens, description: Value::Null };
        Some(Self { description: reader.get("").await.ok()??, ..reader })
    }

    /// Its path as the forge has it now, which after a transfer is not the one that was asked for.
    pub fn name(&self) -> &str {
        let key = if self.kind == ForgeKind::GitLab { "path_with_namespace" } else { "full_name" };
        text(&self.description[key])
    }

    /// Whether everyone who can use the forge can read its commits and releases.
    pub fn is_public(&self) -> bool {
        let about = &self.description;
        let is = |field: &Value, open: &str| field.is_null() || field == open;
        match self.kind {
            _ if self.tokens.is_none() => true,
            ForgeKind::GitHub => about["private"] == false && is(&about["visibility"], "public"),
            ForgeKind::GitLab => {
                about["visibility"] == "public"
                    && is(&about["repository_access_level"], "enabled")
                    && about["releases_access_level"] != "private"
            }
            ForgeKind::Gitea => {
                about["private"] == false
                    && about["internal"] != true
                    && is(&about["owner"]["visibility"], "public")
            }
        }
    }

    /// The newest that are published.
    pub async fn releases(&self) -> Option<Vec<Release>> {
        let size = if self.kind == ForgeKind::Gitea { "limit=50" } else { "per_page=100" };
        let notes = if self.kind == ForgeKind::GitLab { "description" } else { "body" };
        let all = self.get(&format!("/releases?{size}")).await;
        let all = all.unwrap_or_else(|Missing| Some(Value::Array(Vec::new())))?;
        let is_published = |one: &&Value| one["draft"] != true && one["upcoming_release"] != true;
        let release = |one: &Value| Release {
            tag: text(&one["tag_name"]).to_owned(),
            text: text(&one[notes]).to_owned(),
            is_prerelease: one["prerelease"] == true,
        };
        Some(all.as_array()?.iter().filter(is_published).map(release).collect())
    }

    /// Those that `to` has and `from` lacks. Both must be safe in a URL.
    pub async fn commits(&self, from: &str, to: &str) -> Result<Option<CommitRange>, Missing> {
        let route = match self.kind {
            ForgeKind::GitHub => format!("/compare/{from}...{to}"),
            ForgeKind::GitLab => format!("/repository/compare?from={from}&to={to}"),
            ForgeKind::Gitea => format!("/compare/{from}...{to}?files=false&verification=false"),
        };
        let Some(comparison) = self.get(&route).await? else { return Ok(None) };
        let subject = |commit: &Value| {
            let message = text(&commit.get("commit").unwrap_or(commit)["message"]);
            message.trim().lines().next().unwrap_or_default().to_owned()
        };
        let commits = comparison["commits"].as_array().into_iter().flatten();
        let mut subjects: Vec<_> = commits.map(subject).collect();
        if self.kind != ForgeKind::Gitea {
            subjects.reverse();
        }
        let total = comparison["total_commits"].as_u64().and_then(|n| n.try_into().ok());
        Ok(Some(CommitRange { total: subjects.len().max(total.unwrap_or(0)), subjects }))
    }

    /// `None` for any failure.
    async fn get(&self, route: &str) -> Result<Option<Value>, Missing> {
        let Some(reply) = self.send(route).await else { return Ok(None) };
        tracing::debug!(url = self.url, route, status = reply.status.as_u16(), "asked for notes");
        match reply.status {
            StatusCode::NOT_FOUND => Err(Missing),
            status => Ok(serde_json::from_str(&reply.body).ok().filter(|_| status.is_success())),
        }
    }

    async fn send(&self, route: &str) -> Option<ForgeReply> {
        let mut request = self.client.get(format!("{}{route}", self.url));
        if let Some(tokens) = &self.tokens {
            request = request.bearer_auth(tokens.token().await.ok()?.expose_secret());
        }
        ForgeReply::of(request.send().await.ok()?).await.ok()
    }
}
