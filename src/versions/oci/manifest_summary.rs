//! What one manifest or index says by itself: its platforms, its annotations, and where it leads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::is_legacy;

const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const KEPT_LABELS: [&str; 2] = ["org.opencontainers.image.", "org.label-schema."];
const MAX_KEPT: usize = 64;
const MAX_TEXT: usize = 1024;

/// Parsed JSON is many times its text's size, so only this is held while waiting.
///
/// A new field needs a new `store::FORMAT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestSummary {
    /// Each as `OS/ARCHITECTURE[/VARIANT]`. A single image has its platform in its config.
    pub platforms: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub next: ManifestLink,
}

/// Where a manifest leads, by digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ManifestLink {
    Manifest(String),
    Config(String),
    End(ManifestKind),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ManifestKind {
    Image,
    EmptyIndex,
    Legacy,
    #[default]
    Other,
}

impl ManifestSummary {
    pub fn of(body: &Value) -> Self {
        let digest =
            |descriptor: &Value| short(&descriptor["digest"]).unwrap_or_default().to_owned();
        let mut platforms = Vec::new();
        let next = if is_legacy(body) {
            platforms.extend(short(&body["architecture"]).map(|name| format!("linux/{name}")));
            ManifestLink::End(ManifestKind::Legacy)
        } else if let Some(entries) = body["manifests"].as_array() {
            let images = || entries.iter().filter(|entry| !is_attestation(entry));
            platforms.extend(images().filter_map(|one| platform(&one["platform"])).take(MAX_KEPT));
            let is_usual = |entry: &&Value| {
                entry["platform"]["os"] == "linux" && entry["platform"]["architecture"] == "amd64"
            };
            let chosen = images().find(is_usual).or_else(|| images().next());
            chosen.map_or(ManifestLink::End(ManifestKind::EmptyIndex), |entry| {
                ManifestLink::Manifest(digest(entry))
            })
        } else if CONFIG_TYPES.iter().any(|known| body["config"]["mediaType"] == *known) {
            ManifestLink::Config(digest(&body["config"]))
        } else {
            ManifestLink::End(ManifestKind::Other)
        };
        Self { platforms, annotations: labels(&body["annotations"]), next }
    }

    /// Whether what it was read from could be checked against its digest.
    pub fn is_verified(&self) -> bool {
        self.next != ManifestLink::End(ManifestKind::Legacy)
    }
}

fn is_attestation(entry: &Value) -> bool {
    entry["platform"]["os"] == "unknown"
        || entry["annotations"]["vnd.docker.reference.type"] == "attestation-manifest"
}

pub fn platform(holder: &Value) -> Option<String> {
    let part = |name| short(&holder[name]).filter(|text| !["", "unknown"].contains(text));
    let (os, architecture) = (part("os")?, part("architecture")?);
    let variant = part("variant").map(|variant| format!("/{variant}"));
    Some(format!("{os}/{architecture}{}", variant.unwrap_or_default()))
}

/// Those of the standard namespaces.
pub fn labels(all: &Value) -> BTreeMap<String, String> {
    let all = all.as_object().into_iter().flatten();
    all.filter(|(key, _)| key.len() <= MAX_TEXT && KEPT_LABELS.iter().any(|p| key.starts_with(p)))
        .filter_map(|(key, value)| Some((key.clone(), short(value)?.to_owned())))
        .take(MAX_KEPT)
        .collect()
}

pub fn short(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.len() <= MAX_TEXT)
}
