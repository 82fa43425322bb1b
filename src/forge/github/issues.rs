//! Issues on GitHub. octocrab's model of one refuses some valid replies.

use async_trait::async_trait;
use serde_json::json;

use super::GitHubForge;
use super::client::{PAGE_SIZE, call, get};
use crate::forge::errors::ApiError;
use crate::forge::issues::{Issue, IssueText, IssueTracker, LIST_ISSUES, READ_ISSUE, WRITE_ISSUE};

#[async_trait]
impl IssueTracker for GitHubForge {
    async fn own_issues(&self, page: u32) -> Result<Vec<Issue>, ApiError> {
        let route = format!("/repos/{}/issues", self.project);
        let filter = json!({ "creator": self.account.login, "state": "all", "sort": "updated", "per_page": PAGE_SIZE, "page": page });
        call(&self.api, LIST_ISSUES, |github| async move { github.get(route, Some(&filter)).await })
            .await
    }

    async fn issue(&self, number: u64) -> Result<Issue, ApiError> {
        get(&self.api, READ_ISSUE, format!("/repos/{}/issues/{number}", self.project)).await
    }

    async fn write_issue(
        &self,
        number: Option<u64>,
        text: &IssueText<'_>,
    ) -> Result<Issue, ApiError> {
        let (route, fields) = (
            format!("/repos/{}/issues", self.repo().await?.project),
            text.fields(number.is_none()),
        );
        let write = |github: octocrab::Octocrab| async move {
            match number {
                Some(number) => github.patch(format!("{route}/{number}"), Some(&fields)).await,
                None => github.post(route, Some(&fields)).await,
            }
        };
        call(&self.api, WRITE_ISSUE, write).await
    }
}
