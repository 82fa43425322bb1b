//! The world as a forge and a store, and one pass of the real code over them.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use futures::FutureExt;
use jiff::Timestamp;

use super::fleet::{Planner, make_plan};
use super::git::tree_id;
use super::rules;
use super::world::{Act, Request, World, automation_of, is_ticked, shown};
use crate::domain::plan::Offered;
use crate::domain::pull_request::{PlannedBase, branch_name};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::forge::{
    Account, CheckState, FileUrls, LabelOrPerson, LatestPulls, MergeMethod, MergeStatus, Mergeable,
    PullRequest, PullRequestText, PullRequestUpdate, PullState,
};
use crate::domain::types::git::{Author, BRANCH_PREFIX, Commit, Comparison, Refs, TipCommit};
use crate::domain::types::tree::FileEdit;
use crate::forge::{Added, Forge, ForgeError, Merge, Merged};
use crate::git::PushError;
use crate::sync::automation::reconcile;
use crate::sync::closed_pulls::ClosedPullCache;
use crate::sync::context::RepoContext;
use crate::sync::git_store::GitStore;
use crate::sync::merge::{MergeVerdicts, ReplanReason, merge_next};
use crate::sync::orphans::{LiveAutomations, close_orphans};

const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Undisturbed,
    /// After this many writes, no more arrive.
    Dies(usize),
    /// After this many writes, someone acts before the next.
    Races(usize, Act),
    CannotListFinished,
}

pub struct Trace {
    pub world: World,
    pub writes: usize,
    /// The bot closed a pull request or deleted a branch.
    pub removed: bool,
    pub merges: usize,
    /// The invariants that a write broke.
    pub breaches: Vec<&'static str>,
}

struct Server {
    trace: Mutex<Trace>,
    fate: Fate,
    account: Account,
}

pub fn pass(planner: &mut Planner, world: &World, fate: Fate) -> Trace {
    let (world, breaches) = (world.clone(), Vec::new());
    let trace = Trace { world, writes: 0, removed: false, merges: 0, breaches };
    let account = Account { id: None, login: "bot".to_owned() };
    let server = Server { trace: Mutex::new(trace), fate, account };
    let (mut verdicts, mut attempts) = (MergeVerdicts::default(), 1);
    loop {
        let is_last = attempts == ATTEMPTS;
        match server.attempt(planner, &mut verdicts, is_last).now_or_never().unwrap() {
            Some(ReplanReason::Merged(_) | ReplanReason::Noted) => {}
            Some(ReplanReason::Raced(_)) if !is_last => attempts += 1,
            _ => return server.trace.into_inner().unwrap(),
        }
    }
}

impl Server {
    /// What `worker` does for a repository.
    async fn attempt(
        &self,
        planner: &mut Planner,
        verdicts: &mut MergeVerdicts,
        is_last_attempt: bool,
    ) -> Option<ReplanReason> {
        verdicts.expire();
        let (refs, world) = (self.refs().await.unwrap(), self.trace().world.clone());
        let site = RepoContext {
            store: self,
            refs: &refs,
            forge: Some(self),
            open_pulls: &self.open_pulls().await.unwrap(),
            closed_pulls: ClosedPullCache::default(),
            evidence: None,
            former_authors: &[],
            source: &[],
            dry_run: false,
            is_last_attempt,
        };
        let (read, commit) = (planner.read(world.base()), &refs.branches["main"]);
        let offered = site.offered(commit, &read.catalog().automations).await;
        let plan = &planner.plan(world.base(), &world.images, &offered);
        let base = PlannedBase { name: "main", commit, tree: &read.tree, plan, inputs: &[] };
        let replan =
            async |offered: &Offered| make_plan(&read, &self.trace().world.images, offered);
        if let Some(upset) = merge_next(&site, &base, verdicts, &replan).await {
            return Some(upset);
        }
        let raced = ReplanReason::Raced(String::new());
        let mut has_no_errors = !plan.diagnostics.iter().any(Diagnostic::is_error);
        for index in 0..plan.catalog.automations.len() {
            let outcomes = reconcile(&site, &base, index, verdicts).await;
            has_no_errors &=
                !outcomes.iter().flat_map(|one| &one.diagnostics).any(Diagnostic::is_error);
            if outcomes.iter().any(|outcome| outcome.raced) {
                return Some(raced);
            }
        }
        let branches: BTreeSet<_> = plan.catalog.automations.iter().map(branch_name).collect();
        let doubts = &read.objects.doubts();
        let live_automations = LiveAutomations {
            branches: &branches,
            done: &BTreeSet::new(),
            bases: &["main"],
            doubts,
            has_no_errors,
            is_deferred: false,
        };
        close_orphans(&site, &live_automations)
            .await
            .iter()
            .any(|outcome| outcome.raced)
            .then_some(raced)
    }

