//! Puts policies into the catalog, each bound to its repository and each only once.

use super::Marker;
use super::candidates::PolicyCandidate;
use super::resolve::MarkerResolver;
use crate::domain::types::id::{PolicyId};
use crate::domain::catalog::policies;
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::{Catalog, Definition};
use crate::domain::flux::{Object, PolicySpec, sort_unused};
use crate::domain::types::diagnostic::Diagnostic;

/// An index into the catalog's policies, or why there is none.
pub type Binding = Result<PolicyId, Vec<Diagnostic>>;

impl<'a> MarkerResolver<'a> {
    /// Lists every policy in the catalog, and with `reports` the faults of those no marker needs.
    pub fn finish(mut self, reports: bool) {
        let objects = self.objects;
        for (index, policy) in objects.policies.iter().enumerate() {
            let scope = &objects.scopes[policy.scope];
            let needed = self.bound.get(&index).and_then(|all| all.values().next()).cloned();
            let binding = needed.unwrap_or_else(|| {
                let (binding, findings) = self.bind(policy, policy.id.namespace.as_deref());
                if reports && objects.stands_out(policy, &objects.policies) {
                    let Catalog { diagnostics, lints, .. } = &mut *self.catalog;
                    findings
                        .into_iter()
                        .for_each(|found| sort_unused(scope, found, diagnostics, lints));
                }
                binding
            });
            self.catalog.definitions.push(Definition {
                namespace: policy.id.namespace.clone(),
                name: policy.id.name.clone(),
                place: policy.place.clone(),
                scope: scope.title.clone(),
                policy: binding,
            });
        }
    }

    /// Binds a policy for a marker, which makes all that is wrong with it matter.
    pub(super) fn needed(
        &mut self,
        candidate: &PolicyCandidate<'a>,
        marker: &Marker,
    ) -> Option<PolicyId> {
        if let Some(known) =
            self.bound.get(&candidate.index).and_then(|all| all.get(&marker.namespace))
        {
            return known.as_ref().ok().copied();
        }
        let (binding, findings) = self.bind(candidate.policy, Some(&marker.namespace));
        self.catalog.diagnostics.extend(findings);
        self.bound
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

    /// The policy's index in the catalog, to which it is added unless another scope has done so.
    pub(super) fn share(&mut self, new: ResolvedPolicy) -> PolicyId {
        let key = (new.name.clone(), new.places().map(Option::<&_>::cloned));
        let (all, namesakes) = (&mut self.catalog.policies, self.twins.entry(key).or_default());
        let is_twin = |&index: &PolicyId| all[index].agrees_with(&new);
        namesakes.iter().copied().find(is_twin).unwrap_or_else(|| {
            let id = all.push_and_get_key(new);
namesakes.push(id);
id
        })
    }
}
