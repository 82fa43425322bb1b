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
use crate::domain::catalog::{Automation, Catalog, ResolvedPolicy, Target};
use crate::domain::plan::{ChosenTag, Plan, TargetState};
use crate::domain::policy::{Funnel, Loss};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, tidy};
use crate::domain::types::id::PolicyId;
use crate::domain::types::image::Image;
use crate::domain::types::registry::TagListing;

const VERSION: u32 = 1;

type Listings = BTreeMap<Image, TagListing>;

#[derive(Serialize)]
pub struct Explanation {
    version: u32,
    pub targets: Vec<ExplainedValue>,
    pub policies: Vec<PolicyEntry>,
    pub diagnostics: Vec<Diagnostic>,
    pub memory: super::MemorySource,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExplainedValue {
    #[serde(flatten)]
    pub target: TargetReport,
    pub new: Option<String>,
    pub downgrade: bool,
    /// How the tag in Git fares, if the value has one and the tags are known.
    pub standing: Option<TagStanding>,
    /// Indexes into the explanation's policies: those that count for this value.
    pub policies: Vec<usize>,
    pub automations: Vec<AutomationEntry>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TagStanding {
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
    pub settings: Vec<crate::domain::settings::SettingOrigin>,
    /// `None` for the implicit automation.
    pub at: Option<ExplainedLocation>,
}

#[derive(Serialize)]
pub struct PolicyEntry {
    pub name: String,
    pub definitions: Vec<DefinitionEntry>,
    /// `None` if the policy is broken.
    pub spec: Option<PolicySummary>,
    /// `None` if the policy is broken or the tags are not known.
    pub funnel: Option<Funnel>,
}

#[derive(Serialize)]
pub struct PolicySummary {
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
    pub at: ExplainedLocation,
    pub repository: Option<ExplainedLocation>,
    pub filter: Option<ExplainedLocation>,
    pub rule: Option<ExplainedLocation>,
}

#[derive(Serialize)]
pub struct ExplainedLocation {
    pub file: String,
    pub line: usize,
}

impl From<&Location> for ExplainedLocation {
    fn from(location: &Location) -> Self {
        Self { file: location.file.clone(), line: location.line }
    }
}

impl Explanation {
    /// `plan` is of the narrowed catalog, and `listings` holds the inquiry's images.
    pub fn new(
        inquiry: Inquiry,
        plan: &Plan,
        listings: &Listings,
        memory: super::MemorySource,
    ) -> Self {
        let Inquiry { subject, variants, mut diagnostics } = inquiry;
        let targets: Vec<_> = plan
            .targets()
            .filter(|(target, _)| !plan.catalog.is_major(target))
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
        let is_planned = |index: PolicyId| {
            let mut open = plan.targets().filter(|(target, _)| target.skip_reason.is_none());
            open.any(|(target, _)| target.policy == Some(index))
        };
        let unplanned =
            variants.iter().filter_map(|variant| variant.policy).filter(|&id| !is_planned(id));
        diagnostics
            .extend(unplanned.filter_map(|id| failure(&plan.catalog.policies[id], listings)));
        tidy(&mut diagnostics);
        let policies =
            variants.iter().map(|variant| policy(variant, &plan.catalog, listings)).collect();
        Self { version: VERSION, targets, policies, diagnostics, memory }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

fn value(
    target: &Target,
    state: &TargetState,
    report: TargetReport,
    plan: &Plan,
    variants: &[Variant],
    listings: &Listings,
) -> ExplainedValue {
    let (new, downgrade) = match state {
        TargetState::Bump { new, downgrade, .. } => (Some(target.value.stored(new)), *downgrade),
        _ => (None, false),
    };
    let counts = |variant: &Variant| {
        variant.definitions.iter().any(|index| target.definitions.contains(index))
    };
    let automation = |automation: &Automation| AutomationEntry {
        name: automation.title.clone(),
        path: automation.path.clone(),
        suspended: automation.suspended,
        settings: automation.origins.clone(),
        at: automation.definition.as_ref().map(ExplainedLocation::from),
    };
    let automations = target.automations.iter().map(|&index| &plan.catalog.automations[index]);
    ExplainedValue {
        target: report,
        new,
        downgrade,
        standing: plan.policy_of(target).and_then(|resolved| standing(target, resolved, listings)),
        policies: (0..variants.len()).filter(|&index| counts(&variants[index])).collect(),
        automations: automations.map(automation).collect(),
    }
}

fn standing(
    target: &Target,
    resolved: &ResolvedPolicy,
    listings: &Listings,
) -> Option<TagStanding> {
    let tag = target.parts().tag?;
    let listed = listings.get(&resolved.image)?.as_ref().ok()?;
    Some(match resolved.policy.sift(tag) {
        Err(Loss::Excluded) => TagStanding::Excluded,
        Err(Loss::FilteredOut) => TagStanding::FilteredOut,
        Err(Loss::Unparsable) => TagStanding::Unparsable,
        Err(Loss::OutOfRange) => TagStanding::OutOfRange,
        Ok(_) if listed.iter().any(|other| other == tag) => TagStanding::Candidate,
        Ok(_) => TagStanding::Unlisted,
    })
}

fn policy(variant: &Variant, catalog: &Catalog, listings: &Listings) -> PolicyEntry {
    let resolved = variant.policy.map(|index| &catalog.policies[index]);
    let definition = |&index: &usize| {
        let definition = &catalog.definitions[index];
        let own =
            definition.policy.as_ref().ok().map(|&index| &catalog.policies[index]).or(resolved);
        DefinitionEntry {
            scope: definition.scope.clone(),
            at: ExplainedLocation::from(&definition.location),
            repository: own.map(|policy| ExplainedLocation::from(&policy.repository_location)),
            filter: own
                .and_then(|policy| policy.filter_location.as_ref())
                .map(ExplainedLocation::from),
            rule: own.map(|policy| ExplainedLocation::from(&policy.rule_location)),
        }
    };
    let funnel = |resolved: &ResolvedPolicy| {
        Some(resolved.policy.funnel(listings.get(&resolved.image)?.as_ref().ok()?))
    };
    PolicyEntry {
        name: variant.name.clone(),
        definitions: variant.definitions.iter().map(definition).collect(),
        spec: resolved.map(spec),
        funnel: resolved.and_then(funnel),
    }
}

fn spec(resolved: &ResolvedPolicy) -> PolicySummary {
    let filter = resolved.policy.filter.as_ref();
    PolicySummary {
        image: resolved.image_as_written.clone(),
        exclusions: resolved.policy.exclusions.iter().map(ToString::to_string).collect(),
        pattern: filter.map(|filter| filter.pattern.to_string()),
        extract: filter.map(|filter| filter.extract.clone()).filter(|text| !text.is_empty()),
        rule: resolved.policy.rule.to_string(),
        suspended: resolved.suspended,
    }
}

/// Why a policy that the planner had no use for has no winner.
fn failure(resolved: &ResolvedPolicy, listings: &Listings) -> Option<Diagnostic> {
    ChosenTag::new(resolved, listings.get(&resolved.image)?).err()
}
