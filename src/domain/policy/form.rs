//! Which tags continue one tag: its *form*, found from the tag and the others of its image.
//!
//! The form is the prefix, the count of numbers and the flavour, which includes a system's
//! numbers. Counters and hashes may change, but not appear or vanish.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use crate::domain::types::reason::HoldReason;
use crate::domain::types::text::regex;
use regex::Regex;

const FIRST_YEAR: u64 = 1990;

/// The number after one of these names a release of something else, or a processor.
const SYSTEMS: &str = "alpine ubuntu debian deb centos rocky rockylinux alma almalinux fedora fc el \
    ol rhel ubi oraclelinux amazonlinux amzn al leap sles photon mariner azurelinux win windows \
    windowsservercore servercore nanoserver ltsc jdk jre java openjdk temurin corretto zulu scala \
    node python py php ruby go golang dotnet net erlang otp pg postgres postgresql mysql cuda cu \
    cudnn rocm hadoop spark tomcat k amd arm armv aarch x i ppc s riscv";
/// The number after one of these counts builds.
const COUNTERS: &str = "r rev revision b build ls p patch k3s rke2r run";
/// It does after a branch's name too, if no version comes first.
const BRANCHES: &str = "main master trunk dev develop development release staging stage prod \
    production test ci nightly";
/// The number after one of these names one thing among many.
const NAMES: &str = "pr mr pull issue sha commit git";
const PRERELEASES: &str = "alpha beta rc pre preview dev snapshot";
/// So many numbers in one place of a tag are no system's releases.
const MANY: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum TagPiece {
    Text(String),
    Hash,
    /// The numbers of a version, as they are written.
    Version(Vec<String>),
    /// A date, perhaps with a time.
    Date(String),
    Counter(String),
}

/// A tag without a version, date or counter is a moving one.
#[derive(Clone, Debug, PartialEq)]
pub struct Form(pub Vec<TagPiece>);

/// Why no tag can be said to continue another.
#[derive(Clone, Debug, PartialEq)]
pub enum NoForm {
    UnknownScheme,
    Lettered,
    Prerelease,
    CommitHash,
    /// This word of the tag. Other tags of the image may settle it.
    DoubtfulNumber(String),
}

impl NoForm {
    pub fn reason(&self) -> HoldReason {
        match self {
            Self::UnknownScheme | Self::DoubtfulNumber(_) => HoldReason::UnknownScheme,
            Self::Lettered | Self::Prerelease => HoldReason::Prerelease,
            Self::CommitHash => HoldReason::CommitHash,
        }
    }
}

impl fmt::Display for NoForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownScheme => f.write_str("its tag follows no known scheme"),
            Self::Lettered => f.write_str("letters follow its version, so it may be a prerelease"),
            Self::Prerelease => {
                f.write_str("it is a prerelease, and which ones may follow is for a person to say")
            }
            Self::CommitHash => f.write_str("commit hashes have no order"),
            Self::DoubtfulNumber(word) => write!(
                f,
                "nothing shows whether `{word}` in its tag counts builds or names something"
            ),
        }
    }
}

/// Whether a version starts with a year, which is no promise of compatibility.
pub fn is_calendar(numbers: &[impl AsRef<str>]) -> bool {
    numbers
        .first()
        .map(AsRef::as_ref)
        .is_some_and(|first| first.len() == 4 && first.parse().is_ok_and(|n: u64| n >= FIRST_YEAR))
}

impl Form {
    /// The form, or why no tag can be said to continue this one. `listed` are the image's tags.
    pub fn of(image: &str, tag: &str, listed: &[String]) -> Result<Self, NoForm> {
        if tag.ends_with("-latest") {
            return Ok(Self(vec![TagPiece::Text(tag.to_owned())]));
        }
        let core = version(tag, image).or_else(|| date(tag));
        let (span, core) = core.map_or((0..0, None), |(span, piece)| (span, Some(piece)));
        let reader = Reader { tag, listed, has_core: core.is_some() };
        let first_word = tag[span.end..].split(['-', '_', '.']).nth(1).unwrap_or_default();
        let is_prerelease =
            tag[span.end..].starts_with(['-', '.']) && is_among(stem(first_word), PRERELEASES);
        // As in `1.2.3rc1` and `1.1.1w`.
        static LETTERED: LazyLock<Regex> = LazyLock::new(|| regex(r"^v?[0-9]+(\.[0-9]+)+[a-zA-Z]"));
        if core.is_none() && LETTERED.is_match(tag) {
            return Err(NoForm::Lettered);
        }
        if is_prerelease && matches!(core, Some(TagPiece::Version(_))) {
            return Err(NoForm::Prerelease);
        }
        let mut pieces = reader.pieces(0..span.start, false)?;
        pieces.extend(core);
        pieces.extend(reader.pieces(span.end..tag.len(), true)?);
        let form = Self(pieces);
        match form.is_moving() {
            true if form.0.contains(&TagPiece::Hash) => Err(NoForm::CommitHash),
            _ => Ok(form),
        }
    }

