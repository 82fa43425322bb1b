//! Ties the names in the gates' settings to automations and policies, or says what is wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use typed_index_collections::TiVec;

use super::automations::{Automation, Automations};
use super::types::{Catalog, SkipReason, Target};
use crate::domain::gates::{PolicyList, Promotion};
use crate::domain::settings::{LayeredOptions, Options};
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::glob::Glob;
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::setting::AutomationSelector;
use crate::go::spelling::nearest;

/// The automations of every base, those of the catalog first.
struct All<'a> {
    automations: TiVec<AutomationId, &'a Automation>,
    layers: &'a LayeredOptions,
}

impl Automation {
    /// The markers of its own base tell the namespace that an automation's file leaves out.
    pub(super) fn may_be(&self, selector: &AutomationSelector) -> bool {
        let namespace = selector.name.split('/').next().unwrap_or_default();
        self.namespace().is_empty()
            && selector.matches(&format!("{namespace}/{}", self.name()), &self.path)
    }

    /// The groups of `together` that have this policy.
    pub fn groups_of<'a>(&'a self, policy: &'a str) -> impl Iterator<Item = &'a Vec<Glob>> {
        let groups = self.options.gates.together.iter().flat_map(|together| &together.0);
        groups.filter(move |group| group.iter().any(|glob| glob.matches(policy)))
    }
}

/// The source that an automation's settings name.
struct NamedSource<'a> {
    key: &'static str,
    selector: &'a AutomationSelector,
    found: Result<AutomationId, Problem>,
}

impl<'a> All<'a> {
    fn source(&self, id: AutomationId) -> Option<NamedSource<'a>> {
        let (key, selector) = self.automations[id].options.source()?;
        let found = self.find(key, selector);
        // What the whole repository is promoted from is not promoted from itself.
        let shared = self.layers.all().next().and_then(Options::source);
        let is_inherited = shared.is_some_and(|(_, shared)| shared.written == selector.written);
        let is_itself = |&source: &AutomationId| {
            let [own, source] = [id, source].map(|id| self.automations[id]);
            (&own.title, &own.path, &own.base) == (&source.title, &source.path, &source.base)
        };
        (!is_inherited || !found.as_ref().is_ok_and(is_itself)).then_some(NamedSource {
            key,
            selector,
            found,
        })
    }

    fn find(&self, key: &str, selector: &AutomationSelector) -> Result<AutomationId, Problem> {
        let those = |fits: &dyn Fn(&Automation) -> bool| {
            let all = self.automations.iter_enumerated().filter(|(_, own)| !own.is_for_majors());
            Vec::from_iter(all.filter(|(_, own)| fits(own)).map(|(id, _)| id))
        };
        let mut found = those(&|automation| selector.matches(&automation.title, &automation.path));
        if found.is_empty() {
            found = those(&|automation| automation.may_be(selector));
        }
        let full = |automation: &Automation| format!("`{}@{}`", automation.title, automation.path);
        let written = &selector.written;
        match found[..] {
            [only] => Ok(only),
            [] => {
                let titles = self.automations.iter().map(|automation| automation.title.as_str());
                let similar = nearest(&selector.name, titles);
                let example = self
                    .automations
                    .iter()
                    .find(|automation| similar.is_none_or(|title| title == automation.title));
                let example = example.map(|automation| {
                    format!(", such as `{}` or {}", automation.title, full(automation))
                });
                Err(Problem::new(
                    format!("`{key}: {written}` names no automation"),
                    format!("name one{}", example.unwrap_or_default()),
                ))
            }
            _ => {
                let each: Vec<_> = found.iter().map(|&at| full(self.automations[at])).collect();
                Err(Problem::new(
                    format!("`{key}: {written}` is ambiguous: it fits {}", each.join(" and ")),
                    "add the update path after `@`, or rename one of them",
                ))
            }
        }
    }

    fn check_circle(&self, start: AutomationId) -> Result<(), Problem> {
        let mut chain = vec![start];
        while let Some(NamedSource { key, found: Ok(next), .. }) =
            chain.last().and_then(|&last| self.source(last))
        {
            let is_repeated = chain.contains(&next);
            chain.push(next);
            if next == start {
                let titles = chain.iter().map(|&at| format!("`{}`", self.automations[at].title));
                return Err(Problem::new(
                    format!("`{key}` is circular: {}", Vec::from_iter(titles).join(" from ")),
                    "take it off the automation that is to get new tags first",
                ));
            } else if is_repeated {
                break;
            }
        }
        Ok(())
    }
}

