//! Go's `fmt`, with its notes on a wrong format, such as `%!d(string=a)`.

use super::budget::RunBudget;
use super::fault::{TemplateFault, TemplateResult};
use super::printer::{FormatSpec, Printer};
use super::value::Value;

const MAX_WIDTH: usize = 10_000;

/// `%v`.
pub fn show(value: &Value, budget: &RunBudget) -> TemplateResult<String> {
    print(std::slice::from_ref(value), false, budget)
}

/// `Sprint`, which puts a space only between two values that are not strings, unless `spaced`.
pub fn print(values: &[Value], spaced: bool, budget: &RunBudget) -> TemplateResult<String> {
    let mut printer = Printer::new(budget);
    let is_text = |index: usize| matches!(values[index], Value::Text(_));
    for (index, value) in values.iter().enumerate() {
        if index > 0 && (spaced || !(is_text(index - 1) || is_text(index))) {
            printer.push(" ")?;
        }
        printer.value(value, &FormatSpec::default(), 'v', 0)?;
    }
    Ok(printer.output)
}

pub fn printf(format: &str, values: &[Value], budget: &RunBudget) -> TemplateResult<String> {
    let mut printer = Printer::new(budget);
    let mut reader = Reader { rest: format, values, next: 0, reordered: false, bad_index: false };
    while let Some((text, rest)) = reader.rest.split_once('%') {
        printer.push(text)?;
        reader.rest = rest;
        let spec = reader.spec(&mut printer)?;
        match (reader.take_char(), values.get(reader.next)) {
            (None, _) => printer.push("%!(NOVERB)")?,
            (Some('%'), _) => printer.push("%")?,
            (Some(verb), _) if reader.bad_index => printer.push(&format!("%!{verb}(BADINDEX)"))?,
            (Some(verb), None) => printer.push(&format!("%!{verb}(MISSING)"))?,
            (Some(verb), Some(value)) => {
                reader.next += 1;
                printer.value(value, &spec, verb, 0)?;
            }
        }
    }
    printer.push(reader.rest)?;
    if !reader.reordered && reader.next < values.len() {
        printer.push("%!(EXTRA ")?;
        printer.each(&values[reader.next..], ", ", |p, value| {
            p.typed(value, &FormatSpec::default())
        })?;
        printer.push(")")?;
    }
    Ok(printer.output)
}

struct Reader<'a> {
    rest: &'a str,
    values: &'a [Value],
    next: usize,
    reordered: bool,
    bad_index: bool,
}

impl Reader<'_> {
    fn take_char(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn take_while(&mut self, fits: fn(char) -> bool) -> &str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    /// All between `%` and the verb.
    fn spec(&mut self, printer: &mut Printer<'_>) -> TemplateResult<FormatSpec> {
        self.bad_index = false;
        let flags = self.take_while(|c| "+-# 0".contains(c));
        let [plus, left, sharp, space, zero] = ['+', '-', '#', ' ', '0'].map(|c| flags.contains(c));
        let width = self.number(printer, "%!(BADWIDTH)")?.unwrap_or(0);
        let precision = if self.eat('.') { self.number(printer, "%!(BADPREC)")? } else { None };
        self.index();
        Ok(FormatSpec {
            plus,
            left: left || width < 0,
            sharp,
            space,
            zero,
            width: width.unsigned_abs() as usize,
            precision: precision.and_then(|precision| precision.try_into().ok()),
        })
    }

    /// Digits, or `*` for the next value.
    fn number(
        &mut self,
        printer: &mut Printer<'_>,
        complaint: &str,
    ) -> TemplateResult<Option<i64>> {
        self.index();
        let number = if self.eat('*') {
            let value = self.values.get(self.next);
            self.next += usize::from(value.is_some());
            let Some(Value::Int(number)) = value else {
                return printer.push(complaint).map(|()| None);
            };
            *number
        } else {
            match self.take_while(|c| c.is_ascii_digit()) {
                "" => 0,
                digits => digits.parse().unwrap_or(i64::MAX),
            }
        };
        if number.unsigned_abs() > MAX_WIDTH as u64 {
            return Err(TemplateFault::limit(format!("a width or precision is over {MAX_WIDTH}")));
        }
        Ok(Some(number))
    }

    /// `[2]` picks the next value.
    fn index(&mut self) {
        if self.eat('[') {
            self.reordered = true;
            let position = self.take_while(|c| c.is_ascii_digit()).parse().unwrap_or(0);
            if self.eat(']') && (1..=self.values.len()).contains(&position) {
                self.next = position - 1;
            } else {
                self.bad_index = true;
            }
        }
    }
}
