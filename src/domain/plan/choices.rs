//! Applies each policy to its tags, and decides the state of each target.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use typed_index_collections::TiVec;

use super::chosen_tag::ChosenTag;
use super::search::{PinnedPolicy, SearchResult, search};
use super::selection::Selection;
use super::target_group::TargetGroup;
use super::together;
use super::{Plan, PlannedTarget, TargetState};
use crate::domain::catalog::{Catalog, ResolvedPolicy, SkipReason, Target, ValueKey};
use crate::domain::flux::DigestMode;
use crate::domain::gates::{Blocked, Facts, FailedLookup, Question};
use crate::domain::policy::Rule;
use crate::domain::types::budget::WorkKind;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::id::{PolicyId, TargetId};
use crate::domain::types::image::Image;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::registry::TagListing;

/// The policies whose results a plan needs.
pub fn active(catalog: &Catalog) -> BTreeSet<PolicyId> {
    catalog
        .targets
        .iter()
        .filter(|target| target.skip_reason.is_none())
        .filter_map(|target| target.policy)
        .collect()
}

/// For each policy, the first that has the same image and is equal to it. Clusters repeat theirs.
fn twins(catalog: &Catalog, policies: &BTreeSet<PolicyId>) -> BTreeMap<PolicyId, PolicyId> {
    let mut firsts = BTreeMap::<_, PolicyId>::new();
    let twin = |&index: &PolicyId| {
        let ResolvedPolicy { image, policy, .. } = &catalog.policies[index];
        let filter =
            policy.filter.as_ref().map(|filter| (filter.pattern.to_string(), &filter.extract));
        let first = *firsts.entry((image, policy.rule.to_string(), filter)).or_insert(index);
        (index, if catalog.policies[first].policy == *policy { first } else { index })
    };
    policies.iter().map(twin).collect()
}

/// Settles the form of each followed tag by the other tags of its image, and holds the values whose
/// tag has none.
pub fn learn_forms(
    catalog: &mut Catalog,
    policies: &BTreeSet<PolicyId>,
    listings: &BTreeMap<Image, TagListing>,
) {
    let mut formless = BTreeMap::new();
    for &id in policies {
        let ResolvedPolicy { image, policy, digest, .. } = &mut catalog.policies[id];
        if let (Rule::Form(rule), Some(Ok(listed))) = (&mut policy.rule, listings.get(image))
            && rule.needs_listing()
        {
            rule.learn(listed);
            let fault = rule.fault.as_ref().filter(|_| *digest == DigestMode::Never);
            formless.extend(fault.map(|fault| (id, SkipReason::Held(fault.reason()))));
        }
    }
    for target in catalog.targets.iter_mut().filter(|target| target.skip_reason.is_none()) {
        target.skip_reason = target.policy.and_then(|id| formless.get(&id)).copied();
    }
}

/// Pays for applying policies to their tags. Past the budget, no listing is left to apply them to.
pub fn pay(
    catalog: &mut Catalog,
    policies: &BTreeSet<PolicyId>,
    listings: &mut BTreeMap<Image, TagListing>,
) {
    for index in twins(catalog, policies).into_values().collect::<BTreeSet<_>>() {
        let resolved = &catalog.policies[index];
        let tags = listings[&resolved.image].as_ref().map_or(0, |tags| tags.len());
        let work = tags.saturating_mul(resolved.policy.weight());
        catalog.budget.spend(WorkKind::Comparison, work, || resolved.location.clone());
    }
    if let Some(refusal) = catalog.budget.refusal() {
        listings.values_mut().for_each(|listing| *listing = Err(refusal.problem.clone()));
        catalog.refuse_past_budget();
    }
}

/// Each policy's tag.
pub struct Choices {
    tags: BTreeMap<PolicyId, Result<ChosenTag, Diagnostic>>,
    /// The new values that open pull requests have, by their targets' keys.
    offered: BTreeMap<ValueKey, BTreeSet<String>>,
}

pub struct PlanResult {
    pub(super) targets: TiVec<TargetId, PlannedTarget>,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// For a target that is unknown, the error that made it so.
    pub(super) failures: BTreeMap<TargetId, Diagnostic>,
    pub(super) chosen: BTreeMap<PolicyId, ChosenTag>,
}

/// What becomes of the targets of a set, and the warnings about them.
type Decided = (Vec<(TargetId, PlannedTarget)>, Vec<Diagnostic>);

impl Choices {
    /// `listings` holds the image of every [`active`] policy.
    pub fn new(catalog: &Catalog, listings: &BTreeMap<Image, TagListing>) -> Self {
        Self::among(catalog, listings, &BTreeMap::new())
    }

