//! Replaces the bytes of values, and no others.

use std::ops::Range;

use super::quoting::needs_quotes;
use super::verify::verify;
use super::{Scalar, Style};

#[derive(Clone, Copy, Debug)]
pub struct ScalarEdit<'a> {
    pub slot: &'a Scalar,
    pub value: &'a str,
}

/// The text with the edits made, once a second parser agrees that nothing else changed.
pub fn edit(text: &str, edits: &[ScalarEdit<'_>]) -> Result<String, String> {
    let mut patches = Vec::new();
    for edit in edits {
        patches.push(patch(text, edit).ok_or("the value is not where it was found")?);
    }
    patches.sort_by_key(|(span, _)| span.start);
    patches.dedup();
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in patches {
        edited += text.get(copied..span.start).ok_or("two edits overlap")?;
        edited += &replacement;
        copied = span.end;
    }
    edited += &text[copied..];
    verify(text, &edited, edits)?;
    Ok(edited)
}

/// The bytes to replace, and with what.
fn patch(
    text: &str,
    ScalarEdit { slot, value }: &ScalarEdit<'_>,
) -> Option<(Range<usize>, String)> {
    let quoted = matches!(slot.style, Style::SingleQuoted | Style::DoubleQuoted);
    let inside = slot.span.start + usize::from(quoted)..slot.span.end - usize::from(quoted);
    let raw = text.get(inside.clone())?;
    // What stands before `=` stays as it is spelt, escapes and line breaks included.
    let mut splits = value.rmatch_indices('=').map(|(at, _)| (&value[..at], &value[at + 1..]));
    if let Some((prefix, rest)) =
        splits.find(|(prefix, _)| slot.value.starts_with(&format!("{prefix}=")))
    {
        let (kept, _) = raw.match_indices('=').nth(prefix.matches('=').count())?;
        return Some((inside.start + kept + 1..inside.end, rest.to_owned()));
    }
    let keeps_variable = value.contains('$') && slot.value.contains('$');
    if slot.style == Style::Plain && needs_quotes(value) && !keeps_variable {
        return Some((inside, format!("\"{value}\"")));
    }
    Some((inside, (*value).to_owned()))
}
