//! Which creation times the policies that order by them need, and what the answers mean.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::catalog::Catalog;
use crate::domain::policy::Rule;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::id::PolicyId;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{BuildTime, TagListing};

/// The tags of each such policy.
pub struct MissingBuildTimes(BTreeMap<PolicyId, BTreeSet<String>>);

impl MissingBuildTimes {
    /// The tags that match, and the tag in Git if it would: a listing can trail a push.
    pub fn new(
        catalog: &Catalog,
        policies: impl IntoIterator<Item = PolicyId>,
        listings: &BTreeMap<Image, TagListing>,
    ) -> Self {
        let by_time = policies
            .into_iter()
            .filter(|&index| matches!(catalog.policies[index].policy.rule, Rule::Newest(_)));
        let mut undated: BTreeMap<_, _> = by_time.map(|index| (index, BTreeSet::new())).collect();
        for (&index, tags) in &mut undated {
            let resolved = &catalog.policies[index];
            let Some(Ok(listed)) = listings.get(&resolved.image) else { continue };
            let own = catalog.targets.iter().filter(|target| target.policy == Some(index));
            let current = own.filter_map(|target| target.parts().tag);
            let all =
                listed.iter().map(String::as_str).chain(current.filter(|tag| !tag.is_empty()));
            tags.extend(all.filter(|tag| resolved.policy.accepts(tag)).map(str::to_owned));
        }
        Self(undated)
    }

    pub fn questions(&self, catalog: &Catalog) -> BTreeSet<(Image, String)> {
        let of_policy = |(&index, tags): (&PolicyId, &BTreeSet<String>)| {
            tags.iter()
                .map(|tag| (catalog.policies[index].image.clone(), tag.clone()))
                .collect::<Vec<_>>()
        };
        self.0.iter().flat_map(of_policy).collect()
    }

    /// `answers` holds every one of the questions.
    pub fn date(
        self,
        catalog: &mut Catalog,
        listings: &BTreeMap<Image, TagListing>,
        answers: &BTreeMap<(Image, String), Result<BuildTime, Problem>>,
    ) {
        for (index, tags) in self.0 {
            let resolved = &mut catalog.policies[index];
            let Rule::Newest(times) = &mut resolved.policy.rule else { continue };
            let is_lenient = times.is_for_argo_cd;
            let is_gone = |tag: &String| {
                answers[&(resolved.image.clone(), tag.clone())] == Ok(BuildTime::Gone)
            };
            // Image Updater replaces a tag in Git that is gone, or that never was more than a placeholder.
            let listed = listings.get(&resolved.image).and_then(|listing| listing.as_ref().ok());
            let counts = |tag: &String| {
                !(is_lenient && is_gone(tag)) || listed.is_some_and(|all| all.contains(tag))
            };
            let time = |tag: String| {
                let time =
                    answers[&(resolved.image.clone(), tag.clone())].clone().and_then(meaning);
                (tag, time)
            };
            times.fill(tags.into_iter().filter(counts).map(time).collect());
        }
    }
}

fn meaning(created: BuildTime) -> Result<i64, Problem> {
    match created {
        BuildTime::At(time) => Ok(time),
        BuildTime::Unknown(why) => Err(Problem::new(
            why.as_str(),
            "narrow the filter to leave it out, build with a real time, or order by version",
        )),
        BuildTime::Gone => Err(Problem::new(
            "the registry has no such image",
            "if it is the tag in Git, replace that with one that exists; else narrow the filter",
        )),
    }
}
