//! Prometheus metrics. Counters are kept here; gauges are read off the status at each scrape.

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::state::Last;
use super::status::{JobStatus, Status};
use crate::domain::pull_request::BranchAction;
use crate::domain::report::{ReportedState, json_name};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Severity;

type Labels = Vec<(&'static str, String)>;

type Counters = Family<Labels, Counter>;

const RESULTS: [&str; 2] = ["ok", "error"];

pub struct Metrics {
    passes: Counters,
    actions: Counters,
    webhooks: Counters,
    reloads: Counters,
    durations: Histogram,
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}

fn result_label(is_ok: bool) -> &'static str {
    RESULTS[usize::from(!is_ok)]
}

impl Metrics {
    pub fn new() -> Self {
        let (passes, actions, webhooks, reloads) = Default::default();
        let durations = Histogram::new(exponential_buckets(0.25, 2.0, 12));
        Self { passes, actions, webhooks, reloads, durations }
    }

    pub fn count_pass(&self, job: &str, last: &Last) {
        // Both series start together, so that a first error is an increase.
        let own = result_label(!last.report.has_errors());
        for result in RESULTS {
            let series = labels([("repository", job), ("result", result)]);
            self.passes.get_or_create(&series).inc_by((result == own).into());
        }
        self.durations.observe(last.seconds());
        for branch_status in last
            .report
            .branch_statuses()
            .filter(|branch_status| branch_status.action != BranchAction::None)
        {
            self.actions
                .get_or_create(&labels([("action", &json_name(branch_status.action))]))
                .inc();
        }
    }

    pub fn forget(&self, job: &str) {
        for result in RESULTS {
            self.passes.remove(&labels([("repository", job), ("result", result)]));
        }
    }

    pub fn count_webhook(&self, sender: &str, outcome: &str) {
        self.webhooks.get_or_create(&labels([("sender", sender), ("outcome", outcome)])).inc();
    }

    pub fn count_reload(&self, is_ok: bool) {
        self.reloads.get_or_create(&labels([("result", result_label(is_ok))])).inc();
    }

    pub fn encode(&self, status: &Status) -> String {
        let mut registry = Registry::with_prefix("imagebump");
        for (name, help, counters) in [
            ("passes", "Finished passes", &self.passes),
            ("actions", "What passes did for automations", &self.actions),
            ("webhooks", "Webhooks received", &self.webhooks),
            ("reloads", "Reloads of the settings", &self.reloads),
        ] {
            registry.register(name, help, counters.clone());
        }
        let help = "From the start of a pass to its end for one repository";
        registry.register("pass_duration_seconds", help, self.durations.clone());
        gauges(&mut registry, status);
        let mut text = String::new();
        // A string takes every write.
        let _ = encode(&mut text, &registry);
        text
    }
}

fn gauges(registry: &mut Registry, status: &Status) {
    let mut gauge = |name: &str, help: &str| {
        let family = Family::<Labels, Gauge>::default();
        registry.register(name, help, family.clone());
        move |labels: Labels, value: i64| {
            family.get_or_create(&labels).set(value);
        }
    };
    let version = labels([("version", env!("CARGO_PKG_VERSION"))]);
    gauge("build_info", "The version, as a label")(version, 1);
    let is_valid = status.settings_error.is_none().into();
    gauge("settings_valid", "0 while the last reload stands refused")(Labels::new(), is_valid);
    let running = gauge("pass_running", "1 during a pass");
    let passed = gauge("last_pass_timestamp_seconds", "When the last pass ended");
    let succeeded =
        gauge("last_success_timestamp_seconds", "When the last pass without an error ended, or 0");
    let pulls = gauge("open_pull_requests", "The bot's open pull requests");
    let values = gauge("values", "Managed values");
    let waiting = gauge("waiting_updates", "Updates that are not in the base branch yet");
    let oldest = gauge("oldest_wait_timestamp_seconds", "When the longest of those waits began");
    let diagnostics = gauge("diagnostics", "Diagnostics of the last pass");
    for JobStatus { name, last, last_success, running: is_running, .. } in &status.repositories {
        let own = || labels([("repository", name)]);
        running(own(), (*is_running).into());
        let Some(last) = last else { continue };
        passed(own(), last.finished.as_second());
        succeeded(own(), last_success.map_or(0, |time| time.as_second()));
        pulls(own(), last.open_pulls() as i64);
        for state in ReportedState::ALL {
            let count = last.targets.count(state);
            values(labels([("repository", name), ("state", &json_name(state))]), count as i64);
        }
        for (cause, updates) in grouped(&last.report.waits, |update| update.cause) {
            let own = || labels([("repository", name), ("cause", &json_name(cause))]);
            waiting(own(), updates.len() as i64);
            oldest(
                own(),
                updates.iter().map(|update| update.since.as_second()).min().unwrap_or_default(),
            );
        }
        for severity in [Severity::Error, Severity::Warning] {
            let count = severity.count_in(&last.report.diagnostics) as i64;
            diagnostics(labels([("repository", name), ("severity", severity.as_str())]), count);
        }
    }
}
