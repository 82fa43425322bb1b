//! What the memory keeps of the bot's pull requests, so that a finished one is read only once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Holds;
use crate::domain::catalog::Automation;
use crate::domain::pull_request::branch_pulls::{malformed, record_of};
use crate::domain::pull_request::record::{Offers, Record, Unreadable, VersionHash};
use crate::domain::pull_request::text::Body;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::forge::{PullRequest, PullState};
use crate::domain::types::git::ObjectId;
use crate::domain::types::image::is_tag;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullHistory {
    /// The bot's accounts, present and past, whose pull requests have been read. In lower case.
    pub authors: BTreeSet<String>,
    pub branches: BTreeMap<String, BranchHistory>,
    /// By branch, the finished pull request that this release cannot read. Each pass finds it anew.
    #[serde(skip)]
    pub newer: BTreeMap<String, u64>,
}

/// The pull requests from one branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BranchHistory {
    /// The base and the update path of its automation, which tell the values that its holds are for.
    pub base: String,
    pub path: Option<String>,
    /// The lowest and the highest number that has been read.
    pub first: u64,
    pub newest: u64,
    pub open: Option<u64>,
    /// The one that was finished last.
    pub last: Option<FinishedPull>,
    #[serde(flatten)]
    pub holds: Holds,
    /// The open one's offers, by their hash. Its record may have no room for them, or be erased.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    offers: BTreeMap<String, Offers>,
    /// What the open one's text still declines, though that hold has ended.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    freed: BTreeSet<VersionHash>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FinishedPull {
    pub number: u64,
    pub outcome: PullOutcome,
    /// Where its branch stood.
    pub commit: ObjectId,
    pub base: String,
    pub start_over: bool,
    pub draft: bool,
    /// The hash of each owner in its record.
    #[serde(rename = "sources")]
    pub owners: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PullOutcome {
    Merged,
    /// A person closed it.
    Declined,
    /// The bot closed it.
    Withdrawn,
}

impl PullHistory {
    /// Whether it, or a later one from its branch, has been read.
    pub fn has_read(&self, pull: &PullRequest) -> bool {
        self.branches.get(&pull.head).is_some_and(|branch| pull.number <= branch.newest)
    }

    /// Whether a person merged or closed the branch's last pull request at this commit.
    pub fn ended_at(&self, branch: &str, commit: &str) -> bool {
        let last = self.branches.get(branch).and_then(|branch| branch.last.as_ref());
        last.is_some_and(|last| last.ended_at(commit))
    }

    /// Whether a pull request that is not known may hide holds of earlier ones from its branch.
    pub fn needs_earlier(&self, open: &PullRequest) -> bool {
        match self.branches.get(&open.head) {
            Some(branch) => branch.open != Some(open.number),
            None => !has_all_holds(open),
        }
    }

