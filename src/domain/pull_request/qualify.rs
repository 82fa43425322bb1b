//! Whether a pull request may be merged: by what it offers, and by what the forge says of it.

use jiff::{SignedDuration, Timestamp};

use super::evidence::{ImageBump, bumps};
use super::proposal::Proposal;
use super::status::AutoMerge;
use super::text::Merging;
use crate::domain::settings::Options;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{CheckState, MergeMethod, MergeQueue, MergeStatus, Mergeable};

pub const FAILED_CHECK: &str =
    "a check has failed; the pull request shows which to repair or run again";

/// Where no check is required, how long the slow ones get to appear.
const GRACE: SignedDuration = SignedDuration::from_secs(60);
/// After which checks that have not ended never will.
pub const CHECKS_DEADLINE: SignedDuration = SignedDuration::from_hours(24);
/// How soon to ask a forge again that has not made up its mind.
const SOON: SignedDuration = SignedDuration::from_secs(15);

/// Why a pull request is not merged in this pass.
#[derive(Clone)]
pub struct Wait {
    pub state: AutoMerge,
    pub warning: Option<Box<Problem>>,
}

pub enum Readiness {
    Ready(MergeMethod),
    Behind,
    Wait(Wait),
}

impl From<AutoMerge> for Wait {
    fn from(state: AutoMerge) -> Self {
        Self { state, warning: None }
    }
}

impl Wait {
    /// Time will not end it.
    pub fn lasting(state: fn(&str) -> AutoMerge, cause: &str, remedy: &str) -> Self {
        let warning = Problem::new(cause, remedy);
        Self { state: state(&format!("{cause}; {remedy}")), warning: Some(warning.into()) }
    }

    pub fn for_forge(now: Timestamp) -> Self {
        let state = AutoMerge::on("the forge does not count it as mergeable yet");
        AutoMerge { retry_at: now.checked_add(SOON).ok(), ..state }.into()
    }
}

/// What the settings say to these updates.
pub fn merging(options: &Options, proposal: &Proposal<'_>) -> Merging {
    if !options.auto_merges() {
        return Merging::Off;
    }
    let (kinds, all) = (options.merged_kinds(), bumps(&proposal.changes));
    let unlisted =
        all.iter().filter(|bump| !kinds.contains(&bump.kind)).max_by_key(|bump| bump.kind);
    let unlisted = unlisted.map(|ImageBump { kind, policy, .. }| {
        format!("`autoMerge` does not list `{kind}`, the kind of the update of `{policy}`; merge it by hand")
    });
    let unchecked = proposal.unchecked.first().map(|policy| {
        format!("the update of `{policy}` is unchecked, because the registry did not give its platforms; each pass asks again")
    });
    let repeated = proposal.repeated_policy().map(|policy| {
        format!("this version of `{policy}` was merged before, and may have been rolled back; merge or close it by hand")
    });
    let kept = proposal.kept_policy.map(|policy| {
        format!("the update of `{policy}` is kept through a failed lookup; it can merge once that error is gone")
    });
    let review = proposal.changes.iter().find_map(|change| change.review.clone());
    unlisted.or(unchecked).or(repeated).or(kept).or(review).map_or(Merging::Wanted, Merging::Barred)
}

/// What people and checks have against it. This much also takes it out of a queue.
pub fn objection(status: &MergeStatus) -> Option<Wait> {
    let reason = match status {
        MergeStatus { is_draft: true, .. } => "the pull request is a draft; mark it as ready",
        MergeStatus { changes_requested: true, .. } => {
            "a reviewer has requested changes; have them approve, or dismiss the review"
        }
        MergeStatus { checks: CheckState::Failed, .. } => FAILED_CHECK,
        _ => return None,
    };
    Some(AutoMerge::waiting(reason).into())
}

/// `made` is the time of the commit.
pub fn readiness(
    options: &Options,
    status: &MergeStatus,
    made: Timestamp,
    now: Timestamp,
) -> Readiness {
    let MergeStatus { checks, requires_checks, mergeable, methods, .. } = status;
    let is_stopped = status.is_draft || status.changes_requested;
    if *mergeable == Mergeable::Behind && !is_stopped {
        return Readiness::Behind;
    }
    let is_unguarded = !requires_checks && options.auto_merge_without_checks != Some(true);
    let awaits_checks =
        *checks == CheckState::Pending || (*checks == CheckState::None && *requires_checks);
    let ripe = made.saturating_add(GRACE).unwrap_or(Timestamp::MAX);
    let method = match options.merge_method {
        Some(wanted) => methods.iter().find(|method| **method == wanted),
        None => methods.first(),
    };
    Readiness::Wait(match (objection(status), checks, mergeable) {
        (Some(wait), ..) => wait,
        _ if awaits_checks && now.duration_since(made) > CHECKS_DEADLINE => Wait::lasting(
            AutoMerge::on,
            "its checks have not ended after a day",
            "start them, or merge it by hand; what a workflow's own token pushes starts no workflow",
        ),
        (_, CheckState::Pending, _) => AutoMerge::on("its checks are running").into(),
        _ if awaits_checks => AutoMerge::on("its checks have not started").into(),
        _ if !requires_checks && now < ripe => {
            let state =
                AutoMerge::on("its commit must be a minute old, in case more checks appear");
            AutoMerge { retry_at: Some(ripe), ..state }.into()
        }
        (_, CheckState::None, _) if is_unguarded => Wait::lasting(
            AutoMerge::waiting,
            "the commit has no checks, and `autoMergeWithoutChecks` is not set",
            "run a check on the bot's branches, set that key, or merge it by hand",
        ),
        (_, CheckState::Unreadable, _) if is_unguarded => Wait::lasting(
            AutoMerge::waiting,
            "the token may not read the checks, and the base branch requires none",
            "let it read Checks and Commit statuses, or require a check on the base branch",
        ),
        _ if status.queue == MergeQueue::Useless => Wait::lasting(
            AutoMerge::refused,
            "what a workflow's own token enqueues starts no checks, so it would block the queue",
            "give the bot a GitHub App or a personal access token, or enqueue it by hand",
        ),
        _ => match (method, mergeable) {
            (Some(method), Mergeable::Yes) => return Readiness::Ready(*method),
            (Some(_), Mergeable::No(reason)) => AutoMerge::waiting(reason).into(),
            (Some(_), Mergeable::Computing | Mergeable::Behind) => Wait::for_forge(now),
            (None, _) => Wait::lasting(
                AutoMerge::refused,
                "the base branch does not allow the method of merging",
                "remove or change `mergeMethod`, or allow that method in the repository's settings",
            ),
        },
    })
}
