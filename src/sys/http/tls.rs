//! TLS for a host that the operator gave certificates for. No other connection uses it.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::time::Time;
use x509_cert::{Certificate, TbsCertificate};

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
const SERVER_AUTH: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1");

#[derive(Default)]
pub struct TlsSettings {
    /// Trusted beside the system's.
    pub roots: Vec<CertificateDer<'static>>,
    pub identity: Option<Arc<CertifiedKey>>,
}

/// The certificates in a PEM file. `None` if it has none, or a damaged one.
pub fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    (!all.is_empty()).then_some(all)
}

/// A client certificate with its key. `None` unless the two belong together.
pub fn client_identity(certificate: &[u8], key: &[u8]) -> Option<Arc<CertifiedKey>> {
    let key = PrivateKeyDer::from_pem_slice(key).ok()?;
    CertifiedKey::from_der(certificates(certificate)?, key, &default_provider()).ok().map(Arc::new)
}

impl TlsSettings {
    pub(super) fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.identity.is_none()
    }

    pub(super) fn config(&self, with_identity: bool) -> Result<ClientConfig, Error> {
        let provider = Arc::new(default_provider());
        let chains = Verifier::new_with_extra_roots(self.roots.clone(), Arc::clone(&provider))?;
        let verifier = Arc::new(CaFileVerifier { named: self.roots.clone(), chains });
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match self.identity.clone().filter(|_| with_identity) {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        Ok(config)
    }
}

/// Checks chains as usual, and also takes a server whose own certificate is in `caFile`.
///
/// `openssl req -x509` marks its certificates as CAs, which the usual check refuses for a server.
#[derive(Debug)]
struct CaFileVerifier {
    named: Vec<CertificateDer<'static>>,
    chains: Verifier,
}

impl ServerCertVerifier for CaFileVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.named.iter().any(|named| named == end_entity) {
            return check_named(end_entity, server_name, now);
        }
        self.chains.verify_server_cert(end_entity, intermediates, server_name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// Checks all but the issuer: the dates, the purpose and the name.
fn check_named(
    der: &CertificateDer<'_>,
    name: &ServerName<'_>,
    time: UnixTime,
) -> Result<ServerCertVerified, Error> {
    let malformed = |_| Error::from(CertificateError::BadEncoding);
    let certificate = Certificate::from_der(der).map_err(malformed)?.tbs_certificate;
    let unix = |time: Time| UnixTime::since_unix_epoch(time.to_unix_duration());
    let validity = certificate.validity;
    let (not_before, not_after) = (unix(validity.not_before), unix(validity.not_after));
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after }.into());
    }
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before }.into());
    }
    let purposes = certificate.get::<ExtendedKeyUsage>().map_err(malformed)?;
    if purposes.is_some_and(|(_, purposes)| !purposes.0.contains(&SERVER_AUTH)) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    // Without `-addext`, OpenSSL puts the name in the subject alone.
    let has_alternative_names = certificate.get::<SubjectAltName>().map_err(malformed)?.is_some();
    if has_alternative_names || !has_common_name(&certificate, name) {
        verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
    }
    Ok(ServerCertVerified::assertion())
}

fn has_common_name(certificate: &TbsCertificate, name: &ServerName<'_>) -> bool {
    let attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let mut names = attributes.filter(|attribute| attribute.oid == COMMON_NAME);
    names.any(|common| common.value.value().eq_ignore_ascii_case(name.to_str().as_bytes()))
}
