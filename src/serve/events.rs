//! Reads a webhook's body. It only ever says where to look: the pass finds out what is there.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use crate::domain::types::git::BRANCH_PREFIX;
use crate::domain::types::image::{DOCKER_HUB, Image, host_key};
use crate::domain::types::text::authority;

const GHCR: &str = "ghcr.io";
/// No forge or registry has longer names, and hints are kept for a while.
const MAX_NAME: usize = 1024;

/// Hosts and paths are in lower case. A host is empty if the event names none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WebhookEvent {
    /// A tag was pushed or deleted. `sure` is for a registry that is known by no other host name.
    Image {
        host: String,
        path: String,
        sure: bool,
    },
    Push {
        host: String,
        path: String,
        branch: String,
        is_default: bool,
    },
    /// Someone acted on one of the bot's pull requests.
    Project {
        host: String,
        path: String,
    },
    /// A check has ended or a review has come, which may let one of them merge.
    Verdict {
        host: String,
        path: String,
    },
    /// A repository was made, removed or changed, so its owner's listing may differ.
    Owner {
        host: String,
        path: String,
    },
}

impl WebhookEvent {
    pub fn place(&self) -> (&str, &str) {
        let (Self::Image { host, path, .. }
        | Self::Push { host, path, .. }
        | Self::Project { host, path }
        | Self::Verdict { host, path }
        | Self::Owner { host, path }) = self;
        (host, path)
    }

    /// A server that someone hosts may know itself by another name than its users do.
    pub fn may_use_alias(&self) -> bool {
        !matches!(self, Self::Image { sure: true, .. })
    }

    fn is_sane(&self) -> bool {
        let branch = if let Self::Push { branch, .. } = self { branch.len() } else { 0 };
        let (host, path) = self.place();
        !path.is_empty() && host.len() + path.len() + branch <= MAX_NAME
    }
}

/// The first of these JSON pointers that leads to a string.
fn text<'a>(body: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers.iter().find_map(|pointer| body.pointer(pointer)?.as_str().filter(|s| !s.is_empty()))
}

fn host_of(url: Option<&str>) -> String {
    url.and_then(|url| Url::parse(url).ok()).map(|url| authority(&url)).unwrap_or_default()
}

/// Of GitHub, GitLab or Gitea. `event` is the header that names its kind.
pub fn of_forge(event: &str, body: &Value) -> BTreeSet<WebhookEvent> {
    let event = text(body, &["/object_kind"]).unwrap_or(event);
    let hint = match event {
        "package" | "registry_package" => package(body),
        _ => in_repository(event, body),
    };
    hint.into_iter().filter(WebhookEvent::is_sane).collect()
}

fn in_repository(event: &str, body: &Value) -> Option<WebhookEvent> {
    let url = ["/project/web_url", "/repository/html_url", "/repository/clone_url"];
    let host = host_of(text(body, &url));
    let path =
        text(body, &["/project/path_with_namespace", "/repository/full_name"])?.to_lowercase();
    match event {
        "push" | "Push Hook" => {
            let branch = text(body, &["/ref"])?.strip_prefix("refs/heads/")?.to_owned();
            let default = text(body, &["/project/default_branch", "/repository/default_branch"]);
            let is_default = default.is_none_or(|default| default == branch);
            // A person's push to one of the bot's branches comes as an event of its pull request too.
            let is_ours = branch.starts_with(BRANCH_PREFIX);
            (!is_ours).then_some(WebhookEvent::Push { host, path, branch, is_default })
        }
        "pull_request" | "merge_request" | "Merge Request Hook" => {
            is_news(body).then_some(WebhookEvent::Project { host, path })
        }
        "check_run"
        | "check_suite"
        | "workflow_run"
        | "status"
        | "pipeline"
        | "pull_request_review"
        | "pull_request_approved"
        | "pull_request_rejected" => {
            is_verdict(body).then_some(WebhookEvent::Verdict { host, path })
        }
        "repository" => Some(WebhookEvent::Owner { host, path }),
        _ => None,
    }
}

