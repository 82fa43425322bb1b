//! The coloured labels of the status page.

use crate::domain::pull_request::BranchAction;
use crate::domain::report::{
    AutomationReport, ReportedState, TargetReport, WaitCause, WaitingUpdate, json_name,
};
use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::serve::status::JobStatus;

const GOOD: &str = "good";
const BUSY: &str = "busy";
const WARY: &str = "wary";
const BAD: &str = "bad";

pub struct Badge<'a> {
    /// A class in `page.css`.
    pub tone: &'static str,
    pub label: String,
    pub reason: Option<&'a str>,
}

impl<'a> Badge<'a> {
    pub fn of_job(job: &JobStatus) -> Self {
        let (tone, label) = match job.last {
            None => (BUSY, "starting"),
            Some(_) if job.is_failing() => (BAD, "failing"),
            Some(_) if job.is_stuck() => (WARY, "stuck"),
            Some(_) => (GOOD, "ok"),
        };
        Self { tone, label: label.to_owned(), reason: None }
    }

    pub fn of_automation(automation: &'a AutomationReport) -> Option<Self> {
        let branch = automation.branch_status.as_ref()?;
        let tone = match branch.action {
            BranchAction::Fail => BAD,
            BranchAction::Hold => WARY,
            BranchAction::None => GOOD,
            _ => BUSY,
        };
        let merging = branch.auto_merge.as_ref().and_then(|state| state.reason.as_deref());
        Some(Self {
            tone,
            label: json_name(branch.action),
            reason: branch.reason.as_deref().or(merging),
        })
    }

    pub fn of_target(target: &'a TargetReport) -> Self {
        let (tone, label) = match target.state {
            ReportedState::Current => (GOOD, "current"),
            ReportedState::Bump if target.unchecked => (WARY, "behind, unchecked"),
            ReportedState::Bump => (BUSY, "behind"),
            ReportedState::Held => (WARY, "held"),
            ReportedState::Unknown => (BAD, "unknown"),
        };
        Self { tone, label: label.to_owned(), reason: target.reason.as_deref() }
    }

    pub fn of_wait(update: &'a WaitingUpdate) -> Self {
        let tone = if update.cause.is_trouble() { BAD } else { BUSY };
        // The row of its value has the reason of a failed lookup.
        let reason =
            update.reason.as_deref().filter(|_| !matches!(update.cause, WaitCause::Lookup));
        Self { tone, label: json_name(update.cause), reason }
    }

    pub fn of_diagnostic(Diagnostic { code, .. }: &Diagnostic) -> Self {
        let tone = match code.severity() {
            Severity::Error => BAD,
            Severity::Warning => WARY,
            Severity::Note => BUSY,
        };
        Self {
            tone,
            label: format!("{}: {}", code.severity().as_str(), code.as_str()),
            reason: None,
        }
    }
}
