//! Merges the pull requests that qualify as they stand, before any branch is brought up to date.
//!
//! Nothing that an earlier pass found counts. The branch's own tags are planned again, with every
//! gate and new answers from the registries, and that must give the very tree that the merge would.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::context::RepoContext;
use super::execute::{BranchWriter, check_ticks};
use super::outcome::{
    BranchOutcome, MergeState, MergeStates, ReplanReason, WriteError, forge_failure, git_failure,
};
use crate::domain::plan::{Offered, Plan};
use crate::domain::pull_request::{
    AutoMerge, BranchAction, ForgeMergeAction, MergeCandidate, PlannedBase, Readiness, Wait,
    branch_name, objection, readiness, record_of,
};
use crate::domain::report::AutomationReport;
use crate::domain::types::forge::{MergeQueue, MergeStatus, Mergeable, PullRequest};
use crate::forge::{Forge, Merge, Merged};

/// Before each further look at a pull request that the forge is still taking in, in milliseconds.
const PAUSES: [u64; 4] = [250, 750, 2_000, 4_000];

/// Judges the open pull requests of the automations that merge, until one changes what was observed.
/// `replan` plans the same base again.
pub async fn merge_next(
    repo: &RepoContext<'_>,
    base: &PlannedBase<'_>,
    merges: &mut MergeStates,
    replan: &impl AsyncFn(&Offered) -> Rc<Plan>,
) -> Option<ReplanReason> {
    let forge = repo.forge?;
    for (index, automation) in base.plan.catalog.automations.iter_enumerated() {
        let main = branch_name(automation);
        for name in BTreeSet::from_iter(repo.open.branches_of(&main)) {
            let tip = repo.refs.branches.get(name);
            let record = repo.open.of_branch(name).open.and_then(|pull| record_of(&pull).ok());
            let is_queued = record
                .is_some_and(|record| ForgeMergeAction::of(&record) == ForgeMergeAction::Queued);
            if !(is_queued || automation.options.auto_merges()) || merges.at(name, tip).is_some() {
                continue;
            }
            // Where this fails, so does bringing the branch up to date, which reports it.
            let Ok(observed) = repo.observe(base, name).await else { continue };
            let (Some(pull), Some(tip)) = (&observed.pulls.open, tip) else { continue };
            let candidate = MergeCandidate { base, index, observed: &observed };
            let merger = Merger { repo, forge, candidate, pull, tip };
            let (state, interruption) = match merger.settle(replan).await {
                Ok(settled) => settled,
                Err(WriteError::Error(error)) => (Some(MergeState::Failed(error)), None),
                Err(_) if repo.is_last_attempt => {
                    (Some(MergeState::Wait(Wait::for_forge(Timestamp::now()))), None)
                }
                Err(_) => (None, Some(ReplanReason::Raced(name.clone()))),
            };
            if let Some(state) = state {
                merges.insert(name, tip, state);
            }
            if interruption.is_some() {
                return interruption;
            }
        }
    }
    None
}

type Settled = Result<(Option<MergeState>, Option<ReplanReason>), WriteError>;

/// Merges one pull request, or finds out why it cannot.
struct Merger<'a> {
    repo: &'a RepoContext<'a>,
    forge: &'a dyn Forge,
    candidate: MergeCandidate<'a>,
    pull: &'a PullRequest,
    tip: &'a str,
}

