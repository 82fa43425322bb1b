//! `init` and `migrate`: writes markers and policies for images that have none. No I/O.

mod draft;
mod infer;
mod manifest;
mod recipe;

use std::collections::BTreeMap;

use serde::Serialize;

pub use draft::{Draft, DraftContext};
use recipe::{Ordering, PolicyDraft};

use crate::domain::catalog::finders::flux_v1;
use crate::domain::catalog::{
    Catalog, FoundImage, ImageField, Inventory, ResolvedPolicy, SkipReason, Target,
};
use crate::domain::plan::{Plan, TargetState};
use crate::domain::policy::{RefPart, Rule, UNKNOWN_FORM};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::image::Image;
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::types::registry::TagListing;
use crate::domain::types::tree::Tree;
use crate::domain::yaml;
use crate::domain::yaml::Scalar;

type Listings = BTreeMap<Image, TagListing>;

/// An image that is to get markers.
pub struct Adoption {
    pub place: Location,
    pub shown: String,
    spelling: String,
    values: Vec<(RefPart, Scalar)>,
    pub recipe: PolicyDraft,
    /// The tag that its policy chooses now.
    pub choice: String,
}

/// An image that is not.
#[derive(Serialize)]
pub struct Skip {
    pub file: String,
    pub line: usize,
    pub image: String,
    pub reason: String,
}

#[derive(Default)]
pub struct AdoptionSelection {
    pub adoptions: Vec<Adoption>,
    pub skipped: Vec<Skip>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The images that no marker or annotation points at, and those that have outgrown a guessed policy.
pub fn unmanaged<'a>(inventory: &'a Inventory, catalog: &Catalog) -> Vec<&'a FoundImage> {
    let is_unmanaged = |one: &&FoundImage| catalog.target_of(one).is_none_or(is_outgrown);
    inventory.sightings.iter().filter(is_unmanaged).collect()
}

fn is_outgrown(target: &Target) -> bool {
    target.obstacle == Some(SkipReason::Held(HoldReason::UnacceptedTag))
}

impl AdoptionSelection {
    /// `listings` holds the image of every sighting that has a spot.
    pub fn of_unmanaged(tree: &Tree, sightings: &[&FoundImage], listings: &Listings) -> Self {
        let mut selection = Self::default();
        for FoundImage { place, shown, spot, .. } in sightings {
            let outcome = spot.as_ref().map_err(String::clone).and_then(|spot| {
                let listed = listings[&spot.image].as_ref().map_err(|problem| {
                    let subject = format!("cannot list the tags of `{}`", spot.spelling);
                    selection
                        .diagnostics
                        .push(problem.clone().about(subject).at(Code::Registry, place));
                    "its tags cannot be listed"
                })?;
                let (recipe, choice) = inferred(spot, listed)?;
                Ok(ProposedAdoption {
                    spelling: &spot.spelling,
                    values: spot.values.clone(),
                    recipe,
                    choice,
                })
            });
            selection.add(tree, place, shown, outcome);
        }
        selection
    }

    /// `listings` holds the image of every annotated value that is not held.
    pub fn of_annotated(tree: &Tree, plan: &Plan, listings: &Listings) -> Self {
        let mut selection = Self::default();
        let annotated = plan.targets().filter(|(target, _)| flux_v1::declares(target));
        let mut images: Vec<_> =
            grouped(annotated, |(target, _)| target.definitions.clone()).into_values().collect();
        images.sort_by_key(|values| &values[0].0.place);
        for values in images {
            let (target, state) =
                values.iter().find(|(one, _)| one.field != RefPart::Digest).unwrap_or(&values[0]);
            let outcome = match (state, plan.policy_of(target)) {
                (TargetState::Unknown(reason), _) => Err(reason.to_string()),
                // What only a gate holds is managed like any other value.
                (TargetState::Held(reason), _) if target.obstacle.is_some() => {
                    Err(reason.to_string())
                }
                (_, None) => Err(UnknownReason::BrokenAnnotations.to_string()),
                (_, Some(bound)) => {
                    translated(tree, target, bound, listings).map(|(recipe, choice)| {
                        ProposedAdoption {
                            spelling: &bound.spelling,
                            values: values
                                .iter()
                                .filter_map(|(target, _)| {
                                    Some((target.field, target.value.as_yaml()?.clone()))
                                })
                                .collect(),
                            recipe,
                            choice,
                        }
                    })
                }
            };
            let name = plan
                .policy_of(target)
                .filter(|_| target.field == RefPart::Tag)
                .map(|bound| format!("{}:", bound.spelling));
            selection.add(
                tree,
                &target.place,
                &(name.unwrap_or_default() + target.value.text()),
                outcome,
            );
        }
        selection
    }

    fn add(
        &mut self,
        tree: &Tree,
        place: &Location,
        shown: &str,
        outcome: Result<ProposedAdoption<'_>, String>,
    ) {
        let text = tree.text(&place.file).unwrap_or_default();
        let outcome = outcome.and_then(|proposed| {
            proposed
                .values
                .iter()
                .try_for_each(|(_, slot)| yaml::comment_after(text, slot, "").map(drop))?;
            Ok(proposed)
        });
        let (place, shown) = (place.clone(), shown.to_owned());
        match outcome {
            Ok(ProposedAdoption { spelling, values, mut recipe, choice }) => {
                recipe.is_pinned = values
                    .iter()
                    .any(|(field, slot)| *field == RefPart::Digest || slot.value.contains('@'));
                self.adoptions.push(Adoption {
                    place,
                    shown,
                    spelling: spelling.clone(),
                    values,
                    recipe,
                    choice,
                });
            }
            Err(reason) => {
                self.skipped.push(Skip { file: place.file, line: place.line, image: shown, reason })
            }
        }
    }
}

