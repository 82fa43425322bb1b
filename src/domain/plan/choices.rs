//! Applies each policy to its tags, and decides the state of each target.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use typed_index_collections::TiVec;

use super::search::{PinnedPolicy, SearchResult, search};
use super::selection::Selection;
use super::target_group::TargetGroup;
use super::together::groups;
use super::{PlannedTarget, TargetState};
use crate::domain::catalog::{Catalog, ResolvedPolicy, SkipReason, Target};
use crate::domain::gates::{Blocked, Facts, FailedLookup, Question};
use crate::domain::policy::{Policy, Rule};
use crate::domain::types::budget::WorkKind;
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::id::{PolicyId, TargetId};
use crate::domain::types::image::Image;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::registry::TagListing;
use crate::domain::types::text::count;

/// How many tags are asked whether a stale digest is theirs.
const RECENT: usize = 10;

/// The policies whose results a plan needs, as indexes into the catalog's.
pub fn active(catalog: &Catalog) -> BTreeSet<PolicyId> {
    catalog
        .targets
        .iter()
        .filter(|target| target.obstacle.is_none())
        .filter_map(|target| target.policy)
        .collect()
}

/// For each policy, the first that has the same image and is equal to it. Clusters repeat theirs.
fn twins(catalog: &Catalog, policies: &BTreeSet<PolicyId>) -> BTreeMap<PolicyId, PolicyId> {
    let mut firsts = BTreeMap::<_, PolicyId>::new();
    let twin = |&index: &PolicyId| {
        let ResolvedPolicy { image, policy, .. } = &catalog.policies[index];
        let filter = policy.filter.as_ref().map(|it| (it.pattern.to_string(), &it.extract));
        let first = *firsts.entry((image, policy.rule.to_string(), filter)).or_insert(index);
        (index, if catalog.policies[first].policy == *policy { first } else { index })
    };
    policies.iter().map(twin).collect()
}

/// Pays for applying policies to their tags. Past the budget, no listing is left to apply them to.
pub fn pay(
    catalog: &mut Catalog,
    policies: &BTreeSet<PolicyId>,
    listings: &mut BTreeMap<Image, TagListing>,
) {
    for index in twins(catalog, policies).into_values().collect::<BTreeSet<_>>() {
        let bound = &catalog.policies[index];
        let tags = listings[&bound.image].as_ref().map_or(0, |tags| tags.len());
        let work = tags.saturating_mul(bound.policy.weight());
        catalog.budget.spend(WorkKind::Comparison, work, || bound.place.clone());
    }
    if let Some(refusal) = catalog.budget.refusal() {
        listings.values_mut().for_each(|listing| *listing = Err(refusal.problem.clone()));
        catalog.refuse_past_budget();
    }
}

/// Each policy's tag, by the policy's index in the catalog.
pub struct Choices(BTreeMap<PolicyId, Result<ChosenTag, Diagnostic>>);

#[derive(Clone)]
pub struct ChosenTag {
    pub(super) tag: String,
    pub(super) listed: Arc<[String]>,
    /// The same, even if only some may be chosen.
    all: Arc<[String]>,
    /// These are worked out only if they are needed.
    recent: OnceLock<Vec<String>>,
    runners_up: OnceLock<Vec<String>>,
    by_version: OnceLock<BTreeMap<String, String>>,
}

