//! Which labels, reviewers and assignees a pull request should have.
//!
//! Each is added once in a pull request's life. The record lists those that are done, so a pass that
//! dies is finished by the next, and what a person removes stays away.

use crate::domain::settings::{Names, Options};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::LabelOrPerson;
use crate::domain::types::text::fingerprint;

pub fn wanted(options: &Options) -> Vec<LabelOrPerson> {
    fn each(names: Option<&Names>) -> impl Iterator<Item = &str> {
        names.into_iter().flat_map(|names| &names.0).map(String::as_str)
    }
    let account = |name: &str| name.trim_start_matches('@').to_owned();
    let reviewer = |name: &str| match name.rsplit_once('/') {
        Some((_, team)) => LabelOrPerson::Team(team.to_owned()),
        None => LabelOrPerson::Reviewer(account(name)),
    };
    let labels = each(options.labels.as_ref()).map(|name| LabelOrPerson::Label(name.to_owned()));
    let assignees =
        each(options.assignees.as_ref()).map(|name| LabelOrPerson::Assignee(account(name)));
    labels.chain(each(options.reviewers.as_ref()).map(reviewer)).chain(assignees).collect()
}

/// What the record holds for one that is done.
pub fn receipt(item: &LabelOrPerson) -> String {
    fingerprint(item.parts(), 8)
}

/// What to try if the forge refuses an item: a reviewer that is no user may be a team.
pub fn second_choice(item: &LabelOrPerson) -> Option<LabelOrPerson> {
    let LabelOrPerson::Reviewer(name) = item else { return None };
    Some(LabelOrPerson::Team(name.clone()))
}

/// The warning for an item that the forge refused.
pub fn refusal(cause: String) -> Diagnostic {
    let remedy = "correct the name in the repository's settings, or create it and give it access \
                  to the repository; it is tried again on the next pull request";
    Problem::new(cause, remedy).general(Code::RefusedSetting)
}
