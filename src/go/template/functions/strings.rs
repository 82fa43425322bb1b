//! Sprig's functions on strings and lists of strings.

use super::Arity::{AtLeast, Exactly};
use super::{Call, Function, cut};
use crate::go::template::fault::TemplateResult;
use crate::go::template::printf::printf;
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    ("hello", Exactly(0), |c| c.make_text("Hello!")),
    ("toString", Exactly(1), |c| c.show(&c.values[0]).map(Value::from)),
    ("trim", Exactly(1), |c| c.make_text(c.text(0)?.trim())),
    ("trimAll trimall", Exactly(2), trim_all),
    ("trimPrefix", Exactly(2), |c| {
        c.make_text(c.text(1)?.strip_prefix(c.text(0)?).unwrap_or(c.text(1)?))
    }),
    ("trimSuffix", Exactly(2), |c| {
        c.make_text(c.text(1)?.strip_suffix(c.text(0)?).unwrap_or(c.text(1)?))
    }),
    ("contains", Exactly(2), |c| Ok(c.text(1)?.contains(c.text(0)?).into())),
    ("hasPrefix", Exactly(2), |c| Ok(c.text(1)?.starts_with(c.text(0)?).into())),
    ("hasSuffix", Exactly(2), |c| Ok(c.text(1)?.ends_with(c.text(0)?).into())),
    ("repeat", Exactly(2), repeat),
    ("substr", Exactly(3), substring),
    ("trunc", Exactly(2), truncate),
    ("abbrev", Exactly(2), |c| c.make_text(abbreviate(c.text(1)?, 0, c.integer(0)?)?)),
    ("abbrevboth", Exactly(3), |c| {
        c.make_text(abbreviate(c.text(2)?, c.integer(0)?, c.integer(1)?)?)
    }),
    ("replace", Exactly(3), |c| replace(c, c.text(2)?, c.text(0)?, c.text(1)?).map(Value::from)),
    ("indent", Exactly(2), |c| indent(c, "")),
    ("nindent", Exactly(2), |c| indent(c, "\n")),
    ("plural", Exactly(3), |c| c.make_text(c.text(usize::from(c.integer(2)? != 1))?)),
    ("cat", AtLeast(0), |c| spaced(c, "%s")),
    ("quote", AtLeast(0), |c| spaced(c, "%q")),
    ("squote", AtLeast(0), |c| spaced(c, "'%s'")),
    ("splitList", Exactly(2), |c| {
        c.make_list(split(c.text(1)?, c.text(0)?, -1).map(|part| c.make_text(part)))
    }),
    ("split", Exactly(2), |c| numbered(c, split(c.text(1)?, c.text(0)?, -1))),
    ("splitn", Exactly(3), |c| numbered(c, split(c.text(2)?, c.text(0)?, c.integer(1)?))),
    ("toStrings", Exactly(1), |c| c.make_list(texts(c, 0)?.iter().map(|text| c.make_text(text)))),
    ("join", Exactly(2), join),
    ("sortAlpha", Exactly(1), sort),
];

fn trim_all(call: &Call<'_>) -> TemplateResult<Value> {
    let (unwanted, text) = (call.text(0)?, call.text(1)?);
    call.budget.step(unwanted.len().saturating_mul(text.len()) / 64)?;
    call.make_text(text.trim_matches(|c| unwanted.contains(c)))
}

fn repeat(call: &Call<'_>) -> TemplateResult<Value> {
    let (count, text) = (call.count(0)?, call.text(1)?);
    call.budget.allocate(text.len().saturating_mul(count))?;
    Ok(text.repeat(count).into())
}

fn substring(call: &Call<'_>) -> TemplateResult<Value> {
    let (start, end, text) = (call.integer(0)?, call.integer(1)?, call.text(2)?);
    let length = text.len() as i64;
    let open_ended = start >= 0 && !(0..=length).contains(&end);
    call.make_text(cut(text, start.max(0), if open_ended { length } else { end })?)
}

/// A negative count keeps the end.
fn truncate(call: &Call<'_>) -> TemplateResult<Value> {
    let (count, text) = (call.integer(0)?, call.text(1)?);
    let length = text.len() as i64;
    let (start, end) =
        if count < 0 { ((length + count).max(0), length) } else { (0, count.min(length)) };
    call.make_text(cut(text, start, end)?)
}

/// At most `width` bytes that include the one at `offset`, with dots for what is left out.
fn abbreviate(text: &str, offset: i64, width: i64) -> TemplateResult<String> {
    let length = text.len() as i64;
    if length <= width || width < if offset > 0 { 7 } else { 4 } {
        return Ok(text.to_owned());
    }
    let last_start = length - (width - 3);
    Ok(match offset.min(last_start) {
        ..=4 => cut(text, 0, width - 3)? + "...",
        start if start < last_start => format!("...{}...", cut(text, start, start + width - 6)?),
        start => format!("...{}", cut(text, start, length)?),
    })
}

fn replace(call: &Call<'_>, text: &str, old: &str, new: &str) -> TemplateResult<String> {
    let matches = text.matches(old).count();
    call.budget.step(matches)?;
    call.budget.allocate(matches.saturating_mul(new.len()).saturating_add(text.len()))?;
    Ok(text.replace(old, new))
}

fn indent(call: &Call<'_>, start: &str) -> TemplateResult<Value> {
    let width = call.count(0)?;
    call.budget.allocate(width)?;
    let margin = " ".repeat(width);
    let text = replace(call, call.text(1)?, "\n", &format!("\n{margin}"))?;
    Ok(format!("{start}{margin}{text}").into())
}

fn spaced(call: &Call<'_>, format: &str) -> TemplateResult<Value> {
    let word = |value| printf(format, &[call.show(value)?.into()], call.budget);
    let words = call.values.iter().filter(|value| !value.is_nil()).map(word);
    call.make_text(words.collect::<TemplateResult<Vec<_>>>()?.join(" "))
}

/// At most `limit` parts, unless it is negative. An empty separator splits into characters.
fn split<'a>(text: &'a str, separator: &'a str, limit: i64) -> impl Iterator<Item = &'a str> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    // Rust finds the empty string at both ends too.
    let ends = usize::from(separator.is_empty());
    let parts = text.splitn(limit.saturating_add(ends), separator).skip(ends);
    parts.filter(move |part| ends == 0 || !part.is_empty())
}

fn numbered<'a>(call: &Call<'_>, parts: impl Iterator<Item = &'a str>) -> TemplateResult<Value> {
    let entries =
        parts.enumerate().map(|(index, part)| Ok((format!("_{index}"), call.make_text(part)?)));
    call.make_dict(entries, "".into())
}

/// The items of a list, or else the argument itself, without any that is nil.
fn texts(call: &Call<'_>, index: usize) -> TemplateResult<Vec<String>> {
    let items = call.list(index).unwrap_or(&call.values[index..=index]);
    call.budget.step(items.len())?;
    items.iter().filter(|item| !item.is_nil()).map(|item| call.show(item)).collect()
}

fn join(call: &Call<'_>) -> TemplateResult<Value> {
    let (separator, texts) = (call.text(0)?, texts(call, 1)?);
    call.budget.allocate(separator.len().saturating_mul(texts.len()))?;
    Ok(texts.join(separator).into())
}

fn sort(call: &Call<'_>) -> TemplateResult<Value> {
    let mut texts = texts(call, 0)?;
    texts.sort();
    call.make_list(texts.iter().map(|text| call.make_text(text)))
}
