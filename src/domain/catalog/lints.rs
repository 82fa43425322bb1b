//! Findings that take some looking around: what was probably meant, and what is probably a slip.

use std::collections::{BTreeMap, BTreeSet};

use super::automations::Automation;
use super::finders::markers::{Marker, PolicyCandidate};
use super::policies::ResolvedPolicy;
use super::types::Target;
use crate::domain::flux::{Name, ObjectKind, Objects};
use crate::domain::policy::{KeyMeaning, Parts, RefPart, role_of_key};
use crate::domain::settings::LayeredOptions;
use crate::domain::types::cron::Cron;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::image::Image;
use crate::domain::types::tree::{Tree, path};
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
        let spelt = format!("`{}:{}`", id.namespace.as_ref().unwrap_or(&marker.namespace), id.name);
        meant.extend((meant.len() < MAX_SUGGESTIONS && !meant.contains(&spelt)).then_some(spelt));
    }
    let remedy = match meant.is_empty() {
        true => "define it or correct the marker; if another repository has it, name that in `policiesFrom` or `--policies-from`".to_owned(),
        false => format!("define it, or did you mean {}?", meant.join(" or ")),
    };
    let why = objects.why_absent(ObjectKind::Policy, Some(&marker.id()));
    let why = why.map(|why| format!("; {why}")).unwrap_or_default();
    let cause =
        format!("no ImagePolicy `{}:{}` in this repository{why}", marker.namespace, marker.name);
    Problem::new(cause, remedy).at(Code::UnknownPolicy, &marker.place)
}

