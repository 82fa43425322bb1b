//! Labels, reviewers and assignees on GitHub.

use octocrab::Octocrab;
use serde_json::{Value, json};

use super::client::call;
use super::errors::lacks_node;
use super::{GitHubRepo, owner_and_name};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::errors::ApiError;
use crate::forge::json::{each, text};
use crate::forge::labels::{Added, includes};

const FOR_TEAMS: &str = "give the App or token the organization's permission Members: read \
    (`read:org` for a classic token), which a workflow's token cannot have; it is tried again on \
    the next pull request";
const FOR_LABELS: &str = "create the label, or give the App or token the permission Issues: write \
    (`issues: write` in a workflow); it is tried again on the next pull request";

pub async fn add(repo: &GitHubRepo, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
    let handler = |github| request(github, &repo.project, number, item);
    let is_listed = call(&repo.api, &format!("add {item}"), handler).await;
    match (is_listed, item) {
        (Err(error), LabelOrPerson::Team(_))
            if error.reply_is(lacks_node) || is_inaccessible(&error) =>
        {
            Ok(Added::Forbidden(error.with_remedy(FOR_TEAMS).problem))
        }
        (Err(error), LabelOrPerson::Label(_))
            if error.says("permission to create labels") || is_inaccessible(&error) =>
        {
            Ok(Added::Forbidden(error.with_remedy(FOR_LABELS).problem))
        }
        (Err(error), _) if error.reply_is(lacks_node) => {
            Err(error.with_remedy("run again; GitHub had not yet taken in the pull request").into())
        }
        (is_listed, _) => Added::from_reply(item, is_listed),
    }
}

fn is_inaccessible(error: &ApiError) -> bool {
    error.has_status(403) && error.says("not accessible by")
}

/// Asks for the item, and says whether the reply shows it.
async fn request(
    github: Octocrab,
    project: &str,
    number: u64,
    item: &LabelOrPerson,
) -> octocrab::Result<bool> {
    let (owner, name) = owner_and_name(project);
    let issues = github.issues(owner, name);
    // octocrab's `request_reviews` reads the reply as a review, which lacks the reviewers.
    let reviewers = format!("/repos/{project}/pulls/{number}/requested_reviewers");
    Ok(match item {
        LabelOrPerson::Label(label) => {
            let labels = issues.add_labels(number, std::slice::from_ref(label)).await?;
            includes(labels.iter().map(|label| &label.name), label)
        }
        LabelOrPerson::Assignee(login) => {
            // octocrab's `Issue` refuses some valid replies, and the write would count as failed.
            let route = format!("/repos/{project}/issues/{number}/assignees");
            let issue: Value = github.post(route, Some(&json!({ "assignees": [login] }))).await?;
            includes(each(&issue["assignees"], "login").map(text), login)
        }
        LabelOrPerson::Reviewer(login) => {
            let pull: Value =
                github.post(reviewers, Some(&json!({ "reviewers": [login] }))).await?;
            includes(each(&pull["requested_reviewers"], "login").map(text), login)
        }
        // A team may hand the review on to its members at once.
        LabelOrPerson::Team(team) => {
            github.post::<_, Value>(reviewers, Some(&json!({ "team_reviewers": [team] }))).await?;
            true
        }
    })
}
