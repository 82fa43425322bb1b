//! The rule of a followed value: later tags of the form that its current tag has.

use std::cmp::Reverse;
use std::fmt;

use super::Loss;
use super::form::{Form, NoForm, TagPiece, is_calendar};
use crate::go::semver::{Range, Version};

/// A longer number at the start of a tag is a build or a date, and no major version.
const MAX_MAJOR_DIGITS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UpdateType {
    /// Keeps the version's first number.
    Routine,
    /// Raises it.
    Major,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FormRule {
    /// The current tag, as the registry has it. It is always a candidate.
    pub tag: String,
    pub update: UpdateType,
    /// Narrows the later tags by their numbers.
    pub versions: Option<Range>,
    /// The start and the end that every later tag must have, since other values give them.
    pub fixed: [String; 2],
    /// Why no other tag can continue this one.
    pub fault: Option<NoForm>,
    image: String,
    is_chart: bool,
    form: Form,
    scheme: TagScheme,
    /// The place of the current tag.
    rank: Vec<u64>,
}

/// What the numbers of a form mean.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TagScheme {
    /// A version, whose first number promises compatibility.
    Versioned,
    /// Dates and counters, which have no majors.
    Rolling,
    /// Ubuntu's releases, of which only those with long-term support are offered.
    Ubuntu,
    /// No numbers that have an order.
    Moving,
}

impl FormRule {
    /// `image` is the image's path. The form is what the tag alone shows, until [`Self::learn`].
    pub fn new(
        (image, is_chart): (&str, bool),
        tag: &str,
        update: UpdateType,
        versions: Option<Range>,
    ) -> Self {
        let mut rule = Self {
            tag: tag.to_owned(),
            update,
            versions,
            fixed: Default::default(),
            fault: None,
            image: image.to_owned(),
            is_chart,
            form: Form(Vec::new()),
            scheme: TagScheme::Moving,
            rank: Vec::new(),
        };
        rule.learn(&[]);
        rule
    }

    /// Works out the form again, with the help of the image's other tags.
    pub fn learn(&mut self, listed: &[String]) {
        let (bare, _) = self.without_build(&self.tag);
        let fixed = || Form(vec![TagPiece::Text(bare.to_owned())]);
        let (form, fault) = match Form::of(&self.image, bare, listed) {
            Ok(form) => (form, None),
            Err(fault) => (fixed(), Some(fault)),
        };
        let is_ubuntu = self.image.rsplit('/').next() == Some("ubuntu");
        let first_version = form.0.iter().find_map(|piece| match piece {
            TagPiece::Version(numbers) => Some(is_calendar(numbers)),
            TagPiece::Date(_) => Some(true),
            _ => None,
        });
        (self.scheme, self.form) = match (first_version, ubuntu_release(bare)) {
            _ if fault.is_some() => (TagScheme::Moving, form),
            (None, Some(release)) if is_ubuntu => (TagScheme::Ubuntu, release),
            (Some(false), _) => (TagScheme::Versioned, form),
            (Some(true), _) => (TagScheme::Rolling, form),
            (None, _) => match with_lone_major(&form).filter(|_| !self.is_chart) {
                Some(form) => (TagScheme::Versioned, form),
                None if form.is_moving() => (TagScheme::Moving, form),
                None => (TagScheme::Rolling, form),
            },
        };
        self.fault = fault;
        self.rank = self.rank(&self.tag).unwrap_or_default();
    }

    /// Whether a listing could give it another candidate than the current tag.
    pub fn needs_listing(&self) -> bool {
        match self.scheme {
            TagScheme::Moving => {
                self.is_in_doubt() || (self.fault.is_none() && self.tag.contains(char::is_numeric))
            }
            _ => true,
        }
    }

