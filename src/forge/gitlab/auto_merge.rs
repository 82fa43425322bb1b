//! Merging on GitLab.

use gitlab::api::projects::merge_requests::{MergeMergeRequest, MergeRequestReviewers};
use gitlab::api::projects::repository::commits::{Commit, CommitStatuses, MergeRequests};
use jiff::Timestamp;
use serde_json::Value;

use super::GitLabRepo;
use super::client::{built, fetch, fetch_page};
use super::endpoints::{AddToTrain, CancelAutoMerge, TrainCar};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};
use crate::domain::types::text::excerpt;
use crate::forge::auto_merge::{CANCEL, CANCEL_BY_HAND, MERGE, Merge, Merged, first_merge};
use crate::forge::errors::optional;
use crate::forge::json::{items, text};
use crate::forge::paging::all_readable;

/// Whether auto-merge is on, as it is on a merge train too.
fn has_auto_merge(request: &Value) -> bool {
    request["state"] == "opened"
        && (request["merge_when_pipeline_succeeds"] == true || request["auto_merge"] == true)
}

/// The state of a pipeline or a job. A pipeline that is `manual` waits for a person; a job that is may be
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
    let unsquashed: &[_] = match text(&project["merge_method"]) {
        "ff" => &[Rebase],
        "rebase_merge" => &[Merge, Rebase],
        _ => &[Merge],
    };
    match text(&project["squash_option"]) {
        "always" => vec![Squash],
        "never" => unsquashed.to_vec(),
        "default_on" => [&[Squash], unsquashed].concat(),
        _ => [unsquashed, &[Squash]].concat(),
    }
}

pub async fn status(repo: &GitLabRepo, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
    let request = repo.merge_request::<Value>(number).await?;
    let endpoint =
        MergeRequestReviewers::builder().project(repo.project).merge_request(number).build();
    let reviewers: Value =
        optional(fetch(&repo.api, "read the reviews", endpoint).await)?.unwrap_or_default();
    let verdict = text(&request["detailed_merge_status"]);
    Ok(MergeStatus {
        is_open: request["state"] == "opened",
        base: text(&request["target_branch"]).to_owned(),
        is_draft: request["draft"] == true,
        changes_requested: verdict == "requested_changes"
            || items(&reviewers).any(|reviewer| reviewer["state"] == "requested_changes"),
        checks: checks(repo, &request["head_pipeline"], commit).await?,
        requires_checks: repo.settings["only_allow_merge_if_pipeline_succeeds"] == true,
        mergeable: match verdict {
            _ if request["sha"] != commit => Mergeable::Computing,
            "mergeable" => Mergeable::Yes,
            "unchecked" | "checking" | "preparing" | "approvals_syncing" => Mergeable::Computing,
            "need_rebase" => Mergeable::Behind,
            other => Mergeable::No(format!("GitLab says `{}`", excerpt(other, &[]))),
        },
        queue: train(repo, number).await?,
        methods: methods(&repo.settings),
    })
}

async fn train(repo: &GitLabRepo, number: u64) -> Result<MergeQueue, Problem> {
    if repo.settings["merge_trains_enabled"] != true
        || repo.settings["merge_pipelines_enabled"] == false
    {
        return Ok(MergeQueue::None);
    }
    let endpoint = built(TrainCar { project: repo.project, number });
    let car: Value =
        optional(fetch(&repo.api, "read the merge train", endpoint).await)?.unwrap_or_default();
    Ok(if car.is_null() { MergeQueue::Open } else { MergeQueue::Entered })
}

/// A pipeline succeeds although a job with `allow_failure` has failed, so the jobs are read too.
async fn checks(repo: &GitLabRepo, pipeline: &Value, commit: &str) -> Result<CheckState, Problem> {
    let ran_on = commit_of(repo, pipeline, commit).await?;
    let mut sum = ran_on.map_or(CheckState::None, |_| state(pipeline, false));
    for sha in [commit].into_iter().chain(ran_on.filter(|sha| *sha != commit)) {
        const TASK: &str = "read the checks";
        let page = |number| {
            let endpoint = CommitStatuses::builder().project(repo.project).commit(sha).build();
            fetch_page(&repo.api, TASK, endpoint, number)
        };
        let jobs = all_readable(TASK, page).await?;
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
    repo: &GitLabRepo,
    pipeline: &'a Value,
    id: &str,
) -> Result<Option<&'a str>, Problem> {
    let is_id = |sha: &&str| sha.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_merge = ["/merge", "/train"].iter().any(|end| text(&pipeline["ref"]).ends_with(end));
    match pipeline["sha"].as_str().filter(is_id) {
        Some(sha) if sha != id && is_merge => {
            let endpoint = Commit::builder().project(repo.project).commit(sha).build();
            let merge: Value = fetch(&repo.api, "read the pipeline's commit", endpoint).await?;
            Ok(items(&merge["parent_ids"]).any(|parent| parent == id).then_some(sha))
        }
        sha => Ok(sha.filter(|sha| *sha == id)),
    }
}

/// Before 19.1 the plain route merges past a train.
pub async fn merge(repo: &GitLabRepo, merge: Merge<'_>) -> Result<Merged, Problem> {
    let Merge { number, commit, method, enqueues } = merge;
    let squashes = method == MergeMethod::Squash;
    let squash = (squashes || repo.settings["squash_option"] == "default_on").then_some(squashes);
    let api = repo.api.without_waiting();
    let outcome = if enqueues {
        let endpoint = AddToTrain { project: repo.project, number, commit, squash };
        fetch::<Value>(&api, MERGE, built(endpoint)).await
    } else {
        let mut endpoint = MergeMergeRequest::builder();
        endpoint.project(repo.project).merge_request(number).sha(commit);
        if let Some(squash) = squash {
            endpoint.squash(squash);
        }
        fetch(&api, MERGE, endpoint.build()).await
    };
    match outcome {
        Err(error) if error.has_status(409) => Ok(Merged::Later),
        outcome => Merged::from_reply(outcome),
    }
}

/// A refusal comes with the status 201 too, so the merge request is read again.
pub async fn cancel(repo: &GitLabRepo, number: u64) -> Result<bool, Problem> {
    if !has_auto_merge(&repo.merge_request::<Value>(number).await?) {
        return Ok(false);
    }
    let endpoint = built(CancelAutoMerge { project: repo.project, number });
    let answer = match fetch::<Value>(&repo.api, CANCEL, endpoint).await {
        Err(error) if error.reply.is_none() => return Err(error.problem),
        answer => answer,
    };
    if !has_auto_merge(&repo.merge_request::<Value>(number).await?) {
        return Ok(true);
    }
    answer?;
    Err(Problem::new(format!("cannot {CANCEL}: GitLab left it on"), CANCEL_BY_HAND))
}

pub async fn merged_at(
    repo: &GitLabRepo,
    id: &str,
    base: &str,
) -> Result<Option<Timestamp>, Problem> {
    let endpoint = MergeRequests::builder().project(repo.project).sha(id).build();
    let requests = fetch::<Value>(&repo.api, "find a commit's merge request", endpoint).await;
    let requests = optional(requests)?.unwrap_or_default();
    Ok(first_merge(items(&requests).filter(|request| request["target_branch"] == base)))
}
