//! Auto-merge: when it is wanted, and asking the forge for it.
//!
//! The record says that it may be on before it is asked for, and it is turned off before any push.
//! So wherever a pass dies, no commit of the bot's is merged that was not judged. A person's can be,
//! until the next pass: Gitea and GitHub bind auto-merge to the pull request, not to a commit.

use std::time::Duration;

use super::execute::{Failure, Writer, amended, forge_failure};
use super::offer::Offer;
use super::record::{Record, hash};
use crate::config::Options;
use crate::diagnostic::{Code, Problem};
use crate::evidence::bumps;
use crate::forge::{Armed, Forge, Prospect, Revision};
use crate::render::Merging;
use crate::report::AutoMerge;
use crate::text::fingerprint;

/// Before each look at a pull request that the forge is still taking in, in milliseconds.
const PAUSES: [u64; 5] = [0, 250, 750, 2_000, 4_000];
const SETTLING: &str = "the forge does not count the pull request as mergeable yet";

/// In a record: auto-merge may be on, or is yet to be asked for.
pub fn intent() -> String {
    hash("")
}

/// In a record: the forge has answered for this commit. What a person does after that stands.
fn answer(commit: &str, is_on: bool) -> String {
    fingerprint([if is_on { "on" } else { "refused" }, commit], 8)
}

/// What a record says of the branch's tip, if the forge has answered for it.
pub fn answered(noted: &str, tip: &str) -> Option<AutoMerge> {
    match noted {
        _ if noted == answer(tip, true) => Some(AutoMerge::on()),
        _ if noted == answer(tip, false) => Some(AutoMerge::refused("the forge refused it")),
        _ => None,
    }
}

/// `stands` says that it was wanted for the branch as it is.
pub fn wish(options: &Options, offer: &Offer<'_>, stands: bool) -> Merging {
    if !options.auto_merges() {
        return Merging::Off;
    }
    let (kinds, all) = (options.merged_kinds(), bumps(&offer.changes));
    match all.iter().map(|bump| bump.kind).filter(|kind| !kinds.contains(kind)).max() {
        Some(kind) => Merging::Barred(format!("`autoMerge` does not list `{kind}`")),
        None if !offer.unchecked.is_empty() => Merging::Barred("an update is unchecked".to_owned()),
        None if offer.repeats() => {
            Merging::Barred("a version was merged before, and may have been rolled back".to_owned())
        }
        None if offer.carries && !stands => {
            Merging::Barred("an update is kept through a failed lookup".to_owned())
        }
        None => Merging::Wanted,
    }
}

impl Writer<'_> {
    /// The record forgets the forge's answer first. If it outlived the pass, it would look as if a
    /// person had turned auto-merge off.
    pub(super) async fn disarm(&self, forge: &dyn Forge, number: u64) -> Result<(), Failure> {
        let forget =
            |record: &mut Record| record.auto_merge = record.auto_merge.take().map(|_| intent());
        let body = self.pull.as_ref().and_then(|pull| amended(&pull.body, forget));
        let forgotten = match body {
            Some(body) => {
                forge.revise(number, &Revision { title: None, body, close: false }).await.map(drop)
            }
            None => Ok(()),
        };
        // A text that cannot be written is no reason to leave it on.
        forge.disarm(number).await.and(forgotten).map_err(forge_failure)?;
        tracing::info!(branch = self.branch, "turned off auto-merge");
        Ok(())
    }

    /// If it is too early, nothing is written and the next pass asks again.
    pub(super) async fn arm(
        &mut self,
        forge: &dyn Forge,
        without_checks: bool,
    ) -> Result<(), Failure> {
        let (Some(pull), Some(commit)) = (&self.pull, self.tip.clone()) else { return Ok(()) };
        let mut state = AutoMerge::waiting(SETTLING);
        for pause in PAUSES {
            if pause > 0 {
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
            let prospect = forge.prospect(pull.number, &commit).await.map_err(forge_failure)?;
            let obstacle = match prospect {
                Prospect::Settling => continue,
                Prospect::Draft => Some("the pull request is a draft"),
                Prospect::Conflicted => Some("the pull request has a conflict or needs a rebase"),
                Prospect::Unenforced => Some("its checks have not passed"),
                Prospect::NoChecks if !without_checks => {
                    Some("the commit has no checks, and `autoMergeWithoutChecks` is not set")
                }
                Prospect::NoChecks | Prospect::Guarded => None,
            };
            state = match obstacle {
                Some(reason) => AutoMerge::waiting(reason),
                None => match forge.arm(pull.number, &commit).await.map_err(forge_failure)? {
                    Armed::Later => continue,
                    Armed::Yes => AutoMerge::on(),
                    Armed::No(cause) => {
                        let remedy = "allow auto-merge in the repository, require a check on the \
                                      base branch and let the bot merge; then tick \"Start over\"";
                        let warning = Problem::new(&cause, remedy).general(Code::RefusedSetting);
                        self.warnings.push(warning);
                        AutoMerge::refused(&cause)
                    }
                },
            };
            break;
        }
        tracing::info!(url = pull.url, ?state, "auto-merge");
        let noted = state.is_settled().then(|| answer(&commit, state == AutoMerge::on()));
        self.auto_merge = Some(state);
        match noted {
            Some(noted) => self.note(forge, |record| record.auto_merge = Some(noted)).await,
            None => Ok(()),
        }
    }
}
