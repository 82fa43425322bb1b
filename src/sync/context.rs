//! What the branches of one repository share during an attempt.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::evidence::EvidenceFetcher;
use super::git_store::GitStore;
use super::memory::RepoMemory;
use crate::domain::pull_request::{Branch, BranchOwner, OpenPulls};
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::LatestPulls;
use crate::domain::types::git::{ObjectId, Refs};
use crate::forge::Forge;

/// A repository as one attempt sees it.
pub struct RepoContext<'a> {
    pub git: &'a dyn GitStore,
    /// The branches were read before any tag was, so a lease on them overwrites no newer choice.
    pub refs: &'a Refs,
    /// Plain git has no forge.
    pub forge: Option<&'a dyn Forge>,
    pub open: OpenPulls<'a>,
    pub memory: &'a RepoMemory,
    pub cache: AttemptCache,
    /// `None` leaves evidence out.
    pub evidence: Option<&'a EvidenceFetcher<'a>>,
    pub owner: BranchOwner<'a>,
    pub dry_run: bool,
    /// A base that keeps moving must not keep every pull request from being opened.
    pub is_last_attempt: bool,
}

/// The answers of git and the forge that an attempt asks for only once.
#[derive(Default)]
pub struct AttemptCache {
    /// The pull requests that were changed last, of all branches.
    pub latest_pulls: OnceCell<LatestPulls>,
    /// Why the finished pull requests could not be read. Then no branch may be written.
    pub unread_pulls: OnceCell<Diagnostic>,
    /// The inspected branches, by the base's commit and their own.
    pub branches: Mutex<BTreeMap<(ObjectId, ObjectId), Branch>>,
    /// The branches whose pull requests this attempt has opened, or in a dry run would have.
    pub opened: Mutex<Vec<String>>,
    /// The refs as they were some time after the open pull requests were listed.
    pub later_refs: OnceCell<Refs>,
}
