//! What one repository's run remembers from attempt to attempt, and whether it makes another.
//! Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::{BranchOutcome, MergeStates, ReplanReason};
use crate::domain::plan::Plan;
use crate::domain::pull_request::{BranchAction, branch_name};
use crate::domain::report::{AutomationReport, Report};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::id::AutomationId;

/// How often to observe and decide when someone else keeps writing first.
const ATTEMPTS: usize = 3;

pub struct Attempts {
    /// The report of the latest attempt.
    pub report: Report,
    pub merges: MergeStates,
    /// The branches for which the latest attempt lost a race.
    raced: Vec<String>,
    /// How many attempts before the latest lost a race.
    lost: usize,
    /// What has been written, by branch.
    written: BTreeMap<String, AutomationReport>,
    /// Each automation that was written for and had no failure, by the name of its own branch.
    finished: BTreeMap<String, Vec<AutomationReport>>,
    merged: Vec<AutomationReport>,
    /// The branches that the report leaves out if nothing happened on them.
    unlisted: BTreeSet<String>,
    /// Whether an automation that is outside its window has bumps and no pull request.
    is_deferred: bool,
    /// What went wrong in calling off the forge's own merges, once that has been done.
    disarm_errors: Option<Vec<Diagnostic>>,
}

/// What follows an attempt.
#[derive(Debug, PartialEq)]
pub enum NextAttempt {
    None,
    /// The pull requests have changed, but no branch has.
    SameRefs,
    AfterRace,
    AfterMerge {
        base: String,
    },
}

impl Default for Attempts {
    fn default() -> Self {
        Self {
            report: Report::empty(),
            merges: MergeStates::default(),
            raced: Vec::new(),
            lost: 0,
            written: BTreeMap::new(),
            finished: BTreeMap::new(),
            merged: Vec::new(),
            unlisted: BTreeSet::new(),
            is_deferred: false,
            disarm_errors: None,
        }
    }
}

impl Attempts {
    pub fn begin(&mut self) {
        (self.report, self.raced) = (Report::empty(), Vec::new());
        self.merges.expire();
    }

    /// Whether a race that this attempt loses is final. The bot's own writes use up no attempt.
    pub fn is_last(&self) -> bool {
        self.lost + 1 == ATTEMPTS
    }

    pub fn raced(&self) -> &[String] {
        &self.raced
    }

    pub fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    pub fn written_branches(&self) -> BTreeSet<String> {
        self.written.keys().cloned().collect()
    }

    pub fn has_disarmed(&self) -> bool {
        self.disarm_errors.is_some()
    }

    pub fn record_disarming(&mut self, errors: Vec<Diagnostic>) {
        self.disarm_errors = Some(errors);
    }

    /// Repeats the reports of an automation that an earlier attempt finished. False if none did.
    pub fn repeat_finished(&mut self, plan: &Plan, automation: AutomationId) -> bool {
        let reports = self.finished.get(&branch_name(&plan.catalog.automations[automation]));
        self.report.automations.extend(reports.into_iter().flatten().cloned());
        reports.is_some()
    }

    /// Repeats the reports of the branches that only an earlier attempt dealt with.
    pub fn repeat_written_except(&mut self, branches: &BTreeSet<String>) {
        let earlier = self.written.iter().filter(|(branch, _)| !branches.contains(*branch));
        self.report.automations.extend(earlier.map(|(_, report)| report.clone()));
    }

    /// Records what became of all the branches of an automation.
    pub fn record_automation(
        &mut self,
        plan: &Plan,
        automation: AutomationId,
        outcomes: Vec<BranchOutcome<'_>>,
    ) {
        if !plan.catalog.is_listed(automation) {
            self.unlisted.insert(branch_name(&plan.catalog.automations[automation]));
        }
        let waits = |outcome: &BranchOutcome<'_>| {
            outcome.action() == BranchAction::Hold && !outcome.has_pull()
        };
        self.is_deferred |=
            plan.is_frozen || (plan.closed(automation).is_some() && outcomes.iter().any(waits));
        if outcomes.iter().any(|outcome| outcome.wrote)
            && outcomes.iter().all(|outcome| outcome.action() != BranchAction::Fail)
        {
            let reports = outcomes.iter().map(|outcome| outcome.report.clone()).collect();
            self.finished.insert(branch_name(&plan.catalog.automations[automation]), reports);
        }
        outcomes.into_iter().for_each(|outcome| self.record(outcome));
    }

    pub fn record(&mut self, mut outcome: BranchOutcome<'_>) {
        let branch = outcome.branch().to_owned();
        match self.written.get(&branch) {
            Some(earlier) if outcome.action() == BranchAction::None => {
                outcome.report = earlier.clone();
            }
            _ if outcome.raced => self.raced.push(branch),
            _ if outcome.wrote => drop(self.written.insert(branch, outcome.report.clone())),
            _ => {}
        }
        self.report.automations.push(outcome.report);
        self.report.add_diagnostics(outcome.diagnostics);
    }

    /// Ends an attempt, which `interruption` may have cut short.
    pub fn end(&mut self, interruption: Option<ReplanReason>) -> NextAttempt {
        match interruption {
            Some(ReplanReason::RecordChanged) => return NextAttempt::SameRefs,
            Some(ReplanReason::Merged { base, report }) => {
                self.merged.push(*report);
                return NextAttempt::AfterMerge { base };
            }
            Some(ReplanReason::Raced(branch)) => self.raced.push(branch),
            None => {}
        }
        if self.raced.is_empty() || self.is_last() {
            return NextAttempt::None;
        }
        self.lost += 1;
        NextAttempt::AfterRace
    }

    /// The report of the whole run, which `failure` may have ended.
    pub fn into_report(self, failure: Option<Diagnostic>) -> Report {
        let Self { mut report, raced, merged, unlisted, disarm_errors, .. } = self;
        let lost_races = raced.iter().map(|branch| {
            let cause =
                format!("`{branch}` or its pull request changed under the bot {ATTEMPTS} times");
            let remedy =
                "check that no other bot serves this repository; the next pass tries again";
            Problem::new(cause, remedy).general(Code::Git)
        });
        report.add_diagnostics(lost_races.chain(failure).chain(disarm_errors.unwrap_or_default()));
        // The report of a merge stands for its branch, unless more has become due there.
        let left_out: BTreeSet<_> = merged
            .iter()
            .flat_map(|report| &report.branch_status)
            .map(|status| &status.branch)
            .chain(&unlisted)
            .collect();
        report.automations.retain(|automation| {
            !automation.changes.is_empty()
                || automation.branch_status.as_ref().is_none_or(|status| {
                    status.action != BranchAction::None || !left_out.contains(&status.branch)
                })
        });
        report.automations.splice(..0, merged);
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lost_races_use_up_attempts() {
        let mut attempts = Attempts::default();
        let mut end = |interruption| {
            attempts.begin();
            attempts.end(Some(interruption))
        };
        let race = || ReplanReason::Raced("imagebump/a".to_owned());
        for _ in 1..ATTEMPTS {
            assert_eq!(end(race()), NextAttempt::AfterRace);
            assert_eq!(end(ReplanReason::RecordChanged), NextAttempt::SameRefs);
            let (base, report) = ("main".to_owned(), AutomationReport::of_orphan("b").into());
            let next = end(ReplanReason::Merged { base: base.clone(), report });
            assert_eq!(next, NextAttempt::AfterMerge { base });
        }
        assert_eq!(end(race()), NextAttempt::None);
        let report = attempts.into_report(None);
        assert_eq!((report.automations.len(), report.diagnostics.len()), (ATTEMPTS - 1, 1));
    }
}
