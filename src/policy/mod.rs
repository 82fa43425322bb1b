//! Chooses a tag as Flux does, or says why there is none.

mod filter;
mod go_regex;
mod numerical;
mod semver;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

pub use filter::Filter;
pub use go_regex::Pattern;
pub use semver::Range;
use semver::Version;

use crate::diagnostic::Problem;
use crate::text::count;

/// What an ImageRepository excludes when it has no `exclusionList`.
pub const DEFAULT_EXCLUSION: &str = r"^.*\.sig$";

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub exclusions: Vec<Pattern>,
    pub filter: Option<Filter>,
    pub rule: Rule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Semver(Range),
    Alphabetical(Order),
    Numerical(Order),
}

/// The last value in this order wins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Ascending,
    Descending,
}

impl Order {
    fn apply(self, ascending: Ordering) -> Ordering {
        match self {
            Self::Ascending => ascending,
            Self::Descending => ascending.reverse(),
        }
    }
}

impl Policy {
    pub fn choose<'a>(&self, tags: &'a [String]) -> Result<&'a str, Problem> {
        let allowed: Vec<&str> =
            tags.iter().map(String::as_str).filter(|tag| self.allows(tag)).collect();
        // Of the tags that give one value, the least stands for it.
        let mut by_value = BTreeMap::new();
        for &tag in &allowed {
            if let Some(value) = self.value(tag) {
                let least = by_value.entry(value).or_insert(tag);
                *least = tag.min(least);
            }
        }
        let values = by_value.iter().map(|(value, tag)| (value.as_str(), *tag));
        let chosen = match &self.rule {
            Rule::Semver(range) => values
                .filter_map(|(value, tag)| Some((Version::of_tag(value)?, tag)))
                .filter(|(version, _)| range.accepts(version))
                .max_by(|a, b| a.0.cmp(&b.0))
                .map(|(_, tag)| tag),
            Rule::Alphabetical(order) => {
                values.max_by(|a, b| order.apply(a.0.cmp(b.0))).map(|(_, tag)| tag)
            }
            Rule::Numerical(order) => numerical::choose(values.rev(), *order)?,
        };
        chosen.ok_or_else(|| self.why_none(tags.len(), allowed.len(), by_value.len()))
    }

    /// Whether the policy could choose this tag.
    pub fn accepts(&self, tag: &str) -> bool {
        let fits = |value: String| match &self.rule {
            Rule::Semver(range) => Version::of_tag(&value).is_some_and(|v| range.accepts(&v)),
            Rule::Alphabetical(_) => true,
            Rule::Numerical(_) => numerical::parse(&value).is_some(),
        };
        self.allows(tag) && self.value(tag).is_some_and(fits)
    }

    /// Whether going from one tag to the other goes back in the policy's order. A version outside
    /// the range still has a place in that order.
    pub fn is_downgrade(&self, from: &str, to: &str) -> bool {
        self.compare(from, to) == Some(Ordering::Greater)
    }

    fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        let (a, b) = match (self.value(a), self.value(b), &self.rule) {
            (Some(a), Some(b), _) => (a, b),
            // Versions compare even if the filter no longer admits one of them.
            (_, _, Rule::Semver(_)) => (a.to_owned(), b.to_owned()),
            _ => return None,
        };
        Some(match &self.rule {
            Rule::Semver(_) => Version::of_tag(&a)?.cmp(&Version::of_tag(&b)?),
            Rule::Alphabetical(order) => order.apply(a.cmp(&b)),
            Rule::Numerical(order) => {
                order.apply(numerical::parse(&a)?.partial_cmp(&numerical::parse(&b)?)?)
            }
        })
    }

    fn allows(&self, tag: &str) -> bool {
        !self.exclusions.iter().any(|pattern| pattern.is_match(tag))
    }

    /// What the rule orders, or `None` if the filter drops the tag.
    fn value(&self, tag: &str) -> Option<String> {
        match &self.filter {
            Some(filter) => filter.apply(tag),
            None => Some(tag.to_owned()),
        }
    }

    fn why_none(&self, listed: usize, allowed: usize, values: usize) -> Problem {
        let tags = count(listed, "tag");
        match &self.filter {
            _ if listed == 0 => Problem::new(
                "the registry lists no tags",
                "push an image, or correct the ImageRepository's `image`",
            ),
            _ if allowed == 0 => Problem::new(
                format!("`exclusionList` leaves none of the {tags}"),
                "narrow the ImageRepository's `exclusionList`",
            ),
            Some(filter) if values == 0 => Problem::new(
                format!("none of the {tags} matches `{}`", filter.pattern),
                "correct `filterTags.pattern`, or push a matching tag",
            ),
            _ => Problem::new(
                format!("none of the {tags} satisfies {}", self.rule),
                "widen the range or push a matching tag; a version needs three parts, \
                 and a prerelease needs `-0` in the range",
            ),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Semver(range) => write!(f, "semver {range}"),
            Self::Alphabetical(Order::Ascending) => f.write_str("alphabetical asc"),
            Self::Alphabetical(Order::Descending) => f.write_str("alphabetical desc"),
            Self::Numerical(Order::Ascending) => f.write_str("numerical asc"),
            Self::Numerical(Order::Descending) => f.write_str("numerical desc"),
        }
    }
}

#[cfg(test)]
mod tests;
