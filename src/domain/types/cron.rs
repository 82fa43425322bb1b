//! Five-field POSIX cron lines, over the cron crate, whose own dialect differs. That crate speaks
//! chrono, which no other file does.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chrono::{DateTime, LocalResult, NaiveDateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::Deserialize;

const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const FIELDS: [(&str, u32, u32); 4] =
    [("a minute", 0, 59), ("an hour", 0, 23), ("a day", 1, 31), ("a month", 1, 12)];
/// No clock has jumped ahead by more than a day.
const LONGEST_GAP_IN_MINUTES: i64 = 24 * 60;

/// Minute, hour, day of the month, month and day of the week, such as `*/5 * * * *`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", title = "cron line")]
pub struct Cron {
    written: Arc<str>,
    /// Two if the line names both days of the month and weekdays: either is enough. They are large,
    /// and each repository has a copy of the line.
    schedules: Arc<[cron::Schedule]>,
    /// It names its hours and minutes, so it fires once even when the clocks change.
    is_fixed: bool,
}

/// An IANA time zone, such as `Europe/Berlin`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", title = "time zone")]
pub struct Zone(Tz);

impl Cron {
    /// Whether the minute that holds `time` is one of the line's, by the clocks of `zone`.
    pub fn includes(&self, time: Timestamp, zone: Zone) -> bool {
        let minute = whole_second(time.as_second().div_euclid(60) * 60);
        let local = minute.with_timezone(&zone.0).naive_local().and_utc();
        self.schedules.iter().any(|schedule| schedule.includes(local))
    }

    /// If it names a single minute of the hour, as a schedule would: the line for whole hours.
    pub fn widened(&self) -> Option<String> {
        let (minute, rest) = spelt_out(&self.written).split_once(char::is_whitespace)?;
        minute.parse::<u8>().is_ok().then(|| format!("* {rest}"))
    }

    /// `None` only past the years that the crate knows.
    pub fn next_after(&self, time: Timestamp, zone: Zone) -> Option<Timestamp> {
        let time = whole_second(time.as_second());
        let mut local = time.with_timezone(&zone.0).naive_local();
        // In an hour that repeats, what the clock has shown already may come again.
        if let LocalResult::Ambiguous(first, second) = zone.0.from_local_datetime(&local) {
            local -= second - first;
        }
        let mut repeat = None;
        loop {
            local = self.next_on_the_clock(local)?;
            let (first, second) = self.instants(local, zone);
            repeat = repeat.or(second.filter(|second| *second > time));
            if let Some(first) = first.filter(|first| *first > time) {
                let next = repeat.map_or(first, |repeat| first.min(repeat));
                return Timestamp::from_second(next.timestamp()).ok();
            }
        }
    }

    /// The crate skips and repeats times when clocks change, so it only ever sees UTC.
    fn next_on_the_clock(&self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let next = |schedule: &cron::Schedule| schedule.after(&local.and_utc()).next();
        self.schedules.iter().filter_map(next).min().map(|time| time.naive_utc())
    }

