//! What each cluster would apply: the objects that Flux builds from a tree.

mod clusters;
pub mod envsubst;
mod fields;
mod kind;
mod kustomize;
mod objects;
mod patterns;
mod selector;

pub use clusters::{Checkout, Layout, Member, Scope, key_of_url};
pub use fields::Fields;
pub use kind::{Name, ObjectKind};
pub use kustomize::build::Build;
pub use kustomize::files::{Files, declares, is_chart_template, unpacked};
pub use kustomize::overlay::Overlay;
pub use kustomize::replacements::of as replacements;
pub use kustomize::{KustomizeBuilder, referenced_files};
pub use objects::automation::{AutomationSpec, Message};
pub use objects::blind_spots::BlindSpots;
pub use objects::policy::{DigestMode, PolicySpec};
pub use objects::repository::RepositorySpec;
pub use objects::{Namespace, OWN_LABEL, OWNER, Object, Objects, sort_unused};
pub use patterns::Patterns;
pub use selector::Selector;
