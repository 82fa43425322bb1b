//! Reads manifests, indexes and configs into oci-client's types.
//!
//! Those types refuse a whole document for one odd field, and registries serve whatever was pushed.
//! A document that does not fit is read field by field, and loses only what is odd.

use std::collections::BTreeMap;

use oci_client::manifest::{
    ImageIndexEntry, OciDescriptor, OciImageIndex, OciImageManifest, Platform,
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// More than fit into a manifest of the largest size, if each has a digest.
const MAX_ENTRIES: usize = 50_000;
/// The size of a descriptor that gives none.
const UNKNOWN_SIZE: i64 = -1;

pub enum Manifest {
    Index(OciImageIndex),
    Image(OciImageManifest),
    /// Anything else, even what is not JSON. It has no config, but may have annotations and layers.
    Other(OciImageManifest),
    /// Schema 1. Its digest leaves out its signatures, so it cannot be checked.
    Legacy {
        architecture: Option<String>,
    },
}

impl Manifest {
    pub fn read(body: &[u8]) -> Self {
        let fields = JsonFields::of(body);
        if fields.get("schemaVersion") == Some(1) {
            return Self::Legacy { architecture: fields.get("architecture") };
        }
        if fields.list("manifests").is_some() {
            return Self::Index(serde_json::from_slice(body).unwrap_or_else(|_| fields.index()));
        }
        let image = serde_json::from_slice(body).unwrap_or_else(|_| fields.image());
        match fields.has("config") || fields.has("manifests") {
            true => Self::Image(image),
            false => Self::Other(image),
        }
    }

    pub fn is_legacy(&self) -> bool {
        matches!(self, Self::Legacy { .. })
    }

    pub fn entries(&self) -> &[ImageIndexEntry] {
        if let Self::Index(index) = self { &index.manifests } else { &[] }
    }

    pub fn layers(&self) -> &[OciDescriptor] {
        if let Self::Image(image) | Self::Other(image) = self { &image.layers } else { &[] }
    }
}

/// What is used of an image's config. oci-client's `ConfigFile` has neither `variant`, without which
/// `arm/v6` is `arm/v7`, nor `container_config`.
pub struct ImageConfig {
    pub platform: Platform,
    /// As it is written, which may be no time.
    pub created: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Of `container_config`.
    pub builder_labels: BTreeMap<String, String>,
    pub user: String,
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    /// Sorted.
    pub ports: Vec<String>,
}

impl ImageConfig {
    pub fn read(body: &[u8]) -> Self {
        let fields = JsonFields::of(body);
        let config = fields.object("config");
        Self {
            platform: fields.platform(),
            created: fields.get("created"),
            labels: config.strings("Labels"),
            user: config.text("User"),
            entry_point: config.get("Entrypoint").unwrap_or_default(),
            command: config.get("Cmd").unwrap_or_default(),
            ports: config.object("ExposedPorts").0.into_keys().collect(),
            builder_labels: fields.object("container_config").strings("Labels"),
        }
    }
}

pub fn annotation<'a>(all: Option<&'a BTreeMap<String, String>>, key: &str) -> Option<&'a str> {
    all?.get(key).map(String::as_str)
}

