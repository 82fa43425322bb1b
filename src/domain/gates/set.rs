//! Runs all the gates of some values, and reads and writes their receipts.

use std::collections::BTreeSet;

use super::facts::{Blocked, Facts, Purpose};
use super::hold::Hold;
use super::receipt::{Fingerprint, Receipt};
use super::types::{AutomationGates, Candidate, Gate, GateTraits, GatedPolicy, Passed, Situation};
use super::{GateSettings, receipt};

/// The gates of the values that one policy has in the same automations.
pub struct Gates<'a> {
    policy: GatedPolicy<'a>,
    facts: &'a Facts,
    /// In the order in which they are checked.
    gates: Vec<Box<dyn Gate + 'a>>,
    traits: GateTraits,
    /// A hash of the settings and the values as they are, which a receipt holds for.
    subject: String,
}

impl<'a> Gates<'a> {
    pub fn new(
        policy: GatedPolicy<'a>,
        automations: &[AutomationGates<'a>],
        values: &BTreeSet<&str>,
        facts: &'a Facts,
    ) -> Self {
        let mut gates = GateSettings::gates(policy.name, automations);
        let mut fingerprint = Fingerprint::new(policy.image);
        gates.iter().for_each(|gate| gate.fingerprint(&mut fingerprint));
        gates.sort_by_key(|gate| !gate.traits().early);
        let traits =
            gates.iter().map(|gate| gate.traits()).fold(GateTraits::default(), GateTraits::union);
        Self { policy, facts, gates, traits, subject: fingerprint.with_values(values) }
    }

    /// The traits that any of the gates has.
    pub fn traits(&self) -> GateTraits {
        self.traits
    }

    /// The candidate with this tag, of which nothing else is known yet.
    pub fn candidate<'c>(&'c self, tag: &'c str) -> Candidate<'c> {
        Candidate {
            policy: &self.policy,
            tag,
            digest: None,
            known_digest: None,
            is_digest_only: false,
            replaces: BTreeSet::new(),
            receipts: Receipt::find(&self.facts.receipts, &self.subject, tag).collect(),
        }
    }

    /// Whether a pull request offers this tag.
    pub fn is_offered(&self, tag: &str) -> bool {
        self.candidate(tag).is_offered()
    }

    /// Whether a pull request offers this tag with this digest.
    pub fn offers_digest(&self, tag: &str, digest: &str) -> bool {
        self.candidate(tag).receipts.iter().any(|receipt| receipt.is_for(Some(digest)))
    }

    pub fn objection(&self, situation: Situation<'_>, tag: &str) -> Option<Hold> {
        self.gates.iter().find_map(|gate| gate.objection(situation, tag))
    }

    /// Holds the tag if a gate objects to the situation.
    pub fn allow(&self, situation: Situation<'_>, tag: &str) -> Result<(), Blocked> {
        self.objection(situation, tag).map_or(Ok(()), |hold| Err(hold.into()))
    }

    pub fn required_digest(&self, candidate: &Candidate<'_>) -> Result<Option<&'a str>, Blocked> {
        self.gates.iter().try_fold(None, |digest, gate| {
            let candidate = Candidate { digest, ..candidate.clone() };
            Ok(gate.required_digest(&candidate, self.facts)?.or(digest))
        })
    }

    /// The gates that may spare the lookup of a digest. What is on offer has passed them.
    pub fn check_early(&self, candidate: &Candidate<'_>) -> Result<(), Blocked> {
        let is_offered = match candidate.digest {
            Some(digest) => self.offers_digest(candidate.tag, digest),
            None => candidate.is_offered(),
        };
        let mut early = self.gates.iter().filter(|gate| gate.traits().early && !is_offered);
        early.try_for_each(|gate| gate.check(candidate, self.facts).map(drop))
    }

    /// All the gates. A receipt for the same digest spares most of the requests.
    pub fn check(&self, mut candidate: Candidate<'_>) -> Result<Passed, Blocked> {
        let (tag, facts, traits) = (candidate.tag, self.facts, self.traits);
        candidate.known_digest = candidate.digest.map(str::to_owned);
        if candidate.digest.is_none() && (candidate.is_offered() || traits.pins_digest) {
            match (facts.manifest(self.policy.image, tag)?, candidate.receipts.first()) {
                (Ok(Some(digest)), _) => candidate.known_digest = Some(digest.clone()),
                (Ok(None), _) => return Err(Hold::no_manifest(tag).into()),
                // The tag passes on the receipt that its pull request has.
                (Err(_), Some(receipt)) if !traits.pins_digest && facts.believes_receipts() => {
                    let passed = self.each(|gate| gate.recheck(&candidate, receipt, facts))?;
                    return Ok(Passed { receipt: Some(receipt.text.to_owned()), ..passed });
                }
                (Err(problem), _) => return Err(candidate.failure(problem)),
            }
        }
        let believed = candidate.receipt().filter(|_| facts.believes_receipts());
        let mut passed = self.each(|gate| match believed {
            Some(receipt) => gate.recheck(&candidate, receipt, facts),
            None => gate.check(&candidate, facts),
        })?;
        let mut digest = passed.digest.take().or_else(|| candidate.known_digest.clone());
        let is_shown = facts.purpose == Purpose::Show;
        if digest.is_none() && !traits.reads_manifest && (traits.asks_registry || !is_shown) {
            digest = match facts.manifest(self.policy.image, tag)? {
                Ok(None) if !is_shown => return Err(Hold::no_manifest(tag).into()),
                found => found.clone().unwrap_or_default(),
            };
        }
        if passed.unchecked.is_none() && (digest.is_some() || traits.opt_in) {
            let checked = (tag, digest.as_deref());
            passed.receipt =
                Some(receipt::write(&self.subject, checked, &passed.lost, &passed.proofs));
        }
        Ok(passed)
    }

    /// Adds up what each gate finds, as far as the first that stops the candidate.
    fn each(
        &self,
        check: impl Fn(&dyn Gate) -> Result<Passed, Blocked>,
    ) -> Result<Passed, Blocked> {
        let (mut all, mut reviews) = (Passed::default(), Vec::new());
        for gate in &self.gates {
            let passed = check(&**gate)?;
            all.notes.extend(passed.notes);
            all.findings.extend(passed.findings);
            all.unchecked = all.unchecked.or(passed.unchecked);
            all.digest = all.digest.or(passed.digest);
            all.lost.extend(passed.lost);
            all.proofs.extend(passed.proofs);
            reviews.extend(passed.review);
        }
        all.review = (!reviews.is_empty()).then(|| reviews.join("; "));
        all.notes.extend(reviews);
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::gates::fixture::{Fixture, KEY, setting};
    use crate::domain::gates::signature::keys::PublicKeys;
    use crate::domain::types::text::fingerprint;

    /// Open pull requests store these hashes, so their input must never change.
    #[test]
    fn a_receipt_holds_for_the_image_the_settings_and_the_values() {
        let plain = Fixture::new(GateSettings::default());
        assert_eq!(plain.gates().subject, fingerprint(["example.org/web true 0", "1.0"], 32));

        let all = Fixture::new(GateSettings {
            platforms: setting(json!(false)),
            minimum_age: setting(json!("1h")),
            promote_from: setting(json!("apps/staging")),
            soak: setting(json!("2h")),
            verify: setting(json!(KEY)),
            ..GateSettings::default()
        });
        let key = PublicKeys::parse(KEY).unwrap().fingerprint();
        let lines =
            ["example.org/web false 3600", "trust ", "apps/staging staging 7200", &key, "1.0"];
        assert_eq!(all.gates().subject, fingerprint(lines, 32));
    }
}
