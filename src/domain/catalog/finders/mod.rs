//! The sources of targets, each in a folder of its own.

pub mod flux_v1;
pub mod markers;
