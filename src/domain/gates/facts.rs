//! What the planner asks of registries and of git, and the answers so far.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Hold;
use super::promotion::History;
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::image::Image;
use crate::domain::types::registry::{Found, Manifest, Platforms, Proof, Signatures};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// Of a tag or digest, as is the next.
    Manifest(Image, String),
    Platforms(Image, String),
    /// Of a tag, and of the digest that is to stand for it.
    Age(Image, String, Option<String>),
    /// Of a digest: all, or only the one that a receipt points to.
    Signatures(Image, String, Option<Proof>),
    /// Of the source that the automation with this index is promoted from.
    History(usize),
    /// When a pull request brought a commit to that source's branch.
    Merged(usize, String),
}

pub enum Answer {
    Manifest(Manifest),
    Platforms(Found<Platforms>),
    Age(Result<Age, Problem>),
    Signatures(Signatures),
    /// `None` for a folder that is no git checkout.
    History(Found<History>),
    /// `None` if none did, or there is no forge to ask.
    Merged(Found<Timestamp>),
}

pub enum Age {
    Pushed(Timestamp),
    Built(Timestamp),
    /// Why not, as a clause about the tag.
    Unknown(&'static str),
    Gone,
}

/// Why a candidate goes no further.
pub enum Stop {
    Ask(Vec<Question>),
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
            _ => Err(Stop::Ask(vec![question])),
        }
    }};
}

impl Facts {
    pub fn manifest(&self, image: &Image, reference: &str) -> Result<&Manifest, Stop> {
        answer!(self, Manifest(image.clone(), reference.to_owned()))
    }

    pub(super) fn platforms(&self, image: &Image, of: &str) -> Result<&Found<Platforms>, Stop> {
        answer!(self, Platforms(image.clone(), of.to_owned()))
    }

    pub(super) fn age(
        &self,
        image: &Image,
        tag: &str,
        digest: Option<&str>,
    ) -> Result<&Result<Age, Problem>, Stop> {
        answer!(self, Age(image.clone(), tag.to_owned(), digest.map(str::to_owned)))
    }

    pub(super) fn signatures(
        &self,
        image: &Image,
        digest: &str,
        only: Option<&Proof>,
    ) -> Result<&Signatures, Stop> {
        answer!(self, Signatures(image.clone(), digest.to_owned(), only.cloned()))
    }

    pub(super) fn history(&self, automation: usize) -> Result<&Found<History>, Stop> {
        answer!(self, History(automation))
    }

    pub(super) fn merged(&self, automation: usize, id: &str) -> Result<&Found<Timestamp>, Stop> {
        answer!(self, Merged(automation, id.to_owned()))
    }
}

impl Stop {
    /// Every result; or all the questions at once, so that they are asked at the same time; or else
    /// the first other stop.
    pub fn all<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut done, mut questions, mut other) = (Vec::new(), Vec::new(), None);
        for result in results {
            match result {
                Ok(one) => done.push(one),
                Err(Self::Ask(mut more)) => questions.append(&mut more),
                Err(stop) => other = other.or(Some(stop)),
            }
        }
        match other {
            _ if !questions.is_empty() => Err(Self::Ask(questions)),
            Some(stop) => Err(stop),
            None => Ok(done),
        }
    }
}
