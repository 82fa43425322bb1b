//! The words for an update that a person declined or reverted.

use std::collections::{BTreeMap, BTreeSet};

use super::branch_pulls::BranchPulls;
use super::proposal::Proposal;
use crate::domain::plan::Change;
use crate::domain::policy::Parts;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PersonsRefusal {
    Declined,
    Reverted,
}

impl<'a> Proposal<'a> {
    /// Each change that is held, with the cause and the way out.
    pub fn held_changes(&self, pulls: &BranchPulls) -> impl Iterator<Item = (&Change<'a>, String)> {
        self.held.iter().map(move |change| (change, self.why_held(change, pulls)))
    }

    fn why_held(&self, change: &Change<'_>, pulls: &BranchPulls) -> String {
        let policy = change.target.policy_name.as_str();
        let name = change.policy.map_or(policy, |resolved| &resolved.image_as_written);
        let version = Parts::of(change.target.part, &change.new).tag.unwrap_or("this version");
        if self.refusals.contains_key(policy) {
            return format!("{version} of `{name}` was {}", self.held_reason(Some(policy), pulls));
        }
        let partners = self.held.iter().filter(|held| held.together == change.together);
        let partners = Vec::from_iter(partners.map(|held| held.target.policy_name.as_str()));
        let refusal = self.refusal_text(&partners, pulls);
        format!("{version} of `{name}` moves only `together` with an update that was {refusal}")
    }

    /// Why a policy is held, or all are, and the way out. It completes "it was".
    pub fn held_reason(&self, policy: Option<&str>, pulls: &BranchPulls) -> String {
        let held = self.refusals.keys().filter(|held| policy.is_none_or(|one| one == **held));
        self.refusal_text(&Vec::from_iter(held.copied()), pulls)
    }

    fn refusal_text(&self, policies: &[&str], pulls: &BranchPulls) -> String {
        let refusals = policies.iter().filter_map(|policy| self.refusals.get(policy).copied());
        let (verb, when) = match Vec::from_iter(BTreeSet::from_iter(refusals))[..] {
            [PersonsRefusal::Declined] => ("declined", "in"),
            [PersonsRefusal::Reverted] => ("reverted", "after"),
            _ => ("declined or reverted", "in"),
        };
        let latest = |numbers: &BTreeMap<&str, u64>| {
            policies.iter().filter_map(|policy| numbers.get(policy)).max().copied()
        };
        let decided = latest(&self.held_by)
            .map_or("before".to_owned(), |number| format!("{when} pull request {number}"));
        let last = pulls.last.as_ref().map(|last| last.number).max(latest(&self.ways_out));
        let newest = match pulls.open.as_ref().map(|pull| pull.number).or(last) {
            Some(number) => format!("pull request {number}"),
            None => "the latest pull request".to_owned(),
        };
        format!("{verb} {decided}; to have it offered again, tick \"Start over\" in {newest}")
    }
}
