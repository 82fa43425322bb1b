//! `rules`: what applies to the values of certain images and charts, in certain files.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::layers::PathPattern;
use super::reader::switch;
use crate::domain::policy::version;
use crate::domain::types::glob::Glob;
use crate::domain::types::image::{DOCKER_HUB, Image, is_tag};
use crate::domain::types::text::{printable, shorten};
use crate::go::semver::{Range, Version};

pub(super) const MAX_REASON: usize = 200;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a rule, which is a map with keys such as `match`"
)]
pub struct UpdateRule {
    /// The images or charts that the rule is for, as the file has them or in full. `*` stands for
    /// any text, as in `ghcr.io/acme/*`. Default: all.
    #[serde(rename = "match")]
    pub images: Vec<ImagePattern>,
    /// The files, folders or globs that the rule is for. Default: all.
    pub paths: Vec<PathPattern>,
    /// A range, such as `16.x`, that the numbers of a new tag must be in. It counts only for
    /// followed values.
    pub versions: Option<VersionRange>,
    /// Adds the digest to a followed value that has none. Default: `false`.
    pub pin: Option<bool>,
    /// Whether a followed value is offered major updates. Default: `true`.
    pub majors: Option<bool>,
    /// Versions that are never offered, or `true` for all. `2.4` stands for every version that
    /// starts with those numbers, and a range works too. It counts for marked values as well.
    /// Default: none.
    pub ignore: Option<IgnoredVersions>,
    /// The last day on which the rule applies, in the repository's `timeZone`.
    pub until: Option<Day>,
    /// Why the versions are ignored. It is shown with the hold.
    pub reason: Option<String>,
}

/// The name of an image or chart, or a glob.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ImagePattern {
    pub written: String,
    name: String,
    image: Option<Image>,
    glob: Option<Glob>,
}

/// A name without a scheme, and without `/` at its end.
fn bare(name: &str) -> &str {
    name.split_once("://").map_or(name, |(_, rest)| rest).trim().trim_end_matches('/')
}

impl TryFrom<String> for ImagePattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let name = bare(&written).to_ascii_lowercase();
        if name.is_empty() || name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']))
        {
            return Err(format!(
                "`{written}` is not the name of an image or chart; versions go in `ignore` or `versions`"
            ));
        }
        let glob = name.contains(['*', '?']).then(|| Glob::new(&name, &written)).transpose()?;
        Ok(Self { image: Image::parse(&name).ok(), name, glob, written })
    }
}

/// What a rule is matched against.
#[derive(Clone, Copy)]
pub struct RuleSubject<'a> {
    pub file: &'a str,
    pub image: &'a Image,
    pub image_as_written: &'a str,
    /// A chart goes by its own name too.
    pub is_chart: bool,
}

impl ImagePattern {
    pub fn matches(&self, subject: RuleSubject<'_>) -> bool {
        let RuleSubject { image, image_as_written, is_chart, .. } = subject;
        let fits =
            |name: &str| self.glob.as_ref().map_or(self.name == name, |glob| glob.matches(name));
        let short = Some(&*image.path).filter(|_| image.host == DOCKER_HUB);
        let own = image.path.rsplit('/').next().filter(|_| is_chart);
        self.image.as_ref() == Some(image)
            || fits(&bare(image_as_written).to_ascii_lowercase())
            || fits(&image.to_string())
            || short.into_iter().chain(own).any(fits)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(title = "range", extend("type" = ["string", "number"]), with = "String")]
pub struct VersionRange(pub Range);

impl TryFrom<String> for VersionRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong =
            || format!("`{text}` is not a range of versions, such as `16.x` or `>=1.2 <1.5`");
        Range::new(&text).map(Self).ok_or_else(wrong)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(title = "date", with = "String")]
pub struct Day(pub Date);

impl TryFrom<String> for Day {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Date::strptime("%Y-%m-%d", text.trim())
            .map(Self)
            .map_err(|_| format!("`{text}` is not a date such as `2027-01-15`"))
    }
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "IgnoredVersionsForm")]
pub enum IgnoredVersions {
    All,
    /// The starts of tags, and ranges.
    Some(Vec<String>, Vec<Range>),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `IgnoredVersions` reads")]
enum IgnoredVersionsForm {
    Many(Vec<VersionRange>),
    Switch(bool),
}

impl<'de> Deserialize<'de> for IgnoredVersions {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let words = Vec::<String>::deserialize(field)?;
        let (mut starts, mut ranges) = (Vec::new(), Vec::new());
        for word in words {
            let is_wild = word.split('.').any(|part| part.eq_ignore_ascii_case("x"));
            match switch(&word) {
                Some(true) => return Ok(Self::All),
                Some(false) => {}
                None if is_tag(&word) && !is_wild => starts.push(comparable(&word)),
                None => {
                    ranges.push(VersionRange::try_from(word).map_err(serde::de::Error::custom)?.0)
                }
            }
        }
        Ok(Self::Some(starts, ranges))
    }
}

