//! The part of a catalog that a subject concerns.

use std::collections::{BTreeMap, BTreeSet};

use super::missing;
use super::subject::Subject;
use crate::domain::catalog::{Catalog, SkipReason, Target};
use crate::domain::report::check;
use crate::domain::report::check::SourceLines;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location};
use crate::domain::types::id::PolicyId;
use crate::domain::types::reason::HoldReason;

pub struct Inquiry {
    pub(super) subject: Subject,
    pub(super) variants: Vec<Variant>,
    /// Those that bear on the subject, of all that are known offline.
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// The definitions of a policy that always choose the same, or those that are broken alike.
pub struct Variant {
    /// `NS/NAME`.
    pub name: String,
    /// `None` if the policy is broken.
    pub policy: Option<PolicyId>,
    /// Indexes into the catalog's definitions.
    pub definitions: Vec<usize>,
}

impl Inquiry {
    /// An error if the subject names nothing, and nothing in the files says why.
    pub fn new<'a>(
        subject: Subject,
        catalog: &Catalog,
        source: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Self, Diagnostic> {
        let targets: Vec<_> =
            catalog.targets.iter().filter(|target| subject.names_target(target)).collect();
        let variants = variants(&subject, &targets, catalog);
        let mut inquiry = Self { subject, variants, diagnostics: check::diagnostics(catalog) };
        if targets.is_empty() && inquiry.variants.is_empty() {
            let mut complaint = missing::complaint(&inquiry.subject, catalog);
            if catalog.manages_nothing() {
                complaint.problem.remedy += "; `--follow all` manages every image and chart";
            }
            inquiry.diagnostics.retain(|diagnostic| may_hide(&inquiry.subject, diagnostic));
            if inquiry.diagnostics.is_empty() {
                return Err(complaint);
            }
            inquiry.diagnostics.push(complaint);
        } else {
            inquiry.keep_concerned(&targets, catalog, source);
        }
        Ok(inquiry)
    }

    /// Holds the targets that cannot sway the subject's. A policy's values move together, as
    /// do those of `together`, and are verified together within a file.
    pub fn narrow(&self, catalog: &mut Catalog) {
        let own = catalog.targets.iter().filter(|target| self.subject.names_target(target));
        let (policies, files): (BTreeSet<_>, BTreeSet<_>) = own
            .map(|target| {
                (target.policy, (target.location.file.clone(), target.policy_name.clone()))
            })
            .unzip();
        let own = catalog.targets.iter().filter(|target| policies.contains(&target.policy));
        let lines = BTreeSet::from_iter(own.map(|target| &target.location));
        // Several images may share a value, and a followed one has a second policy for majors.
        let sharers = catalog.targets.iter().filter(|target| lines.contains(&target.location));
        let policies = BTreeSet::from_iter(sharers.map(|target| target.policy));
        let mut partners = BTreeSet::new();
        let mut pending: Vec<_> = files.iter().map(|(_, name)| name.clone()).collect();
        while let Some(name) = pending.pop() {
            let listed = catalog
                .automations
                .iter()
                .flat_map(|automation| automation.groups_of(&name))
                .flatten();
            for glob in listed.collect::<Vec<_>>() {
                let names = catalog.targets.iter().map(|target| target.policy_name.clone());
                pending.extend(
                    names.filter(|name| glob.matches(name) && partners.insert(name.clone())),
                );
            }
        }
        for target in &mut catalog.targets {
            let matters = partners.contains(&target.policy_name)
                || (target.policy.is_some() && policies.contains(&target.policy))
                || files.contains(&(target.location.file.clone(), target.policy_name.clone()));
            if !matters {
                target.skip_reason.get_or_insert(SkipReason::Held(HoldReason::NotAskedAbout));
            }
        }
        catalog.diagnostics.clear();
    }

    /// The policies that get a funnel.
    pub fn policies(&self) -> BTreeSet<PolicyId> {
        self.variants.iter().filter_map(|variant| variant.policy).collect()
    }

