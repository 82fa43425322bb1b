//! What a pull request should offer: the plan's bumps, plus those kept through a failure, less
//! those that a person declined or reverted.

use std::collections::{BTreeMap, BTreeSet};

use super::base::PlannedBase;
use super::branch::Branch;
use super::history::BranchPulls;
use super::keep;
use super::keep::{Line, kept_bumps, moves};
use super::policy_changes::{PolicyChanges, is_unknown};
use super::record::{Record, VersionHash, hash, is_plain};
use crate::domain::catalog::{ResolvedPolicy, Target};
use crate::domain::gates::receipt::{has_bump, is_among, without_proofs};
use crate::domain::plan::{Change, HeldBump, TargetState};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::text::fingerprint;
use crate::domain::types::tree::FileEdit;

/// In a record. Without its receipt a bump is checked again in each pass.
const MAX_RECEIPT_BYTES: usize = 16_000;

static UNREAD: TargetState = TargetState::Unknown(UnknownReason::UnreadableFile);

pub struct Proposal<'a> {
    pub changes: Vec<Change<'a>>,
    pub held: Vec<Change<'a>>,
    /// For a policy that is held, the pull request in which that was decided.
    pub held_by: BTreeMap<&'a str, u64>,
    /// What gates hold.
    pub gated: Vec<HeldBump<'a>>,
    /// The policies whose changes the platform check could not judge.
    pub unchecked: BTreeSet<&'a str>,
    /// A change is only kept from the branch, because its lookup or its file fails.
    pub carries: bool,
    /// The policies that select what was merged before. A person may have rolled a value back.
    merged_before: BTreeSet<&'a str>,
    /// The offers and the holds that still apply. The title's hash is the one remembered.
    pub record: Record,
    /// What each policy selects, by its name.
    marks: BTreeMap<&'a str, VersionHash>,
    /// Something failed, so more may be due than is known.
    pub uncertain: bool,
    /// A file of the base that cannot be edited, and in which the branch may have bumps that a
    /// rebuild would drop.
    pub stuck_on: Option<&'a str>,
    kept: &'a [Line],
    /// The hashes of the names of those whose image is not known.
    unread_policies: BTreeSet<String>,
}

/// The receipts of the images that a branch's checks ran for. Where the commit names none, the open
/// pull request does.
pub fn checked_by<'a>(branch: &'a Branch, pulls: &'a BranchPulls) -> &'a BTreeSet<String> {
    match branch {
        Branch::Clean { checked, .. } if !checked.is_empty() || pulls.open.is_none() => checked,
        _ => &pulls.previous.record.checked,
    }
}

