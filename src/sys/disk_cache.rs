//! Small records on disk, by key. They may be lost at any time: a record that is not intact is not there.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::domain::types::text::fingerprint;

/// The largest is a repository's memory.
const MAX_RECORD: u64 = 40 << 20;

/// What the cache holds.
#[derive(Clone, Copy)]
pub enum CacheFolder {
    Charts,
    Git,
    Idle,
    Images,
    Memory,
    /// A new field of release notes needs a new format.
    Notes,
    RateLimits,
    Sweeps,
    Waits,
}

impl CacheFolder {
    pub const ALL: [Self; 9] = [
        Self::Charts,
        Self::Git,
        Self::Idle,
        Self::Images,
        Self::Memory,
        Self::Notes,
        Self::RateLimits,
        Self::Sweeps,
        Self::Waits,
    ];

    /// A new format gets a new number, so that releases can share a cache.
    pub fn name(self) -> &'static str {
        match self {
            Self::Charts => "charts-1",
            Self::Git => "git",
            Self::Idle => "idle-1",
            Self::Images => "images-4",
            Self::Memory => "memory",
            Self::Notes => "notes-2",
            Self::RateLimits => "rate-limits-v1",
            Self::Sweeps => "sweeps-1",
            Self::Waits => "waits-1",
        }
    }
}

/// Without a folder it keeps nothing.
#[derive(Clone, Default)]
pub struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    pub fn new(cache_dir: Option<&Path>, folder: CacheFolder) -> Self {
        Self { folder: cache_dir.map(|dir| dir.join(folder.name())) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let mut text = String::new();
        self.file(key)?.take(MAX_RECORD).read_to_string(&mut text).ok()?;
        let (sum, record) = text.split_once('\n')?;
        (sum == checksum(key, record)).then(|| serde_json::from_str(record).ok())?
    }

    /// Replaces the record in one step. A failure is only logged.
    pub fn put(&self, key: &str, record: &impl Serialize) {
        if let (Some(folder), Ok(record)) = (&self.folder, serde_json::to_string(record)) {
            let text = format!("{}\n{record}", checksum(key, &record));
            // A first one needs no rename: until it is whole, its checksum does not fit.
            if create(&folder.join(file_name(key)), &text).is_err() {
                self.put_file(key, &mut text.as_bytes());
            }
        }
    }

    /// What [`Self::put_file`] kept. The caller must check that it is intact.
    pub fn file(&self, key: &str) -> Option<File> {
        let path = self.folder.as_ref()?.join(file_name(key));
        // Opening a pipe would block.
        let written = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.modified().ok()?;
        let file = File::open(path).ok()?;
        // What is in use is not pruned.
        if written.elapsed().is_ok_and(|age| age > super::prune::DAY) {
            file.set_modified(std::time::SystemTime::now()).ok();
        }
        Some(file)
    }

    pub fn remove(&self, key: &str) {
        self.folder.iter().for_each(|folder| drop(fs::remove_file(folder.join(file_name(key)))));
    }

    pub fn put_file(&self, key: &str, content: &mut dyn Read) {
        let Some(folder) = &self.folder else { return };
        if let Err(error) = write(folder, key, content) {
            tracing::debug!(%error, folder = %folder.display(), "not caching a record");
        }
    }

    /// A file without a name. The system's folder for those may be in memory, so it comes second.
    pub fn scratch_file(&self) -> io::Result<File> {
        let folder = self.folder.as_ref().filter(|folder| fs::create_dir_all(folder).is_ok());
        folder
            .and_then(|folder| tempfile::tempfile_in(folder).ok())
            .map_or_else(tempfile::tempfile, Ok)
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)?.write_all(text.as_bytes())
}

fn write(folder: &Path, key: &str, content: &mut dyn Read) -> io::Result<()> {
    let create = || NamedTempFile::new_in(folder);
    let mut file = create().or_else(|_| fs::create_dir_all(folder).and_then(|()| create()))?;
    io::copy(content, &mut file)?;
    file.persist(folder.join(file_name(key)))?;
    Ok(())
}

fn file_name(key: &str) -> String {
    key.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// The checksum covers the key, so a record under another's name is not believed either.
fn checksum(key: &str, record: &str) -> String {
    fingerprint([key, record], 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_record_under_its_own_name_is_believed() {
        let dir = tempfile::tempdir().unwrap();
        let (cache, folder) =
            (DiskCache::new(Some(dir.path()), CacheFolder::Memory), dir.path().join("memory"));
        cache.put("sha256:a", &"kept");
        assert_eq!(cache.get("sha256:a"), Some("kept".to_owned()));

        let text = fs::read_to_string(folder.join("sha256-a")).unwrap();
        fs::write(folder.join("sha256-b"), &text).unwrap();
        assert_eq!(cache.get::<String>("sha256:b"), None);
        for damaged in [&text.replace("kept", "lost"), &text[..text.len() - 1], ""] {
            fs::write(folder.join("sha256-a"), damaged).unwrap();
            assert_eq!(cache.get::<String>("sha256:a"), None);
        }
        cache.put("sha256:a", &"kept");
        assert_eq!(cache.get("sha256:a"), Some("kept".to_owned()));

        cache.put("large", &"x".repeat(MAX_RECORD as usize));
        assert_eq!(cache.get::<String>("large"), None);

        let unwritable = DiskCache::new(Some(&folder.join("sha256-a")), CacheFolder::Memory);
        unwritable.put("sha256:a", &"kept");
        assert_eq!(unwritable.get::<String>("sha256:a"), None);
    }
}
