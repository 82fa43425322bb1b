//! Tests through the binary, and the model test. Those with `real_` in their name need the servers of `tests/run`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod action;
mod architecture;
mod argo_cd;
mod cli;
mod cloud;
mod fleet;
mod flux;
mod follow;
mod forge;
mod gates;
mod git;
mod life_cycle;
mod manual;
mod model;
mod registry;
#[cfg(unix)]
mod serve;
mod support;

/// As in the program. The model tests spend much of their time allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
