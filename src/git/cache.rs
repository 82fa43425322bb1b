//! The local copy of one remote. It only saves time: deleting it changes no result.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use parking_lot::{Mutex, MutexGuard};

use super::command::Git;
use super::errors::GitError;
use super::known::KnownObjects;
use super::remote::{NAME, Remote, RemoteFailure};
use super::signer::CommitSigner;
use crate::domain::types::diagnostic::{Problem, ProblemKind};
use crate::domain::types::git::Refs;
use crate::domain::types::text::fingerprint;
use crate::sys::disk_cache::CacheFolder;
use crate::sys::scratch::ScratchFolder;

/// Each fetch leaves a pack. Starting over is cheaper than repacking.
const MAX_PACK_FILES: usize = 600;
const PROBE_BYTES: usize = 64 << 10;
pub const LOCAL: &str = "check that git is 2.38 or later and that the cache folder has free space";
pub const FETCH: [&str; 5] =
    ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no"];

pub struct GitCache {
    remote: Remote,
    dir: PathBuf,
    is_sha256: bool,
    /// Whether an earlier pass left it, so that it may be the cause of a failure.
    warm: bool,
    /// Whether something has failed that the cache may have caused.
    suspected: AtomicBool,
    /// Whether something has failed that the cache cannot have caused.
    excused: AtomicBool,
    pub(super) signer: OnceLock<Arc<dyn CommitSigner>>,
    known: Mutex<KnownObjects>,
    claim: Claim,
}

/// Held for as long as the folder is in use.
enum Claim {
    Lock { _file: File },
    Scratch { _folder: ScratchFolder },
}

impl GitCache {
    /// Uses a scratch folder if `root` is unwritable, or another process has this repository open.
    /// Those who may need one remote at the same time each give another `purpose`.
    pub async fn open(
        root: Option<&Path>,
        purpose: &[String],
        remote: &Remote,
        refs: &Refs,
    ) -> Result<Self, Problem> {
        let lasting = root.and_then(|root| {
            let note = |error: &io::Error| tracing::info!(%error, root = %root.display(), "not using the cache");
            claim(root, &fingerprint([&remote.url].into_iter().chain(purpose), 16)).inspect_err(note).ok()
        });
        let (dir, claim) = lasting.map_or_else(scratch, Ok)?;
        let packs = fs::read_dir(dir.join("objects/pack")).map(Iterator::count);
        let is_sha256 = refs.branches.values().any(|id| id.len() == 64);
        let mut cache = Self {
            remote: remote.clone(),
            dir,
            is_sha256,
            warm: true,
            suspected: false.into(),
            excused: false.into(),
            signer: OnceLock::new(),
            known: Mutex::default(),
            claim,
        };
        if !packs.is_ok_and(|packs| packs <= MAX_PACK_FILES) {
            cache.empty().await?;
        }
        Ok(cache)
    }

    /// Does what may cure these failures, if anything, and says whether to try again.
    pub async fn recover(&mut self, failures: &[&Problem]) -> Result<bool, Problem> {
        if failures.iter().any(|problem| self.is_full(problem)) {
            self.leave()?;
        } else if failures.is_empty() || !self.is_warm() {
            return Ok(false);
        }
        tracing::info!("git failed; trying again with an empty cache");
        self.empty().await.map(|()| true)
    }

    fn is_full(&self, problem: &Problem) -> bool {
        // Git does not always say why a write failed, and it removes a pack that did not fit.
        let probe = || {
            tempfile::tempfile_in(self.dir.parent().unwrap_or(&self.dir))?
                .write_all(&[0; PROBE_BYTES])
        };
        matches!(self.claim, Claim::Lock { .. })
            && (problem.kind == ProblemKind::DiskFull || probe().is_err())
    }

    /// Frees its place in the cache, and moves to a scratch folder.
    fn leave(&mut self) -> Result<(), Problem> {
        tracing::info!(dir = %self.dir.display(), "the cache is full; not using it");
        let _ = fs::remove_dir_all(&self.dir);
        (self.dir, self.claim) = scratch()?;
        Ok(())
    }

    /// Whether emptying it could help. It cannot if all that failed was the server's doing.
    fn is_warm(&self) -> bool {
        self.warm
            && (self.suspected.load(Ordering::Relaxed) || !self.excused.load(Ordering::Relaxed))
    }

