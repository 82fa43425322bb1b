//! The plain data that all other modules share.

pub mod budget;
pub mod cloud_provider;
pub mod collections;
pub mod cron;
pub mod diagnostic;
pub mod duration;
pub mod forge;
pub mod git;
pub mod glob;
pub mod id;
pub mod image;
pub mod reason;
pub mod registry;
pub mod setting;
pub mod sighting;
pub mod text;
pub mod tree;
pub mod variables;
