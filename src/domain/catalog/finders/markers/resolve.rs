//! Resolves each marker to its policy and its automations.

use std::collections::BTreeSet;

use super::binding::PolicyBinder;
use super::candidates::PolicyCandidate;
use super::coverage::Paths;
use super::read::{Marker, read};
use super::{candidates, coverage, lints};
use crate::domain::catalog::automations::Automation;
use crate::domain::catalog::finders::{
    FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, Judgement,
};
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::SkipReason;
use crate::domain::flux::envsubst::unknown_variable;
use crate::domain::flux::{OWNER, ObjectKind, Objects, Scope};
use crate::domain::policy::Parts;
use crate::domain::types::budget::WorkKind;
use crate::domain::types::collections::narrow;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::id::PolicyId;
use crate::domain::types::reason::{HoldReason, UnknownReason};

/// Of the definitions of one policy that differ.
const MAX_SHOWN: usize = 10;
/// The work for a candidate or an automation of a marker, in comparisons.
const LOOK: usize = 20;

pub struct MarkerResolver<'a> {
    context: &'a FinderContext<'a>,
    objects: &'a Objects,
    binder: PolicyBinder<'a>,
    /// The paths of this base's automations, and of the others.
    paths: [Paths; 2],
    /// The ImagePolicies that a marker means, as indexes into the objects'.
    used: BTreeSet<usize>,
}

impl<'a> MarkerResolver<'a> {
    pub fn new(context: &'a FinderContext<'a>) -> Self {
        let (objects, paths) =
            (context.objects, [context.automations, context.elsewhere].map(Paths::of));
        Self { context, objects, binder: PolicyBinder::new(objects), paths, used: BTreeSet::new() }
    }

    pub fn add_file(&mut self, file: &str, bytes: &[u8]) {
        let findings = &mut self.binder.findings;
        match read(file, bytes) {
            Ok(marked) => {
                findings.unresolved.extend((!marked.warnings.is_empty()).then(|| file.to_owned()));
                findings.diagnostics.extend(marked.warnings);
                for marker in marked.markers {
                    self.add_marker(marker, marked.is_sops);
                }
            }
            Err(error) => {
                findings.unread.push(file.to_owned());
                findings.diagnostics.push(error);
            }
        }
    }

    pub fn finish(self) -> Findings {
        let mut findings = self.binder.finish(self.context.is_home);
        findings.lints.extend(lints::unused_policies(self.objects, &self.used));
        findings
    }

