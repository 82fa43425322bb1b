//! What the passes and the routes share: the jobs, their last results and what is due. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::TimeDelta;
use tokio::sync::Notify;

use super::Setup;
use super::events::WebhookEvent;
use super::metrics::Metrics;
use super::scheduler::{Scheduler, Time};
use super::subscriptions::{Match, Subscriptions};
use crate::config::RepoConfig;
use crate::domain::pull_request::BranchAction;
use crate::domain::report::Report;
use crate::domain::types::diagnostic::Diagnostic;
use crate::forge::RepoSummary;
use crate::sync;
use crate::sync::Shard;

/// A large fleet's first passes take long, and its webhooks should not be turned away meanwhile.
const READY_AT_THE_LATEST: TimeDelta = TimeDelta::minutes(1);
const STUCK_AFTER: TimeDelta = TimeDelta::minutes(10);
/// How many hints a running job keeps. Beyond that it just gets another pass.
const MAX_HEARD: usize = 256;
/// For a forge that never makes up its mind, the schedule will do.
const MAX_RETRIES: usize = 12;

pub struct SharedState {
    board: Mutex<ServerState>,
    /// Something may have become due.
    pub changed: Notify,
}

impl SharedState {
    pub fn new(board: ServerState) -> Self {
        Self { board: Mutex::new(board), changed: Notify::new() }
    }

    pub fn board(&self) -> MutexGuard<'_, ServerState> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct ServerState {
    pub setup: Setup,
    shard: Option<Shard>,
    pub dry_run: bool,
    pub jobs: BTreeMap<String, Job>,
    pub scheduler: Scheduler,
    pub metrics: Metrics,
    /// Why the last reload failed, if it did.
    pub refused_settings: Option<Diagnostic>,
    pub is_stopping: bool,
    started: Time,
    /// When the main loop last came by.
    heartbeat: Time,
    was_ready: bool,
}

/// A repository to serve, or an owner whose repositories are to be listed.
pub struct Job {
    pub repository: RepoConfig,
    pub last: Option<Arc<Last>>,
    pub last_success: Option<Time>,
    /// Of an owner. It stays when a later listing fails.
    pub listing: Vec<RepoSummary>,
    interest: Subscriptions,
    /// Hints that came during a pass and did not fit what was known before it.
    heard: BTreeSet<WebhookEvent>,
    /// How many passes in a row have asked for an early one.
    retries: usize,
}

pub struct Last {
    pub started: Time,
    pub finished: Time,
    pub report: Report,
}

/// A job that is to start now.
pub struct Due {
    pub name: String,
    pub repository: RepoConfig,
}

impl ServerState {
    pub fn new(setup: Setup, shard: Option<Shard>, dry_run: bool, now: Time) -> Self {
        let mut board = Self {
            setup,
            shard,
            dry_run,
            jobs: BTreeMap::new(),
            scheduler: Scheduler::default(),
            metrics: Metrics::new(),
            refused_settings: None,
            is_stopping: false,
            started: now,
            heartbeat: now,
            was_ready: false,
        };
        board.arrange(true, now);
        board
    }

    /// Every job gets a pass with the new settings.
    pub fn reload(&mut self, setup: Setup, now: Time) {
        (self.setup, self.refused_settings) = (setup, None);
        self.arrange(true, now);
    }

    /// Makes the jobs match the settings and the owners' listings. Those that stay keep their history.
    fn arrange(&mut self, is_new_setup: bool, now: Time) {
        let entries = &self.setup.entries;
        let owners = names(entries);
        let listing_of =
            |index: usize| self.jobs.get(&owners[index]).map_or(&[][..], |job| &job.listing);
        let mut all = sync::expand(entries, listing_of);
        all.retain(|one| one.discover.is_some() || self.shard.is_none_or(|shard| shard.holds(one)));
        let mut before = std::mem::take(&mut self.jobs);
        for (name, repository) in names(&all).into_iter().zip(all) {
            let known = before.remove(&name);
            let is_same =
                |job: &Job| !is_new_setup && job.repository.found_by == repository.found_by;
            if !known.as_ref().is_some_and(is_same) {
                self.scheduler.set(&name, &repository.key, &repository.timing, now);
            }
            let job = match known {
                // Kept whole, since its repository may hold a token that an App has minted.
                Some(mut job) if is_same(&job) => {
                    job.repository.tenants = repository.tenants;
                    job
                }
                Some(job) => Job { repository, ..job },
                None => Job::new(repository),
            };
            self.jobs.insert(name, job);
        }
        for name in before.keys() {
            self.scheduler.remove(name);
            self.metrics.forget(name);
        }
    }

