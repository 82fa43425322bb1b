//! What a bump must pass before it is offered. No I/O: a check that lacks a fact stops with the
//! question, and is run again once `worker` has the answer.

mod facts;
mod min_age;
mod platforms;
mod promotion;
pub mod receipt;
mod signature;

use std::collections::BTreeSet;

pub use facts::{Age, Answer, Blocked, Facts, Purpose, Question};
pub use promotion::history::DeploymentHistory;
pub use promotion::{Promotion, PromotionSource};
use receipt::Receipt;
pub use signature::keys::PublicKeys;

use crate::domain::types::id::{AutomationId};
use crate::domain::catalog::{Catalog, ResolvedPolicy, Target};
use crate::domain::policy::Parts;
use crate::domain::settings::{HumanDuration, Platforms};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::image::Image;
use crate::domain::types::text::fingerprint;

/// The gates of the values that one policy has in the same automations. They must pass those of
/// each of these automations.
pub struct Gates<'a> {
    bound: &'a ResolvedPolicy,
    facts: &'a Facts,
    platforms: Platforms,
    pub minimum_age: Option<&'a HumanDuration>,
    /// The digests that the values have now.
    pinned: BTreeSet<String>,
    /// Each with the index of the automation that it is for.
    promotions: Vec<(AutomationId, &'a Promotion)>,
    /// For each automation that verifies, the keys of which one must have signed.
    signers: Vec<Vec<&'a PublicKeys>>,
    /// Of the settings and the values as they are, which a receipt holds for.
    subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Promotion,
    Soak,
    Age,
    /// A candidate that will never be old enough.
    UnknownAge,
    Platforms,
    /// A candidate whose platforms the registry will not give.
    Unchecked,
    Signature,
    Together,
}

#[derive(Debug)]
pub struct Hold {
    pub gate: Gate,
    /// It names the tag, and no time but fixed ones.
    pub reason: String,
}

#[derive(Clone, Default)]
pub struct Passed {
    pub notes: Vec<String>,
    /// Why the platforms could not be compared.
    pub unchecked: Option<Diagnostic>,
    /// The platforms that the current image has and the candidate lacks.
    lost: BTreeSet<String>,
    /// Why a person must merge it.
    pub review: Option<String>,
    pub receipt: Option<String>,
}

/// A candidate, as the values would have it.
pub struct Candidate<'a> {
    pub tag: &'a str,
    /// The one that a value pins, or that the source of a promotion has.
    pub digest: Option<&'a str>,
    /// The digests, or else the tags, of the values that would move, each with its image.
    pub old: BTreeSet<(Image, String)>,
}

impl Gate {
    pub fn holds<T>(self, reason: String) -> Result<T, Blocked> {
        Err(Blocked::Hold(Hold { gate: self, reason }))
    }

    /// What ends the hold, if time does not.
    pub fn way_out(self) -> Option<&'static str> {
        match self {
            Self::Platforms => Some(
                "have the image published in full, list only the platforms that you run in \
                 `platforms`, or edit the value by hand",
            ),
            Self::UnknownAge => {
                Some("lift the gate for this automation, or edit the value by hand")
            }
            Self::Signature => Some("have the image signed, or correct `verify` or the markers"),
            Self::Promotion | Self::Soak | Self::Age | Self::Unchecked | Self::Together => None,
        }
    }
}

impl<'a> Gates<'a> {
    /// `targets` have the policy `bound`, and all the same automations.
    pub fn new(
        catalog: &'a Catalog,
        bound: &'a ResolvedPolicy,
        targets: &[&Target],
        facts: &'a Facts,
    ) -> Self {
        let indexes = || {
            let all = targets.iter().take(1).flat_map(|target| &target.automations).copied();
            all.filter(|&index| !catalog.automations[index].suspended)
        };
        let options = || indexes().map(|index| &catalog.automations[index].options);
        let platforms = options().map(|one| one.platforms.clone().unwrap_or_default());
        let platforms = platforms.fold(Platforms::Switch(false), |all, one| all.and(&one));
        let ages = options().filter_map(|one| one.minimum_age.as_ref());
        let minimum_age = ages.filter(|span| !span.length.is_zero()).max_by_key(|span| span.length);
        let promotions: Vec<_> =
            indexes().filter_map(|index| Some((index, catalog.promotions.get(&index)?))).collect();
        let signers = options().filter_map(|one| one.verify.as_ref()).flat_map(|verify| {
            let own = verify.0.iter().filter(|signer| signer.covers(&bound.name));
            grouped(own, |signer| signer.level).into_values()
        });
        let signers: Vec<Vec<_>> =
            signers.map(|level| level.into_iter().map(|signer| &signer.keys).collect()).collect();
        let seconds = |span: Option<&HumanDuration>| span.map_or(0, |span| span.length.as_secs());
        let settings =
            [format!("{} {} {}", bound.image, !platforms.is_off(), seconds(minimum_age))];
        let sources = promotions
            .iter()
            .map(|(_, one)| format!("{} {} {}", one.source, one.path, seconds(one.soak.as_ref())));
        let keys = signers.iter().flatten().map(|keys| keys.fingerprint());
        let values: BTreeSet<_> = targets.iter().map(|one| one.slot.value.clone()).collect();
        let subject =
            fingerprint(settings.into_iter().chain(sources).chain(keys).chain(values), 32);
        let pinned = targets.iter().filter_map(|one| Parts::of(one.field, &one.slot.value).digest);
        let pinned = pinned.map(str::to_owned).collect();
        Self { bound, facts, platforms, minimum_age, pinned, promotions, signers, subject }
    }

