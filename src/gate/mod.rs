//! What a bump must pass before it is offered. No I/O: a check that lacks a fact stops with the
//! question, and is run again once `worker` has the answer.

mod age;
mod facts;
mod keys;
mod platforms;
mod promotion;
mod receipt;
mod signature;
mod stock;

pub use facts::{Age, Answer, Facts, Question, Stop};
pub use keys::PublicKeys;
pub use promotion::{Promotion, Supply};
use receipt::Receipt;
pub use receipt::is_receipt;
pub use stock::{Stays, Stock};

use std::collections::BTreeSet;

use crate::config::{Platforms, Span};
use crate::diagnostic::{Code, Diagnostic, Problem};
use crate::flux::{BoundPolicy, Catalog, Target};
use crate::registry::Image;
use crate::text::fingerprint;

/// The gates of the values that one policy has in the same automations. They must pass those of
/// each of these automations.
pub struct Gates<'a> {
    bound: &'a BoundPolicy,
    facts: &'a Facts,
    pub platforms: bool,
    pub minimum_age: Option<&'a Span>,
    /// A bump may be merged with no person looking.
    merges: bool,
    /// Each with the index of the automation that it is for.
    promotions: Vec<(usize, &'a Promotion)>,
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
    pub receipt: Option<String>,
}

/// A candidate, as the values would have it.
pub struct Bump<'a> {
    pub tag: &'a str,
    /// The one that a value pins, or that the source of a promotion has.
    pub digest: Option<&'a str>,
    /// The digests, or else the tags, of the values that would move, each with its image.
    pub old: BTreeSet<(Image, String)>,
}

impl Gate {
    pub fn holds<T>(self, reason: String) -> Result<T, Stop> {
        Err(Stop::Hold(Hold { gate: self, reason }))
    }
}

impl<'a> Gates<'a> {
    /// `targets` have the policy `bound`, and all the same automations.
    pub fn new(
        catalog: &'a Catalog,
        bound: &'a BoundPolicy,
        targets: &[&Target],
        facts: &'a Facts,
    ) -> Self {
        let indexes = || {
            let all = targets.iter().take(1).flat_map(|target| &target.automations).copied();
            all.filter(|&index| !catalog.automations[index].suspended)
        };
        let options = || indexes().map(|index| &catalog.automations[index].options);
        let platforms = options().any(|one| !one.platforms.as_ref().is_some_and(Platforms::is_off));
        let merges = options().any(|one| one.auto_merges());
        let ages = options().filter_map(|one| one.minimum_age.as_ref());
        let minimum_age = ages.filter(|span| !span.length.is_zero()).max_by_key(|span| span.length);
        let promotions: Vec<_> =
            indexes().filter_map(|index| Some((index, catalog.promotions.get(&index)?))).collect();
        let signers = options().filter_map(|one| one.verify.as_ref()).map(|verify| {
            let own = verify.0.iter().filter(|signer| signer.covers(&bound.name));
            own.map(|signer| &signer.keys).collect::<Vec<_>>()
        });
        let signers: Vec<_> = signers.filter(|keys| !keys.is_empty()).collect();
        let seconds = |span: Option<&Span>| span.map_or(0, |span| span.length.as_secs());
        let settings = [format!("{} {platforms} {}", bound.image, seconds(minimum_age))];
        let sources = promotions
            .iter()
            .map(|(_, one)| format!("{} {} {}", one.source, one.path, seconds(one.soak.as_ref())));
        let keys = signers.iter().flatten().map(|keys| keys.fingerprint());
        let values: BTreeSet<_> = targets.iter().map(|one| one.slot.value.clone()).collect();
        let subject =
            fingerprint(settings.into_iter().chain(sources).chain(keys).chain(values), 32);
        Self { bound, facts, platforms, minimum_age, merges, promotions, signers, subject }
    }

    /// Whether any gate is set, besides the one that is on by default.
    pub fn are_strict(&self) -> bool {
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
        self.platforms || self.minimum_age.is_some() || self.verifies()
    }

    /// The gates that ask the registry. A receipt for the same digest spares most of the requests.
    pub fn check(&self, bump: &Bump<'_>) -> Result<Passed, Stop> {
        let mut digest = bump.digest.map(str::to_owned);
        if digest.is_none() && self.ask_registry() && (self.is_offered(bump.tag) || self.verifies())
        {
            // A HEAD tells whether the tag is still what was checked. For `platforms` alone, before
            // a person's review, that is not worth a request in a pass that brings nothing new.
            if !self.are_strict() && !self.merges && !self.facts.has_news {
                return Ok(self.as_offered(bump.tag));
            }
            digest = match self.facts.manifest(&self.bound.image, bump.tag)? {
                Ok(Some(digest)) => Some(digest.clone()),
                Ok(None) => return missing(bump.tag),
                Err(problem) if self.verifies() => return Err(self.unsure(bump.tag, problem)),
                Err(_) => return Ok(self.as_offered(bump.tag)),
            };
        }
        let receipt = self.receipts(bump.tag).find(|one| one.is_for(digest.as_deref()));
        let (mut passed, digest) = match receipt {
            Some(_) => (Passed::default(), digest),
            None => self.check_image(bump, digest)?,
        };
        let mut proofs = Vec::new();
        if let Some(digest) = digest.as_deref().filter(|_| self.verifies()) {
            let known = receipt.map(|one| one.proofs()).unwrap_or_default();
            proofs = self.check_signatures(bump.tag, digest, &known)?;
            passed.notes.push(format!("{} is signed by a key of `verify`", bump.tag));
        }
        if passed.unchecked.is_none() && (self.ask_registry() || self.source().is_some()) {
            passed.receipt =
                Some(receipt::write(&self.subject, bump.tag, digest.as_deref(), &proofs));
        }
        Ok(passed)
    }

    /// Passes a tag on the receipt that its pull request has.
    fn as_offered(&self, tag: &str) -> Passed {
        let receipt = self.receipts(tag).next().map(|one| one.text.to_owned());
        Passed { receipt, ..Passed::default() }
    }

    /// Age and platforms. The answer has the digest that was checked, if that is known.
    fn check_image(
        &self,
        bump: &Bump<'_>,
        mut digest: Option<String>,
    ) -> Result<(Passed, Option<String>), Stop> {
        let mut passed = Passed::default();
        passed.notes.extend(self.check_age(bump.tag, bump.digest)?);
        if self.platforms {
            match self.check_platforms(bump, digest.as_deref().unwrap_or(bump.tag))? {
                Ok(found) => digest = Some(found),
                Err(warning) => passed.unchecked = Some(warning),
            }
        } else if digest.is_none() && self.ask_registry() {
            let found = self.facts.manifest(&self.bound.image, bump.tag)?;
            digest = found.clone().unwrap_or_default();
        }
        Ok((passed, digest))
    }

    /// A failure is never a hold.
    fn unsure(&self, tag: &str, problem: &Problem) -> Stop {
        let Self { bound, .. } = self;
        let subject = format!("cannot check `{}:{tag}` for {}", bound.spelling, bound.title());
        Stop::Unsure(problem.clone().about(subject).at(Code::Registry, &bound.place))
    }
}

pub fn missing<T>(tag: &str) -> Result<T, Stop> {
    Gate::Platforms.holds(format!("the registry has no manifest for {tag}"))
}

/// To the minute, so that a reason is the same at every pass.
fn shown(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}
