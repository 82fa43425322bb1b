//! The text of the dashboard: one issue with all that is held, declined, waiting or broken.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Report, ReportedState, WaitCause, WaitingUpdate};
use crate::domain::plan::Change;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::pull_request::{AppliedHold, code, sentence};
use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::fingerprint;

pub const DASHBOARD_TITLE: &str = "imagebump dashboard";
const STAMP: &str = "<!-- imagebump:dashboard ";
const FREE: &str = "<!-- imagebump:free ";
const CLOSING: &str = " -->";
/// With six sections, a body stays under GitHub's 65,536 characters.
const MAX_SECTION: usize = 10_000;
const INTRODUCTION: &str = "imagebump keeps this issue up to date, and closes it when nothing is left. If you close it, it \
    stays closed until there is news. Edits to its text are lost.";

/// A version that a person declined or reverted.
#[derive(Clone)]
pub struct DeclinedVersion {
    line: String,
}

impl DeclinedVersion {
    /// One without `holds` stays with the others of its `together` group, so it gets no box.
    pub fn new(change: &Change<'_>, holds: &[&AppliedHold], reason: &str) -> Self {
        let line = holds.iter().max_by_key(|held| held.hold.pull).map_or_else(
            || sentence(reason),
            |latest| {
                let ids = Vec::from_iter(holds.iter().map(|held| held.id())).join(" ");
                let name =
                    change.policy.map_or(&change.target.policy_name, |own| &own.image_as_written);
                let tag = Parts::of(change.target.part, &change.new).tag.unwrap_or(&change.new);
                let (verb, when) =
                    if latest.is_merged { ("reverted", "after") } else { ("declined", "in") };
                let pull = latest
                    .hold
                    .pull
                    .map(|number| format!(" {when} pull request {number}"))
                    .unwrap_or_default();
                format!("[ ] {FREE}{ids}{CLOSING} {} {} was {verb}{pull}", code(name), code(tag))
            },
        );
        Self { line }
    }
}

#[derive(Default)]
pub struct DashboardText {
    sections: String,
}

impl DashboardText {
    pub fn of(report: &Report) -> Self {
        let waiting = report.waiting(&Default::default(), Timestamp::UNIX_EPOCH);
        let with = |causes: &[WaitCause]| {
            BTreeSet::from_iter(
                waiting.iter().filter(|own| causes.contains(&own.cause)).map(update),
            )
        };
        let findings = |severity| {
            BTreeSet::from_iter(
                report
                    .diagnostics
                    .iter()
                    .filter(|own| own.code.severity() == severity)
                    .map(finding),
            )
        };
        let (mut held, mut newer) = (with(&[WaitCause::Hold]), BTreeSet::new());
        for target in &report.targets {
            let name = code(target.image.as_ref().unwrap_or(&target.policy));
            let beside_offer = target
                .waiting
                .as_ref()
                .zip(target.reason.as_ref())
                .filter(|_| target.state == ReportedState::Bump);
            held.extend(
                beside_offer
                    .map(|(value, why)| format!("{name} {}: {}", version(value), sentence(why))),
            );
            newer.extend(
                target
                    .newer
                    .iter()
                    .map(|tag| format!("{name} {}, for {}", code(tag), code(&target.policy))),
            );
        }
        let boxes = report.declined.iter().map(|own| own.line.clone());
        let sections = [
            ("Broken", "", &findings(Severity::Error) | &with(&[WaitCause::Lookup])),
            ("Waiting for a person", "", with(&[WaitCause::Branch, WaitCause::Merge])),
            ("Held", "", held),
            (
                "Declined",
                "Tick a box to have only that version offered again.\n\n",
                boxes.collect(),
            ),
            ("Warnings", "", findings(Severity::Warning)),
            ("Newer versions outside a range", "Widen the range to get one.\n\n", newer),
        ];
        Self {
            sections: sections
                .into_iter()
                .map(|(title, lead, lines)| section(title, lead, &lines))
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    pub fn body(&self) -> String {
        let sections = if self.is_empty() {
            "Nothing is held, declined, waiting or broken.\n\n"
        } else {
            &self.sections
        };
        format!("{INTRODUCTION}\n\n{sections}{}", self.stamp())
    }

    /// Whether it is what was last written to an issue, whatever people have made of the text.
    pub fn is_in(&self, body: &str) -> bool {
        body.contains(&self.stamp())
    }

    fn stamp(&self) -> String {
        format!("{STAMP}{}{CLOSING}", fingerprint([&self.sections], 16))
    }
}

pub fn is_dashboard(body: &str) -> bool {
    body.contains(STAMP)
}

/// The ids of the holds whose boxes are ticked.
pub fn ticked_holds(body: &str) -> BTreeSet<String> {
    let ticked =
        body.lines().filter(|line| matches!(line.trim_start().get(2..5), Some("[x]" | "[X]")));
    let ids = ticked.filter_map(|line| Some(line.split_once(FREE)?.1.split_once(CLOSING)?.0));
    ids.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

fn section(title: &str, lead: &str, lines: &BTreeSet<String>) -> String {
    let mut size = 0;
    let fits = |line: &String| {
        size += line.len();
        size <= MAX_SECTION
    };
    let mut shown = Vec::from_iter(lines.iter().map(|line| format!("- {line}\n")).take_while(fits));
    let more = lines.len() - shown.len();
    shown.extend((more > 0).then(|| format!("- and {more} more, which `imagebump plan` lists\n")));
    if lines.is_empty() {
        String::new()
    } else {
        format!("## {title}\n\n{lead}{}\n", shown.concat())
    }
}

fn version(value: &str) -> String {
    let tag = Parts::of(RefPart::Whole, value).tag;
    code(tag.unwrap_or(value))
}

fn update(WaitingUpdate { image, wanted, reason, url, file, .. }: &WaitingUpdate) -> String {
    let wanted = wanted.as_ref().map(|value| format!(" {}", version(value))).unwrap_or_default();
    let url = url
        .as_ref()
        .and_then(|url| url::Url::parse(url).ok())
        .map(|url| format!(" (<{url}>)"))
        .unwrap_or_default();
    format!(
        "{}{wanted} in {}: {}{url}",
        code(image),
        code(file),
        sentence(reason.as_deref().unwrap_or_default())
    )
}

fn finding(diagnostic: &Diagnostic) -> String {
    let place = diagnostic.place().map(|place| format!("{}: ", code(&place))).unwrap_or_default();
    format!(
        "{place}{}; {}",
        sentence(&diagnostic.problem.cause),
        sentence(&diagnostic.problem.remedy)
    )
}