    fn trace(&self) -> MutexGuard<'_, Trace> {
        self.trace.lock().unwrap()
    }

    fn write(&self) -> Result<MutexGuard<'_, Trace>, Problem> {
        let mut trace = self.trace();
        match self.fate {
            Fate::Dies(after) if trace.writes == after => return Err(down()),
            Fate::Races(after, act) if trace.writes == after => trace.world.act(act),
            _ => {}
        }
        trace.writes += 1;
        Ok(trace)
    }
}

fn down() -> Problem {
    Problem::new("no answer", "wait")
}

fn id(text: &str) -> usize {
    text.parse().unwrap()
}

#[async_trait]
impl GitStore for Server {
    async fn refs(&self) -> Result<Refs, Problem> {
        let world = &self.trace().world;
        let tips = world.branches.iter().map(|(name, &tip)| (name.as_str(), tip));
        let tips = tips.chain([("main", world.main)]);
        let branches = tips.map(|(name, tip)| (name.to_owned(), tip.to_string())).collect();
        Ok(Refs { default: Some("main".to_owned()), branches })
    }

    async fn top(&self, tip: &str) -> Result<TipCommit, Problem> {
        Ok(self.trace().world.history.top(id(tip)))
    }

    async fn compare(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        Ok(self.trace().world.history.compare(id(base), id(tip)))
    }

    async fn compare_deeply(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        self.compare(base, tip).await
    }

    async fn commit(
        &self,
        parent: &str,
        edits: &[FileEdit],
        message: &str,
        _: Option<&Author>,
    ) -> Result<Commit, Problem> {
        let history = &mut self.trace().world.history;
        let mut files = history.files(id(parent)).clone();
        files.extend(edits.iter().map(|edit| (edit.file.clone(), edit.new.clone())));
        let tree = tree_id(&files);
        Ok(Commit { id: history.add(&[id(parent)], files, message, false).to_string(), tree })
    }

    async fn push(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Option<String>, PushError> {
        let Trace { world, removed, breaches, .. } =
            &mut *self.write().map_err(PushError::Failed)?;
        if world.branches.get(branch).copied() != from.map(id) {
            return Err(PushError::Moved);
        }
        let open = world.open().find(|request| request.pull.head == branch);
        let is_asked = open.is_some_and(|request| is_ticked(&request.pull))
            || from.is_some_and(|tip| world.given_up.contains(&id(tip)));
        breaches.extend((!branch.starts_with(BRANCH_PREFIX)).then_some("wrote to another branch"));
        breaches
            .extend((world.is_edited(branch) && !is_asked).then_some("overwrote a person's work"));
        breaches
            .extend((to.is_none() && open.is_some()).then_some("deleted an open request's branch"));
        *removed |= to.is_none() && !world.is_merged(branch);
        world.branches.remove(branch);
        world.branches.extend(to.map(|tip| (branch.to_owned(), id(tip))));
        Ok(to.map(str::to_owned))
    }
}

#[async_trait]
impl Forge for Server {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn open_pulls(&self) -> Result<Vec<PullRequest>, Problem> {
        Ok(self.trace().world.open().map(|request| request.pull.clone()).collect())
    }

