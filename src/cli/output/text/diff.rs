//! A unified diff for the terminal.

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use super::{BOLD, paint};
use crate::domain::types::tree::FileEdit;

pub fn diff(FileEdit { file, old, new, .. }: &FileEdit) -> String {
    let mut lines =
        vec![paint(BOLD, &format!("--- a/{file}")), paint(BOLD, &format!("+++ b/{file}"))];
    let diff = TextDiff::from_lines(old.as_str(), new.as_str());
    for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
        lines.push(paint(AnsiColor::Cyan.on_default(), &hunk.header().to_string()));
        for change in hunk.iter_changes() {
            let (sign, style) = match change.tag() {
                ChangeTag::Delete => ('-', AnsiColor::Red.on_default()),
                ChangeTag::Insert => ('+', AnsiColor::Green.on_default()),
                ChangeTag::Equal => (' ', Style::new()),
            };
            lines.push(paint(
                style,
                &format!("{sign}{}", change.value().trim_end_matches(['\r', '\n'])),
            ));
        }
    }
    lines.join("\n") + "\n"
}