    /// Takes in pull requests of the bot, open or finished, and returns what is wrong with them.
    /// Reading one again changes nothing.
    pub fn read<'p>(
        &mut self,
        pulls: impl IntoIterator<Item = &'p PullRequest>,
    ) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (name, mut pulls) in grouped(pulls, |pull| pull.head.clone()) {
            pulls.sort_by_key(|pull| (pull.state == PullState::Open, pull.number));
            pulls.dedup_by_key(|pull| pull.number);
            let branch = self.branches.entry(name.clone()).or_insert_with(|| restore(&mut pulls));
            let has_open = pulls.iter().any(|pull| pull.state == PullState::Open);
            for pull in pulls {
                let record = record_of(pull);
                if pull.state == PullState::Open {
                    branch.note_open(pull, record.as_ref().ok());
                    self.newer.remove(&name);
                } else if !branch.may_have_changed(pull, has_open) {
                    continue;
                } else if record == Err(Unreadable::Newer) {
                    self.newer.insert(name.clone(), pull.number);
                } else if branch.note_finished(pull, record.as_ref().ok()) {
                    warnings.extend(record.is_err().then(|| malformed(pull)));
                    self.newer.remove(&name);
                }
            }
        }
        warnings
    }

    /// Notes the automation that a branch belongs to, if it has had a pull request.
    pub fn assign(&mut self, branch: &str, base: &str, automation: &Automation) {
        if let Some(branch) = self.branches.get_mut(branch) {
            (branch.base, branch.path) = (base.to_owned(), Some(automation.path.clone()));
        }
    }

    /// Notes that the forge no longer has a pull request that was open.
    pub fn forget_open(&mut self, number: u64) {
        for branch in self.branches.values_mut() {
            branch.open.take_if(|open| *open == number);
        }
    }

    /// Keeps the offers of a record that is about to be written, if it will be abridged. Those of
    /// the record that it replaces stay too, since the write may fail.
    pub fn keep_offers(&mut self, branch: &str, record: &Record, replaced: Option<&Record>) {
        let Some(hash) = record.abridged_hash() else { return };
        let offers = &mut self.branches.entry(branch.to_owned()).or_default().offers;
        if !offers.contains_key(&hash) {
            let shown = replaced.and_then(|record| record.abridged.as_ref());
            offers.retain(|other, _| Some(other) == shown);
            offers.insert(hash, record.offers_with_tags());
        }
    }

    /// Whether all that goes from here into a record is safe to write there.
    pub fn is_well_formed(&self) -> bool {
        self.branches.values().all(|branch| {
            let holds = branch.holds.iter().map(|(version, hold, _)| (version, &hold.tag));
            let mut all = holds.chain(branch.offers.values().flatten());
            all.all(|(version, tag)| version.is_well_formed() && tag.as_deref().is_none_or(is_tag))
        })
    }
}

/// Whether its record has a copy of all the holds that earlier pull requests from its branch left.
fn has_all_holds(pull: &PullRequest) -> bool {
    record_of(pull).is_ok_and(|record| record.abridged.is_none())
}

/// Starts a branch's history from the last of `pulls` that has all holds, and drops those before it.
fn restore(pulls: &mut Vec<&PullRequest>) -> BranchHistory {
    let start = pulls.iter().rposition(|pull| has_all_holds(pull)).unwrap_or_default();
    let first = pulls.iter().map(|pull| pull.number).min().unwrap_or_default();
    let newest = pulls.drain(..start).map(|pull| pull.number).max().unwrap_or_default();
    let record = pulls.first().and_then(|pull| record_of(pull).ok()).unwrap_or_default();
    let base = record.base.clone().or_else(|| Some(pulls.first()?.base.clone()));
    let (base, holds) = (base.unwrap_or_default(), Holds::of(&record));
    BranchHistory { base, path: record.path, first, newest, holds, ..BranchHistory::default() }
}

impl BranchHistory {
    /// The pull request in which "Start over" counts: the open one, or else the last.
    pub fn latest(&self) -> Option<u64> {
        self.open.or(self.last.as_ref().map(|last| last.number))
    }

    /// Gives an abridged record all its offers, if they are known.
    pub fn complete(&self, record: &mut Record) {
        if let Some(offers) = record.abridged.as_ref().and_then(|hash| self.offers.get(hash)) {
            record.set_offers(offers);
        }
    }

    pub(super) fn end_hold(&mut self, version: &VersionHash) {
        self.holds.merged.remove(version);
        if self
            .holds
            .declined
            .remove(version)
            .is_some_and(|hold| hold.pull.is_some() && hold.pull == self.open)
        {
            self.freed.insert(version.clone());
        }
    }

    fn may_have_changed(&self, finished: &PullRequest, has_open: bool) -> bool {
        finished.number > self.newest
            || self.open == Some(finished.number)
            || (!has_open && self.latest() == Some(finished.number))
    }