impl Catalog {
    /// The values of a gate that is wrong become unknown: it may be meant to hold them.
    pub(super) fn bind_gates(&mut self, layers: &LayeredOptions, elsewhere: &Automations) {
        let all = All { automations: self.automations.iter().chain(elsewhere).collect(), layers };
        let (mut promotions, mut faults, mut stopped) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (index, automation) in self.automations.iter_enumerated() {
            let mut fail = |problem: Problem, key, word: &str, hits: &dyn Fn(&Target) -> bool| {
                let error = problem.at(Code::InvalidGate, &layers.lines.of_value(key, word));
                faults.push(error.clone());
                let error = Arc::new(error);
                let own = self.targets.iter_enumerated();
                let own =
                    own.filter(|(_, target)| target.automations.contains(&index) && hits(target));
                stopped.extend(
                    own.filter(|_| !automation.suspended).map(|(at, _)| (at, error.clone())),
                );
            };
            if let Some(NamedSource { key, selector, found }) = all.source(index) {
                match found.and_then(|source| all.check_circle(index).map(|()| source)) {
                    Ok(source) => {
                        let Automation { path, base, .. } = all.automations[source];
                        promotions.push((
                            index,
                            Promotion {
                                source: selector.written.clone(),
                                automation: self.automations.get(source).map(|_| source),
                                path: path.clone(),
                                base: base.clone(),
                            },
                        ));
                    }
                    Err(problem) => fail(problem, key, &selector.written, &|_| true),
                }
            }
            let lists = automation.options.gates.iter().flat_map(|(key, setting)| {
                setting.policies().into_iter().map(move |list| (key, list))
            });
            for (key, PolicyList { patterns: list, is_group }) in lists {
                let is_listed =
                    |target: &Target| list.iter().any(|glob| glob.matches(&target.policy_name));
                for glob in list {
                    let names = self.targets.iter().map(|target| target.policy_name.as_str());
                    let problem = glob.ambiguity(key, names);
                    problem
                        .into_iter()
                        .for_each(|problem| fail(problem, key, &glob.written, &is_listed));
                }
                // Another base has other markers.
                if elsewhere.is_empty() || (is_group && self.targets.iter().any(is_listed)) {
                    for (glob, problem) in
                        list.iter().filter_map(|glob| Some((glob, self.absence(key, glob)?)))
                    {
                        fail(problem, key, &glob.written, &|target| !is_group || is_listed(target));
                    }
                }
            }
        }
        let is_any_promoted = layers.all().any(|options| options.source().is_some());
        let is_idle = |(selector, options): &(AutomationSelector, Options)| {
            let mut matching = self
                .automations
                .iter()
                .filter(|automation| selector.matches(&automation.title, &automation.path));
            options.gates.soak.is_some()
                && (!is_any_promoted
                    || matching.any(|automation| automation.options.source().is_none()))
        };
        let entry = layers.automations.iter().position(is_idle);
        if entry.is_some()
            || (!is_any_promoted && layers.all().any(|options| options.gates.soak.is_some()))
        {
            let problem = Problem::new(
                "`soak` does nothing without `promoteFrom`",
                "add that, or use `minimumAge` to wait for an image's own age",
            );
            faults.push(problem.at(Code::UnmatchedSetting, &layers.lines.of_key(entry, "soak")));
        }
        for (at, error) in stopped {
            let target = &mut self.targets[at];
            if target.skip_reason.is_none() {
                target.skip_reason = Some(SkipReason::Unknown(UnknownReason::GateSetting));
                target.skip_cause = Some(error);
            }
        }
        self.promotions.extend(promotions);
        self.diagnostics.extend(faults);
    }

    /// Why a name under `key` stands for no policy in use, if so.
    fn absence(&self, key: &str, glob: &Glob) -> Option<Problem> {
        let is_real = |target: &&Target| {
            !target.definitions.is_empty()
                || matches!(target.skip_reason, Some(SkipReason::Unknown(_)))
        };
        let names =
            || self.targets.iter().filter(is_real).map(|target| target.policy_name.as_str());
        if names().any(|name| glob.matches(name)) {
            return None;
        }
        let remedy = nearest(&glob.written, names()).map_or_else(
            || "write it as NAMESPACE/NAME, or remove it".to_owned(),
            |similar| format!("did you mean `{similar}`?"),
        );
        let cause =
            format!("`{}` in `{key}` is no policy that a value on this branch uses", glob.written);
        Some(Problem::new(cause, remedy))
    }
}
