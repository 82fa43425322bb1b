//! `init` and `migrate`: writes markers and policies for images that have none. No I/O.

mod draft;
mod infer;
mod manifest;
mod policy_draft;

use std::collections::BTreeMap;

use serde::Serialize;

pub use draft::{Draft, DraftContext};
use policy_draft::{Ordering, PolicyDraft};

use crate::domain::catalog::finders::flux_v1;
use crate::domain::catalog::{
    Catalog, FoundImage, ImageField, Inventory, ResolvedPolicy, SkipReason, Target,
};
use crate::domain::plan::{Plan, TargetState};
use crate::domain::policy::{NoForm, RefPart, Rule};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::image::Image;
use crate::domain::types::reason::HoldReason;
use crate::domain::types::registry::TagListing;
use crate::domain::types::tree::Tree;
use crate::domain::yaml;
use crate::domain::yaml::Scalar;

type Listings = BTreeMap<Image, TagListing>;

/// An image that is to get markers.
pub struct Adoption {
    pub location: Location,
    pub shown: String,
    image_as_written: String,
    values: Vec<(RefPart, Scalar)>,
    pub policy_draft: PolicyDraft,
    /// The tag that its policy chooses.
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
    let is_unmanaged = |image: &&FoundImage| catalog.target_of(image).is_none_or(is_outgrown);
    inventory.images.iter().filter(is_unmanaged).collect()
}

fn is_outgrown(target: &Target) -> bool {
    target.skip_reason == Some(SkipReason::Held(HoldReason::UnacceptedTag))
}

impl AdoptionSelection {
    /// `listings` holds the image of each of `images` that markers could manage.
    pub fn of_unmanaged(tree: &Tree, images: &[&FoundImage], listings: &Listings) -> Self {
        let mut selection = Self::default();
        for FoundImage { location, shown, field, .. } in images {
            let outcome = field.as_ref().map_err(String::clone).and_then(|field| {
                let listed = listings[&field.image].as_ref().map_err(|problem| {
                    let subject = format!("cannot list the tags of `{}`", field.image_as_written);
                    selection
                        .diagnostics
                        .push(problem.clone().about(subject).at(Code::Registry, location));
                    "its tags cannot be listed"
                })?;
                let (policy_draft, choice) = inferred(field, listed)?;
                Ok(ProposedAdoption {
                    image_as_written: &field.image_as_written,
                    values: field.values.clone(),
                    policy_draft,
                    choice,
                })
            });
            selection.add(tree, location, shown, outcome);
        }
        selection
    }

    /// `listings` holds the image of every annotated value that is not held.
    pub fn of_annotated(tree: &Tree, plan: &Plan, listings: &Listings) -> Self {
        let mut selection = Self::default();
        let annotated = plan.targets().filter(|(target, _)| flux_v1::declares(target));
        let mut images: Vec<_> =
            grouped(annotated, |(target, _)| target.definitions.clone()).into_values().collect();
        images.sort_by_key(|values| &values[0].0.location);
        for values in images {
            let (target, state) = values
                .iter()
                .find(|(target, _)| target.part != RefPart::Digest)
                .unwrap_or(&values[0]);
            // What only a gate holds is managed like any other value.
            let stays = matches!(state, TargetState::Unknown(_)) || target.skip_reason.is_some();
            let outcome =
                match plan.policy_of(target).filter(|_| !stays) {
                    None => Err(plan.why_stays(target).unwrap_or_default()),
                    Some(resolved) => translated(tree, target, resolved, listings).map(
                        |(policy_draft, choice)| ProposedAdoption {
                            image_as_written: &resolved.image_as_written,
                            values: values
                                .iter()
                                .filter_map(|(target, _)| {
                                    Some((target.part, target.value.as_yaml()?.clone()))
                                })
                                .collect(),
                            policy_draft,
                            choice,
                        },
                    ),
                };
            let name = plan
                .policy_of(target)
                .filter(|_| target.part == RefPart::Tag)
                .map(|resolved| format!("{}:", resolved.image_as_written));
            selection.add(
                tree,
                &target.location,
                &(name.unwrap_or_default() + target.value.text()),
                outcome,
            );
        }
        selection
    }

    fn add(
        &mut self,
        tree: &Tree,
        location: &Location,
        shown: &str,
        outcome: Result<ProposedAdoption<'_>, String>,
    ) {
        let text = tree.text(&location.file).unwrap_or_default();
        let outcome = outcome.and_then(|proposed| {
            proposed
                .values
                .iter()
                .try_for_each(|(_, scalar)| yaml::comment_after(text, scalar, "").map(drop))?;
            Ok(proposed)
        });
        let (location, shown) = (location.clone(), shown.to_owned());
        match outcome {
            Ok(ProposedAdoption { image_as_written, values, mut policy_draft, choice }) => {
                policy_draft.is_pinned = values
                    .iter()
                    .any(|(part, scalar)| *part == RefPart::Digest || scalar.value.contains('@'));
                self.adoptions.push(Adoption {
                    location,
                    shown,
                    image_as_written: image_as_written.clone(),
                    values,
                    policy_draft,
                    choice,
                });
            }
            Err(reason) => self.skipped.push(Skip {
                file: location.file,
                line: location.line,
                image: shown,
                reason,
            }),
        }
    }
}

