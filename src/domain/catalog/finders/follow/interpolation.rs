//! Expands `$NAME` and `${NAME:-default}` as Compose, Docker, GitLab and Flux do, and remembers the
//! value that each piece of the result is written in.

use std::ops::Range;
use std::rc::Rc;

use crate::domain::catalog::value::PlacedValue;

const MAX_DEPTH: usize = 8;
/// Several times the longest image reference.
const MAX_LENGTH: usize = 2048;
/// Stands in the result for what is not known. No image has it in its name.
pub const UNKNOWN: &str = "\u{fffd}";

/// Bytes of one value.
#[derive(Clone)]
pub struct Piece {
    pub value: Rc<PlacedValue>,
    pub bytes: Range<usize>,
    pub is_unknown: bool,
}

impl Piece {
    pub fn text(&self) -> &str {
        if self.is_unknown { UNKNOWN } else { self.written() }
    }

    pub fn written(&self) -> &str {
        &self.value.span.text()[self.bytes.clone()]
    }
}

/// What is known of a variable.
pub enum Binding {
    Unset,
    Value(Vec<Piece>),
    /// It may have any value.
    Unknown,
}

/// A value in which `$` means nothing.
pub fn literal(value: PlacedValue) -> Vec<Piece> {
    let bytes = 0..value.span.text().len();
    Vec::from_iter((!bytes.is_empty()).then(|| Piece {
        value: value.into(),
        bytes,
        is_unknown: false,
    }))
}

pub fn expand(value: PlacedValue, lookup: &dyn Fn(&str) -> Binding) -> Vec<Piece> {
    let bytes = 0..value.span.text().len();
    let mut expansion = Expansion { value: value.into(), lookup, pieces: Vec::new(), length: 0 };
    if bytes.len() <= MAX_LENGTH {
        expansion.expand(bytes.clone(), 0);
    }
    if expansion.length.max(bytes.len()) > MAX_LENGTH {
        expansion.pieces.clear();
        expansion.push(bytes, true);
    }
    expansion.pieces
}

struct Expansion<'a> {
    value: Rc<PlacedValue>,
    lookup: &'a dyn Fn(&str) -> Binding,
    pieces: Vec<Piece>,
    length: usize,
}

impl Expansion<'_> {
    fn push(&mut self, bytes: Range<usize>, is_unknown: bool) {
        self.length += bytes.len();
        let value = Rc::clone(&self.value);
        self.pieces.extend((!bytes.is_empty()).then_some(Piece { value, bytes, is_unknown }));
    }

    fn expand(&mut self, Range { mut start, end }: Range<usize>, depth: usize) {
        let value = Rc::clone(&self.value);
        let text = &value.span.text()[..end];
        while let Some(sign) = text[start..].find('$').map(|at| start + at) {
            self.push(start..sign, false);
            let is_braced = text[sign + 1..].starts_with('{');
            let first = sign + 1 + usize::from(is_braced);
            let rest =
                text[first..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            let name = first..end - rest.len();
            let close = if is_braced { closing_brace(text, first) } else { Some(name.end) };
            start = close.map_or(end, |close| close + usize::from(is_braced));
            let close = close.filter(|_| !name.is_empty() && depth < MAX_DEPTH);
            if close.and_then(|close| self.substitute(name, close, depth)).is_none() {
                self.push(sign..start, true);
            }
        }
        self.push(start..end, false);
    }

    /// Between the name and `close` lie the operator and its argument. `None` if it is not known.
    fn substitute(&mut self, name: Range<usize>, close: usize, depth: usize) -> Option<()> {
        let text = self.value.span.text();
        let rest = &text[name.end..close];
        let operator = rest.strip_prefix(':').unwrap_or(rest);
        let takes_empty = operator.len() == rest.len();
        match ((self.lookup)(&text[name]), operator.chars().next()) {
            (Binding::Value(pieces), None | Some('-' | '=' | '?'))
                if takes_empty || !pieces.is_empty() =>
            {
                self.length += pieces.iter().map(|piece| piece.bytes.len()).sum::<usize>();
                self.pieces.extend(pieces.into_iter().filter(|_| self.length <= MAX_LENGTH));
            }
            (Binding::Value(_) | Binding::Unset, Some('-' | '=')) => {
                self.expand(close - operator.len() + 1..close, depth + 1);
            }
            _ => return None,
        }
        Some(())
    }
}

/// Of the brace that opens just before `from`.
fn closing_brace(text: &str, from: usize) -> Option<usize> {
    let mut open = 1_usize;
    let closes = |byte: u8| {
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        open == 0
    };
    text[from..].bytes().position(closes).map(|at| from + at)
}
