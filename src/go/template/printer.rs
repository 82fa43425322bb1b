//! Writes one value for one verb of Go's `fmt`.

use super::budget::RunBudget;
use super::fault::TemplateResult;
use super::value::Value;
use super::{numbers, quoting};

/// The flags, width and precision between `%` and the verb.
#[derive(Default)]
pub struct FormatSpec {
    pub plus: bool,
    pub left: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

pub struct Printer<'a> {
    budget: &'a RunBudget,
    pub output: String,
}

impl<'a> Printer<'a> {
    pub fn new(budget: &'a RunBudget) -> Self {
        Self { budget, output: String::new() }
    }

    pub fn push(&mut self, text: &str) -> TemplateResult<()> {
        self.budget.append(&mut self.output, text)
    }

    pub fn each<T>(
        &mut self,
        items: &[T],
        separator: &str,
        print: impl Fn(&mut Self, &T) -> TemplateResult<()>,
    ) -> TemplateResult<()> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            self.push(if index == 0 { "" } else { separator })?;
            print(self, item)
        })
    }

    /// The verb and the width apply to each item of a list, map or struct.
    pub fn value(
        &mut self,
        value: &Value,
        spec: &FormatSpec,
        verb: char,
        depth: usize,
    ) -> TemplateResult<()> {
        let inner = self.budget.descend(depth)?;
        match (value, verb) {
            (Value::Nil, _) if depth > 0 => self.push("<nil>"),
            (_, 'T') => self.pad("", type_name(value), spec),
            (Value::Nil, 'v') => self.pad("", "<nil>", spec),
            (Value::Bool(value), 'v' | 't') => self.pad("", &value.to_string(), spec),
            (Value::Int(value), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                self.integer(*value, spec, verb)
            }
            (Value::Int(value), 'c' | 'q' | 'U') => {
                self.pad("", &character(*value, spec, verb), spec)
            }
            (Value::Float(value), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                self.float(*value, spec, verb)
            }
            (Value::Text(text), 'v' | 's' | 'q' | 'x' | 'X') => self.text(text, spec, verb),
            (Value::Struct(own), 'v' | 's' | 'q' | 'x' | 'X') if let Some(text) = &own.text => {
                self.text(text, spec, verb)
            }
            (Value::Struct(own), _) => {
                self.push("{")?;
                self.each(&own.fields, " ", |p, (name, value)| {
                    if spec.plus && verb == 'v' {
                        p.push(&format!("{name}:"))?;
                    }
                    p.value(value, spec, verb, inner)
                })?;
                self.push("}")
            }
            (Value::List(list), _) => {
                self.push("[")?;
                self.each(list, " ", |p, item| p.value(item, spec, verb, inner))?;
                self.push("]")
            }
            (Value::Dict(_) | Value::Table(_), _) => {
                self.push("map[")?;
                self.each(&value.pairs(self.budget)?, " ", |p, (key, item)| {
                    p.value(key, spec, verb, inner)?;
                    p.push(":")?;
                    p.value(item, spec, verb, inner)
                })?;
                self.push("]")
            }
            _ => {
                self.push(&format!("%!{verb}("))?;
                self.typed(value, spec)?;
                self.push(")")
            }
        }
    }

    pub fn typed(&mut self, value: &Value, spec: &FormatSpec) -> TemplateResult<()> {
        if !value.is_nil() {
            self.push(&format!("{}=", type_name(value)))?;
        }
        self.value(value, spec, 'v', 0)
    }

    fn text(&mut self, text: &str, spec: &FormatSpec, verb: char) -> TemplateResult<()> {
        self.budget.read(text)?;
        let limit = spec.precision.unwrap_or(usize::MAX);
        let cut = text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end]);
        let needs_escape = |c: char| c == '`' || (c.is_ascii_control() && c != '\t');
        if matches!(verb, 'q' | 'x' | 'X') || spec.sharp {
            self.budget.step(text.len())?;
        }
        match verb {
            'q' if spec.sharp && !cut.contains(needs_escape) => {
                self.pad("", &format!("`{cut}`"), spec)
            }
            'q' => self.pad("", &quoting::go(cut, '"', spec.plus), spec),
            'v' if spec.sharp => self.pad("", &quoting::go(cut, '"', false), spec),
            'x' | 'X' => {
                let mut hex = String::new();
                for (index, byte) in text.bytes().take(limit).enumerate() {
                    hex += if index > 0 && spec.space { " " } else { "" };
                    hex += if spec.sharp && (index == 0 || spec.space) { "0x" } else { "" };
                    hex += &format!("{byte:02x}");
                }
                self.pad("", &cased(hex, verb), spec)
            }
            _ => self.pad("", cut, spec),
        }
    }

    fn integer(&mut self, value: i64, spec: &FormatSpec, verb: char) -> TemplateResult<()> {
        let magnitude = value.unsigned_abs();
        let (prefix, digits) = match verb {
            _ if value == 0 && spec.precision == Some(0) => ("", String::new()),
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => (if value == 0 { "" } else { "0" }, format!("{magnitude:o}")),
            'O' => ("0o", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let sign = sign(value < 0, spec, verb);
        let filled =
            if spec.zero && !spec.left { spec.width.saturating_sub(sign.len()) } else { 0 };
        let least = spec.precision.unwrap_or(filled);
        let prefix = if spec.sharp || verb == 'O' { prefix } else { "" };
        self.pad(sign, &format!("{prefix}{digits:0>least$}"), &FormatSpec { zero: false, ..*spec })
    }

    fn float(&mut self, value: f64, spec: &FormatSpec, verb: char) -> TemplateResult<()> {
        let unfilled = FormatSpec { zero: false, ..*spec };
        if value.is_nan() {
            return self.pad("", "NaN", &unfilled);
        }
        if value.is_infinite() {
            return self.pad(if value < 0.0 { "-" } else { "+" }, "Inf", &unfilled);
        }
        let digits = match verb.to_ascii_lowercase() {
            style @ ('e' | 'f') => numbers::float(value.abs(), style, spec.precision.or(Some(6))),
            _ => numbers::float(value.abs(), 'g', spec.precision),
        };
        self.pad(sign(value.is_sign_negative(), spec, verb), &cased(digits, verb), spec)
    }

    fn pad(&mut self, sign: &str, text: &str, spec: &FormatSpec) -> TemplateResult<()> {
        let missing = spec.width.saturating_sub(sign.len() + text.chars().count());
        let fill = if spec.zero && !spec.left { "0" } else { " " }.repeat(missing);
        let parts = match spec {
            FormatSpec { left: true, .. } => [sign, text, &fill],
            FormatSpec { zero: true, .. } => [sign, &fill, text],
            _ => [&fill, sign, text],
        };
        parts.into_iter().try_for_each(|part| self.push(part))
    }
}

fn character(code: i64, spec: &FormatSpec, verb: char) -> String {
    let c = u32::try_from(code).ok().and_then(char::from_u32).unwrap_or('\u{fffd}');
    match verb {
        'U' => format!("U+{code:04X}"),
        'q' => quoting::go(&c.to_string(), '\'', spec.plus),
        _ => c.to_string(),
    }
}

fn sign(negative: bool, spec: &FormatSpec, verb: char) -> &'static str {
    match spec {
        _ if negative => "-",
        FormatSpec { plus: true, .. } if verb != 'v' => "+",
        FormatSpec { space: true, .. } => " ",
        _ => "",
    }
}

fn cased(text: String, verb: char) -> String {
    if verb.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Nil => "<nil>",
        Value::List(_) => "[]interface {}",
        Value::Dict(_) => "map[string]interface {}",
        other => other.kind(),
    }
}
