//! The push times of Gitea and Forgejo. Their API wants a login even for a public package.

use serde_json::Value;

use super::api::VendorApi;
use super::{TagPush, time_in};
use crate::domain::types::registry::ManifestAnswer;

pub async fn ask(api: &VendorApi<'_>, tag: &str) -> ManifestAnswer<TagPush> {
    let Some((owner, name)) = api.owner_and_rest("%2F") else { return Ok(None) };
    let grant = match api.basic().await {
        Some(login) => Some(login),
        None => api.forge_token()?,
    };
    let get = async |rest: &str| -> ManifestAnswer<Value> {
        let url = api.url(&format!("api/v1/packages/{owner}/container/{name}/{tag}{rest}"), &[]);
        api.read(&api.get(&url, grant.as_ref()).await?, &[401, 403, 404])
    };
    // The digest is read first, so that a push between the two requests makes the time later.
    let Some(files) = get("/files").await? else { return Ok(None) };
    let version = get("").await?.unwrap_or_default();
    let manifest = files.as_array().into_iter().flatten().find(|it| it["name"] == "manifest.json");
    let digest =
        manifest.and_then(|file| file["sha256"].as_str()).map(|sum| format!("sha256:{sum}"));
    api.push(digest.as_deref(), time_in(&version["created_at"]))
}
