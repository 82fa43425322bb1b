//! The git operations that syncing a branch needs.

use async_trait::async_trait;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{Author, Commit, Comparison, ObjectId, Refs, TipCommit};
use crate::domain::types::tree::FileEdit;
use crate::git::{GitCache, PushError};

/// [`GitCache`] describes each. The model test has a store of its own, in memory.
#[async_trait]
pub trait GitStore: Sync {
    /// Where the remote's branches are at this moment.
    async fn refs(&self) -> Result<Refs, Problem>;

    async fn tip_commit(&self, tip: &str) -> Result<TipCommit, Problem>;

    async fn compare(&self, base: &str, tip: &str) -> Result<Comparison, Problem>;

    async fn compare_deeply(&self, base: &str, tip: &str) -> Result<Comparison, Problem>;

    async fn commit(
        &self,
        parent: &str,
        edits: &[FileEdit],
        message: &str,
        author: Option<&Author>,
    ) -> Result<Commit, Problem>;

    async fn push(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Option<ObjectId>, PushError>;

    async fn read_memory(&self, tip: &str) -> Result<Vec<u8>, Problem>;

    async fn write_memory(
        &self,
        from: Option<&str>,
        text: &str,
        message: &str,
        author: Option<&Author>,
    ) -> Result<Option<ObjectId>, PushError>;
}

#[async_trait]
impl GitStore for GitCache {
    async fn refs(&self) -> Result<Refs, Problem> {
        self.remote().refs().await
    }

    async fn tip_commit(&self, tip: &str) -> Result<TipCommit, Problem> {
        GitCache::tip_commit(self, tip).await
    }

    async fn compare(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        GitCache::compare(self, base, tip).await
    }

    async fn compare_deeply(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        GitCache::compare_deeply(self, base, tip).await
    }

    async fn commit(
        &self,
        parent: &str,
        edits: &[FileEdit],
        message: &str,
        author: Option<&Author>,
    ) -> Result<Commit, Problem> {
        GitCache::commit(self, parent, edits, message, author).await
    }

    async fn push(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Option<ObjectId>, PushError> {
        GitCache::push(self, branch, from, to).await
    }

    async fn read_memory(&self, tip: &str) -> Result<Vec<u8>, Problem> {
        GitCache::read_memory(self, tip).await
    }

    async fn write_memory(
        &self,
        from: Option<&str>,
        text: &str,
        message: &str,
        author: Option<&Author>,
    ) -> Result<Option<ObjectId>, PushError> {
        GitCache::write_memory(self, from, text, message, author).await
    }
}
