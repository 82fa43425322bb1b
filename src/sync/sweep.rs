//! Finds in bulk the repositories in which nothing has changed since an idle pass, so that they need
//! none. What it cannot find out counts as changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::idle::{IdleHead, IdleRecord, KeptAnswer};
use super::inputs::listing_hash;
use super::pass::Pass;
use super::policy_repos::PolicyTips;
use super::run::{REF_LISTINGS_AT_ONCE, registries_for};
use crate::config::RepoConfig;
use crate::domain::report::Report;
use crate::domain::types::collections::grouped;
use crate::domain::types::text::fingerprint;
use crate::forge::{PushEvidence, RepoActivity, SweepQuery, sweep, sweep_key};
use crate::sys::disk_cache::{CacheFolder, DiskCache};
use crate::versions::oci::Registries;

/// Fewer repositories on one credential cost little, so they always get whole passes.
const SMALLEST_FLEET: usize = 10;
/// How many get a whole pass at a time only because it is their turn.
const MAX_TURNS: usize = 100;
const CHECKS_AT_ONCE: usize = 64;
/// A forge's times have whole seconds, and its replicas lag. So a change this recent may hide another.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);

/// What a sweep leaves for whole passes.
#[derive(Default)]
pub struct SweepOutcome {
    /// The positions of the repositories that need none.
    pub unchanged: BTreeSet<usize>,
    /// By position, the stamp for the record of an idle pass, and when the sweep began.
    pub stamps: BTreeMap<usize, (String, Timestamp)>,
}

struct FleetSweep<'a> {
    pass: &'a Pass,
    /// Its answers are older than the refs that the passes will read, so they must not use them.
    registries: Arc<Registries>,
    /// The hash of each listing by its address in memory, where `registries` keeps it.
    hashes: Mutex<HashMap<usize, String>>,
    listings: Semaphore,
    began: Timestamp,
}

/// The name of a repository's record.
pub fn record_key(repository: &RepoConfig) -> String {
    fingerprint([&repository.url, repository.branch.as_deref().unwrap_or_default()], 32)
}

impl Pass {
    pub(super) fn idle_records(&self) -> DiskCache {
        DiskCache::new(self.cache_dir.as_deref().filter(|_| !self.dry_run), CacheFolder::Idle)
    }

    /// Sweeps `candidates`, and hands the report of each that is unchanged to `done`.
    pub(super) async fn sweep(
        &self,
        candidates: Vec<(usize, &RepoConfig)>,
        mut done: impl AsyncFnMut(usize, Report),
    ) -> SweepOutcome {
        let mut outcome = SweepOutcome::default();
        if self.dry_run || self.cache_dir.is_none() || self.overrides.names().next().is_some() {
            return outcome;
        }
        let key = |(_, repository): &(usize, &RepoConfig)| {
            let (address, credential) = repository.forge_login()?;
            sweep_key(&self.http, address, credential)
        };
        let mut fleets = grouped(candidates, key);
        fleets.retain(|key, fleet| key.is_some() && fleet.len() >= SMALLEST_FLEET);
        if fleets.is_empty() {
            return outcome;
        }
        let sweep = &FleetSweep {
            pass: self,
            registries: self.registries.without_cached_answers().into(),
            hashes: Mutex::default(),
            listings: Semaphore::new(REF_LISTINGS_AT_ONCE),
            began: Timestamp::now(),
        };
        let tips = &PolicyTips::read(self, fleets.values().flatten().map(|(_, own)| *own)).await;
        let swept = join_all(fleets.values().map(|fleet| sweep.ask_forge(fleet))).await;
        let check = async |((position, repository), activity, has_turn): (_, RepoActivity, _)| {
            let stamp = sweep.stamp(repository, &activity, tips)?;
            let report = match has_turn {
                true => None,
                false => sweep.check(repository, &stamp, activity.pushes).await,
            };
            Some((position, stamp, report))
        };
        let mut checks =
            stream::iter(swept.into_iter().flatten()).map(check).buffer_unordered(CHECKS_AT_ONCE);
        while let Some(checked) = checks.next().await {
            match checked {
                Some((position, _, Some(report))) => {
                    outcome.unchanged.insert(position);
                    done(position, report).await;
                }
                Some((position, stamp, None)) => {
                    drop(outcome.stamps.insert(position, (stamp, sweep.began)))
                }
                None => {}
            }
            // Most checks wait for nothing, and this thread drives the sockets of other passes too.
            tokio::task::yield_now().await;
        }
        let swept: usize = fleets.values().map(Vec::len).sum();
        tracing::info!(swept, unchanged = outcome.unchanged.len(), "swept the repositories");
        outcome
    }
}

