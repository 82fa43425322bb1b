//! What an image says about itself: index, then one platform's manifest, then its config.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::documents::{ImageConfig, Manifest};
use super::lookup::Lookup;
use super::manifest;
use super::manifest::ContentKind;
use super::manifest_summary::{
    ManifestKind, ManifestLink, ManifestSummary, platform_name, short, standard_labels,
};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{DOCKER_HUB, Image};
use crate::domain::types::reason::NoBuildTime;
use crate::domain::types::registry::{BuildTime, ChartDetails, RuntimeConfig};
use crate::domain::types::text::{fingerprint, shorten};
use crate::versions::helm::{ChartVersion, details_of_config};

const MAX_SETTING: usize = 200;
const MAX_NESTED_INDEXES: usize = 3;
/// 2 January 1980. Reproducible builds claim the year 1, 1970 or the first day of 1980.
const FIRST_REAL_SECOND: i64 = 315_619_200;

/// Follows from the tag's digest alone, so it holds for ever and for every registry.
///
/// A new field needs a new `store::FORMAT`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    kind: ManifestKind,
    /// Each as `OS/ARCHITECTURE[/VARIANT]`.
    pub(super) platforms: Vec<String>,
    created: Option<String>,
    /// Those of the standard namespaces. They are untrusted text.
    pub(super) labels: BTreeMap<String, String>,
    /// The same from `container_config`, where Flux v1 looked.
    builder_labels: BTreeMap<String, String>,
    /// Those of the standard namespaces, of the manifests on the way. An index's count first.
    pub(super) annotations: BTreeMap<String, String>,
    pub(super) runtime: Option<RuntimeConfig>,
    pub(super) chart: Option<ChartDetails>,
}

impl Metadata {
    pub fn of_chart(ChartVersion { created, details, .. }: ChartVersion) -> Self {
        Self { created: Some(created), chart: Some(details), ..Self::default() }
    }

    /// Whether all that it was read from matched its digest.
    pub fn is_verified(&self) -> bool {
        self.kind != ManifestKind::Legacy
    }

    /// A chart has no config with a time. A label is not used: it may be the base image's.
    pub fn built(&self) -> BuildTime {
        let annotated = self.annotations.get("org.opencontainers.image.created");
        match (time_of(self.created.as_deref().unwrap_or_default()), annotated) {
            (BuildTime::Unknown(_), Some(text)) if self.kind != ManifestKind::Image => {
                time_of(text)
            }
            (time, _) => time,
        }
    }

    pub fn created(&self, image: &Image) -> BuildTime {
        match self.kind {
            ManifestKind::Image => {}
            ManifestKind::EmptyIndex => {
                return BuildTime::Unknown(NoBuildTime::EmptyIndex);
            }
            ManifestKind::Legacy => {
                return BuildTime::Unknown(NoBuildTime::Legacy);
            }
            ManifestKind::Other => return BuildTime::Unknown(NoBuildTime::NoImage),
        }
        let trusts_labels = image.host == DOCKER_HUB
            && ["weaveworks/", "fluxcd/"].iter().any(|owner| image.path.starts_with(owner));
        let labelled = ["org.opencontainers.image.created", "org.label-schema.build-date"]
            .iter()
            .filter_map(|label| self.builder_labels.get(*label).filter(|_| trusts_labels))
            .map(|text| time_of(text))
            .find(|time| matches!(time, BuildTime::At(_)));
        labelled.unwrap_or_else(|| time_of(self.created.as_deref().unwrap_or_default()))
    }
}

fn time_of(text: &str) -> BuildTime {
    match text.parse::<Timestamp>() {
        _ if text.is_empty() => BuildTime::Unknown(NoBuildTime::Missing),
        Ok(time) if time.as_second() < FIRST_REAL_SECOND => BuildTime::Unknown(NoBuildTime::Zero),
        time => time
            .ok()
            .and_then(|time| time.as_nanosecond().try_into().ok())
            .map_or(BuildTime::Unknown(NoBuildTime::Invalid), BuildTime::At),
    }
}

