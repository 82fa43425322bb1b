//! What a reviewer wants to know about a bump: its kind, and what registries and forges say of it.
//! `docs/reference/pull-request-text.md` has the rules.

pub mod bump;
pub mod notes;
pub mod runtime;
pub mod source;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use bump::{BumpEnd, ImageBump, bumps, gravest};
pub use notes::Notes;
pub use runtime::RuntimeChange;

use crate::domain::types::registry::ChartDetails;

/// Whatever could not be had is missing.
pub struct Evidence {
    /// When it was gathered.
    pub now: Timestamp,
    facts: BTreeMap<EvidenceKey, ImageFacts>,
    skipped: BTreeSet<EvidenceKey>,
}

/// The policy, and the old and new reference.
type EvidenceKey = (String, [Option<String>; 2]);

/// Of the new image.
pub struct ImageFacts {
    pub digest: String,
    pub platforms: Vec<String>,
    pub built: Option<Timestamp>,
    pub pushed: Option<Timestamp>,
    pub origin: Option<ImageOrigin>,
    pub runtime: Option<RuntimeChange>,
    /// The old version of a chart, if it could be had, and the new one.
    pub chart: Option<(Option<ChartDetails>, ChartDetails)>,
}

/// What tells the source of two images and their revisions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OriginBasis {
    Labels,
    Certificates,
    /// The new image's certificate, and the old one's label.
    CertificateAndLabel,
    /// The new image's. The old one's revision is not known.
    Certificate,
}

/// The source of both images.
pub struct ImageOrigin {
    /// Host and path.
    pub name: String,
    pub basis: OriginBasis,
    /// The earlier and the later revision, and the page that compares them.
    pub comparison: Option<([String; 2], String)>,
    pub notes: Option<Notes>,
}

impl Evidence {
    pub fn new<'a>(now: Timestamp, skipped: impl Iterator<Item = &'a ImageBump<'a>>) -> Self {
        Self { now, facts: BTreeMap::new(), skipped: skipped.map(key).collect() }
    }

    /// Whether nothing was asked about it, since there are too many.
    pub fn skips(&self, bump: &ImageBump<'_>) -> bool {
        self.skipped.contains(&key(bump))
    }

    pub fn add(&mut self, bump: &ImageBump<'_>, facts: ImageFacts) {
        self.facts.insert(key(bump), facts);
    }

    pub fn of(&self, bump: &ImageBump<'_>) -> Option<&ImageFacts> {
        self.facts.get(&key(bump))
    }
}

fn key(bump: &ImageBump<'_>) -> EvidenceKey {
    (bump.policy.to_owned(), [bump.old.reference(), bump.new.reference()])
}
