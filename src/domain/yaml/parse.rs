//! Reads a YAML stream into nodes. Only this file and `stream` know the parser.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, Span};

use super::node::{Node, NodeKind, VALUE_SIZE};
use super::{Scalar, Style};

pub const MAX_DEPTH: usize = 120;
/// Of a stream, by [`Node::size`].
const MAX_SIZE: usize = 48 << 20;
/// How many times its own size a stream may grow to, and what any stream may. So many small files
/// cannot do what one large one must not.
const MAX_GROWTH: usize = 100;
const ALWAYS_ALLOWED: usize = 256 << 10;
const MAX_COMMENTS_IN_A_ROW: usize = 1_000_000;

#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
    /// The text may be valid, but it is past a limit.
    pub is_limit: bool,
}

#[derive(Default)]
pub struct Parsed {
    pub documents: Vec<Rc<Node>>,
    /// The scalar values of maps and lists, in file order.
    pub(super) values: Vec<ParsedValue>,
    /// Each from its `#` to the end of the line, in file order.
    pub(super) comments: Vec<Range<usize>>,
}

impl Parsed {
    /// Each scalar under every key that it has: by an alias or `<<` too, and by the `name` beside a
    /// `value` in a list. Those of one map or list have the same parent.
    pub fn keyed(&self) -> Vec<Scalar> {
        let (mut found, mut open) =
            (Vec::new(), Vec::from_iter(self.documents.iter().map(|document| &**document)));
        while let Some(node) = open.pop() {
            let (entries, items) =
                (node.entries(), Vec::from_iter(node.items().into_iter().flatten()));
            let named = items.iter().filter_map(|item| item.get("name").zip(item.get("value")));
            let pairs: Vec<_> = entries.iter().copied().chain(named).collect();
            let parent = pairs.first().map_or(0, |(key, _)| key.start());
            found.extend(pairs.iter().filter_map(|(key, value)| {
                let slot = self.slot(value).filter(|slot| !slot.style.is_block())?;
                Some(Scalar { key: key.text()?.to_owned(), parent, ..slot.clone() })
            }));
            open.extend(entries.iter().map(|(_, value)| *value).chain(items));
        }
        found
    }

    /// Where a scalar of these documents is written. For an alias, that is at its anchor.
    pub fn slot(&self, scalar: &Node) -> Option<&Scalar> {
        let at =
            self.values.binary_search_by_key(&scalar.start(), |value| value.node.start()).ok()?;
        Some(&self.values[at])
            .filter(|value| !value.shadowed && scalar.text().is_some())
            .map(|value| &value.slot)
    }
}

pub struct ParsedValue {
    pub slot: Scalar,
    pub node: Rc<Node>,
    /// It lies under the second of two equal keys.
    pub shadowed: bool,
}

/// For text whose file does not matter.
pub fn parse(text: &str) -> Result<Parsed, SyntaxError> {
    parse_file("", text)
}

pub fn parse_file(file: &str, text: &str) -> Result<Parsed, SyntaxError> {
    read(Builder { text, file: file.into(), notes_values: true, ..Builder::default() }, &|n| n)
}

/// For what is only read, and so needs no places for edits.
pub fn parse_documents(file: &str, text: &str) -> Result<Vec<Rc<Node>>, SyntaxError> {
    Ok(read(Builder { text, file: file.into(), ..Builder::default() }, &|n| n)?.documents)
}

/// The documents in a scalar's text. Their nodes have their places in the scalar's file.
pub fn parse_inner(scalar: &Node) -> Result<Vec<Rc<Node>>, SyntaxError> {
    Ok(parse_scalar(scalar)?.documents)
}

pub(super) fn parse_scalar(scalar: &Node) -> Result<Parsed, SyntaxError> {
    let keeps_lines = matches!(scalar.kind, NodeKind::Scalar { style: Style::Literal, .. });
    let line = |inner: usize| scalar.line + if keeps_lines { inner.saturating_sub(1) } else { 0 };
    let (text, file) = (scalar.text().unwrap_or_default(), Rc::clone(&scalar.file));
    read(Builder { text, file, notes_values: true, ..Builder::default() }, &line)
}

