//! Issues on GitLab.

use async_trait::async_trait;
use gitlab::api::projects::issues::{self, CreateIssue, EditIssue, IssueStateEvent, Issues};
use serde::Deserialize;

use super::client::{fetch, fetch_page};
use super::{GitLabForge, User};
use crate::forge::errors::ApiError;
use crate::forge::issues::{Issue, IssueText, IssueTracker, LIST_ISSUES, READ_ISSUE, WRITE_ISSUE};

#[derive(Deserialize)]
struct IssueReply {
    iid: u64,
    description: Option<String>,
    author: Option<User>,
}

impl From<IssueReply> for Issue {
    fn from(IssueReply { iid, description, author }: IssueReply) -> Self {
        Self { number: iid, body: description, author: author.map(Into::into) }
    }
}

#[async_trait]
impl IssueTracker for GitLabForge {
    async fn own_issues(&self, page: u32) -> Result<Vec<Issue>, ApiError> {
        let endpoint = Issues::builder()
            .project(self.project.as_str())
            .author(self.account.login.as_str())
            .build();
        Ok(fetch_page::<IssueReply>(&self.api, LIST_ISSUES, endpoint, page)
            .await?
            .convert()
            .content)
    }

    async fn issue(&self, number: u64) -> Result<Issue, ApiError> {
        let endpoint =
            issues::Issue::builder().project(self.project.as_str()).issue(number).build();
        Ok(fetch::<IssueReply>(&self.api, READ_ISSUE, endpoint).await?.into())
    }

    async fn write_issue(
        &self,
        number: Option<u64>,
        text: &IssueText<'_>,
    ) -> Result<Issue, ApiError> {
        let project = self.repo().await?.project;
        let reply: IssueReply = match number {
            Some(number) => {
                let event =
                    if text.is_open { IssueStateEvent::Reopen } else { IssueStateEvent::Close };
                let endpoint = EditIssue::builder()
                    .project(project)
                    .issue(number)
                    .description(text.body)
                    .state_event(event)
                    .build();
                fetch(&self.api, WRITE_ISSUE, endpoint).await?
            }
            None => {
                let endpoint = CreateIssue::builder()
                    .project(project)
                    .title(text.title)
                    .description(text.body)
                    .build();
                fetch(&self.api, WRITE_ISSUE, endpoint).await?
            }
        };
        Ok(reply.into())
    }
}
