//! Merging on GitHub. A direct merge silently uses any right to bypass the rules, so only its own
//! verdict, which ignores such rights, counts as mergeable.

use jiff::Timestamp;
use octocrab::Octocrab;
use octocrab::params::pulls;
use serde_json::{Value, json};

use super::client::{NO_PARAMETERS, PAGE_SIZE, call, call_page, graphql};
use super::errors::may_merge_later;
use super::{GitHubRepo, RepoReply, owner_and_name};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};
use crate::forge::api::path_segment;
use crate::forge::auto_merge::{CANCEL, CANCEL_BY_HAND, MERGE, Merge, Merged, first_merge};
use crate::forge::errors::optional;
use crate::forge::json::{items, text};
use crate::forge::paging::all_readable;
use crate::forge::reply::ForgeReply;

const WORKFLOW_ACCOUNT: &str = "github-actions[bot]";
const STATUS: &str = "query($owner: String!, $name: String!, $number: Int!) \
    { repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    id state isDraft headRefOid baseRefName mergeStateStatus isMergeQueueEnabled isInMergeQueue \
    autoMergeRequest { enabledAt } latestOpinionatedReviews(first: 100) { nodes { state } } \
    baseRef { refUpdateRule { requiresLinearHistory requiredStatusCheckContexts } } } } }";
const ENQUEUE: &str = "mutation($input: EnqueuePullRequestInput!) \
    { enqueuePullRequest(input: $input) { clientMutationId } }";
const DEQUEUE: &str = "mutation($input: DequeuePullRequestInput!) \
    { dequeuePullRequest(input: $input) { clientMutationId } }";
const DISABLE: &str = "mutation($input: DisablePullRequestAutoMergeInput!) \
    { disablePullRequestAutoMerge(input: $input) { clientMutationId } }";

/// The merge methods that the repository, the base's protection and its rulesets all allow.
fn methods(repository: &RepoReply, protection: &Value, rules: &[Value]) -> Vec<MergeMethod> {
    let is_linear = protection["requiresLinearHistory"] == true
        || rules.iter().any(|rule| rule["type"] == "required_linear_history");
    let lists =
        || rules.iter().filter_map(|rule| rule["parameters"]["allowed_merge_methods"].as_array());
    let all = [
        (MergeMethod::Merge, repository.allow_merge_commit, "merge"),
        (MergeMethod::Squash, repository.allow_squash_merge, "squash"),
        (MergeMethod::Rebase, repository.allow_rebase_merge, "rebase"),
    ];
    let allowed = all.into_iter().filter(|(method, is_allowed, name)| {
        *is_allowed != Some(false)
            && !(is_linear && *method == MergeMethod::Merge)
            && lists().all(|list| list.iter().any(|listed| listed == name))
    });
    allowed.map(|(method, ..)| method).collect()
}

fn of_run(run: &Value) -> CheckState {
    match text(&run["conclusion"]) {
        _ if run["status"] != "completed" => CheckState::Pending,
        "success" | "skipped" | "neutral" => CheckState::Passed,
        _ => CheckState::Failed,
    }
}

/// A workflow has no run while it waits for its turn or if it cannot start, and its later jobs have
/// none until the earlier ones end. But every other App gets a suite too, which stays queued and
/// empty if it has nothing to check.
fn of_suite(suite: &Value) -> CheckState {
    let is_real = suite["latest_check_runs_count"].as_u64() > Some(0)
        || suite["app"]["slug"] == "github-actions";
    match text(&suite["conclusion"]) {
        _ if !is_real => CheckState::None,
        _ if suite["status"] != "completed" => CheckState::Pending,
        "failure" | "startup_failure" | "action_required" | "timed_out" => CheckState::Failed,
        _ => CheckState::None,
    }
}

fn of_status(status: &Value) -> CheckState {
    match text(&status["state"]) {
        "success" => CheckState::Passed,
        "pending" => CheckState::Pending,
        _ => CheckState::Failed,
    }
}

