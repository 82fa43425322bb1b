//! What `demo` prints.

use super::diff::diff;
use super::table::table;
use super::{BOLD, diagnostics, paint, quoted, sections};
use crate::domain::report::{AutomationReport, RunReport};

const OPENING: &str = "\
This is a real pass over the bundled example (examples/fleet), with a registry inside this
process and a scratch git remote. Nothing left this machine.
";

const NEXT: &str = "
  imagebump plan path/to/checkout       # shows what would change; writes nothing
  imagebump plan --follow all           # the same for every image and chart, with no policies

  export IMAGEBUMP_TOKEN=...            # may push branches and open pull requests
  imagebump run --repo https://github.com/OWNER/NAME --dry-run
  imagebump run --repo https://github.com/OWNER/NAME
";

pub fn describe(run: &RunReport) -> String {
    let mut parts = vec![OPENING.to_owned()];
    for report in run.repositories.iter().map(|repository| &repository.report) {
        parts.extend(table(report));
        parts.extend(report.automations.iter().flat_map(proposal));
        parts.push(diagnostics(report));
    }
    parts.push(format!("{}\n{NEXT}", paint(BOLD, "Next, on your own repository:")));
    sections(parts)
}

fn proposal(automation: &AutomationReport) -> Vec<String> {
    let Some(branch_status) = &automation.branch_status else { return Vec::new() };
    let Some((title, body)) = branch_status.title.as_ref().zip(branch_status.body.as_ref()) else {
        return Vec::new();
    };
    let pushed = format!("Pushed the branch {} for {}:", branch_status.branch, automation.name);
    let opened = format!("On a forge, it opens this pull request into {}:", branch_status.base);
    let mut parts = vec![paint(BOLD, &pushed) + "\n"];
    parts.extend(automation.edits.iter().map(diff));
    parts.push(paint(BOLD, &opened) + "\n");
    parts.push(quoted(&format!("{title}\n\n{}", visible(body).trim())));
    parts
}

/// A body as a forge first shows it: without HTML comments, and without what is folded.
fn visible(body: &str) -> String {
    let uncommented: String = body
        .split("<!--")
        .map(|part| part.split_once("-->").map_or(part, |(_, rest)| rest.trim_start_matches(' ')))
        .collect();
    uncommented
        .split("<details>")
        .map(|part| part.split_once("</details>\n\n").map_or(part, |(_, rest)| rest))
        .collect()
}
