//! Brings one automation's branches and pull requests in line with the plan: observe, decide, execute.
//! A dry run stops after deciding. `docs/pull-requests.md` has the rules.

mod attach;
mod branch;
mod carry;
mod decide;
mod decision;
mod drain;
mod execute;
mod family;
mod holds;
mod job;
mod lane;
mod ledger;
mod merge;
#[cfg(test)]
mod model;
mod offer;
mod orphans;
mod pulls;
mod qualify;
mod queue;
mod record;
mod rulings;
mod share;
mod store;
mod unread;

pub use branch::name as branch_name;
pub use drain::drain;
use execute::Failure;
pub use execute::git_failure;
pub use family::reconcile;
pub use ledger::Ledger;
pub use merge::{Upset, Verdicts, merge_next};
pub use orphans::{Census, sweep};
pub use queue::{dequeue, disarm};
#[cfg(test)]
pub use record::Record;
use store::Store;

use crate::diagnostic::Diagnostic;
use crate::evidence::Gatherer;
use crate::forge::{Forge, Pull};
use crate::git::Refs;
use crate::plan::{Change, Plan};
use crate::report::{AutomationReport, Delivery, Verb};
use crate::text::fingerprint;
use crate::tree::Tree;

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
    fn source_for(&self, base: &str) -> String {
        fingerprint([base].into_iter().chain(self.source.iter().map(String::as_str)), 8)
    }
}

/// A base branch and the plan for it.
pub struct Base<'a> {
    pub name: &'a str,
    pub commit: &'a str,
    pub tree: &'a Tree,
    pub plan: &'a Plan,
    /// The other branches that the plan may rest on: the one with the settings, and other bases.
    pub inputs: &'a [&'a str],
}

impl<'a> Base<'a> {
    /// Why nothing is written or merged now for the automation with this index.
    fn pause(&self, index: usize) -> Option<&'a str> {
        match &self.plan.catalog.automations[index] {
            automation if automation.broken => Some("its update path does not exist"),
            automation if automation.suspended => Some("it is suspended"),
            _ => self.plan.closed(index),
        }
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
    fn new(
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

    fn of(report: AutomationReport, diagnostics: Vec<Diagnostic>) -> Self {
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
    fn is_idle(&self) -> bool {
        self.verb() == Verb::None && self.report.changes.is_empty() && self.diagnostics.is_empty()
    }
}
