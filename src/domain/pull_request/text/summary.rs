//! The built-in title and commit message. Forges act on `@name` and `fixes #1` there, and a code
//! span is no shelter, so every foreign word is cut down to the characters of an image reference.

use std::collections::BTreeSet;

use super::headline::MAX_TITLE;
use crate::domain::catalog::Automation;
use crate::domain::plan::Change;
use crate::domain::policy::Parts;
use crate::domain::types::text::{count, shorten};
use crate::domain::types::tree::path;

pub fn title(automation: &Automation, changes: &[Change<'_>]) -> String {
    let moves = moves(changes);
    let goals: BTreeSet<_> = moves.iter().map(|step| (&step.image, &step.to)).collect();
    let verb = if !moves.is_empty() && moves.iter().all(|step| step.downgrade) {
        "Downgrade"
    } else {
        "Update"
    };
    let images: BTreeSet<_> = changes.iter().map(image).collect();
    let what = match (images.first(), goals.first()) {
        (_, Some((image, to))) if goals.len() == 1 && images.len() == 1 => {
            format!("{image} to {to}")
        }
        (Some(image), _) if images.len() == 1 => image.clone(),
        _ => {
            let charts =
                changes.iter().filter(|change| change.target.write.chart_version.is_some());
            let charts = BTreeSet::from_iter(charts.map(image)).len();
            let counts = [(images.len() - charts, "image"), (charts, "chart")].into_iter();
            let counts =
                counts.filter(|(number, noun)| *number > 0 || (*noun == "image" && charts == 0));
            Vec::from_iter(counts.map(|(number, noun)| count(number, noun))).join(" and ")
        }
    };
    let scope = match &automation.location {
        None if automation.name().split(' ').next() != Some("default") => {
            format!(" for {}", inert(&automation.title))
        }
        None => String::new(),
        Some(_) if automation.path == path::ROOT || !automation.goes_by_path() => {
            format!(" for {}", inert(&automation.title))
        }
        Some(_) => format!(" in {}", inert(&automation.path)),
    };
    shorten(&format!("{verb} {what}{scope}"), MAX_TITLE)
}

pub fn commit_message(automation: &Automation, changes: &[Change<'_>]) -> String {
    let line = |ImageChange { image, from, to, downgrade }: &ImageChange| {
        format!("- {image}: {from} -> {to}{}\n", if *downgrade { " (downgrade)" } else { "" })
    };
    let list: String = moves(changes).iter().map(line).collect();
    format!("{}\n\n{list}", title(automation, changes)).trim_end().to_owned()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ImageChange {
    image: String,
    from: String,
    to: String,
    downgrade: bool,
}

/// The distinct changes of tag, and those of digest for images whose tag stays.
fn moves(changes: &[Change<'_>]) -> BTreeSet<ImageChange> {
    let of = |part: fn(Parts<'_>) -> Option<String>| -> BTreeSet<ImageChange> {
        let step = |change: &Change<'_>| {
            let [from, to] =
                [change.old(), &change.new].map(|value| part(Parts::of(change.target.part, value)));
            let to = to.filter(|to| Some(to) != from.as_ref())?;
            let from = from.filter(|from| !from.is_empty()).unwrap_or_else(|| "none".to_owned());
            Some(ImageChange { image: image(change), from, to, downgrade: change.downgrade })
        };
        changes.iter().filter_map(step).collect()
    };
    let mut moves = of(|parts| parts.tag.map(inert));
    let mut digests =
        of(|parts| parts.digest.map(|digest| inert(digest.get(..19).unwrap_or(digest))));
    digests.retain(|digest| moves.iter().all(|tag| tag.image != digest.image));
    moves.append(&mut digests);
    moves
}

fn image(change: &Change<'_>) -> String {
    let name = change.policy.map_or(&change.target.policy_name, |policy| &policy.image_as_written);
    inert(name.split_once("://").map_or(name, |(_, rest)| rest))
}

fn inert(text: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || "._-+/:".contains(c);
    let text: String =
        shorten(text, 255).chars().map(|c| if harmless(c) { c } else { '_' }).collect();
    text.replace("://", ":")
}
