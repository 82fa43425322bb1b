//! Flux's image automation as pull requests, with no cluster.
//!
//! The product is the `imagebump` binary; this library has no public API. `docs/architecture.md`
//! describes the modules.

// libFuzzer brings its own `main`.
#![cfg_attr(all(test, feature = "libfuzzer"), no_main)]

mod actions;
mod adopt;
mod budget;
mod check;
mod cli;
mod config;
mod demo;
mod diagnostic;
mod duration;
mod evidence;
mod explain;
mod family;
mod flux;
mod forge;
#[cfg(test)]
mod fuzz;
mod gate;
mod git;
mod http;
mod plan;
mod policy;
mod reconcile;
mod registry;
mod render;
mod report;
mod retry;
mod schedule;
mod secret;
mod template;
mod text;
mod tree;
mod worker;
mod yaml;

#[doc(hidden)]
pub use cli::main;
