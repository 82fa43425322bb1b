//! A version and its precedence.

use std::cmp::Ordering;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// Major, minor and patch.
    pub(super) numbers: [u64; 3],
    pub(super) prerelease: Vec<Identifier>,
}

/// Numbers sort before text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Identifier {
    Number(u64),
    Text(String),
}

impl Version {
    /// Flux takes a tag for a version only if it has two dots, wherever they are.
    pub fn of_tag(tag: &str) -> Option<Self> {
        tag.bytes().filter(|byte| *byte == b'.').nth(1).and_then(|_| Self::parse(tag))
    }

    /// `1` and `1.2` are versions too.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (core, prerelease) = split(text)?;
        let mut numbers = [0; 3];
        for (index, part) in core.split('.').enumerate() {
            *numbers.get_mut(index)? = number(part)?;
        }
        Some(Self { numbers, prerelease })
    }

    pub fn major(&self) -> u64 {
        self.numbers[0]
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }
}

/// Splits `v1.2.3-pre+meta` into `1.2.3` and the checked prerelease.
pub fn split(text: &str) -> Option<(&str, Vec<Identifier>)> {
    let mut text = text.strip_prefix('v').unwrap_or(text);
    if let Some((rest, metadata)) = text.split_once('+') {
        metadata.split('.').all(is_identifier).then_some(())?;
        text = rest;
    }
    match text.split_once('-') {
        Some((core, prerelease)) => {
            Some((core, prerelease.split('.').map(identifier).collect::<Option<_>>()?))
        }
        None => Some((text, Vec::new())),
    }
}

pub fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_numeric(text))
}

fn is_numeric(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_digit())
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

fn identifier(text: &str) -> Option<Identifier> {
    let padded = is_numeric(text) && text.len() > 1 && text.starts_with('0');
    (is_identifier(text) && !padded)
        .then(|| number(text).map_or_else(|| Identifier::Text(text.to_owned()), Identifier::Number))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let release = |version: &Self| (version.numbers, !version.is_prerelease());
        release(self).cmp(&release(other)).then_with(|| self.prerelease.cmp(&other.prerelease))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
