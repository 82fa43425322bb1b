//! Fetches what cosign stores for a digest: under a signature tag, or as referrers. Nothing here is
//! believed: the signature gate checks it.

use std::collections::BTreeMap;

use oci_client::manifest::{ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE, OciDescriptor};
use reqwest::Method;

use super::documents::{Manifest, annotation};
use super::lookup::{Lookup, Want};
use super::manifest::ContentKind;
use super::store::MetadataCache;
use super::{Registries, manifest};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::registry::{
    MAX_STATEMENT_BYTES, PROVENANCE_PREDICATES, SIGNING_PREDICATE, Signature, Signatures,
    SignedStatement, StatementScope,
};
use crate::sys::http::next_link;

const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const PREDICATE: &str = "dev.sigstore.bundle.predicateType";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// cosign gives the last to a bundle where the registry has no referrers API.
const REFERRER_TYPES: [&str; 3] =
    [BUNDLE_TYPE, "application/vnd.dev.cosign.artifact.sig", "application/vnd.oci.empty"];
const INDEX: Want<'_> = Want { accept: OCI_IMAGE_INDEX_MEDIA_TYPE, max_mib: 4 };
const MAX_SIGNATURES: usize = 100;

type Annotations = BTreeMap<String, String>;

impl Registries {
    pub async fn signatures(
        &self,
        image: &Image,
        digest: &str,
        scope: StatementScope<'_>,
    ) -> Signatures {
        let session = match self.session(image).await {
            Ok(session) => session,
            Err(problem) => return Signatures { found: Vec::new(), problem: Some(problem) },
        };
        let lookup = session.lookup(&image.path).await;
        let mut search = Search {
            lookup: &lookup,
            store: &self.store,
            digest,
            scope,
            found: Vec::new(),
            asked: 0,
        };
        let outcome = match scope {
            StatementScope::Only(location) => search.again(location).await,
            _ => search.by_tag().await.and(search.by_referrers().await),
        };
        Signatures { found: search.found, problem: outcome.err() }
    }
}

struct Search<'a, 's> {
    lookup: &'a Lookup<'s>,
    store: &'a MetadataCache,
    digest: &'a str,
    scope: StatementScope<'a>,
    found: Vec<SignedStatement>,
    asked: usize,
}

impl Search<'_, '_> {
    fn tag(&self, suffix: &str) -> String {
        self.digest.replace(':', "-") + suffix
    }

    /// A blob outlasts a signature that was deleted, so its manifest is asked for too.
    async fn again(&mut self, location: &Signature) -> Result<(), Problem> {
        let reference = location.manifest.clone().unwrap_or_else(|| self.tag(".sig"));
        match manifest::digest(self.lookup, &reference).await? {
            Some(_) => self.fetch(location.clone(), BTreeMap::new()).await,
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
            let index = self.manifest(&digest).await?;
            referrers.extend(index.iter().flat_map(|index| signers_in(index, self.scope)));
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
            referrers.extend(signers_in(&Manifest::read(&reply.body), self.scope));
            next = next_link(&reply.headers).and_then(|link| super::tags::follow(&url, &link));
        }
        Ok(())
    }

    async fn read(&mut self, digest: &str, is_referrer: bool) -> Result<(), Problem> {
        self.spend()?;
        let referrer = is_referrer.then_some(digest);
        let found = self.manifest(digest).await?;
        for (location, annotations) in found.iter().flat_map(|body| signatures_in(body, referrer)) {
            self.fetch(location, annotations).await?;
        }
        Ok(())
    }

    /// Signatures are checked at every pass, and Docker Hub counts each GET. So a manifest comes
    /// from the cache while a HEAD shows that it has not been deleted.
    async fn manifest(&self, digest: &str) -> Result<Option<Manifest>, Problem> {
        if let Some(known) = self.store.signature_manifest(digest) {
            let served = manifest::digest(self.lookup, digest).await?;
            return Ok(served.map(|_| Manifest::read(known.as_bytes())));
        }
        let body = manifest::bytes(self.lookup, ContentKind::Manifest, digest).await?;
        body.iter().for_each(|body| self.store.put_signature_manifest(digest, body));
        Ok(body.map(|body| Manifest::read(&body)))
    }

    async fn fetch(
        &mut self,
        location: Signature,
        annotations: Annotations,
    ) -> Result<(), Problem> {
        self.spend()?;
        let blob = manifest::bytes(self.lookup, ContentKind::Blob, &location.blob).await?;
        let blob = blob.filter(|blob| blob.len() <= MAX_STATEMENT_BYTES);
        self.found.extend(blob.map(|blob| SignedStatement {
            location: Some(location),
            blob,
            annotations,
        }));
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

/// The digests of the referrers that may be statements in this scope.
fn signers_in(index: &Manifest, scope: StatementScope<'_>) -> Vec<String> {
    let takes_provenance = matches!(scope, StatementScope::SignaturesAndProvenance);
    let is_wanted = |predicate: &str| {
        predicate == SIGNING_PREDICATE
            || (takes_provenance && PROVENANCE_PREDICATES.contains(&predicate))
    };
    let may_sign = |entry: &&ImageIndexEntry| {
        let predicate = annotation(entry.annotations.as_ref(), PREDICATE);
        let is_known = |kind: &str| REFERRER_TYPES.iter().any(|known| kind.starts_with(known));
        predicate.is_none_or(is_wanted)
            && entry.artifact_type.as_deref().is_none_or(is_known)
            && is_digest(&entry.digest)
    };
    let signers = index.entries().iter().filter(may_sign);
    signers.map(|entry| entry.digest.clone()).take(2 * MAX_SIGNATURES).collect()
}

/// The newest first.
fn signatures_in(manifest: &Manifest, referrer: Option<&str>) -> Vec<(Signature, Annotations)> {
    let of_layer = |layer: &OciDescriptor| {
        let signature = annotation(layer.annotations.as_ref(), SIGNATURE).map(str::to_owned);
        let signs = layer.media_type.starts_with(BUNDLE_TYPE) || signature.is_some();
        let is_small = usize::try_from(layer.size).is_ok_and(|size| size <= MAX_STATEMENT_BYTES);
        (signs && is_small && is_digest(&layer.digest)).then(|| {
            let (manifest, blob) = (referrer.map(str::to_owned), layer.digest.clone());
            (Signature { manifest, blob, signature }, layer.annotations.clone().unwrap_or_default())
        })
    };
    manifest.layers().iter().rev().filter_map(of_layer).collect()
}
