//! Keyless signatures and provenance from a Sigstore instance of the test's own, in the forms in
//! which cosign and GitHub store them.

mod authority;
mod der;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use authority::Sigstore;
use authority::{Key, base64, sha256};

use super::digest_of;
use super::image::{Image, OCI};

pub const ISSUER: &str = "https://token.actions.githubusercontent.com";
pub const WORKFLOW: &str =
    "https://github.com/acme/web/.github/workflows/release.yml@refs/heads/main";
pub const SIGNATURE: &str = "https://sigstore.dev/cosign/sign/v1";
pub const PROVENANCE: &str = "https://slsa.dev/provenance/v1";

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const IN_TOTO: &str = "application/vnd.in-toto+json";

/// Who signs what, and when.
#[derive(Clone)]
pub struct Signing {
    pub digest: String,
    pub subject: String,
    pub issuer: String,
    /// This and the commit are left out of the certificate if they are empty.
    pub repository: String,
    pub commit: String,
    /// The certificate is valid for ten minutes from then.
    pub certified: Timestamp,
    pub signed: Timestamp,
    /// The signature is made with another key than the certificate's.
    pub is_forged: bool,
}

impl Signing {
    /// By the release workflow of `acme/web`.
    pub fn of(digest: &str) -> Self {
        Self {
            digest: digest.to_owned(),
            subject: WORKFLOW.to_owned(),
            issuer: ISSUER.to_owned(),
            repository: "https://github.com/acme/web".to_owned(),
            commit: "c".repeat(40),
            certified: "2024-03-01T10:00:00Z".parse().unwrap(),
            signed: "2024-03-01T10:01:00Z".parse().unwrap(),
            is_forged: false,
        }
    }
}

impl Sigstore {
    /// A certificate, and the signature of the message.
    fn sign(&self, signing: &Signing, message: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let key = Key::generate();
        let certificate = self.certify(&key, signing);
        (certificate, if signing.is_forged { Key::generate() } else { key }.sign(message))
    }

    /// What cosign 3 and GitHub make: a statement with this type of predicate.
    pub fn bundle(&self, signing: &Signing, predicate: &str) -> Value {
        let subject =
            json!({"name": "web", "digest": {"sha256": signing.digest["sha256:".len()..]}});
        let statement = json!({
            "_type": "https://in-toto.io/Statement/v1", "subject": [subject],
            "predicateType": predicate, "predicate": {},
        })
        .to_string();
        let message = format!("DSSEv1 {} {IN_TOTO} {} {statement}", IN_TOTO.len(), statement.len());
        let (certificate, signature) = self.sign(signing, message.as_bytes());
        let envelope = json!({
            "payload": base64(&statement), "payloadType": IN_TOTO,
            "signatures": [{"sig": base64(&signature)}],
        });
        let mut material = json!({"certificate": {"rawBytes": base64(&certificate)}});
        if self.is_public {
            let body = json!({"apiVersion": "0.0.1", "kind": "dsse", "spec": {
                "envelopeHash": hash(&envelope.to_string()), "payloadHash": hash(&statement),
                "signatures": [{"signature": base64(&signature), "verifier": base64(pem(&certificate))}],
            }});
            material["tlogEntries"] = json!([self.log_entry(&body, signing.signed)]);
        } else {
            let stamp = base64(self.timestamp(&signature, signing.signed));
            material["timestampVerificationData"] =
                json!({"rfc3161Timestamps": [{"signedTimestamp": stamp}]});
        }
        json!({"mediaType": BUNDLE, "verificationMaterial": material, "dsseEnvelope": envelope})
    }

    /// What cosign 2 keeps under the tag `sha256-HEX.sig`.
    pub fn signature_tag(&self, signing: &Signing) -> Image {
        let payload = json!({"critical": {
            "identity": {"docker-reference": "registry.test/web"},
            "image": {"docker-manifest-digest": signing.digest},
            "type": "cosign container image signature",
        }, "optional": null})
        .to_string();
        let (certificate, signature) = self.sign(signing, payload.as_bytes());
        let (name, time) = if self.is_public {
            let body = json!({"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": {
                "data": {"hash": hash(&payload)},
                "signature": {"content": base64(&signature), "publicKey": {"content": base64(pem(&certificate))}},
            }});
            ("bundle", self.promise(&body, signing.signed))
        } else {
            let stamp = base64(self.timestamp(&signature, signing.signed));
            ("rfc3161timestamp", json!({"SignedRFC3161Timestamp": stamp}))
        };
        let mut image = Image::signature(&payload, &base64(&signature));
        let mut manifest: Value = serde_json::from_str(&image.manifests[0].1).unwrap();
        let annotations = &mut manifest["layers"][0]["annotations"];
        annotations["dev.sigstore.cosign/certificate"] = pem(&certificate).into();
        annotations[format!("dev.sigstore.cosign/{name}")] = time.to_string().into();
        image.manifests[0].1 = manifest.to_string();
        image
    }
}

/// The index that lists a digest's bundles, for the tag `sha256-HEX`, with all that it leads to.
pub fn referrers(bundles: &[Value]) -> Image {
    let describe = |media_type: &str, content: &str| json!({"mediaType": media_type, "digest": digest_of(content.as_bytes()), "size": content.len()});
    let (mut image, mut entries) =
        (Image { blobs: vec![b"{}".into()], manifests: Vec::new() }, Vec::new());
    for bundle in bundles {
        let manifest = json!({
            "schemaVersion": 2, "mediaType": OCI[1], "artifactType": BUNDLE,
            "config": describe("application/vnd.oci.empty.v1+json", "{}"),
            "layers": [describe(BUNDLE, &bundle.to_string())],
        })
        .to_string();
        let mut entry = describe(OCI[1], &manifest);
        entry["artifactType"] = BUNDLE.into();
        entries.push(entry);
        image.blobs.push(bundle.to_string().into());
        image.manifests.push((OCI[1], manifest));
    }
    let index = json!({"schemaVersion": 2, "mediaType": OCI[0], "manifests": entries});
    image.manifests.push((OCI[0], index.to_string()));
    image
}

/// The tag below which a digest's signatures are. `suffix` is `.sig`, or empty for bundles.
pub fn tag_for(digest: &str, suffix: &str) -> String {
    digest.replace(':', "-") + suffix
}

fn hash(content: &str) -> Value {
    json!({"algorithm": "sha256", "value": hex::encode(sha256(content))})
}

fn pem(certificate: &[u8]) -> String {
    let lines = Vec::from_iter(certificate.chunks(48).map(base64)).join("\n");
    format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
}