    fn keep_concerned<'a>(
        &mut self,
        targets: &[&Target],
        catalog: &Catalog,
        source: impl Fn(&str) -> Option<&'a str>,
    ) {
        // The lines of the chain, and the first lines of its objects.
        let mut lines: BTreeSet<&Location> =
            targets.iter().map(|target| &target.location).collect();
        let (mut objects, mut faults) = (BTreeSet::new(), Vec::new());
        for &index in targets.iter().flat_map(|target| &target.automations) {
            lines.extend(&catalog.automations[index].location);
            objects.extend(&catalog.automations[index].definition);
        }
        for &index in self.variants.iter().flat_map(|variant| &variant.definitions) {
            let definition = &catalog.definitions[index];
            objects.insert(&definition.location);
            match definition.policy.as_ref().map(|&index| &catalog.policies[index]) {
                Ok(resolved) => {
                    objects.insert(&resolved.repository_location);
                    lines.extend(resolved.filter_location.iter().chain([&resolved.rule_location]));
                }
                Err(own) => faults.extend(own.iter().cloned()),
            }
        }
        let files: BTreeSet<_> = objects.iter().map(|location| location.file.as_str()).collect();
        let pages: BTreeMap<_, _> = files
            .into_iter()
            .filter_map(|file| Some((file, SourceLines::new(file, source(file)?))))
            .collect();
        let document = |location: &Location| {
            let (file, page) = pages.get_key_value(location.file.as_str())?;
            Some((*file, page.document(location.line)))
        };
        let documents: BTreeSet<_> = objects.into_iter().filter_map(document).collect();
        let is_on_chain = |diagnostic: &Diagnostic| {
            let location = diagnostic.file.as_ref().zip(diagnostic.line);
            location.map(|(file, line)| Location::new(file, line)).is_some_and(|location| {
                lines.contains(&location)
                    || document(&location).is_some_and(|found| documents.contains(&found))
            })
        };
        let is_uncovered =
            targets.iter().any(|target| target.policy.is_some() && target.automations.is_empty());
        let is_in_doubt = targets.iter().any(|target| {
            (target.definitions.is_empty() || target.policy.is_some())
                && matches!(target.skip_reason, Some(SkipReason::Unknown(_)))
        });
        self.diagnostics.retain(|diagnostic| match diagnostic.code {
            Code::InvalidAutomation
            | Code::MissingUpdatePath
            | Code::ForeignAutomation
            | Code::UnknownVariable
            | Code::FailedPatch
                if is_uncovered =>
            {
                true
            }
            Code::BuildLimit => true,
            Code::MissingEntry | Code::Cycle | Code::InvalidGate if is_in_doubt => true,
            Code::InvalidYaml | Code::UnreadableFile if is_in_doubt => true,
            _ => is_on_chain(diagnostic) || mentions(&self.subject, diagnostic),
        });
        self.diagnostics.extend(faults);
    }
}

fn variants(subject: &Subject, targets: &[&Target], catalog: &Catalog) -> Vec<Variant> {
    let mut concerned = BTreeMap::new();
    if let Subject::Policy { namespace: Some(namespace), name } = subject {
        let named = catalog.definitions.iter().enumerate();
        let named = named.filter(|(_, definition)| subject.names_definition(definition));
        concerned.extend(named.map(|(index, definition)| {
            (index, (format!("{namespace}/{name}"), definition.policy.as_ref().ok().copied()))
        }));
    }
    for target in targets {
        for &index in &target.definitions {
            // The marker may supply a namespace that the definition alone lacks.
            let policy = target.policy.or(catalog.definitions[index].policy.as_ref().ok().copied());
            concerned.insert(index, (target.policy_name.clone(), policy));
        }
    }
    let mut variants = Vec::<Variant>::new();
    for (index, (name, policy)) in concerned {
        let is_same = |variant: &&mut Variant| {
            let faults = |index: usize| catalog.definitions[index].policy.as_ref().err();
            variant.name == name
                && match (variant.policy, policy) {
                    (Some(a), Some(b)) => catalog.policies[a].agrees_with(&catalog.policies[b]),
                    (None, None) => faults(variant.definitions[0]) == faults(index),
                    _ => false,
                }
        };
        match variants.iter_mut().find(is_same) {
            Some(variant) => variant.definitions.push(index),
            None => variants.push(Variant { name, policy, definitions: vec![index] }),
        }
    }
    variants
}

/// Whether a diagnostic speaks of the policy, as one about a patch or a misspelt marker does.
fn mentions(subject: &Subject, diagnostic: &Diagnostic) -> bool {
    let Subject::Policy { namespace: Some(namespace), name } = subject else { return false };
    diagnostic.problem.named_policies().contains(&format!("{namespace}/{name}"))
}

/// Whether a diagnostic could be the reason that the subject is not in the catalog.
fn may_hide(subject: &Subject, diagnostic: &Diagnostic) -> bool {
    let spoils_file =
        matches!(diagnostic.code, Code::InvalidYaml | Code::UnreadableFile | Code::SkippedFile);
    let is_of_annotation = matches!(
        diagnostic.code,
        Code::LeftoverAnnotation | Code::IdleAnnotation | Code::SkippedValue | Code::NoImage
    );
    match subject {
        Subject::Policy { namespace, .. } => {
            namespace.is_some() && spoils_file && diagnostic.is_error()
        }
        Subject::Image(_) => false,
        Subject::Value { file, line } => {
            diagnostic.file.as_ref() == Some(file)
                && (spoils_file || is_of_annotation || diagnostic.line == *line)
        }
    }
}
