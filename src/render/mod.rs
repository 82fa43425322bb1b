//! Commit messages and pull request text.

mod block;
mod markdown;
mod summary;

pub use block::{Block, Body, Notice};
pub use summary::{commit_message, title};
