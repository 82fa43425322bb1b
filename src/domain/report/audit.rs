//! The list that `report` gives an auditor: every image and chart, and how far behind it is. Its
//! JSON form is part of the interface.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{Report, ReportedState, TargetReport, json_name};
use crate::domain::catalog::Target;
use crate::domain::plan::Plan;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::image::Image;

const VERSION: u32 = 1;

/// An image, and its tag or digest.
pub type ImageVersion = (Image, String);

/// What only an audit shows of a target that has a tag.
#[derive(Clone, Default)]
pub struct VersionFacts {
    tag: String,
    looked_up: Option<ImageVersion>,
    /// The clusters that have its policy, or the group that it is followed in.
    places: BTreeSet<String>,
    chosen: Option<String>,
    /// Its tag is later than the one that its policy chooses.
    is_ahead: bool,
    pub(super) major: Option<String>,
}

#[derive(Serialize)]
pub struct Audit {
    version: u32,
    pub images: Vec<AuditRow>,
    pub diagnostics: Vec<AuditDiagnostic>,
}

#[derive(Serialize)]
pub struct AuditDiagnostic {
    pub repository: String,
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRow {
    pub repository: String,
    pub base: Option<String>,
    pub runs_in: Option<String>,
    pub file: String,
    pub line: usize,
    pub image: String,
    pub version: String,
    pub built: Option<String>,
    pub age_days: Option<i64>,
    pub newest_in_range: Option<String>,
    pub newest: Option<String>,
    pub state: String,
    pub reason: Option<String>,
}

impl VersionFacts {
    /// `None` for a value that holds only a name or a digest.
    pub(super) fn of(plan: &Plan, target: &Target) -> Option<Self> {
        let Parts { tag, digest, .. } = target.parts();
        let catalog = &plan.catalog;
        let is_image = target.write.chart_version.is_none();
        let image = plan.policy_of(target).filter(|_| is_image).map(|policy| policy.image.clone());
        let automations = target.automations.iter().map(|&id| &catalog.automations[id]);
        let clusters = target.definitions.iter().map(|&at| &catalog.definitions[at].scope);
        let mut places = BTreeSet::from_iter(
            clusters
                .filter(|_| automations.clone().all(|own| own.goes_by_path()))
                .map(|scope| scope.replace('`', "")),
        );
        if places.is_empty() {
            places.extend(automations.map(|automation| automation.title.clone()));
        }
        matches!(target.part, RefPart::Whole | RefPart::Tag).then(|| Self {
            tag: tag.or(digest).unwrap_or_default().to_owned(),
            looked_up: image.zip(digest.or(tag).map(str::to_owned)),
            places,
            is_ahead: plan
                .policy_of(target)
                .zip(tag)
                .zip(plan.chosen_tag(target))
                .is_some_and(|((own, tag), chosen)| own.policy.is_downgrade(tag, &chosen)),
            chosen: plan.chosen_tag(target),
            major: None,
        })
    }

    pub(super) fn chosen(self) -> Option<String> {
        self.chosen
    }
}

impl Report {
    /// Those whose age an audit shows.
    pub fn image_versions(&self) -> BTreeSet<&ImageVersion> {
        self.targets.iter().filter_map(|target| target.facts.as_ref()?.looked_up.as_ref()).collect()
    }
}

impl Default for Audit {
    fn default() -> Self {
        Self { version: VERSION, images: Vec::new(), diagnostics: Vec::new() }
    }
}

impl Audit {
    pub fn add(
        &mut self,
        repository: &str,
        report: &Report,
        built: &BTreeMap<ImageVersion, Timestamp>,
        now: Timestamp,
    ) {
        let managed = report.targets.iter().filter_map(|target| {
            let facts = target.facts.as_ref()?;
            let built = facts.looked_up.as_ref().and_then(|version| built.get(version));
            let major = facts.major.clone().filter(|major| *major != facts.tag);
            Some(AuditRow {
                repository: repository.to_owned(),
                base: target.base.clone(),
                runs_in: Some(Vec::from_iter(facts.places.iter().cloned()).join(", "))
                    .filter(|all| !all.is_empty()),
                file: target.file.clone(),
                line: target.line,
                image: target.image.clone().unwrap_or_else(|| target.policy.clone()),
                version: facts.tag.clone(),
                built: built.map(|time| format!("{time:.0}")),
                age_days: built.map(|time| now.duration_since(*time).as_hours() / 24),
                newest_in_range: facts.chosen.clone(),
                newest: target
                    .newer
                    .clone()
                    .or(major)
                    .or(facts.is_ahead.then(|| facts.tag.clone()))
                    .or(facts.chosen.clone()),
                state: json_name(target.state),
                reason: why_it_stays(target, report),
            })
        });
        let unmanaged = report.unmanaged.iter().map(|(base, own)| {
            let Parts { name, tag, digest, .. } = Parts::of(RefPart::Whole, &own.image);
            AuditRow {
                repository: repository.to_owned(),
                base: base.clone(),
                file: own.file.clone(),
                line: own.line,
                image: name.unwrap_or_default().to_owned(),
                version: tag.or(digest).unwrap_or_default().to_owned(),
                state: "unmanaged".to_owned(),
                reason: own.reason.clone(),
                ..AuditRow::default()
            }
        });
        let mut rows = Vec::from_iter(managed.chain(unmanaged));
        rows.sort_by(|a, b| (&a.base, &a.file, a.line).cmp(&(&b.base, &b.file, b.line)));
        self.images.append(&mut rows);
        let of_repository = |diagnostic: &Diagnostic| AuditDiagnostic {
            repository: repository.to_owned(),
            diagnostic: diagnostic.clone(),
        };
        self.diagnostics.extend(report.diagnostics.iter().map(of_repository));
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|own| own.diagnostic.is_error())
    }
}

fn why_it_stays(target: &TargetReport, report: &Report) -> Option<String> {
    let has_it = |automation: &&super::AutomationReport| {
        automation
            .changes
            .iter()
            .any(|change| (&change.file, change.line) == (&target.file, target.line))
    };
    let offer = || {
        let statuses =
            report.automations.iter().filter(has_it).filter_map(|own| own.branch_status.as_ref());
        let url = statuses
            .filter_map(|status| status.pull_request.as_ref())
            .map(|pull| &pull.url)
            .next()?;
        Some(format!("its update waits in {url}"))
    };
    match target.state {
        ReportedState::Bump => offer()
            .or(target.reason.clone())
            .or(Some("its update is due, and no pull request for it was seen".to_owned())),
        ReportedState::Current if target.newer.is_some() => {
            Some("the newest version is outside its range".to_owned())
        }
        ReportedState::Current if target.major.is_some() => {
            Some("the newest version is a major update".to_owned())
        }
        ReportedState::Current => target.major_reason.clone(),
        ReportedState::Held | ReportedState::Unknown => target.reason.clone(),
    }
}
