//! GitHub's webhooks.

use http::HeaderMap;
use serde_json::Value;

use super::GitHub;
use crate::forge::EVERY_REPOSITORY;
use crate::forge::webhook::{
    WebhookEvent, WebhookFields, WebhookReader, WebhookTopic, first_text, header, host_of,
};

const FIELDS: WebhookFields = WebhookFields {
    repository_url: &["/repository/html_url", "/repository/clone_url"],
    repository_path: "/repository/full_name",
    default_branch: "/repository/default_branch",
    pull_branch: &["/pull_request/head/ref"],
    pull_author_id: "/pull_request/user/id",
    sender_id: "/sender/id",
    check_state: &["/check_run/status", "/check_suite/status", "/workflow_run/status", "/state"],
    check_branch: &[
        "/check_run/check_suite/head_branch",
        "/check_suite/head_branch",
        "/workflow_run/head_branch",
        "/pull_request/head/ref",
    ],
};

impl WebhookReader for GitHub {
    fn signature_headers(&self) -> &'static [&'static str] {
        &["x-hub-signature-256"]
    }

    fn events(&self, headers: &HeaderMap, body: &Value) -> Vec<WebhookEvent> {
        let topic = match header(headers, "x-github-event").unwrap_or("push") {
            "push" => WebhookTopic::Push,
            "pull_request" => WebhookTopic::PullRequest,
            "check_run" | "check_suite" | "workflow_run" | "status" | "pull_request_review" => {
                WebhookTopic::CheckOrReview
            }
            "repository" => WebhookTopic::Repository,
            "installation" | "installation_repositories" => {
                return Vec::from_iter(of_installation(&body["installation"]["account"]));
            }
            _ => return Vec::new(),
        };
        Vec::from_iter(FIELDS.event(topic, body))
    }
}

/// The repositories that the App may reach in this account have changed.
fn of_installation(account: &Value) -> Option<WebhookEvent> {
    let owner = first_text(account, &["/login"])?.to_lowercase();
    let host = host_of(first_text(account, &["/html_url"]));
    Some(WebhookEvent::Owner { host, path: format!("{owner}/{EVERY_REPOSITORY}") })
}
