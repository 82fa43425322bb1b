//! Sorts a repository's objects into scopes, each with its own names. A scope is all that one
//! cluster's root reaches, or a fragment: a unit that nothing reaches, with what it reaches itself.

mod artifact_generator;
mod artifacts;
mod link;
mod resource_set;
mod roots;
mod round;
mod sources;
mod units;
mod unseen;
mod variables;
mod walk;
mod withheld;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use artifacts::Artifacts;
use link::link;
pub use link::{Destination, Link};
use roots::Root;
pub use round::Applied;
use round::{Start, Walk};
use sources::GitSources;
pub use sources::key_of_url;
use units::Unit;
use unseen::Unseen;
use walk::Walker;

use super::kind::{Name, ObjectKind};
use super::kustomize::{Files, KustomizeBuilder, Resource};
use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::tree::Tree;
use crate::domain::types::variables::Variables;
use crate::domain::yaml::mentions;

/// The position of the repository that is being updated. Others only lend their objects.
pub const HOME: usize = 0;

/// The work of telling whether a unit is within a build's reach, in comparisons.
const LOOK: usize = 20;

/// A repository at hand.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub tree: &'a Tree,
    /// What a diagnostic puts before its paths; empty for the home repository.
    pub label: &'a str,
    /// Its remotes, if they are known.
    pub urls: &'a [String],
    /// The branch that the files are of, if that is known.
    pub branch: Option<&'a str>,
}

#[derive(Debug)]
pub struct Scope {
    /// Such as ``cluster `clusters/prod` ``.
    pub title: String,
    pub standing: ScopeLikelihood,
    /// The branch that a cluster follows, if Git says.
    pub branch: Option<String>,
    repository: usize,
    /// The files of the home repository that it depends on.
    pub reads: BTreeSet<String>,
    /// Something that it should apply could not be read, so the absence of an object proves nothing.
    pub is_damaged: bool,
    is_open_ended: bool,
}

/// How likely a scope is to be in use, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScopeLikelihood {
    /// Files that their folder's kustomization leaves out.
    Unlisted,
    Fragment,
    Cluster,
}

impl Scope {
    pub fn is_cluster(&self) -> bool {
        self.standing == ScopeLikelihood::Cluster
    }

    /// Whether it may use an ImageRepository or an automation of another scope. A cluster has all
    /// of its own repository's objects that it will get.
    pub fn may_borrow(&self, policy_repo: &Self) -> bool {
        (!self.is_cluster() || self.repository != policy_repo.repository)
            && !policy_repo.is_open_ended
    }
}

pub struct Member {
    pub scope: usize,
    pub applied: Applied,
    /// Of an automation.
    pub link: Option<Link>,
}

#[derive(Default)]
pub struct Layout {
    /// Clusters first.
    pub scopes: Vec<Scope>,
    pub members: Vec<Member>,
    pub diagnostics: Vec<Diagnostic>,
    /// Warnings that matter only if a variable is unknown.
    pub remarks: Vec<Diagnostic>,
    /// The image objects that Flux is told not to apply, each with the reason as its fault.
    pub withheld: Vec<Resource>,
    /// Where a file of the home repository has an automation, whether or not a scope gets it.
    pub first_automation: Option<Location>,
    /// A GitRepository that stands for the home repository.
    pub home_source: Option<Name>,
}

/// Besides the kinds that bear on an ImagePolicy, it keeps `other_kinds`. If the budget runs out,
/// builds are cut short and nothing in the result can be trusted.
pub fn discover<'t>(
    checkouts: &[Checkout<'t>],
    supplied: &Variables,
    other_kinds: &'static [&'static str],
    budget: &Budget,
) -> Layout {
    let wanted = wanted_kinds(checkouts);
    let files = |checkout: &Checkout<'t>| {
        let mut files = Files::new(checkout.tree, checkout.label, &wanted);
        files.other_kinds = other_kinds;
        files
    };
    let mut builders: Vec<_> =
        checkouts.iter().map(|checkout| KustomizeBuilder::new(files(checkout), budget)).collect();
    let mut full_builders: Vec<_> =
        builders.iter().map(|b| KustomizeBuilder::new(b.files.unfiltered(), budget)).collect();
    let units: Vec<_> =
        builders.iter_mut().enumerate().flat_map(|(i, b)| units::of(i, b)).collect();
    let mut roots: Vec<_> =
        units.iter().flat_map(|u| roots::of_unit(u, &mut builders[u.repository])).collect();
    let sources = GitSources::new(checkouts, &units, &roots);
    roots.retain(|root| !root.is_doubtful || is_own(root, &sources));
    let mut walker = Walker {
        builders: &mut builders,
        full_builders: &mut full_builders,
        units: &units,
        artifacts: Artifacts::new(checkouts, &sources),
        budget,
        supplied,
        taken: BTreeSet::new(),
    };
    let mut clusters = clusters(&mut walker, &roots);
    walker.taken = roots.iter().map(|root| (root.repository, root.path.clone())).collect();
    let mut fragments = fragments(&mut walker, &clusters);
    doubt_unseen(&mut walker, &mut clusters, &mut fragments);
    let mut layout = Layout {
        home_source: sources.of_home(),
        first_automation: walker.builders[HOME].files.first_automation(),
        withheld: ignored(checkouts, &units, &mut walker.artifacts),
        ..Layout::default()
    };
    let ignored: BTreeSet<_> = layout.withheld.iter().map(Resource::place).collect();
    let in_clusters: BTreeSet<_> = clusters
        .iter()
        .flat_map(|(_, walk)| walk.objects.iter())
        .filter(|applied| applied.resource.is(ObjectKind::Source))
        .map(|applied| applied.resource.place())
        .collect();
    for (start, walk) in clusters.into_iter().chain(fragments) {
        // A cluster must not take another's GitRepository, and with it the other's branch.
        let is_free = |source: &Resource| {
            matches!(start, Start::Unit(_)) || !in_clusters.contains(&source.place())
        };
        let links = walk.objects.iter().map(|applied| {
            let is_automation = applied.resource.is(ObjectKind::Automation);
            is_automation.then(|| link(checkouts, &sources, (start, &walk), applied, is_free))
        });
        layout.add(checkouts, start, links.collect(), walk);
    }
    let is_ignored = |member: &Member| {
        member.applied.owner.is_none() && ignored.contains(&member.applied.resource.place())
    };
    layout.members.retain(|member| ignored.is_empty() || !is_ignored(member));
    layout
}

