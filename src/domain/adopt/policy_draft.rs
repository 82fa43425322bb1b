//! A policy that is yet to be written, in the words of an ImagePolicy.

use crate::domain::flux::DigestMode;
use crate::domain::policy::{DEFAULT_EXCLUSION, Filter, Order, Policy, Rule};
use crate::go::regexp::Pattern;
use crate::go::semver::Range;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ordering {
    Semver(String),
    Numerical,
    Alphabetical,
    /// One tag, followed by its digest.
    Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyDraft {
    pub ordering: Ordering,
    /// Empty for no filter.
    pub pattern: String,
    /// It has no `${…}`, which postBuild substitution would take for a variable.
    pub extract: String,
    /// Its values hold a digest, which Flux keeps only if the policy reflects one.
    pub is_pinned: bool,
}

impl PolicyDraft {
    pub fn new(ordering: Ordering, pattern: impl Into<String>, extract: &str) -> Self {
        Self { ordering, pattern: pattern.into(), extract: extract.to_owned(), is_pinned: false }
    }

    pub fn digest(&self) -> DigestMode {
        match self.ordering {
            Ordering::Digest => DigestMode::Always,
            _ if self.is_pinned => DigestMode::IfNotPresent,
            _ => DigestMode::Never,
        }
    }

    /// What it will be once it is read back.
    pub fn policy(&self) -> Option<Policy> {
        let rule = match &self.ordering {
            Ordering::Semver(range) => Rule::Semver(Range::new(range)?),
            Ordering::Numerical => Rule::Numerical(Order::Ascending),
            Ordering::Alphabetical | Ordering::Digest => Rule::Alphabetical(Order::Ascending),
        };
        let filter =
            Filter { pattern: Pattern::new(&self.pattern).ok()?, extract: self.extract.clone() };
        let filter = Some(filter).filter(|_| !self.pattern.is_empty());
        Some(Policy { exclusions: vec![Pattern::new(DEFAULT_EXCLUSION).ok()?], filter, rule })
    }
}

impl std::fmt::Display for PolicyDraft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.ordering {
            Ordering::Digest => return f.write_str("its digest"),
            Ordering::Semver(range) => write!(f, "semver {range}")?,
            Ordering::Numerical => f.write_str("numerical")?,
            Ordering::Alphabetical => f.write_str("alphabetical")?,
        }
        if self.pattern.is_empty() { Ok(()) } else { write!(f, " on {}", self.pattern) }
    }
}
