//! A compiled regular expression, which matches and expands as Go's does.

mod outline;
mod syntax;

use std::fmt;
use std::sync::Arc;

use regex::{Captures, Regex, RegexBuilder};

pub use outline::FREE;
use syntax::{Translation, translate};

const MAX_SOURCE: usize = 16 << 10;
/// The `regex` crate's own limit.
const MAX_COMPILED_BYTES: usize = 10 << 20;

#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    /// Clones share it, and with it what its searches have built.
    regex: Arc<Regex>,
    names: Vec<Option<String>>,
    greatest_count: u32,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        Self::within(source, MAX_COMPILED_BYTES)
    }

    /// For a pattern that selects by name, and is compiled anew wherever it is used.
    pub fn small(source: &str) -> Result<Self, String> {
        Self::within(source, 64 << 10)
    }

    /// Refuses a pattern whose compiled form takes more than `bytes`.
    pub fn within(source: &str, bytes: usize) -> Result<Self, String> {
        if source.len() > MAX_SOURCE {
            return Err(format!("it is longer than {} KiB", MAX_SOURCE >> 10));
        }
        let Translation { output, names, greatest_count } = translate(source)?;
        let regex = RegexBuilder::new(&output).size_limit(bytes).build().map_err(|error| {
            let text = error.to_string();
            text.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })?;
        Ok(Self { source: source.to_owned(), regex: Arc::new(regex), names, greatest_count })
    }

    /// A bound on its length with every count written out, to which matching time is proportional.
    pub fn weight(&self) -> usize {
        self.source.len().saturating_mul(self.greatest_count as usize)
    }

    /// The forms of the texts that it matches, with [`FREE`] for each part that it does not fix.
    pub fn outlines(&self) -> Vec<String> {
        let parsed = regex_syntax::parse(self.regex.as_str());
        parsed.map_or_else(|_| vec![FREE.to_string()], |pattern| outline::outlines(&pattern))
    }

    pub fn group_count(&self) -> usize {
        self.names.len()
    }

    pub fn all_captures<'t>(&self, text: &'t str) -> impl Iterator<Item = Captures<'t>> {
        self.regex.captures_iter(text)
    }

    /// The pieces of `template`, with the text of a group for each `$1`, `$name` or `${name}`.
    pub fn expand<'a>(&self, captures: &Captures<'a>, template: &'a str) -> Vec<&'a str> {
        let group = |name: &str| match group_number(name) {
            Some(number) => captures.get(number),
            None => self.groups_named(name).find_map(|number| captures.get(number)),
        };
        let (mut pieces, mut rest) = (Vec::new(), template);
        while let Some((literal, after)) = rest.split_once('$') {
            let (piece, after) = match reference(after) {
                Some((name, after)) => (group(name).map_or("", |group| group.as_str()), after),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            pieces.extend([literal, piece]);
            rest = after;
        }
        pieces.push(rest);
        pieces
    }

    pub fn is_match(&self, tag: &str) -> bool {
        self.regex.is_match(tag)
    }

    pub fn captures<'t>(&self, tag: &'t str) -> Option<Captures<'t>> {
        self.regex.captures(tag)
    }

    pub fn groups_named(&self, name: &str) -> impl Iterator<Item = usize> {
        let groups = (1..).zip(&self.names);
        groups
            .filter(move |(_, group_name)| group_name.as_deref() == Some(name))
            .map(|(number, _)| number)
    }
}

pub fn group_number(name: &str) -> Option<usize> {
    name.parse().ok().filter(|_| name.len() < 10 && (name == "0" || !name.starts_with('0')))
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

/// Splits `name…` or `{name}…` into the name and the rest.
pub fn reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let text = braced.unwrap_or(text);
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
