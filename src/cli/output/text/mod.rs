//! Reports as text. It is always coloured: the stream strips what is not wanted.

mod adoption;
pub mod audit;
pub mod demo;
mod diff;
pub mod explanation;
mod snippets;
mod table;
mod width;

use anstyle::{AnsiColor, Style};

pub use adoption::{AdoptionReport, Planned};
use diff::diff;
pub use snippets::describe;
pub use table::{TableRow, columns};
use table::{later_versions, table};
use width::fit;

use crate::domain::pull_request::{AutoMerge, BranchAction};
use crate::domain::report::{
    AutomationReport, MemorySource, Report, ReportedState, RepositoryReport, RunReport, json_name,
};
use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::{count, printable};
use crate::domain::types::tree::FileEdit;

pub const BOLD: Style = Style::new().bold();
pub const FOLLOW_HINT: &str =
    "To update every image and chart, put `follow: all` in .imagebump.yaml, or try `--follow all`.";

/// Says where a command that works on a folder has its memory from.
pub fn memory_source(source: &MemorySource) -> String {
    match source {
        MemorySource::Remote { remote } => format!("Memory: read from the remote `{remote}`.\n"),
        MemorySource::Cache { reason } => format!(
            "Memory: kept in the cache, which knows no declined versions, because {}.\n",
            printable(reason.as_deref().unwrap_or("this folder has no git remote"))
        ),
    }
}

/// One line of text, which may be foreign, in a style.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Joins sections, each ending in a newline, with blank lines.
pub fn sections(sections: impl IntoIterator<Item = String>) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Foreign text, set in by two blanks.
pub fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("  {}", printable(line)).trim_end().to_owned() + "\n").collect()
}

