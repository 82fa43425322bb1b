//! Keeps the bumps of a branch through a failure: unknown is not "up to date".

pub mod broken_file;
pub mod failed_lookup;

pub use broken_file::{Line, edits, uneditable};
pub use failed_lookup::{kept_bumps, moves};
