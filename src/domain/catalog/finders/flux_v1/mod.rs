//! Turns Flux v1 annotations into targets and policies, like those that markers give.

mod claims;
mod generated;
mod objects;
mod removal;
mod settings;

use std::collections::{BTreeMap, HashSet};

use claims::AnnotatedImage;
pub use generated::is_generated;
use objects::Annotated;
pub use removal::removals as spent_annotations;
use settings::{AnnotationSettings, Switch};

use crate::domain::types::id::{AutomationId, PolicyId, TargetId};
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::catalog::automations::{Automation, Automations};
use crate::domain::catalog::types::{Catalog, Definition, SkipReason, Target, TargetOrigin};
use crate::domain::catalog::{automations, coverage, value_key};
use crate::domain::flux::Objects;
use crate::domain::policy::RefPart;
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::tree::Tree;
use crate::domain::yaml::Node;

/// Why an object's annotations speak against a policy that is only a guess.
pub fn objection(object: &Node) -> Option<&'static str> {
    let settings = AnnotationSettings::of(object);
    match settings.automated() {
        _ if settings.is_locked() => Some("a Flux v1 annotation locks or ignores the object"),
        found => found.map(|_| "the object has Flux v1 annotations, which `migrate` converts"),
    }
}

/// The base branch that is being read.
pub struct BaseBranch<'a> {
    pub objects: &'a Objects,
    /// The automations of other bases.
    pub elsewhere: &'a Automations,
    /// What the implicit automation has for its base. `None` on any but the home branch.
    pub home: Option<Option<&'a str>>,
}

/// Comes after the markers, which win on any value that has both.
pub fn add(catalog: &mut Catalog, tree: &Tree, base: &BaseBranch<'_>) {
    let Some(annotated) = Annotated::read(tree).filter(|_| base.objects.flux_v1 != Some(false))
    else {
        return;
    };
    let matters = |catalog: &Catalog, file: &str| {
        base.home.is_some() || catalog.automations.iter().any(|a| a.covers_file(file))
    };
    let objects = annotated.objects();
    let mut diagnostics = Vec::new();
    let policies = base.objects.policies.iter().filter(|_| base.objects.flux_v1.is_none());
    let (read, guessed): (Vec<_>, Vec<_>) = policies.partition(|policy| policy.labels.is_some());
    if !read.is_empty() {
        let switches = objects
            .iter()
            .map(|object| AnnotationSettings::of(&object.node))
            .filter(|one| one.switch() == Switch::On);
        diagnostics.extend(switches.filter_map(|one| one.automated()).map(|switch| {
            Problem::new(
                "this Flux v1 annotation does nothing, because the repository has ImagePolicies",
                "remove it, or set `fluxV1: true` in .imagebump.yaml to follow it; `fluxV1: false` ends this warning",
            )
            .at(Code::LeftoverAnnotation, &switch.place())
        }));
    } else {
        let marked: HashSet<_> =
            catalog.targets.iter().map(|t| (t.place.file.clone(), t.slot.offset())).collect();
        let mut by_value = BTreeMap::<_, Vec<_>>::new();
        let patterns = crate::domain::flux::Patterns::new(&catalog.budget);
        for claim in objects.iter().flat_map(|one| claims::of(one, &patterns, &mut diagnostics)) {
            let tagged = claim.site.tagged();
            by_value.entry((tagged.place(), tagged.start())).or_default().push(claim);
        }
        let mut adder = Adder {
            catalog,
            annotated: &annotated,
            base,
            marked,
            addresses: BTreeMap::new(),
            may_be_leftovers: !guessed.is_empty(),
        };
        for ((place, _), claims) in by_value {
            if matters(adder.catalog, &place.file) {
                adder.add(claims);
            }
        }
        catalog.unread.extend(annotated.unread.keys().map(|file| (*file).to_owned()));
        diagnostics.extend(annotated.unread.values().cloned());
        catalog.targets.sort_by(|a, b| a.place.cmp(&b.place));
    }
    diagnostics.retain(|one| one.file.as_deref().is_some_and(|file| matters(catalog, file)));
    catalog.diagnostics.append(&mut diagnostics);
}

struct Adder<'a, 't> {
    catalog: &'a mut Catalog,
    annotated: &'a Annotated<'t>,
    base: &'a BaseBranch<'a>,
    /// A file that cannot be read seems to hold an ImagePolicy.
    may_be_leftovers: bool,
    /// The file and offset of each marked value.
    marked: HashSet<(String, usize)>,
    /// By file, and by where each value starts.
    addresses: BTreeMap<String, BTreeMap<usize, String>>,
}

