//! GitLab's objects as JSON.

use serde_json::{Value, json};

use super::PATH;
use crate::support::forge::State;
use crate::support::forge::stand_in::pull::PullRecord;
use crate::support::forge::stand_in::{Account, FORK_ID, LONG_AGO, REPOSITORY_ID, extended};

pub fn state(pull: &PullRecord) -> &'static str {
    match pull.state {
        State::Open => "opened",
        State::Closed => "closed",
        State::Merged => "merged",
    }
}

pub fn source_project(pull: &PullRecord) -> u64 {
    if pull.from_fork { FORK_ID } else { REPOSITORY_ID }
}

pub fn profile(origin: &str, account: Account) -> Value {
    let email = format!("{}@example.com", account.login);
    let details =
        json!({"email": email, "commit_email": email, "bot": false, "created_at": LONG_AGO});
    extended(user(origin, account), details)
}

pub fn project(origin: &str) -> Value {
    let (group, name) = PATH.rsplit_once('/').expect("a project in a group");
    json!({
        "id": REPOSITORY_ID,
        "name": name,
        "path": name,
        "path_with_namespace": PATH,
        "namespace": {"id": 100, "kind": "group", "full_path": group},
        "default_branch": "main",
        "visibility": "private",
        "archived": false,
        "merge_requests_enabled": true,
        "merge_requests_access_level": "enabled",
        "permissions": {"project_access": {"access_level": 30}, "group_access": null},
        "web_url": format!("{origin}/{PATH}"),
        "http_url_to_repo": format!("{origin}/{PATH}.git"),
        "created_at": LONG_AGO,
    })
}

pub fn merge_request(origin: &str, pull: &PullRecord) -> Value {
    let iid = pull.number;
    json!({
        "id": pull.id(),
        "iid": iid,
        "project_id": REPOSITORY_ID,
        "state": state(pull),
        "title": pull.title,
        "description": (!pull.body.is_empty()).then_some(&pull.body),
        "author": user(origin, pull.author),
        "source_branch": pull.head,
        "target_branch": pull.base,
        "source_project_id": source_project(pull),
        "target_project_id": REPOSITORY_ID,
        "sha": pull.head_commit,
        "merge_commit_sha": pull.merge_commit,
        "created_at": pull.created_at(),
        "updated_at": pull.updated_at(),
        "closed_at": pull.finished_at().filter(|_| pull.state == State::Closed),
        "merged_at": pull.merged_at(),
        "draft": pull.title.starts_with("Draft:"),
        "detailed_merge_status": if pull.state == State::Open { "unchecked" } else { "not_open" },
        "merge_when_pipeline_succeeds": pull.is_armed || pull.is_queued,
        "labels": pull.attached.labels,
        "assignees": users(origin, &pull.attached.assignees),
        "reviewers": users(origin, &pull.attached.reviewers),
        "web_url": format!("{origin}/{PATH}/-/merge_requests/{iid}"),
    })
}

pub fn users<'a>(origin: &str, logins: impl IntoIterator<Item = &'a String>) -> Value {
    let accounts = logins.into_iter().filter_map(|login| Account::named(login));
    accounts.map(|account| user(origin, account)).collect()
}

fn user(origin: &str, account: Account) -> Value {
    json!({
        "id": account.id,
        "username": account.login,
        "name": account.login,
        "state": "active",
        "avatar_url": null,
        "web_url": format!("{origin}/{}", account.login),
    })
}
