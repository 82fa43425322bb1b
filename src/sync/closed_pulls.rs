//! Reads a repository's finished pull requests, each once in an attempt.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures::future::join_all;

use super::context::RepoContext;
use crate::domain::pull_request::{BranchPulls, PlannedBase, branch_name, parts, record_of};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{LatestPulls, PullRequest};
use crate::domain::types::git::BRANCH_PREFIX;
use crate::forge::Forge;

const AT_ONCE: usize = 8;
/// What a default branch was most likely called, where no record says.
const USUAL_BASES: [&str; 2] = ["main", "master"];

impl RepoContext<'_> {
    /// Reads a branch's records. Finished pull requests are asked for only if no open one has one.
    pub async fn load_history(&self, pulls: &mut BranchPulls, branch: &str) -> Result<(), Problem> {
        if !pulls.has_open_record() {
            pulls.finished = self.finished(branch).await?;
        }
        pulls.read_records();
        Ok(())
    }

    /// Makes [`Self::load_history`] cheap for these branches, with one request if that can be done.
    pub async fn prefetch<'n>(&self, branches: impl IntoIterator<Item = &'n String>) {
        let Some(forge) = self.forge else { return };
        let mut branches: Vec<_> = branches.into_iter().collect();
        branches.retain(|branch| !self.cache.finished_pulls.lock().contains_key(*branch));
        if branches.len() > 1 {
            self.latest(forge).await.ok();
        }
        for chunk in branches.chunks(AT_ONCE) {
            let listings = join_all(chunk.iter().map(|branch| self.finished(branch))).await;
            if listings.iter().any(Result::is_err) {
                return;
            }
        }
    }

    /// The latest pull requests that this owner made for automations that the base does not have.
    pub async fn orphaned_pulls(
        &self,
        base: &PlannedBase<'_>,
    ) -> Result<Vec<BranchPulls>, Problem> {
        let Some(forge) = self.forge else { return Ok(Vec::new()) };
        self.latest(forge).await?;
        let present = BTreeSet::from_iter(base.plan.catalog.automations.iter().map(branch_name));
        let mut pulls = Vec::from_iter(self.known_pulls().filter(|pull| {
            pull.head.starts_with(BRANCH_PREFIX) && !present.contains(parts(&pull.head).0)
        }));
        pulls.sort_by_key(|pull| (&pull.head, Reverse(pull.number)));
        pulls.dedup_by_key(|pull| &pull.head);
        let names = self.former_bases().into_iter().chain([base.name.to_owned()]);
        let owners = BTreeSet::from_iter(names.map(|name| self.owner.fingerprint(&name)));
        pulls
            .retain(|pull| record_of(pull).is_ok_and(|record| !record.owners.is_disjoint(&owners)));
        Ok(pulls.into_iter().map(BranchPulls::of).collect())
    }

    /// The names that a base may have had before it was renamed. No branch has them.
    pub fn former_bases(&self) -> BTreeSet<String> {
        let noted = self.known_pulls().filter_map(|pull| {
            let record = record_of(pull).ok()?;
            record.base.filter(|base| record.owners.contains(&self.owner.fingerprint(base)))
        });
        let names = noted.chain(USUAL_BASES.map(str::to_owned));
        names.filter(|name| !self.refs.branches.contains_key(name)).collect()
    }

    async fn latest(&self, forge: &dyn Forge) -> Result<&LatestPulls, Problem> {
        let latest = self.cache.latest_pulls.get_or_init(|| forge.latest_pulls()).await;
        latest.as_ref().map_err(Problem::clone)
    }

    /// The bot's pull requests that are open, or among the latest if those have been asked for.
    fn known_pulls(&self) -> impl Iterator<Item = &PullRequest> {
        let latest = self.cache.latest_pulls.get().into_iter().flatten();
        let pulls = self.open.all.iter().chain(latest.flat_map(|latest| &latest.pulls));
        pulls.filter(|pull| self.open.is_bots(pull))
    }

    /// The bot's finished pull requests from this branch, newest first.
    async fn finished(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let Some(forge) = self.forge else { return Ok(Vec::new()) };
        if let Some(known) = self.cache.finished_pulls.lock().get(branch) {
            return known.clone();
        }
        let select = |pulls: &[PullRequest]| self.open.finished_among(pulls, branch);
        let listing = match self.cache.latest_pulls.get() {
            Some(Ok(LatestPulls { pulls, are_all: true })) => Ok(select(pulls)),
            _ => forge.finished_pulls(branch).await.map(|pulls| select(&pulls)),
        };
        self.cache.finished_pulls.lock().insert(branch.to_owned(), listing.clone());
        listing
    }
}
