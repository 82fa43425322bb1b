//! Merging on Gitea. Its rules bind an administrator too, unless `force_merge` is sent. A plain
//! writer may read only some of them, so the others show when it refuses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::{GiteaRepo, on_page};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};
use crate::forge::api::path_segment;
use crate::forge::auto_merge::{CANCEL, MERGE, Merge, Merged, first_merge};
use crate::forge::errors::optional;
use crate::forge::json::{items, text};
use crate::forge::paging::{Paged, all_readable};

const FAST_FORWARD: &str = "fast-forward-only";
/// Gitea's name, the repository's key that allows it, and ours.
const STYLES: [(&str, &str, MergeMethod); 5] = [
    ("merge", "allow_merge_commits", MergeMethod::Merge),
    ("squash", "allow_squash_merge", MergeMethod::Squash),
    ("rebase", "allow_rebase", MergeMethod::Rebase),
    ("rebase-merge", "allow_rebase_explicit", MergeMethod::Merge),
    (FAST_FORWARD, "allow_fast_forward_only_merge", MergeMethod::Rebase),
];

/// The merge styles that the repository allows, its default first.
fn styles(repository: &Value) -> Vec<(&'static str, MergeMethod)> {
    let allowed = STYLES.into_iter().filter(|(_, key, _)| repository[key] == true);
    let mut styles: Vec<_> = allowed.map(|(style, _, method)| (style, method)).collect();
    styles.sort_by_key(|(style, _)| repository["default_merge_style"] != *style);
    styles
}

/// Every item of a list that bears on a merge. `pointer` leads to the list within a reply.
async fn list(
    repo: &GiteaRepo,
    task: &str,
    route: &str,
    pointer: &str,
) -> Result<Option<Vec<Value>>, Problem> {
    let page = |number| async move {
        let reply: Value =
            repo.api.fetch(task, on_page(repo.request(Method::GET, route), number)).await?;
        let content = reply.pointer(pointer).into_iter().flat_map(items).cloned().collect();
        // On some of its lists Gitea sends no `Link`, so only an empty page is the end.
        Ok(Paged { content, has_more: true })
    };
    all_readable(task, page).await
}

/// Each reviewer's latest approval or request for changes that has not been dismissed.
fn verdicts(reviews: &[Value]) -> Vec<&Value> {
    let has_verdict =
        |review: &&Value| ["APPROVED", "REQUEST_CHANGES"].contains(&text(&review["state"]));
    let mut all: Vec<_> = reviews.iter().filter(has_verdict).collect();
    all.sort_by_key(|review| review["id"].as_u64());
    let latest =
        BTreeMap::from_iter(all.into_iter().map(|review| (review["user"]["id"].as_i64(), review)));
    latest.into_values().filter(|review| review["dismissed"] != true).collect()
}

pub async fn status(repo: &GiteaRepo, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
    let pull = repo.pull(number).await?;
    let base = text(&pull["base"]["label"]);
    let rules =
        repo.get("read the base branch", &format!("branches/{}", path_segment(base))).await?;
    let reviews = format!("pulls/{number}/reviews");
    let reviews = list(repo, "read the reviews", &reviews, "").await?;
    let verdicts = verdicts(reviews.as_deref().unwrap_or_default());
    let approvals = verdicts.iter().filter(|review| review["state"] == "APPROVED").count() as u64;
    let required = items(&rules["status_check_contexts"]).map(text);
    let required: Vec<_> = required.filter(|_| rules["enable_status_check"] == true).collect();
    let checks = checks(repo, commit, &required).await?;
    let no = |why: &str| Mergeable::No(why.to_owned());
    Ok(MergeStatus {
        is_open: pull["state"] == "open",
        base: base.to_owned(),
        is_draft: pull["draft"] == true,
        changes_requested: verdicts.iter().any(|review| review["state"] == "REQUEST_CHANGES"),
        checks,
        requires_checks: !required.is_empty(),
        mergeable: match () {
            _ if reviews.is_none() || checks == CheckState::Unreadable => {
                no("the token may not read its reviews and checks")
            }
            _ if rules["required_approvals"].as_u64() > Some(approvals) => {
                no("it lacks an approval that the base branch requires")
            }
            _ if pull["head"]["sha"] != commit || pull["mergeable"] != true => Mergeable::Computing,
            _ => Mergeable::Yes,
        },
        queue: MergeQueue::None,
        methods: styles(&repo.settings).into_iter().map(|(_, method)| method).collect(),
    })
}

