//! What a body says of each new image: who vouches for it, how long it has waited, and what has
//! changed in how it runs.

use std::collections::BTreeSet;

use super::chart;
use super::folds::quoted;
use super::markdown::code;
use super::tables::{image, sentence, span};
use crate::domain::gates::signature::{Certified, StatementKind, VerifiedBy};
use crate::domain::gates::{Soaked, shown};
use crate::domain::pull_request::evidence::runtime::{RuntimeChange, is_root};
use crate::domain::pull_request::evidence::{Evidence, ImageBump};
use crate::domain::types::registry::RuntimeConfig;

const MAX_WARNINGS: usize = 10;

/// Names the images that ran as another user and now run as root.
pub fn root_warning(
    bumps: &[ImageBump<'_>],
    evidence: &Evidence,
    room: &mut usize,
) -> Option<String> {
    let line = |bump| {
        let change = evidence.of(bump)?.runtime.as_ref().filter(|change| change.becomes_root())?;
        let old = quoted(&change.configs[0].user);
        Some(format!("> - {} **now runs as root**, and no longer as {old}.", title(bump)))
    };
    let all: BTreeSet<_> = bumps.iter().filter_map(line).collect();
    let more = all.len().saturating_sub(MAX_WARNINGS);
    let mut lines = Vec::from_iter(all.into_iter().take(MAX_WARNINGS));
    lines.extend((more > 0).then(|| format!("> - …and {more} more.")));
    let text = (!lines.is_empty()).then(|| format!("> [!WARNING]\n{}", lines.join("\n")))?;
    *room = room.saturating_sub(text.len());
    Some(text)
}

/// A list of the bumps of which there is something to say, in up to half of `room` bytes.
pub fn findings(bumps: &[ImageBump<'_>], evidence: &Evidence, room: &mut usize) -> Option<String> {
    let (mut items, mut seen, mut left_out) = (Vec::new(), BTreeSet::new(), 0);
    let reserved = *room / 2;
    for bump in bumps {
        let found = &bump.changes[0].findings;
        let mut lines = Vec::from_iter(found.verified.iter().map(verified));
        lines.extend(found.soaked.iter().map(soaked));
        lines.extend(
            evidence
                .of(bump)
                .and_then(|facts| facts.runtime.as_ref())
                .into_iter()
                .flat_map(changes),
        );
        let chart = evidence.of(bump).and_then(|facts| facts.chart.as_ref());
        lines.extend(chart.into_iter().flat_map(|(old, new)| chart::lines(old.as_ref(), new)));
        lines.dedup();
        let item = format!("- {}\n  - {}", title(bump), lines.join("\n  - "));
        if lines.is_empty() || !seen.insert(item.clone()) {
            continue;
        }
        match room.checked_sub(item.len() + 1).filter(|left| *left >= reserved) {
            Some(left) => {
                *room = left;
                items.push(item);
            }
            None => left_out += 1,
        }
    }
    items.extend((left_out > 0).then(|| format!("- …and {left_out} more that do not fit here.")));
    (!items.is_empty()).then(|| format!("**About the new images:**\n\n{}", items.join("\n")))
}

fn title(bump: &ImageBump<'_>) -> String {
    image(bump) + &bump.tag().map(|tag| format!(" {}", code(tag))).unwrap_or_default()
}

fn verified(signer: &VerifiedBy) -> String {
    let Certified { kind, issuer, subject, repository, commit, time } = match signer {
        VerifiedBy::Key(Some(file)) => {
            return format!("Verified: a signature by the key {}", code(file));
        }
        VerifiedBy::Key(None) => return "Verified: a signature by a key of `verify`".to_owned(),
        VerifiedBy::Certificate(signed) => &**signed,
    };
    let what = match kind {
        StatementKind::Signature => "a signature",
        StatementKind::Provenance => "provenance, signed",
    };
    let mut line = format!("Verified: {what} by {} (issuer {})", quoted(subject), quoted(issuer));
    line += &format!(" on {}", shown(*time));
    line.extend(repository.as_deref().map(|url| format!(", in a run of {}", quoted(url))));
    line.extend(commit.as_deref().map(|id| format!(" for the commit {}", quoted(id))));
    line
}

/// With its start, since the body is not written again as the time grows.
fn soaked(Soaked { place, demanded, period }: &Soaked) -> String {
    let (place, demanded) = (sentence(place), sentence(demanded));
    let Some(period) = period else { return format!("Soaked: at least {demanded} {place}") };
    let length = span(period.start, period.end);
    format!("Soaked: {length} {place}, from {} ({demanded} needed)", shown(period.start))
}

fn changes(change: &RuntimeChange) -> Vec<String> {
    let [old, new] = &change.configs;
    let text = |text: &str| if text.is_empty() { "none".to_owned() } else { quoted(text) };
    let user = |config: &RuntimeConfig| match config.user.as_str() {
        "" => "none, which is **root**".to_owned(),
        name if is_root(name) => format!("{}, which is **root**", quoted(name)),
        name => quoted(name),
    };
    let fields = [
        ("Platform compared", [&old.platform, &new.platform]),
        ("Entry point", [&old.entry_point, &new.entry_point]),
        ("Command", [&old.command, &new.command]),
        ("Ports", [&old.ports, &new.ports]),
        ("Base image", change.bases.each_ref()),
    ];
    let mut lines = Vec::new();
    let mut add =
        |name: &str, [old, new]: [String; 2]| lines.push(format!("{name}: {old} → {new}"));
    if old.user != new.user {
        add("User", [old, new].map(user));
    }
    for (name, values) in fields.into_iter().filter(|(_, [old, new])| old != new) {
        add(name, values.map(|value| text(value)));
    }
    if let [Some(old), Some(new)] = [old, new].map(|config| config.size.map(size))
        && old != new
    {
        add("Size", [old, new]);
    }
    lines
}

fn size(bytes: u64) -> String {
    let tenths = bytes.saturating_add(50_000) / 100_000;
    format!("{}.{} MB", tenths / 10, tenths % 10)
}