/// An image that can be adopted, if its values have room for markers.
struct ProposedAdoption<'a> {
    image_as_written: &'a String,
    values: Vec<(RefPart, Scalar)>,
    policy_draft: PolicyDraft,
    /// The tag that the policy chooses.
    choice: String,
}

fn inferred(field: &ImageField, listed: &[String]) -> Result<(PolicyDraft, String), String> {
    let policy_draft =
        infer::policy_draft(&field.image_as_written, &field.tag, field.is_chart, listed)?;
    let holds_digest =
        |(part, scalar): &(RefPart, Scalar)| *part != RefPart::Tag || scalar.value.contains('@');
    if policy_draft.ordering == Ordering::Digest && !field.values.iter().any(holds_digest) {
        return Err(format!(
            "`{}` is a moving tag, and there is no digest beside it to follow it by",
            field.tag
        ));
    }
    let policy = policy_draft
        .policy()
        .map(|policy| if field.is_chart { policy.for_chart() } else { policy });
    let policy = policy
        .filter(|policy| policy.accepts(&field.tag))
        .ok_or_else(|| NoForm::UnknownScheme.to_string())?;
    match policy.choose(listed) {
        Ok(choice) if policy.has_rival(choice, listed) => {
            Err("some of its tags differ only by a commit hash, which has no order".to_owned())
        }
        Ok(choice) if !policy.is_downgrade(&field.tag, choice) => {
            Ok((policy_draft, choice.to_owned()))
        }
        _ => Err(format!("the registry has neither `{}` nor a later tag of its kind", field.tag)),
    }
}

fn translated(
    tree: &Tree,
    target: &Target,
    resolved: &ResolvedPolicy,
    listings: &Listings,
) -> Result<(PolicyDraft, String), String> {
    let Rule::Semver(range) = &resolved.policy.rule else {
        return Err("it is ordered by creation time, which Flux v2 cannot do".to_owned());
    };
    let parts = target.parts();
    if flux_v1::is_generated(tree, &target.location.file) {
        return Err("a `.flux.yaml` decides where its updates go".to_owned());
    }
    if parts.name.is_some_and(|name| name != resolved.image_as_written) {
        return Err("its registry stands apart, and its tag does not".to_owned());
    }
    let policy_draft = PolicyDraft::new(Ordering::Semver(range.to_string()), "", "");
    let listed = listings.get(&resolved.image).and_then(|listing| listing.as_ref().ok());
    let choice = listed.zip(policy_draft.policy()).and_then(|(listed, policy)| {
        let choice = policy
            .choose(listed)
            .ok()
            .filter(|choice| Ok(*choice) == resolved.policy.choose(listed))?;
        let admits_no_more =
            listed.iter().all(|tag| !policy.accepts(tag) || resolved.policy.accepts(tag));
        let keeps_current =
            parts.tag.is_none_or(|tag| policy.accepts(tag) == resolved.policy.accepts(tag));
        (admits_no_more && keeps_current).then(|| choice.to_owned())
    });
    let differs = "Flux v2 reads its range otherwise: it skips tags such as `1.2`, and admits more prereleases";
    Ok((policy_draft, choice.ok_or(differs)?))
}

/// Whether the edited repository manages all that it did, and the adopted images besides.
pub fn verify(before: &Catalog, after: &Catalog, draft: &Draft) -> Result<(), Problem> {
    let working = |catalog: &Catalog| {
        let open = catalog.targets.iter().filter(|target| target.skip_reason.is_none());
        open.map(|target| (target.location.file.clone(), target.value.text().to_owned()))
            .collect::<Vec<_>>()
    };
    let errors = |catalog: &Catalog| {
        catalog
            .diagnostics
            .iter()
            .chain(&catalog.lints)
            .filter(|diagnostic| diagnostic.is_error())
            .count()
    };
    let is_served = |policy: &String| {
        let mut own =
            after.targets.iter().filter(|target| target.policy_name == *policy).peekable();
        own.peek().is_some() && own.all(|target| target.skip_reason.is_none())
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
    let mut all: Vec<_> = all
        .map(|change| [change.target.location.file.clone(), change.old().to_owned(), change.new])
        .collect();
    all.sort();
    all
}
