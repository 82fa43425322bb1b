//! Shares an automation's bumps among its branches, and has each brought up to date.
//!
//! A bump leaves a pull request only once another has it, and not at all while it is in doubt or a
//! person holds either of the two. So a change of `split` loses none and leaves none offered twice.

use std::collections::{BTreeMap, BTreeSet};

use super::branch::BranchSync;
use super::context::{BranchOutcome, RepoContext};
use super::merge::{MergeVerdict, MergeVerdicts};
use super::observed_branch;
use super::observed_branch::ObservedBranch;
use crate::domain::catalog::{Automation, Target};
use crate::domain::plan::{Change, HeldBump, TargetState};
use crate::domain::policy::{BumpKind, Parts};
use crate::domain::pull_request;
use crate::domain::pull_request::{
    BranchAction, BranchPulls, BranchStatus, OtherBranchRecord, PlannedBase, Record, hash,
    new_values, record_of,
};
use crate::domain::report::AutomationReport;
use crate::domain::settings::Split;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;

/// An automation, and what is due for it.
pub struct AutomationSync<'s, 'a> {
    pub site: &'s RepoContext<'s>,
    pub base: &'s PlannedBase<'a>,
    /// The automation's, in the plan's catalog.
    pub index: usize,
    pub automation: &'a Automation,
    /// The name of its own branch.
    pub main: String,
    pub due: Vec<Change<'a>>,
    branch_for_policy: BTreeMap<&'a str, String>,
}

/// Where one policy's values are, and where they go. Both are indexes into the lanes.
struct Assignment {
    current: Vec<usize>,
    owners: Vec<usize>,
}

/// Reconciles the automation with this index in the plan's catalog. There is an outcome for each
/// branch that matters, and at least one.
pub async fn reconcile<'a>(
    site: &RepoContext<'_>,
    base: &PlannedBase<'a>,
    index: usize,
    verdicts: &MergeVerdicts,
) -> Vec<BranchOutcome<'a>> {
    let (automation, due) = (&base.plan.catalog.automations[index], base.plan.changes_of(index));
    let main = pull_request::name(automation);
    let branch_for_policy =
        pull_request::branch_for_policy(&main, automation.options.split.unwrap_or_default(), &due);
    let family = AutomationSync { site, base, index, automation, main, due, branch_for_policy };
    match base.pause(index) {
        Some(reason) => family.rest(reason),
        None => match family.observe().await {
            Ok(lanes) => family.deliver(lanes, verdicts).await,
            Err(error) => vec![family.fail(error)],
        },
    }
}

