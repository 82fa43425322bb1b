//! Closes the pull requests and deletes the branches of automations that are gone.
//!
//! Several entries of the settings, or several bots, may serve one repository, and each sees only
//! its own automations. So the bot signs its work with a hash of where it read them, and clears
//! away only what bears its own.

use std::collections::BTreeSet;

use super::context::{BranchOutcome, RepoContext};
use super::execute::{BranchWriter, WriteError, forge_failure, git_failure};
use crate::domain::flux::BlindSpots;
use crate::domain::pull_request;
use crate::domain::pull_request::{
    Action, Body, BodyBlock, Branch, BranchAction, BranchPulls, BranchStatus, Decision, Notice,
    PullLink, Record, StopReason, record_of, update,
};
use crate::domain::report::AutomationReport;
use crate::domain::types::forge::{PullRequest, PullRequestUpdate};
use crate::domain::types::git::BRANCH_PREFIX;

/// What a pass found in a repository.
pub struct LiveAutomations<'a> {
    /// A branch of every automation.
    pub branches: &'a BTreeSet<String>,
    /// The branches that an earlier attempt has dealt with.
    pub done: &'a BTreeSet<String>,
    /// The bases that were read.
    pub bases: &'a [&'a str],
    pub doubts: &'a BlindSpots<'a>,
    /// Nothing failed. Otherwise a renamed automation may not have taken over all its bumps yet.
    pub has_no_errors: bool,
    /// A closed window keeps an automation, which may be a renamed one, from offering its bumps.
    pub is_deferred: bool,
}

/// An outcome for each branch that this site wrote for an automation that is not in the census.
pub async fn close_orphans(
    site: &RepoContext<'_>,
    live_automations: &LiveAutomations<'_>,
) -> Vec<BranchOutcome<'static>> {
    let live: BTreeSet<_> =
        live_automations.branches.iter().map(|name| pull_request::parts(name).0).collect();
    let mut outcomes = Vec::new();
    for (name, tip) in &site.refs.branches {
        if !name.starts_with(BRANCH_PREFIX)
            || !pull_request::is_well_formed(name)
            || live.contains(pull_request::parts(name).0)
            || live_automations.done.contains(name)
        {
            continue;
        }
        let mut orphan = Orphan {
            site,
            live_automations,
            name,
            tip,
            delivery: BranchStatus::new("", name.clone()),
        };
        let failure = orphan.clear().await.err();
        if failure.is_some() || orphan.delivery.action != BranchAction::None {
            let report = AutomationReport::of_orphan(name);
            outcomes.push(BranchOutcome::new(report, orphan.delivery, Vec::new(), failure));
        }
    }
    outcomes
}

struct Orphan<'a> {
    site: &'a RepoContext<'a>,
    live_automations: &'a LiveAutomations<'a>,
    name: &'a str,
    tip: &'a str,
    delivery: BranchStatus,
}

