//! What a pull request should offer: the plan's bumps, plus those kept through a failure, less
//! those that a person declined or reverted.

use std::collections::{BTreeMap, BTreeSet};

use super::base::PlannedBase;
use super::branch::Branch;
use super::branch_pulls::BranchPulls;
use super::held_text::PersonsRefusal;
use super::holds::AppliedHold;
use super::keep;
use super::keep::{Line, kept_bumps, moves};
use super::policy_changes::{PolicyChanges, is_unknown};
use super::record::{Record, VersionHash, hash, is_plain};
use crate::domain::catalog::{ResolvedPolicy, Target};
use crate::domain::gates::receipt::{has_bump, is_among};
use crate::domain::plan::{Change, HeldBump, TargetState};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::text::fingerprint;
use crate::domain::types::tree::FileEdit;

/// How many unchecked and gated policies a record lists. They only spare a rewrite during a failure.
const MAX_LISTED: usize = 200;

static UNPARSED: TargetState = TargetState::Unknown(UnknownReason::UnreadableFile);

pub struct Proposal<'a> {
    pub changes: Vec<Change<'a>>,
    pub held: Vec<Change<'a>>,
    /// For a policy that is held, the pull request in which that was decided.
    pub held_by: BTreeMap<&'a str, u64>,
    /// For a policy that is held, the pull request in which "Start over" ends that.
    pub(super) ways_out: BTreeMap<&'a str, u64>,
    /// For a policy that is held, what a person did.
    pub(super) refusals: BTreeMap<&'a str, PersonsRefusal>,
    /// What gates hold.
    pub gated: Vec<HeldBump<'a>>,
    /// The policies whose changes the platform check could not judge.
    pub unchecked: BTreeSet<&'a str>,
    /// A policy whose change is only kept from the branch, because its lookup or its file fails.
    pub kept_policy: Option<&'a str>,
    /// The policies that select what was merged before. A person may have rolled a value back.
    merged_before: BTreeSet<&'a str>,
    /// The offers, and a copy of the branch's holds. The title's hash is the one remembered.
    pub record: Record,
    /// What each policy selects, by its name.
    versions: BTreeMap<&'a str, VersionHash>,
    /// Something failed, so more may be due than is known.
    pub uncertain: bool,
    /// The images whose lookup has failed.
    pub failed: BTreeSet<&'a str>,
    /// A file of the base that cannot be edited, and in which the branch may have bumps that a
    /// rebuild would drop.
    pub stuck_on: Option<&'a str>,
    kept: &'a [Line],
    /// The hashes of the names of the policies whose image is not known.
    unresolved_policies: BTreeSet<String>,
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
        let has_unparsed_files =
            keep::uneditable(base, &plan.catalog.automations[automation]).next().is_some();
        let mut in_force: Vec<_> = plan.targets_of(automation).collect();
        in_force.retain(|(_, state)| !matches!(state, TargetState::Held(_)));
        let kept_lines = kept.as_deref().unwrap_or_default();
        let is_owned = |policy: &str| {
            owned.contains(policy)
                || kept_lines.iter().any(|line| line.target.policy_name == policy)
        };
        let is_lost = |(target, state): &(&Target, &TargetState)| {
            is_unknown(state) && is_owned(&target.policy_name)
        };
        let mut proposal = Self {
            failed: BTreeSet::new(),
            held_by: BTreeMap::new(),
            refusals: BTreeMap::new(),
            ways_out: BTreeMap::new(),
            gated: Vec::new(),
            unchecked: BTreeSet::new(),
            kept_policy: None,
            merged_before: BTreeSet::new(),
            changes: Vec::new(),
            held: Vec::new(),
            record: Record {
                offered: BTreeSet::new(),
                paused: false,
                abridged: None,
                path: Some(plan.catalog.automations[automation].path.clone())
                    .filter(|path| is_plain(path)),
                ..previous.clone()
            },
            versions: BTreeMap::new(),
            uncertain: has_unparsed_files || in_force.iter().any(is_lost),
            stuck_on: kept.as_ref().err().copied(),
            unresolved_policies: BTreeSet::new(),
            kept: kept_lines,
        };
        in_force.extend(proposal.kept.iter().map(|line| (&line.target, &UNPARSED)));
        let moves = if proposal.uncertain { moves(branch.changes()) } else { Vec::new() };
        let mut due = plan.changes_of(automation);
        let kept_bumps = kept_bumps(base, automation, &moves, proposal.kept);
        let is_kept: BTreeSet<_> =
            kept_bumps.iter().map(|change| &change.target.location).collect();
        due.extend(kept_bumps);
        let due = grouped(due, |change| change.target.policy_name.as_str());
        for (policy, targets) in &grouped(in_force, |(target, _)| target.policy_name.as_str()) {
            let changes = due.get(policy).map(Vec::as_slice).unwrap_or_default();
            let group = PolicyChanges { policy, targets, changes, is_owned: is_owned(policy) };
            let in_doubt = has_unparsed_files || targets.iter().any(|(_, state)| is_unknown(state));
            // Whether a hold applies can depend on what failed, so none takes a bump off the table.
            let stays = |change: &Change<'_>| {
                let mut steps = moves.iter().filter(|step| step.key == change.target.key);
                in_doubt && pulls.open.is_some() && steps.any(|step| step.new == change.stored())
            };
            let resolved = targets.iter().find_map(|(target, _)| plan.policy_of(target));
            let holds = base.holds.of(automation, &hash(policy));
            proposal.add(&group, resolved, (pulls, holds), in_doubt, stays);
        }
        proposal.hold_together();
        pulls.holds.copy_to(&mut proposal.record);
        if proposal.has_new_bump(pulls) {
            proposal.record.base = Some(base.name.to_owned()).filter(|name| is_plain(name));
        }
        proposal.changes.sort_by_key(|change| &change.target.location);
        proposal.note_checks(|change| is_kept.contains(&change.target.location));
        proposal
    }

    /// What an automation would offer and hold if it had no branch.
    pub fn from_scratch(base: &PlannedBase<'a>, automation: AutomationId) -> Self {
        const NOTHING_KEPT: &Result<Vec<Line>, &str> = &Ok(Vec::new());
        let targets = base.plan.targets_of(automation);
        let all = targets.map(|(target, _)| target.policy_name.as_str()).collect();
        Self::new(base, automation, &all, &Branch::Absent, &BranchPulls::default(), NOTHING_KEPT)
    }

    /// A hold on one of the bumps that move `together` is a hold on all.
    fn hold_together(&mut self) {
        let groups: BTreeSet<_> = self.held.iter().filter_map(|change| change.together).collect();
        let is_tied =
            |change: &mut Change<'_>| change.together.is_some_and(|n| groups.contains(&n));
        for change in self.changes.extract_if(.., is_tied) {
            let selected = self.versions.get(change.target.policy_name.as_str());
            self.record.offered.retain(|version| Some(version) != selected);
            self.held.push(change);
        }
    }

    /// What is known of a kept change is what the record had.
    fn note_checks(&mut self, is_kept: impl Fn(&Change<'a>) -> bool) {
        let kept = self.changes.iter().find(|change| is_kept(change));
        self.kept_policy = kept.map(|change| change.target.policy_name.as_str());
        let was_unchecked =
            |change: &Change<'_>| self.record.unchecked.contains(&hash(&change.target.policy_name));
        let unchecked = self
            .changes
            .iter()
            .filter(|change| change.unchecked || (is_kept(change) && was_unchecked(change)));
        self.unchecked = unchecked.map(|change| change.target.policy_name.as_str()).collect();
        self.record.unchecked = self.unchecked.iter().copied().take(MAX_LISTED).map(hash).collect();
    }

    pub fn note_gated(&mut self, gated: Vec<HeldBump<'a>>) {
        let each = |bump: &HeldBump<'_>| fingerprint([&*bump.target.policy_name, bump.reason], 8);
        self.record.gated = gated.iter().take(MAX_LISTED).map(each).collect();
        self.gated = gated;
    }

    fn version_of(&self, change: &Change<'_>) -> Option<&VersionHash> {
        self.versions.get(change.target.policy_name.as_str())
    }

    /// The versions of the changes that the open pull request does not offer yet.
    fn news(&self, pulls: &BranchPulls) -> impl Iterator<Item = &VersionHash> {
        let versions = self.changes.iter().filter_map(|change| self.version_of(change));
        versions.filter(|version| !pulls.previous.record.offered.contains(version))
    }

    pub fn receipts(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter_map(|change| change.receipt.as_deref())
    }

    /// Whether an update has another digest than the one that the branch's checks ran for; or, if
    /// it `must_be_known`, one that they may not have run for. `remembered` are the memory's receipts.
    pub fn has_new_digest(
        &self,
        branch: &Branch,
        remembered: &BTreeSet<String>,
        must_be_known: bool,
    ) -> bool {
        let has_moved = |receipt, all| has_bump(receipt, all) && !is_among(receipt, all);
        let mut unnamed = self.receipts().filter(|receipt| !is_among(receipt, branch.checked()));
        unnamed.any(|receipt| {
            must_be_known || has_moved(receipt, branch.checked()) || has_moved(receipt, remembered)
        })
    }

    /// A policy for which it offers a version again that was merged before.
    pub fn repeated_policy(&self) -> Option<&'a str> {
        let mut policies = self.changes.iter().map(|change| change.target.policy_name.as_str());
        policies.find(|policy| self.merged_before.contains(policy))
    }

    pub fn has_new_bump(&self, pulls: &BranchPulls) -> bool {
        self.news(pulls).next().is_some()
    }

    fn add(
        &mut self,
        group: &PolicyChanges<'a, '_>,
        resolved: Option<&ResolvedPolicy>,
        (pulls, holds): (&BranchPulls, &[AppliedHold]),
        in_doubt: bool,
        stays: impl Fn(&Change<'_>) -> bool,
    ) {
        // A hash that was made while the policy could not be read lacks the image.
        let (selection, image) =
            (group.selection(), resolved.map(|resolved| resolved.image_as_written.as_str()));
        let [version, bare] = [image, None].map(|image| {
            VersionHash::new(group.policy, image.into_iter().chain(selection.iter().copied()))
        });
        // A version is the same under another digest, or with other values beside it.
        let (tag, previous) = (group.next_tag(), &pulls.previous.record);
        let fits = |other: &VersionHash, its_tag: Option<&String>| {
            image.is_none()
                || [&version, &bare].contains(&other)
                || (tag.is_some() && its_tag == tag.as_ref())
        };
        let holds = holds.iter().filter(|held| fits(&held.version, held.hold.tag.as_ref()));
        self.merged_before.extend(holds.clone().any(|held| held.is_merged).then_some(group.policy));
        // Closing a second pull request for a version does not take it out of this one.
        let is_offered =
            previous.offers_of(version.policy()).any(|offer| fits(offer, previous.tags.get(offer)));
        let offered_on = pulls.open.as_ref().filter(|_| is_offered).map(|open| &open.head);
        let is_in_use = |held: &AppliedHold| {
            group.is_in_use() || tag.as_ref().is_some_and(|tag| held.tags_in_use.contains(tag))
        };
        let hold = holds
            .filter(|held| offered_on.is_none_or(|branch| *branch == held.branch))
            .filter(|held| !(held.is_merged && is_in_use(held)))
            .max_by_key(|held| held.hold.pull);
        self.held_by.extend(hold.and_then(|held| Some((group.policy, held.hold.pull?))));
        let refusal = |held: &AppliedHold| {
            if held.is_merged { PersonsRefusal::Reverted } else { PersonsRefusal::Declined }
        };
        self.refusals.extend(hold.map(|held| (group.policy, refusal(held))));
        self.ways_out.extend(hold.and_then(|held| Some((group.policy, held.way_out?))));
        for change in group.changes.iter().filter(|_| group.is_owned) {
            if hold.is_some() && !stays(change) {
                self.held.push(change.clone());
                continue;
            }
            self.changes.push(change.clone());
            self.record.offered.insert(version.clone());
            if !previous.offered.contains(&version) || (tag.is_none() && !in_doubt) {
                self.record.note_tag(&version, tag.as_ref());
            }
        }
        self.unresolved_policies.extend(image.is_none().then(|| hash(group.policy)));
        self.versions.insert(group.policy, version);
    }

    /// Whether one record offers the same as the other and has no news, as far as can be told.
    pub fn sees_no_difference(&self, left: &Record, right: &Record) -> bool {
        let essence = |version: &VersionHash| {
            let is_known = !self.unresolved_policies.contains(version.policy());
            (version.policy().to_owned(), is_known.then(|| version.clone()))
        };
        let all = |record: &Record| record.offered.iter().map(essence).collect::<BTreeSet<_>>();
        let state = |record: &Record| (record.paused, record.auto_merge.is_some(), all(record));
        state(left) == state(right)
            && left.unchecked == right.unchecked
            && left.gated.is_subset(&right.gated)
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
        others.retain(|change| edits.iter().all(|edit| edit.file != change.target.location.file));
        edits.extend(plan.edit_files(tree, &others)?.concat());
        edits.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(edits)
    }

    /// The changes that `record` offers, and the others.
    pub fn split_by(&self, record: &Record) -> (Vec<Change<'a>>, Vec<Change<'a>>) {
        self.changes.iter().cloned().partition(|change| {
            self.version_of(change).is_some_and(|noted| record.offered.contains(noted))
        })
    }
}
