//! What the planner asks of registries and of git, and the answers so far.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::deployed::{DeployedImages, DeploymentHistory};
use super::hold::Hold;
use super::signature::Certificates;
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::id::AutomationId;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{
    BuildTime, DigestAnswer, ImagePlatforms, ManifestAnswer, Signature, Signatures,
};
use crate::domain::types::sighting::TagHistory;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// The digest of a tag or digest.
    Manifest(Image, String),
    /// The platforms of a tag or digest.
    Platforms(Image, String),
    /// The digests that a tag has had. Asking starts the clock of the one that it has now.
    Sightings(Image, String),
    /// When the registry got this digest, which the tag has or had.
    Pushed(Image, String, String),
    /// The build time of a tag or digest.
    Built(Image, String),
    /// The signatures of a digest: all, or only the one that a receipt points to.
    Signatures(Image, String, Option<Signature>),
    /// The keyless signatures and provenance of a digest in its registry.
    Certificates(Image, String),
    /// The provenance that the forge of a repository, as `HOST/OWNER/NAME`, keeps for a digest.
    Attestations(String, String),
    /// What the source has that this automation is promoted from.
    Deployed(AutomationId),
    /// What that source has had, far enough back to judge a `soak` of this length.
    History(AutomationId, SignedDuration),
    /// When a pull request brought a commit to that source's branch.
    Merged(AutomationId, String),
}

impl Question {
    /// The image whose manifests may have to be downloaded for the answer.
    pub fn pulls_from(&self) -> Option<&Image> {
        match self {
            Self::Platforms(image, _)
            | Self::Built(image, _)
            | Self::Signatures(image, _, None)
            | Self::Certificates(image, _) => Some(image),
            _ => None,
        }
    }

    /// Whether to ask this of the next candidates too, after some were too young.
    pub fn tells_age(&self) -> bool {
        matches!(self, Self::Sightings(..) | Self::Pushed(..) | Self::Built(..))
    }
}

pub enum Answer {
    Manifest(DigestAnswer),
    Platforms(ManifestAnswer<ImagePlatforms>),
    Sightings(ManifestAnswer<TagHistory>),
    /// `None` where the registry has no push time.
    Pushed(ManifestAnswer<Timestamp>),
    Built(Result<BuildTime, Problem>),
    Signatures(Signatures),
    Certificates(Certificates),
    /// `None` if the operator names no API for that forge.
    Attestations(Option<Certificates>),
    /// `None` for a source on a branch that is not read.
    Deployed(Result<Option<DeployedImages>, Diagnostic>),
    /// `None` for a folder that is no git checkout.
    History(ManifestAnswer<DeploymentHistory>),
    /// `None` if none did, or there is no forge to ask.
    Merged(ManifestAnswer<Timestamp>),
}

/// Why a candidate goes no further.
pub enum Blocked {
    Needs(Vec<Question>),
    Held(Hold),
    Failed(FailedLookup, Diagnostic),
}

/// Whose lookup failed.
pub enum FailedLookup {
    /// The policy's own, so that none of its values can be trusted.
    Policy,
    Gate,
}

impl From<Hold> for Blocked {
    fn from(hold: Hold) -> Self {
        Self::Held(hold)
    }
}

/// What a plan is made for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// To be shown, or written to a folder.
    #[default]
    Show,
    /// For pull requests: each bump gets a receipt that names its digest.
    Offer,
    /// To judge a branch that is about to be merged: a receipt spares no check.
    Merge,
}

#[derive(Default)]
pub struct Facts {
    pub purpose: Purpose,
    pub now: Timestamp,
    /// The receipts of the bumps that pull requests offer.
    pub receipts: BTreeSet<String>,
    pub answers: BTreeMap<Question, Answer>,
    /// The earliest time that [`Self::has_come`] found still to come.
    pub next_due: parking_lot::Mutex<Option<Timestamp>>,
}

