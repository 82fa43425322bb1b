//! Harbor's push times.

use super::api::VendorApi;
use super::{TagPush, time_in};
use crate::domain::types::registry::ManifestAnswer;

/// The tag is sought among those of the digest, so the time is no other digest's.
pub async fn ask(api: &VendorApi<'_>, tag: &str, digest: &str) -> ManifestAnswer<TagPush> {
    let Some((project, name)) = api.owner_and_rest("%252F") else { return Ok(None) };
    let path = format!("api/v2.0/projects/{project}/repositories/{name}/artifacts/{digest}/tags");
    let url = api.url(&path, &[("q", &format!("name={tag}")), ("page_size", "100")]);
    let reply = api.get(&url, api.basic().await.as_ref()).await?;
    let Some(found) = api.read(&reply, &[404])? else { return Ok(None) };
    let found = found.as_array().into_iter().flatten().find(|found| found["name"] == tag);
    api.push(Some(digest), found.and_then(|found| time_in(&found["push_time"])))
}
