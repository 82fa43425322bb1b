//! Flux's image objects, typed, as each scope has them.

mod admission;
pub mod automation;
pub mod blind_spots;
mod index;
pub mod policy;
mod reader;
pub mod repository;
mod schema;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use automation::{AutomationSpec, Upstream};
use index::Index;
use policy::PolicySpec;
use reader::ObjectReader;
use repository::RepositorySpec;

use super::clusters;
use super::clusters::{Checkout, Destination, HOME, Layout, Link, Scope};
use super::kind::{Name, ObjectKind};
use super::patterns::Patterns;

use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::Tree;
use crate::domain::types::variables::Variables;

/// The label of the objects that `init` and `migrate` write.
pub const OWN_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "imagebump");

/// The variable that stands in a label for an applier that Git does not show.
pub const OWNER: &str = "__owner";

#[derive(Debug)]
pub struct Object<Spec> {
    pub id: Name,
    /// `None` if they could not be read, so that any selector might match.
    pub labels: Option<BTreeMap<String, String>>,
    pub location: Location,
    /// An index into the scopes.
    pub scope: usize,
    /// Its file is in the repository that is being updated.
    pub is_home: bool,
    /// `None` if the object is broken or unread, or an automation for another repository.
    pub spec: Option<Spec>,
    /// What is wrong with it, whether or not that breaks it.
    pub findings: Vec<Diagnostic>,
}

impl Object<AutomationSpec> {
    /// Whether it was skipped as another repository's.
    pub fn is_foreign(&self) -> bool {
        self.findings.iter().any(|found| found.code == Code::ForeignAutomation)
    }
}

#[derive(Debug)]
pub struct Namespace {
    pub name: String,
    pub scope: usize,
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
pub struct Objects {
    pub scopes: Vec<Scope>,
    pub repositories: Index<RepositorySpec>,
    pub policies: Index<PolicySpec>,
    pub automations: Vec<Object<AutomationSpec>>,
    /// By scope, positions among the automations.
    pub automations_in: HashMap<usize, Vec<usize>>,
    pub with_broken_automation: BTreeSet<usize>,
    /// By file, the scopes that depend on it.
    pub readers: HashMap<String, Vec<usize>>,
    /// Some scope is.
    pub is_damaged: bool,
    /// Where this repository's files have an automation, whether or not a scope gets it.
    pub first_automation: Option<Location>,
    /// The image objects that Flux is told not to apply, and why.
    pub withheld: Vec<(ObjectKind, Name, Diagnostic)>,
    /// For each kind, the first sign of an object that cannot be read.
    traces: BTreeMap<ObjectKind, Diagnostic>,
    pub budget: Budget,
    /// The automations that a policy repository has for other repositories.
    pub from_other_policy_repos: Vec<Name>,

    /// The repository that each automation for another one is for, and its place.
    foreign: Vec<(String, Location)>,
    pub namespaces: Vec<Namespace>,
    /// Kinds of which an object may have gone unread, so that absence proves nothing.
    pub incomplete: BTreeSet<ObjectKind>,
    pub diagnostics: Vec<Diagnostic>,
    pub lints: Vec<Diagnostic>,
    /// A file with a YAML name is not read at all, so it may hold anything.
    pub has_skipped_files: bool,

