//! Versions and ranges by the rules of Masterminds/semver 3.5, which Flux uses. They are not
//! Cargo's or npm's, and no crate follows them.

mod range;
mod version;

pub use range::{Dialect, Range};
pub use version::Version;
