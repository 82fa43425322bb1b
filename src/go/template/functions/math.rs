//! Sprig's conversions, arithmetic and sequences. Integers wrap around, as Go's do.

use super::Arity::{AtLeast, Exactly};
use super::{Call, Function};
use crate::go::template::fault::{TemplateFault, TemplateResult};
use crate::go::template::numbers::{to_float, to_integer};
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    ("int int64", Exactly(1), |c| Ok(to_integer(c.number(0)?).into())),
    ("float64", Exactly(1), |c| Ok(to_float(c.number(0)?).into())),
    ("atoi", Exactly(1), |c| Ok(c.text(0)?.parse().unwrap_or(0_i64).into())),
    ("toDecimal", Exactly(1), |c| {
        Ok(i64::from_str_radix(&c.show(&c.values[0])?, 8).unwrap_or(0).into())
    }),
    ("add1", Exactly(1), |c| Ok(to_integer(c.number(0)?).wrapping_add(1).into())),
    ("add", AtLeast(0), |c| fold(c, to_integer, i64::wrapping_add)),
    ("sub", Exactly(2), |c| fold(c, to_integer, i64::wrapping_sub)),
    ("mul", AtLeast(1), |c| fold(c, to_integer, i64::wrapping_mul)),
    ("div", Exactly(2), |c| divide(c, i64::wrapping_div)),
    ("mod", Exactly(2), |c| divide(c, i64::wrapping_rem)),
    ("max biggest", AtLeast(1), |c| fold(c, to_integer, i64::max)),
    ("min", AtLeast(1), |c| fold(c, to_integer, i64::min)),
    ("maxf", AtLeast(1), |c| fold(c, to_float, f64::max)),
    ("minf", AtLeast(1), |c| fold(c, to_float, f64::min)),
    ("floor", Exactly(1), |c| Ok(to_float(c.number(0)?).floor().into())),
    ("ceil", Exactly(1), |c| Ok(to_float(c.number(0)?).ceil().into())),
    ("round", AtLeast(2), round),
    ("until", Exactly(1), |c| until(c, 0, c.integer(0)?, c.integer(0)?.signum())),
    ("untilStep", Exactly(3), |c| until(c, c.integer(0)?, c.integer(1)?, c.integer(2)?)),
    ("seq", AtLeast(0), sequence),
];

fn fold<T: Default + Into<Value>>(
    call: &Call<'_>,
    convert: fn(&Value) -> T,
    combine: fn(T, T) -> T,
) -> TemplateResult<Value> {
    let numbers = (0..call.values.len()).map(|index| call.number(index).map(convert));
    Ok(numbers
        .collect::<TemplateResult<Vec<_>>>()?
        .into_iter()
        .reduce(combine)
        .unwrap_or_default()
        .into())
}

fn divide(call: &Call<'_>, operation: fn(i64, i64) -> i64) -> TemplateResult<Value> {
    match to_integer(call.number(1)?) {
        0 => Err(TemplateFault::value("the divisor is 0")),
        _ => fold(call, to_integer, operation),
    }
}

/// A third argument is the fraction from which it rounds up.
fn round(call: &Call<'_>) -> TemplateResult<Value> {
    let threshold = if call.values.len() > 2 { to_float(call.number(2)?) } else { 0.5 };
    let scale = 10_f64.powf(call.integer(1)? as f64);
    let scaled = to_float(call.number(0)?) * scale;
    Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
}

/// Empty if the step leads away from `stop`.
fn steps(start: i64, stop: i64, step: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(start), move |number| number.checked_add(step))
        .take_while(move |number| step != 0 && stop.cmp(number) == step.cmp(&0))
}

fn until(call: &Call<'_>, start: i64, stop: i64, step: i64) -> TemplateResult<Value> {
    call.make_list(steps(start, stop, step).map(|number| Ok(number.into())))
}

/// Like the shell's `seq`, on one line.
fn sequence(call: &Call<'_>) -> TemplateResult<Value> {
    let numbers = (0..call.values.len()).map(|index| call.integer(index));
    let (first, step, last) = match numbers.collect::<TemplateResult<Vec<_>>>()?[..] {
        [last] => (1, None, last),
        [first, last] => (first, None, last),
        [first, step, last] => (first, Some(step), last),
        _ => return call.make_text(""),
    };
    let direction = if last < first { -1 } else { 1 };
    let list = until(call, first, last.saturating_add(direction), step.unwrap_or(direction))?;
    call.make_text(call.show(&list)?.trim_matches(['[', ']']))
}
