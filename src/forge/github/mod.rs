//! GitHub and GitHub Enterprise Server, through octocrab.
//!
//! Replies are read into small types of our own: octocrab's models fail on any field they do not
//! expect.

pub mod app;
mod labels;
mod merge;
mod rate_limit;
mod signed_commits;

use std::sync::Arc;

use async_trait::async_trait;
use axum::body::Body;
use http::{Method, Request, StatusCode};
use jiff::Timestamp;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::Deserialize;
use serde_json::{Value, json};

pub use app::ForgeCredential;
pub use rate_limit::turn;
use signed_commits::GitHubSigner;

use super::api::{Api, encoded, revision_json};
use super::labels::Added;
use super::merge::{Merge, Merged};
use super::reply::{ForgeReply, TransportError};
use super::{Forge, ForgeError, file_urls};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate, PullState,
};
use crate::git::CommitSigner;

const PAGE_SIZE: usize = 100;

pub struct GitHub {
    api: Api,
    rest: Octocrab,
    /// `OWNER/NAME` as it is now: the URL's may be from before a rename.
    project: String,
    account: Account,
    web: Option<FileUrls>,
    /// The repository, as GitHub describes it.
    settings: Value,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    full_name: Option<String>,
}

#[derive(Deserialize)]
struct PullReply {
    number: u64,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    title: String,
    #[serde(default)]
    draft: bool,
    body: Option<String>,
    user: Option<Account>,
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    #[serde(default)]
    sha: String,
    /// Null once a fork is deleted.
    repo: Option<Repository>,
}

impl From<PullReply> for PullRequest {
    fn from(pull: PullReply) -> Self {
        let repositories = pull.head.repo.zip(pull.base.repo);
        Self {
            number: pull.number,
            url: pull.html_url,
            state: match (pull.state.as_str(), pull.merged_at) {
                ("open", _) => PullState::Open,
                (_, Some(_)) => PullState::Merged,
                (_, None) => PullState::Closed,
            },
            title: pull.title,
            is_draft: pull.draft,
            body: pull.body.unwrap_or_default(),
            head: pull.head.branch,
            head_commit: pull.head.sha,
            base: pull.base.branch,
            from_fork: repositories.is_none_or(|(head, base)| head.id != base.id),
            author: pull.user.unwrap_or_default(),
        }
    }
}

impl GitHub {
    pub async fn connect(api: Api, project: &str) -> Result<Self, Problem> {
        let rest = octocrab(&api, api.root.as_str())?;
        let account = account(&api, &rest).await?;
        let reply = send(&api, &rest, Method::GET, &format!("/repos/{project}"), None).await?;
        let repository: Repository = api.read("find the repository", &reply)?;
        let project = repository.full_name.unwrap_or_else(|| project.to_owned());
        let about: Value = api.read("find the repository", &reply)?;
        let web = file_urls(about["html_url"].as_str(), "blob", '#');
        Ok(Self { api, rest, project, account, web, settings: about })
    }

    /// `tail` follows the path of the repository's pull requests.
    async fn pulls(
        &self,
        method: Method,
        tail: &str,
        body: Option<Value>,
    ) -> Result<ForgeReply, Problem> {
        let path = format!("/repos/{}/pulls{tail}", self.project);
        send(&self.api, &self.rest, method, &path, body).await
    }

    async fn list(&self, filter: &str) -> Result<Vec<PullRequest>, Problem> {
        let page = |number| async move {
            let query = format!("?{filter}&per_page={PAGE_SIZE}&page={number}");
            self.pulls(Method::GET, &query, None).await
        };
        let pulls: Vec<PullReply> = self.api.pages(PAGE_SIZE, page).await?;
        Ok(pulls.into_iter().map(PullRequest::from).collect())
    }
}

#[async_trait]
impl Forge for GitHub {
    fn account(&self) -> &Account {
        &self.account
    }

