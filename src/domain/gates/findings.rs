//! What gates found out about a bump that passed, for its pull request to tell.

use std::ops::Range;

use jiff::Timestamp;

use super::signature::{Certified, VerifiedBy};

#[derive(Clone, Debug, Default)]
pub struct GateFindings {
    /// One for each settings file that has `verify`.
    pub verified: Vec<VerifiedBy>,
    pub soaked: Vec<Soaked>,
}

/// A time for which a tag had to wait.
#[derive(Clone, Debug)]
pub struct Soaked {
    /// Where it waited, as words that can follow a length of time: "in `apps/staging`".
    pub place: String,
    /// The length that the settings demand, as they spell it.
    pub demanded: String,
    /// `None` if a receipt spared the lookup.
    pub period: Option<Range<Timestamp>>,
}

impl GateFindings {
    pub fn extend(&mut self, other: Self) {
        self.verified.extend(other.verified);
        self.soaked.extend(other.soaked);
    }

    /// A certificate that names the commit from which the image was built.
    pub fn source_certificate(&self) -> Option<&Certified> {
        self.verified.iter().find_map(|signer| match signer {
            VerifiedBy::Certificate(signed) if signed.commit.is_some() => Some(&**signed),
            _ => None,
        })
    }
}
