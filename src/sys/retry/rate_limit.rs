//! The rate limits of forges and git servers, for each credential. They outlast a pass, and through
//! the cache a process too, since a client that keeps asking may be banned.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::domain::types::diagnostic::{Problem, ProblemKind};
use crate::domain::types::text::fingerprint;
use crate::sys::disk_cache::{CacheFolder, DiskCache};
use crate::sys::secret::Tokens;

/// How long one request waits for limits in all, unless `hostTimeout` is longer.
const MAX_WAIT: Duration = Duration::from_secs(120);
/// The length of a limit that names none. It doubles each time that the limit comes back.
const USUAL_LENGTH: Duration = Duration::from_secs(60);
const MAX_GUESSED_LENGTH: Duration = Duration::from_secs(16 * 60);
/// A limit that starts this soon after the last one's end counts as that one coming back.
const RECURRENCE: Duration = Duration::from_secs(10 * 60);
/// Quotas are renewed each hour, so a later end comes from a fault or from a clock that was set back.
const MAX_LENGTH: Duration = Duration::from_secs(65 * 60);

/// What this process has written, by key. The cache may be missing or unwritable.
static RECORDS: Mutex<BTreeMap<String, Option<Period>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Period {
    start: Timestamp,
    end: Timestamp,
}

impl Period {
    fn from_now(length: Duration) -> Self {
        let start = Timestamp::now();
        Self { start, end: start.checked_add(length).unwrap_or(start) }
    }

    /// `None` once it is over.
    fn rest(self) -> Option<Duration> {
        between(Timestamp::now(), self.end).filter(|rest| *rest <= MAX_LENGTH)
    }
}

/// `None` if `end` is before `start`.
fn between(start: Timestamp, end: Timestamp) -> Option<Duration> {
    end.duration_since(start).try_into().ok()
}

/// One pass's view of the limits. Clones share it.
#[derive(Clone, Default)]
pub struct RateLimits {
    host_timeout: Duration,
    disk: Arc<OnceLock<DiskCache>>,
    /// The quotas for which one request has waited in vain, so that no other waits in this pass.
    given_up: Arc<Mutex<HashSet<String>>>,
}

impl RateLimits {
    pub(super) fn new(host_timeout: Duration) -> Self {
        Self { host_timeout, ..Self::default() }
    }

    /// Shares the limits with other processes through this cache.
    pub fn keep_in(&self, cache_dir: Option<&Path>) {
        self.disk.get_or_init(|| DiskCache::new(cache_dir, CacheFolder::RateLimits));
    }

    /// The quota of a credential, or of anonymous requests. `server` appears in messages.
    pub fn quota(&self, server: &str, tokens: Option<&dyn Tokens>) -> Quota {
        let owner = tokens.map(|tokens| tokens.quota_owner()).unwrap_or_default();
        let key = format!("limit-{}", fingerprint([server, &owner], 16));
        Quota { limits: self.clone(), server: server.to_owned(), key }
    }

    /// Since when limits have kept this repository from a whole pass, if they have.
    pub fn waiting_since(&self, repository: &str) -> Option<Timestamp> {
        self.get(&waiting_key(repository)).map(|period| period.start)
    }

    /// Notes that a repository waits from now on, or that it no longer does.
    pub fn set_waiting(&self, repository: &str, is_waiting: bool) {
        self.put(&waiting_key(repository), is_waiting.then(|| Period::from_now(Duration::ZERO)));
    }

    fn get(&self, key: &str) -> Option<Period> {
        let known = RECORDS.lock().get(key).copied();
        known.unwrap_or_else(|| self.disk.get()?.get::<Option<Period>>(key)?)
    }

    fn put(&self, key: &str, period: Option<Period>) {
        RECORDS.lock().insert(key.to_owned(), period);
        if let Some(disk) = self.disk.get() {
            disk.put(key, &period);
        }
    }
}

