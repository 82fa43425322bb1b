//! Shares an automation's bumps among its branches, and has each brought up to date.
//!
//! A bump leaves a pull request only once another has it, and not at all while it is in doubt or a
//! person holds either of the two. So a change of `split` loses none and leaves none offered twice.

use std::collections::{BTreeMap, BTreeSet};

use super::branch::Job;
use super::context::{Outcome, Site};
use super::merge::{Verdict, Verdicts};
use super::observed_branch;
use super::observed_branch::Lane;
use crate::domain::catalog::{Automation, Target};
use crate::domain::plan::{Change, State, Waiting};
use crate::domain::policy::{Kind, Parts};
use crate::domain::pull_request;
use crate::domain::pull_request::{
    Base, Delivery, Pulls, Record, Sibling, Verb, hash, new_values, record_of,
};
use crate::domain::report::AutomationReport;
use crate::domain::settings::Split;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;

/// An automation, and what is due for it.
pub struct Family<'s, 'a> {
    pub site: &'s Site<'s>,
    pub base: &'s Base<'a>,
    /// The automation's, in the plan's catalog.
    pub index: usize,
    pub automation: &'a Automation,
    /// The name of its own branch.
    pub main: String,
    pub due: Vec<Change<'a>>,
    homes: BTreeMap<&'a str, String>,
}

/// Where one policy's values are, and where they go. Both are indexes into the lanes.
struct Placing {
    holders: Vec<usize>,
    owners: Vec<usize>,
}

/// Reconciles the automation with this index in the plan's catalog. There is an outcome for each
/// branch that matters, and at least one.
pub async fn reconcile<'a>(
    site: &Site<'_>,
    base: &Base<'a>,
    index: usize,
    verdicts: &Verdicts,
) -> Vec<Outcome<'a>> {
    let (automation, due) = (&base.plan.catalog.automations[index], base.plan.changes_of(index));
    let main = pull_request::name(automation);
    let homes = pull_request::homes(&main, automation.options.split.unwrap_or_default(), &due);
    let family = Family { site, base, index, automation, main, due, homes };
    match base.pause(index) {
        Some(reason) => family.rest(reason),
        None => match family.observe().await {
            Ok(lanes) => family.deliver(lanes, verdicts).await,
            Err(error) => vec![family.fail(error)],
        },
    }
}

