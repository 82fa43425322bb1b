//! From a catalog and the registries' answers to what each target should hold. No I/O.

mod choices;
mod chosen_tag;
mod deployed;
mod edits;
mod excluded;
mod majors;
mod moving_tag;
mod new_values;
mod offered;
mod platforms;
mod search;
mod selection;
mod target_group;
mod times;
mod together;
mod watched;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use typed_index_collections::{TiVec, ti_vec};

use choices::PlanResult;
pub use choices::{Choices, active, learn_forms, pay};
pub use chosen_tag::ChosenTag;
pub use deployed::{DeployedValues, PromotionSources};
use edits::{EditResult, VerifiedEdits};
pub use offered::{Offered, focus};
pub use platforms::{exclude_other_platforms, platform_questions};
pub use selection::Selection;
pub use times::MissingBuildTimes;

use crate::domain::catalog::{Catalog, ResolvedPolicy, Target};
use crate::domain::gates::GateFindings;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::id::{AutomationId, PolicyId, TargetId};
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::types::tree::Tree;

#[derive(Clone, Debug, PartialEq)]
pub enum TargetState {
    Bump {
        new: String,
        downgrade: bool,
    },
    Current,
    /// It stays on purpose.
    Held(HoldReason),
    /// Something failed. This is never "up to date".
    Unknown(UnknownReason),
}

/// What is to become of one target.
#[derive(Clone, Debug)]
pub struct PlannedTarget {
    pub state: TargetState,
    pub selection: Selection,
    pub gates: GateResult,
}

impl From<TargetState> for PlannedTarget {
    fn from(state: TargetState) -> Self {
        Self { state, selection: Selection::default(), gates: GateResult::default() }
    }
}

pub struct Plan {
    pub catalog: Catalog,
    planned: TiVec<TargetId, PlannedTarget>,
    /// For a target that is unknown, the error that made it so.
    failures: BTreeMap<TargetId, Diagnostic>,
    /// What each policy chose, and from which tags.
    chosen: BTreeMap<PolicyId, ChosenTag>,
    /// For each of its automations, why its window is closed.
    closed: TiVec<AutomationId, Option<String>>,
    /// A `freeze` is on for one of them.
    pub is_frozen: bool,
    /// The files in which an edit failed verification.
    unverified: Vec<String>,
    verified: VerifiedEdits,
    /// For each of its automations, the positions of its targets.
    covered: TiVec<AutomationId, Vec<TargetId>>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A new value for a target.
#[derive(Clone, Debug)]
pub struct Change<'a> {
    pub target: &'a Target,
    /// `None` only for a bump that is kept while its policy cannot be read.
    pub policy: Option<&'a ResolvedPolicy>,
    pub new: String,
    pub downgrade: bool,
    pub selection: Selection,
    /// The registry would not answer the platform check.
    pub unchecked: bool,
    /// Why a person must merge it. Plain text, which stays the same from pass to pass.
    pub review: Option<String>,
    pub findings: GateFindings,
    /// Says that this bump passed the gates, so that a later pass need not ask again.
    pub receipt: Option<String>,
    /// Changes with the same number move together or not at all.
    pub together: Option<usize>,
}

/// What the gates say about a target.
#[derive(Clone, Debug, Default)]
pub struct GateResult {
    /// The value that the policy wants, and why it is not offered.
    pub wait: Option<(String, String)>,
    /// What ends that wait, if time does not.
    remedy: Option<&'static str>,
    /// What the gates found for the bump that is offered.
    pub passed: Vec<String>,
    findings: GateFindings,
    pub unchecked: bool,
    pub review: Option<String>,
    receipt: Option<String>,
    /// A pull request has this very bump.
    is_offered: bool,
    together: Option<usize>,
}

/// A bump that a gate holds. An older candidate may be offered meanwhile.
#[derive(Clone, Copy, Debug)]
pub struct HeldBump<'a> {
    pub target: &'a Target,
    pub policy: &'a ResolvedPolicy,
    pub wanted: &'a str,
    /// Plain text, which stays the same from pass to pass.
    pub reason: &'a str,
    /// What ends the hold, if time does not.
    pub remedy: Option<&'a str>,
}

impl Change<'_> {
    pub fn old(&self) -> &str {
        self.target.value.text()
    }

    /// The new value as the file will have it.
    pub fn stored(&self) -> String {
        self.target.value.stored(&self.new)
    }
}

