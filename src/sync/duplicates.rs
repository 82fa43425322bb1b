//! Closes the duplicates that a forge may make when two runs open one pull request at the same moment.

use super::context::RepoContext;
use super::execute::amended;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{PullRequest, PullRequestUpdate};
use crate::domain::types::git::BRANCH_PREFIX;

/// The newest stays, since that is the one from which a branch's holds are read. The others offer
/// nothing when they are closed, so they decline nothing.
pub async fn close_duplicates(repo: &RepoContext<'_>) {
    let Some(forge) = repo.forge.filter(|_| !repo.dry_run) else { return };
    let is_own =
        |pull: &&PullRequest| pull.head.starts_with(BRANCH_PREFIX) && repo.open.is_bots(pull);
    let own = repo.open.all.iter().filter(is_own);
    for same in grouped(own, |pull| (pull.head.as_str(), pull.base.as_str())).into_values() {
        let newest = same.iter().map(|pull| pull.number).max().unwrap_or_default();
        for pull in same.into_iter().filter(|pull| pull.number < newest) {
            let emptied = amended(&pull.body, |record| {
                record.offered.clear();
                record.paused = false;
            });
            let Some(body) = emptied else { continue };
            let body = format!("Closed as a duplicate of pull request {newest}.\n\n{body}");
            let change = PullRequestUpdate { title: None, body, close: true };
            let _writing = super::shutdown::writing().await;
            // The other run may be closing it too. If it stays open, the next pass tries again.
            match forge.update(pull.number, &change).await.map_err(Problem::from) {
                Ok(_) => tracing::info!(url = pull.url, "closed a duplicate pull request"),
                Err(problem) => {
                    tracing::info!(url = pull.url, problem.cause, "a duplicate stays open")
                }
            }
        }
    }
}
