//! Chooses a tag as Flux does, or says why there is none.

mod bump_kind;
mod filter;
mod flux_v1;
mod form;
mod form_rule;
mod funnel;
mod hints;
mod numerical;
mod reference;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::fmt;

pub use bump_kind::{BumpKind, version};
pub use filter::Filter;
pub use flux_v1::Times;
pub use form::{Form, NoForm, TagPiece, is_calendar};
pub use form_rule::{FormRule, UpdateType, counter_widths, is_time};
pub use funnel::{Funnel, FunnelStep};
pub use hints::{Hint, Setting};
pub use reference::{KeyMeaning, Parts, RefPart, has_host, role_of_key, words};

use crate::domain::types::diagnostic::Problem;
use crate::go::regexp::Pattern;
use crate::go::semver::Range;

/// What an ImageRepository excludes when it has no `exclusionList`.
pub const DEFAULT_EXCLUSION: &str = r"^.*\.sig$";

/// What stands for a commit hash in the pattern of an inferred policy.
pub const HASH: &str = "[0-9a-f]+";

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
    /// By creation time. It chooses nothing until the times are filled in.
    Newest(Times),
    /// Inferred from a value's current tag.
    Form(Box<FormRule>),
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

/// The step at which a tag drops out, in the order of the steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Excluded,
    FilteredOut,
    Unparsable,
    OutOfRange,
}

impl Policy {
    /// The rule of a followed value.
    pub fn form(&self) -> Option<&FormRule> {
        if let Rule::Form(rule) = &self.rule { Some(rule) } else { None }
    }

    /// Whether it needs the registry's list of tags.
    pub fn needs_listing(&self) -> bool {
        self.form().is_none_or(FormRule::needs_listing)
    }

