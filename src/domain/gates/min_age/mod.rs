//! `minimumAge`: an image must have been there for some time.

mod clock;
mod trust;

use std::ops::Range;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use clock::{AgeClock, AgeStart};
pub use trust::TrustBuildTime;

use super::facts::{Blocked, Facts};
use super::findings::{GateFindings, Soaked};
use super::hold::{Hold, HoldCost, HoldKind, shown};
use super::receipt::{Fingerprint, Receipt};
use super::types::{
    AutomationGates, Candidate, Gate, GateSetting, GateTraits, GatedPolicy, Passed, Situation,
};
use crate::domain::types::duration::HumanDuration;

const TOO_YOUNG: HoldKind = HoldKind::passing("minimumAge", HoldCost::TooYoung);
const NEWLY_SEEN: HoldKind = HoldKind::passing("minimumAge", HoldCost::NewlySeen);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct MinimumAge(HumanDuration);

impl GateSetting for MinimumAge {
    fn description() -> &'static str {
        "How old an image must be before it is offered, such as `72h`. The age counts from the \
         registry's push time, or else from when imagebump first saw the image under its tag. See \
         docs/concepts/gates.md#minimum-age."
    }

    fn can_hold(&self) -> bool {
        !self.0.length.is_zero()
    }

    fn tighten(self, enforced: Self) -> Self {
        Self(self.0.longer(enforced.0))
    }

    fn gate<'a>(_: &str, automations: &[AutomationGates<'a>]) -> Option<Box<dyn Gate + 'a>> {
        let demand = |automation: &AutomationGates<'a>| {
            let age = automation.settings.minimum_age.as_ref().filter(|age| age.can_hold())?;
            Some((&age.0, automation.settings.trust_build_time.as_ref()))
        };
        let (ages, trusts): (Vec<_>, _) = automations.iter().filter_map(demand).unzip();
        Some(Box::new(AgeGate { minimum: ages.into_iter().max_by_key(|age| age.length), trusts }))
    }
}

struct AgeGate<'a> {
    /// The longest age that an automation demands, if any does.
    minimum: Option<&'a HumanDuration>,
    /// The `trustBuildTime` of each automation that demands one.
    trusts: Vec<Option<&'a TrustBuildTime>>,
}

impl AgeGate<'_> {
    fn trusts_build_time(&self, policy: &GatedPolicy<'_>) -> bool {
        let covers = |trust: &TrustBuildTime| trust.covers(policy.image, policy.image_as_written);
        self.trusts.iter().all(|trust| trust.is_some_and(covers))
    }

    fn findings(&self, place: &str, period: Option<Range<Timestamp>>) -> GateFindings {
        let soaked = |minimum: &HumanDuration| Soaked {
            place: place.to_owned(),
            demanded: minimum.to_string(),
            period,
        };
        GateFindings { soaked: Vec::from_iter(self.minimum.map(soaked)), ..GateFindings::default() }
    }
}

impl Gate for AgeGate<'_> {
    fn traits(&self) -> GateTraits {
        let is_on = self.minimum.is_some();
        GateTraits {
            opt_in: is_on,
            forbids_going_back: is_on,
            asks_registry: is_on,
            counts_age: is_on,
            early: is_on,
            ..GateTraits::default()
        }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        fingerprint.add_word(self.minimum.map_or(0, |minimum| minimum.length.as_secs()));
        for trust in &self.trusts {
            let patterns = trust.map(TrustBuildTime::to_string).unwrap_or_default();
            fingerprint.add_line(format!("trust {patterns}"));
        }
    }

    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked> {
        let Some(minimum) = self.minimum else { return Ok(Passed::default()) };
        let start = AgeStart::of(candidate, self.trusts_build_time(candidate.policy), facts)?;
        let name = match start.is_current {
            true => candidate.tag.to_owned(),
            false => format!("{}@{:.19}", candidate.tag, start.digest),
        };
        let due = start.time.saturating_add(minimum.length).unwrap_or(Timestamp::MAX);
        if !facts.has_come(due) {
            let kind = match start.clock {
                AgeClock::Push | AgeClock::Build => TOO_YOUNG,
                AgeClock::FirstSight | AgeClock::FirstSightAfterFailure => NEWLY_SEEN,
            };
            let due = shown(due);
            let reason =
                format!("{name} is younger than `minimumAge` ({minimum}) until {due}, {start}");
            return Err(kind.because(reason).into());
        }
        let note = format!("{name} is older than `minimumAge` ({minimum}) {start}");
        Ok(Passed {
            digest: Some(start.digest.to_owned()),
            findings: self.findings(start.clock.since(), Some(start.time..facts.now)),
            ..Passed::noting(note)
        })
    }

    fn recheck(&self, _: &Candidate<'_>, _: &Receipt<'_>, _: &Facts) -> Result<Passed, Blocked> {
        Ok(Passed { findings: self.findings("in its registry", None), ..Passed::default() })
    }

    fn objection(&self, situation: Situation<'_>, tag: &str) -> Option<Hold> {
        (self.minimum.is_some() && situation == Situation::Downgrade).then(|| {
            let reason =
                format!("{tag} is older than the current tag, and `minimumAge` never goes back");
            HoldKind::passing("downgrade", HoldCost::Free).because(reason)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::gates::fixture::{Fixture, image, setting};
    use crate::domain::gates::{Answer, GateSettings, Question};
    use crate::domain::types::sighting::{Sighting, TagHistory};

    fn check(pushed: &str) -> Result<Passed, String> {
        let (platforms, minimum_age) = (setting(json!(false)), setting(json!("3d")));
        let mut fixture =
            Fixture::new(GateSettings { platforms, minimum_age, ..GateSettings::default() });
        let (tag, digest) = ("1.1".to_owned(), "sha256:1".to_owned());
        let current = Sighting { digest: digest.clone(), first_seen: Timestamp::UNIX_EPOCH };
        let history = Answer::Sightings(Ok(Some(TagHistory { current, earlier: Vec::new() })));
        fixture.answer(Question::Sightings(image(), tag.clone()), history);
        let pushed = Answer::Pushed(Ok(Some(pushed.parse().unwrap())));
        fixture.answer(Question::Pushed(image(), tag, digest), pushed);
        fixture.check()
    }

    #[test]
    fn an_image_passes_from_the_moment_that_it_is_old_enough() {
        assert!(check("2026-01-07T00:00:00Z").is_ok());
        let reason = check("2026-01-07T00:01:00Z").unwrap_err();
        assert!(reason.contains("until 2026-01-10 00:01 UTC, by its push time"), "{reason}");
    }

    #[test]
    fn a_policy_repository_keeps_the_longer_age() {
        let age = |text| setting::<MinimumAge>(json!(text)).unwrap();
        assert_eq!(age("1d").tighten(age("2h")).0.to_string(), "1d");
        assert_eq!(age("0").tighten(age("2h")).0.to_string(), "2h");
    }
}
