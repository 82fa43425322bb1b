//! Metadata on disk, by digest. It only saves time: a record that is not intact is not there.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::manifest_summary::ManifestSummary;
use super::metadata::Metadata;
use crate::domain::types::image::Image;
use crate::domain::types::text::fingerprint;

/// Names the folder, so that versions with different records can share a cache.
const FORMAT: &str = "images-2";
const MAX_RECORD: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct MetadataCache {
    folder: Option<PathBuf>,
}

impl MetadataCache {
    pub fn new(cache_dir: Option<PathBuf>) -> Self {
        Self { folder: cache_dir.map(|dir| dir.join(FORMAT)) }
    }

    pub fn get(&self, digest: &str) -> Option<Metadata> {
        self.read(digest)
    }

    pub fn put(&self, digest: &str, metadata: &Metadata) {
        if metadata.is_verified() {
            self.keep(digest, metadata);
        }
    }

    pub fn outline(&self, digest: &str) -> Option<ManifestSummary> {
        self.read(&format!("outline:{digest}"))
    }

    pub fn put_outline(&self, digest: &str, outline: &ManifestSummary) {
        if outline.is_verified() && self.outline(digest).is_none() {
            self.keep(&format!("outline:{digest}"), outline);
        }
    }

    /// Whether a manifest of this tag was kept. The tag may have moved since.
    pub fn has_seen(&self, image: &Image, tag: &str) -> bool {
        self.read::<()>(&tag_key(image, tag)).is_some()
    }

    pub fn see(&self, image: &Image, tag: &str) {
        if !self.has_seen(image, tag) {
            self.keep(&tag_key(image, tag), &());
        }
    }

    fn read<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let path = self.folder.as_ref()?.join(file_name(key));
        let mut text = String::new();
        // Opening a pipe would block.
        let file = path.is_file().then(|| File::open(&path).ok())??;
        file.take(MAX_RECORD).read_to_string(&mut text).ok()?;
        let (sum, record) = text.split_once('\n')?;
        (sum == checksum(key, record)).then(|| serde_json::from_str(record).ok())?
    }

    fn keep(&self, key: &str, record: &impl Serialize) {
        let Some(folder) = &self.folder else { return };
        if let Err(error) = write(folder, key, record) {
            tracing::debug!(%error, ?folder, "not caching an image's metadata");
        }
    }
}

/// A reader that comes too early finds a record that is not intact.
fn write(folder: &Path, key: &str, record: &impl Serialize) -> io::Result<()> {
    let record = serde_json::to_string(record)?;
    let path = folder.join(file_name(key));
    let mut file = File::create_new(&path).or_else(|error| {
        match error.kind() {
            io::ErrorKind::AlreadyExists => fs::remove_file(&path)?,
            _ => fs::create_dir_all(folder)?,
        }
        File::create_new(&path)
    })?;
    file.write_all(format!("{}\n{record}", checksum(key, &record)).as_bytes())
}

fn tag_key(image: &Image, tag: &str) -> String {
    format!("tag:{}", fingerprint([&image.host, &image.path, tag], 32))
}

fn file_name(digest: &str) -> String {
    digest.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// It covers the digest, so a record under another's name is not believed either.
fn checksum(digest: &str, record: &str) -> String {
    fingerprint([digest, record], 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_record_under_its_own_name_is_believed() {
        let dir = tempfile::tempdir().unwrap();
        let (store, folder) =
            (MetadataCache::new(Some(dir.path().into())), dir.path().join(FORMAT));
        store.put("sha256:a", &Metadata::default());
        assert_eq!(store.get("sha256:a"), Some(Metadata::default()));

        let text = fs::read_to_string(folder.join("sha256-a")).unwrap();
        fs::write(folder.join("sha256-b"), &text).unwrap();
        assert_eq!(store.get("sha256:b"), None);
        for damaged in [&text.replace("Other", "Image"), &text[..text.len() - 1], ""] {
            fs::write(folder.join("sha256-a"), damaged).unwrap();
            assert_eq!(store.get("sha256:a"), None);
        }
        store.put("sha256:a", &Metadata::default());
        assert_eq!(store.get("sha256:a"), Some(Metadata::default()));

        let unwritable = MetadataCache::new(Some(folder.join("sha256-a")));
        unwritable.put("sha256:a", &Metadata::default());
        assert_eq!(unwritable.get("sha256:a"), None);
    }
}