/// If a marker gets a supplied policy although the repository has one of that name.
pub fn hidden_policy(
    objects: &Objects,
    marker: &Marker,
    candidates: &[PolicyCandidate<'_>],
) -> Option<Diagnostic> {
    let used = candidates.first().filter(|_| candidates.iter().all(|one| !one.policy.is_home))?;
    let id = marker.id();
    let namesakes = objects.policies.possibly(&id).map(|index| &objects.policies[index]);
    let hidden = namesakes.into_iter().find(|one| one.is_home && !one.id.name.is_empty())?;
    let problem = Problem::new(
        format!(
            "ImagePolicy `{id}` is not used: the supplied one at {} hides it",
            used.policy.place
        ),
        "change the supplied one, or remove or rename this one",
    );
    Some(problem.at(Code::HiddenPolicy, &hidden.place))
}

pub fn unused_policies(objects: &Objects, targets: &[Target]) -> Vec<Diagnostic> {
    let used: BTreeSet<_> = targets.iter().flat_map(|target| &target.definitions).collect();
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for id in used.iter().map(|&&index| &objects.policies[index].id) {
        names.entry(&id.name).or_default().insert(id);
    }
    // An automation of its scope may use it for another repository.
    let lent: BTreeSet<_> =
        objects.automations.iter().filter(|one| one.is_foreign()).map(|one| one.scope).collect();
    let unused = objects.policies.iter().filter(|policy| {
        let namesakes = names.get(&policy.id.name).into_iter().flatten();
        let is_named = || namesakes.clone().any(|name| name.matches(&policy.id));
        policy.is_home
            && policy.labels.is_some()
            && !policy.id.name.is_empty()
            && !lent.contains(&policy.scope)
            && !is_named()
    });
    let warning = |policy: &crate::domain::flux::Object<_>| {
        let namespace = policy.id.namespace.as_deref().unwrap_or("NAMESPACE");
        Problem::new(
            format!("no marker uses ImagePolicy `{}`", policy.id),
            format!(r#"put `# {{"$imagepolicy": "{namespace}:{}"}}` after the image, or remove the policy"#, policy.id.name),
        )
        .at(Code::UnusedPolicy, &policy.place)
    };
    unused.map(warning).collect()
}

/// For an automation whose base is not the branch that is checked out.
pub fn left(automation: &Automation, branch: &str) -> Option<Diagnostic> {
    let base =
        automation.base.as_ref().map_or("the default branch".to_owned(), |it| format!("`{it}`"));
    let cause = format!(
        "ImageUpdateAutomation `{}` is left out: it updates {base}, and `{branch}` is checked out",
        automation.title
    );
    let problem = Problem::new(cause, "check its base out to see or write its updates");
    Some(problem.at(Code::SeveralBases, automation.definition.as_ref()?))
}

pub fn encrypted(value: &Location) -> Diagnostic {
    Problem::new(
        "this value is not updated: SOPS encrypted the file, and its checksum covers every value",
        "move the value to a file that is not encrypted",
    )
    .at(Code::SopsFile, value)
}

pub fn image_on_tag_key(marker: &Marker) -> Option<Diagnostic> {
    let key = &marker.slot.key;
    let is_tag_key = matches!(role_of_key(key), Some((_, KeyMeaning::Tag)));
    let problem = Problem::new(
        format!(
            "this marker writes a whole image reference, but `{key}` looks like the key of a tag"
        ),
        format!("for the tag alone, write `{}:{}:tag`", marker.namespace, marker.name),
    );
    (is_tag_key && marker.field == RefPart::Whole)
        .then(|| problem.at(Code::ImageOnTagKey, &marker.place))
}

pub fn other_image(marker: &Marker, policy: &ResolvedPolicy) -> Option<Diagnostic> {
    let parts = Parts::of(marker.field, &marker.slot.value);
    let name = parts.tag.and(parts.name)?;
    let problem = Problem::new(
        format!(
            "the value names `{name}`, and ImagePolicy `{}` will replace that with `{}`",
            policy.name, policy.spelling
        ),
        "correct the marker or the ImageRepository, unless the image is meant to change",
    );
    (Image::parse(name).ok()? != policy.image).then(|| problem.at(Code::OtherImage, &marker.place))
}

pub fn missing_path(automation: &Automation, tree: &Tree) -> Option<Diagnostic> {
    let (place, definition) = automation.place.as_ref().zip(automation.definition.as_ref())?;
    let rule = "it starts at the repository's root, and links and submodules are not followed";
    let remedy = match folder_meant(&automation.path, &definition.file, tree) {
        Some(meant) => format!("did you mean `./{meant}`? Note that {rule}"),
        None => format!("set it to a folder or file; {rule}"),
    };
    let origin =
        if place.file == definition.file { String::new() } else { format!(" of {definition}") };
    let cause = format!(
        "ImageUpdateAutomation `{}`{origin}: `update.path` is `{}`, which does not exist",
        automation.title, automation.path
    );
    Some(Problem::new(cause, remedy).at(Code::MissingUpdatePath, place))
}

/// A folder that ends in the path or that the path ends in, one that is spelt nearly the same, or
/// one of the same name. Of several, the nearest to the automation's file.
fn folder_meant<'t>(wanted: &str, file: &str, tree: &'t Tree) -> Option<&'t str> {
    let best = |fits: &dyn Fn(&str) -> bool| {
        let fitting = tree.folders().filter(|folder| fits(folder));
        fitting.max_by_key(|folder| {
            (path::nearness(&format!("{folder}/"), file), std::cmp::Reverse(folder.len()))
        })
    };
    let ends_in = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|start| start.ends_with('/'))
    };
    let mut tails = wanted.match_indices('/').map(|(at, _)| &wanted[at + 1..]);
    best(&|folder| folder.eq_ignore_ascii_case(wanted) || ends_in(folder, wanted))
        .or_else(|| nearest(wanted, tree.folders()))
        .or_else(|| tails.find_map(|tail| best(&|folder| folder == tail || ends_in(folder, tail))))
        .or_else(|| {
            let name = nearest(path::name(wanted), tree.folders().map(path::name))?;
            best(&|folder| path::name(folder) == name)
        })
}

/// A line that names one minute, as a schedule would, leaves a pass no time to meet it.
pub fn narrow_windows(levels: &LayeredOptions) -> Vec<Diagnostic> {
    let lines = levels.all().flat_map(|options| options.window_lines());
    let warn = |line: &Cron| {
        let problem = Problem::new(
            format!("the `window` `{line}` is open for only one minute at a time"),
            format!("for whole hours, write `{}`", line.widened()?),
        );
        Some(problem.at(Code::NarrowWindow, &levels.lines.of_value("window", &line.to_string())))
    };
    lines.filter_map(warn).collect()
}