    fn signer(&self) -> Option<Arc<dyn CommitSigner>> {
        let (api, project) = (self.api.clone(), self.project.clone());
        let is_app = self.account.login.ends_with("[bot]");
        is_app.then(|| Arc::new(GitHubSigner { api, project }) as _)
    }

    async fn open_pulls(&self) -> Result<Vec<PullRequest>, Problem> {
        self.list("state=open").await
    }

    async fn finished_pulls(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        // Without the owner, GitHub ignores the filter.
        let owner = self.project.split('/').next().unwrap_or_default();
        let head = encoded(&format!("{owner}:{branch}"));
        self.list(&format!("state=closed&head={head}")).await
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let PullRequestText { title, body, draft } = text;
        let body =
            json!({ "head": head, "base": base, "title": title, "body": body, "draft": draft });
        let post = || self.pulls(Method::POST, "", Some(body.clone()));
        self.api.create::<PullReply, _>(self, (head, base, text), post, classify).await
    }

    fn file_urls(&self) -> Option<&FileUrls> {
        self.web.as_ref()
    }

    async fn latest_pulls(&self) -> Result<LatestPulls, Problem> {
        let page = format!("?state=closed&per_page={PAGE_SIZE}");
        self.api.first_page::<PullReply>(PAGE_SIZE, &self.pulls(Method::GET, &page, None).await?)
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
        let reply =
            self.pulls(Method::PATCH, &format!("/{number}"), Some(revision_json(revision))).await?;
        Ok(self.api.read::<PullReply>("edit the pull request", &reply)?.into())
    }
}

/// On some of GitHub's plans a private repository has no drafts.
fn classify(reply: &ForgeReply, problem: Problem) -> ForgeError {
    if reply.body.contains("Draft pull requests are not supported") {
        ForgeError::DraftsUnsupported(problem)
    } else {
        ForgeError::Other(problem)
    }
}

/// octocrab's own retries would send a POST again at once, so they are off.
fn octocrab(api: &Api, root: &str) -> Result<Octocrab, Problem> {
    let builder = Octocrab::builder().add_retry_config(RetryConfig::None);
    let built = builder
        .base_uri(root.trim_end_matches('/'))
        .and_then(|b| b.build_with_reqwest(api.client.clone()));
    built.map_err(|error| api.unreachable(&TransportError::of(&error)))
}

/// App and workflow tokens may not ask for `/user`, but GraphQL tells them who they are.
async fn account(api: &Api, rest: &Octocrab) -> Result<Account, Problem> {
    const TASK: &str = "find the token's account";
    let user = send(api, rest, Method::GET, "/user", None).await?;
    if user.status == StatusCode::FORBIDDEN && !user.is_limited() {
        let query = json!({ "query": "query { viewer { login databaseId } }" });
        let reply = graphql(api, query).await?;
        if reply.is_limited() || reply.status.is_server_error() {
            return api.read(TASK, &reply);
        }
        let viewer =
            api.read::<Value>(TASK, &reply).ok().map(|json| json["data"]["viewer"].clone());
        if let Some(account) = viewer.and_then(|viewer| serde_json::from_value(viewer).ok()) {
            return Ok(account);
        }
    }
    api.read(TASK, &user)
}

async fn graphql(api: &Api, query: Value) -> Result<ForgeReply, Problem> {
    // Enterprise Server has GraphQL beside `/api/v3`, not below it.
    let root = api.root.as_str().trim_end_matches('/').trim_end_matches("/v3");
    send(api, &octocrab(api, root)?, Method::POST, "/graphql", Some(query)).await
}

async fn send(
    api: &Api,
    octocrab: &Octocrab,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<ForgeReply, Problem> {
    let attempt = |login| {
        let request = Request::builder()
            .method(&method)
            .uri(path)
            .header("accept", "application/vnd.github+json")
            .header("authorization", login);
        let request = octocrab.build_request(request, body.as_ref());
        async move {
            let response = async { octocrab.execute(request?).await }.await;
            ForgeReply::read(response.map_err(|error| TransportError::of(&error))?.map(Body::new))
                .await
        }
    };
    api.exchange(&method, path, attempt).await
}
