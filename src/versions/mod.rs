//! Where tags come from.

pub mod oci;
