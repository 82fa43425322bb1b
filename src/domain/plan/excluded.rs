//! Candidates that give way to the next highest before any gate sees them: ignored and stray tags.

use jiff::SignedDuration;

use crate::domain::catalog::ResolvedPolicy;
use crate::domain::gates::{Blocked, Facts, FailedLookup, HoldCost, HoldKind};
use crate::domain::settings::UpdateRule;
use crate::domain::types::diagnostic::Code;

const IGNORED: HoldKind = HoldKind::passing("rules", HoldCost::Free);
pub const STRAY: HoldKind = HoldKind::passing("stray", HoldCost::Free);

/// A major that was built so long before the current image is a leftover of another scheme.
const STRAY_AGE: SignedDuration = SignedDuration::from_hours(365 * 24);

pub fn check_ignored(rule: Option<&UpdateRule>, tag: &str) -> Result<(), Blocked> {
    match rule.filter(|rule| rule.ignore.as_ref().is_some_and(|ignored| ignored.includes(tag))) {
        Some(rule) => Err(IGNORED.because(format!("`rules` ignores {tag}{}", rule.terms())).into()),
        None => Ok(()),
    }
}

/// For a major update from `current` to `tag`. A time that is unknown makes no stray.
pub fn check_stray(
    resolved: &ResolvedPolicy,
    (current, tag): (&str, &str),
    facts: &Facts,
) -> Result<(), Blocked> {
    let built = |tag: &str| {
        let answer = facts.built(&resolved.image, tag)?.as_ref();
        answer.map(|built| built.time()).map_err(|problem| {
            let subject = format!("cannot look up `{}:{tag}`", resolved.image_as_written);
            let error = problem.clone().about(subject).at(Code::Registry, &resolved.location);
            Blocked::Failed(FailedLookup::Gate, error)
        })
    };
    match Blocked::all([current, tag].map(built))?[..] {
        [Some(ours), Some(theirs)] if ours.duration_since(theirs) > STRAY_AGE => {
            let reason = format!("{tag} is a stray tag: it was built over a year before {current}");
            Err(STRAY.because(reason).into())
        }
        _ => Ok(()),
    }
}
