//! What one walk through a scope's Kustomizations has collected, and which are yet to be followed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Deref;

use super::roots::{Root, is_same};
use super::units::Unit;
use super::unseen::Unseen;
use super::variables::PostBuild;
use super::{HOME, artifact_generator, withheld};
use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::flux::kustomize::{Build, Resource};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};

const MAX_DEPTH: usize = 32;

/// An object as the cluster gets it.
pub struct Applied {
    pub resource: Resource,
    /// The repository that holds its file.
    pub repository: usize,
    /// Why a variable that is left in it has no value.
    pub reason: Option<String>,
    /// The Secret or ConfigMap of the `kubeConfig` that sends it to another cluster.
    pub remote: Option<String>,
    /// The Kustomization or ResourceSet that applies it, if Git shows one.
    pub owner: Option<(ObjectKind, Name)>,
}

/// The objects of a walk, in order, and found by name.
#[derive(Default)]
pub struct Collected {
    all: Vec<Applied>,
    by_name: HashMap<(Option<ObjectKind>, String), Vec<usize>>,
}

impl Collected {
    pub fn push(&mut self, applied: Applied) {
        let key = (applied.resource.kind(), applied.resource.id().name.clone());
        self.by_name.entry(key).or_default().push(self.all.len());
        self.all.push(applied);
    }

    pub fn named(&self, kind: ObjectKind, id: &Name) -> Vec<&Resource> {
        let indexes = self.by_name.get(&(Some(kind), id.name.clone())).into_iter().flatten();
        indexes
            .map(|&index| &self.all[index].resource)
            .filter(|resource| resource.id().matches(id))
            .collect()
    }

    /// Only to spoil them.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Applied> {
        self.all.iter_mut()
    }

    pub fn into_vec(self) -> Vec<Applied> {
        self.all
    }
}

impl Deref for Collected {
    type Target = [Applied];

    fn deref(&self) -> &[Applied] {
        &self.all
    }
}

#[derive(Default)]
pub struct Walk<'t> {
    pub objects: Collected,
    /// The image objects that Flux is told not to apply.
    pub withheld: Vec<Resource>,
    pub unseen: Vec<Unseen<'t>>,
    /// Warnings that matter only if a variable is unknown.
    pub remarks: Vec<Diagnostic>,
    /// By repository and path, the files that its Kustomizations read and the folders they build.
    pub reads: HashSet<(usize, &'t str)>,
    pub folders: BTreeSet<(usize, String)>,
    /// The files of the home repository that each cluster depends on, by [`Applied::remote`].
    pub home_reads: BTreeMap<Option<String>, BTreeSet<&'t str>>,
    pub diagnostics: Vec<Diagnostic>,
    /// Something that it should apply could not be read.
    pub is_damaged: bool,
    /// The path of one of its Kustomizations is unknown, so any unit may belong to it.
    pub is_open_ended: bool,
    /// Each object that was looked for, with what was found.
    pub lookups: Vec<(ObjectKind, Name, Vec<Resource>)>,
}

#[derive(Clone, Copy)]
pub enum Start<'a, 't> {
    Root(&'a Root),
    Unit(&'a Unit<'t>),
}

impl<'a> Start<'a, '_> {
    pub fn root(self) -> Option<&'a Root> {
        let Self::Root(root) = self else { return None };
        Some(root)
    }
}

pub struct Round<'a, 't> {
    pub start: Start<'a, 't>,
    pub walk: Walk<'t>,
    pub earlier: Collected,
    /// Positions in the walk's objects, each with those of the Kustomizations that led to it.
    pub queue: VecDeque<(usize, Vec<usize>)>,
}

impl<'t> Walk<'t> {
    pub fn note(&mut self, build: &Build<'t>, repository: usize, remote: Option<String>) {
        self.home_reads
            .entry(remote)
            .or_default()
            .extend(build.reads.iter().filter(|_| repository == HOME));
        self.diagnostics.extend_from_slice(&build.diagnostics);
        self.remarks.extend_from_slice(&build.remarks);
        self.is_damaged |= build.is_damaged;
    }
}

