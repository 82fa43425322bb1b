//! GitHub's issues.

use serde_json::{Value, json};

use super::Call;
use crate::support::forge::stand_in::paging::Page;
use crate::support::forge::wire::Reply;

impl Call<'_> {
    pub(super) fn list_issues(&self) -> Reply {
        let all = self.site.issues_of(self.request.query().get("creator"));
        let page = Page::requested(self.site, self.request, 30, all.len());
        page.reply(all.iter().map(|(author, issue)| self.shapes.plain_issue(*author, issue)))
    }

    pub(super) fn open_issue(&mut self, fields: &Value) -> Reply {
        let number =
            self.site.open_issue(self.account, fields["body"].as_str().unwrap_or_default());
        self.edit_issue(201, &number.to_string(), &json!({}))
    }

    pub(super) fn edit_issue(&mut self, status: u16, number: &str, fields: &Value) -> Reply {
        let Some((author, issue)) = self.site.issue(number) else {
            return super::error(404, "Not Found");
        };
        issue.body = fields["body"].as_str().unwrap_or(&issue.body).to_owned();
        issue.is_open = fields["state"].as_str().map_or(issue.is_open, |state| state == "open");
        Reply::json(status, &self.shapes.plain_issue(*author, issue))
    }
}