/// An image that can be adopted, if its values have room for markers.
struct ProposedAdoption<'a> {
    spelling: &'a String,
    values: Vec<(RefPart, Scalar)>,
    recipe: PolicyDraft,
    /// The tag that the policy chooses.
    choice: String,
}

fn inferred(spot: &ImageField, listed: &[String]) -> Result<(PolicyDraft, String), String> {
    let recipe = infer::recipe(&spot.spelling, &spot.tag, spot.is_chart, listed)?;
    let holds_digest =
        |(field, slot): &(RefPart, Scalar)| *field != RefPart::Tag || slot.value.contains('@');
    if recipe.ordering == Ordering::Digest && !spot.values.iter().any(holds_digest) {
        return Err(format!(
            "`{}` is a moving tag, and there is no digest beside it to follow it by",
            spot.tag
        ));
    }
    let policy =
        recipe.policy().map(|policy| if spot.is_chart { policy.for_chart() } else { policy });
    let policy = policy.filter(|policy| policy.accepts(&spot.tag)).ok_or(UNKNOWN_FORM)?;
    match policy.choose(listed) {
        Ok(choice) if policy.has_rival(choice, listed) => {
            Err("some of its tags differ only by a commit hash, which has no order".to_owned())
        }
        Ok(choice) if !policy.is_downgrade(&spot.tag, choice) => Ok((recipe, choice.to_owned())),
        _ => Err(format!("the registry has neither `{}` nor a later tag of its kind", spot.tag)),
    }
}

fn translated(
    tree: &Tree,
    target: &Target,
    bound: &ResolvedPolicy,
    listings: &Listings,
) -> Result<(PolicyDraft, String), String> {
    let Rule::Semver(range) = &bound.policy.rule else {
        return Err("it is ordered by creation time, which Flux v2 cannot do".to_owned());
    };
    let parts = target.parts();
    if flux_v1::is_generated(tree, &target.place.file) {
        return Err("a `.flux.yaml` decides where its updates go".to_owned());
    }
    if parts.name.is_some_and(|name| name != bound.spelling) {
        return Err("its registry stands apart, and its tag does not".to_owned());
    }
    let recipe = PolicyDraft::new(Ordering::Semver(range.to_string()), "", "");
    let listed = listings.get(&bound.image).and_then(|listing| listing.as_ref().ok());
    let choice = listed.zip(recipe.policy()).and_then(|(listed, policy)| {
        let choice = policy
            .choose(listed)
            .ok()
            .filter(|choice| Ok(*choice) == bound.policy.choose(listed))?;
        let admits_no_more =
            listed.iter().all(|tag| !policy.accepts(tag) || bound.policy.accepts(tag));
        let keeps_current =
            parts.tag.is_none_or(|tag| policy.accepts(tag) == bound.policy.accepts(tag));
        (admits_no_more && keeps_current).then(|| choice.to_owned())
    });
    let differs = "Flux v2 reads its range otherwise: it skips tags such as `1.2`, and admits more prereleases";
    Ok((recipe, choice.ok_or(differs)?))
}

/// Whether the edited repository manages all that it did, and the adopted images besides.
pub fn verify(before: &Catalog, after: &Catalog, draft: &Draft) -> Result<(), Problem> {
    let working = |catalog: &Catalog| {
        let open = catalog.targets.iter().filter(|target| target.obstacle.is_none());
        open.map(|target| (target.place.file.clone(), target.value.text().to_owned()))
            .collect::<Vec<_>>()
    };
    let errors = |catalog: &Catalog| {
        catalog.diagnostics.iter().chain(&catalog.lints).filter(|one| one.is_error()).count()
    };
    let is_served = |policy: &String| {
        let mut own =
            after.targets.iter().filter(|target| target.policy_name == *policy).peekable();
        own.peek().is_some() && own.all(|target| target.obstacle.is_none())
    };
    let still = working(after);
    let lost = working(before).into_iter().find(|value| !still.contains(value));
    let cause = match (lost, draft.policies.iter().find(|policy| !is_served(policy))) {
        (Some((file, _)), _) => format!("the new objects would stop an update in `{file}`"),
        (_, Some(policy)) => format!("no automation would serve the new policy `{policy}`"),
        _ if errors(after) > errors(before) => {
            "the new objects would clash with those that are there".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Problem::new(
        cause,
        "see what `imagebump check` says, or put the objects beside the others with `--file`",
    ))
}

/// Each change of a plan as its file, old value and new value, in order.
pub fn changes(plan: &Plan) -> Vec<[String; 3]> {
    let all = plan.all_changes().into_iter();
    let mut all: Vec<_> =
        all.map(|one| [one.target.place.file.clone(), one.old().to_owned(), one.new]).collect();
    all.sort();
    all
}
