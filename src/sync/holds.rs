//! Brings the memory's holds up to date with the forge, in a number of requests that does not grow
//! with the repository's history.
//!
//! The memory knows which pull requests were open, so each is read once when it is finished. Beyond
//! that, a pass that has something to offer or hold reads the page of those that were changed last,
//! and one that is about to open a pull request reads those of its branch. So a pull request is
//! found even if the pass that opened it died before it wrote the memory.

use std::collections::{BTreeMap, BTreeSet};

use super::context::RepoContext;
use super::duplicates::close_duplicates;
use super::outcome::forge_failure;
use crate::domain::plan::{Change, Offered};
use crate::domain::pull_request::{
    AutomationBumps, BaseHolds, Body, BranchPulls, PlannedBase, Proposal, PullHistory, Record,
    branch_name, hash, is_well_formed, parts, record_of,
};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::forge::{LatestPulls, PullRequest, PullState};
use crate::domain::types::git::BRANCH_PREFIX;
use crate::domain::types::id::AutomationId;
use crate::forge::Forge;

/// How many pages of the latest pull requests are read, where earlier ones can be asked for by branch.
const MAX_PAGES: u32 = 4;
/// The same where they cannot.
const MAX_PAGES_WITHOUT_FILTER: u32 = 2000;
/// What a default branch was most likely called, where no record says.
const USUAL_BASES: [&str; 2] = ["main", "master"];

/// Reads pull requests into the memory.
struct PullReader<'a> {
    repo: &'a RepoContext<'a>,
    forge: &'a dyn Forge,
}

impl RepoContext<'_> {
    /// Reads what has become of the bot's pull requests since the memory was written. Only the
    /// newest open one of a branch counts, so any other is closed.
    pub async fn read_pulls(&self) {
        if let Some(forge) = self.forge {
            self.note_failure(PullReader { repo: self, forge }.catch_up().await);
            close_duplicates(self).await;
        }
    }

    /// The holds on a base's bumps. Those that `base` has play no part.
    pub async fn read_holds(&self, base: &PlannedBase<'_>, offered: &Offered) -> BaseHolds {
        let Some(forge) = self.forge else { return BaseHolds::default() };
        let reader = PullReader { repo: self, forge };
        let is_offered = |change: &Change<'_>| {
            offered.values.get(&change.target.key).is_some_and(|all| all.contains(&change.stored()))
        };
        let mut automations = base.plan.catalog.automations.keys();
        let is_due = automations.any(|index| !base.plan.changes_of(index).iter().all(is_offered));
        if is_due && self.cache.unread_pulls.get().is_none() {
            self.note_failure(reader.look_before_offering(base).await);
        }
        let holds = self.settle_holds(base);
        let has_ticked_finished = self.history(|history| {
            let idle = history.branches.values().filter(|branch| branch.open.is_none());
            idle.filter_map(|branch| branch.last.as_ref()).any(|last| last.start_over)
        });
        // The pass will untick the box or open a later pull request, after which nothing else tells.
        let declines =
            self.own_open().any(|pull| !Body::of(&pull.body).declined_policies().is_empty());
        if has_ticked_finished || declines || !self.ticked().is_empty() {
            self.memory.save(self.git, false).await;
        }
        holds
    }

    /// Ends the holds that no longer count, and gives the others.
    fn settle_holds(&self, base: &PlannedBase<'_>) -> BaseHolds {
        let automations = base.plan.catalog.automations.iter();
        let live = BTreeMap::from_iter(automations.map(|one| (branch_name(one), one)));
        self.history(|history| {
            for name in Vec::from_iter(history.branches.keys().cloned()) {
                live.get(parts(&name).0)
                    .iter()
                    .for_each(|one| history.assign(&name, base.name, one));
            }
            let holds = &BaseHolds::new(history, base.plan, base.name, self.refs);
            history.end_holds(&PlannedBase { holds, ..*base }, &self.ticked());
            BaseHolds::new(history, base.plan, base.name, self.refs)
        })
    }

    /// A branch's pull requests with their records.
    pub fn pulls_of(&self, branch: &str) -> Result<BranchPulls, Diagnostic> {
        self.cache.unread_pulls.get().cloned().map_or(Ok(()), Err)?;
        let mut pulls = self.open.of_branch(branch);
        if self.forge.is_some() {
            self.history(|history| pulls.read(branch, history));
        }
        Ok(pulls)
    }

    /// Takes in a pull request that the bot has just opened or edited.
    pub fn note_written(&self, pull: &PullRequest) {
        self.history(|history| history.read([pull]));
    }

    /// Saves the offers that a record will have no room for, before anyone can decline them.
    pub async fn keep_offers(&self, branch: &str, record: &Record, open: Option<&PullRequest>) {
        if self.forge.is_some() && record.abridged_hash().is_some() {
            let replaced = open.and_then(|open| record_of(open).ok());
            self.history(|history| history.keep_offers(branch, record, replaced.as_ref()));
            self.memory.save(self.git, false).await;
        }
    }

    /// Whether a draft offers one of these values: from a branch whose automation has their file,
    /// or is gone.
    pub fn is_offered_as_draft(&self, base: &PlannedBase<'_>, changes: &[Change<'_>]) -> bool {
        let mut drafts = self.own_open().filter(|pull| pull.is_draft && pull.base == base.name);
        drafts.any(|draft| {
            let mut automations = base.plan.catalog.automations.iter();
            let own = automations.find(|one| branch_name(one) == parts(&draft.head).0);
            let record = record_of(draft).unwrap_or_default();
            changes.iter().any(|Change { target, .. }| {
                own.is_none_or(|own| own.covers_file(&target.location.file))
                    && record.offers(&hash(&target.policy_name))
            })
        })
    }

    /// Why `maxOpen` lets an automation open no pull request, if so. One that this attempt closes
    /// makes room for the next pass.
    pub fn why_full(&self, base: &PlannedBase<'_>, index: AutomationId) -> Option<String> {
        let automations = &base.plan.catalog.automations;
        let limit = automations[index].options.max_open?;
        let namesakes = automations.iter().filter(|one| one.title == automations[index].title);
        let own = Vec::from_iter(
            namesakes.filter(|one| one.path == automations[index].path).map(branch_name),
        );
        let opened = self.cache.opened.lock();
        let all = self.own_open().map(|pull| &pull.head).chain(&*opened);
        limit.objection(&Vec::from_iter(
            all.map(|branch| own.iter().any(|main| main == parts(branch).0)),
        ))
    }

    /// The names that a base may have had before it was renamed. No branch has them.
    pub fn former_bases(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from(USUAL_BASES.map(str::to_owned));
        self.history(|history| names.extend(history.branches.values().map(|one| one.base.clone())));
        names.retain(|name| !self.refs.branches.contains_key(name));
        names
    }

    fn history<T>(&self, work: impl FnOnce(&mut PullHistory) -> T) -> T {
        work(&mut self.memory.facts.lock().history)
    }

    fn note_failure(&self, outcome: Result<(), Problem>) {
        if let Err(problem) = outcome {
            self.cache.unread_pulls.set(forge_failure(problem)).ok();
        }
    }

    fn own_open(&self) -> impl Iterator<Item = &PullRequest> {
        self.open.all.iter().filter(|pull| is_bots_branch(&pull.head) && self.open.is_bots(pull))
    }

    /// The branches whose open pull request asks to start over.
    fn ticked(&self) -> BTreeSet<&str> {
        let ticked = self.own_open().filter(|pull| Body::of(&pull.body).asks_to_start_over());
        ticked.map(|pull| pull.head.as_str()).collect()
    }
}

