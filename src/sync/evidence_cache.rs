//! Release notes on disk, by the digests of the two images.

use std::path::Path;

use crate::domain::pull_request::Notes;
use crate::domain::types::text::fingerprint;
use crate::sys::disk_cache::{CacheFolder, DiskCache};

/// The place of one bump's notes.
pub struct NotesEntry {
    cache: DiskCache,
    key: String,
}

impl NotesEntry {
    pub fn new<'a>(cache_dir: Option<&Path>, key: impl IntoIterator<Item = &'a str>) -> Self {
        Self { cache: DiskCache::new(cache_dir, CacheFolder::Notes), key: fingerprint(key, 32) }
    }

    pub fn get(&self) -> Option<Notes> {
        self.cache.get(&self.key)
    }

    pub fn put(&self, notes: &Notes) {
        self.cache.put(&self.key, notes);
    }
}
