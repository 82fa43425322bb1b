//! Lists every tag of a repository. A partial list would pick a wrong tag, so it is an error.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use reqwest::Method;
use url::Url;

use super::lookup::{Lookup, Want};
use super::memory_limit::MAX_KEPT_MIB;
use super::page::TagPage;
use super::pushed;
use super::pushed::PushTimes;
use super::transport::RegistryReply;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::fingerprint;
use crate::sys::http::next_link;

/// The values of `n` that are tried, in order. Last of all, the registry chooses.
const PAGE_SIZES: [usize; 2] = [1000, 100];
const PAGE: Want<'_> = Want { accept: "application/json", max_mib: 64 };
const MAX_TAGS: usize = 1_000_000;
const MAX_PAGES: usize = 5000;
const MAX_IDLE_PAGES: usize = 100;
const MAX_LISTING_MIB: usize = 128;

/// Every tag, and the push times that came with them.
pub type ListedTags = Result<(Arc<[String]>, Arc<PushTimes>), Problem>;

/// The pages so far.
#[derive(Default)]
struct Pages {
    all: TagPage,
    number: usize,
    bytes: usize,
    /// How many in a row were empty, or ended as the one before.
    idle: usize,
}

impl Pages {
    fn add(&mut self, page: TagPage, bytes: usize) {
        let moved = page.last.is_some() && page.last != self.all.last;
        self.idle = if moved { 0 } else { self.idle + 1 };
        self.all.lines += &page.lines;
        self.all.count += page.count;
        self.all.invalid += page.invalid;
        self.all.last = page.last.or(self.all.last.take());
        self.number += 1;
        self.bytes += bytes;
    }

    /// The limit that is passed, if any.
    fn excess(&self) -> Option<String> {
        let limits = [
            (self.all.count, MAX_TAGS, "tags"),
            (self.number, MAX_PAGES, "pages"),
            (self.idle, MAX_IDLE_PAGES, "pages in a row with nothing new"),
            (self.bytes.div_ceil(1 << 20), MAX_LISTING_MIB, "MiB"),
        ];
        let (_, limit, unit) = limits.iter().find(|(value, limit, _)| value > limit)?;
        Some(format!("a list of more than {limit} {unit}"))
    }
}

pub async fn list(lookup: &Lookup<'_>) -> ListedTags {
    let partial = |how: &str| {
        Problem::new(
            format!("the list from {} {how}", lookup.host()),
            "check the registry and any proxy before it; no tag is chosen from a partial list",
        )
    };
    let (started, timeout) =
        (Instant::now(), lookup.session.connection.shared.routes.retries.transfer_timeout);
    let (mut pages, mut visited, mut full_pages) =
        (Pages::default(), HashSet::new(), HashSet::new());
    let mut times = PushTimes::new();
    let (first, size, reply) = first_page(lookup).await?;
    let mut first_reply = Some(reply);
    // A guess is a page that no link promised.
    let mut next = Some((first.clone(), false));
    while let Some((url, is_guess)) = next {
        if !visited.insert(fingerprint([url.as_str()], 32)) {
            return Err(partial("goes round in a circle"));
        }
        if started.elapsed() > timeout {
            return Err(partial(&format!(
                "takes more than `retries.transferTimeout`, {}",
                humantime::format_duration(timeout)
            )));
        }
        let reply = match first_reply.take() {
            Some(reply) => reply,
            None => lookup.request(Method::GET, &url, PAGE).await?,
        };
        if is_guess && matches!(reply.status.as_u16(), 400 | 404 | 405 | 422) {
            break;
        }
        let page = read_page(lookup, &reply).map_err(|problem| match pages.number {
            0 => problem,
            before => problem.about(format!("page {}", before + 1)),
        })?;
        next = match (next_link(&reply.headers), &page.last) {
            (Some(link), _) => Some((
                follow(&first, &link).ok_or_else(|| partial("has a link that leads nowhere"))?,
                false,
            )),
            // A registry that ignores `last` sends the same tags again, in any order.
            (None, Some(last)) if Some(page.count) == size && full_pages.insert(content(&page)) => {
                let mut url = first.clone();
                url.query_pairs_mut().append_pair("last", last);
                Some((url, true))
            }
            (None, _) => None,
        };
        times.append(&mut pushed::listed(&reply.body));
        pages.add(page, reply.body.len());
        if let Some(what) = pages.excess() {
            return Err(lookup.excess(&what));
        }
    }
    finish(lookup, &pages.all, times)
}

