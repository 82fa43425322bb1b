//! What a marker probably meant, and which markers and policies are probably a slip.

use std::collections::{BTreeMap, BTreeSet};

use super::candidates::PolicyCandidate;
use super::read::Marker;
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::flux::{Name, Object, ObjectKind, Objects};
use crate::domain::policy::{KeyMeaning, Parts, RefPart, role_of_key};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::image::Image;
use crate::go::spelling::nearest;

const MAX_SUGGESTIONS: usize = 3;

pub fn unknown_policy(objects: &Objects, marker: &Marker, suggests: bool) -> Diagnostic {
    let all = || objects.policies.iter().take_while(|_| suggests);
    let ids = || all().map(|policy| &policy.id).filter(|id| !id.name.is_empty());
    let others = objects.policies.names().take_while(|_| suggests);
    let similar = nearest(&marker.name, others.filter(|name| *name != marker.name));
    // An overlay's `namePrefix` or `nameSuffix` is part of the name that a marker must give.
    let is_affixed = |id: &&Name| {
        id.name != marker.name && format!("-{}-", id.name).contains(&format!("-{}-", marker.name))
    };
    let mut meant = Vec::new();
    let namesakes = ids().filter(|id| id.name == marker.name);
    for id in namesakes
        .chain(ids().filter(|id| Some(&*id.name) == similar))
        .chain(ids().filter(is_affixed))
    {
        let spelt = format!("{}/{}", id.namespace.as_ref().unwrap_or(&marker.namespace), id.name);
        meant.extend((meant.len() < MAX_SUGGESTIONS && !meant.contains(&spelt)).then_some(spelt));
    }
    let suggested =
        Vec::from_iter(meant.iter().map(|name| format!("`{}`", name.replacen('/', ":", 1))));
    let remedy = match meant.is_empty() {
        true => "define it or correct the marker; if another repository has it, name that in `policiesFrom` or `--policies-from`".to_owned(),
        false => format!("define it, or did you mean {}?", suggested.join(" or ")),
    };
    let why = objects.why_absent(ObjectKind::Policy, Some(&marker.id()));
    let why = why.map(|why| format!("; {why}")).unwrap_or_default();
    let cause =
        format!("no ImagePolicy `{}:{}` in this repository{why}", marker.namespace, marker.name);
    Problem::new(cause, remedy).naming_policies(meant).at(Code::UnknownPolicy, &marker.location)
}

/// If a marker gets a supplied policy although the repository has one of that name.
pub fn hidden_policy(
    objects: &Objects,
    marker: &Marker,
    candidates: &[PolicyCandidate<'_>],
) -> Option<Diagnostic> {
    let used = candidates
        .first()
        .filter(|_| candidates.iter().all(|candidate| !candidate.policy.is_home))?;
    let id = marker.id();
    let namesakes = objects.policies.possibly(&id).map(|index| &objects.policies[index]);
    let hidden =
        namesakes.into_iter().find(|policy| policy.is_home && !policy.id.name.is_empty())?;
    let problem = Problem::new(
        format!(
            "ImagePolicy `{id}` is not used: the supplied one at {} hides it",
            used.policy.location
        ),
        "change the supplied one, or remove or rename this one",
    );
    Some(problem.naming_policies([id.to_string()]).at(Code::HiddenPolicy, &hidden.location))
}

/// `used` are indexes into the policies of `objects`.
pub fn unused_policies(objects: &Objects, used: &BTreeSet<usize>) -> Vec<Diagnostic> {
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for id in used.iter().map(|&index| &objects.policies[index].id) {
        names.entry(&id.name).or_default().insert(id);
    }
    // An automation of its scope may use it for another repository.
    let shared_scopes: BTreeSet<_> = objects
        .automations
        .iter()
        .filter(|automation| automation.is_foreign())
        .map(|automation| automation.scope)
        .collect();
    let unused = objects.policies.iter().filter(|policy| {
        let namesakes = names.get(&policy.id.name).into_iter().flatten();
        let is_named = || namesakes.clone().any(|name| name.matches(&policy.id));
        policy.is_home
            && policy.labels.is_some()
            && !policy.id.name.is_empty()
            && !shared_scopes.contains(&policy.scope)
            && !is_named()
    });
    let warning = |policy: &Object<_>| {
        let namespace = policy.id.namespace.as_deref().unwrap_or("NAMESPACE");
        Problem::new(
            format!("no marker uses ImagePolicy `{}`", policy.id),
            format!(r#"put `# {{"$imagepolicy": "{namespace}:{}"}}` after the image, or remove the policy"#, policy.id.name),
        )
        .at(Code::UnusedPolicy, &policy.location)
    };
    unused.map(warning).collect()
}

pub fn image_on_tag_key(marker: &Marker) -> Option<Diagnostic> {
    let key = &marker.value.as_yaml()?.key;
    let is_tag_key = matches!(role_of_key(key), Some((_, KeyMeaning::Tag)));
    let problem = Problem::new(
        format!(
            "this marker writes a whole image reference, but `{key}` looks like the key of a tag"
        ),
        format!("for the tag alone, write `{}:{}:tag`", marker.namespace, marker.name),
    );
    (is_tag_key && marker.part == RefPart::Whole)
        .then(|| problem.at(Code::ImageOnTagKey, &marker.location))
}

pub fn other_image(marker: &Marker, policy: &ResolvedPolicy) -> Option<Diagnostic> {
    let parts = Parts::of(marker.part, marker.value.text());
    let name = parts.tag.and(parts.name)?;
    let problem = Problem::new(
        format!(
            "the value names `{name}`, and ImagePolicy `{}` will replace that with `{}`",
            policy.name, policy.image_as_written
        ),
        "correct the marker or the ImageRepository, unless the image is meant to change",
    );
    (Image::parse(name).ok()? != policy.image)
        .then(|| problem.at(Code::OtherImage, &marker.location))
}
