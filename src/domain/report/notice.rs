//! What a chat is told: a failure or a stuck update once, and again when it has cleared.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Report, WaitCause};
use crate::domain::types::text::{printable, shorten};

/// How the name and the key of a failure start.
const ERROR: &str = "the error ";
const MAX_LINES: usize = 10;
const MAX_LINE: usize = 400;

/// By its key, the name of each thing that a chat has been told of, and that has not cleared.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Announced(BTreeMap<String, String>);

impl Announced {
    /// The message that is due after a pass, and what has been announced once it is sent.
    pub fn news(
        &self,
        repository: &str,
        report: &Report,
        stuck_after: SignedDuration,
        now: Timestamp,
    ) -> Option<(String, Self)> {
        let (mut present, missed) = (BTreeMap::new(), report.missed());
        let unknown = report.waits.iter().filter(|own| matches!(own.cause, WaitCause::Lookup));
        let images =
            BTreeMap::from_iter(unknown.map(|own| ((own.file.as_str(), own.line), &own.image)));
        let is_hidden =
            |key: &str| if key.starts_with(ERROR) { report.is_blank() } else { missed(key) };
        for error in report.diagnostics.iter().filter(|own| own.is_error()) {
            let image = error.file.as_deref().zip(error.line).and_then(|place| images.get(&place));
            let image = image.map(|image| format!(" for `{image}`")).unwrap_or_default();
            let file = error.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
            let name = format!("{ERROR}`{}`{image}{file}", error.code.as_str());
            present.insert(
                name.clone(),
                (name, format!("Failed: {}; {}", error.problem.cause, error.problem.remedy)),
            );
        }
        let waiting = report.waits.iter().filter(|own| !matches!(own.cause, WaitCause::Declined));
        for update in waiting.filter(|own| now.duration_since(own.since) >= stuck_after) {
            let name = format!("the update of `{}` in {}", update.image, update.file);
            let why = update.reason.as_deref().unwrap_or("it waits to be merged");
            let line = format!(
                "Waiting since {}: {name}: {why} {}",
                update.since.strftime("%Y-%m-%d"),
                update.url.as_deref().unwrap_or_default()
            );
            present.insert(update.key.clone(), (name, line));
        }
        let new = present
            .iter()
            .filter(|(key, _)| !self.0.contains_key(*key))
            .map(|(_, (_, line))| line.clone());
        let (kept, cleared): (BTreeMap<_, _>, _) = self
            .0
            .clone()
            .into_iter()
            .partition(|(key, _)| present.contains_key(key) || is_hidden(key));
        let lines =
            Vec::from_iter(new.chain(cleared.into_values().map(|name| format!("Cleared: {name}"))));
        let more = lines.len().saturating_sub(MAX_LINES);
        let shown = lines
            .iter()
            .take(MAX_LINES)
            .cloned()
            .chain((more > 0).then(|| format!("and {more} more")));
        let text = format!(
            "imagebump in {}{}",
            inert(repository),
            String::from_iter(shown.map(|line| format!("\n• {}", inert(&line))))
        );
        let all = kept.into_iter().chain(present.into_iter().map(|(key, (name, _))| (key, name)));
        (!lines.is_empty()).then(|| (text, Self(all.collect())))
    }
}

/// Slack makes mentions and links of `<…>`, and Mattermost of `@name` and `[…](…)`.
fn inert(text: &str) -> String {
    let text = shorten(&printable(text.trim()), MAX_LINE);
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
        .replace("](", "] (")
}
