//! The push times of GitLab's registry, which has them only with its metadata database. The
//! `created_at` of GitLab's main API will not do, since that can be the build time.

use super::api::VendorApi;
use super::{TagPush, time_in};
use crate::domain::types::registry::ManifestAnswer;
use crate::sys::http::next_link;
use crate::versions::oci::tags::follow;

/// The filter also matches every tag that contains the name.
const MAX_PAGES: usize = 10;

pub async fn ask(api: &VendorApi<'_>, tag: &str) -> ManifestAnswer<TagPush> {
    let path = format!("gitlab/v1/repositories/{}/tags/list/", api.name);
    let first = api.url(&path, &[("name", tag), ("n", "1000")]);
    let (grant, mut url) = (api.registry_token("pull").await?, first.clone());
    for _ in 0..MAX_PAGES {
        let reply = api.get(&url, grant.as_ref()).await?;
        let Some(page) = api.read(&reply, &[404])? else { return Ok(None) };
        if let Some(found) = page.as_array().into_iter().flatten().find(|it| it["name"] == tag) {
            let times =
                ["published_at", "created_at", "updated_at"].map(|key| time_in(&found[key]));
            return api.push(found["digest"].as_str(), times[0].or(times[1].max(times[2])));
        }
        match next_link(&reply.headers).and_then(|link| follow(&first, &link)) {
            Some(next) => url = next,
            None => break,
        }
    }
    Err(api.unreadable())
}
