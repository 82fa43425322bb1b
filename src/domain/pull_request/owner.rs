//! Tells one reader's branches and pull requests from those of another that serves the repository.
//!
//! Several entries of the settings, or several bots, may serve one repository, and each sees only
//! its own automations. So each marks its work with a hash of where it read them.

use std::collections::BTreeSet;

use crate::domain::types::git::Refs;
use crate::domain::types::text::fingerprint;

/// All that decides which automations a run sees, besides the files.
pub struct BranchOwner<'a> {
    /// The branch that holds the Flux objects. The default branch has no name here.
    home: &'a str,
    /// The names of policy repositories and variables.
    other_inputs: &'a BTreeSet<String>,
}

impl<'a> BranchOwner<'a> {
    pub fn new(home: &'a str, refs: &Refs, other_inputs: &'a BTreeSet<String>) -> Self {
        Self { home: if refs.default.as_deref() == Some(home) { "" } else { home }, other_inputs }
    }

    /// The hash with which this owner marks its work for a base.
    pub fn fingerprint(&self, base: &str) -> String {
        let others = self.other_inputs.iter().map(String::as_str);
        fingerprint([base, self.home].into_iter().chain(others), 8)
    }
}