impl ChosenTag {
    pub fn new(bound: &ResolvedPolicy, listing: &TagListing) -> Result<Self, Diagnostic> {
        let listed = listing.clone().map_err(|problem| {
            let subject = format!("cannot list the tags of `{}`", bound.spelling);
            let problem = bound.provider.into_iter().fold(problem, |p, cloud| cloud.advise(p));
            problem.about(subject).at(Code::Registry, &bound.repository_place)
        })?;
        if let Rule::Newest(times) = &bound.policy.rule
            && let Some((tag, problem)) = times.gaps().next()
        {
            let others = match times.gaps().count() - 1 {
                0 => String::new(),
                more => format!(" and of {}", count(more, "more tag")),
            };
            let subject =
                format!("the creation time of `{}:{tag}`{others} is unknown", bound.spelling);
            return Err(problem.clone().about(subject).at(Code::UnknownTime, &bound.place));
        }
        let tag = bound.policy.choose(&listed).map_err(|problem| {
            let subject = format!("{} for `{}`", bound.title(), bound.spelling);
            problem.about(subject).at(Code::NoCandidate, &bound.place)
        })?;
        let (recent, runners_up, by_version) = Default::default();
        Ok(Self {
            tag: tag.to_owned(),
            all: listed.clone(),
            listed,
            recent,
            runners_up,
            by_version,
        })
    }

    /// The best few candidates.
    pub(super) fn recent(&self, policy: &Policy) -> &[String] {
        let best = || policy.rank(&self.all).into_iter().take(RECENT).map(str::to_owned).collect();
        self.recent.get_or_init(best)
    }

    /// The other candidates, best first.
    pub(super) fn runners_up(&self, policy: &Policy) -> &[String] {
        self.runners_up.get_or_init(|| {
            let others = policy.rank(&self.listed).into_iter().filter(|tag| *tag != self.tag);
            others.map(str::to_owned).collect()
        })
    }

    /// The best candidate with this [`Policy::version`].
    pub(super) fn of_version(&self, policy: &Policy, version: &str) -> Option<&str> {
        let all = self.by_version.get_or_init(|| {
            let worst_first = self.runners_up(policy).iter().rev().chain([&self.tag]);
            worst_first.map(|tag| (policy.version(tag), tag.clone())).collect()
        });
        all.get(version).map(String::as_str)
    }
}

