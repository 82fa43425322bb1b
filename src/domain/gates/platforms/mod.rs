//! `platforms`: a new tag must have a manifest, and must not lose a platform that matters.

mod setting;

use std::collections::BTreeSet;

pub use setting::Platforms;

use super::facts::{Blocked, Facts};
use super::hold::{Hold, HoldCost, HoldKind};
use super::receipt::{Fingerprint, Receipt};
use super::types::{AutomationGates, Candidate, Gate, GateSetting, GateTraits, Passed, Situation};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem, ProblemKind};

/// The most lost platforms that are named, so that their names fit into a receipt.
const MAX_NAMED: usize = 24;
const MAX_NAME: usize = 40;

/// A candidate could not be checked, and an older one that was is on offer.
const UNCHECKED: HoldKind = HoldKind::passing("unchecked", HoldCost::Faulty);

impl GateSetting for Platforms {
    fn description() -> &'static str {
        "The platforms that you run, such as `linux/arm/v7`. A new tag is held if it lacks one of \
         them that the current image has. `false` turns the check off. See \
         docs/concepts/gates.md#platforms. Default: `true`, which means `linux/amd64` and \
         `linux/arm64`."
    }

    fn can_hold(&self) -> bool {
        !self.is_off()
    }

    fn tighten(self, enforced: Self) -> Self {
        self.and(&enforced)
    }

    fn gate<'a>(_: &str, automations: &[AutomationGates<'a>]) -> Option<Box<dyn Gate + 'a>> {
        let each = automations
            .iter()
            .map(|automation| automation.settings.platforms.clone().unwrap_or_default());
        Some(Box::new(each.fold(Self::Switch(false), Self::tighten)))
    }
}

impl Gate for Platforms {
    fn traits(&self) -> GateTraits {
        let is_on = !self.is_off();
        GateTraits { reads_manifest: is_on, asks_registry: is_on, ..GateTraits::default() }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        fingerprint.add_word(!self.is_off());
    }

    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked> {
        if self.is_off() {
            return Ok(Passed::default());
        }
        let tag = candidate.tag;
        let new = (candidate.policy.image, candidate.known_digest.as_deref().unwrap_or(tag));
        let old = candidate.replaces.iter().map(|(image, reference)| (image, reference.as_str()));
        let references = [new].into_iter().chain(old);
        let answers =
            Blocked::all(references.map(|(image, reference)| facts.platforms(image, reference)))?;
        let mut failures = answers.iter().filter_map(|answer| answer.as_ref().err());
        let failure = failures.clone().next();
        if let Some(problem) = failures.find(|problem| problem.kind == ProblemKind::PullLimit) {
            return Err(candidate.failure(problem));
        }
        let unchecked = failure.map(|problem| unchecked(candidate, problem));
        let new = match answers[0] {
            Ok(Some(new)) => new,
            Ok(None) => return Err(Hold::no_manifest(tag).into()),
            Err(_) => return Ok(Passed { unchecked, ..Passed::default() }),
        };
        let has: BTreeSet<_> = new.names.iter().map(|name| normal(name)).collect();
        let mut lost = BTreeSet::new();
        for old in answers[1..].iter().copied().flatten().flatten() {
            let had: BTreeSet<_> = old.names.iter().map(|name| normal(name)).collect();
            if !had.is_empty() && had.is_disjoint(&has) {
                return Err(lacks(tag, had.iter()));
            }
            lost.extend(had.difference(&has).cloned());
        }
        let digest = failure.is_none().then(|| new.digest.clone());
        Ok(Passed { unchecked, digest, ..self.check_loss(tag, lost)? })
    }

    fn recheck(
        &self,
        candidate: &Candidate<'_>,
        receipt: &Receipt<'_>,
        _: &Facts,
    ) -> Result<Passed, Blocked> {
        self.check_loss(candidate.tag, receipt.lost())
    }