pub fn style_of(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

pub fn diagnostic(diagnostic: &Diagnostic) -> String {
    let Diagnostic { code, problem, .. } = diagnostic;
    let label = paint(
        style_of(code.severity()),
        &format!("{}[{}]", code.severity().as_str(), code.as_str()),
    );
    let place = diagnostic.place().map(|place| format!(" {place}")).unwrap_or_default();
    format!(
        "{label}{}: {}\n  help: {}\n",
        printable(&place),
        printable(&problem.cause),
        printable(&problem.remedy)
    )
}

pub fn diagnostics(report: &Report) -> String {
    report.diagnostics.iter().map(diagnostic).collect()
}

/// The details come first, so that the table and the summary stay on the screen.
pub fn folder(report: &Report, edits: &[FileEdit], written: bool) -> String {
    let files = count(edits.len(), "file");
    let outcome = match (edits.is_empty(), written) {
        (true, _) => String::new(),
        (false, true) => format!("Edited {files}.\n"),
        (false, false) => {
            format!("Nothing was written. `imagebump apply` would edit {files}.\n")
        }
    };
    let is_due = report.targets.iter().any(|target| target.wanted.is_some());
    let memory = report.memory.as_ref().filter(|_| is_due).map(memory_source).unwrap_or_default();
    let messages =
        report.automations.iter().filter(|it| it.has_template).filter_map(commit_message);
    let ending = [diagnostics(report), memory + &summary(report) + &outcome];
    let text = sections(
        edits
            .iter()
            .map(diff)
            .chain(messages)
            .chain(table(report))
            .chain(later_versions(report))
            .chain(ending),
    );
    // `apply` mostly prints to a log, where a message on one line can be searched for.
    if written { text } else { fit(&text) }
}

fn commit_message(automation: &AutomationReport) -> Option<String> {
    let heading = format!("Commit message of {} ({}):", automation.name, automation.path);
    let message = automation.commit_message.as_ref()?.trim_end();
    Some(format!("{}\n{}", paint(BOLD, &heading), quoted(message)))
}

pub fn run(report: &RunReport) -> String {
    let closing = match (report.repositories.is_empty(), report.dry_run) {
        (true, _) => "No repository falls in this shard.\n",
        (false, true) => "This was a dry run: nothing was written.\n",
        (false, false) => "",
    };
    let repositories = report.repositories.iter().map(|entry| repository(entry, report.dry_run));
    sections(repositories.chain([closing.to_owned()]))
}

fn repository(RepositoryReport { url, report }: &RepositoryReport, dry_run: bool) -> String {
    let mut parts = Vec::from_iter(table(report).into_iter().chain(table::majors(report)));
    if dry_run {
        parts.extend(report.automations.iter().flat_map(|automation| &automation.edits).map(diff));
    }
    parts.push(diagnostics(report));
    let busy = report
        .automations
        .iter()
        .filter(|it| !it.changes.is_empty())
        .map(|it| (&it.name, &it.path));
    let busy = std::collections::HashSet::<_>::from_iter(busy);
    // Under `split`, the automation's own branch may have nothing while another has updates.
    let is_silent = |it: &&AutomationReport| {
        it.changes.is_empty()
            && busy.contains(&(&it.name, &it.path))
            && it.branch_status.as_ref().is_some_and(|status| status.action == BranchAction::None)
    };
    let told = report.automations.iter().filter(|it| !is_silent(it));
    let actions: String = told.map(|automation| action(automation, dry_run)).collect();
    let is_unread = report.targets.is_empty() && report.has_errors();
    parts.push(if is_unread { actions } else { summary(report) + &actions });
    format!("{}\n{}", paint(BOLD, url), sections(parts))
}

fn summary(report: &Report) -> String {
    if report.targets.is_empty()
        && report
            .diagnostics
            .iter()
            .any(|own| own.code == crate::domain::types::diagnostic::Code::NotFollowed)
    {
        return "No value can be followed.\n".to_owned();
    }
    if report.targets.is_empty() {
        return format!(
            "No value has a working `$imagepolicy` marker or annotation.\n{FOLLOW_HINT}\n\
             `imagebump init --write` adds markers. `run` sees either once it is pushed to the base branch.\n"
        );
    }
    let states = [
        (ReportedState::Bump, "behind"),
        (ReportedState::Current, "up to date"),
        (ReportedState::Held, "held"),
        (ReportedState::Unknown, "unknown"),
    ];
    let counted = states.map(|(state, label)| (report.count(state), label));
    let parts: Vec<_> =
        counted.iter().filter(|(n, _)| *n > 0).map(|(n, label)| format!("{n} {label}")).collect();
    let majors = match report.targets.iter().filter(|target| target.has_major_beside()).count() {
        0 => String::new(),
        majors => format!(" {} besides.", count(majors, "major update")),
    };
    format!("{}: {}.{majors}\n", count(report.targets.len(), "managed value"), parts.join(", "))
}

fn action(automation: &AutomationReport, dry_run: bool) -> String {
    let Some(branch_status) = &automation.branch_status else { return String::new() };
    let branch = format!("`{}`", branch_status.branch);
    let pull = branch_status
        .pull_request
        .as_ref()
        .map(|pull| format!("pull request {} ({})", pull.number, pull.url));
    let subject = pull.as_ref().unwrap_or(&branch);
    let did =
        |would: &str, done: &str| if dry_run { format!("would {would}") } else { done.to_owned() };
    let what = match branch_status.action {
        BranchAction::None if automation.changes.is_empty() => "nothing to offer".to_owned(),
        BranchAction::None => format!("{subject} is up to date"),
        BranchAction::Open => {
            let pull = pull.as_deref().unwrap_or("a pull request");
            format!("{} {pull} from {branch} into `{}`", did("open", "opened"), branch_status.base)
        }
        BranchAction::Update => format!("{} {subject}", did("update", "updated")),
        BranchAction::Close => {
            format!("{} {subject}, as it has nothing left to offer", did("close", "closed"))
        }
        BranchAction::Merge if branch_status.auto_merge.as_ref().is_some_and(AutoMerge::is_on) => {
            format!("{} {subject}", did("enqueue", "enqueued"))
        }
        BranchAction::Merge => {
            format!("{} {subject} into `{}`", did("merge", "merged"), branch_status.base)
        }
        BranchAction::Push => {
            format!("{} {branch}, to merge into `{}`", did("push", "pushed"), branch_status.base)
        }
        BranchAction::Delete => {
            format!("{} {branch}, as it has nothing left to offer", did("delete", "deleted"))
        }
        BranchAction::Hold => {
            let pull = pull.map(|pull| format!("; see {pull}")).unwrap_or_default();
            format!("held, because {}{pull}", branch_status.reason.as_deref().unwrap_or_default())
        }
        BranchAction::Fail => "failed".to_owned(),
    };
    let what = match &branch_status.auto_merge {
        _ if branch_status.action == BranchAction::Merge => what,
        Some(AutoMerge { state, reason: Some(why), .. }) => {
            format!("{what}; auto-merge is {}: {why}", json_name(state))
        }
        Some(AutoMerge { state, .. }) => format!("{what}; auto-merge is {}", json_name(state)),
        None => what,
    };
    let path = if automation.path.is_empty() { "no automation" } else { &automation.path };
    format!("{} {}\n", paint(BOLD, &format!("{} ({path}):", automation.name)), printable(&what))
}
