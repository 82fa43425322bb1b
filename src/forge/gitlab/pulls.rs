//! Lists, opens and edits merge requests on GitLab.

use async_trait::async_trait;
use gitlab::api::projects::merge_requests::{
    CreateMergeRequest, EditMergeRequest, MergeRequestOrderBy, MergeRequestState,
    MergeRequestStateEvent, MergeRequests, MergeRequestsBuilder,
};
use jiff::Timestamp;
use serde::Deserialize;

use super::client::{PAGE_SIZE, fetch, fetch_page};
use super::endpoints::WithParameter;
use super::{GitLabForge, User, auto_merge, labels};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate, PullState,
};
use crate::forge::api::Api;
use crate::forge::errors::{ApiError, optional};
use crate::forge::open_pulls::{OpenPullLister, PullFilter, list_open};
use crate::forge::paging::Paged;
use crate::forge::pulls::{LIST_PULLS, latest, open_once};
use crate::forge::{Added, Forge, ForgeError, Merge, Merged};

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    title: String,
    #[serde(default)]
    draft: bool,
    description: Option<String>,
    author: Option<User>,
    source_branch: String,
    target_branch: String,
    sha: Option<String>,
    /// Null once a fork is deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        Self {
            number: request.iid,
            url: request.web_url,
            state: match request.state.as_str() {
                "opened" => PullState::Open,
                // `locked` is a merge in progress.
                "merged" | "locked" => PullState::Merged,
                _ => PullState::Closed,
            },
            title: request.title,
            is_draft: request.draft,
            body: request.description.unwrap_or_default(),
            head: request.source_branch,
            head_commit: request.sha.unwrap_or_default(),
            base: request.target_branch,
            from_fork: request.source_project_id != Some(request.target_project_id),
            author: request.author.map(Account::from).unwrap_or_default(),
        }
    }
}

impl GitLabForge {
    /// One page of the merge requests from the project's own branches, which only its members can open.
    async fn page(
        &self,
        api: &Api,
        mut filter: MergeRequestsBuilder<'_>,
        number: u32,
    ) -> Result<Paged<Vec<PullRequest>>, ApiError> {
        let project = match self.id.get() {
            Some(&id) => id,
            None => self.repo().await?.project,
        };
        let id = project.to_string();
        let own =
            |endpoint| WithParameter { endpoint, name: "source_project_id", value: Some(&id) };
        let endpoint = filter.project(project).build().map(own);
        Ok(fetch_page::<MergeRequest>(api, LIST_PULLS, endpoint, number).await?.convert())
    }

    /// One page of merge requests by their last change: those from the project with the id `source`,
    /// or else the account's. Any tells the project's id.
    async fn latest_page(&self, source: Option<u64>, number: u32) -> Result<LatestPulls, ApiError> {
        let (mut filter, id) = (MergeRequests::builder(), source.map(|id| id.to_string()));
        filter.project(self.project.as_str()).order_by(MergeRequestOrderBy::UpdatedAt);
        if source.is_none() {
            filter.author(self.account.login.as_str());
        }
        let from =
            |endpoint| WithParameter { endpoint, name: "source_project_id", value: id.as_deref() };
        let endpoint = filter.build().map(from);
        let page = fetch_page::<MergeRequest>(&self.api, LIST_PULLS, endpoint, number).await?;
        if let Some(request) = page.content.first() {
            self.id.set(request.target_project_id).ok();
        }
        Ok(latest(page, PAGE_SIZE))
    }
}

#[async_trait]
impl OpenPullLister for GitLabForge {
    const PAGE_SIZE: u8 = PAGE_SIZE;
    const FILTERS_BY_AUTHOR: bool = true;
    const FILTERS_BY_BRANCH: bool = true;

    async fn open_page(
        &self,
        api: &Api,
        filter: PullFilter<'_>,
        number: u32,
    ) -> Result<Paged<Vec<PullRequest>>, ApiError> {
        let mut requests = MergeRequests::builder();
        requests.state(MergeRequestState::Opened);
        match filter {
            PullFilter::None => &mut requests,
            PullFilter::Author(login) => requests.author(login),
            PullFilter::Branch(branch) => requests.source_branch(branch),
        };
        self.page(api, requests, number).await
    }
}

