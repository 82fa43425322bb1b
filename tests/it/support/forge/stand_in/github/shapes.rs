//! GitHub's objects as JSON, with every field that its OpenAPI description requires.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::OWNER;
use crate::support::forge::State;
use crate::support::forge::stand_in::pull::PullRecord;
use crate::support::forge::stand_in::{
    Account, FORK_ID, LONG_AGO, PERSON, REPOSITORY_ID, extended,
};

const ORGANIZATION: Account = Account { id: 100, login: OWNER };

/// Each word `W` is a field `W_url`. No client here follows them, so they are only well-formed.
const USER_LINKS: &str = "avatar events followers following gists organizations received_events \
    repos starred subscriptions";
const REPOSITORY_LINKS: &str = "archive assignees blobs branches collaborators comments commits \
    compare contents contributors deployments downloads events forks git_commits git_refs git_tags \
    hooks issue_comment issue_events issues keys labels languages merges milestones notifications \
    pulls releases stargazers statuses subscribers subscription tags teams trees";
const PULL_LINKS: &str =
    "comments commits diff issue patch review_comment review_comments statuses";

pub fn state(pull: &PullRecord) -> &'static str {
    if pull.state == State::Open { "open" } else { "closed" }
}

pub fn head_owner(pull: &PullRecord) -> Account {
    if pull.from_fork { PERSON } else { ORGANIZATION }
}

pub struct Shapes {
    web: String,
    api: String,
}

impl Shapes {
    pub fn new(origin: &str, api_prefix: &str) -> Shapes {
        Shapes { web: origin.to_owned(), api: format!("{origin}{api_prefix}") }
    }

    pub fn profile(&self, account: Account) -> Value {
        let details = json!({
            "user_view_type": "public",
            "name": null, "email": null, "bio": null, "blog": "", "company": null,
            "location": null, "hireable": null,
            "followers": 0, "following": 0, "public_gists": 0, "public_repos": 0,
            "created_at": LONG_AGO, "updated_at": LONG_AGO,
        });
        extended(self.user(account), details)
    }

    /// Of an installation, where the description wants an enterprise's fields as well.
    pub fn owner(&self) -> Value {
        let more =
            json!({"name": OWNER, "slug": OWNER, "created_at": LONG_AGO, "updated_at": LONG_AGO});
        extended(self.user(ORGANIZATION), more)
    }

    pub fn full_repository(&self) -> Value {
        let details = json!({
            "has_discussions": false, "network_count": 0, "subscribers_count": 0,
            "permissions": {"admin": false, "push": true, "pull": true},
        });
        extended(self.repository(ORGANIZATION), details)
    }

    /// A pull request in a list, where nothing but `merged_at` tells of a merge.
    pub fn pull(&self, pull: &PullRecord) -> Value {
        let url = format!("{}/repos/{OWNER}/fleet/pulls/{}", self.api, pull.number);
        let html_url = format!("{}/{OWNER}/fleet/pull/{}", self.web, pull.number);
        let hrefs: Value = "comments commits issue review_comment review_comments statuses"
            .split(' ')
            .map(|name| (name, json!({"href": format!("{url}/{name}")})))
            .collect();
        let auto_merge = pull.is_armed.then(|| {
            json!({
                "enabled_by": self.user(pull.author), "merge_method": "merge",
                "commit_title": "", "commit_message": "",
            })
        });
        let fields = json!({
            "id": pull.id(),
            "node_id": format!("PR_{}", pull.id()),
            "number": pull.number,
            "url": url,
            "html_url": html_url,
            "state": state(pull),
            "title": pull.title,
            "body": (!pull.body.is_empty()).then_some(&pull.body),
            "user": self.user(pull.author),
            "head": self.branch(head_owner(pull), &pull.head, &pull.head_commit),
            "base": self.branch(ORGANIZATION, &pull.base, &pull.base_commit),
            "created_at": pull.created_at(),
            "updated_at": pull.updated_at(),
            "closed_at": pull.finished_at(),
            "merged_at": pull.merged_at(),
            "merge_commit_sha": pull.merge_commit,
            "author_association": "COLLABORATOR",
            "draft": pull.attached.draft, "locked": false, "labels": self.labels(pull),
            "assignees": self.users(&pull.attached.assignees),
            "requested_reviewers": self.users(&pull.attached.reviewers),
            "assignee": null, "milestone": null, "auto_merge": auto_merge,
            "_links": extended(hrefs, json!({"self": {"href": url}, "html": {"href": html_url}})),
        });
        extended(fields, links(&url, PULL_LINKS))
    }

    /// A pull request by itself, as it is before GitHub has worked out whether it merges.
    pub fn full_pull(&self, pull: &PullRecord) -> Value {
        let merged = pull.state == State::Merged;
        let details = json!({
            "merged": merged,
            "merged_by": merged.then(|| self.user(PERSON)),
            "mergeable": null, "mergeable_state": "unknown", "maintainer_can_modify": false,
            "commits": 1, "additions": 0, "deletions": 0, "changed_files": 0,
            "comments": 0, "review_comments": 0,
        });
        extended(self.pull(pull), details)
    }

