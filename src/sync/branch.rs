//! Brings one branch and its pull request in line with its share of an automation's bumps.

use std::collections::{BTreeMap, BTreeSet};

use super::automation::AutomationSync;
use super::context::BranchOutcome;
use super::execute::{BranchWriter, WriteError, forge_failure, git_failure};
use super::merge::MergeVerdict;
use super::observed_branch::ObservedBranch;
use crate::domain::gates::receipt::hashes;
use crate::domain::plan::{Change, TargetState};
use crate::domain::pull_request;
use crate::domain::pull_request::{
    Action, Body, BodyContext, BranchPulls, BranchStatus, Decision, Evidence, ForgeMergeAction,
    Observed, OtherBranchRecord, Proposal, PullLink, StopReason, bumps, commit_message, decide,
    inherit, merge_declined, template_warnings,
};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::PullRequest;
use crate::domain::types::git::Commit;
use crate::domain::types::tree::FileEdit;

pub struct BranchSync<'s, 'a> {
    family: &'s AutomationSync<'s, 'a>,
    /// The records of the automation's branches that were observed, by name.
    known: &'s BTreeMap<String, OtherBranchRecord>,
    /// The policies whose bumps this branch is to have.
    owned: BTreeSet<&'a str>,
    /// It has bumps that go to another branch.
    loses_bumps: bool,
    delivery: BranchStatus,
    /// Of the offer, once there is one; and what is wrong with the automation's template.
    described: Option<(AutomationReport, Vec<Diagnostic>)>,
    held: Vec<(Change<'a>, String)>,
    warnings: Vec<Diagnostic>,
    /// As the forge last showed it.
    pull: Option<PullRequest>,
}

impl<'s, 'a> BranchSync<'s, 'a> {
    pub fn new(
        family: &'s AutomationSync<'s, 'a>,
        branch: &str,
        known: &'s BTreeMap<String, OtherBranchRecord>,
        owned: BTreeSet<&'a str>,
        loses_bumps: bool,
    ) -> Self {
        let (delivery, held, warnings) = (family.delivery(branch), Vec::new(), Vec::new());
        Self {
            family,
            known,
            owned,
            loses_bumps,
            delivery,
            described: None,
            held,
            warnings,
            pull: None,
        }
    }

    /// Also returns the pull request, if one is or was open.
    pub async fn run(
        mut self,
        mut lane: ObservedBranch,
        verdict: Option<&MergeVerdict>,
    ) -> (BranchOutcome<'a>, Option<PullRequest>) {
        if let Some(MergeVerdict::Taken(report)) = verdict {
            return (BranchOutcome::of((**report).clone(), Vec::new()), lane.pulls.open);
        }
        self.warnings.extend(lane.pulls.warning.take());
        self.pull.clone_from(&lane.pulls.open);
        let failure = self.work(lane, verdict).await.err();
        let (report, faults) = self.described.take().unwrap_or_else(|| {
            let mut due = self.family.due.clone();
            due.retain(|change| self.owned.contains(change.target.policy_name.as_str()));
            self.describe(&due)
        });
        self.delivery.pull_request = self.pull.as_ref().map(PullLink::from);
        let mut outcome = BranchOutcome::new(report, self.delivery, self.warnings, failure);
        outcome.diagnostics.extend(faults);
        (BranchOutcome { held: self.held, ..outcome }, self.pull)
    }

