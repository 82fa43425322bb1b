//! The updates that are due and not yet in the base branch: why each waits, and since when.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Report, ReportedState, TargetReport};
use crate::domain::pull_request::{BranchAction, BranchStatus, FAILED_CHECK, OpenChecks};
use crate::domain::types::diagnostic::Code;
use crate::domain::types::text::fingerprint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitCause {
    /// It is not known whether there is an update.
    Lookup,
    /// A person has edited its branch, or something else keeps the bot from writing that.
    Branch,
    /// A check has failed, or `autoMerge` cannot merge it.
    Merge,
    /// A gate, a window or a freeze.
    Hold,
    Declined,
    /// Its pull request is open.
    Review,
}

#[derive(Clone, Serialize)]
pub struct WaitingUpdate {
    #[serde(skip)]
    pub key: String,
    pub base: Option<String>,
    pub file: String,
    pub line: usize,
    pub image: String,
    pub wanted: Option<String>,
    pub cause: WaitCause,
    pub reason: Option<String>,
    /// The address of its pull request.
    pub url: Option<String>,
    #[serde(serialize_with = "whole_seconds")]
    pub since: Timestamp,
}

fn whole_seconds<S: serde::Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&format_args!("{time:.0}"))
}

/// When each wait began, in Unix seconds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitStarts(BTreeMap<String, i64>);

impl WaitCause {
    pub const ALL: [Self; 6] =
        [Self::Lookup, Self::Branch, Self::Merge, Self::Hold, Self::Declined, Self::Review];

    /// Whether the wait goes on until someone mends something.
    pub fn is_trouble(self) -> bool {
        self < Self::Hold
    }
}

impl Report {
    /// A wait that `starts` does not have begins `now`. It lasts while the value in Git stays,
    /// whatever becomes due meanwhile.
    pub fn waiting(&self, starts: &WaitStarts, now: Timestamp) -> Vec<WaitingUpdate> {
        let (mut by_place, mut by_name) = (HashMap::new(), HashMap::new());
        for automation in &self.automations {
            let Some(status) = &automation.branch_status else { continue };
            by_name.entry((status.base.as_str(), automation.name.as_str())).or_insert(status);
            for change in &automation.changes {
                by_place.insert(
                    (status.base.as_str(), change.file.as_str(), change.line, change.new.as_str()),
                    status,
                );
            }
        }
        let waiting = |(target, is_major): (&TargetReport, bool)| {
            let base = target.base.as_deref().unwrap_or_default();
            let (state, wanted, reason) = match (is_major, &target.major, &target.major_waiting) {
                (false, ..) => (target.state, target.wanted.clone(), &target.reason),
                (true, Some(major), _) => (ReportedState::Bump, Some(major.clone()), &None),
                (true, None, waiting) => {
                    (ReportedState::Held, waiting.clone(), &target.major_reason)
                }
            };
            let status = by_place.get(&(
                base,
                &*target.file,
                target.line,
                wanted.as_deref().unwrap_or_default(),
            ));
            let status = status
                .or_else(|| {
                    by_name.get(&(base, target.automation.as_deref().filter(|_| !is_major)?))
                })
                .copied();
            let status = status.filter(|_| state == ReportedState::Bump);
            let (cause, reason) = match state {
                ReportedState::Unknown => (WaitCause::Lookup, reason.clone()),
                ReportedState::Held
                    if wanted.is_some() && target.is_declined[usize::from(is_major)] =>
                {
                    (WaitCause::Declined, reason.clone())
                }
                ReportedState::Held if wanted.is_some() => (WaitCause::Hold, reason.clone()),
                ReportedState::Bump => status.map_or(Some((WaitCause::Review, None)), cause_on)?,
                ReportedState::Held | ReportedState::Current => return None,
            };
            // A routine update does not end the wait for a major one.
            let key = file_key(target)
                + &fingerprint(
                    [target.policy.as_str(), if is_major { "" } else { &target.value }],
                    FILE_KEY,
                );
            let since = starts.0.get(&key).and_then(|second| Timestamp::from_second(*second).ok());
            Some(WaitingUpdate {
                since: since.map_or(now, |since| since.min(now)),
                key,
                base: target.base.clone(),
                file: target.file.clone(),
                line: target.line,
                image: target.image.clone().unwrap_or_else(|| target.policy.clone()),
                wanted,
                cause,
                reason,
                url: status.and_then(|status| Some(status.pull_request.as_ref()?.url.clone())),
            })
        };
        self.targets
            .iter()
            .flat_map(|target| [(target, false), (target, true)])
            .filter_map(waiting)
            .collect()
    }

    /// Gives a test of whether the pass could not read the file of the wait with some key.
    pub fn missed(&self) -> impl Fn(&str) -> bool + use<> {
        let is_complete =
            !self.diagnostics.iter().any(|own| own.is_error() || own.code == Code::SkippedFile);
        let files =
            HashSet::<_>::from_iter(self.targets.iter().filter(|_| !is_complete).map(file_key));
        move |key| !is_complete && key.get(..FILE_KEY).is_some_and(|file| !files.contains(file))
    }

    /// Whether the pass failed before it had read any value, so that it says nothing of them.
    pub fn is_blank(&self) -> bool {
        self.targets.is_empty() && self.has_errors()
    }
}

/// The digits at the start of a wait's key, which stand for its file.
const FILE_KEY: usize = 12;

fn file_key(target: &TargetReport) -> String {
    fingerprint([target.base.as_deref().unwrap_or_default(), &target.file], FILE_KEY)
}

fn cause_on(status: &BranchStatus) -> Option<(WaitCause, Option<String>)> {
    Some(match (status.action, &status.auto_merge) {
        (BranchAction::Merge, Some(merge)) if merge.is_merged() => return None,
        (BranchAction::Hold, _) if status.pull_request.is_none() => {
            (WaitCause::Hold, status.reason.clone())
        }
        (BranchAction::Hold, _) => (WaitCause::Branch, status.reason.clone()),
        (BranchAction::Fail, _) => {
            (WaitCause::Branch, Some("its branch or pull request cannot be written".to_owned()))
        }
        (_, Some(merge)) if merge.is_due() && !merge.is_on() => {
            (WaitCause::Merge, merge.reason.clone())
        }
        _ if status.checks == Some(OpenChecks::Failed) => {
            (WaitCause::Merge, Some(FAILED_CHECK.to_owned()))
        }
        _ => (WaitCause::Review, None),
    })
}

impl WaitStarts {
    /// Those of a report, and those of these that its pass could not see.
    pub fn after(&self, report: &Report) -> Self {
        let missed = report.missed();
        let kept = self.0.clone().into_iter().filter(|(key, _)| missed(key));
        Self(
            kept.chain(
                report.waits.iter().map(|update| (update.key.clone(), update.since.as_second())),
            )
            .collect(),
        )
    }
}
