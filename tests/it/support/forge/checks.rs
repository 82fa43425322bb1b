//! What decides whether a pull request can be merged, as the person sees and changes it.

use serde_json::{Value, json};

use super::{Forge, Kind, State};

/// The one that a base can require. Any other name is a check that it does not.
pub const REQUIRED: &str = "ci";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Pending,
    Passed,
    Skipped,
    Failed,
}

/// What `main` demands.
#[derive(Clone, Copy, Default)]
pub struct Protection {
    pub check: bool,
    pub up_to_date: bool,
    pub approval: bool,
    pub squash_only: bool,
    pub linear: bool,
    /// A merge queue or train, which only the stand-ins have.
    pub queue: bool,
}

impl Forge {
    pub fn require_checks(&self) {
        self.protect(Protection { check: true, ..Protection::default() });
    }

    pub fn protect(&self, protection: Protection) {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.with_repository(|repository| repository.protection = protection);
        }
        self.settle();
        let Protection { check, up_to_date, approval, squash_only, linear, .. } = protection;
        let rule = json!({
            "rule_name": "main", "enable_push": true,
            "enable_status_check": check, "status_check_contexts": [REQUIRED],
            "block_on_outdated_branch": up_to_date, "required_approvals": u8::from(approval),
        });
        self.as_person("POST", "branch_protections", rule);
        let is_free = !(squash_only || linear);
        let styles = json!({
            "has_pull_requests": true, "allow_merge_commits": is_free, "allow_rebase": is_free,
            "allow_rebase_explicit": is_free, "allow_squash_merge": !linear,
            "allow_fast_forward_only_merge": !squash_only,
        });
        self.gitea("PATCH", "/repos/{owner}/fleet", styles);
    }

    /// The stand-in for GitHub lets every account bypass the rules.
    pub fn make_bot_administrator(&self) {
        if self.kind == Kind::Gitea {
            self.as_person("PUT", "collaborators/bot", json!({"permission": "admin"}));
        }
    }

    /// As GitHub does to a fine-grained token.
    pub fn hide_check_runs(&self) {
        self.stand_in().with_repository(|repository| repository.hides_check_runs = true);
    }

    /// Reports the required check on the commit that the pull request has now.
    pub fn report(&self, number: u64, check: Check) {
        self.report_as(REQUIRED, number, check);
    }

    pub fn report_as(&self, name: &str, number: u64, check: Check) {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.with_repository(|repository| repository.report(name, number, check));
        }
        let state = match check {
            Check::Pending => "pending",
            Check::Passed => "success",
            Check::Skipped => "skipped",
            Check::Failed => "failure",
        };
        self.settle();
        let pull = self.as_person("GET", &format!("pulls/{number}"), Value::Null);
        let route = format!("statuses/{}", pull["head"]["sha"].as_str().expect("a commit"));
        self.as_person("POST", &route, json!({"context": name, "state": state}));
    }

    /// Approves, or requests changes.
    pub fn review(&self, number: u64, approves: bool) {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.with_repository(|own| own.pull_mut(number).approves = Some(approves));
        }
        self.settle();
        let event = if approves { "APPROVED" } else { "REQUEST_CHANGES" };
        let review = json!({"event": event, "body": "A review"});
        self.as_person("POST", &format!("pulls/{number}/reviews"), review);
    }

    pub fn make_draft(&self, number: u64) {
        let title = &self.pulls()[number as usize - 1].title;
        match self.kind {
            Kind::GitHub => self.stand_in().attached(number, |own| own.draft = true),
            Kind::GitLab => self.edit(number, Some(&format!("Draft: {title}")), None),
            Kind::Gitea => self.edit(number, Some(&format!("WIP: {title}")), None),
        }
    }

    /// Turns on the forge's own auto-merge.
    pub fn arm(&self, number: u64) {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.with_repository(|own| own.pull_mut(number).is_armed = true);
        }
        self.settle();
        let fields = json!({"Do": "merge", "merge_when_checks_succeed": true});
        self.as_person("POST", &format!("pulls/{number}/merge"), fields);
    }

    pub fn is_armed(&self, number: u64) -> bool {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.with_repository(|repository| repository.pull(number).is_armed);
        }
        let events = self.as_person("GET", &format!("issues/{number}/timeline"), Value::Null);
        let mut kinds =
            events.as_array().expect("a list").iter().filter_map(|e| e["type"].as_str());
        kinds.rfind(|kind| kind.contains("scheduled_merge")) == Some("pull_scheduled_merge")
    }

    pub fn is_queued(&self, number: u64) -> bool {
        self.stand_in().with_repository(|repository| repository.pull(number).is_queued)
    }

    pub fn set_queued(&self, number: u64, is_queued: bool) {
        self.stand_in().with_repository(|repository| repository.set_queued(number, is_queued));
    }

    pub fn is_merged(&self, number: u64) -> bool {
        self.pulls()[number as usize - 1].state == State::Merged
    }

    /// Open pull requests follow the branch.
    pub fn rename_default_branch(&self, name: &str) {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.with_repository(|repository| repository.rename_default_branch(name));
        }
        self.settle();
        let old = &self.gitea("GET", "/repos/{owner}/fleet", Value::Null)["default_branch"];
        let route = format!("branches/{}", old.as_str().expect("a name"));
        self.as_person("PATCH", &route, json!({"name": name}));
    }

    /// Gitea works out in the background how each open pull request stands to its base. Giving one
    /// a base anew makes it do so at once.
    pub fn await_checked(&self) {
        let open = self.pulls().into_iter().filter(|pull| pull.state == State::Open);
        for pull in open.filter(|_| self.kind == Kind::Gitea) {
            let aside =
                format!("aside-{}-{}", pull.number, jiff::Timestamp::now().as_millisecond());
            self.as_person("POST", "branches", json!({"new_branch_name": aside}));
            self.retarget(pull.number, &aside);
            self.retarget(pull.number, &pull.base);
        }
    }
}
