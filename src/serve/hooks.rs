//! `POST /hooks/SENDER`: check the proof, read the event, wake what it concerns.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use secrecy::ExposeSecret;

use super::registry_webhooks::{RegistryWebhooks, of_package};
use super::state::SharedState;
use crate::domain::types::diagnostic::Code;
use crate::domain::types::text::{count, or_list};
use crate::forge::FORGES;
use crate::forge::webhook::{SignedRequest, WebhookEvent, WebhookReader, header, payload};
use crate::sys::log::log;

const MAX_BODY: usize = 2 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

type Refusal = (StatusCode, &'static str);

const NO_SECRET: Refusal =
    (StatusCode::FORBIDDEN, "webhooks are off; set `webhookSecretEnv` or `webhookSecretFile`");
const UNPROVEN: Refusal =
    (StatusCode::UNAUTHORIZED, "the proof is missing or wrong; give the webhook the bot's secret");
const TOO_LARGE: Refusal =
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 2 MiB or cut off; the schedule catches up");

/// Each sender, by the name of its route.
fn senders() -> impl Iterator<Item = (&'static str, &'static dyn WebhookReader)> {
    let forges = FORGES.iter().map(|forge| (forge.info().name, *forge as &dyn WebhookReader));
    forges.chain([("registry", &RegistryWebhooks as &dyn WebhookReader)])
}

pub async fn receive(
    State(shared): State<Arc<SharedState>>,
    Path(name): Path<String>,
    request: Request,
) -> (StatusCode, String) {
    let Some((_, sender)) = senders().find(|(known, _)| *known == name) else {
        return (
            StatusCode::NOT_FOUND,
            format!(
                "use {}
",
                or_list(senders().map(|(name, _)| name))
            ),
        );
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
        tracing::debug!(sender = name, events = events.len(), "a webhook concerns no repository");
    } else {
        let repositories = Vec::from_iter(woken.iter().map(String::as_str)).join(", ");
        tracing::info!(sender = name, repositories, "woken by a webhook");
        shared.changed.notify_one();
    }
    state.metrics.count_webhook(&name, if woken.is_empty() { "ignored" } else { "woke" });
    (StatusCode::ACCEPTED, format!("queued {}\n", count(woken.len(), "job")))
}

async fn read(
    shared: &SharedState,
    sender: &dyn WebhookReader,
    request: Request,
) -> Result<BTreeSet<WebhookEvent>, Refusal> {
    let secret = shared.lock().setup.service.webhook_secret.clone().ok_or(NO_SECRET)?;
    let secret = secret.text().map_err(|problem| {
        log(&problem.general(Code::Settings));
        (StatusCode::SERVICE_UNAVAILABLE, "the bot cannot read its secret; see its log")
    })?;
    let (head, body) = request.into_parts();
    let body = proven_body(sender, &head, body, secret.expose_secret()).await?;
    let body = serde_json::from_slice(&payload(&body))
        .map_err(|_| (StatusCode::BAD_REQUEST, "the body is not JSON"))?;
    let events = sender.events(&head.headers, &body).into_iter().chain(of_package(&body));
    Ok(events.filter(WebhookEvent::is_sane).collect())
}

/// The body, if the request shows the secret or is signed with it. Without either, none is read.
async fn proven_body(
    sender: &dyn WebhookReader,
    head: &Parts,
    body: Body,
    secret: &str,
) -> Result<Bytes, Refusal> {
    let headers = &head.headers;
    if sender.shows_secret(head, secret) {
        return bounded(headers, body).await;
    }
    let signature = sender.signature_headers().iter().find_map(|name| header(headers, name));
    let signature = signature.ok_or(UNPROVEN)?;
    let body = bounded(headers, body).await?;
    let request = SignedRequest { headers, signature, body: &body, received: Timestamp::now() };
    if sender.is_signed(&request, secret) { Ok(body) } else { Err(UNPROVEN) }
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
