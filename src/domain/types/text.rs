//! Small helpers for text that several modules share.

use encoding_rs::{UTF_16BE, UTF_16LE};
use regex::Regex;
use sha2::{Digest, Sha256};
use url::Url;

/// `host` or `host:port`.
pub fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// Compiles a pattern that is part of the program.
#[expect(clippy::expect_used, reason = "only literals come here, and tests use each one")]
pub fn regex(pattern: &'static str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern is valid")
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first `digits` hex digits of the SHA-256 of `parts`, each followed by a NUL.
///
/// Branch names, trailers and records store these, so the method can never change.
pub fn fingerprint<S: AsRef<[u8]>>(parts: impl IntoIterator<Item = S>, digits: usize) -> String {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend_from_slice(part.as_ref());
        bytes.push(0);
    }
    let mut hex = sha256_hex(&bytes);
    hex.truncate(digits);
    hex
}

/// Spells out control and direction characters, so that foreign text stays on its line and cannot
/// drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers || (c.is_control() && c != '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// At most `limit` characters, the last an ellipsis if any were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Another program's words as one short line, less any of `secrets` that it echoed.
pub fn excerpt(text: &str, secrets: &[&str]) -> String {
    let mut text = text.to_owned();
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        text = text.replace(secret, "***");
    }
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 400)
}

/// `1 file`, `2 files`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The words as `a, b or c`.
pub fn or_list(words: impl IntoIterator<Item = impl Into<String>>) -> String {
    let mut words: Vec<String> = words.into_iter().map(Into::into).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// How a file is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// YAML's rule: a stream starts with its byte order mark or with an ASCII character.
    fn detect(bytes: &[u8]) -> Self {
        match bytes {
            [0xfe, 0xff, ..] | [0, ..] => Self::Utf16Be,
            [0xff, 0xfe, ..] | [_, 0, ..] => Self::Utf16Le,
            _ => Self::Utf8,
        }
    }

    /// UTF-16 becomes UTF-8, with its byte order mark. Anything else stays as it is.
    pub fn decode(bytes: Vec<u8>) -> (Vec<u8>, Self) {
        let encoding = Self::detect(&bytes);
        let decoder = match encoding {
            Self::Utf8 => return (bytes, encoding),
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        };
        match decoder.decode_without_bom_handling_and_without_replacement(&bytes) {
            Some(text) if !text.contains('\0') => (text.into_owned().into_bytes(), encoding),
            _ => (bytes, Self::Utf8),
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Whether a file is UTF-16 or UTF-32, by its byte order mark or a zero beside its first letter.
pub fn is_wide(bytes: &[u8]) -> bool {
    Encoding::detect(bytes) != Encoding::Utf8
}
