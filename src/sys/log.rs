//! Diagnostics, for a process whose results go to its log.

use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::printable;

pub fn log(diagnostic: &Diagnostic) {
    let Diagnostic { code, problem, .. } = diagnostic;
    let (severity, code, place) = (code.severity(), code.as_str(), diagnostic.place());
    let (cause, remedy) = (printable(&problem.cause), &problem.remedy);
    match severity {
        Severity::Error => tracing::error!(code, place, remedy, "{cause}"),
        Severity::Warning => tracing::warn!(code, place, remedy, "{cause}"),
        Severity::Note => tracing::info!(code, place, remedy, "{cause}"),
    }
}