impl Round<'_, '_> {
    /// `chain` holds the positions of the Kustomizations that led here, the nearest last.
    pub fn add(
        &mut self,
        repository: usize,
        mut resource: Resource,
        variables: &PostBuild<'_>,
        chain: &[usize],
    ) {
        if resource.is_local() {
            return;
        }
        let reason = variables.apply(&mut resource);
        let owner = chain.last().map(|&index| &self.walk.objects[index].resource);
        let owner = owner.and_then(|owner| Some((owner.kind()?, owner.id().clone())));
        let is_operators = matches!(owner, Some((ObjectKind::ResourceSet, _)));
        if let Some(note) = withheld::by_switch(&resource, is_operators) {
            // Flux leaves such an object as the cluster has it, if it has one.
            match resource.kind() {
                Some(ObjectKind::Source | ObjectKind::Namespace) => {}
                _ if is_operators || resource.is(ObjectKind::Automation) => {
                    resource.faults = vec![note];
                    return self.walk.withheld.push(resource);
                }
                _ => resource.mark_unknown(&note),
            }
        }
        if resource.is(ObjectKind::ArtifactGenerator) {
            for made in artifact_generator::generated(&resource) {
                self.add(repository, made, variables, chain);
            }
        }
        let applies =
            resource.is(ObjectKind::Kustomization) || resource.is(ObjectKind::ResourceSet);
        if applies && self.is_new(&resource, chain) {
            self.queue.push_back((self.walk.objects.len(), chain.to_vec()));
        }
        let remote = self.remote(chain);
        self.walk.objects.push(Applied { resource, repository, reason, remote, owner });
    }

    /// Where the last Kustomization of a chain sends its objects, if not to its own cluster.
    pub fn remote(&self, chain: &[usize]) -> Option<String> {
        let Applied { resource, remote, .. } = &self.walk.objects[*chain.last()?];
        let config = resource.node().at("spec.kubeConfig");
        let name = config
            .and_then(|all| all.text_at("secretRef.name").or(all.text_at("configMapRef.name")));
        name.map(|name| Name { name: name.to_owned(), ..resource.id().clone() }.to_string())
            .or(remote.clone())
    }

    /// Whether a Kustomization has yet to be followed. One that applies itself is no cycle.
    fn is_new(&mut self, kustomization: &Resource, chain: &[usize]) -> bool {
        let objects = &self.walk.objects;
        let repeats =
            chain.iter().rposition(|&above| is_same(kustomization, &objects[above].resource));
        if repeats.is_some_and(|at| at + 1 < chain.len()) || chain.len() >= MAX_DEPTH {
            let how = match repeats {
                Some(_) => "by a Kustomization that it applies".to_owned(),
                None => format!("through more than {MAX_DEPTH} others, and is not followed"),
            };
            let cause = format!("{} is applied {how}", kustomization.title());
            let problem = Problem::new(cause, "move it out of that Kustomization's path");
            self.walk.is_damaged |= repeats.is_none();
            self.walk.diagnostics.push(problem.at(Code::Cycle, &kustomization.place()));
            return false;
        }
        let namesakes = kustomization.kind().map(|kind| objects.named(kind, kustomization.id()));
        let is_twin = |other: &&Resource| kustomization.node().equals(other.node());
        repeats.is_none() && !namesakes.iter().flatten().any(is_twin)
    }

    pub fn find(&mut self, kind: ObjectKind, id: &Name) -> Vec<Resource> {
        let earlier = self.earlier.named(kind, id);
        let found = if earlier.is_empty() { self.walk.objects.named(kind, id) } else { earlier };
        let found: Vec<_> = found.into_iter().cloned().collect();
        self.walk.lookups.push((kind, id.clone(), found.clone()));
        found
    }
}
