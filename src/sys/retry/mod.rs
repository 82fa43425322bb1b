//! One retry policy for registries, forges and git, and a bound on what a dead host costs a pass.
//!
//! Each host has a clock of its time without an answer. It runs while any call waits for the host, and any good
//! answer resets it. At two thirds of `hostTimeout` the waiting calls are dropped, and their
//! subjects (an image, a repository) are not asked about again. Other subjects get the rest of the
//! time to show that only those were broken. If none does, the host is down for this pass.
//!
//! A host that throttles gets its requests one by one, at the [`Pace`] that it keeps up with.

mod health;
mod pace;
mod policy;
mod rate_limit;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

use health::Health;
use pace::{Pace, RequestTurn};
pub use policy::RetryPolicy;
pub use rate_limit::{Quota, RateLimits};

use crate::domain::types::diagnostic::Problem;

/// What the caller makes of one attempt's outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RetryDecision {
    /// Final, and the host works. A refusal such as 404 is an answer too.
    Answered,
    /// Final, and no sign that the host works: a bad certificate, a write that may have happened.
    Failed,
    /// The error may pass.
    Retry,
    /// The same, but not sooner than this.
    RetryAfter(Duration),
    /// Too many requests: all calls to the host slow down. This one goes on for as long as the host
    /// has time; or, if it names a wait, for as long as it answers others between the tries.
    Throttled(Option<Duration>),
}

impl RetryDecision {
    /// For the reply to a request that is safe to repeat.
    pub fn of_reply(status: u16, headers: &HeaderMap) -> Self {
        match status {
            408 | 429 | 499 | 500 | 502..=504 | 522 => {
                retry_after(headers).map_or(Self::Retry, Self::RetryAfter)
            }
            500.. => Self::Failed,
            _ => Self::Answered,
        }
    }
}

/// `Retry-After`, in seconds or as a date. A date is read by the server's own clock if it gives one.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    text(RETRY_AFTER)?.parse().map(Duration::from_secs).ok().or_else(|| {
        let now = date(DATE).unwrap_or_else(SystemTime::now);
        Some(date(RETRY_AFTER)?.duration_since(now).unwrap_or_default())
    })
}

/// What one pass knows of its hosts. Clones share it; the next pass needs a new one.
#[derive(Clone, Default)]
pub struct Retries {
    policy: RetryPolicy,
    hosts: Arc<Mutex<HashMap<String, HostRetries>>>,
    rate_limits: RateLimits,
}

impl Retries {
    pub fn new(policy: RetryPolicy) -> Self {
        Self { policy, hosts: Arc::default(), rate_limits: RateLimits::new(policy.host_timeout) }
    }

    pub fn rate_limits(&self) -> &RateLimits {
        &self.rate_limits
    }

    /// `name` appears in messages.
    pub fn host(&self, name: &str) -> HostRetries {
        let new = || HostRetries {
            name: name.into(),
            policy: self.policy,
            health: Arc::new(Mutex::new(Health::new(self.policy.host_timeout, Instant::now()))),
            pace: Arc::default(),
            queue: Arc::default(),
        };
        self.hosts.lock().entry(name.to_owned()).or_insert_with(new).clone()
    }
}

#[derive(Clone)]
pub struct HostRetries {
    name: Arc<str>,
    policy: RetryPolicy,
    health: Arc<Mutex<Health>>,
    pace: Arc<Mutex<Pace>>,
    /// Gives the waiting calls their turns in order.
    queue: Arc<tokio::sync::Mutex<()>>,
}

impl HostRetries {
    /// The outcome of the last attempt, good or bad. The error says that time ran out: an attempt
    /// may then have been dropped half way, so a child process needs `kill_on_drop`, and a write
    /// may have happened. Wait for any semaphore before this, not inside `attempt`.
    pub async fn call<T, F: Future<Output = T>>(
        &self,
        subject: &str,
        attempt: impl FnMut() -> F,
        judge: impl Fn(&T) -> RetryDecision,
    ) -> Result<T, Problem> {
        let _waiting = Waiting::new(self, subject);
        let timeout = self.policy.request_timeout;
        let attempts =
            self.repeat(subject, (timeout, "requestTimeout"), attempt, |outcome, _| judge(outcome));
        self.time_left(subject)?;
        let given_up = async {
            loop {
                match self.time_left(subject) {
                    Ok(left) => tokio::time::sleep(left).await,
                    Err(problem) => break problem,
                }
            }
        };
        tokio::select! {
            biased;
            outcome = attempts => outcome,
            problem = given_up => Err(problem),
        }
    }

    /// As [`HostRetries::call`], for work that may rightly take minutes with no sign of life, such as a
    /// fetch. It has `transferTimeout`, and counts as time without an answer only once it has failed.
    pub async fn transfer<T, F: Future<Output = T>>(
        &self,
        subject: &str,
        attempt: impl FnMut() -> F,
        judge: impl Fn(&T) -> RetryDecision,
    ) -> Result<T, Problem> {
        let charge = |took| self.health.lock().charge(subject, took, Instant::now());
        let timeout = self.policy.transfer_timeout;
        let judge = |outcome: &T, took| {
            let decision = judge(outcome);
            if decision != RetryDecision::Answered {
                charge(took);
            }
            decision
        };
        self.time_left(subject)?;
        let started = Instant::now();
        let outcome = self.repeat(subject, (timeout, "transferTimeout"), attempt, judge).await;
        outcome.inspect_err(|_| charge(started.elapsed()))
    }

    /// The pause after `tries` attempts at work that makes calls of its own. `None` after the last.
    pub fn backoff(&self, tries: u32) -> Option<Duration> {
        (tries < self.policy.tries.get()).then(|| self.policy.backoff(tries, fastrand::f64()))
    }

