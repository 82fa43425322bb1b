//! Finds the best candidate that passes the gates: for one group, or for all that move `together`.

use std::collections::BTreeSet;

use super::moving_tag::TagResult;
use super::target_group::{AcceptedCandidate, CandidateResult, TOGETHER, TargetGroup};
use super::watched::is_watched;
use crate::domain::gates::{Blocked, Hold, HoldCost, HoldKind, Question};
use crate::domain::types::diagnostic::{Diagnostic, ProblemKind};

/// After so many candidates that cost requests and will not pass by waiting, only one that is on
/// offer is tried.
const MAX_FAULTY: usize = 10;
/// The most ages that are asked for ahead.
const MAX_AHEAD: usize = 32;

const WINDOW: HoldKind = HoldKind::passing("window", HoldCost::Free);
const PULL_LIMIT: HoldKind = HoldKind::passing("pull limit", HoldCost::Free);

/// A policy of a set that stays, whatever the others do.
pub struct PinnedPolicy<'a> {
    pub policy: &'a str,
    pub reason: String,
    pub versions: BTreeSet<String>,
}

/// Both lists have an entry for each group of targets.
pub struct SearchResult {
    pub offers: Vec<Option<AcceptedCandidate>>,
    /// The first hold of each kind.
    pub holds: Vec<Vec<Hold>>,
    /// Why a candidate could not be checked for lack of pulls.
    pub postponed: Option<Diagnostic>,
}

struct Search<'s, 'a> {
    groups: &'s [TargetGroup<'a>],
    pinned: &'s [PinnedPolicy<'a>],
    holds: Vec<Vec<Hold>>,
    faulty: usize,
    young: usize,
    /// Once first sight has held a candidate, only one that is watched or on offer is tried.
    is_by_first_sight: bool,
    /// The leader's watched tags, as far as the search has come.
    watched: Vec<&'a str>,
    /// Once a window or the pull limit has held a candidate, only one that is on offer is tried.
    is_waiting: bool,
    postponed: Option<Diagnostic>,
}

