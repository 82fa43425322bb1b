//! Adds a comment after a value, or removes whole lines, and leaves every other byte.

use std::ops::Range;

use super::Scalar;
use super::node::Node;
use super::parse::parse;

/// Bytes to replace, and with what.
pub type Splice = (Range<usize>, String);

fn line_around(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    let start =
        if start == 0 && text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { start };
    start..text[offset..].find(['\r', '\n']).map_or(text.len(), |length| offset + length)
}

/// The line ending that a file uses.
pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Makes `comment` the one after a value. A comment that stands there moves to a line above.
pub fn comment_after(
    text: &str,
    slot: &Scalar,
    comment: &str,
) -> Result<Vec<Splice>, &'static str> {
    let line = line_around(text, slot.span.start);
    if slot.style.is_block() || slot.span.end > line.end {
        return Err("the value is not on one line with its key");
    }
    let after = &text[slot.span.end..line.end];
    let end = slot.span.end
        + after.find(',').filter(|at| after[..*at].trim().is_empty()).map_or(0, |at| at + 1);
    let rest = text[end..line.end].trim();
    if rest.is_empty() {
        let gap = if text[..line.end].ends_with(' ') { "" } else { " " };
        return Ok(vec![(line.end..line.end, format!("{gap}{comment}"))]);
    }
    if !rest.starts_with('#') {
        return Err("more follows the value on its line, where a marker must stand");
    }
    let own = &text[line.clone()];
    let moved = format!("{}{rest}{}", &own[..own.len() - own.trim_start().len()], newline(text));
    Ok(vec![(line.start..line.start, moved), (end..line.end, format!(" {comment}"))])
}

/// Removes the lines of these keys but for their comments, provided that `expected` is what the file then holds.
pub fn without_lines(text: &str, keys: &[&Node], expected: &[Node]) -> Option<Vec<Splice>> {
    let comments = parse(text).ok()?.comments;
    let whole = |key: &&Node| {
        let line = line_around(text, key.start());
        let end = text[line.end..].find('\n').map_or(text.len(), |at| line.end + at + 1);
        let comment = comments.iter().find(|span| line.contains(&span.start));
        (comment.map_or(line.start..end, |span| key.start()..span.start), String::new())
    };
    let splices: Vec<_> = keys.iter().map(whole).collect();
    holds(&spliced(text, splices.clone())?, expected.iter()).then_some(splices)
}

/// Whether two texts differ in nothing but comments and layout.
pub fn holds_the_same(old: &str, new: &str) -> bool {
    parse(old).is_ok_and(|old| holds(new, old.documents.iter().map(|root| &**root)))
}

fn holds<'a>(text: &str, expected: impl ExactSizeIterator<Item = &'a Node>) -> bool {
    parse(text).is_ok_and(|parsed| {
        parsed.documents.len() == expected.len()
            && parsed.documents.iter().zip(expected).all(|(a, b)| a.equals(b))
    })
}

/// `None` if two overlap.
pub fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(span, _)| (span.start, span.end));
    splices.dedup();
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in splices {
        edited += text.get(copied..span.start)?;
        edited += &replacement;
        copied = span.end;
    }
    Some(edited + text.get(copied..)?)
}
