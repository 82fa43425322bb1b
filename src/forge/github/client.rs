//! Runs octocrab's requests over the shared client.
//!
//! octocrab builds each request and reads its reply. Its own transport would repeat a POST and knows
//! nothing of our tokens and limits, so it is given a service that sends through [`Api`].

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use http::header::{ACCEPT, USER_AGENT};
use http::{Method, Request, Response};
use octocrab::{AuthState, GraphqlError, GraphqlResponse, OctoBody, Octocrab, OctocrabBuilder};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::rate_limit;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::excerpt;
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::paging::Paged;
use crate::forge::reply::{ForgeReply, TransportError};
use crate::sys::http::describe;

pub const PAGE_SIZE: u8 = 100;
pub const NO_PARAMETERS: Option<&()> = None;

const API_VERSION: &str = "2022-11-28";
const GRAPHQL: &str = "/graphql";
/// POSTs that are safe to repeat and are not paced as writes. GraphQL's only mutations enter
/// or leave the merge queue, or turn auto-merge off.
const QUERIES: [&str; 2] = [GRAPHQL, "/access_tokens"];
/// Making these twice leaves nothing behind that anyone sees.
const LOOSE_OBJECTS: [&str; 2] = ["/git/trees", "/git/commits"];

/// The messages of GraphQL's errors, which come with the status 200.
pub struct GraphqlRefusal(pub String);

impl GraphqlRefusal {
    fn new(errors: &[GraphqlError], token: &SecretString) -> Self {
        let messages: Vec<_> = errors.iter().map(|error| error.message.as_str()).collect();
        Self(excerpt(&messages.join("; "), &[token.expose_secret()]))
    }

    pub fn cause(&self, task: &str) -> String {
        format!("cannot {task}: GitHub answered: {}", self.0)
    }
}

/// Makes the one request that `handler` asks of octocrab. `task` completes "cannot …".
pub async fn call<T, F>(
    api: &Api,
    task: &str,
    handler: impl FnOnce(Octocrab) -> F,
) -> Result<T, ApiError>
where
    F: Future<Output = octocrab::Result<T>>,
{
    Ok(exchange(api, task, handler).await?.0)
}

/// Reads a route into a type of our own, where octocrab's model would refuse a valid reply.
pub async fn get<T: DeserializeOwned>(api: &Api, task: &str, route: String) -> Result<T, ApiError> {
    call(api, task, |github| async move { github.get(route, NO_PARAMETERS).await }).await
}

/// As [`call`], for one page of a list.
pub async fn call_page<T, F>(
    api: &Api,
    task: &str,
    handler: impl FnOnce(Octocrab) -> F,
) -> Result<Paged<T>, ApiError>
where
    F: Future<Output = octocrab::Result<T>>,
{
    let (content, reply) = exchange(api, task, handler).await?;
    Ok(Paged { content, has_more: reply.promises_more() })
}

/// The data that a GraphQL request gets, or GitHub's words against it.
pub async fn graphql(
    api: &Api,
    task: &str,
    request: &Value,
) -> Result<Result<Value, GraphqlRefusal>, ApiError> {
    let handler = |github: Octocrab| async move { github.post(GRAPHQL, Some(request)).await };
    Ok(match exchange(&api.with_quota("GraphQL API"), task, handler).await? {
        (GraphqlResponse::<Value>::Ok(answer), _) => Ok(answer.data),
        (GraphqlResponse::Err(answer), reply) => {
            Err(GraphqlRefusal::new(&answer.errors, &reply.token))
        }
    })
}

/// The whole reply to a GraphQL query, which may have data for some fields and errors for others.
pub async fn graphql_in_parts(api: &Api, task: &str, query: String) -> Result<Value, ApiError> {
    let request = &serde_json::json!({ "query": query });
    let handler = |github: Octocrab| async move { github.post(GRAPHQL, Some(request)).await };
    call(&api.with_quota("GraphQL API"), task, handler).await
}

/// What octocrab makes of the reply, and the reply itself, whose status and headers octocrab hides.
async fn exchange<T, F>(
    api: &Api,
    task: &str,
    handler: impl FnOnce(Octocrab) -> F,
) -> Result<(T, ForgeReply), ApiError>
where
    F: Future<Output = octocrab::Result<T>>,
{
    let recorded = RecordedReply::default();
    let content = handler(octocrab(api.clone(), recorded.clone())).await;
    let reply = recorded.lock().take().unwrap_or_else(|| Err(unsendable(api)))?;
    let reply = api.successful(task, reply)?;
    match content {
        Ok(content) => Ok((content, reply)),
        Err(error) => Err(api.unexpected(task, reply, describe(&error))),
    }
}

type RecordedReply = Arc<Mutex<Option<Result<ForgeReply, Problem>>>>;

/// An octocrab that sends through `api`, and leaves the outcome in `recorded`.
fn octocrab(api: Api, recorded: RecordedReply) -> Octocrab {
    let service = tower::service_fn(move |request| {
        let (api, recorded) = (api.clone(), recorded.clone());
        async move {
            let outcome = send(&api, request).await;
            let success = outcome.as_ref().ok().filter(|reply| reply.status.is_success());
            let response = success.map(|reply| Response::new(reply.body.clone()));
            *recorded.lock() = Some(outcome);
            response.ok_or("the request failed")
        }
    });
    let Ok(octocrab) =
        OctocrabBuilder::new_empty().with_service(service).with_auth(AuthState::None).build();
    octocrab
}

/// Of the request's URL only the route counts, so the token goes to the operator's host and no other.
async fn send(api: &Api, request: Request<OctoBody>) -> Result<ForgeReply, Problem> {
    let (mut head, body) = request.into_parts();
    // GitHub asks that it name the program, as the shared client's does.
    head.headers.remove(USER_AGENT);
    let body = to_bytes(Body::new(body), usize::MAX).await.map_err(|_| unsendable(api))?;
    let route = head.uri.path_and_query().ok_or_else(|| unsendable(api))?;
    // Enterprise Server has GraphQL beside `/api/v3`, not below it.
    let root = if route == GRAPHQL { api.root().trim_end_matches("/v3") } else { api.root() };
    let is_any = |ends: &[&str]| ends.iter().any(|end| route.path().ends_with(end));
    let writes = !head.method.is_safe() && !is_any(&QUERIES);
    let is_repeatable = head.method != Method::POST || !writes || is_any(&LOOSE_OBJECTS);
    let request = api
        .request_to(head.method, &format!("{root}{route}"))
        .headers(head.headers)
        .header(ACCEPT, "application/vnd.github+json")
        .header("x-github-api-version", API_VERSION)
        .body(body);
    let _permit = if writes { Some(rate_limit::write_permit(&api.host()).await) } else { None };
    api.send(api.build(request)?, is_repeatable).await
}

fn unsendable(api: &Api) -> Problem {
    api.unreachable(&TransportError::unsendable())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_that_echoes_the_token_is_quoted_without_it() {
        let errors = json!([{"message": "s3cret may not"}, {"message": "no"}]);
        let errors: Vec<GraphqlError> = serde_json::from_value(errors).unwrap();
        assert_eq!(GraphqlRefusal::new(&errors, &"s3cret".into()).0, "*** may not; no");
    }
}
