//! The numerical rule, on numbers as Go's `ParseFloat` reads them.

use std::cmp::Ordering;

use super::Order;

/// Picks among pairs of value and tag. A later one wins unless it is behind, so ties go to the last.
/// One value that is no number fails them all.
pub fn choose<'v, 't>(
    values: impl Iterator<Item = (&'v str, &'t str)>,
    order: Order,
) -> Option<&'t str> {
    let mut best: Option<(f64, &str)> = None;
    for (value, tag) in values {
        let number = parse(value)?;
        let standing = best.and_then(|(best, _)| number.partial_cmp(&best));
        if standing.map(|standing| order.apply(standing)) != Some(Ordering::Less) {
            best = Some((number, tag));
        }
    }
    best.map(|(_, tag)| tag)
}

pub fn parse(text: &str) -> Option<f64> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().ok().filter(|number: &f64| number.is_finite());
    }
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(rest) => (-1.0, rest),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    let lower = unsigned.to_ascii_lowercase();
    let number = match lower.as_str() {
        "inf" | "infinity" => return Some(sign * f64::INFINITY),
        "nan" => return (unsigned == text).then_some(f64::NAN),
        _ if lower.starts_with(['+', '-']) => return None,
        // After the prefix an underscore may come at once, as after a digit.
        _ if lower.starts_with("0x") => {
            hexadecimal(&without_underscores(&format!("0{}", &lower[2..]), 16)?[1..])?
        }
        _ => without_underscores(&lower, 10)?.parse().ok()?,
    };
    number.is_finite().then_some(sign * number)
}

/// Underscores may stand only between digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let mut underscores = text.match_indices('_');
    underscores
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
        .then(|| text.replace('_', ""))
}

/// `1.8p3`: the binary exponent is required.
fn hexadecimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = whole.chars().chain(fraction.chars()).map(|c| c.to_digit(16).map(f64::from));
    let first = digits.next()??;
    let value = digits.try_fold(first, |value, digit| Some(value * 16.0 + digit?))?;
    Some(value * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2())
}
