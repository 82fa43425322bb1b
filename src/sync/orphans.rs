//! Closes the pull requests and deletes the branches of automations that are gone.
//! Only what bears this owner's hash is touched.

use std::collections::BTreeSet;

use super::context::RepoContext;
use super::execute::BranchWriter;
use super::outcome::{BranchOutcome, WriteError, git_failure};
use crate::domain::pull_request::{
    Branch, BranchAction, BranchPulls, BranchStatus, LiveAutomations, PullLink, StopReason,
    is_owned_by, record_of,
};
use crate::domain::report::AutomationReport;

/// Gives an outcome for each branch that this owner wrote for an automation that is not `live`.
pub async fn close_orphans(
    repo: &RepoContext<'_>,
    live: &LiveAutomations<'_>,
) -> Vec<BranchOutcome<'static>> {
    let mut outcomes = Vec::new();
    for (name, tip) in live.orphans(repo.refs) {
        let mut orphan =
            Orphan { repo, live, name, tip, status: BranchStatus::new("", name.clone()) };
        let failure = orphan.clear().await.err();
        if failure.is_some() || orphan.status.action != BranchAction::None {
            let report = AutomationReport::of_orphan(name);
            outcomes.push(BranchOutcome::new(report, orphan.status, Vec::new(), failure));
        }
    }
    outcomes
}

struct Orphan<'a> {
    repo: &'a RepoContext<'a>,
    live: &'a LiveAutomations<'a>,
    name: &'a str,
    tip: &'a str,
    status: BranchStatus,
}

impl Orphan<'_> {
    async fn clear(&mut self) -> Result<(), WriteError> {
        let pulls = self.repo.open.of_branch(self.name);
        let owners = pulls.open.as_ref().and_then(|open| Some(record_of(open).ok()?.owners));
        let owners = owners.unwrap_or_default();
        let found = match &pulls.open {
            _ if pulls.foreign.is_some() => None,
            Some(open) => self.owned(&owners, &open.base).await?,
            None if self.live.doubt(self.name).is_some() => None,
            None => self.left_over(&self.repo.pulls_of(self.name)?).await?,
        };
        let found = found.filter(|(_, branch)| pulls.open.is_some() || !branch.is_copy(self.name));
        let Some((base, branch)) = found else { return Ok(()) };
        let owner = self.owner_among(&owners, &base).unwrap_or_default();
        let open = pulls.open.as_ref().map(|open| (open, owner.as_str()));
        let decision = self.live.decide(self.name, &branch, open);
        self.status.describe(decision.action(pulls.open.is_some()), decision.text);
        self.status.pull_request = pulls.open.as_ref().map(PullLink::from);
        self.status.base.clone_from(&base);
        if let Some(StopReason::Hold(reason)) = decision.stop {
            self.status.reason = Some(reason);
        }
        BranchWriter::new(self.repo, self.name, &base, pulls.open).execute(&decision.actions).await
    }

    /// This owner's hash, if the record has it for the pull request's base, or for a name that no
    /// branch has. One that a person gave another base has neither.
    fn owner_among(&self, owners: &BTreeSet<String>, base: &String) -> Option<String> {
        let noted = |base: &String| {
            Some(self.repo.owner.fingerprint(base)).filter(|hash| owners.contains(hash))
        };
        noted(base).or_else(|| self.repo.former_bases().iter().find_map(noted))
    }

    /// The base and the branch of a pull request into `base`, if this owner is among its `owners`.
    async fn owned(
        &self,
        owners: &BTreeSet<String>,
        base: &String,
    ) -> Result<Option<(String, Branch)>, WriteError> {
        let tip = self.owner_among(owners, base).and_then(|_| self.repo.refs.branches.get(base));
        let Some(tip) = tip else { return Ok(None) };
        Ok(Some((base.clone(), self.repo.inspect(tip, self.tip).await?)))
    }

    /// A clean branch without a pull request: on plain git, or after a pass that died.
    async fn left_over(&self, pulls: &BranchPulls) -> Result<Option<(String, Branch)>, WriteError> {
        if pulls.newer.is_some() || pulls.ended_at(self.tip) {
            return Ok(None);
        }
        if let Some(last) = &pulls.last
            && let Some(found @ (_, Branch::Clean { .. })) =
                self.owned(&last.owners, &last.base).await?
        {
            return Ok(Some(found));
        }
        let tips = &self.repo.refs.branches;
        for (name, base) in self.live.bases.iter().filter_map(|&name| tips.get_key_value(name)) {
            let comparison = self.repo.git.compare(base, self.tip).await;
            let comparison = comparison.map_err(git_failure)?;
            let is_own = (self.repo.former_bases().iter().chain([name]))
                .any(|base| is_owned_by(&comparison, &self.repo.owner.fingerprint(base)));
            // A commit that names no branch may be on a person's copy.
            if let (true, clean @ Branch::Clean { made_for: Some(_), .. }) =
                (is_own, Branch::judge(self.tip, comparison))
            {
                return Ok(Some((name.clone(), clean)));
            }
        }
        Ok(None)
    }
}
