//! Builds images for both registries: configs, manifests and indexes.

use serde_json::{Value, json};

use super::digest_of;

/// Two blocks of zeros end a tar archive.
const EMPTY_TAR: [u8; 1024] = [0; 1024];

/// The media types of an index, a manifest, a config and a layer.
pub type Types = [&'static str; 4];

pub const OCI: Types = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar",
];
pub const DOCKER: Types = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
];

#[derive(Default)]
pub struct Image {
    pub blobs: Vec<Vec<u8>>,
    /// Media type and body. The one that the tag names is last.
    pub manifests: Vec<(&'static str, String)>,
}

impl Image {
    /// For linux/amd64. `name` makes its digest differ from others'; an empty `created` is left out.
    pub fn single(types: Types, name: &str, created: &str) -> Self {
        Self::with_config(types, &config(name, "linux/amd64", created))
    }

    pub fn with_config(types: Types, config: &Value) -> Self {
        let mut image = Self::default();
        image.add(types, config);
        image
    }

    /// Of `OS/ARCHITECTURE` and creation time. `unknown/unknown` is an attestation.
    pub fn index(types: Types, name: &str, platforms: &[(&str, &str)]) -> Self {
        Self::of_configs(types, platforms.iter().map(|(on, at)| config(name, on, at)))
    }

    /// An index for these platforms, whose images all have this creation time and these labels.
    pub fn described(name: &str, on: &[&str], created: &str, labels: &[(&str, &str)]) -> Self {
        let labelled = |platform: &&str| {
            let mut config = config(name, platform, created);
            for (key, value) in labels {
                config["config"]["Labels"][key] = (*value).into();
            }
            config
        };
        Self::of_configs(OCI, on.iter().map(labelled))
    }

    /// What cosign keeps under a `.sig` tag. The signature is in base64.
    pub fn signature(payload: &str, signature: &str) -> Self {
        let [_, manifest_type, config_type, _] = OCI;
        let layer_type = "application/vnd.dev.cosign.simplesigning.v1+json";
        let mut layer = descriptor(layer_type, payload.as_bytes());
        layer["annotations"] = json!({"dev.cosignproject.cosign/signature": signature});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": manifest_type,
            "config": descriptor(config_type, b"{}"),
            "layers": [layer],
        });
        let blobs = vec![b"{}".into(), payload.into()];
        Self { blobs, manifests: vec![(manifest_type, manifest.to_string())] }
    }

    fn of_configs(types: Types, configs: impl Iterator<Item = Value>) -> Self {
        let mut image = Self::default();
        let entries: Vec<_> = configs.map(|config| image.add(types, &config)).collect();
        let index = json!({"schemaVersion": 2, "mediaType": types[0], "manifests": entries});
        image.manifests.push((types[0], index.to_string()));
        image
    }

    pub fn digest(&self) -> String {
        digest_of(self.manifests.last().unwrap().1.as_bytes())
    }

    fn add(&mut self, [_, manifest_type, config_type, layer_type]: Types, config: &Value) -> Value {
        let blob = config.to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": manifest_type,
            "config": descriptor(config_type, &blob),
            "layers": [descriptor(layer_type, &EMPTY_TAR)],
        })
        .to_string();
        let mut entry = descriptor(manifest_type, manifest.as_bytes());
        entry["platform"] = json!({"os": config["os"], "architecture": config["architecture"]});
        if let Some(variant) = config.get("variant") {
            entry["platform"]["variant"] = variant.clone();
        }
        if self.blobs.is_empty() {
            self.blobs.push(EMPTY_TAR.into());
        }
        self.blobs.push(blob);
        self.manifests.push((manifest_type, manifest));
        entry
    }
}

pub fn config(name: &str, platform: &str, created: &str) -> Value {
    let parts: Vec<_> = platform.split('/').collect();
    let mut config = json!({
        "os": parts[0],
        "architecture": parts[1],
        "config": {"Labels": {"org.opencontainers.image.ref.name": name}},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(&EMPTY_TAR)]},
    });
    if !created.is_empty() {
        config["created"] = created.into();
    }
    if let Some(&variant) = parts.get(2) {
        config["variant"] = variant.into();
    }
    config
}

/// So many hours before now, in RFC 3339.
pub fn ago(hours: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours))
}

fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
}
