//! What is fixed and what is free in the texts that a pattern matches.

use regex_syntax::hir::{Class, Hir, HirKind};

/// Stands in an outline for text that the pattern leaves free.
pub const FREE: char = '*';

const MAX_OUTLINES: usize = 256;
/// `(?i)k` matches three characters.
const MAX_CASES: usize = 3;

/// One outline for each way through the pattern's alternatives. Where those are too many, the
/// rest counts as free.
pub fn outlines(pattern: &Hir) -> Vec<String> {
    let free = || vec![FREE.to_string()];
    let all = match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(text) => vec![String::from_utf8_lossy(&text.0).into_owned()],
        HirKind::Class(class) => vec![character(class).to_string()],
        HirKind::Capture(group) => outlines(&group.sub),
        HirKind::Repetition(optional) if optional.max == Some(1) => {
            [vec![String::new()], outlines(&optional.sub)].concat()
        }
        HirKind::Repetition(_) => free(),
        HirKind::Alternation(choices) => choices.iter().flat_map(outlines).collect(),
        HirKind::Concat(parts) => parts.iter().fold(vec![String::new()], |starts, part| {
            let ends = outlines(part);
            let ends = if starts.len() * ends.len() > MAX_OUTLINES { free() } else { ends };
            let joined =
                |start: &String| Vec::from_iter(ends.iter().map(|end| [&**start, end].concat()));
            starts.iter().flat_map(joined).collect()
        }),
    };
    if all.len() > MAX_OUTLINES { free() } else { all }
}

/// A lone `.` is taken for the dot that people mean by it, and a letter in any case for the letter.
fn character(class: &Class) -> char {
    let Class::Unicode(class) = class else { return FREE };
    let mut members = class.iter().flat_map(|range| range.start()..=range.end());
    let first: Vec<_> = members.by_ref().take(MAX_CASES).collect();
    let is_any = class.iter().last().is_some_and(|range| range.end() == char::MAX);
    match (first.first(), members.next()) {
        (Some(letter), None) => letter.to_ascii_lowercase(),
        _ if is_any => '.',
        _ => FREE,
    }
}