/// Every item of a list that bears on a merge. `pointer` leads to the list within a reply.
///
/// octocrab's handlers do not serve here: its check runs have no status, and its combined status has
/// no pages.
async fn list(
    repo: &GitHubRepo,
    task: &str,
    route: &str,
    pointer: &str,
) -> Result<Option<Vec<Value>>, Problem> {
    let route = &format!("/repos/{}/{route}", repo.project);
    let page = |number| async move {
        let query = [("per_page", PAGE_SIZE.into()), ("page", number)];
        let page = call_page::<Value, _>(&repo.api, task, |github| async move {
            github.get(route, Some(&query)).await
        });
        Ok(page
            .await?
            .map(|reply| reply.pointer(pointer).into_iter().flat_map(items).cloned().collect()))
    };
    all_readable(task, page).await
}

async fn pull(repo: &GitHubRepo, number: u64) -> Result<Value, Problem> {
    const TASK: &str = "read the pull request";
    let (owner, name) = owner_and_name(&repo.project);
    let variables = json!({ "owner": owner, "name": name, "number": number });
    let request = json!({ "query": STATUS, "variables": variables });
    let data = graphql(&repo.api, TASK, &request).await?.map_err(|refusal| {
        Problem::new(
            refusal.cause(TASK),
            "let the token read pull requests; the next pass tries again",
        )
    })?;
    Ok(data["repository"]["pullRequest"].clone())
}

pub async fn status(repo: &GitHubRepo, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
    let pull = pull(repo, number).await?;
    let (base, protection) = (text(&pull["baseRefName"]), &pull["baseRef"]["refUpdateRule"]);
    // A private repository on the free plan has no rulesets, and answers 403.
    let rules = format!("rules/branches/{}", path_segment(base));
    let rules = list(repo, "read the base's rules", &rules, "").await?.unwrap_or_default();
    let required = rules.iter().map(|rule| &rule["parameters"]["required_status_checks"]);
    let mut required = required.chain([&protection["requiredStatusCheckContexts"]]);
    let no = |why: &str| Mergeable::No(why.to_owned());
    Ok(MergeStatus {
        is_open: pull["state"] == "OPEN",
        base: base.to_owned(),
        is_draft: pull["isDraft"] == true,
        changes_requested: items(&pull["latestOpinionatedReviews"]["nodes"])
            .any(|review| review["state"] == "CHANGES_REQUESTED"),
        checks: checks(repo, commit).await?,
        requires_checks: required.any(|list| items(list).next().is_some()),
        mergeable: match text(&pull["mergeStateStatus"]) {
            _ if pull["headRefOid"] != commit => Mergeable::Computing,
            "CLEAN" | "HAS_HOOKS" => Mergeable::Yes,
            "UNKNOWN" => Mergeable::Computing,
            "BEHIND" => Mergeable::Behind,
            "UNSTABLE" => no("GitHub says that a check has not passed"),
            "DIRTY" => no("GitHub sees a conflict"),
            _ => no("the rules of the base branch do not allow it yet"),
        },
        queue: match () {
            _ if pull["isInMergeQueue"] == true => MergeQueue::Entered,
            _ if pull["isMergeQueueEnabled"] != true => MergeQueue::None,
            _ if repo.account.login == WORKFLOW_ACCOUNT => MergeQueue::Useless,
            _ => MergeQueue::Open,
        },
        methods: methods(&repo.settings, protection, &rules),
    })
}

async fn checks(repo: &GitHubRepo, commit: &str) -> Result<CheckState, Problem> {
    let kinds = [
        ("check-runs", "/check_runs", of_run as fn(&Value) -> CheckState),
        ("check-suites", "/check_suites", of_suite),
        ("status", "/statuses", of_status),
    ];
    let mut sum = CheckState::None;
    for (route, pointer, state) in kinds {
        let route = format!("commits/{commit}/{route}");
        sum = match list(repo, "read the checks", &route, pointer).await? {
            Some(all) => all.iter().map(state).fold(sum, CheckState::max),
            None => sum.max(CheckState::Unreadable),
        };
    }
    Ok(sum)
}

