//! Fetches what cosign stores for a digest: under a signature tag, or as referrers. Nothing here is
//! believed: `gate` checks it.

use reqwest::Method;
use serde_json::Value;

use super::lookup::{Lookup, Want};
use super::manifest::ContentKind;
use super::{Registries, manifest};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::registry::{SIGNING_PREDICATE, Signature, Signatures, SignedStatement};
use crate::sys::http::next_link;

const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// cosign gives the last to a bundle where the registry has no referrers API.
const REFERRER_TYPES: [&str; 3] =
    [BUNDLE_TYPE, "application/vnd.dev.cosign.artifact.sig", "application/vnd.oci.empty"];
const INDEX: Want<'_> = Want { accept: "application/vnd.oci.image.index.v1+json", max_mib: 4 };
const MAX_SIGNATURES: usize = 100;
const MAX_BLOB: usize = 64 << 10;

impl Registries {
    /// With `only`, no manifest is downloaded.
    pub async fn signatures(
        &self,
        image: &Image,
        digest: &str,
        only: Option<&Signature>,
    ) -> Signatures {
        let session = match self.session(image).await {
            Ok(session) => session,
            Err(problem) => return Signatures { found: Vec::new(), problem: Some(problem) },
        };
        let lookup = session.lookup(&image.path).await;
        let mut search = Search { lookup: &lookup, digest, found: Vec::new(), asked: 0 };
        let outcome = match only {
            Some(proof) => search.again(proof).await,
            None => search.by_tag().await.and(search.by_referrers().await),
        };
        Signatures { found: search.found, problem: outcome.err() }
    }
}

struct Search<'a, 's> {
    lookup: &'a Lookup<'s>,
    digest: &'a str,
    found: Vec<SignedStatement>,
    asked: usize,
}

impl Search<'_, '_> {
    fn tag(&self, suffix: &str) -> String {
        self.digest.replace(':', "-") + suffix
    }

    /// A blob outlasts a signature that was deleted, so its manifest is asked for too.
    async fn again(&mut self, proof: &Signature) -> Result<(), Problem> {
        let reference = proof.manifest.clone().unwrap_or_else(|| self.tag(".sig"));
        match manifest::head(self.lookup, &reference).await? {
            Some(_) => self.fetch(proof.clone()).await,
            None => Ok(()),
        }
    }

    async fn by_tag(&mut self) -> Result<(), Problem> {
        match manifest::digest(self.lookup, &self.tag(".sig")).await? {
            Some(digest) => self.read(&digest, false).await,
            None => Ok(()),
        }
    }

    async fn by_referrers(&mut self) -> Result<(), Problem> {
        let mut referrers = Vec::new();
        let listed = self.list_referrers(&mut referrers).await;
        if let Some(digest) = manifest::digest(self.lookup, &self.tag("")).await? {
            let index = manifest::content(self.lookup, ContentKind::Manifest, &digest).await?;
            referrers.extend(signers_in(&index.unwrap_or_default()));
        }
        for referrer in referrers {
            self.read(&referrer, true).await?;
        }
        listed
    }

    async fn list_referrers(&mut self, referrers: &mut Vec<String>) -> Result<(), Problem> {
        let mut next = Some(self.lookup.url(&format!("referrers/{}", self.digest)));
        while let Some(url) = next {
            self.spend()?;
            let reply = self.lookup.request(Method::GET, &url, INDEX).await?;
            match reply.status.as_u16() {
                200 => {}
                400 | 404 | 405 | 406 | 501 => break,
                _ => return Err(self.lookup.refusal(&reply)),
            }
            referrers.extend(signers_in(&serde_json::from_slice(&reply.body).unwrap_or_default()));
            next = next_link(&reply.headers).and_then(|link| super::tags::follow(&url, &link));
        }
        Ok(())
    }

    async fn read(&mut self, digest: &str, is_referrer: bool) -> Result<(), Problem> {
        self.spend()?;
        let body = manifest::content(self.lookup, ContentKind::Manifest, digest).await?;
        for proof in proofs_in(body.unwrap_or_default(), is_referrer.then_some(digest)) {
            self.fetch(proof).await?;
        }
        Ok(())
    }

    async fn fetch(&mut self, proof: Signature) -> Result<(), Problem> {
        self.spend()?;
        let blob = manifest::bytes(self.lookup, ContentKind::Blob, &proof.blob).await?;
        let blob = blob.filter(|blob| blob.len() <= MAX_BLOB);
        self.found.extend(blob.map(|blob| SignedStatement { proof, blob }));
        Ok(())
    }

    fn spend(&mut self) -> Result<(), Problem> {
        self.asked += 1;
        if self.asked <= 2 * MAX_SIGNATURES {
            return Ok(());
        }
        let cause = format!("{} has over {MAX_SIGNATURES} signatures for it", self.lookup.host());
        Err(Problem::new(cause, "delete those that are not needed"))
    }
}

/// The digests of the referrers that may be signatures.
fn signers_in(index: &Value) -> Vec<String> {
    let may_sign = |entry: &&Value| {
        let predicate = entry["annotations"]["dev.sigstore.bundle.predicateType"].as_str();
        let is_known = |kind: &str| REFERRER_TYPES.iter().any(|known| kind.starts_with(known));
        predicate.is_none_or(|predicate| predicate == SIGNING_PREDICATE)
            && entry["artifactType"].as_str().is_none_or(is_known)
    };
    let entries = index["manifests"].as_array().into_iter().flatten();
    entries.filter(may_sign).filter_map(digest_in).take(2 * MAX_SIGNATURES).collect()
}

/// The newest first.
fn proofs_in(manifest: Value, referrer: Option<&str>) -> Vec<Signature> {
    let proof = |layer: &Value| {
        let signature = layer["annotations"][SIGNATURE].as_str().map(str::to_owned);
        let is_bundle = layer["mediaType"].as_str().is_some_and(|t| t.starts_with(BUNDLE_TYPE));
        let is_small = layer["size"].as_u64().is_some_and(|size| size <= MAX_BLOB as u64);
        let blob = digest_in(layer).filter(|_| is_small && (is_bundle || signature.is_some()))?;
        Some(Signature { manifest: referrer.map(str::to_owned), blob, signature })
    };
    manifest["layers"].as_array().into_iter().flatten().rev().filter_map(proof).collect()
}

fn digest_in(descriptor: &Value) -> Option<String> {
    descriptor["digest"].as_str().filter(|digest| is_digest(digest)).map(str::to_owned)
}