impl Orphan<'_> {
    async fn clear(&mut self) -> Result<(), WriteError> {
        let mut pulls = BranchPulls::among(self.site, self.name);
        let found = match &pulls.open {
            _ if pulls.foreign.is_some() => None,
            Some(open) => self.signed(open).await?,
            None if self.doubt().is_some() => None,
            None => {
                pulls.load_history(self.site, self.name).await.map_err(forge_failure)?;
                self.left_over(&pulls).await?
            }
        };
        let found = found.filter(|(_, branch)| pulls.open.is_some() || !branch.is_copy(self.name));
        let Some((base, branch)) = found else { return Ok(()) };
        let decision = self.decide(&branch, pulls.open.as_ref());
        self.delivery.describe(decision.verb(pulls.open.is_some()), decision.text);
        self.delivery.pull_request = pulls.open.as_ref().map(PullLink::from);
        self.delivery.base.clone_from(&base);
        if let Some(StopReason::Hold(reason)) = decision.stop {
            self.delivery.reason = Some(reason);
        }
        BranchWriter::new(self.site, self.name, &base, pulls.open).execute(&decision.actions).await
    }

    /// This site's source, if the record has it for the pull request's base, or for a name that no
    /// branch has any more. One that a person gave another base has neither.
    fn source_in(&self, pull: &PullRequest) -> Option<String> {
        let sources = record_of(pull).ok()?.sources;
        let own =
            |base: &String| Some(self.site.source_for(base)).filter(|one| sources.contains(one));
        own(&pull.base).or_else(|| self.site.former_bases().iter().find_map(own))
    }

    /// The base and the branch of a pull request whose record has this site's source.
    async fn signed(&self, pull: &PullRequest) -> Result<Option<(String, Branch)>, WriteError> {
        let base = self.source_in(pull).and_then(|_| self.site.refs.branches.get(&pull.base));
        let Some(base) = base else { return Ok(None) };
        Ok(Some((pull.base.clone(), self.site.inspect(base, self.tip).await?)))
    }

    /// A clean branch without a pull request: on plain git, or after a pass that died.
    async fn left_over(&self, pulls: &BranchPulls) -> Result<Option<(String, Branch)>, WriteError> {
        if pulls.newer.is_some() || pulls.ended_at(self.tip) {
            return Ok(None);
        }
        if let Some(last) = pulls.finished.first()
            && let Some(found @ (_, Branch::Clean { .. })) = self.signed(last).await?
        {
            return Ok(Some(found));
        }
        let tips = &self.site.refs.branches;
        for (name, base) in
            self.live_automations.bases.iter().filter_map(|&name| tips.get_key_value(name))
        {
            let comparison = self.site.store.compare(base, self.tip).await;
            let comparison = comparison.map_err(git_failure)?;
            let is_own = (self.site.former_bases().iter().chain([name]))
                .any(|base| pull_request::is_signed(&comparison, &self.site.source_for(base)));
            // A commit that names no branch may be on a person's copy.
            if let (true, clean @ Branch::Clean { made_for: Some(_), .. }) =
                (is_own, Branch::judge(self.tip, comparison))
            {
                return Ok(Some((name.clone(), clean)));
            }
        }
        Ok(None)
    }

    fn doubt(&self) -> Option<&'static str> {
        let LiveAutomations { doubts, has_no_errors, is_deferred, .. } = self.live_automations;
        let is_foreign = |&(namespace, name): &(&str, &str)| {
            pull_request::is_for(pull_request::parts(self.name).0, namespace, name)
        };
        let foreign = doubts.foreign.iter().any(is_foreign);
        (doubts.general)
            .or(foreign.then_some("one of its name seems to be for another repository"))
            .or((!has_no_errors).then_some("this pass had an error"))
            .or(is_deferred.then_some("a `window` is closed"))
    }

    fn decide(&self, branch: &Branch, open: Option<&PullRequest>) -> Decision {
        if let Some(doubt) = self.doubt() {
            return Decision::hold(format!("its automation was not found, but {doubt}"));
        }
        let mut decision = Decision::default();
        let delete = Action::Move { from: Some(self.tip.to_owned()), to: None };
        let Some((open, record)) = open.and_then(|open| Some((open, record_of(open).ok()?))) else {
            decision.actions.push(delete);
            return decision;
        };
        let body = Body::of(&open.body);
        let (body, close) = if record.sources.len() > 1 {
            // Another reader still had the automation. The last to lose it closes.
            let (own, source) = (body.own_part(), self.source_in(open).unwrap_or_default());
            let left = Record::amend(own, |record| record.sources.retain(|one| *one != source));
            (left.map(|left| open.body.replace(own, &left)), false)
        } else if let Branch::Edited { .. } = branch {
            return Decision::hold("its automation is gone, but the branch was edited by hand");
        } else {
            let mut record =
                Record { offered: BTreeSet::new(), paused: false, auto_merge: None, ..record };
            if body.asks_to_start_over() {
                record.forget_holds();
            }
            (body.with(&BodyBlock::of_notice(Notice::Orphaned, record.to_comment())), true)
        };
        let revision = PullRequestUpdate {
            title: None,
            body: body.unwrap_or_else(|| open.body.clone()),
            close,
        };
        decision.text = update(open, revision, &mut decision.actions);
        decision.actions.extend(close.then_some(delete));
        decision
    }
}
