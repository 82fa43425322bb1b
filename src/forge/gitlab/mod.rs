//! GitLab. The gitlab crate builds each request; the shared client sends it, because the crate's
//! own has no timeout and stops paging at the first short page.

mod labels;
mod merge;

use async_trait::async_trait;
use gitlab::api::Endpoint;
use gitlab::api::projects::Project;
use gitlab::api::projects::merge_requests::{
    CreateMergeRequest, EditMergeRequest, MergeRequestState, MergeRequestStateEvent, MergeRequests,
};
use gitlab::api::users::CurrentUser;
use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::api::Api;
use super::labels::Added;
use super::merge::{Merge, Merged};
use super::reply::ForgeReply;
use super::{Forge, ForgeError, file_urls};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate, PullState,
};

const PAGE_SIZE: usize = 100;

pub struct GitLab {
    api: Api,
    project: u64,
    account: Account,
    web: Option<FileUrls>,
    /// The project, as GitLab describes it.
    settings: Value,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    username: String,
}

#[derive(Deserialize)]
struct Description {
    id: u64,
    web_url: Option<String>,
}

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

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self { id: Some(user.id), login: user.username }
    }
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

fn unbuildable(error: impl std::fmt::Display) -> Problem {
    Problem::new(
        format!("cannot build a request for GitLab: {error}"),
        "check the repository's URL",
    )
}

impl GitLab {
    pub async fn connect(api: Api, project: &str) -> Result<Self, Problem> {
        let (account, settings) = Default::default();
        let mut forge = Self { api, project: 0, account, web: None, settings };
        let reply = forge.send(&CurrentUser::builder().build().map_err(unbuildable)?, None).await?;
        forge.account = forge.api.read::<User>("find the token's account", &reply)?.into();
        let endpoint = Project::builder().project(project).build().map_err(unbuildable)?;
        let reply = forge.send(&endpoint, None).await?;
        let Description { id, web_url } = forge.api.read("find the project", &reply)?;
        (forge.project, forge.web) = (id, file_urls(web_url.as_deref(), "-/blob", '!'));
        forge.settings = forge.api.read("find the project", &reply)?;
        Ok(forge)
    }

    async fn send(
        &self,
        endpoint: &(impl Endpoint + Sync),
        page: Option<usize>,
    ) -> Result<ForgeReply, Problem> {
        let mut url = Url::parse(&self.api.url(&endpoint.endpoint())).map_err(unbuildable)?;
        endpoint.parameters().add_to_url(&mut url);
        let mut request = self.api.client.request(endpoint.method(), url);
        if let Some(page) = page {
            request = request.query(&[("per_page", PAGE_SIZE), ("page", page)]);
        }
        if let Some((media_type, body)) = endpoint.body().map_err(unbuildable)? {
            request = request.header(CONTENT_TYPE, media_type).body(body);
        }
        self.api.send(request).await
    }

    async fn list(&self, endpoint: MergeRequests<'_>) -> Result<Vec<PullRequest>, Problem> {
        let page = |number| self.send(&endpoint, Some(number));
        let requests: Vec<MergeRequest> = self.api.pages(PAGE_SIZE, page).await?;
        Ok(requests.into_iter().map(PullRequest::from).collect())
    }
}

#[async_trait]
impl Forge for GitLab {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn open_pulls(&self) -> Result<Vec<PullRequest>, Problem> {
        let endpoint =
            MergeRequests::builder().project(self.project).state(MergeRequestState::Opened).build();
        self.list(endpoint.map_err(unbuildable)?).await
    }

    async fn finished_pulls(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let endpoint = MergeRequests::builder().project(self.project).source_branch(branch).build();
        self.list(endpoint.map_err(unbuildable)?).await
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let mut endpoint = CreateMergeRequest::builder();
        endpoint
            .project(self.project)
            .source_branch(head)
            .target_branch(base)
            .remove_source_branch(true);
        let prefix = if text.draft { "Draft: " } else { "" };
        endpoint.title(format!("{prefix}{}", text.title)).description(&text.body);
        let endpoint = endpoint.build().map_err(unbuildable)?;
        let post = || self.send(&endpoint, None);
        self.api
            .create::<MergeRequest, _>(self, (head, base, text), post, |_, problem| problem.into())
            .await
    }

    fn file_urls(&self) -> Option<&FileUrls> {
        self.web.as_ref()
    }

    async fn latest_pulls(&self) -> Result<LatestPulls, Problem> {
        let endpoint = MergeRequests::builder().project(self.project).build();
        let reply = self.send(&endpoint.map_err(unbuildable)?, Some(1)).await?;
        self.api.first_page::<MergeRequest>(PAGE_SIZE, &reply)
    }

    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        self.status(number, commit).await
    }

    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        self.accept(merge).await
    }

    async fn cancel_merge(&self, number: u64) -> Result<bool, Problem> {
        self.cancel(number).await
    }

    async fn merged_at(&self, commit: &str, base: &str) -> Result<Option<Timestamp>, Problem> {
        self.landed(commit, base).await
    }

    async fn add_label_or_person(
        &self,
        number: u64,
        item: &LabelOrPerson,
    ) -> Result<Added, Problem> {
        self.add(number, item).await
    }

    async fn update(
        &self,
        number: u64,
        revision: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError> {
        let mut endpoint = EditMergeRequest::builder();
        endpoint.project(self.project).merge_request(number).description(&revision.body);
        if let Some(title) = &revision.title {
            endpoint.title(title);
        }
        if revision.close {
            endpoint.state_event(MergeRequestStateEvent::Close);
        }
        let reply = self.send(&endpoint.build().map_err(unbuildable)?, None).await?;
        Ok(self.api.read::<MergeRequest>("edit the merge request", &reply)?.into())
    }
}
