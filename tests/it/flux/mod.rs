//! What a repository's files mean to Flux, and which values therefore move.

mod annotations;
mod budget;
mod cases;
mod creation_times;
mod doubts;
mod edits;
mod layouts;
mod limits;
mod markers;
mod misfits;
mod objects;
mod other_repositories;
mod overlays;
mod real_kustomize;
mod resource_sets;
mod sources;
mod variables;
mod variants;
mod versions;