/// An object whose values are still text. A value of the wrong type counts as absent.
#[derive(Default, Deserialize)]
struct JsonFields<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> JsonFields<'a> {
    fn of(text: &'a [u8]) -> Self {
        serde_json::from_slice(text).unwrap_or_default()
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn get<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    fn object(&self, name: &str) -> Self {
        self.get(name).unwrap_or_default()
    }

    fn list(&self, name: &str) -> Option<Vec<&'a RawValue>> {
        self.get(name)
    }

    fn objects(&self, name: &str) -> impl Iterator<Item = Self> {
        let items = self.list(name).into_iter().flatten();
        items.take(MAX_ENTRIES).map(|item| Self::of(item.get().as_bytes()))
    }

    fn strings(&self, name: &str) -> BTreeMap<String, String> {
        let string = |(key, value): (_, &RawValue)| Some((key, String::deserialize(value).ok()?));
        self.object(name).0.into_iter().filter_map(string).collect()
    }

    fn index(&self) -> OciImageIndex {
        let entry = |fields: Self| {
            let OciDescriptor { media_type, digest, size, annotations, artifact_type, .. } =
                fields.descriptor();
            let platform = fields.has("platform").then(|| fields.object("platform").platform());
            ImageIndexEntry { media_type, digest, size, platform, annotations, artifact_type }
        };
        OciImageIndex {
            schema_version: 2,
            media_type: self.get("mediaType"),
            manifests: self.objects("manifests").map(entry).collect(),
            artifact_type: self.get("artifactType"),
            annotations: Some(self.strings("annotations")),
        }
    }

    fn image(&self) -> OciImageManifest {
        OciImageManifest {
            config: self.object("config").descriptor(),
            layers: self.objects("layers").map(|layer| layer.descriptor()).collect(),
            annotations: Some(self.strings("annotations")),
            ..OciImageManifest::default()
        }
    }

    fn descriptor(&self) -> OciDescriptor {
        OciDescriptor {
            media_type: self.text("mediaType"),
            digest: self.text("digest"),
            size: self.get("size").unwrap_or(UNKNOWN_SIZE),
            urls: None,
            annotations: Some(self.strings("annotations")),
            artifact_type: self.get("artifactType"),
        }
    }

    fn platform(&self) -> Platform {
        Platform {
            os: self.text("os").as_str().into(),
            architecture: self.text("architecture").as_str().into(),
            variant: self.get("variant"),
            os_version: None,
            os_features: None,
            features: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use oci_client::config::ConfigFile;
    use serde_json::{Value, json};

    use super::*;
    use crate::versions::oci::manifest_summary::{
        ManifestKind, ManifestLink, ManifestSummary, platform_name,
    };

    const TITLE: &str = "org.opencontainers.image.title";

    fn summary(body: &Value) -> ManifestSummary {
        ManifestSummary::of(&Manifest::read(body.to_string().as_bytes()))
    }

    fn entry(os: &str, architecture: &str) -> Value {
        json!({"mediaType": "application/vnd.oci.image.manifest.v1+json", "size": 7,
               "digest": architecture, "platform": {"os": os, "architecture": architecture}})
    }

    #[test]
    fn an_odd_entry_costs_an_index_nothing_else() {
        let entries = [("linux", "386"), ("linux", "amd64"), ("haiku", "m68k"), ("unknown", "x")];
        let index = json!({"schemaVersion": 2, "annotations": {TITLE: "web"},
                           "manifests": entries.map(|(os, name)| entry(os, name))});
        assert!(serde_json::from_value::<OciImageIndex>(index.clone()).is_ok());
        let expected = ManifestSummary {
            platforms: ["linux/386", "linux/amd64", "haiku/m68k"].map(String::from).into(),
            annotations: [(TITLE.to_owned(), "web".to_owned())].into(),
            next: ManifestLink::Manifest("amd64".to_owned()),
            size: None,
        };
        assert_eq!(summary(&index), expected);
        for odd in [
            json!({"digest": "no platform, size or type"}),
            json!({"digest": "x", "size": "7", "platform": null, "annotations": null}),
            json!({"digest": "x", "platform": {"os": "linux"}, "annotations": {"a": 1, "b": null}}),
            json!(null),
        ] {
            let mut index = index.clone();
            index["manifests"].as_array_mut().unwrap().insert(0, odd.clone());
            index["annotations"]["org.opencontainers.image.version"] = json!(1);
            assert_eq!(summary(&index), expected, "{odd}");
        }
    }

    #[test]
    fn an_odd_entry_keeps_its_own_good_fields() {
        let mut attestation = entry("linux", "amd64");
        attestation["annotations"] =
            json!({"vnd.docker.reference.type": "attestation-manifest", "count": 2});
        let arm = json!({"digest": "arm", "platform":
            {"os": "linux", "architecture": "arm", "variant": "v6", "os.features": "none"}});
        let found = summary(&json!({"manifests": [attestation, arm]}));
        assert_eq!(found.platforms, ["linux/arm/v6"]);
        assert_eq!(found.next, ManifestLink::Manifest("arm".to_owned()));
    }

    /// Go writes an empty list as `null`.
    #[test]
    fn null_lists_are_empty() {
        let config = json!({"mediaType": "application/vnd.oci.image.config.v1+json",
                            "digest": "config", "size": 2});
        let image = json!({"schemaVersion": 2, "config": config, "layers": null});
        assert!(serde_json::from_value::<OciImageManifest>(image.clone()).is_err());
        assert_eq!(summary(&image).next, ManifestLink::Config("config".to_owned()));
        let index = json!({"schemaVersion": 2, "manifests": null});
        assert_eq!(summary(&index).next, ManifestLink::End(ManifestKind::Other));
    }

    #[test]
    fn a_config_keeps_what_config_file_drops() {
        let body = json!({
            "architecture": "arm", "variant": "v6", "os": "linux", "created": "2020-01-01T00:00:00Z",
            "config": {"Labels": null}, "container_config": {"Labels": {TITLE: "web"}},
            "rootfs": {"type": "layers", "diff_ids": []},
        });
        let kept = json!(serde_json::from_value::<ConfigFile>(body.clone()).unwrap());
        assert!(kept.get("variant").is_none() && kept.get("container_config").is_none());
        let config = ImageConfig::read(body.to_string().as_bytes());
        assert_eq!(platform_name(&config.platform).as_deref(), Some("linux/arm/v6"));
        assert_eq!((config.labels.len(), &*config.builder_labels[TITLE]), (0, "web"));
    }

    #[test]
    fn an_odd_field_costs_a_config_nothing_else() {
        for (created, expected) in [(json!("yesterday"), Some("yesterday")), (json!(0), None)] {
            let body = json!({"architecture": "m68k", "os": "haiku", "created": created,
                              "config": {"Cmd": "sh", "Labels": {TITLE: "web", "odd": null}}});
            let config = ImageConfig::read(body.to_string().as_bytes());
            assert_eq!(platform_name(&config.platform).as_deref(), Some("haiku/m68k"));
            assert_eq!((config.created.as_deref(), &*config.labels[TITLE]), (expected, "web"));
        }
    }

    #[test]
    fn empty_entries_cannot_fill_the_memory() {
        let body = format!(r#"{{"manifests": [{}{{}}]}}"#, "{},".repeat(2 * MAX_ENTRIES));
        assert_eq!(Manifest::read(body.as_bytes()).entries().len(), MAX_ENTRIES);
    }
}
