//! The releases and commits of a source project on GitLab.

use async_trait::async_trait;
use gitlab::api::projects::Project;
use gitlab::api::projects::releases::ProjectReleases;
use gitlab::api::projects::repository::commits::CompareCommits;
use serde_json::Value;

use super::GitLab;
use super::client::{fetch, fetch_page};
use crate::domain::types::forge::{CommitRange, Release};
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::json::{each, text};
use crate::forge::releases::{READ_SOURCE, ReleaseSource, SourceDescription, commit_range};

#[async_trait]
impl ReleaseSource for GitLab {
    async fn describe(&self, api: &Api, project: &str) -> Result<SourceDescription, ApiError> {
        let endpoint = Project::builder().project(project).build();
        let project: Value = fetch(api, READ_SOURCE, endpoint).await?;
        let repository_access = &project["repository_access_level"];
        let is_public = project["visibility"] == "public"
            && (repository_access.is_null() || repository_access == "enabled")
            && project["releases_access_level"] != "private";
        Ok(SourceDescription { name: text(&project["path_with_namespace"]).to_owned(), is_public })
    }

    async fn releases(&self, api: &Api, project: &str) -> Result<Vec<Release>, ApiError> {
        let endpoint = ProjectReleases::builder().project(project).build();
        let all = fetch_page::<Value>(api, READ_SOURCE, endpoint, 1).await?.content;
        let published =
            all.iter().filter(|release| release["upcoming_release"] != true).map(|release| {
                Release {
                    tag: text(&release["tag_name"]).to_owned(),
                    text: text(&release["description"]).to_owned(),
                    is_prerelease: false,
                }
            });
        Ok(published.collect())
    }

    async fn commits(
        &self,
        api: &Api,
        project: &str,
        [from, to]: [&str; 2],
    ) -> Result<CommitRange, ApiError> {
        let endpoint = CompareCommits::builder().project(project).from(from).to(to).build();
        let comparison: Value = fetch(api, READ_SOURCE, endpoint).await?;
        let oldest_first: Vec<_> = each(&comparison["commits"], "message").map(text).collect();
        Ok(commit_range(oldest_first.into_iter().rev(), None))
    }
}
