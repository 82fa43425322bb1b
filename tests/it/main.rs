//! Tests through the binary. Those with `real_` in their name need the servers of `tests/run`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod action;
mod adoption;
mod adoption_doubts;
mod annotations;
mod budget;
mod cases;
mod check;
mod container;
mod costs;
mod creation_times;
mod credentials;
mod discovery;
mod doubts;
mod edits;
mod examples;
mod explain;
mod findings;
mod forge_faults;
mod forges;
mod gates;
mod git_faults;
mod github_app;
mod keys;
mod layouts;
mod life_cycle;
mod limits;
mod markers;
mod messages;
mod misfits;
mod objects;
mod other_repositories;
mod output;
mod overlays;
mod plain_git;
mod real_clients;
mod real_kustomize;
mod reference;
mod refusals;
mod registries;
mod registries_faults;
mod registries_logins;
mod registries_quirks;
mod registries_reach;
mod resource_sets;
#[cfg(unix)]
mod serve;
mod settings;
mod sources;
mod support;
mod typed_settings;
mod variables;
mod variants;
mod versions;
