//! Loads a repository's memory from its ref, and saves it there, or else in the cache.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::git_store::GitStore;
use super::outcome::git_failure;
use crate::domain::memory::{Memory, MemoryFault};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::{Author, MEMORY_REF, ObjectId, Refs};
use crate::domain::types::text::fingerprint;
use crate::git::PushError;
use crate::sys::disk_cache::{CacheFolder, DiskCache};

/// How often to try when another run keeps writing the memory first.
const ATTEMPTS: usize = 3;
const SUBJECT: &str = "Update imagebump's memory";

/// One repository's memory during a pass.
pub struct RepoMemory {
    pub facts: Mutex<Memory>,
    remote: Mutex<RemoteMemory>,
    /// The author of the bot's other commits, and what their subjects start with.
    style: Mutex<Option<(Option<Author>, String)>>,
    cache: MemoryCache,
    warnings: Mutex<Vec<Diagnostic>>,
    is_read_only: bool,
}

/// The ref as it was last read or written.
#[derive(Default)]
struct RemoteMemory {
    tip: Option<ObjectId>,
    memory: Memory,
    is_damaged: bool,
    /// Every place where this pass has seen it. Empty until it is read.
    seen: BTreeSet<Option<ObjectId>>,
    /// The cache has facts that it lacks.
    is_behind_cache: bool,
    has_refused: bool,
}

/// The place on disk of a memory that is not on a remote.
#[derive(Default)]
pub struct MemoryCache {
    cache: DiskCache,
    key: String,
}

#[derive(Serialize, Deserialize)]
struct CachedMemory {
    /// Where the remote's ref was. While it is there, this memory has all that it has.
    tip: Option<ObjectId>,
    memory: Box<RawValue>,
}

impl MemoryCache {
    pub fn new<'a>(cache_dir: Option<&Path>, key: impl IntoIterator<Item = &'a str>) -> Self {
        Self { cache: DiskCache::new(cache_dir, CacheFolder::Memory), key: fingerprint(key, 32) }
    }

    pub fn get(&self) -> Option<(Option<ObjectId>, Memory)> {
        let CachedMemory { tip, memory } = self.cache.get::<Option<_>>(&self.key)??;
        Some((tip, Memory::parse(memory.get().as_bytes()).ok()?))
    }

    pub fn put(&self, tip: Option<ObjectId>, memory: &Memory) {
        let memory = RawValue::from_string(memory.to_text()).ok();
        self.cache.put(&self.key, &memory.map(|memory| CachedMemory { tip, memory }));
    }

    fn clear(&self) {
        self.cache.put(&self.key, &());
    }
}

/// What it means for a command that the memory cannot be read.
pub fn fault_diagnostic(fault: &MemoryFault) -> Diagnostic {
    match fault {
        MemoryFault::Damaged => Problem::new(
            format!("`{MEMORY_REF}` does not hold a memory that can be read"),
            "let only the bot write that ref; `run` replaces it, reads the holds from the pull \
             requests again, and starts the clocks of `minimumAge` anew",
        )
        .general(Code::DamagedMemory),
        MemoryFault::Newer => Problem::new(
            format!("a newer release of imagebump wrote `{MEMORY_REF}`"),
            format!("upgrade imagebump, or delete the memory with `git push origin :{MEMORY_REF}`"),
        )
        .general(Code::NewerMemory),
    }
}

impl RepoMemory {
    pub fn new(cache: MemoryCache, is_read_only: bool) -> Self {
        let (facts, remote, style, warnings) = Default::default();
        Self { facts, remote, style, cache, warnings, is_read_only }
    }

    /// Takes in the ref, unless this pass has seen it there.
    pub async fn load(&self, git: &dyn GitStore, refs: &Refs) -> Result<(), Diagnostic> {
        let is_first = self.remote.lock().seen.is_empty();
        if !self.remote.lock().seen.contains(&refs.memory().cloned()) {
            self.take_in(git, refs.memory().cloned()).await?;
        }
        if is_first {
            let (mut facts, mut remote) = (self.facts.lock(), self.remote.lock());
            if let Some((tip, cached)) = self.cache.get() {
                remote.is_behind_cache = true;
                match tip == remote.tip {
                    true => *facts = cached,
                    false => facts.images.merge(&cached.images),
                }
            }
            // That a branch is gone is not worth a write.
            for memory in [&mut *facts, &mut remote.memory] {
                memory.receipts.retain(|branch, _| refs.branches.contains_key(branch));
            }
        }
        Ok(())
    }

    async fn take_in(&self, git: &dyn GitStore, tip: Option<ObjectId>) -> Result<(), Diagnostic> {
        let (tip, text) = read(git, tip).await.map_err(git_failure)?;
        let parsed = text.map(|text| Memory::parse(&text));
        let (mut facts, mut remote) = (self.facts.lock(), self.remote.lock());
        remote.is_damaged = matches!(parsed, Some(Err(_)));
        remote.memory = match parsed {
            Some(Ok(theirs)) => {
                facts.merge(&remote.memory, &theirs);
                theirs
            }
            Some(Err(fault @ MemoryFault::Newer)) => return Err(fault_diagnostic(&fault)),
            Some(Err(fault)) => {
                self.warn([fault_diagnostic(&fault)]);
                Memory::default()
            }
            None => Memory::default(),
        };
        remote.seen.insert(tip.clone());
        remote.tip = tip;
        Ok(())
    }

