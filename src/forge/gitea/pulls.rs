//! Lists, opens and edits pull requests on Gitea.

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{GiteaForge, PAGE_SIZE, auto_merge, errors, first_push, labels, on_page};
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

#[derive(Deserialize)]
struct PullReply {
    number: u64,
    html_url: String,
    state: String,
    merged: bool,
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
    /// The branch. Unlike `ref`, it stays when the branch is deleted.
    label: String,
    sha: String,
    repo_id: i64,
}

impl From<PullReply> for PullRequest {
    fn from(pull: PullReply) -> Self {
        Self {
            number: pull.number,
            url: pull.html_url,
            state: match pull.state.as_str() {
                _ if pull.merged => PullState::Merged,
                "open" => PullState::Open,
                _ => PullState::Closed,
            },
            title: pull.title,
            is_draft: pull.draft,
            body: pull.body.unwrap_or_default(),
            from_fork: pull.head.repo_id != pull.base.repo_id,
            head: pull.head.label,
            head_commit: pull.head.sha,
            base: pull.base.label,
            author: pull.user.unwrap_or_default(),
        }
    }
}

impl GiteaForge {
    async fn page(
        &self,
        api: &Api,
        state: &str,
        author: Option<&str>,
        number: u32,
    ) -> Result<Paged<Vec<PullRequest>>, ApiError> {
        let order = (state == "closed").then_some("recentupdate");
        let filter = [("state", Some(state)), ("poster", author), ("sort", order)];
        let request = || on_page(self.get("/pulls").query(&filter), number);
        // A pull request that Gitea cannot describe is null in the list.
        let fetch = || api.fetch_page::<Vec<Option<PullReply>>>(LIST_PULLS, request());
        let page = match fetch().await {
            Err(error) if error.has_status(404) => {
                first_push::wait(api, &self.project, error).await?;
                fetch().await
            }
            page => page,
        };
        match page {
            Ok(page) => Ok(Paged {
                has_more: !page.is_last(PAGE_SIZE),
                content: page.content.into_iter().flatten().map(PullRequest::from).collect(),
            }),
            // A former author's account may be gone.
            Err(error) if error.has_status(400) && error.says("user does not exist") => {
                Ok(Paged { content: Vec::new(), has_more: false })
            }
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl OpenPullLister for GiteaForge {
    const PAGE_SIZE: u8 = PAGE_SIZE;
    const FILTERS_BY_AUTHOR: bool = true;
    const FILTERS_BY_BRANCH: bool = false;

    async fn open_page(
        &self,
        api: &Api,
        filter: PullFilter<'_>,
        number: u32,
    ) -> Result<Paged<Vec<PullRequest>>, ApiError> {
        let author = if let PullFilter::Author(login) = filter { Some(login) } else { None };
        self.page(api, "open", author, number).await
    }
}

#[async_trait]
impl Forge for GiteaForge {
    fn account(&self) -> &Account {
        &self.account
    }

    fn issues(&self) -> Option<&dyn crate::forge::IssueTracker> {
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
        list_open(self, &self.api, &self.account, branches, former_authors).await
    }

    fn lists_by_branch(&self) -> bool {
        false
    }

    async fn latest_pulls(&self, only_own: bool, number: u32) -> Result<LatestPulls, Problem> {
        let author =
            Some(self.account.login.as_str()).filter(|login| only_own && !login.is_empty());
        Ok(latest(self.page(&self.api, "closed", author, number).await?, PAGE_SIZE))
    }

    async fn pull(&self, number: u64) -> Result<Option<PullRequest>, Problem> {
        let request = self.get(&format!("/pulls/{number}"));
        let pull = self.api.fetch::<PullReply>(READ_PULL, request).await;
        Ok(optional(pull)?.map(PullRequest::from))
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let title = format!("{}{}", if text.draft { "WIP: " } else { "" }, text.title);
        let body = json!({ "head": head, "base": base, "title": title, "body": text.body });
        let repo = self.repo().await?;
        let post = || {
            let request = repo.request(Method::POST, "pulls").json(&body);
            self.api.fetch::<PullReply>("open the pull request", request)
        };
        let opened = open_once(&self.api, self, (head, base, text), post).await;
        let Some(pull) = opened.map_err(errors::of_open)? else { return Ok(None) };
        // Gitea looks for a duplicate well before it adds this one, so two runs can both succeed.
        let open = self.open_pulls(&[head], &[]).await.unwrap_or_default();
        let is_duplicate = |other: &PullRequest| {
            other.number != pull.number
                && other.head == head
                && other.base == base
                && !other.from_fork
        };
        Ok((!open.iter().any(is_duplicate)).then_some(pull))
    }

    async fn update(
        &self,
        number: u64,
        update: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError> {
        let mut fields = json!({ "body": update.body });
        if let Some(title) = &update.title {
            fields["title"] = json!(title);
        }
        if update.close {
            fields["state"] = json!("closed");
        }
        let request =
            self.repo().await?.request(Method::PATCH, &format!("pulls/{number}")).json(&fields);
        let pull = self.api.fetch::<PullReply>("edit the pull request", request).await;
        pull.map(PullRequest::from).map_err(errors::of_update)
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
