//! What a bump must pass before it is offered. No I/O: a check that lacks a fact stops with the
//! question, and is run again once `sync` has the answer.
//!
//! A gate is a folder with a type for each of its keys, which implements [`GateSetting`], and a
//! check, which implements [`Gate`]. Its line in `with_gate_keys` is all that the rest of the
//! crate needs.

mod deployed;
mod facts;
mod findings;
#[cfg(test)]
mod fixture;
mod hold;
pub mod receipt;
mod set;
mod types;

pub use deployed::{DeployedImage, DeployedImages, DeploymentHistory};
pub use facts::{Answer, Blocked, Facts, FailedLookup, Purpose, Question};
pub use findings::{GateFindings, Soaked};
pub use hold::{Hold, HoldCost, HoldKind, shown};
pub use set::Gates;
pub use types::{
    AutomationGates, Candidate, Gate, GateSetting, GatedPolicy, Passed, PolicyList, Promotion,
    Situation,
};

/// Hands the keys of all gates to the macro `$expand`, after `$before`. A line has a gate's folder,
/// and for each key its name in `.imagebump.yaml`, its field and its type. The gates are checked in
/// this order, but for those that are `early`.
macro_rules! with_gate_keys {
    ($expand:ident! { $($before:tt)* }) => {
        $expand! {
            $($before)*
            gates {
                platforms { "platforms" platforms: Platforms }
                min_age { "minimumAge" minimum_age: MinimumAge, "trustBuildTime" trust_build_time: TrustBuildTime }
                promotion { "promoteFrom" promote_from: PromoteFrom, "soak" soak: Soak }
                together { "together" together: Together }
                signature { "verify" verify: Verify }
            }
        }
    };
}
pub(crate) use with_gate_keys;

macro_rules! gate_settings {
    (gates { $($module:ident { $($key:literal $field:ident: $type:ident),* })* }) => {
        $(pub mod $module;)*

        /// The value of each gate's key, where it is set.
        #[derive(Clone, Debug, Default)]
        pub struct GateSettings {
            $($(pub $field: Option<$module::$type>,)*)*
        }

        impl GateSettings {
            /// The keys that are set, each with its value.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, &dyn GateSetting)> {
                let all = [$($(self.$field.as_ref().map(|value| ($key, value as &dyn GateSetting)),)*)*];
                all.into_iter().flatten()
            }

            pub fn iter_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut dyn GateSetting)> {
                let all =
                    [$($(self.$field.as_mut().map(|value| ($key, value as &mut dyn GateSetting)),)*)*];
                all.into_iter().flatten()
            }

            /// The gates that a policy's values must pass in these automations.
            fn gates<'a>(policy: &str, automations: &[AutomationGates<'a>]) -> Vec<Box<dyn Gate + 'a>> {
                [$($($module::$type::gate(policy, automations),)*)*].into_iter().flatten().collect()
            }
        }
    };
}
with_gate_keys!(gate_settings! {});