    /// A GitRepository that stands for this repository.
    pub home_source: Option<Name>,
    /// The other repositories that a policy repository's automations are for.
    other_tenants: BTreeSet<String>,
    /// What the home repository was read with.
    urls: Vec<String>,
    branch: Option<String>,
    supplied: Variables,
}

impl Objects {
    /// The first checkout is the repository to update; the others lend policies and automations.
    pub fn read(checkouts: &[Checkout<'_>], supplied: &Variables) -> Self {
        let budget = Budget::default();
        let Layout {
            scopes,
            members,
            diagnostics,
            remarks,
            withheld,
            first_automation,
            home_source,
        } = clusters::discover(checkouts, supplied, &[], &budget);
        let mut skipped = checkouts.iter().flat_map(|checkout| checkout.tree.skipped());
        let has_skipped_files = skipped.any(|diagnostic| diagnostic.code == Code::SkippedFile);
        let refused = || {
            let (diagnostics, budget) = (Vec::from_iter(budget.refusal()), budget.clone());
            Self { incomplete: ObjectKind::IMAGE.into(), diagnostics, budget, ..Self::default() }
        };
        if budget.is_spent() {
            return refused();
        }
        let patterns = Patterns::new(&budget);
        let mut objects =
            Self { home_source, has_skipped_files, first_automation, ..Self::default() };
        objects.supplied.clone_from(supplied);
        if let Some(home) = checkouts.get(HOME) {
            (objects.urls, objects.branch) = (home.urls.to_vec(), home.branch.map(str::to_owned));
        }
        for one in withheld {
            let reason = one.kind().zip(one.faults.first());
            objects
                .withheld
                .extend(reason.map(|(kind, why)| (kind, one.id().clone(), why.clone())));
        }
        let unread = members.iter().map(|member| &member.applied.resource);
        let unread = unread.filter(|resource| resource.is_guess || resource.id().name.is_empty());
        objects.incomplete.extend(unread.filter_map(|resource| resource.kind()));
        for member in &members {
            if let Some(kind) = member.applied.resource.kind() {
                objects.add(&ObjectReader {
                    kind,
                    member,
                    scope: &scopes[member.scope],
                    patterns: &patterns,
                });
            }
        }
        if budget.is_spent() {
            return refused();
        }
        for (index, scope) in scopes.iter().enumerate() {
            objects.is_damaged |= scope.is_damaged;
            for file in &scope.reads {
                objects.readers.entry(file.clone()).or_default().push(index);
            }
        }
        let findings = objects.policies.iter().map(|repository| &repository.findings);
        let findings =
            findings.chain(objects.repositories.iter().map(|repository| &repository.findings));
        if findings
            .flatten()
            .chain(&objects.diagnostics)
            .any(|diagnostic| diagnostic.code == Code::UnknownVariable)
        {
            objects.diagnostics.extend(remarks);
        }
        (objects.scopes, objects.budget) = (scopes, budget);
        objects.note_nothing_lent();
        let findings = objects
            .repositories
            .iter()
            .filter(|repository| objects.stands_out(repository, &objects.repositories));
        let findings: Vec<_> = findings
            .flat_map(|repository| {
                repository.findings.iter().map(|d| (repository.scope, d.clone()))
            })
            .collect();
        for (scope, finding) in findings {
            sort_unused(
                &objects.scopes[scope],
                finding,
                &mut objects.diagnostics,
                &mut objects.lints,
            );
        }
        for diagnostic in diagnostics {
            if diagnostic.code == Code::RemoteBase {
                &mut objects.lints
            } else {
                &mut objects.diagnostics
            }
            .push(diagnostic);
        }
        objects
    }

    /// The objects of some more kinds, as each scope of the home repository applies them.
    pub fn layout_with(
        &self,
        tree: &Tree,
        kinds: &'static [&'static str],
        budget: &Budget,
    ) -> Layout {
        let home = Checkout { tree, label: "", urls: &self.urls, branch: self.branch.as_deref() };
        self.layout_of(home, kinds, budget)
    }

    /// The same for any repository.
    pub fn layout_of(
        &self,
        checkout: Checkout<'_>,
        kinds: &'static [&'static str],
        budget: &Budget,
    ) -> Layout {
        clusters::discover(&[checkout], &self.supplied, kinds, budget)
    }

    pub fn is_home(&self, url: &str) -> bool {
        self.urls.iter().any(|own| clusters::key_of_url(own) == clusters::key_of_url(url))
    }

    /// Whether the home repository has this address, or none that another machine could use.
    pub fn may_be_home(&self, url: &str) -> bool {
        self.is_home(url)
            || self.urls.iter().all(|own| own.starts_with("file:") || !own.contains(':'))
    }

