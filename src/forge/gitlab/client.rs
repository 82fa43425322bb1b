//! Sends the requests that the gitlab crate builds. The crate's own client has no timeout and stops
//! paging at the first short page, so the shared one is used.

use std::convert::Infallible;
use std::fmt::Display;

use gitlab::api::Endpoint;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use url::Url;

use crate::domain::types::diagnostic::Problem;
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::paging::Paged;

pub const PAGE_SIZE: u8 = 100;

/// Sends what a builder has built, and reads the reply. `task` completes "cannot …".
pub async fn fetch<T: DeserializeOwned>(
    api: &Api,
    task: &str,
    endpoint: Result<impl Endpoint, impl Display>,
) -> Result<T, ApiError> {
    let request = request(api, &endpoint.map_err(unbuildable)?)?;
    api.fetch(task, request).await
}

/// As [`fetch`], for one page of a list.
pub async fn fetch_page<T: DeserializeOwned>(
    api: &Api,
    task: &str,
    endpoint: Result<impl Endpoint, impl Display>,
    number: u32,
) -> Result<Paged<Vec<T>>, ApiError> {
    let request = request(api, &endpoint.map_err(unbuildable)?)?;
    api.fetch_page(task, request.query(&[("per_page", PAGE_SIZE.into()), ("page", number)])).await
}

/// An endpoint that has no builder, in the form that [`fetch`] takes.
pub fn built<E: Endpoint>(endpoint: E) -> Result<E, Infallible> {
    Ok(endpoint)
}

fn request(api: &Api, endpoint: &dyn Endpoint) -> Result<RequestBuilder, Problem> {
    let mut url =
        Url::parse(&format!("{}/{}", api.root(), endpoint.endpoint())).map_err(unbuildable)?;
    endpoint.parameters().add_to_url(&mut url);
    let request = api.request_to(endpoint.method(), url.as_str());
    Ok(match endpoint.body().map_err(unbuildable)? {
        Some((media_type, body)) => request.header(CONTENT_TYPE, media_type).body(body),
        None => request,
    })
}

fn unbuildable(error: impl Display) -> Problem {
    Problem::new(
        format!("cannot build a request for GitLab: {error}"),
        "check the repository's URL",
    )
}
