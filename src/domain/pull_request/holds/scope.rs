//! Which automations a hold counts for, and when it ends.
//!
//! A hold belongs to the values that it was made for: those of its policy below the update path
//! that its automation had. So it outlives that automation's name and path, and a decline in
//! production leaves staging alone. If those values cannot be found, because their folder or their
//! base has another name now, it passes to the automations whose first pull request came later.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::VersionHold;
use super::history::{BranchHistory, PullHistory};
use crate::domain::catalog::{SkipReason, Target};
use crate::domain::plan::{Change, Plan};
use crate::domain::policy::Parts;
use crate::domain::pull_request::base::PlannedBase;
use crate::domain::pull_request::branch::name_on;
use crate::domain::pull_request::record::{VersionHash, hash};
use crate::domain::pull_request::split::bumps::AutomationBumps;
use crate::domain::pull_request::split::names::parts;
use crate::domain::types::collections::grouped;
use crate::domain::types::git::Refs;
use crate::domain::types::id::AutomationId;
use crate::domain::types::text::fingerprint;
use crate::domain::types::tree::path::is_within;

/// The holds that count for each automation of one base, by the hash of their policy's name.
#[derive(Default)]
pub struct BaseHolds {
    applied: BTreeMap<AutomationId, BTreeMap<String, Vec<AppliedHold>>>,
    /// Those that the base has moved past, each with its branch.
    passed: Vec<(String, VersionHash)>,
}

#[derive(Clone)]
pub struct AppliedHold {
    /// The branch of the pull request that it comes from.
    pub branch: String,
    pub version: VersionHash,
    pub hold: VersionHold,
    pub is_merged: bool,
    /// The pull request of that branch in which "Start over" ends it.
    pub way_out: Option<u64>,
    /// If its own values cannot be found, the tags that any value of its policy has.
    pub tags_in_use: BTreeSet<String>,
}

/// One base's automations and values, as holds are matched with them.
struct HoldScopes<'a> {
    plan: &'a Plan,
    /// The automations by the names of their own branches.
    live: BTreeMap<String, AutomationId>,
    /// The number of each one's first pull request, if it has had any.
    first_pulls: BTreeMap<AutomationId, u64>,
    /// The targets by the hash of their policy's name.
    targets: BTreeMap<String, Vec<&'a Target>>,
    /// A file cannot be read, so a policy may have more values.
    is_incomplete: bool,
}

impl BaseHolds {
    /// `base` is the base of the automations that name none.
    pub fn new(history: &PullHistory, plan: &Plan, base: &str, refs: &Refs) -> Self {
        let mut all = Self::default();
        if history.branches.is_empty() {
            return all;
        }
        let scopes = HoldScopes::new(history, plan, base);
        let automations = plan.catalog.automations.iter();
        let bases = BTreeSet::from_iter(automations.map(|one| one.base.as_deref().unwrap_or(base)));
        for (name, branch) in &history.branches {
            let own = scopes.live.get(parts(name).0).copied();
            let is_here = own.is_some() || bases.contains(branch.base.as_str());
            if is_here || !refs.branches.contains_key(&branch.base) {
                all.add(&scopes, (name, branch), own, is_here);
            }
        }
        all
    }

    /// Adds the holds of a branch, which may be the `own` of an automation. Unless it `is_here`,
    /// its base is gone.
    fn add(
        &mut self,
        scopes: &HoldScopes<'_>,
        (name, branch): (&str, &BranchHistory),
        own: Option<AutomationId>,
        is_here: bool,
    ) {
        let automations = &scopes.plan.catalog.automations;
        let path = own.map(|own| &automations[own].path).or(branch.path.as_ref());
        for (version, hold, is_merged) in branch.holds.iter() {
            let all = scopes.targets.get(version.policy()).map_or(&[][..], Vec::as_slice);
            let is_covered = |target: &&Target| match own {
                Some(own) => automations[own].covers_file(&target.location.file),
                None => path.is_some_and(|path| is_within(&target.location.file, path)),
            };
            let covered: Vec<_> = all.iter().copied().filter(is_covered).collect();
            let is_lost = own.is_none() && covered.is_empty();
            let values = if is_lost { all } else { &covered[..] };
            if is_here && scopes.has_passed(values.iter().copied(), hold) {
                self.passed.push((name.to_owned(), version.clone()));
                continue;
            }
            let mut heirs: BTreeSet<_> =
                values.iter().flat_map(|target| &target.automations).copied().chain(own).collect();
            if is_lost && scopes.is_incomplete {
                heirs.extend(automations.keys());
            }
            if is_lost || !is_here {
                heirs.retain(|&heir| {
                    scopes.first_pulls.get(&heir).is_none_or(|&first| first > branch.newest)
                        || (is_here && path.is_some_and(|path| *path == automations[heir].path))
                });
            }
            let tags = all.iter().filter(|_| is_lost).filter_map(|target| target.parts().tag);
            let applied = AppliedHold {
                branch: name.to_owned(),
                version: version.clone(),
                hold: hold.clone(),
                is_merged,
                way_out: branch.latest(),
                tags_in_use: tags.map(str::to_owned).collect(),
            };
            for heir in heirs {
                let its = all.iter().copied().filter(|target| target.automations.contains(&heir));
                if !scopes.has_passed(its, hold) {
                    let holds = self.applied.entry(heir).or_default();
                    holds.entry(version.policy().to_owned()).or_default().push(applied.clone());
                }
            }
        }
    }

