//! Sprig's functions on letter case and words.

use super::Arity::Exactly;
use super::{Call, Function};
use crate::go::template::fault::TemplateResult;
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    ("upper", Exactly(1), |c| c.convert(|text| text.chars().map(upper).collect())),
    ("lower", Exactly(1), |c| c.convert(|text| text.chars().map(lower).collect())),
    ("swapcase", Exactly(1), |c| c.convert(|text| text.chars().map(swap).collect())),
    ("title", Exactly(1), |c| c.convert(|text| word_starts(text, ends_word, upper))),
    ("untitle", Exactly(1), |c| c.convert(|text| word_starts(text, char::is_whitespace, lower))),
    ("nospace", Exactly(1), |c| c.convert(|text| text.split_whitespace().collect())),
    ("initials", Exactly(1), |c| {
        c.convert(|text| text.split_whitespace().filter_map(|word| word.chars().next()).collect())
    }),
    ("camelcase", Exactly(1), |c| c.convert(camel_case)),
    ("snakecase", Exactly(1), |c| c.convert(|text| connected(text, '_'))),
    ("kebabcase", Exactly(1), |c| c.convert(|text| connected(text, '-'))),
    ("wrap", Exactly(2), |c| wrap(c, c.text(1)?, "\n", false)),
    ("wrapWith", Exactly(3), |c| wrap(c, c.text(2)?, c.text(1)?, true)),
];

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn swap(c: char) -> char {
    if c.is_uppercase() { lower(c) } else { upper(c) }
}

fn ends_word(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
}

fn word_starts(text: &str, separates: fn(char) -> bool, change: fn(char) -> char) -> String {
    let before = [' '].into_iter().chain(text.chars());
    before
        .zip(text.chars())
        .map(|(before, c)| if separates(before) { change(c) } else { c })
        .collect()
}

/// The last connector before each later word goes. A word's leading capitals become one.
fn camel_case(text: &str) -> String {
    let (mut result, mut started) = (String::new(), false);
    let (mut at_start, mut in_capitals) = (true, false);
    for c in text.chars() {
        if Class::of(c) == Class::Connector {
            at_start = true;
            result.push(c);
        } else if at_start {
            if started {
                result.pop();
            }
            (started, at_start, in_capitals) = (true, false, c.is_uppercase());
            result.push(upper(c));
        } else {
            in_capitals &= c.is_uppercase();
            result.push(if in_capitals { lower(c) } else { c });
        }
    }
    result
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Number,
    Other,
}

impl Class {
    fn of(c: char) -> Self {
        match c {
            _ if c == '-' || c == '_' || c.is_whitespace() => Self::Connector,
            _ if c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c) => Self::Punctuation,
            _ if c.is_uppercase() => Self::Upper,
            _ if c.is_alphabetic() => Self::Lower,
            _ if c.is_numeric() => Self::Number,
            _ => Self::Other,
        }
    }
}

/// Runs of one class. A capital belongs to the small letters after it: `HTTP`, `Server`.
fn words(text: &str) -> Vec<(Class, &str)> {
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let class = Class::of(first);
        let fits = |c| Class::of(c) == class || (class == Class::Punctuation && "-_".contains(c));
        let mut after = rest.trim_start_matches(fits);
        if class == Class::Upper && after.starts_with(|c| Class::of(c) == Class::Lower) {
            after = match rest[..rest.len() - after.len()].char_indices().next_back() {
                Some((last @ 1.., _)) => &rest[last..],
                _ => after.trim_start_matches(|c| Class::of(c) == Class::Lower),
            };
        }
        words.push((class, &rest[..rest.len() - after.len()]));
        rest = after;
    }
    words
}

/// A number joins the small letters after it, or else the word before it: `http_2xx`, `bld4_floor`.
fn connected(text: &str, connector: char) -> String {
    use Class::{Connector, Lower, Number, Punctuation};
    let words = words(text);
    let class = |index: Option<usize>| Some(words.get(index?)?.0);
    let mut result = String::new();
    for (index, &(own, word)) in words.iter().enumerate() {
        let starts_word = match (class(index.checked_sub(1)), own) {
            (None | Some(Connector | Punctuation), _) | (_, Connector | Punctuation) => false,
            (Some(Number), Lower) => false,
            (Some(Lower), Number) if class(index.checked_sub(2)) == Some(Number) => false,
            (_, Number) => class(Some(index + 1)) == Some(Lower),
            _ => true,
        };
        result.extend(starts_word.then_some(connector));
        result.extend(word.chars().map(|c| if own == Connector { connector } else { lower(c) }));
    }
    result
}

fn wrap(call: &Call<'_>, text: &str, separator: &str, splits_words: bool) -> TemplateResult<Value> {
    let width = usize::try_from(call.integer(0)?).unwrap_or(0).max(1);
    let separator = if separator.is_empty() { "\n" } else { separator };
    let (mut wrapped, mut rest) = (Vec::new(), text.as_bytes());
    let is_space = |byte: &u8| *byte == b' ';
    call.budget.step(text.len())?;
    while rest.len() > width {
        if is_space(&rest[0]) {
            rest = &rest[1..];
            continue;
        }
        let (end, gap) = match rest[..=width].iter().rposition(is_space) {
            Some(space) => (space, 1),
            None if splits_words => (width, 0),
            None if let Some(space) = rest.iter().position(is_space) => (space, 1),
            None => break,
        };
        call.budget.allocate(separator.len())?;
        wrapped.extend(rest[..end].iter().chain(separator.as_bytes()));
        rest = &rest[end + gap..];
    }
    wrapped.extend(rest);
    call.make_text(String::from_utf8_lossy(&wrapped))
}