    fn describe(&self, changes: &[Change<'_>]) -> (AutomationReport, Vec<Diagnostic>) {
        let automation = self.family.automation;
        (AutomationReport::new(automation, changes), template_warnings(automation, changes))
    }

    async fn work(
        &mut self,
        lane: ObservedBranch,
        verdict: Option<&MergeVerdict>,
    ) -> Result<(), WriteError> {
        let ObservedBranch { name, mut pulls, branch } = lane;
        let AutomationSync { site, base, index, automation, .. } = *self.family;
        if let Some(MergeVerdict::Failed(error)) = verdict
            && ForgeMergeAction::of(&pulls.memory.record) == ForgeMergeAction::Queued
        {
            return Err(error.clone().into());
        }
        let kept = pull_request::kept(base, automation, branch.changes());
        let offer_with =
            |pulls: &BranchPulls| Proposal::new(base, index, &self.owned, &branch, pulls, &kept);
        let mut offer = offer_with(&pulls);
        if let Some(turn) = self.consult(&name, &offer, &mut pulls).await? {
            offer = offer_with(&pulls);
            if offer.has_new_bump(&pulls) {
                offer.record.turn = turn;
            }
        }
        offer.note_gated(self.family.gated(&name, &self.owned));
        let (mut report, faults) = self.describe(&offer.changes);
        report.edits = offer.edits(base)?;
        // A merge relies on checks that ran for these very images.
        let is_renewed = site.forge.is_some()
            && matches!(branch, pull_request::Branch::Clean { .. })
            && ForgeMergeAction::of(&pulls.memory.record) != ForgeMergeAction::Stopped
            && offer.has_new_digest(&branch, &pulls, automation.options.auto_merges());
        let commit = self.commit(&name, &offer, &report.edits, is_renewed).await;
        self.described = Some((report, faults));
        let is_held =
            |due: &&Change<'_>| offer.held.iter().any(|c| std::ptr::eq(c.target, due.target));
        let explained = |due: &Change<'a>| {
            let reason = offer.held_reason(Some(&due.target.policy_name), &pulls);
            (due.clone(), format!("this version was {reason}"))
        };
        self.held = self.family.due.iter().filter(is_held).map(explained).collect();

        let is_outdated = is_renewed || matches!(verdict, Some(MergeVerdict::Behind));
        let observed = (&branch, &pulls, is_outdated);
        let decision = self.decide(&name, observed, &offer, commit?.as_ref()).await;
        self.delivery.describe(decision.verb(pulls.open.is_some()), decision.text);
        self.delivery.auto_merge = decision.auto_merge;
        match decision.stop {
            Some(StopReason::Hold(reason)) => self.delivery.reason = Some(reason),
            Some(StopReason::Error(error)) => return Err(error.into()),
            None => {}
        }
        let does = |fits: fn(&Action) -> bool| decision.actions.iter().any(fits);
        let opens = does(|action| matches!(action, Action::Open(_))) && !site.dry_run;
        if opens && !site.is_last_attempt && site.has_moved(base).await? {
            return Err(WriteError::Raced);
        }
        let mut writer = BranchWriter::new(site, &name, base.name, self.pull.take());
        let written = writer.execute(&decision.actions).await;
        self.warnings.append(&mut writer.warnings);
        self.pull = writer.pull;
        let stands = !does(|action| matches!(action, Action::Move { .. }));
        match (verdict, &mut self.delivery.auto_merge) {
            (Some(MergeVerdict::Failed(error)), _) => return Err(error.clone().into()),
            (Some(MergeVerdict::Wait(wait)), Some(state)) if stands && state.is_on() => {
                *state = wait.state.clone();
                self.warnings.extend(wait.warning.as_deref().cloned());
            }
            _ => {}
        }
        written
    }

    /// Adds to `pulls` what people have ruled on other branches: the automation's own, those of one
    /// that covers the same values, and for a first pull request those of automations that are gone.
    /// Returns the turn; or `None` if no ruling could change the offer.
    async fn consult(
        &self,
        name: &str,
        offer: &Proposal<'_>,
        pulls: &mut BranchPulls,
    ) -> Result<Option<u64>, Diagnostic> {
        let (site, unsettled) = (self.family.site, offer.unsettled(pulls));
        let mut policies = unsettled.clone();
        policies.extend(offer.held_policies().filter(|_| self.known.len() > 1));
        if site.forge.is_none() || policies.is_empty() {
            return Ok(None);
        }
        let AutomationSync { base, automation, main, .. } = self.family;
        let branch_for_policy = |main: String| self.family.former_homes(&main, &unsettled);
        let mut names = branch_for_policy(main.clone());
        names.extend(self.known.keys().cloned());
        names.remove(name);
        let siblings = self.load_history(names, pulls).await?;
        let turn = merge_declined(pulls, &siblings, &policies);

        let names =
            self.family.overlapping(&unsettled).map(pull_request::name).flat_map(branch_for_policy);
        let others = self.load_history(names.collect(), pulls).await?;
        inherit(pulls, &others, Some(&unsettled));
        let mut gone = Vec::new();
        if !unsettled.is_empty() && pulls.newest().is_none() {
            let orphans = site.orphans(base).await.map_err(forge_failure)?;
            let names = site.former_bases().into_iter();
            let names =
                names.flat_map(|name| branch_for_policy(pull_request::name_on(&name, automation)));
            gone = self.load_history(names.collect(), pulls).await?;
            gone.extend(orphans.iter().map(OtherBranchRecord::from));
            inherit(pulls, &gone, None);
        }
        let mut all = siblings.iter().chain(&others).chain(&gone);
        pulls.memory.follows_draft |= all.any(|one| one.offers_as_draft(&unsettled));
        Ok(Some(turn))
    }

