//! What the planner asks of registries and of git, and the answers so far.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Hold;
use super::promotion::DeploymentHistory;
use crate::domain::types::id::{AutomationId};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::image::Image;
use crate::domain::types::registry::{
    DigestAnswer, ImagePlatforms, ManifestAnswer, Signature, Signatures,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// Of a tag or digest, as is the next.
    Manifest(Image, String),
    Platforms(Image, String),
    /// Of a tag, and of the digest that is to stand for it.
    Age(Image, String, Option<String>),
    /// Of a digest: all, or only the one that a receipt points to.
    Signatures(Image, String, Option<Signature>),
    /// Of the source that the automation with this index is promoted from.
    History(AutomationId),
    /// When a pull request brought a commit to that source's branch.
    Merged(AutomationId, String),
}

pub enum Answer {
    Manifest(DigestAnswer),
    Platforms(ManifestAnswer<ImagePlatforms>),
    Age(Result<Age, Problem>),
    Signatures(Signatures),
    /// `None` for a folder that is no git checkout.
    History(ManifestAnswer<DeploymentHistory>),
    /// `None` if none did, or there is no forge to ask.
    Merged(ManifestAnswer<Timestamp>),
}

pub enum Age {
    Pushed(Timestamp),
    Built(Timestamp),
    /// Why not, as a clause about the tag.
    Unknown(&'static str),
    Gone,
}

/// Why a candidate goes no further.
pub enum Blocked {
    Needs(Vec<Question>),
    Hold(Hold),
    /// The policy's own lookup failed.
    Failed(Diagnostic),
    /// A gate's lookup failed.
    Unsure(Diagnostic),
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
    /// Of the bumps that pull requests offer.
    pub receipts: BTreeSet<String>,
    pub answers: BTreeMap<Question, Answer>,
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
    pub fn manifest(&self, image: &Image, reference: &str) -> Result<&DigestAnswer, Blocked> {
        answer!(self, Manifest(image.clone(), reference.to_owned()))
    }

    pub(super) fn platforms(
        &self,
        image: &Image,
        of: &str,
    ) -> Result<&ManifestAnswer<ImagePlatforms>, Blocked> {
        answer!(self, Platforms(image.clone(), of.to_owned()))
    }

    pub(super) fn age(
        &self,
        image: &Image,
        tag: &str,
        digest: Option<&str>,
    ) -> Result<&Result<Age, Problem>, Blocked> {
        answer!(self, Age(image.clone(), tag.to_owned(), digest.map(str::to_owned)))
    }

    pub(super) fn signatures(
        &self,
        image: &Image,
        digest: &str,
        only: Option<&Signature>,
    ) -> Result<&Signatures, Blocked> {
        answer!(self, Signatures(image.clone(), digest.to_owned(), only.cloned()))
    }

    pub(super) fn history(
        &self,
        automation: AutomationId,
    ) -> Result<&ManifestAnswer<DeploymentHistory>, Blocked> {
        answer!(self, History(automation))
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
    /// Every result; or all the questions at once, so that they are asked at the same time; or else
    /// the first other stop.
    pub fn all<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut done, mut questions, mut other) = (Vec::new(), Vec::new(), None);
        for result in results {
            match result {
                Ok(one) => done.push(one),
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