impl Adder<'_, '_> {
    /// `claims` are all those on one value. Aliases and shared manifests make several.
    fn add(&mut self, mut claims: Vec<AnnotatedImage<'_>>) {
        claims.sort_by_key(|claim| claim.switch != Switch::On);
        let Some(claim) = claims.iter().find(|claim| claim.switch != Switch::Off) else { return };
        let (site, place) = (&claim.site, claim.site.tagged().place());
        let field = if site.tag.is_some() { RefPart::Tag } else { RefPart::Whole };
        let Some(first) = self.target(claim, site.tagged(), field) else { return };
        let Some(automations) = self.automations(&place.file) else { return };
        let rival = claims.iter().find(|other| !other.agrees_with(claim));
        let (obstacle, diagnostic) = match (&claim.policy, rival) {
            _ if claim.switch == Switch::Locked => {
                (Some(SkipReason::Held(HoldReason::Locked)), None)
            }
            _ if self.may_be_leftovers => (
                Some(SkipReason::Unknown(
                    UnknownReason::MaybeLeftoverAnnotation,
                )),
                None,
            ),
            (Err(error), _) => (
                Some(SkipReason::Unknown(UnknownReason::BrokenAnnotations)),
                Some(error.clone()),
            ),
            (_, Some(rival)) => {
                let cause = format!(
                    "this value serves both `{}` ({}) and `{}` ({}), whose annotations differ",
                    claim.name, claim.place, rival.name, rival.place
                );
                let problem =
                    Problem::new(cause, "give each its own value, or the same annotations");
                (
                    Some(SkipReason::Unknown(UnknownReason::AmbiguousAnnotations)),
                    Some(problem.at(Code::AmbiguousPolicy, &place)),
                )
            }
            _ if self
                .annotated
                .sources
                .get(&*place.file)
                .is_some_and(|source| source.is_sops()) =>
            {
                (
                    Some(SkipReason::Held(HoldReason::Encrypted)),
                    Some(crate::domain::catalog::lints::encrypted(&place)),
                )
            }
            _ if automations.is_empty() => {
                (Some(SkipReason::Unknown(UnknownReason::BrokenAutomation)), None)
            }
            _ if automations.iter().all(|&index| self.catalog.automations[index].suspended) => {
                (Some(SkipReason::Held(HoldReason::AutomationSuspended)), None)
            }
            _ => {
                let generator = self.annotated.generators.above(&place.file).ok().flatten();
                (
                    None,
                    generator
                        .filter(|one| !one.is_patch(&place.file))
                        .map(|one| one.warning(&place)),
                )
            }
        };
        self.catalog.diagnostics.extend(diagnostic);
        let policy = self.define(claim);
        let definitions = vec![self.catalog.definitions.len() - 1];
        let digest = site.digest.and_then(|node| self.target(claim, node, RefPart::Digest));
        for target in [Some(first), digest].into_iter().flatten() {
            let (definitions, automations) = (definitions.clone(), automations.clone());
            self.catalog.targets.push(Target {
                policy,
                definitions,
                automations,
                obstacle,
                ..target
            });
        }
    }

    fn define(&mut self, claim: &AnnotatedImage<'_>) -> Option<PolicyId> {
        let policy = claim.policy.clone().map_err(|error| vec![error]).map(|bound| self.catalog.policies.push_and_get_key(bound));
        let (namespace, name) = claim.name.split_once('/').unwrap_or_default();
        let index = policy.as_ref().ok().copied();
        self.catalog.definitions.push(Definition {
            namespace: Some(namespace.to_owned()),
            name: name.to_owned(),
            place: claim.place.clone(),
            scope: format!("the Flux v1 annotations of {} `{}`", claim.host.kind, claim.host.name),
            policy,
        });
        index
    }

    /// Without policy and automations. `None` if a marker has the value.
    fn target(
        &mut self,
        claim: &AnnotatedImage<'_>,
        node: &Node,
        field: RefPart,
    ) -> Option<Target> {
        let place = node.place();
        let parsed = &self.annotated.sources.get(&*place.file)?.parsed;
        let slot = parsed
            .slot(node)
            .filter(|slot| !self.marked.contains(&(place.file.clone(), slot.offset())))?;
        let addresses = self.addresses.entry(place.file.clone()).or_insert_with(|| {
            value_key::of(parsed)
                .into_iter()
                .rev()
                .map(|(address, node)| (node.start(), address))
                .collect()
        });
        Some(Target { id: TargetId::default(),
            origin: TargetOrigin::Annotation { address: addresses.get(&node.start())?.clone() },
            place,
            slot: slot.clone(),
            field,
            host: claim.host.clone(),
            policy_name: claim.name.clone(),
            policy: None,
            definitions: Vec::new(),
            automations: Vec::new(),
            obstacle: None,
        })
    }

    /// Those whose path covers a file, else the implicit one. `None` if that is another base's.
    fn automations(&mut self, file: &str) -> Option<Vec<AutomationId>> {
        let all = &mut self.catalog.automations;
        let covers =
            |automation: &Automation| !automation.is_implicit() && automation.covers_file(file);
        let covering: Vec<_> = all.keys().filter(|&index| covers(&all[index])).collect();
        if !covering.is_empty() {
            return Some(coverage::in_order(covering, all));
        }
        let home = self.base.home.filter(|_| !self.base.elsewhere.iter().any(covers))?;
        if self.base.objects.may_hide_automation() {
            return Some(Vec::new());
        }
        let implicit = all.position(Automation::is_implicit);
let implicit = implicit.unwrap_or_else(|| all.push_and_get_key(automations::implicit(home)));
        Some(vec![implicit])
    }
}
