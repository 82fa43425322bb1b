//! Files of `NAME=value` lines. Compose takes its variables from one, and any may have markers.

use std::collections::HashMap;
use std::ops::Range;

use super::interpolation::{Binding, Piece, expand, literal};
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::catalog::value::PlacedValue;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::text::without_bom;
use crate::domain::types::tree::path;
use crate::domain::yaml::Lines;

pub struct Dotenv;

impl FormatFinder for Dotenv {
    fn reads(&self, file: &str) -> bool {
        (file.ends_with(".env") || path::name(file).starts_with(".env.")) && !path::is_yaml(file)
    }

    /// Only the file that uses a variable shows that it is an image.
    fn references(&self, _: &FormatContext<'_>) -> Vec<Reference> {
        Vec::new()
    }

    fn values(&self, file: &str, text: &str) -> Result<Vec<PlacedValue>, Diagnostic> {
        Ok(assignments(file, text).map(|(_, value, _)| value).collect())
    }
}

/// The variables that a file sets. Of two with one name, the later counts.
#[derive(Default)]
pub struct DotenvVariables(HashMap<String, Vec<Piece>>);

impl DotenvVariables {
    pub fn read(file: &str, text: &str) -> Self {
        let mut all = Self::default();
        for (name, value, quote) in assignments(file, text) {
            let pieces = if quote == Some('\'') {
                literal(value)
            } else {
                expand(value, &|name| all.get(name))
            };
            all.0.insert(name.to_owned(), pieces);
        }
        all
    }

    pub fn get(&self, name: &str) -> Binding {
        self.0.get(name).cloned().map_or(Binding::Unset, Binding::Value)
    }
}

/// Each name, with its value and the quote around that. Any other line is passed over.
fn assignments<'a>(
    file: &'a str,
    text: &'a str,
) -> impl Iterator<Item = (&'a str, PlacedValue, Option<char>)> {
    let (lines, mut rest) = (Lines::of(text.as_bytes()), without_bom(text));
    let next = move || loop {
        let line = rest.split_inclusive('\n').next()?;
        let found = name_of(line).map(|(name, length)| (name, value_in(rest, length)));
        let (start, length) =
            (text.len() - rest.len(), found.as_ref().map_or(0, |(_, (bytes, _))| bytes.end));
        rest = rest[length..].split_once('\n').map_or("", |(_, later)| later);
        if let Some((name, (bytes, quote))) = found {
            let value = PlacedValue::in_text(
                (file, text),
                lines.at(start),
                name,
                start + bytes.start..start + bytes.end,
            );
            return Some((name, value?, quote));
        }
    };
    std::iter::from_fn(next)
}

/// The name that a line sets, and the length of the line up to its value.
fn name_of(line: &str) -> Option<(&str, usize)> {
    let (name, value) = line.split_once(['=', ':'])?;
    let name = name.trim();
    let name = name
        .strip_prefix("export")
        .filter(|rest| rest.starts_with([' ', '\t']))
        .map_or(name, str::trim);
    let is_name =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    is_name.then(|| (name, line.len() - value.trim_start_matches([' ', '\t']).len()))
}

/// The value that starts at an offset. One in quotes may run over several lines.
fn value_in(text: &str, start: usize) -> (Range<usize>, Option<char>) {
    let rest = &text[start..];
    let Some(quote) = rest.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let line = rest.lines().next().unwrap_or_default();
        let is_comment = |&(at, _): &(usize, &str)| text[..start + at].ends_with([' ', '\t']);
        let end = line.match_indices('#').find(is_comment).map_or(line.len(), |(at, _)| at);
        return (start..start + line[..end].trim_end().len(), None);
    };
    let mut is_escaped = false;
    let closes = |c: char| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    };
    (start + 1..rest[1..].find(closes).map_or(text.len(), |length| start + 1 + length), Some(quote))
}
