//! A repository's finished pull requests and its branches, each asked for once in an attempt.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::future::join_all;
use tokio::sync::OnceCell;

use super::context::RepoContext;
use super::execute::git_failure;
use crate::domain::catalog::Automation;
use crate::domain::gates::Purpose;
use crate::domain::plan::Offered;
use crate::domain::pull_request;
use crate::domain::pull_request::{
    Branch, BranchPulls, PlannedBase, is_from, is_own, new_values, record_of,
};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::forge::{LatestPulls, PullRequest, PullState};
use crate::domain::types::git::{BRANCH_PREFIX, ObjectId, Refs};
use crate::forge::Forge;

const AT_ONCE: usize = 8;
/// What a default branch was most likely called, where no record says.
const USUAL_BASES: [&str; 2] = ["main", "master"];

type Listing = Result<Vec<PullRequest>, Problem>;

#[derive(Default)]
pub struct ClosedPullCache {
    by_branch: Mutex<BTreeMap<String, Listing>>,
    /// Of all branches.
    latest: OnceCell<Result<LatestPulls, Problem>>,
    /// By the base's commit and the branch's.
    branches: Mutex<BTreeMap<(ObjectId, ObjectId), Branch>>,
    /// As they were some time after the open pull requests were listed.
    later_refs: OnceCell<Refs>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ClosedPullCache {
    fn known(&self) -> MutexGuard<'_, BTreeMap<String, Listing>> {
        locked(&self.by_branch)
    }
}

impl RepoContext<'_> {
    pub(super) async fn inspect(&self, base: &str, tip: &str) -> Result<Branch, Diagnostic> {
        let key = (base.to_owned(), tip.to_owned());
        if let Some(known) = locked(&self.closed_pulls.branches).get(&key) {
            return Ok(known.clone());
        }
        let branch = Branch::inspect(self.store, base, tip).await.map_err(git_failure)?;
        locked(&self.closed_pulls.branches).insert(key, branch.clone());
        Ok(branch)
    }

    /// If it has, a pull request that is no longer listed as open may have been merged into it.
    pub(super) async fn has_moved(&self, base: &PlannedBase<'_>) -> Result<bool, Diagnostic> {
        let refs = self.closed_pulls.later_refs.get_or_try_init(|| self.store.refs()).await;
        Ok(refs.map_err(git_failure)?.branches.get(base.name).is_none_or(|tip| tip != base.commit))
    }

    async fn latest(&self, forge: &dyn Forge) -> Result<&LatestPulls, Problem> {
        let latest = self.closed_pulls.latest.get_or_init(|| forge.latest_pulls()).await;
        latest.as_ref().map_err(Problem::clone)
    }

    /// The bot's own that are open, or among the latest if those have been asked for.
    fn known_pulls(&self) -> impl Iterator<Item = &PullRequest> {
        let latest =
            self.closed_pulls.latest.get().into_iter().flatten().flat_map(|all| &all.pulls);
        self.open_pulls.iter().chain(latest).filter(|pull| !pull.from_fork && is_own(self, pull))
    }

    /// The latest pull requests that this site has made for automations that the base no longer has.
    pub(super) async fn orphans(
        &self,
        base: &PlannedBase<'_>,
    ) -> Result<Vec<BranchPulls>, Problem> {
        let Some(forge) = self.forge else { return Ok(Vec::new()) };
        self.latest(forge).await?;
        let present =
            BTreeSet::from_iter(base.plan.catalog.automations.iter().map(pull_request::name));
        let mut all = Vec::from_iter(self.known_pulls().filter(|pull| {
            pull.head.starts_with(BRANCH_PREFIX)
                && !present.contains(pull_request::parts(&pull.head).0)
        }));
        all.sort_by_key(|pull| (&pull.head, Reverse(pull.number)));
        all.dedup_by_key(|pull| &pull.head);
        let names = self.former_bases().into_iter().chain([base.name.to_owned()]);
        let sources = BTreeSet::from_iter(names.map(|name| self.source_for(&name)));
        all.retain(|pull| record_of(pull).is_ok_and(|own| !own.sources.is_disjoint(&sources)));
        Ok(all.into_iter().map(BranchPulls::of).collect())
    }

    /// The names that a base may have had before it was renamed: no branch has them now.
    pub(super) fn former_bases(&self) -> BTreeSet<String> {
        let noted = self.known_pulls().filter_map(|pull| {
            let record = record_of(pull).ok()?;
            record.base.filter(|base| record.sources.contains(&self.source_for(base)))
        });
        let all = noted.chain(USUAL_BASES.map(str::to_owned));
        all.filter(|name| !self.refs.branches.contains_key(name)).collect()
    }

    /// The bot's own from this branch, newest first.
    pub async fn finished(&self, branch: &str) -> Listing {
        let Some(forge) = self.forge else { return Ok(Vec::new()) };
        let known = self.closed_pulls.known().get(branch).cloned();
        if let Some(known) = known {
            return known;
        }
        let counts = |pull: &&PullRequest| {
            is_from(pull, branch) && pull.state != PullState::Open && is_own(self, pull)
        };
        let sifted = |all: &[PullRequest]| {
            let mut own: Vec<_> = all.iter().filter(counts).cloned().collect();
            own.sort_by_key(|pull| Reverse(pull.number));
            own
        };
        let listing = match self.closed_pulls.latest.get() {
            Some(Ok(LatestPulls { pulls, are_all: true })) => Ok(sifted(pulls)),
            _ => forge.finished_pulls(branch).await.map(|all| sifted(&all)),
        };
        self.closed_pulls.known().insert(branch.to_owned(), listing.clone());
        listing
    }

    /// Makes [`Self::finished`] cheap for these branches, with one request if that can be done.
    pub(super) async fn prefetch<'n>(&self, branches: impl IntoIterator<Item = &'n String>) {
        let Some(forge) = self.forge else { return };
        let mut branches: Vec<_> = branches.into_iter().collect();
        branches.retain(|branch| !self.closed_pulls.known().contains_key(*branch));
        if branches.len() > 1 {
            self.latest(forge).await.ok();
        }
        for some in branches.chunks(AT_ONCE) {
            let listings = join_all(some.iter().map(|branch| self.finished(branch))).await;
            if listings.iter().any(Result::is_err) {
                return;
            }
        }
    }

    /// What these automations offer on `base`, with the receipts of what they offered in vain too.
    /// A failure here comes up again when the branch is observed.
    pub async fn offered(&self, base: &str, automations: &[Automation]) -> Offered {
        let mut offered = Offered { purpose: Purpose::Offer, ..Offered::default() };
        for automation in automations.iter().filter(|one| !one.suspended && !one.broken) {
            for (name, tip) in pull_request::branches(self.refs, &pull_request::name(automation)) {
                let mut pulls = BranchPulls::among(self, name);
                if self.forge.is_none() {
                    let top = self.store.top(tip).await;
                    offered
                        .receipts
                        .extend(top.iter().flat_map(|top| pull_request::receipts(&top.message)));
                } else if pulls.load_history(self, name).await.is_ok() {
                    offered.receipts.append(&mut pulls.memory.record.checked);
                }
                if (self.forge.is_none() || pulls.open.is_some())
                    && let Ok(branch) = self.inspect(base, tip).await
                    && !branch.is_copy(name)
                {
                    for (address, values) in new_values(branch.changes()) {
                        offered.values.entry(address).or_default().extend(values);
                    }
                }
            }
        }
        offered
    }
}
