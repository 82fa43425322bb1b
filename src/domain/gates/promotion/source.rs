//! Whether one source has a candidate, or has had it for long enough.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::Demand;
use crate::domain::gates::deployed::{
    DeployedImage, DeployedImages, DeployedSince, DeploymentHistory, Moment,
};
use crate::domain::gates::facts::{Blocked, Facts, FailedLookup};
use crate::domain::gates::hold::{HoldCost, HoldKind, shown};
use crate::domain::gates::types::Candidate;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::duration::HumanDuration;
use crate::domain::types::text::shorten;

pub const NOT_PROMOTED: HoldKind = HoldKind::passing("promoteFrom", HoldCost::Free);
const SOAKING: HoldKind = HoldKind::passing("soak", HoldCost::Free);

pub(super) struct SourceCheck<'a, 'f> {
    pub demand: &'a Demand<'a>,
    pub candidate: &'a Candidate<'a>,
    pub facts: &'f Facts,
}

fn failed(error: Diagnostic) -> Blocked {
    Blocked::Failed(FailedLookup::Gate, error)
}

impl<'f> SourceCheck<'_, 'f> {
    /// The source's image that lets the candidate pass, and when it soaked if that was looked up.
    pub fn promoted(&self) -> Result<(&'f DeployedImage, Option<Range<Timestamp>>), Blocked> {
        let Candidate { policy, tag, is_digest_only, .. } = *self.candidate;
        let (DeployedImages { images, unread, unresolved }, source) =
            (self.deployed()?, &self.demand.promotion.source);
        let is_same_image = |deployed: &&DeployedImage| deployed.image == *policy.image;
        let fits = |deployed: &&DeployedImage| {
            is_same_image(deployed)
                && deployed
                    .tag
                    .as_deref()
                    .map_or(is_digest_only, |other| other == tag.replace('+', "_"))
        };
        let mut soaking = None;
        // Beside a pinned value, a bare tag vouches for no other digest.
        let is_pinned = |deployed: &DeployedImage| deployed.digest.is_some();
        let pins = images.iter().filter(fits).any(is_pinned);
        for deployed in
            images.iter().rev().filter(fits).filter(|deployed| !pins || is_pinned(deployed))
        {
            let Some(soak) = self.soak_for(deployed) else { return Ok((deployed, None)) };
            let periods = self
                .history()?
                .into_iter()
                .flat_map(|history| history.periods(|other| other == deployed));
            let lasting = periods.filter(|(_, period)| period.end.is_none());
            let since = Blocked::all(lasting.map(|(_, period)| self.landed(&period.start)))?;
            let since = since.into_iter().min();
            let due = since.and_then(|time| time.saturating_add(soak.length).ok());
            soaking.get_or_insert(match due {
                Some(due) if self.facts.has_come(due) => {
                    return Ok((deployed, since.map(|since| since..self.facts.now)));
                }
                Some(due) => {
                    format!("{tag} must `soak` ({soak}) in `{source}` until {}", shown(due))
                }
                None => format!("no commit shows since when `{source}` has {tag}, as `soak` needs"),
            });
        }
        let tags: BTreeSet<_> =
            images.iter().filter(is_same_image).map(|deployed| deployed.tag.as_deref()).collect();
        if let Some(file) = unread.as_ref().or(unresolved.as_ref().filter(|_| tags.is_empty())) {
            let cause = format!("what `{source}` has is not known, because of a fault in `{file}`");
            let problem = Problem::new(cause, "repair it; nothing new is promoted meanwhile");
            return Err(failed(problem.at(Code::InvalidGate, policy.location)));
        }
        // What has soaked, or is on offer, stays so when the source moves on.
        let is_ahead = |other: &Option<&str>| self.rank(*other).is_some_and(Ordering::is_ge);
        if (self.demand.soak.is_some() || self.candidate.is_offered())
            && tags.iter().any(is_ahead)
            && let Some(history) = self.history()?
        {
            let mut periods = history.periods(|deployed| fits(&deployed));
            let pins = pins || periods.iter().any(|(deployed, _)| is_pinned(deployed));
            periods.retain(|(deployed, _)| !pins || is_pinned(deployed));
            for (deployed, period) in periods {
                if self.still_counts(history, deployed, period)? {
                    let end = period.end.as_ref().filter(|_| self.soak_for(deployed).is_some());
                    let soaked = end.map(|end| self.between(&period.start, end)).transpose()?;
                    return Ok((deployed, soaked));
                }
            }
        }
        let listed = shorten(&Vec::from_iter(tags.iter().flatten().copied()).join(", "), 200);
        Err(Blocked::Held(match soaking {
            Some(reason) => SOAKING.because(reason),
            None if listed.is_empty() => NOT_PROMOTED.because(format!(
                "{tag} waits for `promoteFrom`: `{source}` has no tag of `{}`",
                policy.image_as_written
            )),
            None => NOT_PROMOTED
                .because(format!("{tag} waits for `promoteFrom`: `{source}` has {listed}")),
        }))
    }

    fn is_offered(&self, deployed: &DeployedImage) -> bool {
        let digest = deployed.digest.as_deref();
        self.candidate.receipts.iter().any(|receipt| digest.is_none() || receipt.is_for(digest))
    }

    /// `None` if there is no soak, or a receipt says that it is over.
    fn soak_for(&self, deployed: &DeployedImage) -> Option<&HumanDuration> {
        self.demand.soak.filter(|_| !(self.facts.believes_receipts() && self.is_offered(deployed)))
    }

    /// Where a tag of the source stands against the candidate. A bare digest stands level.
    fn rank(&self, other: Option<&str>) -> Option<Ordering> {
        let Candidate { policy, tag, .. } = *self.candidate;
        match other {
            Some(other) if other != tag => policy.rules.place(other, tag),
            _ => Some(Ordering::Equal),
        }
    }

    /// Whether a period that is over was long enough, and the source has only gone forward since.
    fn still_counts(
        &self,
        history: &DeploymentHistory,
        deployed: &DeployedImage,
        period: &DeployedSince,
    ) -> Result<bool, Blocked> {
        let Some(end) = &period.end else { return Ok(false) };
        let soak = self.soak_for(deployed).map(|soak| soak.length);
        let longest = period.ended_by.unwrap_or(self.facts.now).duration_since(period.start.time);
        if (self.demand.soak.is_none() && !self.is_offered(deployed))
            || soak.is_some_and(|soak| longest < soak)
            || self.candidate.policy.pinned.iter().any(|digest| history.got_later(digest, period))
            || history.went_back((deployed, period), |other| self.rank(other.tag.as_deref()))
        {
            return Ok(false);
        }
        let Some(soak) = soak else { return Ok(true) };
        let Range { start, end } = self.between(&period.start, end)?;
        Ok(end.duration_since(start) >= soak)
    }

    fn between(&self, start: &Moment, end: &Moment) -> Result<Range<Timestamp>, Blocked> {
        let times = Blocked::all([start, end].map(|moment| self.landed(moment)))?;
        Ok(times[0]..times[1])
    }

    /// When a commit came to the source's branch.
    fn landed(&self, moment: &Moment) -> Result<Timestamp, Blocked> {
        let merged = self.facts.merged(self.demand.automation, &moment.commit)?.clone();
        let merged = merged.map_err(|problem| failed(problem.general(Code::Forge)))?;
        Ok(merged.map_or(moment.time, |merged| merged.max(moment.time)))
    }

    fn deployed(&self) -> Result<&'f DeployedImages, Blocked> {
        match self.facts.deployed(self.demand.automation)? {
            Ok(Some(images)) => Ok(images),
            Ok(None) => Err(Blocked::Held(NOT_PROMOTED.because(format!(
                "`promoteFrom` names `{}`, which is on another branch; `run --dry-run` reads both",
                self.demand.promotion.source
            )))),
            Err(error) => Err(failed(error.clone())),
        }
    }

    fn history(&self) -> Result<Option<&'f DeploymentHistory>, Blocked> {
        let Demand { automation, promotion, soak } = *self.demand;
        let soak = soak.map_or(SignedDuration::ZERO, |soak| soak.length);
        self.facts.history(automation, soak)?.as_ref().map(Option::as_ref).map_err(|problem| {
            let subject = format!("cannot read the history of `{}`", promotion.source);
            failed(problem.clone().about(subject).general(Code::Git))
        })
    }
}
