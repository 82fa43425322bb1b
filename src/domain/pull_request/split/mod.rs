//! Divides an automation's bumps among several branches.

pub mod bumps;
pub mod names;
pub mod queue;

pub use names::word;