/// The answer of this kind to a question, or else stops to ask it.
macro_rules! answer {
    ($facts:expr, $kind:ident($($part:expr),*)) => {{
        let question = Question::$kind($($part),*);
        match $facts.answers.get(&question) {
            Some(Answer::$kind(answer)) => Ok(answer),
            _ => Err(Blocked::Needs(vec![question])),
        }
    }};
}

impl Facts {
    pub(super) fn has_come(&self, due: Timestamp) -> bool {
        if due > self.now {
            let mut next = self.next_due.lock();
            *next = Some(next.map_or(due, |next| next.min(due)));
        }
        due <= self.now
    }

    pub(super) fn believes_receipts(&self) -> bool {
        self.purpose != Purpose::Merge
    }

    pub fn manifest(&self, image: &Image, reference: &str) -> Result<&DigestAnswer, Blocked> {
        answer!(self, Manifest(image.clone(), reference.to_owned()))
    }

    pub fn sightings(
        &self,
        image: &Image,
        tag: &str,
    ) -> Result<&ManifestAnswer<TagHistory>, Blocked> {
        answer!(self, Sightings(image.clone(), tag.to_owned()))
    }

    pub(super) fn platforms(
        &self,
        image: &Image,
        of: &str,
    ) -> Result<&ManifestAnswer<ImagePlatforms>, Blocked> {
        answer!(self, Platforms(image.clone(), of.to_owned()))
    }

    pub(super) fn pushed(
        &self,
        image: &Image,
        tag: &str,
        digest: &str,
    ) -> Result<&ManifestAnswer<Timestamp>, Blocked> {
        answer!(self, Pushed(image.clone(), tag.to_owned(), digest.to_owned()))
    }

    pub fn built(&self, image: &Image, of: &str) -> Result<&Result<BuildTime, Problem>, Blocked> {
        answer!(self, Built(image.clone(), of.to_owned()))
    }

    pub(super) fn signatures(
        &self,
        image: &Image,
        digest: &str,
        only: Option<&Signature>,
    ) -> Result<&Signatures, Blocked> {
        answer!(self, Signatures(image.clone(), digest.to_owned(), only.cloned()))
    }

    pub(super) fn certificates(
        &self,
        image: &Image,
        digest: &str,
    ) -> Result<&Certificates, Blocked> {
        answer!(self, Certificates(image.clone(), digest.to_owned()))
    }

    pub(super) fn attestations(
        &self,
        repository: &str,
        digest: &str,
    ) -> Result<&Option<Certificates>, Blocked> {
        answer!(self, Attestations(repository.to_owned(), digest.to_owned()))
    }

    pub(super) fn deployed(
        &self,
        automation: AutomationId,
    ) -> Result<&Result<Option<DeployedImages>, Diagnostic>, Blocked> {
        answer!(self, Deployed(automation))
    }

    pub(super) fn history(
        &self,
        automation: AutomationId,
        soak: SignedDuration,
    ) -> Result<&ManifestAnswer<DeploymentHistory>, Blocked> {
        answer!(self, History(automation, soak))
    }

    pub(super) fn merged(
        &self,
        automation: AutomationId,
        id: &str,
    ) -> Result<&ManifestAnswer<Timestamp>, Blocked> {
        answer!(self, Merged(automation, id.to_owned()))
    }
}

impl Blocked {
    /// What it needs, if that is why it stopped.
    pub fn questions(self) -> Vec<Question> {
        match self {
            Self::Needs(questions) => questions,
            _ => Vec::new(),
        }
    }

    /// Every result; or all the questions at once, so that they are asked at the same time; or else
    /// the first other stop.
    pub fn all<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut done, mut questions, mut other) = (Vec::new(), Vec::new(), None);
        for result in results {
            match result {
                Ok(value) => done.push(value),
                Err(Self::Needs(mut more)) => questions.append(&mut more),
                Err(stop) => other = other.or(Some(stop)),
            }
        }
        match other {
            _ if !questions.is_empty() => Err(Self::Needs(questions)),
            Some(stop) => Err(stop),
            None => Ok(done),
        }
    }
}
