//! The services of a Sigstore instance: a certificate authority with its log of certificates, a
//! transparency log and a timestamp authority. Every key is made when the test runs.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Signing;
use super::der::{
    Der, extension, generalized_time, integer, name, octets, oid, sequence, set, tagged, text,
    utc_time,
};

const ECDSA_WITH_SHA256: &str = "1.2.840.10045.4.3.2";
const SHA256: &str = "2.16.840.1.101.3.4.2.1";
const TIMESTAMP_INFO: &str = "1.2.840.113549.1.9.16.1.4";
const FOUNDED: &str = "2020-01-01T00:00:00Z";
const ENDS: &str = "2049-01-01T00:00:00Z";
const CA_NAME: &str = "Test authority";
const TSA_SERIAL: u8 = 2;

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    Sha256::digest(bytes).to_vec()
}

pub struct Key(EcdsaKeyPair);

impl Key {
    pub fn generate() -> Self {
        Self(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap())
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec()
    }

    fn public(&self) -> Der {
        self.0.public_key().as_der().unwrap().as_ref().to_vec()
    }

    fn id(&self) -> Vec<u8> {
        sha256(self.public())
    }
}

pub struct Sigstore {
    ca: Key,
    certificate_log: Key,
    log: Key,
    tsa: Key,
    /// Those of the certificate authority and of the timestamp authority.
    certificates: [Der; 2],
    /// A private instance has no logs, as GitHub's for private repositories.
    pub is_public: bool,
}

impl Sigstore {
    pub fn public() -> Self {
        let [ca, certificate_log, log, tsa] = [(); 4].map(|()| Key::generate());
        let life = [FOUNDED, ENDS].map(|time| time.parse().unwrap());
        let of_ca = [
            extension("2.5.29.15", true, &tagged(0x03, &[1, 0x06])),
            extension("2.5.29.19", true, &sequence(&[tagged(0x01, &[0xff])])),
        ];
        let of_tsa = for_purpose("1.3.6.1.5.5.7.3.8");
        let certificates = [
            signed(&ca, to_be_signed((1, name(CA_NAME)), &ca, life, &of_ca)),
            signed(&ca, to_be_signed((TSA_SERIAL, name("Test timestamps")), &tsa, life, &of_tsa)),
        ];
        Self { ca, certificate_log, log, tsa, certificates, is_public: true }
    }

    pub fn private() -> Self {
        Self { is_public: false, ..Self::public() }
    }

