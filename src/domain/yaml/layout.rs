//! Writes new keys and items as a file writes its own: its indentation, quotes and line endings.

use std::ops::Range;

use super::comment_edits::{Splice, newline};
use super::node::Node;
use super::parse::Parsed;
use super::quoting::needs_quotes;
use super::{Scalar, Style};
use crate::domain::types::text::without_bom;

pub struct FileLayout<'a> {
    text: &'a str,
    values: Vec<&'a Scalar>,
    /// How far a map, and the dash of a list, stand to the right of their key.
    map_indent: usize,
    list_indent: usize,
    /// How far an item stands to the right of its dash.
    item_indent: usize,
}

/// A line's indentation, and the rest of it. `None` for a blank line or a comment.
fn content(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches(' ');
    Some((line.len() - rest.len(), rest.trim_end()))
        .filter(|(_, rest)| !rest.is_empty() && !rest.starts_with('#'))
}

fn is_item(content: &str) -> bool {
    content == "-" || content.starts_with("- ")
}

impl<'a> FileLayout<'a> {
    pub fn of(text: &'a str, parsed: &'a Parsed) -> Self {
        let lines = Vec::from_iter(without_bom(text).lines().filter_map(content));
        let dash = |line: &str| line.len() - line.trim_start_matches(['-', ' ']).len();
        let below_key = |of_list: bool| {
            let mut pairs = lines
                .windows(2)
                .filter(|pair| pair[0].1.ends_with(':') && is_item(pair[1].1) == of_list);
            pairs.find_map(|pair| {
                pair[1].0.checked_sub(pair[0].0 + dash(pair[0].1)).filter(|by| of_list || *by > 0)
            })
        };
        let list_indent = below_key(true);
        Self {
            text,
            values: parsed.values.iter().map(|value| &value.slot).collect(),
            map_indent: below_key(false).or(list_indent.filter(|by| *by > 0)).unwrap_or(2),
            list_indent: list_indent.unwrap_or(0),
            item_indent: lines
                .iter()
                .find(|(_, line)| line.starts_with("- "))
                .map_or(2, |(_, line)| dash(line)),
        }
    }

    /// Adds the entries or items of `new` to a map or list, which may be the value of `key`.
    pub fn extend(&self, collection: &Node, key: Option<&Node>, new: &Node) -> Option<Vec<Splice>> {
        if collection.text().is_some() || collection.is_map() != new.is_map() {
            return None;
        }
        let start = match (collection.entries().first(), key) {
            (Some((first, _)), _) => self.opening(first.start()).unwrap_or(first.start()),
            (None, Some(key)) => self.next_token(self.after_colon(key)?),
            (None, None) => self.next_token(self.text.len() - without_bom(self.text).len()),
        };
        if !self.text[start..].starts_with(['{', '[']) {
            let column = self.column(start);
            return Some(vec![self.lines_at(
                self.block_end(start, column, collection.is_map()),
                &self.block(new, column),
            )]);
        }
        let (end, flow) = (self.flow_end(start)?, self.flow("", new));
        let gap = match self.text[..end].chars().next_back()? {
            '{' | '[' => "",
            ',' => " ",
            _ => ", ",
        };
        Some(vec![(end..end, format!("{gap}{}", &flow[1..flow.len() - 1]))])
    }

    /// Gives a value to a key of `map` that has none, or has `null`.
    pub fn fill(
        &self,
        map: &Node,
        key: &Node,
        null: Option<&Scalar>,
        new: &Node,
    ) -> Option<Vec<Splice>> {
        let colon = self.after_colon(key)?;
        let old = colon..null.map_or(colon, |slot| slot.span.end);
        if new.text().is_some() || self.opening(map.entries().first()?.0.start()).is_some() {
            return Some(vec![(old, format!(" {}", self.flow(key.text()?, new)))]);
        }
        let column = self.column(key.start())
            + if new.is_map() { self.map_indent } else { self.list_indent };
        Some(vec![
            self.lines_at(self.line_end(old.end), &self.block(new, column)),
            (old, String::new()),
        ])
    }

    /// For a file that has no value yet.
    pub fn append(&self, new: &Node) -> Vec<Splice> {
        vec![self.lines_at(self.text.len(), &self.block(new, 0))]
    }

    /// `at` is where a line starts, or the end of the file.
    fn lines_at(&self, at: usize, lines: &[String]) -> Splice {
        let (ending, before) = (newline(self.text), without_bom(&self.text[..at]));
        let lines = lines.join(ending);
        (
            at..at,
            if before.is_empty() || before.ends_with('\n') {
                lines + ending
            } else {
                ending.to_owned() + &lines
            },
        )
    }

    fn block(&self, node: &Node, column: usize) -> Vec<String> {
        let (pad, mut lines) = (" ".repeat(column), Vec::new());
        let is_inline = |node: &Node| {
            node.entries().is_empty() && node.items().is_none_or(|mut items| items.next().is_none())
        };
        for (key, value) in node.entries() {
            let name = key.text().unwrap_or_default();
            let line = format!("{pad}{}:", self.key(name));
            if is_inline(value) {
                lines.push(format!(
                    "{line} {}",
                    self.scalar(name, value).unwrap_or_else(|| self.flow(name, value))
                ));
            } else {
                lines.push(line);
                lines.extend(self.block(
                    value,
                    column + if value.is_map() { self.map_indent } else { self.list_indent },
                ));
            }
        }
        for item in node.items().into_iter().flatten() {
            let mut own = self.block(item, column + self.item_indent).into_iter();
            let first =
                own.next().or_else(|| self.scalar("", item)).unwrap_or_else(|| self.flow("", item));
            lines.push(format!("{pad}{:<1$}{2}", "-", self.item_indent, first.trim_start()));
            lines.extend(own);
        }
        lines
    }

