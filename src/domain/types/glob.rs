//! Patterns for names and paths in the settings.

use std::collections::BTreeSet;

use regex::Regex;

use super::diagnostic::Problem;

/// `*` and `?` stay within one part of a path, and `**` is any number of parts. What lies below a
/// match matches too.
#[derive(Clone, Debug)]
pub struct Glob {
    pub written: String,
    regex: Regex,
}

impl Glob {
    pub fn new(pattern: &str, written: &str) -> Result<Self, String> {
        let part = |part: &str| match part {
            "**" => "(?:[^/]+/)*".to_owned(),
            _ => regex::escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/",
        };
        let parts: String = pattern.split('/').map(part).collect();
        let regex = Regex::new(&format!("^{parts}"));
        let regex = regex.map_err(|_| "a pattern is too long".to_owned())?;
        Ok(Self { written: written.to_owned(), regex })
    }

    /// What is wrong if it is one policy's name without a namespace, and several have that name.
    pub fn ambiguity<'a>(
        &self,
        key: &str,
        policies: impl Iterator<Item = &'a str>,
    ) -> Option<Problem> {
        let is_bare = !self.written.contains(['/', ':', '*', '?']);
        let fitting: BTreeSet<_> = policies.filter(|name| is_bare && self.matches(name)).collect();
        let (first, last) = fitting.first().zip(fitting.last()).filter(|_| fitting.len() > 1)?;
        Some(Problem::new(
            format!(
                "`{}` in `{key}` is ambiguous, so all that it fits stay: `{first}` and `{last}`",
                self.written
            ),
            format!("add the namespace, or write `*/{}` for all", self.written),
        ))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.regex.is_match(&format!("{path}/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// globset cannot do this: its `?` is one byte.
    #[test]
    fn a_question_mark_is_one_character_and_brackets_are_text() {
        let matches = |pattern, path| Glob::new(pattern, pattern).unwrap().matches(path);
        assert!(matches("k?ln/[a]{b}", "köln/[a]{b}/app.yaml"));
        assert!(!matches("k??ln", "köln") && !matches("k?ln", "k/ln"));
    }
}
