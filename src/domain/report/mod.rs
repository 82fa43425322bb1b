//! What a command found and did, as plain data. Its JSON form is part of the interface.

mod audit;
mod check;
mod dashboard;
mod explain;
mod kept;
mod notice;
mod waits;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use audit::VersionFacts;
pub use audit::{Audit, AuditRow, ImageVersion};
pub use check::CheckReport;
pub use check::coverage::{Covered, of as coverage};
pub use check::page::SourceLines;
pub use dashboard::{DASHBOARD_TITLE, DashboardText, DeclinedVersion, is_dashboard, ticked_holds};
pub use explain::inquiry::Inquiry;
pub use explain::subject::Subject;
pub use explain::{
    DefinitionEntry, ExplainedLocation, ExplainedValue, Explanation, PolicyEntry, PolicySummary,
    TagStanding,
};
pub use kept::KeptReport;
pub use notice::Announced;
pub use waits::{WaitCause, WaitStarts, WaitingUpdate};

use crate::domain::catalog::finders::follow::References;
use crate::domain::catalog::{Automation, Catalog, Inventory, Target};
use crate::domain::flux::Objects;
use crate::domain::plan::{Change, Plan, PlannedTarget, TargetState};
use crate::domain::policy::BumpKind;
use crate::domain::pull_request::{BranchStatus, bumps, commit_message, template_warnings};
use crate::domain::settings::Follow;
use crate::domain::types::diagnostic::{Diagnostic, tidy};
use crate::domain::types::tree::{FileEdit, Tree};

const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub targets: Vec<TargetReport>,
    pub automations: Vec<AutomationReport>,
    pub diagnostics: Vec<Diagnostic>,
    /// Of `plan` and `apply`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemorySource>,
    /// For an audit: the images that no policy has, each with its base.
    #[serde(skip)]
    unmanaged: Vec<(Option<String>, Covered)>,
    #[serde(skip)]
    pub declined: Vec<DeclinedVersion>,
    /// Of a served repository.
    #[serde(skip)]
    pub waits: Vec<WaitingUpdate>,
}

