//! A pull request's body: the bot's block, and what people add around it.
//!
//! Evidence is not fetched to find out whether a block is up to date. So the block ends with a
//! stamp, a hash over its gist and its text, which no longer fits if either has changed.

use super::block::{BodyBlock, START_OVER};
use crate::domain::types::text::fingerprint;

const BEGIN: &str = "<!-- imagebump:begin -->";
const END: &str = "<!-- imagebump:end -->";
const STAMP: &str = "<!-- imagebump:text ";

/// Under GitHub's 65,536 characters, the lowest limit among the forges.
const MAX_BODY: usize = 64_000;

pub struct Body<'a> {
    before: &'a str,
    block: &'a str,
    after: &'a str,
}

/// CRLF and blanks at the ends of lines, which browsers and forges add or drop, play no part.
fn stamp(gist: &str, text: &str) -> String {
    let lines = text.trim().lines().map(str::trim_end);
    format!("{STAMP}{} -->", fingerprint([gist].into_iter().chain(lines), 16))
}

impl<'a> Body<'a> {
    pub fn of(text: &'a str) -> Self {
        let end = text.rfind(END);
        match end.and_then(|end| Some((text[..end].rfind(BEGIN)?, end + END.len()))) {
            Some((begin, end)) => {
                Self { before: &text[..begin], block: &text[begin..end], after: &text[end..] }
            }
            None => Self { before: text, block: "", after: "" },
        }
    }

    /// The block, or the whole body if its markers are damaged.
    pub fn own_part(&self) -> &'a str {
        if self.block.is_empty() { self.before } else { self.block }
    }

    pub fn asks_to_start_over(&self) -> bool {
        let ticked = |line: &str| {
            ["[x]", "[X]"].iter().any(|tick| line.trim_start().get(2..5) == Some(tick))
        };
        self.own_part().lines().any(|line| line.contains(START_OVER) && ticked(line))
    }

    /// The block's text, its stamp and its record.
    fn parts(&self) -> Option<[&'a str; 3]> {
        let inside = self.block.strip_prefix(BEGIN)?.strip_suffix(END)?;
        let (text, rest) = inside.split_at(inside.rfind(STAMP)?);
        let (stamp, record) = rest.split_once('\n')?;
        Some([text, stamp, record].map(str::trim))
    }

    /// Whether the two blocks differ in nothing but their records.
    pub fn reads_as(&self, other: &Self) -> bool {
        let both = self.parts().zip(other.parts());
        both.is_some_and(|(left, right)| left[..2] == right[..2])
    }

    /// The body with `block` in place of the one it has, or `None` if that would change nothing but
    /// evidence. If only the record changes, the text stays.
    pub fn with(&self, block: &BodyBlock<'_>) -> Option<String> {
        let Self { before, after, .. } = self;
        let limit = MAX_BODY.saturating_sub(before.chars().count() + after.chars().count());
        let gist = block.gist();
        let text = match self.parts().filter(|[text, noted, _]| *noted == stamp(&gist, text)) {
            Some([.., record]) if record == block.record => return None,
            Some([text, ..]) if text.len() + block.record.len() < limit => text.to_owned(),
            _ => block.text(limit),
        };
        let gap = if self.block.is_empty() && !before.is_empty() { "\n\n" } else { "" };
        let (stamp, record) = (stamp(&gist, &text), &block.record);
        Some(format!("{before}{gap}{BEGIN}\n\n{text}\n\n{stamp}\n{record}\n{END}{after}"))
    }
}
