//! What one manifest or index says by itself: its platforms, its annotations, and where it leads.

use std::collections::BTreeMap;

use oci_client::config::{Architecture, Os};
use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, ImageIndexEntry, OciDescriptor,
    Platform,
};
use serde::{Deserialize, Serialize};

use super::documents::{Manifest, annotation};

const CONFIG_TYPES: [&str; 2] = [IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE];
const CHART_CONFIG_TYPE: &str = "application/vnd.cncf.helm.config.v1+json";
const KEPT_LABELS: [&str; 2] = ["org.opencontainers.image.", "org.label-schema."];
const MAX_KEPT: usize = 64;
const MAX_TEXT: usize = 1024;

/// A parsed manifest can be many times its text's size, so only this is held while waiting.
///
/// A new field needs a new `store::FORMAT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestSummary {
    /// Each as `OS/ARCHITECTURE[/VARIANT]`. A single image has its platform in its config.
    pub platforms: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub next: ManifestLink,
    /// The bytes of its layers, if each gives its size. An index has none.
    pub size: Option<u64>,
}

/// Where a manifest leads, by digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ManifestLink {
    Manifest(String),
    Config(String),
    /// The config of a Helm chart.
    Chart(String),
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
    pub fn of(manifest: &Manifest) -> Self {
        let (platforms, annotations, next) = match manifest {
            Manifest::Legacy { architecture } => {
                let platform = architecture.as_deref().and_then(short);
                let platform = platform.map(|name| format!("linux/{name}"));
                (Vec::from_iter(platform), None, ManifestLink::End(ManifestKind::Legacy))
            }
            Manifest::Index(index) => {
                let images = || index.manifests.iter().filter(|entry| !is_attestation(entry));
                let names = images().filter_map(|entry| platform_name(entry.platform.as_ref()?));
                let chosen =
                    images().find(|entry| is_linux_amd64(entry)).or_else(|| images().next());
                let next = chosen.map_or(ManifestLink::End(ManifestKind::EmptyIndex), |entry| {
                    ManifestLink::Manifest(kept_digest(&entry.digest))
                });
                (names.take(MAX_KEPT).collect(), index.annotations.as_ref(), next)
            }
            Manifest::Image(image) | Manifest::Other(image) => {
                let config = kept_digest(&image.config.digest);
                let next = match image.config.media_type.as_str() {
                    CHART_CONFIG_TYPE if !config.is_empty() => ManifestLink::Chart(config),
                    kind if CONFIG_TYPES.contains(&kind) => ManifestLink::Config(config),
                    _ => ManifestLink::End(ManifestKind::Other),
                };
                (Vec::new(), image.annotations.as_ref(), next)
            }
        };
        let add = |sum: u64, layer: &OciDescriptor| sum.checked_add(layer.size.try_into().ok()?);
        let size = manifest.layers().iter().try_fold(0, add).filter(|size| *size > 0);
        Self {
            platforms,
            annotations: annotations.map(standard_labels).unwrap_or_default(),
            next,
            size,
        }
    }

    /// Whether what it was read from could be checked against its digest.
    pub fn is_verified(&self) -> bool {
        self.next != ManifestLink::End(ManifestKind::Legacy)
    }
}

fn is_attestation(entry: &ImageIndexEntry) -> bool {
    let kind = annotation(entry.annotations.as_ref(), "vnd.docker.reference.type");
    kind == Some("attestation-manifest")
        || entry.platform.as_ref().is_some_and(|platform| platform.os == Os::from("unknown"))
}

fn is_linux_amd64(entry: &ImageIndexEntry) -> bool {
    matches!(
        entry.platform,
        Some(Platform { os: Os::Linux, architecture: Architecture::Amd64, .. })
    )
}

fn kept_digest(digest: &str) -> String {
    short(digest).unwrap_or_default().to_owned()
}

/// `OS/ARCHITECTURE[/VARIANT]`.
pub fn platform_name(platform: &Platform) -> Option<String> {
    let known = |text: String| {
        (short(&text).is_some() && !["", "unknown"].contains(&text.as_str())).then_some(text)
    };
    let os = known(platform.os.to_string())?;
    let architecture = known(platform.architecture.to_string())?;
    let variant = platform.variant.clone().and_then(known).map(|variant| format!("/{variant}"));
    Some(format!("{os}/{architecture}{}", variant.unwrap_or_default()))
}

/// The labels or annotations of the standard namespaces.
pub fn standard_labels(all: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    all.iter()
        .filter(|(key, _)| KEPT_LABELS.iter().any(|prefix| key.starts_with(prefix)))
        .filter_map(|(key, value)| Some((short(key)?.to_owned(), short(value)?.to_owned())))
        .take(MAX_KEPT)
        .collect()
}

/// The text, unless it is too long to keep.
pub fn short(text: &str) -> Option<&str> {
    (text.len() <= MAX_TEXT).then_some(text)
}