fn waiting_key(repository: &str) -> String {
    format!("waiting-{}", fingerprint([repository], 16))
}

/// What one credential may ask of one server.
pub struct Quota {
    limits: RateLimits,
    server: String,
    key: String,
}

impl Quota {
    /// Starts a request that sits out short limits, or with `may_wait` false none.
    pub fn request(self, may_wait: bool) -> LimitedRequest {
        let wait_left = may_wait.then(|| self.max_wait());
        LimitedRequest { quota: self, wait_left, refusals: 0 }
    }

    /// An error if a limit is in force that no request would sit out.
    pub fn check(&self) -> Result<(), Problem> {
        match self.limit() {
            Some((period, rest)) if rest > self.max_wait() => Err(self.problem(period, rest)),
            _ => Ok(()),
        }
    }

    fn max_wait(&self) -> Duration {
        let is_given_up = self.limits.given_up.lock().contains(&self.key);
        if is_given_up { Duration::ZERO } else { MAX_WAIT.max(self.limits.host_timeout) }
    }

    /// The limit that is in force, and what is left of it.
    fn limit(&self) -> Option<(Period, Duration)> {
        let period = self.limits.get(&self.key)?;
        Some((period, period.rest()?))
    }

    fn start_limit(&self, length: Duration) {
        let length = length.min(MAX_LENGTH);
        if self.limit().is_none_or(|(_, rest)| rest < length) {
            tracing::info!(server = self.server, seconds = length.as_secs(), "met a rate limit");
            self.limits.put(&self.key, Some(Period::from_now(length)));
        }
    }

    /// How long to keep away after a refusal that names no time.
    fn guess_length(&self) -> Duration {
        let doubled = self.limits.get(&self.key).and_then(|last| {
            between(last.end, Timestamp::now()).filter(|since| *since < RECURRENCE)?;
            Some(between(last.start, last.end)? * 2)
        });
        doubled.unwrap_or_default().clamp(USUAL_LENGTH, MAX_GUESSED_LENGTH)
    }

    fn problem(&self, period: Period, rest: Duration) -> Problem {
        Problem::new(
            format!("the rate limit lasts {}s more for {}", rest.as_secs() + 1, self.server),
            "run again when the rate limit allows, and run less often or give imagebump a token of \
             its own",
        )
        .of_kind(ProblemKind::RateLimited { until: period.end })
    }
}

/// One request's way through the limits of its quota.
pub struct LimitedRequest {
    quota: Quota,
    /// `None` if it never waits.
    wait_left: Option<Duration>,
    refusals: u32,
}

impl LimitedRequest {
    /// Returns when the request may be sent. The error says that a limit lasts too long.
    pub async fn wait(&mut self) -> Result<(), Problem> {
        let quota = &self.quota;
        while let Some((period, rest)) = quota.limit() {
            let Some(left) = self.wait_left else { return Err(quota.problem(period, rest)) };
            if rest > left.min(quota.max_wait()) {
                quota.limits.given_up.lock().insert(quota.key.clone());
                return Err(quota.problem(period, rest));
            }
            self.wait_left = Some(left - rest);
            tokio::time::sleep(rest).await;
        }
        Ok(())
    }

    /// Notes that a limit refused it, with the time that the server asked for, if any.
    pub fn refused(&mut self, asked: Option<Duration>) {
        // A server that keeps asking for no time at all still gets ever longer pauses.
        let least = Duration::from_secs(1 << self.refusals.min(10));
        self.quota.start_limit(asked.unwrap_or_else(|| self.quota.guess_length()).max(least));
        self.refusals += 1;
    }

    /// Notes that it got through. `spent_for` is the time until the quota is renewed, if this
    /// request took the last of it.
    pub fn passed(&self, spent_for: Option<Duration>) {
        if let Some(length) = spent_for {
            self.quota.start_limit(length);
        } else if self.refusals > 0 && self.quota.limit().is_none() {
            self.quota.limits.put(&self.quota.key, None);
        }
    }
}