/// Lets the builds that cannot be followed put in doubt what they could change.
fn doubt_unseen<'t>(
    walker: &mut Walker<'_, 't>,
    clusters: &mut [Walked<'_, 't>],
    fragments: &mut [Walked<'_, 't>],
) {
    let reached: HashSet<_> = clusters.iter().flat_map(|(_, walk)| &walk.reads).copied().collect();
    let shared =
        walker.units.iter().filter(|unit| reached.contains(&(unit.repository, unit.witness)));
    let (shared, mut all): (Vec<_>, _) = (shared.collect(), Vec::new());
    let is_paid = |unit: &Unit<'_>| {
        walker.budget.spend(WorkKind::Comparison, LOOK, || Location::new(unit.witness, 1))
    };
    for (_, walk) in clusters {
        for one in std::mem::take(&mut walk.unseen) {
            for unit in shared.iter().filter(|unit| is_paid(unit)) {
                one.share(unit, walk, &mut walker.builders[unit.repository]);
            }
            all.push(one);
        }
    }
    all.extend(fragments.iter_mut().flat_map(|(_, walk)| std::mem::take(&mut walk.unseen)));
    all.extend(walker.units.iter().flat_map(Unseen::in_unit));
    for (start, walk) in fragments {
        let Start::Unit(unit) = start else { continue };
        for one in all.iter().filter(|_| is_paid(unit)) {
            one.doubt(unit, walk, &mut walker.builders[unit.repository]);
        }
    }
}

