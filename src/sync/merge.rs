//! Merges the pull requests that qualify as they stand, before any branch is brought up to date.
//!
//! Nothing that an earlier pass found counts. The branch's own tags are planned again, with every
//! gate and new answers from the registries, and that must give the very tree that the merge would.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::context::{BranchOutcome, RepoContext};
use super::execute::{BranchWriter, WriteError, forge_failure, git_failure};
use super::observed_branch;
use super::observed_branch::ObservedBranch;
use crate::domain::catalog::{Automation, Target};
use crate::domain::gates::Purpose;
use crate::domain::gates::receipt::is_among;
use crate::domain::plan::{Offered, Plan};
use crate::domain::pull_request;
use crate::domain::pull_request::{
    AutoMerge, Branch, BranchAction, BranchPulls, ForgeMergeAction, Merging, PlannedBase, Proposal,
    Readiness, Wait, checked_by, new_values, objection, readiness, record_of, wish,
};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::{MergeQueue, MergeStatus, Mergeable, PullRequest};
use crate::domain::types::git::ObjectId;
use crate::forge::{Forge, Merge, Merged};

/// Before each further look at a pull request that the forge is still taking in, in milliseconds.
const PAUSES: [u64; 4] = [250, 750, 2_000, 4_000];

#[derive(Clone)]
pub enum MergeVerdict {
    Wait(Wait),
    /// It is to be rebuilt on the base's tip.
    Behind,
    /// It is in the queue, or a dry run would merge it, so its branch stays as it is.
    Taken(Box<AutomationReport>),
    Failed(Diagnostic),
}

/// By branch, with the commit that each is for. They last for a pass, so that a pull request that
/// waits is not asked about again after each merge.
#[derive(Default)]
pub struct MergeVerdicts(BTreeMap<String, (ObjectId, MergeVerdict)>);

/// Why all must be observed anew.
pub enum ReplanReason {
    Merged(Box<AutomationReport>),
    /// A pull request's record has changed.
    Noted,
    /// Someone else moved this branch or its base.
    Raced(String),
}

impl MergeVerdicts {
    pub(super) fn of(&self, branch: &str, tip: Option<&ObjectId>) -> Option<&MergeVerdict> {
        self.0.get(branch).filter(|(commit, _)| Some(commit) == tip).map(|(_, verdict)| verdict)
    }

    pub fn has_judged(&self, branch: &str) -> bool {
        self.0.get(branch).is_some_and(|(_, verdict)| !matches!(verdict, MergeVerdict::Failed(_)))
    }

    /// What let a merge go ahead holds only for the attempt that found it.
    pub fn expire(&mut self) {
        self.0.retain(|_, (_, verdict)| {
            matches!(verdict, MergeVerdict::Wait(_) | MergeVerdict::Failed(_))
        });
    }
}

/// Judges the open pull requests of the automations that merge, until one upsets what was observed.
/// `replan` plans the same base again.
pub async fn merge_next(
    site: &RepoContext<'_>,
    base: &PlannedBase<'_>,
    verdicts: &mut MergeVerdicts,
    replan: &impl AsyncFn(&Offered) -> Plan,
) -> Option<ReplanReason> {
    let forge = site.forge?;
    for (index, automation) in base.plan.catalog.automations.iter().enumerate() {
        let main = pull_request::name(automation);
        for name in BTreeSet::from_iter(observed_branch::with_open_pulls(site, &main)) {
            let tip = site.refs.branches.get(name);
            let record = BranchPulls::among(site, name).open.and_then(|pull| record_of(&pull).ok());
            let is_queued = record
                .is_some_and(|record| ForgeMergeAction::of(&record) == ForgeMergeAction::Queued);
            if !(is_queued || automation.options.auto_merges()) || verdicts.of(name, tip).is_some()
            {
                continue;
            }
            // Where this fails, so does bringing the branch up to date, which reports it.
            let Ok(lane) = ObservedBranch::observe(site, base, name, false).await else { continue };
            let (Some(pull), Some(tip)) = (&lane.pulls.open, tip) else { continue };
            let candidate =
                MergeCandidate { site, base, index, automation, forge, lane: &lane, pull, tip };
            let (verdict, upset) = match candidate.settle(replan).await {
                Ok(settled) => settled,
                Err(WriteError::Error(error)) => (Some(MergeVerdict::Failed(error)), None),
                Err(_) if site.is_last_attempt => {
                    (Some(MergeVerdict::Wait(Wait::for_forge(Timestamp::now()))), None)
                }
                Err(_) => (None, Some(ReplanReason::Raced(name.clone()))),
            };
            verdicts.0.extend(verdict.map(|verdict| (name.clone(), (tip.clone(), verdict))));
            if upset.is_some() {
                return upset;
            }
        }
    }
    None
}

type Settled = Result<(Option<MergeVerdict>, Option<ReplanReason>), WriteError>;

struct MergeCandidate<'a> {
    site: &'a RepoContext<'a>,
    base: &'a PlannedBase<'a>,
    /// The automation's, in the plan's catalog.
    index: usize,
    automation: &'a Automation,
    forge: &'a dyn Forge,
    lane: &'a ObservedBranch,
    pull: &'a PullRequest,
    tip: &'a str,
}

