//! The status page: what `page.html` needs besides the status itself. askama escapes every value.

mod badge;

use askama::Template;
use jiff::Timestamp;
use url::Url;

use badge::Badge;

use super::status::{JobStatus, Status};
use crate::domain::report::{AutomationReport, ReportedState, TargetReport};
use crate::domain::types::text::{count, printable, shorten};

const STYLE: &str = include_str!("page.css");
/// In a larger fleet, only the repositories with an error start unfolded.
const MAX_UNFOLDED: usize = 8;

#[derive(Template)]
#[template(path = "page.html", config = "src/serve/page/askama.toml")]
struct StatusPage<'a> {
    status: &'a Status,
    /// The failing ones come first.
    jobs: Vec<&'a JobStatus>,
    now: Timestamp,
}

pub fn render(status: &Status, now: Timestamp) -> String {
    let mut jobs: Vec<_> = status.repositories.iter().collect();
    jobs.sort_by_key(|job| !job.is_failing());
    StatusPage { status, jobs, now }.to_string()
}

impl StatusPage<'_> {
    fn totals(&self) -> String {
        let jobs = || self.jobs.iter();
        let served = jobs().filter(|job| job.discovered.is_none()).count();
        let pulls = jobs().filter_map(|job| Some(job.last.as_ref()?.open_pulls())).sum();
        format!(
            "{served} {} · {} · {} failing",
            if served == 1 { "repository" } else { "repositories" },
            count(pulls, "open pull request"),
            jobs().filter(|job| job.is_failing()).count(),
        )
    }

    fn is_unfolded(&self, job: &JobStatus) -> bool {
        self.jobs.len() <= MAX_UNFOLDED || job.is_failing()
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

fn current_last(targets: &[TargetReport]) -> Vec<&TargetReport> {
    let mut sorted = Vec::from_iter(targets);
    sorted.sort_by_key(|target| target.state == ReportedState::Current);
    sorted
}

fn wanted(target: &TargetReport) -> Option<&str> {
    let is_current = target.state == ReportedState::Current;
    target.wanted.as_deref().or(is_current.then_some(&target.value))
}

/// A value without its image's name, and with only the start of a digest.
fn brief(target: &TargetReport, value: &str) -> String {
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
            let page = render(&status, Timestamp::UNIX_EPOCH);
            page.split_once("<h2>").unwrap().1.split_once("</h2>").unwrap().0.to_owned()
        };
        assert_eq!(heading("javascript:alert(1)", "<b>"), "&#60;b&#62;");
        assert_eq!(
            heading("http://a.test/'?\"", "1"),
            r#"<a href="http://a.test/&#39;?%22">1</a>"#
        );
    }
}