    /// When the line fires for a reading of the clock, and when it does so again.
    fn instants(
        &self,
        local: NaiveDateTime,
        zone: Zone,
    ) -> (Option<DateTime<Utc>>, Option<DateTime<Utc>>) {
        let in_utc = |local| zone.0.from_local_datetime(&local).map(|time| time.to_utc());
        match in_utc(local) {
            LocalResult::Single(time) => (Some(time), None),
            LocalResult::Ambiguous(first, second) => {
                (Some(first), Some(second).filter(|_| !self.is_fixed))
            }
            LocalResult::None if self.is_fixed => {
                let mut later = (1..=LONGEST_GAP_IN_MINUTES).map(TimeDelta::minutes);
                (later.find_map(|delay| in_utc(local + delay).earliest()), None)
            }
            LocalResult::None => (None, None),
        }
    }
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let fault = |why: &str| format!("`{}` is no cron line: {why}", written.escape_debug());
        let fields: Vec<_> = spelt_out(written.trim()).split_whitespace().collect();
        let [minute, hour, day, _, weekday] = fields[..] else {
            return Err(fault("it needs five fields, as in `*/5 * * * *`"));
        };
        let wrong =
            |field: &str, what: &str| fault(&format!("`{}` is not {what}", field.escape_debug()));
        let field = |index: usize| {
            let (what, first, last) = FIELDS[index];
            for_the_crate(index, fields[index])
                .ok_or_else(|| wrong(fields[index], &format!("{what} from {first} to {last}")))
        };
        let [minutes, hours, days, months] = [field(0)?, field(1)?, field(2)?, field(3)?];
        let weekdays =
            weekdays(weekday).ok_or_else(|| wrong(weekday, "a weekday from 0 to 7, or `MON`"))?;
        let on = |days: &str, weekdays: &str| {
            schedule([&minutes, &hours, days, &months, weekdays])
                .ok_or_else(|| fault("check each field"))
        };
        let is_free = |field: &str| field.starts_with(['*', '?']);
        let schedules = if is_free(day) || is_free(weekday) {
            vec![on(&days, &weekdays)?]
        } else {
            vec![on(&days, "*")?, on("*", &weekdays)?]
        };
        let cron = Self {
            written: written.trim().into(),
            schedules: schedules.into(),
            is_fixed: !is_free(minute) && !is_free(hour),
        };
        let first = cron.next_on_the_clock(DateTime::UNIX_EPOCH.naive_utc());
        first.map(|_| cron).ok_or_else(|| fault("that day never comes"))
    }
}

/// chrono's range includes all of jiff's.
fn whole_second(unix_time: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(unix_time, 0).unwrap_or_default()
}

/// The crate's lines start with the second.
fn schedule(fields: [&str; 5]) -> Option<cron::Schedule> {
    format!("0 {}", fields.join(" ")).parse().ok()
}

/// One of [`FIELDS`] as the crate takes it; `None` if it is not valid.
fn for_the_crate(index: usize, field: &str) -> Option<String> {
    let (_, first, last) = FIELDS[index];
    let field = match field.strip_prefix("*/").map(str::parse::<u32>) {
        // The crate refuses `*/60`, which other crons take as the first value alone.
        Some(Ok(step)) if step > last - first => first.to_string(),
        _ => field.to_owned(),
    };
    let mut alone = ["*"; 5];
    alone[index] = &field;
    schedule(alone).map(|_| field)
}

fn spelt_out(line: &str) -> &str {
    match &*line.to_ascii_lowercase() {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        _ => line,
    }
}