/// Asks for the largest page that the registry takes. Returns its address and its size too.
async fn first_page(lookup: &Lookup<'_>) -> Result<(Url, Option<usize>, RegistryReply), Problem> {
    let known = &lookup.session.connection.refused_page_sizes;
    let mut refused = known.load(Relaxed);
    loop {
        let (mut url, size) = (lookup.url("tags/list"), PAGE_SIZES.get(refused).copied());
        url.set_query(size.map(|size| format!("n={size}")).as_deref());
        let reply = lookup.request(Method::GET, &url, PAGE).await?;
        if size.is_some() && matches!(reply.status.as_u16(), 400 | 405 | 413 | 416 | 422) {
            refused += 1;
            continue;
        }
        if reply.status.is_success() {
            known.fetch_max(refused, Relaxed);
        }
        return Ok((url, size, reply));
    }
}

fn finish(lookup: &Lookup<'_>, all: &TagPage, times: PushTimes) -> ListedTags {
    let (host, path) = (lookup.host(), lookup.path.as_str());
    let bytes = all.lines.len() + times.keys().map(String::len).sum::<usize>();
    if !lookup.session.connection.shared.memory.keep(all.count + times.len(), bytes) {
        return Err(Problem::new(
            format!(
                "with this list from {host}, the long lists of the pass exceed {MAX_KEPT_MIB} MiB"
            ),
            "delete old tags, or spread the repositories over several runs with `--shard`",
        ));
    }
    if all.invalid > 0 {
        tracing::warn!(host, path, count = all.invalid, "ignoring names that are not valid tags");
    }
    Ok((sorted(all).into_iter().map(str::to_owned).collect(), Arc::new(times)))
}

fn sorted(page: &TagPage) -> Vec<&str> {
    let mut tags: Vec<_> = page.lines.lines().collect();
    tags.sort_unstable();
    tags.dedup();
    tags
}

fn content(page: &TagPage) -> String {
    fingerprint(sorted(page), 32)
}

fn read_page(lookup: &Lookup<'_>, reply: &RegistryReply) -> Result<TagPage, Problem> {
    if !reply.status.is_success() {
        return Err(lookup.refusal(reply));
    }
    TagPage::read(&reply.body).ok_or_else(|| {
        Problem::new(
            format!("the answer from {} is not a list of tags", lookup.host()),
            "check that this host is a container registry, and that no login page stands before it",
        )
    })
}

/// Some registries get the link's host or path wrong, so only its query is taken where it has one.
pub fn follow(first: &Url, link: &str) -> Option<Url> {
    let link = first.join(link).ok()?;
    if link.query().is_none() {
        return (link.origin() == first.origin()).then_some(link);
    }
    let mut url = first.clone();
    url.set_query(link.query());
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_never_leaves_the_origin() {
        let first: Url = "https://r.test/v2/web/tags/list?n=1000".parse().unwrap();
        for host in ["//169.254.0.9", "https://[fe80::1]", "http://r.test", "https://r.test@x.test"]
        {
            let next = follow(&first, &format!("{host}/x?last=a")).unwrap();
            assert_eq!(next.as_str(), "https://r.test/v2/web/tags/list?last=a");
            assert_eq!(follow(&first, &format!("{host}/x")), None);
        }
    }

    #[test]
    fn each_limit_ends_an_endless_list() {
        for (count, bytes, last_page, words) in [
            (1000, 20_000, 1001, "1000000 tags"),
            (1, 20, 5001, "5000 pages"),
            (0, 20, 101, "nothing new"),
            (1, 60 << 20, 3, "128 MiB"),
        ] {
            let mut pages = Pages::default();
            while pages.excess().is_none() {
                let last = (count > 0).then(|| pages.number.to_string());
                pages.add(TagPage { count, last, ..TagPage::default() }, bytes);
            }
            assert_eq!(pages.number, last_page);
            assert!(pages.excess().unwrap().contains(words));
        }
    }
}