impl MergeCandidate<'_> {
    async fn settle(&self, replan: &impl AsyncFn(&Offered) -> Plan) -> Settled {
        let options = &self.automation.options;
        let is_queued = match ForgeMergeAction::of(&self.lane.pulls.memory.record) {
            ForgeMergeAction::None => false,
            ForgeMergeAction::Queued => true,
            ForgeMergeAction::Unsure | ForgeMergeAction::Stopped => return Ok((None, None)),
        };
        if !self.may_qualify() {
            let wait = AutoMerge::off("it no longer qualifies, so it has left the queue").into();
            return if is_queued { self.dequeue(wait).await } else { Ok((None, None)) };
        }
        let (mut status, now) = (self.status().await?, Timestamp::now());
        if is_queued {
            let judged = match objection(&status) {
                _ if status.queue != MergeQueue::Entered => Err(Wait::for_forge(now)),
                Some(wait) => Err(wait),
                None => self.recheck(replan).await?,
            };
            return match judged {
                Ok(report) => Ok((Some(self.taken(report, BranchAction::None)), None)),
                Err(wait) => self.dequeue(wait).await,
            };
        }
        let waits = |wait: Wait| Ok((Some(MergeVerdict::Wait(wait)), None));
        if status.queue == MergeQueue::Entered {
            return waits(AutoMerge::on("a person has put it in the merge queue").into());
        }
        let top = self.site.store.top(self.tip).await.map_err(git_failure)?;
        let is_current = top.parents == [self.base.commit];
        let behind = || match is_current {
            true => waits(Wait::for_forge(now)),
            false => Ok((Some(MergeVerdict::Behind), None)),
        };
        let judge = |status: &MergeStatus| readiness(options, status, top.time, now);
        for pause in PAUSES {
            let hopeful = MergeStatus { mergeable: Mergeable::Yes, ..status.clone() };
            if status.mergeable != Mergeable::Computing
                || !matches!(judge(&hopeful), Readiness::Ready(_))
            {
                break;
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
            status = self.status().await?;
        }
        let method = match judge(&status) {
            Readiness::Ready(method) => method,
            Readiness::Behind => return behind(),
            Readiness::Wait(wait) => return waits(wait),
        };
        let report = match self.recheck(replan).await? {
            Ok(report) => report,
            Err(wait) => return waits(wait),
        };
        let enqueues = status.queue == MergeQueue::Open;
        let merge = Merge { number: self.pull.number, commit: self.tip, method, enqueues };
        match self.merge(merge).await? {
            Merged::Yes if enqueues => Ok((Some(self.taken(report, BranchAction::Merge)), None)),
            Merged::Yes => {
                let report = self.describe(report, BranchAction::Merge, AutoMerge::merged());
                Ok(match self.site.dry_run {
                    true => (Some(MergeVerdict::Taken(report.into())), None),
                    // The forge may list it as open for a moment longer.
                    false => (
                        Some(MergeVerdict::Wait(Wait::for_forge(now))),
                        Some(ReplanReason::Merged(report.into())),
                    ),
                })
            }
            Merged::Later => waits(Wait::for_forge(now)),
            Merged::Behind => behind(),
            Merged::No(cause) => {
                // Someone may have merged it first.
                self.status().await?;
                let remedy = "let the bot's account merge into the base branch, meet that \
                              branch's rules, or merge it by hand";
                waits(Wait::lasting(AutoMerge::refused, &cause, remedy))
            }
        }
    }

    /// What the branch would be given under a plan, for the policies that it has updates of; and
    /// whether that is what it has.
    fn with_offer<T>(
        &self,
        base: &PlannedBase<'_>,
        work: impl FnOnce(&Proposal<'_>, bool) -> T,
    ) -> T {
        let (ObservedBranch { branch, pulls, .. }, index) = (self.lane, self.index);
        let values = new_values(branch.changes());
        let targets = base.plan.targets_of(index).map(|(target, _)| target);
        let moved = Vec::from_iter(targets.filter(|one| values.contains_key(&one.address())));
        let owned = moved.iter().map(|target| target.policy_name.as_str()).collect();
        let kept = pull_request::kept(base, self.automation, branch.changes());
        let offer = Proposal::new(base, index, &owned, branch, pulls, &kept);
        let has = |target: &Target, value: &String| {
            values.get(&target.address()).is_some_and(|all| all.contains(value))
        };
        let due = BTreeSet::from_iter(offer.changes.iter().map(|one| one.target.address()));
        let stands = !due.is_empty()
            && offer.changes.iter().all(|change| has(change.target, &change.new))
            && moved.iter().all(|one| due.contains(&one.address()) || has(one, &one.slot.value));
        work(&offer, stands)
    }

    /// All that can be told without a request.
    fn may_qualify(&self) -> bool {
        let Self { base, automation, lane, .. } = *self;
        automation.options.auto_merges()
            && base.pause(self.index).is_none()
            && matches!(lane.branch, Branch::Clean { merged_tree: Some(_), .. })
            && !lane.is_frozen(base.name)
            && !lane.pulls.memory.start_over
            && self.with_offer(base, |offer, stands| {
                !stands || wish(&automation.options, offer) == Merging::Wanted
            })
    }

    async fn status(&self) -> Result<MergeStatus, WriteError> {
        let status = self.forge.merge_status(self.pull.number, self.tip).await;
        let status = status.map_err(forge_failure)?;
        (status.is_open && status.base == self.pull.base).then_some(status).ok_or(WriteError::Raced)
    }

    /// The updates, if each passes every gate now and has the digest that the checks ran for.
    async fn recheck(
        &self,
        replan: &impl AsyncFn(&Offered) -> Plan,
    ) -> Result<Result<AutomationReport, Wait>, WriteError> {
        let Self { site, base, automation, lane, .. } = *self;
        let (values, receipts) =
            (new_values(lane.branch.changes()), lane.pulls.memory.record.checked.clone());
        let offered = Offered { purpose: Purpose::Merge, receipts, values };
        let checked = checked_by(&lane.branch, &lane.pulls);
        let plan = replan(&offered).await;
        let base = PlannedBase { plan: &plan, ..*base };
        let off = |reason: &str| Err(Wait::from(AutoMerge::off(reason)));
        let judged = self.with_offer(&base, |offer, stands| {
            let mut receipts = offer.changes.iter().map(|change| change.receipt.as_ref());
            let is_checked = receipts.all(|one| one.is_some_and(|own| is_among(own, checked)));
            let held = plan.waiting_of(self.index).first().map(|one| one.reason);
            Ok::<_, Diagnostic>(match wish(&automation.options, offer) {
                _ if offer.uncertain => {
                    Err(AutoMerge::waiting("a lookup or a file has failed").into())
                }
                _ if !stands => off(held.unwrap_or("its updates are no longer those that are due")),
                _ if offer.has_new_bump(&lane.pulls) => {
                    off("its text does not list all its updates yet")
                }
                Merging::Barred(reason) => off(&reason),
                _ if !is_checked => {
                    off("an image is not known to have the digest that was checked")
                }
                _ => Ok((AutomationReport::new(automation, &offer.changes), offer.edits(&base)?)),
            })
        });
        let (mut report, edits) = match judged? {
            Ok(judged) => judged,
            Err(wait) => return Ok(Err(wait)),
        };
        let wanted = site.store.commit(base.commit, &edits, "", None).await.map_err(git_failure)?;
        if !lane.branch.merges_to(&wanted.tree) {
            let reason = "merging it would give other files than those that were checked";
            return Ok(Err(AutoMerge::off(reason).into()));
        }
        report.edits = edits;
        Ok(Ok(report))
    }

    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, WriteError> {
        let (Self { site, base, .. }, writer) = (self, self.writer());
        if site.dry_run {
            return Ok(Merged::Yes);
        }
        let _in_hand = super::shutdown::writing().await;
        if merge.enqueues {
            writer.hand_over(self.forge, ForgeMergeAction::Unsure).await?;
        }
        let tips = site.store.refs().await.map_err(git_failure)?.branches;
        let mut read = base.inputs.iter().copied().chain([base.name, &self.lane.name]);
        if read.any(|name| tips.get(name) != site.refs.branches.get(name)) {
            return Err(WriteError::Raced);
        }
        let merged = self.forge.merge(merge).await.map_err(forge_failure)?;
        tracing::info!(url = self.pull.url, merge.enqueues, ?merged, "asked for the merge");
        if merge.enqueues {
            let now = if merged == Merged::Yes {
                ForgeMergeAction::Queued
            } else {
                ForgeMergeAction::None
            };
            writer.hand_over(self.forge, now).await?;
        } else if merged == Merged::Yes {
            // One that stays does no harm, and the forge may be deleting it too.
            site.store.push(&self.lane.name, Some(self.tip), None).await.ok();
        }
        Ok(merged)
    }

    async fn dequeue(&self, wait: Wait) -> Settled {
        let writes = !self.site.dry_run;
        if writes {
            self.writer().call_off(self.forge, true).await?;
        }
        Ok((Some(MergeVerdict::Wait(wait)), writes.then_some(ReplanReason::Noted)))
    }

    fn writer(&self) -> BranchWriter<'_> {
        BranchWriter::new(self.site, &self.lane.name, &self.pull.base, Some(self.pull.clone()))
    }

    fn taken(&self, report: AutomationReport, verb: BranchAction) -> MergeVerdict {
        MergeVerdict::Taken(
            self.describe(report, verb, AutoMerge::on("it is in the merge queue")).into(),
        )
    }

    fn describe(
        &self,
        report: AutomationReport,
        verb: BranchAction,
        state: AutoMerge,
    ) -> AutomationReport {
        let mut delivery = observed_branch::delivery(self.site, self.base.name, &self.lane.name);
        (delivery.action, delivery.auto_merge) = (verb, Some(state));
        (delivery.title, delivery.body) =
            (Some(self.pull.title.clone()), Some(self.pull.body.clone()));
        BranchOutcome::new(report, delivery, Vec::new(), None).report
    }
}
