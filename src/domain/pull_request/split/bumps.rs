//! An automation's bumps, and the branches on which `split` wants them.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{branch_for, branch_for_policy};
use crate::domain::catalog::Automation;
use crate::domain::plan::{Change, HeldBump, TargetState};
use crate::domain::policy::{BumpKind, Parts};
use crate::domain::pull_request::base::PlannedBase;
use crate::domain::pull_request::branch::branch_name;
use crate::domain::settings::Split;
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::UnknownReason;

/// An automation, and what is due for it.
pub struct AutomationBumps<'b, 'a> {
    pub base: &'b PlannedBase<'a>,
    /// The automation's index in the plan's catalog.
    pub index: AutomationId,
    pub automation: &'a Automation,
    /// The name of the automation's own branch.
    pub main: String,
    pub split: Split,
    pub due: Vec<Change<'a>>,
    /// The branch for each policy that has a bump.
    pub branch_for_policy: BTreeMap<&'a str, String>,
}

impl<'b, 'a> AutomationBumps<'b, 'a> {
    pub fn new(base: &'b PlannedBase<'a>, index: AutomationId) -> Self {
        let (automation, due) =
            (&base.plan.catalog.automations[index], base.plan.changes_of(index));
        let (main, split) = (branch_name(automation), automation.options.split.unwrap_or_default());
        let branch_for_policy = branch_for_policy(&main, split, &due);
        Self { base, index, automation, main, split, due, branch_for_policy }
    }

    /// The name of the base as the report gives it.
    pub fn base_name(&self) -> &str {
        self.automation.base.as_deref().unwrap_or(self.base.name)
    }

    /// Whether a pause keeps nothing from happening.
    pub fn has_nothing_to_do(&self) -> bool {
        !(self.automation.suspended || self.automation.broken)
            && self.base.plan.waiting_of(self.index).is_empty()
            && self.due.is_empty()
    }

    /// The images whose lookup has failed: all on the automation's own branch, whichever others
    /// there are, and elsewhere those whose policy the branch has.
    pub fn failed(&self, branch: &str, owned: &BTreeSet<&str>) -> BTreeSet<&'a str> {
        let plan = self.base.plan;
        let failed = plan.targets_of(self.index).filter(|(target, state)| {
            matches!(
                state,
                TargetState::Unknown(UnknownReason::PolicyFailed | UnknownReason::GateFailed)
            ) && (branch == self.main || owned.contains(target.policy_name.as_str()))
        });
        failed.filter_map(|(target, _)| Some(&*plan.policy_of(target)?.image_as_written)).collect()
    }

    /// The bumps that gates hold, of those that belong on this branch or whose policy it has.
    pub fn gated(&self, branch: &str, owned: &BTreeSet<&str>) -> Vec<HeldBump<'a>> {
        let branch_for = |HeldBump { target, policy, wanted, .. }: &HeldBump<'_>| {
            let [old, new] =
                [target.value.text(), *wanted].map(|value| Parts::of(target.part, value));
            let kind = match old.tag.zip(new.tag).filter(|(from, to)| from != to) {
                Some(_) if old.downgrades_to(&new, &policy.policy) => BumpKind::Downgrade,
                Some((from, to)) => BumpKind::between(from, to, Some(&policy.policy)),
                None => BumpKind::Digest,
            };
            branch_for(&self.main, self.split, Some(&policy.image), kind)
        };
        // Of those that the kinds of change make, one that is alone lists them all.
        let is_alone = !(self.split.is_none() || self.split.by_image)
            && self.branch_for_policy.values().all(|due| due == branch);
        let mut held = self.base.plan.waiting_of(self.index);
        held.retain(|bump| {
            is_alone
                || owned.contains(bump.target.policy_name.as_str())
                || branch_for(bump) == branch
        });
        held
    }
}
