//! `POST /hooks/SENDER`: check the proof, read the event, wake what it concerns.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use url::form_urlencoded;

use super::events::WebhookEvent;
use super::state::SharedState;
use super::webhook_auth::header;
use super::{events, webhook_auth};
use crate::domain::types::diagnostic::Code;
use crate::domain::types::text::count;

const MAX_BODY: usize = 2 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Sender {
    GitHub,
    GitLab,
    Gitea,
    Registry,
}

type Refusal = (StatusCode, &'static str);

const NO_SECRET: Refusal =
    (StatusCode::FORBIDDEN, "webhooks are off; set `webhookSecretEnv` or `webhookSecretFile`");
const UNPROVEN: Refusal =
    (StatusCode::UNAUTHORIZED, "the proof is missing or wrong; give the webhook the bot's secret");
const TOO_LARGE: Refusal =
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 2 MiB or cut off; the schedule catches up");

pub async fn receive(
    State(shared): State<Arc<SharedState>>,
    Path(name): Path<String>,
    request: Request,
) -> (StatusCode, String) {
    let sender = match name.as_str() {
        "github" => Sender::GitHub,
        "gitlab" => Sender::GitLab,
        "gitea" => Sender::Gitea,
        "registry" => Sender::Registry,
        _ => return (StatusCode::NOT_FOUND, "use github, gitlab, gitea or registry\n".to_owned()),
    };
    let events = read(&shared, sender, request).await;
    let mut state = shared.lock();
    let events = match events {
        Ok(events) => events,
        Err((status, why)) => {
            tracing::warn!(sender = name, status = status.as_u16(), why, "refused a webhook");
            state.metrics.count_webhook(&name, "refused");
            return (status, format!("{why}\n"));
        }
    };
    let woken: BTreeSet<_> =
        events.iter().flat_map(|event| state.on_webhook(event, Timestamp::now())).collect();
    if woken.is_empty() {
        tracing::debug!(sender = name, ?events, "a webhook concerns no repository");
    } else {
        tracing::info!(sender = name, repositories = ?woken, "woken by a webhook");
        shared.changed.notify_one();
    }
    state.metrics.count_webhook(&name, if woken.is_empty() { "ignored" } else { "woke" });
    (StatusCode::ACCEPTED, format!("queued {}\n", count(woken.len(), "job")))
}

async fn read(
    shared: &SharedState,
    sender: Sender,
    request: Request,
) -> Result<BTreeSet<WebhookEvent>, Refusal> {
    let secret = shared.lock().setup.service.webhook_secret.clone().ok_or(NO_SECRET)?;
    let secret = secret.text().map_err(|problem| {
        problem.general(Code::Settings).log();
        (StatusCode::SERVICE_UNAVAILABLE, "the bot cannot read its secret; see its log")
    })?;
    let (head, body) = request.into_parts();
    let body = sender.proven_body(&head, body, secret.expose_secret()).await?;
    let body = serde_json::from_slice(&payload(&body))
        .map_err(|_| (StatusCode::BAD_REQUEST, "the body is not JSON"))?;
    let kinds = ["x-gitea-event", "x-github-event", "x-gitlab-event"];
    let event = kinds.iter().find_map(|name| header(&head.headers, name)).unwrap_or("push");
    Ok(match sender {
        Sender::Registry => events::of_registry(&body),
        _ => events::of_forge(event, &body),
    })
}

impl Sender {
    /// The body, if the request shows the secret or is signed with it. Without either, none is read.
    async fn proven_body(self, head: &Parts, body: Body, secret: &str) -> Result<Bytes, Refusal> {
        let headers = &head.headers;
        if self.shows(head, secret) {
            return bounded(headers, body).await;
        }
        let signature = self.signature(headers).ok_or(UNPROVEN)?;
        let body = bounded(headers, body).await?;
        let is_signed = match self {
            Self::GitLab => {
                webhook_auth::signs_with_time(headers, secret, &body, Timestamp::now().as_second())
            }
            // Of a form, Gitea signs only the field.
            Self::Gitea => webhook_auth::signs(signature, secret, &payload(&body)),
            Self::GitHub | Self::Registry => webhook_auth::signs(signature, secret, &body),
        };
        if is_signed { Ok(body) } else { Err(UNPROVEN) }
    }

    /// Whether the request holds the secret itself, where this sender would put it.
    fn shows(self, Parts { headers, uri, .. }: &Parts, secret: &str) -> bool {
        match self {
            Self::GitLab => {
                header(headers, "x-gitlab-token").is_some_and(|t| webhook_auth::is_same(t, secret))
            }
            Self::Registry => {
                webhook_auth::in_authorization(headers, secret)
                    || webhook_auth::in_query(uri.query().unwrap_or_default(), secret)
            }
            Self::GitHub | Self::Gitea => false,
        }
    }

    fn signature(self, headers: &HeaderMap) -> Option<&str> {
        let names: &[&str] = match self {
            Self::GitLab => &["webhook-signature"],
            Self::Gitea => &["x-gitea-signature", "x-forgejo-signature", "x-hub-signature-256"],
            Self::GitHub | Self::Registry => &["x-hub-signature-256"],
        };
        names.iter().find_map(|name| header(headers, name))
    }
}

async fn bounded(headers: &HeaderMap, body: Body) -> Result<Bytes, Refusal> {
    let promised = header(headers, "content-length").and_then(|length| length.parse::<u64>().ok());
    if promised.is_some_and(|length| length > MAX_BODY as u64) {
        return Err(TOO_LARGE);
    }
    let late = (StatusCode::REQUEST_TIMEOUT, "the body took over 10 seconds");
    let read = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY)).await;
    read.map_err(|_| late)?.map_err(|_| TOO_LARGE)
}

/// GitHub and Gitea can be set to send their JSON as the field of a form.
fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    if body.starts_with(b"payload=")
        && let Some((_, json)) = form_urlencoded::parse(body).next()
    {
        return json.into_owned().into_bytes().into();
    }
    body.into()
}
