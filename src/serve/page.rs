//! The status page.

use jiff::Timestamp;

use super::html::{Html, document, element, leaf, link, prose, text};
use super::state::Last;
use super::status::{JobStatus, Status};
use crate::domain::pull_request::BranchAction;
use crate::domain::report::{AutomationReport, ReportedState, TargetReport, json_name};
use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::{count, shorten};

const HEAD: &str = concat!(
    r#"<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">"#,
    r#"<title>imagebump</title><link rel="icon" href="data:,">"#
);
/// In a larger fleet, only the repositories with an error start unfolded.
const MAX_UNFOLDED: usize = 8;

pub fn render(status: &Status, now: Timestamp) -> String {
    let mut jobs: Vec<_> = status.repositories.iter().collect();
    jobs.sort_by_key(|job| !is_failing(job));
    let served = jobs.iter().filter(|job| job.discovered.is_none()).count();
    let pulls: usize =
        jobs.iter().filter_map(|job| job.last.as_ref()).map(|l| l.open_pulls()).sum();
    let totals = format!(
        "{served} {} · {} · {} failing · ",
        if served == 1 { "repository" } else { "repositories" },
        count(pulls, "open pull request"),
        jobs.iter().filter(|job| is_failing(job)).count(),
    );
    let json = leaf(r#"a href="status.json""#, "JSON");
    let header = element("header", [leaf("h1", "imagebump"), element("p", [text(&totals), json])]);
    let dry_run = status
        .dry_run
        .then(|| leaf(r#"p class="notice""#, "This is a dry run: nothing is written."));
    let refused = status.settings_error.as_ref().map(|error| {
        let lead =
            leaf("p", "The last reload was refused, so the settings from before still apply.");
        element(r#"div class="notice""#, [lead, diagnostics(std::slice::from_ref(error))])
    });
    let sections = jobs.iter().map(|job| section(job, jobs.len() <= MAX_UNFOLDED, now));
    let main = element("main", dry_run.into_iter().chain(refused).chain(sections));
    document(HEAD, include_str!("page.css"), [header, main].into_iter().collect())
}

fn is_failing(job: &JobStatus) -> bool {
    job.last.as_ref().is_some_and(|last| last.report.has_errors())
}

#[derive(Clone, Copy)]
enum Tone {
    Good,
    Busy,
    Wary,
    Bad,
}

fn badge(tone: Tone, label: &str) -> Html {
    let open = match tone {
        Tone::Good => r#"span class="badge good""#,
        Tone::Busy => r#"span class="badge busy""#,
        Tone::Wary => r#"span class="badge wary""#,
        Tone::Bad => r#"span class="badge bad""#,
    };
    leaf(open, label)
}

fn section(job: &JobStatus, is_unfolded: bool, now: Timestamp) -> Html {
    let health = match &job.last {
        None => badge(Tone::Busy, "starting"),
        Some(_) if is_failing(job) => badge(Tone::Bad, "failing"),
        Some(_) => badge(Tone::Good, "ok"),
    };
    let when = |time: Timestamp| format!("{} ({})", job.zone.show(time), distance(time, now));
    let last = job.last.as_ref().map_or_else(|| "none yet".to_owned(), |last| when(last.finished));
    let next = match job.next_pass {
        _ if job.running => "running now".to_owned(),
        next => next.map_or_else(|| "none".to_owned(), when),
    };
    let facts = [
        text(&format!("Last pass {last} · Next {next} · ")),
        leaf("code", &job.schedule),
        text(&job.discovered.map(|found| format!(" · {found} discovered")).unwrap_or_default()),
    ];
    let title = element("h2", [link(&job.url, &job.name)]);
    let summary = element("summary", [title, health, element("p", facts)]);
    let open = if is_unfolded || is_failing(job) { "details open" } else { "details" };
    element(open, [summary, job.last.as_deref().map(results).unwrap_or_default()])
}

fn distance(time: Timestamp, now: Timestamp) -> String {
    let length = match time.duration_since(now).as_secs().unsigned_abs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    if time <= now { format!("{length} ago") } else { format!("in {length}") }
}

fn results(Last { report, .. }: &Last) -> Html {
    let mut targets: Vec<_> = report.targets.iter().collect();
    targets.sort_by_key(|target| target.state == ReportedState::Current);
    let automations = report.automations.iter().map(automation);
    [
        diagnostics(&report.diagnostics),
        table(["Automation", "Path", "Pull request", "Last action"], automations),
        table(["Image", "Current", "Wanted", "State", "Where"], targets.into_iter().map(target)),
    ]
    .into_iter()
    .collect()
}

fn table<const N: usize>(heads: [&str; N], rows: impl ExactSizeIterator<Item = [Html; N]>) -> Html {
    if rows.len() == 0 {
        return Html::default();
    }
    let head = element("thead", [element("tr", heads.map(|head| leaf("th", head)))]);
    let rows = rows.map(|cells| element("tr", cells.map(|cell| element("td", [cell]))));
    element(r#"div class="scroll""#, [element("table", [head, element("tbody", rows)])])
}

fn with_reason(badge: Html, reason: Option<&str>) -> Html {
    [badge].into_iter().chain(reason.map(|reason| element("small", [prose(reason)]))).collect()
}

fn automation(automation: &AutomationReport) -> [Html; 4] {
    let delivery = automation.delivery.as_ref();
    let pull = delivery.and_then(|delivery| {
        let pull = delivery.pull_request.as_ref()?;
        let title = delivery.title.as_deref().unwrap_or_default();
        Some(link(&pull.url, format!("#{} {title}", pull.number).trim_end()))
    });
    let action = delivery.map(|delivery| {
        let tone = match delivery.action {
            BranchAction::Fail => Tone::Bad,
            BranchAction::Hold => Tone::Wary,
            BranchAction::None => Tone::Good,
            _ => Tone::Busy,
        };
        let merging = delivery.auto_merge.as_ref().and_then(|state| state.reason.as_deref());
        with_reason(
            badge(tone, &json_name(delivery.action)),
            delivery.reason.as_deref().or(merging),
        )
    });
    let path = leaf("code", &automation.path);
    [text(&automation.name), path, pull.unwrap_or_default(), action.unwrap_or_default()]
}

fn target(target: &TargetReport) -> [Html; 5] {
    let state = match target.state {
        ReportedState::Current => badge(Tone::Good, "current"),
        ReportedState::Bump if target.unchecked => badge(Tone::Wary, "behind, unchecked"),
        ReportedState::Bump => badge(Tone::Busy, "behind"),
        ReportedState::Held => badge(Tone::Wary, "held"),
        ReportedState::Unknown => badge(Tone::Bad, "unknown"),
    };
    let image = target.image.as_deref();
    let value = |value: &str| leaf("code", &brief(value, image));
    let name = [text(image.unwrap_or("unresolved")), leaf("small", &target.policy)];
    let is_current = target.state == ReportedState::Current;
    let wanted = target.wanted.as_ref().or(is_current.then_some(&target.value));
    [
        name.into_iter().collect(),
        value(&target.value),
        wanted.map(|wanted| value(wanted)).unwrap_or_default(),
        with_reason(state, target.reason.as_deref()),
        leaf("code", &format!("{}:{}", target.file, target.line)),
    ]
}

/// A value without its image's name, and with only the start of a digest.
fn brief(value: &str, image: Option<&str>) -> String {
    let tag = image.and_then(|image| value.strip_prefix(image)?.strip_prefix([':', '@']));
    match tag.unwrap_or(value).split_once("sha256:") {
        Some((before, digest)) => format!("{before}sha256:{}", shorten(digest, 13)),
        None => tag.unwrap_or(value).to_owned(),
    }
}

fn diagnostics(all: &[Diagnostic]) -> Html {
    let item = |diagnostic: &Diagnostic| {
        let Diagnostic { code, problem, .. } = diagnostic;
        let tone = match code.severity() {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Wary,
            Severity::Note => Tone::Busy,
        };
        let label = format!("{}: {}", code.severity().as_str(), code.as_str());
        let place = diagnostic.place().map(|place| leaf("code", &place)).unwrap_or_default();
        let cause = prose(&format!(" {}", problem.cause));
        element(
            "li",
            [
                badge(tone, &label),
                text(" "),
                place,
                cause,
                element("small", [prose(&problem.remedy)]),
            ],
        )
    };
    if all.is_empty() { Html::default() } else { element("ul", all.iter().map(item)) }
}