    pub fn is_moving(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, TagPiece::Text(_) | TagPiece::Hash))
    }
}

type Found = (std::ops::Range<usize>, TagPiece);

/// The first dotted number that is no system's. A full one after a system's name will do if there
/// is no other.
fn version(tag: &str, image: &str) -> Option<Found> {
    static DOTTED: LazyLock<Regex> = LazyLock::new(|| regex(r"[0-9]+(\.[0-9]+)+"));
    let all = DOTTED.find_iter(tag).filter_map(|found| {
        let numbers: Vec<_> = found.as_str().split('.').map(str::to_owned).collect();
        let (before, after) = (&tag[..found.start()], &tag[found.end()..]);
        let word =
            before.trim_end_matches(['-', '_']).rsplit(['-', '_']).next().unwrap_or_default();
        // `22.04` names a release of Ubuntu, and `22.10` another.
        let is_ubuntus = matches!(&numbers[..], [year, month] if year.len() == 2
            && (month == "04" || image.rsplit('/').next() == Some("ubuntu")));
        let is_sound = numbers[0].len() <= 4
            && numbers.iter().all(|number| number.len() <= 18)
            && (after.is_empty() || after.starts_with(['-', '_']) || is_qualifier(after))
            && !(is_ubuntus || is_hash(word) && before.ends_with(word));
        let is_systems = is_among(word, SYSTEMS) || tag[..found.start()].ends_with('.');
        (is_sound && !(is_systems && numbers.len() < 3)).then_some((
            is_systems,
            found.range(),
            numbers,
        ))
    });
    all.min_by_key(|(is_systems, ..)| *is_systems)
        .map(|(_, span, numbers)| (span, TagPiece::Version(numbers)))
}

/// Such as the `.Final` of a Java release. The `.x` of `1.2.x` makes a moving tag.
fn is_qualifier(after: &str) -> bool {
    let word = after.strip_prefix('.').and_then(|rest| rest.split(['-', '_', '.']).next());
    word.is_some_and(|word| stem(word).len() > 1)
}

fn date(tag: &str) -> Option<Found> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x-u) ^ (?:[\w.-]*[-_.])? v?
            ( 20\d\d [-.]? (?:0[1-9]|1[0-2]) [-.]? (?:0[1-9]|[12]\d|3[01]) (?: [-_.T]? \d\d (?:[-.]?\d\d){1,2} )? )
            Z? (?:[-_.][\w.-]+)? $",
        )
    });
    let found = DATE.captures(tag)?.get(1)?;
    Some((found.range(), TagPiece::Date(found.as_str().to_owned())))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known.eq_ignore_ascii_case(word))
}

