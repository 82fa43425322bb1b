//! Finds the values that Flux v1 annotations automate, each with a policy of its own.

mod claims;
mod generated;
mod objects;
mod removal;
mod settings;

use std::collections::BTreeMap;

use claims::AnnotatedImage;
pub use generated::is_generated;
use objects::{Annotated, DaemonObject, SWITCHES};
pub use removal::removals as spent_annotations;
use settings::{AnnotationSettings, Switch};

use super::{
    Finder, FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, FoundValue,
    InlinePolicy, Judgement,
};
use crate::domain::catalog::parsed_files::each_scalar;
use crate::domain::catalog::types::{SkipReason, Target};
use crate::domain::catalog::value::{ValueKey, ValueSpan, WriteRules};
use crate::domain::flux::Patterns;
use crate::domain::policy::RefPart;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::types::tree::{FileFilter, Tree, path};
use crate::domain::yaml::Node;

pub struct FluxV1;

impl Finder for FluxV1 {
    fn name(&self) -> &'static str {
        "flux-v1"
    }

    fn files(&self) -> FileFilter {
        FileFilter { has_name: path::is_yaml, words: &SWITCHES }
    }

    /// A patch file on any path can override a manifest, so this reads the whole tree.
    fn find(&self, tree: &Tree, context: &FinderContext<'_>) -> Findings {
        let (mut findings, setting) = (Findings::default(), context.settings.flux_v1);
        let Some(annotated) = Annotated::read(tree).filter(|_| setting != Some(false)) else {
            return findings;
        };
        let objects = annotated.objects();
        let policies = context.objects.policies.iter().filter(|_| setting.is_none());
        let (read, guessed): (Vec<_>, Vec<_>) =
            policies.partition(|policy| policy.labels.is_some());
        if read.is_empty() {
            let mut by_value = BTreeMap::<_, Vec<_>>::new();
            let patterns = Patterns::new(context.budget);
            for claim in objects
                .iter()
                .flat_map(|object| claims::of(object, &patterns, &mut findings.diagnostics))
            {
                let tagged = claim.fields.tagged();
                by_value.entry((tagged.place(), tagged.start())).or_default().push(claim);
            }
            by_value.retain(|(location, _), _| context.matters(&location.file));
            let mut reader = ClaimReader {
                annotated: &annotated,
                keys: BTreeMap::new(),
                may_be_leftovers: !guessed.is_empty(),
            };
            findings
                .found
                .extend(by_value.into_values().filter_map(|claims| reader.finding(claims)));
            findings.unread.extend(annotated.unread.keys().map(|file| (*file).to_owned()));
            findings.diagnostics.extend(annotated.unread.values().cloned());
        } else {
            findings.diagnostics.extend(
                objects
                    .iter()
                    .filter_map(|object| leftover(object, context.settings.options.lines.file())),
            );
        }
        findings.diagnostics.retain(|diagnostic| {
            diagnostic.file.as_deref().is_some_and(|file| context.matters(file))
        });
        findings
    }
}

/// Whether annotations declare a target, so that `migrate` can give it markers.
pub fn declares(target: &Target) -> bool {
    target.finder == FluxV1.name()
}

/// Why an object's annotations speak against a policy that is only a guess.
pub fn objection(object: &Node) -> Option<&'static str> {
    let settings = AnnotationSettings::of(object);
    match settings.automated() {
        _ if settings.is_locked() => Some("a Flux v1 annotation locks or ignores the object"),
        found => found.map(|_| "the object has Flux v1 annotations, which `migrate` converts"),
    }
}

/// The warning for an automated object in a repository that has ImagePolicies.
fn leftover(object: &DaemonObject, settings_file: &str) -> Option<Diagnostic> {
    let settings = AnnotationSettings::of(&object.node);
    let switch = settings.automated().filter(|_| settings.switch() == Switch::On)?;
    let problem = Problem::new(
        "this Flux v1 annotation does nothing, because the repository has ImagePolicies",
        format!(
            "remove it, or set `fluxV1: true` in {settings_file} to follow it; `fluxV1: false` ends this warning"
        ),
    );
    Some(problem.at(Code::LeftoverAnnotation, &switch.place()))
}