    /// What every pull request does: it replaces what it said earlier, its boxes decline single
    /// updates, and "Start over" ends all holds. Its record has what boxes declined before, unless
    /// it is abridged or erased.
    fn note(&mut self, pull: &PullRequest, record: Option<&Record>) {
        let (body, number) = (Body::of(&pull.body), pull.number);
        let stays =
            self.open == Some(number) && record.is_none_or(|record| record.abridged.is_some());
        self.holds.retain(|_, hold| stays || hold.pull != Some(number));
        if let Some(mut record) = record.cloned() {
            self.complete(&mut record);
            let ticked =
                body.declined_policies().into_iter().flat_map(|policy| record.offers_of(policy));
            let earlier =
                record.declined.iter().filter(|version| record.pulls.get(version) == Some(&number));
            let declined = ticked
                .chain(earlier)
                .map(|version| (version.clone(), record.tags.get(version).cloned()));
            let mut declined = Offers::from_iter(declined);
            self.freed.retain(|version| declined.remove(version).is_some());
            self.holds.add(declined, number, false);
        }
        if body.asks_to_start_over() {
            self.holds = Holds::default();
        }
        self.first = if self.newest == 0 { pull.number } else { self.first.min(pull.number) };
        self.newest = self.newest.max(pull.number);
    }

    fn note_open(&mut self, pull: &PullRequest, record: Option<&Record>) {
        self.note(pull, record);
        if let Some(record) = record.filter(|record| record.abridged.is_none()) {
            self.offers = [(record.offers_hash(), record.offers_with_tags())].into();
        }
        self.open = Some(pull.number);
        self.last.take_if(|last| last.number == pull.number);
    }

    /// False if its outcome was known.
    fn note_finished(&mut self, pull: &PullRequest, record: Option<&Record>) -> bool {
        let finished = FinishedPull::new(pull, record);
        if let Some(last) = self.last.as_mut().filter(|last| last.number == pull.number)
            && last.start_over == finished.start_over
            && (record.is_none() || last.outcome == finished.outcome)
        {
            // What was decided stands, whatever becomes of the text.
            let outcome =
                if pull.state == PullState::Merged { finished.outcome } else { last.outcome };
            *last = FinishedPull { owners: std::mem::take(&mut last.owners), outcome, ..finished };
            return false;
        }
        self.note(pull, record);
        let mut record = record.cloned().unwrap_or_else(|| {
            let mut erased = Record::default();
            let known = self.offers.values().flatten().filter(|_| self.open == Some(pull.number));
            erased
                .set_offers(&known.map(|(version, tag)| (version.clone(), tag.clone())).collect());
            erased
        });
        let is_merged = finished.outcome == PullOutcome::Merged;
        if finished.outcome != PullOutcome::Withdrawn && !finished.start_over {
            self.complete(&mut record);
            let offers = record.offers_with_tags();
            // A branch that a person edited may have been merged without that update.
            if is_merged && !record.paused {
                self.holds.end_unordered(&offers);
            }
            self.holds.add(offers, pull.number, is_merged);
        }
        self.offers.clear();
        self.open.take_if(|open| *open <= pull.number);
        self.last = Some(finished);
        true
    }
}

impl FinishedPull {
    fn new(pull: &PullRequest, record: Option<&Record>) -> Self {
        // A paused one may offer nothing too, if its record was lost.
        let is_withdrawn = record.is_some_and(|record| record.offered.is_empty() && !record.paused);
        Self {
            number: pull.number,
            outcome: match pull.state {
                PullState::Merged => PullOutcome::Merged,
                _ if is_withdrawn => PullOutcome::Withdrawn,
                _ => PullOutcome::Declined,
            },
            commit: pull.head_commit.clone(),
            base: pull.base.clone(),
            start_over: Body::of(&pull.body).asks_to_start_over(),
            draft: pull.is_draft,
            owners: record.map(|record| record.owners.clone()).unwrap_or_default(),
        }
    }

    /// Whether a person merged or closed it at this commit. One that the bot closed does not count:
    /// a commit pushed just before that is work nobody has accepted or declined.
    pub fn ended_at(&self, commit: &str) -> bool {
        self.commit == commit && self.outcome != PullOutcome::Withdrawn
    }
}
