//! Docker Hub's push times. They are asked for without a login, so a private repository has none.

use super::api::VendorApi;
use super::{TagPush, time_in};
use crate::domain::types::registry::ManifestAnswer;

pub const API: &str = "hub.docker.com";

pub async fn ask(api: &VendorApi<'_>, tag: &str) -> ManifestAnswer<TagPush> {
    let url = api.url(&format!("v2/repositories/{}/tags/{tag}", api.name), &[]);
    let Some(found) = api.read(&api.get(&url, None).await?, &[404])? else { return Ok(None) };
    // An old tag of a single image has no digest but that image's.
    let only_image = found["images"].as_array().filter(|images| images.len() == 1);
    let digest = found["digest"].as_str().or_else(|| only_image?[0]["digest"].as_str());
    api.push(digest, time_in(&found["tag_last_pushed"]))
}