/// Whether someone other than its author, the bot, changed a pull request from one of its branches.
fn is_news(body: &Value) -> bool {
    let branch =
        ["/pull_request/head/ref", "/pull_request/head/label", "/object_attributes/source_branch"];
    let is_ours =
        branch.iter().filter_map(|at| text(body, &[at])).any(|b| b.starts_with(BRANCH_PREFIX));
    let id = |pointers: [&str; 2]| pointers.iter().find_map(|at| body.pointer(at)?.as_i64());
    let author = id(["/pull_request/user/id", "/object_attributes/author_id"]);
    is_ours && (author.is_none() || author != id(["/sender/id", "/user/id"]))
}

/// Whether it is final, and may be about one of the bot's branches. Gitea's status names none.
fn is_verdict(body: &Value) -> bool {
    let states = ["/check_run/status", "/check_suite/status", "/workflow_run/status", "/state"];
    let state = text(body, &states).or(text(body, &["/object_attributes/status"]));
    let unfinished =
        ["pending", "queued", "requested", "waiting", "in_progress", "running", "created"];
    let branch = [
        "/check_run/check_suite/head_branch",
        "/check_suite/head_branch",
        "/workflow_run/head_branch",
        "/pull_request/head/ref",
        "/merge_request/source_branch",
        "/object_attributes/ref",
    ];
    let listed = body["branches"].as_array().into_iter().flatten();
    let listed = listed.filter_map(|one| one["name"].as_str());
    let mut branches = text(body, &branch).into_iter().chain(listed).peekable();
    !state.is_some_and(|state| unfinished.contains(&state))
        && (branches.peek().is_none() || branches.any(|name| name.starts_with(BRANCH_PREFIX)))
}

/// GitHub's and Gitea's own registries.
fn package(body: &Value) -> Option<WebhookEvent> {
    let package = body.get("package").or(body.get("registry_package"))?;
    let kind = text(package, &["/package_type", "/ecosystem", "/type"]).unwrap_or("container");
    let owner = text(package, &["/namespace", "/owner/login"])?;
    let path = format!("{owner}/{}", text(package, &["/name"])?).to_lowercase();
    let named =
        text(package, &["/package_version/package_url"]).and_then(|url| url.split('/').next());
    let host = match (named.and_then(host_key), host_of(text(package, &["/html_url"]))) {
        (Some(host), _) => host,
        (None, web) if web.is_empty() || web == "github.com" => GHCR.to_owned(),
        (None, web) => web,
    };
    let is_image = ["container", "docker"].contains(&kind.to_lowercase().as_str());
    is_image.then(|| WebhookEvent::Image { sure: host == GHCR, host, path })
}

/// Of distribution, Harbor, Docker Hub or GHCR, told apart by their shapes.
pub fn of_registry(body: &Value) -> BTreeSet<WebhookEvent> {
    let all = |pointer| body.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    let is_harbor = matches!(text(body, &["/type"]), Some("PUSH_ARTIFACT" | "DELETE_ARTIFACT"));
    let harbor = all("/event_data/resources").filter(|_| is_harbor).filter_map(of_harbor);
    let hub = text(body, &["/repository/repo_name"]).and_then(|name| {
        let Image { host, path } = Image::parse(&format!("{DOCKER_HUB}/{name}")).ok()?;
        Some(WebhookEvent::Image { host, path, sure: true })
    });
    let hints = all("/events").filter_map(of_distribution).chain(harbor).chain(hub);
    hints.chain(package(body)).filter(WebhookEvent::is_sane).collect()
}

/// It also reports each blob, and each pull, the bot's own included.
fn of_distribution(event: &Value) -> Option<WebhookEvent> {
    text(event, &["/action"]).filter(|action| matches!(*action, "push" | "delete"))?;
    text(event, &["/target/tag"])?;
    let host = text(event, &["/request/host"]).and_then(host_key);
    let host = host.unwrap_or_else(|| host_of(text(event, &["/target/url"])));
    Some(WebhookEvent::Image {
        host,
        path: text(event, &["/target/repository"])?.to_owned(),
        sure: false,
    })
}

/// Its `resource_url` is `HOST/PATH:TAG` or `HOST/PATH@DIGEST`.
fn of_harbor(resource: &Value) -> Option<WebhookEvent> {
    let (host, rest) = text(resource, &["/resource_url"])?.split_once('/')?;
    let path = rest.split([':', '@']).next()?.to_owned();
    Some(WebhookEvent::Image { host: host_key(host)?, path, sure: false })
}
