//! Go's built-in functions and sprig's, by name.

mod builtins;
mod dicts;
mod encodings;
mod lists;
mod math;
mod paths;
mod patterns;
mod strings;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use patterns::PatternCache;

use super::budget::RunBudget;
use super::fault::{TemplateErrorKind, TemplateFault, TemplateResult};
use super::printf;
use super::value::{Dict, Value};
use crate::go::spelling::nearest;

/// Flux has these. They are random, slow on purpose, about Go's own types, or of no use here.
const ONLY_IN_FLUX: &str = "add1f addf subf mulf divf randInt shuffle ago duration durationRound \
    toDate mustToDate mustDateModify must_date_modify unixEpoch typeOf typeIs typeIsLike semver \
    urlParse urlJoin bcrypt htpasswd derivePassword genPrivateKey buildCustomCert genCA \
    genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey \
    encryptAES decryptAES";

#[derive(Clone, Copy)]
enum Arity {
    Exactly(usize),
    AtLeast(usize),
}

/// Its names, with spaces between them; how many arguments it takes; and its body.
type Function = (&'static str, Arity, fn(&Call<'_>) -> TemplateResult<Value>);

static FUNCTIONS: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let tables = [
        builtins::ALL,
        dicts::ALL,
        encodings::ALL,
        lists::ALL,
        math::ALL,
        paths::ALL,
        patterns::ALL,
        strings::ALL,
        words::ALL,
    ];
    let functions = tables.into_iter().flatten();
    functions.flat_map(|function| function.0.split(' ').map(move |name| (name, function))).collect()
});

pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().copied()
}

pub fn exists(name: &str) -> bool {
    FUNCTIONS.contains_key(name)
}

pub fn missing(name: &str) -> TemplateFault {
    if ONLY_IN_FLUX.split(' ').any(|known| known == name) {
        return TemplateFault::parse(format!(
            "the function `{name}` is not supported, though Flux has it"
        ))
        .remedy("write the message without it");
    }
    let similar = (name.len() < 40).then(|| nearest(name, names())).flatten();
    let hint = similar.map(|similar| format!(", or did you mean `{similar}`?")).unwrap_or_default();
    TemplateFault::parse(format!("the function `{name}` is not supported, and Flux lacks it too"))
        .remedy(format!("write the message without it{hint}"))
}

pub fn call(
    name: &str,
    values: &[Value],
    budget: &RunBudget,
    patterns: &PatternCache,
) -> TemplateResult<Value> {
    let (_, arity, body) = FUNCTIONS.get(name).ok_or_else(|| missing(name))?;
    let (fits, bound, wanted) = match *arity {
        Arity::Exactly(count) => (values.len() == count, "", count),
        Arity::AtLeast(count) => (values.len() >= count, "at least ", count),
    };
    if !fits {
        let wanted = format!("{wanted} argument{}", if wanted == 1 { "" } else { "s" });
        return Err(TemplateFault::misuse(format!(
            "`{name}` takes {bound}{wanted}, not {}",
            values.len()
        )));
    }
    body(&Call { name, values, budget, patterns })
        .map_err(|fault| TemplateFault { cause: format!("`{name}`: {}", fault.cause), ..fault })
}

/// A function's arguments, whose number is checked. Taking one pays for reading it once, and
/// making a result pays for its memory.
struct Call<'a> {
    name: &'a str,
    values: &'a [Value],
    budget: &'a RunBudget,
    patterns: &'a PatternCache,
}

