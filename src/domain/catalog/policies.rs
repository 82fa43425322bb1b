//! Joins an ImagePolicy with its ImageRepository.

use crate::domain::flux::{
    DigestMode, Name, Namespace, Object, ObjectKind, Objects, PolicySpec, RepositorySpec,
};
use crate::domain::policy::Policy;
use crate::domain::types::cloud_provider::CloudProvider;
use crate::domain::types::collections::narrow;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::image::Image;
use crate::go::spelling::nearest;

/// Kubernetes gives every namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// All that choosing a value needs.
#[derive(Clone, Debug)]
pub struct ResolvedPolicy {
    /// `NS/NAME`.
    pub name: String,
    pub location: Location,
    pub repository_location: Location,
    /// Where the rule and the filter were last set, which may be in a patch.
    pub rule_location: Location,
    pub filter_location: Option<Location>,
    /// The image as the ImageRepository spells it.
    pub image_as_written: String,
    pub image: Image,
    pub provider: Option<CloudProvider>,
    pub policy: Policy,
    pub digest: DigestMode,
    /// The policy or its repository is suspended.
    pub suspended: bool,
    /// `init` or `follow` inferred it from a tag.
    pub is_guessed: bool,
    /// What messages call it, before its name.
    pub noun: &'static str,
    /// Unless it is empty, only tags for one of these platforms are candidates.
    pub platforms: Vec<String>,
}

impl ResolvedPolicy {
    pub fn title(&self) -> String {
        format!("{} `{}`", self.noun, self.name)
    }

    /// Where its parts are written.
    pub(super) fn locations(&self) -> [Option<&Location>; 4] {
        [
            Some(&self.location),
            Some(&self.repository_location),
            Some(&self.rule_location),
            self.filter_location.as_ref(),
        ]
    }

    /// Whether the two always choose the same.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.image_as_written, &self.policy, self.digest, self.suspended, &self.platforms)
            == (
                &other.image_as_written,
                &other.policy,
                other.digest,
                other.suspended,
                &other.platforms,
            )
    }
}

/// Binds a policy as it would be in `namespace`, or says why it cannot be. What the objects have
/// against them besides is added to `warnings`.
pub fn bind(
    objects: &Objects,
    policy: &Object<PolicySpec>,
    namespace: Option<&str>,
    may_suggest: &mut dyn FnMut() -> bool,
    warnings: &mut Vec<Diagnostic>,
) -> Result<ResolvedPolicy, Vec<Diagnostic>> {
    let spec = policy.spec.as_ref().ok_or_else(|| policy.findings.clone())?;
    warnings.extend_from_slice(&policy.findings);
    let fault = |problem: Problem, code| {
        let problem = problem.naming_policies([policy.id.to_string()]);
        vec![
            problem
                .about(format!("ImagePolicy `{}`", policy.id))
                .at(code, &spec.reference_location),
        ]
    };
    let wanted = spec.repository.clone().seen_from(namespace);
    let found = repositories(objects, policy.scope, &wanted);
    let specs = found
        .iter()
        .map(|repository| repository.spec.as_ref().ok_or_else(|| repository.findings.clone()));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;
    let (Some(first), Some(repository)) = (found.first(), specs.first()) else {
        let problem = absence(objects, policy.scope, &spec.repository, &wanted, may_suggest());
        return Err(fault(problem, Code::InvalidPolicy));
    };
    if !specs.iter().all(|other| other.agrees_with(repository)) {
        let each: Vec<_> = found
            .iter()
            .zip(&specs)
            .map(|(repository, spec)| {
                format!("`{}` at {}", spec.image_as_written, objects.whereabouts(repository))
            })
            .collect();
        let problem = Problem::new(
            format!("ImageRepository `{}` differs: {}", spec.repository, each.join("; ")),
            "make them agree, or apply the policy together with the one that it means",
        );
        return Err(fault(problem, Code::AmbiguousPolicy));
    }
    let outsider = namespace.filter(|namespace| !wanted.is_in(Some(namespace)));
    if let Some(own) = outsider.filter(|namespace| {
        !specs.iter().any(|spec| admits(objects, policy.scope, spec, namespace))
    }) {
        let problem = Problem::new(
            format!(
                "ImageRepository `{wanted}` at {} does not admit the namespace `{own}`",
                first.location
            ),
            format!(
                "add `matchLabels: {{{NAME_LABEL}: {own}}}` to its `accessFrom.namespaceSelectors`"
            ),
        );
        return Err(fault(problem, Code::ForbiddenReference));
    }
    warnings.extend_from_slice(&first.findings);
    Ok(ResolvedPolicy {
        name: format!("{}/{}", namespace.unwrap_or("default"), policy.id.name),
        location: policy.location.clone(),
        repository_location: first.location.clone(),
        rule_location: spec.rule_location.clone(),
        filter_location: spec.filter_location.clone(),
        image_as_written: repository.image_as_written.clone(),
        image: repository.image.clone(),
        provider: repository.provider,
        policy: Policy {
            exclusions: repository.exclusions.clone(),
            filter: spec.filter.clone(),
            rule: spec.rule.clone(),
        },
        digest: spec.digest,
        suspended: spec.suspended || repository.suspended,
        is_guessed: policy.is_guessed(&spec.rule),
        noun: "ImagePolicy",
        platforms: Vec::new(),
    })
}

