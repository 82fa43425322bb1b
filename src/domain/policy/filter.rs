//! `filterTags`: which tags count, and what part of each gets ordered.

use std::ops::Range;

use crate::go::regexp::{Pattern, group_number, reference};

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
        Some(self.pattern.expand(&self.pattern.captures(tag)?, &self.extract).concat())
    }

    /// The first reference in `extract` that names no group: its name and its span, `$` included.
    /// `tag` is one that matches.
    pub(super) fn stray_reference(&self, tag: &str) -> Option<(&str, Range<usize>)> {
        let groups = self.pattern.captures(tag)?.len();
        let mut rest = self.extract.as_str();
        while let Some((_, after)) = rest.split_once('$') {
            let Some((name, following)) = reference(after) else {
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let exists = match group_number(name) {
                Some(number) => number < groups,
                None => self.pattern.groups_named(name).next().is_some(),
            };
            if !exists {
                let end = self.extract.len();
                return Some((name, end - after.len() - 1..end - following.len()));
            }
            rest = following;
        }
        None
    }

    /// What a reference can call the pattern's groups: names, then numbers. `tag` is one that matches.
    pub(super) fn group_names(&self, tag: &str) -> Vec<String> {
        let source = self.pattern.to_string();
        let bracketed = source.split('<').filter_map(|part| Some(part.split_once('>')?.0));
        let names = bracketed.filter(|name| self.pattern.groups_named(name).next().is_some());
        let numbers = 1..self.pattern.captures(tag).map_or(0, |captures| captures.len());
        names.map(str::to_owned).chain(numbers.map(|number| number.to_string())).collect()
    }
}
