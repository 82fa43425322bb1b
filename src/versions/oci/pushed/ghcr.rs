//! GHCR's push times, from GitHub's API. That wants a token with `read:packages`, and lists a
//! package's digests newest first, with no way to ask for one.

use std::sync::Arc;

use url::Url;

use super::api::VendorApi;
use super::{PushTimes, TagPush, time_in};
use crate::domain::types::registry::ManifestAnswer;
use crate::domain::types::text::authority;
use crate::sys::http::next_link;
use crate::versions::oci::login::Grant;

pub const REGISTRY: &str = "ghcr.io";
pub const API: &str = "api.github.com";
const MAX_PAGES: usize = 10;

pub struct VersionPage {
    times: PushTimes,
    has_next: bool,
}

pub async fn ask(api: &VendorApi<'_>, digest: &str) -> ManifestAnswer<TagPush> {
    let Some((owner, name)) = api.owner_and_rest("%2F") else { return Ok(None) };
    let (grant, is_forges) = match registry_token(api).await {
        Some(grant) => (Some(grant), false),
        None => (api.forge_token()?, true),
    };
    let Some(grant) = grant else { return Ok(None) };
    // Nothing else tells which kind of owner it is.
    'kinds: for kind in ["orgs", "users"] {
        let path = format!("{kind}/{owner}/packages/container/{name}/versions");
        for number in 1..=MAX_PAGES {
            let url = api.url(&path, &[("per_page", "100"), ("page", &number.to_string())]);
            let read = read_page(api, &url, &grant);
            let Some(page) = api.answers.version_pages.get((url.clone(), is_forges), read).await?
            else {
                continue 'kinds;
            };
            if let Some(time) = page.times.get(digest) {
                return api.push(Some(digest), Some(*time));
            }
            if !page.has_next {
                break;
            }
        }
        return Err(api.unreadable());
    }
    Ok(None)
}

/// The password for ghcr.io is a GitHub token. That of a mirror is not, and stays with the mirror.
async fn registry_token(api: &VendorApi<'_>) -> Option<Grant> {
    if !shares_logins(&api.session.connection.root, &api.base) {
        return None;
    }
    Some(format!("Bearer {}", api.session.login.credential().await?.secret()).into())
}

fn shares_logins(registry: &Url, api: &Url) -> bool {
    registry.origin() == api.origin()
        || (authority(registry) == REGISTRY && authority(api) == API && api.scheme() == "https")
}

async fn read_page(
    api: &VendorApi<'_>,
    url: &Url,
    grant: &Grant,
) -> ManifestAnswer<Arc<VersionPage>> {
    let reply = api.get(url, Some(grant)).await?;
    // A 403 is either a token without the right, or a rate limit.
    let is_limited =
        reply.header("x-ratelimit-remaining") == Some("0") || reply.header("retry-after").is_some();
    let silent: &[u16] = if is_limited { &[] } else { &[401, 403, 404] };
    let Some(page) = api.read(&reply, silent)? else { return Ok(None) };
    let versions = page.as_array().into_iter().flatten();
    let times = versions.filter_map(|version| {
        Some((version["name"].as_str()?.to_owned(), time_in(&version["created_at"])?))
    });
    let has_next = next_link(&reply.headers).is_some();
    Ok(Some(Arc::new(VersionPage { times: times.collect(), has_next })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_password_goes_to_github_only_from_ghcr() {
        for (registry, api, is_sent) in [
            ("https://ghcr.io/v2/", "https://api.github.com/", true),
            ("https://mirror.test/v2/", "https://mirror.test/", true),
            ("https://mirror.test/v2/", "https://api.github.com/", false),
            ("https://ghcr.io/v2/", "https://mirror.test/", false),
            ("https://ghcr.io/v2/", "http://api.github.com/", false),
        ] {
            let (registry, api) = (registry.parse().unwrap(), api.parse().unwrap());
            assert_eq!(shares_logins(&registry, &api), is_sent, "{registry} {api}");
        }
    }
}
