//! A range of versions: alternatives, each a list of comparators that must all hold.

use std::fmt;

use super::version::{Version, number, split};

#[derive(Clone, Debug)]
pub struct Range {
    source: String,
    groups: Vec<Vec<Comparator>>,
    dialect: Dialect,
}

/// Which tags are versions, and when a prerelease counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Flux,
    /// The same, with `_` for `+`.
    Chart,
    /// Masterminds 3.1: short versions count, and every comparator must admit a prerelease.
    FluxV1,
    /// Short versions count.
    ImageUpdater,
}

#[derive(Clone, Debug, PartialEq)]
struct Comparator {
    operator: Operator,
    /// With 0 for each open part.
    version: Version,
    /// The first part that is missing or a wildcard.
    open: Option<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Major,
    Minor,
    Patch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Range {
    pub fn new(source: &str) -> Option<Self> {
        let groups = source.split("||").map(group).collect::<Option<_>>()?;
        Some(Self { source: source.trim().to_owned(), groups, dialect: Dialect::Flux })
    }

    pub fn comparators(&self) -> usize {
        self.groups.iter().map(|group| group.len().max(1)).sum()
    }

    pub fn in_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn version_of(&self, tag: &str) -> Option<Version> {
        match self.dialect {
            Dialect::Flux => Version::of_tag(tag),
            Dialect::Chart => Version::of_tag(&tag.replace('_', "+")),
            Dialect::FluxV1 | Dialect::ImageUpdater => Version::parse(tag),
        }
    }

    /// The same range with `-0` on its bounds, so that it admits their prereleases too.
    pub fn with_prereleases(&self) -> Option<Self> {
        let groups = self.source.split("||").map(group_with_prereleases);
        Some(Self::new(&groups.collect::<Option<Vec<_>>>()?.join(" || "))?.in_dialect(self.dialect))
    }

    pub fn accepts(&self, version: &Version) -> bool {
        self.groups.iter().any(|group| {
            let mut admissions = group.iter().map(|c| c.version.is_prerelease());
            let admits_prereleases = match self.dialect {
                Dialect::FluxV1 => admissions.all(|admits| admits),
                _ => admissions.any(|admits| admits),
            };
            (admits_prereleases || !version.is_prerelease())
                && group.iter().all(|c| c.holds(version))
        })
    }
}

impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        self.groups == other.groups && self.dialect == other.dialect
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

fn group(text: &str) -> Option<Vec<Comparator>> {
    terms(text).into_iter().map(|(operator, version)| Comparator::new(operator, version)).collect()
}

fn group_with_prereleases(text: &str) -> Option<String> {
    const ANY: &str = ">=0.0.0-0";
    if group(text)?.iter().any(|comparator| comparator.version.is_prerelease()) {
        return Some(text.trim_ascii().to_owned());
    }
    let mut words = Vec::new();
    for (operator, version) in terms(text) {
        let open = Comparator::new(operator, version)?.open;
        let version = version.split('+').next()?;
        // On the other operators `-0` would move the bound past a release.
        words.push(match (operator, open) {
            (Operator::Equal, Some(Part::Major)) => ANY.to_owned(),
            (Operator::Equal, Some(_)) => format!("{version}-0"),
            (Operator::AtLeast, _) => format!(">={version}-0"),
            (Operator::Less, _) => format!("<{version}-0"),
            (Operator::Tilde, _) => format!("~{version}-0"),
            (Operator::Caret, _) => format!("^{version}-0"),
            (Operator::Equal, None) => version.to_owned(),
            (Operator::NotEqual, _) => format!("!={version}"),
            (Operator::Greater, _) => format!(">{version}"),
            (Operator::AtMost, _) => format!("<={version}"),
        });
    }
    if !words.iter().any(|word| word.ends_with("-0")) {
        words.insert(0, ANY.to_owned());
    }
    Some(words.join(" "))
}

/// Each operator with the text of its version, which is not checked.
fn terms(text: &str) -> Vec<(Operator, &str)> {
    let mut terms = Vec::new();
    let mut rest = text.trim_ascii();
    loop {
        let written = OPERATORS.iter().find(|(spelling, _)| rest.starts_with(spelling));
        let (spelling, operator) = written.copied().unwrap_or(("", Operator::Equal));
        let (version, after) = word(&rest[spelling.len()..]);
        rest = after;
        match rest.strip_prefix('-').filter(|after| after.starts_with([' ', '\t'])) {
            Some(after) if written.is_none() => {
                let (upper, after) = word(after);
                terms.extend([(Operator::AtLeast, version), (Operator::AtMost, upper)]);
                rest = after;
            }
            _ => terms.push((operator, version)),
        }
        if rest.is_empty() {
            return terms;
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
    }
}

/// The next word and what follows it, without the blanks before either.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let end = text.find(|c: char| c.is_ascii_whitespace() || c == ',').unwrap_or(text.len());
    (&text[..end], text[end..].trim_ascii_start())
}

impl Comparator {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let (core, prerelease) = split(text)?;
        let mut parts = core.split('.');
        let (mut numbers, mut open) = ([0; 3], None);
        for (slot, part) in numbers.iter_mut().zip([Part::Major, Part::Minor, Part::Patch]) {
            match parts.next() {
                None | Some("x" | "X" | "*") => open = open.or(Some(part)),
                Some(digits) if open.is_none() => *slot = number(digits)?,
                Some(ignored) => {
                    let allowed = |c: char| c.is_ascii_digit() || "xX*".contains(c);
                    (!ignored.is_empty() && ignored.chars().all(allowed)).then_some(())?;
                }
            }
        }
        let version = Version { numbers, prerelease };
        parts.next().is_none().then_some(Self { operator, version, open })
    }

    fn holds(&self, v: &Version) -> bool {
        let c = &self.version;
        let same = |parts: usize| v.numbers[..parts] == c.numbers[..parts];
        let above = |parts: usize| v.numbers[..parts] > c.numbers[..parts];
        let [major, minor, _] = c.numbers;
        match (self.operator, self.open) {
            (Operator::Equal, None) => v == c,
            (Operator::Equal | Operator::Tilde, Some(Part::Minor)) => v >= c && same(1),
            (Operator::Equal | Operator::Tilde, Some(Part::Patch)) => v >= c && same(2),
            (Operator::Equal | Operator::Tilde, _) => v >= c && (c.numbers == [0; 3] || same(2)),
            (Operator::Caret, open) if major > 0 || open == Some(Part::Minor) => v >= c && same(1),
            (Operator::Caret, open) if minor > 0 || open == Some(Part::Patch) => v >= c && same(2),
            (Operator::Caret, _) => v >= c && same(3),
            (Operator::AtLeast, _) => v >= c,
            (Operator::Less, _) => v < c,
            (Operator::Greater, Some(Part::Minor)) => above(1),
            (Operator::Greater, Some(Part::Patch)) => above(2),
            (Operator::Greater, _) => v > c,
            (Operator::AtMost, Some(Part::Minor)) => !above(1),
            (Operator::AtMost, Some(_)) => !above(2),
            (Operator::AtMost, None) => v <= c,
            (Operator::NotEqual, Some(Part::Minor)) => !same(1),
            (Operator::NotEqual, Some(Part::Patch)) => !same(2) || v.prerelease != c.prerelease,
            (Operator::NotEqual, _) => v != c,
        }
    }
}
