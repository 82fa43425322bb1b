//! Sprig's regular expressions and `semverCompare`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Captures;

use super::Arity::Exactly;
use super::{Call, Function};
use crate::go::regexp::Pattern;
use crate::go::semver::Range;
use crate::go::template::fault::{TemplateFault, TemplateResult};
use crate::go::template::quoting;
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    ("regexMatch mustRegexMatch", Exactly(2), |c| {
        let (_, text) = (c.text(0)?, c.text(1)?);
        let found = compile(c)
            .and_then(|pattern| matches(c, &pattern, text).next().transpose().map(|m| m.is_some()));
        c.or_else(found.map(Value::from), false.into())
    }),
    ("regexFind mustRegexFind", Exactly(2), |c| {
        let found = matches(c, &*compile(c)?, c.text(1)?).next().transpose()?;
        c.make_text(found.map_or("", |found| found.get_match().as_str()))
    }),
    ("regexFindAll mustRegexFindAll", Exactly(3), |c| {
        let pattern = compile(c)?;
        let found = matches(c, &pattern, c.text(1)?).take(limit(c)?);
        c.make_list(found.map(|found| c.make_text(found?.get_match().as_str())))
    }),
    ("regexReplaceAll mustRegexReplaceAll", Exactly(3), |c| replace(c, true)),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", Exactly(3), |c| replace(c, false)),
    ("regexSplit mustRegexSplit", Exactly(3), split),
    ("regexQuoteMeta", Exactly(1), |c| c.convert(quoting::pattern)),
    ("semverCompare", Exactly(2), compare_version),
];

const MAX_KEPT: usize = 16;
/// A search takes memory in proportion to the product of these two.
const MAX_COMPILED_BYTES: usize = 256 << 10;
const MAX_GROUPS: usize = 32;
const STEPS_TO_COMPILE: usize = 2_000;
const STEPS_PER_PATTERN_BYTE: usize = 100;

/// The patterns that a run has compiled, since most stand in a loop.
#[derive(Default)]
pub struct PatternCache(RefCell<HashMap<String, Rc<Pattern>>>);

fn compile(call: &Call<'_>) -> TemplateResult<Rc<Pattern>> {
    let (source, mut kept) = (call.text(0)?, call.patterns.0.borrow_mut());
    if let Some(pattern) = kept.get(source) {
        return Ok(pattern.clone());
    }
    call.budget.step(STEPS_TO_COMPILE + source.len().saturating_mul(STEPS_PER_PATTERN_BYTE))?;
    let pattern = Pattern::within(source, MAX_COMPILED_BYTES).map_err(|reason| {
        TemplateFault::value(format!("the pattern is not valid: {reason}"))
            .remedy("write it in Go's syntax")
    })?;
    if pattern.group_count() > MAX_GROUPS {
        return Err(TemplateFault::limit(format!("the pattern has more than {MAX_GROUPS} groups")));
    }
    call.budget.step(pattern.weight())?;
    if kept.len() == MAX_KEPT {
        kept.clear();
    }
    Ok(kept.entry(source.to_owned()).or_insert(Rc::new(pattern)).clone())
}

/// Each search is paid for first, as if it read all that is left with every part of the pattern.
fn matches<'t>(
    call: &Call<'_>,
    pattern: &Pattern,
    text: &'t str,
) -> impl Iterator<Item = TemplateResult<Captures<'t>>> {
    let (mut all, mut left) = (pattern.all_captures(text), text.len());
    std::iter::from_fn(move || {
        let paid = call.budget.step(1 + (left + 1).saturating_mul(pattern.weight()) / 128);
        let found = paid.map(|()| all.next()).transpose()?;
        Some(found.inspect(|found| left = text.len() - found.get_match().end()))
    })
}

/// The third argument, of which a negative one means no limit.
fn limit(call: &Call<'_>) -> TemplateResult<usize> {
    Ok(call.integer(2)?.try_into().unwrap_or(usize::MAX))
}

fn replace(call: &Call<'_>, expands: bool) -> TemplateResult<Value> {
    let (pattern, text) = (compile(call)?, call.text(1)?);
    let (mut result, mut done) = (String::new(), 0);
    for found in matches(call, &pattern, text) {
        let (found, replacement) = (found?, call.text(2)?);
        result += &text[done..found.get_match().start()];
        done = found.get_match().end();
        let pieces = if expands { pattern.expand(&found, replacement) } else { vec![replacement] };
        call.budget.step(pieces.len())?;
        pieces.into_iter().try_for_each(|piece| call.budget.append(&mut result, piece))?;
    }
    call.make_text(result + &text[done..])
}

/// An empty match at either end of the text gives no empty part.
fn split(call: &Call<'_>) -> TemplateResult<Value> {
    let (pattern, text, limit) = (compile(call)?, call.text(1)?, limit(call)?);
    let (mut parts, mut start, mut ends_empty) = (Vec::new(), 0, false);
    for found in matches(call, &pattern, text) {
        if parts.len() + 1 >= limit {
            break;
        }
        let found = found?.get_match();
        if found.end() > 0 {
            parts.push(call.make_text(&text[start..found.start()])?);
        }
        (start, ends_empty) = (found.end(), found.start() == text.len());
    }
    if limit > 0 && (!ends_empty || text.is_empty()) {
        parts.push(call.make_text(&text[start..])?);
    }
    call.copy_list(&parts)
}

fn compare_version(call: &Call<'_>) -> TemplateResult<Value> {
    let (range, version) = (call.text(0)?, call.text(1)?);
    call.budget.step(STEPS_PER_PATTERN_BYTE + (range.len() + version.len()).saturating_mul(8))?;
    // Unlike a tag, this version may leave out its minor and patch numbers.
    let (core, rest) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let missing = 2_usize.saturating_sub(core.matches('.').count());
    let whole = format!("{core}{}{rest}", ".0".repeat(missing));
    let is_in = |range: &str| {
        let range = Range::new(range)
            .ok_or_else(|| TemplateFault::value(format!("`{range}` is not a range")))?;
        Ok(range.version_of(&whole).is_some_and(|version| range.accepts(&version)))
    };
    if !is_in(">=0.0.0-0")? {
        return Err(TemplateFault::value(format!("`{version}` is not a version")));
    }
    is_in(range).map(Value::from)
}