/// The field as a list of names, since the crate numbers the days from Sunday as 1.
fn weekdays(field: &str) -> Option<String> {
    let number = |day: &str| {
        let named = WEEKDAYS.iter().position(|name| name.eq_ignore_ascii_case(day));
        named.or_else(|| day.parse().ok().filter(|number| *number <= 7))
    };
    let mut names = Vec::new();
    for part in field.split(',') {
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
            None => (part, None),
        };
        let (first, last) = match range.split_once('-') {
            _ if matches!(range, "*" | "?") => (0, 6),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, if step.is_some() { 7 } else { number(range)? }),
        };
        let last = if last < first { last + 7 } else { last };
        names.extend((first..=last).step_by(step.unwrap_or(1)).map(|day| WEEKDAYS[day % 7]));
    }
    Some(names.join(","))
}

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl PartialEq for Cron {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

impl Zone {
    /// The day that it is here at that time.
    pub fn date(self, time: Timestamp) -> Date {
        let local = whole_second(time.as_second()).with_timezone(&self.0).naive_local();
        let shifted = Timestamp::from_second(local.and_utc().timestamp()).unwrap_or(time);
        Offset::UTC.to_datetime(shifted).date()
    }

    /// When a day begins here. No zone is over 14 hours ahead of UTC, and each by whole quarters.
    pub fn start_of(self, day: Date) -> Option<Timestamp> {
        let midnight = Offset::UTC.to_timestamp(day.into()).ok()?.as_second();
        let times = (-56..=96)
            .filter_map(|quarters| Timestamp::from_second(midnight + quarters * 900).ok());
        times.into_iter().find(|time| self.date(*time) >= day)
    }

    /// As `2026-03-29 03:00 CEST`.
    pub fn show(self, time: Timestamp) -> String {
        whole_second(time.as_second())
            .with_timezone(&self.0)
            .format("%Y-%m-%d %H:%M %Z")
            .to_string()
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(Tz::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = chrono_tz::TZ_VARIANTS.iter().find(|z| z.name().eq_ignore_ascii_case(&name));
        known.copied().map(Self).ok_or_else(|| {
            format!("`{}` is no IANA time zone, such as `Europe/Berlin`", name.escape_debug())
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next three times after `start`, in UTC, as `DAY HH:MM`.
    fn times(line: &str, zone: &str, start: &str) -> String {
        let (cron, zone): (Cron, Zone) =
            (line.parse().unwrap(), zone.to_owned().try_into().unwrap());
        let all = std::iter::successors(start.parse().ok(), |time| cron.next_after(*time, zone));
        let shown: Vec<_> =
            all.skip(1).take(3).map(|t| t.strftime("%d %H:%M").to_string()).collect();
        shown.join(", ")
    }

    #[test]
    fn lines_mean_what_posix_says() {
        // A Thursday.
        let start = "2026-10-01T12:00:00.5Z";
        for (line, expected) in [
            ("*/5 * * * *", "01 12:05, 01 12:10, 01 12:15"),
            ("0 9 * * 1", "05 09:00, 12 09:00, 19 09:00"),
            ("0 9 * * 0", "04 09:00, 11 09:00, 18 09:00"),
            ("0 9 * * 7", "04 09:00, 11 09:00, 18 09:00"),
            ("0 9 * * 1-5", "02 09:00, 05 09:00, 06 09:00"),
            ("0 9 * * sat-MON", "03 09:00, 04 09:00, 05 09:00"),
            ("0 9 * * FRI-SUN", "02 09:00, 03 09:00, 04 09:00"),
            ("0 9 * * */3", "03 09:00, 04 09:00, 07 09:00"),
            ("0 9 7 * 1", "05 09:00, 07 09:00, 12 09:00"),
            ("0 9 */2 * 1", "05 09:00, 19 09:00, 09 09:00"),
            ("0,30  13\t* oct *", "01 13:00, 01 13:30, 02 13:00"),
            ("*/60 */24 * * *", "02 00:00, 03 00:00, 04 00:00"),
            ("@midnight", "02 00:00, 03 00:00, 04 00:00"),
        ] {
            assert_eq!(times(line, "UTC", start), expected, "{line}");
        }
    }

    #[test]
    fn a_fixed_time_fires_once_when_the_clocks_change_and_an_interval_goes_on() {
        for (line, start, expected) in [
            ("30 2 * * *", "2026-03-28T00:00:00Z", "28 01:30, 29 01:00, 30 00:30"),
            ("30 2 * * *", "2026-10-24T00:00:00Z", "24 00:30, 25 00:30, 26 01:30"),
            ("30 * * * *", "2026-03-29T00:00:00Z", "29 00:30, 29 01:30, 29 02:30"),
            ("*/30 * * * *", "2026-10-25T00:10:00Z", "25 00:30, 25 01:00, 25 01:30"),
            ("*/30 * * * *", "2026-10-25T01:10:00Z", "25 01:30, 25 02:00, 25 02:30"),
        ] {
            assert_eq!(times(line, "europe/berlin", start), expected, "{line} from {start}");
        }
    }

    #[test]
    fn a_minute_is_included_by_the_clocks_of_the_zone() {
        let cron: Cron = "* 9-16 * * 1-5".parse().unwrap();
        let zone = "America/New_York".to_owned().try_into().unwrap();
        let includes = |time: &str| cron.includes(time.parse().unwrap(), zone);
        assert!(includes("2026-10-02T13:00:00Z") && includes("2026-10-02T20:59:59.9Z"));
        assert!(!includes("2026-10-02T12:59:59Z") && !includes("2026-10-03T14:00:00Z"));
    }

    #[test]
    fn a_bad_line_says_what_is_wrong() {
        for (line, why) in [
            ("0 */5 * * * *", "five fields"),
            ("", "five fields"),
            ("60 * * * *", "`60` is not a minute"),
            ("*/0 * * * *", "`*/0` is not a minute"),
            ("0 24 * * *", "`24` is not an hour"),
            ("0 0 * * 8", "`8` is not a weekday"),
            ("0 0 * * 1/0", "`1/0` is not a weekday"),
            ("0 0 30 2 *", "never comes"),
        ] {
            let error = line.parse::<Cron>().unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
