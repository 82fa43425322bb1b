//! What a signed statement says, in either of cosign's formats, and whether a key has signed it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;
use sigstore_verify::types::DsseEnvelope;

use super::keys::PublicKeys;
use crate::domain::types::registry::{PROVENANCE_PREDICATES, SIGNING_PREDICATE, SignedStatement};

const IN_TOTO: &str = "application/vnd.in-toto+json";

/// The statements that vouch for an image. Any other attestation, such as a failed scan, does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StatementKind {
    Signature,
    Provenance,
}

/// What a statement says, whoever has signed it.
pub struct StatementClaim {
    pub kind: StatementKind,
    pub names_digest: bool,
}

impl StatementClaim {
    /// Reads the payload of a signature in cosign 2's form.
    pub fn of_payload(payload: &[u8], digest: &str) -> Option<Self> {
        let critical = &serde_json::from_slice::<Value>(payload).ok()?["critical"];
        (critical["type"] == "cosign container image signature").then(|| Self {
            kind: StatementKind::Signature,
            names_digest: critical["image"]["docker-manifest-digest"] == digest,
        })
    }

    /// Reads the in-toto statement of a bundle.
    pub fn of_envelope(envelope: &DsseEnvelope, digest: &str) -> Option<Self> {
        let statement: Value = serde_json::from_slice(envelope.payload.as_bytes()).ok()?;
        let kind = match statement["predicateType"].as_str()? {
            _ if envelope.payload_type != IN_TOTO => return None,
            SIGNING_PREDICATE => StatementKind::Signature,
            other if PROVENANCE_PREDICATES.contains(&other) => StatementKind::Provenance,
            _ => return None,
        };
        let (algorithm, hex) = digest.split_once(':')?;
        let mut subjects = statement["subject"].as_array()?.iter();
        Some(Self {
            kind,
            names_digest: subjects.any(|subject| subject["digest"][algorithm] == hex),
        })
    }

    fn signs(self) -> bool {
        self.kind == StatementKind::Signature && self.names_digest
    }
}

/// Whether one of the keys has signed the digest. For a key, provenance is no signature.
pub fn vouches(statement: &SignedStatement, keys: &PublicKeys, digest: &str) -> bool {
    let blob = &statement.blob;
    match statement.signature() {
        Some(signature) => {
            let signature = STANDARD_NO_PAD.decode(signature.trim_end_matches('='));
            StatementClaim::of_payload(blob, digest).is_some_and(StatementClaim::signs)
                && signature.is_ok_and(|signature| keys.verify(blob, &signature))
        }
        None => envelope(blob).is_some_and(|envelope| {
            StatementClaim::of_envelope(&envelope, digest).is_some_and(StatementClaim::signs)
                && keys.verify(&envelope.pae(), envelope.signature.sig.as_bytes())
        }),
    }
}

/// The envelope alone, so that a log entry of a new kind does not keep a key from being checked.
pub fn envelope(bundle: &[u8]) -> Option<DsseEnvelope> {
    let mut bundle: Value = serde_json::from_slice(bundle).ok()?;
    serde_json::from_value(bundle.get_mut("dsseEnvelope")?.take()).ok()
}
