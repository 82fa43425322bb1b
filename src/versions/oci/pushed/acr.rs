//! The push times of Azure Container Registry.

use super::api::VendorApi;
use super::{TagPush, time_in};
use crate::domain::types::registry::ManifestAnswer;

pub async fn ask(api: &VendorApi<'_>, tag: &str) -> ManifestAnswer<TagPush> {
    let url = api.url(&format!("acr/v1/{}/_tags/{tag}", api.name), &[]);
    let reply = api.get(&url, api.registry_token("metadata_read").await?.as_ref()).await?;
    let Some(found) = api.read(&reply, &[404])? else { return Ok(None) };
    let found = &found["tag"];
    // A tag that moves keeps its `createdTime`, which alone is thus no answer.
    let time = time_in(&found["lastUpdateTime"]);
    api.push(found["digest"].as_str(), time.and(time.max(time_in(&found["createdTime"]))))
}
