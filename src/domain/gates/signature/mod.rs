//! `verify`: a key or a keyless identity must have signed the image's digest.

mod check;
mod identity;
mod keyless;
pub(super) mod keys;
mod legacy;
mod setting;
mod statement;

pub use check::VerifiedBy;
use check::{SignerCheck, UNSIGNED};
pub use keyless::{Certificates, Certified, TrustedRoots};
use keys::PublicKeys;
pub use setting::Verify;
use setting::{Signer, SignerKind};
pub use statement::StatementKind;

use super::facts::{Blocked, Facts};
use super::hold::Hold;
use super::receipt::{Fingerprint, Receipt};
use super::types::{
    AutomationGates, Candidate, Gate, GateSetting, GateTraits, Passed, PolicyList, Situation,
};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::tree::Tree;

impl GateSetting for Verify {
    fn description() -> &'static str {
        "An image must be signed by one of these cosign keys or keyless identities. See \
         docs/reference/signatures.md."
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
        let signers: Vec<_> = files.collect();
        (!signers.is_empty()).then(|| Box::new(SignatureGate(signers)) as _)
    }

    fn policies(&self) -> Vec<PolicyList<'_>> {
        self.0
            .iter()
            .map(|signer| PolicyList { patterns: &signer.policies, is_group: false })
            .collect()
    }

    fn files(&self) -> Vec<&str> {
        let files = self.0.iter().filter_map(|signer| match &signer.kind {
            SignerKind::Keys { file, .. } => file.as_deref(),
            SignerKind::Identity(_) => None,
        });
        files.collect()
    }

    fn load(&mut self, tree: &Tree) -> Result<(), (String, Problem)> {
        for signer in &mut self.0 {
            let SignerKind::Keys { keys, file: Some(file) } = &mut signer.kind else { continue };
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

/// For each automation and settings file that verifies, the signers of which one must have signed.
struct SignatureGate<'a>(Vec<Vec<&'a Signer>>);

impl Gate for SignatureGate<'_> {
    fn traits(&self) -> GateTraits {
        GateTraits { opt_in: true, pins_digest: true, asks_registry: true, ..GateTraits::default() }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        for signer in self.0.iter().flatten() {
            fingerprint.add_line(match &signer.kind {
                SignerKind::Keys { keys, .. } => keys.fingerprint(),
                SignerKind::Identity(identity) => identity.fingerprint(),
            });
        }
    }

    fn check(&self, candidate: &Candidate<'_>, facts: &Facts) -> Result<Passed, Blocked> {
        let tag = candidate.tag;
        let digest = candidate.known_digest.as_deref().ok_or_else(|| Hold::no_manifest(tag))?;
        let checks =
            self.0.iter().map(|signers| SignerCheck { signers, candidate, digest, facts }.run());
        let mut passed = Passed::default();
        for (signer, proof) in Blocked::all(checks)? {
            passed.notes.push(signer.note(tag));
            passed.findings.verified.push(signer);
            passed.proofs.extend(proof);
        }
        passed.notes.dedup();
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
    use crate::domain::types::registry::Signatures;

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
