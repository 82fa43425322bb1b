//! Decides what becomes of the branches and pull requests of automations that are gone.

use std::collections::BTreeSet;

use super::actions::{Action, Decision, update};
use super::branch::{Branch, is_for};
use super::branch_pulls::record_of;
use super::holds::Holds;
use super::record::Record;
use super::split::names::{is_well_formed, parts};
use super::text::{Body, BodyBlock, Notice};
use crate::domain::flux::BlindSpots;
use crate::domain::types::forge::{PullRequest, PullRequestUpdate};
use crate::domain::types::git::{BRANCH_PREFIX, ObjectId, Refs};

/// The automations that a pass found in a repository, and how sure it is that there are no others.
pub struct LiveAutomations<'a> {
    /// A branch of every automation.
    pub branches: &'a BTreeSet<String>,
    /// The branches that an earlier attempt has dealt with.
    pub written: &'a BTreeSet<String>,
    /// The bases that were read.
    pub bases: &'a [&'a str],
    pub blind_spots: &'a BlindSpots<'a>,
    /// Nothing failed. Otherwise a renamed automation may not have taken over all its bumps yet.
    pub has_no_errors: bool,
    /// A closed window keeps an automation, which may be a renamed one, from offering its bumps.
    pub is_deferred: bool,
}

impl LiveAutomations<'_> {
    /// The branches that are named like the bot's and belong to none of these, with their tips.
    pub fn orphans<'r>(&self, refs: &'r Refs) -> Vec<(&'r String, &'r ObjectId)> {
        let live: BTreeSet<_> = self.branches.iter().map(|name| parts(name).0).collect();
        let is_orphan = |(name, _): &(&String, _)| {
            name.starts_with(BRANCH_PREFIX)
                && is_well_formed(name)
                && !live.contains(parts(name).0)
                && !self.written.contains(*name)
        };
        refs.branches.iter().filter(is_orphan).collect()
    }

    /// Why the automation of this branch may not be gone after all.
    pub fn doubt(&self, branch: &str) -> Option<&'static str> {
        let mut foreign = self.blind_spots.foreign.iter();
        let is_foreign = foreign.any(|(namespace, name)| is_for(parts(branch).0, namespace, name));
        (self.blind_spots.general)
            .or(is_foreign
                .then_some("an automation of that name seems to be for another repository"))
            .or((!self.has_no_errors).then_some("this pass had an error"))
            .or(self.is_deferred.then_some("a `window` is closed or a `freeze` is on"))
    }

    /// Decides for an orphan. Its open pull request comes with this owner's hash in its record.
    pub fn decide(
        &self,
        name: &str,
        branch: &Branch,
        open: Option<(&PullRequest, &str)>,
    ) -> Decision {
        if let Some(doubt) = self.doubt(name) {
            return Decision::hold(format!(
                "its automation was not found, but {doubt}; if it is gone for good, close the pull request and delete the branch"
            ));
        }
        let mut decision = Decision::default();
        let delete = Action::DeleteBranch { from: branch.tip().cloned() };
        let record = open.and_then(|(open, _)| record_of(open).ok());
        let Some(((open, owner), record)) = open.zip(record) else {
            decision.actions.push(delete);
            return decision;
        };
        let body = Body::of(&open.body);
        let (body, close) = if record.owners.len() > 1 {
            // Another reader still had the automation. The last to lose it closes.
            let block = body.own_part();
            let left = Record::amend(block, |record| record.owners.retain(|hash| hash != owner));
            (left.map(|left| open.body.replace(block, &left)), false)
        } else if let Branch::Edited { .. } = branch {
            return Decision::hold(
                "its automation is gone, but the branch was edited by hand; merge or delete it",
            );
        } else {
            let offered = BTreeSet::new();
            let mut record = Record { offered, paused: false, auto_merge: None, ..record };
            if body.asks_to_start_over() {
                Holds::default().copy_to(&mut record);
            }
            (body.with(&BodyBlock::of_notice(Notice::Orphaned, record.to_comment())), true)
        };
        let body = body.unwrap_or_else(|| open.body.clone());
        let change = PullRequestUpdate { title: None, body, close };
        decision.text = update(open, change, &mut decision.actions);
        decision.actions.extend(close.then_some(delete));
        decision
    }
}