    /// Makes its commit look like the bot's others. The first call counts.
    pub fn write_like(&self, author: Option<Author>, subject_prefix: String) {
        self.style.lock().get_or_insert((author, subject_prefix));
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = Diagnostic>) {
        self.warnings.lock().extend(warnings);
    }

    pub fn into_warnings(self) -> Vec<Diagnostic> {
        self.warnings.into_inner()
    }

    /// The gates' receipts for what a branch offers.
    pub fn receipts(&self, branch: &str) -> BTreeSet<String> {
        self.facts.lock().receipts.get(branch).cloned().unwrap_or_default()
    }

    /// After a failure the earlier receipts stay too, since their bumps may have been kept.
    pub fn keep_receipts<'r>(
        &self,
        branch: &str,
        receipts: impl Iterator<Item = &'r str>,
        has_failed: bool,
    ) {
        let all = &mut self.facts.lock().receipts;
        let mut own = all.remove(branch).filter(|_| has_failed).unwrap_or_default();
        own.extend(receipts.map(str::to_owned));
        all.extend((!own.is_empty()).then(|| (branch.to_owned(), own)));
    }

    /// Saves it if a fact is new. `is_complete` says that the pass has used all that is still needed.
    pub async fn save(&self, git: &dyn GitStore, is_complete: bool) {
        if self.is_read_only || self.remote.lock().seen.is_empty() {
            return;
        }
        let _writing = super::shutdown::writing().await;
        let has_refused = self.remote.lock().has_refused;
        if !has_refused {
            match self.push(git, is_complete).await {
                Ok(()) if std::mem::take(&mut self.remote.lock().is_behind_cache) => {
                    return self.cache.clear();
                }
                Ok(()) => return,
                Err(problem) => self.warn([not_saved(&problem)]),
            }
        }
        let (facts, mut remote) = (self.facts.lock(), self.remote.lock());
        remote.has_refused = true;
        self.cache.put(remote.tip.clone(), &facts);
    }

    async fn push(&self, git: &dyn GitStore, is_complete: bool) -> Result<(), Problem> {
        let (author, prefix) = self.style.lock().clone().unwrap_or_default();
        for _ in 0..ATTEMPTS {
            let Some((from, memory)) = self.news(is_complete) else { return Ok(()) };
            let (text, message) = (memory.to_text(), format!("{prefix}{SUBJECT}"));
            match git.write_memory(from.as_deref(), &text, &message, author.as_ref()).await {
                Ok(tip) => {
                    tracing::info!(from, to = tip, "wrote the memory");
                    let mut remote = self.remote.lock();
                    remote.seen.insert(tip.clone());
                    (remote.tip, remote.memory, remote.is_damaged) = (tip, memory, false);
                    return Ok(());
                }
                Err(PushError::Failed(problem)) => return Err(problem),
                Err(PushError::Moved | PushError::Queued) => {
                    let tip = git.refs().await?.memory().cloned();
                    self.take_in(git, tip).await.map_err(|error| error.problem)?;
                }
            }
        }
        Err(Problem::new(format!("another run wrote it first {ATTEMPTS} times"), ""))
    }

    /// The lease and the memory to write, unless the remote has all that is worth keeping.
    fn news(&self, is_complete: bool) -> Option<(Option<ObjectId>, Memory)> {
        let (mut facts, remote) = (self.facts.lock(), self.remote.lock());
        let is_due = |facts: &Memory| remote.is_damaged || facts.has_news_for(&remote.memory);
        if !is_due(&facts) {
            return None;
        }
        facts.prune(is_complete.then(Timestamp::now));
        is_due(&facts).then(|| (remote.tip.clone(), facts.clone()))
    }
}

/// The ref's commit and its file. If another run has just replaced that commit, the server may no
/// longer send it, so the one that is there now is read.
async fn read(
    git: &dyn GitStore,
    tip: Option<ObjectId>,
) -> Result<(Option<ObjectId>, Option<Vec<u8>>), Problem> {
    let Some(tip) = tip else { return Ok((None, None)) };
    let problem = match git.read_memory(&tip).await {
        Ok(text) => return Ok((Some(tip), Some(text))),
        Err(problem) => problem.about(format!("cannot read `{MEMORY_REF}`")),
    };
    match git.refs().await.map(|refs| refs.memory().cloned()) {
        Ok(None) => Ok((None, None)),
        Ok(Some(now)) if now != tip => Ok((Some(now.clone()), Some(git.read_memory(&now).await?))),
        _ => Err(problem),
    }
}

fn not_saved(problem: &Problem) -> Diagnostic {
    let cause = format!(
        "cannot write `{MEMORY_REF}`, so the memory is kept in the cache: {}",
        problem.cause
    );
    let remedy = "let the bot force-push that ref; until then keep the cache between runs, or the \
                  clocks of `minimumAge` start anew in each";
    Problem::new(cause, remedy).general(Code::MemoryNotSaved)
}
