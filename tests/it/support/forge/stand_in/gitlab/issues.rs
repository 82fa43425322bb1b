//! GitLab's issues.

use serde_json::{Value, json};

use super::{Account, Call, Page, shapes, split_quick_actions};
use crate::support::forge::Issue;
use crate::support::forge::wire::Reply;

fn shape(origin: &str, (author, issue): &(Account, Issue)) -> Value {
    json!({
        "id": 70_000 + issue.number, "iid": issue.number, "title": "Issue", "description": issue.body,
        "state": if issue.is_open { "opened" } else { "closed" }, "author": shapes::profile(origin, *author),
    })
}

impl Call<'_> {
    pub(super) fn list_issues(&self) -> Reply {
        let all = self.site.issues_of(self.parameters.get("author_username"));
        let page = Page::requested(self.site, self.request, 20, all.len());
        page.reply(all.iter().map(|issue| shape(&self.site.origin, issue)))
    }

    pub(super) fn open_issue(&mut self) -> Reply {
        let number = self.site.open_issue(self.account, "");
        self.edit_issue(201, &number.to_string())
    }

    pub(super) fn edit_issue(&mut self, status: u16, iid: &str) -> Reply {
        let origin = self.site.origin.clone();
        let Some(found) = self.site.issue(iid) else { return super::error(404, "404 Not found") };
        if let Some((text, actions)) =
            self.parameters.get("description").map(|text| split_quick_actions(text))
        {
            assert!(actions.is_empty(), "{actions:?}");
            found.1.body = text;
        }
        found.1.is_open =
            self.parameters.get("state_event").map_or(found.1.is_open, |event| event == "reopen");
        Reply::json(status, &shape(&origin, found))
    }
}
