//! The values that one policy has in the same automations, and how a candidate fares with them.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::chosen_tag::ChosenTag;
use super::excluded::{STRAY, check_ignored, check_stray};
use super::moving_tag::DROPPED_DIGEST;
use super::new_values::{ValueWriter, WriteRequest};
use super::selection::Selection;
use super::{GateResult, PlannedTarget, TargetState};
use crate::domain::catalog::{Catalog, ResolvedPolicy, Target};
use crate::domain::gates::{
    AutomationGates, Blocked, Candidate, Facts, GatedPolicy, Gates, Hold, HoldCost, HoldKind,
    Passed, Situation,
};
use crate::domain::policy::RefPart;
use crate::domain::settings::UpdateRule;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::id::TargetId;
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::reason::HoldReason;
use crate::domain::types::text::{printable, shorten};

/// A value cannot move without another.
pub const TOGETHER: HoldKind = HoldKind::passing("together", HoldCost::Free);

pub struct TargetGroup<'a> {
    pub value_writer: ValueWriter<'a>,
    pub gates: Gates<'a>,
    /// Why the window of one of its automations is closed.
    pub closed: Option<String>,
    ignore_rule: Option<&'a UpdateRule>,
}

/// A candidate that no gate holds.
pub enum CandidateResult {
    Passed(Box<AcceptedCandidate>),
    /// The values have it already.
    Stands,
    /// They all have something newer.
    Behind,
}

pub struct AcceptedCandidate {
    /// One for each value.
    states: Vec<(TargetState, Selection)>,
    passed: Passed,
}

fn is_bump((state, _): &(TargetState, Selection)) -> bool {
    matches!(state, TargetState::Bump { .. })
}

impl<'a> TargetGroup<'a> {
    /// The `targets` have one policy, and all the same automations.
    pub fn new(
        catalog: &'a Catalog,
        resolved: &'a ResolvedPolicy,
        choice: &'a ChosenTag,
        targets: Vec<&'a Target>,
        facts: &'a Facts,
    ) -> Self {
        let ids = targets.iter().take(1).flat_map(|target| &target.automations).copied();
        let ids = ids.filter(|&id| !catalog.automations[id].suspended);
        let closed =
            ids.clone().find_map(|id| catalog.automations[id].options.why_closed(facts.now));
        let automations = Vec::from_iter(ids.map(|id| AutomationGates {
            id,
            settings: &catalog.automations[id].options.gates,
            promotion: catalog.promotions.get(&id),
        }));
        let policy = GatedPolicy {
            name: &resolved.name,
            title: resolved.title(),
            location: &resolved.location,
            image: &resolved.image,
            image_as_written: &resolved.image_as_written,
            rules: &resolved.policy,
            pinned: targets.iter().filter_map(|target| target.parts().digest).collect(),
        };
        let values = targets.iter().map(|target| target.value.text()).collect();
        let gates = Gates::new(policy, &automations, &values, facts);
        let holds_missing = gates.traits().reads_manifest;
        Self {
            ignore_rule: targets.first().and_then(|target| catalog.ignore_rule(target)),
            value_writer: ValueWriter { resolved, choice, targets, facts, holds_missing },
            gates,
            closed,
        }
    }

    /// Its first target, which no other group has.
    pub fn id(&self) -> TargetId {
        self.value_writer.targets[0].id
    }

