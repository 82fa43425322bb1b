//! Numbers to text and back, as Go and sprig convert them.

use super::value::Value;

/// Go's `%e`, `%f` and `%g` of a number that is finite and not negative. Without a precision, the
/// fewest digits that identify it.
pub fn float(value: f64, verb: char, precision: Option<usize>) -> String {
    match (verb, precision) {
        ('f', Some(precision)) => format!("{value:.precision$}"),
        ('f', None) => value.to_string(),
        ('e', _) => {
            let (digits, exponent) = scientific(value, precision);
            format!("{digits}e{exponent:+03}")
        }
        _ => {
            let precision = precision.map(|precision| precision.max(1));
            let (digits, exponent) = scientific(value, precision.map(|precision| precision - 1));
            if exponent < -4 || exponent >= precision.unwrap_or(6) as i64 {
                return format!("{}e{exponent:+03}", without_zeros(&digits));
            }
            let decimals = precision.map(|precision| (precision as i64 - 1 - exponent) as usize);
            without_zeros(&float(value, 'f', decimals)).to_owned()
        }
    }
}

fn scientific(value: f64, precision: Option<usize>) -> (String, i64) {
    let text = precision.map_or_else(|| format!("{value:e}"), |p| format!("{value:.p$e}"));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

fn without_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// What cannot be converted is 0.
pub fn to_integer(value: &Value) -> i64 {
    match value {
        Value::Int(value) => *value,
        Value::Float(value) => *value as i64,
        Value::Bool(value) => (*value).into(),
        Value::Text(text) => literal(text).unwrap_or(0),
        _ => 0,
    }
}

/// What cannot be converted is 0.
pub fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(value) => *value,
        Value::Text(text) => text.parse().unwrap_or(0.0),
        other => to_integer(other) as f64,
    }
}

/// An integer in Go's syntax, where a leading 0 means octal. It may end in `.0`.
fn literal(text: &str) -> Option<i64> {
    let whole =
        text.strip_suffix('0').and_then(|text| text.trim_end_matches('0').strip_suffix('.'));
    let text = whole.unwrap_or(text).to_ascii_lowercase();
    let (sign, unsigned) = text.split_at(text.starts_with(['+', '-']).into());
    let (radix, digits) = [("0x", 16), ("0b", 2), ("0o", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, unsigned.strip_prefix(prefix)?)))
        .unwrap_or((if unsigned.starts_with('0') { 8 } else { 10 }, unsigned));
    if unsigned.split('_').any(str::is_empty) || digits.starts_with(['+', '-']) {
        return None;
    }
    i64::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix).ok()
}
