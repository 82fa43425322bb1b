//! What a gate and its settings implement, and what they are given.

use std::collections::BTreeSet;

use super::GateSettings;
use super::facts::{Blocked, Facts, FailedLookup};
use super::findings::GateFindings;
use super::hold::Hold;
use super::receipt::{Fingerprint, Receipt};
use crate::domain::policy::Policy;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::glob::Glob;
use crate::domain::types::id::AutomationId;
use crate::domain::types::image::Image;
use crate::domain::types::registry::Signature;
use crate::domain::types::setting::AutomationSelector;
use crate::domain::types::tree::Tree;

/// The value of one key in `.imagebump.yaml`.
pub trait GateSetting {
    /// The key's text in the schema and in the reference of settings.
    fn description() -> &'static str
    where
        Self: Sized;

    /// Whether this value can hold a bump. One that only lifts a gate cannot.
    fn can_hold(&self) -> bool;

    /// What holds all that this value holds, and all that a policy repository's value does.
    fn tighten(self, enforced: Self) -> Self
    where
        Self: Sized;

    /// The gate for the values that a policy has in these automations. They must pass what each
    /// automation demands.
    fn gate<'a>(_policy: &str, _automations: &[AutomationGates<'a>]) -> Option<Box<dyn Gate + 'a>>
    where
        Self: Sized,
    {
        None
    }

    /// The policies that it names, for the catalog to check.
    fn policies(&self) -> Vec<PolicyList<'_>> {
        Vec::new()
    }

    /// The automation that must have a value first, for the catalog to find.
    fn source(&self) -> Option<&AutomationSelector> {
        None
    }

    /// The files of the repository that it names.
    fn files(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Reads [`Self::files`], which `tree` holds as far as they exist. An error has its file.
    fn load(&mut self, _tree: &Tree) -> Result<(), (String, Problem)> {
        Ok(())
    }
}

pub struct PolicyList<'a> {
    pub patterns: &'a [Glob],
    /// These policies go with one another. So all must be on one base, and a wrong name stops
    /// only them.
    pub is_group: bool,
}

/// What one automation demands.
pub struct AutomationGates<'a> {
    pub id: AutomationId,
    pub settings: &'a GateSettings,
    pub promotion: Option<&'a Promotion>,
}

/// The automation that a [`GateSetting::source`] names, as the catalog found it.
#[derive(Debug)]
pub struct Promotion {
    /// The source as the settings name it.
    pub source: String,
    /// `None` if the source is in the catalog of another base.
    pub automation: Option<AutomationId>,
    /// The source's update path.
    pub path: String,
    /// The source's base branch.
    pub base: Option<String>,
}

/// A check of candidates. One that lacks a fact returns [`Blocked::Needs`].
pub trait Gate {
    fn traits(&self) -> GateTraits;

    /// Adds the settings that a receipt holds for.
    fn fingerprint(&self, fingerprint: &mut Fingerprint);

    /// The digest that must stand for the tag, in place of the registry's. This is asked first.
    /// The candidate's `digest` is what the gates before this one require.
    fn required_digest<'f>(
        &self,
        _candidate: &Candidate<'_>,
        _facts: &'f Facts,
    ) -> Result<Option<&'f str>, Blocked> {
        Ok(None)
    }

    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked>;

    /// What is left of the check when a receipt says that this digest has passed.
    fn recheck(
        &self,
        _candidate: &Candidate<'_>,
        _receipt: &Receipt<'_>,
        _facts: &Facts,
    ) -> Result<Passed, Blocked> {
        Ok(Passed::default())
    }

    /// The hold, if this gate does not let a tag be written in this situation.
    fn objection(&self, _situation: Situation<'_>, _tag: &str) -> Option<Hold> {
        None
    }
}

/// What the planner must know of a gate. One that is switched off has no trait.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GateTraits {
    /// It is on only because a setting asks for it. Then no value changes that it has not seen.
    pub opt_in: bool,
    /// A value that moves gets the digest that was checked.
    pub pins_digest: bool,
    /// Not even the policy's own choice may be a downgrade.
    pub forbids_going_back: bool,
    /// Its check reads the manifest and gives its digest. A tag without one is held, and no error.
    pub reads_manifest: bool,
    /// Its check costs requests to the registry.
    pub asks_registry: bool,
    /// It may count from first sight, so the digests of held candidates are noted too.
    pub counts_age: bool,
    /// It is checked before the others, and once more before any digest is looked up.
    pub early: bool,
}

