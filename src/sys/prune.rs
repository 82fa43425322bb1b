//! Keeps the cache within its bounds. The folder may hold a person's files too, so nothing is
//! removed that does not have one of our names.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::disk_cache::CacheFolder;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const UNUSED: Duration = DAY.saturating_mul(30);
const MAX_BYTES: u64 = 10 << 30;
const STAMP: &str = "pruned";

/// A record, or the lock file that stands for a repository's folder.
struct CacheEntry {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

/// Prunes a cache that is in use, unless that was done in the last day.
pub fn daily(cache_dir: Option<&Path>) {
    let Some(dir) = cache_dir else { return };
    let stamp = dir.join(STAMP);
    let age = fs::metadata(&stamp)
        .and_then(|stamp| stamp.modified())
        .ok()
        .and_then(|time| time.elapsed().ok());
    if age.is_none_or(|age| age > DAY)
        && CacheFolder::ALL.iter().any(|folder| dir.join(folder.name()).is_dir())
        && File::options()
            .create(true)
            .append(true)
            .open(stamp)
            .and_then(|file| file.set_modified(SystemTime::now()))
            .is_ok()
    {
        prune(dir, MAX_BYTES);
    }
}

/// Removes what has long been unused, and then what was used least recently.
fn prune(dir: &Path, max_bytes: u64) {
    let in_folder = |folder: CacheFolder| {
        let all = fs::read_dir(dir.join(folder.name())).into_iter().flatten();
        all.filter_map(move |entry| CacheEntry::at(folder, entry.ok()?.path()))
    };
    let mut entries = Vec::from_iter(CacheFolder::ALL.into_iter().flat_map(in_folder));
    entries.sort_by_key(|entry| entry.used);
    let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
    for entry in entries {
        if (total > max_bytes || entry.used.elapsed().is_ok_and(|age| age > UNUSED))
            && entry.remove().is_ok()
        {
            total -= entry.bytes;
        }
    }
}

impl CacheEntry {
    /// `None` unless its name is one of ours. The folders without a number could be a person's too.
    fn at(folder: CacheFolder, path: PathBuf) -> Option<Self> {
        let (name, metadata) = (path.file_name()?.to_str()?, fs::symlink_metadata(&path).ok()?);
        let (hash, lengths) = match folder {
            CacheFolder::Git => (name.strip_suffix(".lock")?, 16..=16),
            CacheFolder::Memory => (name, 32..=32),
            _ => (name.rsplit('-').next()?, 16..=128),
        };
        let is_hash =
            lengths.contains(&hash.len()) && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hash
            || !metadata.is_file()
            || path.extension().is_some() != matches!(folder, CacheFolder::Git)
        {
            return None;
        }
        let bytes = match folder {
            CacheFolder::Git => {
                let files = WalkDir::new(path.with_extension("")).into_iter().flatten();
                files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
            }
            _ => metadata.len(),
        };
        Some(Self { used: metadata.modified().ok()?, bytes, path })
    }

    /// A repository's lock file stays, since another process may be about to lock it.
    fn remove(&self) -> std::io::Result<()> {
        if self.path.extension().is_none() {
            return fs::remove_file(&self.path);
        }
        let lock = File::open(&self.path)?;
        lock.try_lock()?;
        fs::remove_dir_all(self.path.with_extension(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_go_first_and_one_in_use_stays() {
        let dir = tempfile::tempdir().unwrap();
        let folders =
            ["a", "b", "c", "d"].map(|digit| dir.path().join("git").join(digit.repeat(16)));
        let locks = Vec::from_iter(folders.iter().zip([4, 3, 2, 1]).map(|(folder, days)| {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join("pack"), vec![0; 100_000]).unwrap();
            let lock = File::create(folder.with_extension("lock")).unwrap();
            lock.set_modified(SystemTime::now() - DAY * days).unwrap();
            lock
        }));
        locks[0].lock().unwrap();
        prune(dir.path(), 250_000);
        assert_eq!(folders.map(|folder| folder.exists()), [true, false, false, true]);
    }
}