    pub fn choose<'a>(&self, tags: &'a [String]) -> Result<&'a str, Problem> {
        let picked = self.pick(tags.iter().map(String::as_str));
        picked.ok_or_else(|| self.why_none(tags))
    }

    /// About how many simple comparisons one tag costs it.
    pub fn weight(&self) -> usize {
        let pattern = |pattern: &Pattern| 2 + pattern.weight() / 64;
        // A reference can be as long as a tag.
        let extract = |text: &str| text.len() + 32 * text.matches('$').count().saturating_sub(8);
        let filter = self
            .filter
            .as_ref()
            .map(|filter| pattern(&filter.pattern) + extract(&filter.extract) / 2);
        let rule = if let Rule::Semver(range) = &self.rule { range.comparators() } else { 0 };
        self.exclusions.iter().map(pattern).chain(filter).fold(5 + rule, usize::saturating_add)
    }

    /// Whether the range or the filter is what keeps this tag out.
    pub fn excludes(&self, tag: &str) -> bool {
        matches!(self.sift(tag), Err(Loss::OutOfRange | Loss::FilteredOut))
    }

    /// Whether the policy could choose this tag.
    pub fn accepts(&self, tag: &str) -> bool {
        self.sift(tag).is_ok()
    }

    /// The value by which a candidate is ordered, or why the tag is no candidate.
    pub fn sift(&self, tag: &str) -> Result<String, Loss> {
        let value = self.admit(tag)?;
        match &self.rule {
            Rule::Semver(range) => {
                let version = range.version_of(&value).ok_or(Loss::Unparsable)?;
                range.accepts(&version).then_some(value).ok_or(Loss::OutOfRange)
            }
            Rule::Alphabetical(_) | Rule::Newest(_) => Ok(value),
            Rule::Form(rule) => rule.sift(tag).map(|_| value),
            Rule::Numerical(_) => numerical::parse(&value).and(Some(value)).ok_or(Loss::Unparsable),
        }
        .map(Cow::into_owned)
    }

    /// The value of a tag that passes the exclusions and the filter.
    fn admit<'a>(&self, tag: &'a str) -> Result<Cow<'a, str>, Loss> {
        if self.exclusions.iter().any(|pattern| pattern.is_match(tag)) {
            return Err(Loss::Excluded);
        }
        self.value(tag).ok_or(Loss::FilteredOut)
    }

    /// Of the tags that give one value, the least stands for it.
    fn pick<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let admitted = tags.into_iter().filter_map(|tag| Some((self.admit(tag).ok()?, tag)));
        match &self.rule {
            Rule::Semver(range) => {
                let ranked = admitted.filter_map(|(value, tag)| {
                    let version =
                        range.version_of(&value).filter(|version| range.accepts(version))?;
                    Some((version, value, Reverse(tag)))
                });
                ranked.max().map(|(.., Reverse(tag))| tag)
            }
            Rule::Alphabetical(order) => admitted
                .max_by(|a, b| order.apply(a.0.cmp(&b.0)).then(b.1.cmp(a.1)))
                .map(|(_, tag)| tag),
            Rule::Form(rule) => {
                let ranked = admitted.filter_map(|(_, tag)| Some((rule.sort_key(tag)?, tag)));
                ranked.max().map(|(_, tag)| tag)
            }
            Rule::Newest(times) => times.newest(by_value(admitted).iter().map(|(_, tag)| *tag)),
            Rule::Numerical(order) => {
                let values = by_value(admitted);
                numerical::choose(values.iter().rev().map(|(value, tag)| (&**value, *tag)), *order)
            }
        }
    }

    /// The candidates, best first.
    pub fn rank<'a>(&self, tags: &'a [String]) -> Vec<&'a str> {
        let sifted = tags.iter().filter_map(|tag| Some((self.sift(tag).ok()?, tag.as_str())));
        let mut all: Vec<_> = sifted.collect();
        all.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
        match &self.rule {
            Rule::Semver(range) => {
                all.sort_by_cached_key(|candidate| Reverse(range.version_of(&candidate.0)))
            }
            Rule::Newest(times) => {
                all.sort_by_key(|candidate| (Reverse(times.of(candidate.1)), candidate.1))
            }
            Rule::Form(rule) => {
                all.sort_by_cached_key(|candidate| Reverse(rule.sort_key(candidate.1)))
            }
            Rule::Alphabetical(order) => all.sort_by(|a, b| order.apply(b.0.cmp(&a.0))),
            Rule::Numerical(order) => {
                let number = |value: &str| numerical::parse(value).unwrap_or_default();
                all.sort_by(|a, b| order.apply(number(&b.0).total_cmp(&number(&a.0))));
            }
        }
        all.into_iter().map(|(_, tag)| tag).collect()
    }

    /// What two policies must agree on to move together: the tag or what the filter extracts from
    /// it, without a leading `v`.
    pub fn version(&self, tag: &str) -> String {
        let tag = self.form().and_then(|rule| rule.varying_part(tag)).unwrap_or(tag);
        let value = self.value(tag).unwrap_or(tag.into()).replace('+', "_");
        let bare = value.strip_prefix('v').filter(|rest| rest.starts_with(char::is_numeric));
        bare.unwrap_or(&value).to_owned()
    }

    /// Whether going from one tag to the other goes back in the policy's order. A version outside
    /// the range still has a place in that order.
    pub fn is_downgrade(&self, from: &str, to: &str) -> bool {
        self.compare(from, to) == Some(Ordering::Greater)
    }

    /// Whether its filter passes over a commit hash, and one of `others` differs from a tag by that
    /// alone.
    pub fn has_rival(&self, tag: &str, others: &[String]) -> bool {
        if let Some(rule) = self.form() {
            return rule.has_rival(tag, others);
        }
        let is_rival = |other: &String| other != tag && self.value(other) == self.value(tag);
        self.filter.as_ref().is_some_and(|filter| filter.pattern.to_string().contains(HASH))
            && others.iter().any(is_rival)
    }

    /// [`Self::compare`], or else by the versions that the tags show.
    pub fn place(&self, a: &str, b: &str) -> Option<Ordering> {
        self.compare(a, b).or_else(|| Some(numbers(a)?.cmp(&numbers(b)?)))
    }

    /// Whether a person would call it a downgrade: it goes back in the policy's order, or a
    /// version falls, whatever the policy orders by.
    pub fn falls(&self, from: &str, to: &str) -> bool {
        let versions = numbers(from).zip(numbers(to));
        self.place(from, to) == Some(Ordering::Greater)
            || versions.is_some_and(|(from, to)| from.len().min(to.len()) > 1 && from > to)
    }

    /// `None` if either has no place in the order.
    pub fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        let (a, b) = match (self.value(a), self.value(b), &self.rule) {
            (Some(a), Some(b), _) => (a, b),
            // Versions compare even if the filter no longer admits one of them.
            (_, _, Rule::Semver(_)) => (a.into(), b.into()),
            _ => return None,
        };
        Some(match &self.rule {
            Rule::Semver(range) => range.version_of(&a)?.cmp(&range.version_of(&b)?),
            Rule::Newest(times) => times.of(&a)?.cmp(&times.of(&b)?),
            Rule::Form(rule) => rule.rank(&a)?.cmp(&rule.rank(&b)?),
            Rule::Alphabetical(order) => order.apply(a.cmp(&b)),
            Rule::Numerical(order) => {
                order.apply(numerical::parse(&a)?.partial_cmp(&numerical::parse(&b)?)?)
            }
        })
    }

    /// What the rule orders, or `None` if the filter drops the tag.
    fn value<'a>(&self, tag: &'a str) -> Option<Cow<'a, str>> {
        match &self.filter {
            Some(filter) => filter.apply(tag).map(Cow::Owned),
            None => Some(tag.into()),
        }
    }
}

/// Pairs of value and tag in the values' order, each value with its least tag.
fn by_value<'a>(
    pairs: impl Iterator<Item = (Cow<'a, str>, &'a str)>,
) -> Vec<(Cow<'a, str>, &'a str)> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_unstable();
    pairs.dedup_by(|later, least| later.0 == least.0);
    pairs
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Semver(range) => write!(f, "semver {range}"),
            Self::Newest(_) => f.write_str("newest build"),
            Self::Form(rule) => rule.fmt(f),
            Self::Alphabetical(Order::Ascending) => f.write_str("alphabetical asc"),
            Self::Alphabetical(Order::Descending) => f.write_str("alphabetical desc"),
            Self::Numerical(Order::Ascending) => f.write_str("numerical asc"),
            Self::Numerical(Order::Descending) => f.write_str("numerical desc"),
        }
    }
}

/// The numbers of the version that a tag starts with, after any word: 17 and 2 of `pg-17.2-alpine`.
fn numbers(tag: &str) -> Option<Vec<u64>> {
    let rest = tag.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-');
    let version = rest.split(['-', '_', '+']).next()?;
    version.split('.').map(|number| number.parse().ok()).collect()
}
