//! Sorts targets into groups, and groups into the sets that move `together`.

use std::collections::{BTreeMap, BTreeSet};

use typed_index_collections::TiVec;

use crate::domain::catalog::{Catalog, SkipReason, Target};
use crate::domain::types::collections::{grouped, narrow};
use crate::domain::types::id::{AutomationId, TargetId};

/// A group is the targets with one policy, the same automations and the same reason to be skipped.
/// Most sets have one group. A policy's partners are those in its own automation, or where that
/// lacks one, in any other. No set has both ends of a promotion: each would wait for the other.
pub fn sets(catalog: &Catalog) -> Vec<Vec<Vec<TargetId>>> {
    let key = |&index: &TargetId| {
        let Target { policy_name, policy, automations, skip_reason, ignore_rule, .. } =
            &catalog.targets[index];
        (
            policy_name,
            policy,
            automations,
            ignore_rule,
            skip_reason.map(|reason| matches!(reason, SkipReason::Held(_))),
        )
    };
    let groups: Vec<_> = grouped(catalog.targets.keys(), key).into_values().collect();
    let first = |group: usize| &catalog.targets[groups[group][0]];
    let by_name = grouped(0..groups.len(), |&group| first(group).policy_name.as_str());
    let sources: TiVec<AutomationId, _> =
        catalog.automations.keys().map(|at| sources(catalog, at)).collect();
    let stage = |group| first(group).automations.iter().map(|&at| sources[at].len()).max();
    // Those within an automation come first, and then those of the earliest stages.
    let mut pairs = BTreeSet::new();
    for group in (0..groups.len()).filter(|&group| first(group).skip_reason.is_none()) {
        for &index in &first(group).automations {
            let automation = &catalog.automations[index];
            let lists = automation.groups_of(&first(group).policy_name);
            let listed: Vec<_> = lists.filter(|_| !automation.suspended).flatten().collect();
            if listed.is_empty() {
                continue;
            }
            for (_, own) in
                by_name.iter().filter(|(name, _)| listed.iter().any(|glob| glob.matches(name)))
            {
                let is_near = |other: usize| first(other).automations.contains(&index);
                let mut own = own.clone();
                narrow(&mut own, |&other| is_near(other));
                // An ignored copy of a value does not stop the others.
                narrow(&mut own, |&other| {
                    !matches!(first(other).skip_reason, Some(SkipReason::Held(_)))
                });
                let pair = |other| (!is_near(other), stage(group).max(stage(other)), group, other);
                pairs.extend(own.into_iter().map(pair));
            }
        }
    }
    // Several images may have their tag in one value.
    let mut holders = BTreeMap::new();
    for (group, &id) in
        groups.iter().enumerate().flat_map(|(at, ids)| ids.iter().map(move |id| (at, id)))
    {
        let Target { location, value, automations, .. } = &catalog.targets[id];
        let other = *holders.entry((location, value.offset(), automations)).or_insert(group);
        pairs.extend((other != group).then_some((false, None, group, other)));
    }
    let waits_for = |group: usize, other: usize| {
        let theirs = &first(other).automations;
        let mut own = first(group).automations.iter().filter(|at| !theirs.contains(at));
        own.any(|&at| theirs.iter().any(|source| sources[at].contains(source)))
    };
    let mut set: Vec<_> = (0..groups.len()).collect();
    for (_, _, group, other) in pairs {
        let (name, joined) = (set[group], set[other]);
        let members = |of| Vec::from_iter((0..groups.len()).filter(|&at| set[at] == of));
        if name == joined {
            continue;
        }
        let (ours, theirs) = (members(name), members(joined));
        if !ours.iter().any(|&a| theirs.iter().any(|&b| waits_for(a, b) || waits_for(b, a))) {
            theirs.into_iter().for_each(|at| set[at] = name);
        }
    }
    let sets = grouped(groups.into_iter().zip(set), |(_, set)| *set).into_values();
    sets.map(|groups| groups.into_iter().map(|(group, _)| group).collect()).collect()
}

/// The automations that this one is promoted from, directly or not.
fn sources(catalog: &Catalog, mut automation: AutomationId) -> BTreeSet<AutomationId> {
    let mut found = BTreeSet::new();
    while let Some(source) =
        catalog.promotions.get(&automation).and_then(|promotion| promotion.automation)
        && found.insert(source)
    {
        automation = source;
    }
    found
}
