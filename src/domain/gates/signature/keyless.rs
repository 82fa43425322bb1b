//! Finds out who has signed a statement, by its certificate and the trusted roots. All the checks
//! are `sigstore-verify`'s, which needs no network.

use jiff::Timestamp;
use serde_json::Value;
use sigstore_verify::trust_root::TrustedRoot;
use sigstore_verify::types::{Artifact, ArtifactDigest, Bundle, HashAlgorithm, SignatureContent};
use sigstore_verify::{
    CertificateError, Error, TimestampError, TransparencyLogError, VerificationPolicy,
    VerificationResult, Verifier, bundle, tsa,
};

use super::legacy;
use super::statement::{StatementClaim, StatementKind, envelope};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::registry::{Signatures, SignedStatement};

/// A statement about a digest that has passed every check but that of its signer. The texts are
/// those of the certificate, in which the signer has a say.
#[derive(Clone, Debug, PartialEq)]
pub struct Certified {
    pub kind: StatementKind,
    pub issuer: String,
    pub subject: String,
    /// The URL of the repository whose CI job got the certificate.
    pub repository: Option<String>,
    /// The commit for which that job ran.
    pub commit: Option<String>,
    /// By a log or a timestamp authority.
    pub time: Timestamp,
}

/// Why a keyless statement proves nothing. Each text is a clause about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejection {
    /// No trusted root has the key of the authority that is named here.
    UnknownAuthority(&'static str),
    Invalid(&'static str),
}

/// The keyless signatures and provenance that were found for a digest.
#[derive(Default)]
pub struct Certificates {
    pub verdicts: Vec<Result<Certified, Rejection>>,
    /// Why there may be more.
    pub problem: Option<Problem>,
}

/// The authorities and logs that are trusted. With none, nothing verifies.
#[derive(Default)]
pub struct TrustedRoots(Vec<Instance>);

/// One installation of Sigstore. A statement must pass within one.
struct Instance {
    root: TrustedRoot,
    verifier: Verifier,
}

impl TrustedRoots {
    /// Reads one trusted root in JSON, or several in a row. The error continues a sentence about it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut instances = Vec::new();
        for root in serde_json::Deserializer::from_str(text).into_iter::<TrustedRoot>() {
            let root = root.map_err(|error| format!("is no Sigstore trusted root: {error}"))?;
            let verifier =
                Verifier::new(&root).map_err(|error| format!("is not usable: {error}"))?;
            instances.push(Instance { root, verifier });
        }
        match instances.iter().all(|one| one.root.certificate_authorities.is_empty()) {
            true => Err("names no certificate authority".to_owned()),
            false => Ok(Self(instances)),
        }
    }

    /// Judges each statement that has a certificate and is a signature or provenance.
    pub fn certify(&self, Signatures { found, problem }: Signatures, digest: &str) -> Certificates {
        let verdicts = found.iter().filter_map(|statement| self.verdict(statement, digest));
        Certificates { verdicts: verdicts.collect(), problem }
    }

    fn verdict(
        &self,
        statement: &SignedStatement,
        digest: &str,
    ) -> Option<Result<Certified, Rejection>> {
        let blob = &statement.blob;
        let (claim, bundle, artifact) = if statement.signature().is_some() {
            statement.annotations.get(legacy::CERTIFICATE)?;
            let claim = StatementClaim::of_payload(blob, digest)?;
            (claim, legacy::bundle(statement), Artifact::Blob(blob))
        } else {
            let json: Value = serde_json::from_slice(blob).ok()?;
            if !json["verificationMaterial"]["publicKey"].is_null() {
                return None;
            }
            let claim = StatementClaim::of_envelope(&envelope(blob)?, digest)?;
            (claim, serde_json::from_slice(blob).ok(), artifact_of(digest)?)
        };
        Some(match bundle {
            _ if !claim.names_digest => Err(Rejection::Invalid("it is for another digest")),
            None => Err(Rejection::Invalid("it has a form that imagebump cannot read")),
            Some(bundle) => self.verify(&artifact, &bundle).and_then(|result| {
                let nameless = Rejection::Invalid("its certificate names no address or URL");
                certified(claim.kind, &result).ok_or(nameless)
            }),
        })
    }

    /// An authority is unknown only if it is so to every instance.
    fn verify(
        &self,
        artifact: &Artifact<'_>,
        bundle: &Bundle,
    ) -> Result<VerificationResult, Rejection> {
        let mut rejections = Vec::new();
        for instance in &self.0 {
            match instance.verify(artifact, bundle) {
                Ok(result) => return Ok(result),
                Err(rejection) => rejections.push(rejection),
            }
        }
        let invalid = rejections.iter().find(|why| matches!(why, Rejection::Invalid(_)));
        Err(*invalid.or(rejections.iter().min()).unwrap_or(&UNKNOWN_CA))
    }
}

