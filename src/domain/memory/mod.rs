//! What the bot remembers of one repository: holds, receipts and what it has seen of images.
//!
//! Anyone who can push a branch can write it, and it may be lost at any time. So it only ever saves
//! requests or holds an update back for longer, with first sight as the one exception.

mod bounds;
mod images;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use images::{ImageMemory, RememberedImage};

use crate::domain::gates::receipt::is_receipt;
use crate::domain::pull_request::PullHistory;
use bounds::retain_within;

/// The one file of the memory's commit.
pub const MEMORY_FILE: &str = "memory.json";
/// A larger file is none that the bot wrote.
pub const MAX_MEMORY_BYTES: usize = 32 << 20;

const VERSION: u64 = 1;
const MAX_HISTORY_BYTES: usize = 12 << 20;
const MAX_RECEIPT_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    #[serde(flatten)]
    pub history: PullHistory,
    /// By branch, the gates' receipts for the bumps that it offers.
    pub receipts: BTreeMap<String, BTreeSet<String>>,
    #[serde(flatten)]
    pub images: ImageMemory,
    /// The number of its issue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dashboard: Option<u64>,
    /// The repository's id at its forge, where that saves a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<u64>,
}

#[derive(Debug, PartialEq)]
pub enum MemoryFault {
    Damaged,
    /// A later release wrote it.
    Newer,
}

#[derive(Serialize)]
struct VersionedMemory<'a> {
    version: u64,
    #[serde(flatten)]
    memory: &'a Memory,
}

#[derive(Deserialize)]
struct MemoryVersion {
    version: u64,
}

impl Memory {
    pub fn parse(text: &[u8]) -> Result<Self, MemoryFault> {
        match serde_json::from_slice(text) {
            Ok(MemoryVersion { version: VERSION }) => {
                let memory = serde_json::from_slice(text).ok();
                memory.filter(Self::is_well_formed).ok_or(MemoryFault::Damaged)
            }
            Ok(MemoryVersion { version }) if version > VERSION => Err(MemoryFault::Newer),
            _ => Err(MemoryFault::Damaged),
        }
    }

    fn is_well_formed(&self) -> bool {
        self.history.is_well_formed()
            && self.images.is_well_formed()
            && self.receipts.values().flatten().all(|receipt| is_receipt(receipt))
    }

    pub fn to_text(&self) -> String {
        let text = serde_json::to_string(&VersionedMemory { version: VERSION, memory: self });
        text.unwrap_or_default() + "\n"
    }

    /// Whether it knows anything that `saved` does not. When a fact was last used is no news.
    pub fn has_news_for(&self, saved: &Self) -> bool {
        self.history.authors != saved.history.authors
            || self.history.branches != saved.history.branches
            || self.receipts != saved.receipts
            || (self.dashboard, self.project) != (saved.dashboard, saved.project)
            || self.images.has_news_for(&saved.images)
    }

    /// Takes in `theirs`, which another run has saved since `common` was read. Where both changed
    /// a branch, theirs counts: what it lacks of a pull request, the next pass reads again.
    pub fn merge(&mut self, common: &Self, theirs: &Self) {
        self.history.authors.extend(theirs.history.authors.iter().cloned());
        let branches = [common, theirs].map(|memory| &memory.history.branches);
        take_changes(&mut self.history.branches, branches);
        take_changes(&mut self.receipts, [&common.receipts, &theirs.receipts]);
        self.images.merge(&theirs.images);
        self.project = self.project.or(theirs.project);
        if theirs.dashboard != common.dashboard {
            self.dashboard = theirs.dashboard;
        }
    }

    /// Keeps it within its bounds. `now` is given after a pass that has used all that is still
    /// needed, so that what has long been unused can go.
    pub fn prune(&mut self, now: Option<Timestamp>) {
        let branches = &mut self.history.branches;
        retain_within(branches, MAX_HISTORY_BYTES, |branch| (branch.open.is_some(), branch.newest));
        retain_within(&mut self.receipts, MAX_RECEIPT_BYTES, |_| ());
        self.images.prune(now);
    }
}

/// Applies to `mine` what differs from the first map to the second.
fn take_changes<T: Clone + PartialEq>(
    mine: &mut BTreeMap<String, T>,
    [before, after]: [&BTreeMap<String, T>; 2],
) {
    mine.retain(|key, own| after.contains_key(key) || before.get(key) != Some(own));
    let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    mine.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
}
