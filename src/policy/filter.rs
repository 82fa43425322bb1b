//! `filterTags`: which tags count, and what part of each gets ordered.

use regex::Captures;

use super::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub pattern: Pattern,
    /// A template in Go's syntax. Empty keeps the whole tag.
    pub extract: String,
}

impl Filter {
    /// The value to order, or `None` if the tag does not match.
    pub fn apply(&self, tag: &str) -> Option<String> {
        if self.extract.is_empty() {
            return self.pattern.is_match(tag).then(|| tag.to_owned());
        }
        let captures = self.pattern.captures(tag)?;
        let (mut value, mut rest) = (String::new(), self.extract.as_str());
        while let Some((literal, after)) = rest.split_once('$') {
            value += literal;
            rest = match reference(after) {
                Some((name, after)) => {
                    value += self.group(&captures, name).unwrap_or_default();
                    after
                }
                None => {
                    value.push('$');
                    after.strip_prefix('$').unwrap_or(after)
                }
            };
        }
        Some(value + rest)
    }

    fn group<'t>(&self, captures: &Captures<'t>, name: &str) -> Option<&'t str> {
        let is_number = name.len() < 10 && (name == "0" || !name.starts_with('0'));
        let found = match name.parse() {
            Ok(number) if is_number => captures.get(number),
            _ => self.pattern.groups_named(name).find_map(|number| captures.get(number)),
        };
        found.map(|group| group.as_str())
    }
}

/// Splits `name…` or `{name}…` into the name and the rest.
fn reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let text = braced.unwrap_or(text);
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