#[async_trait]
impl Forge for GitLabForge {
    fn account(&self) -> &Account {
        &self.account
    }

    fn issues(&self) -> Option<&dyn crate::forge::IssueTracker> {
        Some(self)
    }

    fn listing_id(&self) -> Option<&dyn crate::forge::ListingId> {
        Some(self)
    }

    async fn file_urls(&self) -> Option<&FileUrls> {
        self.repo().await.ok()?.file_urls.as_ref()
    }

    async fn open_pulls(
        &self,
        branches: &[&str],
        former_authors: &[String],
    ) -> Result<Vec<PullRequest>, Problem> {
        // The listing needs the project's id. Where that comes from this page, one request does for both.
        if !self.id.initialized() && !self.repo.initialized() {
            let source = self.suggested_id.get().copied();
            let page = self.latest_page(source, 1).await?;
            let has_none =
                page.pulls.is_empty() && branches.is_empty() && former_authors.is_empty();
            if source.is_none() || source == self.id.get().copied() {
                *self.latest.lock() = Some((page, source.is_none()));
            }
            if has_none && source.is_none() {
                return Ok(Vec::new());
            }
        }
        list_open(self, &self.api, &self.account, branches, former_authors).await
    }

    async fn finished_pulls(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let mut filter = MergeRequests::builder();
        filter.source_branch(branch);
        Ok(self.page(&self.api, filter, 1).await?.content)
    }

    async fn latest_pulls(&self, only_own: bool, number: u32) -> Result<LatestPulls, Problem> {
        let known = self.latest.lock().take().filter(|_| number == 1);
        match known {
            Some((page, has_only_own)) if has_only_own == only_own => Ok(page),
            _ if only_own => Ok(self.latest_page(None, number).await?),
            _ => {
                let mut filter = MergeRequests::builder();
                filter.order_by(MergeRequestOrderBy::UpdatedAt);
                Ok(latest(self.page(&self.api, filter, number).await?, PAGE_SIZE))
            }
        }
    }

    async fn pull(&self, number: u64) -> Result<Option<PullRequest>, Problem> {
        Ok(optional(self.repo().await?.merge_request::<MergeRequest>(number).await)?
            .map(PullRequest::from))
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let (project, mut endpoint) = (self.repo().await?.project, CreateMergeRequest::builder());
        endpoint
            .project(project)
            .source_branch(head)
            .target_branch(base)
            .remove_source_branch(true);
        let prefix = if text.draft { "Draft: " } else { "" };
        endpoint.title(format!("{prefix}{}", text.title)).description(&text.body);
        let post = || fetch::<MergeRequest>(&self.api, "open the merge request", endpoint.build());
        Ok(open_once(&self.api, self, (head, base, text), post).await?)
    }

    async fn update(
        &self,
        number: u64,
        update: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError> {
        let (project, mut endpoint) = (self.repo().await?.project, EditMergeRequest::builder());
        endpoint.project(project).merge_request(number).description(&update.body);
        if let Some(title) = &update.title {
            endpoint.title(title);
        }
        if update.close {
            endpoint.state_event(MergeRequestStateEvent::Close);
        }
        Ok(fetch::<MergeRequest>(&self.api, "edit the merge request", endpoint.build())
            .await?
            .into())
    }

    async fn add_label_or_person(
        &self,
        number: u64,
        item: &LabelOrPerson,
    ) -> Result<Added, Problem> {
        labels::add(self.repo().await?, number, item).await
    }

    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        auto_merge::status(self.repo().await?, number, commit).await
    }

    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        auto_merge::merge(self.repo().await?, merge).await
    }

    async fn cancel_merge(&self, number: u64) -> Result<bool, Problem> {
        auto_merge::cancel(self.repo().await?, number).await
    }

    async fn merged_at(&self, commit: &str, base: &str) -> Result<Option<Timestamp>, Problem> {
        auto_merge::merged_at(self.repo().await?, commit, base).await
    }
}
