//! Gitea's webhooks.

use http::HeaderMap;
use serde_json::Value;

use super::Gitea;
use crate::forge::webhook::{
    SignedRequest, WebhookEvent, WebhookFields, WebhookReader, WebhookTopic, header, is_hex_hmac,
    payload,
};

const EVENT_HEADERS: [&str; 2] = ["x-gitea-event", "x-github-event"];

const FIELDS: WebhookFields = WebhookFields {
    repository_url: &["/repository/html_url", "/repository/clone_url"],
    repository_path: "/repository/full_name",
    default_branch: "/repository/default_branch",
    pull_branch: &["/pull_request/head/ref", "/pull_request/head/label"],
    pull_author_id: "/pull_request/user/id",
    sender_id: "/sender/id",
    check_state: &["/workflow_run/status", "/state"],
    check_branch: &["/workflow_run/head_branch", "/pull_request/head/ref"],
};

impl WebhookReader for Gitea {
    fn signature_headers(&self) -> &'static [&'static str] {
        &["x-gitea-signature", "x-forgejo-signature", "x-hub-signature-256"]
    }

    /// Of a form, Gitea signs only the field.
    fn is_signed(&self, request: &SignedRequest, secret: &str) -> bool {
        is_hex_hmac(request.signature, secret, &payload(request.body))
    }

    fn events(&self, headers: &HeaderMap, body: &Value) -> Vec<WebhookEvent> {
        let topic =
            match EVENT_HEADERS.iter().find_map(|name| header(headers, name)).unwrap_or("push") {
                "push" => WebhookTopic::Push,
                "pull_request" => WebhookTopic::PullRequest,
                "status"
                | "workflow_run"
                | "pull_request_review"
                | "pull_request_approved"
                | "pull_request_rejected" => WebhookTopic::CheckOrReview,
                "repository" => WebhookTopic::Repository,
                _ => return Vec::new(),
            };
        Vec::from_iter(FIELDS.event(topic, body))
    }
}
