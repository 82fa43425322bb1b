//! Turns a tree into a catalog: which values are managed, by which policy, for which automation.

mod absence;
mod addresses;
mod annotations;
mod automations;
mod candidates;
mod catalog;
mod coverage;
mod fields;
mod fit;
mod gates;
mod guesses;
mod images;
mod inventory;
mod kind;
mod kustomize;
mod lints;
mod markers;
mod objects;
mod options;
mod parts;
mod patterns;
mod policies;
mod resolve;
mod roles;
mod scopes;
mod selector;
mod source;

pub use absence::Doubts;
pub use addresses::values as addressed_values;
pub use annotations::{is_generated, removals as spent_annotations};
pub use automations::{Automation, View};
pub use catalog::{Catalog, Definition, Obstacle, Origin, PAST_BUDGET, Target};
pub use inventory::{Inventory, Sighting, Spot};
pub use kind::Name;
pub use kustomize::companions;
pub use markers::{Field, Host};
pub use objects::{Author, DigestMode, Message, OWN_LABEL, Objects};
pub use parts::Parts;
pub use policies::{BoundPolicy, narrow};
pub use roles::Role;
pub use scopes::{Checkout, Supplied};
#[cfg(test)]
pub use {markers::read as read_markers, scopes::envsubst};
