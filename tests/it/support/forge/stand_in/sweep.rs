//! What a sweep asks of either forge, and a fleet to sweep: `acme/idle-0` and on, which all have the
//! sibling's content and never a pull request.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::{Value, json};

use super::{LONG_AGO, REPOSITORY_ID, Site, listing};
use crate::support::forge::wire::{Reply, Request};
use crate::support::forge::{Git, Issue};

pub const IDLE: usize = 10;

pub fn is_idle(path: &str) -> bool {
    path.strip_prefix("acme/idle-")
        .and_then(|number| number.parse().ok())
        .is_some_and(|number: usize| number < IDLE)
}

/// A made-up time for a change with this number.
fn time(change: u64) -> Timestamp {
    Timestamp::from_second(1_735_689_600 + 600 * change as i64).expect("a time")
}

/// Each issue with the time at which it was first seen as it is now.
fn issues(site: &mut Site) -> Vec<(Issue, Timestamp)> {
    let mut all = Vec::new();
    for (_, issue) in &site.issues {
        let last = site.issue_history.iter().rposition(|known| known.number == issue.number);
        let at =
            last.filter(|at| site.issue_history[*at].body == issue.body).unwrap_or_else(|| {
                site.issue_history.push(issue.clone());
                site.issue_history.len() - 1
            });
        all.push((issue.clone(), time(at as u64)));
    }
    all
}

pub(super) fn graphql(site: &mut Site, own_path: &str, query: &str) -> Option<Reply> {
    static FIELDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"(?m)^(\w+): repository\(owner: "(.*?)", name: "(.*?)"\) \{ \.\.\.state(.*)$"#,
            r#"(\w+): ref\(qualifiedName: "(.*?)"\)"#,
            r"issue\(number: (\d+)\)",
        ]
        .map(|pattern| Regex::new(pattern).expect("a regex"))
    });
    let ([repositories, named_refs, issue], (_, shared)) =
        (&*FIELDS, query.split_once("fragment state on Repository")?);
    let (issues, sibling) = (issues(site), site.sibling());
    let all_refs = [site.repository.git(), &sibling].map(Git::refs);
    let (mut data, mut errors) = (json!({}), Vec::new());
    for (_, [alias, owner, name, fields]) in
        repositories.captures_iter(query).map(|found| found.extract())
    {
        let path = format!("{owner}/{name}");
        if path != own_path && !is_idle(&path) {
            data[alias] = Value::Null;
            errors.push(json!({"type": "NOT_FOUND", "path": [alias], "message": "Could not resolve to a Repository"}));
            continue;
        }
        let refs = &all_refs[usize::from(path != own_path)];
        let node = |name: &str, id: &String| json!({"name": name, "target": {"oid": id}});
        let bots = refs
            .iter()
            .filter_map(|(name, id)| Some(node(name.strip_prefix("refs/heads/imagebump/")?, id)));
        let mut pulls = Vec::from_iter(site.repository.pulls().iter().filter(|_| path == own_path));
        pulls.sort_by_key(|pull| std::cmp::Reverse(pull.changed));
        let pulls = pulls.iter().take(3).map(|pull| {
            let state = format!("{:?}", pull.state).to_uppercase();
            json!({"number": pull.number, "state": state, "updatedAt": time(pull.changed), "lastEditedAt": null})
        });
        let mut own = json!({
            "isArchived": false, "defaultBranchRef": node("main", &refs["refs/heads/main"]),
            "refs": {"totalCount": bots.clone().count(), "nodes": Value::from_iter(bots)},
            "pullRequests": {"nodes": Value::from_iter(pulls)},
        });
        for (_, [alias, name]) in [fields, shared]
            .iter()
            .flat_map(|text| named_refs.captures_iter(text))
            .map(|found| found.extract())
        {
            own[alias] = json!(refs.get(name).map(|id| json!({"target": {"oid": id}})));
        }
        if let Some(number) = issue.captures(fields) {
            let found = issues.iter().find(|(issue, _)| issue.number.to_string() == number[1]);
            own["issue"] =
                json!(found.map(|(_, time)| json!({"updatedAt": time, "lastEditedAt": time})));
        }
        data[alias] = own;
    }
    Some(Reply::json(
        200,
        &if errors.is_empty() {
            json!({"data": data})
        } else {
            json!({"data": data, "errors": errors})
        },
    ))
}

/// GitLab's lists of the group `acme`.
pub(super) fn in_group(site: &mut Site, own_path: &str, request: &Request, list: &str) -> Reply {
    let idle = (0..IDLE).map(|number| format!("acme/idle-{number}"));
    let paths = [own_path.to_owned()].into_iter().chain(idle).zip(REPOSITORY_ID..);
    let mut all = match list {
        "projects" => {
            let project = |(path, id)| json!({"id": id, "path_with_namespace": path, "last_activity_at": LONG_AGO});
            return listing::page(site, request, &Vec::from_iter(paths.map(project)), |items| {
                items
            });
        }
        "issues" => Vec::from_iter(
            issues(site)
                .into_iter()
                .map(|(issue, time)| (time, json!({"description": issue.body}))),
        ),
        _ => Vec::from_iter(site.repository.pulls().iter().map(|pull| {
            (time(pull.changed), json!({"source_branch": pull.head, "description": pull.body}))
        })),
    };
    let after = request.query().get("updated_after").map(|time| time.parse().expect("a time"));
    all.retain(|(time, _)| Some(*time) >= after);
    all.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    let item = |(time, own)| {
        super::extended(own, json!({"project_id": REPOSITORY_ID, "updated_at": time}))
    };
    listing::page(site, request, &Vec::from_iter(all.into_iter().map(item)), |items| items)
}
