//! One of an automation's branches, with its pull requests. Without `split` there is one.

use std::collections::BTreeSet;

use super::context::RepoContext;
use super::execute::forge_failure;
use crate::domain::pull_request::{
    Branch, BranchPulls, BranchStatus, PlannedBase, PullLink, belongs, parts,
};
use crate::domain::types::diagnostic::Diagnostic;

pub struct ObservedBranch {
    pub name: String,
    pub pulls: BranchPulls,
    pub branch: Branch,
}

/// Those of them from which a pull request is open.
pub fn with_open_pulls<'a>(site: &RepoContext<'a>, main: &str) -> impl Iterator<Item = &'a String> {
    let pulls = site.open_pulls.iter().filter(|pull| !pull.from_fork);
    pulls.map(|pull| &pull.head).filter(move |head| belongs(head, main))
}

/// The report of a branch for which nothing has been done.
pub fn delivery(site: &RepoContext<'_>, base: &str, branch: &str) -> BranchStatus {
    let mut delivery = BranchStatus::new(base, branch.to_owned());
    delivery.part = parts(branch).1.map(str::to_owned);
    delivery.pull_request = BranchPulls::among(site, branch).open.as_ref().map(PullLink::from);
    delivery
}

impl ObservedBranch {
    /// `is_due` says that it may be given bumps.
    pub async fn observe(
        site: &RepoContext<'_>,
        base: &PlannedBase<'_>,
        name: &str,
        is_due: bool,
    ) -> Result<Self, Diagnostic> {
        let (mut pulls, tip) = (BranchPulls::among(site, name), site.refs.branches.get(name));
        if pulls.open.is_some() || tip.is_some() || is_due {
            pulls.load_history(site, name).await.map_err(forge_failure)?;
        }
        pulls.memory.record.sources.insert(site.source_for(base.name));
        let branch = match tip {
            None => Branch::Absent,
            Some(tip) if pulls.ended_at(tip) => Branch::Finished { tip: tip.clone() },
            Some(tip) if pulls.gave_up(tip) => {
                let (tip, changes, checked) = (tip.clone(), Vec::new(), BTreeSet::new());
                Branch::Clean { tip, changes, merged_tree: None, made_for: None, checked }
            }
            Some(tip) => site.inspect(base.commit, tip).await?,
        };
        Ok(Self { name: name.to_owned(), pulls, branch })
    }

    /// Whether a person, or a later release, keeps the bot from changing what it offers.
    pub fn is_frozen(&self, base: &str) -> bool {
        let BranchPulls { open, foreign, newer, memory, .. } = &self.pulls;
        let is_stopped = match self.branch {
            Branch::Edited { .. } => !memory.start_over,
            Branch::Absent => open.is_some(),
            Branch::Finished { .. } | Branch::Clean { .. } => false,
        };
        is_stopped
            || foreign.is_some()
            || newer.is_some()
            || open.iter().any(|one| one.base != base)
    }
}
