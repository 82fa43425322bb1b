//! Gitea and Forgejo.

mod account;
mod auto_merge;
mod errors;
mod first_push;
mod issues;
mod labels;
mod pulls;
mod releases;
mod repositories;
mod webhook;

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::api::Api;
use super::errors::ApiError;
use super::pulls::READ_PULL;
use super::{Forge, ForgeInfo, ForgeProvider};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{Account, FileUrls};

const PAGE_SIZE: u8 = 50;

static INFO: ForgeInfo = ForgeInfo {
    name: "gitea",
    aliases: &["forgejo"],
    help: Some("Gitea or Forgejo"),
    hosts: &["codeberg.org", "gitea.com"],
    api_path: "api/v1",
    has_subgroups: false,
    token_variables: &["GITEA_TOKEN", "FORGEJO_TOKEN"],
    git_user: "x-access-token",
    app_login: None,
    files_route: "src/commit",
    compare_route: "compare",
    pull_sign: '#',
    remedies: errors::REMEDIES,
};

pub struct Gitea;

/// Lists pull requests by the URL's name, so that an idle pass need not look the repository up.
struct GiteaForge {
    api: Api,
    project: String,
    account: Account,
    repo: OnceCell<GiteaRepo>,
}

struct GiteaRepo {
    api: Api,
    /// Its present `OWNER/NAME`: the URL's may be from before a rename.
    project: String,
    account: Account,
    file_urls: Option<FileUrls>,
    /// The repository, as Gitea describes it.
    settings: Value,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    html_url: Option<String>,
    #[serde(flatten)]
    settings: Value,
}

#[async_trait]
impl ForgeProvider for Gitea {
    fn info(&self) -> &'static ForgeInfo {
        &INFO
    }

    async fn connect(&self, api: Api, project: &str) -> Result<Box<dyn Forge>, Problem> {
        let account = account::find(&api).await?;
        Ok(Box::new(GiteaForge {
            api,
            project: project.to_owned(),
            account,
            repo: OnceCell::new(),
        }))
    }
}

impl GiteaForge {
    /// A GET of the repository, or of what `route` adds to its path.
    fn get(&self, route: &str) -> RequestBuilder {
        self.api.request(Method::GET, &format!("repos/{}{route}", self.project))
    }

    async fn repo(&self) -> Result<&GiteaRepo, ApiError> {
        let look_up = async {
            let (api, account) = (self.api.clone(), self.account.clone());
            let Repository { full_name: project, html_url, settings } =
                api.fetch("find the repository", self.get("")).await?;
            let file_urls = INFO.file_urls(html_url.as_deref());
            Ok(GiteaRepo { api, project, account, file_urls, settings })
        };
        self.repo.get_or_try_init(|| look_up).await
    }
}

impl GiteaRepo {
    /// `route` is below the repository.
    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.api.request(method, &format!("repos/{}/{route}", self.project))
    }

    async fn get(&self, task: &str, route: &str) -> Result<Value, ApiError> {
        self.api.fetch(task, self.request(Method::GET, route)).await
    }

    async fn pull(&self, number: u64) -> Result<Value, ApiError> {
        self.get(READ_PULL, &format!("pulls/{number}")).await
    }
}

fn on_page(request: RequestBuilder, number: u32) -> RequestBuilder {
    request.query(&[("limit", PAGE_SIZE.into()), ("page", number)])
}
