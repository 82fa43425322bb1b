//! Labels, reviewers and assignees on GitLab.

use gitlab::api::projects::merge_requests::EditMergeRequest;
use gitlab::api::users::Users;
use serde_json::Value;

use super::client::fetch;
use super::{GitLabRepo, User};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::json::{each, items, text};
use crate::forge::labels::{Added, includes};

pub async fn add(repo: &GitLabRepo, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
    let refuse = |why: &str| Ok(Added::No(format!("cannot add {item}: {why}")));
    let mut edit = EditMergeRequest::builder();
    edit.project(repo.project).merge_request(number);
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
        let Some(ids) = ids_with(repo, number, list, name).await? else {
            return refuse("GitLab has no such user");
        };
        match item {
            LabelOrPerson::Reviewer(_) => edit.reviewers(ids.into_iter()),
            _ => edit.assignees(ids.into_iter()),
        };
    }
    let reply = fetch::<Value>(&repo.api, &format!("add {item}"), edit.build()).await;
    let is_listed = reply.map(|request| {
        items(&request[list]).any(|label| label == name)
            || includes(each(&request[list], "username").map(text), name)
    });
    Added::from_reply(item, is_listed)
}

/// The ids in one of a merge request's lists and that of one more user, since an edit replaces
/// the list. `None` if there is no such user.
async fn ids_with(
    repo: &GitLabRepo,
    number: u64,
    list: &str,
    name: &str,
) -> Result<Option<Vec<u64>>, Problem> {
    let search = Users::builder().username(name).build();
    let users: Vec<User> = fetch(&repo.api, "find a user", search).await?;
    let user = users.iter().find(|user| user.username.eq_ignore_ascii_case(name));
    let Some(id) = user.and_then(|user| u64::try_from(user.id).ok()) else { return Ok(None) };
    let current: Value = repo.merge_request(number).await?;
    Ok(Some(each(&current[list], "id").filter_map(Value::as_u64).chain([id]).collect()))
}
