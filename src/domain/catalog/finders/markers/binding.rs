//! Collects the ImagePolicies, each bound to its repository and each only once.

use super::read::Marker;
use std::collections::{BTreeMap, HashMap};

use super::candidates::PolicyCandidate;
use crate::domain::catalog::finders::Findings;
use crate::domain::catalog::policies;
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::Definition;
use crate::domain::flux::{Object, Objects, PolicySpec, sort_unused};
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::id::PolicyId;

/// Each takes a look at every name, and so many slips have one cause.
const MAX_SUGGESTIONS: usize = 50;

/// A policy, or why there is none.
type Binding = Result<PolicyId, Vec<Diagnostic>>;

pub struct PolicyBinder<'a> {
    objects: &'a Objects,
    pub findings: Findings,
    suggestions: usize,
    /// For each policy that a marker needs, its binding in each namespace.
    bindings: HashMap<usize, BTreeMap<String, Binding>>,
    /// The policies by name and locations. Scopes that agree on one share it.
    twins: BTreeMap<(String, [Option<Location>; 4]), Vec<PolicyId>>,
}

impl<'a> PolicyBinder<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        let (findings, bindings, twins) = Default::default();
        Self { objects, findings, suggestions: 0, bindings, twins }
    }

    pub fn may_suggest(&mut self) -> bool {
        self.suggestions += 1;
        self.suggestions <= MAX_SUGGESTIONS
    }

    /// Adds the definition of every policy, and with `reports` the faults of those no marker needs.
    pub fn finish(mut self, reports: bool) -> Findings {
        let objects = self.objects;
        for (index, policy) in objects.policies.iter().enumerate() {
            let scope = &objects.scopes[policy.scope];
            let needed = self.bindings.get(&index).and_then(|all| all.values().next()).cloned();
            let binding = needed.unwrap_or_else(|| {
                let (binding, findings) = self.bind(policy, policy.id.namespace.as_deref());
                if reports && objects.stands_out(policy, &objects.policies) {
                    let Findings { diagnostics, lints, .. } = &mut self.findings;
                    findings
                        .into_iter()
                        .for_each(|found| sort_unused(scope, found, diagnostics, lints));
                }
                binding
            });
            self.findings.definitions.push(Definition {
                namespace: policy.id.namespace.clone(),
                name: policy.id.name.clone(),
                location: policy.location.clone(),
                scope: scope.title.clone(),
                policy: binding,
            });
        }
        self.findings
    }

    /// Binds a policy for a marker, which makes all that is wrong with it matter.
    pub fn needed(&mut self, candidate: &PolicyCandidate<'a>, marker: &Marker) -> Option<PolicyId> {
        if let Some(known) =
            self.bindings.get(&candidate.index).and_then(|all| all.get(&marker.namespace))
        {
            return known.as_ref().ok().copied();
        }
        let (binding, findings) = self.bind(candidate.policy, Some(&marker.namespace));
        self.findings.diagnostics.extend(findings);
        self.bindings
            .entry(candidate.index)
            .or_default()
            .insert(marker.namespace.clone(), binding.clone());
        binding.ok()
    }

    /// The binding, and every finding about the policy and its repository.
    fn bind(
        &mut self,
        policy: &Object<PolicySpec>,
        namespace: Option<&str>,
    ) -> (Binding, Vec<Diagnostic>) {
        let mut findings = Vec::new();
        let (objects, may_suggest) = (self.objects, &mut || self.may_suggest());
        let binding = policies::bind(objects, policy, namespace, may_suggest, &mut findings);
        let binding = binding.map(|new| self.share(new));
        findings.extend(binding.clone().err().unwrap_or_default());
        (binding, findings)
    }

    /// The policy's id. It is added unless another scope has done so.
    pub fn share(&mut self, new: ResolvedPolicy) -> PolicyId {
        let key = (new.name.clone(), new.locations().map(Option::<&_>::cloned));
        let (all, namesakes) = (&mut self.findings.policies, self.twins.entry(key).or_default());
        let is_twin = |&index: &PolicyId| all[index].agrees_with(&new);
        namesakes.iter().copied().find(is_twin).unwrap_or_else(|| {
            let id = all.push_and_get_key(new);
            namesakes.push(id);
            id
        })
    }
}
