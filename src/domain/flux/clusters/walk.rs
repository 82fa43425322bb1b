//! Follows Flux Kustomizations from a root or a unit, and collects all that they apply.

use std::collections::{BTreeSet, VecDeque};

use super::artifacts::{Artifacts, Placed};
use super::roots::{path_of, source_of};
use super::round::{Applied, Collected, Round, Start, Walk};
use super::units::Unit;
use super::unseen::Unseen;
use super::variables::{PostBuild, VariableValues};
use super::{resource_set, unseen, variables};
use crate::domain::flux::envsubst::{left_in, unknown_variable};
use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::flux::kustomize::{
    KustomizeBuilder, Overlay, Resource, past_limit, unknown_key,
};
use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::path;
use crate::domain::types::variables::Variables;
use crate::domain::yaml::Node;

/// Those of a Kustomization's `spec` that are applied, and those that change no object.
const KEYS: &str = "sourceRef path targetNamespace namePrefix nameSuffix patches components \
    patchesStrategicMerge patchesJson6902 ignoreMissingComponents commonMetadata postBuild \
    kubeConfig images interval retryInterval timeout prune deletionPolicy dependsOn decryption \
    healthChecks healthCheckExprs wait force suspend serviceAccountName validation buildMetadata \
    ignore";

/// A ConfigMap can come from a Kustomization that is walked after the one that needs it. Each
/// round knows what the one before found.
const MAX_ROUNDS: usize = 6;

/// Kustomizations that apply one another twice, with other variables, double at each level.
const MAX_COPIES: usize = 2_000;

pub struct Walker<'w, 't> {
    pub builders: &'w mut [KustomizeBuilder<'t>],
    /// The same, with objects of every kind.
    pub full_builders: &'w mut [KustomizeBuilder<'t>],
    pub units: &'w [Unit<'t>],
    pub artifacts: Artifacts<'w, 't>,
    pub budget: &'w Budget,
    pub supplied: &'w Variables,
    /// The folders of the clusters, which no fragment walks into.
    pub taken: BTreeSet<(usize, String)>,
}

