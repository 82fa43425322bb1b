//! Turns a keyless signature in cosign 2's form into the bundle that `sigstore-verify` takes.

use serde_json::{Value, json};
use sigstore_verify::crypto::sha256;
use sigstore_verify::types::{Bundle, DerCertificate, MediaType, Sha256Hash};

use crate::domain::types::registry::SignedStatement;

pub const CERTIFICATE: &str = "dev.sigstore.cosign/certificate";
const CHAIN: &str = "dev.sigstore.cosign/chain";
const LOG_ENTRY: &str = "dev.sigstore.cosign/bundle";
const TIMESTAMP: &str = "dev.sigstore.cosign/rfc3161timestamp";

/// `None` if a part cannot be read.
pub fn bundle(statement: &SignedStatement) -> Option<Bundle> {
    let annotation = |name| statement.annotations.get(name).filter(|text| !text.is_empty());
    let certificate = |pem| Some(json!({"rawBytes": DerCertificate::from_pem(pem).ok()?}));
    let mut certificates = vec![certificate(annotation(CERTIFICATE)?.as_str())?];
    let chain = annotation(CHAIN).map_or("", String::as_str);
    certificates.extend(chain.split_inclusive("-----END CERTIFICATE-----").filter_map(certificate));
    let (mut entries, mut timestamps) = (Vec::new(), Vec::new());
    if let Some(entry) = annotation(LOG_ENTRY) {
        entries.push(log_entry(&serde_json::from_str(entry).ok()?)?);
    }
    if let Some(timestamp) = annotation(TIMESTAMP) {
        let timestamp: Value = serde_json::from_str(timestamp).ok()?;
        timestamps.push(json!({"signedTimestamp": timestamp["SignedRFC3161Timestamp"]}));
    }
    // Version 0.1 demands the log's promise of inclusion, and is the only one content with that.
    let version = if entries.is_empty() { MediaType::Bundle0_2 } else { MediaType::Bundle0_1 };
    let bundle = json!({
        "mediaType": version,
        "verificationMaterial": {
            "x509CertificateChain": {"certificates": certificates},
            "tlogEntries": entries,
            "timestampVerificationData": {"rfc3161Timestamps": timestamps},
        },
        "messageSignature": {
            "messageDigest": {"algorithm": "SHA2_256", "digest": sha256(&statement.blob).to_base64()},
            "signature": statement.signature()?,
        },
    });
    Bundle::from_json(&bundle.to_string()).ok()
}

fn log_entry(annotation: &Value) -> Option<Value> {
    let entry = &annotation["Payload"];
    Some(json!({
        "logIndex": entry["logIndex"].as_u64()?.to_string(),
        "logId": {"keyId": Sha256Hash::from_hex(entry["logID"].as_str()?).ok()?.to_base64()},
        "kindVersion": {"kind": "hashedrekord", "version": "0.0.1"},
        "integratedTime": entry["integratedTime"].as_u64()?.to_string(),
        "inclusionPromise": {"signedEntryTimestamp": annotation["SignedEntryTimestamp"]},
        "canonicalizedBody": entry["body"],
    }))
}
