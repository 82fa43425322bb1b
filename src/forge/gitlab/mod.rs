//! GitLab.

mod auto_merge;
mod client;
mod endpoints;
mod errors;
mod issues;
mod job_token;
mod labels;
mod pulls;
mod releases;
mod repositories;
mod sweep;
mod webhook;

use async_trait::async_trait;
use gitlab::api::projects::Project;
use gitlab::api::projects::merge_requests::MergeRequest;
use gitlab::api::users::CurrentUser;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::api::Api;
use super::errors::ApiError;
use super::reply::{ForgeReply, TransientRefusal};
use super::{Forge, ForgeInfo, ForgeProvider, ReadVariable};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{Account, FileUrls, LatestPulls};
use crate::sys::secret::Secret;
use client::fetch;

static INFO: ForgeInfo = ForgeInfo {
    name: "gitlab",
    aliases: &[],
    help: None,
    hosts: &["gitlab.com"],
    api_path: "api/v4",
    has_subgroups: true,
    token_variables: &["GITLAB_TOKEN"],
    git_user: "oauth2",
    app_login: None,
    files_route: "-/blob",
    compare_route: "-/compare",
    pull_sign: '!',
    remedies: errors::REMEDIES,
};

pub struct GitLab;

/// Lists pull requests by the URL's name, so that an idle pass need not look the project up.
struct GitLabForge {
    api: Api,
    project: String,
    account: Account,
    repo: OnceCell<GitLabRepo>,
    /// The project's id, if a merge request has told it.
    id: OnceCell<u64>,
    /// The id that the memory has.
    suggested_id: OnceCell<u64>,
    /// The first page of the latest merge requests until it is asked for, and whether it has only
    /// the account's.
    latest: Mutex<Option<(LatestPulls, bool)>>,
}

struct GitLabRepo {
    api: Api,
    project: u64,
    file_urls: Option<FileUrls>,
    /// The project, as GitLab describes it.
    settings: Value,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    username: String,
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self { id: Some(user.id), login: user.username }
    }
}

#[derive(Deserialize)]
struct ProjectReply {
    id: u64,
    web_url: Option<String>,
    #[serde(flatten)]
    settings: Value,
}

#[async_trait]
impl ForgeProvider for GitLab {
    fn info(&self) -> &'static ForgeInfo {
        &INFO
    }

    async fn connect(&self, api: Api, project: &str) -> Result<Box<dyn Forge>, Problem> {
        let user: User =
            fetch(&api, "find the token's account", CurrentUser::builder().build()).await?;
        let account = user.into();
        let (project, (repo, id, suggested_id, latest)) = (project.to_owned(), Default::default());
        Ok(Box::new(GitLabForge { api, project, account, repo, id, suggested_id, latest }))
    }

    fn sweeper(&self) -> Option<&dyn super::Sweeper> {
        Some(self)
    }

    /// What comes before the owner in a URL is taken for the groups that it is in.
    fn default_api_url(&self, origin: &Url, _above: &[String]) -> String {
        format!("{origin}{}", INFO.api_path)
    }

    fn check_token(&self, token: Option<&Secret>, variable: ReadVariable) -> Result<(), Problem> {
        job_token::refuse(token, variable)
    }

    fn plain_git_user(&self, token: &Secret, variable: ReadVariable) -> Option<&'static str> {
        job_token::is_of_job(token, variable).then_some("gitlab-ci-token")
    }

    fn transient_refusal(&self, reply: &ForgeReply) -> Option<TransientRefusal> {
        errors::transient_refusal(reply)
    }
}

impl GitLabForge {
    async fn repo(&self) -> Result<&GitLabRepo, ApiError> {
        let look_up = async {
            let endpoint = Project::builder().project(self.project.as_str()).build();
            let ProjectReply { id, web_url, settings } =
                fetch(&self.api, "find the project", endpoint).await?;
            let file_urls = INFO.file_urls(web_url.as_deref());
            Ok(GitLabRepo { api: self.api.clone(), project: id, file_urls, settings })
        };
        self.repo.get_or_try_init(|| look_up).await
    }
}

impl super::ListingId for GitLabForge {
    fn suggest(&self, id: u64) {
        self.suggested_id.set(id).ok();
    }

    fn known(&self) -> Option<u64> {
        self.id.get().or(self.repo.get().map(|repo| &repo.project)).copied()
    }
}

impl GitLabRepo {
    async fn merge_request<T: DeserializeOwned>(&self, number: u64) -> Result<T, ApiError> {
        let endpoint = MergeRequest::builder().project(self.project).merge_request(number).build();
        fetch(&self.api, "read the merge request", endpoint).await
    }
}
