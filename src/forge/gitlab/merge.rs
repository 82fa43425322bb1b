//! Auto-merge on GitLab. It merges at once unless a pipeline is running. The gitlab crate knows
//! neither `auto_merge` nor the cancellation, so these requests are built here.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::GitLab;
use crate::diagnostic::Problem;
use crate::forge::merge::{Armed, DISARM, DISARM_BY_HAND, Prospect, refusal};

const SETTLING: [&str; 4] = ["unchecked", "checking", "preparing", "approvals_syncing"];
const RUNNING: [&str; 5] = ["created", "waiting_for_resource", "preparing", "pending", "running"];

fn is_any(value: &Value, names: &[&str]) -> bool {
    value.as_str().is_some_and(|name| names.contains(&name))
}

fn is_armed(request: &Value) -> bool {
    request["state"] == "opened"
        && (request["merge_when_pipeline_succeeds"] == true || request["auto_merge"] == true)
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

    pub(super) async fn foresee(&self, number: u64, commit: &str) -> Result<Prospect, Problem> {
        let request = self.merge_request(number).await?;
        let (status, pipeline) = (&request["detailed_merge_status"], &request["head_pipeline"]);
        Ok(match () {
            _ if request["draft"] == true => Prospect::Draft,
            _ if request["sha"] != commit || is_any(status, &SETTLING) => Prospect::Settling,
            _ if is_any(status, &["conflict", "need_rebase"]) => Prospect::Conflicted,
            _ if pipeline.is_null() => Prospect::NoChecks,
            _ if !self.is_for(pipeline, commit).await? => Prospect::Unenforced,
            _ if pipeline["status"] == "success" => Prospect::Guarded,
            _ if is_any(&pipeline["status"], &RUNNING) => Prospect::Guarded,
            _ => Prospect::Unenforced,
        })
    }

    /// After a push the pipeline shown is the last commit's for a while. One for merged results runs
    /// on a merge of the commit.
    async fn is_for(&self, pipeline: &Value, commit: &str) -> Result<bool, Problem> {
        let is_id = |sha: &&str| sha.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_merge = pipeline["ref"].as_str().is_some_and(|name| name.ends_with("/merge"));
        match pipeline["sha"].as_str().filter(is_id) {
            Some(sha) if sha != commit && is_merge => {
                let route = format!("repository/commits/{sha}");
                let merge = self.get("read the pipeline's commit", &route).await?;
                Ok(merge["parent_ids"].as_array().is_some_and(|all| all.contains(&json!(commit))))
            }
            sha => Ok(sha == Some(commit)),
        }
    }

    pub(super) async fn accept(&self, number: u64, commit: &str) -> Result<Armed, Problem> {
        // A server before 17.11 ignores the first name, and would merge now.
        let fields = json!({
            "auto_merge": true,
            "merge_when_pipeline_succeeds": true,
            "sha": commit,
            "should_remove_source_branch": true,
        });
        let request = self.request(Method::PUT, &format!("merge_requests/{number}/merge"));
        let reply = self.api.send(request.json(&fields)).await?;
        match reply.status.as_u16() {
            200..=299 => Ok(Armed::Yes),
            405 | 406 | 409 | 422 => Ok(Armed::Later),
            _ => refusal(&self.api, &reply),
        }
    }

    /// A refusal comes with the status 201 too, so the merge request is read again.
    pub(super) async fn cancel(&self, number: u64) -> Result<(), Problem> {
        if !is_armed(&self.merge_request(number).await?) {
            return Ok(());
        }
        let route = format!("merge_requests/{number}/cancel_merge_when_pipeline_succeeds");
        let reply = self.api.send(self.request(Method::POST, &route)).await?;
        if !is_armed(&self.merge_request(number).await?) {
            return Ok(());
        }
        self.api.read::<Value>(DISARM, &reply)?;
        Err(Problem::new(format!("cannot {DISARM}: GitLab left it on"), DISARM_BY_HAND))
    }
}
