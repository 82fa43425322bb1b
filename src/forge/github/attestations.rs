//! GitHub's artifact attestations, for images to whose registry they were not pushed.

use async_trait::async_trait;
use axum::body::{Body, to_bytes};
use serde::Deserialize;
use serde_json::Value;
use sigstore_verify::trust_root::SIGSTORE_GITHUB_TRUSTED_ROOT;
use url::Url;

use super::GitHub;
use super::client::{NO_PARAMETERS, PAGE_SIZE, call_page};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::registry::MAX_STATEMENT_BYTES;
use crate::domain::types::text::authority;
use crate::forge::api::Api;
use crate::forge::attestations::AttestationSource;
use crate::forge::reply::ForgeReply;
use crate::sys::http::{Http, describe, names_link_local};
use crate::sys::retry::RetryDecision;

#[derive(Deserialize)]
struct Listing {
    attestations: Option<Vec<Listed>>,
}

/// github.com gives only the URL, and older servers only the bundle.
#[derive(Deserialize)]
struct Listed {
    bundle: Option<Value>,
    bundle_url: Option<String>,
}

#[async_trait]
impl AttestationSource for GitHub {
    fn trusted_root(&self) -> &'static str {
        SIGSTORE_GITHUB_TRUSTED_ROOT
    }

    async fn fetch(
        &self,
        (http, api): (&Http, &Api),
        project: &str,
        digest: &str,
        bundles: &mut Vec<Vec<u8>>,
    ) -> Result<(), Problem> {
        let task = format!("read the attestations of {project}");
        let route = format!(
            "/repos/{project}/attestations/{digest}?per_page={PAGE_SIZE}&predicate_type=provenance"
        );
        let page = call_page(api, &task, |github| async move {
            github.get::<Listing, _, _>(route, NO_PARAMETERS).await
        });
        let page = match page.await {
            Err(error) if error.has_status(404) => return Ok(()),
            Err(error) if error.reply_is(ForgeReply::is_forbidden) => {
                return Err(error.with_remedy("give the token read access to attestations").into());
            }
            page => page?,
        };
        let mut outcome = Ok(());
        for listed in
            page.content.attestations.unwrap_or_default().into_iter().take(PAGE_SIZE.into())
        {
            match (listed.bundle, listed.bundle_url) {
                (Some(bundle), _) => bundles.push(bundle.to_string().into_bytes()),
                (None, url) => {
                    match download(http, api, url.as_deref().unwrap_or_default()).await {
                        Ok(bundle) => bundles.push(bundle),
                        Err(problem) => outcome = Err(problem.about(format!("cannot {task}"))),
                    }
                }
            }
        }
        if page.has_more {
            let cause = format!("{project} has over {PAGE_SIZE} attestations for it");
            return Err(Problem::new(cause, "delete those that are not needed"));
        }
        outcome
    }
}

/// The URL is signed, so it gets no token and is never shown. It serves JSON in Snappy's block format.
async fn download(http: &Http, api: &Api, url: &str) -> Result<Vec<u8>, Problem> {
    let is_safe = |url: &Url| {
        (url.scheme() == "https" || api.root().starts_with("http://")) && !names_link_local(url)
    };
    let url = Url::parse(url).ok().filter(is_safe).ok_or_else(|| {
        Problem::new(
            "an attestation has neither a bundle nor a usable URL",
            "check the API's address",
        )
    })?;
    let (host, client) = (authority(&url), http.client_for(&url)?);
    let failure = |why: String| {
        let remedy = format!("let the bot reach {host}, or push attestations to the registry");
        Problem::new(format!("{host} gave no bundle: {why}"), remedy)
    };
    let judge = |outcome: &reqwest::Result<reqwest::Response>| match outcome {
        Ok(reply) => RetryDecision::of_reply(reply.status().as_u16(), reply.headers()),
        Err(_) => RetryDecision::Retry,
    };
    let retries = http.retries().host(&host);
    let reply = retries.call(&host, || client.get(url.clone()).send(), judge).await?;
    let reply = reply.map_err(|error| failure(describe(&error.without_url())))?;
    if !reply.status().is_success() {
        return Err(failure(format!("it answered {}", reply.status())));
    }
    let body = Body::new(reqwest::Body::from(reply));
    let packed = to_bytes(body, MAX_STATEMENT_BYTES).await;
    let packed = packed.map_err(|error| failure(describe(&error)))?;
    if snap::raw::decompress_len(&packed).is_ok_and(|size| size > MAX_STATEMENT_BYTES) {
        return Err(failure(format!("it is over {} KiB", MAX_STATEMENT_BYTES >> 10)));
    }
    snap::raw::Decoder::new().decompress_vec(&packed).map_err(|error| failure(error.to_string()))
}
