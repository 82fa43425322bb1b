//! What a bump must pass before it is offered. No I/O: a check that lacks a fact stops with the
//! question, and is run again once `sync` has the answer.
//!
//! A gate is a folder with a type for each of its keys, which implements [`GateSetting`], and a
//! check, which implements [`Gate`]. Its `mod` line and its lines in `with_gate_keys` are all
//! that the rest of the crate needs.

pub mod min_age;
pub mod platforms;
pub mod promotion;
pub mod signature;
pub mod together;

mod deployed;
mod facts;
#[cfg(test)]
mod fixture;
mod hold;
pub mod receipt;
mod set;
mod types;

pub use deployed::{DeployedImage, DeployedImages, DeploymentHistory};
pub use facts::{Age, Answer, Blocked, Facts, FailedLookup, Purpose, Question};
pub use hold::{Hold, HoldCost, HoldKind};
pub use set::Gates;
pub use types::{
    AutomationGates, Candidate, Gate, GateSetting, GatedPolicy, Passed, PolicyList, Promotion,
    Situation,
};

/// Hands the keys of all gates to the macro `$expand`, after `$before`. Each has its text for the
/// schema, its name in `.imagebump.yaml`, its field and its type. The gates are checked in this
/// order, but for those that are `early`.
macro_rules! with_gate_keys {
    ($expand:ident! { $($before:tt)* }) => {
        $expand! {
            $($before)*
            gates {
                /// The platforms whose loss holds a tag. `true`, the default, is linux/amd64 and linux/arm64.
                "platforms" platforms: platforms::Platforms,
                /// How old an image must be before it is offered, such as `72h`.
                "minimumAge" minimum_age: min_age::MinimumAge,
                /// The automation that must have a tag on its base branch first, as NAMESPACE/NAME.
                "promoteFrom" promote_from: promotion::PromoteFrom,
                /// How long the automation of `promoteFrom` must have had it, such as `24h`.
                "soak" soak: promotion::Soak,
                /// Policies that move only to the same version: one list, or a list of lists.
                "together" together: together::Together,
                /// The cosign public key that must have signed an image's digest.
                "verify" verify: signature::Verify,
            }
        }
    };
}
pub(crate) use with_gate_keys;

macro_rules! gate_settings {
    (gates { $($(#[$doc:meta])* $key:literal $field:ident: $module:ident::$type:ident,)* }) => {
        /// The value of each gate's key, where it is set.
        #[derive(Clone, Debug, Default)]
        pub struct GateSettings {
            $($(#[$doc])* pub $field: Option<$module::$type>,)*
        }

        impl GateSettings {
            /// The keys that are set, each with its value.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, &dyn GateSetting)> {
                let all = [$(self.$field.as_ref().map(|value| ($key, value as &dyn GateSetting))),*];
                all.into_iter().flatten()
            }

            pub fn iter_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut dyn GateSetting)> {
                let all =
                    [$(self.$field.as_mut().map(|value| ($key, value as &mut dyn GateSetting))),*];
                all.into_iter().flatten()
            }

            /// The gates that a policy's values must pass in these automations.
            fn gates<'a>(policy: &str, automations: &[AutomationGates<'a>]) -> Vec<Box<dyn Gate + 'a>> {
                [$($module::$type::gate(policy, automations)),*].into_iter().flatten().collect()
            }
        }
    };
}
with_gate_keys!(gate_settings! {});
