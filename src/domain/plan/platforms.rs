//! Narrows the policies that name platforms to the tags that have one of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::catalog::{Catalog, ResolvedPolicy};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::id::PolicyId;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{ImagePlatforms, ManifestAnswer, TagListing};
use crate::go::regexp::Pattern;

type Listings = BTreeMap<Image, TagListing>;

fn candidates<'a>(
    resolved: &'a ResolvedPolicy,
    listings: &'a Listings,
) -> impl Iterator<Item = &'a String> {
    let listed = listings.get(&resolved.image).filter(|_| !resolved.platforms.is_empty());
    listed
        .into_iter()
        .flatten()
        .flat_map(|tags| tags.iter())
        .filter(|tag| resolved.policy.accepts(tag))
}

/// The tags whose platforms must be known.
pub fn platform_questions(
    catalog: &Catalog,
    policies: &BTreeSet<PolicyId>,
    listings: &Listings,
) -> BTreeSet<(Image, String)> {
    let all = policies.iter().map(|&id| &catalog.policies[id]);
    all.flat_map(|own| candidates(own, listings).map(|tag| (own.image.clone(), tag.clone())))
        .collect()
}

/// `answers` holds every one of the questions. After a failure, the image's tags are not known.
pub fn exclude_other_platforms(
    catalog: &mut Catalog,
    policies: &BTreeSet<PolicyId>,
    listings: &mut Listings,
    answers: &BTreeMap<(Image, String), ManifestAnswer<ImagePlatforms>>,
) {
    for &id in policies {
        let resolved = &mut catalog.policies[id];
        // A wish without a variant is met by every variant.
        let is_wanted = |name: &String| {
            resolved
                .platforms
                .iter()
                .any(|wish| format!("{name}/").starts_with(&format!("{wish}/")))
        };
        let lacking = candidates(resolved, listings).filter_map(|tag| {
            match &answers[&(resolved.image.clone(), tag.clone())] {
                Ok(found) => found
                    .as_ref()
                    .filter(|found| !found.names.iter().any(is_wanted))
                    .map(|_| Ok(regex::escape(tag))),
                Err(problem) => Some(Err(problem.clone().about(format!("the platforms of {tag}")))),
            }
        });
        let pattern = |tags: Vec<String>| {
            let pattern =
                (!tags.is_empty()).then(|| Pattern::new(&format!("^(?:{})$", tags.join("|"))));
            pattern.transpose().map_err(|why| {
                Problem::new(
                    format!("too many tags are for other platforms: {why}"),
                    "narrow the filter",
                )
            })
        };
        match lacking.collect::<Result<_, _>>().and_then(pattern) {
            Ok(pattern) => resolved.policy.exclusions.extend(pattern),
            Err(problem) => drop(listings.insert(resolved.image.clone(), Err(problem))),
        }
    }
}
