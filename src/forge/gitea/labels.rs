//! Labels, reviewers and assignees on Gitea.

use reqwest::Method;
use serde_json::json;

use super::Gitea;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::labels::{Added, each, has};

impl Gitea {
    pub(super) async fn add(&self, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
        let pull = format!("pulls/{number}");
        let review =
            |body| self.request(Method::POST, &format!("{pull}/requested_reviewers")).json(&body);
        let request = match item {
            LabelOrPerson::Label(name) => {
                let route = format!("issues/{number}/labels");
                self.request(Method::POST, &route).json(&json!({ "labels": [name] }))
            }
            LabelOrPerson::Reviewer(name) => review(json!({ "reviewers": [name] })),
            LabelOrPerson::Team(name) => review(json!({ "team_reviewers": [name] })),
            // The list replaces the one that is there.
            LabelOrPerson::Assignee(name) => {
                let (now, new) = (self.pull(number).await?, json!(name));
                let all: Vec<_> = each(&now["assignees"], "login").chain([&new]).collect();
                self.request(Method::PATCH, &pull).json(&json!({ "assignees": all }))
            }
        };
        item.verdict(&self.api, &self.api.send(request).await?, |json| match item {
            LabelOrPerson::Label(name) => has(json, "name", name),
            _ => true,
        })
    }
}
