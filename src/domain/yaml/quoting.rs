//! Decides whether a text survives as a plain scalar.

use std::sync::LazyLock;

use crate::domain::types::text::regex;
use regex::Regex;

/// Whether YAML 1.1 or 1.2, or Go's reader of them, would take a plain `text` for anything but
/// this string.
pub fn needs_quotes(text: &str) -> bool {
    has_other_type(text)
        || !text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        || !text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+/:@".contains(c))
        || text.ends_with(':')
}

/// Whether Go leaves a text unquoted when it writes YAML.
pub fn stays_plain(text: &str) -> bool {
    !text.starts_with(['"', '\'', '[', '{', '>', '|', '*', '&', '!', '%', '@', '`', '#', ' '])
        && !["\n", ": ", " #"].iter().any(|gap| text.contains(gap))
}

/// Whether Kubernetes reads a plain `text` as a number, a boolean or null. A date is text to it,
/// and so is a number that overflows.
pub fn is_typed(text: &str) -> bool {
    let is_date = text.matches('-').count() >= 2 || text.contains(':');
    has_other_type(text) && !is_date && !text.parse::<f64>().is_ok_and(f64::is_infinite)
}

fn has_other_type(text: &str) -> bool {
    static WORD_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x-u) ^(?:
                | ~ | null | Null | NULL | = | <<
                | [yYnN] | yes | Yes | YES | no | No | NO | on | On | ON | off | Off | OFF
                | true | True | TRUE | false | False | FALSE
                | [-+]? \. (?: inf | Inf | INF ) | \. (?: nan | NaN | NAN )
                | [-+]? \d [\d_]* (?: : [0-5]? \d )+ (?: \. [\d_]* )?
                | 0 [bx] _+
                | \d{4} - \d\d? - \d\d? (?: [Tt] \d\d? : \d\d? : \d\d? [-+.:Z\d]* )?
            )$",
        )
    });
    // Go drops every underscore before it tries a number.
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x-u) ^ [-+]? (?:
                0 [bB] -? [01]+ | 0 [oO] -? [0-7]+ | 0 [xX] [0-9a-fA-F]+
                | (?: \. \d+ | \d+ (?: \. \d* )? ) (?: [eE] [-+]? \d+ )?
            )$",
        )
    });
    WORD_OR_TIME.is_match(text)
        || (!text.starts_with('_') && NUMBER.is_match(&text.replace('_', "")))
}

#[cfg(test)]
mod tests {
    use super::needs_quotes;

    #[test]
    fn what_reads_as_another_type_needs_quotes() {
        let texts = "123 1.10 1. 12345e6 1e999 1E3 1.5e-3 0189 0x1F 0X1f 0o17 0b11 1_000 1_0.5 1_e3 \
                     true yes on n Y NULL Off 2024-01-15 2024-1-5 12:30 [::1]:5000/web";
        for text in texts.split(' ').chain([""]) {
            assert!(needs_quotes(text), "{text}");
        }
    }

    #[test]
    fn strings_stay_plain() {
        let texts = "1.2.3 1234abc 0d2 v1 1e e3 _1 1-2 0xZ yES nan inf 2024-01-15-1 2024.01.05 \
                     2024-01-16T16-07-38Z redis:7 localhost:5000/web:1@sha256:ab";
        for text in texts.split(' ') {
            assert!(!needs_quotes(text), "{text}");
        }
    }
}
