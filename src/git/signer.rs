//! What git asks of a forge that signs commits, and what it gets back.

use async_trait::async_trait;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::ObjectId;

/// A forge that makes and signs commits itself.
#[async_trait]
pub trait CommitSigner: Send + Sync {
    /// Moves no branch.
    async fn commit(&self, draft: &UnsignedCommit) -> Result<SignedCommit, Problem>;
}

pub struct UnsignedCommit {
    /// Its parent and that commit's tree. The memory's commit has none.
    pub parent: Option<(ObjectId, ObjectId)>,
    pub message: String,
    pub files: Vec<DraftFile>,
}

pub struct DraftFile {
    pub path: String,
    pub mode: String,
    pub content: Vec<u8>,
}

pub struct SignedCommit {
    pub id: ObjectId,
    /// The commit without its signature, and the signature.
    pub signed: Option<(String, String)>,
}