/// A repository with its position, what the forge says of it, and whether it is its turn.
type Swept<'a> = ((usize, &'a RepoConfig), RepoActivity, bool);

impl FleetSweep<'_> {
    async fn ask_forge<'r>(&self, fleet: &[(usize, &'r RepoConfig)]) -> Vec<Swept<'r>> {
        let Some(login) = fleet[0].1.forge_login() else { return Vec::new() };
        let (records, mut queries, mut turns) = (self.pass.idle_records(), Vec::new(), Vec::new());
        for (position, repository) in fleet {
            let head = records.get::<IdleHead>(&record_key(repository));
            turns.extend(
                head.as_ref()
                    .map(|head| (head.scope.turn, *position))
                    .filter(|(turn, _)| *turn <= self.began),
            );
            let scope = head.unwrap_or_default().scope;
            let project = repository.forge_login().map(|(address, _)| address.project.clone());
            queries.push(SweepQuery {
                project: project.unwrap_or_default(),
                branches: Vec::from_iter(scope.branches),
                dashboard: scope.dashboard,
            });
        }
        turns.sort();
        let turns =
            BTreeSet::from_iter(turns.into_iter().take(MAX_TURNS).map(|(_, position)| position));
        let cache = DiskCache::new(self.pass.cache_dir.as_deref(), CacheFolder::Sweeps);
        let found = sweep(&self.pass.http, login, &queries, &cache).await;
        let swept = |(own, activity): (&(usize, _), Option<_>)| {
            Some((*own, activity?, turns.contains(&own.0)))
        };
        fleet.iter().zip(found).filter_map(swept).collect()
    }

    fn stamp<'r>(
        &self,
        repository: &'r RepoConfig,
        activity: &RepoActivity,
        tips: &PolicyTips<'r>,
    ) -> Option<String> {
        if activity.changed.is_some_and(|time| self.began.duration_since(time) < SETTLING) {
            return None;
        }
        let settings = format!(
            "{} {:?} {}",
            env!("CARGO_PKG_VERSION"),
            self.pass.overrides.follow,
            repository.deciding_settings()
        );
        Some(fingerprint([&settings, &activity.stamp].into_iter().chain(tips.of(repository)?), 32))
    }

    /// The report of its last pass, if that still stands.
    async fn check(
        &self,
        repository: &RepoConfig,
        stamp: &str,
        pushes: PushEvidence,
    ) -> Option<Report> {
        let (records, key) = (self.pass.idle_records(), record_key(repository));
        let mut record =
            records.get::<IdleRecord>(&key).filter(|record| record.holds(stamp, self.began))?;
        if (record.lacks_checks && self.pass.reads_all_checks(repository))
            || matches!(&pushes, PushEvidence::Refs(refs) if !record.has_refs(refs))
        {
            return None;
        }
        let registries = registries_for(&self.registries, repository);
        let answers =
            join_all(record.answers.iter().map(|kept| self.ask_again(&registries, kept))).await;
        answers.into_iter().collect::<Option<()>>()?;
        // The forge's note of a push can be lost, so it counts only beside webhooks.
        let quiet_after = match pushes {
            PushEvidence::Refs(_) => return Some(record.report.into()),
            PushEvidence::NoneAfter(time) if self.pass.has_webhooks => time,
            _ => Timestamp::MAX,
        };
        if record.refs_read < quiet_after {
            let _permit = self.listings.acquire().await;
            self.pass.locate(repository).await.ok().filter(|(_, refs)| record.has_refs(refs))?;
            if quiet_after <= self.began {
                record.refs_read = self.began;
                records.put(&key, &record);
            }
        }
        Some(record.report.into())
    }

    /// `None` unless the answer is the same.
    async fn ask_again(&self, registries: &Registries, kept: &KeptAnswer) -> Option<()> {
        let image = kept.image()?;
        let answer = match &kept.tag {
            Some(tag) => registries.manifest(&image, tag).await.ok()?.unwrap_or_default(),
            None => {
                let tags = registries.tags(&image).await.ok()?;
                self.hashes
                    .lock()
                    .entry(tags.as_ptr().addr())
                    .or_insert_with(|| listing_hash(&tags))
                    .clone()
            }
        };
        (answer == kept.answer).then_some(())
    }
}
