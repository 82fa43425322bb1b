//! Merging on GitHub. A direct merge silently uses any right to bypass the rules, so only its own
//! verdict, which ignores such rights, counts as mergeable.

use http::Method;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{GitHub, graphql};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};
use crate::domain::types::text::excerpt;
use crate::forge::api::encoded;
use crate::forge::merge::{CANCEL, CANCEL_BY_HAND, MERGE, Merge, Merged, first_merge, items, text};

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
/// The repository's key that allows each, and GitHub's name.
const METHODS: [(MergeMethod, &str, &str); 3] = [
    (MergeMethod::Merge, "allow_merge_commit", "merge"),
    (MergeMethod::Squash, "allow_squash_merge", "squash"),
    (MergeMethod::Rebase, "allow_rebase_merge", "rebase"),
];

/// Those that the repository, the base's protection and its rulesets all allow.
fn methods(repository: &Value, protection: &Value, rules: &[Value]) -> Vec<MergeMethod> {
    let is_linear = protection["requiresLinearHistory"] == true
        || rules.iter().any(|rule| rule["type"] == "required_linear_history");
    let lists = || rules.iter().filter_map(|r| r["parameters"]["allowed_merge_methods"].as_array());
    let allowed = METHODS.into_iter().filter(|(method, key, name)| {
        repository[key] != false
            && !(is_linear && *method == MergeMethod::Merge)
            && lists().all(|list| list.iter().any(|one| one == name))
    });
    allowed.map(|(method, ..)| method).collect()
}

/// GraphQL's errors come with the status 200.
fn errors(answer: &Value, token: &SecretString) -> Option<String> {
    let all = answer["errors"].as_array().filter(|all| !all.is_empty())?;
    let messages: Vec<_> = all.iter().filter_map(|error| error["message"].as_str()).collect();
    Some(excerpt(&messages.join("; "), &[token.expose_secret()]))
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

impl GitHub {
    fn path(&self, route: &str) -> String {
        format!("repos/{}/{route}", self.project)
    }

    /// The answer's data, or GitHub's words against it.
    async fn ask(
        &self,
        task: &str,
        query: &str,
        variables: Value,
    ) -> Result<Result<Value, String>, Problem> {
        let reply = graphql(&self.api, json!({ "query": query, "variables": variables })).await?;
        let mut answer: Value = self.api.read(task, &reply)?;
        Ok(match errors(&answer, &reply.token) {
            Some(words) => Err(format!("cannot {task}: GitHub answered: {words}")),
            None => Ok(answer.get_mut("data").map(Value::take).unwrap_or_default()),
        })
    }

    async fn pull(&self, number: u64) -> Result<Value, Problem> {
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let variables = json!({ "owner": owner, "name": name, "number": number });
        let remedy = "let the token read pull requests; the next pass tries again";
        let data = self.ask("read the pull request", STATUS, variables).await?;
        Ok(data.map_err(|cause| Problem::new(cause, remedy))?["repository"]["pullRequest"].clone())
    }

    pub(super) async fn status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        let pull = self.pull(number).await?;
        let (base, protection) = (text(&pull["baseRefName"]), &pull["baseRef"]["refUpdateRule"]);
        // A private repository on the free plan has no rulesets, and answers 403.
        let rules = self.path(&format!("rules/branches/{}", encoded(base)));
        let rules =
            self.api.items("read the base's rules", &rules, None).await?.unwrap_or_default();
        let required = rules.iter().map(|rule| &rule["parameters"]["required_status_checks"]);
        let mut required = required.chain([&protection["requiredStatusCheckContexts"]]);
        let no = |why: &str| Mergeable::No(why.to_owned());
        Ok(MergeStatus {
            is_open: pull["state"] == "OPEN",
            base: base.to_owned(),
            is_draft: pull["isDraft"] == true,
            changes_requested: items(&pull["latestOpinionatedReviews"]["nodes"])
                .any(|review| review["state"] == "CHANGES_REQUESTED"),
            checks: self.checks(commit).await?,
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
                _ if self.account.login == WORKFLOW_ACCOUNT => MergeQueue::Useless,
                _ => MergeQueue::Open,
            },
            methods: methods(&self.settings, protection, &rules),
        })
    }

    async fn checks(&self, commit: &str) -> Result<CheckState, Problem> {
        let kinds = [
            ("check-runs", "check_runs", of_run as fn(&Value) -> CheckState),
            ("check-suites", "check_suites", of_suite),
            ("status", "statuses", of_status),
        ];
        let mut sum = CheckState::None;
        for (route, key, state) in kinds {
            let path = self.path(&format!("commits/{commit}/{route}"));
            sum = match self.api.items("read the checks", &path, Some(key)).await? {
                Some(all) => all.iter().map(state).fold(sum, CheckState::max),
                None => sum.max(CheckState::Unreadable),
            };
        }
        Ok(sum)
    }

    pub(super) async fn accept(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        let Merge { number, commit, method, enqueues } = merge;
        let outcome = if enqueues {
            let id = &self.pull(number).await?["id"];
            let input = json!({ "input": { "pullRequestId": id, "expectedHeadOid": commit } });
            self.ask(MERGE, ENQUEUE, input).await?.map_or_else(Merged::No, |_| Merged::Yes)
        } else {
            let name = METHODS.iter().find(|(own, ..)| *own == method).map(|(.., name)| name);
            let body = json!({ "sha": commit, "merge_method": name });
            let reply = self.pulls(Method::PUT, &format!("/{number}/merge"), Some(body)).await?;
            self.api.merged(&reply)?
        };
        let signs = ["was modified", "expected head", "rate limit", "something went wrong"];
        Ok(match outcome {
            Merged::No(words) if signs.iter().any(|sign| words.to_lowercase().contains(sign)) => {
                Merged::Later
            }
            outcome => outcome,
        })
    }

    pub(super) async fn cancel(&self, number: u64) -> Result<bool, Problem> {
        let pull = self.pull(number).await?;
        let (mutation, key) = match () {
            _ if pull["state"] != "OPEN" => return Ok(false),
            _ if pull["isInMergeQueue"] == true => (DEQUEUE, "id"),
            _ if !pull["autoMergeRequest"].is_null() => (DISABLE, "pullRequestId"),
            _ => return Ok(false),
        };
        let answer = self.ask(CANCEL, mutation, json!({ "input": { key: pull["id"] } })).await?;
        answer.map(|_| true).map_err(|cause| Problem::new(cause, CANCEL_BY_HAND))
    }

    pub(super) async fn landed(&self, id: &str, base: &str) -> Result<Option<Timestamp>, Problem> {
        let path = self.path(&format!("commits/{id}/pulls"));
        let pulls = self.api.optional("find a commit's pull request", &path).await?;
        Ok(first_merge(items(&pulls).filter(|pull| pull["base"]["ref"] == base)))
    }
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

    #[test]
    fn an_error_that_echoes_the_token_is_quoted_without_it() {
        let answer = json!({"errors": [{"message": "s3cret may not"}, {"message": "no"}]});
        assert_eq!(errors(&answer, &"s3cret".into()).unwrap(), "*** may not; no");
    }
}
