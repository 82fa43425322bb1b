//! Makes a pull request's title of a message's first line. A zero-width space breaks up what a
//! forge would act on, so the line reads the same.

use std::sync::LazyLock;

use crate::domain::types::text::{printable, regex};
use regex::Regex;

/// Under every forge's limit, with room for a draft prefix.
pub const MAX_TITLE: usize = 200;

/// The space goes between the two groups of each.
static ACTIVE: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        // A mention, but not `image@sha256:…` or an address.
        r"((?:^|[^A-Za-z0-9])@)(\b)",
        // An issue, a merge request or an epic.
        r"([#!&]|(?i)(?-u:\b)g[hl]-|\[(?:issue|work_item|epic):)([0-9])",
        r"(/(?:issues|pulls?|merge_requests|work_items|epics|discussions)/)([0-9])",
        // A quick action.
        r"^(/)([A-Za-z])",
        // A draft.
        r"(?i)^([\[(]?d)(raft\s*(?:[\]):]|- |$))",
        r"(?i)^([\[(]?w)(ip\s*(?:[\]):]|- |$))",
    ]
    .map(regex)
});

/// `None` if the message is blank, or its first line too long.
pub fn headline(message: &str) -> Option<String> {
    let line = message.lines().map(str::trim).find(|line| !line.is_empty())?;
    let title = defused(line);
    (title.chars().count() <= MAX_TITLE).then_some(title)
}

/// Also for quoted text: a squash can put a body into a commit message, where spans are no shelter.
pub fn defused(line: &str) -> String {
    let mut line = printable(&line.replace('\t', " "));
    for active in ACTIVE.iter() {
        line = active.replace_all(&line, "${1}\u{200b}${2}").into_owned();
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_stays_as_it_is() {
        for title in [
            "chore(deps)!: bump web to 1.2.3 [skip ci]",
            "[prod-eu] OPS-42: a.io/web:1@sha256:ab12 -> podinfo@6.5.4",
            "Drafting C# & wiping high-5 for ops@example.com, see https://example.com/1",
        ] {
            assert_eq!(headline(&format!("\n \r\n  {title} \r\nmore")).as_deref(), Some(title));
        }
    }

    #[test]
    fn what_a_forge_would_act_on_is_broken_up() {
        for marked in [
            "@·all, (@·acme/team) _@·a_ @·b @·c",
            "Fixes #·1, o/r#·2, !·3, &·4 and GH-·5",
            "Closes https://forge.test/o/r/-/issues/·7",
            "/·merge",
            "D·raft: web",
            "[w·ip] web",
            "(D·RAFT) web",
        ] {
            assert_eq!(headline(&marked.replace('·', "")), Some(marked.replace('·', "\u{200b}")));
        }
        assert_eq!(headline("a\0\tb\r/close").as_deref(), Some(r"a\u{0} b\r/close"));
    }

    #[test]
    fn a_line_that_does_not_fit_is_no_title() {
        assert!(headline(&"é".repeat(MAX_TITLE)).is_some());
        assert_eq!(headline(&"é".repeat(MAX_TITLE + 1)), None);
    }
}