    /// The records of these branches. One from a later release stops `own` too.
    async fn load_history(
        &self,
        names: BTreeSet<String>,
        own: &mut BranchPulls,
    ) -> Result<Vec<OtherBranchRecord>, Diagnostic> {
        let site = self.family.site;
        site.prefetch(names.iter().filter(|name| BranchPulls::among(site, name).open.is_none()))
            .await;
        let mut all = Vec::new();
        for name in &names {
            let mut other = BranchPulls::among(site, name);
            other.load_history(site, name).await.map_err(forge_failure)?;
            own.newer = own.newer.or(other.newer);
            all.push(OtherBranchRecord::from(&other));
        }
        Ok(all)
    }

    /// Evidence is fetched only if the decision without it would write a new text.
    async fn decide(
        &self,
        name: &str,
        (branch, pulls, is_outdated): (&pull_request::Branch, &BranchPulls, bool),
        offer: &Proposal<'_>,
        wanted: Option<&Commit>,
    ) -> Decision {
        let AutomationSync { site, base, index, automation, .. } = *self.family;
        let is_waiting: BTreeSet<_> =
            base.plan.waiting_of(index).iter().map(|one| &one.target.place).collect();
        let reasons = base.plan.targets_of(index).filter_map(|(target, state)| match state {
            TargetState::Held(reason) if !is_waiting.contains(&target.place) => Some(*reason),
            _ => None,
        });
        let left_alone = &reasons.collect();
        let with = |evidence: Option<&Evidence>| {
            let web = site.forge.and_then(|forge| forge.file_urls());
            let context = BodyContext { web, commit: base.commit, evidence, left_alone };
            let (has_forge, loses_bumps) = (site.forge.is_some(), self.loses_bumps);
            let observed =
                Observed { name, branch, pulls, has_forge, loses_bumps, is_outdated, context };
            decide(automation, offer, wanted, &observed)
        };
        let bare = with(None);
        let writes_text = |action: &Action| match action {
            Action::Open(_) => true,
            Action::Revise { revision, previous_body, .. } => {
                !revision.close && !Body::of(&revision.body).reads_as(&Body::of(previous_body))
            }
            _ => false,
        };
        match site.evidence.filter(|_| bare.actions.iter().any(writes_text)) {
            Some(gatherer) => with(Some(&gatherer.gather(&bumps(&offer.changes)).await)),
            None => bare,
        }
    }

    /// The wanted tree, as a commit in the cache.
    async fn commit(
        &self,
        name: &str,
        offer: &Proposal<'_>,
        edits: &[FileEdit],
        is_renewed: bool,
    ) -> Result<Option<Commit>, Diagnostic> {
        if edits.is_empty() {
            return Ok(None);
        }
        let AutomationSync { site, base, automation, .. } = *self.family;
        let message = commit_message(automation, &offer.changes);
        let source = site.source_for(base.name);
        let mut message =
            pull_request::with_trailers(&message, (name, base.commit), edits, &source);
        if site.forge.is_none() {
            message +=
                &pull_request::receipt_trailer(offer.record.checked.iter().map(String::as_str));
        } else if is_renewed || automation.options.auto_merges() {
            message += &pull_request::receipt_trailer(offer.receipts().map(hashes));
        }
        let commit = site.store.commit(base.commit, edits, &message, automation.author.as_ref());
        commit.await.map(Some).map_err(git_failure)
    }
}