    async fn finished_pulls(&self, _: &str) -> Result<Vec<PullRequest>, Problem> {
        let all = self.trace().world.requests.iter().map(|request| request.pull.clone()).collect();
        if matches!(self.fate, Fate::CannotListFinished) { Err(down()) } else { Ok(all) }
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let world = &mut self.write()?.world;
        if world.open().any(|request| request.pull.head == head) {
            return Ok(None);
        }
        let pull = PullRequest {
            number: world.requests.len() as u64,
            url: String::new(),
            state: PullState::Open,
            title: text.title.clone(),
            body: text.body.clone(),
            head: head.to_owned(),
            head_commit: world.branches.get(head).ok_or_else(down)?.to_string(),
            base: base.to_owned(),
            from_fork: false,
            is_draft: text.draft,
            author: self.account.clone(),
        };
        let [has_label, retitled, has_text, unlabelled, wiped] = [false; 5];
        let request = Request {
            pull: pull.clone(),
            has_shown: shown(&pull),
            has_label,
            retitled,
            has_text,
            unlabelled,
            wiped,
        };
        world.requests.push(request);
        Ok(Some(pull))
    }

    async fn update(
        &self,
        number: u64,
        revision: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError> {
        let Trace { world, removed, .. } = &mut *self.write()?;
        let Request { pull, has_shown, .. } = &mut world.requests[number as usize];
        let tip = world.branches.get(&pull.head).copied();
        if revision.close && pull.state == PullState::Open {
            (pull.state, pull.head_commit) = (PullState::Closed, tip.unwrap().to_string());
            world.given_up.extend(tip.filter(|_| is_ticked(pull)));
            *removed = true;
        } else if revision.close && pull.state == PullState::Closed {
            // A person closed it in the same instant, which no reply can show.
            world.binding.retain(|ruling| automation_of(&ruling.0) != automation_of(&pull.head));
        }
        pull.title = revision.title.as_ref().unwrap_or(&pull.title).clone();
        pull.body.clone_from(&revision.body);
        has_shown.extend(shown(pull));
        Ok(pull.clone())
    }

    fn file_urls(&self) -> Option<&FileUrls> {
        None
    }

    async fn latest_pulls(&self) -> Result<LatestPulls, Problem> {
        Ok(LatestPulls { pulls: self.finished_pulls("").await?, are_all: true })
    }

    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        let world = &self.trace().world;
        let Request { pull, .. } = &world.requests[number as usize];
        let checks = match world.checks.get(&id(commit)) {
            Some(Some(_)) => CheckState::Passed,
            Some(None) => CheckState::Failed,
            None => CheckState::Pending,
        };
        Ok(MergeStatus {
            is_open: pull.state == PullState::Open,
            base: pull.base.clone(),
            is_draft: pull.is_draft,
            checks,
            requires_checks: true,
            mergeable: Mergeable::Yes,
            methods: vec![MergeMethod::Squash],
            ..MergeStatus::default()
        })
    }

    /// Like a forge that lets this account bypass every rule.
    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        let Trace { world, merges, breaches, .. } = &mut *self.write()?;
        let request = &world.requests[merge.number as usize];
        let is_at_commit = world.branches.get(&request.pull.head) == Some(&id(merge.commit));
        if request.pull.state != PullState::Open || !is_at_commit {
            return Ok(Merged::Later);
        }
        breaches.extend(rules::qualifies(world, request).err());
        if world.merge(merge.number as usize, true).is_none() {
            return Ok(Merged::No("it has conflicts".to_owned()));
        }
        *merges += 1;
        Ok(Merged::Yes)
    }

    async fn cancel_merge(&self, _: u64) -> Result<bool, Problem> {
        Ok(false)
    }

    async fn merged_at(&self, _: &str, _: &str) -> Result<Option<Timestamp>, Problem> {
        Ok(None)
    }

    async fn add_label_or_person(&self, number: u64, _: &LabelOrPerson) -> Result<Added, Problem> {
        self.write()?.world.requests[number as usize].has_label = true;
        Ok(Added::Yes)
    }
}
