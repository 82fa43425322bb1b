//! What the passes and the routes share: the jobs, their last results and what is due. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Setup;
use super::metrics::Metrics;
use super::packed::PackedTargets;
use super::scheduler::Scheduler;
use super::subscriptions::{Match, Subscriptions};
use crate::config::RepoConfig;
use crate::domain::pull_request::BranchAction;
use crate::domain::report::{Report, TargetReport};
use crate::domain::types::diagnostic::Diagnostic;
use crate::forge::RepoSummary;
use crate::forge::webhook::WebhookEvent;
use crate::sync;
use crate::sync::Shard;

/// A large fleet's first passes take long, and its webhooks should not be turned away meanwhile.
const READY_AT_THE_LATEST: SignedDuration = SignedDuration::from_mins(1);
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// How many events a running job keeps. Beyond that it just gets another pass.
const MAX_PENDING_EVENTS: usize = 256;
/// For a forge that never makes up its mind, the schedule will do.
const MAX_RETRIES: usize = 12;

pub struct SharedState {
    state: Mutex<ServerState>,
    /// Something may have become due.
    pub changed: Notify,
}

impl SharedState {
    pub fn new(state: ServerState) -> Self {
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock()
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
    started: Timestamp,
    /// When the main loop last came by.
    heartbeat: Timestamp,
    was_ready: bool,
}

/// A repository to serve, or an owner whose repositories are to be listed.
pub struct Job {
    pub repository: Arc<RepoConfig>,
    pub last: Option<Arc<Last>>,
    pub last_success: Option<Timestamp>,
    /// Of an owner. It stays when a later listing fails.
    pub listing: Vec<RepoSummary>,
    subscriptions: Subscriptions,
    /// Events that came during a pass and did not fit what was known before it.
    pending_events: BTreeSet<WebhookEvent>,
    /// How many passes in a row have asked for an early one.
    retries: usize,
    /// A webhook has come since its last pass began.
    has_news: bool,
}

pub struct Last {
    pub started: Timestamp,
    pub finished: Timestamp,
    /// Without its targets.
    pub report: Report,
    pub targets: PackedTargets,
}

/// A job that is to start now.
pub struct Due {
    pub name: String,
    pub repository: Arc<RepoConfig>,
    pub has_news: bool,
}

impl ServerState {
    pub fn new(setup: Setup, shard: Option<Shard>, dry_run: bool, now: Timestamp) -> Self {
        let mut state = Self {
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
        state.arrange(true, now);
        state
    }

    /// Every job gets a pass with the new settings.
    pub fn reload(&mut self, setup: Setup, now: Timestamp) {
        (self.setup, self.refused_settings) = (setup, None);
        self.arrange(true, now);
    }

    /// Makes the jobs match the settings and the owners' listings. Those that stay keep their history.
    fn arrange(&mut self, is_new_setup: bool, now: Timestamp) {
        let entries = &self.setup.entries;
        let owners = names(entries);
        let listing_of =
            |index: usize| self.jobs.get(&owners[index]).map_or(&[][..], |job| &job.listing);
        let mut all = sync::expand(entries, listing_of);
        all.retain(|repository| {
            repository.discover.is_some() || self.shard.is_none_or(|shard| shard.holds(repository))
        });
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
                    if job.repository.tenants != repository.tenants {
                        Arc::make_mut(&mut job.repository).tenants = repository.tenants;
                    }
                    job
                }
                Some(job) => Job { repository: repository.into(), ..job },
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
    pub fn take_due(&mut self, now: Timestamp) -> (Vec<Due>, Option<Timestamp>) {
        self.heartbeat = now;
        let due = self.scheduler.take_due(now).into_iter().filter_map(|name| {
            let job = self.jobs.get_mut(&name)?;
            Some(Due {
                repository: job.repository.clone(),
                has_news: std::mem::take(&mut job.has_news),
                name,
            })
        });
        (due.collect(), self.scheduler.next_start())
    }

    /// Returns the result of the pass before.
    pub fn finish(
        &mut self,
        due: &Due,
        last: Arc<Last>,
        targets: &[TargetReport],
    ) -> Option<Arc<Last>> {
        self.scheduler.finish(&due.repository.key);
        let job = self.jobs.get_mut(&due.name)?;
        self.metrics.count_pass(&due.name, &last);
        job.subscriptions.learn(&last.report, targets, &self.setup.routes);
        if !last.report.has_errors() {
            job.last_success = Some(last.finished);
        }
        let merges =
            last.report.branch_statuses().filter_map(|status| status.auto_merge.as_ref()?.retry_at);
        let limits = last.report.diagnostics.iter().filter_map(|one| one.problem.limited_until());
        let retry = merges.chain(limits).min();
        let has_new_bump = last
            .report
            .branch_statuses()
            .any(|status| matches!(status.action, BranchAction::Open | BranchAction::Update));
        job.retries = if retry.is_some() && !has_new_bump { job.retries + 1 } else { 0 };
        if let Some(time) = retry.filter(|_| job.retries <= MAX_RETRIES) {
            self.scheduler.bring_forward(&due.name, time);
        }
        let (pending_events, now) = (std::mem::take(&mut job.pending_events), last.finished);
        let before = job.last.replace(last);
        if pending_events
            .iter()
            .any(|event| self.jobs[&due.name].match_event(event) >= self.match_needed(event))
        {
            self.scheduler.wake(&due.name, now);
            self.jobs.get_mut(&due.name)?.has_news = true;
        }
        before
    }

    pub fn take_listing(&mut self, owner: &str, listing: Vec<RepoSummary>, now: Timestamp) {
        if let Some(job) = self.jobs.get_mut(owner).filter(|job| job.listing != listing) {
            job.listing = listing;
            self.arrange(false, now);
        }
    }

    /// Wakes the jobs that an event concerns, and returns their names.
    pub fn on_webhook(&mut self, event: &WebhookEvent, now: Timestamp) -> Vec<String> {
        let (needed, mut woken) = (self.match_needed(event), Vec::new());
        for (name, job) in &mut self.jobs {
            let is_running = self.scheduler.is_running(name);
            if job.match_event(event) >= needed
                || (is_running && job.pending_events.len() >= MAX_PENDING_EVENTS)
            {
                self.scheduler.wake(name, now);
                job.has_news = true;
                woken.push(name.clone());
            } else if is_running {
                job.pending_events.insert(event.clone());
            }
        }
        woken
    }

    /// A host that no job knows may be another name for one that they do.
    fn match_needed(&self, event: &WebhookEvent) -> Match {
        let knows_host = |job: &Job| job.subscriptions.has_host(&job.repository, event);
        if event.may_use_alias() && !self.jobs.values().any(knows_host) {
            Match::Path
        } else {
            Match::Exact
        }
    }

    pub fn is_alive(&self, now: Timestamp) -> bool {
        self.is_stopping || now.duration_since(self.heartbeat) < STUCK_AFTER
    }

    /// From when every job has had a pass, good or bad, until the process is told to stop.
    pub fn is_ready(&mut self, now: Timestamp) -> bool {
        self.was_ready |= now.duration_since(self.started) >= READY_AT_THE_LATEST
            || self.jobs.values().all(|job| job.last.is_some());
        self.was_ready && !self.is_stopping
    }
}

impl Job {
    fn new(repository: RepoConfig) -> Self {
        let (listing, subscriptions, pending_events) = Default::default();
        Self {
            repository: repository.into(),
            last: None,
            last_success: None,
            listing,
            subscriptions,
            pending_events,
            retries: 0,
            has_news: false,
        }
    }

    fn match_event(&self, event: &WebhookEvent) -> Match {
        self.subscriptions.match_event(&self.repository, event)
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
