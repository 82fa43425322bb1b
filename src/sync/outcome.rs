//! What became of a branch, of a write and of a merge.

use std::collections::BTreeMap;

use crate::domain::plan::Change;
use crate::domain::pull_request::{BranchAction, BranchStatus, ObservedBranch, Wait};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::ObjectId;

pub struct BranchOutcome<'a> {
    pub report: AutomationReport,
    /// The bumps that are due but were declined or reverted, each with the words for that.
    pub held: Vec<(Change<'a>, String)>,
    pub diagnostics: Vec<Diagnostic>,
    pub wrote: bool,
    /// Someone else wrote first, so what was observed is out of date.
    pub raced: bool,
}

impl BranchOutcome<'_> {
    pub fn new(
        report: AutomationReport,
        mut status: BranchStatus,
        mut diagnostics: Vec<Diagnostic>,
        failure: Option<WriteError>,
    ) -> Self {
        let raced = matches!(failure, Some(WriteError::Raced));
        match failure {
            None => {}
            Some(WriteError::Queued) => status.hold("its pull request is in the merge queue"),
            Some(WriteError::Raced) => status.action = BranchAction::Fail,
            Some(WriteError::Error(error)) => {
                status.action = BranchAction::Fail;
                diagnostics.push(error);
            }
        }
        for diagnostic in &mut diagnostics {
            let subject = format!("automation `{}`", report.name);
            diagnostic.problem = diagnostic.problem.clone().about(subject);
        }
        let report = AutomationReport { branch_status: Some(status), ..report };
        Self { raced, ..Self::of(report, diagnostics) }
    }

    pub fn of(report: AutomationReport, diagnostics: Vec<Diagnostic>) -> Self {
        let outcome = Self { report, held: Vec::new(), diagnostics, wrote: false, raced: false };
        Self {
            wrote: !matches!(
                outcome.action(),
                BranchAction::None | BranchAction::Hold | BranchAction::Fail
            ),
            ..outcome
        }
    }

    pub fn branch(&self) -> &str {
        self.report.branch_status.as_ref().map_or("", |status| &status.branch)
    }

    pub fn action(&self) -> BranchAction {
        self.report.branch_status.as_ref().map_or(BranchAction::None, |status| status.action)
    }

    pub fn has_pull(&self) -> bool {
        self.report.branch_status.as_ref().is_some_and(|status| status.pull_request.is_some())
    }

    /// Whether there is nothing to tell of its branch.
    pub fn is_idle(&self) -> bool {
        self.action() == BranchAction::None
            && self.report.changes.is_empty()
            && self.diagnostics.is_empty()
    }
}

pub enum WriteError {
    Raced,
    /// The branch cannot be changed while a person has it in the merge queue.
    Queued,
    Error(Diagnostic),
}

impl From<Diagnostic> for WriteError {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

pub fn forge_failure(error: impl Into<Problem>) -> Diagnostic {
    error.into().general(Code::Forge)
}

pub fn git_failure(problem: Problem) -> Diagnostic {
    problem.general(Code::Git)
}

/// Where a pull request that may be merged stands.
#[derive(Clone)]
pub enum MergeState {
    Wait(Wait),
    /// It is to be rebuilt on the base's tip.
    Behind,
    /// It is in the queue, or a dry run would merge it, so its branch stays as it is.
    Merging(Box<AutomationReport>),
    Failed(Diagnostic),
}

/// The state of each branch that was judged, with the commit that it is for. They last for a pass,
/// so that a pull request that waits is not asked about again after each merge.
#[derive(Default)]
pub struct MergeStates(BTreeMap<String, (ObjectId, MergeState)>);

impl MergeStates {
    pub fn insert(&mut self, branch: &str, tip: &str, state: MergeState) {
        self.0.insert(branch.to_owned(), (tip.to_owned(), state));
    }

    pub fn at(&self, branch: &str, tip: Option<&ObjectId>) -> Option<&MergeState> {
        self.0.get(branch).filter(|(commit, _)| Some(commit) == tip).map(|(_, state)| state)
    }

    pub fn of(&self, observed: &ObservedBranch) -> Option<&MergeState> {
        self.at(&observed.name, observed.branch.tip())
    }

    pub fn has_judged(&self, branch: &str) -> bool {
        self.0.get(branch).is_some_and(|(_, state)| !matches!(state, MergeState::Failed(_)))
    }

    /// Forgets what let a merge go ahead, which holds only for the attempt that found it.
    pub fn expire(&mut self) {
        self.0.retain(|_, (_, state)| matches!(state, MergeState::Wait(_) | MergeState::Failed(_)));
    }
}

/// Why all must be observed anew.
pub enum ReplanReason {
    Merged {
        base: String,
        report: Box<AutomationReport>,
    },
    RecordChanged,
    /// Someone else moved this branch or its base.
    Raced(String),
}
