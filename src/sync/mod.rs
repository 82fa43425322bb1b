//! One run over repositories: load, look up, observe and execute.

mod automation;
mod branch;
mod closed_pulls;
mod concurrency;
mod context;
pub mod discovery;
mod evidence;
mod evidence_cache;
mod execute;
mod git_store;
mod labels;
mod lookup;
mod merge;
mod merge_queue;
#[cfg(test)]
mod model;
mod observed_branch;
mod orphans;
mod policy_repos;
mod promotion;
mod repository;
mod run;
mod shard;
mod shutdown;
mod snapshot;

pub use concurrency::RepoLimiter;
pub use context::RepoContext;
pub use discovery::{discover, expand, report};
pub use git_store::GitStore;
pub use lookup::{list, make_plan};
pub use promotion::FileOrigin;
pub use run::Pass;
pub use shard::Shard;
pub use shutdown::wait_for_writes;
pub use snapshot::{CliOverrides, Snapshot};
