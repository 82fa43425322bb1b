//! Turns changes into the new text of their files.

use std::collections::BTreeMap;

use super::{Change, Plan};
use crate::domain::catalog::{ValueSpan, finders};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{FileEdit, Tree};

/// What came of trying a plan's edits.
#[derive(Default)]
pub struct EditResult {
    /// The edits that fail verification, by file and policy. A policy's values in a file stand or
    /// fall together, and take no others with them.
    pub refused: BTreeMap<(String, String), Diagnostic>,
    pub verified: VerifiedEdits,
}

/// By file, the values that were set and the edits that this gave. Verifying reads a file three times.
#[derive(Default)]
pub struct VerifiedEdits(BTreeMap<String, (Values, Vec<FileEdit>)>);

/// Each new value, with the offset of the one that it replaces.
type Values = Vec<(usize, String)>;

fn values(changes: &[&Change<'_>]) -> Values {
    changes.iter().map(|change| (change.target.value.offset(), change.new.clone())).collect()
}

impl Plan {
    /// For each file that has changes, in path order, its verified edit and then those that must be
    /// written with it. `tree` is the plan's own.
    pub fn edit_files(
        &self,
        tree: &Tree,
        changes: &[Change<'_>],
    ) -> Result<Vec<Vec<FileEdit>>, Diagnostic> {
        let edit = |(file, changes): (&str, Vec<&Change<'_>>)| match self.verified.0.get(file) {
            Some((tried, edits)) if *tried == values(&changes) => Ok(edits.clone()),
            _ => edit_file(tree, &changes),
        };
        by_file(changes).into_iter().map(edit).collect()
    }
}

pub fn try_edits(tree: &Tree, changes: &[Change<'_>]) -> EditResult {
    let EditResult { mut refused, mut verified } = EditResult::default();
    for (file, changes) in by_file(changes) {
        if let Ok(edits) = edit_file(tree, &changes) {
            verified.0.insert(file.to_owned(), (values(&changes), edits));
            continue;
        }
        for (policy, changes) in grouped(changes, |change| change.target.policy_name.clone()) {
            if let Err(error) = edit_file(tree, &changes) {
                let singly = edit_file(tree, first_refused(tree, &changes)).err();
                refused.insert((file.to_owned(), policy), singly.unwrap_or(error));
            }
        }
    }
    EditResult { refused, verified }
}

/// By halving, since each try reads the whole file.
fn first_refused<'a, 'b>(tree: &Tree, mut changes: &'a [&'a Change<'b>]) -> &'a [&'a Change<'b>] {
    while changes.len() > 1 {
        let (front, back) = changes.split_at(changes.len() / 2);
        changes = if edit_file(tree, front).is_err() { front } else { back };
    }
    changes
}

fn by_file<'a, 'b>(changes: &'a [Change<'b>]) -> BTreeMap<&'a str, Vec<&'a Change<'b>>> {
    grouped(changes, |change| change.target.location.file.as_str())
}

/// `changes` is one of the groups of [`by_file`], or part of one.
fn edit_file(tree: &Tree, changes: &[&Change<'_>]) -> Result<Vec<FileEdit>, Diagnostic> {
    let location = &changes[0].target.location;
    let old = tree.text(&location.file).unwrap_or_default();
    let edits = changes.iter().map(|change| (&change.target.value, change.new.as_str()));
    let edits = ValueSpan::edit((&location.file, old), edits).and_then(|new| {
        let edit = tree.edit(&location.file, new);
        let others = finders::dependent_edits(tree, &edit)?;
        Ok([edit].into_iter().chain(others).collect())
    });
    edits.map_err(|reason| {
        Problem::new(
            format!(
                "`{}` is not written, because the edit could not be verified: {reason}",
                changes[0].new
            ),
            "make the file valid and the value an ordinary string, without a type tag",
        )
        .at(Code::UnsafeEdit, location)
    })
}
