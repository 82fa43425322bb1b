//! The webhooks of registries, which are told apart by the shapes of their bodies.

use axum::http::HeaderMap;
use axum::http::request::Parts;
use serde_json::Value;

use super::webhook_auth::{in_authorization, in_query};
use crate::domain::types::image::{DOCKER_HUB, Image, host_key};
use crate::forge::webhook::{WebhookEvent, WebhookReader, first_text, host_of};

const GHCR: &str = "ghcr.io";

/// Reads the webhooks of distribution, ACR, Harbor, Quay and Docker Hub, and any CI job's `{"image": …}`.
pub struct RegistryWebhooks;

impl WebhookReader for RegistryWebhooks {
    fn shows_secret(&self, head: &Parts, secret: &str) -> bool {
        in_authorization(&head.headers, secret)
            || in_query(head.uri.query().unwrap_or_default(), secret)
    }

    fn signature_headers(&self) -> &'static [&'static str] {
        &["x-hub-signature-256"]
    }

    fn events(&self, _: &HeaderMap, body: &Value) -> Vec<WebhookEvent> {
        let all = |pointer| body.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let harbor = match first_text(body, &["/type"]) {
            Some("PUSH_ARTIFACT" | "DELETE_ARTIFACT") => Some("/event_data/resources"),
            Some("harbor.artifact.pushed" | "harbor.artifact.deleted") => Some("/data/resources"),
            _ => None,
        };
        let harbor = harbor.into_iter().flat_map(all).map(|resource| &resource["resource_url"]);
        let quay = body.get("updated_tags").map(|_| &body["docker_url"]);
        let self_named = harbor.chain(quay).filter_map(Value::as_str).filter_map(of_location);
        let hub = first_text(body, &["/repository/repo_name"])
            .and_then(|name| of_name(&format!("{DOCKER_HUB}/{name}")));
        let plain = first_text(body, &["/image"]).and_then(of_name);
        // ACR sends one of distribution's events as the whole body.
        let distribution = all("/events").chain([body]).filter_map(of_distribution);
        distribution.chain(self_named).chain(hub).chain(plain).collect()
    }
}

/// The event of a forge's own registry, which may come by any route.
pub fn of_package(body: &Value) -> Option<WebhookEvent> {
    let package = body.get("package").or(body.get("registry_package"))?;
    let kind =
        first_text(package, &["/package_type", "/ecosystem", "/type"]).unwrap_or("container");
    let owner = first_text(package, &["/namespace", "/owner/login"])?;
    let path = format!("{owner}/{}", first_text(package, &["/name"])?).to_lowercase();
    let named = first_text(package, &["/package_version/package_url"])
        .and_then(|url| url.split('/').next());
    let host = match (named.and_then(host_key), host_of(first_text(package, &["/html_url"]))) {
        (Some(host), _) => host,
        (None, web) if web.is_empty() || web == "github.com" => GHCR.to_owned(),
        (None, web) => web,
    };
    let is_image = ["container", "docker"].contains(&kind.to_lowercase().as_str());
    is_image.then(|| WebhookEvent::Image { sure: host == GHCR, host, path })
}

/// distribution also reports each blob, and each pull, the bot's own included.
fn of_distribution(event: &Value) -> Option<WebhookEvent> {
    first_text(event, &["/action"]).filter(|action| matches!(*action, "push" | "delete"))?;
    first_text(event, &["/target/tag"])?;
    let host = first_text(event, &["/request/host"]).and_then(host_key);
    let host = host.unwrap_or_else(|| host_of(first_text(event, &["/target/url"])));
    Some(WebhookEvent::Image {
        host,
        path: first_text(event, &["/target/repository"])?.to_owned(),
        sure: false,
    })
}

/// Harbor and Quay write `HOST/PATH`, with any tag or digest. The host may be an inner name.
fn of_location(location: &str) -> Option<WebhookEvent> {
    let (host, rest) = location.split_once('/')?;
    let path = rest.split([':', '@']).next()?.to_owned();
    Some(WebhookEvent::Image { host: host_key(host)?, path, sure: false })
}

/// An image as a manifest names it, with any tag and digest.
fn of_name(reference: &str) -> Option<WebhookEvent> {
    let name = reference.trim().split('@').next()?;
    let untagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let Image { host, path, .. } = Image::parse(untagged.map_or(name, |(name, _)| name)).ok()?;
    Some(WebhookEvent::Image { host, path, sure: true })
}
