//! What the source of a Kustomization hands it: which repository's files, and under which paths.

use std::collections::HashMap;
use std::rc::Rc;

use super::Checkout;
use super::artifact_generator::{copy, literal_folder};
use super::roots::{source_at, source_of};
use super::round::{Round, Start};
use super::sources::GitSources;
use crate::domain::flux::envsubst::left_in;
use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::flux::kustomize::{
    Artifact, ArtifactCopy, Resource, SourceIgnore, ignore_files, unknown_key,
};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

/// Of sources that are made of sources.
const MAX_DEPTH: usize = 4;
const MAX_LOOKUPS: usize = 2_000;
const GIT_KEYS: &str = "url ref ignore include sparseCheckout recurseSubmodules interval timeout \
    secretRef proxySecretRef serviceAccountName provider verify suspend gitImplementation accessFrom";

/// An artifact that holds files of a repository at hand.
#[derive(Clone)]
pub struct Placed {
    pub repository: usize,
    pub artifact: Rc<Artifact>,
    /// Why the cluster may get other content than these files have.
    pub faults: Vec<Diagnostic>,
    /// Its paths are those of the repository.
    pub is_whole: bool,
    /// Nothing but a path that exists here says that it is made from this repository.
    pub is_presumed: bool,
}

/// A source, as one object names it.
struct Reference<'a> {
    user: &'a Node,
    kind: &'a str,
    id: Name,
    /// The folder that is wanted from it.
    folder: &'a str,
}

pub struct Artifacts<'w, 't> {
    checkouts: &'w [Checkout<'t>],
    sources: &'w GitSources,
    ignore_files: Vec<Vec<&'t str>>,
    /// By repository and the text of their rules, so that equal sources share their builds.
    filtered: HashMap<(usize, String), Result<Rc<Artifact>, Diagnostic>>,
    lookups: usize,
}

fn unseen(what: String, at: &Node) -> Diagnostic {
    let cause = format!("{what}, so the values that it could change stay");
    let remedy = "apply the image objects and their patches from this repository's own branch";
    Problem::new(cause, remedy).at(Code::UnseenSource, &at.place())
}

