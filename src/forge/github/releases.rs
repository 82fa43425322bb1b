//! The releases and commits of a source repository on GitHub.

use async_trait::async_trait;
use serde_json::Value;

use super::client::{PAGE_SIZE, get};
use super::{GitHub, repository};
use crate::domain::types::forge::{CommitRange, Release};
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::json::{items, text};
use crate::forge::releases::{
    READ_SOURCE, ReleaseSource, SourceDescription, commit_range, published_releases,
};

#[async_trait]
impl ReleaseSource for GitHub {
    async fn describe(&self, api: &Api, project: &str) -> Result<SourceDescription, ApiError> {
        let repository = repository(api, READ_SOURCE, project).await?;
        let is_public = repository.private == Some(false)
            && repository.visibility.is_none_or(|visibility| visibility == "public");
        Ok(SourceDescription { name: repository.full_name.unwrap_or_default(), is_public })
    }

    async fn releases(&self, api: &Api, project: &str) -> Result<Vec<Release>, ApiError> {
        let route = format!("/repos/{project}/releases?per_page={PAGE_SIZE}");
        let page: Vec<Value> = get(api, READ_SOURCE, route).await?;
        Ok(published_releases(&page))
    }

    async fn commits(
        &self,
        api: &Api,
        project: &str,
        [from, to]: [&str; 2],
    ) -> Result<CommitRange, ApiError> {
        let route = format!("/repos/{project}/compare/{from}...{to}");
        let comparison: Value = get(api, READ_SOURCE, route).await?;
        let messages =
            items(&comparison["commits"]).map(|listed| text(&listed["commit"]["message"]));
        let newest_first = Vec::from_iter(messages).into_iter().rev();
        Ok(commit_range(newest_first, comparison["total_commits"].as_u64()))
    }
}