    /// What may explain that an object is not found, as part of a message. Without a name, any.
    pub fn why_absent(&self, kind: ObjectKind, id: Option<&Name>) -> Option<String> {
        let mut withheld =
            self.withheld.iter().filter(|(withheld_kind, ..)| *withheld_kind == kind);
        let named = withheld.find(|(_, name, _)| id.is_none_or(|id| name.may_match(id)));
        if let Some((.., why)) = named {
            return Some(format!("{} ({})", why.problem.cause, why.problem.remedy));
        }
        let traced = self.traces.get(&kind).map(|trace| {
            format!("at {}, {}", trace.place().unwrap_or_default(), trace.problem.cause)
        });
        let unapplied = self.first_automation.as_ref().filter(|_| self.automations.is_empty());
        let unapplied = unapplied.filter(|_| kind == ObjectKind::Automation);
        traced.or(unapplied.map(|at| {
            format!("the one at {at} is not applied, and no implicit one takes its place")
        }))
    }

    /// The automations of this repository that come from the policy repository with this label.
    pub fn supplied_by<'a>(&'a self, label: &'a str) -> impl Iterator<Item = &'a Name> {
        let is_theirs = move |automation: &&Object<_>| {
            !automation.is_home && automation.location.file.starts_with(label)
        };
        self.automations.iter().filter(is_theirs).map(|automation| &automation.id)
    }

    /// Drops the warnings of automations for these repositories, which are served.
    pub fn excuse(&mut self, urls: &[String]) {
        let keys: BTreeSet<_> = urls.iter().map(|url| clusters::key_of_url(url)).collect();
        let served = self.foreign.iter().filter(|(key, _)| keys.contains(key));
        let places: BTreeSet<_> = served.map(|(_, at)| (Some(&at.file), Some(at.line))).collect();
        self.diagnostics.retain(|diagnostic| {
            diagnostic.code != Code::ForeignAutomation
                || !places.contains(&(diagnostic.file.as_ref(), diagnostic.line))
        });
    }

    /// The names of all image objects, in any namespace.
    pub fn names(&self) -> BTreeSet<String> {
        let ids = self
            .repositories
            .iter()
            .map(|automation| &automation.id)
            .chain(self.policies.iter().map(|automation| &automation.id));
        ids.chain(self.automations.iter().map(|automation| &automation.id))
            .map(|id| id.name.clone())
            .collect()
    }

    /// After a repository is renamed, the automation that another holds for it is not recognised.
    fn note_nothing_lent(&mut self) {
        if !self.has_any_automation() && !self.other_tenants.is_empty() {
            let tenants: Vec<_> =
                self.other_tenants.iter().take(5).map(|key| format!("`{key}`")).collect();
            let cause = format!(
                "no automation of `policiesFrom` is for this repository, so the implicit one serves; there are some for {}",
                tenants.join(", ")
            );
            let problem = Problem::new(
                cause,
                "if one is meant for this one, correct the `url` of its GitRepository",
            );
            self.diagnostics.push(problem.general(Code::NothingLent));
        }
    }

    fn add(&mut self, reader: &ObjectReader<'_>) {
        let (resource, is_home) =
            (&reader.member.applied.resource, reader.member.applied.repository == HOME);
        if reader.kind.is_image() && is_home {
            self.lints.extend(reader.lints());
        }
        let trace = resource.faults.first().filter(|fault| fault.code == Code::UnreadObject);
        if let Some(trace) = trace.filter(|_| resource.id().name.is_empty()) {
            self.traces.entry(reader.kind).or_insert_with(|| trace.clone());
        }
        let standing = reader.scope.standing;
        match (reader.kind, &reader.member.link) {
            (ObjectKind::Repository, _) => {
                self.repositories.add(reader.read(RepositorySpec::read), standing)
            }
            (ObjectKind::Policy, _) => {
                let policy = reader.read(PolicySpec::read);
                let idle = policy::idle_rule(&reader.root().get("spec"))
                    .filter(|_| is_home && policy.spec.is_some());
                self.lints.extend(idle.map(|fault| reader.report(fault)));
                self.policies.add(policy, standing);
            }
            (ObjectKind::Automation, Some(link)) => self.add_automation(reader, link),
            (ObjectKind::Namespace, _) => self.namespaces.push(Namespace {
                name: resource.id().name.clone(),
                scope: reader.member.scope,
                labels: resource.metadata("labels"),
            }),
            _ => {}
        }
    }

