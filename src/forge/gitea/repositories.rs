//! The repositories of an organisation on Gitea.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;

use super::{Gitea, PAGE_SIZE, on_page};
use crate::domain::types::diagnostic::Problem;
use crate::forge::api::Api;
use crate::forge::paging::all_pages;
use crate::forge::repositories::{ListedRepo, RepoLister, RepoQuery};

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    topics: Option<Vec<String>>,
    archived: Option<bool>,
    /// A mirror refuses every push.
    mirror: Option<bool>,
    fork: Option<bool>,
}

impl From<Repository> for ListedRepo {
    fn from(Repository { full_name, topics, archived, mirror, fork }: Repository) -> Self {
        let is_read_only = [archived, mirror].contains(&Some(true));
        Self { full_name, topics, is_read_only, is_fork: fork == Some(true) }
    }
}

#[async_trait]
impl RepoLister for Gitea {
    async fn repositories(
        &self,
        api: &Api,
        query: &RepoQuery<'_>,
    ) -> Result<Vec<ListedRepo>, Problem> {
        let path = format!("orgs/{}/repos", query.owner);
        let page =
            |number| api.fetch_page(&query.task, on_page(api.request(Method::GET, &path), number));
        match all_pages::<Repository, _>(&query.task, PAGE_SIZE, page).await {
            Err(error) if error.has_status(403) || error.has_status(404) => {
                let remedy =
                    "name an organisation in `url`, and give the token `read:organization`";
                Err(error.with_remedy(remedy).into())
            }
            listed => Ok(listed?.into_iter().map(ListedRepo::from).collect()),
        }
    }
}
