//! The bot's part of a pull request's body.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::{findings, root_warning};
use super::folds::{fold, folds};
use super::markdown::code;
use super::tables;
use super::tables::{BodyContext, sentence};
use crate::domain::catalog::Automation;
use crate::domain::plan::{Change, HeldBump};
use crate::domain::pull_request::evidence::{ImageBump, bumps};
use crate::domain::pull_request::record::hash;

/// The comment that marks the line with the "Start over" box.
pub const START_OVER: &str = "<!-- imagebump:start-over -->";

/// What starts the comment on a line whose box declines one update. The hash of its policy follows.
pub const DECLINE: &str = "<!-- imagebump:decline ";

/// Kept free for the text between the tables.
const RESERVE: usize = 4_000;
const MAX_WINDOW_LINES: usize = 8;
const MAX_REVIEWS: usize = 5;
/// The part of the reserve for the reasons why other values stay.
const MAX_LEFT_ALONE: usize = 1_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Notice {
    None,
    /// A person has changed the branch.
    Paused,
    /// The bot closes the pull request.
    Withdrawn,
    /// The bot closes it, because each update that was left has been declined by its box.
    Declined,
    /// The bot closes it, because other pull requests have taken over its bumps.
    Moved,
    /// The bot closes it and drops added commits. The box stays ticked until a pass deletes them.
    Discarded,
    /// The bot closes it, because its automation is gone.
    Orphaned,
}

/// Whether the bot is to merge the pull request.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Merging {
    /// The settings do not ask for it.
    #[default]
    Off,
    /// They do, but not with these bumps, for this reason.
    Barred(String),
    Wanted,
}

pub struct BodyBlock<'a> {
    pub automation: Option<&'a Automation>,
    pub notice: Notice,
    pub offered: &'a [Change<'a>],
    /// The policies whose offers the registry did not let us check.
    pub unchecked: &'a BTreeSet<&'a str>,
    /// Due, but not pushed while the branch is edited.
    pub waiting: &'a [Change<'a>],
    pub held: &'a [Change<'a>],
    /// For a policy that is held, the pull request in which that was decided.
    pub held_by: &'a BTreeMap<&'a str, u64>,
    pub gated: &'a [HeldBump<'a>],
    pub merging: &'a Merging,
    pub context: Option<BodyContext<'a>>,
    /// One hidden line, which is never shortened.
    pub record: String,
    /// The record's, joined. They change when a tag moves, and stay through an outage.
    pub receipts: String,
}