    fn add_automation(&mut self, reader: &ObjectReader<'_>, link: &Link) {
        let upstream = Upstream {
            sources: &link.sources,
            may_be_hidden: self.incomplete.contains(&ObjectKind::Source),
        };
        let mut automation =
            reader.read(|spec| AutomationSpec::read(spec, &upstream, |fault| reader.report(fault)));
        let skipped = match &link.destination {
            Destination::Home => None,
            // A repository that lends its automations has some for others too.
            Destination::Elsewhere(key) if !automation.is_home => {
                self.from_other_policy_repos.push(automation.id);
                return self.other_tenants.extend(key.clone());
            }
            Destination::Elsewhere(key) => {
                self.foreign.extend(key.clone().map(|key| (key, automation.location.clone())));
                let key = key.as_ref().map(|key| format!(", `{key}`")).unwrap_or_default();
                Some((
                    format!("is another repository{key}"),
                    "to update that one, serve it with `policiesFrom` set to this one",
                ))
            }
            Destination::Unsure(key) => Some((
                match key.is_empty() {
                    true => "has no address that can be read".to_owned(),
                    false => format!("is `{key}`, and nothing shows that this is that repository"),
                },
                "if it is this one, supply the variables in its `url`, or work in a checkout that has it as a remote",
            )),
        };
        if let Some((what, remedy)) = skipped {
            let title = reader.member.applied.resource.title();
            let problem =
                Problem::new(format!("{title} is skipped, because its source {what}"), remedy);
            automation.findings.retain(|finding| finding.code == Code::UnknownField);
            automation.findings.push(problem.at(Code::ForeignAutomation, &automation.location));
            automation
                .findings
                .extend(link.sources.iter().flat_map(|source| source.faults.clone()));
            automation.spec = None;
        }
        self.diagnostics.extend_from_slice(&automation.findings);
        self.automations_in.entry(automation.scope).or_default().push(self.automations.len());
        self.with_broken_automation.extend(automation.spec.is_none().then_some(automation.scope));
        self.automations.push(automation);
    }

    /// Whether an object's faults are worth reporting even if no marker needs it. Those of another
    /// repository are not, nor those of a spare copy of what is in use.
    pub fn stands_out<Spec>(&self, object: &Object<Spec>, peers: &Index<Spec>) -> bool {
        let standing = |object: &Object<Spec>| self.scopes[object.scope].standing;
        let is_spare = peers.bounds(&object.id).1 > Some(standing(object))
            && peers.possibly(&object.id).any(|peer| standing(&peers[peer]) > standing(object));
        object.is_home && (object.id.name.is_empty() || !is_spare)
    }

    /// Such as ``a.yaml:3 in cluster `prod` ``.
    pub fn whereabouts<Spec>(&self, object: &Object<Spec>) -> String {
        format!("{} in {}", object.location, self.scopes[object.scope].title)
    }
}

/// Files a finding about an object that no marker is known to need. What Git does not settle then
/// stops nothing: `check` mentions it for a cluster, and a fragment may be a mere template.
pub fn sort_unused(
    scope: &Scope,
    finding: Diagnostic,
    diagnostics: &mut Vec<Diagnostic>,
    lints: &mut Vec<Diagnostic>,
) {
    match finding.code {
        // It is named where it may explain a marker without a policy.
        Code::UnreadObject => {}
        Code::UnknownVariable | Code::AmbiguousPolicy => {
            lints.extend(scope.is_cluster().then_some(finding))
        }
        _ => diagnostics.push(finding),
    }
}