fn is_bots_branch(name: &str) -> bool {
    name.starts_with(BRANCH_PREFIX) && is_well_formed(name)
}

impl PullReader<'_> {
    /// Reads the open pull requests, those that were open, and those that branches were left by.
    async fn catch_up(&self) -> Result<(), Problem> {
        let repo = self.repo;
        repo.history(|history| history.newer.clear());
        let mut open = Vec::from_iter(repo.open.all.iter().filter(|pull| self.is_own(pull)));
        open.sort_by_key(|pull| pull.number);
        let open = BTreeMap::from_iter(open.into_iter().map(|pull| (pull.head.as_str(), pull)));
        let is_listed = |number: &u64| repo.open.all.iter().any(|pull| pull.number == *number);
        let (finished, left) = repo.history(|history| {
            let were_open = history.branches.values().filter_map(|branch| branch.open);
            let left = repo.refs.branches.iter().filter(|(name, tip)| {
                is_bots_branch(name)
                    && !open.contains_key(name.as_str())
                    && !history.ended_at(name, tip)
            });
            (
                Vec::from_iter(were_open.filter(|number| !is_listed(number))),
                Vec::from_iter(left.map(|(name, _)| name.as_str())),
            )
        });
        let is_import = self.has_unread_author() && !(open.is_empty() && left.is_empty());
        let mut pulls = Vec::new();
        if is_import || !left.is_empty() || finished.len() > 1 {
            pulls.extend(self.latest().await?.pulls.iter().cloned());
        }
        for number in finished {
            if pulls.iter().all(|pull| pull.number != number) {
                let found = self.forge.pull(number).await?;
                if found.is_none() {
                    repo.history(|history| history.forget_open(number));
                }
                pulls.extend(found);
            }
        }
        let unknown =
            open.values().filter(|pull| repo.history(|history| history.needs_earlier(pull)));
        let unseen = |name: &&str| is_import && pulls.iter().all(|pull| pull.head != *name);
        let branches =
            unknown.map(|pull| pull.head.as_str()).chain(left.into_iter().filter(unseen));
        for branch in Vec::from_iter(branches) {
            pulls.extend(self.of_branch(branch).await?);
        }
        self.take_in(&pulls, open.into_values());
        Ok(())
    }

    /// Finds "Start over" on finished pull requests, and those that the memory has missed.
    async fn look_before_offering(&self, base: &PlannedBase<'_>) -> Result<(), Problem> {
        let latest = self.latest().await?;
        self.take_in(&latest.pulls, []);
        if latest.are_all || !self.forge.lists_by_branch() {
            return Ok(());
        }
        let base = &PlannedBase { holds: &self.repo.settle_holds(base), ..*base };
        let mut branches = BTreeSet::new();
        let automations = base.plan.catalog.automations.keys();
        for index in automations.filter(|&index| self.repo.why_full(base, index).is_none()) {
            let bumps = AutomationBumps::new(base, index);
            for Change { target, .. } in Proposal::from_scratch(base, index).changes {
                let due = bumps.branch_for_policy.get(target.policy_name.as_str());
                branches.extend(due.map(|branch| (branch.clone(), bumps.main.clone())));
            }
        }
        branches.retain(|(branch, _)| self.repo.open.of_branch(branch).open.is_none());
        // Before `split` was set, a bump was on the automation's own branch.
        let is_unknown = |main: &String| self.repo.history(|all| !all.branches.contains_key(main));
        let names = branches
            .into_iter()
            .flat_map(|(branch, main)| [Some(branch), Some(main).filter(is_unknown)]);
        for name in BTreeSet::from_iter(names.flatten()) {
            self.take_in(&self.of_branch(&name).await?, []);
        }
        Ok(())
    }

    /// The accounts that count as the bot's by the token and the settings.
    fn accounts(&self) -> impl Iterator<Item = String> {
        let logins = self.repo.open.former_authors.iter().chain([&self.forge.account().login]);
        logins.filter(|login| !login.is_empty()).map(|login| login.to_lowercase())
    }

    fn has_unread_author(&self) -> bool {
        self.repo.history(|history| self.accounts().any(|login| !history.authors.contains(&login)))
    }

    /// Whether the bot opened it, under its present account or one that the memory has.
    fn is_own(&self, pull: &PullRequest) -> bool {
        let is_remembered = || {
            let login = pull.author.login.to_lowercase();
            !pull.from_fork && self.repo.history(|history| history.authors.contains(&login))
        };
        is_bots_branch(&pull.head) && (self.repo.open.is_bots(pull) || is_remembered())
    }

    /// The open listing counts for the whole attempt, whatever a later answer says.
    fn take_in<'p>(
        &self,
        pulls: &'p [PullRequest],
        open: impl IntoIterator<Item = &'p PullRequest>,
    ) {
        let listed = BTreeSet::from_iter(self.repo.open.all.iter().map(|pull| pull.number));
        let finished = pulls.iter().filter(|pull| {
            pull.state != PullState::Open && !listed.contains(&pull.number) && self.is_own(pull)
        });
        let all = Vec::from_iter(finished.chain(open));
        let warnings = self.repo.history(|history| {
            if self.repo.cache.latest_pulls.initialized() {
                history.authors.extend(self.accounts());
            }
            history.read(all)
        });
        self.repo.memory.warn(warnings);
    }

    /// The pull requests that were changed last: one page, unless the memory knows none on it.
    async fn latest(&self) -> Result<&LatestPulls, Problem> {
        let read = async {
            let (forge, is_import) = (self.forge, self.has_unread_author());
            let mut accounts = self.repo.history(|history| history.authors.clone());
            accounts.extend(self.accounts());
            if accounts.is_empty() {
                return Ok(LatestPulls { pulls: Vec::new(), are_all: true });
            }
            let limit = if forge.lists_by_branch() { MAX_PAGES } else { MAX_PAGES_WITHOUT_FILTER };
            let mut all = LatestPulls { pulls: Vec::new(), are_all: false };
            for number in 1..=limit {
                let LatestPulls { mut pulls, are_all } =
                    forge.latest_pulls(accounts.len() == 1, number).await?;
                pulls.retain(|pull| pull.state != PullState::Open && self.is_own(pull));
                let is_read =
                    self.repo.history(|known| pulls.iter().any(|pull| known.has_read(pull)));
                let goes_on = is_import || !(pulls.is_empty() || is_read);
                all.pulls.append(&mut pulls);
                all.are_all = are_all;
                if are_all || !goes_on {
                    break;
                }
            }
            Ok(all)
        };
        self.repo.cache.latest_pulls.get_or_try_init(|| read).await
    }

    /// The latest finished pull requests from a branch, and possibly others.
    async fn of_branch(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        let are_known = self.repo.cache.latest_pulls.get().is_some_and(|latest| latest.are_all);
        if self.forge.lists_by_branch() && !are_known {
            return self.forge.finished_pulls(branch).await;
        }
        let latest = self.latest().await?.pulls.iter();
        Ok(latest.filter(|pull| pull.head == branch).cloned().collect())
    }
}
