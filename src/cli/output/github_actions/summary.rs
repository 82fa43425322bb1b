//! The step's summary, in Markdown. No I/O.

use url::Url;

use super::results::Results;
use crate::domain::pull_request::{PullLink, code, row};
use crate::domain::report::{AutomationReport, json_name};
use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::count;

/// GitHub drops a larger summary whole.
const LIMIT: usize = 1 << 20;
const CUT: &str = "\nThe rest did not fit. The job's log has it all.\n";

/// `used` bytes of the step's summary are taken already.
pub fn page(results: &Results, used: usize) -> String {
    let automations = results.automations().filter_map(automation_row);
    let changes = results.automations().flat_map(change_rows);
    let pieces = [heading(results)]
        .into_iter()
        .chain(table(&["Repository", "Automation", "Action", "Pull request"], automations))
        .chain(table(&["Severity", "Where", "Cause", "Remedy"], diagnostic_rows(results)))
        .chain(table(&["Repository", "File", "From", "To"], changes));
    let Some(room) = LIMIT.checked_sub(used.saturating_add(CUT.len())) else {
        return String::new();
    };
    let mut page = String::new();
    for piece in pieces {
        if page.len() + piece.len() > room {
            return page + CUT;
        }
        page += &piece;
    }
    page
}

fn heading(results: &Results) -> String {
    let errors = count(results.count(Severity::Error), "error");
    let warnings = count(results.count(Severity::Warning), "warning");
    let (changes, closing) = match results.run {
        Some(run) => (
            format!("{}, ", count(results.changes(), "change")),
            if run.dry_run { " This was a dry run: nothing was written." } else { "" },
        ),
        None => (String::new(), ""),
    };
    format!("\n### imagebump\n\n{changes}{errors}, {warnings}.{closing}\n")
}

/// Nothing if there is no row.
fn table(titles: &[&str], rows: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut rows = rows.peekable();
    let head = format!("\n| {} |\n|{}\n", titles.join(" | "), "---|".repeat(titles.len()));
    rows.peek().is_some().then_some(head).into_iter().chain(rows)
}

fn automation_row((url, automation): (&str, &AutomationReport)) -> Option<String> {
    let branch_status = automation.branch_status.as_ref()?;
    let reason =
        branch_status.reason.as_ref().map(|why| format!(": {}", code(why))).unwrap_or_default();
    let pull = branch_status.pull_request.as_ref().map(link).unwrap_or_default();
    Some(row(&[code(url), code(&automation.name), json_name(branch_status.action) + &reason, pull]))
}

/// The address is the forge's word, so it is a link only if it cannot be anything more.
fn link(PullLink { number, url }: &PullLink) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/.-_~%".contains(c);
    match Url::parse(url) {
        Ok(url)
            if matches!(url.scheme(), "http" | "https") && url.as_str().chars().all(is_plain) =>
        {
            format!("[{number}]({url})")
        }
        _ => number.to_string(),
    }
}

fn change_rows((url, automation): (&str, &AutomationReport)) -> Vec<String> {
    let rows = automation.changes.iter().map(|change| {
        let new = code(&change.new) + if change.downgrade { " (downgrade)" } else { "" };
        row(&[code(url), code(&format!("{}:{}", change.file, change.line)), code(&change.old), new])
    });
    rows.collect()
}

fn diagnostic_rows(results: &Results) -> impl Iterator<Item = String> {
    results.diagnostics.iter().map(|diagnostic| {
        let Diagnostic { code: kind, problem, .. } = diagnostic;
        let place = diagnostic.place().map(|place| code(&place)).unwrap_or_default();
        let label = format!("{} `{}`", kind.severity().as_str(), kind.as_str());
        row(&[label, place, code(&problem.cause), code(&problem.remedy)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_web_address_becomes_a_link() {
        let shown = |url: &str| link(&PullLink { number: 7, url: url.to_owned() });
        assert_eq!(shown("https://h.test/a/b/pull/7"), "[7](https://h.test/a/b/pull/7)");
        for url in ["javascript:a", "https://h.test/)![](x", "", "https://h.test/a|b"] {
            assert_eq!(shown(url), "7");
        }
    }
}
