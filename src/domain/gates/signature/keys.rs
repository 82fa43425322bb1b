//! Public keys in PEM, as cosign writes them.

use aws_lc_rs::signature as sig;
use aws_lc_rs::signature::{ParsedPublicKey, VerificationAlgorithm};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::domain::types::text::fingerprint;

/// Some releases of cosign hash with SHA-256 whatever the curve.
static ALGORITHMS: [&dyn VerificationAlgorithm; 8] = [
    &sig::ECDSA_P256_SHA256_ASN1,
    &sig::ECDSA_P384_SHA384_ASN1,
    &sig::ECDSA_P384_SHA256_ASN1,
    &sig::ECDSA_P521_SHA512_ASN1,
    &sig::ECDSA_P521_SHA256_ASN1,
    &sig::RSA_PKCS1_2048_8192_SHA256,
    &sig::RSA_PSS_2048_8192_SHA256,
    &sig::ED25519,
];

/// Each in DER. With none, nothing verifies.
#[derive(Clone, Debug, Default)]
pub struct PublicKeys(Vec<Vec<u8>>);

impl PublicKeys {
    /// The error continues a sentence about the key, and never repeats it.
    pub fn parse(pem: &str) -> Result<Self, &'static str> {
        if pem.contains("PRIVATE KEY") {
            return Err("is a private key, which must not be in Git");
        }
        let key = |block: &str| {
            let text: String =
                block.split_once("-----END PUBLIC KEY-----")?.0.split_whitespace().collect();
            STANDARD.decode(text).ok().filter(|der| readings(der).next().is_some())
        };
        let keys: Option<Vec<_>> =
            pem.split("-----BEGIN PUBLIC KEY-----").skip(1).map(key).collect();
        let keys = keys.filter(|keys| !keys.is_empty());
        keys.map(Self).ok_or("is no ECDSA, RSA or Ed25519 public key in PEM")
    }

    pub fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        let mut all = self.0.iter().flat_map(|der| readings(der));
        all.any(|key| key.verify_sig(message, signature).is_ok())
    }

    pub fn fingerprint(&self) -> String {
        fingerprint(&self.0, 32)
    }
}

/// The key under each algorithm that takes its type.
fn readings(der: &[u8]) -> impl Iterator<Item = ParsedPublicKey> {
    ALGORITHMS.iter().filter_map(move |algorithm| ParsedPublicKey::new(*algorithm, der).ok())
}
