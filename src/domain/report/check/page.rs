//! A file's lines and documents, and which lines may be shown.
//!
//! It goes by the text alone, because the file need not parse.

use std::sync::LazyLock;

use crate::domain::types::diagnostic::Code;
use crate::domain::types::text::{printable, regex, shorten, without_bom};
use crate::domain::yaml::Lines;
use regex::Regex;

const LONGEST_LINE: usize = 160;

pub struct SourceLines<'a> {
    lines: Vec<&'a str>,
    /// The line of each `---`.
    separators: Vec<usize>,
    /// The documents that hold a Secret, in order.
    secrets: Vec<usize>,
    is_settings: bool,
}

impl<'a> SourceLines<'a> {
    pub fn new(file: &str, text: &'a str) -> Self {
        static SECRET: LazyLock<Regex> = LazyLock::new(|| {
            regex(r#"kind["']?[ \t]*:?[ \t\r\n]*["']?Secret(?-u:\b)|stringData|secretGenerator"#)
        });
        let text = without_bom(text);
        let lines: Vec<_> = text.lines().collect();
        let is_separator = |line: &str| {
            line.strip_prefix("---").is_some_and(|s| s.is_empty() || s.starts_with([' ', '\t']))
        };
        let separators = (1..).zip(&lines).filter(|(_, line)| is_separator(line));
        let mut page = Self {
            separators: separators.map(|(number, _)| number).collect(),
            lines,
            secrets: Vec::new(),
            is_settings: file
                .rsplit(':')
                .next()
                .is_some_and(crate::domain::settings::has_settings_name),
        };
        let numbers = Lines::of(text.as_bytes());
        page.secrets =
            SECRET.find_iter(text).map(|found| page.document(numbers.at(found.start()))).collect();
        page
    }

    /// A number that the lines of one document share.
    pub fn document(&self, line: usize) -> usize {
        self.separators.partition_point(|&separator| separator <= line)
    }

    /// The line that a diagnostic is about, fit for a terminal. `None` if it is blank, missing, or
    /// might hold a secret.
    pub fn quote(&self, line: usize, code: Code) -> Option<String> {
        let is_secret = match code {
            // Where the syntax is broken, documents cannot be told apart.
            Code::InvalidYaml => !self.secrets.is_empty(),
            _ => self.secrets.binary_search(&self.document(line)).is_ok(),
        };
        let text = self.lines.get(line.checked_sub(1)?)?.trim_end();
        (!is_secret && !self.is_settings && !text.is_empty())
            .then(|| printable(&shorten(text, LONGEST_LINE)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_and_missing_lines_are_not_quoted() {
        let quote = |file, line| SourceLines::new(file, "a: 1\n\n").quote(line, Code::UnknownField);
        assert_eq!(quote("a.yaml", 1).as_deref(), Some("a: 1"));
        assert_eq!([0, 2, 3].map(|line| quote("a.yaml", line)), [None, None, None]);
        assert_eq!(
            [".github/Imagebump.yml", "fleet:.imagebump.yaml"].map(|file| quote(file, 1)),
            [None, None]
        );
    }
}
