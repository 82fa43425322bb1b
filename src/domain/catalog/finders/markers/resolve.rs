//! Resolves each marker to its policy and its automations.

use std::collections::{BTreeMap, HashMap};

use super::binding::Binding;
use super::candidates::PolicyCandidate;
use super::{Marker, candidates};
use crate::domain::types::id::{PolicyId, TargetId};
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::catalog::automations::{Automation, Automations};
use crate::domain::catalog::coverage::Paths;
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::{Catalog, SkipReason, Target, TargetOrigin};
use crate::domain::catalog::{coverage, lints};
use crate::domain::flux::envsubst::unknown_variable;
use crate::domain::flux::{OWNER, Object, ObjectKind, Objects, Scope};
use crate::domain::policy::Parts;
use crate::domain::types::budget::WorkKind;
use crate::domain::types::collections::narrow;
use crate::domain::types::diagnostic::{Code, Location, Problem};

/// Each takes a look at every name, and so many slips have one cause.
const MAX_SUGGESTIONS: usize = 50;
/// Of the definitions of one policy that differ.
const MAX_SHOWN: usize = 10;
/// The work for a candidate or an automation of a marker, in comparisons.
const LOOK: usize = 20;

pub struct MarkerResolver<'a> {
    pub(super) objects: &'a Objects,
    pub(super) catalog: &'a mut Catalog,
    /// The automations of other base branches.
    elsewhere: &'a Automations,
    /// Of the catalog's automations, and of those.
    paths: [Paths; 2],
    suggestions: usize,
    /// For each policy that a marker needs, its binding in each namespace.
    pub(super) bound: HashMap<usize, BTreeMap<String, Binding>>,
    /// The catalog's policies by name and places. Scopes that agree on one share it.
    pub(super) twins: BTreeMap<(String, [Option<Location>; 4]), Vec<PolicyId>>,
}

impl<'a> MarkerResolver<'a> {
    pub fn new(
        objects: &'a Objects,
        catalog: &'a mut Catalog,
        elsewhere: &'a Automations,
    ) -> Self {
        let paths = [&catalog.automations, elsewhere].map(Paths::of);
        let (bound, twins) = Default::default();
        Self { objects, catalog, elsewhere, paths, suggestions: 0, bound, twins }
    }

    pub fn may_suggest(&mut self) -> bool {
        self.suggestions += 1;
        self.suggestions <= MAX_SUGGESTIONS
    }

    pub fn add_file(&mut self, file: &str, content: Result<&[u8], &Problem>) {
        let content =
            content.map_err(|problem| problem.clone().in_file(Code::UnreadableFile, file));
        match content.and_then(|bytes| super::read(file, bytes)) {
            Ok(marked) => {
                self.catalog.diagnostics.extend(marked.warnings);
                marked
                    .markers
                    .into_iter()
                    .for_each(|marker| self.add_marker(marker, marked.is_sops));
            }
            Err(error) => {
                self.catalog.unread.push(file.to_owned());
                self.catalog.diagnostics.push(error);
            }
        }
    }

