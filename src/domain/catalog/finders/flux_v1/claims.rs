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
    pub site: ImageFields<'a>,
    pub host: OwnerObject,
    pub switch: Switch,
    /// `NS/OBJECT.CONTAINER`, which pull requests store a hash of.
    pub name: String,
    /// Of its filter, or else of `automated`.
    pub place: Location,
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
    let (settings, host) = (AnnotationSettings::of(&object.node), OwnerObject::of(&object.node));
    let (images, switch) = (settings.images(), settings.switch());
    let subject = format!("{} `{}`", host.kind, host.name);
    let mut report = |problem: Problem, code, place: &Location| {
        diagnostics.extend((switch == Switch::On).then(|| problem.about(&subject).at(code, place)));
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
        let site = match found {
            Ok(site) => site,
            Err(NotAnImage { container, place, problem }) => {
                report(
                    problem.about(format!("the image `{container}` is skipped")),
                    Code::SkippedValue,
                    &place,
                );
                continue;
            }
        };
        let (spelling, image, _) = match site.reference() {
            Ok(reference) => reference,
            Err(problem) => {
                report(problem.about("an image is skipped"), Code::NoImage, &site.image.place());
                continue;
            }
        };
        let container =
            if site.container.is_empty() { position.to_string() } else { site.container.clone() };
        let namespace = if host.namespace.is_empty() { "default" } else { &host.namespace };
        let name = format!("{namespace}/{}.{container}", host.name);
        let filter = settings.filter(&site.container);
        let filter_place = filter.as_ref().ok().copied().flatten().map(Node::place);
        let place = filter_place.clone().unwrap_or_else(|| automated.clone());
        let policy = object.fault.clone().map_or(filter, Err).and_then(|filter| {
            let pattern = filter.map_or(Some(DEFAULT_PATTERN), Node::text).unwrap_or_default();
            let policy =
                Policy::of_flux_v1(pattern, |source| patterns.compile(source, || place.clone()))
                    .map_err(|problem| {
                        problem.about(&subject).at(Code::InvalidAnnotation, &place)
                    })?;
            Ok(ResolvedPolicy {
                provider: None,
                name: name.clone(),
                place: place.clone(),
                repository_place: site.image.place(),
                rule_place: place.clone(),
                filter_place,
                spelling,
                image,
                policy,
                digest: DigestMode::Never,
                suspended: switch == Switch::Locked,
                is_guessed: false,
            })
        });
        claims.push(AnnotatedImage { site, host: host.clone(), switch, name, place, policy });
    }
    diagnostics.extend(idle);
    claims
}
