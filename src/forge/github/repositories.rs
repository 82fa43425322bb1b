//! The repositories of an organisation or of an App's installation on GitHub.

use async_trait::async_trait;
use octocrab::Octocrab;
use serde::Deserialize;

use super::client::{NO_PARAMETERS, PAGE_SIZE, call_page};
use super::{GitHub, RepoReply};
use crate::domain::types::diagnostic::Problem;
use crate::forge::api::Api;
use crate::forge::paging::all_pages;
use crate::forge::repositories::{ListedRepo, RepoLister, RepoQuery};

#[derive(Deserialize)]
struct InstallationPage {
    repositories: Vec<RepoReply>,
}

async fn page(
    github: Octocrab,
    query: &RepoQuery<'_>,
    number: u32,
) -> octocrab::Result<Vec<ListedRepo>> {
    let paging = format!("per_page={PAGE_SIZE}&page={number}");
    let repositories = if query.is_app {
        let route = format!("/installation/repositories?{paging}");
        github.get::<InstallationPage, _, _>(route, NO_PARAMETERS).await?.repositories
    } else {
        let route = format!("/orgs/{}/repos?sort=full_name&{paging}", query.owner);
        github.get(route, NO_PARAMETERS).await?
    };
    let listed = |RepoReply { full_name, topics, archived, disabled, fork, .. }| ListedRepo {
        full_name: full_name.unwrap_or_default(),
        topics,
        is_read_only: [archived, disabled].contains(&Some(true)),
        is_fork: fork == Some(true),
    };
    Ok(repositories.into_iter().map(listed).collect())
}

#[async_trait]
impl RepoLister for GitHub {
    async fn repositories(
        &self,
        api: &Api,
        query: &RepoQuery<'_>,
    ) -> Result<Vec<ListedRepo>, Problem> {
        let fetch = |number| call_page(api, &query.task, move |github| page(github, query, number));
        match all_pages(&query.task, PAGE_SIZE, fetch).await {
            // A 403 has many causes, each with words of its own.
            Err(error) if error.has_status(404) => {
                let remedy =
                    "name an organisation in `url`; a person's repositories take a GitHub App";
                Err(error.with_remedy(remedy).into())
            }
            listed => Ok(listed?),
        }
    }
}
