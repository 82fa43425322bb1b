//! A command's results as a step's annotations and outputs. No I/O.

use serde_json::{Value, json};

use super::annotations;
use crate::domain::report::{AutomationReport, RepositoryReport, RunReport};
use crate::domain::types::diagnostic::{Diagnostic, Severity};

pub struct Results<'a> {
    /// Of `run` only.
    pub(super) run: Option<&'a RunReport>,
    /// Their files are those of the workflow's repository.
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl<'a> Results<'a> {
    /// `own` is the URL of the workflow's repository.
    pub fn of_run(run: &'a RunReport, own: Option<&str>) -> Self {
        let plain = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        let mut diagnostics = Vec::new();
        for RepositoryReport { url, report, .. } in &run.repositories {
            let is_own = own.is_some_and(|own_url| plain(own_url) == plain(url));
            let placed = |diagnostic: &Diagnostic| {
                if is_own { diagnostic.clone() } else { elsewhere(diagnostic, url) }
            };
            diagnostics.extend(report.diagnostics.iter().map(placed));
        }
        Self { run: Some(run), diagnostics }
    }

    /// `folder` is where the files' paths start, if not at the workspace.
    pub fn of_diagnostics(found: &[Diagnostic], folder: Option<&str>) -> Self {
        let place = |file: &String| folder.map_or(file.clone(), |dir| format!("{dir}/{file}"));
        let placed = |diagnostic: &Diagnostic| Diagnostic {
            file: diagnostic.file.as_ref().map(place),
            ..diagnostic.clone()
        };
        Self { run: None, diagnostics: found.iter().map(placed).collect() }
    }

    pub fn annotations(&self) -> String {
        annotations::commands(&self.diagnostics)
    }

    /// Compact JSON has no line break, so no value can start another output.
    pub(super) fn outputs(&self) -> String {
        let pulls: Value = self.automations().filter_map(pull_request).collect();
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|kind| self.count(kind));
        let changes = self.changes();
        format!("pull-requests={pulls}\nchanges={changes}\nerrors={errors}\nwarnings={warnings}\n")
    }

    pub(super) fn changes(&self) -> usize {
        self.automations().map(|(_, automation)| automation.changes.len()).sum()
    }

    pub(super) fn count(&self, severity: Severity) -> usize {
        severity.count_in(&self.diagnostics)
    }

    /// Each with the URL of its repository.
    pub(super) fn automations(&self) -> impl Iterator<Item = (&'a str, &'a AutomationReport)> {
        let repositories = self.run.into_iter().flat_map(|run| &run.repositories);
        repositories.flat_map(|repository| {
            repository.report.automations.iter().map(|a| (repository.url.as_str(), a))
        })
    }
}

/// GitHub would look for another repository's file in the workflow's, so the place goes in the text.
fn elsewhere(diagnostic: &Diagnostic, url: &str) -> Diagnostic {
    let place = diagnostic.place().map(|place| format!(" {place}")).unwrap_or_default();
    diagnostic.problem.clone().about(format!("{url}{place}")).general(diagnostic.code)
}

fn pull_request((url, automation): (&str, &AutomationReport)) -> Option<Value> {
    let branch_status = automation.branch_status.as_ref()?;
    let pull = branch_status.pull_request.as_ref()?;
    Some(json!({
        "repository": url,
        "automation": automation.name,
        "number": pull.number,
        "url": pull.url,
        "branch": branch_status.branch,
        "base": branch_status.base,
        "action": branch_status.action,
        "changes": automation.changes.len(),
    }))
}