struct ClaimReader<'a, 't> {
    annotated: &'a Annotated<'t>,
    /// A file that cannot be read seems to hold an ImagePolicy.
    may_be_leftovers: bool,
    /// The keys of values, by file and by where each value starts.
    keys: BTreeMap<String, BTreeMap<(usize, usize), ValueKey>>,
}

impl ClaimReader<'_, '_> {
    /// `claims` are all those on one value. Aliases and shared manifests make several.
    fn finding(&mut self, mut claims: Vec<AnnotatedImage<'_>>) -> Option<Finding> {
        claims.sort_by_key(|claim| claim.switch != Switch::On);
        let claim = claims.iter().find(|claim| claim.switch != Switch::Off)?;
        let (fields, location) = (&claim.fields, claim.fields.tagged().place());
        let part = if fields.tag.is_some() { RefPart::Tag } else { RefPart::Whole };
        let mut values = vec![self.value(claim, fields.tagged(), part)?];
        values.extend(fields.digest.and_then(|node| self.value(claim, node, RefPart::Digest)));
        let generator = self.annotated.generators.above(&location.file).ok().flatten();
        let generator = generator.filter(|generator| !generator.is_patch(&location.file));
        let diagnostics = Vec::from_iter(generator.map(|generator| generator.warning(&location)));
        Some(Finding {
            values,
            policy: FoundPolicy::Inline(Box::new(InlinePolicy {
                location: claim.location.clone(),
                scope: format!(
                    "the Flux v1 annotations of {} `{}`",
                    claim.owner.kind, claim.owner.name
                ),
                policy: claim.policy.clone(),
            })),
            automations: FoundAutomations::ByPath,
            fault: self.fault(claim, &claims, &location),
            is_encrypted: self
                .annotated
                .sources
                .get(&*location.file)
                .is_some_and(|source| source.is_sops()),
            last: Judgement { diagnostics, ..Judgement::default() },
        })
    }

    fn fault(
        &self,
        claim: &AnnotatedImage<'_>,
        claims: &[AnnotatedImage<'_>],
        location: &Location,
    ) -> Option<Judgement> {
        let unknown = |reason, error| Judgement::skip(SkipReason::Unknown(reason), error);
        Some(match &claim.policy {
            _ if claim.switch == Switch::Locked => {
                Judgement::skip(SkipReason::Held(HoldReason::Locked), None)
            }
            _ if self.may_be_leftovers => unknown(UnknownReason::MaybeLeftoverAnnotation, None),
            Err(error) => unknown(UnknownReason::BrokenAnnotations, Some(error.clone())),
            Ok(_) => {
                let rival = claims.iter().find(|other| !other.agrees_with(claim))?;
                let cause = format!(
                    "this value serves both `{}` ({}) and `{}` ({}), whose annotations differ",
                    claim.name, claim.location, rival.name, rival.location
                );
                let problem =
                    Problem::new(cause, "give each its own value, or the same annotations");
                unknown(
                    UnknownReason::AmbiguousAnnotations,
                    Some(problem.at(Code::AmbiguousPolicy, location)),
                )
            }
        })
    }

    fn value(
        &mut self,
        claim: &AnnotatedImage<'_>,
        node: &Node,
        part: RefPart,
    ) -> Option<FoundValue> {
        let location = node.place();
        let source = self.annotated.sources.get(&*location.file)?;
        let keys = self.keys.entry(location.file.clone()).or_insert_with(|| {
            let mut keys = Vec::new();
            each_scalar(source, &mut |node, value| {
                keys.push(((node.line, node.start()), value.key))
            });
            keys.into_iter().rev().collect()
        });
        Some(FoundValue {
            location,
            value: ValueSpan::Yaml(source.parsed.slot(node)?.clone()),
            key: keys.get(&(node.line, node.start()))?.clone(),
            part,
            write: WriteRules { keep_image_name: true, ..WriteRules::default() },
            owner: claim.owner.clone(),
            policy_name: claim.name.clone(),
        })
    }
}
