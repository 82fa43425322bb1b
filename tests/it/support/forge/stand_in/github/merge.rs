//! Merging on GitHub: checks, rules, the queue, and the merge itself, which bypasses the rules as an
//! administrator's does.

use serde_json::{Value, json};

use super::{Call, error};
use crate::support::forge::checks::REQUIRED;
use crate::support::forge::stand_in::pull::PullRecord;
use crate::support::forge::stand_in::repository::Repository;
use crate::support::forge::stand_in::{LONG_AGO, Site, extended, listing};
use crate::support::forge::wire::Reply;
use crate::support::forge::{Check, MergeStyle, State};

fn merge_state(repository: &Repository, pull: &PullRecord) -> &'static str {
    let (rules, checks) = (repository.protection, repository.checks(&pull.head_commit));
    match () {
        _ if pull.inspected.as_ref() != Some(&pull.head_commit) => "UNKNOWN",
        _ if pull.attached.draft => "DRAFT",
        _ if rules.up_to_date && repository.is_behind(pull) => "BEHIND",
        _ if repository.lacks_check(pull) || repository.lacks_approval(pull) => "BLOCKED",
        _ if checks.iter().any(|(_, one)| matches!(one, Check::Pending | Check::Failed)) => {
            "UNSTABLE"
        }
        _ => "CLEAN",
    }
}

/// The first look at a commit only starts the check of whether it merges.
fn describe(repository: &mut Repository, number: u64) -> Value {
    let pull = repository.pull(number);
    let review =
        |approves| json!({"state": if approves { "APPROVED" } else { "CHANGES_REQUESTED" }});
    let contexts = Vec::from_iter(repository.protection.check.then_some(REQUIRED));
    let described = json!({
        "id": format!("PR_{}", pull.id()),
        "state": format!("{:?}", pull.state).to_uppercase(),
        "isDraft": pull.attached.draft,
        "headRefOid": pull.head_commit,
        "baseRefName": pull.base,
        "mergeStateStatus": merge_state(repository, pull),
        "isMergeQueueEnabled": repository.protection.queue,
        "isInMergeQueue": pull.is_queued,
        "autoMergeRequest": pull.is_armed.then(|| json!({"enabledAt": LONG_AGO})),
        "latestOpinionatedReviews": {"nodes": Vec::from_iter(pull.approves.map(review))},
        "baseRef": {"refUpdateRule": {
            "requiresLinearHistory": false, "requiredStatusCheckContexts": contexts,
        }},
    });
    let pull = repository.pull_mut(number);
    pull.inspected = Some(pull.head_commit.clone());
    described
}

/// `None` for a document about anything else. A refusal has the status 200 too.
pub fn graphql(site: &mut Site, body: &Value) -> Option<Reply> {
    let (query, variables) = (body["query"].as_str()?, &body["variables"]);
    let repository = &mut site.repository;
    if query.contains("pullRequest(number: $number)") {
        let pull = describe(repository, variables["number"].as_u64()?);
        return Some(Reply::json(200, &json!({"data": {"repository": {"pullRequest": pull}}})));
    }
    let mutations = [
        ("enqueuePullRequest", "pullRequestId"),
        ("dequeuePullRequest", "id"),
        ("disablePullRequestAutoMerge", "pullRequestId"),
    ];
    let (field, key) = mutations.into_iter().find(|(field, _)| query.contains(field))?;
    let (input, enqueues) = (&variables["input"], field == "enqueuePullRequest");
    let pull = repository.pulls().iter().find(|pull| input[key] == format!("PR_{}", pull.id()));
    let refusal = match pull {
        None => Some("Could not resolve to a node with the global id"),
        Some(pull) if pull.state != State::Open => Some("Pull request is closed"),
        Some(_) if !enqueues => None,
        Some(pull) if input["expectedHeadOid"] != pull.head_commit => {
            Some("Expected head oid does not match the current head oid")
        }
        Some(_) => (!repository.protection.queue).then_some("No merge queue found for branch"),
    };
    if let Some(message) = refusal {
        let errors = json!([{"type": "UNPROCESSABLE", "path": [field], "message": message}]);
        return Some(Reply::json(200, &json!({"data": {field: null}, "errors": errors})));
    }
    let number = pull?.number;
    repository.set_queued(number, enqueues);
    repository.pull_mut(number).is_armed = false;
    Some(Reply::json(200, &json!({"data": {field: {"clientMutationId": null}}})))
}

