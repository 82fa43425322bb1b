//! The values that one policy has in the same automations, and how a candidate fares with them.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::new_values::{Pick, STRAY_DIGEST, Solver, UNORDERED, parts};
use super::selection::Selection;
use super::{Ruling, State};
use crate::domain::catalog::Target;
use crate::domain::gates::{Bump, Gate, Gates, Hold, Passed, Stop, missing};
use crate::domain::policy::Field;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::text::{printable, shorten};

pub struct Lane<'a> {
    pub solver: Solver<'a>,
    pub gates: Gates<'a>,
}

/// A candidate that no gate holds.
pub enum Trial {
    Passed(Box<Offer>),
    /// The values have it already.
    Stands,
    /// They all have something newer.
    Behind,
}

pub struct Offer {
    /// One for each value.
    states: Vec<(State, Selection)>,
    passed: Passed,
}

fn is_bump((state, _): &(State, Selection)) -> bool {
    matches!(state, State::Bump { .. })
}

impl<'a> Lane<'a> {
    pub fn winner(&self) -> &'a str {
        &self.solver.choice.tag
    }

    fn pick(&self, tag: &'a str) -> Pick<'a> {
        Pick {
            tag,
            digest: None,
            pins: self.gates.verifies(),
            is_strict: self.gates.are_strict() || tag != self.winner(),
            never_back: self.gates.minimum_age.is_some(),
            is_offered: self.gates.is_offered(tag),
        }
    }

    fn states(&self, pick: &Pick<'a>) -> Result<Vec<(State, Selection)>, Stop> {
        Stop::all(self.solver.peers.iter().map(|target| match self.is_stuck(target, pick)? {
            true => Ok((State::Current, Selection::default())),
            false => self.solver.state(target, pick),
        }))
    }

    /// Whether this is a name that must stay: with the new one, it would pull what no gate has seen.
    fn is_stuck(&self, target: &'a Target, pick: &Pick<'a>) -> Result<bool, Stop> {
        let solver = &self.solver;
        if target.field != Field::Name || !pick.is_strict || solver.keeps_image(target) {
            return Ok(false);
        }
        let takes = solver.partners(target).into_iter().map(|one| solver.takes(one, pick));
        Ok(Stop::all(takes)?.contains(&false) || (pick.pins && solver.is_lone_name(target)))
    }

    /// A tag of the new image must not be written under a name that stays.
    fn check_names(&self, pick: &Pick<'a>) -> Result<(), Stop> {
        for &name in &self.solver.peers {
            if !self.is_stuck(name, pick)? {
                continue;
            }
            let partners = self.solver.partners(name).into_iter();
            if Stop::all(partners.map(|one| self.solver.takes(one, pick)))?.contains(&true) {
                return Gate::Together.holds(format!(
                    "{} needs the image's new name, which not every tag under that name can follow",
                    pick.tag
                ));
            }
        }
        Ok(())
    }

    /// A pull request keeps a bump that passed, rather than take a newer one that may not.
    fn check_unchecked(&self, tag: &str) -> Result<(), Stop> {
        let others = self.solver.choice.runners_up(&self.solver.bound.policy);
        let older = others.iter().position(|one| one == tag).map_or(0, |at| at + 1);
        match others[older..].iter().find(|one| self.gates.is_offered(one)) {
            Some(offered) => Gate::Unchecked.holds(format!(
                "the registry will not give the platforms of {tag}, so the checked {offered} stays"
            )),
            None => Ok(()),
        }
    }

    /// The values, names aside, that would end up with the candidate's tag.
    fn takers(&self, pick: &Pick<'a>) -> Result<Vec<&'a Target>, Stop> {
        let own = self.solver.peers.iter().filter(|target| target.field != Field::Name);
        let takes = own.map(|&target| Ok(self.solver.takes(target, pick)?.then_some(target)));
        Ok(Stop::all(takes)?.into_iter().flatten().collect())
    }

    pub fn is_behind(&self, tag: &'a str) -> Result<bool, Stop> {
        Ok(tag != self.winner() && self.takers(&self.pick(tag))?.is_empty())
    }

    /// Whether a candidate can be placed before or after each tag in Git.
    pub fn is_comparable(&self) -> bool {
        let mut own = self.solver.peers.iter().filter(|one| one.field != Field::Name);
        own.all(|one| self.solver.order(one, self.winner()).is_some())
    }

    /// Asks as little as it can: the gates that cost no request come first.
    pub fn attempt(&self, tag: &'a str) -> Result<Trial, Stop> {
        let (mut pick, Self { solver, gates }) = (self.pick(tag), self);
        let takers = self.takers(&pick)?;
        if takers.is_empty() {
            let only_names = solver.peers.iter().all(|target| target.field == Field::Name);
            if pick.is_strict && !only_names {
                return Ok(Trial::Behind);
            }
            let offer = Offer { states: self.states(&pick)?, passed: Passed::default() };
            return Ok(Trial::Passed(offer.into()));
        }
        let has_tag =
            |one: &&Target| solver.current_tag(one).is_none_or(|own| own == one.spelt(tag));
        if takers.iter().all(has_tag) && !self.states(&pick)?.iter().any(is_bump) {
            return Ok(Trial::Stands);
        }
        pick.digest =
            gates.check_promotion(tag, takers.iter().any(|one| one.field != Field::Digest))?;
        self.check_names(&pick)?;
        if !pick.is_offered {
            gates.check_age(tag, pick.digest)?;
        }
        let states = self.states(&pick)?;
        if !states.iter().any(is_bump) {
            return Ok(Trial::Stands);
        }
        if pick.pins && takers.iter().any(|target| solver.cannot_pin(target)) {
            return Gate::Signature.holds(format!(
                "{tag} cannot be pinned, as `verify` demands: a chart's version needs a `:digest` marker beside it"
            ));
        }
        let repins = |(one, (_, new)): (&&'a Target, &(State, Selection))| {
            let old = parts(one).digest.filter(|old| is_digest(old));
            has_tag(one) && old.zip(new.digest.as_deref()).is_some_and(|(old, new)| old != new)
        };
        if pick.digest.is_none() && solver.peers.iter().zip(&states).any(repins) {
            gates.check_unpinned_soak(tag)?;
        }
        let is_pinned = states.iter().any(|(_, selection)| selection.digest.is_some());
        let digest = match pick.digest {
            Some(promoted) => Some(self.check_promoted(tag, promoted, is_pinned)?),
            None => is_pinned.then(|| solver.digest(tag)).transpose()?,
        };
        let passed = gates.check(&Bump { tag, digest, old: self.old(&takers, &states) })?;
        if passed.unchecked.is_some() {
            self.check_unchecked(tag)?;
        }
        Ok(Trial::Passed(Offer { states, passed }.into()))
    }

    /// The digest that a source has must exist, and be what the values would pull.
    fn check_promoted(&self, tag: &str, digest: &'a str, is_pinned: bool) -> Result<&'a str, Stop> {
        match self.solver.manifest(if is_pinned { digest } else { tag })? {
            Some(found) if found == digest => Ok(digest),
            None => missing(tag),
            Some(_) => Gate::Promotion.holds(format!(
                "{tag} has moved from the digest that `{}` has",
                self.gates.source().unwrap_or_default()
            )),
        }
    }

    /// What the values that move pull today: a digest, else a tag.
    fn old(
        &self,
        takers: &[&'a Target],
        states: &[(State, Selection)],
    ) -> BTreeSet<(Image, String)> {
        let moving = self.solver.peers.iter().zip(states).filter(|(_, state)| is_bump(state));
        let moving =
            moving.filter(|(one, _)| takers.iter().any(|other| std::ptr::eq(**one, *other)));
        let reference = |(target, _): (&&'a Target, _)| {
            let own = parts(target);
            let tag = own.tag.filter(|_| !self.solver.has_digest_beside(target));
            let digest = own.digest.filter(|digest| is_digest(digest));
            let tag = tag.or_else(|| self.solver.current_tag(target).filter(|_| own.tag.is_none()));
            let reference = digest.or(tag.filter(|tag| is_tag(tag)))?;
            Some((self.solver.current_image(target), reference.replace('+', "_")))
        };
        moving.filter_map(reference).collect()
    }

    /// Each value's state under the offer, and what waits behind it. `holds` are in the order of
    /// the candidates.
    pub fn conclude(
        &self,
        offer: Option<&Offer>,
        holds: &[Hold],
    ) -> Result<Vec<(State, Selection, Ruling)>, Stop> {
        let ideal = Pick { never_back: false, ..self.pick(self.winner()) };
        let conclude = |(at, &target): (usize, &&'a Target)| {
            let ideal_state = self.solver.state(target, &ideal);
            let is_stray = ideal_state.as_ref().is_ok_and(|(state, _)| *state == STRAY_DIGEST);
            let (wanted, is_back) = match ideal_state {
                Ok((State::Bump { new, downgrade }, _)) => (Some(new), downgrade),
                Ok(_) => (None, false),
                // Its digest is not to be had.
                Err(Stop::Hold(_)) => (Some(self.solver.unpinned(target, ideal.tag)), false),
                Err(stop) => return Err(stop),
            };
            let (state, selection) =
                offer.map_or((State::Current, Selection::default()), |one| one.states[at].clone());
            let is_behind = self.solver.order(target, ideal.tag).is_some_and(Ordering::is_lt);
            let state = match state {
                State::Current if is_stray => STRAY_DIGEST,
                State::Current if is_behind && self.solver.is_unordered(target, ideal.tag) => {
                    UNORDERED
                }
                state => state,
            };
            let mut ruling = Ruling::default();
            if let (State::Bump { .. }, Some(Offer { passed, .. })) = (&state, offer) {
                ruling.passed.clone_from(&passed.notes);
                ruling.receipt.clone_from(&passed.receipt);
                ruling.unchecked = passed.unchecked.is_some();
                ruling.review = passed.review.clone().or_else(|| self.unaccepted(target));
                ruling.is_offered = passed
                    .receipt
                    .as_ref()
                    .is_some_and(|one| self.solver.facts.receipts.contains(one));
            }
            let is_met =
                |wanted: &String| matches!(&state, State::Bump { new, .. } if new == wanted);
            ruling.wait = wanted
                .filter(|one| !is_met(one))
                .map(|one| (one, self.reason(target, holds, is_back)));
            let is_held = ruling.wait.is_some() && offer.is_none();
            Ok((if is_held { State::Held("a gate holds it") } else { state }, selection, ruling))
        };
        Stop::all(self.solver.peers.iter().enumerate().map(conclude))
    }

    /// Someone may have put that tag there on purpose.
    fn unaccepted(&self, target: &'a Target) -> Option<String> {
        let (tag, bound) = (self.solver.current_tag(target)?, self.solver.bound);
        let shown = shorten(&printable(tag), 128);
        (!bound.policy.accepts(&tag.replace('+', "_")))
            .then(|| format!("`{}` does not accept the current tag, {shown}", bound.name))
    }

    /// For each hold of a value that waits, if time will not lift it.
    pub fn lasting(&self, waiting: Option<&Target>, holds: &[Hold]) -> Vec<Diagnostic> {
        let warning = |Hold { gate, reason }: &Hold| {
            let problem = Problem::new(reason, gate.way_out()?);
            let subject = format!("an update of `{}` is held", self.solver.bound.spelling);
            Some(problem.about(subject).at(Code::LastingHold, &waiting?.place))
        };
        holds.iter().filter_map(warning).collect()
    }

    fn reason(&self, target: &'a Target, holds: &[Hold], is_back: bool) -> String {
        let (winner, reasons) = (self.winner(), holds.iter().map(|hold| hold.reason.as_str()));
        match self.gates.source() {
            _ if self.gates.verifies() && self.solver.is_lone_name(target) => {
                "`verify` cannot check a new name with no `:tag` or `:digest` marker beside it"
                    .to_owned()
            }
            _ if is_back && self.gates.minimum_age.is_some() => {
                format!("{winner} is older than the current tag, and `minimumAge` never goes back")
            }
            _ if !holds.is_empty() => Vec::from_iter(reasons).join("; "),
            _ if target.field == Field::Name => "the name waits for the tag beside it".to_owned(),
            Some(source) => {
                format!("{winner} waits for `promoteFrom`: `{source}` does not have this digest")
            }
            None => format!(
                "the gates of {winner} are not checked until the registry lists the current tag"
            ),
        }
    }
}

impl Offer {
    pub fn warning(&self) -> Option<Diagnostic> {
        self.passed.unchecked.clone()
    }
}
