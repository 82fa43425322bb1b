//! Whether an open pull request, as it stands, has just the updates that may be merged.

use std::collections::BTreeSet;

use super::base::PlannedBase;
use super::branch::Branch;
use super::keep::broken_file::kept;
use super::keep::failed_lookup::new_values;
use super::observed::ObservedBranch;
use super::proposal::Proposal;
use super::qualify::{Wait, merging};
use super::status::AutoMerge;
use super::text::Merging;
use crate::domain::catalog::{Automation, Target};
use crate::domain::gates::Purpose;
use crate::domain::gates::receipt::is_among;
use crate::domain::plan::Offered;
use crate::domain::types::id::AutomationId;

/// A branch with an open pull request, under one plan of its base.
#[derive(Clone, Copy)]
pub struct MergeCandidate<'a> {
    pub base: &'a PlannedBase<'a>,
    /// The automation's index in the plan's catalog.
    pub index: AutomationId,
    pub observed: &'a ObservedBranch,
}

impl<'a> MergeCandidate<'a> {
    pub fn automation(&self) -> &'a Automation {
        &self.base.plan.catalog.automations[self.index]
    }

    /// Tells all that can be told without a request.
    pub fn may_qualify(&self) -> bool {
        let (Self { base, observed, .. }, options) = (self, &self.automation().options);
        options.auto_merges()
            && base.pause(self.index).is_none()
            && matches!(observed.branch, Branch::Clean { merged_tree: Some(_), .. })
            && !observed.is_frozen(base.name)
            && !observed.pulls.previous.start_over
            && self.with_proposal(|proposal, is_on_branch| {
                !is_on_branch || merging(options, proposal) == Merging::Wanted
            })
    }

    /// What to plan again before a merge: the branch's own values and no others.
    pub fn offered(&self, receipts: BTreeSet<String>) -> Offered {
        let values = new_values(self.observed.branch.changes());
        Offered { purpose: Purpose::Merge, receipts, values }
    }

    /// Under a plan of [`Self::offered`], hands the updates to `accept` if each passes every gate
    /// and has the digest that the checks ran for.
    pub fn recheck<T>(&self, accept: impl FnOnce(&Proposal<'_>) -> T) -> Result<T, Wait> {
        let ObservedBranch { branch, pulls, .. } = self.observed;
        let off = |reason: &str| Err(Wait::from(AutoMerge::off(reason)));
        self.with_proposal(|proposal, is_on_branch| {
            let is_checked = proposal.changes.iter().all(|change| {
                change.receipt.as_ref().is_some_and(|receipt| is_among(receipt, branch.checked()))
            });
            let held = self.base.plan.waiting_of(self.index).first().map(|bump| bump.reason);
            match merging(&self.automation().options, proposal) {
                _ if proposal.uncertain => {
                    Err(AutoMerge::waiting("a lookup or a file has failed").into())
                }
                _ if !is_on_branch => {
                    off(held.unwrap_or("its updates are no longer those that are due"))
                }
                _ if proposal.has_new_bump(pulls) => {
                    off("its text does not list all its updates yet")
                }
                Merging::Barred(reason) => off(&reason),
                _ if !is_checked => {
                    off("an image is not known to have the digest that was checked")
                }
                _ => Ok(accept(proposal)),
            }
        })
    }

    /// Calls `work` with what the branch would be given for the policies that it has updates of,
    /// and with whether that is what it has.
    fn with_proposal<T>(&self, work: impl FnOnce(&Proposal<'_>, bool) -> T) -> T {
        let Self { base, index, observed: ObservedBranch { branch, pulls, .. } } = *self;
        let values = new_values(branch.changes());
        let targets = base.plan.targets_of(index).map(|(target, _)| target);
        let moved = Vec::from_iter(targets.filter(|target| values.contains_key(&target.key)));
        let owned = moved.iter().map(|target| target.policy_name.as_str()).collect();
        let kept = kept(base, self.automation(), branch.changes());
        let proposal = Proposal::new(base, index, &owned, branch, pulls, &kept);
        let has = |target: &Target, value: &str| {
            values.get(&target.key).is_some_and(|all| all.contains(&target.value.stored(value)))
        };
        let due = BTreeSet::from_iter(proposal.changes.iter().map(|change| &change.target.key));
        let is_on_branch = !due.is_empty()
            && proposal.changes.iter().all(|change| has(change.target, &change.new))
            && (moved.iter())
                .all(|target| due.contains(&target.key) || has(target, target.value.text()));
        work(&proposal, is_on_branch)
    }
}
