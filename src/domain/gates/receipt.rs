//! A pull request's note that a bump has passed its gates, which saves asking for manifests again.
//!
//! It is a hash of the settings, the old values and the new tag; a hash of the new digest;
//! `+PLATFORM` for each platform that is lost; and for `verify`, `.MANIFEST.BLOB.SIGNATURE` for each
//! signature. Anyone who can edit the text can write one, so a signature is never believed, only
//! found by it, and a merge checks everything again.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::registry::Signature;
use crate::domain::types::text::fingerprint;

const DIGITS: usize = 16;
const LONGEST: usize = 2048;
const SHA256: &str = "sha256:";

#[derive(Clone)]
pub struct Receipt<'a> {
    pub text: &'a str,
}

/// The settings that a receipt holds for. Open pull requests store their hash, so a gate that is
/// not set must add nothing that it has not always added.
pub struct Fingerprint {
    head: String,
    lines: Vec<String>,
}

impl Fingerprint {
    pub fn new(image: &Image) -> Self {
        Self { head: image.to_string(), lines: Vec::new() }
    }

    /// For the gates that every receipt names, whether they are set or not.
    pub fn add_word(&mut self, word: impl Display) {
        self.head += &format!(" {word}");
    }

    pub fn add_line(&mut self, line: String) {
        self.lines.push(line);
    }

    pub fn with_values(self, values: &BTreeSet<&str>) -> String {
        let settings = [&self.head].into_iter().chain(&self.lines).map(String::as_str);
        fingerprint(settings.chain(values.iter().copied()), 32)
    }
}

/// Whether text from a pull request has the form of a receipt, and so is safe to write back.
pub fn is_receipt(text: &str) -> bool {
    (2 * DIGITS..=LONGEST).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/.".contains(&byte))
}

/// The start of a receipt, which tells the bump and its digest.
pub fn hashes(receipt: &str) -> &str {
    receipt.get(..2 * DIGITS).unwrap_or(receipt)
}

/// Whether one of `all` is for the same bump and digest as `receipt`.
pub fn is_among(receipt: &str, all: &BTreeSet<String>) -> bool {
    has_start(all, hashes(receipt))
}

/// Whether one of `all` is for the same bump, with any digest.
pub fn has_bump(receipt: &str, all: &BTreeSet<String>) -> bool {
    has_start(all, receipt.get(..DIGITS).unwrap_or(receipt))
}

fn has_start(all: &BTreeSet<String>, start: &str) -> bool {
    all.range(start.to_owned()..).next().is_some_and(|other| other.starts_with(start))
}

pub fn without_proofs(receipt: &str) -> &str {
    receipt.split('.').next().unwrap_or_default()
}

pub fn write(
    subject: &str,
    (tag, digest): (&str, Option<&str>),
    lost: &BTreeSet<String>,
    proofs: &[Signature],
) -> String {
    let mut start = fingerprint([subject, tag], DIGITS) + &fingerprint(digest, DIGITS);
    start.extend(lost.iter().flat_map(|name| ["+", name]));
    let mut text = start.clone();
    for Signature { manifest, blob, signature } in proofs {
        let manifest = manifest.as_deref().unwrap_or_default().trim_start_matches(SHA256);
        let signature = signature.as_deref().unwrap_or_default().trim_end_matches('=');
        text += &format!(".{manifest}.{}.{signature}", blob.trim_start_matches(SHA256));
    }
    if is_receipt(&text) { text } else { start }
}

impl<'a> Receipt<'a> {
    pub fn find(
        all: &'a BTreeSet<String>,
        subject: &str,
        tag: &str,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let key = fingerprint([subject, tag], DIGITS);
        let texts = all.range(key.clone()..).take_while(move |text| text.starts_with(&key));
        texts.filter(|text| is_receipt(text)).map(|text| Self { text })
    }

    pub fn is_for(&self, digest: Option<&str>) -> bool {
        self.text[DIGITS..].starts_with(&fingerprint(digest, DIGITS))
    }

    pub fn lost(&self) -> BTreeSet<String> {
        without_proofs(self.text).split('+').skip(1).map(str::to_owned).collect()
    }

    pub fn proofs(&self) -> Vec<Signature> {
        let parts: Vec<_> = self.text.split('.').skip(1).collect();
        let digest = |hex: &str| Some(format!("{SHA256}{hex}")).filter(|text| is_digest(text));
        let proof = |[manifest, blob, signature]: &[&str; 3]| {
            let signature = (!signature.is_empty()).then(|| (*signature).to_owned());
            Some(Signature { manifest: digest(manifest), blob: digest(blob)?, signature })
        };
        parts.as_chunks().0.iter().map_while(proof).collect()
    }
}