impl BodyBlock<'_> {
    /// One without tables.
    pub fn of_notice(notice: Notice, record: String) -> Self {
        static NONE: BTreeSet<&str> = BTreeSet::new();
        static UNKNOWN: BTreeMap<&str, u64> = BTreeMap::new();
        Self {
            automation: None,
            held_by: &UNKNOWN,
            notice,
            offered: &[],
            unchecked: &NONE,
            waiting: &[],
            held: &[],
            gated: &[],
            merging: &Merging::Off,
            context: None,
            record,
            receipts: String::new(),
        }
    }

    /// What people see, in about `limit` bytes with the record.
    pub(super) fn text(&self, limit: usize) -> String {
        self.render(self.context, limit.saturating_sub(self.record.len() + RESERVE))
    }

    /// All that calls for a new text when it changes: not ages, line numbers or other evidence.
    pub(super) fn gist(&self) -> String {
        self.render(None, usize::MAX) + &self.receipts
    }

    fn render(&self, context: Option<BodyContext<'_>>, mut room: usize) -> String {
        let offered = bumps(self.offered);
        // Holds must not be crowded out, so they are laid out first, in up to half of the room.
        let mut for_holds = room / 2;
        room -= for_holds;
        let holds = self.holds(context, &mut for_holds);
        room += for_holds;
        let mut for_boxes = room / 4;
        room -= for_boxes;
        let boxes = decline_boxes(&offered, &mut for_boxes).filter(|_| self.notice == Notice::None);
        room += for_boxes;
        let mut sections = vec![self.introduction()];
        if !offered.is_empty() {
            let is_unchecked = |bump: &ImageBump<'_>| self.unchecked.contains(bump.policy);
            let evidence = context.and_then(|all| all.evidence);
            sections.extend(evidence.and_then(|all| root_warning(&offered, all, &mut room)));
            sections.push(tables::offers(&offered, is_unchecked, context, &mut room));
            sections.extend(offered.iter().any(is_unchecked).then(|| {
                "**Unchecked:** the registry did not answer when the platforms were to be compared. \
                 Each pass tries again."
                    .to_owned()
            }));
            sections.extend(self.reviews());
            sections.extend(evidence.and_then(|all| findings(&offered, all, &mut room)));
            sections.extend(folds(&offered, evidence, &mut room));
        }
        sections.extend(holds);
        if matches!(self.notice, Notice::None | Notice::Paused) {
            sections.extend(self.rules(context));
        }
        let tick = if self.notice == Notice::Discarded { 'x' } else { ' ' };
        sections.push(format!(
            "- [{tick}] {START_OVER} Start over: offer held versions again, and drop any commits added to the branch"
        ));
        sections.extend(boxes);
        sections.join("\n\n")
    }

    fn reviews(&self) -> Option<String> {
        let line = |change: &Change<'_>| {
            Some(format!(
                "- {}: {}",
                code(&change.policy?.image_as_written),
                sentence(change.review.as_ref()?)
            ))
        };
        let all: BTreeSet<_> = self.offered.iter().filter_map(line).collect();
        let more =
            (all.len() > MAX_REVIEWS).then(|| format!("- and {} more", all.len() - MAX_REVIEWS));
        let lines: Vec<_> = all.into_iter().take(MAX_REVIEWS).chain(more).collect();
        (!lines.is_empty()).then(|| format!("**Check before merging:**\n\n{}", lines.join("\n")))
    }

    fn holds(&self, context: Option<BodyContext<'_>>, room: &mut usize) -> Vec<String> {
        let mut sections = Vec::new();
        if !self.waiting.is_empty() {
            let heading = "**Waiting** until this pull request is merged or started over:";
            sections.extend([heading.to_owned(), tables::others(&bumps(self.waiting), room)]);
        }
        if !self.held.is_empty() {
            let heading = "**Held**, because they were declined or reverted. Tick \"Start over\" \
                           below to have them offered again:";
            let sign = context.and_then(|all| all.web).map_or('#', |web| web.pull_sign);
            let pull =
                |bump: &ImageBump<'_>| Some(format!("{sign}{}", self.held_by.get(bump.policy)?));
            sections.extend([heading.to_owned(), tables::held(&bumps(self.held), pull, room)]);
        }
        if !self.gated.is_empty() {
            sections.extend(["**Held** by a gate:".to_owned(), tables::gated(self.gated, room)]);
        }
        sections
    }

    /// What becomes of an open pull request.
    fn rules(&self, context: Option<BodyContext<'_>>) -> Vec<String> {
        let mut rules = Vec::new();
        if let Some(reasons) = context.map(|all| all.left_alone).filter(|all| !all.is_empty()) {
            rules.push(format!("Other values stay as they are:\n\n{}", left_alone(reasons)));
        }
        let options = self.automation.map(|automation| &automation.options);
        if let Some(options) = options.filter(|options| !options.window_lines().is_empty()) {
            let lines = options.window_lines().iter().take(MAX_WINDOW_LINES);
            let lines: Vec<_> = lines.map(|line| code(&line.to_string())).collect();
            rules.push(format!(
                "**Window:** newer versions are held outside {}, in {}.",
                lines.join(" and "),
                code(&options.time_zone.unwrap_or_default().to_string()),
            ));
        }
        let needs_checks =
            options.is_some_and(|options| options.auto_merge_without_checks != Some(true));
        rules.extend(match self.merging {
            Merging::Off => None,
            Merging::Barred(reason) => Some(format!("**No auto-merge:** {}.", sentence(reason))),
            Merging::Wanted => Some(format!(
                "**Auto-merge:** every update qualifies, so imagebump merges this once its checks have passed. {} To stop that, mark it as a draft.",
                match needs_checks {
                    true => "If it has none, it waits for a person.",
                    false => "If it has none, it is merged after a minute.",
                }
            )),
        });
        rules.push(
            "Closing this pull request declines these versions. Newer ones get a new pull request."
                .to_owned(),
        );
        rules
    }

    fn introduction(&self) -> String {
        let source = match self.automation.filter(|automation| automation.location.is_some()) {
            Some(automation) => format!("for the automation {}", code(&automation.title)),
            None => "for this repository".to_owned(),
        };
        match self.notice {
            Notice::None if self.automation.is_some_and(Automation::is_implicit) => format!(
                "imagebump found these updates {source}. It has no ImageUpdateAutomation to narrow \
                 them, so this pull request covers every value that has a policy."
            ),
            Notice::None => format!("imagebump found these updates {source}."),
            Notice::Paused => format!(
                "**Paused:** this branch was edited by hand, so imagebump no longer pushes to it. \
                 These are the updates {source}."
            ),
            Notice::Withdrawn | Notice::Discarded => format!(
                "imagebump closed this pull request, because no updates are left {source}: the base \
                 branch has them, {}or the policies no longer choose them. Nothing was declined.",
                if self.gated.is_empty() { "" } else { "a gate holds them, " }
            ),
            Notice::Declined => format!(
                "imagebump closed this pull request, because the updates {source} that it still had were declined."
            ),
            Notice::Moved => format!(
                "imagebump closed this pull request, because by the setting `split` its updates \
                 {source} belong in another now. Nothing was declined."
            ),
            Notice::Orphaned => {
                "imagebump closed this pull request, because its automation was deleted, \
                 or has another base branch, namespace, name or path now. Nothing was declined."
                    .to_owned()
            }
        }
    }
}

