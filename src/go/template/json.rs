//! Values to JSON and back, as Go's `encoding/json` does it.

use serde_json::Value as Json;

use super::budget::RunBudget;
use super::fault::{TemplateFault, TemplateResult};
use super::quoting;
use super::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum JsonStyle {
    Compact,
    Pretty,
    /// Compact, with `<`, `>` and `&` as they are.
    Raw,
}

pub fn encode(value: &Value, style: JsonStyle, budget: &RunBudget) -> TemplateResult<String> {
    let mut encoder = Encoder { style, budget, output: String::new() };
    encoder.value(value, 0)?;
    Ok(encoder.output)
}

pub fn decode(text: &str, budget: &RunBudget) -> TemplateResult<Value> {
    // A dictionary of one entry takes a few bytes here, and hundreds in memory.
    budget.allocate_items(text.len().saturating_mul(4))?;
    let json = serde_json::from_str(text);
    json.map(convert)
        .map_err(|error| TemplateFault::value(format!("the text is not JSON: {error}")))
}

/// Its reader has limited the depth.
pub fn convert(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => number.as_f64().unwrap_or_default().into(),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect(),
        Json::Object(entries) => {
            Value::dict(entries.into_iter().map(|(k, v)| (k.into(), convert(v))), Value::Nil)
        }
    }
}

struct Encoder<'a> {
    style: JsonStyle,
    budget: &'a RunBudget,
    output: String,
}

impl Encoder<'_> {
    fn push(&mut self, text: &str) -> TemplateResult<()> {
        self.budget.append(&mut self.output, text)
    }

    fn value(&mut self, value: &Value, depth: usize) -> TemplateResult<()> {
        self.budget.descend(depth)?;
        match value {
            Value::Nil => self.push("null"),
            Value::Bool(value) => self.push(&value.to_string()),
            Value::Int(value) => self.push(&value.to_string()),
            Value::Float(value) if value.is_finite() => self.push(&number(*value)),
            Value::Text(text) => self.text(text),
            Value::List(list) => {
                self.group(["[", "]"], list.iter().map(|item| (None, item)), depth)
            }
            Value::Dict(dict) => {
                let entries = dict.entries(self.budget)?;
                self.group(["{", "}"], entries.iter().map(|(k, v)| (Some(&**k), v)), depth)
            }
            Value::Struct(own) => {
                let members = own.json.as_ref().unwrap_or(&own.fields);
                self.group(["{", "}"], members.iter().map(|(k, v)| (Some(*k), v)), depth)
            }
            Value::Float(_) | Value::Table(_) => {
                Err(TemplateFault::value(format!("{} has no form in JSON", value.noun())))
            }
        }
    }

    fn text(&mut self, text: &str) -> TemplateResult<()> {
        self.budget.step(text.len())?;
        self.push(&quoting::json(text, self.style != JsonStyle::Raw))
    }

    fn group<'v>(
        &mut self,
        [open, close]: [&str; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v str>, &'v Value)>,
        depth: usize,
    ) -> TemplateResult<()> {
        let pretty = self.style == JsonStyle::Pretty && members.len() > 0;
        let indent =
            |depth| if pretty { format!("\n{}", "  ".repeat(depth)) } else { String::new() };
        self.push(open)?;
        for (index, (key, value)) in members.enumerate() {
            self.push(if index == 0 { "" } else { "," })?;
            self.push(&indent(depth + 1))?;
            if let Some(key) = key {
                self.text(key)?;
                self.push(if pretty { ": " } else { ":" })?;
            }
            self.value(value, depth + 1)?;
        }
        self.push(&(indent(depth) + close))
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        0.0 | 1e-6..1e21 => value.to_string(),
        1e21.. => format!("{value:e}").replace('e', "e+"),
        _ => format!("{value:e}"),
    }
}
