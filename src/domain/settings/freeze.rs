//! `freeze`: the days on which nothing is opened, pushed or merged.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Options;
use super::rules::{Day, MAX_REASON};
use crate::domain::types::cron::Zone;
use crate::domain::types::text::{printable, shorten};

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "FreezeForm")]
pub struct Freeze(Vec<FreezePeriod>);

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `Freeze` reads")]
enum FreezeForm {
    Switch(bool),
    One(FreezePeriod),
    Many(Vec<FreezePeriod>),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map of `from`, `until` and `reason`")]
struct FreezePeriod {
    /// The first day, in the `timeZone` of the same file. Default: it has begun.
    from: Option<Day>,
    /// The last day. Default: it lasts until you remove it.
    until: Option<Day>,
    /// It is shown with each update that is held.
    reason: Option<String>,
    /// That of the file which it is from, once it is joined with those of another.
    #[serde(skip)]
    zone: Option<Zone>,
}

impl<'de> Deserialize<'de> for Freeze {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let periods = field.deserialize_any(FreezeVisitor)?;
        let mut days = periods.iter().filter_map(|period| period.from.zip(period.until));
        match days.find(|(Day(first), Day(last))| last < first) {
            Some((Day(first), Day(last))) => {
                Err(D::Error::custom(format!("it ends on {last}, before it starts on {first}")))
            }
            None => Ok(Self(periods)),
        }
    }
}

struct FreezeVisitor;

impl<'de> Visitor<'de> for FreezeVisitor {
    type Value = Vec<FreezePeriod>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("`true`, `false`, or a list of `{from, until, reason}`")
    }

    fn visit_bool<E: Error>(self, is_on: bool) -> Result<Self::Value, E> {
        Ok(Vec::from_iter(is_on.then(FreezePeriod::default)))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        FreezePeriod::deserialize(MapAccessDeserializer::new(map)).map(|period| vec![period])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }
}

impl Freeze {
    /// With the periods of the layer below, whose time zone is `zone`. Only `false` lifts those.
    pub fn over(mut self, lower: Option<Self>, zone: Option<Zone>) -> Self {
        let lower = lower.filter(|_| !self.0.is_empty()).into_iter().flat_map(|lower| lower.0);
        let lower = Vec::from_iter(
            lower.map(|own| FreezePeriod { zone: Some(zone.unwrap_or_default()), ..own }),
        );
        self.0.extend(lower);
        self
    }
}

impl Options {
    /// Adds the periods of another file, whose time zone is `zone`.
    pub(super) fn add_freeze(&mut self, other: Option<&Freeze>, zone: Option<Zone>) {
        let in_zone = |freeze: Option<&Freeze>, zone: Option<Zone>| {
            let periods = freeze.into_iter().flat_map(|freeze| freeze.0.clone());
            Vec::from_iter(periods.map(|own| FreezePeriod {
                zone: Some(own.zone.or(zone).unwrap_or_default()),
                ..own
            }))
        };
        let all = [in_zone(self.freeze.as_ref(), self.time_zone), in_zone(other, zone)].concat();
        self.freeze = (!all.is_empty()).then_some(Freeze(all));
    }

    pub(super) fn may_freeze(&self) -> bool {
        self.freeze.as_ref().is_some_and(|freeze| !freeze.0.is_empty())
    }

    /// When the next freeze begins or ends.
    pub(super) fn next_freeze_change(&self, now: Timestamp) -> Option<Timestamp> {
        let edges = self.freeze.as_ref()?.0.iter().flat_map(|period| {
            let days = [
                period.from.map(|Day(first)| first),
                period.until.and_then(|Day(last)| last.tomorrow().ok()),
            ];
            days.map(|day| period.zone.or(self.time_zone).unwrap_or_default().start_of(day?))
        });
        edges.flatten().filter(|time| *time > now).min()
    }

    /// Says which freeze is on at this time. Of several, it names the one that lasts longest.
    pub fn frozen(&self, now: Timestamp) -> Option<String> {
        let is_on = |period: &&FreezePeriod| {
            let today = period.zone.or(self.time_zone).unwrap_or_default().date(now);
            period.from.is_none_or(|Day(first)| first <= today)
                && period.until.is_none_or(|Day(last)| today <= last)
        };
        let periods = self.freeze.as_ref()?.0.iter().filter(is_on);
        let period = periods
            .max_by_key(|period| (period.until.is_none(), period.until.map(|Day(last)| last)))?;
        let until = period.until.map(|Day(last)| format!(" through {last}"));
        let reason = period
            .reason
            .as_ref()
            .map(|text| format!(" ({})", shorten(&printable(text), MAX_REASON)));
        Some(format!("a `freeze` is on{}{}", until.unwrap_or_default(), reason.unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use crate::domain::settings::{Options, RepositorySettings, document, parse};

    fn options(settings: &str) -> Options {
        let settings: RepositorySettings =
            parse(&document("", settings.as_bytes()).unwrap(), "").unwrap();
        settings.layers().of("ns/a", ".")
    }

    #[test]
    fn both_of_its_days_count_in_the_zone_of_its_own_file() {
        let mut own = options(
            "freeze: {from: 2026-12-20, until: 2027-01-04, reason: holidays}\ntimeZone: Asia/Tokyo",
        );
        for _ in 0..2 {
            let times = [
                "2026-12-19T14:59:59Z",
                "2026-12-19T15:00:00Z",
                "2027-01-04T14:59:59Z",
                "2027-01-04T15:00:00Z",
            ];
            let on = Some("a `freeze` is on through 2027-01-04 (holidays)".to_owned());
            assert_eq!(
                times.map(|now| own.frozen(now.parse().unwrap())),
                [None, on.clone(), on, None]
            );
            own.enforce(&options("window: '* * * * *'\ntimeZone: America/Lima"));
        }
    }
}