    fn objection(&self, situation: Situation<'_>, tag: &str) -> Option<Hold> {
        let Situation::Unchecked { offered } = situation else { return None };
        Some(UNCHECKED.because(format!(
            "the registry will not give the platforms of {tag}, so the checked {offered} stays"
        )))
    }
}

impl Platforms {
    /// The loss of a platform that is not needed is for a person to review.
    fn check_loss(&self, tag: &str, lost: BTreeSet<String>) -> Result<Passed, Blocked> {
        let needed: BTreeSet<_> = self.needed().into_iter().map(normal).collect();
        if !lost.is_disjoint(&needed) {
            return Err(lacks(tag, lost.intersection(&needed)));
        }
        let review = (!lost.is_empty()).then(|| loss(tag, lost.iter()));
        Ok(Passed { review, lost: lost.into_iter().take(MAX_NAMED).collect(), ..Passed::default() })
    }
}

fn unchecked(Candidate { policy, tag, .. }: &Candidate<'_>, problem: &Problem) -> Diagnostic {
    let subject = format!("the platforms of `{}:{tag}` are unchecked", policy.image_as_written);
    problem.clone().about(subject).at(Code::Unchecked, policy.location)
}

fn lacks<'n>(tag: &str, names: impl Iterator<Item = &'n String>) -> Blocked {
    HoldKind::INCOMPLETE_IMAGE.because(loss(tag, names)).into()
}

fn loss<'n>(tag: &str, names: impl Iterator<Item = &'n String>) -> String {
    let names = Vec::from_iter(names.take(MAX_NAMED).map(String::as_str)).join(", ");
    format!("{tag} lacks {names}, which the current image has")
}

/// One name for each platform, as container runtimes match them, in letters, digits and `/`.
fn normal(platform: &str) -> String {
    let platform = platform.to_ascii_lowercase();
    let (os, machine) = platform.split_once('/').unwrap_or((&platform, ""));
    let machine = match machine {
        "x86_64" | "x86-64" | "amd64/v1" => "amd64",
        "aarch64" | "arm64/v8" | "arm64/8" | "arm64/v8.0" => "arm64",
        "arm" | "armhf" | "arm/7" => "arm/v7",
        "armel" | "arm/6" => "arm/v6",
        "i386" => "386",
        other => other,
    };
    let name = format!("{os}/{machine}");
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '/').take(MAX_NAME).collect()
}

#[cfg(test)]
mod tests {
    use crate::domain::gates::fixture::{Fixture, image};
    use crate::domain::gates::{Answer, GateSettings, Passed, Question};
    use crate::domain::types::registry::ImagePlatforms;

    fn check(old: &[&str], new: &[&str]) -> Result<Passed, String> {
        let mut fixture = Fixture::new(GateSettings::default());
        assert_eq!(fixture.check().unwrap_err(), "needs 2");
        for (tag, names) in [("1.0", old), ("1.1", new)] {
            let names = names.iter().map(|name| format!("linux/{name}")).collect();
            let platforms = ImagePlatforms { digest: format!("sha256:{tag}"), names };
            fixture.answer(
                Question::Platforms(image(), tag.to_owned()),
                Answer::Platforms(Ok(Some(platforms))),
            );
        }
        fixture.check()
    }

    #[test]
    fn losing_a_needed_platform_holds_a_tag() {
        let reason = check(&["amd64", "arm64/v8"], &["amd64"]).unwrap_err();
        assert_eq!(reason, "1.1 lacks linux/arm64, which the current image has");
    }

    #[test]
    fn losing_another_platform_needs_a_review_and_is_in_the_receipt() {
        let passed = check(&["x86_64", "s390x"], &["amd64"]).unwrap();
        assert_eq!(passed.review.unwrap(), "1.1 lacks linux/s390x, which the current image has");
        assert!(passed.receipt.unwrap().ends_with("+linux/s390x"));
    }
}