/// Where a command that works on a folder has its memory from.
#[derive(Clone, Serialize)]
#[serde(tag = "source", rename_all = "lowercase")]
pub enum MemorySource {
    /// The checkout's remote of this name.
    Remote { remote: String },
    /// Why no remote's was read. A folder that has no remote needs no reason.
    Cache { reason: Option<String> },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TargetReport {
    pub file: String,
    pub line: usize,
    pub policy: String,
    pub image: Option<String>,
    pub automation: Option<String>,
    pub value: String,
    pub state: ReportedState,
    /// Why it is held or unknown; or for a bump, why a newer value waits.
    pub reason: Option<String>,
    /// The value of a bump, or the one that a gate or a decline holds back.
    pub wanted: Option<String>,
    /// The value that a gate holds back, also while an older one is offered.
    pub waiting: Option<String>,
    /// Of a followed value: its major update.
    pub major: Option<String>,
    /// A major update that a gate or a decline holds back, and why it is held or unknown.
    #[serde(rename = "majorWaiting", skip_serializing_if = "Option::is_none")]
    pub major_waiting: Option<String>,
    #[serde(rename = "majorReason", skip_serializing_if = "Option::is_none")]
    pub major_reason: Option<String>,
    /// A newer tag that the policy's range or filter keeps out.
    pub newer: Option<String>,
    /// The registry would not answer the platform check.
    pub unchecked: bool,
    /// What the gates found for a bump.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<String>,
    /// Of `run`: the branch that has the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Only for an audit.
    #[serde(skip)]
    facts: Option<Box<VersionFacts>>,
    /// Of its routine update and of its major one.
    #[serde(skip)]
    is_declined: [bool; 2],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReportedState {
    Bump,
    Current,
    Held,
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AutomationReport {
    pub name: String,
    pub path: String,
    pub commit_message: Option<String>,
    pub changes: Vec<ChangeReport>,
    #[serde(flatten, skip_deserializing)]
    pub branch_status: Option<BranchStatus>,
    /// The files as the branch has them.
    #[serde(skip)]
    pub edits: Vec<FileEdit>,
    /// The message is not the built-in one.
    #[serde(skip)]
    pub has_template: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChangeReport {
    pub file: String,
    pub line: usize,
    pub policy: String,
    pub image: Option<String>,
    pub old: String,
    pub new: String,
    pub downgrade: bool,
    pub kind: BumpKind,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    version: u32,
    pub dry_run: bool,
    pub repositories: Vec<RepositoryReport>,
}

#[derive(Serialize)]
pub struct RepositoryReport {
    pub url: String,
    #[serde(flatten)]
    pub report: Report,
}

impl Default for MemorySource {
    fn default() -> Self {
        Self::Cache { reason: None }
    }
}

impl ReportedState {
    pub const ALL: [Self; 4] = [Self::Bump, Self::Current, Self::Held, Self::Unknown];
}

/// What a unit variant is called in JSON.
pub fn json_name(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

impl Report {
    pub fn empty() -> Self {
        Self {
            version: VERSION,
            targets: Vec::new(),
            automations: Vec::new(),
            diagnostics: Vec::new(),
            memory: None,
            unmanaged: Vec::new(),
            declined: Vec::new(),
            waits: Vec::new(),
        }
    }

    pub fn of(plan: &Plan) -> Self {
        Self::for_purpose(plan, false)
    }

    pub fn for_audit(plan: &Plan) -> Self {
        Self::for_purpose(plan, true)
    }

    fn for_purpose(plan: &Plan, is_audit: bool) -> Self {
        let mut report = Self::empty();
        let automations = plan.catalog.automations.iter_enumerated();
        for (index, automation) in automations.filter(|(id, _)| plan.catalog.is_listed(*id)) {
            let changes = plan.changes_of(index);
            report.automations.push(AutomationReport::new(automation, &changes));
            report.diagnostics.extend(template_warnings(automation, &changes));
        }
        report.add_targets(plan, &[], is_audit);
        report
    }

    /// Adds a plan's targets and diagnostics. `held` are bumps that a pull request holds back.
    pub fn add_targets(&mut self, plan: &Plan, held: &[(Change<'_>, String)], is_audit: bool) {
        let held: HashMap<_, _> =
            held.iter().map(|(change, why)| (change.target.id, why)).collect();
        let (catalog, mut newer) = (&plan.catalog, plan.newer_versions());
        let describe = |id| TargetReport {
            facts: is_audit
                .then(|| VersionFacts::of(plan, &catalog.targets[id]))
                .flatten()
                .map(Box::new),
            ..TargetReport::new(plan, &catalog.targets[id], held.get(&id).copied().cloned())
        };
        let majors = catalog.majors();
        for target in catalog.targets.iter().filter(|target| !catalog.is_major(target)) {
            let mut report =
                TargetReport { newer: newer.remove(&target.id), ..describe(target.id) };
            if let Some(major) = majors.get(&target.id).map(|&id| describe(id)) {
                report.is_declined[1] = major.is_declined[0];
                let is_bump = major.state == ReportedState::Bump;
                let waiting = if is_bump { major.waiting } else { major.wanted.clone() };
                let is_news = waiting.is_some() || major.state != report.state;
                report.major = major.wanted.filter(|_| is_bump);
                (report.major_waiting, report.major_reason) =
                    (waiting, major.reason.filter(|_| is_news));
                if let Some(facts) = &mut report.facts {
                    facts.major = major.facts.and_then(|facts| facts.chosen());
                }
            }
            self.targets.push(report);
        }
        self.add_diagnostics(plan.diagnostics.iter().cloned());
    }

    pub fn add_unmanaged(&mut self, tree: &Tree, objects: &Objects, catalog: &Catalog) {
        let references = References::of(tree, objects, Follow::All, &catalog.budget);
        let all = coverage(&Inventory::of(tree), &references, catalog).into_iter();
        self.unmanaged
            .extend(all.filter(|own| own.policy.is_none()).map(|own| (catalog.base.clone(), own)));
    }

    pub fn add_diagnostics(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        self.diagnostics.extend(diagnostics);
        tidy(&mut self.diagnostics);
    }

    pub fn count(&self, state: ReportedState) -> usize {
        self.targets.iter().filter(|target| target.state == state).count()
    }

    pub fn branch_statuses(&self) -> impl Iterator<Item = &BranchStatus> {
        self.automations.iter().filter_map(|automation| automation.branch_status.as_ref())
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

impl TargetReport {
    /// Whether it has a major update that does not take the place of the routine one.
    pub fn has_major_beside(&self) -> bool {
        self.major.is_some() && self.major != self.wanted
    }

    fn new(plan: &Plan, target: &Target, hold: Option<String>) -> Self {
        let PlannedTarget { state, gates: gate_result, .. } = plan.planned(target.id);
        let (waiting, why) = gate_result.wait.clone().unzip();
        let waiting = waiting.map(|text| target.value.stored(&text));
        let wanted = match state {
            TargetState::Bump { new, .. } => Some(target.value.stored(new)),
            _ => waiting.clone(),
        };
        let is_gated = why.is_some() && !matches!(state, TargetState::Bump { .. });
        let is_declined = [hold.is_some(), false];
        let (state, reason) = match state {
            _ if hold.is_some() => (ReportedState::Held, hold),
            TargetState::Bump { .. } => (ReportedState::Bump, why),
            TargetState::Current | TargetState::Held(_) if is_gated => (ReportedState::Held, why),
            TargetState::Current => (ReportedState::Current, None),
            TargetState::Held(_) => (ReportedState::Held, plan.why_stays(target)),
            TargetState::Unknown(_) => (ReportedState::Unknown, plan.why_stays(target)),
        };
        let automation = target.automations.first().map(|&index| &plan.catalog.automations[index]);
        Self {
            file: target.location.file.clone(),
            line: target.location.line,
            policy: target.policy_name.clone(),
            image: plan.policy_of(target).map(|resolved| resolved.image_as_written.clone()),
            automation: automation.map(|automation| automation.title.clone()),
            value: target.value.whole().text().to_owned(),
            state,
            reason,
            wanted,
            waiting,
            major: None,
            major_waiting: None,
            major_reason: None,
            newer: None,
            unchecked: gate_result.unchecked,
            passed: gate_result.passed.clone(),
            base: plan.catalog.base.clone(),
            facts: None,
            is_declined,
        }
    }
}

impl AutomationReport {
    pub fn new(automation: &Automation, changes: &[Change<'_>]) -> Self {
        let mut kinds = HashMap::new();
        for bump in bumps(changes) {
            kinds.extend(bump.changes.iter().map(|change| (change.target.id, bump.kind)));
        }
        let describe = |change: &Change<'_>| ChangeReport {
            file: change.target.location.file.clone(),
            line: change.target.location.line,
            policy: change.target.policy_name.clone(),
            image: change.policy.map(|resolved| resolved.image_as_written.clone()),
            old: change.target.value.whole().text().to_owned(),
            new: change.stored(),
            downgrade: change.downgrade,
            kind: kinds.get(&change.target.id).copied().unwrap_or(BumpKind::Major),
        };
        Self {
            name: automation.title.clone(),
            path: automation.path.clone(),
            commit_message: (!changes.is_empty()).then(|| commit_message(automation, changes)),
            changes: changes.iter().map(describe).collect(),
            has_template: automation.message.is_some(),
            branch_status: None,
            edits: Vec::new(),
        }
    }

    /// Of an automation that is gone, only the branch is known.
    pub fn of_orphan(branch: &str) -> Self {
        Self {
            name: branch.to_owned(),
            path: String::new(),
            commit_message: None,
            changes: Vec::new(),
            has_template: false,
            branch_status: None,
            edits: Vec::new(),
        }
    }
}

impl RunReport {
    pub fn new(dry_run: bool, repositories: Vec<RepositoryReport>) -> Self {
        Self { version: VERSION, dry_run, repositories }
    }

    pub fn has_errors(&self) -> bool {
        self.repositories.iter().any(|repository| repository.report.has_errors())
    }
}
