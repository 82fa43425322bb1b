//! The routes that add labels, assignees and reviewers.

use serde_json::{Value, json};

use super::{Call, error};
use crate::support::forge::stand_in::Account;
use crate::support::forge::wire::Reply;

/// The organization's only team.
const TEAM: &str = "Owners";
/// The only label that exists from the start.
const LABEL: &str = "bug";

fn names(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

impl Call<'_> {
    /// The permissions of the request's token, if the App minted it.
    fn permissions(&self) -> Option<&Value> {
        Some(&self.site.app.token(self.request.authorization("bearer")?)?.permissions)
    }

    /// A label that does not exist is made, if the token may write issues.
    pub(super) fn label(&mut self, number: u64, fields: &Value) -> Reply {
        if self.permissions().is_some_and(|granted| granted["issues"] != "write")
            && names(&fields["labels"]).any(|label| label != LABEL)
        {
            return error(403, "You do not have permission to create labels on this repository.");
        }
        let pull = self.site.repository.pull_mut(number);
        pull.attached.labels.extend(names(&fields["labels"]));
        Reply::json(200, &self.shapes.labels(pull))
    }

    /// An account without access is left out in silence.
    pub(super) fn assign(&mut self, number: u64, fields: &Value) -> Reply {
        let pull = self.site.repository.pull_mut(number);
        let known = names(&fields["assignees"]).filter(|login| Account::named(login).is_some());
        pull.attached.assignees.extend(known);
        Reply::json(201, &self.shapes.issue(pull))
    }

    pub(super) fn request_reviews(&mut self, number: u64, fields: &Value) -> Reply {
        let sees_teams = !self.account.is_app()
            || self.permissions().is_some_and(|granted| granted["members"].is_string());
        let pull = self.site.repository.pull_mut(number);
        let (users, teams) = (&fields["reviewers"], &fields["team_reviewers"]);
        if names(users).any(|login| login == pull.author.login) {
            return error(422, "Review cannot be requested from pull request author.");
        }
        let is_stranger = |login: String| Account::named(&login).is_none();
        if names(users).any(is_stranger) || names(teams).any(|team| team != TEAM) {
            return error(422, "Reviews may only be requested from collaborators.");
        }
        if !sees_teams && names(teams).next().is_some() {
            let errors =
                ["Could not resolve to a node with the global id of 'T_kwDOAAAAZM4AAAAB'."];
            return Reply::json(422, &json!({"message": "Validation Failed", "errors": errors}));
        }
        pull.attached.reviewers.extend(names(users));
        pull.attached.teams.extend(names(teams));
        Reply::json(201, &self.shapes.pull(pull))
    }
}
