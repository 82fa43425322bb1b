//! The ways in which Go escapes text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// `strconv.Quote` and its relatives.
pub fn go(text: &str, quote: char, ascii_only: bool) -> String {
    let inside = escape(text, |c| match c {
        _ if c == quote || c == '\\' => Some(format!("\\{c}")),
        '\x07'..='\r' => "abtnvfr".chars().nth(c as usize - 7).map(|letter| format!("\\{letter}")),
        _ if c.is_ascii_control() => Some(format!("\\x{:02x}", c as u32)),
        _ if c.is_ascii() || (!ascii_only && is_printable(c)) => None,
        ..='\u{ffff}' => Some(format!("\\u{:04x}", c as u32)),
        _ => Some(format!("\\U{:08x}", c as u32)),
    });
    format!("{quote}{inside}{quote}")
}

pub fn json(text: &str, for_html: bool) -> String {
    escape(&serde_json::Value::from(text).to_string(), |c| {
        let escapes = matches!(c, '\u{2028}' | '\u{2029}') || (for_html && "<>&".contains(c));
        escapes.then(|| format!("\\u{:04x}", c as u32))
    })
}

pub fn html(text: &str) -> String {
    escape(text, |c| match c {
        '"' | '\'' => Some(format!("&#{};", c as u32)),
        '&' => Some("&amp;".to_owned()),
        '<' => Some("&lt;".to_owned()),
        '>' => Some("&gt;".to_owned()),
        '\0' => Some("\u{fffd}".to_owned()),
        _ => None,
    })
}

pub fn javascript(text: &str) -> String {
    escape(text, |c| match c {
        '\\' | '\'' | '"' => Some(format!("\\{c}")),
        _ if c < ' ' || "<>&=".contains(c) || (!c.is_ascii() && !is_printable(c)) => {
            Some(format!("\\u{:04X}", c as u32))
        }
        _ => None,
    })
}

pub fn query(text: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');
    utf8_percent_encode(text, ESCAPED).to_string().replace(' ', "+")
}

pub fn pattern(text: &str) -> String {
    escape(text, |c| r"\.+*?()|[]{}^$".contains(c).then(|| format!("\\{c}")))
}

fn escape(text: &str, replacement: impl Fn(char) -> Option<String>) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match replacement(c) {
            Some(replacement) => escaped += &replacement,
            None => escaped.push(c),
        }
    }
    escaped
}

/// Rust and Go agree on this beyond ASCII. After a letter, a combining mark counts too.
fn is_printable(c: char) -> bool {
    format!("a{c}").escape_debug().count() == 2
}