    /// Whether only the listing can show the form.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self.fault, Some(NoForm::DoubtfulNumber(_)))
    }

    pub fn may_have_majors(&self) -> bool {
        self.is_in_doubt() || matches!(self.scheme, TagScheme::Versioned | TagScheme::Ubuntu)
    }

    /// The form with an `x` for all that a routine update may change, such as `16.x-alpine`.
    pub fn series(&self) -> String {
        let piece = |piece: &TagPiece| match (piece, self.scheme) {
            (TagPiece::Text(text), _) => text.clone(),
            (TagPiece::Version(numbers), TagScheme::Ubuntu) => numbers.join("."),
            (TagPiece::Version(numbers), TagScheme::Versioned) => {
                numbers[0].clone() + &".x".repeat(numbers.len() - 1)
            }
            (TagPiece::Version(numbers), _) => vec!["x"; numbers.len()].join("."),
            _ => "x".to_owned(),
        };
        match self.fault {
            Some(_) => "other".to_owned(),
            None => self.form.0.iter().map(piece).collect(),
        }
    }

    /// The place of a tag in the order, if it has the form.
    pub fn rank(&self, tag: &str) -> Option<Vec<u64>> {
        let (bare, has_build) = self.without_build(tag);
        // Helm takes `v1.2.3` and `1.2.3` for one version.
        let respelt = || bare.strip_prefix('v').map_or_else(|| format!("v{bare}"), str::to_owned);
        self.form
            .rank(bare)
            .or_else(|| self.form.rank(&self.is_chart.then(respelt)?))
            .filter(|_| has_build == self.without_build(&self.tag).1)
    }

    /// The place of a candidate, or why the tag is none.
    pub fn sift(&self, tag: &str) -> Result<Vec<u64>, Loss> {
        let rank = self.varying_part(tag).and_then(|_| self.rank(tag)).ok_or(Loss::FilteredOut)?;
        let is_later = self.is_update(&rank, self.update) && self.is_among_versions(&rank);
        (is_later || tag == self.tag).then_some(rank).ok_or(Loss::OutOfRange)
    }

    /// A tag without what is `fixed`.
    pub fn varying_part<'a>(&self, tag: &'a str) -> Option<&'a str> {
        // Comparing with an empty string is slow on some processors, and this is asked of every tag.
        match &self.fixed {
            [start, end] if start.is_empty() && end.is_empty() => Some(tag),
            [start, end] => tag.strip_prefix(start)?.strip_suffix(end),
        }
    }

    /// The highest tag that is an update of either type, whatever `versions` says.
    pub fn highest<'a>(&self, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let ranked = tags.filter_map(|tag| Some((self.rank(tag)?, tag)));
        let updates = ranked.filter(|(rank, _)| {
            self.is_update(rank, UpdateType::Routine) || self.is_update(rank, UpdateType::Major)
        });
        updates.max().map(|(_, tag)| tag)
    }

    fn is_update(&self, rank: &[u64], update: UpdateType) -> bool {
        let is_step = match (self.scheme, update) {
            (TagScheme::Rolling, UpdateType::Routine) => true,
            (TagScheme::Versioned, UpdateType::Routine) => rank.first() == self.rank.first(),
            (TagScheme::Versioned, UpdateType::Major) => rank.first() > self.rank.first(),
            (TagScheme::Ubuntu, UpdateType::Major) => matches!(rank, [year, 4] if year % 2 == 0),
            _ => false,
        };
        is_step && *rank > *self.rank
    }

    /// Sorts candidates, the best last. Of two spellings of one version, that of the current tag's
    /// length is better.
    pub fn sort_key<'a>(&self, tag: &'a str) -> Option<impl Ord + use<'a>> {
        Some((self.sift(tag).ok()?, tag.len() == self.tag.len(), Reverse(tag)))
    }

    /// Whether one of `others` differs from a tag only by something that has no order, such as a
    /// commit hash.
    pub fn has_rival(&self, tag: &str, others: &[String]) -> bool {
        let has_unordered_part = self.form.0.contains(&TagPiece::Hash) || self.without_build(tag).1;
        let rank = has_unordered_part.then(|| self.rank(tag)).flatten();
        rank.is_some() && others.iter().any(|other| other != tag && self.rank(other) == rank)
    }

    fn is_among_versions(&self, rank: &[u64]) -> bool {
        self.versions.as_ref().is_none_or(|range| {
            let count = self.form.0.iter().find_map(|piece| match piece {
                TagPiece::Version(numbers) => Some(numbers.len()),
                _ => None,
            });
            let number = |at| rank.get(at).filter(|_| at < count.unwrap_or(1)).unwrap_or(&0);
            Version::of_tag(&format!("{}.{}.{}", number(0), number(1), number(2)))
                .is_some_and(|version| range.accepts(&version))
        })
    }

    /// A chart's tag has `_` for the `+` before what takes no part in the order.
    fn without_build<'a>(&self, tag: &'a str) -> (&'a str, bool) {
        let parts = self.is_chart.then(|| tag.split_once(['_', '+'])).flatten();
        parts.map_or((tag, false), |(version, _)| (version, true))
    }
}