/// A required check that has not reported is pending. Each of `required` is a glob.
async fn checks(repo: &GiteaRepo, commit: &str, required: &[&str]) -> Result<CheckState, Problem> {
    let route = format!("commits/{commit}/status");
    let Some(all) = list(repo, "read the checks", &route, "/statuses").await? else {
        return Ok(CheckState::Unreadable);
    };
    let is_missing = |pattern: &&str| {
        let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let matches =
            |name: &str| name == *pattern || (start != *pattern && name.starts_with(start));
        !all.iter().any(|check| matches(text(&check["context"])))
    };
    let states = all.iter().map(|check| match text(&check["status"]) {
        "success" | "skipped" => CheckState::Passed,
        "pending" => CheckState::Pending,
        _ => CheckState::Failed,
    });
    let missing = required.iter().any(is_missing).then_some(CheckState::Pending);
    Ok(states.chain(missing).max().unwrap_or_default())
}

pub async fn merge(repo: &GiteaRepo, merge: Merge<'_>) -> Result<Merged, Problem> {
    let Merge { number, commit, method, .. } = merge;
    let style = styles(&repo.settings)
        .into_iter()
        .find_map(|(style, allowed)| (allowed == method).then_some(style));
    if style == Some(FAST_FORWARD) {
        let pull = repo.pull(number).await?;
        if pull["merge_base"] != pull["base"]["sha"] {
            return Ok(Merged::Behind);
        }
    }
    let body = json!({ "Do": style, "head_commit_id": commit });
    let request = repo.request(Method::POST, &format!("pulls/{number}/merge")).json(&body);
    match repo.api.without_waiting().fetch::<Value>(MERGE, request).await {
        Err(error) if error.has_status(405) && error.says("behind") => Ok(Merged::Behind),
        Err(error) if error.has_status(405) && error.says("try again later") => Ok(Merged::Later),
        Err(error) if error.has_status(409) && error.says("out of date") => Ok(Merged::Later),
        outcome => Merged::from_reply(outcome),
    }
}

pub async fn cancel(repo: &GiteaRepo, number: u64) -> Result<bool, Problem> {
    let request = repo.request(Method::DELETE, &format!("pulls/{number}/merge"));
    let reply = repo.api.send(repo.api.build(request)?, true).await?;
    Ok(optional(repo.api.successful(CANCEL, reply))?.is_some())
}

/// Gitea knows a pull request only by the last commit of its merge. The others of a
/// fast-forward are found in the pull requests that were merged last.
pub async fn merged_at(
    repo: &GiteaRepo,
    commit: &str,
    base: &str,
) -> Result<Option<Timestamp>, Problem> {
    const TASK: &str = "find a commit's pull request";
    let is_into_base = |pull: &&Value| pull["base"]["label"] == base;
    let pull = optional(repo.get(TASK, &format!("commits/{commit}/pull")).await)?;
    if let Some(time) = first_merge(pull.iter().filter(is_into_base)) {
        return Ok(Some(time));
    }
    let latest = repo.get(TASK, "pulls?state=closed&sort=recentupdate&limit=50").await?;
    let is_forwarded = |pull: &&Value| pull["merge_commit_sha"] == pull["head"]["sha"];
    let is_others = |pull: &&Value| pull["user"]["id"].as_i64() != repo.account.id;
    for pull in items(&latest).filter(is_into_base).filter(is_forwarded).filter(is_others) {
        let route = format!("pulls/{}/commits?files=false&verification=false", pull["number"]);
        if items(&repo.get(TASK, &route).await?).any(|listed| listed["sha"] == commit) {
            return Ok(first_merge([pull].into_iter()));
        }
    }
    Ok(None)
}