    /// The jobs to start now, and when to ask again.
    pub fn take_due(&mut self, now: Time) -> (Vec<Due>, Option<Time>) {
        self.heartbeat = now;
        let due = self.scheduler.take_due(now).into_iter().filter_map(|name| {
            Some(Due { repository: self.jobs.get(&name)?.repository.clone(), name })
        });
        (due.collect(), self.scheduler.next_start())
    }

    /// Returns the result of the pass before.
    pub fn finish(&mut self, due: &Due, last: Arc<Last>) -> Option<Arc<Last>> {
        self.scheduler.finish(&due.repository.key);
        let job = self.jobs.get_mut(&due.name)?;
        self.metrics.count_pass(&due.name, &last);
        job.interest.learn(&last.report, &self.setup.routes);
        if !last.report.has_errors() {
            job.last_success = Some(last.finished);
        }
        let merges = last.report.deliveries().filter_map(|one| one.auto_merge.as_ref()?.retry_at);
        let retry =
            merges.min().and_then(|at| Time::from_timestamp_millis(at.as_millisecond() + 1));
        let has_news = last
            .report
            .deliveries()
            .any(|one| matches!(one.action, BranchAction::Open | BranchAction::Update));
        job.retries = if retry.is_some() && !has_news { job.retries + 1 } else { 0 };
        if let Some(time) = retry.filter(|_| job.retries <= MAX_RETRIES) {
            self.scheduler.bring_forward(&due.name, time);
        }
        let (heard, now) = (std::mem::take(&mut job.heard), last.finished);
        let before = job.last.replace(last);
        if heard.iter().any(|hint| self.jobs[&due.name].fit(hint) >= self.fit_needed(hint)) {
            self.scheduler.wake(&due.name, now);
        }
        before
    }

    pub fn take_listing(&mut self, owner: &str, listing: Vec<RepoSummary>, now: Time) {
        if let Some(job) = self.jobs.get_mut(owner).filter(|job| job.listing != listing) {
            job.listing = listing;
            self.arrange(false, now);
        }
    }

    /// Wakes the jobs that a hint concerns, and returns their names.
    pub fn hear(&mut self, hint: &WebhookEvent, now: Time) -> Vec<String> {
        let (needed, mut woken) = (self.fit_needed(hint), Vec::new());
        for (name, job) in &mut self.jobs {
            let is_running = self.scheduler.is_running(name);
            if job.fit(hint) >= needed || (is_running && job.heard.len() >= MAX_HEARD) {
                self.scheduler.wake(name, now);
                woken.push(name.clone());
            } else if is_running {
                job.heard.insert(hint.clone());
            }
        }
        woken
    }

    /// A host that no job knows may be another name for one that they do.
    fn fit_needed(&self, hint: &WebhookEvent) -> Match {
        let knows_host = |job: &Job| job.interest.has_host(&job.repository, hint);
        if hint.may_use_alias() && !self.jobs.values().any(knows_host) {
            Match::Path
        } else {
            Match::Exact
        }
    }

    pub fn is_alive(&self, now: Time) -> bool {
        self.is_stopping || now - self.heartbeat < STUCK_AFTER
    }

    /// From when every job has had a pass, good or bad, until the process is told to stop.
    pub fn is_ready(&mut self, now: Time) -> bool {
        self.was_ready |= now - self.started >= READY_AT_THE_LATEST
            || self.jobs.values().all(|job| job.last.is_some());
        self.was_ready && !self.is_stopping
    }
}

impl Job {
    fn new(repository: RepoConfig) -> Self {
        let (listing, interest, heard) = Default::default();
        Self { repository, last: None, last_success: None, listing, interest, heard, retries: 0 }
    }

    fn fit(&self, hint: &WebhookEvent) -> Match {
        self.interest.fit(&self.repository, hint)
    }
}

/// `HOST/PATH`, with `@BRANCH` if the entry names one, and a number if that is still not unique.
fn names(repositories: &[RepoConfig]) -> Vec<String> {
    let mut seen = BTreeMap::<String, usize>::new();
    let name = |RepoConfig { key, branch, .. }: &RepoConfig| {
        let name = branch.as_ref().map_or_else(|| key.clone(), |branch| format!("{key}@{branch}"));
        match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} ({count})"),
        }
    };
    repositories.iter().map(name).collect()
}
