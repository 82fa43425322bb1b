//! Numbered pages with a `Link` header, as both forges have them.

use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::Site;
use crate::support::forge::wire::{Reply, Request};

pub struct Page {
    pub number: usize,
    pub size: usize,
    pub last: usize,
}

impl Page {
    /// The page that `request` asks for, out of `total` items.
    pub fn requested(site: &Site, request: &Request, default_size: usize, total: usize) -> Page {
        let query = request.query();
        let positive = |name: &str| query.get(name)?.parse().ok().filter(|n: &usize| *n > 0);
        let size = positive("per_page").unwrap_or(default_size).min(site.max_page_size);
        Page { number: positive("page").unwrap_or(1), size, last: total.div_ceil(size).max(1) }
    }

    pub fn previous(&self) -> Option<usize> {
        (self.number > 1).then(|| self.number - 1)
    }

    pub fn next(&self) -> Option<usize> {
        (self.number < self.last).then(|| self.number + 1)
    }

    pub fn reply(&self, items: impl Iterator<Item = Value>) -> Reply {
        let before = (self.number - 1).saturating_mul(self.size);
        Reply::json(200, &items.skip(before).take(self.size).collect())
    }
}

/// Adds a `Link` header with those of the relations that have a page.
pub fn with_links(
    reply: Reply,
    site: &Site,
    request: &Request,
    relations: [(&str, Option<usize>); 4],
) -> Reply {
    let link = |(relation, page): (&str, Option<usize>)| {
        let mut query = request.query();
        query.insert("page".to_owned(), page?.to_string());
        let query = Serializer::new(String::new()).extend_pairs(query).finish();
        Some(format!("<{}{}?{query}>; rel=\"{relation}\"", site.origin, request.path()))
    };
    let links: Vec<String> = relations.into_iter().filter_map(link).collect();
    if links.is_empty() { reply } else { reply.with("link", &links.join(", ")) }
}
