//! What `init` and `migrate` print.

use serde::Serialize;

use super::diff::diff;
use super::table::{TableRow, columns};
use super::width::fit;
use super::{diagnostic, sections};
use crate::domain::adopt::{AdoptionSelection, Draft, Skip};
use crate::domain::settings::has_settings_name;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::text::{count, printable};
use crate::domain::types::tree::FileEdit;

const VERSION: u32 = 1;

/// Its JSON form is part of the interface.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdoptionReport {
    version: u32,
    pub written: bool,
    adopted: Vec<Adopted>,
    skipped: Vec<Skip>,
    files: Vec<String>,
    /// Of `migrate`: the changes that `plan` gives, both before and after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_plan: Option<Vec<Planned>>,
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip)]
    pub edits: Vec<FileEdit>,
}

#[derive(Serialize)]
struct Adopted {
    file: String,
    line: usize,
    image: String,
    policy: String,
    rule: String,
    tag: String,
}

#[derive(Serialize)]
pub struct Planned {
    pub file: String,
    pub old: String,
    pub new: String,
}

impl AdoptionReport {
    pub fn new(selection: AdoptionSelection, draft: Result<Option<Draft>, Problem>) -> Self {
        let AdoptionSelection { adoptions, skipped, diagnostics } = selection;
        let mut outcome = Self { version: VERSION, skipped, diagnostics, ..Self::default() };
        match draft {
            Ok(None) => {}
            Ok(Some(Draft { edits, policies })) => {
                for (one, policy) in adoptions.into_iter().zip(policies) {
                    outcome.adopted.push(Adopted {
                        file: one.location.file,
                        line: one.location.line,
                        image: one.shown,
                        policy,
                        rule: one.policy_draft.to_string(),
                        tag: one.choice,
                    });
                }
                outcome.files = edits.iter().map(|edit| edit.file.clone()).collect();
                outcome.edits = edits;
            }
            Err(problem) => {
                let error = problem.about("nothing is written").general(Code::UnsafeEdit);
                outcome.diagnostics.push(error);
            }
        }
        outcome
    }

    /// `write` is whether `--write` was given.
    pub fn describe(&self, write: bool) -> String {
        let adopted =
            self.adopted.iter().map(|Adopted { file, line, image, policy, rule, tag }| {
                let cells =
                    [&format!("{file}:{line}"), image, policy, rule, tag].map(String::clone);
                TableRow { cells, note: None }
            });
        let skipped = self.skipped.iter().map(|Skip { file, line, image, reason, .. }| {
            let cells = [format!("{file}:{line}"), image.clone()];
            TableRow { cells, note: Some(format!("because {reason}")) }
        });
        let mut parts: Vec<_> = self.edits.iter().map(diff).collect();
        parts.extend(columns(
            ["FILE", "IMAGE", "POLICY", "FOLLOWS", "CHOOSES NOW"],
            adopted,
            |[place, image, policy, rule, tag]| {
                format!("{place}  {image}\n  policy {policy} chooses {tag} now\n  follows {rule}")
            },
        ));
        parts.extend(columns(["LEFT AS IT IS", "IMAGE"], skipped, |[place, image]| {
            format!("{place}  {image}\n  is left as it is")
        }));
        parts.extend(self.same_plan.as_deref().map(same_plan));
        parts.push(self.diagnostics.iter().map(diagnostic).collect());
        let settings = self.files.iter().find(|file| has_settings_name(file));
        let switch = settings.map_or_else(String::new, |file| {
            format!(
                "The annotations that remain go on working, through `fluxV1: true` in {file}.\n"
            )
        });
        parts.push(format!("{switch}{}{}\n", self.summary(), self.closing(write)));
        fit(&sections(parts))
    }

    fn summary(&self) -> String {
        match (self.adopted.len(), self.skipped.len()) {
            (0, 0) => String::new(),
            (adopted, skipped) => {
                let found = count(adopted + skipped, "image");
                format!("{found}: {adopted} with a new marker, {skipped} left alone.\n")
            }
        }
    }

    fn closing(&self, write: bool) -> String {
        let files = count(self.files.len(), "file");
        if self.edits.is_empty() {
            "Nothing to change.".to_owned()
        } else if !write {
            format!("Nothing was written. With `--write`, {files} would change.")
        } else if self.written {
            format!(
                "Wrote {files}. Review and commit them; `imagebump plan` shows the first updates."
            )
        } else {
            "No file was written. Run the command again once the error is mended.".to_owned()
        }
    }
}

fn same_plan(changes: &[Planned]) -> String {
    let line = |Planned { file, old, new }: &Planned| {
        printable(&format!("  {file}: {old} -> {new}")) + "\n"
    };
    let lines: String = changes.iter().map(line).collect();
    format!("`plan` is the same before and after: {}.\n{lines}", count(changes.len(), "change"))
}
