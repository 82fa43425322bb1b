//! Merging under each forge's own rules.
