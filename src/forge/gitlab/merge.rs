//! Merging on GitLab. The gitlab crate lacks several of these routes, so the requests are built here.

use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::GitLab;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};
use crate::domain::types::text::excerpt;
use crate::forge::merge::{CANCEL, CANCEL_BY_HAND, Merge, Merged, first_merge, items, text};

/// Or on a merge train.
fn is_armed(request: &Value) -> bool {
    request["state"] == "opened"
        && (request["merge_when_pipeline_succeeds"] == true || request["auto_merge"] == true)
}

/// Of a pipeline or a job. A pipeline that is `manual` waits for a person; a job that is may be
/// optional, and its pipeline tells.
fn state(check: &Value, is_job: bool) -> CheckState {
    match text(&check["status"]) {
        "success" | "skipped" => CheckState::Passed,
        "manual" if is_job => CheckState::Passed,
        "failed" | "canceled" | "canceling" => CheckState::Failed,
        _ => CheckState::Pending,
    }
}

/// A project has one way to merge, and may let the commits be squashed first.
fn methods(project: &Value) -> Vec<MergeMethod> {
    use MergeMethod::{Merge, Rebase, Squash};
    let own: &[_] = match text(&project["merge_method"]) {
        "ff" => &[Rebase],
        "rebase_merge" => &[Merge, Rebase],
        _ => &[Merge],
    };
    match text(&project["squash_option"]) {
        "always" => vec![Squash],
        "never" => own.to_vec(),
        "default_on" => [&[Squash], own].concat(),
        _ => [own, &[Squash]].concat(),
    }
}

impl GitLab {
    fn path(&self, route: &str) -> String {
        format!("projects/{}/{route}", self.project)
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.api.request(method, &self.path(route))
    }

    async fn get(&self, task: &str, route: &str) -> Result<Value, Problem> {
        self.api.fetch(task, &self.path(route)).await
    }

    pub(super) async fn merge_request(&self, number: u64) -> Result<Value, Problem> {
        self.get("read the merge request", &format!("merge_requests/{number}")).await
    }

    pub(super) async fn status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        let request = self.merge_request(number).await?;
        let reviewers = self.path(&format!("merge_requests/{number}/reviewers"));
        let reviewers = self.api.optional("read the reviews", &reviewers).await?;
        let verdict = text(&request["detailed_merge_status"]);
        Ok(MergeStatus {
            is_open: request["state"] == "opened",
            base: text(&request["target_branch"]).to_owned(),
            is_draft: request["draft"] == true,
            changes_requested: verdict == "requested_changes"
                || items(&reviewers).any(|one| one["state"] == "requested_changes"),
            checks: self.checks(&request["head_pipeline"], commit).await?,
            requires_checks: self.settings["only_allow_merge_if_pipeline_succeeds"] == true,
            mergeable: match verdict {
                _ if request["sha"] != commit => Mergeable::Computing,
                "mergeable" => Mergeable::Yes,
                "unchecked" | "checking" | "preparing" | "approvals_syncing" => {
                    Mergeable::Computing
                }
                "need_rebase" => Mergeable::Behind,
                other => Mergeable::No(format!("GitLab says `{}`", excerpt(other, &[]))),
            },
            queue: self.train(number).await?,
            methods: methods(&self.settings),
        })
    }

    async fn train(&self, number: u64) -> Result<MergeQueue, Problem> {
        if self.settings["merge_trains_enabled"] != true
            || self.settings["merge_pipelines_enabled"] == false
        {
            return Ok(MergeQueue::None);
        }
        let car = self.path(&format!("merge_trains/merge_requests/{number}"));
        let car = self.api.optional("read the merge train", &car).await?;
        Ok(if car.is_null() { MergeQueue::Open } else { MergeQueue::Entered })
    }

    /// A pipeline succeeds although a job with `allow_failure` has failed, so the jobs are read too.
    async fn checks(&self, pipeline: &Value, commit: &str) -> Result<CheckState, Problem> {
        let ran_on = self.commit_of(pipeline, commit).await?;
        let mut sum = ran_on.map_or(CheckState::None, |_| state(pipeline, false));
        for sha in [commit].into_iter().chain(ran_on.filter(|sha| *sha != commit)) {
            let path = self.path(&format!("repository/commits/{sha}/statuses"));
            let jobs = self.api.items("read the checks", &path, None).await?;
            // GitLab's verdict leaves out a pipeline that is not required, so it cannot stand in.
            let unread = if sum == CheckState::None { CheckState::Pending } else { sum };
            let jobs = jobs.map(|all| all.iter().map(|job| state(job, true)).max());
            sum = sum.max(jobs.map_or(unread, Option::unwrap_or_default));
        }
        Ok(sum)
    }

    /// What the pipeline ran on, if it is this commit's. After a push the one shown is the last
    /// commit's for a while. One for merged results, or on a train, runs on a merge of the commit.
    async fn commit_of<'a>(
        &self,
        pipeline: &'a Value,
        id: &str,
    ) -> Result<Option<&'a str>, Problem> {
        let is_id = |sha: &&str| sha.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_merge = ["/merge", "/train"].iter().any(|end| text(&pipeline["ref"]).ends_with(end));
        match pipeline["sha"].as_str().filter(is_id) {
            Some(sha) if sha != id && is_merge => {
                let route = format!("repository/commits/{sha}");
                let merge = self.get("read the pipeline's commit", &route).await?;
                Ok(items(&merge["parent_ids"]).any(|parent| parent == id).then_some(sha))
            }
            sha => Ok(sha.filter(|sha| *sha == id)),
        }
    }

    /// Before 19.1 the plain route merges past a train.
    pub(super) async fn accept(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        let Merge { number, commit, method, enqueues } = merge;
        let mut fields = json!({ "sha": commit });
        if method == MergeMethod::Squash || self.settings["squash_option"] == "default_on" {
            fields["squash"] = (method == MergeMethod::Squash).into();
        }
        let request = match enqueues {
            true => self.request(Method::POST, &format!("merge_trains/merge_requests/{number}")),
            false => self.request(Method::PUT, &format!("merge_requests/{number}/merge")),
        };
        let reply = self.api.send(request.json(&fields)).await?;
        match reply.status.as_u16() {
            409 => Ok(Merged::Later),
            _ => self.api.merged(&reply),
        }
    }

    /// A refusal comes with the status 201 too, so the merge request is read again.
    pub(super) async fn cancel(&self, number: u64) -> Result<bool, Problem> {
        if !is_armed(&self.merge_request(number).await?) {
            return Ok(false);
        }
        let route = format!("merge_requests/{number}/cancel_merge_when_pipeline_succeeds");
        let reply = self.api.send(self.request(Method::POST, &route)).await?;
        if !is_armed(&self.merge_request(number).await?) {
            return Ok(true);
        }
        self.api.read::<Value>(CANCEL, &reply)?;
        Err(Problem::new(format!("cannot {CANCEL}: GitLab left it on"), CANCEL_BY_HAND))
    }

    pub(super) async fn landed(&self, id: &str, base: &str) -> Result<Option<Timestamp>, Problem> {
        let path = self.path(&format!("repository/commits/{id}/merge_requests"));
        let requests = self.api.optional("find a commit's merge request", &path).await?;
        Ok(first_merge(items(&requests).filter(|request| request["target_branch"] == base)))
    }
}
