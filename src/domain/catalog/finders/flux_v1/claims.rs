//! What each annotated object wants done with each of its images.

use super::objects::DaemonObject;
use super::settings::{AnnotationSettings, Switch};
use crate::domain::catalog::image_fields::{ImageFields, NotAnImage};
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::value::OwnerObject;
use crate::domain::flux::{DigestMode, Patterns};
use crate::domain::policy::Policy;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::yaml::Node;

const DEFAULT_PATTERN: &str = "glob:*";

pub struct AnnotatedImage<'a> {
    pub fields: ImageFields<'a>,
    pub owner: OwnerObject,
    pub switch: Switch,
    /// `NS/OBJECT.CONTAINER`, which pull requests store a hash of.
    pub name: String,
    /// Of its filter, or else of `automated`.
    pub location: Location,
    pub policy: Result<ResolvedPolicy, Diagnostic>,
}

impl AnnotatedImage<'_> {
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.switch == other.switch
            && match (&self.policy, &other.policy) {
                (Ok(own), Ok(other)) => self.switch != Switch::On || own.agrees_with(other),
                (own, other) => own.is_err() && other.is_err(),
            }
    }
}

/// An object that is not automated has claims too: it may share a value with one that is.
pub fn of<'a>(
    object: &'a DaemonObject,
    patterns: &Patterns,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<AnnotatedImage<'a>> {
    let (settings, owner) = (AnnotationSettings::of(&object.node), OwnerObject::of(&object.node));
    let (images, switch) = (settings.images(), settings.switch());
    let subject = format!("{} `{}`", owner.kind, owner.name);
    let mut report = |problem: Problem, code, location: &Location| {
        diagnostics
            .extend((switch == Switch::On).then(|| problem.about(&subject).at(code, location)));
    };
    let automated = settings.automated().unwrap_or(&object.node).place();
    if images.is_empty() {
        let remedy = "name its image with the annotations `repository.fluxcd.io/NAME` and `tag.fluxcd.io/NAME`, which hold dotted paths";
        report(
            Problem::new("it is automated, but no image is found in it", remedy),
            Code::NoImage,
            &automated,
        );
    }
    let (idle, mut claims) = (settings.idle(&images), Vec::new());
    for (position, found) in images.into_iter().enumerate() {
        let fields = match found {
            Ok(fields) => fields,
            Err(NotAnImage { container, location, problem }) => {
                report(
                    problem.about(format!("the image `{container}` is skipped")),
                    Code::SkippedValue,
                    &location,
                );
                continue;
            }
        };
        let (image_as_written, image, _) = match fields.reference() {
            Ok(reference) => reference,
            Err(problem) => {
                report(problem.about("an image is skipped"), Code::NoImage, &fields.image.place());
                continue;
            }
        };
        let container = if fields.container.is_empty() {
            position.to_string()
        } else {
            fields.container.clone()
        };
        let namespace = if owner.namespace.is_empty() { "default" } else { &owner.namespace };
        let name = format!("{namespace}/{}.{container}", owner.name);
        let filter = settings.filter(&fields.container);
        let filter_location = filter.as_ref().ok().copied().flatten().map(Node::place);
        let location = filter_location.clone().unwrap_or_else(|| automated.clone());
        let policy = object.fault.clone().map_or(filter, Err).and_then(|filter| {
            let pattern = filter.map_or(Some(DEFAULT_PATTERN), Node::text).unwrap_or_default();
            let policy =
                Policy::of_flux_v1(pattern, |source| patterns.compile(source, || location.clone()))
                    .map_err(|problem| {
                        problem.about(&subject).at(Code::InvalidAnnotation, &location)
                    })?;
            Ok(ResolvedPolicy {
                provider: None,
                name: name.clone(),
                location: location.clone(),
                repository_location: fields.image.place(),
                rule_location: location.clone(),
                filter_location,
                image_as_written,
                image,
                policy,
                digest: DigestMode::Never,
                suspended: switch == Switch::Locked,
                is_guessed: false,
                noun: "the annotated image",
                platforms: Vec::new(),
            })
        });
        claims.push(AnnotatedImage {
            fields,
            owner: owner.clone(),
            switch,
            name,
            location,
            policy,
        });
    }
    diagnostics.extend(idle);
    claims
}
