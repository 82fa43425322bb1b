//! How large a step from one tag to another is.

use std::fmt;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policy, Rule, UpdateType};
use crate::domain::types::text::regex;
use regex::Regex;

/// A kind of change. They are in the order of the care that they call for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum BumpKind {
    /// The tag stays, and its digest changes.
    Digest,
    /// The tags have no version, or differ only after its third number.
    Build,
    /// The version's third number grows.
    Patch,
    /// The version's second number grows.
    Minor,
    /// The version's first number grows, the image changes, or the tags cannot be compared.
    Major,
    /// The new tag comes before the old one in the policy's order.
    Downgrade,
}

/// Numbers with a dot or a `v`, as a word of a tag.
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?:^|[-_])(?:[vV]([0-9]+(?:\.[0-9]+)*)(?:$|[-_+])|[a-zA-Z]*([0-9]+(?:\.[0-9]+)+))")
});

/// A tag's first word, if it is a number too short to be a date or a timestamp.
static LEADING: LazyLock<Regex> = LazyLock::new(|| regex(r"^([0-9]{1,3})(?:$|[-_+.])"));

/// A filter that names one tag, or one word such as `latest`.
static ONE_TAG: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:\^(?:[\w.-]|\\[.-])+\$|\^?[a-zA-Z]+\$?)$"));

/// A range that names one version.
static ONE_VERSION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^=?\s*v?[0-9]+\.[0-9]+\.[0-9]+(?:-[\w.]+)?$"));

fn leading(tag: &str) -> Option<u16> {
    LEADING.captures(tag)?[1].parse().ok()
}

/// Major, minor and patch of the first version in a tag.
pub fn version(tag: &str) -> Option<[u64; 3]> {
    let found = VERSION.captures(tag)?;
    let mut numbers = [0; 3];
    for (number, part) in numbers.iter_mut().zip(found.get(1).or(found.get(2))?.as_str().split('.'))
    {
        *number = part.parse().ok()?;
    }
    Some(numbers)
}

impl BumpKind {
    /// Of a step forward between two different tags.
    pub fn between(old: &str, new: &str, policy: Option<&Policy>) -> Self {
        let filter = policy.and_then(|policy| policy.filter.as_ref());
        let is_semver = policy.is_some_and(|policy| matches!(policy.rule, Rule::Semver(_)));
        let [from, to] = [old, new].map(|tag| {
            let extracted = filter.filter(|_| is_semver).and_then(|filter| filter.apply(tag));
            extracted.unwrap_or_else(|| tag.to_owned())
        });
        let [first, second] = [&from, &to].map(|tag| leading(tag.trim_start_matches(['v', 'V'])));
        let is_major =
            policy.and_then(Policy::form).is_some_and(|rule| rule.update == UpdateType::Major);
        match (version(&from), version(&to)) {
            _ if first != second || is_major => Self::Major,
            (Some(old), Some(new)) if old > new || old[0] != new[0] => Self::Major,
            (Some(old), Some(new)) if old[1] != new[1] => Self::Minor,
            (Some(old), Some(new)) if old[2] != new[2] => Self::Patch,
            (Some(_), Some(_)) => Self::Build,
            (None, None) if !old.is_empty() && policy.is_some_and(|policy| policy.accepts(old)) => {
                Self::Build
            }
            _ => Self::Major,
        }
    }

    /// Of a new digest whose old tag is not known. Unless the policy has no choice of tags, the step
    /// may be of any size.
    pub fn of_lone_digest(policy: Option<&Policy>) -> Self {
        let is_fixed = |Policy { filter, rule, .. }: &Policy| {
            filter.as_ref().is_some_and(|filter| ONE_TAG.is_match(&filter.pattern.to_string()))
                || matches!(rule, Rule::Semver(range) if ONE_VERSION.is_match(&range.to_string()))
        };
        if policy.is_some_and(is_fixed) { Self::Digest } else { Self::Major }
    }
}

impl fmt::Display for BumpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Digest => "digest",
            Self::Build => "build",
            Self::Patch => "patch",
            Self::Minor => "minor",
            Self::Major => "major",
            Self::Downgrade => "downgrade",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::BumpKind::*;
    use super::*;
    use crate::domain::policy::Order;

    #[test]
    fn the_first_number_that_differs_gives_the_kind() {
        let rule = Rule::Alphabetical(Order::Ascending);
        let policy = Policy { exclusions: Vec::new(), filter: None, rule };
        for (old, new, kind) in [
            ("1.2.3", "v2.0.0", Major),
            ("0.1.9", "0.2.0", Minor),
            ("3.19-alpine", "3.20-alpine", Minor),
            ("1.2.3-alpine3.19", "1.2.4-alpine3.20", Patch),
            ("release-1.2", "release-1.2.1", Patch),
            ("jdk17.0.1", "jdk21.0.1", Major),
            ("v1", "v2", Major),
            ("1.2.3-rc.1", "1.2.3", Build),
            ("1.2.3.4", "1.2.3.5", Build),
            ("main-1a2b3c4-17", "main-9f8e7d6-18", Build),
            ("1041", "1042", Build),
            ("20260101-1a2b3c4", "20260102-9f8e7d6", Build),
            ("2026-01-01", "2026-01-02", Build),
            ("20", "22", Major),
            ("16-alpine3.20", "17-alpine3.20", Major),
            ("16-alpine3.20", "16-alpine3.21", Minor),
            ("17-jre", "21-jre", Major),
            ("1.2.3", "v1.2.4", Patch),
            ("1.10.0", "1.9.0", Major),
            ("latest", "1.0.0", Major),
            ("", "main-1", Major),
        ] {
            assert_eq!(BumpKind::between(old, new, Some(&policy)), kind, "{old} to {new}");
        }
        assert_eq!(BumpKind::between("main-1", "main-2", None), Major);
    }
}