    /// Those that keep a change out. One without a tag may be for any version.
    pub fn on(&self, automation: AutomationId, change: &Change<'_>) -> Vec<&AppliedHold> {
        let tag = Parts::of(change.target.part, &change.new).tag.map(|tag| tag.replace('+', "_"));
        let same = |held: &&AppliedHold| {
            held.hold
                .tag
                .as_ref()
                .is_none_or(|own| tag.as_ref().is_none_or(|tag| own.replace('+', "_") == *tag))
        };
        self.of(automation, &hash(&change.target.policy_name)).iter().filter(same).collect()
    }

    /// The holds of an automation on the policy with this hash.
    pub fn of(&self, automation: AutomationId, policy: &str) -> &[AppliedHold] {
        let holds = self.applied.get(&automation).and_then(|holds| holds.get(policy));
        holds.map_or(&[], Vec::as_slice)
    }
}

impl<'a> HoldScopes<'a> {
    fn new(history: &PullHistory, plan: &'a Plan, base: &str) -> Self {
        let automations = plan.catalog.automations.iter_enumerated();
        let live: BTreeMap<_, _> = automations
            .map(|(index, one)| (name_on(one.base.as_deref().unwrap_or(base), one), index))
            .collect();
        let mut first_pulls = BTreeMap::new();
        for (name, branch) in &history.branches {
            if let Some(&automation) = live.get(parts(name).0) {
                let first = first_pulls.entry(automation).or_insert(branch.first);
                *first = branch.first.min(*first);
            }
        }
        let targets = grouped(&plan.catalog.targets, |target| hash(&target.policy_name));
        let is_incomplete = plan.uneditable_files().next().is_some();
        Self { plan, live, first_pulls, targets, is_incomplete }
    }

    /// Whether it is certain that all of these values that can move have a later tag than the hold.
    fn has_passed(&self, values: impl Iterator<Item = &'a Target>, hold: &VersionHold) -> bool {
        let Some(tag) = hold.tag.as_deref().filter(|_| !self.is_incomplete) else { return false };
        let moving =
            values.filter(|target| !matches!(target.skip_reason, Some(SkipReason::Held(_))));
        let place = |target: &Target| {
            let (now, resolved) = (target.parts().tag?, self.plan.policy_of(target));
            Some(resolved.and_then(|resolved| resolved.policy.place(now, tag)))
        };
        let mut places = moving.filter_map(place).peekable();
        places.peek().is_some() && places.all(|place| place == Some(Ordering::Greater))
    }
}

impl AppliedHold {
    pub fn id(&self) -> String {
        id(&self.branch, &self.version, &self.hold)
    }
}

/// It has the pull request, so that an old tick does not end a later hold on the same version.
fn id(branch: &str, version: &VersionHash, hold: &VersionHold) -> String {
    fingerprint([branch, version.as_str(), &hold.pull.unwrap_or_default().to_string()], 16)
}

impl PullHistory {
    /// Ends the holds with these ids.
    pub fn free(&mut self, ids: &BTreeSet<String>) {
        for (name, branch) in self.branches.iter_mut().filter(|_| !ids.is_empty()) {
            let ticked = branch
                .holds
                .iter()
                .filter(|(version, hold, _)| ids.contains(&id(name, version, hold)));
            for version in Vec::from_iter(ticked.map(|(version, ..)| version.clone())) {
                branch.end_hold(&version);
            }
        }
    }

    /// Ends the holds that the base has moved past, and those that "Start over" reaches from
    /// another branch than their own. `ticked` has the branches whose open pull request asks for it.
    pub fn end_holds(&mut self, base: &PlannedBase<'_>, ticked: &BTreeSet<&str>) {
        let mut ended = base.holds.passed.clone();
        for (&index, holds) in &base.holds.applied {
            let bumps = AutomationBumps::new(base, index);
            let due = BTreeMap::from_iter(
                bumps.branch_for_policy.iter().map(|(policy, branch)| (hash(policy), branch)),
            );
            for (policy, holds) in holds {
                let usual = bumps.split.is_none().then_some(&bumps.main);
                let Some(name) = due.get(policy).copied().or(usual) else { continue };
                // The box of a finished pull request stays ticked, but says nothing of later ones.
                let idle = self.branches.get(name).filter(|branch| branch.open.is_none());
                let last = idle.and_then(|branch| branch.last.as_ref());
                let up_to = last.filter(|last| last.start_over).map(|last| last.number);
                let is_ended = |applied: &&AppliedHold| {
                    ticked.contains(name.as_str())
                        || (up_to.is_some() && applied.hold.pull <= up_to)
                };
                let holds = holds.iter().filter(is_ended);
                ended
                    .extend(holds.map(|applied| (applied.branch.clone(), applied.version.clone())));
            }
        }
        for (name, version) in ended {
            if let Some(branch) = self.branches.get_mut(&name) {
                branch.end_hold(&version);
            }
        }
    }
}
