//! The time between requests to a host that has answered 429. Pure: the time is passed in.

use std::time::{Duration, Instant};

/// Each answer in a row shortens the gap by one more such part.
const SPEED_UP: u32 = 25;

#[derive(Default)]
pub struct Pace {
    /// Zero until the host refuses, and again once it has kept up for a while.
    gap: Duration,
    last_start: Option<Instant>,
    /// How often the gap has grown.
    slowdowns: usize,
    /// Answers since it last grew.
    streak: u32,
    answers: usize,
}

/// When a request started. Those that started before the gap last grew say nothing about it.
#[derive(Clone, Copy)]
pub struct RequestTurn {
    slowdowns: usize,
}

impl Pace {
    /// Starts a request, or says how long it must wait.
    pub fn start(&mut self, now: Instant) -> Result<RequestTurn, Duration> {
        let since =
            self.last_start.map_or(Duration::MAX, |last| now.saturating_duration_since(last));
        if since < self.gap {
            return Err(self.gap - since);
        }
        self.last_start = Some(now);
        Ok(RequestTurn { slowdowns: self.slowdowns })
    }

    /// Makes the gap half as long again, within these bounds.
    pub fn refused(&mut self, turn: RequestTurn, least: Duration, most: Duration) {
        if turn.slowdowns == self.slowdowns {
            self.gap = (self.gap * 3 / 2).max(least).min(most);
            (self.slowdowns, self.streak) = (self.slowdowns + 1, 0);
        }
    }

    pub fn answered(&mut self, turn: RequestTurn) {
        self.answers += 1;
        if turn.slowdowns == self.slowdowns {
            self.streak = SPEED_UP.min(self.streak + 1);
            self.gap = self.gap * (SPEED_UP - self.streak) / SPEED_UP;
        }
    }

    /// How many requests the host has answered.
    pub fn answers(&self) -> usize {
        self.answers
    }

    /// Whether it has answered nothing since it last refused.
    pub fn is_refusing(&self) -> bool {
        self.slowdowns > 0 && self.streak == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_refusals_slows_down_once_and_answers_end_it() {
        let (mut pace, now, second) = (Pace::default(), Instant::now(), Duration::from_secs(1));
        let burst = [(); 9].map(|()| pace.start(now).unwrap());
        burst.iter().for_each(|turn| pace.refused(*turn, second, 9 * second));
        pace.answered(burst[0]);
        assert_eq!(pace.start(now).err(), Some(second));

        let turn = pace.start(now + second).unwrap();
        (0..SPEED_UP).for_each(|_| pace.answered(turn));
        assert!(pace.start(now + second).is_ok());
    }
}
