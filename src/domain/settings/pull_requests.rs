//! When pull requests are written, how bumps are shared among them, and which merge by themselves.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::Error;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer};

use super::Options;
use super::layers::join;
use super::reader::switch;
use crate::domain::policy::BumpKind;
use crate::domain::types::cron::{Cron, Zone};
use crate::domain::types::setting::folded;
use crate::domain::types::text::count;

const MAX_TITLE_PREFIX: usize = 80;

/// Which bumps get a pull request of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema)]
#[schemars(with = "SplitForm")]
pub struct Split {
    pub by_major: bool,
    pub by_minor: bool,
    pub by_image: bool,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum SplitBy {
    /// One pull request for the automation.
    None,
    /// One for major updates and downgrades, and one for the rest.
    Major,
    /// One for digests, builds and patches, one for minor updates, and one for major updates and
    /// downgrades.
    Kind,
    /// One pull request for each image.
    Image,
}

/// One way to split, or a list of them.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `Split` reads")]
enum SplitForm {
    One(SplitBy),
    Many(Vec<SplitBy>),
}

impl Split {
    pub fn is_none(self) -> bool {
        self == Self::default()
    }
}

impl<'de> Deserialize<'de> for Split {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let ways = Vec::deserialize(field)?;
        let [major, kind, by_image] =
            [SplitBy::Major, SplitBy::Kind, SplitBy::Image].map(|way| ways.contains(&way));
        Ok(Self { by_major: major || kind, by_minor: kind, by_image })
    }
}

/// The value of `maxOpen`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "u16")]
#[schemars(with = "std::num::NonZeroU16")]
pub struct MaxOpen {
    /// Of the pull requests of the whole repository, and of those of one automation.
    in_repository: Option<usize>,
    in_automation: Option<usize>,
}

impl TryFrom<u16> for MaxOpen {
    type Error = &'static str;

    fn try_from(limit: u16) -> Result<Self, Self::Error> {
        let limit = Self { in_repository: None, in_automation: Some(limit.into()) };
        Some(limit)
            .filter(|it| it.in_automation > Some(0))
            .ok_or("it must be 1 or more; leave it out for no limit")
    }
}

impl MaxOpen {
    /// As it counts at the top of a file.
    pub(super) fn for_repository(self) -> Self {
        Self { in_repository: self.in_automation, in_automation: None }
    }

    pub(super) fn and(mut self, other: Self) -> Self {
        join(&mut self.in_repository, &other.in_repository, usize::min);
        join(&mut self.in_automation, &other.in_automation, usize::min);
        self
    }

    /// Why no more may be opened, if so. `open` says of each whether it is the automation's own.
    pub fn objection(self, open: &[bool]) -> Option<String> {
        let counts = [
            (self.in_automation, open.iter().filter(|is_own| **is_own).count(), "automation"),
            (self.in_repository, open.len(), "repository"),
        ];
        counts.into_iter().find_map(|(limit, open, whose)| {
            let limit = limit.filter(|limit| open >= *limit)?;
            Some(format!(
                "`maxOpen` is {limit}, and the {whose} has {}; merge or close one",
                count(open, "open pull request")
            ))
        })
    }
}

/// The value of `titlePrefix`. Unless it is empty, it ends in a space.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct TitlePrefix(String);

impl TryFrom<String> for TitlePrefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim() {
            "" => Ok(Self(String::new())),
            text if text.contains(char::is_control) || text.chars().count() > MAX_TITLE_PREFIX => {
                Err(format!("it must be one line of at most {MAX_TITLE_PREFIX} characters"))
            }
            text => Ok(Self(format!("{text} "))),
        }
    }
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

    /// A title or commit message that starts with `titlePrefix`, once.
    pub fn prefixed(&self, text: &str) -> String {
        match self.title_prefix.as_ref().map(|prefix| &prefix.0) {
            Some(prefix) if !text.trim_start().starts_with(prefix) => {
                format!("{prefix}{}", text.trim_start())
            }
            _ => text.to_owned(),
        }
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
    pub fn why_closed(&self, now: Timestamp) -> Option<String> {
        self.frozen(now).or_else(|| self.closed_window(now))
    }

    /// When a closed window opens, or a freeze begins or ends.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let opening = self.next_opening(now).and_then(|(time, _)| time);
        opening.into_iter().chain(self.next_freeze_change(now)).min()
    }

    fn closed_window(&self, now: Timestamp) -> Option<String> {
        let (opening, zone) = self.next_opening(now)?;
        let until = opening.map(|time| format!(" until {}", zone.show(time)));
        Some(format!("the `window` is closed{}", until.unwrap_or_default()))
    }

    /// Of the first window that is closed, with its time zone.
    fn next_opening(&self, now: Timestamp) -> Option<(Option<Timestamp>, Zone)> {
        let others = self.window.iter().flat_map(|window| &window.others);
        let mut all = [(self.window_lines(), self.time_zone.unwrap_or_default())]
            .into_iter()
            .chain(others.map(|(lines, zone)| (&lines[..], *zone)));
        let (lines, zone) = all.find(|(lines, zone)| {
            !lines.is_empty() && !lines.iter().any(|line| line.includes(now, *zone))
        })?;
        Some((lines.iter().filter_map(|line| line.next_after(now, zone)).min(), zone))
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