    /// A policy for which `only` has tags sees no others.
    pub fn among(
        catalog: &Catalog,
        listings: &BTreeMap<Image, TagListing>,
        only: &BTreeMap<PolicyId, BTreeSet<String>>,
    ) -> Self {
        let mut choices = BTreeMap::<_, Result<ChosenTag, _>>::new();
        for (index, twin) in twins(catalog, &active(catalog)) {
            let resolved = &catalog.policies[index];
            let listing = &listings[&resolved.image];
            let choice = match (listing, only.get(&index), choices.get(&twin)) {
                (Ok(all), Some(only), _) if !only.is_empty() => {
                    let some = all.iter().filter(|tag| only.contains(*tag)).cloned().collect();
                    ChosenTag::new(resolved, &Ok(some)).map(|choice| choice.among(all.clone()))
                }
                (.., Some(Ok(same))) if Arc::ptr_eq(&same.listed, &same.all) => Ok(same.clone()),
                _ => ChosenTag::new(resolved, listing),
            };
            choices.insert(index, choice);
        }
        Self { tags: choices, offered: BTreeMap::new() }
    }

    /// A lack of pulls never takes one of these values off its branch.
    pub fn keeping(self, offered: BTreeMap<ValueKey, BTreeSet<String>>) -> Self {
        Self { offered, ..self }
    }

    fn withdraws_offer(&self, target: &Target, planned: &PlannedTarget) -> bool {
        self.offered.get(&target.key).is_some_and(|values| match &planned.state {
            TargetState::Bump { new, .. } => !values.contains(&target.value.stored(new)),
            _ => !values.contains(target.value.whole().text()),
        })
    }

    /// The state of every target, or else what to ask before trying again.
    pub fn decide(
        &self,
        catalog: &Catalog,
        facts: &Facts,
    ) -> Result<PlanResult, BTreeSet<Question>> {
        let first_state = |target: &Target| match target.skip_reason {
            Some(SkipReason::Held(reason)) => TargetState::Held(reason),
            Some(SkipReason::Unknown(reason)) => TargetState::Unknown(reason),
            None => TargetState::Unknown(UnknownReason::PolicyFailed),
        };
        let mut targets: TiVec<TargetId, _> =
            catalog.targets.iter().map(first_state).map(PlannedTarget::from).collect();
        let mut diagnostics: Vec<_> =
            self.tags.values().filter_map(|choice| choice.as_ref().err()).cloned().collect();
        let (mut questions, mut decided) = (BTreeSet::new(), Vec::new());
        let (mut failed, mut failures) = (BTreeMap::new(), BTreeMap::new());
        for set in together::sets(catalog) {
            let open =
                || set.iter().flatten().filter(|&&at| catalog.targets[at].skip_reason.is_none());
            let mut doubt = (set.len() > 1).then_some(UnknownReason::PartnerFailed);
            let mut cause =
                set.iter().find_map(|group| self.error_of(&catalog.targets[group[0]])).cloned();
            match self.decide_set(catalog, facts, &set) {
                Ok(result) => decided.extend(result.map(|result| (set.len() > 1, result))),
                Err(Blocked::Needs(more)) => questions.extend(more),
                Err(Blocked::Failed(FailedLookup::Policy, error)) => {
                    failed.extend(open().map(|&at| (catalog.targets[at].policy, error.clone())));
                    cause = Some(error.clone());
                    diagnostics.push(error);
                }
                Err(Blocked::Failed(FailedLookup::Gate, error)) => {
                    (doubt, cause) = (Some(UnknownReason::GateFailed), Some(error.clone()));
                    diagnostics.push(error);
                }
                // The search has taken every hold.
                Err(Blocked::Held(_)) => {}
            }
            for &at in open() {
                let own = self.error_of(&catalog.targets[at]);
                if let Some(why) = doubt.filter(|_| own.is_none()) {
                    targets[at].state = TargetState::Unknown(why);
                }
                failures.extend(own.or(cause.as_ref()).map(|error| (at, error.clone())));
            }
        }
        if !questions.is_empty() {
            return Err(questions);
        }
        for (number, (is_joint, (members, mut warnings))) in decided.into_iter().enumerate() {
            // All or none: a tag must not move without the digest beside it.
            if let Some(error) =
                members.iter().find_map(|(at, _)| failed.get(&catalog.targets[*at].policy))
            {
                failures.extend(members.iter().map(|(at, _)| (*at, error.clone())));
                continue;
            }
            diagnostics.append(&mut warnings);
            for (id, mut planned) in members {
                planned.gates.together = is_joint.then_some(number);
                targets[id] = planned;
            }
        }
        let chosen =
            self.tags.iter().filter_map(|(&id, tag)| Some((id, tag.clone().ok()?))).collect();
        Ok(PlanResult { targets, diagnostics, failures, chosen })
    }