impl Merger<'_> {
    async fn settle(&self, replan: &impl AsyncFn(&Offered) -> Rc<Plan>) -> Settled {
        let options = &self.candidate.automation().options;
        let is_queued = match ForgeMergeAction::of(&self.candidate.observed.pulls.previous.record) {
            ForgeMergeAction::None => false,
            ForgeMergeAction::Queued => true,
            ForgeMergeAction::Unsure | ForgeMergeAction::Stopped => return Ok((None, None)),
        };
        if !self.candidate.may_qualify() {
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
                Ok(report) => Ok((Some(self.enqueued(report, BranchAction::None)), None)),
                Err(wait) => self.dequeue(wait).await,
            };
        }
        let waits = |wait: Wait| Ok((Some(MergeState::Wait(wait)), None));
        if status.queue == MergeQueue::Entered {
            return waits(AutoMerge::on("a person has put it in the merge queue").into());
        }
        let tip_commit = self.repo.git.tip_commit(self.tip).await.map_err(git_failure)?;
        let is_current = tip_commit.parents == [self.candidate.base.commit];
        let behind = || match is_current {
            true => waits(Wait::for_forge(now)),
            false => Ok((Some(MergeState::Behind), None)),
        };
        let judge = |status: &MergeStatus| readiness(options, status, tip_commit.time, now);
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
            Merged::Yes if enqueues => Ok((Some(self.enqueued(report, BranchAction::Merge)), None)),
            Merged::Yes => {
                let report = self.describe(report, BranchAction::Merge, AutoMerge::merged());
                Ok(match self.repo.dry_run {
                    true => (Some(MergeState::Merging(report.into())), None),
                    // The forge may list it as open for a moment longer.
                    false => (
                        Some(MergeState::Wait(Wait::for_forge(now))),
                        Some(ReplanReason::Merged {
                            base: self.candidate.base.name.to_owned(),
                            report: report.into(),
                        }),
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

    async fn status(&self) -> Result<MergeStatus, WriteError> {
        let status = self.forge.merge_status(self.pull.number, self.tip).await;
        let status = status.map_err(forge_failure)?;
        (status.is_open && status.base == self.pull.base).then_some(status).ok_or(WriteError::Raced)
    }

    /// The updates, if each passes every gate now and has the digest that the checks ran for.
    async fn recheck(
        &self,
        replan: &impl AsyncFn(&Offered) -> Rc<Plan>,
    ) -> Result<Result<AutomationReport, Wait>, WriteError> {
        let receipts = self.repo.memory.receipts(&self.pull.head);
        let plan = replan(&self.candidate.offered(receipts)).await;
        let base = &PlannedBase { plan: &plan, ..*self.candidate.base };
        let candidate = MergeCandidate { base, ..self.candidate };
        let accepted = candidate.recheck(|proposal| {
            (AutomationReport::new(candidate.automation(), &proposal.changes), proposal.edits(base))
        });
        let (mut report, edits) = match accepted {
            Ok((report, edits)) => (report, edits?),
            Err(wait) => return Ok(Err(wait)),
        };
        let wanted =
            self.repo.git.commit(base.commit, &edits, "", None).await.map_err(git_failure)?;
        if !candidate.observed.branch.merges_to(&wanted.tree) {
            let reason = "merging it would give other files than those that were checked";
            return Ok(Err(AutoMerge::off(reason).into()));
        }
        report.edits = edits;
        Ok(Ok(report))
    }

    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, WriteError> {
        let (repo, base, writer) = (self.repo, self.candidate.base, self.writer());
        if repo.dry_run {
            return Ok(Merged::Yes);
        }
        let _writing = super::shutdown::writing().await;
        if merge.enqueues {
            writer.note_forge_merge(self.forge, ForgeMergeAction::Unsure).await?;
        }
        let tips = repo.git.refs().await.map_err(git_failure)?.branches;
        let mut read = base.inputs.iter().copied().chain([base.name, &self.pull.head]);
        if read.any(|name| tips.get(name) != repo.refs.branches.get(name)) {
            return Err(WriteError::Raced);
        }
        check_ticks(self.forge, self.pull.number, &self.pull.body).await?;
        let merged = self.forge.merge(merge).await.map_err(forge_failure)?;
        let answer = match &merged {
            Merged::Yes => "accepted",
            Merged::Later => "not yet",
            Merged::Behind => "the branch is behind its base",
            Merged::No(why) => why,
        };
        tracing::info!(
            url = self.pull.url,
            enqueues = merge.enqueues,
            answer,
            "asked for the merge"
        );
        if merge.enqueues {
            let action = if merged == Merged::Yes {
                ForgeMergeAction::Queued
            } else {
                ForgeMergeAction::None
            };
            writer.note_forge_merge(self.forge, action).await?;
        } else if merged == Merged::Yes {
            // One that stays does no harm, and the forge may be deleting it too.
            repo.git.push(&self.pull.head, Some(self.tip), None).await.ok();
        }
        Ok(merged)
    }

    async fn dequeue(&self, wait: Wait) -> Settled {
        let writes = !self.repo.dry_run;
        if writes {
            self.writer().call_off(self.forge, true).await?;
        }
        Ok((Some(MergeState::Wait(wait)), writes.then_some(ReplanReason::RecordChanged)))
    }

    fn writer(&self) -> BranchWriter<'_> {
        BranchWriter::new(self.repo, &self.pull.head, &self.pull.base, Some(self.pull.clone()))
    }

    fn enqueued(&self, report: AutomationReport, action: BranchAction) -> MergeState {
        MergeState::Merging(
            self.describe(report, action, AutoMerge::on("it is in the merge queue")).into(),
        )
    }

    fn describe(
        &self,
        report: AutomationReport,
        action: BranchAction,
        state: AutoMerge,
    ) -> AutomationReport {
        let mut status = self.repo.open.status(self.candidate.base.name, &self.pull.head);
        (status.action, status.auto_merge) = (action, Some(state));
        (status.title, status.body) = (Some(self.pull.title.clone()), Some(self.pull.body.clone()));
        BranchOutcome::new(report, status, Vec::new(), None).report
    }
}