pub struct PlanResult {
    pub(super) targets: TiVec<TargetId, PlannedTarget>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// What becomes of the targets of a group, by their index, and the warnings about them.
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
            let bound = &catalog.policies[index];
            let listing = &listings[&bound.image];
            let choice = match (listing, only.get(&index), choices.get(&twin)) {
                (Ok(all), Some(only), _) if !only.is_empty() => {
                    let some = all.iter().filter(|tag| only.contains(*tag)).cloned().collect();
                    ChosenTag::new(bound, &Ok(some))
                        .map(|choice| ChosenTag { all: all.clone(), ..choice })
                }
                (.., Some(Ok(same))) if Arc::ptr_eq(&same.listed, &same.all) => Ok(same.clone()),
                _ => ChosenTag::new(bound, listing),
            };
            choices.insert(index, choice);
        }
        Self(choices)
    }

    /// The state of every target, or else what to ask before trying again.
    pub fn decide(
        &self,
        catalog: &Catalog,
        facts: &Facts,
    ) -> Result<PlanResult, BTreeSet<Question>> {
        let first_state = |target: &Target| match target.obstacle {
            Some(SkipReason::Held(reason)) => TargetState::Held(reason),
            Some(SkipReason::Unknown(reason)) => TargetState::Unknown(reason),
            None => TargetState::Unknown(UnknownReason::PolicyFailed),
        };
        let mut targets: TiVec<TargetId, _> =
            catalog.targets.iter().map(first_state).map(PlannedTarget::from).collect();
        let mut diagnostics: Vec<_> =
            self.0.values().filter_map(|one| one.as_ref().err()).cloned().collect();
        let (mut questions, mut failed, mut decided) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for group in groups(catalog) {
            let open =
                || group.iter().flatten().filter(|&&at| catalog.targets[at].obstacle.is_none());
            let mut doubt = (group.len() > 1).then_some(UnknownReason::PartnerFailed);
            match self.decide_group(catalog, facts, &group) {
                Ok(one) => decided.extend(one.map(|one| (group.len() > 1, one))),
                Err(Blocked::Needs(more)) => questions.extend(more),
                Err(Blocked::Failed(FailedLookup::Policy, error)) => {
                    failed.extend(open().map(|&at| catalog.targets[at].policy));
                    diagnostics.push(error);
                }
                Err(Blocked::Failed(FailedLookup::Gate, error)) => {
                    doubt = Some(UnknownReason::GateFailed);
                    diagnostics.push(error);
                }
                // The search has taken every hold.
                Err(Blocked::Held(_)) => {}
            }
            doubt.into_iter().for_each(|why| {
                open().for_each(|&at| targets[at].state = TargetState::Unknown(why))
            });
        }
        if !questions.is_empty() {
            return Err(questions);
        }
        for (number, (is_joint, (members, mut warnings))) in decided.into_iter().enumerate() {
            // All or none: a tag must not move without the digest beside it.
            if members.iter().any(|(at, _)| failed.contains(&catalog.targets[*at].policy)) {
                continue;
            }
            diagnostics.append(&mut warnings);
            for (id, mut planned) in members {
                planned.gates.together = is_joint.then_some(number);
                targets[id] = planned;
            }
        }
        Ok(PlanResult { targets, diagnostics })
    }

    /// `None` if a policy of the group has failed.
    fn decide_group(
        &self,
        catalog: &Catalog,
        facts: &Facts,
        group: &[Vec<TargetId>],
    ) -> Result<Option<Decided>, Blocked> {
        let (mut lanes, mut members, mut anchors) = (Vec::new(), Vec::new(), Vec::new());
        for indexes in group {
            let peers: Vec<_> = indexes.iter().map(|&at| &catalog.targets[at]).collect();
            let Target { policy, policy_name, obstacle, .. } = peers[0];
            let bound = policy.map(|index| &catalog.policies[index]);
            match (obstacle, bound, policy.and_then(|index| self.0.get(&index))) {
                (None, Some(bound), Some(Ok(choice))) => {
                    lanes.push(TargetGroup::new(catalog, bound, choice, peers, facts));
                    members.push(indexes);
                }
                (Some(SkipReason::Held(reason)), ..) if group.len() > 1 => {
                    let tags = peers.iter().filter_map(|one| one.parts().tag);
                    let versions =
                        tags.filter_map(|tag| Some(bound?.policy.version(tag))).collect();
                    anchors.push(PinnedPolicy { policy: policy_name, reason: *reason, versions });
                }
                _ => return Ok(None),
            }
        }
        let SearchResult { offers, holds } = search(&lanes, &anchors)?;
        let mut decided = Vec::new();
        let mut warnings = Vec::from_iter(offers.iter().flatten().filter_map(|one| one.warning()));
        for (at, lane) in lanes.iter().enumerate() {
            let mut own = lane.conclude(offers[at].as_ref(), &holds[at])?;
            Selection::share(own.iter_mut().map(|planned| &mut planned.selection));
            let shown = lane.value_writer.peers.iter().zip(&mut own).filter(|(target, planned)| {
                matches!(planned.state, TargetState::Bump { .. }) && shows_images(catalog, target)
            });
            Blocked::all(
                shown.map(|(_, planned)| lane.value_writer.complete(&mut planned.selection)),
            )?;
            let states = lane.value_writer.peers.iter().zip(&own);
            warnings.extend(
                states.filter_map(|(target, planned)| {
                    lane.value_writer.lasting(target, &planned.state)
                }),
            );
            let waiting = own.iter().position(|planned| planned.gates.wait.is_some());
            warnings
                .extend(lane.lasting(waiting.map(|at| lane.value_writer.peers[at]), &holds[at]));
            decided.extend(members[at].iter().copied().zip(own));
        }
        Ok(Some((decided, warnings)))
    }
}

/// Whether a commit message for this target may show its policy's whole result.
fn shows_images(catalog: &Catalog, target: &Target) -> bool {
    let mut messages =
        target.automations.iter().filter_map(|&index| catalog.automations[index].message.as_ref());
    messages.any(|own| [".Updated", ".ImageResult"].iter().any(|name| own.template.contains(name)))
}
