//! Commit messages and pull request text.

pub mod block;
pub mod body;
mod chart;
mod findings;
mod folds;
mod headline;
pub mod lint;
pub mod markdown;
pub mod message;
mod summary;
pub mod tables;
pub mod template_data;
#[cfg(test)]
mod template_tests;

pub use block::{BodyBlock, Merging, Notice};
pub use body::Body;
pub use message::title;
pub use tables::BodyContext;
