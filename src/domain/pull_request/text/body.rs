//! A pull request's body: the bot's block, and what people add around it.
//!
//! Evidence is not fetched to find out whether a block is up to date. So the block ends with a
//! stamp, a hash over its gist and its text, which no longer fits if either has changed.

use std::collections::BTreeSet;

use super::block::{BodyBlock, DECLINE, START_OVER};
use super::markdown::code;
use crate::domain::types::text::fingerprint;

const BEGIN: &str = "<!-- imagebump:begin -->";
const END: &str = "<!-- imagebump:end -->";
const STAMP: &str = "<!-- imagebump:text ";

/// These stand around the list of failed lookups. It is outside the block, so that it can come and
/// go while the block stays as it is.
const FAILURES: [&str; 2] = ["<!-- imagebump:failed -->", "<!-- imagebump:failed-end -->"];
/// It fits between [`MAX_BODY`] and the forges' limit.
const MAX_FAILURES: usize = 1_000;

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

    fn ticked_lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.own_part()
            .lines()
            .filter(|line| matches!(line.trim_start().get(2..5), Some("[x]" | "[X]")))
    }

    pub fn asks_to_start_over(&self) -> bool {
        self.ticked_lines().any(|line| line.contains(START_OVER))
    }

    pub fn has_decline_boxes(&self) -> bool {
        self.own_part().contains(DECLINE)
    }

    /// The hashes of the policies whose boxes are ticked.
    pub fn declined_policies(&self) -> BTreeSet<&'a str> {
        self.ticked_lines()
            .filter_map(|line| line.split_once(DECLINE)?.1.split(' ').next())
            .collect()
    }

    pub fn has_ticks_of(&self, other: &Self) -> bool {
        self.asks_to_start_over() == other.asks_to_start_over()
            && self.declined_policies() == other.declined_policies()
    }

    /// The body with these images as those whose lookup has failed.
    pub fn listing_failures(&self, images: &BTreeSet<&str>) -> String {
        let (Self { before, block, after }, [start, end]) = (self, FAILURES);
        let (above, below) = match before
            .split_once(start)
            .and_then(|(above, rest)| Some((above, rest.split_once(end)?.1)))
        {
            Some((above, below)) => (above, below.trim_start_matches(['\r', '\n'])),
            None => (*before, ""),
        };
        let mut size = 0;
        let fits = |name: &String| {
            size += name.len() + 2;
            size <= MAX_FAILURES
        };
        let mut names = Vec::from_iter(images.iter().map(|image| code(image)).take_while(fits));
        names.extend(
            (names.len() < images.len())
                .then(|| format!("and {} more", images.len() - names.len())),
        );
        let list = format!(
            "{start}\n\n> **Lookup failed** for {}. Each stays as it is here, and may have a newer version. Every pass tries again, and its log has the cause.\n\n{end}",
            names.join(", ")
        );
        match images.is_empty() || block.is_empty() {
            false if before.replace('\r', "").contains(&list) => [*before, block, after].concat(),
            false => format!("{above}{below}{list}\n\n{block}{after}"),
            true => [above, below, block, after].concat(),
        }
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
