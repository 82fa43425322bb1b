//! Tables: that of targets, and the columns of any.

use std::collections::HashMap;
use std::sync::LazyLock;

use comfy_table::{Table, presets};

use super::width::fits;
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
        let Some((new, note)) = prospect(target, change.copied()) else { continue };
        let image = target.image.as_deref().unwrap_or("-");
        let place = match &target.base {
            Some(base) if has_bases => format!("{file}:{line} on {base}"),
            _ => format!("{file}:{line}"),
        };
        let cells = [place, policy.clone(), image.to_owned(), brief(target, value), new];
        rows.push(TableRow { cells, note });
    }
    columns(
        ["FILE", "POLICY", "IMAGE", "CURRENT", "NEW"],
        rows,
        |[place, policy, image, old, new]| {
            let image = if image == "-" { String::new() } else { format!("{image}  ") };
            let new = if new == "-" { String::new() } else { format!(" -> {new}") };
            format!("{place}  {policy}\n  {image}{old}{new}")
        },
    )
}

/// The major updates, and the versions that ranges keep out.
pub fn later_versions(report: &Report) -> impl Iterator<Item = String> {
    let newer = |target: &TargetReport| Some((target.newer.clone()?, None));
    let hint = "Each gets a pull request of its own. `imagebump apply --major` writes them.\n";
    versions(report, "OUT OF RANGE", newer)
        .into_iter()
        .chain(majors(report).map(|table| table + hint))
}

pub fn majors(report: &Report) -> Option<String> {
    versions(report, "MAJOR", |target| {
        let note = target.major_reason.as_ref().map(|reason| match &target.major_waiting {
            Some(_) => format!("held: {reason}"),
            None => format!("unknown: {reason}"),
        });
        let major = target.major.as_ref().filter(|_| target.has_major_beside());
        let shown = major.or(target.major_waiting.as_ref()).map(|value| brief(target, value));
        Some((shown.or(note.as_ref().map(|_| "-".to_owned()))?, note))
    })
}

/// A row for each target of which `version` gives a version and a note.
fn versions(
    report: &Report,
    heading: &str,
    version: impl Fn(&TargetReport) -> Option<(String, Option<String>)>,
) -> Option<String> {
    let row = |target: &TargetReport| {
        let (new, note) = version(target)?;
        let (place, image) = (format!("{}:{}", target.file, target.line), target.image.clone()?);
        Some(TableRow { cells: [place, image, brief(target, &target.value), new], note })
    };
    let stacked = |[place, image, old, new]: &[String; 4]| {
        format!("{place}\n  {image}  {old}, {}: {new}", heading.to_lowercase())
    };
    columns(["FILE", "IMAGE", "CURRENT", heading], report.targets.iter().filter_map(row), stacked)
}

/// The column NEW, and why the value stays or a newer one waits. `None` if the target gets no row.
fn prospect(
    target: &TargetReport,
    change: Option<&ChangeReport>,
) -> Option<(String, Option<String>)> {
    let (new, state) = match (target.state, change) {
        (ReportedState::Held, _) => ("-".to_owned(), "held"),
        (ReportedState::Unknown, None) => ("-".to_owned(), "unknown"),
        (ReportedState::Unknown, Some(change)) => {
            (format!("{} (kept)", brief(target, &change.new)), "unknown")
        }
        (ReportedState::Bump, Some(change)) => {
            let downgrade = if change.downgrade { " (downgrade)" } else { "" };
            let unchecked = if target.unchecked { " (unchecked)" } else { "" };
            (format!("{}{downgrade}{unchecked}", brief(target, &change.new)), "held")
        }
        (ReportedState::Current | ReportedState::Bump, _) => return None,
    };
    Some((new, target.reason.as_ref().map(|reason| format!("{state}: {reason}"))))
}

pub struct TableRow<const N: usize> {
    pub cells: [String; N],
    /// A sentence, which goes below the cells.
    pub note: Option<String>,
}

/// A table, or `None` without rows. If it is too wide for the terminal, it has no header, and
/// `stacked` writes each row on lines of its own.
pub fn columns<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = TableRow<N>>,
    stacked: impl Fn(&[String; N]) -> String,
) -> Option<String> {
    let (rows, notes): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|row| (row.cells.map(|cell| printable(&cell)), row.note)).unzip();
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows.clone());
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    let aligned = table.trim_fmt();
    let (header, lines) = aligned.split_once('\n')?;
    let (mut text, lines): (_, Vec<_>) = match fits(&aligned) {
        true => (paint(BOLD, header) + "\n", lines.lines().map(str::to_owned).collect()),
        false => (String::new(), rows.iter().map(stacked).collect()),
    };
    for (line, note) in lines.iter().zip(notes) {
        text += &format!("{line}\n");
        text.extend(note.map(|note| format!("  {}\n", printable(&note))));
    }
    Some(text)
}

/// A value without the image's name, which has its own column, and with its digest shortened.
fn brief(target: &TargetReport, value: &str) -> String {
    static DIGEST: LazyLock<Regex> = LazyLock::new(|| regex("(sha[0-9]+:[0-9a-f]{12})[0-9a-f]+"));
    let tag =
        target.image.as_deref().and_then(|image| value.strip_prefix(image)?.strip_prefix(':'));
    DIGEST.replace(tag.unwrap_or(value), "$1").into_owned()
}