    async fn empty(&mut self) -> Result<(), Problem> {
        match self.start_over().await {
            Err(problem) if self.is_full(&problem) => {
                self.leave()?;
                self.start_over().await
            }
            outcome => outcome,
        }
    }

    async fn start_over(&mut self) -> Result<(), Problem> {
        self.warm = false;
        *self.known() = KnownObjects { seen: Some(HashSet::new()), ..KnownObjects::default() };
        // If this fails, so does what follows, with a better message.
        let _ = fs::remove_dir_all(&self.dir);
        let format = if self.is_sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
        self.local(&["init", "--quiet", "--bare", "--template=", format], b"").await.map(drop)
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    pub(super) fn known(&self) -> MutexGuard<'_, KnownObjects> {
        self.known.lock()
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) async fn git(&self) -> Result<Git<'_>, Problem> {
        self.remote.git(&self.dir).await.map_err(|problem| self.excuse_cache(problem))
    }

    pub(super) fn suspect_cache(&self, problem: Problem) -> Problem {
        self.suspected.store(true, Ordering::Relaxed);
        problem
    }

    pub(super) fn excuse_cache(&self, problem: Problem) -> Problem {
        self.excused.store(true, Ordering::Relaxed);
        problem
    }

    pub(super) fn judge(&self, RemoteFailure { problem, error }: RemoteFailure) -> Problem {
        if error == GitError::Unknown {
            self.suspect_cache(problem)
        } else {
            self.excuse_cache(problem)
        }
    }

    pub(super) async fn local(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, Problem> {
        self.git()
            .await?
            .read(args, input, LOCAL)
            .await
            .map_err(|problem| self.suspect_cache(problem))
    }

    pub(super) async fn local_text(&self, args: &[&str]) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.local(args, b"").await?).trim_end().to_owned())
    }

    pub(super) fn local_failure(&self, args: &[&str], said: &[u8]) -> Problem {
        self.suspect_cache(Git::at(&self.dir).failure(args, said, LOCAL))
    }

    /// Fetches a commit with `depth` commits of history, unless an earlier fetch brought it.
    pub(super) async fn ensure(&self, commit: &str, depth: u32) -> Result<(), Problem> {
        if !self.has_seen(commit).await? {
            self.fetch(&[commit], depth).await?;
        }
        Ok(())
    }

    pub(super) async fn has_seen(&self, commit: &str) -> Result<bool, Problem> {
        if self.known().seen.is_none() {
            let all =
                self.local_text(&["for-each-ref", "--format=%(objectname)", "refs/seen"]).await?;
            self.known().seen = Some(all.lines().map(str::to_owned).collect());
        }
        Ok(self.known().seen.iter().any(|seen| seen.contains(commit)))
    }

    /// Fetches commits and their trees, but no file.
    pub(super) async fn fetch(&self, commits: &[&str], depth: u32) -> Result<(), Problem> {
        self.try_fetch(commits, depth).await.map_err(|failure| self.judge(failure))
    }

    pub(super) async fn try_fetch(
        &self,
        commits: &[&str],
        depth: u32,
    ) -> Result<(), RemoteFailure> {
        let refspecs: String = commits.iter().map(|id| format!("+{id}:refs/seen/{id}\n")).collect();
        let depth = format!("--depth={depth}");
        let args = [&FETCH[..], &[&depth, "--filter=blob:none", "--stdin", NAME]].concat();
        self.remote.transfer(&self.dir, &args, refspecs.as_bytes()).await?;
        if let Some(seen) = &mut self.known().seen {
            seen.extend(commits.iter().map(|id| (*id).to_owned()));
        }
        Ok(())
    }
}

fn scratch() -> Result<(PathBuf, Claim), Problem> {
    let folder = ScratchFolder::new().map_err(|error| {
        Problem::new(format!("there is no writable folder for git: {error}"), "pass `--cache-dir`")
    })?;
    Ok((folder.path().join("git"), Claim::Scratch { _folder: folder }))
}

fn claim(root: &Path, name: &str) -> io::Result<(PathBuf, Claim)> {
    let folder = std::path::absolute(root)?.join(CacheFolder::Git.name());
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    let dir = folder.join(name);
    let file = File::create(dir.with_extension("lock"))?;
    file.try_lock()?;
    // What is in use is not pruned.
    file.set_modified(std::time::SystemTime::now()).ok();
    Ok((dir, Claim::Lock { _file: file }))
}
