//! The tables of a pull request's body.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::markdown::{code, row};
use crate::domain::plan::HeldBump;
use crate::domain::policy::{BumpKind, Parts};
use crate::domain::pull_request::evidence::{BumpEnd, Evidence, ImageBump, ImageFacts};
use crate::domain::types::forge::FileUrls;
use crate::domain::types::text::count;

const MAX_LINKS_IN_ROW: usize = 5;
const MAX_FILES_IN_ROW: usize = 100;
/// `sha256:` and twelve digits.
const SHORT_DIGEST: usize = 19;

/// What a body shows besides the bumps. It may change without the body being written again.
#[derive(Clone, Copy)]
pub struct BodyContext<'a> {
    pub web: Option<&'a FileUrls>,
    /// The base's, in which the lines are counted.
    pub commit: &'a str,
    /// `None` if none was looked for.
    pub evidence: Option<&'a Evidence>,
    /// Why values of the automation stay whatever their policies choose.
    pub left_alone: &'a BTreeSet<String>,
}

/// With ages and lines. Links are given up before rows are, from the last row on.
pub fn offers(
    bumps: &[ImageBump<'_>],
    is_unchecked: impl Fn(&ImageBump<'_>) -> bool,
    context: Option<BodyContext<'_>>,
    room: &mut usize,
) -> String {
    let evidence = context.and_then(|context| context.evidence);
    let rows = |context: Option<BodyContext<'_>>| -> Vec<_> {
        let line = |bump: &ImageBump<'_>| {
            let mark = if is_unchecked(bump) { ", **unchecked**" } else { "" };
            let age = evidence.map(|all| all.of(bump).and_then(|facts| age(facts, all.now)));
            let [image, old, new, kind] = cells(bump);
            let mut cells = vec![image, old, new, kind + mark];
            cells.extend(age.map(|age| age.unwrap_or_else(|| absence(bump, evidence).to_owned())));
            cells.push(lines(bump, context));
            row(&cells)
        };
        bumps.iter().map(line).collect()
    };
    let mut all = rows(context.map(|context| BodyContext { web: None, ..context }));
    let mut spare = room.saturating_sub(all.iter().map(String::len).sum());
    for (plain, linked) in all.iter_mut().zip(rows(context)) {
        let Some(left) = (spare.saturating_add(plain.len())).checked_sub(linked.len()) else {
            break;
        };
        (spare, *plain) = (left, linked);
    }
    let mut headings = vec!["Image", "Old", "New", "Change", "Age", "Lines"];
    headings.retain(|heading| *heading != "Age" || evidence.is_some());
    table(&headings, &all, room)
}

