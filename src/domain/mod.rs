//! Every decision, as functions over plain data. Nothing here reads a file, a clock or the network.

pub mod adopt;
pub mod catalog;
pub mod flux;
pub mod gates;
pub mod memory;
pub mod plan;
pub mod policy;
pub mod pull_request;
pub mod report;
pub mod settings;
pub mod types;
pub mod yaml;
