//! A unified diff for the terminal.

use anstyle::{AnsiColor, Style};
use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{ChangeTag, DiffableStr, group_diff_ops};

use super::width::broken;
use super::{BOLD, paint};
use crate::domain::types::text::printable;
use crate::domain::types::tree::FileEdit;

/// A line that is too long goes on after its sign and an arrow.
pub fn diff(FileEdit { file, old, new, .. }: &FileEdit) -> String {
    let mut text = String::new();
    let mut add = |style: Style, line: String| {
        let continuation = format!("{} ↪ ", line.chars().next().unwrap_or(' '));
        let parts = broken(&printable(&line), &continuation);
        text.extend(parts.iter().map(|part| paint(style, part) + "\n"));
    };
    add(BOLD, format!("--- a/{file}"));
    add(BOLD, format!("+++ b/{file}"));
    // `TextDiff` would bring every algorithm into the program.
    let (old, new) = (&old.tokenize_lines()[..], &new.tokenize_lines()[..]);
    let mut found = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut found, old, 0..old.len(), new, 0..new.len());
    for hunk in group_diff_ops(found.into_inner().into_inner().into_ops(), 2) {
        add(AnsiColor::Cyan.on_default(), UnifiedHunkHeader::new(&hunk).to_string());
        for change in hunk.iter().flat_map(|step| step.iter_changes(old, new)) {
            let (sign, style) = match change.tag() {
                ChangeTag::Delete => ('-', AnsiColor::Red.on_default()),
                ChangeTag::Insert => ('+', AnsiColor::Green.on_default()),
                ChangeTag::Equal => (' ', Style::new()),
            };
            add(style, format!("{sign}{}", change.value().trim_end_matches(['\r', '\n'])));
        }
    }
    text
}