impl<'w, 't> Artifacts<'w, 't> {
    pub fn new(checkouts: &'w [Checkout<'t>], sources: &'w GitSources) -> Self {
        let ignore_files = checkouts.iter().map(|checkout| ignore_files(checkout.tree)).collect();
        Self { checkouts, sources, ignore_files, filtered: HashMap::new(), lookups: 0 }
    }

    /// `None` if it has no file that is known to be at hand. `home` holds the Kustomization.
    pub fn of(
        &mut self,
        round: &mut Round<'_, 't>,
        kustomization: &Resource,
        home: usize,
    ) -> Option<Placed> {
        let ((kind, id), user) = (source_of(kustomization), kustomization.node());
        let folder = path::clean(user.text_at("spec.path").unwrap_or_default()).unwrap_or_default();
        self.lookups = 0;
        self.place(round, &Reference { user, kind, id, folder: &folder }, home, 0)
    }

    /// The rule that leaves a file out, if every GitRepository that was followed does so.
    pub fn rule_against(&mut self, repository: usize, file: &str) -> Option<Location> {
        if !self.filtered.keys().any(|(filtered, _)| *filtered == repository) {
            self.filtered(repository, None).ok()?;
        }
        let own = self.filtered.iter().filter(|((own, _), _)| *own == repository);
        let rules = own.map(|(_, artifact)| match artifact.as_deref() {
            Ok(Artifact::Repository(ignore)) => ignore.rule_against(file),
            _ => None,
        });
        rules.collect::<Option<Vec<_>>>()?.into_iter().min().cloned()
    }

    fn filtered(
        &mut self,
        repository: usize,
        spec: Option<&Node>,
    ) -> Result<Rc<Artifact>, Diagnostic> {
        let sparse = spec.into_iter().flat_map(|spec| spec.items_at("sparseCheckout"));
        let rules: Vec<_> =
            sparse.chain(spec.and_then(|spec| spec.get("ignore"))).map(Node::text).collect();
        let (Checkout { tree, label, .. }, files) =
            (self.checkouts[repository], &self.ignore_files[repository]);
        let read =
            || Ok(Rc::new(Artifact::Repository(SourceIgnore::read(tree, label, files, spec)?)));
        self.filtered.entry((repository, format!("{rules:?}"))).or_insert_with(read).clone()
    }

    fn whole(&mut self, repository: usize, spec: Option<&Node>) -> Placed {
        let filtered = self.filtered(repository, spec);
        let (artifact, faults) =
            (filtered.clone().unwrap_or_default(), filtered.err().into_iter().collect());
        Placed { repository, artifact, faults, is_whole: true, is_presumed: false }
    }

    fn place(
        &mut self,
        round: &mut Round<'_, 't>,
        wanted: &Reference<'_>,
        home: usize,
        depth: usize,
    ) -> Option<Placed> {
        self.lookups += 1;
        if depth > MAX_DEPTH || self.lookups > MAX_LOOKUPS {
            return None;
        }
        let root = round.start.root().filter(|root| {
            let (kind, id) = source_of(&root.kustomization);
            kind == wanted.kind && id.matches(&wanted.id)
        });
        if wanted.kind == ObjectKind::Source.name() {
            let mut found = match root {
                Some(root) => root.sources.clone(),
                None => round.find(ObjectKind::Source, &wanted.id),
            };
            if found.is_empty() {
                let near = self.sources.nearest(&wanted.id, &wanted.user.place().file, |_| true);
                found.extend(near.into_iter().cloned());
            }
            let mut owners = found.iter().map(|source| self.sources.owner(source, home));
            let first = owners.next().unwrap_or(Some(home));
            let owner = root
                .map(|root| root.repository)
                .or(first.filter(|_| owners.all(|owner| owner == first)));
            return self.git(round, &found, (owner, home), depth);
        }
        if let Some(root) = root {
            return Some(self.whole(root.repository, None));
        }
        let is_generated = |resource: &Resource| resource.node().at("spec.copy").is_some();
        if wanted.kind == ObjectKind::ExternalArtifact.name()
            && let Some(made) =
                round.find(ObjectKind::ExternalArtifact, &wanted.id).into_iter().find(is_generated)
        {
            return self.copies(round, &made, home, depth);
        }
        // Git does not show what an OCI artifact or a bucket is made from.
        if wanted.folder == path::ROOT || !self.checkouts[home].tree.is_folder(wanted.folder) {
            return None;
        }
        let found = round.find(ObjectKind::OciRepository, &wanted.id);
        let urls = found.iter().filter_map(|source| source.node().text_at("spec.url"));
        let is_named = urls.into_iter().any(|url| self.sources.is_named_after(url, home));
        Some(Placed { is_presumed: !is_named, ..self.whole(home, None) })
    }

    /// `found` are the definitions of one GitRepository, and `owner` is the repository it stands for.
    fn git(
        &mut self,
        round: &mut Round<'_, 't>,
        found: &[Resource],
        (owner, home): (Option<usize>, usize),
        depth: usize,
    ) -> Option<Placed> {
        let Some((source, spec)) =
            found.first().and_then(|source| Some((source, source.node().get("spec")?)))
        else {
            return owner.map(|owner| self.whole(owner, None));
        };
        let own = owner.map(|owner| {
            let mut own = self.whole(owner, Some(spec));
            own.faults.extend(self.other_revision(round.start, source, owner));
            if !source.is_guess {
                own.faults.extend(source.faults.iter().cloned().chain(unknown_key(spec, GIT_KEYS)));
            }
            own
        });
        if spec.items_at("include").next().is_none() {
            return own;
        }
        let mut parts = vec![(
            own,
            spec,
            format!("{} is another repository", source.title()),
            ArtifactCopy::new(Rc::default(), path::ROOT, path::ROOT),
        )];
        for entry in spec.items_at("include") {
            let id = Name::at(entry, "repository").seen_from(source.id().namespace.as_deref());
            let cleaned = |key, default| path::clean(entry.text_at(key).unwrap_or(default));
            let (from, to) = (cleaned("fromPath", "")?, cleaned("toPath", &id.name)?);
            let what = format!("{} includes `{id}`, which is not at hand", source.title());
            // One that Git does not define is no second name for this repository.
            let is_defined = !round.find(ObjectKind::Source, &id).is_empty()
                || !self.sources.nearest(&id, &entry.place().file, |_| true).is_empty();
            let wanted =
                Reference { user: entry, kind: ObjectKind::Source.name(), id, folder: &from };
            let placed = is_defined.then(|| self.place(round, &wanted, home, depth + 1)).flatten();
            parts.push((placed, entry, what, ArtifactCopy::new(Rc::default(), &from, &to)));
        }
        joined(parts).map(|placed| Placed { is_whole: owner.is_some(), ..placed })
    }

    /// The files at hand are one branch's. Another revision may hold other objects.
    fn other_revision(
        &self,
        start: Start<'_, 't>,
        source: &Resource,
        owner: usize,
    ) -> Option<Diagnostic> {
        let reference = source.node().at("spec.ref")?;
        let pinned = ["commit", "name", "semver", "tag"]
            .into_iter()
            .find(|key| reference.text_at(key).is_some());
        let branch = branch_of(reference);
        let followed = match (pinned, branch) {
            (Some(key), _) if key != "name" || branch.is_none() => {
                format!("`{key}: {}`", reference.text_at(key)?)
            }
            (_, branch) => {
                let (branch, root) =
                    (branch?, start.root().filter(|root| root.repository == owner)?);
                let is_roots =
                    root.branch().map_or(["main", "master"].contains(&branch), |checked_out| {
                        checked_out == branch
                    });
                if is_roots || self.checkouts[owner].branch == Some(branch) {
                    return None;
                }
                format!("the branch `{branch}`")
            }
        };
        Some(unseen(format!("{} follows {followed}, which is not read", source.title()), reference))
    }

    fn copies(
        &mut self,
        round: &mut Round<'_, 't>,
        made: &Resource,
        home: usize,
        depth: usize,
    ) -> Option<Placed> {
        let mut parts = Vec::new();
        for entry in made.node().items_at("spec.copy") {
            let from = entry.text_at("from")?.strip_prefix('@')?;
            let (alias, pattern) = from.split_once('/').filter(|_| left_in(from).is_none())?;
            let to = entry
                .text_at("to")
                .filter(|to| left_in(to).is_none())?
                .strip_prefix("@artifact/")?;
            let user = made
                .node()
                .items_at("spec.sources")
                .find(|source| source.text_at("alias") == Some(alias))?;
            let (kind, id) = source_at(user, made.id().namespace.as_deref());
            let folder = literal_folder(pattern)?;
            let placed =
                self.place(round, &Reference { user, kind, id, folder: &folder }, home, depth + 1);
            let is_file = |file: &str| {
                let tree = |placed: &Placed| self.checkouts[placed.repository].tree;
                placed.as_ref().map_or(path::is_yaml(file), |placed| {
                    placed.artifact.file(tree(placed), file).is_some()
                })
            };
            let copy = copy(entry, pattern, to, is_file)?;
            let is_plain = unknown_key(entry, "from to exclude strategy optional").is_none()
                && entry.text_at("strategy").is_none_or(|how| how == "Overwrite");
            let what = format!("{} takes `@{from}` in a way that cannot be followed", made.title());
            parts.push((placed.filter(|_| is_plain), entry, what, copy));
        }
        let mut placed = joined(parts)?;
        placed.faults.extend_from_slice(&made.faults);
        Some(placed)
    }
}

/// The branch that a GitRepository's `ref` names.
pub fn branch_of(reference: &Node) -> Option<&str> {
    match reference.text_at("name") {
        Some(name) => name.strip_prefix("refs/heads/"),
        None => reference.text_at("branch"),
    }
}

/// Each part has its files if they are at hand, its place, what to say if not, and its paths.
fn joined(parts: Vec<(Option<Placed>, &Node, String, ArtifactCopy)>) -> Option<Placed> {
    let repository = parts.iter().find_map(|(placed, ..)| placed.as_ref())?.repository;
    let (mut faults, mut is_presumed, mut copies) = (Vec::new(), false, Vec::new());
    for (placed, at, what, copy) in parts {
        let source = match placed.filter(|placed| placed.repository == repository) {
            Some(placed) => {
                faults.extend(placed.faults);
                is_presumed |= placed.is_presumed;
                placed.artifact
            }
            None => Rc::new(Artifact::Unseen(unseen(what, at))),
        };
        copies.push(ArtifactCopy { source, ..copy });
    }
    let artifact = Rc::new(Artifact::Copies(copies));
    Some(Placed { repository, artifact, faults, is_whole: false, is_presumed })
}
