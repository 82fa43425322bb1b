//! Which automations would update a marker with a given policy, and why none would.

use std::collections::HashMap;

use super::read::Marker;
use crate::domain::catalog::automations::{Automation, AutomationCopy, Automations};
use crate::domain::flux::envsubst::left_in;
use crate::domain::flux::{AutomationSpec, Object, ObjectKind, Objects, PolicySpec};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::id::AutomationId;
use crate::domain::types::tree::path;

type Policy = Object<PolicySpec>;

#[derive(Clone, Copy)]
pub struct Coverage<'a> {
    /// Its position among the automations that were searched.
    pub automation: AutomationId,
    /// The policy's own scope has the automation.
    pub is_own: bool,
    pub is_active: bool,
    /// A label of the policy that the selector looks at, and the unknown variable in it.
    pub doubt: Option<(&'a str, &'a str)>,
}

/// The positions of automations, by their path.
pub struct Paths(HashMap<String, Vec<AutomationId>>);

/// The automations whose path holds one file, each with its position.
pub type CoveringAutomations<'a> = [(AutomationId, &'a Automation)];

impl Paths {
    pub fn of(automations: &Automations) -> Self {
        let mut paths = HashMap::<_, Vec<_>>::new();
        for (index, automation) in
            automations.iter_enumerated().filter(|(_, own)| own.goes_by_path())
        {
            paths.entry(automation.path.clone()).or_default().push(index);
        }
        Self(paths)
    }

    pub fn reach<'a>(
        &self,
        all: &'a Automations,
        file: &str,
    ) -> Vec<(AutomationId, &'a Automation)> {
        let paths = path::ancestors(file).chain([file, path::ROOT]);
        let mut indexes: Vec<_> = paths.filter_map(|path| self.0.get(path)).flatten().collect();
        indexes.sort();
        indexes.into_iter().map(|&index| (index, &all[index])).collect()
    }
}

/// The automations of a scope in the marker's namespace, usable or not.
fn own_automations<'a>(
    objects: &'a Objects,
    scope: usize,
    marker: &'a Marker,
) -> impl Iterator<Item = &'a Object<AutomationSpec>> {
    let own = objects.automations_in.get(&scope).into_iter().flatten();
    let own = own.map(|&index| &objects.automations[index]);
    own.filter(|object| object.id.is_in(Some(&marker.namespace)) || object.id.has_variable())
}

/// Whether the policy's scope has an automation that might cover the marker if it could be read.
pub fn may_have_cover(objects: &Objects, marker: &Marker, policy: &Policy) -> bool {
    own_automations(objects, policy.scope, marker)
        .any(|object| object.spec.is_none() && !object.is_foreign())
}

/// The automations whose namespace and path fit the marker.
pub fn in_reach<'a>(
    reach: &'a CoveringAutomations<'a>,
    marker: &'a Marker,
) -> impl Iterator<Item = (AutomationId, &'a Automation)> {
    reach.iter().copied().filter(|(_, automation)| automation.serves(&marker.namespace))
}

/// A scope with no automation of its own may borrow one.
fn usable_copies<'a>(
    objects: &'a Objects,
    automation: &'a Automation,
    marker: &Marker,
    policy: &Policy,
) -> impl Iterator<Item = &'a AutomationCopy> + use<'a> {
    let (scope, has_own) =
        (policy.scope, own_automations(objects, policy.scope, marker).next().is_some());
    let from = |scope| automation.copies.partition_point(|copy| copy.scope < scope);
    let part = if has_own { from(scope)..from(scope + 1) } else { 0..automation.copies.len() };
    automation.copies[part].iter().filter(move |copy| {
        copy.scope == scope
            || (!has_own && objects.scopes[scope].may_borrow(&objects.scopes[copy.scope]))
    })
}

pub fn covers<'a>(
    objects: &Objects,
    reach: &CoveringAutomations<'_>,
    marker: &Marker,
    policy: &'a Policy,
) -> Vec<Coverage<'a>> {
    let mut covers = Vec::new();
    for (index, automation) in in_reach(reach, marker) {
        let implicit = Coverage { automation: index, is_own: false, is_active: true, doubt: None };
        covers.extend(automation.is_implicit().then_some(implicit));
        for AutomationCopy { scope, selector, suspended } in
            usable_copies(objects, automation, marker, policy)
        {
            let labels = policy.labels.as_ref();
            let mut seen = selector.keys().filter_map(|key| labels?.get_key_value(key));
            let doubt = seen.find_map(|(key, value)| Some((key.as_str(), left_in(value)?)));
            if doubt.is_some() || labels.is_none_or(|labels| selector.matches(labels)) {
                covers.push(Coverage {
                    is_own: *scope == policy.scope,
                    is_active: !suspended,
                    doubt,
                    ..implicit
                });
            }
        }
    }
    covers
}

/// `automations` are those of every base.
pub fn why_uncovered(
    objects: &Objects,
    automations: &[&Automation],
    marker: &Marker,
    policy: &Policy,
) -> Problem {
    let serving: Vec<_> =
        automations.iter().filter(|automation| automation.serves(&marker.namespace)).collect();
    let is_usable = |automation: &&&&Automation| {
        usable_copies(objects, automation, marker, policy).next().is_some()
    };
    let reaches = |automation: &&&&Automation| automation.covers_file(&marker.location.file);
    let usable = || serving.iter().filter(is_usable);
    let (cause, remedy) = if let Some(automation) = usable().find(reaches) {
        (
            format!(
                "the `policySelector` of `{}` leaves out `{}`",
                automation.title,
                marker.policy()
            ),
            "label the policy, or widen the selector",
        )
    } else if let Some(automation) =
        serving.iter().find(reaches).or(serving.first().filter(|_| usable().next().is_none()))
    {
        let scopes = automation.copies.iter().map(|copy| objects.scopes[copy.scope].title.as_str());
        (
            format!(
                "the policy is at {}, but the automation `{}` is in {}",
                objects.whereabouts(policy),
                automation.title,
                scopes.collect::<Vec<_>>().join(" and ")
            ),
            "have one cluster apply both, and correct any path of a Kustomization that is skipped",
        )
    } else if let Some(automation) = usable().next() {
        (
            format!(
                "the file is outside every `update.path`, such as `{}` of `{}`",
                automation.path, automation.title
            ),
            "widen an automation's `update.path`, or add an automation",
        )
    } else {
        (
            format!("the namespace `{}` has no usable ImageUpdateAutomation", marker.namespace),
            "add or repair one; an automation uses only the policies of its own namespace",
        )
    };
    let absent = objects.why_absent(ObjectKind::Automation, None);
    let cause = absent.map_or(cause.clone(), |why| format!("{cause}; {why}"));
    Problem::new(format!("this value of `{}` is not updated: {cause}", marker.policy()), remedy)
}
