//! What registries return.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::diagnostic::Problem;
use super::reason::NoBuildTime;

/// `None` if the registry has no such manifest.
pub type ManifestAnswer<T> = Result<Option<T>, Problem>;

/// All its text comes from whoever published the image. The memory stores it, so a new field
/// must be optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageDetails {
    pub digest: String,
    /// Each as `OS/ARCHITECTURE[/VARIANT]`. A chart or another artifact has none.
    pub platforms: Vec<String>,
    /// Of the config. They may be inherited from a base image.
    pub labels: BTreeMap<String, String>,
    /// Of the index, and then of one platform's manifest.
    pub annotations: BTreeMap<String, String>,
    pub built: Option<Timestamp>,
    /// Only some registries give it, and only for a tag.
    #[serde(skip)]
    pub pushed: Option<Timestamp>,
    /// A chart or another artifact has none.
    pub runtime: Option<RuntimeConfig>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartDetails>,
}

/// What one version of a Helm chart says about itself. An empty text is not set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChartDetails {
    pub app_version: String,
    pub kube_version: String,
    pub is_deprecated: bool,
    /// Its annotation `artifacthub.io/changes`, which is YAML.
    pub changes: String,
}

/// How an image runs on one platform: linux/amd64, or else its first. An empty text is not set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RuntimeConfig {
    pub platform: String,
    pub user: String,
    /// A list in JSON, as is the command.
    pub entry_point: String,
    pub command: String,
    /// Sorted, with spaces between them.
    pub ports: String,
    /// The bytes of its layers, as they are downloaded.
    pub size: Option<u64>,
}

impl ImageDetails {
    /// The annotation or else the label `org.opencontainers.image.NAME`.
    pub fn label(&self, name: &str) -> Option<&str> {
        let key = format!("org.opencontainers.image.{name}");
        self.annotations.get(&key).or_else(|| self.labels.get(&key)).map(String::as_str)
    }
}

#[derive(Clone, Debug)]
pub struct ImagePlatforms {
    pub digest: String,
    pub names: Vec<String>,
}

/// When an image was built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BuildTime {
    /// Unix nanoseconds.
    At(i64),
    Unknown(NoBuildTime),
    /// The tag has no manifest.
    Gone,
}

impl BuildTime {
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::At(nanos) => Timestamp::from_nanosecond((*nanos).into()).ok(),
            _ => None,
        }
    }
}

/// Every tag of an image, or why they are not known.
pub type TagListing = Result<Arc<[String]>, Problem>;

/// The digest of a tag, or `None` if the registry has no such tag.
pub type DigestAnswer = Result<Option<String>, Problem>;

/// What the statement in a bundle says, if it is a signature and no attestation.
pub const SIGNING_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// What it says if it tells where and how the image was built.
pub const PROVENANCE_PREDICATES: [&str; 2] =
    ["https://slsa.dev/provenance/v1", "https://slsa.dev/provenance/v0.2"];

/// The largest payload or bundle that is read.
pub const MAX_STATEMENT_BYTES: usize = 256 << 10;

/// Where a signature is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signature {
    /// The digest of a referrer; `None` for the signature tag.
    pub manifest: Option<String>,
    /// The digest of the payload or bundle.
    pub blob: String,
    /// In base64. A bundle holds its own.
    pub signature: Option<String>,
}

pub struct SignedStatement {
    /// `None` for a bundle from a forge.
    pub location: Option<Signature>,
    pub blob: Vec<u8>,
    /// Of its layer. In cosign 2's form, they hold the certificate and the log entry.
    pub annotations: BTreeMap<String, String>,
}

impl SignedStatement {
    pub fn of_bundle(blob: Vec<u8>) -> Self {
        Self { location: None, blob, annotations: BTreeMap::new() }
    }

    /// The signature that goes with a payload, in base64; `None` for a bundle.
    pub fn signature(&self) -> Option<&str> {
        self.location.as_ref()?.signature.as_deref()
    }
}

/// Which of a digest's statements to fetch.
#[derive(Clone, Copy)]
pub enum StatementScope<'a> {
    Signatures,
    SignaturesAndProvenance,
    /// The one that a receipt points to, for which no manifest is downloaded.
    Only(&'a Signature),
}

#[derive(Default)]
pub struct Signatures {
    pub found: Vec<SignedStatement>,
    /// Why there may be more.
    pub problem: Option<Problem>,
}
