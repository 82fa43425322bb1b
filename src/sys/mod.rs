//! The machine and the network: HTTP, retries, secrets, child processes, folders and the disk cache.

pub mod disk_cache;
pub mod folder;
pub mod http;
pub mod log;
pub mod process;
pub mod prune;
pub mod retry;
pub mod save;
pub mod scratch;
pub mod secret;
