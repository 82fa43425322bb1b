//! The automations, policies and targets of one base.

use std::collections::BTreeMap;
use std::sync::Arc;

use typed_index_collections::TiVec;

use super::automations::Automations;
use super::policies::ResolvedPolicy;
use super::value::{OwnerObject, ValueKey, ValueSpan, WriteRules};
use crate::domain::gates::Promotion;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::settings::UpdateRule;
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::id::{AutomationId, PolicyId, TargetId};
use crate::domain::types::reason::{HoldReason, UnknownReason};

#[derive(Debug, Default)]
pub struct Catalog {
    /// A gate is set for an automation that is not found, so no base may be updated.
    pub has_lost_gates: bool,
    /// `follow` is on.
    pub is_following: bool,
    /// The branch that was read; `None` for a folder.
    pub base: Option<String>,
    pub automations: Automations,
    pub policies: TiVec<PolicyId, ResolvedPolicy>,
    /// Every ImagePolicy of every scope, used or not, whole or broken.
    pub definitions: Vec<Definition>,
    /// In file order.
    pub targets: TiVec<TargetId, Target>,
    /// By the automation that has `promoteFrom`.
    pub promotions: BTreeMap<AutomationId, Promotion>,
    /// Files that may hold more targets, but could not be read.
    pub unread: Vec<String>,
    /// Files that do not parse, and would only matter if a branch had updates in them.
    pub unparsed: Vec<String>,
    /// The settings' rules that are in force.
    pub rules: Vec<UpdateRule>,
    /// Files that ask for a target in a way that its finder cannot make out.
    pub unresolved: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// Findings that change no result, which only `check` reports.
    pub lints: Vec<Diagnostic>,
    pub budget: Budget,
}

/// An ImagePolicy as one scope has it.
#[derive(Debug)]
pub struct Definition {
    /// `None` if nothing sets one, so that it matches any.
    pub namespace: Option<String>,
    pub name: String,
    pub location: Location,
    /// Such as ``cluster `clusters/prod` ``.
    pub scope: String,
    /// The policy, or what is wrong with it.
    pub policy: Result<PolicyId, Vec<Diagnostic>>,
}

/// A value that a policy manages.
#[derive(Debug)]
pub struct Target {
    pub id: TargetId,
    pub location: Location,
    pub value: ValueSpan,
    pub key: ValueKey,
    pub part: RefPart,
    pub write: WriteRules,
    pub owner: OwnerObject,
    /// The name of the finder that found it.
    pub finder: &'static str,
    /// `NS/NAME`.
    pub policy_name: String,
    pub policy: Option<PolicyId>,
    /// Indexes into the catalog's definitions: those that count for this value.
    pub definitions: Vec<usize>,
    /// The most specific comes first.
    pub automations: Vec<AutomationId>,
    /// Set whenever `policy` is not.
    pub skip_reason: Option<SkipReason>,
    /// The diagnostic that led to `skip_reason`, if a single one did.
    pub skip_cause: Option<Arc<Diagnostic>>,
    /// The position among the catalog's rules of the one whose `ignore` counts.
    pub ignore_rule: Option<usize>,
}

impl Target {
    /// The parts of an image reference that the value has.
    pub fn parts(&self) -> Parts<'_> {
        Parts::of(self.part, self.value.text())
    }
}

/// Why no value is chosen for a target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkipReason {
    /// The repository says that it stays.
    Held(HoldReason),
    /// Something failed, so it may well be due.
    Unknown(UnknownReason),
}

impl Catalog {
    /// Whether a target stands for the major update of a value that another has too.
    pub fn is_major(&self, target: &Target) -> bool {
        target.automations.iter().any(|&id| self.automations[id].is_for_majors())
    }

    /// Whether reports name an automation even if it has nothing to do. `follow` makes some in advance.
    pub fn is_listed(&self, id: AutomationId) -> bool {
        let automation = &self.automations[id];
        let is_used = || self.targets.iter().any(|target| target.automations.contains(&id));
        self.automations.len() == 1
            || automation.definition.is_some()
            || (!automation.is_for_majors() && is_used())
    }

    /// Leaves every value unknown if the budget has run out.
    pub fn refuse_past_budget(&mut self) {
        let Some(error) = self.budget.refusal() else { return };
        self.diagnostics = vec![error];
        self.lints.clear();
        for target in &mut self.targets {
            target.skip_reason = Some(SkipReason::Unknown(UnknownReason::PastBudget));
            target.skip_cause = None;
        }
    }
}
