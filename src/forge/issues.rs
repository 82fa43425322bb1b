//! The issues of a repository, as far as the dashboard needs them.

use async_trait::async_trait;
use serde::Deserialize;

use super::errors::ApiError;
use crate::domain::types::forge::Account;

pub const LIST_ISSUES: &str = "list the issues";
pub const READ_ISSUE: &str = "read the dashboard's issue";
pub const WRITE_ISSUE: &str = "write the dashboard's issue";

/// GitHub and Gitea send it in this form.
#[derive(Clone, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub body: Option<String>,
    #[serde(rename = "user")]
    pub author: Option<Account>,
}

pub struct IssueText<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub is_open: bool,
}

#[async_trait]
pub trait IssueTracker: Send + Sync {
    /// One page of the account's issues, open or closed, and possibly others. It is empty past the end.
    async fn own_issues(&self, page: u32) -> Result<Vec<Issue>, ApiError>;

    async fn issue(&self, number: u64) -> Result<Issue, ApiError>;

    /// Without a number, it opens one. An existing one keeps its title.
    async fn write_issue(
        &self,
        number: Option<u64>,
        text: &IssueText<'_>,
    ) -> Result<Issue, ApiError>;
}

impl IssueText<'_> {
    /// The fields of the request on GitHub and Gitea.
    pub(super) fn fields(&self, is_new: bool) -> serde_json::Value {
        match is_new {
            true => serde_json::json!({ "title": self.title, "body": self.body }),
            false => {
                serde_json::json!({ "body": self.body, "state": if self.is_open { "open" } else { "closed" } })
            }
        }
    }
}