    fn flow(&self, key: &str, node: &Node) -> String {
        if let Some(scalar) = self.scalar(key, node) {
            // Inside brackets, not every parser takes a colon for a part of the text.
            return if scalar.contains(':') && !scalar.starts_with(['"', '\'']) {
                self.quoted(&scalar, None)
            } else {
                scalar
            };
        }
        let entry = |(key, value): (&Node, &Node)| {
            let name = key.text().unwrap_or_default();
            format!("{}: {}", self.key(name), self.flow(name, value))
        };
        match node.items() {
            Some(items) => {
                format!("[{}]", Vec::from_iter(items.map(|item| self.flow("", item))).join(", "))
            }
            None => {
                format!("{{{}}}", Vec::from_iter(node.entries().into_iter().map(entry)).join(", "))
            }
        }
    }

    fn is_json(&self) -> bool {
        let inside = without_bom(self.text).trim_start().strip_prefix('{');
        inside.is_some_and(|rest| rest.trim_start().starts_with('"'))
    }

    fn key(&self, name: &str) -> String {
        if self.is_json() || needs_quotes(name) { self.quoted(name, None) } else { name.to_owned() }
    }

    /// Quoted like the last value under the same key, or else like most of the file's values.
    fn scalar(&self, key: &str, node: &Node) -> Option<String> {
        let text = node.text()?;
        let is_quoted =
            |slot: &Scalar| matches!(slot.style, Style::SingleQuoted | Style::DoubleQuoted);
        let namesake = self.values.iter().rfind(|slot| slot.key == key && !key.is_empty());
        let free = Vec::from_iter(self.values.iter().filter(|slot| !needs_quotes(&slot.value)));
        let is_usual = namesake
            .map_or(2 * free.iter().filter(|slot| is_quoted(slot)).count() > free.len(), |slot| {
                is_quoted(slot)
            });
        let quotes = node.is_string()
            && (is_usual || self.is_json() || needs_quotes(&text.replace('=', "")));
        Some(if quotes {
            self.quoted(text, namesake.map(|slot| slot.style))
        } else {
            text.to_owned()
        })
    }

    fn quoted(&self, text: &str, preferred: Option<Style>) -> String {
        let mut styles = preferred.into_iter().chain(self.values.iter().map(|slot| slot.style));
        match styles.find(|style| matches!(style, Style::SingleQuoted | Style::DoubleQuoted)) {
            Some(Style::SingleQuoted) if !text.contains(char::is_control) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            _ => serde_json::json!(text).to_string(),
        }
    }

    fn column(&self, offset: usize) -> usize {
        without_bom(self.text[..offset].rsplit('\n').next().unwrap_or_default()).chars().count()
    }

    /// Where the next line starts.
    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |length| offset + length + 1)
    }

    /// The `{` before the first key of a map, if it has one.
    fn opening(&self, first_key: usize) -> Option<usize> {
        self.text[..first_key].trim_end().strip_suffix('{').map(str::len)
    }

    fn after_colon(&self, key: &Node) -> Option<usize> {
        let (from, name) = (key.start(), key.text()?);
        let end = from + self.text[from..].find(name)? + name.len();
        Some(end + self.text[end..].find(':')? + 1)
    }

    /// Past blanks, comments, anchors, tags and the start of the document.
    fn next_token(&self, mut at: usize) -> usize {
        loop {
            at = self.text.len() - self.text[at..].trim_start().len();
            let rest = &self.text[at..];
            match rest.as_bytes() {
                [b'#', ..] => at = self.line_end(at),
                [b'&' | b'!', ..] | [b'-', b'-', b'-', ..] => {
                    at += rest.find(char::is_whitespace).unwrap_or(rest.len())
                }
                _ => return at,
            }
        }
    }

    /// The end of the last line of the block that starts at `start`. Comments that are set in less
    /// than its values belong to what follows.
    fn block_end(&self, start: usize, column: usize, is_map: bool) -> usize {
        let (mut at, mut end) = (self.line_end(start), self.line_end(start));
        for line in self.text[at..].split_inclusive('\n') {
            at += line.len();
            match content(line) {
                Some((own, rest))
                    if own < column || (own == column && !is_map && !is_item(rest)) =>
                {
                    break;
                }
                Some((0, rest)) if rest.starts_with("---") || rest == "..." => break,
                None if line.trim().is_empty()
                    || line.len() - line.trim_start().len() <= column => {}
                _ => end = at,
            }
        }
        end
    }

    /// The end of the last token inside the brackets that open at `start`.
    fn flow_end(&self, start: usize) -> Option<usize> {
        let first = self.values.partition_point(|slot| slot.span.start < start);
        let mut spans = self.values[first..].iter().map(|slot| &slot.span).peekable();
        let (mut depth, mut at, mut end) = (0_usize, start, start);
        loop {
            let value = spans.next_if(|span| span.start <= at);
            let (token, next) = (self.text[at..].chars().next()?, self.line_end(at));
            match (value, token) {
                (Some(Range { end: past, .. }), _) => at = at.max(*past),
                (_, '#') if self.text[..at].ends_with(char::is_whitespace) => {
                    at = next;
                    continue;
                }
                (_, ']' | '}') if depth == 1 => return Some(end),
                _ => {
                    depth = (depth + usize::from("[{".contains(token)))
                        .checked_sub(usize::from("]}".contains(token)))?;
                    at += token.len_utf8();
                }
            }
            end = if token.is_whitespace() { end } else { at };
        }
    }
}
