//! `promoteFrom` and `soak`: another automation must have had the tag first.

mod source;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use source::{NOT_PROMOTED, SourceCheck};

use super::facts::{Blocked, Facts};
use super::findings::Soaked;
use super::hold::{Hold, HoldKind};
use super::receipt::{Fingerprint, Receipt};
use super::types::{
    AutomationGates, Candidate, Gate, GateSetting, GateTraits, Passed, Promotion, Situation,
};
use crate::domain::types::duration::HumanDuration;
use crate::domain::types::id::AutomationId;
use crate::domain::types::setting::{AutomationSelector, setting_forms};

/// The automation that must have a value first. `false` is none.
#[derive(Clone, Debug)]
pub struct PromoteFrom(Option<AutomationSelector>);

impl TryFrom<Value> for PromoteFrom {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(false) => Ok(Self(None)),
            Value::String(name) => name.try_into().map(Some).map(Self),
            _ => Err("expected an automation as NAMESPACE/NAME, or `false`".to_owned()),
        }
    }
}

setting_forms! {
    PromoteFrom: {"type": "string", "title": "automation name"}, {"const": false}
}

impl GateSetting for PromoteFrom {
    fn description() -> &'static str {
        "Offers only the tags that another automation, such as staging, already has on its base \
         branch. Name it as `NAMESPACE/NAME`. If it is set at the top of the file, every other \
         automation follows that one. See docs/concepts/gates.md#promotion. Default: `false`."
    }

    fn can_hold(&self) -> bool {
        self.0.is_some()
    }

    fn tighten(self, enforced: Self) -> Self {
        Self(enforced.0.or(self.0))
    }

    fn gate<'a>(_: &str, automations: &[AutomationGates<'a>]) -> Option<Box<dyn Gate + 'a>> {
        let demand = |automation: &AutomationGates<'a>| {
            let soak = automation.settings.soak.as_ref().filter(|soak| soak.can_hold());
            Some(Demand {
                automation: automation.id,
                promotion: automation.promotion?,
                soak: soak.map(|soak| &soak.0),
            })
        };
        let demands: Vec<_> = automations.iter().filter_map(demand).collect();
        (!demands.is_empty()).then(|| Box::new(PromotionGate(demands)) as _)
    }

    fn source(&self) -> Option<&AutomationSelector> {
        self.0.as_ref()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Soak(HumanDuration);

impl GateSetting for Soak {
    fn description() -> &'static str {
        "How long the automation in `promoteFrom` must have had a tag before it is offered here, \
         such as `24h`. Default: `0`."
    }

    fn can_hold(&self) -> bool {
        !self.0.length.is_zero()
    }

    fn tighten(self, enforced: Self) -> Self {
        Self(self.0.longer(enforced.0))
    }
}

/// What one automation demands of its source.
struct Demand<'a> {
    automation: AutomationId,
    promotion: &'a Promotion,
    soak: Option<&'a HumanDuration>,
}

struct PromotionGate<'a>(Vec<Demand<'a>>);

impl Gate for PromotionGate<'_> {
    fn traits(&self) -> GateTraits {
        GateTraits { opt_in: true, ..GateTraits::default() }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        for Demand { promotion: Promotion { source, path, .. }, soak, .. } in &self.0 {
            let seconds = soak.map_or(0, |soak| soak.length.as_secs());
            fingerprint.add_line(format!("{source} {path} {seconds}"));
        }
    }

    /// Holds a tag that a source lacks. The digest is the one that the sources pin, if they do.
    fn required_digest<'f>(
        &self,
        candidate: &Candidate<'_>,
        facts: &'f Facts,
    ) -> Result<Option<&'f str>, Blocked> {
        let mut required = None;
        for demand in &self.0 {
            let pinned = SourceCheck { demand, candidate, facts }.promoted()?.0.digest.as_deref();
            if pinned
                .zip(required.or(candidate.digest))
                .is_some_and(|(pinned, other)| pinned != other)
            {
                let reason = format!(
                    "the sources of `promoteFrom` have different digests of {}",
                    candidate.tag
                );
                return Err(NOT_PROMOTED.because(reason).into());
            }
            required = required.or(pinned);
        }
        Ok(required)
    }

    /// A candidate that comes this far has passed [`Self::required_digest`], so this only tells how
    /// long it has soaked.
    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked> {
        let mut passed = Passed::default();
        for demand in &self.0 {
            let Some(soak) = demand.soak else { continue };
            let (_, period) = SourceCheck { demand, candidate, facts }.promoted()?;
            let place = format!("in `{}`", demand.promotion.source);
            passed.findings.soaked.push(Soaked { place, demanded: soak.to_string(), period });
        }
        Ok(passed)
    }

    fn recheck(
        &self,
        candidate: &Candidate<'_>,
        _: &Receipt<'_>,
        facts: &Facts,
    ) -> Result<Passed, Blocked> {
        self.check(candidate, facts)
    }

    fn objection(&self, situation: Situation<'_>, tag: &str) -> Option<Hold> {
        let source = &self.0.first()?.promotion.source;
        Some(match situation {
            // Git cannot tell since when a source has had a digest that it does not pin.
            Situation::NewDigest => {
                let source = &self.0.iter().find(|demand| demand.soak.is_some())?.promotion.source;
                HoldKind::UNKNOWN_AGE.because(format!(
                    "{tag} has a new digest, which cannot `soak` because `{source}` does not pin it"
                ))
            }
            Situation::MovedTag => {
                NOT_PROMOTED.because(format!("{tag} has moved from the digest that `{source}` has"))
            }
            Situation::OtherDigest => NOT_PROMOTED.because(format!(
                "{tag} waits for `promoteFrom`: `{source}` does not have this digest"
            )),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;

    use super::*;
    use crate::domain::gates::fixture::{Fixture, image, setting};
    use crate::domain::gates::{Answer, DeployedImage, DeployedImages, GateSettings, Question};

    fn staging_has(tag: &str, soak: &str) -> Fixture {
        let mut fixture = Fixture::new(GateSettings {
            platforms: setting(json!(false)),
            promote_from: setting(json!("apps/staging")),
            soak: setting(json!(soak)),
            ..GateSettings::default()
        });
        let deployed = DeployedImage {
            image: image(),
            tag: Some(tag.to_owned()),
            digest: Some("sha256:1".to_owned()),
        };
        let images = DeployedImages { images: [deployed].into(), ..DeployedImages::default() };
        fixture.answer(
            Question::Deployed(AutomationId::default()),
            Answer::Deployed(Ok(Some(images))),
        );
        fixture
    }

    #[test]
    fn a_tag_waits_for_its_source_and_then_takes_its_digest() {
        let reason = staging_has("1.0", "0").check().unwrap_err();
        assert_eq!(reason, "1.1 waits for `promoteFrom`: `apps/staging` has 1.0");
        let fixture = staging_has("1.1", "0");
        let gates = fixture.gates();
        assert!(matches!(gates.required_digest(&gates.candidate("1.1")), Ok(Some("sha256:1"))));
    }

    #[test]
    fn a_soak_needs_a_history() {
        let mut fixture = staging_has("1.1", "1h");
        assert_eq!(fixture.check().unwrap_err(), "needs 1");
        let question = Question::History(AutomationId::default(), SignedDuration::from_hours(1));
        fixture.answer(question, Answer::History(Ok(None)));
        assert!(fixture.check().unwrap_err().starts_with("no commit shows since when"));
    }
}
