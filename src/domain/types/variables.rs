//! Variables for post-build substitution.

use std::collections::BTreeMap;

/// The variables that a person gave, for what Git does not hold.
pub type Variables = BTreeMap<String, String>;
