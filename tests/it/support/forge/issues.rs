//! Issues, as the person sees and changes them.

use serde_json::{Value, json};

use super::Forge;

#[derive(Clone, Debug)]
pub struct Issue {
    pub number: u64,
    pub is_open: bool,
    pub body: String,
}

impl Forge {
    /// The oldest comes first.
    pub fn issues(&self) -> Vec<Issue> {
        if let Some(stand_in) = self.backend.stand_in() {
            return stand_in.issues();
        }
        let read = |own: &Value| Issue {
            number: own["number"].as_u64().unwrap(),
            is_open: own["state"] == "open",
            body: own["body"].as_str().unwrap().to_owned(),
        };
        let all = self.as_person("GET", "issues?state=all&type=issues", Value::Null);
        let mut all = Vec::from_iter(all.as_array().unwrap().iter().map(read));
        all.sort_by_key(|issue| issue.number);
        all
    }

    pub fn open_issue(&self, body: &str) {
        match self.backend.stand_in() {
            Some(stand_in) => stand_in.open_issue(body),
            None => drop(self.as_person("POST", "issues", json!({"title": "Mine", "body": body}))),
        }
    }

    pub fn edit_issue(&self, issue: &Issue) {
        let fields =
            json!({"body": issue.body, "state": if issue.is_open { "open" } else { "closed" }});
        match self.backend.stand_in() {
            Some(stand_in) => stand_in.edit_issue(issue),
            None => drop(self.as_person("PATCH", &format!("issues/{}", issue.number), fields)),
        }
    }
}
