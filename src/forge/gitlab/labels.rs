//! Labels, reviewers and assignees on GitLab.

use gitlab::api::projects::merge_requests::EditMergeRequest;
use gitlab::api::users::Users;
use serde_json::Value;

use super::{GitLab, User, unbuildable};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::labels::{Added, each, has};

impl GitLab {
    pub(super) async fn add(&self, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
        let refuse = |why: &str| Ok(Added::No(format!("cannot add {item}: {why}")));
        let mut edit = EditMergeRequest::builder();
        edit.project(self.project).merge_request(number);
        let list = match item {
            LabelOrPerson::Team(_) => return refuse("GitLab has no teams as reviewers"),
            LabelOrPerson::Label(name) if name.contains(',') => {
                return refuse("GitLab allows no comma in a label");
            }
            LabelOrPerson::Label(_) => "labels",
            LabelOrPerson::Reviewer(_) => "reviewers",
            LabelOrPerson::Assignee(_) => "assignees",
        };
        let [_, name] = item.parts();
        if let LabelOrPerson::Label(_) = item {
            edit.add_label(name);
        } else {
            let Some(ids) = self.ids_with(number, list, name).await? else {
                return refuse("GitLab has no such user");
            };
            match item {
                LabelOrPerson::Reviewer(_) => edit.reviewers(ids.into_iter()),
                _ => edit.assignees(ids.into_iter()),
            };
        }
        let reply = self.send(&edit.build().map_err(unbuildable)?, None).await?;
        item.verdict(&self.api, &reply, |json| {
            let mut labels = json[list].as_array().into_iter().flatten();
            labels.any(|label| label == name) || has(&json[list], "username", name)
        })
    }

    /// The ids in one of a merge request's lists and that of one more user, since an edit replaces
    /// the list. `None` if there is no such user.
    async fn ids_with(
        &self,
        number: u64,
        list: &str,
        name: &str,
    ) -> Result<Option<Vec<u64>>, Problem> {
        let search = Users::builder().username(name).build().map_err(unbuildable)?;
        let users: Vec<User> = self.api.read("find a user", &self.send(&search, None).await?)?;
        let user = users.iter().find(|user| user.username.eq_ignore_ascii_case(name));
        let Some(id) = user.and_then(|user| u64::try_from(user.id).ok()) else { return Ok(None) };
        let now = self.merge_request(number).await?;
        Ok(Some(each(&now[list], "id").filter_map(Value::as_u64).chain([id]).collect()))
    }
}
