//! GitHub asks that many writes be made one at a time, a second apart.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

/// As many as one pull request takes go out at once. With the rest that stays below GitHub's limit
/// of 80 a minute.
const BURST: usize = 8;
const GAP: Duration = Duration::from_secs(1);
/// After this long without a write, there may be another burst.
const REST: Duration = Duration::from_secs(60);

/// One limiter for each host, for the whole process: the limits know nothing of passes and repositories.
static LIMITERS: Mutex<BTreeMap<String, Arc<Queue<WriteLimiter>>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct WriteLimiter {
    writes: usize,
    last: Option<Instant>,
}

/// No other write goes to the host until this is dropped.
pub struct WritePermit(OwnedMutexGuard<WriteLimiter>);

impl WriteLimiter {
    /// Counts a write, and says how long it must wait.
    fn admit(&mut self, now: Instant) -> Duration {
        let idle = self.last.map_or(REST, |last| now.saturating_duration_since(last));
        self.writes = if idle >= REST { 1 } else { self.writes.saturating_add(1) };
        if self.writes <= BURST { Duration::ZERO } else { GAP.saturating_sub(idle) }
    }
}

impl Drop for WritePermit {
    fn drop(&mut self) {
        self.0.last = Some(Instant::now());
    }
}

pub async fn write_permit(host: &str) -> WritePermit {
    let queue = LIMITERS.lock().entry(host.to_owned()).or_default().clone();
    let mut limiter = queue.lock_owned().await;
    let pause = limiter.admit(Instant::now());
    if !pause.is_zero() {
        tracing::debug!(host, pause_ms = pause.as_millis(), "pacing a write");
        tokio::time::sleep(pause).await;
    }
    WritePermit(limiter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_writes_are_a_second_apart_until_a_minute_is_quiet() {
        let (mut limiter, mut now) = (WriteLimiter::default(), Instant::now());
        let mut write = |after_ms| {
            now += Duration::from_millis(after_ms);
            let pause = limiter.admit(now);
            now += pause;
            limiter.last = Some(now);
            pause.as_millis()
        };
        assert_eq!([0; BURST].map(&mut write), [0; BURST]);
        assert_eq!([0, 300, 5000, 0, 60_000, 0].map(write), [1000, 700, 0, 1000, 0, 0]);
    }
}
