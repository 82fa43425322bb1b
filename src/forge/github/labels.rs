//! Labels, reviewers and assignees on GitHub.

use octocrab::Octocrab;
use serde_json::{Value, json};

use super::client::call;
use super::errors::is_not_visible_yet;
use super::{GitHubRepo, owner_and_name};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::json::{each, text};
use crate::forge::labels::{Added, includes};

pub async fn add(repo: &GitHubRepo, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
    let handler = |github| request(github, &repo.project, number, item);
    match call(&repo.api, &format!("add {item}"), handler).await {
        Err(error) if error.reply_is(is_not_visible_yet) => {
            Err(error.with_remedy("run again; GitHub had not yet taken in the pull request").into())
        }
        is_listed => Added::from_reply(item, is_listed),
    }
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
