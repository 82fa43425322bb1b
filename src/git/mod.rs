//! System git plumbing on a shallow bare cache: no work tree, no hooks.

mod blobs;
mod cache;
mod checkout;
mod child;
mod command;
mod commit;
mod errors;
mod file_history;
mod history;
mod known;
mod list_refs;
mod memory;
mod objects;
mod prefetch;
mod push;
mod remote;
mod sign;
mod signed_commit;
mod signer;
mod ssh;

pub use cache::GitCache;
pub use checkout::{CheckoutOrigin, origin_of, remotes_of};
pub use commit::create_repository;
pub use file_history::versions_in;
pub use memory::memory_of_checkout;
pub use push::PushError;
pub use remote::{GitLogin, Remote};
pub use sign::{Signing, SigningKey};
pub use signer::{CommitSigner, SignedCommit, UnsignedCommit};
pub use ssh::Ssh;
