//! When pull requests are written, how bumps are shared among them, and which merge by themselves.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::Error;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer};

use super::Options;
use super::reader::switch;
use crate::domain::policy::BumpKind;
use crate::domain::types::cron::{Cron, Zone};
use crate::domain::types::setting::folded;

/// Which bumps get a pull request of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// One pull request for the automation.
    #[default]
    None,
    /// One for major updates and downgrades, and one for the rest.
    Major,
    /// One pull request for each image.
    Image,
}

/// The value of `autoMerge`.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "MergedKindsForm")]
pub struct MergedKinds(Vec<BumpKind>);

impl MergedKinds {
    pub(super) fn within(mut self, other: &Self) -> Self {
        self.0.retain(|kind| other.0.contains(kind));
        self
    }
}

/// One kind of change, a list of them, or `false` for none.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `MergedKinds` reads")]
enum MergedKindsForm {
    One(BumpKind),
    Many(Vec<BumpKind>),
    #[schemars(extend("const" = false))]
    Off(bool),
}

impl<'de> Deserialize<'de> for MergedKinds {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let words = Vec::<String>::deserialize(field)?;
        let kind = |word: &String| BumpKind::deserialize(StrDeserializer::new(&folded(word)));
        match words.first().filter(|_| words.len() == 1).and_then(|word| switch(word)) {
            Some(true) => Err(D::Error::custom(
                "`true` names no kind of change, as `autoMerge: [patch]` does",
            )),
            Some(false) => Ok(Self(Vec::new())),
            None => words.iter().map(kind).collect::<Result<_, _>>().map(Self),
        }
    }
}

/// An empty one is always open.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "WindowForm")]
pub struct Window {
    lines: Vec<Cron>,
    /// Those of other settings files, which must be open too.
    others: Vec<(Vec<Cron>, Zone)>,
}

/// One cron line, or a list of them.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `Window` reads")]
enum WindowForm {
    One(Cron),
    Many(Vec<Cron>),
}

impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        Vec::deserialize(field).map(|lines| Self { lines, others: Vec::new() })
    }
}

impl Options {
    /// The kinds of `autoMerge`; none if it is off.
    pub fn merged_kinds(&self) -> &[BumpKind] {
        self.auto_merge.as_ref().map_or(&[], |kinds| &kinds.0)
    }

    pub fn auto_merges(&self) -> bool {
        !self.merged_kinds().is_empty()
    }

    /// Leaves of auto-merge only what would be left if `entry` were laid over these too.
    pub fn merge_within(&mut self, entry: &Self) {
        let is_allowed = |kind: &BumpKind| {
            entry.draft != Some(true)
                && entry.auto_merge.as_ref().is_none_or(|kinds| kinds.0.contains(kind))
        };
        self.auto_merge.iter_mut().for_each(|kinds| kinds.0.retain(is_allowed));
        if entry.auto_merge_without_checks == Some(false) {
            self.auto_merge_without_checks = Some(false);
        }
    }

    /// The lines of `window`; none if it is always open.
    pub fn window_lines(&self) -> &[Cron] {
        self.window.as_ref().map_or(&[], |window| &window.lines)
    }

    pub(super) fn add_window(&mut self, enforced: &Self) {
        let Some(mut window) = enforced.window.clone().filter(|window| !window.lines.is_empty())
        else {
            return;
        };
        if let Some(Window { lines, others }) = self.window.take() {
            window.others.extend(others);
            window.others.push((lines, self.time_zone.unwrap_or_default()));
        }
        (self.window, self.time_zone) = (Some(window), enforced.time_zone);
    }

    /// Why nothing is opened or updated at this time, if that is so.
    pub fn closed_window(&self, now: Timestamp) -> Option<String> {
        let others = self.window.iter().flat_map(|window| &window.others);
        let mut all = [(self.window_lines(), self.time_zone.unwrap_or_default())]
            .into_iter()
            .chain(others.map(|(lines, zone)| (&lines[..], *zone)));
        let (lines, zone) = all.find(|(lines, zone)| {
            !lines.is_empty() && !lines.iter().any(|line| line.includes(now, *zone))
        })?;
        let opening = lines.iter().filter_map(|line| line.next_after(now, zone)).min();
        let until = opening.map(|time| format!(" until {}", zone.show(time)));
        Some(format!("the `window` is closed{}", until.unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use crate::domain::settings::RepositorySettings;

    fn closed(settings: &str, now: &str) -> Option<String> {
        let settings: RepositorySettings = crate::domain::settings::parse(
            &crate::domain::settings::document("", settings.as_bytes()).unwrap(),
            "",
        )
        .unwrap();
        settings.layers().of("ns/a", ".").closed_window(now.parse().unwrap())
    }

    #[test]
    fn a_window_is_open_in_the_minutes_of_any_line_by_its_zone() {
        let office = "window: ['* 9-16 * * 1-4', '* 9-11 * * 5']\ntimeZone: Europe/Berlin";
        assert_eq!(closed(office, "2026-07-03T09:59:59Z"), None);
        assert_eq!(
            closed(office, "2026-07-03T10:00:00Z").unwrap(),
            "the `window` is closed until 2026-07-06 09:00 CEST"
        );
        assert_eq!(closed("window: '* 10 * * *'", "2026-07-03T10:00:00Z"), None);
        let lifted = format!("{office}\nautomations: [{{match: ns/a, window: []}}]");
        assert_eq!(closed(&lifted, "2026-07-04T00:00:00Z"), None);
    }
}
