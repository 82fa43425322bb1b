//! `verify`: a key must have signed the image's digest.

pub(super) mod keys;
mod setting;
mod statement;

use keys::PublicKeys;
use setting::Signer;
pub use setting::Verify;
use statement::vouches;

use super::facts::{Blocked, Facts};
use super::hold::{Hold, HoldKind};
use super::receipt::{Fingerprint, Receipt};
use super::types::{
    AutomationGates, Candidate, Gate, GateSetting, GateTraits, Passed, PolicyList, Situation,
};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::registry::{Signatures, SignedStatement};
use crate::domain::types::tree::Tree;

const UNSIGNED: HoldKind =
    HoldKind::lasting("verify", "have the image signed, or correct `verify` or the markers");

impl GateSetting for Verify {
    fn description() -> &'static str {
        "The cosign public key that must have signed an image's digest."
    }

    fn can_hold(&self) -> bool {
        !self.0.is_empty()
    }

    fn tighten(mut self, enforced: Self) -> Self {
        let layer = self.0.iter().map(|signer| signer.layer + 1).max().unwrap_or_default();
        self.0.extend(enforced.0.into_iter().map(|signer| Signer { layer, ..signer }));
        self
    }

    fn gate<'a>(policy: &str, automations: &[AutomationGates<'a>]) -> Option<Box<dyn Gate + 'a>> {
        let settings =
            automations.iter().filter_map(|automation| automation.settings.verify.as_ref());
        let files = settings.flat_map(|verify| {
            let signers = verify.0.iter().filter(|signer| signer.covers(policy));
            grouped(signers, |signer| signer.layer).into_values()
        });
        let keys: Vec<_> =
            files.map(|signers| signers.into_iter().map(|signer| &signer.keys).collect()).collect();
        (!keys.is_empty()).then(|| Box::new(SignatureGate(keys)) as _)
    }

    fn policies(&self) -> Vec<PolicyList<'_>> {
        self.0
            .iter()
            .map(|signer| PolicyList { patterns: &signer.policies, is_group: false })
            .collect()
    }

    fn files(&self) -> Vec<&str> {
        self.0.iter().filter_map(|signer| signer.file.as_deref()).collect()
    }

    fn load(&mut self, tree: &Tree) -> Result<(), (String, Problem)> {
        for Signer { keys, file, .. } in &mut self.0 {
            let Some(file) = file else { continue };
            let text = tree.text(file).ok_or("is no plain text file of this repository");
            *keys = text.and_then(PublicKeys::parse).map_err(|why| {
                let remedy = "commit the `cosign.pub` that `cosign generate-key-pair` writes, \
                              and give its path from the repository's root";
                (file.clone(), Problem::new(format!("the key `{file}` of `verify` {why}"), remedy))
            })?;
        }
        Ok(())
    }
}

/// For each automation and settings file that verifies, the keys of which one must have signed.
struct SignatureGate<'a>(Vec<Vec<&'a PublicKeys>>);

impl Gate for SignatureGate<'_> {
    fn traits(&self) -> GateTraits {
        GateTraits { opt_in: true, pins_digest: true, asks_registry: true, ..GateTraits::default() }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        self.0.iter().flatten().for_each(|keys| fingerprint.add_line(keys.fingerprint()));
    }

    /// A receipt comes from a pull request's text, so it only says where to look first.
    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked> {
        let (image, tag) = (candidate.policy.image, candidate.tag);
        let digest = candidate.known_digest.as_deref().ok_or_else(|| Hold::no_manifest(tag))?;
        let known = candidate.receipt().map(Receipt::proofs).unwrap_or_default();
        let check = |(index, keys): (usize, &Vec<&PublicKeys>)| {
            let good = |all: &Signatures| {
                let is_good = |statement: &&SignedStatement| {
                    keys.iter().any(|keys| vouches(statement, keys, digest))
                };
                all.found.iter().find(is_good).map(|statement| statement.location.clone())
            };
            if let Some(proof) = known.get(index)
                && let Some(proof) = good(facts.signatures(image, digest, Some(proof))?)
            {
                return Ok(proof);
            }
            let all = facts.signatures(image, digest, None)?;
            let reason = match (good(all), &all.problem) {
                (Some(proof), _) => return Ok(proof),
                (None, Some(problem)) => return Err(candidate.failure(problem)),
                (None, None) if all.found.is_empty() => {
                    format!("{tag} has no cosign signature, which `verify` demands")
                }
                (None, None) => format!("no signature of {tag} is valid for a key of `verify`"),
            };
            Err(UNSIGNED.because(reason).into())
        };
        let proofs = Blocked::all(self.0.iter().enumerate().map(check))?;
        Ok(Passed { proofs, ..Passed::noting(format!("{tag} is signed by a key of `verify`")) })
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
        Some(UNSIGNED.because(match situation {
            Situation::CannotPin => format!(
                "{tag} cannot be pinned, as `verify` demands: a chart's version needs a `:digest` marker beside it"
            ),
            Situation::LoneName => "`verify` cannot check a new name with no `:tag` or `:digest` marker beside it".to_owned(),
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::domain::gates::fixture::{Fixture, KEY, image, setting};
    use crate::domain::gates::{Answer, GateSettings, Question};

    fn verifying(verify: Value) -> Fixture {
        let (platforms, verify) = (setting(json!(false)), setting(verify));
        Fixture::new(GateSettings { platforms, verify, ..GateSettings::default() })
    }

    #[test]
    fn no_signature_is_a_hold_and_a_failed_lookup_is_not() {
        let check = |problem| {
            let (mut fixture, digest) = (verifying(json!(KEY)), "sha256:1".to_owned());
            fixture.answer(
                Question::Manifest(image(), "1.1".to_owned()),
                Answer::Manifest(Ok(Some(digest.clone()))),
            );
            let signatures = Signatures { found: Vec::new(), problem };
            fixture.answer(
                Question::Signatures(image(), digest, None),
                Answer::Signatures(signatures),
            );
            fixture.check().unwrap_err()
        };
        assert_eq!(check(None), "1.1 has no cosign signature, which `verify` demands");
        assert!(check(Some(Problem::new("no answer", "wait"))).starts_with("failed"));
    }

    #[test]
    fn a_key_counts_only_for_its_policies() {
        let pins = |policy| {
            verifying(json!({"key": KEY, "policies": [policy]})).gates().traits().pins_digest
        };
        assert!(pins("web") && !pins("api"));
    }
}