/// `outer` turns a line of the builder's text into one of its file.
fn read(mut builder: Builder<'_>, outer: &dyn Fn(usize) -> usize) -> Result<Parsed, SyntaxError> {
    let (text, mut options) = (builder.text, Options::default());
    options.max_buffered_comment_events = MAX_COMMENTS_IN_A_ROW;
    for item in Parser::new_from_str_with_options(text, options) {
        let (event, span) = item.map_err(|error| {
            let limit = match error.kind() {
                ErrorKind::RecursionLimitExceeded => Some(too_deep()),
                ErrorKind::TooManyComments => {
                    Some(format!("it has over {MAX_COMMENTS_IN_A_ROW} comments in a row"))
                }
                _ => None,
            };
            let line = error.marker().line();
            let (line, message) = no_break_space(text, line).unwrap_or((line, error.info()));
            SyntaxError {
                line: outer(line),
                is_limit: limit.is_some(),
                message: limit.unwrap_or(message),
            }
        })?;
        let line = outer(span.start.line());
        let fault = |is_limit| move |message| SyntaxError { line, message, is_limit };
        builder.take(event, span, line).map_err(fault(false))?;
        builder.check_limits().map_err(fault(true))?;
    }
    builder.parsed.comments.sort_by_key(|comment| comment.start);
    Ok(builder.parsed)
}

/// Text pasted from a page has these. They cannot be seen, and the parser fails only a line later.
fn no_break_space(text: &str, failed: usize) -> Option<(usize, String)> {
    let is_separator = |line: &str| {
        let before = line.split_once('\u{a0}').map(|(before, _)| before.trim());
        before.is_some_and(|text| {
            ["", "-"].contains(&text) || text.ends_with(':') && !text.contains('#')
        })
    };
    let mut near = text.lines().zip(1..=failed).skip(failed.saturating_sub(2));
    let (_, line) = near.find(|(line, _)| is_separator(line))?;
    Some((line, "a no-break space (U+00A0) stands where a plain space belongs".to_owned()))
}

fn too_deep() -> String {
    format!("it nests more than {MAX_DEPTH} levels deep")
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    file: Rc<str>,
    /// Whether it fills [`Parsed::values`].
    notes_values: bool,
    parsed: Parsed,
    open: Vec<Collection>,
    anchors: HashMap<usize, Rc<Node>>,
    /// So far, with aliases expanded.
    size: usize,
    depth: usize,
}

#[derive(Default)]
struct Collection {
    is_map: bool,
    line: usize,
    start: usize,
    anchor: usize,
    children: Vec<Rc<Node>>,
    /// Filled only in a long map.
    keys: HashSet<String>,
    key_is_repeated: bool,
}

impl Collection {
    fn awaits_key(&self) -> bool {
        self.is_map && self.children.len().is_multiple_of(2)
    }