/// The form of a tag such as `22.04`.
fn ubuntu_release(tag: &str) -> Option<Form> {
    let is_number = |text: &str| text.len() == 2 && text.bytes().all(|b| b.is_ascii_digit());
    let (year, month) = tag.split_once('.').filter(|(a, b)| is_number(a) && is_number(b))?;
    Some(Form(vec![TagPiece::Version(vec![year.to_owned(), month.to_owned()])]))
}

/// For a tag such as `7` or `v29-fpm`, the form in which its first number is a version.
fn with_lone_major(form: &Form) -> Option<Form> {
    let [TagPiece::Text(first), rest @ ..] = &form.0[..] else { return None };
    let digits = first.strip_prefix('v').unwrap_or(first);
    let is_major = (1..=MAX_MAJOR_DIGITS).contains(&digits.len())
        && digits.bytes().all(|b| b.is_ascii_digit())
        && rest.first() != Some(&TagPiece::Text(".".to_owned()));
    let prefix = TagPiece::Text(first[..first.len() - digits.len()].to_owned());
    let start = [prefix, TagPiece::Version(vec![digits.to_owned()])];
    is_major.then(|| Form(start.into_iter().chain(rest.iter().cloned()).collect()))
}

impl Form {
    /// The numbers by which a tag of this form is ordered, the weightiest first.
    fn rank(&self, tag: &str) -> Option<Vec<u64>> {
        let (mut rest, mut rank, mut has_core) = (tag, Vec::new(), false);
        for piece in &self.0 {
            match piece {
                TagPiece::Text(text) => rest = rest.strip_prefix(text.as_str())?,
                TagPiece::Hash => {
                    let hash = take(&mut rest, |b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
                    (hash.len() >= 6).then_some(())?;
                }
                TagPiece::Version(own) => {
                    let first = take(&mut rest, u8::is_ascii_digit);
                    let is_alike = match is_calendar(own) {
                        true => {
                            first.len() == own[0].len() && is_calendar(&[first]) && first < "2100"
                        }
                        false => {
                            first.len() <= MAX_MAJOR_DIGITS.max(own[0].len())
                                && !is_calendar(&[first])
                        }
                    };
                    rank.push(first.parse().ok().filter(|_| is_alike)?);
                    for _ in 1..own.len() {
                        rest = rest.strip_prefix('.')?;
                        rank.push(take(&mut rest, u8::is_ascii_digit).parse().ok()?);
                    }
                }
                TagPiece::Date(own) => {
                    let date;
                    (date, rest) = rest.split_at_checked(own.len())?;
                    let fits =
                        |(a, b): (u8, u8)| a == b || (a.is_ascii_digit() && b.is_ascii_digit());
                    (date.starts_with("20") && date.bytes().zip(own.bytes()).all(fits))
                        .then_some(())?;
                    rank.push(date.replace(|c: char| !c.is_ascii_digit(), "").parse().ok()?);
                }
                TagPiece::Counter(own) => {
                    let digits = take(&mut rest, u8::is_ascii_digit);
                    let count = digits
                        .parse()
                        .ok()
                        .filter(|_| counter_widths(own).contains(&digits.len()))?;
                    rank.insert(if is_time(own) && !has_core { 0 } else { rank.len() }, count);
                }
            }
            has_core |= matches!(piece, TagPiece::Version(_) | TagPiece::Date(_));
        }
        rest.is_empty().then_some(rank)
    }
}

/// How many digits a counter's successors may have. That keeps a count apart from a commit hash
/// that has no letter, and from a time.
pub fn counter_widths(digits: &str) -> std::ops::RangeInclusive<usize> {
    match digits.len() {
        ..=5 => 1..=6,
        6 => 6..=6,
        width => width..=width + 1,
    }
}

/// Whether a counter is a Unix time, which outweighs the counters before it.
pub fn is_time(digits: &str) -> bool {
    digits.len() >= 9
}

fn take<'a>(text: &mut &'a str, fits: impl Fn(&u8) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.bytes().take_while(fits).count());
    taken
}

