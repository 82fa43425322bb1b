//! Gitea and Forgejo.

mod labels;
mod merge;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::api::{Api, revision_json};
use super::labels::Added;
use super::merge::{Merge, Merged};
use super::{Forge, ForgeError, file_urls};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{
    Account, FileUrls, LabelOrPerson, LatestPulls, MergeMethod, MergeStatus, PullRequest,
    PullRequestText, PullRequestUpdate, PullState,
};

const PAGE_SIZE: usize = 50;

pub struct Gitea {
    api: Api,
    /// `OWNER/NAME` as it is now: the URL's may be from before a rename.
    project: String,
    account: Account,
    web: Option<FileUrls>,
    styles: Vec<(&'static str, MergeMethod)>,
    /// Gitea cannot filter by branch, so one list serves every automation.
    closed: OnceCell<Vec<PullRequest>>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    html_url: Option<String>,
    #[serde(flatten)]
    settings: Value,
}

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
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct End {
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

impl Gitea {
    pub async fn connect(api: Api, project: &str) -> Result<Self, Problem> {
        let account = api.fetch("find the token's account", "user").await?;
        let Repository { full_name: project, html_url, settings } =
            api.fetch("find the repository", &format!("repos/{project}")).await?;
        let web = file_urls(html_url.as_deref(), "src/commit", '#');
        Ok(Self {
            api,
            project,
            account,
            web,
            styles: merge::styles(&settings),
            closed: OnceCell::new(),
        })
    }

    /// `route` is below the repository.
    fn path(&self, route: &str) -> String {
        format!("repos/{}/{route}", self.project)
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.api.request(method, &self.path(route))
    }

    async fn get(&self, task: &str, route: &str) -> Result<Value, Problem> {
        self.api.fetch(task, &self.path(route)).await
    }

    async fn pull(&self, number: u64) -> Result<Value, Problem> {
        self.get("read the pull request", &format!("pulls/{number}")).await
    }

    async fn list(&self, filter: &[(&str, &str)]) -> Result<Vec<PullRequest>, Problem> {
        let page = |number| {
            let request = self.request(Method::GET, "pulls").query(filter);
            self.api.send(request.query(&[("limit", PAGE_SIZE), ("page", number)]))
        };
        // A pull request that Gitea cannot describe is null in the list.
        let pulls: Vec<Option<PullReply>> = self.api.pages(PAGE_SIZE, page).await?;
        Ok(pulls.into_iter().flatten().map(PullRequest::from).collect())
    }
}

#[async_trait]
impl Forge for Gitea {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn open_pulls(&self) -> Result<Vec<PullRequest>, Problem> {
        self.list(&[("state", "open")]).await
    }

    async fn finished_pulls(&self, _branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let filter = [("state", "closed"), ("poster", self.account.login.as_str())];
        self.closed.get_or_try_init(|| self.list(&filter)).await.cloned()
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let title = format!("{}{}", if text.draft { "WIP: " } else { "" }, text.title);
        let body = json!({ "head": head, "base": base, "title": title, "body": text.body });
        let post = || self.api.send(self.request(Method::POST, "pulls").json(&body));
        self.api
            .create::<PullReply, _>(self, (head, base, text), post, |_, problem| problem.into())
            .await
    }

    fn file_urls(&self) -> Option<&FileUrls> {
        self.web.as_ref()
    }

    async fn latest_pulls(&self) -> Result<LatestPulls, Problem> {
        Ok(LatestPulls { pulls: self.finished_pulls("").await?, are_all: true })
    }

    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        self.status(number, commit).await
    }

    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        self.accept(merge).await
    }

    async fn cancel_merge(&self, number: u64) -> Result<bool, Problem> {
        self.unschedule(number).await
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
        let request = self.request(Method::PATCH, &format!("pulls/{number}"));
        let reply = self.api.send(request.json(&revision_json(revision))).await?;
        match self.api.read::<PullReply>("edit the pull request", &reply) {
            Err(problem) if reply.body.contains("already merged") => {
                Err(ForgeError::AlreadyMerged(problem))
            }
            pull => Ok(pull?.into()),
        }
    }
}