impl Call<'_> {
    pub(super) fn merge(&mut self, number: u64, fields: &Value) -> Reply {
        let repository = &mut self.site.repository;
        let (pull, rules) = (repository.pull(number), repository.protection);
        let style = match fields["merge_method"].as_str() {
            _ if pull.state != State::Open => return error(405, "Pull Request is not mergeable"),
            _ if fields.get("sha").is_some_and(|sha| *sha != pull.head_commit) => {
                return error(409, "Head branch was modified. Review and try the merge again.");
            }
            Some("squash") => MergeStyle::Squash,
            Some("rebase") if !rules.squash_only => MergeStyle::Rebase,
            Some("merge") | None if !(rules.squash_only || rules.linear) => MergeStyle::Merge,
            _ => return error(405, "This merge method is not allowed on this repository."),
        };
        repository.merge(number, style, false);
        let sha = &repository.pull(number).merge_commit;
        Reply::json(
            200,
            &json!({"sha": sha, "merged": true, "message": "Pull Request successfully merged"}),
        )
    }

    /// Those of rulesets. The required check is a classic protection.
    pub(super) fn rules(&self) -> Reply {
        let rules = self.site.repository.protection;
        let linear = rules.linear.then(|| json!({"type": "required_linear_history"}));
        let squash = rules.squash_only.then(|| {
            let parameters = json!({
                "allowed_merge_methods": ["squash"], "dismiss_stale_reviews_on_push": false,
                "require_code_owner_review": false, "require_last_push_approval": false,
                "required_approving_review_count": 0, "required_review_thread_resolution": false,
            });
            json!({"type": "pull_request", "parameters": parameters})
        });
        Reply::json(200, &linear.into_iter().chain(squash).collect())
    }

    /// The required check is a check run, and any other a commit status.
    pub(super) fn checks(&self, commit: &str, list: &str) -> Reply {
        let repository = &self.site.repository;
        if repository.hides_check_runs && list != "status" {
            return error(403, "Resource not accessible by personal access token");
        }
        let url = format!("{}/check", self.site.origin);
        let run = |name: &str, check| {
            let (status, conclusion) = match check {
                Check::Pending => ("in_progress", None),
                Check::Passed => ("completed", Some("success")),
                Check::Skipped => ("completed", Some("skipped")),
                Check::Failed => ("completed", Some("failure")),
            };
            let output = json!({
                "title": null, "summary": null, "text": null,
                "annotations_count": 0, "annotations_url": url,
            });
            json!({
                "id": 1, "node_id": "CR_1", "name": name, "head_sha": commit, "status": status,
                "conclusion": conclusion, "external_id": null, "url": url, "html_url": url,
                "details_url": url, "started_at": LONG_AGO, "completed_at": null, "output": output,
                "check_suite": {"id": 1}, "app": null, "pull_requests": [],
            })
        };
        let status = |name: &str, check| {
            let state = match check {
                Check::Pending => "pending",
                Check::Passed | Check::Skipped => "success",
                Check::Failed => "failure",
            };
            json!({
                "id": 1, "node_id": "SC_1", "context": name, "state": state, "description": null,
                "target_url": null, "avatar_url": null, "url": url,
                "created_at": LONG_AGO, "updated_at": LONG_AGO,
            })
        };
        let (runs, statuses): (Vec<_>, Vec<_>) =
            repository.checks(commit).into_iter().partition(|(name, _)| *name == REQUIRED);
        let (key, all, more): (_, Vec<_>, _) = match list {
            "check-runs" => {
                ("check_runs", runs.into_iter().map(|(n, c)| run(n, c)).collect(), json!({}))
            }
            "check-suites" => ("check_suites", Vec::new(), json!({})),
            _ => {
                // With no status at all, the sum is `pending` too.
                let sum = json!({
                    "state": "pending", "sha": commit, "commit_url": url, "url": url,
                    "repository": self.shapes.full_repository(),
                });
                ("statuses", statuses.into_iter().map(|(n, c)| status(n, c)).collect(), sum)
            }
        };
        let wrap = |items| extended(json!({"total_count": all.len(), key: items}), more.clone());
        listing::page(self.site, self.request, &all, wrap)
    }

    pub(super) fn pulls_with(&self, commit: &str) -> Reply {
        let pulls = self.site.repository.pulls().iter().filter(|pull| pull.brought(commit));
        Reply::json(200, &pulls.map(|pull| self.shapes.pull(pull)).collect())
    }
}