/// What stands for a fact that the evidence lacks.
pub fn absence(bump: &ImageBump<'_>, evidence: Option<&Evidence>) -> &'static str {
    if evidence.is_some_and(|all| all.skips(bump)) { "not fetched" } else { "unknown" }
}

/// Bumps that are not on the branch.
pub fn others(bumps: &[ImageBump<'_>], room: &mut usize) -> String {
    let rows: Vec<_> = bumps.iter().map(|bump| row(&cells(bump))).collect();
    table(&["Image", "Old", "New", "Change"], &rows, room)
}

pub fn held(
    bumps: &[ImageBump<'_>],
    pull: impl Fn(&ImageBump<'_>) -> Option<String>,
    room: &mut usize,
) -> String {
    let line = |bump| row(&[&cells(bump)[..], &[pull(bump).unwrap_or_default()]].concat());
    let rows: Vec<_> = bumps.iter().map(line).collect();
    table(&["Image", "Old", "New", "Change", "Decided in"], &rows, room)
}

pub fn gated(waiting: &[HeldBump<'_>], room: &mut usize) -> String {
    let line = |HeldBump { target, policy, wanted, reason, remedy }: &HeldBump<'_>| {
        let [old, new] = [target.value.text(), *wanted].map(|value| Parts::of(target.part, value));
        let has_tagged_peer = || {
            let is_tagged =
                |bump: &HeldBump<'_>| Parts::of(bump.target.part, bump.wanted).tag.is_some();
            waiting
                .iter()
                .any(|bump| bump.target.policy_name == target.policy_name && is_tagged(bump))
        };
        let ends = [old, new].map(|Parts { name, tag, digest, .. }| BumpEnd {
            name: name.filter(|_| old.name != new.name),
            tag,
            digest,
        });
        let [from, to] = both(ends);
        let remedy = remedy.map(|remedy| format!("; {}", sentence(remedy))).unwrap_or_default();
        (new.tag.is_some() || !has_tagged_peer())
            .then(|| row(&[code(&policy.image_as_written), from, to, sentence(reason) + &remedy]))
    };
    let rows: BTreeSet<_> = waiting.iter().filter_map(line).collect();
    table(&["Image", "Old", "Wanted", "Why not yet"], &Vec::from_iter(rows), room)
}

/// The bot's own words, with foreign ones between backticks. If anything else in it could be
/// active, all of it goes into one span.
pub fn sentence(text: &str) -> String {
    let is_plain = |words: &str| {
        words.chars().all(|c| c.is_ascii_alphanumeric() || " .,:;'()/-+".contains(c))
            && !words.contains("//")
    };
    let parts: Vec<_> = text.split('`').collect();
    if parts.len() % 2 == 0 || !parts.iter().step_by(2).all(|words| is_plain(words)) {
        return code(&text.replace('`', ""));
    }
    let shown = |(index, part): (usize, &&str)| match index % 2 {
        0 => (*part).to_owned(),
        _ => code(part),
    };
    // Two spans that touch would run together.
    let is_apart = parts.iter().step_by(2).skip(1).rev().skip(1).all(|words| !words.is_empty());
    if is_apart { parts.iter().enumerate().map(shown).collect() } else { code(text) }
}

pub fn image(bump: &ImageBump<'_>) -> String {
    bump.bound
        .map_or_else(|| format!("of {}", code(bump.policy)), |bound| code(&bound.image_as_written))
}

fn cells(bump: &ImageBump<'_>) -> [String; 4] {
    let [old, new] = both([bump.old, bump.new]);
    let kind = match bump.kind {
        BumpKind::Downgrade => "**downgrade**".to_owned(),
        kind => kind.to_string(),
    };
    [image(bump), old, new, kind]
}

/// A digest is shown only where nothing else differs.
fn both([old, new]: [BumpEnd<'_>; 2]) -> [String; 2] {
    let shows_digest = old.tag == new.tag;
    [old, new].map(|BumpEnd { name, tag, digest }| {
        let digest =
            digest.filter(|_| shows_digest).map(|all| all.get(..SHORT_DIGEST).unwrap_or(all));
        code(&Parts { name, tag, digest, ..Parts::default() }.to_string())
    })
}

/// With its date, since the body is not written again as it grows.
fn age(facts: &ImageFacts, now: Timestamp) -> Option<String> {
    let (time, verb) =
        facts.pushed.map(|time| (time, "pushed")).or(facts.built.map(|time| (time, "built")))?;
    Some(format!("{}<br><sub>{verb} {}</sub>", span(time, now), time.strftime("%Y-%m-%d")))
}

/// The time between, in whole hours or days.
pub fn span(start: Timestamp, end: Timestamp) -> String {
    match usize::try_from(end.duration_since(start).as_hours()) {
        Err(_) => "in the future".to_owned(),
        Ok(0) => "under an hour".to_owned(),
        Ok(hours @ ..48) => count(hours, "hour"),
        Ok(hours) => count(hours / 24, "day"),
    }
}

fn lines(bump: &ImageBump<'_>, context: Option<BodyContext<'_>>) -> String {
    let places = bump.changes.iter().map(|change| &change.target.location);
    let mut names: Vec<_> = match context {
        None => places.map(|location| code(&location.file)).collect(),
        Some(BodyContext { web, commit, .. }) => {
            let name = |(index, location): (usize, &crate::domain::types::diagnostic::Location)| {
                let name = code(&format!("{}:{}", location.file, location.line));
                match web.filter(|_| index < MAX_LINKS_IN_ROW) {
                    Some(web) => {
                        format!("[{name}]({})", web.line(commit, &location.file, location.line))
                    }
                    None => name,
                }
            };
            places.enumerate().take(MAX_FILES_IN_ROW).map(name).collect()
        }
    };
    let more = bump.changes.len() - names.len();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(", ")
}

/// As many rows as fit in `room` bytes.
fn table(headings: &[&str], rows: &[String], room: &mut usize) -> String {
    let mut table = format!("| {} |\n|{}\n", headings.join(" | "), "---|".repeat(headings.len()));
    for (shown, line) in rows.iter().enumerate() {
        let Some(left) = room.checked_sub(line.len()) else {
            return format!("{table}\n…and {} more that do not fit here.", rows.len() - shown);
        };
        *room = left;
        table += line;
    }
    table.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_reads_as_a_sentence_unless_that_could_be_active() {
        let usual = "`1.2.0` lacks linux/arm64, which `@all #1` has (until 2026-01-02 10:00 UTC)";
        assert_eq!(sentence(usual), usual);
        assert_eq!(sentence("`a` @all `b`"), "`a @all b`");
        assert_eq!(sentence("see https://h.test/issues/1`"), "`see https://h.test/issues/1`");
        assert_eq!(sentence("`a``@all`"), "``` `a``@all` ```");
    }
}
