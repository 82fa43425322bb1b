//! Sprig's functions on lists. None of them changes a list.

use super::Arity::{AtLeast, Exactly};
use super::{Call, Function, cut, section};
use crate::go::template::fault::{TemplateFault, TemplateResult};
use crate::go::template::numbers::to_integer;
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    ("list tuple", AtLeast(0), |c| c.copy_list(c.values)),
    ("first mustFirst", Exactly(1), |c| Ok(c.list(0)?.first().cloned().unwrap_or_default())),
    ("last mustLast", Exactly(1), |c| Ok(c.list(0)?.last().cloned().unwrap_or_default())),
    ("rest mustRest", Exactly(1), |c| c.copy_list(c.list(0)?.iter().skip(1))),
    ("initial mustInitial", Exactly(1), |c| c.copy_list(c.list(0)?.iter().rev().skip(1).rev())),
    ("reverse mustReverse", Exactly(1), |c| c.copy_list(c.list(0)?.iter().rev())),
    ("append push mustAppend mustPush", Exactly(2), |c| {
        c.copy_list(c.list(0)?.iter().chain(&c.values[1..]))
    }),
    ("prepend mustPrepend", Exactly(2), |c| c.copy_list(c.values[1..].iter().chain(c.list(0)?))),
    ("concat", AtLeast(0), concatenate),
    ("compact mustCompact", Exactly(1), |c| keep(c, |item, _| Ok(item.is_true()))),
    ("uniq mustUniq", Exactly(1), |c| keep(c, |item, kept| Ok(!has(c, kept, item)?))),
    ("without mustWithout", AtLeast(1), |c| keep(c, |item, _| Ok(!has(c, &c.values[1..], item)?))),
    ("has mustHas", Exactly(2), |c| {
        Ok((!c.values[1].is_nil() && has(c, c.list(1)?, &c.values[0])?).into())
    }),
    ("slice mustSlice", AtLeast(1), slice),
    ("chunk mustChunk", Exactly(2), |c| match c.count(0)? {
        0 => Err(TemplateFault::value("the size is 0")),
        size => c.make_list(c.list(1)?.chunks(size).map(|chunk| c.copy_list(chunk))),
    }),
];

fn concatenate(call: &Call<'_>) -> TemplateResult<Value> {
    let lists = (0..call.values.len()).map(|index| call.list(index));
    call.copy_list(lists.collect::<TemplateResult<Vec<_>>>()?.into_iter().flatten())
}

fn has(call: &Call<'_>, items: &[Value], wanted: &Value) -> TemplateResult<bool> {
    for item in items {
        if item.equals(wanted, call.budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `fits` also gets the items kept so far.
fn keep(
    call: &Call<'_>,
    fits: impl Fn(&Value, &[Value]) -> TemplateResult<bool>,
) -> TemplateResult<Value> {
    let mut kept = Vec::new();
    for item in call.list(0)? {
        call.budget.step(1)?;
        if fits(item, &kept)? {
            kept.push(item.clone());
        }
    }
    call.copy_list(&kept)
}

/// Sprig's, which hides Go's in Flux. Like Go's, it takes a string too.
fn slice(call: &Call<'_>) -> TemplateResult<Value> {
    let bound =
        |index| (index < call.values.len()).then(|| call.number(index).map(to_integer)).transpose();
    let length = call.values[0].length().unwrap_or(0) as i64;
    let (start, end) = (bound(1)?.unwrap_or(0), bound(2)?.unwrap_or(length));
    match &call.values[0] {
        Value::Text(text) => call.make_text(cut(text, start, end)?),
        _ if call.list(0)?.is_empty() => Ok(Value::Nil),
        _ => call.copy_list(section(call.list(0)?, start, end)?),
    }
}
