//! Turns a tree into a catalog: which values are managed, by which policy, for which automation.

mod apply_rules;
mod apply_settings;
mod automations;
mod build;
mod check_settings;
mod declarations;
pub mod finders;
mod frame;
mod guesses;
mod helm_values;
mod image_fields;
mod inventory;
mod lints;
mod missing;
mod parsed_files;
mod policies;
mod skip_text;
mod types;
mod value;

pub use automations::{Automation, AutomationView};
pub use declarations::Declarations;
pub use frame::Frame;
pub use inventory::{FoundImage, ImageField, Inventory};
pub use policies::ResolvedPolicy;
pub use types::{Catalog, Definition, SkipReason, Target};
pub use value::{OwnerObject, Role, ValueKey, ValueSpan};
