//! The life cycle, as one pure function.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::actions::{Action, Decision, update};
use super::branch::Branch;
use super::branch_pulls::{BranchPulls, record_of};
use super::forge_merge::{ForgeMergeAction, STOPPED};
use super::labels::{receipt, wanted};
use super::proposal::Proposal;
use super::qualify::merging;
use super::record::{Record, hash};
use super::split;
use super::status::AutoMerge;
use super::text::{Body, BodyBlock, BodyContext, Merging, Notice, title};
use crate::domain::catalog::Automation;
use crate::domain::gates::receipt::hashes;
use crate::domain::types::diagnostic::Code;
use crate::domain::types::forge::{PullRequest, PullRequestText, PullRequestUpdate};
use crate::domain::types::git::Commit;

/// On GitLab and Gitea these make a draft, so they are state, not wording.
const DRAFT_PREFIXES: [&str; 5] = ["draft:", "wip:", "[draft]", "[wip]", "(draft)"];

pub struct Observed<'a> {
    /// The branch's name.
    pub name: &'a str,
    pub branch: &'a Branch,
    pub pulls: &'a BranchPulls,
    pub has_forge: bool,
    /// Bumps of this branch go to another of the automation's.
    pub loses_bumps: bool,
    /// It gets a new commit even if the one that it has merges to the same files.
    pub is_outdated: bool,
    pub context: BodyContext<'a>,
    pub now: Timestamp,
}

/// `wanted` is the base with the proposal's changes; `None` if there are none.
pub fn decide(
    automation: &Automation,
    proposal: &Proposal<'_>,
    wanted: Option<&Commit>,
    observed: &Observed<'_>,
) -> Decision {
    let state = Situation { automation, proposal, observed };
    match (state.blocked(), wanted) {
        (Some(decision), _) => decision,
        (None, Some(commit)) => state.propose(commit),
        (None, None) => state.withdraw(),
    }
}

struct Situation<'a> {
    automation: &'a Automation,
    proposal: &'a Proposal<'a>,
    observed: &'a Observed<'a>,
}

