//! Notes on disk, by the digests of the two images. It only saves requests.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::NamedTempFile;

use crate::domain::pull_request::Notes;
use crate::domain::types::text::fingerprint;

/// Names the folder, so that versions with different records can share a cache.
const FORMAT: &str = "notes-1";
const MAX_RECORD: u64 = 1 << 20;

/// The place of one bump's notes.
pub struct NotesEntry(Option<PathBuf>);

impl NotesEntry {
    pub fn new<'a>(cache_dir: Option<&Path>, key: impl IntoIterator<Item = &'a str>) -> Self {
        Self(cache_dir.map(|dir| dir.join(FORMAT).join(fingerprint(key, 32))))
    }

    pub fn get(&self) -> Option<Notes> {
        let path = self.0.as_ref()?;
        fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_RECORD)?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn put(&self, notes: &Notes) {
        if let Some(Err(error)) = self.0.as_ref().map(|path| write(path, notes)) {
            tracing::debug!(%error, "not caching release notes");
        }
    }
}

fn write(path: &Path, notes: &Notes) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(notes)?)?;
    file.persist(path)?;
    Ok(())
}
