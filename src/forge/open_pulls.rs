//! Lists the open pull requests that concern the bot, at a cost that strangers cannot raise.
//!
//! One page usually holds all of a repository's. Anyone can open more and larger ones, so where
//! they do not fit, the server is asked for the bot's authors and branches alone.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use super::api::Api;
use super::errors::ApiError;
use super::paging::{Paged, all_pages};
use super::pulls::LIST_PULLS;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::{Account, PullRequest};

/// A page of everyone's pull requests is dropped at this size.
const MAX_UNFILTERED_MIB: usize = 8;
/// How many pages are searched for other accounts' pull requests where there is no filter by branch.
const MAX_UNFILTERED_PAGES: usize = 20;

#[derive(Clone, Copy)]
pub enum PullFilter<'a> {
    None,
    Author(&'a str),
    Branch(&'a str),
}

/// How one kind of forge lists open pull requests.
#[async_trait]
pub trait OpenPullLister: Sync {
    const PAGE_SIZE: u8;
    const FILTERS_BY_AUTHOR: bool;
    const FILTERS_BY_BRANCH: bool;

    async fn open_page(
        &self,
        api: &Api,
        filter: PullFilter<'_>,
        number: u32,
    ) -> Result<Paged<Vec<PullRequest>>, ApiError>;
}

/// Does what [`super::Forge::open_pulls`] says, and puts the newest first.
pub async fn list_open<L: OpenPullLister>(
    lister: &L,
    api: &Api,
    account: &Account,
    branches: &[&str],
    former_authors: &[String],
) -> Result<Vec<PullRequest>, Problem> {
    // Paging stops where asking for each branch costs no more.
    let pages = match branches.len() {
        0 => 1,
        count if L::FILTERS_BY_BRANCH => count,
        _ => MAX_UNFILTERED_PAGES,
    };
    let (mut pulls, are_all) = unfiltered(lister, api, pages).await?;
    if !are_all {
        let logins = former_authors.iter().chain([&account.login]);
        let authors: Vec<_> = logins.filter(|login| !login.is_empty()).collect();
        if L::FILTERS_BY_AUTHOR {
            for author in &authors {
                pulls.extend(filtered(lister, api, PullFilter::Author(author)).await?);
            }
        }
        if L::FILTERS_BY_BRANCH {
            for branch in without_pull(branches, &pulls, &authors) {
                pulls.extend(filtered(lister, api, PullFilter::Branch(branch)).await?);
            }
        }
    }
    let by_number = BTreeMap::from_iter(pulls.into_iter().map(|pull| (pull.number, pull)));
    Ok(by_number.into_values().rev().collect())
}

/// Up to so many pages of everyone's, and whether those were all.
async fn unfiltered<L: OpenPullLister>(
    lister: &L,
    api: &Api,
    pages: usize,
) -> Result<(Vec<PullRequest>, bool), ApiError> {
    let (api, mut pulls) = (api.with_max_reply(MAX_UNFILTERED_MIB), Vec::new());
    for number in (1..).take(pages) {
        let page = match lister.open_page(&api, PullFilter::None, number).await {
            Err(error) if error.reply_is(|reply| reply.is_too_large) => break,
            page => page?,
        };
        let is_last = page.is_last(L::PAGE_SIZE);
        pulls.extend(page.content.into_iter().filter(|pull| !pull.from_fork));
        if is_last {
            return Ok((pulls, true));
        }
    }
    Ok((pulls, false))
}

async fn filtered<L: OpenPullLister>(
    lister: &L,
    api: &Api,
    filter: PullFilter<'_>,
) -> Result<Vec<PullRequest>, ApiError> {
    all_pages(LIST_PULLS, L::PAGE_SIZE, |number| lister.open_page(api, filter, number)).await
}

/// The branches from which none of `authors` has one of `pulls`.
fn without_pull<'a>(
    branches: &[&'a str],
    pulls: &[PullRequest],
    authors: &[&String],
) -> Vec<&'a str> {
    let is_theirs = |pull: &&PullRequest| {
        !pull.from_fork
            && authors.iter().any(|login| login.eq_ignore_ascii_case(&pull.author.login))
    };
    let found = BTreeSet::from_iter(pulls.iter().filter(is_theirs).map(|pull| pull.head.as_str()));
    branches.iter().copied().filter(|branch| !found.contains(branch)).collect()
}