    /// Why a target's policy chooses no tag, if that is a failure.
    fn error_of<'a>(&'a self, target: &'a Target) -> Option<&'a Diagnostic> {
        match target.skip_reason {
            Some(SkipReason::Held(_)) => None,
            Some(SkipReason::Unknown(_)) => target.skip_cause.as_deref(),
            None => self.tags.get(&target.policy?)?.as_ref().err(),
        }
    }

    /// `None` if a policy of the set has failed.
    fn decide_set(
        &self,
        catalog: &Catalog,
        facts: &Facts,
        set: &[Vec<TargetId>],
    ) -> Result<Option<Decided>, Blocked> {
        let (mut groups, mut members, mut pinned) = (Vec::new(), Vec::new(), Vec::new());
        for indexes in set {
            let targets: Vec<_> = indexes.iter().map(|&at| &catalog.targets[at]).collect();
            let Target { policy, policy_name, skip_reason, .. } = targets[0];
            let resolved = policy.map(|index| &catalog.policies[index]);
            match (skip_reason, resolved, policy.and_then(|index| self.tags.get(&index))) {
                (None, Some(resolved), Some(Ok(choice))) => {
                    groups.push(TargetGroup::new(catalog, resolved, choice, targets, facts));
                    members.push(indexes);
                }
                (Some(SkipReason::Held(_)), ..) if set.len() > 1 => {
                    let tags = targets.iter().filter_map(|target| target.parts().tag);
                    let versions =
                        tags.filter_map(|tag| Some(resolved?.policy.version(tag))).collect();
                    let reason = catalog.why_skipped(targets[0]).unwrap_or_default();
                    pinned.push(PinnedPolicy { policy: policy_name, reason, versions });
                }
                _ => return Ok(None),
            }
        }
        let SearchResult { offers, holds, postponed } = search(&groups, &pinned)?;
        let mut decided = Vec::new();
        let mut warnings =
            Vec::from_iter(offers.iter().flatten().filter_map(|offer| offer.warning()));
        for (at, group) in groups.iter().enumerate() {
            let mut own = group.conclude(offers[at].as_ref(), &holds[at])?;
            Selection::share(own.iter_mut().map(|planned| &mut planned.selection));
            let shown =
                group.value_writer.targets.iter().zip(&mut own).filter(|(target, planned)| {
                    matches!(planned.state, TargetState::Bump { .. })
                        && shows_images(catalog, target)
                });
            Blocked::all(
                shown.map(|(_, planned)| group.value_writer.complete(&mut planned.selection)),
            )?;
            let states = group.value_writer.targets.iter().zip(&own);
            warnings.extend(states.filter_map(|(target, planned)| {
                group.value_writer.lasting(target, &planned.state)
            }));
            let remedy = holds[at].iter().find_map(|hold| hold.kind.remedy);
            own.iter_mut().for_each(|planned| planned.gates.remedy = remedy);
            let waiting = own.iter().position(|planned| planned.gates.wait.is_some());
            warnings.extend(
                group.lasting(waiting.map(|at| group.value_writer.targets[at]), &holds[at]),
            );
            decided.extend(members[at].iter().copied().zip(own));
        }
        if let Some(why) = postponed {
            // An unknown value keeps what its branch has.
            if decided.iter().any(|(at, new)| self.withdraws_offer(&catalog.targets[*at], new)) {
                return Err(Blocked::Failed(FailedLookup::Gate, why));
            }
            warnings.push(why);
        }
        Ok(Some((decided, warnings)))
    }
}

impl Plan {
    /// Why a target is held or unknown, and the way out. A gate's hold has better words in
    /// `GateResult::wait`.
    pub fn why_stays(&self, target: &Target) -> Option<String> {
        let reason = match self.planned[target.id].state {
            TargetState::Held(reason) => SkipReason::Held(reason),
            TargetState::Unknown(reason) => SkipReason::Unknown(reason),
            TargetState::Bump { .. } | TargetState::Current => return None,
        };
        let own = target.skip_cause.as_deref().filter(|_| target.skip_reason == Some(reason));
        Some(self.catalog.skip_text(target, reason, self.failures.get(&target.id).or(own)))
    }
}

/// Whether a commit message for this target may show its policy's whole result.
fn shows_images(catalog: &Catalog, target: &Target) -> bool {
    let mut messages =
        target.automations.iter().filter_map(|&index| catalog.automations[index].message.as_ref());
    messages.any(|message| {
        [".Updated", ".ImageResult"].iter().any(|name| message.template.contains(name))
    })
}
