//! Keeps a branch's bumps in a file that no longer parses on the base.
//!
//! No value can be found in such a file, and no edit of it verified. So whole lines are copied,
//! as a merge would: those that an earlier, verified edit changed and the base has not.

use crate::domain::catalog::{Automation, Target, finders};
use crate::domain::plan::Change;
use crate::domain::pull_request::base::PlannedBase;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Location;
use crate::domain::types::git::FileChange;
use crate::domain::types::tree::{FileEdit, Tree};

/// A line that the branch changes.
pub struct Line {
    /// The value before the change.
    pub target: Target,
    pub new_value: String,
    new_text: String,
}

fn split(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// `None` unless each changed line is a marked value when it is read alone.
pub fn changed_lines(FileChange { file, old, new }: &FileChange) -> Option<Vec<Line>> {
    let whole = finders::values(file, old);
    let (old, new) = (split(str::from_utf8(old).ok()?), split(str::from_utf8(new).ok()?));
    let read = |(index, (old, new)): (usize, (&&str, &&str))| {
        let location = Location::new(file, index + 1);
        let target = finders::target_of_line(&location, old)?;
        let reading = (target.key.clone(), target.value.text().to_owned());
        let new_value = finders::target_of_line(&location, new)?.value.text().to_owned();
        let line = Line { target, new_value, new_text: (*new).to_owned() };
        (whole.is_empty() || whole.contains(&reading)).then_some(line)
    };
    let pairs = old.iter().zip(&new).enumerate().filter(|(_, (old, new))| old != new);
    pairs.map(read).collect::<Option<_>>().filter(|_| old.len() == new.len())
}

/// The files of an automation that could not be read, or not be edited as planned.
pub fn uneditable<'a>(
    base: &PlannedBase<'a>,
    automation: &'a Automation,
) -> impl Iterator<Item = &'a str> {
    let is_own =
        |file: &&str| automation.covers_file(file) && !automation.options.ignore.has_file(file);
    base.plan.uneditable_files().filter(is_own)
}

/// The lines to keep, at their places in the base; or else the file in which that is not certain.
pub fn kept<'a>(
    base: &PlannedBase<'a>,
    automation: &'a Automation,
    branch: &[FileChange],
) -> Result<Vec<Line>, &'a str> {
    let is_changed = |file: &&String| branch.iter().any(|change| change.file == **file);
    let catalog = &base.plan.catalog;
    if let Some(file) =
        catalog.unparsed.iter().filter(is_changed).find(|file| !catalog.unread.contains(file))
    {
        return Err(file);
    }
    let mut kept = Vec::new();
    for file in uneditable(base, automation) {
        // A file that is gone may have been renamed to it.
        if branch.iter().any(|change| !base.tree.exists(&change.file)) {
            return Err(file);
        }
        if let Some(change) = branch.iter().find(|change| change.file == file) {
            kept.extend(relocated(base, change).ok_or(file)?);
        }
    }
    let ignore = &automation.options.ignore;
    kept.retain(|Line { target, .. }| {
        ignore.reason(&target.policy_name, &target.location.file).is_none()
    });
    // Their ids follow those of the catalog's own targets.
    for (position, line) in (base.plan.catalog.targets.len()..).zip(&mut kept) {
        line.target.id = position.into();
    }
    Ok(kept)
}

/// A line is found again if the base has it as often as the branch's start did.
fn relocated(base: &PlannedBase<'_>, change: &FileChange) -> Option<Vec<Line>> {
    let catalog = &base.plan.catalog;
    let text = base.tree.text(&change.file).filter(|_| catalog.unread.contains(&change.file))?;
    let old = split(str::from_utf8(&change.old).ok()?);
    let [before, now] =
        [&old, &split(text)].map(|lines| grouped(0..lines.len(), |&index| lines[index]));
    let mut lines = changed_lines(change)?;
    for Line { target, .. } in &mut lines {
        let index = target.location.line - 1;
        let (before, now) = (before.get(old[index])?, now.get(old[index])?);
        let rank = before.binary_search(&index).ok().filter(|_| before.len() == now.len())?;
        target.location.line = now[rank] + 1;
        let mut named =
            catalog.policies.iter_enumerated().filter(|(_, p)| p.name == target.policy_name);
        let first = named.next();
        let only = first.filter(|(_, first)| named.all(|(_, other)| other.agrees_with(first)));
        target.policy = only.map(|(index, _)| index);
    }
    Some(lines)
}

/// The edits for those of `lines` that are among `changes`.
pub fn edits(tree: &Tree, lines: &[Line], changes: &[Change<'_>]) -> Vec<FileEdit> {
    let is_offered = |line: &&Line| changes.iter().any(|change| change.target.id == line.target.id);
    let by_file =
        grouped(lines.iter().filter(is_offered), |line| line.target.location.file.as_str());
    let edit = |(file, lines): (&str, Vec<&Line>)| {
        let old = tree.text(file).unwrap_or_default();
        let mut new = split(old);
        lines.iter().for_each(|line| new[line.target.location.line - 1] = &line.new_text);
        tree.edit(file, new.concat())
    };
    by_file.into_iter().map(edit).collect()
}