impl Situation<'_> {
    /// What keeps the bot from touching the branch, if anything does.
    fn blocked(&self) -> Option<Decision> {
        let Observed { name, branch, pulls, .. } = self.observed;
        if let Some(PullRequest { number, author, .. }) = &pulls.foreign {
            let cause = format!(
                "pull request {number} from `{name}` was opened by `{}`, not by this token",
                author.login
            );
            let remedy =
                "list that account in `formerAuthors` if the bot used it before, or else close it";
            return Some(Decision::error(Code::ForeignPullRequest, cause, remedy));
        }
        if let Some(number) = pulls.newer {
            let cause = format!("a newer release of imagebump wrote pull request {number}");
            return Some(Decision::error(Code::NewerRecord, cause, "upgrade imagebump"));
        }
        let may_start_over = pulls.previous.start_over && !self.proposal.uncertain;
        match (branch, &pulls.open) {
            (_, Some(open)) if Some(&open.base) != self.automation.base.as_ref() => {
                let reason = format!("a person changed the pull request's base to `{}`; change it back, or merge or close the pull request", open.base);
                Some(Decision::hold(reason))
            }
            (Branch::Absent, Some(_)) => Some(Decision::hold("the pull request's branch is gone; restore the branch, or close the pull request")),
            (Branch::Edited { .. }, None) => Some(Decision::error(
                Code::EditedBranch,
                format!(
                    "the branch `{name}` holds work that is not the bot's, so it is left alone"
                ),
                "merge that work or move it to another branch, then delete this one",
            )),
            (Branch::Edited { .. }, Some(_)) if pulls.previous.start_over && !may_start_over => {
                Some(Decision::hold("starting over waits until every lookup works again"))
            }
            (Branch::Edited { .. }, Some(open)) if !may_start_over => Some(self.pause(open)),
            _ => self.proposal.stuck_on.map(|file| {
                Decision::hold(format!(
                    "a rebuild would drop the updates to `{file}`, which has an error; repair that file"
                ))
            }),
        }
    }

    fn propose(&self, commit: &Commit) -> Decision {
        let Observed { branch, pulls, has_forge, .. } = self.observed;
        let pushes = !branch.merges_to(&commit.tree) || self.observed.is_outdated;
        let is_stopped = ForgeMergeAction::of(&pulls.previous.record) == ForgeMergeAction::Stopped
            && !(pushes || pulls.previous.start_over);
        let merging = match merging(&self.automation.options, self.proposal) {
            _ if !has_forge => Merging::Off,
            Merging::Wanted if is_stopped => Merging::Barred(STOPPED.to_owned()),
            other => other,
        };
        let mut actions = Vec::from_iter(self.cancel_merge());
        if pushes {
            actions.push(Action::Push { from: branch.tip().cloned(), to: commit.id.clone() });
        }
        let own_title =
            title(self.automation, &self.proposal.changes, split::word(self.observed.name));
        let mut record = self.completed(Record {
            title: hash(&own_title),
            auto_merge: ForgeMergeAction::Stopped.noted().filter(|_| is_stopped),
            ..self.proposal.record.clone()
        });
        let auto_merge = match &merging {
            Merging::Off => None,
            Merging::Barred(reason) => Some(AutoMerge::off(reason)),
            Merging::Wanted => Some(AutoMerge::of_new_commit(self.observed.now)),
        };
        let receipts: BTreeSet<_> = match pushes {
            true => self.proposal.receipts().map(hashes).collect(),
            false => branch.checked().iter().map(|receipt| hashes(receipt)).collect(),
        };
        let block = |record: &Record| BodyBlock {
            merging: &merging,
            receipts: receipts.iter().copied().collect(),
            ..self.block(Notice::None, record)
        };
        let Some(open) = &pulls.open else {
            let body = self.with_failures(&Body::of("").with(&block(&record)).unwrap_or_default());
            let options = &self.automation.options;
            let draft = options.draft == Some(true)
                || (options.auto_merges() && pulls.previous.follows_draft);
            let text = PullRequestText { title: own_title, body, draft };
            if *has_forge {
                actions.push(Action::Open(text.clone()));
                actions.extend(self.attach(&record));
            }
            return Decision { actions, stop: None, text: Some(text), auto_merge };
        };
        let (draft, wording) = split_draft(&open.title);
        let retitle = wording != own_title && hash(wording) == pulls.previous.record.title;
        if !retitle && wording != own_title {
            record.title = self.remembered_title();
        }
        let can_wait = actions.is_empty() && self.can_wait(&record);
        let body = Body::of(&open.body).with(&block(&record)).filter(|_| !can_wait);
        let change = PullRequestUpdate {
            title: (retitle && !can_wait).then(|| format!("{draft}{own_title}")),
            body: self.with_failures(body.as_ref().unwrap_or(&open.body)),
            close: false,
        };
        let text = update(open, change, &mut actions);
        actions.extend(self.attach(&record));
        let unchanged =
            || PullRequestText { title: open.title.clone(), body: open.body.clone(), draft: false };
        Decision { actions, stop: None, text: Some(text.unwrap_or_else(unchanged)), auto_merge }
    }

    fn with_failures(&self, body: &str) -> String {
        Body::of(body).listing_failures(&self.proposal.failed)
    }

    /// If the record does not rule out that the forge would merge it. Where that is lost, the
    /// settings must tell.
    fn cancel_merge(&self) -> Option<Action> {
        let open = self.observed.pulls.open.as_ref()?;
        let is_unsure = |record| ForgeMergeAction::of(&record) == ForgeMergeAction::Unsure;
        let may_be_on = record_of(open).map_or(self.automation.options.auto_merges(), is_unsure);
        may_be_on.then_some(Action::CancelMerge(open.number))
    }

    /// Nothing is left to offer.
    fn withdraw(&self) -> Decision {
        let Observed { branch, pulls, .. } = self.observed;
        let delete = || Action::DeleteBranch { from: branch.tip().cloned() };
        match (branch, &pulls.open) {
            (Branch::Clean { .. }, open) if self.proposal.uncertain => {
                let mut decision =
                    Decision::hold("a lookup failed, so it is not known that nothing is left");
                if let Some(open) = open {
                    let change = PullRequestUpdate {
                        title: None,
                        body: self.with_failures(&open.body),
                        close: false,
                    };
                    decision.text = update(open, change, &mut decision.actions);
                }
                decision
            }
            (_, Some(open)) => {
                let record = self.completed(Record {
                    title: self.remembered_title(),
                    auto_merge: None,
                    ..self.proposal.record.clone()
                });
                let notice = match branch {
                    Branch::Edited { .. } => Notice::Discarded,
                    _ if self.observed.loses_bumps => Notice::Moved,
                    _ if self.proposal.held_by.values().any(|number| *number == open.number) => {
                        Notice::Declined
                    }
                    _ => Notice::Withdrawn,
                };
                let body = Body::of(&open.body).with(&self.block(notice, &record));
                let change = PullRequestUpdate {
                    title: None,
                    body: self.with_failures(body.as_ref().unwrap_or(&open.body)),
                    close: true,
                };
                let mut actions = Vec::from_iter(self.cancel_merge());
                let text = update(open, change, &mut actions);
                actions.push(delete());
                Decision { actions, text, ..Decision::default() }
            }
            (Branch::Clean { .. }, None)
                if self.proposal.held.is_empty() || pulls.withdrew_last() =>
            {
                Decision { actions: vec![delete()], ..Decision::default() }
            }
            // The branch stays, so that the pull request can be reopened.
            _ if !self.proposal.held.is_empty() => Decision::hold(format!(
                "every update was {}",
                self.proposal.held_reason(None, pulls)
            )),
            _ => Decision::default(),
        }
    }

    /// The branch is a person's now. The record keeps the offers that they have seen on it.
    fn pause(&self, open: &PullRequest) -> Decision {
        let record = self.completed(Record {
            paused: true,
            auto_merge: None,
            gated: self.proposal.record.gated.clone(),
            title: self.remembered_title(),
            ..self.observed.pulls.previous.record.clone()
        });
        let (offered, waiting) = self.proposal.split_by(&record);
        let block = BodyBlock {
            offered: &offered,
            waiting: &waiting,
            ..self.block(Notice::Paused, &record)
        };
        let mut decision =
            Decision::hold("the branch was edited by hand; merge it, or tick \"Start over\"");
        decision.actions.extend(self.cancel_merge());
        let body = Body::of(&open.body).with(&block).filter(|_| !self.can_wait(&record));
        let body = self.with_failures(body.as_ref().unwrap_or(&open.body));
        decision.text = update(
            open,
            PullRequestUpdate { title: None, body, close: false },
            &mut decision.actions,
        );
        decision.actions.extend(self.attach(&record));
        decision
    }

    /// Where the open pull request's record is lost, a missing label may be one that a person removed.
    fn completed(&self, mut record: Record) -> Record {
        if self.observed.pulls.open.as_ref().is_some_and(|open| record_of(open).is_err()) {
            record.attached = wanted(&self.automation.options).iter().map(receipt).collect();
        }
        record
    }

    fn attach(&self, record: &Record) -> Option<Action> {
        let mut items = wanted(&self.automation.options);
        items.retain(|item| !record.attached.contains(&receipt(item)));
        (!items.is_empty()).then_some(Action::Attach(items))
    }

    /// During a failure the text would lose detail only to regain it, so it is rewritten only if
    /// its record changes.
    fn can_wait(&self, record: &Record) -> bool {
        let previous = &self.observed.pulls.previous;
        self.proposal.uncertain
            && !previous.start_over
            && self.proposal.sees_no_difference(record, &previous.record)
    }

    /// With no record to go by, any title counts as a person's.
    fn remembered_title(&self) -> String {
        Some(self.proposal.record.title.clone())
            .filter(|title| !title.is_empty())
            .unwrap_or_else(|| hash(""))
    }

    fn block(&self, notice: Notice, record: &Record) -> BodyBlock<'_> {
        let Proposal { changes, held, held_by, gated, unchecked, .. } = self.proposal;
        BodyBlock {
            automation: Some(self.automation),
            notice,
            offered: changes,
            waiting: &[],
            held,
            held_by,
            gated,
            unchecked,
            merging: &Merging::Off,
            context: Some(self.observed.context),
            record: record.to_comment(),
            receipts: String::new(),
        }
    }
}

fn split_draft(title: &str) -> (&str, &str) {
    let starts = |prefix: &&str| {
        title.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    let rest = title[DRAFT_PREFIXES.into_iter().find(starts).map_or(0, str::len)..].trim_start();
    (&title[..title.len() - rest.len()], rest.trim_end())
}