impl Plan {
    /// Tries every edit, so that a bump in a plan is one that can be written.
    pub fn new(mut catalog: Catalog, tree: &Tree, outcome: PlanResult) -> Self {
        let PlanResult { targets: planned, mut diagnostics, failures, chosen } = outcome;
        diagnostics.append(&mut catalog.diagnostics);
        let mut covered: TiVec<AutomationId, _> = ti_vec![Vec::new(); catalog.automations.len()];
        for (at, target) in catalog.targets.iter_enumerated() {
            target.automations.iter().for_each(|&automation| covered[automation].push(at));
        }
        let mut plan = Self {
            catalog,
            covered,
            planned,
            failures,
            chosen,
            closed: TiVec::new(),
            is_frozen: false,
            unverified: Vec::new(),
            verified: VerifiedEdits::default(),
            diagnostics,
        };
        let EditResult { refused, verified } = edits::try_edits(tree, &plan.all_changes());
        plan.verified = verified;
        let refusal = |target: &Target| {
            refused.get(&(target.location.file.clone(), target.policy_name.clone()))
        };
        let is_refused = |target: &Target| refusal(target).is_some();
        let changes = plan.all_changes().into_iter().filter(|change| is_refused(change.target));
        let failed_sets: BTreeSet<_> = changes.filter_map(|change| change.together).collect();
        for (target, planned) in plan.catalog.targets.iter().zip(&mut plan.planned) {
            let reason = match (&planned.state, planned.gates.together) {
                (TargetState::Bump { .. }, _) if is_refused(target) => {
                    UnknownReason::UnverifiedEdit
                }
                (TargetState::Bump { .. }, Some(group)) if failed_sets.contains(&group) => {
                    UnknownReason::UnverifiedPartnerEdit
                }
                _ => continue,
            };
            *planned = TargetState::Unknown(reason).into();
            plan.failures.extend(refusal(target).map(|error| (target.id, error.clone())));
        }
        (plan.unverified, diagnostics) =
            refused.into_iter().map(|((file, _), error)| (file, error)).unzip();
        plan.diagnostics.append(&mut diagnostics);
        plan
    }

    /// Leaves every value unknown if the budget has run out.
    pub fn refuse_past_budget(&mut self) {
        if let Some(error) = self.catalog.budget.refusal() {
            self.planned.fill(TargetState::Unknown(UnknownReason::PastBudget).into());
            self.failures.clear();
            self.diagnostics = vec![error];
        }
    }

    /// Holds a bump that a person has declined or reverted.
    pub fn hold_declined(&mut self, target: TargetId, reason: String) {
        let PlannedTarget { state, gates, .. } = &mut self.planned[target];
        if let TargetState::Bump { new, .. } = state {
            *gates = GateResult { wait: Some((new.clone(), reason)), ..GateResult::default() };
            *state = TargetState::Held(HoldReason::Declined);
        }
    }

    /// The files that could not be read, or not be edited as planned.
    pub fn uneditable_files(&self) -> impl Iterator<Item = &str> {
        self.catalog.unread.iter().chain(&self.unverified).map(String::as_str)
    }

    pub fn targets(&self) -> impl Iterator<Item = (&Target, &TargetState)> {
        self.catalog.targets.iter().map(|target| (target, &self.planned[target.id].state))
    }

    /// The targets that an automation covers.
    pub fn targets_of(
        &self,
        automation: AutomationId,
    ) -> impl Iterator<Item = (&Target, &TargetState)> {
        self.covered[automation]
            .iter()
            .map(|&at| (&self.catalog.targets[at], &self.planned[at].state))
    }

    pub fn planned(&self, target: TargetId) -> &PlannedTarget {
        &self.planned[target]
    }

    pub fn waiting_of<'a>(&'a self, automation: AutomationId) -> Vec<HeldBump<'a>> {
        let waiting = |(target, gate_result): (&'a Target, &'a GateResult)| {
            let (wanted, reason) = gate_result.wait.as_ref()?;
            let remedy = gate_result.remedy;
            Some(HeldBump { target, policy: self.policy_of(target)?, wanted, reason, remedy })
        };
        let own = self.covered[automation].iter();
        own.map(|&at| (&self.catalog.targets[at], &self.planned[at].gates))
            .filter_map(waiting)
            .collect()
    }

    pub fn policy_of(&self, target: &Target) -> Option<&ResolvedPolicy> {
        self.catalog.policies.get(target.policy?)
    }

    /// Majors that stand beside a routine update are left out.
    pub fn all_changes(&self) -> Vec<Change<'_>> {
        let catalog = &self.catalog;
        self.bumps(self.planned.keys().filter(|&id| !catalog.is_major(&catalog.targets[id])))
    }

    pub fn changes_of(&self, automation: AutomationId) -> Vec<Change<'_>> {
        let own = &self.catalog.automations[automation];
        if own.suspended || self.closed(automation).is_some() {
            Vec::new()
        } else {
            self.bumps(self.covered[automation].iter().copied())
        }
    }

    fn bumps(&self, among: impl Iterator<Item = TargetId>) -> Vec<Change<'_>> {
        let change = |id: TargetId| {
            let (target, PlannedTarget { state, selection, gates }) =
                (&self.catalog.targets[id], &self.planned[id]);
            let TargetState::Bump { new, downgrade } = state else { return None };
            Some(Change {
                target,
                policy: self.policy_of(target),
                new: new.clone(),
                downgrade: *downgrade,
                selection: selection.clone(),
                unchecked: gates.unchecked,
                review: gates.review.clone(),
                findings: gates.findings.clone(),
                receipt: gates.receipt.clone(),
                together: gates.together,
            })
        };
        among.filter_map(change).collect()
    }
}
