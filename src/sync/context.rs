//! What the branches of one repository share during an attempt, and what became of each.

use super::closed_pulls::Ledger;
use super::evidence::Gatherer;
use super::execute::Failure;
use super::git_store::Store;
use crate::domain::plan::Change;
use crate::domain::pull_request::{Delivery, Verb};
use crate::domain::report::AutomationReport;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::Pull;
use crate::domain::types::git::Refs;
use crate::domain::types::text::fingerprint;
use crate::forge::Forge;

/// A repository as one attempt sees it.
pub struct Site<'a> {
    pub store: &'a dyn Store,
    /// Read before any tag was, so a lease on them cannot overwrite a newer choice.
    pub refs: &'a Refs,
    /// `None` for plain git.
    pub forge: Option<&'a dyn Forge>,
    pub open_pulls: &'a [Pull],
    pub ledger: Ledger,
    /// `None` leaves evidence out.
    pub evidence: Option<&'a Gatherer<'a>>,
    pub former_authors: &'a [String],
    /// Where the automations were read. Two sites that differ in it may see different ones.
    pub source: &'a [String],
    pub dry_run: bool,
    /// A base that keeps moving must not keep every pull request from being opened.
    pub is_last_attempt: bool,
}

impl Site<'_> {
    /// The hash with which this site signs its work for a base.
    pub fn source_for(&self, base: &str) -> String {
        fingerprint([base].into_iter().chain(self.source.iter().map(String::as_str)), 8)
    }
}

pub struct Outcome<'a> {
    pub report: AutomationReport,
    /// Due, but declined or reverted before; each with the words for that.
    pub held: Vec<(Change<'a>, String)>,
    pub diagnostics: Vec<Diagnostic>,
    pub wrote: bool,
    /// Someone else wrote first, so what was observed is out of date.
    pub raced: bool,
}

impl Outcome<'_> {
    pub fn new(
        report: AutomationReport,
        mut delivery: Delivery,
        mut diagnostics: Vec<Diagnostic>,
        failure: Option<Failure>,
    ) -> Self {
        let raced = matches!(failure, Some(Failure::Raced));
        match failure {
            None => {}
            Some(Failure::Queued) => delivery.hold("its pull request is in the merge queue"),
            Some(Failure::Raced) => delivery.action = Verb::Fail,
            Some(Failure::Error(error)) => {
                delivery.action = Verb::Fail;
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
        Self { wrote: !matches!(outcome.verb(), Verb::None | Verb::Hold | Verb::Fail), ..outcome }
    }

    pub fn branch(&self) -> &str {
        self.report.delivery.as_ref().map_or("", |delivery| &delivery.branch)
    }

    pub fn verb(&self) -> Verb {
        self.report.delivery.as_ref().map_or(Verb::None, |delivery| delivery.action)
    }

    pub fn has_pull(&self) -> bool {
        self.report.delivery.as_ref().is_some_and(|delivery| delivery.pull_request.is_some())
    }

    /// Whether there is nothing to tell of its branch.
    pub fn is_idle(&self) -> bool {
        self.verb() == Verb::None && self.report.changes.is_empty() && self.diagnostics.is_empty()
    }
}
