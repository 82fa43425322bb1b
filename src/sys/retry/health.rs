//! How long one host has gone without an answer. Pure: the time is passed in.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

pub struct Health {
    /// The time without an answer at which the calls in progress are given up.
    call_limit: Duration,
    /// The time without an answer at which the host is given up. It is within the budget.
    limit: Duration,
    time_without_answer: Duration,
    /// When `time_without_answer` was last brought up to date.
    as_of: Instant,
    /// The number of calls in progress, by subject.
    waiting: HashMap<String, usize>,
    lost: HashSet<String>,
    down: bool,
}

impl Health {
    pub fn new(budget: Duration, now: Instant) -> Self {
        Self {
            call_limit: budget / 3 * 2,
            limit: budget / 10 * 9,
            time_without_answer: Duration::ZERO,
            as_of: now,
            waiting: HashMap::new(),
            lost: HashSet::new(),
            down: false,
        }
    }

    pub fn enter(&mut self, subject: &str, now: Instant) {
        self.advance(now);
        *self.waiting.entry(subject.to_owned()).or_default() += 1;
    }

    pub fn leave(&mut self, subject: &str, now: Instant) {
        self.advance(now);
        match self.waiting.get_mut(subject) {
            Some(calls) if *calls > 1 => *calls -= 1,
            _ => drop(self.waiting.remove(subject)),
        }
    }

    pub fn answered(&mut self, now: Instant) {
        (self.time_without_answer, self.as_of) = (Duration::ZERO, now);
    }

    /// Counts time that was spent on `subject` off the clock.
    pub fn charge(&mut self, subject: &str, spent: Duration, now: Instant) {
        self.enter(subject, now);
        self.add(spent);
        self.leave(subject, now);
    }

    /// `None` once `subject` or the whole host is given up.
    pub fn time_left(&mut self, subject: &str, now: Instant) -> Option<Duration> {
        self.advance(now);
        let next =
            if self.time_without_answer < self.call_limit { self.call_limit } else { self.limit };
        (!self.down && !self.lost.contains(subject))
            .then(|| next.saturating_sub(self.time_without_answer))
    }

    fn advance(&mut self, now: Instant) {
        if self.waiting.keys().any(|subject| !self.lost.contains(subject)) {
            self.add(now.saturating_duration_since(self.as_of));
        }
        self.as_of = now;
    }

    /// The first stage is never skipped, so one subject alone cannot bring the host down.
    fn add(&mut self, spent: Duration) {
        let before = self.time_without_answer;
        self.time_without_answer = before.saturating_add(spent);
        if before < self.call_limit && self.time_without_answer >= self.call_limit {
            self.time_without_answer = self.call_limit;
            self.lost.extend(self.waiting.keys().cloned());
        }
        self.down |= self.time_without_answer >= self.limit;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start() -> (Health, impl Fn(u64) -> Instant) {
        let zero = Instant::now();
        (Health::new(Duration::from_secs(30), zero), move |s| zero + Duration::from_secs(s))
    }

    #[test]
    fn a_dead_host_costs_less_than_the_budget_however_many_ask() {
        let (mut health, at) = start();
        let mut now = 0;
        for image in (0..1000).map(|n| n.to_string()) {
            health.enter(&image, at(now));
            while let Some(left) = health.time_left(&image, at(now)) {
                now += left.as_secs();
            }
            health.leave(&image, at(now));
        }
        assert_eq!(now, 27);
    }

    #[test]
    fn broken_subjects_do_not_take_the_others_along() {
        let (mut health, at) = start();
        health.enter("hangs", at(0));
        health.enter("hangs too", at(0));
        assert_eq!(health.time_left("hangs", at(100)), None);
        health.enter("works", at(500));
        assert_eq!(health.time_left("works", at(501)), Some(Duration::from_secs(6)));
        health.answered(at(501));
        assert_eq!(health.time_left("works", at(501)), Some(Duration::from_secs(20)));
        assert_eq!(health.time_left("hangs too", at(501)), None);
    }

    #[test]
    fn a_slow_host_that_answers_is_never_given_up() {
        let (mut health, at) = start();
        health.enter("a", at(0));
        for now in (19..1000).step_by(19) {
            assert!(health.time_left("a", at(now)).is_some());
            health.answered(at(now));
        }
    }
}
