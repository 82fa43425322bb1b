//! Temporary folders that are also removed when a signal ends the process.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;

use super::process;

static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct ScratchFolder {
    folder: TempDir,
    _guard: process::CleanupGuard,
}

impl ScratchFolder {
    pub fn new() -> io::Result<Self> {
        Self::made_by(tempfile::tempdir)
    }

    pub fn made_by(make: impl FnOnce() -> io::Result<TempDir>) -> io::Result<Self> {
        let _guard = process::CleanupGuard::new()?;
        let mut all = FOLDERS.lock();
        let folder = make()?;
        all.insert(folder.path().to_owned());
        Ok(Self { folder, _guard })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let mut all = FOLDERS.lock();
        let _ = std::fs::remove_dir_all(self.path());
        all.remove(self.path());
    }
}

/// No other is made until the result is dropped.
pub(super) fn remove_all() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    let all = FOLDERS.lock();
    all.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
    all
}
