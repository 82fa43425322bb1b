//! System git plumbing on a shallow bare cache: no work tree, no hooks.

mod blobs;
mod cache;
mod checkout;
mod child;
mod command;
mod commit;
mod history;
mod objects;
mod prefetch;
mod push;
mod refusal;
mod remote;
mod seal;
mod sign;
mod ssh;
mod versions;

pub use cache::Cache;
pub use checkout::{Origin, origin_of};
pub use commit::{Commit, create_repository};
pub use history::{Comparison, FileChange, Top};
pub use push::PushError;
pub use remote::{Login, Refs, Remote};
pub use seal::{Draft, Notarized, Notary};
pub use sign::{Signing, SigningKey};
pub use ssh::Ssh;
pub use versions::{Version, versions_in};

/// An object's name, in hex.
pub type Id = String;

/// Every branch that the bot writes starts with this.
pub const BRANCH_PREFIX: &str = "imagebump/";
