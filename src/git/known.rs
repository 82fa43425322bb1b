//! What git has said about the cache, so that it need not be asked again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::domain::types::git::{ObjectId, TipCommit};

#[derive(Default)]
pub struct KnownObjects {
    /// The commits that were fetched by name. `None` until they are listed.
    pub seen: Option<HashSet<ObjectId>>,
    /// Some of the objects that are there.
    pub present: HashSet<ObjectId>,
    /// Blobs to bring along with the next ones.
    pub foreseen: Vec<ObjectId>,
    /// The bot's branches, until they are read together.
    pub unread_tips: Vec<ObjectId>,
    pub commits: HashMap<ObjectId, TipCommit>,
    /// What `diff-tree` says of a commit and its parent.
    pub diffs: HashMap<ObjectId, String>,
    /// The blobs that those name.
    pub blobs: HashMap<ObjectId, Vec<u8>>,
    /// A memory's commit, and its file.
    pub memory: Option<(ObjectId, Option<ObjectId>)>,
    /// Of the commit that was listed last.
    pub entries: Option<(ObjectId, Arc<[TreeEntry]>)>,
}

pub struct TreeEntry {
    pub mode: String,
    /// `None` for a folder or a submodule.
    pub blob: Option<ObjectId>,
    /// `Err` if the name is not UTF-8, with the nearest text.
    pub path: Result<String, String>,
}

impl TreeEntry {
    /// Its path and blob.
    pub fn file(&self) -> Option<(&str, &str)> {
        self.path.as_deref().ok().zip(self.blob.as_deref())
    }
}
