//! The positions of a catalog's targets, policies and automations, each a type of its own.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(usize);

        impl From<usize> for $name {
            fn from(position: usize) -> Self {
                Self(position)
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> Self {
                id.0
            }
        }
    )*};
}

ids! {
    /// Names one of a catalog's targets.
    TargetId,
    /// Names one of a catalog's policies.
    PolicyId,
    /// Names one of a catalog's automations.
    AutomationId,
}
