//! `minimumAge`: an image must have been there for some time.

use schemars::JsonSchema;
use serde::Deserialize;

use super::facts::{Age, Blocked, Facts};
use super::hold::{Hold, HoldCost, HoldKind, shown};
use super::receipt::Fingerprint;
use super::types::{AutomationGates, Candidate, Gate, GateSetting, GateTraits, Passed, Situation};
use crate::domain::types::duration::HumanDuration;

const TOO_YOUNG: HoldKind = HoldKind::passing("minimumAge", HoldCost::TooYoung);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct MinimumAge(HumanDuration);

impl GateSetting for MinimumAge {
    fn description() -> &'static str {
        "How old an image must be before it is offered, such as `72h`."
    }

    fn can_hold(&self) -> bool {
        !self.0.length.is_zero()
    }

    fn tighten(self, enforced: Self) -> Self {
        Self(self.0.longer(enforced.0))
    }

    fn gate<'a>(_: &str, automations: &[AutomationGates<'a>]) -> Option<Box<dyn Gate + 'a>> {
        let ages =
            automations.iter().filter_map(|automation| automation.settings.minimum_age.as_ref());
        let ages = ages.filter(|age| age.can_hold()).map(|age| &age.0);
        Some(Box::new(AgeGate(ages.max_by_key(|age| age.length))))
    }
}

/// The longest age that an automation demands, if any does.
struct AgeGate<'a>(Option<&'a HumanDuration>);

impl Gate for AgeGate<'_> {
    fn traits(&self) -> GateTraits {
        let is_on = self.0.is_some();
        GateTraits {
            opt_in: is_on,
            forbids_going_back: is_on,
            asks_registry: is_on,
            early: is_on,
            ..GateTraits::default()
        }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        fingerprint.add_word(self.0.map_or(0, |minimum| minimum.length.as_secs()));
    }

    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked> {
        let (Some(minimum), tag) = (self.0, candidate.tag) else { return Ok(Passed::default()) };
        let (verb, time) = match facts.age(candidate.policy.image, tag, candidate.digest)? {
            Ok(Age::Pushed(time)) => ("push", *time),
            Ok(Age::Built(time)) => ("build", *time),
            Ok(Age::Gone) => return Err(Hold::no_manifest(tag).into()),
            Ok(Age::Unknown(why)) => {
                let reason = format!(
                    "the age of {tag} is unknown, and `minimumAge` is {minimum}: the registry \
                     gives no push time, and {why}"
                );
                return Err(HoldKind::UNKNOWN_AGE.because(reason).into());
            }
            Err(problem) => return Err(candidate.failure(problem)),
        };
        let basis = format!("by its {verb} time, {}", shown(time));
        let due = time.saturating_add(minimum.length).unwrap_or(jiff::Timestamp::MAX);
        if due > facts.now {
            let due = shown(due);
            let reason =
                format!("{tag} is younger than `minimumAge` ({minimum}) until {due}, {basis}");
            return Err(TOO_YOUNG.because(reason).into());
        }
        Ok(Passed::noting(format!("{tag} is older than `minimumAge` ({minimum}) {basis}")))
    }

    fn objection(&self, situation: Situation<'_>, tag: &str) -> Option<Hold> {
        (self.0.is_some() && situation == Situation::Downgrade).then(|| {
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

    fn check(age: Age) -> Result<Passed, String> {
        let (platforms, minimum_age) = (setting(json!(false)), setting(json!("3d")));
        let mut fixture =
            Fixture::new(GateSettings { platforms, minimum_age, ..GateSettings::default() });
        fixture.answer(Question::Age(image(), "1.1".to_owned(), None), Answer::Age(Ok(age)));
        fixture.answer(Question::Manifest(image(), "1.1".to_owned()), Answer::Manifest(Ok(None)));
        fixture.check()
    }

    #[test]
    fn an_image_passes_from_the_moment_that_it_is_old_enough() {
        assert!(check(Age::Pushed("2026-01-07T00:00:00Z".parse().unwrap())).is_ok());
        let reason = check(Age::Built("2026-01-07T00:01:00Z".parse().unwrap())).unwrap_err();
        assert!(reason.contains("until 2026-01-10 00:01 UTC, by its build time"), "{reason}");
    }

    #[test]
    fn an_unknown_age_holds() {
        assert!(check(Age::Unknown("it has no creation time")).unwrap_err().contains("is unknown"));
    }

    #[test]
    fn a_policy_repository_keeps_the_longer_age() {
        let age = |text| setting::<MinimumAge>(json!(text)).unwrap();
        assert_eq!(age("1d").tighten(age("2h")).0.to_string(), "1d");
        assert_eq!(age("0").tighten(age("2h")).0.to_string(), "2h");
    }
}