    fn add_marker(&mut self, mut marker: Marker, is_encrypted: bool) {
        let here = self.paths[0].reach(self.context.automations, &marker.location.file);
        let elsewhere = self.paths[1].reach(self.context.elsewhere, &marker.location.file);
        let candidates = match self.context.budget.is_spent() {
            true => Some(Vec::new()),
            false => candidates::of(self.objects, [&here, &elsewhere], &marker),
        };
        let Some(candidates) = candidates else { return };
        let work = |candidate: &PolicyCandidate<'_>| {
            let in_scope =
                self.objects.automations_in.get(&candidate.policy.scope).map_or(0, Vec::len);
            LOOK * (1 + here.len().max(candidate.covers.len())) + in_scope
        };
        let work = candidates.iter().map(work).sum();
        self.context.budget.spend(WorkKind::Comparison, work, || marker.location.clone());
        self.binder.findings.diagnostics.extend(lints::hidden_policy(
            self.objects,
            &marker,
            &candidates,
        ));
        let mut covers: Vec<_> =
            candidates.iter().flat_map(|candidate| &candidate.covers).copied().collect();
        let is_active = narrow(&mut covers, |cover| cover.is_active);
        let mut automations: Vec<_> = covers.iter().map(|cover| cover.automation).collect();
        // A scope that lost part of its build may have lost the policy with it.
        let in_reach = coverage::in_reach(&here, &marker);
        let is_damaged = |automation: &Automation| {
            automation.copies.iter().any(|copy| self.objects.scopes[copy.scope].is_damaged)
        };
        let fallback = in_reach.filter(|(_, automation)| {
            covers.is_empty() && (candidates.is_empty() || is_damaged(automation))
        });
        automations.extend(fallback.map(|(index, _)| index));
        let policy = self.resolve(&marker, &candidates).map(|index| match marker.chart {
            Some(_) => {
                let bound = &self.binder.findings.policies[index];
                self.binder
                    .share(ResolvedPolicy { policy: bound.policy.for_chart(), ..bound.clone() })
            }
            None => index,
        });
        let name = Parts::of(marker.part, marker.value.text()).name;
        let renames = policy
            .is_ok_and(|id| Some(&*self.binder.findings.policies[id].image_as_written) != name);
        marker.misfit.take_if(|misfit| misfit.is_for_new_name && !renames);
        match &marker.misfit {
            Some(misfit) => self.report(misfit.code, &marker, misfit.problem.clone()),
            None => self.binder.findings.lints.extend(lints::image_on_tag_key(&marker)),
        }
        let automations = match covers.is_empty() {
            true => {
                let why = self.uncovered(&marker, &candidates, !automations.is_empty());
                FoundAutomations::Uncovered { possible: automations, why }
            }
            false => FoundAutomations::Chosen { automations, is_suspended: !is_active },
        };
        let last = match (covers.iter().find_map(|cover| cover.doubt), &marker.misfit) {
            (Some(doubt), _) => Judgement::skip(
                SkipReason::Unknown(UnknownReason::PolicyLabel),
                Some(doubtful(&marker, doubt)),
            ),
            (_, Some(misfit)) => Judgement::skip(SkipReason::Held(misfit.reason), None),
            _ => {
                let resolved = policy.ok().map(|id| &self.binder.findings.policies[id]);
                Judgement {
                    skip_reason: None,
                    diagnostics: Vec::from_iter(self.unapplied(&candidates)),
                    lints: Vec::from_iter(
                        resolved.and_then(|resolved| lints::other_image(&marker, resolved)),
                    ),
                }
            }
        };
        let definitions: Vec<_> = candidates.iter().map(|candidate| candidate.index).collect();
        self.used.extend(&definitions);
        self.binder.findings.found.push(Finding {
            values: vec![marker.into_value()],
            policy: FoundPolicy::Shared { policy: policy.ok(), definitions },
            automations,
            fault: policy.err().map(|reason| Judgement::skip(reason, None)),
            is_encrypted,
            last,
        });
    }

    /// The one policy that all the candidates amount to.
    fn resolve(
        &mut self,
        marker: &Marker,
        candidates: &[PolicyCandidate<'a>],
    ) -> Result<PolicyId, SkipReason> {
        let bound: Vec<_> =
            candidates.iter().map(|candidate| self.binder.needed(candidate, marker)).collect();
        let bound: Vec<PolicyId> = bound
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(SkipReason::Unknown(UnknownReason::BrokenPolicy))?;
        let Some(&first) = bound.first() else { return Err(self.unknown_policy(marker)) };
        let policies = &self.binder.findings.policies;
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
        let policies = &self.binder.findings.policies;
        let describe = |(candidate, &index): (&PolicyCandidate<'_>, &PolicyId)| {
            let bound = &policies[index];
            let patched =
                Some(&bound.rule_location).filter(|location| location.file != bound.location.file);
            let patched = patched.map(|location| format!(" from {location}")).unwrap_or_default();
            format!(
                "{} ({}{patched}, on `{}`)",
                self.objects.whereabouts(candidate.policy),
                bound.policy.rule,
                bound.image_as_written
            )
        };
        // One that differs from the first is always among those shown.
        let mut shown: Vec<_> = candidates.iter().zip(bound).collect();
        let other = bound.iter().position(|&id| !policies[id].agrees_with(&policies[bound[0]]));
        other.filter(|&at| at >= MAX_SHOWN).into_iter().for_each(|at| shown.swap(1, at));
        let rest = shown.len().checked_sub(MAX_SHOWN + 1).map(|n| format!("and {} more", n + 1));
        let each = shown.into_iter().take(MAX_SHOWN).map(describe).chain(rest);
        let each = each.collect::<Vec<_>>().join("; ");
        let bases = |candidate: &PolicyCandidate<'_>| -> Vec<_> {
            candidate
                .covers
                .iter()
                .map(|cover| &self.context.automations[cover.automation].base)
                .collect()
        };
        let are_apart = |(candidate, &id): (&PolicyCandidate<'_>, &PolicyId)| {
            let (own, mut rivals) = (
                bases(candidate),
                candidates
                    .iter()
                    .zip(bound)
                    .filter(|(_, other)| !policies[id].agrees_with(&policies[**other])),
            );
            !own.is_empty()
                && rivals.all(|(rival, _)| bases(rival).iter().all(|base| !own.contains(base)))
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
        let warning = lints::unknown_policy(objects, marker, self.binder.may_suggest());
        self.binder.findings.diagnostics.push(warning);
        if objects.incomplete.contains(&ObjectKind::Policy) || objects.is_damaged {
            SkipReason::Unknown(UnknownReason::UnreadablePolicy)
        } else {
            SkipReason::Held(HoldReason::NoSuchPolicy)
        }
    }

    fn uncovered(
        &self,
        marker: &Marker,
        candidates: &[PolicyCandidate<'_>],
        is_damaged: bool,
    ) -> Judgement {
        let warning = candidates.first().map(|candidate| {
            let all: Vec<_> = self
                .context
                .automations
                .iter()
                .chain(self.context.elsewhere)
                .filter(|own| own.goes_by_path())
                .collect();
            coverage::why_uncovered(self.objects, &all, marker, candidate.policy)
                .at(Code::UncoveredMarker, &marker.location)
        });
        let reason = match is_damaged {
            true => SkipReason::Unknown(UnknownReason::UnreadableCluster),
            false => SkipReason::Held(HoldReason::Uncovered),
        };
        Judgement::skip(reason, warning)
    }

    /// Where there are clusters, a policy that none of them applies may have been switched off.
    fn unapplied(&self, candidates: &[PolicyCandidate<'_>]) -> Option<Diagnostic> {
        let scopes = &self.objects.scopes;

        let spare = candidates.first().map(|candidate| candidate.policy).filter(|policy| {
            policy.is_home && !scopes[policy.scope].is_cluster() && !policy.is_generated()
        });
        let policy = spare.filter(|_| scopes.first().is_some_and(Scope::is_cluster))?;
        let problem = Problem::new(
            format!(
                "no cluster in this repository applies ImagePolicy `{}`, and it is followed all the same",
                policy.id
            ),
            "to stop its updates, set `suspend: true` in it",
        );
        Some(problem.at(Code::UnappliedPolicy, &policy.location))
    }

    fn report(&mut self, code: Code, marker: &Marker, problem: Problem) {
        self.binder.findings.diagnostics.push(problem.at(code, &marker.location));
    }
}

/// For a marker whose automation selects by a label that is not known.
fn doubtful(marker: &Marker, (label, variable): (&str, &str)) -> Diagnostic {
    if variable == OWNER {
        let cause = format!(
            "`policySelector` depends on the label `{label}` of ImagePolicy `{}`, and Git does not show what applies that",
            marker.policy()
        );
        let problem = Problem::new(cause, "select by a label that the policy's file has");
        return problem.at(Code::UncoveredMarker, &marker.location);
    }
    let part = format!("metadata.labels.{label}");
    let problem = unknown_variable(
        &part,
        variable,
        "Git gives it no value, and `policySelector` depends on it",
    );
    problem
        .about(format!("ImagePolicy `{}`", marker.policy()))
        .at(Code::UnknownVariable, &marker.location)
}
