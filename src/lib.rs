//! Flux's image automation as pull requests, with no cluster.
//!
//! The product is the `imagebump` binary; this library has no public API. `docs/architecture.md`
//! describes the modules.

// libFuzzer brings its own `main`.
#![cfg_attr(all(test, feature = "libfuzzer"), no_main)]

mod cli;
mod config;
mod domain;
mod forge;
#[cfg(test)]
mod fuzz;
mod git;
mod go;
mod serve;
mod sync;
mod sys;
mod versions;

#[doc(hidden)]
pub use cli::main;
