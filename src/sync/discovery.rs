//! Turns the entries that name an owner into that owner's repositories.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use crate::config::RepoConfig;
use crate::domain::report::{Report, RepositoryReport};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::forge::{RepoSummary, list_repositories};
use crate::sys::http::Http;

pub type OwnerListing = Result<Vec<RepoSummary>, Diagnostic>;

pub async fn list(http: &Http, owner: &RepoConfig) -> OwnerListing {
    let (Some(discover), Some((address, credential))) = (&owner.discover, owner.credentials()?)
    else {
        return Ok(Vec::new());
    };
    let listing = list_repositories(http, address, credential, discover.topic.as_deref()).await;
    listing.map_err(|problem| problem.general(Code::Forge))
}

/// What there is to say about an owner itself.
pub fn report(owner: &RepoConfig, listing: &OwnerListing) -> Report {
    let mut report = Report::empty();
    match listing {
        Err(error) => report.add_diagnostics([error.clone()]),
        Ok(listed) if listed.iter().all(|summary| owner.pick(owner, summary).is_none()) => {
            let cause = format!(
                "`discover` picks no repository, of {} that the forge lists as not archived",
                listed.len()
            );
            let remedy =
                "check `topic`, `names` and `forks`, and that the token can see the repositories";
            report.add_diagnostics([Problem::new(cause, remedy).general(Code::NothingDiscovered)]);
        }
        Ok(_) => {}
    }
    report
}

/// The entries, each owner followed by its repositories. An entry of a repository's own wins. Else
/// the first that picks it does, whichever listed it, so a late or failed listing changes no settings.
pub fn expand<'a>(
    entries: &[RepoConfig],
    listing_of: impl Fn(usize) -> &'a [RepoSummary],
) -> Vec<RepoConfig> {
    let mut known: BTreeSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    let owners: Vec<_> = entries.iter().enumerate().filter(|(_, e)| e.discover.is_some()).collect();
    let mut all = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let member = |listed| {
            owners.iter().take_while(|(at, _)| *at <= index).find_map(|(at, owner)| {
                let mut member = owner.pick(entry, listed)?;
                member.found_by = Some(*at);
                Some(member)
            })
        };
        all.push(entry.clone());
        let members = listing_of(index).iter().filter_map(member);
        all.extend(members.filter(|member| known.insert(member.key.clone())));
    }
    let mut tenants = BTreeMap::<_, Vec<_>>::new();
    for tenant in all.iter().filter(|repository| repository.discover.is_none()) {
        for policy_repo in &tenant.policy_repos {
            tenants.entry(policy_repo.key.clone()).or_default().push(tenant.url.clone());
        }
    }
    all.iter_mut().for_each(|repository| {
        repository.tenants = tenants.get(&repository.key).cloned().unwrap_or_default()
    });
    all
}

/// The repositories to serve, and a report for each owner that has a diagnostic.
pub async fn discover(
    http: &Http,
    entries: &[RepoConfig],
) -> (Vec<RepoConfig>, Vec<RepositoryReport>) {
    let ask = async |entry: &RepoConfig| match entry.discover {
        Some(_) => Some(list(http, entry).await),
        None => None,
    };
    let listings = join_all(entries.iter().map(ask)).await;
    let found = |index: usize| match &listings[index] {
        Some(Ok(listed)) => &listed[..],
        _ => &[],
    };
    let mut repositories = expand(entries, found);
    repositories.retain(|repository| repository.discover.is_none());
    let reports = entries.iter().zip(&listings).filter_map(|(owner, listing)| {
        let report = report(owner, listing.as_ref()?);
        (!report.diagnostics.is_empty())
            .then(|| RepositoryReport { url: owner.url.clone(), report })
    });
    (repositories, reports.collect())
}
