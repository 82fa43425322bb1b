//! The releases and commits of a source repository on GitHub.

use async_trait::async_trait;

use super::client::{PAGE_SIZE, call};
use super::{GitHub, owner_and_name, repository};
use crate::domain::types::forge::{CommitRange, Release};
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::releases::{READ_SOURCE, ReleaseSource, SourceDescription, commit_range};

#[async_trait]
impl ReleaseSource for GitHub {
    async fn describe(&self, api: &Api, project: &str) -> Result<SourceDescription, ApiError> {
        let repository = repository(api, READ_SOURCE, project).await?;
        let is_public = repository.private == Some(false)
            && repository.visibility.is_none_or(|visibility| visibility == "public");
        Ok(SourceDescription { name: repository.full_name.unwrap_or_default(), is_public })
    }

    async fn releases(&self, api: &Api, project: &str) -> Result<Vec<Release>, ApiError> {
        let (owner, name) = owner_and_name(project);
        let page = call(api, READ_SOURCE, |github| async move {
            github.repos(owner, name).releases().list().per_page(PAGE_SIZE).send().await
        });
        let published =
            page.await?.into_iter().filter(|release| !release.draft).map(|release| Release {
                tag: release.tag_name,
                text: release.body.unwrap_or_default(),
                is_prerelease: release.prerelease,
            });
        Ok(published.collect())
    }

    async fn commits(
        &self,
        api: &Api,
        project: &str,
        [from, to]: [&str; 2],
    ) -> Result<CommitRange, ApiError> {
        let (owner, name) = owner_and_name(project);
        let comparison = call(api, READ_SOURCE, |github| async move {
            github.repos(owner, name).compare_commits(from, to).send().await
        });
        let comparison = comparison.await?;
        let messages = comparison.commits.iter().rev().map(|listed| listed.commit.message.as_str());
        Ok(commit_range(messages, comparison.total_commits.try_into().ok()))
    }
}