pub async fn merge(repo: &GitHubRepo, merge: Merge<'_>) -> Result<Merged, Problem> {
    let Merge { number, commit, method, enqueues } = merge;
    if enqueues {
        return enqueue(repo, number, commit).await;
    }
    let method = match method {
        MergeMethod::Merge => pulls::MergeMethod::Merge,
        MergeMethod::Squash => pulls::MergeMethod::Squash,
        MergeMethod::Rebase => pulls::MergeMethod::Rebase,
    };
    let (owner, name) = owner_and_name(&repo.project);
    let api = repo.api.without_waiting();
    let outcome = call(&api, MERGE, |github| async move {
        github.pulls(owner, name).merge(number).sha(commit).method(method).send().await
    });
    let is_for_now = |reply: &ForgeReply| reply.is_refusal() && may_merge_later(&reply.message());
    match outcome.await {
        Err(error) if error.reply_is(is_for_now) => Ok(Merged::Later),
        outcome => Merged::from_reply(outcome),
    }
}

async fn enqueue(repo: &GitHubRepo, number: u64, commit: &str) -> Result<Merged, Problem> {
    let id = &pull(repo, number).await?["id"];
    let input = json!({ "pullRequestId": id, "expectedHeadOid": commit });
    Ok(match graphql(&repo.api.without_waiting(), MERGE, &mutation(ENQUEUE, input)).await? {
        Ok(_) => Merged::Yes,
        Err(refusal) if may_merge_later(&refusal.0) => Merged::Later,
        Err(refusal) => Merged::No(refusal.cause(MERGE)),
    })
}

fn mutation(query: &str, input: Value) -> Value {
    json!({ "query": query, "variables": { "input": input } })
}

pub async fn cancel(repo: &GitHubRepo, number: u64) -> Result<bool, Problem> {
    let pull = pull(repo, number).await?;
    let (query, key) = match () {
        _ if pull["state"] != "OPEN" => return Ok(false),
        _ if pull["isInMergeQueue"] == true => (DEQUEUE, "id"),
        _ if !pull["autoMergeRequest"].is_null() => (DISABLE, "pullRequestId"),
        _ => return Ok(false),
    };
    let answer = graphql(&repo.api, CANCEL, &mutation(query, json!({ key: pull["id"] }))).await?;
    answer.map(|_| true).map_err(|refusal| Problem::new(refusal.cause(CANCEL), CANCEL_BY_HAND))
}

pub async fn merged_at(
    repo: &GitHubRepo,
    id: &str,
    base: &str,
) -> Result<Option<Timestamp>, Problem> {
    let route = format!("/repos/{}/commits/{id}/pulls", repo.project);
    let handler = |github: Octocrab| async move { github.get(route, NO_PARAMETERS).await };
    let pulls: Value = optional(call(&repo.api, "find a commit's pull request", handler).await)?
        .unwrap_or_default();
    Ok(first_merge(items(&pulls).filter(|pull| pull["base"]["ref"] == base)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workflow_counts_before_it_has_a_run_and_an_idle_app_does_not() {
        for (app, runs, status, conclusion, checks) in [
            ("github-actions", 0, "queued", None, CheckState::Pending),
            ("github-actions", 0, "completed", Some("startup_failure"), CheckState::Failed),
            ("github-actions", 0, "completed", Some("action_required"), CheckState::Failed),
            ("github-actions", 2, "completed", Some("success"), CheckState::None),
            ("other", 0, "queued", None, CheckState::None),
            ("other", 1, "in_progress", None, CheckState::Pending),
        ] {
            let suite = json!({
                "app": {"slug": app}, "latest_check_runs_count": runs,
                "status": status, "conclusion": conclusion,
            });
            assert_eq!(of_suite(&suite), checks, "{suite}");
        }
    }
}