/// Follows the manifest that a tag names to its config.
pub async fn fetch(lookup: &Lookup<'_>, root: &ManifestSummary) -> Result<Metadata, Problem> {
    let (mut found, mut summary) = (Metadata::default(), root.clone());
    for _ in 0..=MAX_NESTED_INDEXES {
        found.platforms.append(&mut summary.platforms);
        summary.annotations.append(&mut found.annotations);
        found.annotations = summary.annotations;
        match summary.next {
            ManifestLink::End(kind) => return Ok(Metadata { kind, ..found }),
            ManifestLink::Manifest(next) => {
                let body = part(lookup, ContentKind::Manifest, &next).await?;
                summary = ManifestSummary::of(&Manifest::read(&body));
            }
            ManifestLink::Chart(blob) => {
                let config = manifest::bytes(lookup, ContentKind::Blob, &blob).await?;
                return Ok(Metadata {
                    chart: config.as_deref().and_then(details_of_config),
                    ..found
                });
            }
            ManifestLink::Config(blob) => {
                let config = ImageConfig::read(&part(lookup, ContentKind::Blob, &blob).await?);
                if found.platforms.is_empty() {
                    found.platforms.extend(platform_name(&config.platform));
                }
                return Ok(Metadata {
                    kind: ManifestKind::Image,
                    created: config.created.as_deref().and_then(short).map(str::to_owned),
                    labels: standard_labels(&config.labels),
                    builder_labels: standard_labels(&config.builder_labels),
                    runtime: Some(runtime(&config, summary.size)),
                    ..found
                });
            }
        }
    }
    Ok(found)
}

fn runtime(config: &ImageConfig, size: Option<u64>) -> RuntimeConfig {
    let list = |words: &[String]| match words {
        [] => String::new(),
        words => abridged(&serde_json::json!(words).to_string()),
    };
    RuntimeConfig {
        platform: platform_name(&config.platform).unwrap_or_default(),
        user: abridged(&config.user),
        entry_point: list(&config.entry_point),
        command: list(&config.command),
        ports: abridged(&config.ports.join(" ")),
        size,
    }
}

/// A long text ends in a hash of the whole, so that a change in what is cut off still shows.
fn abridged(text: &str) -> String {
    match shorten(text, MAX_SETTING) {
        whole if whole == text => whole,
        start => format!("{start} {}", fingerprint([text], 8)),
    }
}

async fn part(lookup: &Lookup<'_>, content: ContentKind, digest: &str) -> Result<Vec<u8>, Problem> {
    manifest::bytes(lookup, content, digest).await?.ok_or_else(|| {
        let cause = format!("{} lacks {digest}, which is part of the image", lookup.host());
        Problem::new(cause, "push the image again, or delete its tag")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_time_is_unknown_not_old() {
        assert_eq!(
            time_of("2001-09-09T03:46:40.5+02:00"),
            BuildTime::At(1_000_000_000_500_000_000)
        );
        for (text, why) in [
            ("", "no creation time"),
            ("0001-01-01T00:00:00Z", "zero"),
            ("1970-01-01T00:00:01Z", "zero"),
            ("1980-01-01T00:00:01Z", "zero"),
            ("9000-01-01T00:00:00Z", "not a valid"),
            ("yesterday", "not a valid"),
        ] {
            assert!(
                matches!(time_of(text), BuildTime::Unknown(w) if w.as_str().contains(why)),
                "{text}"
            );
        }
    }

    #[test]
    fn labels_give_the_time_of_fluxs_own_images_only() {
        let (built, labelled) = ("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z");
        let metadata = Metadata {
            kind: ManifestKind::Image,
            created: Some(built.to_owned()),
            builder_labels: [("org.label-schema.build-date".into(), labelled.into())].into(),
            ..Metadata::default()
        };
        let created = |image| metadata.created(&Image::parse(image).unwrap());
        assert_eq!(created("fluxcd/flux"), time_of(labelled));
        assert_eq!(created("ghcr.io/fluxcd/flux"), time_of(built));
    }
}
