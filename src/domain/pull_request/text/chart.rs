//! What a body says of a chart's new version. All of it comes from the chart's publisher.

use super::folds::quoted;
use crate::domain::types::registry::ChartDetails;
use crate::domain::types::text::{count, shorten};
use crate::domain::yaml::{self, Node};

const MAX_CHANGES: usize = 20;
const MAX_CHANGE: usize = 300;

/// The items of a list.
pub fn lines(old: Option<&ChartDetails>, new: &ChartDetails) -> Vec<String> {
    let shown = |text: &str| if text.is_empty() { "none".to_owned() } else { quoted(text) };
    let step = |name: &str, field: fn(&ChartDetails) -> &str| match (old.map(field), field(new)) {
        (None | Some(""), "") => None,
        (Some(old), new) if old == new => Some(format!("{name}: {}, as before", shown(new))),
        (old, new) => {
            Some(format!("{name}: {} → {}", old.map_or("unknown".to_owned(), shown), shown(new)))
        }
    };
    let mut lines =
        Vec::from_iter(new.is_deprecated.then(|| "**This chart is deprecated.**".to_owned()));
    lines.extend(step("`appVersion`", |chart| &chart.app_version));
    if old.is_none_or(|old| old.kube_version != new.kube_version) {
        lines.extend(step("`kubeVersion`", |chart| &chart.kube_version));
    }
    let changes = changes(&new.changes);
    let more = changes.len().saturating_sub(MAX_CHANGES);
    let items = changes.iter().take(MAX_CHANGES).map(|change| quoted(&shorten(change, MAX_CHANGE)));
    let items = Vec::from_iter(
        items.chain((more > 0).then(|| format!("…and {}", count(more, "more change")))),
    );
    lines.extend(
        (!items.is_empty())
            .then(|| format!("Changes in this version:\n    - {}", items.join("\n    - "))),
    );
    lines
}

/// The annotation is a list of texts, or of maps with `kind` and `description`. One that is neither
/// is shown line by line.
fn changes(annotation: &str) -> Vec<String> {
    let change = |item: &Node| {
        let text = item.text().or(item.text_at("description"))?;
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        Some(item.text_at("kind").map_or(words.clone(), |kind| format!("{kind}: {words}")))
    };
    let parsed = yaml::parse_file("", annotation).ok();
    let items = parsed.as_ref().and_then(|parsed| parsed.documents.first()?.items());
    items.and_then(|items| items.map(change).collect()).unwrap_or_else(|| {
        let lines = annotation.lines().map(|line| line.trim_start_matches([' ', '-']).trim_end());
        lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
    })
}
