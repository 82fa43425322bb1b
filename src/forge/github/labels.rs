//! Labels, reviewers and assignees on GitHub.

use http::Method;
use serde_json::{Value, json};

use super::{GitHub, send};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::labels::{Added, has};
use crate::forge::reply::TOO_EARLY;

impl GitHub {
    pub(super) async fn add(&self, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
        let [_, name] = item.parts();
        let (collection, route, key) = match item {
            LabelOrPerson::Label(_) => ("issues", "labels", "labels"),
            LabelOrPerson::Assignee(_) => ("issues", "assignees", "assignees"),
            LabelOrPerson::Reviewer(_) => ("pulls", "requested_reviewers", "reviewers"),
            LabelOrPerson::Team(_) => ("pulls", "requested_reviewers", "team_reviewers"),
        };
        let shows = |json: &Value| match item {
            LabelOrPerson::Label(_) => has(json, "name", name),
            LabelOrPerson::Assignee(_) => has(&json["assignees"], "login", name),
            LabelOrPerson::Reviewer(_) => has(&json["requested_reviewers"], "login", name),
            // A team may hand the review on to its members at once.
            LabelOrPerson::Team(_) => true,
        };
        let path = format!("/repos/{}/{collection}/{number}/{route}", self.project);
        let body = Some(json!({ key: [name] }));
        let reply = send(&self.api, &self.rest, Method::POST, &path, body).await?;
        match item.verdict(&self.api, &reply, shows)? {
            Added::No(cause) if cause.contains(TOO_EARLY) => {
                Err(Problem::new(cause, "run again; GitHub had not yet taken in the pull request"))
            }
            verdict => Ok(verdict),
        }
    }
}
