//! Which time an image's age counts from.

use std::fmt;

use jiff::Timestamp;

use crate::domain::gates::facts::{Blocked, Facts};
use crate::domain::gates::hold::{Hold, shown};
use crate::domain::gates::types::Candidate;
use crate::domain::types::registry::BuildTime;
use crate::domain::types::sighting::TagHistory;

#[derive(Clone, Copy, PartialEq)]
pub enum AgeClock {
    Push,
    Build,
    FirstSight,
    /// First sight, in place of a push time that could not be had.
    FirstSightAfterFailure,
}

impl AgeClock {
    /// Words that can follow a length of time.
    pub fn since(self) -> &'static str {
        match self {
            Self::Push => "since it was pushed",
            Self::Build => "since it was built",
            Self::FirstSight | Self::FirstSightAfterFailure => "since it was first seen",
        }
    }
}

/// When the age of a candidate's digest starts.
pub struct AgeStart<'a> {
    pub clock: AgeClock,
    pub time: Timestamp,
    pub digest: &'a str,
    /// Whether the tag has that digest now.
    pub is_current: bool,
}

impl<'a> AgeStart<'a> {
    /// The registry's push time comes first. The build time is only for a registry that has none.
    pub fn of(
        candidate: &Candidate<'a>,
        trusts_build_time: bool,
        facts: &'a Facts,
    ) -> Result<Self, Blocked> {
        let (image, tag) = (candidate.policy.image, candidate.tag);
        let history = sightings(candidate, tag, facts)?;
        let digest = candidate.digest.unwrap_or(&history.current.digest);
        let is_current = digest == history.current.digest;
        let start = |clock, time| Ok(Self { clock, time, digest, is_current });
        let clock = match facts.pushed(image, tag, digest)? {
            Ok(Some(time)) => return start(AgeClock::Push, *time),
            Ok(None) => AgeClock::FirstSight,
            Err(_) => AgeClock::FirstSightAfterFailure,
        };
        if trusts_build_time && clock == AgeClock::FirstSight {
            let built = facts.built(image, digest)?.as_ref();
            let built = built.map_err(|problem| candidate.failure(problem))?;
            if *built == BuildTime::Gone {
                return Err(Hold::no_manifest(tag).into());
            }
            if let Some(time) = built.time() {
                return start(AgeClock::Build, time);
            }
        }
        match history.first_seen(digest) {
            Some(time) => start(clock, time),
            // A promotion can require a digest that the tag had left before it was looked at.
            None => start(clock, sightings(candidate, digest, facts)?.current.first_seen),
        }
    }
}

fn sightings<'f>(
    candidate: &Candidate<'_>,
    reference: &str,
    facts: &'f Facts,
) -> Result<&'f TagHistory, Blocked> {
    match facts.sightings(candidate.policy.image, reference)? {
        Ok(Some(history)) => Ok(history),
        Ok(None) => Err(Hold::no_manifest(candidate.tag).into()),
        Err(problem) => Err(candidate.failure(problem)),
    }
}

impl fmt::Display for AgeStart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = shown(self.time);
        match self.clock {
            AgeClock::Push => write!(f, "by its push time, {time}"),
            AgeClock::Build => write!(f, "by its build time, {time}"),
            AgeClock::FirstSight => write!(f, "by first sight, {time}"),
            AgeClock::FirstSightAfterFailure => {
                write!(f, "by first sight, {time}, since the lookup of its push time failed")
            }
        }
    }
}
