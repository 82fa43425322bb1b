//! The projects of a group and its subgroups on GitLab.

use async_trait::async_trait;
use gitlab::api::common::SortOrder;
use gitlab::api::groups::projects::{GroupProjects, GroupProjectsOrderBy};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::GitLab;
use super::client::{PAGE_SIZE, fetch_page};
use super::endpoints::WithParameter;
use crate::domain::types::diagnostic::Problem;
use crate::forge::api::Api;
use crate::forge::paging::all_pages;
use crate::forge::repositories::{ListedRepo, RepoLister, RepoQuery};

#[derive(Deserialize)]
struct Project {
    path_with_namespace: String,
    topics: Option<Vec<String>>,
    archived: Option<bool>,
    marked_for_deletion_on: Option<String>,
    /// Left out if the token may not see that project.
    forked_from_project: Option<IgnoredAny>,
    /// A setting that only a fork has.
    mr_default_target_self: Option<bool>,
}

impl From<Project> for ListedRepo {
    fn from(project: Project) -> Self {
        let is_read_only =
            project.archived == Some(true) || project.marked_for_deletion_on.is_some();
        let is_fork =
            project.forked_from_project.is_some() || project.mr_default_target_self.is_some();
        Self {
            full_name: project.path_with_namespace,
            topics: project.topics,
            is_read_only,
            is_fork,
        }
    }
}

#[async_trait]
impl RepoLister for GitLab {
    async fn repositories(
        &self,
        api: &Api,
        query: &RepoQuery<'_>,
    ) -> Result<Vec<ListedRepo>, Problem> {
        let mut projects = GroupProjects::builder();
        projects.group(query.owner).include_subgroups(true).with_shared(false).archived(false);
        projects.order_by(GroupProjectsOrderBy::Id).sort(SortOrder::Ascending);
        let with_topic = |endpoint| WithParameter { endpoint, name: "topic", value: query.topic };
        let page = |number| fetch_page(api, &query.task, projects.build().map(with_topic), number);
        match all_pages::<Project, _>(&query.task, PAGE_SIZE, page).await {
            Err(error) if error.has_status(404) => {
                let remedy = "name a group in `url`, and make the token's account a member of it";
                Err(error.with_remedy(remedy).into())
            }
            listed => Ok(listed?.into_iter().map(ListedRepo::from).collect()),
        }
    }
}
