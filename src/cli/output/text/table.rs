//! Tables: that of targets, and the columns of any.

use std::collections::HashMap;
use std::sync::LazyLock;

use comfy_table::{Table, presets};

use super::{BOLD, paint};
use crate::domain::report::{ChangeReport, Report, ReportedState, TargetReport};
use crate::domain::types::text::{printable, regex};
use regex::Regex;

/// Every target that is not current; `None` if all are.
pub fn table(report: &Report) -> Option<String> {
    let changes = report.automations.iter().flat_map(|automation| {
        let base = automation.branch_status.as_ref().map(|branch_status| &branch_status.base);
        automation.changes.iter().map(move |c| ((base, &c.file, c.line, &c.policy, &c.old), c))
    });
    let changes: HashMap<_, _> = changes.collect();
    let has_bases = report.targets.windows(2).any(|pair| pair[0].base != pair[1].base);
    let mut rows = Vec::new();
    for target in &report.targets {
        let TargetReport { file, line, policy, value, .. } = target;
        let change = changes.get(&(target.base.as_ref(), file, *line, policy, value));
        let Some(new) = prospect(target, change.copied()) else { continue };
        let image = target.image.as_deref().unwrap_or("-");
        let place = match &target.base {
            Some(base) if has_bases => format!("{file}:{line} on {base}"),
            _ => format!("{file}:{line}"),
        };
        rows.push([place, policy.clone(), image.to_owned(), brief(target, value), new]);
    }
    columns(["FILE", "POLICY", "IMAGE", "CURRENT", "NEW"], rows)
}

/// The column NEW; `None` if the target gets no row.
fn prospect(target: &TargetReport, change: Option<&ChangeReport>) -> Option<String> {
    let reason = target.reason.as_deref().unwrap_or_default();
    Some(match (target.state, change) {
        (ReportedState::Held, _) => format!("held: {reason}"),
        (ReportedState::Unknown, None) => format!("unknown: {reason}"),
        (ReportedState::Unknown, Some(change)) => {
            format!("{} (kept: {reason})", brief(target, &change.new))
        }
        (ReportedState::Bump, Some(change)) => {
            let downgrade = if change.downgrade { " (downgrade)" } else { "" };
            let unchecked = if target.unchecked { " (unchecked)" } else { "" };
            let held =
                target.reason.as_ref().map(|why| format!(" (held: {why})")).unwrap_or_default();
            format!("{}{downgrade}{unchecked}{held}", brief(target, &change.new))
        }
        (ReportedState::Current | ReportedState::Bump, _) => return None,
    })
}

/// `None` without rows.
pub fn columns<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Option<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    let text = table.trim_fmt();
    let (header, rows) = text.split_once('\n')?;
    Some(format!("{}\n{rows}\n", paint(BOLD, header)))
}

/// A value without the image's name, which has its own column, and with its digest shortened.
fn brief(target: &TargetReport, value: &str) -> String {
    static DIGEST: LazyLock<Regex> = LazyLock::new(|| regex("(sha[0-9]+:[0-9a-f]{12})[0-9a-f]+"));
    let tag =
        target.image.as_deref().and_then(|image| value.strip_prefix(image)?.strip_prefix(':'));
    DIGEST.replace(tag.unwrap_or(value), "$1").into_owned()
}
