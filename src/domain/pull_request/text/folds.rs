//! What stands under the table: each bump's source and notes, and its policy, digest and platforms.

use std::collections::BTreeSet;

use super::headline::defused;
use super::markdown::code;
use super::tables::{absence, image};
use crate::domain::policy::BumpKind;
use crate::domain::pull_request::evidence::{
    Evidence, ImageBump, ImageFacts, ImageOrigin, Notes, OriginBasis,
};
use crate::domain::types::text::count;

const MAX_LINES_IN_RELEASE: usize = 40;
const MAX_PLATFORMS: usize = 20;
const SHORT_COMMIT: usize = 7;

/// The sections that fit in `room` bytes. Notes are the first to be left out.
pub fn folds(
    bumps: &[ImageBump<'_>],
    evidence: Option<&Evidence>,
    room: &mut usize,
) -> Vec<String> {
    let facts = |bump: &ImageBump<'_>| evidence.and_then(|all| all.of(bump));
    let mut fits =
        |text: &String| room.checked_sub(text.len() + 2).map(|left| *room = left).is_some();
    let item = |bump| particulars(bump, facts(bump), absence(bump, evidence));
    let mut items: Vec<_> = bumps.iter().map(item).collect();
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
    let total = items.len();
    items.retain(&mut fits);
    if items.len() < total {
        items.push(format!("- …and {} more that do not fit here.", total - items.len()));
    }
    let origins = bumps.iter().filter_map(|bump| Some((bump, facts(bump)?.origin.as_ref()?)));
    let headed = origins.map(|(bump, origin)| (heading(bump, origin), bump, origin));
    let headed: Vec<_> =
        headed.filter(|(text, ..)| seen.insert(text.clone()) && fits(text)).collect();
    let mut sections = vec![fold("Policies, digests and platforms", &items.join("\n"))];
    for (heading, bump, origin) in headed {
        sections.push(heading);
        sections
            .extend(origin.notes.as_ref().map(|found| notes(found, bump.kind)).filter(&mut fits));
    }
    sections
}

/// What a publisher wrote.
pub fn quoted(text: &str) -> String {
    code(&defused(text))
}

pub fn fold(summary: &str, content: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{content}\n\n</details>")
}

fn particulars(bump: &ImageBump<'_>, facts: Option<&ImageFacts>, absence: &str) -> String {
    let mut policy = code(bump.policy);
    if let Some(selector) = bump.bound.map(|bound| &bound.policy) {
        policy += &format!(", by {}", code(&selector.rule.to_string()));
        let filter = selector.filter.as_ref().map(|filter| code(&filter.pattern.to_string()));
        policy.extend(filter.map(|pattern| format!(" among tags that match {pattern}")));
    }
    let digest = match (bump.new.digest, facts) {
        (Some(pinned), _) => format!("{}, pinned", code(pinned)),
        (None, Some(facts)) => code(&facts.digest),
        (None, None) => absence.to_owned(),
    };
    let platforms = match facts.map(|facts| &facts.platforms[..]) {
        None => absence.to_owned(),
        Some([]) => "none named".to_owned(),
        Some(all) => {
            let mut names: Vec<_> =
                all.iter().take(MAX_PLATFORMS).map(|name| quoted(name)).collect();
            let more = all.len() - names.len();
            names.extend((more > 0).then(|| format!("and {more} more")));
            names.join(", ")
        }
    };
    let tag = bump.tag().map(|tag| format!(" {}", code(tag))).unwrap_or_default();
    let image = image(bump);
    format!(
        "- {image}{tag}\n  - Policy: {policy}\n  - Digest: {digest}\n  - Platforms: {platforms}"
    )
}

/// The link's text shows where it leads, since a label may have chosen that.
fn heading(
    bump: &ImageBump<'_>,
    ImageOrigin { name, basis, comparison, .. }: &ImageOrigin,
) -> String {
    let short = |revision: &str| match revision.contains('.') {
        true => revision.to_owned(),
        false => revision.chars().take(SHORT_COMMIT).collect(),
    };
    let source = match comparison {
        Some(([from, to], url)) => {
            format!("[{} {}]({url})", code(name), code(&format!("{}...{}", short(from), short(to))))
        }
        None => code(name),
    };
    let what = if bump.kind == BumpKind::Downgrade { "Undone" } else { "Changes" };
    let basis = match basis {
        OriginBasis::Labels => "its labels",
        OriginBasis::Certificates => "the two certificates",
        OriginBasis::CertificateAndLabel => "its certificate and the old image's label",
        OriginBasis::Certificate => "its certificate",
    };
    format!("**{what}** in {}, by {basis}: {source}", image(bump))
}

fn notes(notes: &Notes, kind: BumpKind) -> String {
    let item = |line: &str| format!("- {}\n", quoted(line));
    let more = |n: usize, noun: &str| match n {
        0 => String::new(),
        n => format!("- …and {}\n", count(n, &format!("more {noun}"))),
    };
    let (summary, content) = match notes {
        Notes::Commits(commits) => {
            let items: String = commits.subjects.iter().map(|subject| item(subject)).collect();
            let rest = commits.total.saturating_sub(commits.subjects.len());
            (count(commits.total, "commit"), items + &more(rest, "commit"))
        }
        Notes::Releases { shown, total } => {
            let mut content = String::new();
            for release in shown {
                let lines: Vec<_> = release.text.lines().filter_map(without_markup).collect();
                content += &format!("**{}**\n\n", quoted(&release.tag));
                content.extend(lines.iter().take(MAX_LINES_IN_RELEASE).map(|line| item(line)));
                content += &more(lines.len().saturating_sub(MAX_LINES_IN_RELEASE), "line");
                content.push('\n');
            }
            content += &more(total.saturating_sub(shown.len()), "release");
            (format!("Notes of {}", count(*total, "release")), content)
        }
    };
    let undone = if kind == BumpKind::Downgrade { ", undone" } else { "" };
    fold(&format!("{summary}{undone}"), content.trim_end())
}

/// A line of Markdown without its bullet or heading mark, unless it has no words.
fn without_markup(line: &str) -> Option<&str> {
    let is_mark = |word: &str| word.chars().all(|c| "#-*+>".contains(c));
    let line = line.trim();
    let words =
        line.split_once(' ').filter(|(first, _)| is_mark(first)).map_or(line, |both| both.1);
    words.contains(char::is_alphanumeric).then_some(words.trim_start())
}
