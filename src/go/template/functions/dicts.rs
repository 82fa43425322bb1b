//! Sprig's functions on dictionaries. Where Go's order is random, theirs is that of the keys.

use super::Arity::{AtLeast, Exactly};
use super::{Call, Function};
use crate::go::template::fault::{TemplateFault, TemplateResult};
use crate::go::template::value::{Dict, Value};

pub const ALL: &[Function] = &[
    ("dict", AtLeast(0), |c| {
        let value = |pair: &[Value]| pair.get(1).cloned().unwrap_or_else(|| "".into());
        c.make_dict(c.values.chunks(2).map(|pair| Ok((c.show(&pair[0])?, value(pair)))), Value::Nil)
    }),
    ("get", Exactly(2), |c| Ok(c.dict(0)?.get(c.text(1)?).unwrap_or_else(|| "".into()))),
    ("hasKey", Exactly(2), |c| Ok(c.dict(0)?.get(c.text(1)?).is_some().into())),
    ("set", Exactly(3), |c| {
        c.budget.allocate(c.text(1)?.len())?;
        c.dict(0)?.set(c.text(1)?.into(), c.values[2].clone(), c.budget)?;
        Ok(c.values[0].clone())
    }),
    ("unset", Exactly(2), |c| {
        c.dict(0)?.remove(c.text(1)?);
        Ok(c.values[0].clone())
    }),
    ("keys", AtLeast(0), keys),
    ("values", Exactly(1), |c| c.copy_list(c.dict(0)?.entries(c.budget)?.iter().map(|(_, v)| v))),
    ("pluck", AtLeast(1), |c| {
        let found = |index| Ok(c.dict(index)?.get(c.text(0)?));
        c.make_list((1..c.values.len()).map(found).filter_map(Result::transpose))
    }),
    ("pick", AtLeast(1), |c| select(c, true)),
    ("omit", AtLeast(1), |c| select(c, false)),
    ("dig", AtLeast(3), dig),
    ("merge mustMerge", AtLeast(1), |c| merge_all(c, false)),
    ("mergeOverwrite mustMergeOverwrite", AtLeast(1), |c| merge_all(c, true)),
    ("deepCopy mustDeepCopy", Exactly(1), |c| copy(c, &c.values[0], 0)),
];

fn keys(call: &Call<'_>) -> TemplateResult<Value> {
    let mut keys = Vec::new();
    for index in 0..call.values.len() {
        let entries = call.dict(index)?.entries(call.budget)?;
        call.budget.allocate_items(entries.len())?;
        keys.extend(entries.into_iter().map(|(key, _)| Value::Text(key)));
    }
    call.copy_list(&keys)
}

fn select(call: &Call<'_>, named: bool) -> TemplateResult<Value> {
    let names = (1..call.values.len()).map(|index| call.text(index));
    let names = names.collect::<TemplateResult<std::collections::BTreeSet<_>>>()?;
    let mut entries = call.dict(0)?.entries(call.budget)?;
    entries.retain(|(key, _)| names.contains(&**key) == named);
    call.make_dict(entries.into_iter().map(Ok), Value::Nil)
}

/// The arguments are keys, a default and the dictionary.
fn dig(call: &Call<'_>) -> TemplateResult<Value> {
    let last = call.values.len() - 1;
    let mut found = call.values[last].clone();
    for index in 0..last - 1 {
        let Value::Dict(dict) = &found else {
            return Err(TemplateFault::value(format!("{} has no keys", found.noun())));
        };
        let Some(inner) = dict.get(call.text(index)?) else {
            return Ok(call.values[last - 1].clone());
        };
        found = inner;
    }
    Ok(found)
}

fn merge_all(call: &Call<'_>, overwrites: bool) -> TemplateResult<Value> {
    let target = call.dict(0)?;
    for index in 1..call.values.len() {
        merge(call, target, call.dict(index)?, overwrites, 0)?;
    }
    Ok(call.values[0].clone())
}

/// Even without `overwrites`, an empty value gives way.
fn merge(
    call: &Call<'_>,
    target: &Dict,
    source: &Dict,
    overwrites: bool,
    depth: usize,
) -> TemplateResult<()> {
    let depth = call.budget.descend(depth)?;
    for (key, new) in source.entries(call.budget)? {
        match (target.get(&key).unwrap_or_default(), &new) {
            (Value::Dict(old), Value::Dict(new)) => merge(call, &old, new, overwrites, depth)?,
            (old, _) if overwrites || !(old.is_true() || new.is_nil()) => {
                target.set(key, new, call.budget)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn copy(call: &Call<'_>, value: &Value, depth: usize) -> TemplateResult<Value> {
    let depth = call.budget.descend(depth)?;
    match value {
        Value::List(list) => call.make_list(list.iter().map(|item| copy(call, item, depth))),
        Value::Dict(dict) => {
            let entries = dict.entries(call.budget)?.into_iter();
            call.make_dict(entries.map(|(k, v)| Ok((k, copy(call, &v, depth)?))), dict.zero.clone())
        }
        other => Ok(other.clone()),
    }
}