impl<'a> Call<'a> {
    fn text(&self, index: usize) -> TemplateResult<&'a str> {
        match &self.values[index] {
            Value::Text(text) => self.budget.read(text).map(|()| &**text),
            _ => Err(self.mismatch(index, "a string")),
        }
    }

    fn integer(&self, index: usize) -> TemplateResult<i64> {
        match self.values[index] {
            Value::Int(value) => Ok(value),
            Value::Float(value) if value.fract() == 0.0 => Ok(value as i64),
            _ => Err(self.mismatch(index, "an integer")),
        }
    }

    /// Any value, for a function that converts it to a number.
    fn number(&self, index: usize) -> TemplateResult<&'a Value> {
        if let Value::Text(text) = &self.values[index] {
            self.budget.read(text)?;
        }
        Ok(&self.values[index])
    }

    fn count(&self, index: usize) -> TemplateResult<usize> {
        let negative = |_| TemplateFault::value(format!("argument {} is negative", index + 1));
        self.integer(index)?.try_into().map_err(negative)
    }

    fn list(&self, index: usize) -> TemplateResult<&'a [Value]> {
        match &self.values[index] {
            Value::List(list) => Ok(list),
            _ => Err(self.mismatch(index, "a list")),
        }
    }

    fn dict(&self, index: usize) -> TemplateResult<&'a Dict> {
        match &self.values[index] {
            Value::Dict(dict) => Ok(dict),
            _ => Err(self.mismatch(index, "a dictionary")),
        }
    }

    fn mismatch(&self, index: usize, wanted: &str) -> TemplateFault {
        TemplateFault::value(format!(
            "argument {} is {}, not {wanted}",
            index + 1,
            self.values[index].noun()
        ))
    }

    fn show(&self, value: &Value) -> TemplateResult<String> {
        printf::show(value, self.budget)
    }

    fn make_text(&self, text: impl AsRef<str>) -> TemplateResult<Value> {
        self.budget.allocate(text.as_ref().len())?;
        self.budget.allocate_items(1)?;
        Ok(text.as_ref().into())
    }

    /// Changes the only argument, character by character.
    fn convert(&self, change: fn(&str) -> String) -> TemplateResult<Value> {
        let text = self.text(0)?;
        self.budget.step(text.len())?;
        self.make_text(change(text))
    }

    /// Stops at the limit, so `items` may be as good as endless.
    fn make_list(
        &self,
        items: impl IntoIterator<Item = TemplateResult<Value>>,
    ) -> TemplateResult<Value> {
        self.budget.allocate_items(2)?;
        items.into_iter().map(|item| self.budget.allocate_items(1).and(item)).collect()
    }

    fn copy_list<'v>(&self, items: impl IntoIterator<Item = &'v Value>) -> TemplateResult<Value> {
        self.make_list(items.into_iter().cloned().map(Ok))
    }

    fn make_dict<K: AsRef<str>>(
        &self,
        entries: impl IntoIterator<Item = TemplateResult<(K, Value)>>,
        zero: Value,
    ) -> TemplateResult<Value> {
        self.budget.allocate_items(16)?;
        let entry = |entry: TemplateResult<(K, Value)>| {
            let (key, value) = entry?;
            self.budget.allocate(key.as_ref().len())?;
            self.budget.allocate_items(3).map(|()| (key.as_ref().into(), value))
        };
        Ok(Value::dict(entries.into_iter().map(entry).collect::<TemplateResult<Vec<_>>>()?, zero))
    }

    /// For the few functions that hide an error which their `must` twin reports.
    fn or_else(&self, result: TemplateResult<Value>, fallback: Value) -> TemplateResult<Value> {
        match result {
            Err(fault)
                if fault.kind != TemplateErrorKind::Limit && !self.name.starts_with("must") =>
            {
                Ok(fallback)
            }
            result => result,
        }
    }
}

/// Go cuts strings at bytes. A character that is cut in two becomes U+FFFD.
fn cut(text: &str, start: i64, end: i64) -> TemplateResult<String> {
    Ok(String::from_utf8_lossy(section(text.as_bytes(), start, end)?).into_owned())
}

fn section<T>(items: &[T], start: i64, end: i64) -> TemplateResult<&[T]> {
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    range.and_then(|(start, end)| items.get(start..end)).ok_or_else(|| {
        TemplateFault::value(format!("{start} to {end} is outside a length of {}", items.len()))
    })
}
