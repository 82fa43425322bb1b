//! Which job runs when. No I/O, and no clock of its own.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::config::Timing;

/// How long a webhook waits for the rest of its burst.
const GATHER: SignedDuration = SignedDuration::from_millis(50);

/// Jobs by name. Those on one repository have the same key, and never run together.
#[derive(Default)]
pub struct Scheduler {
    slots: BTreeMap<String, Slot>,
    /// By key, the job that is running. It may have been removed since.
    busy: BTreeMap<String, String>,
    /// The time of the last look. An earlier one means that the clock was set back.
    seen: Option<Timestamp>,
}

struct Slot {
    key: String,
    timing: Timing,
    scheduled: Option<Timestamp>,
    /// Any number of triggers make one pass.
    triggered: Option<Timestamp>,
}

impl Scheduler {
    /// A new job is due at once, and so is one that is set again.
    pub fn set(&mut self, name: &str, key: &str, timing: &Timing, now: Timestamp) {
        let (key, timing, scheduled) = (key.to_owned(), timing.clone(), timing.next_after(now));
        self.slots.insert(name.to_owned(), Slot { key, timing, scheduled, triggered: Some(now) });
    }

    pub fn remove(&mut self, name: &str) {
        self.slots.remove(name);
    }

    pub fn wake(&mut self, name: &str, now: Timestamp) {
        if let Some(slot) = self.slots.get_mut(name) {
            slot.triggered.get_or_insert(now + GATHER);
        }
    }

    /// Brings the next pass forward to this time, without keeping a webhook waiting for it.
    pub fn bring_forward(&mut self, name: &str, time: Timestamp) {
        if let Some(slot) = self.slots.get_mut(name) {
            slot.scheduled = slot.scheduled.into_iter().chain([time]).min();
        }
    }

    /// The jobs to start now. Each counts as running until it is finished.
    pub fn take_due(&mut self, now: Timestamp) -> Vec<String> {
        let mut waiting = Vec::new();
        let is_set_back = self.seen.replace(now).is_some_and(|seen| now < seen);
        for (name, slot) in &mut self.slots {
            if is_set_back {
                slot.scheduled = slot.timing.next_after(now);
                slot.triggered = slot.triggered.map(|time| time.min(now));
            }
            if slot.scheduled.is_some_and(|time| time <= now) {
                slot.triggered = slot.due();
                slot.scheduled = slot.timing.next_after(now);
            }
            if slot.triggered.is_some_and(|time| time <= now) {
                waiting.push((name, slot));
            }
        }
        // Of two jobs on one repository, the one that has waited longer goes first.
        waiting.sort_by_key(|(_, slot)| slot.triggered);
        let mut due = Vec::new();
        for (name, slot) in waiting {
            if !self.busy.contains_key(&slot.key) {
                self.busy.insert(slot.key.clone(), name.clone());
                slot.triggered = None;
                due.push(name.clone());
            }
        }
        due
    }

    pub fn finish(&mut self, key: &str) {
        self.busy.remove(key);
    }

    pub fn is_running(&self, name: &str) -> bool {
        let slot = self.slots.get(name);
        slot.and_then(|slot| self.busy.get(&slot.key)).is_some_and(|running| running == name)
    }

    pub fn next_pass(&self, name: &str) -> Option<Timestamp> {
        self.slots.get(name)?.due()
    }

    /// When a job can next be started, unless one finishes or is woken before.
    pub fn next_start(&self) -> Option<Timestamp> {
        let idle = self.slots.values().filter(|slot| !self.busy.contains_key(&slot.key));
        idle.filter_map(Slot::due).min()
    }
}

impl Slot {
    fn due(&self) -> Option<Timestamp> {
        self.triggered.into_iter().chain(self.scheduled).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONE: [&str; 0] = [];

    fn at(milliseconds: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_millis(milliseconds)
    }

    /// Each as `(name, key)`, every five minutes.
    fn scheduler(jobs: &[(&str, &str)]) -> Scheduler {
        let mut scheduler = Scheduler::default();
        jobs.iter().for_each(|(name, key)| scheduler.set(name, key, &Timing::default(), at(0)));
        scheduler
    }

    #[test]
    fn a_job_runs_at_start_and_then_on_its_schedule_without_catching_up() {
        let mut scheduler = scheduler(&[("a", "a")]);
        for (now, next) in [(0, 300_000), (300_000, 600_000), (2_000_000, 2_100_000)] {
            assert_eq!(scheduler.take_due(at(now)), ["a"]);
            scheduler.finish("a");
            assert_eq!(scheduler.next_start(), Some(at(next)));
            assert_eq!(scheduler.take_due(at(next - 1)), NONE);
        }
    }

    #[test]
    fn a_clock_that_is_set_back_puts_off_no_pass() {
        let mut scheduler = scheduler(&[("a", "a")]);
        assert_eq!(scheduler.take_due(at(86_400_000)), ["a"]);
        scheduler.finish("a");
        assert_eq!(
            (scheduler.take_due(at(1000)), scheduler.next_start()),
            (vec![], Some(at(300_000)))
        );
    }

    #[test]
    fn a_burst_is_one_pass_and_triggers_during_a_pass_give_exactly_one_more() {
        let mut scheduler = scheduler(&[("a", "a")]);
        assert_eq!(scheduler.take_due(at(0)), ["a"]);
        [10, 20, 9000].into_iter().for_each(|now| scheduler.wake("a", at(now)));
        assert_eq!((scheduler.take_due(at(300_001)), scheduler.next_start()), (vec![], None));
        scheduler.finish("a");
        assert_eq!(scheduler.take_due(at(300_002)), ["a"]);
        scheduler.finish("a");
        assert_eq!(scheduler.take_due(at(300_003)), NONE);

        [400_000, 400_040].into_iter().for_each(|now| scheduler.wake("a", at(now)));
        assert_eq!(scheduler.take_due(at(400_049)), NONE);
        assert_eq!(scheduler.take_due(at(400_050)), ["a"]);
        scheduler.finish("a");
        assert_eq!(scheduler.next_start(), Some(at(600_000)));
    }

    #[test]
    fn jobs_on_one_repository_take_turns_even_when_one_is_replaced() {
        let mut scheduler = scheduler(&[("a", "same"), ("b", "same"), ("c", "other")]);
        assert_eq!(scheduler.take_due(at(0)), ["a", "c"]);
        scheduler.set("a", "same", &Timing::default(), at(1));
        assert_eq!(scheduler.take_due(at(2)), NONE);
        scheduler.finish("same");
        assert_eq!(scheduler.take_due(at(3)), ["b"]);
        scheduler.remove("b");
        assert_eq!(scheduler.take_due(at(4)), NONE);
        scheduler.finish("same");
        assert_eq!(scheduler.take_due(at(5)), ["a"]);
    }
}
