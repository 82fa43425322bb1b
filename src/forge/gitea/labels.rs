//! Labels, reviewers and assignees on Gitea.

use reqwest::Method;
use serde_json::{Value, json};

use super::GiteaRepo;
use super::errors::lacks_scope;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::json::{each, text};
use crate::forge::labels::{Added, includes};

pub async fn add(repo: &GiteaRepo, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
    let pull = format!("pulls/{number}");
    let review =
        |body| repo.request(Method::POST, &format!("{pull}/requested_reviewers")).json(&body);
    let request = match item {
        LabelOrPerson::Label(name) => {
            let route = format!("issues/{number}/labels");
            repo.request(Method::POST, &route).json(&json!({ "labels": [name] }))
        }
        LabelOrPerson::Reviewer(name) => review(json!({ "reviewers": [name] })),
        LabelOrPerson::Team(name) => review(json!({ "team_reviewers": [name] })),
        // The list replaces the one that is there.
        LabelOrPerson::Assignee(name) => {
            let (current, new) = (repo.pull(number).await?, json!(name));
            let all: Vec<_> = each(&current["assignees"], "login").chain([&new]).collect();
            repo.request(Method::PATCH, &pull).json(&json!({ "assignees": all }))
        }
    };
    let reply = repo.api.fetch::<Value>(&format!("add {item}"), request).await;
    let is_listed = reply.map(|labels| match item {
        LabelOrPerson::Label(name) => includes(each(&labels, "name").map(text), name),
        _ => true,
    });
    match is_listed {
        Err(error) if lacks_scope(&error) => Ok(Added::Forbidden(error.problem)),
        is_listed => Added::from_reply(item, is_listed),
    }
}
