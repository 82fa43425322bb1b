//! Flux's image automation as pull requests, with no cluster.
//!
//! The product is the `imagebump` binary; this library has no public API. `docs/architecture.md`
//! describes the modules.

// libFuzzer brings its own `main`.
#![cfg_attr(all(test, feature = "libfuzzer"), no_main)]

mod cli;
mod config;
mod domain;
mod forge;
#[cfg(test)]
mod fuzz;
mod git;
mod go;
mod serve;
mod sync;
mod sys;
mod versions;

#[doc(hidden)]
pub use cli::main;

/// What the model test in `tests/it/model` needs to run the real loop in a world of its own, and
/// what `tests/it/manual` makes the reference pages from.
///
/// The compiler does not report unused items that can be reached from here, so name single items
/// and never a module.
#[doc(hidden)]
pub mod testing {
    pub use crate::cli::command_line;
    pub use crate::domain::catalog::finders::argocd::Applications;
    pub use crate::domain::catalog::{Catalog, Declarations, ValueKey};
    pub use crate::domain::flux::{Checkout, Objects};
    pub use crate::domain::gates::{Answer, Facts, Purpose, Question};
    pub use crate::domain::memory::Memory;
    pub use crate::domain::plan::{Choices, Offered, Plan, PromotionSources, active, focus};
    pub use crate::domain::pull_request::Record;
    pub use crate::domain::settings::{ActiveSettings, RepositorySettings};
    pub use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
    pub use crate::domain::types::forge::{
        Account, CheckState, FileUrls, LabelOrPerson, LatestPulls, MergeMethod, MergeStatus,
        Mergeable, PullRequest, PullRequestText, PullRequestUpdate, PullState,
    };
    pub use crate::domain::types::git::{
        Author, BRANCH_PREFIX, Commit, Comparison, FileChange, MEMORY_REF, Refs, TipCommit,
    };
    pub use crate::domain::types::registry::ImagePlatforms;
    pub use crate::domain::types::tree::{FileContent, FileEdit, Tree};
    pub use crate::forge::{Added, Forge, ForgeError, Merge, Merged};
    pub use crate::git::PushError;
    pub use crate::sync::{Environment, GitStore, SyncOptions, sync_repository};
}
