//! The status page: what `page.html` needs besides the status itself. askama escapes every value.

mod badge;
mod filter;

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use jiff::Timestamp;
use url::Url;

use badge::Badge;
use filter::PageFilter;

use super::packed::PackedTargets;
use super::status::{JobStatus, Status};
use crate::domain::report::{
    AutomationReport, ReportedState, TargetReport, WaitCause, WaitingUpdate, json_name,
};
use crate::domain::types::text::{count, printable, shorten};

const STYLE: &str = include_str!("page.css");
/// In a larger fleet, only the repositories with an error start unfolded.
const MAX_UNFOLDED: usize = 8;
/// Of repositories, and of the rows of one table. More would make the page slow.
const MAX_SHOWN: usize = 100;

#[derive(Template)]
#[template(path = "page.html", config = "src/serve/page/askama.toml")]
struct StatusPage<'a> {
    status: &'a Status,
    filter: PageFilter,
    /// Those that fit the filter. The failing ones come first, and then the stuck ones.
    jobs: Vec<&'a JobStatus>,
    now: Timestamp,
}

pub fn render(status: &Status, query: &str, now: Timestamp) -> String {
    let filter = PageFilter::of(query);
    let mut jobs = Vec::from_iter(status.repositories.iter().filter(|job| filter.has_job(job)));
    jobs.sort_by_cached_key(|job| (!job.is_failing(), !job.is_stuck()));
    StatusPage { status, filter, jobs, now }.to_string()
}

impl StatusPage<'_> {
    fn states(&self) -> Vec<String> {
        ["failing", "stuck"]
            .map(str::to_owned)
            .into_iter()
            .chain(WaitCause::ALL.map(json_name))
            .collect()
    }

    /// Trouble comes first, and then the longest wait.
    fn waits<'j>(&self, job: &'j JobStatus) -> Vec<&'j WaitingUpdate> {
        let mut all =
            Vec::from_iter(job.waits().iter().filter(|update| self.filter.has_wait(update)));
        all.sort_by_key(|update| (!update.cause.is_trouble(), update.since));
        all
    }

    fn targets(&self, targets: &PackedTargets) -> Vec<TargetReport> {
        let mut sorted = targets.unpack();
        sorted.retain(|target| {
            self.filter.has_image(target.image.as_ref().unwrap_or(&target.policy))
        });
        sorted.sort_by_key(|target| target.state == ReportedState::Current);
        sorted
    }

    /// For the images that were searched for, the repositories that have each version.
    fn versions(&self) -> Vec<(&str, &str, String)> {
        let mut all = BTreeMap::<_, BTreeSet<_>>::new();
        for job in self.jobs.iter().filter(|_| !self.filter.image.is_empty()) {
            let versions = job.last.iter().flat_map(|last| last.targets.versions());
            for version in versions.filter(|(image, _)| self.filter.has_image(image)) {
                all.entry(version).or_default().insert(job.name.as_str());
            }
        }
        let names = |all: BTreeSet<&str>| {
            let more = all.len().saturating_sub(MAX_UNFOLDED);
            Vec::from_iter(all.into_iter().take(MAX_UNFOLDED)).join(", ")
                + &if more > 0 { format!(" and {more} more") } else { String::new() }
        };
        all.into_iter().map(|((image, version), all)| (image, version, names(all))).collect()
    }

    fn totals(&self) -> String {
        let jobs = || self.status.repositories.iter();
        let served = jobs().filter(|job| job.discovered.is_none()).count();
        let pulls = jobs().filter_map(|job| Some(job.last.as_ref()?.open_pulls())).sum();
        format!(
            "{served} {} · {} · {} failing · {} stuck",
            if served == 1 { "repository" } else { "repositories" },
            count(pulls, "open pull request"),
            jobs().filter(|job| job.is_failing()).count(),
            jobs().filter(|job| job.is_stuck()).count(),
        )
    }

    fn is_unfolded(&self, job: &JobStatus) -> bool {
        self.jobs.len() <= MAX_UNFOLDED || job.is_failing() || job.is_stuck()
    }

    fn last_pass(&self, job: &JobStatus) -> String {
        job.last.as_ref().map_or("none yet".to_owned(), |last| self.when(job, last.finished))
    }

    fn next_pass(&self, job: &JobStatus) -> String {
        match job.next_pass {
            _ if job.running => "running now".to_owned(),
            next => next.map_or("none".to_owned(), |time| self.when(job, time)),
        }
    }

    fn when(&self, job: &JobStatus, time: Timestamp) -> String {
        let length = match time.duration_since(self.now).as_secs().unsigned_abs() {
            seconds @ ..120 => format!("{seconds} s"),
            seconds @ ..7200 => format!("{} min", seconds / 60),
            seconds @ ..172_800 => format!("{} h", seconds / 3600),
            seconds => format!("{} days", seconds / 86_400),
        };
        let distance =
            if time <= self.now { format!("{length} ago") } else { format!("in {length}") };
        format!("{} ({distance})", job.zone.show(time))
    }
}

/// Only an HTTP address becomes a link.
fn web_url(address: &str) -> Option<Url> {
    Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The address and the label of an automation's pull request.
fn pull_request(automation: &AutomationReport) -> Option<(&str, String)> {
    let branch = automation.branch_status.as_ref()?;
    let (pull, title) =
        (branch.pull_request.as_ref()?, branch.title.as_deref().unwrap_or_default());
    Some((&pull.url, format!("#{} {title}", pull.number).trim_end().to_owned()))
}

fn wanted(target: &TargetReport) -> Option<&str> {
    let is_current = target.state == ReportedState::Current;
    target.wanted.as_deref().or(is_current.then_some(&target.value))
}

/// A value without its image's name, and with only the start of a digest.
pub fn brief(target: &TargetReport, value: &str) -> String {
    let image = target.image.as_deref();
    let tag = image.and_then(|image| value.strip_prefix(image)?.strip_prefix([':', '@']));
    match tag.unwrap_or(value).split_once("sha256:") {
        Some((before, digest)) => format!("{before}sha256:{}", shorten(digest, 13)),
        None => tag.unwrap_or(value).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_http_address_becomes_a_link_and_both_parts_are_escaped() {
        let heading = |url: &str, name: &str| {
            let job = JobStatus {
                name: name.to_owned(),
                url: url.to_owned(),
                discovered: None,
                schedule: String::new(),
                zone: Default::default(),
                running: false,
                next_pass: None,
                last_success: None,
                last: None,
            };
            let status = Status {
                version: 1,
                dry_run: false,
                settings_error: None,
                repositories: vec![job],
            };
            let page = render(&status, "", Timestamp::UNIX_EPOCH);
            page.split_once("<h2>").unwrap().1.split_once("</h2>").unwrap().0.to_owned()
        };
        assert_eq!(heading("javascript:alert(1)", "<b>"), "&#60;b&#62;");
        assert_eq!(
            heading("http://a.test/'?\"", "1"),
            r#"<a href="http://a.test/&#39;?%22">1</a>"#
        );
    }
}
