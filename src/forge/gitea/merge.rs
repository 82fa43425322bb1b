//! Merging on Gitea. Its rules bind an administrator too, unless `force_merge` is sent. A plain
//! writer may read only some of them, so the others show when it refuses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::Gitea;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};
use crate::forge::api::encoded;
use crate::forge::merge::{CANCEL, Merge, Merged, first_merge, items, text};

const FAST_FORWARD: &str = "fast-forward-only";
/// Gitea's name, the repository's key that allows it, and ours.
const STYLES: [(&str, &str, MergeMethod); 5] = [
    ("merge", "allow_merge_commits", MergeMethod::Merge),
    ("squash", "allow_squash_merge", MergeMethod::Squash),
    ("rebase", "allow_rebase", MergeMethod::Rebase),
    ("rebase-merge", "allow_rebase_explicit", MergeMethod::Merge),
    (FAST_FORWARD, "allow_fast_forward_only_merge", MergeMethod::Rebase),
];

/// Those that the repository allows, its default first.
pub fn styles(repository: &Value) -> Vec<(&'static str, MergeMethod)> {
    let allowed = STYLES.into_iter().filter(|(_, key, _)| repository[key] == true);
    let mut styles: Vec<_> = allowed.map(|(style, _, method)| (style, method)).collect();
    styles.sort_by_key(|(style, _)| repository["default_merge_style"] != *style);
    styles
}

/// Each reviewer's latest approval or request for changes that has not been dismissed.
fn verdicts(reviews: &[Value]) -> Vec<&Value> {
    let has_verdict =
        |review: &&Value| ["APPROVED", "REQUEST_CHANGES"].contains(&text(&review["state"]));
    let mut all: Vec<_> = reviews.iter().filter(has_verdict).collect();
    all.sort_by_key(|review| review["id"].as_u64());
    let latest = BTreeMap::from_iter(all.into_iter().map(|one| (one["user"]["id"].as_i64(), one)));
    latest.into_values().filter(|review| review["dismissed"] != true).collect()
}

impl Gitea {
    pub(super) async fn status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        let pull = self.pull(number).await?;
        let base = text(&pull["base"]["label"]);
        let rules =
            self.get("read the base branch", &format!("branches/{}", encoded(base))).await?;
        let reviews = self.path(&format!("pulls/{number}/reviews"));
        let reviews = self.api.items("read the reviews", &reviews, None).await?;
        let verdicts = verdicts(reviews.as_deref().unwrap_or_default());
        let approvals = verdicts.iter().filter(|one| one["state"] == "APPROVED").count() as u64;
        let required = items(&rules["status_check_contexts"]).map(text);
        let required: Vec<_> = required.filter(|_| rules["enable_status_check"] == true).collect();
        let checks = self.checks(commit, &required).await?;
        let no = |why: &str| Mergeable::No(why.to_owned());
        Ok(MergeStatus {
            is_open: pull["state"] == "open",
            base: base.to_owned(),
            is_draft: pull["draft"] == true,
            changes_requested: verdicts.iter().any(|one| one["state"] == "REQUEST_CHANGES"),
            checks,
            requires_checks: !required.is_empty(),
            mergeable: match () {
                _ if reviews.is_none() || checks == CheckState::Unreadable => {
                    no("the token may not read its reviews and checks")
                }
                _ if rules["required_approvals"].as_u64() > Some(approvals) => {
                    no("it lacks an approval that the base branch requires")
                }
                _ if pull["head"]["sha"] != commit || pull["mergeable"] != true => {
                    Mergeable::Computing
                }
                _ => Mergeable::Yes,
            },
            queue: MergeQueue::None,
            methods: self.styles.iter().map(|(_, method)| *method).collect(),
        })
    }

    /// A required one that has not reported is pending. Each of `required` is a glob.
    async fn checks(&self, commit: &str, required: &[&str]) -> Result<CheckState, Problem> {
        let path = self.path(&format!("commits/{commit}/status"));
        let Some(all) = self.api.items("read the checks", &path, Some("statuses")).await? else {
            return Ok(CheckState::Unreadable);
        };
        let is_missing = |pattern: &&str| {
            let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
            let fits =
                |name: &str| name == *pattern || (start != *pattern && name.starts_with(start));
            !all.iter().any(|check| fits(text(&check["context"])))
        };
        let states = all.iter().map(|check| match text(&check["status"]) {
            "success" | "skipped" => CheckState::Passed,
            "pending" => CheckState::Pending,
            _ => CheckState::Failed,
        });
        let missing = required.iter().any(is_missing).then_some(CheckState::Pending);
        Ok(states.chain(missing).max().unwrap_or_default())
    }

    pub(super) async fn accept(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        let Merge { number, commit, method, .. } = merge;
        let style = self.styles.iter().find(|(_, own)| *own == method).map(|(style, _)| *style);
        if style == Some(FAST_FORWARD) {
            let pull = self.pull(number).await?;
            if pull["merge_base"] != pull["base"]["sha"] {
                return Ok(Merged::Behind);
            }
        }
        let body = json!({ "Do": style, "head_commit_id": commit });
        let request = self.request(Method::POST, &format!("pulls/{number}/merge")).json(&body);
        let reply = self.api.send(request).await?;
        let says = |words: &str| reply.body.to_lowercase().contains(words);
        match reply.status.as_u16() {
            405 if says("behind") => Ok(Merged::Behind),
            405 if says("try again later") => Ok(Merged::Later),
            409 if says("out of date") => Ok(Merged::Later),
            _ => self.api.merged(&reply),
        }
    }

    pub(super) async fn unschedule(&self, number: u64) -> Result<bool, Problem> {
        let request = self.request(Method::DELETE, &format!("pulls/{number}/merge"));
        let reply = self.api.send(request).await?;
        if reply.status.is_success() || reply.status == StatusCode::NOT_FOUND {
            return Ok(reply.status.is_success());
        }
        self.api.read::<Value>(CANCEL, &reply).map(|_| false)
    }

    /// Gitea knows a pull request only by the last commit of its merge. The others of a
    /// fast-forward are found in the pull requests that were merged last.
    pub(super) async fn landed(
        &self,
        commit: &str,
        base: &str,
    ) -> Result<Option<Timestamp>, Problem> {
        const TASK: &str = "find a commit's pull request";
        let is_into_base = |pull: &&Value| pull["base"]["label"] == base;
        let pull = self.api.optional(TASK, &self.path(&format!("commits/{commit}/pull"))).await?;
        if let Some(time) = first_merge([&pull].into_iter().filter(is_into_base)) {
            return Ok(Some(time));
        }
        let latest = self.get(TASK, "pulls?state=closed&sort=recentupdate&limit=50").await?;
        let is_forwarded = |pull: &&Value| pull["merge_commit_sha"] == pull["head"]["sha"];
        let is_others = |pull: &&Value| pull["user"]["id"].as_i64() != self.account.id;
        for pull in items(&latest).filter(is_into_base).filter(is_forwarded).filter(is_others) {
            let route = format!("pulls/{}/commits?files=false&verification=false", pull["number"]);
            if items(&self.get(TASK, &route).await?).any(|one| one["sha"] == commit) {
                return Ok(first_merge([pull].into_iter()));
            }
        }
        Ok(None)
    }
}
