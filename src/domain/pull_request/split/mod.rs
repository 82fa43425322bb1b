//! Shares an automation's bumps among several branches.

pub mod declined;
pub mod names;

pub use names::word;
