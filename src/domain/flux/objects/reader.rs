//! Reads one object of any kind, and says what is wrong with it.

use std::collections::BTreeMap;

use super::{OWNER, Object, admission, schema};
use crate::domain::flux::clusters::{Applied, HOME, Member, Scope};
use crate::domain::flux::fields::{FieldError, Fields};
use crate::domain::flux::kind::{ObjectKind, group_and_version};
use crate::domain::flux::patterns::Patterns;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};

const CURRENT_VERSION: &str = "v1";
/// What each applier labels its objects with, before `/name` and `/namespace`.
const OWNER_LABELS: [(ObjectKind, &str); 2] = [
    (ObjectKind::Kustomization, "kustomize.toolkit.fluxcd.io"),
    (ObjectKind::ResourceSet, "resourceset.fluxcd.controlplane.io"),
];

pub struct ObjectReader<'a> {
    pub kind: ObjectKind,
    pub member: &'a Member,
    pub scope: &'a Scope,
    pub patterns: &'a Patterns,
}

impl ObjectReader<'_> {
    pub fn root(&self) -> Fields<'_> {
        let applied = &self.member.applied;
        let reason = applied.reason.as_deref().unwrap_or_default();
        Fields::root(applied.resource.node(), reason, self.patterns)
    }

    /// The object's name is empty if not even that could be read.
    pub fn read<Spec>(
        &self,
        read_spec: impl Fn(&Fields<'_>) -> Result<Spec, FieldError>,
    ) -> Object<Spec> {
        let resource = &self.member.applied.resource;
        let mut object = Object {
            id: resource.id().clone(),
            labels: None,
            location: resource.place(),
            scope: self.member.scope,
            is_home: self.member.applied.repository == HOME,
            spec: None,
            findings: resource.faults.clone(),
        };
        if resource.is_guess {
            object.id.namespace.take_if(|namespace| namespace.starts_with("ENC["));
            return object;
        }
        let unknown = schema::unknown_fields(self.kind, resource.node());
        object.findings.extend(unknown.into_iter().map(|fault| self.report(fault)));
        let metadata = self.root().get("metadata");
        let outcome = metadata.get("labels").raw_strings().and_then(|labels| {
            object.labels = Some(self.with_owner(labels));
            // Nothing refers to an automation, so a variable in its name does no harm.
            let is_harmless = self.kind == ObjectKind::Automation && object.id.name.contains("${");
            if is_harmless {
                metadata.get("namespace").filled().map(drop)
            } else {
                metadata.name().map(drop)
            }?;
            read_spec(&self.root().get("spec"))
        });
        match outcome {
            // What a failed patch or a broken overlay left undone is no fault of the object.
            _ if !resource.faults.is_empty() => {}
            Ok(spec) => object.spec = Some(spec),
            Err(fault) => object.findings.push(self.report(fault)),
        }
        object
    }

    /// A policy's labels with those that name what applies it.
    fn with_owner(&self, mut labels: BTreeMap<String, String>) -> BTreeMap<String, String> {
        let owner = self.member.applied.owner.as_ref();
        for (kind, group) in OWNER_LABELS.into_iter().filter(|_| self.kind == ObjectKind::Policy) {
            let id = owner.map(|(_, id)| (Some(&id.name), id.namespace.as_ref()));
            let (name, namespace) = id.unwrap_or_default();
            for (key, value) in [("name", name), ("namespace", namespace)] {
                let key = format!("{group}/{key}");
                match value {
                    _ if owner.is_some_and(|(owner_kind, _)| *owner_kind != kind) => {}
                    Some(value) => drop(labels.insert(key, value.clone())),
                    None => drop(labels.entry(key).or_insert_with(|| format!("${{{OWNER}}}"))),
                }
            }
        }
        labels
    }

    /// What `check` has to say of an object that can be used.
    pub fn lints(&self) -> Vec<Diagnostic> {
        let Applied { resource, owner, .. } = &self.member.applied;
        if resource.is_guess || !resource.faults.is_empty() {
            return self.old_version().into_iter().collect();
        }
        let refusals = admission::refusals(self.kind, resource.node(), owner.is_some());
        let faults = refusals.into_iter().chain(admission::ignored_fields(resource.node()));
        faults.map(|fault| self.report(fault)).chain(self.old_version()).collect()
    }

    pub fn report(&self, FieldError { location, problem, code }: FieldError) -> Diagnostic {
        let resource = &self.member.applied.resource;
        let subject = match code {
            _ if resource.id().name.is_empty() => self.kind.name().to_owned(),
            Some(Code::UnknownVariable) => format!("{} in {}", resource.title(), self.scope.title),
            _ => resource.title(),
        };
        let code = code.unwrap_or(match self.kind {
            ObjectKind::Repository => Code::InvalidImageRepository,
            ObjectKind::Policy => Code::InvalidPolicy,
            _ => Code::InvalidAutomation,
        });
        problem.about(subject).naming_policies(resource.policy_name()).at(code, &location)
    }

    /// A note if current Flux does not serve the object's API version.
    fn old_version(&self) -> Option<Diagnostic> {
        let resource = &self.member.applied.resource;
        let (group, version) = group_and_version(resource.node());
        let problem = Problem::new(
            format!(
                "current Flux no longer serves this {} as `{version}`; imagebump reads it all the same",
                self.kind.name()
            ),
            format!("for Flux 2.7 and later, move to `{group}/{CURRENT_VERSION}`"),
        );
        let is_old = version != CURRENT_VERSION && !resource.is_guess;
        is_old.then(|| problem.at(Code::OldApiVersion, &self.root().get("apiVersion").place()))
    }
}
