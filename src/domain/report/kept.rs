//! A report in a form that can be read back, which its JSON form cannot.

use serde::{Deserialize, Serialize};

use super::{AutomationReport, Report, TargetReport};
use crate::domain::pull_request::BranchStatus;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};

/// All that is shown of a pass that wrote nothing.
#[derive(Serialize, Deserialize)]
pub struct KeptReport {
    /// Each with whether its updates are declined.
    targets: Vec<(TargetReport, [bool; 2])>,
    automations: Vec<(AutomationReport, Option<BranchStatus>)>,
    diagnostics: Vec<KeptDiagnostic>,
}

#[derive(Serialize, Deserialize)]
struct KeptDiagnostic {
    file: Option<String>,
    line: Option<usize>,
    code: Code,
    cause: String,
    remedy: String,
}

impl KeptReport {
    pub fn of(report: &Report) -> Self {
        let automation = |whole: &AutomationReport| {
            let mut own = AutomationReport { edits: Vec::new(), ..whole.clone() };
            let status = own.branch_status.take();
            (own, status)
        };
        let diagnostic = |Diagnostic { file, line, code, problem }| KeptDiagnostic {
            file,
            line,
            code,
            cause: problem.cause,
            remedy: problem.remedy,
        };
        Self {
            targets: report
                .targets
                .iter()
                .map(|target| (target.clone(), target.is_declined))
                .collect(),
            automations: report.automations.iter().map(automation).collect(),
            diagnostics: report.diagnostics.iter().cloned().map(diagnostic).collect(),
        }
    }
}

impl From<KeptReport> for Report {
    fn from(KeptReport { targets, automations, diagnostics }: KeptReport) -> Self {
        let diagnostic = |KeptDiagnostic { file, line, code, cause, remedy }| Diagnostic {
            file,
            line,
            code,
            problem: Problem::new(cause, remedy),
        };
        Self {
            targets: targets
                .into_iter()
                .map(|(own, is_declined)| TargetReport { is_declined, ..own })
                .collect(),
            automations: automations
                .into_iter()
                .map(|(own, branch_status)| AutomationReport { branch_status, ..own })
                .collect(),
            diagnostics: diagnostics.into_iter().map(diagnostic).collect(),
            ..Self::empty()
        }
    }
}