impl fmt::Display for FormRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.update, self.scheme) {
            (UpdateType::Major, _) => write!(f, "a major version after {}", self.tag)?,
            (_, TagScheme::Moving) => write!(f, "the tag {}", self.tag)?,
            _ => write!(f, "the highest {} from {}", self.series(), self.tag)?,
        }
        self.versions.iter().try_for_each(|range| write!(f, ", within {range}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The routine and the major update of the first tag, with `-` for none.
    fn updates(image: (&str, bool), tags: &str, versions: Option<&str>) -> String {
        let listed: Vec<_> = tags.split_whitespace().map(str::to_owned).collect();
        let best = [UpdateType::Routine, UpdateType::Major].map(|update| {
            let mut rule = FormRule::new(image, &listed[0], update, versions.and_then(Range::new));
            rule.learn(&listed);
            assert!(rule.sift(&listed[0]).is_ok(), "{tags}");
            let best = listed.iter().max_by_key(|tag| rule.sort_key(tag)).unwrap();
            if *best == listed[0] { "-" } else { best }
        });
        best.join(" ")
    }

    #[test]
    fn a_tag_has_a_routine_update_and_a_major_one() {
        for (tags, expected) in [
            ("1.4.0 1.10.0 1.9.0 v1.11.0 2.0.0 3.1.0 1.12.0-rc.1 1.13 2021.1.1", "1.10.0 3.1.0"),
            ("v0.3.1 v0.4.0 0.5.0 v1.0.0", "v0.4.0 v1.0.0"),
            (
                "16.4-alpine 16.10-alpine 16.11 17.0-alpine 16.12-alpine3.20",
                "16.10-alpine 17.0-alpine",
            ),
            ("1.2.3-alpine3.20 1.3.0-alpine3.20 1.4.0-alpine3.21", "1.3.0-alpine3.20 -"),
            (
                "5.9.1.9070-ls235 5.9.1.10001-ls236 6.0.0.1-ls1 5.10.0-ls1",
                "5.9.1.10001-ls236 6.0.0.1-ls1",
            ),
            ("1.30.2-k3s1 1.30.2-k3s2 1.30.1-k3s9 1.31.0", "1.30.2-k3s2 -"),
            ("web-v2.14.18 web-v2.15.0 api-v2.16.0 web-v3.0.0", "web-v2.15.0 web-v3.0.0"),
            ("1.2.3-4 1.2.3-12 1.2.3-9730416", "1.2.3-12 -"),
            ("2.6.0-b7e19c0 2.7.0-0fa3d21 2.8.0 2.6.0-ffffff1", "2.7.0-0fa3d21 -"),
            ("2024.8.3 2025.1.0 2025.2 9999.0.0 3.0.0", "2025.1.0 -"),
            ("2024.07.0 2025.2.6 2025.02.6", "2025.02.6 -"),
            ("20240110 20250101 20250102-slim 99999999", "20250101 -"),
            (
                "RELEASE.2024-01-16T16-07-38Z RELEASE.2024-02-01T01-00-00Z",
                "RELEASE.2024-02-01T01-00-00Z -",
            ),
            ("main-7-1700000000 main-1-1700000001 dev-1-1800000000", "main-1-1700000001 -"),
            ("7 7.2 8 9-alpine 20240110 1567", "- 8"),
            ("v2 v3 4", "- v3"),
            ("29-fpm-alpine 30-fpm-alpine 31-fpm", "- 30-fpm-alpine"),
            (
                "12-debian-12-r27 12-debian-12-r100 13-debian-12-r2 14-debian-13-r1",
                "12-debian-12-r100 13-debian-12-r2",
            ),
            ("latest stable 1.0.0", "- -"),
            ("1.2.x 2.0.x", "- -"),
            ("22.04 24.04", "- -"),
            ("jdk-17 jdk-21", "- -"),
            ("1.2.3-rc.1 1.2.3-rc.2 1.2.3 2.0.0", "- -"),
            ("sha-3f2a9c1 sha-b81d0e4", "- -"),
            ("1.5.0 1.4.0 0.9.0", "- -"),
        ] {
            assert_eq!(updates(("web", false), tags, None), expected, "{tags}");
        }
    }

    #[test]
    fn ubuntu_moves_to_long_term_releases_only() {
        let ubuntu = ("library/ubuntu", false);
        assert_eq!(updates(ubuntu, "22.04 22.10 24.04 24.10 25.04 20.04", None), "- 24.04");
        assert_eq!(updates(ubuntu, "24.10 24.04 25.04", None), "- -");
    }

    #[test]
    fn versions_narrows_by_the_numbers_whatever_the_flavour() {
        let tags = "7.2.5-alpine 7.2.6-alpine 7.4.1-alpine 8.0.2-alpine 7.2.7";
        assert_eq!(updates(("redis", false), tags, Some("7.2.x")), "7.2.6-alpine -");
        assert_eq!(updates(("redis", false), tags, Some("6.x")), "- -");
        assert_eq!(updates(("db", false), "15-r1 15-r9 16-r1 17-r1", Some("<=16")), "15-r9 16-r1");
    }

    #[test]
    fn a_charts_build_takes_no_part_in_the_order() {
        let tags = "104.1.0_up5.7.1 104.2.0_up5.1.0 104.3.0 105.0.0_up6";
        assert_eq!(updates(("chart", true), tags, None), "104.2.0_up5.1.0 105.0.0_up6");
    }

    #[test]
    fn a_chart_takes_the_spelling_of_its_repository() {
        assert_eq!(
            updates(("chart", true), "1.0.0 v1.0.0 v1.1.0 v2.0.0 2.0.0", None),
            "v1.1.0 2.0.0"
        );
        assert_eq!(updates(("chart", true), "v1.0.0 1.0.0 2.0.0", None), "- 2.0.0");
    }

    /// Holds are stored under a policy's name, which has the series.
    #[test]
    fn a_series_outlasts_routine_updates() {
        for (tag, series) in [
            ("16.4-alpine", "16.x-alpine"),
            ("v1.2.3-r4", "v1.x.x-rx"),
            ("2024.8.3", "x.x.x"),
            ("main-3f2a9c1-1700000000", "main-x-x"),
            ("7", "7"),
            ("latest", "latest"),
        ] {
            assert_eq!(
                FormRule::new(("a", false), tag, UpdateType::Routine, None).series(),
                series
            );
        }
    }
}
