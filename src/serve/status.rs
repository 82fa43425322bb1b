//! The server's state at one moment, as plain data. Its JSON form is part of the interface.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::state::{Last, ServerState};
use crate::domain::pull_request::{AutoMerge, BranchAction};
use crate::domain::report::{Report, WaitingUpdate};
use crate::domain::types::cron::Zone;
use crate::domain::types::diagnostic::Diagnostic;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: u32,
    pub dry_run: bool,
    /// Why the last reload was refused.
    pub settings_error: Option<Diagnostic>,
    pub repositories: Vec<JobStatus>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    pub name: String,
    pub url: String,
    /// Of an owner: how many repositories it picks.
    pub discovered: Option<usize>,
    pub schedule: String,
    #[serde(rename = "timeZone", serialize_with = "name_of")]
    pub zone: Zone,
    pub running: bool,
    #[serde(serialize_with = "optional_time")]
    pub next_pass: Option<Timestamp>,
    #[serde(serialize_with = "optional_time")]
    pub last_success: Option<Timestamp>,
    #[serde(flatten, serialize_with = "results")]
    pub last: Option<Arc<Last>>,
}

impl Status {
    pub fn of(state: &ServerState) -> Self {
        let jobs = state.jobs.iter().map(|(name, job)| {
            let repository = &job.repository;
            JobStatus {
                name: name.clone(),
                url: repository.url.clone(),
                discovered: repository
                    .discover
                    .as_ref()
                    .map(|discover| discover.count(&job.listing)),
                schedule: repository.timing.schedule().to_string(),
                zone: repository.timing.zone,
                running: state.scheduler.is_running(name),
                next_pass: state.scheduler.next_pass(name),
                last_success: job.last_success,
                last: job.last.clone(),
            }
        });
        let settings_error = state.refused_settings.clone();
        Self { version: 1, dry_run: state.dry_run, settings_error, repositories: jobs.collect() }
    }
}

impl JobStatus {
    pub fn waits(&self) -> &[WaitingUpdate] {
        self.last.as_ref().map_or(&[], |last| &last.report.waits)
    }

    /// Whether an update waits until someone mends something.
    pub fn is_stuck(&self) -> bool {
        self.waits().iter().any(|update| update.cause.is_trouble())
    }

    pub fn is_failing(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.report.has_errors())
    }
}

impl Last {
    pub fn seconds(&self) -> f64 {
        self.finished.duration_since(self.started).as_millis().max(0) as f64 / 1000.0
    }

    pub fn open_pulls(&self) -> usize {
        let open = self.report.branch_statuses().filter(|branch_status| {
            branch_status.action != BranchAction::Close
                && !branch_status.auto_merge.as_ref().is_some_and(AutoMerge::is_merged)
        });
        let numbers =
            open.filter_map(|branch_status| Some(branch_status.pull_request.as_ref()?.number));
        numbers.collect::<BTreeSet<_>>().len()
    }
}

fn rfc3339(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn optional_time<S: Serializer>(time: &Option<Timestamp>, out: S) -> Result<S::Ok, S::Error> {
    time.map(rfc3339).serialize(out)
}

fn name_of<S: Serializer>(zone: &Zone, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(zone)
}

/// Before the first pass the lists are there, and empty.
fn results<S: Serializer>(last: &Option<Arc<Last>>, out: S) -> Result<S::Ok, S::Error> {
    let empty = Report::empty();
    let report = last.as_ref().map_or(&empty, |last| &last.report);
    let pass = last.as_ref().map(|last| {
        serde_json::json!({
            "started": rfc3339(last.started),
            "finished": rfc3339(last.finished),
            "ok": !report.has_errors(),
        })
    });
    let mut fields = out.serialize_struct("Results", 5)?;
    fields.serialize_field("waiting", &report.waits)?;
    fields.serialize_field("lastPass", &pass)?;
    fields.serialize_field(
        "targets",
        &last.as_ref().map(|last| last.targets.unpack()).unwrap_or_default(),
    )?;
    fields.serialize_field("automations", &report.automations)?;
    fields.serialize_field("diagnostics", &report.diagnostics)?;
    fields.end()
}