/// Those of the scope itself, or else those that it may borrow.
fn repositories<'a>(
    objects: &'a Objects,
    scope: usize,
    wanted: &Name,
) -> Vec<&'a Object<RepositorySpec>> {
    let all = &objects.repositories;
    let mut found: Vec<_> = all.possibly_in(scope, wanted).map(|index| &all[index]).collect();
    if found.is_empty() {
        let others = all.possibly(wanted).map(|index| &all[index]);
        found.extend(others.filter(|repository| {
            objects.scopes[scope].may_borrow(&objects.scopes[repository.scope])
        }));
    }
    narrow(&mut found, |repository| repository.id.matches(wanted));
    found
}

fn absence(
    objects: &Objects,
    scope: usize,
    written: &Name,
    wanted: &Name,
    suggests: bool,
) -> Problem {
    let all = || objects.repositories.iter().take_while(|_| suggests);
    let named = all().find(|repository| repository.id.matches(wanted));
    let namesake = all().find(|repository| repository.id.name == wanted.name);
    let remedy = match (
        named,
        namesake,
        nearest(&wanted.name, all().map(|repository| &*repository.id.name)),
    ) {
        (Some(other), ..) => format!(
            "{} does not apply the one at {}, so add that to its kustomizations",
            objects.scopes[scope].title, other.location
        ),
        (_, Some(other), _) => format!("to use `{}`, set `imageRepositoryRef.namespace`", other.id),
        (_, _, Some(similar)) => format!("define it, or did you mean `{similar}`?"),
        _ => "define it, or correct `imageRepositoryRef`, which `namePrefix` does not rewrite"
            .to_owned(),
    };
    let why = objects.why_absent(ObjectKind::Repository, Some(wanted));
    let why = why.map(|why| format!("; {why}")).unwrap_or_default();
    Problem::new(format!("there is no ImageRepository `{written}`{why}"), remedy)
}

/// Whether `accessFrom` may admit a namespace. What Git does not show about it counts in its favour.
fn admits(objects: &Objects, scope: usize, repository: &RepositorySpec, namespace: &str) -> bool {
    let is_seen = |object: &&Namespace| {
        object.name == namespace
            && (object.scope == scope
                || objects.scopes[scope].may_borrow(&objects.scopes[object.scope]))
    };
    let definitions: Vec<_> = objects.namespaces.iter().filter(is_seen).collect();
    let may_equal = |a: &str, b: &str| a == b || a.contains("${") || b.contains("${");
    let may_hold = |(key, value): (&String, &String)| {
        let has_label = |object: &&Namespace| {
            object.labels.get(key).is_some_and(|label| may_equal(label, value))
        };
        match key.as_str() {
            NAME_LABEL => may_equal(value, namespace),
            _ if key.starts_with(ObjectKind::Kustomization.group()) => true,
            _ => definitions.is_empty() || definitions.iter().any(has_label),
        }
    };
    repository.access.iter().any(|labels| labels.iter().all(may_hold))
}
