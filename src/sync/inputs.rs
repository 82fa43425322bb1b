//! What a repository's pass depended on besides its forge: the registries' answers and the time.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::domain::gates::{Answer, Facts, Purpose};
use crate::domain::plan::Plan;
use crate::domain::types::image::Image;
use crate::domain::types::text::fingerprint;

#[derive(Default)]
pub struct PassInputs {
    /// By image and tag, its digest. With no tag, a hash of the image's listing.
    pub answers: BTreeMap<(Image, Option<String>), String>,
    /// When the same answers may first give another plan.
    pub expires: Option<Timestamp>,
    /// The same, if anything is due or on a branch.
    pub reopens: Option<Timestamp>,
    /// The number of the dashboard.
    pub dashboard: Option<u64>,
    pub reads_checks: bool,
    /// A lookup failed, or something was asked that only a whole pass asks again.
    pub is_incomplete: bool,
}

pub fn listing_hash(tags: &[String]) -> String {
    fingerprint(tags, 32)
}

pub fn earlier(first: Option<Timestamp>, second: Option<Timestamp>) -> Option<Timestamp> {
    first.into_iter().chain(second).min()
}

impl PassInputs {
    /// `None` is a failure. An address with a query or a login may be secret, so it is never kept.
    pub fn note(&mut self, image: &Image, tag: Option<&str>, answer: Option<String>) {
        let is_secret = image
            .index
            .as_ref()
            .is_some_and(|url| url.query().is_some() || url.authority().contains('@'));
        match answer.filter(|_| !is_secret) {
            Some(answer) => {
                let before =
                    self.answers.insert((image.clone(), tag.map(str::to_owned)), answer.clone());
                self.is_incomplete |= before.is_some_and(|before| before != answer);
            }
            None => self.is_incomplete = true,
        }
    }

    /// What a digest stands for never changes, so those answers need no note of their own.
    pub fn note_plan(&mut self, plan: &Plan, facts: &Facts) {
        let is_noted = |answer: &Answer| {
            matches!(
                answer,
                Answer::Manifest(Ok(_))
                    | Answer::Platforms(Ok(_))
                    | Answer::Sightings(Ok(_))
                    | Answer::Pushed(Ok(_))
                    | Answer::Built(Ok(_))
            )
        };
        self.is_incomplete |=
            facts.purpose == Purpose::Merge || !facts.answers.values().all(is_noted);
        self.expires = earlier(self.expires, *facts.next_due.lock());
        let automations = plan.catalog.automations.iter();
        self.reopens =
            automations.map(|one| one.options.next_change(facts.now)).fold(self.reopens, earlier);
    }
}