impl<'a> Family<'_, 'a> {
    fn split(&self) -> Split {
        self.automation.options.split.unwrap_or_default()
    }

    fn with_open_pulls(&self) -> impl Iterator<Item = &String> {
        observed_branch::with_open_pulls(self.site, &self.main)
    }

    pub fn delivery(&self, branch: &str) -> Delivery {
        observed_branch::delivery(
            self.site,
            self.automation.base.as_deref().unwrap_or(self.base.name),
            branch,
        )
    }

    /// Open pull requests stay as they are.
    fn rest(&self, reason: &str) -> Vec<Outcome<'a>> {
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
            outcomes.push(Outcome::new(report, delivery, Vec::new(), None));
        }
        outcomes
    }

    fn fail(&self, error: Diagnostic) -> Outcome<'a> {
        let report = AutomationReport::new(self.automation, &self.due);
        Outcome::new(report, self.delivery(&self.main), Vec::new(), Some(error.into()))
    }

    /// All or none, since any of them may have a bump.
    async fn observe(&self) -> Result<Vec<Lane>, Diagnostic> {
        let existing =
            pull_request::branches(self.site.refs, &self.main).into_iter().map(|(name, _)| name);
        let homes: BTreeSet<_> = self.homes.values().collect();
        let open: BTreeSet<_> = self.with_open_pulls().collect();
        let names: BTreeSet<_> = existing.chain(homes.clone()).chain(open.clone()).collect();
        self.site.prefetch(names.difference(&open).copied()).await;
        let mut lanes = Vec::new();
        for name in &names | &BTreeSet::from([&self.main]) {
            let lane = Lane::observe(self.site, self.base, name, homes.contains(name)).await?;
            let is_wanted = *name == self.main || homes.contains(name) || open.contains(name);
            lanes.extend((is_wanted || !lane.branch.is_copy(name)).then_some(lane));
        }
        Ok(lanes)
    }

    fn place(&self, lanes: &[Lane], verdicts: &Verdicts) -> BTreeMap<&'a str, Placing> {
        let Self { base, automation, .. } = *self;
        let has_unread = pull_request::uneditable(base, automation).next().is_some();
        let is_frozen = |lane: &Lane| {
            lane.is_frozen(base.name)
                || matches!(verdicts.of(&lane.name, lane.branch.tip()), Some(Verdict::Taken(_)))
        };
        let is_frozen: Vec<_> = lanes.iter().map(is_frozen).collect();
        let changed =
            |lane: &Lane| new_values(if lanes.len() > 1 { lane.branch.changes() } else { &[] });
        let changed: Vec<_> = lanes.iter().map(changed).collect();
        let position = |name: &String| lanes.iter().position(|lane| lane.name == *name);
        let usual = position(&self.main).filter(|_| self.split() == Split::None);
        let place = |(policy, targets): (&'a str, Vec<(&Target, &State)>)| {
            let holds = |&index: &usize| {
                let Pulls { open, memory, .. } = &lanes[index].pulls;
                lanes.len() == 1
                    || (open.is_some() && memory.record.offers(&hash(policy)))
                    || targets.iter().any(|(one, _)| changed[index].contains_key(&one.address()))
            };
            let holders: Vec<_> = (0..lanes.len()).filter(holds).collect();
            let home = self.homes.get(policy).and_then(position);
            let is_unknown = targets.iter().any(|(_, state)| matches!(state, State::Unknown(_)));
            let stays = has_unread || is_unknown || home.is_some_and(|home| is_frozen[home]);
            let mut owners = holders.clone();
            owners.retain(|&index| stays || is_frozen[index]);
            if owners.is_empty() {
                owners.extend(home.or(usual));
            }
            (policy, Placing { holders, owners })
        };
        let targets = base.plan.targets_of(self.index);
        grouped(targets, |(target, _)| target.policy_name.as_str()).into_iter().map(place).collect()
    }

    async fn deliver(&self, lanes: Vec<Lane>, verdicts: &Verdicts) -> Vec<Outcome<'a>> {
        let mut placings = self.place(&lanes, verdicts);
        let known: BTreeMap<_, _> =
            lanes.iter().map(|lane| (lane.name.clone(), Sibling::from(&lane.pulls))).collect();
        let mut queue: Vec<_> = lanes.into_iter().enumerate().collect();
        let mut outcomes = BTreeMap::new();
        while !queue.is_empty() {
            let gives_up = |index: usize, Placing { holders, owners }: &Placing| {
                holders.contains(&index) && !owners.contains(&index)
            };
            let waits = |index: usize| {
                let is_to_come = |owner: &usize| queue.iter().any(|(own, _)| own == owner);
                placings
                    .values()
                    .any(|one| gives_up(index, one) && one.owners.iter().any(is_to_come))
            };
            // Where two exchange bumps, one must go first.
            let next = queue.iter().position(|(index, _)| !waits(*index)).unwrap_or(0);
            let (index, lane) = queue.remove(next);
            let owned = placings.iter().filter(|(_, placing)| placing.owners.contains(&index));
            let is_moved = |(policy, one): (&&str, &Placing)| {
                gives_up(index, one) && self.homes.contains_key(policy)
            };
            let (owned, gives_up) =
                (owned.map(|(policy, _)| *policy).collect(), placings.iter().any(is_moved));
            let verdict = verdicts.of(&lane.name, lane.branch.tip());
            let (outcome, pull) =
                Job::new(self, &lane.name, &known, owned, gives_up).run(lane, verdict).await;
            let record = pull.as_ref().and_then(|pull| record_of(pull).ok());
            for (policy, Placing { holders, owners }) in &mut placings {
                let has_it = |record: &Record| record.offers(&hash(policy));
                let is_declined =
                    || outcome.held.iter().any(|(c, _)| c.target.policy_name == *policy);
                if owners.contains(&index)
                    && matches!(outcome.verb(), Verb::Fail | Verb::Hold)
                    && !(record.iter().any(has_it) || is_declined())
                {
                    owners.extend(&*holders);
                }
            }
            outcomes.insert(index, outcome);
        }
        let mut outcomes: Vec<_> = outcomes.into_values().collect();
        // The first is that of the automation's own branch.
        let (keeps_first, mut position) =
            (self.split() != Split::Image || outcomes.iter().all(Outcome::is_idle), 0);
        outcomes.retain(|outcome| {
            position += 1;
            !outcome.is_idle() || (position == 1 && keeps_first)
        });
        outcomes
    }

    /// The bumps that gates hold, of those that belong on this branch or whose policy it has.
    pub fn gated(&self, branch: &str, owned: &BTreeSet<&str>) -> Vec<Waiting<'a>> {
        let home = |Waiting { target, policy, wanted, .. }: &Waiting<'_>| {
            let [old, new] = [&target.slot.value, *wanted].map(|one| Parts::of(target.field, one));
            let is_major = |(from, to)| {
                old.downgrades_to(&new, &policy.policy)
                    || (from != to && Kind::between(from, to, Some(&policy.policy)) == Kind::Major)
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
        let is_alone = self.split() == Split::Major && self.homes.values().all(|one| one == branch);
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