const UNKNOWN_CA: Rejection = Rejection::UnknownAuthority("certificate authority");

impl Instance {
    /// An instance that has a log demands an entry in it, and the same goes for its log of
    /// certificates. One that has none, as for private repositories, still demands a signed time.
    fn verify(
        &self,
        artifact: &Artifact<'_>,
        bundle: &Bundle,
    ) -> Result<VerificationResult, Rejection> {
        let is_logged = !bundle.verification_material.tlog_entries.is_empty();
        let mut policy = VerificationPolicy::any_identity();
        if self.root.ctlogs.is_empty() {
            policy = policy.skip_sct();
        }
        if !is_logged {
            // The lack is judged last, so that another instance's statement counts as unknown here.
            policy = policy.skip_tlog_unsafe();
        }
        match self.verifier.verify(artifact.clone(), bundle, &policy) {
            Ok(result) if result.tlog_verified() || self.root.tlogs.is_empty() => Ok(result),
            Ok(_) => Err(Rejection::Invalid("it is in no transparency log")),
            Err(error) => Err(self.rejection(&error, bundle)),
        }
    }

    /// The library's own words are not used: some hold the present time.
    fn rejection(&self, error: &Error, bundle: &Bundle) -> Rejection {
        use {CertificateError as Certificate, TransparencyLogError as Log};
        match error {
            Error::Certificate(
                Certificate::ChainInvalid(_) | Certificate::NoValidAuthority { .. },
            ) => UNKNOWN_CA,
            Error::Certificate(Certificate::Sct(_)) => {
                Rejection::UnknownAuthority("log of certificates")
            }
            Error::TransparencyLog(Log::UnknownLog { .. } | Log::LogKeyNotValidAt { .. }) => {
                Rejection::UnknownAuthority("transparency log")
            }
            Error::Timestamp(TimestampError::NoVerifiedTimestamp(_))
            | Error::Bundle(bundle::Error::MissingSigningTimeEvidence) => {
                Rejection::Invalid("it has no signed time")
            }
            Error::Timestamp(_) if self.has_stray_timestamp(bundle) => {
                Rejection::Invalid("its timestamp is malformed or for another signature")
            }
            Error::Timestamp(_) => Rejection::UnknownAuthority("timestamp authority"),
            Error::Certificate(Certificate::Expired { .. } | Certificate::NotYetValid { .. })
            | Error::TransparencyLog(Log::IntegratedTimeOutsideCertificate { .. }) => {
                Rejection::Invalid("its certificate was not valid at the time of signing")
            }
            Error::TransparencyLog(Log::IntegratedTimeInFuture { .. }) => {
                Rejection::Invalid("its time is later than this machine's clock")
            }
            Error::Certificate(_) => Rejection::Invalid("its certificate is faulty"),
            Error::TransparencyLog(_) => Rejection::Invalid("its log entry does not prove it"),
            Error::SignatureInvalid { .. } => {
                Rejection::Invalid("it was not made with the key of its certificate")
            }
            _ => Rejection::Invalid("it is incomplete or malformed"),
        }
    }

    /// Whether a timestamp is wrong whoever made it. The verifier gives that and an unknown
    /// authority as the same error.
    fn has_stray_timestamp(&self, bundle: &Bundle) -> bool {
        let signature = match &bundle.content {
            SignatureContent::DsseEnvelope(envelope) => &envelope.signature.sig,
            SignatureContent::MessageSignature(message) => &message.signature,
            _ => return false,
        };
        let Some(authority) = self.root.tsa_authorities().pop() else { return false };
        let all = &bundle.verification_material.timestamp_verification_data.rfc3161_timestamps;
        all.iter().any(|stamp| {
            let time =
                tsa::verify_timestamp_for_authority(&stamp.signed_timestamp, signature, &authority);
            matches!(time, Err(tsa::Error::HashMismatch { .. } | tsa::Error::Parse(_)))
        })
    }
}

fn artifact_of(digest: &str) -> Option<Artifact<'static>> {
    let (algorithm, hex) = match digest.split_once(':')? {
        ("sha256", hex) => (HashAlgorithm::Sha2256, hex),
        ("sha512", hex) => (HashAlgorithm::Sha2512, hex),
        _ => return None,
    };
    ArtifactDigest::new(algorithm, hex::decode(hex).ok()?).ok().map(Artifact::Digest)
}

fn certified(kind: StatementKind, result: &VerificationResult) -> Option<Certified> {
    let claims = &result.certificate()?.ci_claims;
    Some(Certified {
        kind,
        issuer: result.issuer()?.to_owned(),
        subject: result.identity()?.to_string(),
        repository: claims.source_repository_uri.clone(),
        commit: claims.source_repository_digest.clone(),
        time: *result.verified_timestamps().iter().min()?,
    })
}
