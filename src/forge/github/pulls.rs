//! Lists, opens and edits pull requests on GitHub.
//!
//! octocrab's builders make the requests, but the replies are read into a small type of our own. One
//! pull request of anybody's that did not fit octocrab's model would hide all of the bot's.

use std::collections::BTreeMap;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use octocrab::params::pulls::Sort;
use octocrab::params::{Direction, State};
use serde::Deserialize;

use super::client::{PAGE_SIZE, call, call_page, get};
use super::signed_commits::GitHubSigner;
use super::{GitHubForge, auto_merge, errors, labels, owner_and_name};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate, PullState,
};
use crate::forge::api::Api;
use crate::forge::errors::{ApiError, optional};
use crate::forge::open_pulls::{OpenPullLister, PullFilter, list_open};
use crate::forge::paging::Paged;
use crate::forge::pulls::{LIST_PULLS, READ_PULL, latest, open_once};
use crate::forge::{Added, Forge, ForgeError, Merge, Merged};
use crate::git::CommitSigner;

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
    head: PullBranch,
    base: PullBranch,
}

#[derive(Deserialize)]
struct PullBranch {
    #[serde(rename = "ref")]
    branch: String,
    #[serde(default)]
    sha: String,
    /// Null once a fork is deleted.
    repo: Option<RepositoryId>,
}

#[derive(Deserialize)]
struct RepositoryId {
    id: u64,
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

async fn page(
    api: &Api,
    project: &str,
    state: State,
    head: Option<&str>,
    number: u32,
) -> Result<Paged<Vec<PullRequest>>, ApiError> {
    let (owner, name) = owner_and_name(project);
    let page = call_page::<Vec<PullReply>, _>(api, LIST_PULLS, |github| async move {
        let pulls = github.pulls(owner, name);
        let mut filter = pulls.list().state(state).per_page(PAGE_SIZE).page(number);
        if matches!(state, State::Closed) {
            filter = filter.sort(Sort::Updated).direction(Direction::Descending);
        }
        if let Some(branch) = head {
            // Without the owner, GitHub ignores the filter.
            filter = filter.head(format!("{owner}:{branch}"));
        }
        github.get(format!("/repos/{owner}/{name}/pulls"), Some(&filter)).await
    });
    Ok(page.await?.convert())
}

#[async_trait]
impl OpenPullLister for GitHubForge {
    const PAGE_SIZE: u8 = PAGE_SIZE;
    const FILTERS_BY_AUTHOR: bool = false;
    const FILTERS_BY_BRANCH: bool = true;

    async fn open_page(
        &self,
        api: &Api,
        filter: PullFilter<'_>,
        number: u32,
    ) -> Result<Paged<Vec<PullRequest>>, ApiError> {
        let head = if let PullFilter::Branch(branch) = filter { Some(branch) } else { None };
        let project = if head.is_some() { &self.repo().await?.project } else { &self.project };
        page(api, project, State::Open, head, number).await
    }
}

#[async_trait]
impl Forge for GitHubForge {
    fn account(&self) -> &Account {
        &self.account
    }

    fn issues(&self) -> Option<&dyn crate::forge::IssueTracker> {
        Some(self)
    }

    async fn file_urls(&self) -> Option<&FileUrls> {
        self.repo().await.ok()?.file_urls.as_ref()
    }

    fn signer(&self) -> Option<Arc<dyn CommitSigner>> {
        let (api, project) = (self.api.clone(), self.project.clone());
        let is_app = self.account.login.ends_with("[bot]");
        is_app.then(|| Arc::new(GitHubSigner { api, project }) as _)
    }

    async fn open_pulls(
        &self,
        branches: &[&str],
        former_authors: &[String],
    ) -> Result<Vec<PullRequest>, Problem> {
        list_open(self, &self.api, &self.account, branches, former_authors).await
    }

    async fn finished_pulls(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let project = &self.repo().await?.project;
        Ok(page(&self.api, project, State::Closed, Some(branch), 1).await?.content)
    }

    async fn latest_pulls(&self, _: bool, number: u32) -> Result<LatestPulls, Problem> {
        Ok(latest(page(&self.api, &self.project, State::Closed, None, number).await?, PAGE_SIZE))
    }

    async fn pull(&self, number: u64) -> Result<Option<PullRequest>, Problem> {
        let route = format!("/repos/{}/pulls/{number}", self.project);
        Ok(optional(get::<PullReply>(&self.api, READ_PULL, route).await)?.map(PullRequest::from))
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let (owner, name) = owner_and_name(&self.repo().await?.project);
        let post = || {
            call::<PullReply, _>(&self.api, "open the pull request", |github| async move {
                let pulls = github.pulls(owner, name);
                let fields = pulls
                    .create(&text.title, head, base)
                    .body::<&str>(&*text.body)
                    .draft(text.draft);
                github.post(format!("/repos/{owner}/{name}/pulls"), Some(&fields)).await
            })
        };
        open_once(&self.api, self, (head, base, text), post).await.map_err(errors::of_open)
    }

    async fn update(
        &self,
        number: u64,
        update: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError> {
        let (owner, name) = owner_and_name(&self.repo().await?.project);
        let pull = call::<PullReply, _>(&self.api, "edit the pull request", |github| async move {
            // octocrab's builder adds `pull_number`, which the API does not take.
            let state = update.close.then_some("closed");
            let fields = [
                ("title", update.title.as_deref()),
                ("body", Some(&*update.body)),
                ("state", state),
            ];
            let fields: BTreeMap<_, _> =
                fields.into_iter().filter(|(_, value)| value.is_some()).collect();
            github.patch(format!("/repos/{owner}/{name}/pulls/{number}"), Some(&fields)).await
        });
        Ok(pull.await?.into())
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

#[cfg(test)]
mod tests {
    use octocrab::models;
    use serde_json::json;

    use super::*;

    /// GitHub's OpenAPI description does not require a team's `privacy`.
    #[test]
    fn a_pull_request_that_awaits_a_team_is_read_although_octocrab_refuses_it() {
        let url = "https://api.github.test/x";
        let mut reply = json!({
            "id": 1, "number": 7, "url": url, "html_url": url, "state": "open", "title": "Other work",
            "head": {"ref": "work", "sha": "1a"}, "base": {"ref": "main", "sha": "2b"},
        });
        let fits_octocrab =
            |reply: &serde_json::Value| models::pulls::PullRequest::deserialize(reply).is_ok();
        assert!(fits_octocrab(&reply));
        reply["requested_teams"] = json!([{
            "id": 2, "node_id": "T_2", "name": "ops", "slug": "ops", "description": null,
            "permission": "pull", "parent": null,
            "url": url, "html_url": url, "members_url": url, "repositories_url": url,
        }]);
        assert!(!fits_octocrab(&reply));
        assert_eq!(PullReply::deserialize(&reply).unwrap().number, 7);
    }
}
