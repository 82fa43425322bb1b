//! The record of a pass that found nothing to do. While all that the pass depended on stays the
//! same, its report stands for later passes. It lives in the cache, so losing it only costs time.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::inputs::{PassInputs, earlier};
use crate::domain::pull_request::BranchAction;
use crate::domain::report::{KeptReport, Report};
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::git::{BRANCH_PREFIX, Refs};
use crate::domain::types::image::Image;
use crate::domain::types::text::fingerprint;

/// Every repository gets a whole pass after this long, and up to twice as much more.
const SLOW_ROUND: SignedDuration = SignedDuration::from_hours(24);

/// What a sweep must know of a record before it asks the forge.
#[derive(Default, Serialize, Deserialize)]
pub struct IdleScope {
    /// The bases.
    pub branches: BTreeSet<String>,
    pub dashboard: Option<u64>,
    /// When it is the repository's turn in the slow round.
    pub turn: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct IdleRecord {
    pub scope: IdleScope,
    /// A hash of the settings and of the forge's activity, as they were before the pass.
    stamp: String,
    /// A hash of the refs that matter.
    refs: String,
    /// They were as the hash has them at this time, or later.
    pub refs_read: Timestamp,
    expires: Option<Timestamp>,
    /// It has a pull request whose checks were not read.
    pub lacks_checks: bool,
    pub answers: Vec<KeptAnswer>,
    pub report: KeptReport,
}

/// A record, read no further than its scope.
#[derive(Default, Deserialize)]
pub struct IdleHead {
    pub scope: IdleScope,
}

/// One of [`PassInputs::answers`].
#[derive(Serialize, Deserialize)]
pub struct KeptAnswer {
    host: String,
    path: String,
    index: Option<String>,
    pub tag: Option<String>,
    pub answer: String,
}

impl KeptAnswer {
    pub fn image(&self) -> Option<Image> {
        let index = self.index.as_deref().map(Url::parse).transpose().ok()?.map(Box::new);
        Some(Image { host: self.host.clone(), path: self.path.clone(), index })
    }
}

impl IdleRecord {
    /// `None` unless the pass left nothing undone. `began` is a time before `refs` were read.
    pub fn new(
        (stamp, began): (String, Timestamp),
        (refs, home): (&Refs, Option<&str>),
        inputs: PassInputs,
        report: &Report,
    ) -> Option<Self> {
        if inputs.is_incomplete || !is_idle(report) {
            return None;
        }
        let bases = report.targets.iter().filter_map(|target| target.base.as_deref());
        let bases = bases.chain(report.branch_statuses().map(|status| status.base.as_str()));
        let branches = bases.chain(home).map(str::to_owned).collect();
        let is_due = report.targets.iter().any(|target| {
            [&target.wanted, &target.waiting, &target.major, &target.major_waiting]
                .iter()
                .any(|value| value.is_some())
        });
        let has_work = is_due || refs.branches.keys().any(|name| name.starts_with(BRANCH_PREFIX));
        let answers =
            inputs.answers.into_iter().map(|((Image { host, path, index }, tag), answer)| {
                KeptAnswer { host, path, index: index.map(|url| url.to_string()), tag, answer }
            });
        let turn = began.checked_add(SLOW_ROUND.mul_f64(1.0 + 2.0 * fastrand::f64())).ok()?;
        Some(Self {
            refs: refs_hash(refs, &branches),
            scope: IdleScope { branches, dashboard: inputs.dashboard, turn },
            stamp,
            refs_read: began,
            lacks_checks: !inputs.reads_checks
                && report.branch_statuses().any(|status| status.pull_request.is_some()),
            expires: earlier(inputs.expires, inputs.reopens.filter(|_| has_work)),
            answers: answers.collect(),
            report: KeptReport::of(report),
        })
    }

    /// A clock that was set back may be before a freeze or a window again.
    pub fn holds(&self, stamp: &str, now: Timestamp) -> bool {
        self.stamp == stamp && self.refs_read <= now && self.expires.is_none_or(|end| now < end)
    }

    pub fn has_refs(&self, refs: &Refs) -> bool {
        self.refs == refs_hash(refs, &self.scope.branches)
    }
}

/// Whether nothing was written, nothing waits for checks or a merge, and each warning is one that the files cause.
fn is_idle(report: &Report) -> bool {
    let is_lasting =
        |one: &Diagnostic| !one.is_error() && one.file.is_some() && one.code != Code::PullLimit;
    report.diagnostics.iter().all(is_lasting)
        && report.branch_statuses().all(|status| {
            matches!(status.action, BranchAction::None | BranchAction::Hold)
                && status.checks.is_none()
                && status.auto_merge.as_ref().is_none_or(|merge| !merge.is_due())
        })
}

fn refs_hash(refs: &Refs, bases: &BTreeSet<String>) -> String {
    let matters = |name: &String| {
        name.starts_with(BRANCH_PREFIX)
            || bases.contains(name)
            || refs.default.as_ref() == Some(name)
    };
    let tips = refs.branches.iter().filter(|(name, _)| matters(name)).flat_map(<[_; 2]>::from);
    fingerprint(refs.default.iter().chain(tips).chain(refs.memory()), 32)
}