/// The first group's policy gives the order.
pub fn search<'a>(
    groups: &[TargetGroup<'a>],
    pinned: &[PinnedPolicy<'a>],
) -> Result<SearchResult, Blocked> {
    let holds = groups.iter().map(|_| Vec::new()).collect();
    let mut search = Search {
        groups,
        pinned,
        holds,
        faulty: 0,
        young: 0,
        is_by_first_sight: false,
        watched: Vec::new(),
        is_waiting: false,
        postponed: None,
    };
    let offers = search.run()?.unwrap_or_else(|| groups.iter().map(|_| None).collect());
    search.watch()?;
    Ok(SearchResult { offers, holds: search.holds, postponed: search.postponed })
}

impl<'a> Search<'_, 'a> {
    fn run(&mut self) -> Result<Option<Vec<Option<AcceptedCandidate>>>, Blocked> {
        let Some(leader) = self.groups.first() else { return Ok(None) };
        for at in 1..self.groups.len() {
            self.note_absence(at, self.groups[at].winner());
        }
        self.watched.push(leader.winner());
        if let Some(offers) = self.attempt(leader.winner())? {
            return Ok(Some(offers));
        }
        let counts_age = self.groups.iter().any(|group| group.gates.traits().counts_age);
        let is_comparable = leader.is_comparable();
        let others = leader.value_writer.choice.runners_up(&leader.value_writer.resolved.policy);
        for (rank, tag) in others.iter().enumerate() {
            match leader.is_behind(tag)? {
                true if is_comparable => break,
                // A later one may be on offer.
                true => continue,
                false => {}
            }
            let is_offered = || self.groups.iter().any(|group| self.is_offered(group, tag));
            let is_out =
                self.faulty >= MAX_FAULTY || self.is_waiting || !self.may_be_old(rank, tag);
            let is_skipped = is_out && !is_offered();
            if counts_age && (is_watched(rank + 1, tag) || is_offered()) {
                self.watched.push(tag);
            }
            if is_skipped {
                continue;
            }
            match self.attempt(tag) {
                Ok(None) => {}
                Err(Blocked::Needs(mut questions)) => {
                    // The more were too young, the more of the next will be.
                    let next = others.iter().enumerate().skip(rank + 1);
                    let next = next.filter(|(rank, tag)| self.may_be_old(*rank, tag));
                    let next =
                        next.map(|(_, tag)| tag).take(self.young.saturating_sub(1).min(MAX_AHEAD));
                    for tag in next.take_while(|tag| matches!(leader.is_behind(tag), Ok(false))) {
                        if let Err(Blocked::Needs(mut more)) = leader.attempt(tag, None) {
                            more.retain(Question::tells_age);
                            questions.append(&mut more);
                        }
                    }
                    return Err(Blocked::Needs(questions));
                }
                outcome => return outcome,
            }
        }
        Ok(None)
    }

    /// Whether the runner-up at this position can have an age.
    fn may_be_old(&self, at: usize, tag: &str) -> bool {
        !self.is_by_first_sight || is_watched(at + 1, tag)
    }

    /// Starts the clocks of the candidates that the search has passed, so that they age while
    /// another gate or a window holds them.
    fn watch(&self) -> Result<(), Blocked> {
        let mut questions = Vec::new();
        for group in self.groups.iter().filter(|group| group.gates.traits().counts_age) {
            let own = self.watched.iter().filter_map(|tag| self.counterpart(group, tag));
            questions.extend(own.chain([group.winner()]).flat_map(|tag| group.watch(tag)));
        }
        if questions.is_empty() { Ok(()) } else { Err(Blocked::Needs(questions)) }
    }

    /// The tag of a group that has the same version as the leader's `tag`.
    fn counterpart(&self, group: &TargetGroup<'a>, tag: &'a str) -> Option<&'a str> {
        let leader = &self.groups[0];
        if group.id() == leader.id() {
            return Some(tag);
        }
        group.value_writer.choice.of_version(
            &group.value_writer.resolved.policy,
            &leader.value_writer.resolved.policy.version(tag),
        )
    }

    fn is_offered(&self, group: &TargetGroup<'a>, tag: &'a str) -> bool {
        self.counterpart(group, tag).is_some_and(|tag| group.gates.is_offered(tag))
    }

    /// Notes the first policy of the set that lacks the version of this group's `tag`, if any.
    fn note_absence(&mut self, at: usize, tag: &str) -> bool {
        let version = self.groups[at].value_writer.resolved.policy.version(tag);
        let mut others = self.groups.iter().enumerate().filter(|(other, _)| *other != at);
        let lacking = others.find_map(|(_, TargetGroup { value_writer, .. })| {
            let lacks =
                value_writer.choice.of_version(&value_writer.resolved.policy, &version).is_none();
            lacks.then(|| format!("`{}`, which has no such version", value_writer.resolved.name))
        });
        let fixed = self.pinned.iter().find(|policy| !policy.versions.contains(&version));
        let fixed =
            fixed.map(|policy| format!("`{}`, which stays: {}", policy.policy, policy.reason));
        lacking.or(fixed).map(|whom| self.note_partner(at, tag, &whom)).is_some()
    }

    fn note_partner(&mut self, at: usize, tag: &str, whom: &str) {
        let reason = format!("{tag} moves only `together` with {whom}");
        self.note(at, TOGETHER.because(reason));
    }

    fn note(&mut self, at: usize, hold: Hold) {
        if self.holds[at].iter().all(|other| other.kind != hold.kind) {
            self.holds[at].push(hold);
        }
    }

    /// Holds all the groups if one would move outside its window, so that no gate spends a request.
    fn hold_for_window(&mut self, tags: &[&'a str]) -> Result<bool, Blocked> {
        let all = self.groups.iter().zip(tags);
        if all.clone().any(|(group, tag)| group.gates.is_offered(tag)) {
            return Ok(false);
        }
        let closed = Blocked::all(all.clone().map(|(group, tag)| match &group.closed {
            Some(why) if group.would_move(tag)? => {
                Ok(Some((&group.value_writer.resolved.name, why)))
            }
            _ => Ok(None),
        }))?;
        let Some((name, why)) = closed.iter().flatten().next() else { return Ok(false) };
        for (at, own) in closed.iter().enumerate() {
            let reason = match own {
                Some((_, why)) => (*why).clone(),
                None => format!("{} moves only `together` with `{name}`, where {why}", tags[at]),
            };
            self.note(at, WINDOW.because(reason));
        }
        self.is_waiting = true;
        Ok(true)
    }

    /// What a group makes of a candidate, with a hold as a result of its own.
    fn trial(&mut self, group: &TargetGroup<'a>, tag: &'a str) -> Result<TagResult, Blocked> {
        match group.attempt_digests(tag) {
            Err(Blocked::Failed(_, error)) if error.problem.kind == ProblemKind::PullLimit => {
                self.is_waiting = true;
                self.postponed.get_or_insert(error);
                Ok(TagResult::from(PULL_LIMIT.because(format!(
                    "{tag} waits for a later pass: the registry's allowance of pulls has none to \
                     spare for its checks"
                ))))
            }
            trial => trial,
        }
    }

    /// Each group's offer, if all can have the version of the leader's `tag`.
    fn attempt(&mut self, tag: &'a str) -> Result<Option<Vec<Option<AcceptedCandidate>>>, Blocked> {
        let (groups, is_joint) = (self.groups, self.groups.len() + self.pinned.len() > 1);
        if is_joint && self.note_absence(0, tag) {
            return Ok(None);
        }
        let tags: Vec<_> = groups.iter().filter_map(|group| self.counterpart(group, tag)).collect();
        if self.hold_for_window(&tags)? {
            return Ok(None);
        }
        let trials =
            Blocked::all(groups.iter().zip(&tags).map(|(group, tag)| self.trial(group, tag)))?;
        let (mut offers, mut stopped_by) = (Vec::new(), None);
        for (at, TagResult { result, holds }) in trials.into_iter().enumerate() {
            let name = &groups[at].value_writer.resolved.name;
            match result {
                Some(CandidateResult::Passed(offer)) => offers.push((at, Some(*offer))),
                Some(CandidateResult::Stands) => offers.push((at, None)),
                Some(CandidateResult::Behind) if !is_joint => offers.push((at, None)),
                Some(CandidateResult::Behind) if !groups[at].is_comparable() => {
                    stopped_by = Some(format!("`{name}`, for which that may be a step back"))
                }
                Some(CandidateResult::Behind) => {
                    stopped_by = Some(format!("`{name}`, which is past that version"))
                }
                None => {
                    stopped_by =
                        holds.first().map(|hold| format!("`{name}`, where {}", hold.reason));
                    let cost = holds.first().map_or(HoldCost::Free, |hold| hold.kind.cost);
                    self.young += usize::from(cost.is_age());
                    self.faulty += usize::from(cost == HoldCost::Faulty);
                    self.is_by_first_sight |= cost == HoldCost::NewlySeen;
                }
            }
            holds.into_iter().for_each(|hold| self.note(at, hold));
        }
        let Some(whom) = stopped_by else {
            return Ok(Some(offers.into_iter().map(|(_, offer)| offer).collect()));
        };
        for (at, _) in offers {
            self.note_partner(at, tags[at], &whom);
        }
        Ok(None)
    }
}