impl GateTraits {
    pub fn union(self, other: Self) -> Self {
        Self {
            opt_in: self.opt_in || other.opt_in,
            pins_digest: self.pins_digest || other.pins_digest,
            forbids_going_back: self.forbids_going_back || other.forbids_going_back,
            reads_manifest: self.reads_manifest || other.reads_manifest,
            asks_registry: self.asks_registry || other.asks_registry,
            counts_age: self.counts_age || other.counts_age,
            early: self.early || other.early,
        }
    }
}

/// What the planner can meet when it writes a tag into values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Situation<'a> {
    /// A chart's version has no room for a digest.
    CannotPin,
    /// An image's name would change with no tag or digest beside it.
    LoneName,
    /// The tag is older than the current one.
    Downgrade,
    /// The tag stays and gets a new digest, which no gate requires.
    NewDigest,
    /// The values pin no digest, and the registry's is not the one that is required.
    MovedTag,
    /// The values have the tag, and do not get the digest that the registry has for it.
    OtherDigest,
    /// A check could not be made, and a pull request offers this older tag, which passed it.
    Unchecked { offered: &'a str },
}

/// The policy whose candidates are checked.
pub struct GatedPolicy<'a> {
    /// `NS/NAME`.
    pub name: &'a str,
    /// What a message calls the policy.
    pub title: String,
    pub location: &'a Location,
    pub image: &'a Image,
    pub image_as_written: &'a str,
    pub rules: &'a Policy,
    /// The digests that its values have in Git.
    pub pinned: BTreeSet<&'a str>,
}

/// A tag, as the values would have it.
#[derive(Clone)]
pub struct Candidate<'a> {
    pub policy: &'a GatedPolicy<'a>,
    pub tag: &'a str,
    /// The digest that a value would pin, or that a gate requires.
    pub digest: Option<&'a str>,
    /// That digest, or else the registry's, as far as it is known.
    pub known_digest: Option<String>,
    /// The values that would take the tag are all digests.
    pub is_digest_only: bool,
    /// The digests, or else the tags, of the values that would move, each with its image.
    pub replaces: BTreeSet<(Image, String)>,
    /// The receipts of the pull requests that offer this tag.
    pub receipts: Vec<Receipt<'a>>,
}

impl Candidate<'_> {
    pub fn is_offered(&self) -> bool {
        !self.receipts.is_empty()
    }

    /// The receipt for the digest that is known.
    pub fn receipt(&self) -> Option<&Receipt<'_>> {
        self.receipts.iter().find(|receipt| receipt.is_for(self.known_digest.as_deref()))
    }

    /// For a request that failed, which is never a hold.
    pub fn failure(&self, problem: &Problem) -> Blocked {
        let GatedPolicy { image_as_written, title, location, .. } = self.policy;
        let subject = format!("cannot check `{image_as_written}:{}` for {title}", self.tag);
        let error = problem.clone().about(subject).at(Code::Registry, location);
        Blocked::Failed(FailedLookup::Gate, error)
    }
}

/// What gates found out about a candidate that they do not hold.
#[derive(Clone, Debug, Default)]
pub struct Passed {
    pub notes: Vec<String>,
    pub findings: GateFindings,
    /// Why a check could not be made. Then the bump gets no receipt.
    pub unchecked: Option<Diagnostic>,
    /// Why a person must merge the bump.
    pub review: Option<String>,
    /// The digest that a check read.
    pub digest: Option<String>,
    /// For the receipt, the platforms that the current image has and the candidate lacks.
    pub lost: BTreeSet<String>,
    /// For the receipt, where the good signatures are.
    pub proofs: Vec<Signature>,
    pub receipt: Option<String>,
}

impl Passed {
    pub fn noting(note: String) -> Self {
        Self { notes: vec![note], ..Self::default() }
    }
}
