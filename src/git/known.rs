//! What git has said about the cache, so that it need not be asked again.

use std::collections::HashSet;
use std::sync::Arc;

use crate::domain::types::git::ObjectId;

#[derive(Default)]
pub struct KnownObjects {
    /// The commits that were fetched by name. `None` until they are listed.
    pub seen: Option<HashSet<ObjectId>>,
    /// Some of the objects that are there.
    pub present: HashSet<ObjectId>,
    /// Blobs to bring along with the next ones.
    pub foreseen: Vec<ObjectId>,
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