/// A word without the digits at its end.
fn stem(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn is_hex(word: &str) -> bool {
    word.len() >= 6 && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// With or without the `g` of `git describe`.
fn is_hash(word: &str) -> bool {
    let word = word.strip_prefix('g').unwrap_or(word);
    let is_counter = word.len() < 7 && is_among(stem(word), COUNTERS);
    is_hex(word)
        && !stem(word).is_empty()
        && word.contains(|c: char| c.is_ascii_digit())
        && !is_counter
}

struct Reader<'a> {
    tag: &'a str,
    listed: &'a [String],
    /// The tag has a version or a date.
    has_core: bool,
}

/// What came before a word.
#[derive(Clone, Copy, PartialEq)]
enum Before<'a> {
    Nothing,
    Word(&'a str),
    /// A version, a counter or a hash.
    Count,
    /// A number that belongs to the flavour.
    Release,
}

impl Reader<'_> {
    fn pieces(
        &self,
        span: std::ops::Range<usize>,
        is_after: bool,
    ) -> Result<Vec<TagPiece>, NoForm> {
        let mut before = if is_after && self.has_core { Before::Count } else { Before::Nothing };
        let (mut pieces, mut start) = (Vec::new(), span.start);
        for part in self.tag[span].split_inclusive(['-', '_', '.']) {
            let word = part.trim_end_matches(['-', '_', '.']);
            let (name, digits) = word.split_at(stem(word).len());
            let text = |text: &str| TagPiece::Text(text.to_owned());
            if is_hash(word)
                || (is_hex(word)
                    && self
                        .others_at(start, word)
                        .iter()
                        .any(|other| is_hash(other) && other.len() == word.len()))
            {
                pieces.extend([text(if word.starts_with('g') { "g" } else { "" }), TagPiece::Hash]);
                before = Before::Count;
            } else if digits.is_empty() {
                pieces.push(text(word));
                before = if word.is_empty() { before } else { Before::Word(word) };
            } else if is_after && self.counts(start, name, digits, before)? {
                pieces.extend([text(name), TagPiece::Counter(digits.to_owned())]);
                before = Before::Count;
            } else {
                pieces.push(text(word));
                before = Before::Release;
            }
            pieces.push(text(&part[word.len()..]));
            start += part.len();
        }
        pieces.retain(|piece| *piece != TagPiece::Text(String::new()));
        Ok(pieces)
    }

    /// Whether the digits that end the word at `start` count builds, and are no part of the flavour.
    fn counts(
        &self,
        start: usize,
        name: &str,
        digits: &str,
        before: Before<'_>,
    ) -> Result<bool, NoForm> {
        let (word, rest) = self.tag[start..].split_at(name.len() + digits.len());
        let is_dotted = name.is_empty() && self.tag[..start].ends_with('.');
        let named = match before {
            Before::Word(word) if name.is_empty() => word,
            _ => name,
        };
        let letters = named.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        let is_number = |other: &&str| stem(other) == name && other.len() > name.len();
        let numbers = || self.others_at(start, word).into_iter().filter(is_number).count();
        let is_short = digits.len() <= 2;
        let has_hash = self.tag.split(['-', '_', '.']).any(is_hash);
        let doubt = || Err(NoForm::DoubtfulNumber(word.to_owned()));
        match before {
            _ if digits.len() > 18 => Err(NoForm::UnknownScheme),
            Before::Release if name.is_empty() && !self.tag[..start].ends_with('-') => Ok(false),
            _ if is_among(named, NAMES) => {
                if self.has_core || rest.contains(|c: char| c.is_ascii_digit()) {
                    Ok(false)
                } else {
                    Err(NoForm::UnknownScheme)
                }
            }
            // As long as a short commit hash, which now and then has no letter.
            _ if name.is_empty()
                && matches!(digits.len(), 7 | 8)
                && date(word).is_none()
                && numbers() < 3 =>
            {
                doubt()
            }
            _ if is_among(named, COUNTERS)
                || (name.is_empty() && digits.len() >= 7 && self.tag != word) =>
            {
                Ok(true)
            }
            _ if is_among(letters, SYSTEMS)
                || (name.is_empty() && is_short && rest.starts_with(".04")) =>
            {
                Ok(false)
            }
            Before::Count if name.is_empty() => Ok(true),
            Before::Release if name.is_empty() => Ok(self.has_core || has_hash || !is_short),
            Before::Word(_) if is_dotted && self.has_core => Ok(true),
            _ if self.has_core => {
                if self.is_shared(start + word.len()) && numbers() < MANY {
                    Ok(false)
                } else {
                    doubt()
                }
            }
            _ if name.is_empty() && self.tag != word && (has_hash || is_among(named, BRANCHES)) => {
                Ok(true)
            }
            _ if is_short => Ok(false),
            Before::Word(_) if name.is_empty() && numbers() >= MANY => Ok(true),
            _ if self.tag == word => Err(NoForm::UnknownScheme),
            _ => doubt(),
        }
    }

    /// The words that listed tags have in the place of this one, if they are alike in all but
    /// their numbers and hashes.
    fn others_at(&self, start: usize, word: &str) -> BTreeSet<&str> {
        fn outline(tag: &str) -> impl Iterator<Item = Option<&str>> {
            let words = tag.split(['-', '_', '.']);
            words.map(|word| Some(stem(word)).filter(|stem| !is_hex(word) && !stem.is_empty()))
        }
        let position = outline(&self.tag[..start + word.len()]).count() - 1;
        let own = Vec::from_iter(outline(self.tag));
        let alike = self.listed.iter().filter(|other| outline(other).eq(own.iter().copied()));
        alike.filter_map(|other| other.split(['-', '_', '.']).nth(position)).collect()
    }

    /// Whether another version has the very same flavour up to `end`, and this version no other.
    fn is_shared(&self, end: usize) -> bool {
        let own = &self.tag[..end];
        let flavour = own.rfind(['-', '_']).map_or(own, |at| &own[at..]);
        let has_flavour = |other: &String| {
            other.contains(flavour) && !other.starts_with(&own[..own.len() - flavour.len()])
        };
        let is_rival = |other: &String| {
            other
                .strip_prefix(stem(own))
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
                && !other.starts_with(own)
        };
        self.listed.iter().any(has_flavour) && !self.listed.iter().any(is_rival)
    }
}