impl<'a> Proposal<'a> {
    pub fn new(
        base: &PlannedBase<'a>,
        automation: AutomationId,
        owned: &BTreeSet<&str>,
        branch: &Branch,
        pulls: &BranchPulls,
        kept: &'a Result<Vec<Line>, &'a str>,
    ) -> Self {
        let (plan, previous) = (base.plan, &pulls.previous.record);
        let has_unread =
            keep::uneditable(base, &plan.catalog.automations[automation]).next().is_some();
        let mut in_force: Vec<_> = plan.targets_of(automation).collect();
        in_force.retain(|(_, state)| !matches!(state, TargetState::Held(_)));
        let kept_lines = kept.as_deref().unwrap_or_default();
        let is_owned = |policy: &str| {
            owned.contains(policy) || kept_lines.iter().any(|l| l.target.policy_name == policy)
        };
        let is_lost = |(target, state): &(&Target, &TargetState)| {
            is_unknown(state) && is_owned(&target.policy_name)
        };
        let mut proposal = Self {
            held_by: BTreeMap::new(),
            gated: Vec::new(),
            unchecked: BTreeSet::new(),
            carries: false,
            merged_before: BTreeSet::new(),
            changes: Vec::new(),
            held: Vec::new(),
            record: Record { offered: BTreeSet::new(), paused: false, ..previous.clone() },
            marks: BTreeMap::new(),
            uncertain: has_unread || in_force.iter().any(is_lost),
            stuck_on: kept.as_ref().err().copied(),
            unread_policies: BTreeSet::new(),
            kept: kept_lines,
        };
        in_force.extend(proposal.kept.iter().map(|line| (&line.target, &UNREAD)));
        let moves = if proposal.uncertain { moves(branch.changes()) } else { Vec::new() };
        let mut due = plan.changes_of(automation);
        let kept_bumps = kept_bumps(base, automation, &moves, proposal.kept);
        let is_carried: BTreeSet<_> =
            kept_bumps.iter().map(|change| &change.target.place).collect();
        due.extend(kept_bumps);
        let due = grouped(due, |change| change.target.policy_name.as_str());
        for (policy, targets) in &grouped(in_force, |(target, _)| target.policy_name.as_str()) {
            let changes = due.get(policy).map(Vec::as_slice).unwrap_or_default();
            let share = PolicyChanges { policy, targets, changes, is_owned: is_owned(policy) };
            let in_doubt = has_unread || targets.iter().any(|(_, state)| is_unknown(state));
            // Whether a hold applies can depend on what failed, so none takes a bump off the table.
            let stays = |change: &Change<'_>| {
                let mut own = moves.iter().filter(|step| step.key == change.target.key);
                in_doubt && pulls.open.is_some() && own.any(|step| step.new == change.new)
            };
            let bound = targets.iter().find_map(|(target, _)| plan.policy_of(target));
            proposal.add(&share, bound, previous, in_doubt, stays);
        }
        proposal.hold_together();
        if proposal.has_new_bump(pulls) {
            proposal.record.base = Some(base.name.to_owned()).filter(|name| is_plain(name));
        }
        proposal.changes.sort_by_key(|change| &change.target.place);
        proposal.note_checks(&pulls.previous.record, |change| {
            is_carried.contains(&change.target.place)
        });
        proposal
    }

    /// A hold on one of the bumps that move `together` is a hold on all.
    fn hold_together(&mut self) {
        let groups: BTreeSet<_> = self.held.iter().filter_map(|change| change.together).collect();
        let is_bound =
            |change: &mut Change<'_>| change.together.is_some_and(|n| groups.contains(&n));
        for change in self.changes.extract_if(.., is_bound) {
            let own = self.marks.get(change.target.policy_name.as_str());
            self.record.offered.retain(|mark| Some(mark) != own);
            self.held.push(change);
        }
    }

    /// What is known of a carried change is what the record had.
    fn note_checks(&mut self, previous: &Record, is_carried: impl Fn(&Change<'a>) -> bool) {
        self.carries = self.changes.iter().any(&is_carried);
        let was_unchecked =
            |change: &Change<'_>| self.record.unchecked.contains(&hash(&change.target.policy_name));
        let unchecked = self
            .changes
            .iter()
            .filter(|one| one.unchecked || (is_carried(one) && was_unchecked(one)));
        self.unchecked = unchecked.map(|change| change.target.policy_name.as_str()).collect();
        self.record.unchecked = self.unchecked.iter().map(|policy| hash(policy)).collect();
        let earlier = std::mem::take(&mut self.record.checked);
        let own = self.changes.iter().chain(&self.held).filter_map(|one| one.receipt.as_deref());
        let fits = own.clone().map(str::len).sum::<usize>() <= MAX_RECEIPT_BYTES;
        let own = own.map(|one| if fits { one } else { without_proofs(one) }.to_owned());
        // A failure may have left a receipt too many, which alone is not worth a write.
        let has_no_news = self.record.offered == previous.offered
            && own.clone().all(|receipt| earlier.contains(&receipt));
        let mut room = MAX_RECEIPT_BYTES;
        for receipt in own.chain(earlier.into_iter().filter(|_| self.uncertain || has_no_news)) {
            let Some(left) = room.checked_sub(receipt.len()) else { break };
            if self.record.checked.insert(receipt) {
                room = left;
            }
        }
    }

    pub fn note_gated(&mut self, gated: Vec<HeldBump<'a>>) {
        let each = |one: &HeldBump<'_>| fingerprint([&*one.target.policy_name, one.reason], 8);
        self.record.gated = gated.iter().map(each).collect();
        self.gated = gated;
    }

    fn mark_of(&self, change: &Change<'_>) -> Option<&VersionHash> {
        self.marks.get(change.target.policy_name.as_str())
    }

    /// The marks of the changes that the open pull request does not offer yet.
    fn news(&self, pulls: &BranchPulls) -> impl Iterator<Item = &VersionHash> {
        let marks = self.changes.iter().filter_map(|change| self.mark_of(change));
        marks.filter(|mark| !pulls.previous.record.offered.contains(mark))
    }

    pub fn receipts(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter_map(|change| change.receipt.as_deref())
    }

    /// Whether an update has another digest than the one that the branch's checks ran for; or, if
    /// it `must_be_known`, one that they may not have run for.
    pub fn has_new_digest(
        &self,
        branch: &Branch,
        pulls: &BranchPulls,
        must_be_known: bool,
    ) -> bool {
        let checked = checked_by(branch, pulls);
        self.receipts()
            .any(|one| !is_among(one, checked) && (must_be_known || has_bump(one, checked)))
    }

    /// Whether it offers a version again that was merged before.
    pub fn repeats(&self) -> bool {
        self.changes.iter().any(|one| self.merged_before.contains(one.target.policy_name.as_str()))
    }

    pub fn has_new_bump(&self, pulls: &BranchPulls) -> bool {
        self.news(pulls).next().is_some()
    }

    /// The hashes of the policies of which another branch may know better: those that are new here,
    /// and those that seem reverted.
    pub fn unsettled(&self, pulls: &BranchPulls) -> BTreeSet<String> {
        let held = self.held.iter().filter_map(|change| self.mark_of(change));
        let reverted = held.filter(|mark| mark.peers(&self.record.merged).next().is_some());
        let marks = self.news(pulls).chain(reverted).map(|mark| mark.policy().to_owned());
        marks.filter(|policy| !self.unread_policies.contains(policy)).collect()
    }

    /// Why a policy is held, or all are, and the way out. It completes "it was".
    pub fn held_reason(&self, policy: Option<&str>, pulls: &BranchPulls) -> String {
        let own = self.held_by.iter().filter(|(name, _)| policy.is_none_or(|one| one == **name));
        let ruled = own.map(|(_, number)| *number).max();
        let place = ruled.map_or("before".to_owned(), |number| format!("in pull request {number}"));
        let last = pulls.finished.first().map(|pull| pull.number).max(ruled);
        let newest = match pulls.open.as_ref().map(|pull| pull.number).or(last) {
            Some(number) => format!("pull request {number}"),
            None => "the latest pull request".to_owned(),
        };
        format!(
            "declined or reverted {place}; to have it offered again, tick \"Start over\" in {newest}"
        )
    }

    pub fn held_policies(&self) -> impl Iterator<Item = String> {
        self.held.iter().map(|change| hash(&change.target.policy_name))
    }

    fn add(
        &mut self,
        share: &PolicyChanges<'a, '_>,
        bound: Option<&ResolvedPolicy>,
        previous: &Record,
        in_doubt: bool,
        stays: impl Fn(&Change<'_>) -> bool,
    ) {
        // A mark that was made while the policy could not be read lacks the image.
        let (selection, image) = (share.selection(), bound.map(|bound| bound.spelling.as_str()));
        let [mark, bare] = [image, None].map(|image| {
            VersionHash::new(share.policy, image.into_iter().chain(selection.iter().copied()))
        });
        // A version is the same under another digest, or with other values beside it.
        let tag = share.next_tag();
        let fits = |held: &VersionHash| {
            image.is_none()
                || [&mark, &bare].contains(&held)
                || (tag.is_some() && previous.tags.get(held) == tag.as_ref())
        };
        if let Some(bound) = bound.filter(|_| !in_doubt) {
            self.record.end_holds(&mark, (share, &bound.policy), fits);
        }
        let [declined, merged] = [&self.record.declined, &self.record.merged]
            .map(|holds| mark.peers(holds).find(|held| fits(held)).cloned());
        self.merged_before.extend(merged.as_ref().map(|_| share.policy));
        let hold = declined.or(merged.filter(|_| !share.is_in_use()));
        let number = hold.as_ref().and_then(|held| previous.pulls.get(held));
        self.held_by.extend(number.map(|&number| (share.policy, number)));
        for change in share.changes.iter().filter(|_| share.is_owned) {
            if hold.is_some() && !stays(change) {
                self.held.push(change.clone());
                continue;
            }
            self.changes.push(change.clone());
            self.record.offered.insert(mark.clone());
            if !previous.offered.contains(&mark) || (tag.is_none() && !in_doubt) {
                self.record.note_tag(&mark, tag.as_ref());
            }
        }
        self.unread_policies.extend(image.is_none().then(|| hash(share.policy)));
        self.marks.insert(share.policy, mark);
    }

    /// Whether one record offers the same as the other and has no news, as far as can be told.
    pub fn sees_no_difference(&self, one: &Record, other: &Record) -> bool {
        let essence = |mark: &VersionHash| {
            let is_known = !self.unread_policies.contains(mark.policy());
            (mark.policy().to_owned(), is_known.then(|| mark.clone()))
        };
        let all = |record: &Record| record.offered.iter().map(essence).collect::<BTreeSet<_>>();
        let state = |record: &Record| (record.paused, record.auto_merge.is_some(), all(record));
        state(one) == state(other)
            && one.unchecked == other.unchecked
            && one.checked.is_subset(&other.checked)
            && one.gated.is_subset(&other.gated)
    }

    /// The files as the branch should have them, in path order.
    pub fn edits(
        &self,
        PlannedBase { tree, plan, .. }: &PlannedBase<'_>,
    ) -> Result<Vec<FileEdit>, Diagnostic> {
        if self.stuck_on.is_some() {
            return Ok(Vec::new());
        }
        let mut edits = keep::edits(tree, self.kept, &self.changes);
        let mut others = self.changes.clone();
        others.retain(|change| edits.iter().all(|edit| edit.file != change.target.place.file));
        edits.extend(plan.edit_files(tree, &others)?);
        edits.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(edits)
    }

    /// The changes that `record` offers, and the others.
    pub fn split_by(&self, record: &Record) -> (Vec<Change<'a>>, Vec<Change<'a>>) {
        self.changes
            .iter()
            .cloned()
            .partition(|change| self.mark_of(change).is_some_and(|m| record.offered.contains(m)))
    }
}
