//! Reads what a branch and its pull requests are like, each once in an attempt.

use std::collections::BTreeSet;

use super::context::RepoContext;
use super::outcome::git_failure;
use crate::domain::catalog::Automation;
use crate::domain::gates::Purpose;
use crate::domain::plan::Offered;
use crate::domain::pull_request;
use crate::domain::pull_request::{Branch, ObservedBranch, PlannedBase, branch_name, new_values};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::git::Comparison;

impl RepoContext<'_> {
    pub async fn observe(
        &self,
        base: &PlannedBase<'_>,
        name: &str,
    ) -> Result<ObservedBranch, Diagnostic> {
        let (mut pulls, tip) = (self.pulls_of(name)?, self.refs.branches.get(name));
        pulls.previous.record.owners.insert(self.owner.fingerprint(base.name));
        let branch = match tip {
            None => Branch::Absent,
            Some(tip) if pulls.ended_at(tip) => Branch::Finished { tip: tip.clone() },
            Some(tip) if pulls.gave_up(tip) => {
                let (tip, changes, checked) = (tip.clone(), Vec::new(), BTreeSet::new());
                Branch::Clean { tip, changes, merged_tree: None, made_for: None, checked }
            }
            Some(tip) => self.inspect(base.commit, tip).await?,
        };
        Ok(ObservedBranch { name: name.to_owned(), pulls, branch })
    }

    /// Finds out what the commit `tip` adds to the commit `base`, and whether that is the bot's.
    pub async fn inspect(&self, base: &str, tip: &str) -> Result<Branch, Diagnostic> {
        let key = (base.to_owned(), tip.to_owned());
        if let Some(known) = self.cache.branches.lock().get(&key) {
            return Ok(known.clone());
        }
        let branch = self.compare(base, tip).await.map_err(git_failure)?;
        self.cache.branches.lock().insert(key, branch.clone());
        Ok(branch)
    }

    async fn compare(&self, base: &str, tip: &str) -> Result<Branch, Problem> {
        let mut branch = Branch::judge(tip, self.git.compare(base, tip).await?);
        if matches!(branch, Branch::Edited { .. }) {
            branch = Branch::judge(tip, self.git.compare_deeply(base, tip).await?);
        }
        // After a force-push the base lacks commits that it had when the bot built on it.
        if matches!(branch, Branch::Edited { .. })
            && let Some(parent) = pull_request::built_on(&self.git.tip_commit(tip).await?)
        {
            let comparison = self.git.compare(parent, tip).await?;
            branch = Branch::judge(tip, Comparison { merged_tree: None, ..comparison });
        }
        Ok(branch)
    }

    /// Whether the base has moved. Then a pull request that was not listed as open may be in it.
    pub async fn has_moved(&self, base: &PlannedBase<'_>) -> Result<bool, Diagnostic> {
        let refs = self.cache.later_refs.get_or_try_init(|| self.git.refs()).await;
        Ok(refs.map_err(git_failure)?.branches.get(base.name).is_none_or(|tip| tip != base.commit))
    }

    /// What these automations offer on `base`, with the receipts of what they offered in vain too.
    /// A failure here comes up again when the branch is observed.
    pub async fn offered(&self, base: &str, automations: &[Automation]) -> Offered {
        let mut offered = Offered { purpose: Purpose::Offer, ..Offered::default() };
        let is_active = |automation: &&Automation| !automation.suspended && !automation.broken;
        for automation in automations.iter().filter(is_active) {
            for (name, tip) in pull_request::branches(self.refs, &branch_name(automation)) {
                offered.receipts.append(&mut self.memory.receipts(name));
                if (self.forge.is_none() || self.open.of_branch(name).open.is_some())
                    && let Ok(branch) = self.inspect(base, tip).await
                    && !branch.is_copy(name)
                {
                    for (key, values) in new_values(branch.changes()) {
                        offered.values.entry(key).or_default().extend(values);
                    }
                }
            }
        }
        offered
    }
}
