//! The memory of a command that works on a folder: that of the checkout's remote if it can be read,
//! with the sightings that such commands have added in the cache.

use std::path::Path;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::memory::{MemoryCache, fault_diagnostic};
use crate::domain::memory::{Memory, MemoryFault};
use crate::domain::plan::Plan;
use crate::domain::pull_request::{BaseHolds, BranchPulls, PlannedBase, Proposal};
use crate::domain::report::MemorySource;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::git::{MEMORY_REF, Refs};
use crate::domain::types::tree::Tree;
use crate::git;

/// The default one is empty, and keeps nothing.
#[derive(Default)]
pub struct FolderMemory {
    pub facts: Mutex<Memory>,
    pub source: MemorySource,
    /// The facts as they were read.
    known: Memory,
    /// The remote's, if its memory was read.
    refs: Refs,
    /// The base of the automations that name none.
    base: String,
    fault: Option<Diagnostic>,
    cache: MemoryCache,
}

impl FolderMemory {
    pub async fn read(dir: &Path, cache_dir: Option<&Path>) -> Result<Self, Diagnostic> {
        let remotes = git::remotes_of(dir).await;
        let whole = dir.canonicalize().unwrap_or_default();
        let name = remotes.first().map_or(whole.to_string_lossy(), |(_, url)| url.into());
        let cache = MemoryCache::new(cache_dir, ["folder", &name]);
        let (mut known, mut refs, mut fault) = (Memory::default(), Refs::default(), None);
        let mut source = MemorySource::default();
        for (remote, url) in &remotes {
            let reason = match git::memory_of_checkout(dir, remote, url).await {
                Ok((its_refs, Some(text))) => match Memory::parse(&text) {
                    Ok(memory) => {
                        (known, refs, fault) = (memory, its_refs, None);
                        source = MemorySource::Remote { remote: remote.clone() };
                        break;
                    }
                    Err(error @ MemoryFault::Newer) => return Err(fault_diagnostic(&error)),
                    Err(error) => {
                        fault = Some(fault_diagnostic(&error));
                        format!("the memory of `{remote}` cannot be read")
                    }
                },
                Ok((_, None)) => format!("`{remote}` has no `{MEMORY_REF}`"),
                Err(problem) => format!("`{remote}` cannot be read: {}", problem.cause),
            };
            if let MemorySource::Cache { reason: first @ None } = &mut source {
                *first = Some(reason);
            }
        }
        if let Some((_, own)) = cache.get() {
            known.images.merge(&own.images);
        }
        let mut base = refs.default.clone();
        if base.is_some() {
            // `run` may serve another branch than the default one.
            let is_base =
                |name: &String| known.history.branches.values().any(|one| one.base == *name);
            base = git::origin_of(dir).await.branch.filter(is_base).or(base);
        }
        let base = base.unwrap_or_default();
        Ok(Self { facts: known.clone().into(), source, known, refs, base, fault, cache })
    }

    /// Holds the plan's bumps that were declined or reverted, and keeps what it has seen.
    pub fn apply_to(&self, plan: &mut Plan, tree: &Tree) {
        let facts = self.facts.lock();
        let name = &self.base;
        let holds = &BaseHolds::new(&facts.history, plan, name, &self.refs);
        let base = PlannedBase { name, commit: "", tree, plan, holds, inputs: &[] };
        let (mut held, no_pulls) = (Vec::new(), BranchPulls::default());
        for index in plan.catalog.automations.keys().filter(|_| !facts.history.branches.is_empty())
        {
            let proposal = Proposal::from_scratch(&base, index);
            held.extend(
                proposal.held_changes(&no_pulls).map(|(change, why)| (change.target.id, why)),
            );
        }
        held.into_iter().for_each(|(target, reason)| plan.hold_declined(target, reason));
        plan.diagnostics.extend(self.fault.clone());

        let mut own = Memory { images: facts.images.of_tags(), ..Memory::default() };
        if own.images.has_news_for(&self.known.images) {
            own.prune((!plan.diagnostics.iter().any(Diagnostic::is_error)).then(Timestamp::now));
            self.cache.put(None, &own);
        }
    }
}
