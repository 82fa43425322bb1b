//! The routes, and the handlers of those that only read.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text;
use secrecy::ExposeSecret;

use super::state::SharedState;
use super::status::Status;
use super::{hooks, page, server, webhook_auth};
use crate::config::Service;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::forge::webhook::header;
use crate::sys::log::log;

const NO_SCRIPTS: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
                          base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

const CLOSED: &str = "the status page and the metrics are off, because `listen` is not loopback: \
                      set `statusTokenEnv` or `statusTokenFile`, or `statusPublic: true`\n";

pub fn start(shared: &Arc<SharedState>) -> Result<(), Diagnostic> {
    let service = shared.lock().setup.service.clone();
    let routes = |address: SocketAddr| router(shared, address.ip().is_loopback());
    let address = server::spawn(&service.listen, routes).map_err(|error| {
        let cause = format!("cannot listen on {}: {error}", service.listen);
        Problem::new(cause, "set `listen` to a free port of this machine").general(Code::Settings)
    })?;
    tracing::info!(url = format!("http://{address}/"), "listening");
    if !address.ip().is_loopback() && service.status_token.is_none() && !service.status_public {
        tracing::warn!("{}", CLOSED.trim_end());
    }
    Ok(())
}

fn router(shared: &Arc<SharedState>, is_loopback: bool) -> Router {
    Router::new()
        .route("/", get(home))
        .route("/status.json", get(json))
        .route("/metrics", get(metrics))
        .route_layer(from_fn_with_state((shared.clone(), is_loopback), guard))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/hooks/{sender}", post(hooks::receive))
        .with_state(shared.clone())
}

/// Before the routes that name repositories. A token that cannot be read lets no one in.
async fn guard(
    State((shared, is_loopback)): State<(Arc<SharedState>, bool)>,
    request: Request,
    next: Next,
) -> Response {
    let Service { status_token: token, status_public, .. } = shared.lock().setup.service.clone();
    if token.is_none() && !is_loopback && !status_public {
        return (StatusCode::FORBIDDEN, CLOSED).into_response();
    }
    let is_let_in = token.is_none_or(|token| {
        let token = token.text().map_err(|problem| log(&problem.general(Code::Settings)));
        token.is_ok_and(|token| {
            webhook_auth::in_authorization(request.headers(), token.expose_secret())
        })
    });
    if !is_let_in {
        let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="imagebump", charset="UTF-8""#)];
        let why = "give the status token, as a bearer token or as the password of any user\n";
        return (StatusCode::UNAUTHORIZED, challenge, why).into_response();
    }
    let headers = [
        (CONTENT_SECURITY_POLICY, NO_SCRIPTS),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}

async fn home(
    State(shared): State<Arc<SharedState>>,
    uri: axum::http::Uri,
    headers: HeaderMap,
) -> Response {
    let status = Status::of(&shared.lock());
    match header(&headers, "accept") {
        Some(accept) if accept.starts_with("application/json") => Json(status).into_response(),
        _ => Html(page::render(&status, uri.query().unwrap_or_default(), Timestamp::now()))
            .into_response(),
    }
}

async fn json(State(shared): State<Arc<SharedState>>) -> Json<Status> {
    Json(Status::of(&shared.lock()))
}

async fn metrics(State(shared): State<Arc<SharedState>>) -> impl IntoResponse {
    let state = shared.lock();
    let text = state.metrics.encode(&Status::of(&state));
    ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text)
}

async fn health(State(shared): State<Arc<SharedState>>) -> (StatusCode, &'static str) {
    verdict(shared.lock().is_alive(Timestamp::now()), "the scheduler is stuck\n")
}

async fn readiness(State(shared): State<Arc<SharedState>>) -> (StatusCode, &'static str) {
    verdict(shared.lock().is_ready(Timestamp::now()), "starting or stopping\n")
}

fn verdict(is_well: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if is_well { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}
