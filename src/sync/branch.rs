//! Brings one branch and its pull request in line with its part of an automation's bumps.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::context::RepoContext;
use super::execute::BranchWriter;
use super::outcome::{BranchOutcome, MergeState, WriteError, git_failure};
use crate::domain::plan::{Change, TargetState};
use crate::domain::pull_request;
use crate::domain::pull_request::{
    Action, AutomationBumps, Body, BodyContext, BranchPulls, BranchStatus, Decision, Evidence,
    ForgeMergeAction, Observed, ObservedBranch, Proposal, PullLink, QueuedBranch, StopReason,
    bumps, commit_message, decide, template_warnings,
};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::{Code, Diagnostic, ProblemKind};
use crate::domain::types::forge::PullRequest;
use crate::domain::types::git::Commit;
use crate::domain::types::tree::{FileEdit, path};

pub struct BranchSync<'s, 'a> {
    repo: &'s RepoContext<'s>,
    bumps: &'s AutomationBumps<'s, 'a>,
    /// All the automation's branches, as they were before any was written.
    siblings: &'s [ObservedBranch],
    queued: QueuedBranch<'a>,
    status: BranchStatus,
    /// The report of the proposal, once there is one; and what is wrong with the automation's template.
    described: Option<(AutomationReport, Vec<Diagnostic>)>,
    held: Vec<(Change<'a>, String)>,
    warnings: Vec<Diagnostic>,
    /// The pull request as the forge last showed it.
    pull: Option<PullRequest>,
}

impl<'s, 'a> BranchSync<'s, 'a> {
    pub fn new(
        repo: &'s RepoContext<'s>,
        bumps: &'s AutomationBumps<'s, 'a>,
        siblings: &'s [ObservedBranch],
        queued: QueuedBranch<'a>,
    ) -> Self {
        let ObservedBranch { name, pulls, .. } = &siblings[queued.position];
        Self {
            repo,
            bumps,
            siblings,
            queued,
            status: repo.open.status(bumps.base_name(), name),
            described: None,
            held: Vec::new(),
            warnings: pulls.warning.iter().cloned().collect(),
            pull: pulls.open.clone(),
        }
    }

    /// Also returns the pull request, if one is or was open.
    pub async fn run(
        mut self,
        merge: Option<&MergeState>,
    ) -> (BranchOutcome<'a>, Option<PullRequest>) {
        if let Some(MergeState::Merging(report)) = merge {
            return (BranchOutcome::of((**report).clone(), Vec::new()), self.pull);
        }
        let failure = match self.work(merge).await {
            Err(WriteError::Error(error)) if self.lacks_only_workflow_right(&error) => {
                self.status.hold("the token may not push workflow files");
                self.warnings.push(Diagnostic { code: Code::NoWorkflowRight, ..error });
                None
            }
            outcome => outcome.err(),
        };
        let (report, warnings) = self.described.take().unwrap_or_else(|| {
            let mut due = self.bumps.due.clone();
            due.retain(|change| self.queued.policies.contains(change.target.policy_name.as_str()));
            self.describe(&due)
        });
        self.status.pull_request = self.pull.as_ref().map(PullLink::from);
        let mut outcome = BranchOutcome::new(report, self.status, self.warnings, failure);
        outcome.diagnostics.extend(warnings);
        (BranchOutcome { held: self.held, ..outcome }, self.pull)
    }

    /// If other files wait with the workflows, it is an error.
    fn lacks_only_workflow_right(&self, error: &Diagnostic) -> bool {
        let mut edits = self.described.iter().flat_map(|(report, _)| &report.edits);
        error.problem.kind == ProblemKind::NoWorkflowRight
            && edits.all(|edit| path::is_workflow(&edit.file))
    }

