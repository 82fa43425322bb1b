//! Reads the checks of the pull requests that wait for a person, so that a failed one shows.

use jiff::{SignedDuration, Timestamp};

use super::context::RepoContext;
use crate::domain::pull_request::{BranchAction, BranchStatus, CHECKS_DEADLINE, OpenChecks};
use crate::domain::report::Report;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::CheckState;
use crate::domain::types::text::fingerprint;
use crate::sys::disk_cache::DiskCache;

/// How long after a commit its first check may still appear.
const START: SignedDuration = SignedDuration::from_mins(10);

/// `settled` has the commits whose checks need not be read again. A failure here fails no pass.
pub async fn note_checks(repo: &RepoContext<'_>, settled: &DiskCache, report: &mut Report) {
    let statuses = report.automations.iter_mut().filter_map(|own| own.branch_status.as_mut());
    for status in statuses.filter(|status| status.action == BranchAction::None) {
        if status.auto_merge.as_ref().is_none_or(|merge| !merge.is_due()) {
            status.checks = read(repo, settled, status).await.unwrap_or_else(|problem| {
                tracing::warn!(status.branch, problem.cause, "its checks are not known");
                Some(OpenChecks::Awaited)
            });
        }
    }
}

async fn read(
    repo: &RepoContext<'_>,
    settled: &DiskCache,
    status: &BranchStatus,
) -> Result<Option<OpenChecks>, Problem> {
    let (Some(forge), Some(pull), Some(tip)) =
        (repo.forge, &status.pull_request, repo.refs.branches.get(&status.branch))
    else {
        return Ok(None);
    };
    let key = fingerprint([&pull.url, tip], 32);
    if settled.get::<()>(&key).is_some() {
        return Ok(None);
    }
    let age = Timestamp::now().duration_since(repo.git.tip_commit(tip).await?.time);
    Ok(match forge.merge_status(pull.number, tip).await?.checks {
        CheckState::Failed => Some(OpenChecks::Failed),
        CheckState::Pending if age < CHECKS_DEADLINE => Some(OpenChecks::Awaited),
        _ if age < START => Some(OpenChecks::Awaited),
        _ => {
            settled.put(&key, &());
            None
        }
    })
}