    /// What the host may cost a pass if it stays down.
    pub fn budget(&self) -> Duration {
        self.policy.host_timeout
    }

    /// Tells of progress within an attempt, such as another part of a long reply.
    pub fn is_alive(&self) {
        self.health.lock().answered(Instant::now());
    }

    async fn repeat<T, F: Future<Output = T>>(
        &self,
        subject: &str,
        (timeout, setting): (Duration, &str),
        mut attempt: impl FnMut() -> F,
        judge: impl Fn(&T, Duration) -> RetryDecision,
    ) -> Result<T, Problem> {
        let (mut tries, mut answers) = (0, 0);
        loop {
            let turn = self.wait_for_turn().await;
            let started = Instant::now();
            let outcome = tokio::time::timeout(timeout, attempt()).await.map_err(|_| {
                Problem::new(
                    format!(
                        "{} did not finish its answer within {}",
                        self.name,
                        humantime::format_duration(timeout)
                    ),
                    format!("run again; if the host is just slow, raise `retries.{setting}`"),
                )
            })?;
            tries += 1;
            let backoff = self.policy.backoff(tries, fastrand::f64());
            let pause = match judge(&outcome, started.elapsed()) {
                RetryDecision::Answered => {
                    self.is_alive();
                    self.pace.lock().answered(turn);
                    return Ok(outcome);
                }
                RetryDecision::Failed => return Ok(outcome),
                RetryDecision::Retry => backoff,
                RetryDecision::RetryAfter(asked) => asked.saturating_add(backoff / 8),
                RetryDecision::Throttled(asked) => {
                    let least = self.policy.pause.max(asked.unwrap_or_default());
                    self.pace.lock().refused(turn, least, self.policy.host_timeout / 16);
                    let Some(asked) = asked else {
                        self.time_left(subject)?;
                        tries -= 1;
                        continue;
                    };
                    let before = std::mem::replace(&mut answers, self.pace.lock().answers());
                    if answers > before {
                        tries = 1;
                    }
                    asked.saturating_add(backoff / 8)
                }
            };
            let fits = self.time_left(subject).is_ok_and(|left| pause < left);
            if tries >= self.policy.tries.get() || !fits {
                return Ok(outcome);
            }
            tracing::debug!(host = &*self.name, pause_ms = pause.as_millis(), "asking again");
            tokio::time::sleep(pause).await;
        }
    }

    async fn wait_for_turn(&self) -> RequestTurn {
        let _first = self.queue.lock().await;
        loop {
            let turn = self.pace.lock().start(Instant::now());
            match turn {
                Ok(turn) => return turn,
                Err(wait) => tokio::time::sleep(wait).await,
            }
        }
    }

    /// How much longer a call about `subject` may wait for an answer.
    fn time_left(&self, subject: &str) -> Result<Duration, Problem> {
        let left = self.health.lock().time_left(subject, Instant::now());
        left.ok_or_else(|| {
            if self.pace.lock().is_refusing() {
                return Problem::new(
                    format!("{} answered 429 Too Many Requests until its time ran out", self.name),
                    "run again later, log in for a higher limit, or raise `retries.hostTimeout`",
                );
            }
            Problem::new(
                format!("{} gave no good answer in time, and is not asked again", self.name),
                "check the host, the network and the proxy, and run again; if the host is just \
                 slow, raise `retries.hostTimeout`",
            )
        })
    }
}

/// Keeps the host's clock running, until the call ends or is dropped.
struct Waiting<'a>(&'a HostRetries, &'a str);

impl<'a> Waiting<'a> {
    fn new(host: &'a HostRetries, subject: &'a str) -> Self {
        host.health.lock().enter(subject, Instant::now());
        Self(host, subject)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.health.lock().leave(self.1, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::{pending, ready};

    use super::*;

    fn host(settings: &str) -> HostRetries {
        Retries::new(serde_yaml::from_str(settings).unwrap()).host("h.test")
    }

    async fn tries(host: &HostRetries, decision: RetryDecision) -> Result<u32, Problem> {
        let count = Cell::new(0);
        host.call("a", || ready(count.replace(count.get() + 1) + 1), |_| decision).await
    }

    #[tokio::test]
    async fn only_an_error_that_may_pass_soon_is_tried_again() {
        let host = host("{pause: 1ms, tries: 4}");
        for (decision, expected) in [
            (RetryDecision::Answered, 1),
            (RetryDecision::Failed, 1),
            (RetryDecision::Retry, 4),
            (RetryDecision::RetryAfter(Duration::ZERO), 4),
            (RetryDecision::RetryAfter(Duration::MAX), 1),
        ] {
            assert_eq!(tries(&host, decision).await, Ok(expected), "{decision:?}");
        }
    }

    #[tokio::test]
    async fn what_hangs_is_dropped() {
        let answered = |_: &()| RetryDecision::Answered;
        let unanswered = host("hostTimeout: 10ms").call("a", pending, answered).await;
        assert!(unanswered.unwrap_err().cause.contains("h.test gave no good answer"));
        let slow = host("transferTimeout: 10ms").transfer("a", pending, answered).await;
        assert!(slow.unwrap_err().remedy.contains("transferTimeout"));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |value: &str| {
            let now = (DATE, "Sun, 06 Nov 1994 08:49:37 GMT".parse().unwrap());
            let headers = [now, (RETRY_AFTER, value.parse().unwrap())].into_iter().collect();
            retry_after(&headers).map(|wait| wait.as_secs())
        };
        assert_eq!(read("7"), Some(7));
        assert_eq!(read("Sun, 06 Nov 1994 08:50:37 GMT"), Some(60));
        assert_eq!(read("Sun, 06 Nov 1994 08:00:00 GMT"), Some(0));
        assert_eq!(read("soon"), None);
    }
}
