//! What registries said about images, kept on disk by digest.

use std::path::Path;

use super::manifest_summary::ManifestSummary;
use super::metadata::Metadata;
use crate::domain::types::image::Image;
use crate::domain::types::registry::MAX_STATEMENT_BYTES;
use crate::domain::types::text::fingerprint;
use crate::sys::disk_cache::{CacheFolder, DiskCache};

#[derive(Clone, Default)]
pub struct MetadataCache {
    images: DiskCache,
    /// Of Helm repositories.
    pub indexes: DiskCache,
}

impl MetadataCache {
    pub fn new(cache_dir: Option<&Path>) -> Self {
        Self {
            images: DiskCache::new(cache_dir, CacheFolder::Images),
            indexes: DiskCache::new(cache_dir, CacheFolder::Charts),
        }
    }

    pub fn get(&self, digest: &str) -> Option<Metadata> {
        self.images.get(digest)
    }

    pub fn put(&self, digest: &str, metadata: &Metadata) {
        if metadata.is_verified() {
            self.images.put(digest, metadata);
        }
    }

    pub fn summary(&self, digest: &str) -> Option<ManifestSummary> {
        self.images.get(&summary_key(digest))
    }

    pub fn put_summary(&self, digest: &str, summary: &ManifestSummary) {
        if summary.is_verified() && self.summary(digest).is_none() {
            self.images.put(&summary_key(digest), summary);
        }
    }

    /// The text of a manifest that leads to signatures.
    pub fn signature_manifest(&self, digest: &str) -> Option<String> {
        self.images.get(&signature_key(digest))
    }

    pub fn put_signature_manifest(&self, digest: &str, body: &[u8]) {
        if let Some(text) = str::from_utf8(body).ok().filter(|_| body.len() <= MAX_STATEMENT_BYTES)
        {
            self.images.put(&signature_key(digest), &text);
        }
    }

    /// Whether a manifest of this tag was kept. The tag may have moved since.
    pub fn has_seen(&self, image: &Image, tag: &str) -> bool {
        self.images.get::<()>(&tag_key(image, tag)).is_some()
    }

    pub fn see(&self, image: &Image, tag: &str) {
        if !self.has_seen(image, tag) {
            self.images.put(&tag_key(image, tag), &());
        }
    }
}

fn summary_key(digest: &str) -> String {
    format!("outline:{digest}")
}

fn signature_key(digest: &str) -> String {
    format!("signatures:{digest}")
}

fn tag_key(image: &Image, tag: &str) -> String {
    format!("tag:{}", fingerprint([&image.host, &image.path, tag], 32))
}
