//! What the branches of one repository share during an attempt, and what became of each.

use super::closed_pulls::ClosedPullCache;
use super::evidence::EvidenceFetcher;
use super::execute::WriteError;
use super::git_store::GitStore;
use crate::domain::plan::Change;
use crate::domain::pull_request::{BranchAction, BranchStatus};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::PullRequest;
use crate::domain::types::git::Refs;
use crate::domain::types::text::fingerprint;
use crate::forge::Forge;

/// A repository as one attempt sees it.
pub struct RepoContext<'a> {
    pub store: &'a dyn GitStore,
    /// Read before any tag was, so a lease on them cannot overwrite a newer choice.
    pub refs: &'a Refs,
    /// `None` for plain git.
    pub forge: Option<&'a dyn Forge>,
    pub open_pulls: &'a [PullRequest],
    pub closed_pulls: ClosedPullCache,
    /// `None` leaves evidence out.
    pub evidence: Option<&'a EvidenceFetcher<'a>>,
    pub former_authors: &'a [String],
    /// Where the automations were read. Two sites that differ in it may see different ones.
    pub source: &'a [String],
    pub dry_run: bool,
    /// A base that keeps moving must not keep every pull request from being opened.
    pub is_last_attempt: bool,
}

impl RepoContext<'_> {
    /// The hash with which this site signs its work for a base.
    pub fn source_for(&self, base: &str) -> String {
        fingerprint([base].into_iter().chain(self.source.iter().map(String::as_str)), 8)
    }
}

pub struct BranchOutcome<'a> {
    pub report: AutomationReport,
    /// Due, but declined or reverted before; each with the words for that.
    pub held: Vec<(Change<'a>, String)>,
    pub diagnostics: Vec<Diagnostic>,
    pub wrote: bool,
    /// Someone else wrote first, so what was observed is out of date.
    pub raced: bool,
}

impl BranchOutcome<'_> {
    pub fn new(
        report: AutomationReport,
        mut delivery: BranchStatus,
        mut diagnostics: Vec<Diagnostic>,
        failure: Option<WriteError>,
    ) -> Self {
        let raced = matches!(failure, Some(WriteError::Raced));
        match failure {
            None => {}
            Some(WriteError::Queued) => delivery.hold("its pull request is in the merge queue"),
            Some(WriteError::Raced) => delivery.action = BranchAction::Fail,
            Some(WriteError::Error(error)) => {
                delivery.action = BranchAction::Fail;
                diagnostics.push(error);
            }
        }
        for diagnostic in &mut diagnostics {
            let subject = format!("automation `{}`", report.name);
            diagnostic.problem = diagnostic.problem.clone().about(subject);
        }
        let report = AutomationReport { delivery: Some(delivery), ..report };
        Self { raced, ..Self::of(report, diagnostics) }
    }

    pub fn of(report: AutomationReport, diagnostics: Vec<Diagnostic>) -> Self {
        let outcome = Self { report, held: Vec::new(), diagnostics, wrote: false, raced: false };
        Self {
            wrote: !matches!(
                outcome.verb(),
                BranchAction::None | BranchAction::Hold | BranchAction::Fail
            ),
            ..outcome
        }
    }

    pub fn branch(&self) -> &str {
        self.report.delivery.as_ref().map_or("", |delivery| &delivery.branch)
    }

    pub fn verb(&self) -> BranchAction {
        self.report.delivery.as_ref().map_or(BranchAction::None, |delivery| delivery.action)
    }

    pub fn has_pull(&self) -> bool {
        self.report.delivery.as_ref().is_some_and(|delivery| delivery.pull_request.is_some())
    }

    /// Whether there is nothing to tell of its branch.
    pub fn is_idle(&self) -> bool {
        self.verb() == BranchAction::None
            && self.report.changes.is_empty()
            && self.diagnostics.is_empty()
    }
}