impl<'t> Walker<'_, 't> {
    pub fn walk(&mut self, start: Start<'_, 't>) -> Walk<'t> {
        let mut walk = Walk::default();
        for _ in 0..MAX_ROUNDS {
            walk = self.round(start, walk.objects);
            let is_settled = |(kind, id, seen): &(ObjectKind, Name, Vec<Resource>)| {
                let now = walk.objects.named(*kind, id);
                now.len() == seen.len()
                    && now.iter().zip(seen).all(|(a, b)| a.node().equals(b.node()))
            };
            if walk.lookups.iter().all(is_settled) {
                break;
            }
        }
        walk
    }

    fn round(&mut self, start: Start<'_, 't>, earlier: Collected) -> Walk<'t> {
        let mut round = Round { start, walk: Walk::default(), earlier, queue: VecDeque::new() };
        let unknown = PostBuild::unknown(self.supplied);
        match start {
            Start::Root(root) => {
                round.add(root.repository, root.kustomization.clone(), &unknown, &[])
            }
            Start::Unit(unit) => {
                round.walk.note(&unit.build, unit.repository, None);
                for resource in &unit.build.resources {
                    round.add(unit.repository, resource.clone(), &unknown, &[]);
                }
            }
        }
        // Past the limit each still gets one turn, or what it applies would seem to be free.
        let (mut followed, mut copies, mut excess) = (BTreeSet::new(), 0, None);
        while let Some((index, chain)) = round.queue.pop_front() {
            let location = round.walk.objects[index].resource.place();
            let id = round.walk.objects[index].resource.id().clone();
            // What one template makes shares its place.
            let is_made =
                matches!(round.walk.objects[index].owner, Some((ObjectKind::ResourceSet, _)));
            let is_copy = !followed.insert((location.clone(), is_made.then_some(id)));
            copies += usize::from(is_copy);
            if is_copy && copies > MAX_COPIES {
                let cause = format!("one cluster has over {MAX_COPIES} copies of Kustomizations");
                excess.get_or_insert_with(|| past_limit(cause, &location));
            } else if round.walk.objects[index].resource.is(ObjectKind::ResourceSet) {
                self.expand(&mut round, index, &chain);
            } else {
                self.follow(&mut round, index, &chain);
            }
        }
        if let Some(error) = excess {
            round.walk.objects.iter_mut().for_each(|applied| applied.resource.mark_unknown(&error));
            round.walk.is_damaged = true;
            round.walk.diagnostics.push(error);
        }
        if let Start::Root(root) = start {
            for source in &root.sources {
                if round.walk.objects.named(ObjectKind::Source, source.id()).is_empty() {
                    round.add(root.repository, source.clone(), &unknown, &[]);
                }
            }
        }
        round.walk
    }

    fn follow(&mut self, round: &mut Round<'_, 't>, index: usize, above: &[usize]) {
        let Applied { resource, repository, reason, .. } = &round.walk.objects[index];
        let (kustomization, home, reason) = (resource.clone(), *repository, reason.clone());
        for fault in kustomization.faults.iter().filter(|_| kustomization.is_guess) {
            round.walk.is_damaged = true;
            round.walk.diagnostics.push(Diagnostic { code: Code::MissingEntry, ..fault.clone() });
        }
        let Some(spec) = kustomization.node().get("spec") else { return };
        let (mut overlay, chain) = (Overlay::of_flux(spec), [above, &[index]].concat());
        let Some(placed) = self.artifacts.of(round, &kustomization, home) else {
            // An artifact may be made from this repository, which Git does not show.
            if source_of(&kustomization).0 != ObjectKind::Source.name() {
                round.walk.unseen.extend(Unseen::under(home, &kustomization));
            }
            let unknown = PostBuild::unknown(self.supplied);
            let traces = overlay.traces(&self.builders[home].files);
            return traces.into_iter().for_each(|trace| round.add(home, trace, &unknown, &chain));
        };
        let Some(folder) = self.folder_of(&mut round.walk, &kustomization, &placed, reason) else {
            return;
        };
        let (repository, artifact) = (placed.repository, &placed.artifact);
        let builder = self.builders[repository].on(artifact);
        overlay.components.retain(|entry| {
            let path = entry.text().filter(|entry| left_in(entry).is_none());
            let may_exist = |path: String| {
                builder.files.is_folder(&path) || artifact.unseen_in(&path).is_some()
            };
            !spec.is_true("ignoreMissingComponents")
                || path.and_then(|entry| path::join(&folder, entry)).is_none_or(may_exist)
        });
        let build = builder.build_under(&folder, &overlay);
        if !self.budget.spend(WorkKind::Object, build.weight() + 1, || kustomization.place()) {
            return;
        }
        let remote = round.remote(&chain);
        round.walk.note(&build, repository, remote);
        round.walk.reads.extend(build.reads.iter().map(|file| (repository, *file)));
        if let Some(warning) = &build.unseen
            && !round.walk.unseen.iter().any(|known| known.is_same(warning))
        {
            round.walk.unseen.push(Unseen::beside(
                repository,
                artifact,
                builder.files.tree,
                warning,
            ));
        }
        let is_doubted = placed.is_presumed && overlay.has_changes();
        let doubted = is_doubted.then(|| unseen::changes(builder, &folder, &overlay));
        let doubted: BTreeSet<_> = doubted.iter().flatten().map(Resource::place).collect();
        // Only a patch without a target makes it worth parsing every file of the build.
        if overlay.patches.iter().any(|patch| !patch.has_target()) {
            let full = self.full_builders[repository].on(artifact).build_under(&folder, &overlay);
            let is_own = |d: &&Diagnostic| {
                d.code == Code::UnmatchedPatch && overlay.patches.iter().any(|patch| patch.is_at(d))
            };
            round.walk.diagnostics.extend(full.diagnostics.iter().filter(is_own).cloned());
        }
        round.walk.folders.extend(placed.is_whole.then_some((repository, folder)));
        let found =
            variables::sources(&kustomization).map(|(kind, id)| self.values(round, kind, &id));
        let variables = PostBuild::of(&kustomization, found.collect(), self.supplied);
        let faults = [&kustomization.faults, &placed.faults].into_iter().flatten().cloned();
        let faults: Vec<_> =
            faults.chain(unknown_key(spec, KEYS).filter(|_| !kustomization.is_guess)).collect();
        for mut resource in build.resources.iter().cloned() {
            if !doubted.is_empty() && doubted.contains(&resource.place()) {
                resource.mark_unknown(&unseen::warning(&kustomization));
            }
            round.add(repository, inheriting(resource, spec, &faults), &variables, &chain);
        }
    }

    fn expand(&self, round: &mut Round<'_, 't>, index: usize, above: &[usize]) {
        let Applied { resource, repository, .. } = &round.walk.objects[index];
        let (set, repository, chain) = (resource.clone(), *repository, [above, &[index]].concat());
        let Some(spec) = set.node().get("spec") else { return };
        let variables = PostBuild::none(&set, self.supplied);
        for resource in resource_set::objects(&set, self.budget) {
            round.add(repository, inheriting(resource, spec, &set.faults), &variables, &chain);
        }
    }

    fn folder_of(
        &self,
        walk: &mut Walk<'t>,
        kustomization: &Resource,
        Placed { repository, artifact, is_whole, .. }: &Placed,
        reason: Option<String>,
    ) -> Option<String> {
        let tree = self.builders[*repository].files.tree;
        let node = kustomization.node();
        let written = node.text_at("spec.path").unwrap_or_default();
        let whose = if *is_whole { "this repository" } else { "its artifact" };
        let problem = match (left_in(written), path_of(kustomization)) {
            (_, Some(folder))
                if *is_whole && self.taken.contains(&(*repository, folder.clone())) =>
            {
                return None;
            }
            (None, Some(folder)) if artifact.unseen_in(&folder).is_some() => return Some(folder),
            // Of a file that does not parse, a missing path is unknown, not the root.
            (_, Some(folder)) if artifact.is_folder(tree, &folder) => {
                let is_unread = kustomization.is_guess && written.is_empty();
                walk.is_open_ended |= is_unread;
                return (!is_unread).then_some(folder);
            }
            (Some(name), _) => {
                walk.is_open_ended = true;
                walk.unseen.extend(Unseen::under(*repository, kustomization));
                unknown_variable("spec.path", name, &reason.unwrap_or_default())
            }
            (None, Some(folder)) => Problem::new(
                format!("`spec.path` is `{folder}`, which is no folder of {whose}"),
                "correct it, or define the GitRepository if it is another repository's",
            ),
            (None, None) => Problem::new(
                format!("`spec.path` is `{written}`, which leads out of the repository"),
                "write it relative to the repository's root",
            ),
        };
        let location = node.at("spec.path").unwrap_or(node).place();
        let problem = problem.about(format!("{} is skipped", kustomization.title()));
        walk.diagnostics.push(problem.at(Code::MissingEntry, &location));
        walk.is_damaged = true;
        None
    }

    /// A fragment may be a cluster without bootstrap files, which applies the units below it too.
    fn values(
        &self,
        round: &mut Round<'_, 't>,
        kind: ObjectKind,
        id: &Name,
    ) -> Option<VariableValues> {
        let applied = round.find(kind, id);
        let mut found: Vec<_> = applied.iter().collect();
        if let (Start::Unit(top), true) = (round.start, found.is_empty()) {
            let is_below = |unit: &&Unit<'_>| {
                unit.repository == top.repository && path::is_within(unit.folder, top.folder)
            };
            let below = self.units.iter().filter(is_below).flat_map(|unit| &unit.build.resources);
            found.extend(below.filter(|resource| resource.is(kind) && resource.id().matches(id)));
        }
        variables::values_of(&found)
    }
}

/// An object with the faults and the `commonMetadata` of what applies it.
fn inheriting(mut resource: Resource, spec: &Node, faults: &[Diagnostic]) -> Resource {
    faults.iter().for_each(|fault| resource.mark_unknown(fault));
    for section in ["labels", "annotations"] {
        let pairs = spec.get("commonMetadata").and_then(|all| all.get(section));
        pairs.inspect(|pairs| resource.add_metadata(section, pairs));
    }
    resource
}
