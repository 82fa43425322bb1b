//! Whether a key has signed a statement that names a digest, in either of cosign's formats.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

use super::keys::PublicKeys;
use crate::domain::types::registry::{SIGNING_PREDICATE, SignedStatement};

const IN_TOTO: &str = "application/vnd.in-toto+json";

pub fn vouches(
    SignedStatement { location, blob }: &SignedStatement,
    keys: &PublicKeys,
    digest: &str,
) -> bool {
    let Ok(json) = serde_json::from_slice::<Value>(blob) else { return false };
    match &location.signature {
        Some(signature) => {
            json["critical"]["type"] == "cosign container image signature"
                && json["critical"]["image"]["docker-manifest-digest"] == digest
                && decode(signature).is_some_and(|signature| keys.verify(blob, &signature))
        }
        None => signed_statement(&json["dsseEnvelope"], keys)
            .is_some_and(|statement| names(&statement, digest)),
    }
}

/// The content of a DSSE envelope, if one of its signatures is good.
fn signed_statement(envelope: &Value, keys: &PublicKeys) -> Option<Value> {
    let payload = decode(envelope["payload"].as_str()?)?;
    let head = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
    let message = [head.as_bytes(), &payload].concat();
    let mut signatures = envelope["signatures"]
        .as_array()?
        .iter()
        .filter_map(|entry| decode(entry["sig"].as_str()?));
    signatures
        .any(|signature| keys.verify(&message, &signature))
        .then(|| serde_json::from_slice(&payload).ok())?
}

/// An attestation by the same key, such as a failed scan, is no signature.
fn names(statement: &Value, digest: &str) -> bool {
    let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
    let mut subjects = statement["subject"].as_array().into_iter().flatten();
    statement["predicateType"] == SIGNING_PREDICATE
        && subjects.any(|subject| subject["digest"][algorithm] == hex)
}

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
