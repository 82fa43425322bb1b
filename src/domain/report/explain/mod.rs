//! Why a value moves or stays: its chain of objects, and the funnel of tags. No I/O.
//!
//! An [`Inquiry`] narrows the catalog to a [`Subject`]. The usual planner decides the states, and
//! an [`Explanation`] puts them together. Its JSON form is part of the interface.

pub mod inquiry;
mod missing;
pub mod subject;

use std::collections::BTreeMap;

use serde::Serialize;

use inquiry::{Inquiry, Variant};

use super::{Report, TargetReport};
use crate::domain::catalog::{Automation, BoundPolicy, Catalog, Target};
use crate::domain::plan::{Choice, Plan, State};
use crate::domain::policy::{Funnel, Loss, Parts};
use crate::domain::types::diagnostic::{Code, Diagnostic, Place, tidy};
use crate::domain::types::image::Image;
use crate::domain::types::registry::Listing;

const VERSION: u32 = 1;

type Listings = BTreeMap<Image, Listing>;

#[derive(Serialize)]
pub struct Explanation {
    version: u32,
    pub targets: Vec<Value>,
    pub policies: Vec<PolicyEntry>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Value {
    #[serde(flatten)]
    pub target: TargetReport,
    pub new: Option<String>,
    pub downgrade: bool,
    /// How the tag in Git fares, if the value has one and the tags are known.
    pub standing: Option<Standing>,
    /// Indexes into the explanation's policies: those that count for this value.
    pub policies: Vec<usize>,
    pub automations: Vec<AutomationEntry>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Unlisted,
    Excluded,
    FilteredOut,
    Unparsable,
    OutOfRange,
    Candidate,
}

#[derive(Serialize)]
pub struct AutomationEntry {
    pub name: String,
    pub path: String,
    pub suspended: bool,
    /// `None` for the implicit automation.
    pub at: Option<Location>,
}

#[derive(Serialize)]
pub struct PolicyEntry {
    pub name: String,
    pub definitions: Vec<DefinitionEntry>,
    /// `None` if the policy is broken.
    pub spec: Option<Spec>,
    /// `None` if the policy is broken or the tags are not known.
    pub funnel: Option<Funnel>,
}

#[derive(Serialize)]
pub struct Spec {
    pub image: String,
    pub exclusions: Vec<String>,
    pub pattern: Option<String>,
    pub extract: Option<String>,
    pub rule: String,
    pub suspended: bool,
}

/// Where one scope has the policy and its parts.
#[derive(Serialize)]
pub struct DefinitionEntry {
    pub scope: String,
    pub at: Location,
    pub repository: Option<Location>,
    pub filter: Option<Location>,
    pub rule: Option<Location>,
}

#[derive(Serialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl From<&Place> for Location {
    fn from(place: &Place) -> Self {
        Self { file: place.file.clone(), line: place.line }
    }
}

