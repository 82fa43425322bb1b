//! A unified diff for the terminal.

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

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
    let diff = TextDiff::from_lines(old.as_str(), new.as_str());
    for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
        add(AnsiColor::Cyan.on_default(), hunk.header().to_string());
        for change in hunk.iter_changes() {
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