/// The image objects whose files no GitRepository hands to a cluster.
fn ignored(
    checkouts: &[Checkout<'_>],
    units: &[Unit<'_>],
    artifacts: &mut Artifacts<'_, '_>,
) -> Vec<Resource> {
    let all = units
        .iter()
        .flat_map(|unit| unit.build.resources.iter().map(|resource| (unit.repository, resource)));
    let ignored = all.filter(|(_, resource)| resource.is_image_object()).filter_map(
        |(repository, resource)| {
            let file = resource.place().file;
            let rule = artifacts
                .rule_against(repository, file.strip_prefix(checkouts[repository].label)?)?;
            Some(Resource::guess(
                resource.node().clone(),
                Some(withheld::by_rule(resource, &rule)?),
            ))
        },
    );
    ignored.collect()
}

/// Kubernetes' own kinds matter only to a repository that refers to them. Flux's CRDs do not.
fn wanted_kinds(checkouts: &[Checkout<'_>]) -> Vec<ObjectKind> {
    let any_has = |word| {
        let mut files = checkouts.iter().flat_map(|checkout| checkout.tree.yaml());
        let uses = |bytes| mentions(bytes, word) && !mentions(bytes, "openAPIV3Schema");
        files.any(|(_, content)| content.is_ok_and(uses))
    };
    let (has_variables, has_access_lists) = (any_has("substituteFrom"), any_has("accessFrom"));
    let is_on_artifact = |bytes| {
        mentions(bytes, ObjectKind::Kustomization.group()) && mentions(bytes, "OCIRepository")
    };
    let mut files = checkouts.iter().flat_map(|checkout| checkout.tree.yaml());
    let has_artifacts = files.any(|(_, content)| content.is_ok_and(is_on_artifact));
    let is_wanted = |kind: &ObjectKind| match kind {
        ObjectKind::ConfigMap | ObjectKind::Secret => has_variables,
        ObjectKind::Namespace => has_access_lists,
        ObjectKind::OciRepository => has_artifacts,
        _ => true,
    };
    ObjectKind::ALL.into_iter().filter(is_wanted).collect()
}

fn is_own(root: &Root, sources: &GitSources) -> bool {
    let is_own =
        |source: &Resource| sources.owner(source, root.repository) == Some(root.repository);
    sources::reference(&root.kustomization).is_some()
        && sources.near(&root.kustomization).into_iter().all(is_own)
}

type Walked<'a, 't> = (Start<'a, 't>, Walk<'t>);

/// One for each path, less those that another walks into.
fn clusters<'a, 't>(walker: &mut Walker<'_, 't>, roots: &'a [Root]) -> Vec<Walked<'a, 't>> {
    let mut seen = BTreeSet::new();
    let distinct = roots.iter().filter(|root| seen.insert((root.repository, &root.path)));
    let walks = distinct.map(|root| (root, walker.walk(Start::Root(root)))).collect();
    let outermost = outermost(
        walks,
        |root| (root.repository, root.path.clone()),
        |walk| walk.folders.iter().cloned().collect(),
    );
    outermost.into_iter().map(|(root, walk)| (Start::Root(root), walk)).collect()
}

fn fragments<'w, 't>(
    walker: &mut Walker<'w, 't>,
    clusters: &[Walked<'_, 't>],
) -> Vec<Walked<'w, 't>> {
    let start = |unit: &Unit<'t>| (unit.repository, unit.witness);
    let reached: HashSet<_> = clusters.iter().flat_map(|(_, walk)| &walk.reads).collect();
    let unreached = walker.units.iter().filter(|unit| !reached.contains(&start(unit)));
    let walks = unreached.map(|unit| (unit, walker.walk(Start::Unit(unit)))).collect();
    let outermost = outermost(walks, start, |walk| walk.reads.iter().copied().collect());
    outermost.into_iter().map(|(unit, walk)| (Start::Unit(unit), walk)).collect()
}

/// Drops each walk whose start another reaches. Of those that reach one another, the first stays.
fn outermost<'a, 't, T, K: Eq + Hash>(
    walks: Vec<(&'a T, Walk<'t>)>,
    start: impl Fn(&T) -> K,
    reached: impl Fn(&Walk<'t>) -> Vec<K>,
) -> Vec<(&'a T, Walk<'t>)> {
    let mut reachers = HashMap::<_, Vec<_>>::new();
    for (index, (_, walk)) in walks.iter().enumerate() {
        reached(walk).into_iter().for_each(|key| reachers.entry(key).or_default().push(index));
    }
    let mut stays = vec![true; walks.len()];
    for (index, (own, _)) in walks.iter().enumerate().rev() {
        let mut others = reachers.get(&start(own)).into_iter().flatten();
        stays[index] = !others.any(|&other| other != index && stays[other]);
    }
    walks.into_iter().zip(stays).filter_map(|(walk, stays)| stays.then_some(walk)).collect()
}

impl Layout {
    fn add(
        &mut self,
        checkouts: &[Checkout<'_>],
        start: Start<'_, '_>,
        links: Vec<Option<Link>>,
        walk: Walk<'_>,
    ) {
        let (standing, repository, folder) = match start {
            Start::Root(root) => (ScopeLikelihood::Cluster, root.repository, root.path.as_str()),
            Start::Unit(unit) if unit.is_unlisted => {
                (ScopeLikelihood::Unlisted, unit.repository, unit.folder)
            }
            Start::Unit(unit) => (ScopeLikelihood::Fragment, unit.repository, unit.folder),
        };
        let what = if standing == ScopeLikelihood::Cluster { "cluster" } else { "folder" };
        let title = format!("{what} `{}{folder}`", checkouts[repository].label);
        let branch = start.root().and_then(Root::branch).map(str::to_owned);
        // What a Kustomization sends to another cluster has names of its own.
        let mut scopes = BTreeMap::new();
        let remotes = walk.objects.iter().map(|applied| &applied.remote);
        for remote in [&None].into_iter().chain(remotes).collect::<BTreeSet<_>>() {
            scopes.insert(remote.clone(), self.scopes.len());
            self.scopes.push(Scope {
                title: remote
                    .as_ref()
                    .map_or(title.clone(), |remote| format!("`{remote}` of {title}")),
                standing,
                branch: branch.clone(),
                repository,
                reads: walk
                    .home_reads
                    .get(remote)
                    .into_iter()
                    .flatten()
                    .map(|file| (*file).to_owned())
                    .collect(),
                is_damaged: walk.is_damaged,
                is_open_ended: walk.is_open_ended,
            });
        }
        let is_home =
            |d: &Diagnostic| d.file.as_ref().is_none_or(|file| checkouts[HOME].tree.exists(file));
        self.diagnostics.extend(walk.diagnostics.into_iter().filter(is_home));
        self.remarks.extend(walk.remarks.into_iter().filter(is_home));
        self.withheld.extend(walk.withheld.into_iter().filter(Resource::is_image_object));
        let members = walk.objects.into_vec().into_iter().zip(links);
        self.members.extend(members.map(|(applied, link)| Member {
            scope: scopes[&applied.remote],
            applied,
            link,
        }));
    }
}
