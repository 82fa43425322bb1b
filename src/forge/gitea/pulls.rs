//! Lists, opens and edits pull requests on Gitea.

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{GiteaRepo, PAGE_SIZE, auto_merge, errors, labels, on_page};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeStatus, PullRequest, PullRequestText,
    PullRequestUpdate, PullState,
};
use crate::forge::paging::all_pages;
use crate::forge::pulls::{LIST_PULLS, open_once};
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

async fn list(repo: &GiteaRepo, filter: &[(&str, &str)]) -> Result<Vec<PullRequest>, Problem> {
    let page = |number| {
        let request = repo.request(Method::GET, "pulls").query(filter);
        repo.api.fetch_page(LIST_PULLS, on_page(request, number))
    };
    // A pull request that Gitea cannot describe is null in the list.
    let pulls: Vec<Option<PullReply>> =
        all_pages(LIST_PULLS, PAGE_SIZE, page).await.map_err(errors::of_list)?;
    Ok(pulls.into_iter().flatten().map(PullRequest::from).collect())
}

#[async_trait]
impl Forge for GiteaRepo {
    fn account(&self) -> &Account {
        &self.account
    }

    fn file_urls(&self) -> Option<&FileUrls> {
        self.file_urls.as_ref()
    }

    async fn open_pulls(&self) -> Result<Vec<PullRequest>, Problem> {
        list(self, &[("state", "open")]).await
    }

    async fn finished_pulls(&self, _branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let filter = [("state", "closed"), ("poster", self.account.login.as_str())];
        self.closed.get_or_try_init(|| list(self, &filter)).await.cloned()
    }

    async fn latest_pulls(&self) -> Result<LatestPulls, Problem> {
        Ok(LatestPulls { pulls: self.finished_pulls("").await?, are_all: true })
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let title = format!("{}{}", if text.draft { "WIP: " } else { "" }, text.title);
        let body = json!({ "head": head, "base": base, "title": title, "body": text.body });
        let post = || {
            let request = self.request(Method::POST, "pulls").json(&body);
            self.api.fetch::<PullReply>("open the pull request", request)
        };
        open_once(&self.api, self, (head, base, text), post).await.map_err(errors::of_open)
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
        let request = self.request(Method::PATCH, &format!("pulls/{number}")).json(&fields);
        let pull = self.api.fetch::<PullReply>("edit the pull request", request).await;
        pull.map(PullRequest::from).map_err(errors::of_update)
    }

    async fn add_label_or_person(
        &self,
        number: u64,
        item: &LabelOrPerson,
    ) -> Result<Added, Problem> {
        labels::add(self, number, item).await
    }

    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        auto_merge::status(self, number, commit).await
    }

    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        auto_merge::merge(self, merge).await
    }

    async fn cancel_merge(&self, number: u64) -> Result<bool, Problem> {
        auto_merge::cancel(self, number).await
    }

    async fn merged_at(&self, commit: &str, base: &str) -> Result<Option<Timestamp>, Problem> {
        auto_merge::merged_at(self, commit, base).await
    }
}
