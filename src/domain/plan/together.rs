//! Sorts targets into lanes, and lanes into the groups that move `together`.

use std::collections::BTreeSet;

use typed_index_collections::TiVec;

use crate::domain::catalog::{Catalog, SkipReason, Target};
use crate::domain::types::collections::{grouped, narrow};
use crate::domain::types::id::{AutomationId, TargetId};

/// Each lane is the indexes of targets with one policy, the same automations and the same obstacle.
/// Most groups have one lane. A policy's partners are those in its own automation, or where that
/// lacks one, in any other. No group has both ends of a promotion: each would wait for the other.
pub fn groups(catalog: &Catalog) -> Vec<Vec<Vec<TargetId>>> {
    let key = |&index: &TargetId| {
        let Target { policy_name, policy, automations, obstacle, .. } = &catalog.targets[index];
        (policy_name, policy, automations, obstacle.map(|one| matches!(one, SkipReason::Held(_))))
    };
    let lanes: Vec<_> = grouped(catalog.targets.keys(), key).into_values().collect();
    let first = |lane: usize| &catalog.targets[lanes[lane][0]];
    let by_name = grouped(0..lanes.len(), |&lane| first(lane).policy_name.as_str());
    let sources: TiVec<AutomationId, _> =
        catalog.automations.keys().map(|at| sources(catalog, at)).collect();
    let stage = |lane| first(lane).automations.iter().map(|&at| sources[at].len()).max();
    // Those within an automation come first, and then those of the earliest stages.
    let mut pairs = BTreeSet::new();
    for lane in (0..lanes.len()).filter(|&lane| first(lane).obstacle.is_none()) {
        for &index in &first(lane).automations {
            let automation = &catalog.automations[index];
            let lists = automation.groups_of(&first(lane).policy_name);
            let listed: Vec<_> = lists.filter(|_| !automation.suspended).flatten().collect();
            if listed.is_empty() {
                continue;
            }
            for (_, own) in
                by_name.iter().filter(|(name, _)| listed.iter().any(|g| g.matches(name)))
            {
                let is_near = |other: usize| first(other).automations.contains(&index);
                let mut own = own.clone();
                narrow(&mut own, |&other| is_near(other));
                // An ignored copy of a value does not stop the others.
                narrow(&mut own, |&other| {
                    !matches!(first(other).obstacle, Some(SkipReason::Held(_)))
                });
                let pair = |other| (!is_near(other), stage(lane).max(stage(other)), lane, other);
                pairs.extend(own.into_iter().map(pair));
            }
        }
    }
    let waits_for = |lane: usize, other: usize| {
        let theirs = &first(other).automations;
        let mut own = first(lane).automations.iter().filter(|at| !theirs.contains(at));
        own.any(|&at| theirs.iter().any(|source| sources[at].contains(source)))
    };
    let mut group: Vec<_> = (0..lanes.len()).collect();
    for (_, _, lane, other) in pairs {
        let (name, joined) = (group[lane], group[other]);
        let members = |of| Vec::from_iter((0..lanes.len()).filter(|&at| group[at] == of));
        if name == joined {
            continue;
        }
        let (ours, theirs) = (members(name), members(joined));
        if !ours.iter().any(|&a| theirs.iter().any(|&b| waits_for(a, b) || waits_for(b, a))) {
            theirs.into_iter().for_each(|at| group[at] = name);
        }
    }
    let groups = grouped(lanes.into_iter().zip(group), |(_, group)| *group).into_values();
    groups.map(|lanes| lanes.into_iter().map(|(lane, _)| lane).collect()).collect()
}

/// The automations that this one is promoted from, directly or not.
fn sources(catalog: &Catalog, mut automation: AutomationId) -> BTreeSet<AutomationId> {
    let mut found = BTreeSet::new();
    while let Some(source) = catalog.promotions.get(&automation).and_then(|one| one.automation)
        && found.insert(source)
    {
        automation = source;
    }
    found
}
