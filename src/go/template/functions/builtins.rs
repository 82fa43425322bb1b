//! Go's own functions, and sprig's for defaults and choices.

use std::cmp::Ordering;

use super::Arity::{AtLeast, Exactly};
use super::{Call, Function};
use crate::go::template::fault::{TemplateFault, TemplateResult};
use crate::go::template::printf::{print, printf};
use crate::go::template::quoting;
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    // The evaluator stops at the argument that decides, so only the last one is left to give.
    ("and or", AtLeast(1), |c| Ok(c.values.last().cloned().unwrap_or_default())),
    ("not empty", Exactly(1), |c| Ok((!c.values[0].is_true()).into())),
    ("eq", AtLeast(2), |c| equals_any(c).map(Value::from)),
    ("ne", Exactly(2), |c| Ok((!equals_any(c)?).into())),
    ("lt", Exactly(2), |c| compare(c, Ordering::is_lt)),
    ("le", Exactly(2), |c| compare(c, Ordering::is_le)),
    ("gt", Exactly(2), |c| compare(c, Ordering::is_gt)),
    ("ge", Exactly(2), |c| compare(c, Ordering::is_ge)),
    ("len", Exactly(1), length),
    ("index", AtLeast(1), |c| {
        c.values[1..].iter().try_fold(c.values[0].clone(), |v, k| index(c, &v, k))
    }),
    ("call", AtLeast(1), |c| Err(c.mismatch(0, "a function"))),
    ("print", AtLeast(0), |c| print(c.values, false, c.budget).map(Value::from)),
    ("println", AtLeast(0), |c| Ok((print(c.values, true, c.budget)? + "\n").into())),
    ("printf", AtLeast(1), |c| printf(c.text(0)?, &c.values[1..], c.budget).map(Value::from)),
    ("html", AtLeast(0), |c| escape(c, quoting::html)),
    ("js", AtLeast(0), |c| escape(c, quoting::javascript)),
    ("urlquery", AtLeast(0), |c| escape(c, quoting::query)),
    ("default", AtLeast(1), |c| {
        Ok(c.values.get(1).filter(|given| given.is_true()).unwrap_or(&c.values[0]).clone())
    }),
    ("coalesce", AtLeast(0), |c| {
        Ok(c.values.iter().find(|value| value.is_true()).cloned().unwrap_or_default())
    }),
    ("all", AtLeast(0), |c| Ok(c.values.iter().all(Value::is_true).into())),
    ("any", AtLeast(0), |c| Ok(c.values.iter().any(Value::is_true).into())),
    ("ternary", Exactly(3), |c| match c.values[2] {
        Value::Bool(first) => Ok(c.values[usize::from(!first)].clone()),
        _ => Err(c.mismatch(2, "a boolean")),
    }),
    ("fail", Exactly(1), |c| Err(TemplateFault::value(c.text(0)?))),
    ("kindOf", Exactly(1), |c| c.make_text(c.values[0].kind())),
    ("kindIs", Exactly(2), |c| Ok((c.text(0)? == c.values[1].kind()).into())),
    ("deepEqual", Exactly(2), |c| c.values[0].equals(&c.values[1], c.budget).map(Value::from)),
];

fn equals_any(call: &Call<'_>) -> TemplateResult<bool> {
    let first = &call.values[0];
    for other in &call.values[1..] {
        let is_collection = matches!(first, Value::List(_) | Value::Dict(_) | Value::Table(_));
        if !first.is_nil() && !other.is_nil() && (is_collection || first.kind() != other.kind()) {
            return Err(incomparable(first, other));
        }
        if first.equals(other, call.budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn compare(call: &Call<'_>, holds: fn(Ordering) -> bool) -> TemplateResult<Value> {
    let order = match (&call.values[0], &call.values[1]) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Text(_), Value::Text(_)) => Some(call.text(0)?.cmp(call.text(1)?)),
        (a, b) => return Err(incomparable(a, b)),
    };
    Ok(order.is_some_and(holds).into())
}

fn incomparable(a: &Value, b: &Value) -> TemplateFault {
    TemplateFault::value(format!("{} cannot be compared with {}", a.noun(), b.noun()))
}

fn length(call: &Call<'_>) -> TemplateResult<Value> {
    call.values[0]
        .length()
        .map(Value::from)
        .ok_or_else(|| call.mismatch(0, "a string, list or map"))
}

fn index(call: &Call<'_>, subject: &Value, key: &Value) -> TemplateResult<Value> {
    let position = |at: &i64| usize::try_from(*at).unwrap_or(usize::MAX);
    let outside = |at| {
        TemplateFault::value(format!(
            "{at} is outside a length of {}",
            subject.length().unwrap_or(0)
        ))
    };
    match (subject, key) {
        (Value::List(list), Value::Int(at)) => {
            list.get(position(at)).cloned().ok_or_else(|| outside(at))
        }
        (Value::Text(text), Value::Int(at)) => {
            let byte = text.as_bytes().get(position(at)).ok_or_else(|| outside(at))?;
            Ok(i64::from(*byte).into())
        }
        (Value::Dict(dict), Value::Text(key)) => {
            call.budget.read(key)?;
            Ok(dict.get(key).unwrap_or_else(|| dict.zero.clone()))
        }
        (Value::Table(rows), Value::Struct(_)) => {
            for (own, value) in rows.iter() {
                if own.equals(key, call.budget)? {
                    return Ok(value.clone());
                }
            }
            call.make_list([])
        }
        _ => {
            Err(TemplateFault::value(format!("{} is no index into {}", key.noun(), subject.noun())))
        }
    }
}

fn escape(call: &Call<'_>, escape: fn(&str) -> String) -> TemplateResult<Value> {
    let named = |value: &Value| if value.is_nil() { "<no value>".into() } else { value.clone() };
    let text = print(&call.values.iter().map(named).collect::<Vec<_>>(), false, call.budget)?;
    call.budget.step(text.len())?;
    call.make_text(escape(&text))
}
