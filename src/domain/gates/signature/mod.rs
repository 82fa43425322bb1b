//! `verify`: whether a key has signed a statement that names a digest, in either of cosign's formats.

pub mod keys;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

pub use keys::PublicKeys;

use super::facts::Blocked;
use super::{Gate, Gates};
use crate::domain::types::registry::{SIGNING_PREDICATE, Signature, Signatures, SignedStatement};

const IN_TOTO: &str = "application/vnd.in-toto+json";

impl Gates<'_> {
    /// For each automation that verifies, the signature that satisfies it. Those in `known` come
    /// from a pull request's text: they only say where to look first.
    pub(super) fn check_signatures(
        &self,
        tag: &str,
        digest: &str,
        known: &[Signature],
    ) -> Result<Vec<Signature>, Blocked> {
        let check = |(index, keys): (usize, &Vec<&PublicKeys>)| {
            let good = |all: &Signatures| {
                let is_good =
                    |one: &&SignedStatement| keys.iter().any(|keys| vouches(one, keys, digest));
                all.found.iter().find(is_good).map(|one| one.proof.clone())
            };
            let image = &self.bound.image;
            if let Some(proof) = known.get(index) {
                let again = self.facts.signatures(image, digest, Some(proof))?;
                if let Some(proof) = good(again) {
                    return Ok(proof);
                }
            }
            let all = self.facts.signatures(image, digest, None)?;
            match (good(all), &all.problem) {
                (Some(proof), _) => Ok(proof),
                (None, Some(problem)) => Err(self.unsure(tag, problem)),
                (None, None) if all.found.is_empty() => Gate::Signature
                    .holds(format!("{tag} has no cosign signature, which `verify` demands")),
                (None, None) => Gate::Signature
                    .holds(format!("no signature of {tag} is valid for a key of `verify`")),
            }
        };
        Blocked::all(self.signers.iter().enumerate().map(check))
    }
}

fn vouches(
    SignedStatement { proof, blob }: &SignedStatement,
    keys: &PublicKeys,
    digest: &str,
) -> bool {
    let Ok(json) = serde_json::from_slice::<Value>(blob) else { return false };
    match &proof.signature {
        Some(signature) => {
            json["critical"]["type"] == "cosign container image signature"
                && json["critical"]["image"]["docker-manifest-digest"] == digest
                && decode(signature).is_some_and(|signature| keys.verify(blob, &signature))
        }
        None => signed_statement(&json["dsseEnvelope"], keys).is_some_and(|s| names(&s, digest)),
    }
}

/// The content of a DSSE envelope, if one of its signatures is good.
fn signed_statement(envelope: &Value, keys: &PublicKeys) -> Option<Value> {
    let payload = decode(envelope["payload"].as_str()?)?;
    let head = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
    let message = [head.as_bytes(), &payload].concat();
    let mut signatures =
        envelope["signatures"].as_array()?.iter().filter_map(|one| decode(one["sig"].as_str()?));
    signatures
        .any(|one| keys.verify(&message, &one))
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
