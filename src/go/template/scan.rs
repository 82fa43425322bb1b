//! Goes through a template by Go's rules before gotmpl parses it.
//!
//! gotmpl accepts a missing or stray `end` and any escape in a string, recurses without limit on
//! `else if`, and trims more than Go does. So those are settled here.

use std::sync::LazyLock;

use super::budget::{MAX_DEPTH, MAX_SOURCE, too_deep};
use super::fault::{TemplateFault, TemplateResult};
use regex::Regex;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// Text in quotes, with only the escapes that Go has.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and tests use it")]
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x)^(?: `[^`]*` | '(?:[^'\\\n] | \\[^\n][0-9a-fA-F]*)' | "(?: [^"\\\n] | \\(?:
            [abfnrtv\\"] | [0-3][0-7]{2} | x[[:xdigit:]]{2} | u[[:xdigit:]]{4} | U[[:xdigit:]]{8}
        ))*" )"#,
    )
    .expect("a built-in pattern is valid")
});

struct Block<'a> {
    keyword: &'a str,
    line: usize,
    /// Each `else if` nests one deeper.
    depth: usize,
    has_else: bool,
}

/// The same template without trim markers. Trimmed space moves into its action, so that every
/// line keeps its number.
pub fn prepare(source: &str) -> TemplateResult<String> {
    if source.len() > MAX_SOURCE {
        return Err(TemplateFault::limit(format!("it is longer than {} KiB", MAX_SOURCE >> 10)));
    }
    let (mut prepared, mut blocks) = (String::new(), Vec::new());
    let (mut rest, mut line) = (source, 1);
    while let Some((text, action)) = rest.split_once("{{") {
        line += text.matches('\n').count();
        let marked = action.strip_prefix('-').and_then(|action| action.strip_prefix(SPACE));
        let kept = if marked.is_some() { text.trim_end_matches(SPACE) } else { text };
        let start = marked.map_or(0, |_| 2);
        let end = start + length(&action[start..]).map_err(|fault| fault.on(line))?;
        let (inside, after) = (&action[start.min(1)..end], &action[end + 2..]);
        let trimmed = inside.strip_suffix('-').filter(|inside| inside.ends_with(SPACE));
        rest = if trimmed.is_some() { after.trim_start_matches(SPACE) } else { after };
        let (inside, gap) = (trimmed.unwrap_or(inside), &after[..after.len() - rest.len()]);
        nest(&mut blocks, inside, line).map_err(|fault| fault.on(line))?;
        // A brace must not run into the delimiter.
        match kept.strip_suffix('{') {
            Some(kept) => prepared.extend([kept, r#"{{"{"}}"#]),
            None => prepared += kept,
        }
        prepared.extend(["{{", &text[kept.len()..], inside, gap, "}}"]);
        line += inside.matches('\n').count() + gap.matches('\n').count();
    }
    match blocks.pop() {
        Some(Block { keyword, line, .. }) => {
            Err(TemplateFault::parse(format!("`{keyword}` has no `end`"))
                .remedy("close it with `{{ end }}`")
                .on(line))
        }
        None => Ok(prepared + rest),
    }
}

/// Of an action, up to its closing braces.
fn length(action: &str) -> TemplateResult<usize> {
    let bad_comment = || {
        TemplateFault::parse("a comment must fill its action")
            .remedy("write `{{/* … */}}` or `{{- /* … */ -}}`")
    };
    if let Some(comment) = action.strip_prefix("/*") {
        let (_, after) = comment.split_once("*/").ok_or_else(bad_comment)?;
        let rest = after.strip_prefix(SPACE).and_then(|s| s.strip_prefix('-')).unwrap_or(after);
        return rest.starts_with("}}").then(|| action.len() - rest.len()).ok_or_else(bad_comment);
    }
    let mut rest = action;
    while !rest.starts_with("}}") {
        let taken = match rest.chars().next() {
            None => {
                return Err(
                    TemplateFault::parse("an action is not closed").remedy("end it with `}}`")
                );
            }
            Some('/') if rest.starts_with("/*") => return Err(bad_comment()),
            Some('"' | '\'' | '`') => {
                QUOTED.find(rest).map(|found| found.end()).ok_or_else(|| {
                    TemplateFault::parse(
                        "a string is not closed, or has an escape that Go does not know",
                    )
                    .remedy("close it, and double each backslash or use backquotes")
                })?
            }
            Some(other) => other.len_utf8(),
        };
        rest = &rest[taken..];
    }
    Ok(action.len() - rest.len())
}

fn nest<'a>(blocks: &mut Vec<Block<'a>>, action: &'a str, line: usize) -> TemplateResult<()> {
    let (keyword, rest) = first_word(action);
    let stray = || {
        TemplateFault::parse(format!("this `{keyword}` belongs to no block"))
            .remedy("remove it, or add the `if`, `range` or `with` that it is for")
    };
    match keyword {
        "define" if !blocks.is_empty() => {
            return Err(TemplateFault::parse("`define` is inside a block")
                .remedy("move it to the top level"));
        }
        "if" | "range" | "with" | "define" | "block" => {
            let depth = blocks.last().map_or(0, |outer| outer.depth) + 1;
            blocks.push(Block { keyword, line, depth, has_else: false });
        }
        "else" => {
            let is_open = |block: &&mut Block<'_>| {
                !block.has_else && matches!(block.keyword, "if" | "range" | "with")
            };
            let block = blocks.last_mut().filter(is_open).ok_or_else(stray)?;
            match first_word(rest).0 {
                "" => block.has_else = true,
                next if next == block.keyword && next != "range" => block.depth += 1,
                next => {
                    let cause = format!("`else {next}` cannot follow `{}`", block.keyword);
                    return Err(TemplateFault::parse(cause));
                }
            }
        }
        "end" => _ = blocks.pop().ok_or_else(stray)?,
        _ => {}
    }
    if blocks.last().is_some_and(|block| block.depth >= MAX_DEPTH) {
        Err(too_deep())
    } else {
        Ok(())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}