    pub fn winner(&self) -> &'a str {
        &self.value_writer.choice.tag
    }

    pub(super) fn request(&self, tag: &'a str) -> WriteRequest<'a> {
        let traits = self.gates.traits();
        WriteRequest {
            tag,
            digest: None,
            pins: traits.pins_digest,
            is_strict: traits.opt_in || tag != self.winner(),
            never_back: traits.forbids_going_back,
            is_offered: self.gates.is_offered(tag),
        }
    }

    fn states(&self, request: &WriteRequest<'a>) -> Result<Vec<(TargetState, Selection)>, Blocked> {
        Blocked::all(self.value_writer.targets.iter().map(|target| {
            match self.is_stuck(target, request)? {
                true => Ok((TargetState::Current, Selection::default())),
                false => self.value_writer.state(target, request),
            }
        }))
    }

    /// Whether this is a name that must stay: with the new one, it would pull what no gate has seen.
    fn is_stuck(&self, target: &'a Target, request: &WriteRequest<'a>) -> Result<bool, Blocked> {
        let value_writer = &self.value_writer;
        if target.part != RefPart::Name || !request.is_strict || value_writer.keeps_image(target) {
            return Ok(false);
        }
        let takes = value_writer
            .partners(target)
            .into_iter()
            .map(|partner| value_writer.takes(partner, request));
        Ok(Blocked::all(takes)?.contains(&false)
            || (request.pins && value_writer.is_lone_name(target)))
    }

    /// A tag of the new image must not be written under a name that stays.
    fn check_names(&self, request: &WriteRequest<'a>) -> Result<(), Blocked> {
        for &name in &self.value_writer.targets {
            if !self.is_stuck(name, request)? {
                continue;
            }
            let partners = self.value_writer.partners(name).into_iter();
            if Blocked::all(partners.map(|partner| self.value_writer.takes(partner, request)))?
                .contains(&true)
            {
                return Err(Blocked::Held(TOGETHER.because(format!(
                    "{} needs the image's new name, which not every tag under that name can follow",
                    request.tag
                ))));
            }
        }
        Ok(())
    }

    /// A pull request keeps a bump that passed, rather than take a newer one that may not.
    fn check_unchecked(&self, tag: &str) -> Result<(), Blocked> {
        let others = self.value_writer.choice.runners_up(&self.value_writer.resolved.policy);
        let older = others.iter().position(|other| other == tag).map_or(0, |at| at + 1);
        match others[older..].iter().find(|other| self.gates.is_offered(other)) {
            Some(offered) => self.gates.allow(Situation::Unchecked { offered }, tag),
            None => Ok(()),
        }
    }

    /// The values, names aside, that would end up with the candidate's tag.
    pub(super) fn targets_taking_tag(
        &self,
        request: &WriteRequest<'a>,
    ) -> Result<Vec<&'a Target>, Blocked> {
        let own = self.value_writer.targets.iter().filter(|target| target.part != RefPart::Name);
        let takes =
            own.map(|&target| Ok(self.value_writer.takes(target, request)?.then_some(target)));
        Ok(Blocked::all(takes)?.into_iter().flatten().collect())
    }

    pub fn is_behind(&self, tag: &'a str) -> Result<bool, Blocked> {
        Ok(tag != self.winner() && self.targets_taking_tag(&self.request(tag))?.is_empty())
    }

    /// Whether a candidate can be placed before or after each tag in Git.
    pub fn is_comparable(&self) -> bool {
        let mut own =
            self.value_writer.targets.iter().filter(|target| target.part != RefPart::Name);
        own.all(|target| self.value_writer.order(target, self.winner()).is_some())
    }

    pub(super) fn has_tag(&self, target: &'a Target, tag: &str) -> bool {
        let current = self.value_writer.current_tag(target);
        current.is_none_or(|current| current == target.write.written_tag(tag))
    }

    /// Whether these values have the candidate's tag already, and no digest or name would change.
    fn stands(&self, targets: &[&'a Target], request: &WriteRequest<'a>) -> Result<bool, Blocked> {
        Ok(targets.iter().all(|target| self.has_tag(target, request.tag))
            && !self.states(request)?.iter().any(is_bump))
    }

    /// Whether a value would take this tag if the gates let it. None of them is asked.
    pub fn would_move(&self, tag: &'a str) -> Result<bool, Blocked> {
        let request = self.request(tag);
        let targets = self.targets_taking_tag(&request)?;
        Ok(!targets.is_empty() && !self.stands(&targets, &request)?)
    }

    /// Asks as little as it can: the gates that cost no request come first. An `earlier` digest
    /// of the tag takes the place of its present one.
    pub fn attempt(
        &self,
        tag: &'a str,
        earlier: Option<&'a str>,
    ) -> Result<CandidateResult, Blocked> {
        let (mut request, Self { value_writer, gates, .. }) = (self.request(tag), self);
        let targets_taking_tag = self.targets_taking_tag(&request)?;
        if targets_taking_tag.is_empty() {
            let only_names = value_writer.targets.iter().all(|target| target.part == RefPart::Name);
            if request.is_strict && !only_names {
                return Ok(CandidateResult::Behind);
            }
            let offer =
                AcceptedCandidate { states: self.states(&request)?, passed: Passed::default() };
            return Ok(CandidateResult::Passed(offer.into()));
        }
        if self.stands(&targets_taking_tag, &request)? {
            return Ok(CandidateResult::Stands);
        }
        check_ignored(self.ignore_rule, tag)?;
        self.check_stray(tag)?;
        let is_digest_only = targets_taking_tag.iter().all(|target| target.part == RefPart::Digest);
        let mut candidate = Candidate { is_digest_only, ..gates.candidate(tag) };
        let required = gates.required_digest(&candidate)?;
        if required.is_some() && earlier.is_some() {
            return Ok(CandidateResult::Behind);
        }
        request.digest = required.or(earlier);
        candidate.digest = request.digest;
        self.check_names(&request)?;
        gates.check_early(&candidate)?;
        let states = self.states(&request)?;
        if !states.iter().any(is_bump) {
            return Ok(CandidateResult::Stands);
        }
        if request.pins && targets_taking_tag.iter().any(|target| value_writer.cannot_pin(target)) {
            gates.allow(Situation::CannotPin, tag)?;
        }
        let repins = |(target, (_, new)): (&&'a Target, &(TargetState, Selection))| {
            let old = target.parts().digest.filter(|old| is_digest(old));
            self.has_tag(target, tag)
                && old.zip(new.digest.as_deref()).is_some_and(|(old, new)| old != new)
        };
        if required.is_none() && value_writer.targets.iter().zip(&states).any(repins) {
            gates.allow(Situation::NewDigest, tag)?;
        }
        let is_pinned = states.iter().any(|(_, selection)| selection.digest.is_some());
        candidate.digest = match (required, earlier) {
            (Some(required), _) => Some(self.check_required(tag, required, is_pinned)?),
            (_, Some(_)) if !is_pinned => return Ok(CandidateResult::Behind),
            (_, Some(earlier)) => {
                Some(value_writer.manifest(earlier)?.map(|_| earlier).ok_or_else(|| {
                    DROPPED_DIGEST.because(format!(
                        "the registry no longer serves the digest of {tag} that has aged"
                    ))
                })?)
            }
            (None, None) => is_pinned.then(|| value_writer.digest(tag)).transpose()?,
        };
        candidate.replaces = self.old(&targets_taking_tag, &states);
        let passed = gates.check(candidate)?;
        if passed.unchecked.is_some() {
            self.check_unchecked(tag)?;
        }
        Ok(CandidateResult::Passed(AcceptedCandidate { states, passed }.into()))
    }

    /// A chart's time says nothing, since it changes whenever an index is made.
    fn check_stray(&self, tag: &str) -> Result<(), Blocked> {
        let ValueWriter { resolved, facts, targets, .. } = &self.value_writer;
        let is_chart = targets.iter().any(|target| target.write.chart_version.is_some());
        match self.value_writer.before_major().filter(|current| !is_chart && *current != tag) {
            Some(current) => check_stray(resolved, (current, tag), facts),
            None => Ok(()),
        }
    }

    /// The best candidate that is no stray tag. Nothing waits for one of those.
    fn wanted(&self, holds: &[Hold]) -> Result<&'a str, Blocked> {
        if holds.iter().all(|hold| hold.kind != STRAY) {
            return Ok(self.winner());
        }
        let others = self.value_writer.choice.runners_up(&self.value_writer.resolved.policy);
        for tag in [self.winner()].into_iter().chain(others.iter().map(String::as_str)) {
            match self.check_stray(tag) {
                Err(Blocked::Held(_)) => {}
                outcome => return outcome.map(|()| tag),
            }
        }
        Ok(self.winner())
    }

    /// The digest that a gate requires must exist, and be what the values would pull.
    fn check_required(
        &self,
        tag: &str,
        digest: &'a str,
        is_pinned: bool,
    ) -> Result<&'a str, Blocked> {
        match self.value_writer.manifest(if is_pinned { digest } else { tag })? {
            Some(found) if found == digest => Ok(digest),
            None => Err(Hold::no_manifest(tag).into()),
            Some(_) => {
                let hold = self.gates.objection(Situation::MovedTag, tag);
                Err(hold.unwrap_or_else(|| Hold::no_manifest(digest)).into())
            }
        }
    }

    /// What the values that move pull today: a digest, else a tag.
    fn old(
        &self,
        targets_taking_tag: &[&'a Target],
        states: &[(TargetState, Selection)],
    ) -> BTreeSet<(Image, String)> {
        let moving =
            self.value_writer.targets.iter().zip(states).filter(|(_, state)| is_bump(state));
        let moving = moving
            .filter(|(target, _)| targets_taking_tag.iter().any(|other| target.id == other.id));
        let reference = |(target, _): (&&'a Target, _)| {
            let own = target.parts();
            let tag = own.tag.filter(|_| !self.value_writer.has_digest_beside(target));
            let digest = own.digest.filter(|digest| is_digest(digest));
            let tag =
                tag.or_else(|| self.value_writer.current_tag(target).filter(|_| own.tag.is_none()));
            let reference = digest.or(tag.filter(|tag| is_tag(tag)))?;
            Some((self.value_writer.current_image(target), reference.replace('+', "_")))
        };
        moving.filter_map(reference).collect()
    }

    /// Each value's state under the offer, and what waits behind it. `holds` are in the order of
    /// the candidates.
    pub fn conclude(
        &self,
        offer: Option<&AcceptedCandidate>,
        holds: &[Hold],
    ) -> Result<Vec<PlannedTarget>, Blocked> {
        let ideal = WriteRequest { never_back: false, ..self.request(self.wanted(holds)?) };
        let holds = &Vec::from_iter(holds.iter().filter(|hold| hold.kind != STRAY).cloned());
        let conclude = |(at, &target): (usize, &&'a Target)| {
            let ideal_state = self.value_writer.state(target, &ideal);
            let is_stray = ideal_state
                .as_ref()
                .is_ok_and(|(state, _)| *state == TargetState::Held(HoldReason::StrayDigest));
            let (wanted, is_back) = match ideal_state {
                Ok((TargetState::Bump { new, downgrade }, _)) => (Some(new), downgrade),
                Ok(_) => (None, false),
                // Its digest is not to be had.
                Err(Blocked::Held(_)) => {
                    (Some(self.value_writer.unpinned(target, ideal.tag)), false)
                }
                Err(stop) => return Err(stop),
            };
            let (state, selection) = offer
                .map_or((TargetState::Current, Selection::default()), |offer| {
                    offer.states[at].clone()
                });
            let is_behind = self.value_writer.order(target, ideal.tag).is_some_and(Ordering::is_lt);
            let state = match state {
                TargetState::Current if is_stray => TargetState::Held(HoldReason::StrayDigest),
                TargetState::Current
                    if is_behind && self.value_writer.is_unordered(target, ideal.tag) =>
                {
                    TargetState::Held(HoldReason::UnorderedTags)
                }
                TargetState::Current
                    if wanted.is_none() && !is_behind && self.value_writer.has_rival(target) =>
                {
                    TargetState::Held(HoldReason::CommitHash)
                }
                state => state,
            };
            let mut gate_result = GateResult::default();
            if let (TargetState::Bump { .. }, Some(AcceptedCandidate { passed, .. })) =
                (&state, offer)
            {
                gate_result.passed.clone_from(&passed.notes);
                gate_result.findings.clone_from(&passed.findings);
                gate_result.receipt.clone_from(&passed.receipt);
                gate_result.unchecked = passed.unchecked.is_some();
                gate_result.review = passed.review.clone().or_else(|| self.unaccepted(target));
                gate_result.is_offered = passed
                    .receipt
                    .as_ref()
                    .is_some_and(|receipt| self.value_writer.facts.receipts.contains(receipt));
            }
            let is_met =
                |wanted: &String| matches!(&state, TargetState::Bump { new, .. } if new == wanted);
            gate_result.wait = wanted
                .filter(|wanted| !is_met(wanted))
                .map(|wanted| (wanted, self.reason(target, holds, is_back)));
            let is_held = gate_result.wait.is_some() && offer.is_none();
            let state = if is_held { TargetState::Held(HoldReason::Gate) } else { state };
            Ok(PlannedTarget { state, selection, gates: gate_result })
        };
        Blocked::all(self.value_writer.targets.iter().enumerate().map(conclude))
    }

    /// Someone may have put that tag there on purpose.
    fn unaccepted(&self, target: &'a Target) -> Option<String> {
        let (tag, resolved) = (self.value_writer.current_tag(target)?, self.value_writer.resolved);
        let shown = shorten(&printable(tag), 128);
        (!resolved.policy.accepts(&tag.replace('+', "_")))
            .then(|| format!("`{}` does not accept the current tag, {shown}", resolved.name))
    }

    /// For each hold of a value that waits, if time will not lift it.
    pub fn lasting(&self, waiting: Option<&Target>, holds: &[Hold]) -> Vec<Diagnostic> {
        let warning = |Hold { kind, reason }: &Hold| {
            let problem = Problem::new(reason, kind.remedy?);
            let subject =
                format!("an update of `{}` is held", self.value_writer.resolved.image_as_written);
            Some(problem.about(subject).at(Code::LastingHold, &waiting?.location))
        };
        holds.iter().filter_map(warning).collect()
    }

    fn reason(&self, target: &'a Target, holds: &[Hold], is_back: bool) -> String {
        let (winner, reasons) = (self.winner(), holds.iter().map(|hold| hold.reason.as_str()));
        let objection = |applies: bool, situation| {
            let hold = applies.then(|| self.gates.objection(situation, winner)).flatten();
            hold.map(|hold| hold.reason)
        };
        let is_name = target.part == RefPart::Name;
        objection(self.value_writer.is_lone_name(target), Situation::LoneName)
            .or_else(|| objection(is_back, Situation::Downgrade))
            .or_else(|| (!holds.is_empty()).then(|| Vec::from_iter(reasons).join("; ")))
            .or_else(|| is_name.then(|| "the name waits for the tag beside it".to_owned()))
            .or_else(|| objection(true, Situation::OtherDigest))
            .unwrap_or_else(|| {
                format!(
                    "the gates of {winner} are not checked until the registry lists the current tag"
                )
            })
    }
}

impl AcceptedCandidate {
    pub fn warning(&self) -> Option<Diagnostic> {
        self.passed.unchecked.clone()
    }
}
