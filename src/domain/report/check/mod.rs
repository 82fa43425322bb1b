//! What `check` finds in a catalog, and the forms in which other tools take it. No I/O.

pub mod coverage;
pub mod page;

use serde::Serialize;

pub use page::SourceLines;

use crate::domain::catalog::{Catalog, SkipReason, Target};
use crate::domain::pull_request;
use crate::domain::types::diagnostic::{Diagnostic, Severity, tidy};

const VERSION: u32 = 1;

/// Its JSON form is part of the interface.
#[derive(Serialize)]
pub struct CheckReport<'a> {
    version: u32,
    pub targets: Vec<TargetEntry<'a>>,
    pub automations: Vec<CheckedAutomation<'a>>,
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Vec<coverage::Covered>>,
}

#[derive(Serialize)]
pub struct TargetEntry<'a> {
    file: &'a str,
    line: usize,
    policy: &'a str,
    image: Option<&'a str>,
    automation: Option<&'a str>,
    value: &'a str,
    /// `held` for a value that stays whatever the registry has.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckedAutomation<'a> {
    name: &'a str,
    path: &'a str,
    /// Always null, since a message needs changes.
    commit_message: Option<&'a str>,
}

impl<'a> CheckReport<'a> {
    pub fn of(catalog: &'a Catalog) -> Self {
        let held = |target: &Target| match target.skip_reason {
            Some(SkipReason::Held(_)) => catalog.why_skipped(target),
            _ => None,
        };
        let target = |target: &'a Target| TargetEntry {
            file: &target.location.file,
            line: target.location.line,
            policy: &target.policy_name,
            image: target.policy.map(|index| catalog.policies[index].image_as_written.as_str()),
            automation: target.automations.first().map(|&i| catalog.automations[i].title.as_str()),
            value: target.value.whole().text(),
            state: held(target).map(|_| "held"),
            reason: held(target),
        };
        let listed = catalog.automations.iter_enumerated().filter(|(id, _)| catalog.is_listed(*id));
        let automations = listed.map(|(_, automation)| CheckedAutomation {
            name: &automation.title,
            path: &automation.path,
            commit_message: None,
        });
        Self {
            version: VERSION,
            targets: catalog
                .targets
                .iter()
                .filter(|own| !catalog.is_major(own))
                .map(target)
                .collect(),
            automations: automations.collect(),
            diagnostics: diagnostics(catalog),
            coverage: None,
        }
    }

    pub fn count(&self, severity: Severity) -> usize {
        severity.count_in(&self.diagnostics)
    }

    pub fn pass(&self, strict: bool) -> bool {
        self.count(Severity::Error) == 0 && !(strict && self.count(Severity::Warning) > 0)
    }
}

/// All that is known without a registry, in reading order.
pub fn diagnostics(catalog: &Catalog) -> Vec<Diagnostic> {
    let found = catalog.diagnostics.iter().chain(&catalog.lints).cloned();
    let mut all: Vec<_> =
        found.chain(catalog.automations.iter().flat_map(pull_request::lint)).collect();
    if let Some(refusal) = catalog.budget.refusal() {
        return vec![refusal];
    }
    tidy(&mut all);
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::types::diagnostic::{Code, Problem};

    #[test]
    fn lints_are_reported_and_a_note_never_fails() {
        let note = Problem::new("a", "b").general(Code::OldTemplateField);
        let catalog = Catalog { lints: vec![note.clone(), note], ..Catalog::default() };
        let findings = CheckReport::of(&catalog);
        assert_eq!(findings.count(Severity::Note), 1);
        assert!(findings.pass(true));
    }
}