    /// Whether the map has its next key already. Most maps are too short to be worth a set.
    fn repeats(&mut self, key: &str) -> bool {
        const SHORT: usize = 32;
        let mut earlier = self.children.iter().step_by(2).filter_map(|key| key.text());
        if self.children.len() < SHORT {
            return earlier.any(|other| other == key);
        }
        if self.keys.is_empty() {
            self.keys.extend(earlier.map(str::to_owned));
        }
        !self.keys.insert(key.to_owned())
    }
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span, line: usize) -> Result<(), String> {
        let bytes = span.byte_range().unwrap_or_default();
        match event {
            Event::Comment { .. } => {
                self.size += VALUE_SIZE;
                self.parsed.comments.push(bytes);
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let style = match style {
                    ScalarStyle::Plain { .. } => Style::Plain,
                    ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
                    ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
                    ScalarStyle::Literal { .. } => Style::Literal,
                    ScalarStyle::Folded { .. } => Style::Folded,
                    _ => return Err("a scalar has an unknown style".to_owned()),
                };
                let kind = NodeKind::Scalar { text: value.into_owned(), style, start: bytes.start };
                let node = Rc::new(Node::new(Rc::clone(&self.file), line, kind));
                self.size += node.size;
                self.note_value(&node, style, bytes);
                self.attach(node, anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).ok_or("an alias lies inside its anchor")?;
                self.size += node.size;
                self.attach(Rc::clone(node), 0);
            }
            Event::SequenceStart { anchor_id: anchor, .. }
            | Event::MappingStart { anchor_id: anchor, .. } => self.open.push(Collection {
                is_map: matches!(event, Event::MappingStart { .. }),
                line,
                start: bytes.start,
                anchor,
                ..Collection::default()
            }),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(),
            _ => {}
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<(), String> {
        if self.depth.max(self.open.len()) > MAX_DEPTH {
            Err(too_deep())
        } else if self.size > MAX_SIZE {
            Err(format!("with its aliases it has over {} MiB of values", MAX_SIZE >> 20))
        } else if self.size > ALWAYS_ALLOWED.max(self.text.len().saturating_mul(MAX_GROWTH)) {
            Err(format!("with its aliases it has over {MAX_GROWTH} times its own size"))
        } else {
            Ok(())
        }
    }

    fn note_value(&mut self, node: &Rc<Node>, style: Style, bytes: Range<usize>) {
        let Some(parent) = self.open.last().filter(|_| self.notes_values) else { return };
        let (mut span, mut value) = (bytes.clone(), node.text().unwrap_or_default());
        if style.is_block() {
            let raw = self.text.get(bytes.clone()).unwrap_or_default();
            span.start += raw.len() - raw.trim_ascii_start().len();
            span.end = span.start + raw.trim_ascii().len();
            value = value.trim_ascii();
        }
        // An omitted value has no bytes of its own, and its span can lie before the colon.
        if span.is_empty() || self.open.iter().any(Collection::awaits_key) {
            return;
        }
        let slot = Scalar {
            value: value.to_owned(),
            key: parent
                .children
                .last()
                .filter(|_| parent.is_map)
                .and_then(|key| key.text())
                .unwrap_or_default()
                .to_owned(),
            style,
            span,
            route: vec![bytes.start],
            parent: parent.start,
            document: self.parsed.documents.len(),
        };
        let shadowed = self.open.iter().any(|open| open.key_is_repeated);
        self.parsed.values.push(ParsedValue { slot, node: Rc::clone(node), shadowed });
    }

    fn close(&mut self) {
        let Some(Collection { is_map, line, anchor, children, .. }) = self.open.pop() else {
            return;
        };
        let kind = if is_map { NodeKind::Map(children) } else { NodeKind::List(children) };
        let node = Node::new(Rc::clone(&self.file), line, kind);
        self.size += VALUE_SIZE;
        self.attach(Rc::new(node), anchor);
    }

    fn attach(&mut self, node: Rc<Node>, anchor: usize) {
        self.depth = self.depth.max(self.open.len() + node.depth);
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        let Some(parent) = self.open.last_mut() else {
            return self.parsed.documents.push(node);
        };
        if parent.awaits_key() && self.notes_values {
            parent.key_is_repeated = node.text().is_some_and(|key| parent.repeats(key));
        }
        parent.children.push(node);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_of_two_equal_keys_is_shadowed_in_a_map_of_any_length() {
        for (length, repeated) in (1..40).flat_map(|length| [(length, 0), (length, length - 1)]) {
            let keys = String::from_iter((0..length).map(|key| format!("k{key}: a\n")));
            for odd_key in ["", "? []\n: []\n"] {
                let parsed = parse(&format!("{keys}{odd_key}k{repeated}: a\n")).unwrap();
                assert_eq!(parsed.values.iter().position(|value| value.shadowed), Some(length));
            }
        }
    }
}
