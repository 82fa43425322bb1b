//! Where tags come from.

mod helm;
pub mod oci;

#[cfg(test)]
pub use helm::parse::each_version;
