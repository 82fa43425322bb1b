//! Issues on Gitea.

use async_trait::async_trait;
use reqwest::Method;

use super::{GiteaForge, on_page};
use crate::forge::errors::ApiError;
use crate::forge::issues::{Issue, IssueText, IssueTracker, LIST_ISSUES, READ_ISSUE, WRITE_ISSUE};

#[async_trait]
impl IssueTracker for GiteaForge {
    async fn own_issues(&self, page: u32) -> Result<Vec<Issue>, ApiError> {
        let filter = [("state", "all"), ("type", "issues"), ("created_by", &self.account.login)];
        self.api.fetch(LIST_ISSUES, on_page(self.get("/issues").query(&filter), page)).await
    }

    async fn issue(&self, number: u64) -> Result<Issue, ApiError> {
        self.api.fetch(READ_ISSUE, self.get(&format!("/issues/{number}"))).await
    }

    async fn write_issue(
        &self,
        number: Option<u64>,
        text: &IssueText<'_>,
    ) -> Result<Issue, ApiError> {
        let repo = self.repo().await?;
        let request = match number {
            Some(number) => repo.request(Method::PATCH, &format!("issues/{number}")),
            None => repo.request(Method::POST, "issues"),
        };
        self.api.fetch(WRITE_ISSUE, request.json(&text.fields(number.is_none()))).await
    }
}
