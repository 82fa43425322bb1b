//! GitHub and GitHub Enterprise Server, through octocrab.

mod app;
mod attestations;
mod auto_merge;
mod client;
mod errors;
mod issues;
mod labels;
mod pulls;
mod rate_limit;
mod releases;
mod repositories;
mod signed_commits;
mod sweep;
mod webhook;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::api::Api;
use super::attestations::AttestationSource;
use super::errors::ApiError;
use super::reply::{ForgeReply, TransientRefusal};
use super::{Forge, ForgeInfo, ForgeProvider, ReadVariable};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{Account, FileUrls};
use crate::domain::types::text::authority;
use client::{get, graphql};

static INFO: ForgeInfo = ForgeInfo {
    name: "github",
    aliases: &[],
    help: None,
    hosts: &["github.com", ".ghe.com"],
    api_path: "api/v3",
    has_subgroups: false,
    token_variables: &["GITHUB_TOKEN", "GH_TOKEN"],
    git_user: "x-access-token",
    app_login: Some(app::login),
    files_route: "blob",
    compare_route: "compare",
    pull_sign: '#',
    remedies: errors::REMEDIES,
};

pub struct GitHub;

/// Lists pull requests by the URL's name, so that an idle pass need not look the repository up.
struct GitHubForge {
    api: Api,
    project: String,
    account: Account,
    repo: OnceCell<GitHubRepo>,
}

struct GitHubRepo {
    api: Api,
    /// Its present `OWNER/NAME`: the URL's may be from before a rename.
    project: String,
    account: Account,
    file_urls: Option<FileUrls>,
    settings: RepoReply,
}

/// What is read of a repository. octocrab's model refuses some valid replies, as a test shows.
#[derive(Deserialize)]
struct RepoReply {
    full_name: Option<String>,
    html_url: Option<String>,
    private: Option<bool>,
    visibility: Option<String>,
    topics: Option<Vec<String>>,
    archived: Option<bool>,
    disabled: Option<bool>,
    fork: Option<bool>,
    allow_merge_commit: Option<bool>,
    allow_squash_merge: Option<bool>,
    allow_rebase_merge: Option<bool>,
}

#[async_trait]
impl ForgeProvider for GitHub {
    fn info(&self) -> &'static ForgeInfo {
        &INFO
    }

    async fn connect(&self, api: Api, project: &str) -> Result<Box<dyn Forge>, Problem> {
        let account = account(&api).await?;
        Ok(Box::new(GitHubForge {
            api,
            project: project.to_owned(),
            account,
            repo: OnceCell::new(),
        }))
    }

    /// The hosts that GitHub runs have their API at a host of its own.
    fn default_api_url(&self, origin: &Url, above: &[String]) -> String {
        match authority(origin) {
            host if INFO.is_known_host(&host) => format!("https://api.{host}"),
            _ => INFO.api_url_below(origin, above),
        }
    }

    fn complete_api_url(&self, given: &str) -> String {
        given.to_owned()
    }

    fn attestations(&self) -> Option<&dyn AttestationSource> {
        Some(self)
    }

    fn sweeper(&self) -> Option<&dyn super::Sweeper> {
        Some(self)
    }

    /// The Action supplies `GITHUB_TOKEN` unasked, so it names the one server that may see it.
    fn token_variables(&self, host: &str, variable: ReadVariable) -> &'static [&'static str] {
        let is_here = |server: String| Url::parse(&server).is_ok_and(|url| authority(&url) == host);
        if variable("IMAGEBUMP_GITHUB_TOKEN_FOR").is_none_or(is_here) {
            INFO.token_variables
        } else {
            &["GH_TOKEN"]
        }
    }

    fn transient_refusal(&self, reply: &ForgeReply) -> Option<TransientRefusal> {
        errors::transient_refusal(reply)
    }
}

impl GitHubForge {
    async fn repo(&self) -> Result<&GitHubRepo, ApiError> {
        let look_up = async {
            let (api, account) = (self.api.clone(), self.account.clone());
            let settings = repository(&api, "find the repository", &self.project).await?;
            let project = settings.full_name.as_ref().unwrap_or(&self.project).clone();
            let file_urls = INFO.file_urls(settings.html_url.as_deref());
            Ok(GitHubRepo { api, project, account, file_urls, settings })
        };
        self.repo.get_or_try_init(|| look_up).await
    }
}

fn owner_and_name(project: &str) -> (&str, &str) {
    project.split_once('/').unwrap_or_default()
}

async fn repository(api: &Api, task: &str, project: &str) -> Result<RepoReply, ApiError> {
    get(api, task, format!("/repos/{project}")).await
}

/// App and workflow tokens may not ask for `/user`, but GraphQL tells them who they are.
async fn account(api: &Api) -> Result<Account, ApiError> {
    const TASK: &str = "find the token's account";
    const INSTALLATION_TOKEN: &str = "ghs_";
    let user = || get(api, TASK, "/user".to_owned());
    let mut refusal = None;
    if !api.has_token_with(INSTALLATION_TOKEN).await {
        match user().await {
            Err(error) if error.reply_is(ForgeReply::is_forbidden) => refusal = Some(error),
            answer => return answer,
        }
    }
    let is_outage = |reply: &ForgeReply| reply.status.is_server_error();
    let query = json!({ "query": "query { viewer { login databaseId } }" });
    let data = match graphql(api, TASK, &query).await {
        Err(error) if error.reply.as_deref().is_none_or(is_outage) => return Err(error),
        Ok(Ok(data)) => data,
        _ => Value::Null,
    };
    match (serde_json::from_value(data["viewer"].clone()), refusal) {
        (Ok(account), _) => Ok(account),
        (Err(_), Some(refusal)) => Err(refusal),
        // Its refusal names the cause.
        (Err(_), None) => user().await,
    }
}

#[cfg(test)]
mod tests {
    use octocrab::models::Repository;

    use super::*;

    /// GitHub's OpenAPI description allows each of these. So does it a null `gravatar_id` in any
    /// account, which the stand-in sends and which rules out octocrab's issues, releases and users.
    #[test]
    fn a_repository_is_read_where_octocrab_refuses_it() {
        let license =
            json!({"key": "other", "name": "Other", "node_id": "n", "spdx_id": null, "url": null});
        let plain = json!({"id": 1, "name": "b", "full_name": "a/b", "url": "https://a.test/b"});
        assert!(Repository::deserialize(&plain).is_ok());
        for (key, value) in [("license", license), ("permissions", json!({"admin": false}))] {
            let mut reply = plain.clone();
            reply[key] = value;
            assert!(Repository::deserialize(&reply).is_err(), "{key}");
            assert_eq!(RepoReply::deserialize(&reply).unwrap().full_name.unwrap(), "a/b");
        }
    }
}
