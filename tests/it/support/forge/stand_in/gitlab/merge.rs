//! Merging on GitLab: pipelines, trains, and what it shows of a single merge request.

use serde_json::{Value, json};

use super::{Call, error, shapes};
use crate::support::forge::checks::REQUIRED;
use crate::support::forge::stand_in::{extended, listing};
use crate::support::forge::wire::Reply;
use crate::support::forge::{Check, MergeStyle, State};

fn status(check: Check) -> &'static str {
    match check {
        Check::Pending => "running",
        Check::Passed => "success",
        Check::Skipped => "skipped",
        Check::Failed => "failed",
    }
}

impl Call<'_> {
    pub(super) fn project(&self) -> Reply {
        let rules = self.site.repository.protection;
        let method = match () {
            _ if rules.linear => "ff",
            _ if rules.up_to_date => "rebase_merge",
            _ => "merge",
        };
        let settings = json!({
            "only_allow_merge_if_pipeline_succeeds": rules.check,
            "merge_method": method,
            "squash_option": if rules.squash_only { "always" } else { "default_off" },
            "merge_trains_enabled": rules.queue,
            "merge_pipelines_enabled": rules.queue,
        });
        Reply::json(200, &extended(shapes::project(&self.site.origin), settings))
    }

    /// The first look at a commit only starts the check of whether it merges. The pipeline is the
    /// latest, even if that ran on an earlier commit.
    pub(super) fn inspect(&mut self, iid: u64) -> Reply {
        let verdict = self.merge_status(iid);
        let pull = self.site.repository.pull_mut(iid);
        pull.inspected = Some(pull.head_commit.clone());
        let pipeline = pull.checked.as_ref().map(|(commit, check)| {
            json!({"id": 1, "sha": commit, "ref": pull.head, "status": status(*check)})
        });
        let more: Value = json!({"head_pipeline": pipeline, "detailed_merge_status": verdict});
        Reply::json(200, &extended(shapes::merge_request(&self.site.origin, pull), more))
    }

    /// On the free tier a request for changes blocks nothing.
    fn merge_status(&self, iid: u64) -> &'static str {
        let (repository, pull) = (&self.site.repository, self.site.repository.pull(iid));
        let rules = repository.protection;
        match () {
            _ if pull.state != State::Open => "not_open",
            _ if pull.inspected.as_ref() != Some(&pull.head_commit) => "checking",
            _ if pull.title.starts_with("Draft:") => "draft_status",
            _ if (rules.up_to_date || rules.linear) && repository.is_behind(pull) => "need_rebase",
            _ if repository.lacks_check(pull) => "ci_must_pass",
            _ if repository.lacks_approval(pull) => "not_approved",
            _ => "mergeable",
        }
    }

    pub(super) fn reviewers(&self, iid: u64) -> Reply {
        let state = |approves| if approves { "approved" } else { "requested_changes" };
        let review = self.site.repository.pull(iid).approves.map(state);
        let reviewer = |state| json!({"user": {"username": "person"}, "state": state});
        Reply::json(200, &review.into_iter().map(reviewer).collect())
    }

    /// Any job but the required one may fail without its pipeline.
    pub(super) fn statuses(&self, commit: &str) -> Reply {
        let job = |(name, check): (&str, Check)| json!({"sha": commit, "name": name, "status": status(check), "allow_failure": name != REQUIRED});
        let all: Vec<_> = self.site.repository.checks(commit).into_iter().map(job).collect();
        listing::page(self.site, self.request, &all, |items| items)
    }

    pub(super) fn requests_with(&self, commit: &str) -> Reply {
        let pulls = self.site.repository.pulls().iter().filter(|pull| pull.brought(commit));
        Reply::json(
            200,
            &pulls.map(|pull| shapes::merge_request(&self.site.origin, pull)).collect(),
        )
    }

    /// As a server before 19.1: the plain route merges past a train, and `auto_merge` is refused
    /// where there is no pipeline.
    pub(super) fn accept(&mut self, iid: u64, on_train: bool) -> Reply {
        let is_set = |name: &str| self.parameters.get(name).is_some_and(|value| value == "true");
        let (pull, rules) = (self.site.repository.pull(iid), self.site.repository.protection);
        let style = match () {
            _ if self.parameters.get("sha").is_some_and(|sha| *sha != pull.head_commit) => {
                return error(409, "SHA does not match HEAD of source branch");
            }
            _ if self.merge_status(iid) != "mergeable" || is_set("auto_merge") => {
                return error(405, "405 Method Not Allowed");
            }
            _ if is_set("squash") => MergeStyle::Squash,
            _ if rules.squash_only => return error(422, "This project requires squashing commits"),
            _ if rules.linear => MergeStyle::FastForward,
            _ => MergeStyle::Merge,
        };
        if on_train {
            self.site.repository.set_queued(iid, true);
            return Reply::json(201, &json!([{"id": 1, "status": "idle"}]));
        }
        self.site.repository.merge(iid, style, true);
        self.show(200, iid)
    }

    pub(super) fn car(&self, iid: u64) -> Reply {
        match self.site.repository.pull(iid).is_queued {
            true => Reply::json(200, &json!({"id": 1, "status": "fresh"})),
            false => error(404, "404 Merge Train Merge Request Not Found"),
        }
    }

    pub(super) fn cancel(&mut self, iid: u64) -> Reply {
        let pull = self.site.repository.pull_mut(iid);
        let answer = match std::mem::take(&mut pull.is_armed) || pull.is_queued {
            true => json!({"status": "success"}),
            false => json!({"status": "error", "message": "Can't cancel the automatic merge"}),
        };
        self.site.repository.set_queued(iid, false);
        Reply::json(201, &answer)
    }
}
