//! Push times. The standard API has none: Google's registries put them in the list of tags, and
//! Docker Hub has an API of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::Registries;
use super::lookup::{Lookup, Want};
use crate::domain::types::image::{DOCKER_HUB, Image, is_tag};
use crate::domain::types::registry::ManifestAnswer;

const HUB_API: &str = "hub.docker.com";

/// By tag.
pub type PushTimes = BTreeMap<String, Timestamp>;

#[derive(Deserialize)]
struct Listed {
    manifest: BTreeMap<String, Upload>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Upload {
    tag: Option<Vec<String>>,
    time_uploaded_ms: Option<String>,
}

/// Those on a page of tags.
pub fn listed(page: &[u8]) -> PushTimes {
    let listed = memchr::memmem::find(page, b"\"timeUploadedMs\"")
        .and_then(|_| serde_json::from_slice::<Listed>(page).ok());
    let mut times = PushTimes::new();
    for upload in listed.into_iter().flat_map(|listed| listed.manifest.into_values()) {
        let millis = upload.time_uploaded_ms.and_then(|text| text.parse().ok());
        let time = millis.filter(|ms| *ms > 0).and_then(|ms| Timestamp::from_millisecond(ms).ok());
        let tags = upload.tag.into_iter().flatten().filter(|tag| is_tag(tag));
        times.extend(tags.filter_map(|tag| Some((tag, time?))));
    }
    times
}

impl Registries {
    /// `None` where the registry does not tell.
    pub async fn pushed(&self, image: &Image, tag: &str) -> ManifestAnswer<Timestamp> {
        if !is_tag(tag) {
            return Ok(None);
        }
        if let Some(time) = self.listing(image).await?.1.get(tag) {
            return Ok(Some(*time));
        }
        // Whoever mirrors Docker Hub may not be able to reach it.
        let routes = &self.shared.routes;
        if image.host != DOCKER_HUB || (routes.mirrors(DOCKER_HUB) && !routes.mirrors(HUB_API)) {
            return Ok(None);
        }
        let ask = async {
            routes.admit(image)?;
            let session = self.session_at(routes.roots(HUB_API), "").await?;
            on_hub(&session.lookup(&format!("repositories/{}", image.path)).await, tag).await
        };
        self.push_times.get((image.clone(), tag.to_owned()), ask).await
    }
}

/// A private repository gives 404.
async fn on_hub(lookup: &Lookup<'_>, tag: &str) -> ManifestAnswer<Timestamp> {
    let (url, want) =
        (lookup.url(&format!("tags/{tag}")), Want { accept: "application/json", max_mib: 1 });
    let reply = lookup.request(Method::GET, &url, want).await?;
    if matches!(reply.status.as_u16(), 400 | 401 | 403 | 404 | 405) {
        return Ok(None);
    }
    if !reply.status.is_success() {
        return Err(lookup.refusal(&reply));
    }
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    Ok(body["tag_last_pushed"].as_str().and_then(|text| text.parse().ok()))
}