impl<'a> AutomationSync<'_, 'a> {
    fn split(&self) -> Split {
        self.automation.options.split.unwrap_or_default()
    }

    fn with_open_pulls(&self) -> impl Iterator<Item = &String> {
        observed_branch::with_open_pulls(self.site, &self.main)
    }

    pub fn delivery(&self, branch: &str) -> BranchStatus {
        observed_branch::delivery(
            self.site,
            self.automation.base.as_deref().unwrap_or(self.base.name),
            branch,
        )
    }

    /// Open pull requests stay as they are.
    fn rest(&self, reason: &str) -> Vec<BranchOutcome<'a>> {
        let mut names: BTreeSet<_> = self.with_open_pulls().collect();
        let is_idle = names.is_empty()
            && !(self.automation.suspended || self.automation.broken)
            && self.base.plan.waiting_of(self.index).is_empty()
            && self.due.is_empty();
        if names.is_empty() {
            names.insert(&self.main);
        }
        let mut outcomes = Vec::new();
        for name in names {
            let mut delivery = self.delivery(name);
            if !is_idle {
                delivery.hold(reason);
            }
            let report = AutomationReport::new(self.automation, &[]);
            outcomes.push(BranchOutcome::new(report, delivery, Vec::new(), None));
        }
        outcomes
    }

    fn fail(&self, error: Diagnostic) -> BranchOutcome<'a> {
        let report = AutomationReport::new(self.automation, &self.due);
        BranchOutcome::new(report, self.delivery(&self.main), Vec::new(), Some(error.into()))
    }

    /// All or none, since any of them may have a bump.
    async fn observe(&self) -> Result<Vec<ObservedBranch>, Diagnostic> {
        let existing =
            pull_request::branches(self.site.refs, &self.main).into_iter().map(|(name, _)| name);
        let branch_for_policy: BTreeSet<_> = self.branch_for_policy.values().collect();
        let open: BTreeSet<_> = self.with_open_pulls().collect();
        let names: BTreeSet<_> =
            existing.chain(branch_for_policy.clone()).chain(open.clone()).collect();
        self.site.prefetch(names.difference(&open).copied()).await;
        let mut lanes = Vec::new();
        for name in &names | &BTreeSet::from([&self.main]) {
            let lane = ObservedBranch::observe(
                self.site,
                self.base,
                name,
                branch_for_policy.contains(name),
            )
            .await?;
            let is_wanted =
                *name == self.main || branch_for_policy.contains(name) || open.contains(name);
            lanes.extend((is_wanted || !lane.branch.is_copy(name)).then_some(lane));
        }
        Ok(lanes)
    }

    fn place(
        &self,
        lanes: &[ObservedBranch],
        verdicts: &MergeVerdicts,
    ) -> BTreeMap<&'a str, Assignment> {
        let Self { base, automation, .. } = *self;
        let has_unread = pull_request::uneditable(base, automation).next().is_some();
        let is_frozen = |lane: &ObservedBranch| {
            lane.is_frozen(base.name)
                || matches!(
                    verdicts.of(&lane.name, lane.branch.tip()),
                    Some(MergeVerdict::Taken(_))
                )
        };
        let is_frozen: Vec<_> = lanes.iter().map(is_frozen).collect();
        let changed = |lane: &ObservedBranch| {
            new_values(if lanes.len() > 1 { lane.branch.changes() } else { &[] })
        };
        let changed: Vec<_> = lanes.iter().map(changed).collect();
        let position = |name: &String| lanes.iter().position(|lane| lane.name == *name);
        let usual = position(&self.main).filter(|_| self.split() == Split::None);
        let place = |(policy, targets): (&'a str, Vec<(&Target, &TargetState)>)| {
            let holds = |&index: &usize| {
                let BranchPulls { open, memory, .. } = &lanes[index].pulls;
                lanes.len() == 1
                    || (open.is_some() && memory.record.offers(&hash(policy)))
                    || targets.iter().any(|(one, _)| changed[index].contains_key(&one.address()))
            };
            let current: Vec<_> = (0..lanes.len()).filter(holds).collect();
            let home = self.branch_for_policy.get(policy).and_then(position);
            let is_unknown =
                targets.iter().any(|(_, state)| matches!(state, TargetState::Unknown(_)));
            let stays = has_unread || is_unknown || home.is_some_and(|home| is_frozen[home]);
            let mut owners = current.clone();
            owners.retain(|&index| stays || is_frozen[index]);
            if owners.is_empty() {
                owners.extend(home.or(usual));
            }
            (policy, Assignment { current, owners })
        };
        let targets = base.plan.targets_of(self.index);
        grouped(targets, |(target, _)| target.policy_name.as_str()).into_iter().map(place).collect()
    }

    async fn deliver(
        &self,
        lanes: Vec<ObservedBranch>,
        verdicts: &MergeVerdicts,
    ) -> Vec<BranchOutcome<'a>> {
        let mut placings = self.place(&lanes, verdicts);
        let known: BTreeMap<_, _> = lanes
            .iter()
            .map(|lane| (lane.name.clone(), OtherBranchRecord::from(&lane.pulls)))
            .collect();
        let mut queue: Vec<_> = lanes.into_iter().enumerate().collect();
        let mut outcomes = BTreeMap::new();
        while !queue.is_empty() {
            let loses_bumps = |index: usize, Assignment { current, owners }: &Assignment| {
                current.contains(&index) && !owners.contains(&index)
            };
            let waits = |index: usize| {
                let is_to_come = |owner: &usize| queue.iter().any(|(own, _)| own == owner);
                placings
                    .values()
                    .any(|one| loses_bumps(index, one) && one.owners.iter().any(is_to_come))
            };
            // Where two exchange bumps, one must go first.
            let next = queue.iter().position(|(index, _)| !waits(*index)).unwrap_or(0);
            let (index, lane) = queue.remove(next);
            let owned = placings.iter().filter(|(_, placing)| placing.owners.contains(&index));
            let is_moved = |(policy, one): (&&str, &Assignment)| {
                loses_bumps(index, one) && self.branch_for_policy.contains_key(policy)
            };
            let (owned, loses_bumps) =
                (owned.map(|(policy, _)| *policy).collect(), placings.iter().any(is_moved));
            let verdict = verdicts.of(&lane.name, lane.branch.tip());
            let (outcome, pull) = BranchSync::new(self, &lane.name, &known, owned, loses_bumps)
                .run(lane, verdict)
                .await;
            let record = pull.as_ref().and_then(|pull| record_of(pull).ok());
            for (policy, Assignment { current, owners }) in &mut placings {
                let has_it = |record: &Record| record.offers(&hash(policy));
                let is_declined =
                    || outcome.held.iter().any(|(c, _)| c.target.policy_name == *policy);
                if owners.contains(&index)
                    && matches!(outcome.verb(), BranchAction::Fail | BranchAction::Hold)
                    && !(record.iter().any(has_it) || is_declined())
                {
                    owners.extend(&*current);
                }
            }
            outcomes.insert(index, outcome);
        }
        let mut outcomes: Vec<_> = outcomes.into_values().collect();
        // The first is that of the automation's own branch.
        let (keeps_first, mut position) =
            (self.split() != Split::Image || outcomes.iter().all(BranchOutcome::is_idle), 0);
        outcomes.retain(|outcome| {
            position += 1;
            !outcome.is_idle() || (position == 1 && keeps_first)
        });
        outcomes
    }

    /// The bumps that gates hold, of those that belong on this branch or whose policy it has.
    pub fn gated(&self, branch: &str, owned: &BTreeSet<&str>) -> Vec<HeldBump<'a>> {
        let home = |HeldBump { target, policy, wanted, .. }: &HeldBump<'_>| {
            let [old, new] = [&target.slot.value, *wanted].map(|one| Parts::of(target.field, one));
            let is_major = |(from, to)| {
                old.downgrades_to(&new, &policy.policy)
                    || (from != to
                        && BumpKind::between(from, to, Some(&policy.policy)) == BumpKind::Major)
            };
            match self.split() {
                Split::Image => pull_request::for_image(&self.main, &policy.image),
                Split::Major if old.tag.zip(new.tag).is_some_and(is_major) => {
                    pull_request::for_major(&self.main)
                }
                _ => self.main.clone(),
            }
        };
        // Of the two that `major` makes, one that is alone lists them all.
        let is_alone = self.split() == Split::Major
            && self.branch_for_policy.values().all(|one| one == branch);
        let mut all = self.base.plan.waiting_of(self.index);
        all.retain(|one| {
            is_alone || owned.contains(one.target.policy_name.as_str()) || home(one) == branch
        });
        all
    }

    /// The branches of `main` on which these policies' bumps may have been offered, under any `split`.
    pub fn former_homes(&self, main: &str, policies: &BTreeSet<String>) -> BTreeSet<String> {
        if policies.is_empty() {
            return BTreeSet::new();
        }
        let joint = self.due.iter().filter(|change| change.together.is_some());
        let bound = self.targets(policies).filter_map(|target| self.base.plan.policy_of(target));
        let images = bound.chain(joint.filter_map(|change| change.policy));
        let images = images.map(|bound| pull_request::for_image(main, &bound.image));
        images.chain([main.to_owned(), pull_request::for_major(main)]).collect()
    }

    /// The other automations that cover a value of these policies.
    pub fn overlapping(&self, policies: &BTreeSet<String>) -> impl Iterator<Item = &'a Automation> {
        let mut all = BTreeSet::from_iter(self.targets(policies).flat_map(|one| &one.automations));
        all.remove(&self.index);
        let automations = &self.base.plan.catalog.automations;
        all.into_iter().map(|&index| &automations[index])
    }

    /// `policies` are named by their hashes.
    fn targets(&self, policies: &BTreeSet<String>) -> impl Iterator<Item = &'a Target> {
        let all = self.base.plan.targets_of(self.index).map(|(target, _)| target);
        all.filter(|target| policies.contains(&hash(&target.policy_name)))
    }
}