    fn describe(&self, changes: &[Change<'_>]) -> (AutomationReport, Vec<Diagnostic>) {
        let automation = self.bumps.automation;
        (AutomationReport::new(automation, changes), template_warnings(automation, changes))
    }

    async fn work(&mut self, merge: Option<&MergeState>) -> Result<(), WriteError> {
        let ObservedBranch { name, pulls, branch } = &self.siblings[self.queued.position];
        let mut pulls = pulls.clone();
        let (repo, &AutomationBumps { base, index, automation, .. }) = (self.repo, self.bumps);
        if let Some(MergeState::Failed(error)) = merge
            && ForgeMergeAction::of(&pulls.previous.record) == ForgeMergeAction::Queued
        {
            return Err(error.clone().into());
        }
        let kept = pull_request::kept(base, automation, branch.changes());
        let mut proposal = Proposal::new(base, index, &self.queued.policies, branch, &pulls, &kept);
        if pulls.open.is_none() && automation.options.auto_merges() {
            pulls.previous.follows_draft |= repo.is_offered_as_draft(base, &proposal.changes);
        }
        proposal.failed = self.bumps.failed(name, &self.queued.policies);
        proposal.note_gated(self.bumps.gated(name, &self.queued.policies));
        let (mut report, warnings) = self.describe(&proposal.changes);
        report.edits = proposal.edits(base)?;
        // A merge relies on checks that ran for these very images.
        let is_renewed = repo.forge.is_some()
            && matches!(branch, pull_request::Branch::Clean { .. })
            && ForgeMergeAction::of(&pulls.previous.record) != ForgeMergeAction::Stopped
            && proposal.has_new_digest(
                branch,
                &repo.memory.receipts(name),
                automation.options.auto_merges(),
            );
        let is_outdated = is_renewed || matches!(merge, Some(MergeState::Behind));
        let commit = match branch
            .as_commit_of(&report.edits)
            .filter(|_| !is_outdated && !report.edits.is_empty())
        {
            Some(commit) => Ok(Some(commit)),
            None => self.commit(name, &proposal, &report.edits).await,
        };
        self.described = Some((report, warnings));
        let due: BTreeMap<_, _> = self.bumps.due.iter().map(|due| (due.target.id, due)).collect();
        let held = proposal.held_changes(&pulls);
        self.held = held
            .filter_map(|(held, reason)| Some(((*due.get(&held.target.id)?).clone(), reason)))
            .collect();

        let observed = (branch, &pulls, is_outdated);
        let decision = self.decide(name, observed, &proposal, commit?.as_ref()).await;
        self.status.describe(decision.action(pulls.open.is_some()), decision.text);
        self.status.auto_merge = decision.auto_merge;
        let is_stopped = decision.stop.is_some();
        match decision.stop {
            Some(StopReason::Hold(reason)) => self.status.reason = Some(reason),
            Some(StopReason::Error(error)) => return Err(error.into()),
            None => {}
        }
        let does = |fits: fn(&Action) -> bool| decision.actions.iter().any(fits);
        let opens = does(|action| matches!(action, Action::Open(_)));
        if opens && !repo.dry_run && !repo.is_last_attempt && repo.has_moved(base).await? {
            return Err(WriteError::Raced);
        }
        if !is_stopped {
            repo.keep_offers(name, &proposal.record, pulls.open.as_ref()).await;
        }
        let mut writer = BranchWriter::new(repo, name, base.name, self.pull.take());
        let written = writer.execute(&decision.actions).await;
        self.warnings.append(&mut writer.warnings);
        self.pull = writer.pull;
        if opens && (repo.dry_run || self.pull.is_some()) {
            repo.cache.opened.lock().push(name.clone());
        }
        repo.memory.facts.lock().history.assign(name, base.name, automation);
        if written.is_ok() && !is_stopped {
            repo.memory.keep_receipts(name, proposal.receipts(), proposal.uncertain);
        }
        let stands =
            !does(|action| matches!(action, Action::Push { .. } | Action::DeleteBranch { .. }));
        match (merge, &mut self.status.auto_merge) {
            (Some(MergeState::Failed(error)), _) => return Err(error.clone().into()),
            (Some(MergeState::Wait(wait)), Some(state)) if stands && state.is_on() => {
                *state = wait.state.clone();
                let subject = format!("the pull request from `{name}` is not merged");
                let warning =
                    wait.warning.as_deref().cloned().map(|problem| problem.about(subject));
                self.warnings.extend(warning.map(|problem| problem.general(Code::NoMerge)));
            }
            _ => {}
        }
        written
    }

    /// Links and evidence are fetched only if the decision without them would write a new text.
    async fn decide(
        &self,
        name: &str,
        (branch, pulls, is_outdated): (&pull_request::Branch, &BranchPulls, bool),
        proposal: &Proposal<'_>,
        wanted: Option<&Commit>,
    ) -> Decision {
        let (repo, &AutomationBumps { base, index, automation, .. }) = (self.repo, self.bumps);
        let is_waiting: BTreeSet<_> =
            base.plan.waiting_of(index).iter().map(|bump| &bump.target.location).collect();
        let reasons = base.plan.targets_of(index).filter_map(|(target, state)| match state {
            TargetState::Held(_) if !is_waiting.contains(&target.location) => {
                base.plan.why_stays(target)
            }
            _ => None,
        });
        let (left_alone, now) = (&reasons.collect(), Timestamp::now());
        let with = |file_urls, evidence: Option<&Evidence>| {
            let context = BodyContext { web: file_urls, commit: base.commit, evidence, left_alone };
            let (has_forge, loses_bumps) = (repo.forge.is_some(), self.queued.loses_bumps);
            let observed =
                Observed { name, branch, pulls, has_forge, loses_bumps, is_outdated, context, now };
            decide(automation, proposal, wanted, &observed)
        };
        let bare = with(None, None);
        let opens = bare.actions.iter().any(|action| matches!(action, Action::Open(_)));
        if let Some(reason) = opens.then(|| repo.why_full(base, index)).flatten() {
            return Decision::hold(reason);
        }
        let has_text = |action: &Action| matches!(action, Action::Open(_) | Action::Update { .. });
        let (file_urls, bare) = match repo.forge.filter(|_| bare.actions.iter().any(has_text)) {
            Some(forge) => {
                let file_urls = forge.file_urls().await;
                (file_urls, with(file_urls, None))
            }
            None => (None, bare),
        };
        let writes_text = |action: &Action| match action {
            Action::Open(_) => true,
            Action::Update { change, previous_body, .. } => {
                !change.close && !Body::of(&change.body).reads_as(&Body::of(previous_body))
            }
            _ => false,
        };
        match repo.evidence.filter(|_| bare.actions.iter().any(writes_text)) {
            Some(fetcher) => {
                with(file_urls, Some(&fetcher.gather(&bumps(&proposal.changes)).await))
            }
            None => bare,
        }
    }

    /// The wanted tree, as a commit in the cache.
    async fn commit(
        &self,
        name: &str,
        proposal: &Proposal<'_>,
        edits: &[FileEdit],
    ) -> Result<Option<Commit>, Diagnostic> {
        if edits.is_empty() {
            return Ok(None);
        }
        let (repo, &AutomationBumps { base, automation, .. }) = (self.repo, self.bumps);
        let message = commit_message(automation, &proposal.changes);
        let owner = repo.owner.fingerprint(base.name);
        let mut message = pull_request::with_trailers(&message, (name, base.commit), edits, &owner);
        message += &pull_request::receipt_trailer(proposal.receipts());
        let commit = repo.git.commit(base.commit, edits, &message, automation.author.as_ref());
        commit.await.map(Some).map_err(git_failure)
    }
}