    pub fn labels(&self, pull: &PullRecord) -> Value {
        let label = |(id, name): (u64, &String)| {
            let url = format!("{}/repos/{OWNER}/fleet/labels/{id}", self.api);
            json!({
                "id": id, "node_id": format!("LA_{id}"), "url": url, "name": name,
                "color": "ededed", "default": false, "description": "",
                "archived_at": null, "archived_by": null,
            })
        };
        (1..).zip(&pull.attached.labels).map(label).collect()
    }

    /// A pull request as the routes for issues show it.
    pub fn issue(&self, pull: &PullRecord) -> Value {
        let url = format!("{}/repos/{OWNER}/fleet/issues/{}", self.api, pull.number);
        let whole = self.pull(pull);
        let shared = "id node_id number html_url state title body user labels assignee assignees \
            milestone locked author_association created_at updated_at closed_at";
        let shared: Value = shared.split(' ').map(|key| (key, whole[key].clone())).collect();
        let own = extended(shared, json!({"url": url, "comments": 0}));
        extended(own, links(&url, "comments events labels repository"))
    }

    /// One that is no pull request.
    pub fn plain_issue(&self, author: Account, issue: &crate::support::forge::Issue) -> Value {
        let url = format!("{}/repos/{OWNER}/fleet/issues/{}", self.api, issue.number);
        let time = "2025-01-01T00:00:00Z";
        let fields = json!({
            "id": issue.number, "node_id": format!("I_{}", issue.number), "number": issue.number, "url": url,
            "html_url": format!("{}/{OWNER}/fleet/issues/{}", self.web, issue.number),
            "state": if issue.is_open { "open" } else { "closed" }, "title": "Issue", "body": issue.body,
            "user": self.user(author), "labels": [], "assignee": null, "assignees": [], "milestone": null,
            "locked": false, "author_association": "COLLABORATOR", "comments": 0,
            "created_at": time, "updated_at": time, "closed_at": (!issue.is_open).then_some(time),
        });
        extended(fields, links(&url, "comments events labels repository"))
    }

    fn users(&self, logins: &BTreeSet<String>) -> Value {
        logins.iter().filter_map(|login| Account::named(login)).map(|one| self.user(one)).collect()
    }

    fn branch(&self, owner: Account, name: &str, commit: &str) -> Value {
        json!({
            "label": format!("{}:{name}", owner.login),
            "ref": name,
            "sha": commit,
            "user": self.user(owner),
            "repo": self.repository(owner),
        })
    }

    pub fn user(&self, account: Account) -> Value {
        let login = account.login.replace('[', "%5B").replace(']', "%5D");
        let url = format!("{}/users/{login}", self.api);
        let kind = match account {
            ORGANIZATION => "Organization",
            _ if account.is_app() => "Bot",
            _ => "User",
        };
        let fields = json!({
            "id": account.id,
            "node_id": format!("U_{}", account.id),
            "login": account.login,
            "type": kind,
            "url": url,
            "html_url": format!("{}/{login}", self.web),
            "gravatar_id": null,
            "site_admin": false,
        });
        extended(fields, links(&url, USER_LINKS))
    }

    /// The organization's repository, or the person's fork of it.
    fn repository(&self, owner: Account) -> Value {
        let is_fork = owner != ORGANIZATION;
        let id = if is_fork { FORK_ID } else { REPOSITORY_ID };
        let path = format!("{}/fleet", owner.login);
        let url = format!("{}/repos/{path}", self.api);
        let html_url = format!("{}/{path}", self.web);
        let identity = json!({
            "id": id,
            "node_id": format!("R_{id}"),
            "name": "fleet",
            "full_name": path,
            "owner": self.user(owner),
            "private": true,
            "fork": is_fork,
            "default_branch": "main",
            "url": url,
            "html_url": html_url,
            "svn_url": html_url,
            "clone_url": format!("{html_url}.git"),
            "git_url": format!("git://127.0.0.1/{path}.git"),
            "ssh_url": format!("git@127.0.0.1:{path}.git"),
        });
        let rest = json!({
            "archived": false, "disabled": false, "has_downloads": false, "has_issues": true,
            "has_pages": false, "has_projects": false, "has_wiki": false,
            "description": null, "homepage": null, "language": null, "license": null,
            "mirror_url": null,
            "forks": 0, "forks_count": 0, "open_issues": 0, "open_issues_count": 0, "size": 0,
            "stargazers_count": 0, "watchers": 0, "watchers_count": 0,
            "created_at": LONG_AGO, "updated_at": LONG_AGO, "pushed_at": LONG_AGO,
        });
        extended(extended(identity, rest), links(&url, REPOSITORY_LINKS))
    }
}

fn links(url: &str, names: &str) -> Value {
    let link = |name| (format!("{name}_url"), format!("{url}/{name}"));
    names.split_whitespace().map(link).collect()
}
