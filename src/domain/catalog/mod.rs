//! Turns a tree into a catalog: which values are managed, by which policy, for which automation.

mod apply_settings;
mod automations;
mod check_settings;
mod coverage;
pub mod finders;
mod guesses;
mod image_fields;
mod inventory;
mod lints;
mod policies;
mod types;
mod value_key;

pub use automations::{Automation, AutomationView};
pub use inventory::{FoundImage, ImageField, Inventory};
pub use policies::ResolvedPolicy;
pub use types::{Catalog, Definition,  SkipReason, Target, TargetOrigin};
pub use value_key::values as addressed_values;
