//! Quay's push times. Its API takes no registry login, so a private repository has none.

use jiff::Timestamp;

use super::TagPush;
use super::api::VendorApi;
use crate::domain::types::registry::ManifestAnswer;

pub async fn ask(api: &VendorApi<'_>, tag: &str) -> ManifestAnswer<TagPush> {
    let query = [("specificTag", tag), ("onlyActiveTags", "true")];
    let url = api.url(&format!("api/v1/repository/{}/tag/", api.name), &query);
    let reply = api.get(&url, None).await?;
    let Some(found) = api.read(&reply, &[401, 403, 404])? else { return Ok(None) };
    let mut tags = found["tags"].as_array().into_iter().flatten();
    let found = tags.find(|found| found["name"] == tag).ok_or_else(|| api.unreadable())?;
    let time = found["start_ts"].as_i64().and_then(|start| Timestamp::from_second(start).ok());
    api.push(found["manifest_digest"].as_str(), time)
}
