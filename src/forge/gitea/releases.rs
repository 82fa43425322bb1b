//! The releases and commits of a source repository on Gitea.

use async_trait::async_trait;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Gitea, PAGE_SIZE};
use crate::domain::types::forge::{CommitRange, Release};
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::json::{each, text};
use crate::forge::releases::{
    READ_SOURCE, ReleaseSource, SourceDescription, commit_range, published_releases,
};

async fn get<T: DeserializeOwned>(api: &Api, route: &str) -> Result<T, ApiError> {
    api.fetch(READ_SOURCE, api.request(Method::GET, &format!("repos/{route}"))).await
}

#[async_trait]
impl ReleaseSource for Gitea {
    async fn describe(&self, api: &Api, project: &str) -> Result<SourceDescription, ApiError> {
        let repository: Value = get(api, project).await?;
        let owner_visibility = &repository["owner"]["visibility"];
        let is_public = repository["private"] == false
            && repository["internal"] != true
            && (owner_visibility.is_null() || owner_visibility == "public");
        Ok(SourceDescription { name: text(&repository["full_name"]).to_owned(), is_public })
    }

    async fn releases(&self, api: &Api, project: &str) -> Result<Vec<Release>, ApiError> {
        let all: Vec<Value> = get(api, &format!("{project}/releases?limit={PAGE_SIZE}")).await?;
        Ok(published_releases(&all))
    }

    async fn commits(
        &self,
        api: &Api,
        project: &str,
        [from, to]: [&str; 2],
    ) -> Result<CommitRange, ApiError> {
        let route = format!("{project}/compare/{from}...{to}?files=false&verification=false");
        let comparison: Value = get(api, &route).await?;
        let messages =
            each(&comparison["commits"], "commit").map(|commit| text(&commit["message"]));
        Ok(commit_range(messages, comparison["total_commits"].as_u64()))
    }
}
