//! Looks up the digest of a tag, and what a digest stands for.

use std::sync::atomic::Ordering::Relaxed;

use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use reqwest::{Method, StatusCode};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::documents::Manifest;
use super::lookup::{Lookup, Want};
use super::transport::RegistryReply;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::is_digest;
use crate::domain::types::registry::DigestAnswer;
use crate::domain::types::text::sha256_hex;

/// With fewer, a registry may answer with the digest of one platform, or of a converted manifest.
const MEDIA_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];

/// For a manifest or a config. Registries take no larger manifest.
const MAX_MIB: usize = 4;

/// `None` if the registry has no such thing.
fn found(lookup: &Lookup<'_>, reply: RegistryReply) -> Result<Option<RegistryReply>, Problem> {
    match reply.status {
        status if status.is_success() => Ok(Some(reply)),
        StatusCode::NOT_FOUND => Ok(None),
        _ => Err(lookup.refusal(&reply)),
    }
}

/// What a HEAD says about a manifest.
#[derive(PartialEq)]
pub enum Head {
    Digest(String),
    Missing,
    /// The registry names no digest, or takes no HEAD.
    Inconclusive,
}

pub async fn head(lookup: &Lookup<'_>, tag: &str) -> Result<Head, Problem> {
    let reply = ask(lookup, Method::HEAD, tag).await?;
    if matches!(reply.status, StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED) {
        return Ok(Head::Inconclusive);
    }
    let Some(reply) = found(lookup, reply)? else { return Ok(Head::Missing) };
    let named = reply.header("docker-content-digest").filter(|digest| is_digest(digest));
    Ok(named.map_or(Head::Inconclusive, |digest| Head::Digest(digest.to_owned())))
}

/// For a tag that is often absent. HEAD comes first, because Docker Hub counts a GET as a pull, and
/// its 404 is believed unless this registry has given a false one.
pub async fn digest(lookup: &Lookup<'_>, tag: &str) -> DigestAnswer {
    match head(lookup, tag).await? {
        Head::Digest(digest) => Ok(Some(digest)),
        Head::Missing if !lookup.session.connection.head_misses_manifests.load(Relaxed) => Ok(None),
        _ => Ok(of_tag(lookup, tag).await?.map(|(digest, _)| digest)),
    }
}

/// The digest and the manifest, by one GET.
pub async fn of_tag(lookup: &Lookup<'_>, tag: &str) -> Result<Option<(String, Manifest)>, Problem> {
    let Some(reply) = found(lookup, ask(lookup, Method::GET, tag).await?)? else { return Ok(None) };
    let manifest = Manifest::read(&reply.body);
    let named = reply.header("docker-content-digest").filter(|digest| {
        is_digest(digest) && (manifest.is_legacy() || has_digest(&reply.body, digest))
    });
    let is_modern = matches!(manifest, Manifest::Index(_) | Manifest::Image(_));
    if !(is_modern || (manifest.is_legacy() && named.is_some())) {
        let cause = format!("the answer from {} is not a manifest", lookup.host());
        return Err(Problem::new(cause, "check the registry and any proxy before it"));
    }
    let summed = || format!("sha256:{}", sha256_hex(&reply.body));
    Ok(Some((named.map_or_else(summed, str::to_owned), manifest)))
}

async fn ask(lookup: &Lookup<'_>, method: Method, tag: &str) -> Result<RegistryReply, Problem> {
    let (url, accept) = (lookup.url(&format!("manifests/{tag}")), MEDIA_TYPES.join(", "));
    lookup.request_manifest(method, &url, Want { accept: &accept, max_mib: MAX_MIB }).await
}

#[derive(Clone, Copy)]
pub enum ContentKind {
    Manifest,
    Blob,
}

/// The manifest that has this digest, or `None` if the registry lacks it.
pub async fn of_digest(lookup: &Lookup<'_>, digest: &str) -> Result<Option<Manifest>, Problem> {
    Ok(bytes(lookup, ContentKind::Manifest, digest).await?.map(|body| Manifest::read(&body)))
}

/// The bytes that have this digest, or `None` if the registry lacks them.
pub async fn bytes(
    lookup: &Lookup<'_>,
    content: ContentKind,
    digest: &str,
) -> Result<Option<Vec<u8>>, Problem> {
    let bad_reply = |what: String| {
        let cause = format!("{} sent {what}", lookup.host());
        Problem::new(cause, "check the registry and any proxy before it, or push the image again")
    };
    if !is_digest(digest) {
        return Err(bad_reply("a manifest that names a part without a valid digest".to_owned()));
    }
    let reply = match content {
        ContentKind::Manifest => ask(lookup, Method::GET, digest).await?,
        ContentKind::Blob => {
            let url = lookup.url(&format!("blobs/{digest}"));
            lookup.request(Method::GET, &url, Want { accept: "*/*", max_mib: MAX_MIB }).await?
        }
    };
    let Some(reply) = found(lookup, reply)? else { return Ok(None) };
    let is_unverifiable =
        || matches!(content, ContentKind::Manifest) && Manifest::read(&reply.body).is_legacy();
    if !has_digest(&reply.body, digest) && !is_unverifiable() {
        return Err(bad_reply(format!("something other than {digest} under that digest")));
    }
    Ok(Some(reply.body))
}

fn has_digest(body: &[u8], digest: &str) -> bool {
    match digest.split_once(':') {
        Some(("sha256", sum)) => sum == hex::encode(Sha256::digest(body)),
        Some(("sha384", sum)) => sum == hex::encode(Sha384::digest(body)),
        Some(("sha512", sum)) => sum == hex::encode(Sha512::digest(body)),
        _ => false,
    }
}
