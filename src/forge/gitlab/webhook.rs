//! GitLab's webhooks, which show a secret token or are signed with a signing token.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use http::request::Parts;
use serde_json::Value;

use super::GitLab;
use crate::forge::webhook::{
    SignedRequest, WebhookEvent, WebhookFields, WebhookReader, WebhookTopic, first_text, header,
    hmac_sha256, is_same,
};

/// How old a signed delivery may be, in seconds.
const MAX_AGE: u64 = 300;

const FIELDS: WebhookFields = WebhookFields {
    repository_url: &["/project/web_url"],
    repository_path: "/project/path_with_namespace",
    default_branch: "/project/default_branch",
    pull_branch: &["/object_attributes/source_branch"],
    pull_author_id: "/object_attributes/author_id",
    sender_id: "/user/id",
    check_state: &["/object_attributes/status"],
    check_branch: &["/merge_request/source_branch", "/object_attributes/ref"],
};

/// The signature that a request must have. It covers an id and a time too; `None` if that is not recent.
fn expected_signature(request: &SignedRequest, secret: &str) -> Option<String> {
    let id = header(request.headers, "webhook-id")?;
    let time = header(request.headers, "webhook-timestamp")?;
    time.parse::<i64>()
        .ok()
        .filter(|time| time.abs_diff(request.received.as_second()) <= MAX_AGE)?;
    let key = BASE64_STANDARD
        .decode(secret.strip_prefix("whsec_")?)
        .ok()
        .filter(|key| !key.is_empty())?;
    let message = [format!("{id}.{time}.").as_bytes(), request.body].concat();
    Some(format!("v1,{}", BASE64_STANDARD.encode(hmac_sha256(&key, &message))))
}

impl WebhookReader for GitLab {
    fn shows_secret(&self, head: &Parts, secret: &str) -> bool {
        header(&head.headers, "x-gitlab-token").is_some_and(|token| is_same(token, secret))
    }

    fn signature_headers(&self) -> &'static [&'static str] {
        &["webhook-signature"]
    }

    fn is_signed(&self, request: &SignedRequest, secret: &str) -> bool {
        let Some(expected) = expected_signature(request, secret) else { return false };
        request.signature.split(' ').any(|signature| is_same(signature, &expected))
    }

    fn events(&self, headers: &HeaderMap, body: &Value) -> Vec<WebhookEvent> {
        let name = first_text(body, &["/object_kind"]).or(header(headers, "x-gitlab-event"));
        let topic = match name.unwrap_or("push") {
            "push" | "Push Hook" => WebhookTopic::Push,
            "merge_request" | "Merge Request Hook" => WebhookTopic::PullRequest,
            "pipeline" => WebhookTopic::CheckOrReview,
            _ => return Vec::new(),
        };
        Vec::from_iter(FIELDS.event(topic, body))
    }
}