/// A box for each policy, as far as they fit. One update alone is declined by closing.
fn decline_boxes(offered: &[ImageBump<'_>], room: &mut usize) -> Option<String> {
    let by_policy = BTreeMap::from_iter(offered.iter().map(|bump| (bump.policy, bump)));
    let line = |(policy, bump): (&&str, &&ImageBump<'_>)| {
        let tag = bump.new.tag.map(|tag| format!(" {}", code(tag))).unwrap_or_default();
        let files = bump.changes.first().map(|change| code(&change.target.location.file));
        let more = if bump.changes.len() > 1 { " and elsewhere" } else { "" };
        format!(
            "- [ ] {DECLINE}{} --> {}{tag} in {}{more}\n",
            hash(policy),
            tables::image(bump),
            files.unwrap_or_default()
        )
    };
    let fits = |line: &String| room.checked_sub(line.len()).map(|left| *room = left).is_some();
    let lines = Vec::from_iter(by_policy.iter().map(line).take_while(fits));
    let more = match by_policy.len() - lines.len() {
        0 => String::new(),
        more => format!("- …and {more} more that do not fit here.\n"),
    };
    (by_policy.len() > 1).then(|| {
        fold(
            "Decline single updates",
            format!("Tick an update to take it out. The others go on.\n\n{}{more}", lines.concat())
                .trim_end(),
        )
    })
}

/// A list of as many reasons as fit.
fn left_alone(reasons: &BTreeSet<String>) -> String {
    let mut size = 0;
    let fits = |line: &String| {
        size += line.len();
        size <= MAX_LEFT_ALONE
    };
    let lines = reasons.iter().map(|reason| format!("- {}", sentence(reason)));
    let mut lines: Vec<_> = lines.take_while(fits).collect();
    let more = reasons.len() - lines.len();
    lines.extend((more > 0).then(|| format!("- and {more} more, which `imagebump plan` lists")));
    lines.join("\n")
}
