//! Fetches a base, the bot's branches and its memory together, where each would cost two requests of its own.

use std::collections::BTreeSet;

use super::cache::GitCache;
use super::errors::GitError;
use super::history::edited_yaml;
use super::objects::lines;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{BRANCH_PREFIX, Refs};

impl GitCache {
    /// It only saves time: what it leaves out is fetched when it is needed.
    pub async fn prefetch(&self, base: &str, refs: &Refs) -> Result<(), Problem> {
        let mut tips = BTreeSet::new();
        let branches = refs.branches.iter().filter(|(name, _)| name.starts_with(BRANCH_PREFIX));
        for tip in branches.map(|(_, tip)| tip).chain(refs.memory()) {
            if !self.has_seen(tip).await? {
                tips.insert(tip.as_str());
            }
        }
        if tips.is_empty() {
            return Ok(());
        }
        let base = Some(base).filter(|base| !tips.contains(base));
        match self.try_fetch(&Vec::from_iter(tips.iter().copied().chain(base)), 2).await {
            Ok(()) => {}
            // One of them may be gone by now, which is no other's concern.
            Err(failure) if failure.error == GitError::Unknown => return Ok(()),
            Err(failure) => return Err(self.judge(failure)),
        }
        if let Some(memory) = refs.memory().filter(|tip| tips.remove(tip.as_str())) {
            let file = self.memory_blob(memory).await?;
            self.known().foreseen.extend(file);
        }
        let diff = ["diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--no-renames"];
        let raw = self.local(&diff, &lines(&tips)).await?;
        let raw = String::from_utf8_lossy(&raw);
        let blobs =
            edited_yaml(&raw).flatten().flat_map(|(_, old, new)| old.into_iter().chain([new]));
        self.known().foreseen.extend(blobs.map(str::to_owned));
        Ok(())
    }
}
