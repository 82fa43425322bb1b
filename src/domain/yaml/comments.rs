//! Finds the value that a comment belongs to, by Flux's rules, also inside literal blocks.

use std::ops::Range;
use std::sync::LazyLock;

use super::block::BlockOffsets;
use super::parse::{Parsed, ParsedValue, parse};
use super::{Scalar, Style};
use crate::domain::types::text::regex;
use regex::Regex;

/// Literal blocks in literal blocks: a patch in a patch needs two.
pub const MAX_NESTED_BLOCKS: usize = 8;

#[derive(Debug)]
pub struct Comment {
    /// With its `#`.
    pub text: String,
    pub offset: usize,
    pub own_line: bool,
    pub anchorage: Anchorage,
}

#[derive(Debug)]
pub enum Anchorage {
    On(Scalar),
    /// No scalar value stands where the comment would refer to one.
    Nothing,
    /// Its value lies under the second of two equal keys.
    RepeatedKey,
    /// It heads a block of several lines, or one with such a comment of its own.
    LongBlock,
    /// Not a comment at all, but part of a scalar's text.
    InsideText,
}

/// The comments that contain `needle`, in file order; and the values with a key in every stream
/// that was searched for them.
pub fn comments_with(needle: &str, text: &str, parsed: &Parsed) -> (Vec<Comment>, Vec<Scalar>) {
    search(needle, text, parsed, 0)
}

fn search(
    needle: &str,
    text: &str,
    parsed: &Parsed,
    nesting: usize,
) -> (Vec<Comment>, Vec<Scalar>) {
    let mut found = Vec::new();
    let mut slots = parsed.keyed();
    for (index, span) in parsed.comments.iter().enumerate() {
        if !text[span.clone()].contains(needle) {
            continue;
        }
        let own_line = starts_its_line(text, span.start);
        let value = if own_line { below(text, parsed, index) } else { beside(text, parsed, span) };
        let anchorage = match value {
            None => Anchorage::Nothing,
            Some(value) if value.shadowed => Anchorage::RepeatedKey,
            Some(ParsedValue { slot, .. })
                if slot.style.is_block()
                    && (spans_lines(text, slot) || slot.value.contains(needle)) =>
            {
                Anchorage::LongBlock
            }
            Some(value) => Anchorage::On(value.slot.clone()),
        };
        let text = text[span.clone()].to_owned();
        found.push(Comment { text, offset: span.start, own_line, anchorage });
    }
    for value in parsed.values.iter().filter(|value| value.slot.value.contains(needle)) {
        match embedded(needle, text, value, nesting) {
            Some((comments, inner)) => {
                found.extend(comments);
                slots.extend(inner);
            }
            None => found.extend(lookalikes(needle, text, &value.slot.span)),
        }
    }
    found.sort_by_key(|comment| comment.offset);
    (found, slots)
}

fn spans_lines(text: &str, slot: &Scalar) -> bool {
    text[slot.span.clone()].contains(['\n', '\r'])
}

fn starts_its_line(text: &str, offset: usize) -> bool {
    let before = text[..offset].trim_end_matches([' ', '\t', '\u{feff}']);
    before.is_empty() || before.ends_with(['\n', '\r'])
}

/// Whether only blanks, and the comma of a flow collection, lie between a value and a comment.
fn adjoins(text: &str, gap: Range<usize>) -> bool {
    text.get(gap).is_some_and(|gap| matches!(gap.trim_matches([' ', '\t']), "" | ","))
}

/// The value before a comment on its line, or the block whose header it ends.
fn beside<'a>(text: &str, parsed: &'a Parsed, comment: &Range<usize>) -> Option<&'a ParsedValue> {
    let next = parsed.values.partition_point(|value| value.slot.span.start < comment.start);
    let before = parsed.values[..next].last();
    before.filter(|value| adjoins(text, value.slot.span.end..comment.start)).or_else(|| {
        let block = parsed.values.get(next).filter(|value| value.slot.style.is_block())?;
        text.get(comment.end..block.slot.span.start)?.trim_ascii().is_empty().then_some(block)
    })
}

/// The list item or lone value on the line after a comment, if that has no other comment.
fn below<'a>(text: &str, parsed: &'a Parsed, index: usize) -> Option<&'a ParsedValue> {
    static LEAD_IN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(\r\n|\r|\n)[ \t]*(-[ \t]+)?([&!][^ \t\r\n]*[ \t]+)*$"));
    let comment = &parsed.comments[index];
    let next = parsed.values.partition_point(|value| value.slot.span.start < comment.start);
    let value = parsed.values.get(next)?;
    let span = &value.slot.span;
    let another_above = parsed.comments[..index].last().is_some_and(|other| {
        starts_its_line(text, other.start) && text[other.end..comment.start].trim().is_empty()
    });
    let another_after =
        parsed.comments.get(index + 1).is_some_and(|other| adjoins(text, span.end..other.start));
    let directly = LEAD_IN.is_match(text.get(comment.end..span.start)?);
    (directly && !another_above && !another_after).then_some(value)
}

/// The comments of a literal block that holds YAML, with their places in the outer text.
fn embedded(
    needle: &str,
    text: &str,
    block: &ParsedValue,
    nesting: usize,
) -> Option<(Vec<Comment>, Vec<Scalar>)> {
    if block.slot.style != Style::Literal || block.shadowed || nesting == MAX_NESTED_BLOCKS {
        return None;
    }
    let inner = block.node.text()?;
    let parsed = parse(inner).ok()?;
    let offsets = BlockOffsets::new(text, &block.slot, inner, &parsed)?;
    let (mut comments, mut slots) = search(needle, inner, &parsed, nesting + 1);
    slots.retain_mut(|slot| offsets.place(slot).is_some());
    for comment in &mut comments {
        comment.offset = offsets.outer(comment.offset)?;
        if let Anchorage::On(slot) = &mut comment.anchorage {
            offsets.place(slot)?;
            // A script can happen to parse as YAML, as `echo "image: web"` does.
            if slot.style == Style::Plain && slot.value.contains(['"', '\'']) {
                comment.anchorage = Anchorage::InsideText;
            }
        }
    }
    Some((comments, slots))
}

/// What looks like a comment inside a scalar's text.
fn lookalikes(needle: &str, text: &str, span: &Range<usize>) -> Vec<Comment> {
    let mut end = span.start;
    let lines = text[span.clone()].split_inclusive('\n').filter_map(|line| {
        end += line.len();
        let comment = &line[line[..line.find(needle)?].find('#')?..];
        let offset = end - comment.len();
        Some(Comment {
            text: comment.trim_end().to_owned(),
            offset,
            own_line: starts_its_line(text, offset),
            anchorage: Anchorage::InsideText,
        })
    });
    lines.collect()
}