impl Explanation {
    /// `plan` is of the narrowed catalog, and `listings` holds the inquiry's images.
    pub fn new(inquiry: Inquiry, plan: &Plan, listings: &Listings) -> Self {
        let Inquiry { subject, variants, mut diagnostics } = inquiry;
        let targets: Vec<_> = plan
            .targets()
            .zip(Report::of(plan).targets)
            .filter(|((target, _), _)| subject.names_target(target))
            .map(|((target, state), report)| {
                value(target, state, report, plan, &variants, listings)
            })
            .collect();
        // An edit that fails in another file holds nothing back in these.
        let is_shown = |file: &String| targets.iter().any(|value| value.target.file == *file);
        let planned = plan.diagnostics.iter().filter(|diagnostic| {
            diagnostic.code != Code::UnsafeEdit || diagnostic.file.as_ref().is_some_and(is_shown)
        });
        diagnostics.extend(planned.cloned());
        // The planner has spoken for the policies of the values that may move.
        let is_planned = |index: usize| {
            let mut open = plan.targets().filter(|(target, _)| target.obstacle.is_none());
            open.any(|(target, _)| target.policy == Some(index))
        };
        let unplanned = variants.iter().filter_map(|v| v.policy).filter(|&i| !is_planned(i));
        diagnostics.extend(unplanned.filter_map(|i| failure(&plan.catalog.policies[i], listings)));
        tidy(&mut diagnostics);
        let policies = variants.iter().map(|v| policy(v, &plan.catalog, listings)).collect();
        Self { version: VERSION, targets, policies, diagnostics }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

fn value(
    target: &Target,
    state: &State,
    report: TargetReport,
    plan: &Plan,
    variants: &[Variant],
    listings: &Listings,
) -> Value {
    let (new, downgrade) = match state {
        State::Bump { new, downgrade, .. } => (Some(new.clone()), *downgrade),
        _ => (None, false),
    };
    let counts = |v: &Variant| v.definitions.iter().any(|i| target.definitions.contains(i));
    let automation = |automation: &Automation| AutomationEntry {
        name: automation.title.clone(),
        path: automation.path.clone(),
        suspended: automation.suspended,
        at: automation.definition.as_ref().map(Location::from),
    };
    let automations = target.automations.iter().map(|&index| &plan.catalog.automations[index]);
    Value {
        target: report,
        new,
        downgrade,
        standing: plan.policy_of(target).and_then(|bound| standing(target, bound, listings)),
        policies: (0..variants.len()).filter(|&index| counts(&variants[index])).collect(),
        automations: automations.map(automation).collect(),
    }
}

fn standing(target: &Target, bound: &BoundPolicy, listings: &Listings) -> Option<Standing> {
    let tag = Parts::of(target.field, &target.slot.value).tag?;
    let listed = listings.get(&bound.image)?.as_ref().ok()?;
    Some(match bound.policy.sift(tag) {
        Err(Loss::Excluded) => Standing::Excluded,
        Err(Loss::FilteredOut) => Standing::FilteredOut,
        Err(Loss::Unparsable) => Standing::Unparsable,
        Err(Loss::OutOfRange) => Standing::OutOfRange,
        Ok(_) if listed.iter().any(|other| other == tag) => Standing::Candidate,
        Ok(_) => Standing::Unlisted,
    })
}

fn policy(variant: &Variant, catalog: &Catalog, listings: &Listings) -> PolicyEntry {
    let bound = variant.policy.map(|index| &catalog.policies[index]);
    let definition = |&index: &usize| {
        let definition = &catalog.definitions[index];
        let own = definition.policy.as_ref().ok().map(|&index| &catalog.policies[index]).or(bound);
        DefinitionEntry {
            scope: definition.scope.clone(),
            at: Location::from(&definition.place),
            repository: own.map(|own| Location::from(&own.repository_place)),
            filter: own.and_then(|own| own.filter_place.as_ref()).map(Location::from),
            rule: own.map(|own| Location::from(&own.rule_place)),
        }
    };
    let funnel =
        |bound: &BoundPolicy| Some(bound.policy.funnel(listings.get(&bound.image)?.as_ref().ok()?));
    PolicyEntry {
        name: variant.name.clone(),
        definitions: variant.definitions.iter().map(definition).collect(),
        spec: bound.map(spec),
        funnel: bound.and_then(funnel),
    }
}

fn spec(bound: &BoundPolicy) -> Spec {
    let filter = bound.policy.filter.as_ref();
    Spec {
        image: bound.spelling.clone(),
        exclusions: bound.policy.exclusions.iter().map(ToString::to_string).collect(),
        pattern: filter.map(|filter| filter.pattern.to_string()),
        extract: filter.map(|filter| filter.extract.clone()).filter(|text| !text.is_empty()),
        rule: bound.policy.rule.to_string(),
        suspended: bound.suspended,
    }
}

/// Why a policy that the planner had no use for has no winner.
fn failure(bound: &BoundPolicy, listings: &Listings) -> Option<Diagnostic> {
    Choice::new(bound, listings.get(&bound.image)?).err()
}