    pub fn trusted_root(&self) -> Value {
        let since = json!({"start": FOUNDED});
        let logs = |key: &Key| {
            let public = json!({
                "rawBytes": base64(key.public()), "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": since,
            });
            Vec::from_iter(self.is_public.then(|| {
                json!({
                    "baseUrl": "https://log.test", "hashAlgorithm": "SHA2_256",
                    "publicKey": public, "logId": {"keyId": base64(key.id())},
                })
            }))
        };
        let authority = |chain: &[&Der]| {
            let chain = Vec::from_iter(chain.iter().map(|one| json!({"rawBytes": base64(one)})));
            json!([{
                "subject": {"commonName": CA_NAME}, "uri": "https://authority.test",
                "certChain": {"certificates": chain}, "validFor": since,
            }])
        };
        let [ca, tsa] = &self.certificates;
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "tlogs": logs(&self.log),
            "ctlogs": logs(&self.certificate_log),
            "certificateAuthorities": authority(&[ca]),
            "timestampAuthorities": authority(&[tsa, ca]),
        })
    }

    /// A certificate for ten minutes, with Fulcio's extensions.
    pub fn certify(&self, key: &Key, signing: &Signing) -> Der {
        let Signing { subject, issuer, repository, commit, certified, .. } = signing;
        let kind_of_name = if subject.contains("://") { 0x86 } else { 0x81 };
        let mut extensions = for_purpose("1.3.6.1.5.5.7.3.3");
        extensions.extend([
            extension("2.5.29.17", true, &sequence(&[tagged(kind_of_name, subject.as_bytes())])),
            extension("1.3.6.1.4.1.57264.1.1", false, issuer.as_bytes()),
        ]);
        for (number, claim) in [(8, issuer), (12, repository), (13, commit)] {
            let id = format!("1.3.6.1.4.1.57264.1.{number}");
            extensions.extend((!claim.is_empty()).then(|| extension(&id, false, &text(claim))));
        }
        let life = [*certified, *certified + SignedDuration::from_mins(10)];
        let body = |extensions: &[Der]| to_be_signed((3, sequence(&[])), key, life, extensions);
        if self.is_public {
            extensions.push(self.certificate_timestamp(&body(&extensions), *certified));
        }
        signed(&self.ca, body(&extensions))
    }

    /// The extension in which the log of certificates promises to show one, as in RFC 6962.
    fn certificate_timestamp(&self, certificate: &[u8], time: Timestamp) -> Der {
        let sized = |width: usize, bytes: &[u8]| {
            [&(bytes.len() as u64).to_be_bytes()[8 - width..], bytes].concat()
        };
        let time = time.as_millisecond().to_be_bytes().to_vec();
        let entry = [vec![0, 1], self.ca.id(), sized(3, certificate)].concat();
        let signature =
            self.certificate_log.sign(&[vec![0, 0], time.clone(), entry, vec![0, 0]].concat());
        let stamp =
            [vec![0], self.certificate_log.id(), time, vec![0, 0, 4, 3], sized(2, &signature)];
        extension("1.3.6.1.4.1.11129.2.4.2", false, &octets(&sized(2, &sized(2, &stamp.concat()))))
    }

    /// The log's promise to include an entry, as cosign 2 stores it.
    pub fn promise(&self, body: &Value, time: Timestamp) -> Value {
        let payload = json!({
            "body": base64(body.to_string()), "integratedTime": time.as_second(),
            "logID": hex::encode(self.log.id()), "logIndex": 1,
        });
        let signature = self.log.sign(payload.to_string().as_bytes());
        json!({"SignedEntryTimestamp": base64(signature), "Payload": payload})
    }

    /// The entry with its promise and its proof, as the second of two in the log.
    pub fn log_entry(&self, body: &Value, time: Timestamp) -> Value {
        let leaf = |content: &str| sha256([&[0], content.as_bytes()].concat());
        let first = leaf("first");
        let root = base64(sha256([vec![1], first.clone(), leaf(&body.to_string())].concat()));
        let note = format!("log.test - 1\n2\n{root}\n");
        let signature = base64([&self.log.id()[..4], &self.log.sign(note.as_bytes())].concat());
        json!({
            "logIndex": "1",
            "logId": {"keyId": base64(self.log.id())},
            "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
            "integratedTime": time.as_second().to_string(),
            "inclusionPromise": {"signedEntryTimestamp": self.promise(body, time)["SignedEntryTimestamp"]},
            "inclusionProof": {
                "logIndex": "1", "treeSize": "2", "rootHash": root, "hashes": [base64(first)],
                "checkpoint": {"envelope": format!("{note}\n— log.test {signature}\n")},
            },
            "canonicalizedBody": base64(body.to_string()),
        })
    }

    /// The response of RFC 3161 for a signature.
    pub fn timestamp(&self, signature: &[u8], time: Timestamp) -> Der {
        let hash = sequence(&[oid(SHA256)]);
        let imprint = sequence(&[hash.clone(), octets(&sha256(signature))]);
        let info = sequence(&[
            integer(1),
            oid("2.23.140.1.4.2"),
            imprint,
            integer(1),
            generalized_time(time),
        ]);
        let attributes = set(&[
            sequence(&[oid("1.2.840.113549.1.9.3"), set(&[oid(TIMESTAMP_INFO)])]),
            sequence(&[oid("1.2.840.113549.1.9.4"), set(&[octets(&sha256(&info))])]),
        ]);
        let signer = sequence(&[
            integer(1),
            sequence(&[name(CA_NAME), integer(TSA_SERIAL)]),
            hash.clone(),
            [&[0xa0], &attributes[1..]].concat(),
            sequence(&[oid(ECDSA_WITH_SHA256)]),
            octets(&self.tsa.sign(&attributes)),
        ]);
        let content = sequence(&[oid(TIMESTAMP_INFO), tagged(0xa0, &octets(&info))]);
        let certificates = tagged(0xa0, &self.certificates[1]);
        let data = sequence(&[integer(3), set(&[hash]), content, certificates, set(&[signer])]);
        let token = sequence(&[oid("1.2.840.113549.1.7.2"), tagged(0xa0, &data)]);
        sequence(&[sequence(&[integer(0)]), token])
    }
}

/// The extensions of a key that signs, for one purpose.
fn for_purpose(purpose: &str) -> Vec<Der> {
    vec![
        extension("2.5.29.15", true, &tagged(0x03, &[7, 0x80])),
        extension("2.5.29.37", true, &sequence(&[oid(purpose)])),
    ]
}

fn to_be_signed(
    (serial, subject): (u8, Der),
    key: &Key,
    life: [Timestamp; 2],
    extensions: &[Der],
) -> Der {
    sequence(&[
        tagged(0xa0, &integer(2)),
        integer(serial),
        sequence(&[oid(ECDSA_WITH_SHA256)]),
        name(CA_NAME),
        sequence(&life.map(utc_time)),
        subject,
        key.public(),
        tagged(0xa3, &sequence(extensions)),
    ])
}

fn signed(issuer: &Key, body: Der) -> Der {
    let signature = tagged(0x03, &[vec![0], issuer.sign(&body)].concat());
    sequence(&[body, sequence(&[oid(ECDSA_WITH_SHA256)]), signature])
}