    pub fn checks_platforms(&self) -> bool {
        !self.platforms.is_off()
    }

    /// Whether any gate is set, besides the one that is on by default.
    pub fn has_opt_in_gate(&self) -> bool {
        self.minimum_age.is_some() || self.verifies() || self.source().is_some()
    }

    pub fn verifies(&self) -> bool {
        !self.signers.is_empty()
    }

    /// The automation that the values are promoted from.
    pub fn source(&self) -> Option<&str> {
        self.promotions.first().map(|(_, one)| one.source.as_str())
    }

    /// Whether a pull request offers this tag.
    pub fn is_offered(&self, tag: &str) -> bool {
        self.receipts(tag).next().is_some()
    }

    fn receipts(&self, tag: &str) -> impl Iterator<Item = Receipt<'a>> + use<'a> {
        Receipt::find(&self.facts.receipts, &self.subject, tag)
    }

    fn ask_registry(&self) -> bool {
        self.facts.purpose != Purpose::Show
            || self.checks_platforms()
            || self.minimum_age.is_some()
            || self.verifies()
    }

    fn believes_receipts(&self) -> bool {
        self.facts.purpose != Purpose::Merge
    }

    /// The gates that ask the registry. A receipt for the same digest spares most of the requests.
    pub fn check(&self, bump: &Candidate<'_>) -> Result<Passed, Blocked> {
        let (tag, mut digest) = (bump.tag, bump.digest.map(str::to_owned));
        if digest.is_none() && (self.is_offered(tag) || self.verifies()) {
            digest = match self.facts.manifest(&self.bound.image, tag)? {
                Ok(Some(digest)) => Some(digest.clone()),
                Ok(None) => return missing(tag),
                Err(problem) if self.verifies() || !self.believes_receipts() => {
                    return Err(self.unsure(tag, problem));
                }
                Err(_) => return self.as_offered(tag),
            };
        }
        let receipt = self.receipts(tag).find(|one| one.is_for(digest.as_deref()));
        let (mut passed, digest) = match receipt.as_ref().filter(|_| self.believes_receipts()) {
            Some(receipt) => (self.by_receipt(tag, receipt)?, digest),
            None => self.check_image(bump, digest)?,
        };
        let mut proofs = Vec::new();
        if let Some(digest) = digest.as_deref().filter(|_| self.verifies()) {
            let known = receipt.map(|one| one.proofs()).unwrap_or_default();
            proofs = self.check_signatures(tag, digest, &known)?;
            passed.notes.push(format!("{tag} is signed by a key of `verify`"));
        }
        if passed.unchecked.is_none() && (digest.is_some() || self.has_opt_in_gate()) {
            let checked = (tag, digest.as_deref());
            passed.receipt = Some(receipt::write(&self.subject, checked, &passed.lost, &proofs));
        }
        Ok(passed.reviewed(tag))
    }

    /// Passes a tag on the receipt that its pull request has.
    fn as_offered(&self, tag: &str) -> Result<Passed, Blocked> {
        let Some(receipt) = self.receipts(tag).next() else { return Ok(Passed::default()) };
        let passed = self.by_receipt(tag, &receipt)?.reviewed(tag);
        Ok(Passed { receipt: Some(receipt.text.to_owned()), ..passed })
    }

    fn by_receipt(&self, tag: &str, receipt: &Receipt<'_>) -> Result<Passed, Blocked> {
        let lost = receipt.lost();
        self.check_loss(tag, &lost)?;
        Ok(Passed { lost, ..Passed::default() })
    }

    /// Age and platforms. The answer has the digest that was checked, if that is known.
    fn check_image(
        &self,
        bump: &Candidate<'_>,
        mut digest: Option<String>,
    ) -> Result<(Passed, Option<String>), Blocked> {
        let mut passed = Passed::default();
        passed.notes.extend(self.check_age(bump.tag, bump.digest)?);
        if self.checks_platforms() {
            let reference = digest.as_deref().unwrap_or(bump.tag);
            digest = self.check_platforms(bump, reference, &mut passed)?.or(digest);
        } else if digest.is_none() && self.ask_registry() {
            digest = match self.facts.manifest(&self.bound.image, bump.tag)? {
                Ok(None) if self.facts.purpose != Purpose::Show => return missing(bump.tag),
                found => found.clone().unwrap_or_default(),
            };
        }
        Ok((passed, digest))
    }

    /// A failure is never a hold.
    fn unsure(&self, tag: &str, problem: &Problem) -> Blocked {
        let Self { bound, .. } = self;
        let subject = format!("cannot check `{}:{tag}` for {}", bound.spelling, bound.title());
        Blocked::Unsure(problem.clone().about(subject).at(Code::Registry, &bound.place))
    }
}

impl Passed {
    fn reviewed(self, tag: &str) -> Self {
        let review = (!self.lost.is_empty()).then(|| platforms::loss(tag, self.lost.iter()));
        Self { notes: self.notes.into_iter().chain(review.clone()).collect(), review, ..self }
    }
}

pub fn missing<T>(tag: &str) -> Result<T, Blocked> {
    Gate::Platforms.holds(format!("the registry has no manifest for {tag}"))
}

/// To the minute, so that a reason is the same at every pass.
fn shown(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}