    fn add_marker(&mut self, mut marker: Marker, is_sops: bool) {
        let here = self.paths[0].reach(&self.catalog.automations, &marker.place.file);
        let elsewhere = self.paths[1].reach(self.elsewhere, &marker.place.file);
        let candidates = match self.catalog.budget.is_spent() {
            true => Some(Vec::new()),
            false => candidates::of(self.objects, [&here, &elsewhere], &marker),
        };
        let Some(candidates) = candidates else { return };
        let work = |one: &PolicyCandidate<'_>| {
            let in_scope = self.objects.automations_in.get(&one.policy.scope).map_or(0, Vec::len);
            LOOK * (1 + here.len().max(one.covers.len())) + in_scope
        };
        let work = candidates.iter().map(work).sum();
        self.catalog.budget.spend(WorkKind::Comparison, work, || marker.place.clone());
        self.catalog.diagnostics.extend(lints::hidden_policy(self.objects, &marker, &candidates));
        let mut covers: Vec<_> = candidates.iter().flat_map(|one| &one.covers).copied().collect();
        let is_active = narrow(&mut covers, |cover| cover.is_active);
        let mut automations: Vec<_> = covers.iter().map(|cover| cover.automation).collect();
        // A scope that lost part of its build may have lost the policy with it.
        let in_reach = coverage::in_reach(&here, &marker);
        let is_damaged =
            |a: &Automation| a.copies.iter().any(|copy| self.objects.scopes[copy.scope].is_damaged);
        let fallback =
            in_reach.filter(|(_, a)| covers.is_empty() && (candidates.is_empty() || is_damaged(a)));
        automations.extend(fallback.map(|(index, _)| index));
        let policy = self.resolve(&marker, &candidates).map(|index| match marker.chart {
            Some(_) => {
                let bound = &self.catalog.policies[index];
                self.share(ResolvedPolicy { policy: bound.policy.for_chart(), ..bound.clone() })
            }
            None => index,
        });
        let name = Parts::of(marker.field, &marker.slot.value).name;
        let renames = policy.is_ok_and(|it| Some(&*self.catalog.policies[it].spelling) != name);
        marker.misfit.take_if(|misfit| misfit.is_for_new_name && !renames);
        match &marker.misfit {
            Some(misfit) => self.report(misfit.code, &marker, misfit.problem.clone()),
            None => self.catalog.lints.extend(lints::image_on_tag_key(&marker)),
        }
        let obstacle = match (policy, covers.iter().find_map(|cover| cover.doubt)) {
            (Err(obstacle), _) => Some(obstacle),
            _ if is_sops => {
                self.catalog.diagnostics.push(lints::encrypted(&marker.place));
                Some(SkipReason::Held(HoldReason::Encrypted))
            }
            _ if covers.is_empty() => {
                Some(self.uncovered(&marker, &candidates, !automations.is_empty()))
            }
            _ if !is_active => Some(SkipReason::Held(HoldReason::AutomationSuspended)),
            (Ok(index), _) if self.catalog.policies[index].suspended => {
                Some(SkipReason::Held(HoldReason::PolicySuspended))
            }
            (_, Some(doubt)) => Some(self.doubtful(&marker, doubt)),
            _ if marker.misfit.is_some() => {
                marker.misfit.as_ref().map(|it| SkipReason::Held(it.reason))
            }
            (Ok(index), None) => {
                self.catalog
                    .lints
                    .extend(lints::other_image(&marker, &self.catalog.policies[index]));
                self.note_unapplied(&candidates);
                None
            }
        };
        let policy_name = marker.policy();
        let Marker { place, slot, field, host, chart, role, .. } = marker;
        self.catalog.targets.push(Target { id: TargetId::default(),
            place,
            slot,
            field,
            host,
            origin: TargetOrigin::Marker { chart, role },
            policy_name,
            policy: policy.ok(),
            definitions: candidates.iter().map(|one| one.index).collect(),
            automations: coverage::in_order(automations, &self.catalog.automations),
            obstacle,
        });
    }

    /// The one policy that all the candidates amount to.
    fn resolve(
        &mut self,
        marker: &Marker,
        candidates: &[PolicyCandidate<'a>],
    ) -> Result<PolicyId, SkipReason> {
        let bound: Vec<_> = candidates.iter().map(|one| self.needed(one, marker)).collect();
        let bound: Vec<PolicyId> = bound
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(SkipReason::Unknown(UnknownReason::BrokenPolicy))?;
        let Some(&first) = bound.first() else { return Err(self.unknown_policy(marker)) };
        let policies = &self.catalog.policies;
        if bound.iter().all(|&other| policies[other].agrees_with(&policies[first])) {
            return Ok(first);
        }
        Err(self.differing(marker, candidates, &bound))
    }

    /// Reports candidates that do not agree. `bound` has the index of each one's policy.
    fn differing(
        &mut self,
        marker: &Marker,
        candidates: &[PolicyCandidate<'a>],
        bound: &[PolicyId],
    ) -> SkipReason {
        let policies = &self.catalog.policies;
        let describe = |(one, &index): (&PolicyCandidate<'_>, &PolicyId)| {
            let bound = &policies[index];
            let patched = Some(&bound.rule_place).filter(|place| place.file != bound.place.file);
            let patched = patched.map(|place| format!(" from {place}")).unwrap_or_default();
            format!(
                "{} ({}{patched}, on `{}`)",
                self.objects.whereabouts(one.policy),
                bound.policy.rule,
                bound.spelling
            )
        };
        // One that differs from the first is always among those shown.
        let mut shown: Vec<_> = candidates.iter().zip(bound).collect();
        let other = bound.iter().position(|&it| !policies[it].agrees_with(&policies[bound[0]]));
        other.filter(|&at| at >= MAX_SHOWN).into_iter().for_each(|at| shown.swap(1, at));
        let rest = shown.len().checked_sub(MAX_SHOWN + 1).map(|n| format!("and {} more", n + 1));
        let each = shown.into_iter().take(MAX_SHOWN).map(describe).chain(rest);
        let each = each.collect::<Vec<_>>().join("; ");
        let bases = |one: &PolicyCandidate<'_>| -> Vec<_> {
            one.covers
                .iter()
                .map(|cover| &self.catalog.automations[cover.automation].base)
                .collect()
        };
        let are_apart = |(a, &x): (&PolicyCandidate<'_>, &PolicyId)| {
            let (own, mut rivals) = (
                bases(a),
                candidates
                    .iter()
                    .zip(bound)
                    .filter(|(_, y)| !policies[x].agrees_with(&policies[**y])),
            );
            !own.is_empty() && rivals.all(|(b, _)| bases(b).iter().all(|base| !own.contains(base)))
        };
        if candidates.iter().zip(bound).all(are_apart) {
            let cause =
                format!("each base branch has its own ImagePolicy `{}`: {each}", marker.policy());
            self.report(
                Code::SeveralBases,
                marker,
                Problem::new(cause, "`run --dry-run` shows the result on each branch"),
            );
            return SkipReason::Held(HoldReason::PolicyPerBase);
        }
        let cause = format!("ImagePolicy `{}` has differing definitions: {each}", marker.policy());
        let remedy = "give them different names, or keep the value in a file that only one cluster's automation covers";
        self.report(Code::AmbiguousPolicy, marker, Problem::new(cause, remedy));
        SkipReason::Unknown(UnknownReason::AmbiguousPolicy)
    }

    fn unknown_policy(&mut self, marker: &Marker) -> SkipReason {
        let objects = self.objects;
        let warning = lints::unknown_policy(objects, marker, self.may_suggest());
        self.catalog.diagnostics.push(warning);
        if objects.incomplete.contains(&ObjectKind::Policy) || objects.is_damaged {
            SkipReason::Unknown(UnknownReason::UnreadablePolicy)
        } else {
            SkipReason::Held(HoldReason::NoSuchPolicy)
        }
    }

    fn uncovered(
        &mut self,
        marker: &Marker,
        candidates: &[PolicyCandidate<'_>],
        is_damaged: bool,
    ) -> SkipReason {
        let all: Vec<_> = self.catalog.automations.iter().chain(self.elsewhere).collect();
        if let Some(one) = candidates.first() {
            let problem = coverage::why_uncovered(self.objects, &all, marker, one.policy);
            self.report(Code::UncoveredMarker, marker, problem);
        }
        match is_damaged {
            true => SkipReason::Unknown(UnknownReason::UnreadableCluster),
            false => SkipReason::Held(HoldReason::Uncovered),
        }
    }

    fn doubtful(&mut self, marker: &Marker, (label, variable): (&str, &str)) -> SkipReason {
        if variable == OWNER {
            let cause = format!(
                "`policySelector` depends on the label `{label}` of ImagePolicy `{}`, and Git does not show what applies that",
                marker.policy()
            );
            let problem = Problem::new(cause, "select by a label that the policy's file has");
            self.report(Code::UncoveredMarker, marker, problem);
            return SkipReason::Unknown(UnknownReason::PolicyLabel);
        }
        let field = format!("metadata.labels.{label}");
        let problem = unknown_variable(
            &field,
            variable,
            "Git gives it no value, and `policySelector` depends on it",
        );
        self.report(
            Code::UnknownVariable,
            marker,
            problem.about(format!("ImagePolicy `{}`", marker.policy())),
        );
        SkipReason::Unknown(UnknownReason::PolicyLabel)
    }

    /// Where there are clusters, a policy that none of them applies may have been switched off.
    fn note_unapplied(&mut self, candidates: &[PolicyCandidate<'_>]) {
        let scopes = &self.objects.scopes;
        let is_own = Object::is_generated;
        let spare = candidates
            .first()
            .map(|one| one.policy)
            .filter(|p| p.is_home && !scopes[p.scope].is_cluster() && !is_own(p));
        if let Some(policy) = spare.filter(|_| scopes.first().is_some_and(Scope::is_cluster)) {
            let problem = Problem::new(
                format!(
                    "no cluster in this repository applies ImagePolicy `{}`, and it is followed all the same",
                    policy.id
                ),
                "to stop its updates, set `suspend: true` in it",
            );
            self.catalog.diagnostics.push(problem.at(Code::UnappliedPolicy, &policy.place));
        }
    }

    fn report(&mut self, code: Code, marker: &Marker, problem: Problem) {
        self.catalog.diagnostics.push(problem.at(code, &marker.place));
    }
}