/// A tag without the `v` before a version, and with a chart's `+` as a registry has it.
fn comparable(tag: &str) -> String {
    let bare = tag.strip_prefix('v').filter(|rest| rest.starts_with(char::is_numeric));
    bare.unwrap_or(tag).replace('+', "_")
}

impl IgnoredVersions {
    pub fn includes(&self, tag: &str) -> bool {
        let Self::Some(starts, ranges) = self else { return true };
        // A version may follow a word, as in `web-v2.4.0`.
        let first_number = tag.find(char::is_numeric).map_or("", |at| &tag[at..]);
        let is_start = |start: &String| {
            [tag, first_number].map(comparable).iter().any(|tag| {
                let rest = tag.strip_prefix(start);
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_']))
            })
        };
        let numbers = version(tag).or_else(|| version(&format!("v{tag}")));
        let numbers = numbers.and_then(|[a, b, c]| Version::of_tag(&format!("{a}.{b}.{c}")));
        starts.iter().any(is_start)
            || numbers.is_some_and(|numbers| ranges.iter().any(|range| range.accepts(&numbers)))
    }
}

impl UpdateRule {
    pub fn is_in_force(&self, today: Date) -> bool {
        self.until.is_none_or(|Day(last)| today <= last)
    }

    pub fn last_day(&self) -> Option<Date> {
        self.until.map(|Day(last)| last)
    }

    /// A rule that ignores the versions of both.
    pub fn and(&self, other: &Self) -> Self {
        use IgnoredVersions::{All, Some as Listed};
        match (&self.ignore, &other.ignore) {
            (Some(Listed(starts, ranges)), Some(Listed(more, more_ranges))) => {
                let reasons = Vec::from_iter(
                    [self, other].into_iter().filter_map(|rule| rule.reason.clone()),
                );
                Self {
                    ignore: Some(Listed(
                        [&starts[..], more].concat(),
                        [&ranges[..], more_ranges].concat(),
                    )),
                    reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
                    ..Self::default()
                }
            }
            (Some(All), _) => self.clone(),
            _ => other.clone(),
        }
    }

    pub fn applies_to(&self, subject: RuleSubject<'_>) -> bool {
        (self.paths.is_empty() || self.paths.iter().any(|path| path.0.matches(subject.file)))
            && (self.images.is_empty() || self.images.iter().any(|image| image.matches(subject)))
    }

    /// What follows "is ignored" in a hold: the rule's end and its reason.
    pub fn terms(&self) -> String {
        let until = self.until.map(|Day(last)| format!(" until {last}"));
        let reason = self.reason.as_ref().map(|reason| shorten(&printable(reason), MAX_REASON));
        until.unwrap_or_default() + &reason.map(|reason| format!(": {reason}")).unwrap_or_default()
    }
}

/// Of the rules that apply to a subject, the last that sets a key: its position, and that value.
pub fn last_setting<'a, T>(
    rules: &'a [UpdateRule],
    subject: RuleSubject<'_>,
    key: impl Fn(&'a UpdateRule) -> Option<T>,
) -> Option<(usize, T)> {
    let mut last_first = rules.iter().enumerate().rev();
    last_first.find_map(|(at, rule)| Some((at, key(rule).filter(|_| rule.applies_to(subject))?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_matched_as_written_or_in_full() {
        for (pattern, written, is_chart, matches) in [
            ("postgres", "docker.io/library/postgres", false, true),
            ("docker.io/library/redis", "redis", false, true),
            ("ghcr.io/acme/*", "ghcr.io/acme/team/web", false, true),
            ("bitnami/*", "docker.io/bitnami/redis", false, true),
            ("grafana", "grafana/loki", false, false),
            ("web", "ghcr.io/acme/web", false, false),
            ("web", "ghcr.io/acme/web", true, true),
            ("oci://GHCR.io/acme/web", "ghcr.io/acme/web", true, true),
        ] {
            let image = &Image::parse(written).unwrap();
            let subject = RuleSubject { file: "a", image, image_as_written: written, is_chart };
            let pattern = ImagePattern::try_from(pattern.to_owned()).unwrap();
            assert_eq!(pattern.matches(subject), matches, "{pattern:?}");
        }
    }

    #[test]
    fn an_ignored_version_is_ignored_in_every_flavour() {
        let ignored: IgnoredVersions =
            serde_json::from_str(r#"["2.4", "v3.0.1", ">=90"]"#).unwrap();
        for tag in ["2.4", "2.4.1-alpine", "v2.4.0", "web-v2.4.0", "3.0.1", "90.1.0-r1", "100-fpm"]
        {
            assert!(ignored.includes(tag), "{tag}");
        }
        for tag in ["2.40.0", "12.4.0", "1.2.4", "3.0.10", "8.9.9", "latest"] {
            assert!(!ignored.includes(tag), "{tag}");
        }
    }
}
