//! Where tags come from.

mod helm;
pub mod oci;
