//! Lists every tag of a repository. A partial list would pick a wrong tag, so it is an error.

use std::collections::{BTreeSet, HashSet};

use reqwest::Method;
use serde::Deserialize;
use url::Url;

use super::session::Session;
use super::transport::Reply;
use super::{Listing, is_tag};
use crate::diagnostic::Problem;
use crate::http::next_link;

/// The most that every known registry accepts.
const PAGE_SIZE: usize = 1000;
const MAX_PAGES: usize = 10_000;

#[derive(Deserialize)]
struct Page {
    name: Option<String>,
    /// Null, or even absent, when there are none.
    #[serde(default, deserialize_with = "present")]
    tags: Option<Option<Vec<String>>>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    field: D,
) -> Result<Option<Option<Vec<String>>>, D::Error> {
    Option::deserialize(field).map(Some)
}

pub async fn list(session: &Session, path: &str) -> Listing {
    let mut first = session.url(path, "tags/list");
    first.set_query(Some(&format!("n={PAGE_SIZE}")));
    let endless = |how: &str| {
        let cause = format!("the list from {} {how}", session.host());
        Problem::new(
            cause,
            "check the registry and any proxy before it; no tag is chosen from a partial list",
        )
    };
    let (mut tags, mut visited) = (BTreeSet::new(), HashSet::new());
    // A guess is a page that no link promised.
    let mut next = Some((first.clone(), false));
    while let Some((url, is_guess)) = next {
        if !visited.insert(url.clone()) {
            return Err(endless("goes round in a circle"));
        }
        if visited.len() > MAX_PAGES {
            return Err(endless(&format!("has more than {MAX_PAGES} pages")));
        }
        let reply = session.request(Method::GET, &url, path, "application/json").await?;
        if is_guess && matches!(reply.status.as_u16(), 400 | 404 | 405 | 422) {
            break;
        }
        let page = read_page(session, &reply).map_err(|problem| match visited.len() {
            1 => problem,
            number => problem.about(format!("page {number}")),
        })?;
        let (known, last) = (tags.len(), page.last().filter(|_| page.len() == PAGE_SIZE).cloned());
        tags.extend(page);
        next = match (next_link(&reply.headers), last) {
            (Some(link), _) => Some((
                follow(&first, &link).ok_or_else(|| endless("has a link that leads nowhere"))?,
                false,
            )),
            (None, Some(last)) if tags.len() > known => {
                let mut url = first.clone();
                url.query_pairs_mut().append_pair("last", &last);
                Some((url, true))
            }
            (None, _) => None,
        };
    }
    let listed = tags.len();
    tags.retain(|tag| is_tag(tag));
    if tags.len() < listed {
        tracing::warn!(
            host = session.host(),
            path,
            count = listed - tags.len(),
            "ignoring names that are not valid tags"
        );
    }
    Ok(tags.into_iter().collect())
}

fn read_page(session: &Session, reply: &Reply) -> Result<Vec<String>, Problem> {
    if !reply.status.is_success() {
        return Err(session.refusal(reply));
    }
    match serde_json::from_slice(&reply.body) {
        Ok(Page { tags: Some(tags), .. }) => Ok(tags.unwrap_or_default()),
        Ok(Page { name: Some(_), .. }) => Ok(Vec::new()),
        _ => Err(Problem::new(
            format!("the answer from {} is not a list of tags", session.host()),
            "check that this host is a container registry, and that no login page stands before it",
        )),
    }
}

/// Some registries get the link's host or path wrong, so only its query is taken where it has one.
fn follow(first: &Url, link: &str) -> Option<Url> {
    let link = first.join(link).ok()?;
    if link.query().is_none() {
        return (link.origin() == first.origin()).then_some(link);
    }
    let mut url = first.clone();
    url.set_query(link.query());
    Some(url)
}
