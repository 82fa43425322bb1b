//! Fetches a base, the bot's branches and its memory together, and reads the branches together. Each
//! would cost two requests and four processes of its own.

use std::collections::BTreeSet;

use super::cache::GitCache;
use super::errors::GitError;
use super::history::{DIFF, edited_yaml};
use super::objects::lines;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{BRANCH_PREFIX, Refs};

impl GitCache {
    /// It only saves time: what it leaves out is fetched when it is needed.
    pub async fn prefetch(&self, base: &str, refs: &Refs) -> Result<(), Problem> {
        let mut tips = BTreeSet::new();
        let branches = refs.branches.iter().filter(|(name, _)| name.starts_with(BRANCH_PREFIX));
        self.known().unread_tips = branches.clone().map(|(_, tip)| tip.clone()).collect();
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
        self.read_diffs(&tips).await?;
        let mut known = self.known();
        let edited =
            tips.iter().filter_map(|tip| known.diffs.get(*tip)).flat_map(|raw| edited_yaml(raw));
        let blobs = edited.flatten().flat_map(|(_, old, new)| old.into_iter().chain([new]));
        let blobs = Vec::from_iter(blobs.map(str::to_owned));
        known.foreseen.extend(blobs);
        Ok(())
    }

    /// Reads the commits, diffs and files of those of the bot's branches that the cache has.
    pub(super) async fn read_tips(&self, base: &str) -> Result<(), Problem> {
        let unread = std::mem::take(&mut self.known().unread_tips);
        let mut tips = BTreeSet::from_iter(unread.iter().map(String::as_str));
        tips.retain(|tip| self.known().seen.iter().any(|seen| seen.contains(*tip)));
        if tips.len() < 2 {
            return Ok(());
        }
        self.read_commits(&tips).await?;
        self.read_diffs(&tips).await?;
        let diffs =
            Vec::from_iter(tips.iter().filter_map(|tip| self.known().diffs.get(*tip).cloned()));
        let edited =
            diffs.iter().filter_map(|raw| edited_yaml(raw).collect::<Option<Vec<_>>>()).flatten();
        let files = edited
            .flat_map(|(file, old, new)| old.into_iter().chain([new]).map(move |id| (file, id)));
        let commits = Vec::from_iter(tips.iter().copied().chain([base]));
        let blobs = self.blobs(&Vec::from_iter(files), &commits).await?;
        self.known().blobs.extend(blobs.into_iter().flatten());
        Ok(())
    }

    /// Git puts the id of each commit that changes anything before its records.
    async fn read_diffs(&self, tips: &BTreeSet<&str>) -> Result<(), Problem> {
        let unread = BTreeSet::from_iter(
            tips.iter().copied().filter(|tip| !self.known().diffs.contains_key(*tip)),
        );
        if unread.is_empty() {
            return Ok(());
        }
        let raw = self.local(&[&DIFF[..], &["--stdin"]].concat(), &lines(&unread)).await?;
        let raw = String::from_utf8_lossy(&raw);
        let (mut fields, mut tip, mut known) = (raw.split_terminator('\0'), "", self.known());
        while let Some(field) = fields.next() {
            if field.starts_with(':') {
                let record = [field, "\0", fields.next().unwrap_or_default(), "\0"];
                known.diffs.entry(tip.to_owned()).or_default().extend(record);
            } else {
                tip = field;
            }
        }
        Ok(())
    }
}
