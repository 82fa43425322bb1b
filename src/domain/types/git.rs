//! What git returns.

use std::collections::BTreeMap;

use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Author {
    pub name: Option<String>,
    pub email: String,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
}

#[derive(Default)]
pub struct Comparison {
    /// The messages of the commits that only the branch has, merges aside.
    pub messages: Vec<String>,
    /// What the branch changes since the merge base. `None` if that is anything but the text of
    /// existing YAML files, or if the two have no common history.
    pub changes: Option<Vec<FileChange>>,
    /// The tree that merging would give, unless they conflict.
    pub merged_tree: Option<ObjectId>,
}

/// A branch's latest commit.
#[derive(Clone)]
pub struct TipCommit {
    pub parents: Vec<ObjectId>,
    pub tree: ObjectId,
    /// The committer's.
    pub time: Timestamp,
    pub message: String,
}

#[derive(Clone)]
pub struct FileChange {
    pub file: String,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

/// An object's name, in hex.
pub type ObjectId = String;

/// Every branch that the bot writes starts with this.
pub const BRANCH_PREFIX: &str = "imagebump/";

/// Every ref that the bot writes and that is no branch starts with this.
pub const OWN_REF_PREFIX: &str = "refs/imagebump/";

pub const MEMORY_REF: &str = "refs/imagebump/memory";

/// The branches and the bot's own refs at one moment.
#[derive(Clone, Default)]
pub struct Refs {
    pub default: Option<String>,
    pub branches: BTreeMap<String, ObjectId>,
    /// The refs below [`OWN_REF_PREFIX`], by their full names.
    pub own: BTreeMap<String, ObjectId>,
}

impl Refs {
    pub fn memory(&self) -> Option<&ObjectId> {
        self.own.get(MEMORY_REF)
    }
}

pub struct FileVersion {
    pub file: String,
    /// The commit that made it, and its time.
    pub commit: ObjectId,
    pub time: Timestamp,
    /// Empty where the file is deleted or too large.
    pub bytes: Vec<u8>,
}
