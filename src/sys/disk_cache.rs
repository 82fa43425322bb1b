//! Small records on disk, by key. They may be lost at any time: a record that is not intact is not there.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::domain::types::text::fingerprint;

/// The largest is a repository's memory.
const MAX_RECORD: u64 = 40 << 20;

/// Without a folder it keeps nothing.
#[derive(Clone, Default)]
pub struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    /// `format` names the folder, so that versions with different records can share `cache_dir`.
    pub fn new(cache_dir: Option<&Path>, format: &str) -> Self {
        Self { folder: cache_dir.map(|dir| dir.join(format)) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let mut text = String::new();
        self.file(key)?.take(MAX_RECORD).read_to_string(&mut text).ok()?;
        let (sum, record) = text.split_once('\n')?;
        (sum == checksum(key, record)).then(|| serde_json::from_str(record).ok())?
    }

    /// Replaces the record in one step. A failure is only logged.
    pub fn put(&self, key: &str, record: &impl Serialize) {
        if let (Some(_), Ok(record)) = (&self.folder, serde_json::to_string(record)) {
            self.put_file(key, &mut format!("{}\n{record}", checksum(key, &record)).as_bytes());
        }
    }

    /// What [`Self::put_file`] kept. The caller must check that it is intact.
    pub fn file(&self, key: &str) -> Option<File> {
        // Opening a pipe would block.
        File::open(Some(self.folder.as_ref()?.join(file_name(key))).filter(|path| path.is_file())?)
            .ok()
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

fn write(folder: &Path, key: &str, content: &mut dyn Read) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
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
        let (cache, folder) = (DiskCache::new(Some(dir.path()), "v1"), dir.path().join("v1"));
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

        let unwritable = DiskCache::new(Some(&folder.join("sha256-a")), "v1");
        unwritable.put("sha256:a", &"kept");
        assert_eq!(unwritable.get::<String>("sha256:a"), None);
    }
}
