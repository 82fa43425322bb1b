//! Auto-merge on Gitea. It waits only for the checks that a branch protection requires.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::Gitea;
use crate::diagnostic::Problem;
use crate::forge::api::encoded;
use crate::forge::merge::{Armed, DISARM, Prospect, refusal};

impl Gitea {
    pub(super) async fn foresee(&self, number: u64, commit: &str) -> Result<Prospect, Problem> {
        let pull = self.pull(number).await?;
        if pull["draft"] == true {
            return Ok(Prospect::Draft);
        }
        if pull["head"]["sha"] != commit || pull["mergeable"] != true {
            return Ok(Prospect::Settling);
        }
        let base = encoded(pull["base"]["label"].as_str().unwrap_or_default());
        let base = self.get("read the base branch", &format!("branches/{base}")).await?;
        let has_any = |list: &Value| list.as_array().is_some_and(|list| !list.is_empty());
        if base["enable_status_check"] == true && has_any(&base["status_check_contexts"]) {
            return Ok(Prospect::Guarded);
        }
        let checks = self.get("read the checks", &format!("commits/{commit}/status")).await?;
        // Gitea sums up checks that were all skipped as a success.
        let mut statuses = checks["statuses"].as_array().into_iter().flatten();
        Ok(match statuses.any(|check| check["status"] != "skipped") {
            false => Prospect::NoChecks,
            true if checks["state"] == "success" => Prospect::Guarded,
            true => Prospect::Unenforced,
        })
    }

    pub(super) async fn schedule(&self, number: u64, commit: &str) -> Result<Armed, Problem> {
        let body = json!({
            "Do": self.merge_style.as_deref().filter(|style| !style.is_empty()).unwrap_or("merge"),
            "head_commit_id": commit,
            "merge_when_checks_succeed": true,
            "delete_branch_after_merge": true,
        });
        let request = self.request(Method::POST, &format!("pulls/{number}/merge")).json(&body);
        let reply = self.api.send(request).await?;
        match reply.status.as_u16() {
            200..=299 => Ok(Armed::Yes),
            409 if reply.body.contains("already scheduled") => Ok(Armed::Yes),
            409 => Ok(Armed::Later),
            405 if reply.body.contains("try again later") => Ok(Armed::Later),
            _ => refusal(&self.api, &reply),
        }
    }

    pub(super) async fn unschedule(&self, number: u64) -> Result<(), Problem> {
        let request = self.request(Method::DELETE, &format!("pulls/{number}/merge"));
        let reply = self.api.send(request).await?;
        if reply.status.is_success() || reply.status == StatusCode::NOT_FOUND {
            return Ok(());
        }
        self.api.read::<Value>(DISARM, &reply).map(drop)
    }
}
