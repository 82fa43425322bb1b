//! Narrows the policies of one name, from every scope, to those that a marker could mean.

use std::collections::BTreeSet;

use super::coverage;
use super::coverage::{Coverage, CoveringAutomations};
use super::read::Marker;
use crate::domain::flux::{Object, Objects, PolicySpec};
use crate::domain::types::collections::narrow;

/// A policy that a marker could mean.
pub struct PolicyCandidate<'a> {
    pub index: usize,
    pub policy: &'a Object<PolicySpec>,
    pub covers: Vec<Coverage<'a>>,
}

impl PolicyCandidate<'_> {
    fn has_own_cover(&self) -> bool {
        self.covers.iter().any(|cover| cover.is_own)
    }
}

/// The policies of the marker's name, from the scopes that have most to do with it. `None` if
/// the marker is the business of another base branch.
pub fn of<'a>(
    objects: &'a Objects,
    [here, elsewhere]: [&CoveringAutomations<'_>; 2],
    marker: &Marker,
) -> Option<Vec<PolicyCandidate<'a>>> {
    let id = marker.id();
    let mut found = finalists(objects, here, marker);
    let is_served_by = |reach: &CoveringAutomations<'_>| match found.is_empty() {
        true => coverage::in_reach(reach, marker).next().is_some(),
        false => found.iter().any(|candidate| {
            !coverage::covers(objects, reach, marker, candidate.policy).is_empty()
        }),
    };
    if is_served_by(elsewhere) && !is_served_by(here) {
        return None;
    }
    let scope = |candidate: &PolicyCandidate<'_>| &objects.scopes[candidate.policy.scope];
    let has_own = |candidate: &PolicyCandidate<'_>| {
        candidate.has_own_cover() || coverage::may_have_cover(objects, marker, candidate.policy)
    };
    if !narrow(&mut found, has_own) {
        narrow(&mut found, |candidate| !candidate.covers.is_empty());
    }
    let best = found.iter().map(|candidate| scope(candidate).standing).max();
    found.retain(|candidate| Some(scope(candidate).standing) == best);
    narrow(&mut found, |candidate| scope(candidate).reads.contains(&marker.location.file));
    narrow(&mut found, |candidate| candidate.policy.id.matches(&id));
    let is_open = |candidate: &PolicyCandidate<'_>| {
        coverage::may_have_cover(objects, marker, candidate.policy)
    };
    narrow(&mut found, |candidate| {
        candidate.covers.iter().any(|cover| cover.is_active) || is_open(candidate)
    });
    Some(found)
}

/// The policies of the marker's name, less some that are sure to lose. Every cluster may have one,
/// so the few scopes that read the file or cover it are tried first.
fn finalists<'a>(
    objects: &'a Objects,
    here: &CoveringAutomations<'_>,
    marker: &Marker,
) -> Vec<PolicyCandidate<'a>> {
    let id = marker.id();
    let candidates = |indexes: BTreeSet<usize>| -> Vec<_> {
        let candidate = |index: usize| {
            let policy = &objects.policies[index];
            PolicyCandidate {
                index,
                policy,
                covers: coverage::covers(objects, here, marker, policy),
            }
        };
        indexes.into_iter().map(candidate).collect()
    };
    let in_scope = |scope: &usize| objects.policies.possibly_in(*scope, &id);
    let (count, best) = objects.policies.bounds(&id);
    if count > 1 {
        let readers = objects.readers.get(&marker.location.file).into_iter().flatten();
        let readers = readers.filter(|scope| Some(objects.scopes[**scope].standing) == best);
        let readers = candidates(readers.flat_map(in_scope).collect());
        if readers.iter().any(PolicyCandidate::has_own_cover) {
            return readers;
        }
        let copies =
            coverage::in_reach(here, marker).flat_map(|(_, automation)| &automation.copies);
        let owners = copies.map(|copy| &copy.scope).chain(&objects.with_broken_automation);
        let owners = candidates(owners.flat_map(in_scope).collect());
        if owners.iter().any(PolicyCandidate::has_own_cover) {
            return owners;
        }
        let is_open = owners
            .iter()
            .any(|candidate| coverage::may_have_cover(objects, marker, candidate.policy));
        if !is_open && readers.iter().any(|candidate| !candidate.covers.is_empty()) {
            return readers;
        }
    }
    candidates(objects.policies.possibly(&id).collect())
}
