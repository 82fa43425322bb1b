//! Where Image Updater writes for an Application: the repository, the branch and the file.

use crate::domain::catalog::helm_values::application_sources;
use crate::domain::flux::{Objects, key_of_url};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::Node;

const OVERRIDE: &str = ".argocd-source-";
const BLOCKS: [&str; 4] = ["helm", "kustomize", "plugin", "directory"];

/// The repository that is being updated.
#[derive(Clone, Copy)]
pub struct HomeRepository<'a> {
    pub tree: &'a Tree,
    pub objects: &'a Objects,
    pub branch: Option<&'a str>,
    /// An object has its address, so any other address is another repository's.
    pub is_named: bool,
}

impl HomeRepository<'_> {
    /// Without an address to compare, it is this one if the folder exists.
    pub fn is_at(&self, url: &str, folder: &str) -> bool {
        self.objects.is_home(url)
            || (!self.is_named && self.objects.may_be_home(url) && self.tree.is_folder(folder))
    }
}

pub enum WriteTarget {
    /// Its folder.
    Kustomization(String),
    Values(String),
    Override,
}

pub struct WriteBack {
    /// Otherwise the value is only in the cluster.
    pub is_git: bool,
    /// `None` for the default branch.
    pub base: Option<String>,
    pub target: WriteTarget,
    /// The source of the Application that has the images. Empty if there is none.
    pub source: Node,
    /// The Application's own override file, if Argo CD reads one from this repository.
    pub override_file: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SourceType {
    Helm,
    Kustomize,
    Other,
}

impl SourceType {
    pub fn of(source: &Node, tree: &Tree) -> Self {
        let has = |file: &str| {
            source
                .text_at("path")
                .and_then(|folder| path::clean(&format!("{folder}/{file}")))
                .is_some_and(|file| tree.exists(&file))
        };
        match BLOCKS.into_iter().find(|block| source.get(block).is_some()) {
            Some("helm") => Self::Helm,
            Some("kustomize") => Self::Kustomize,
            None if path::KUSTOMIZATIONS.into_iter().any(has) => Self::Kustomize,
            None if source.get("chart").is_some() || has("Chart.yaml") => Self::Helm,
            _ => Self::Other,
        }
    }
}

impl WriteBack {
    /// Whether these settings say all that an Application would.
    pub fn is_complete(settings: &Node) -> bool {
        let target =
            settings.text_at("writeBackConfig.gitConfig.writeBackTarget").unwrap_or_default();
        let is_absolute = target
            .split_once(':')
            .map_or(path::is_yaml(target), |(_, place)| place.starts_with('/'));
        is_absolute && settings.text_at("writeBackConfig.gitConfig.repository").is_some()
    }

    /// `None` comes with a warning, for a target in another repository. `names` are the Application's
    /// with and without its namespace.
    pub fn of(
        names: [&str; 2],
        application: &Node,
        settings: &Node,
        home: HomeRepository<'_>,
    ) -> Result<(Option<Self>, Option<Diagnostic>), Diagnostic> {
        let field = |name: &str| {
            settings
                .at(&format!("writeBackConfig.{name}"))
                .filter(|node| node.text().is_some_and(|text| !text.trim().is_empty()))
        };
        let text = |name: &str| field(name).and_then(Node::text).map(str::trim);
        let report = |code, name: &str, cause: String, remedy: &str| {
            Problem::new(cause, remedy).at(code, &field(name).unwrap_or(settings).place())
        };
        if !names[0].bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            || names[1].is_empty()
        {
            let remedy = "give it a name of letters, digits, `-` and `.`";
            return Err(Problem::new("Git does not give it a valid name", remedy)
                .at(Code::SkippedApplication, &application.place()));
        }
        let (is_git, warning) = match text("method").unwrap_or("argocd") {
            "argocd" => {
                let cause = "its write-back method is `argocd`, which keeps the version in the cluster, so nothing is updated".to_owned();
                (
                    false,
                    Some(report(
                        Code::SkippedApplication,
                        "method",
                        cause,
                        "write the version that runs into Git, and set the method to `git`",
                    )),
                )
            }
            method if method.split(':').next() == Some("git") => (true, None),
            _ => {
                return Err(report(
                    Code::InvalidAnnotation,
                    "method",
                    "its write-back method is unknown".to_owned(),
                    "write `git`",
                ));
            }
        };
        let [written, repository, branch] = ["writeBackTarget", "repository", "branch"]
            .map(|name| text(&format!("gitConfig.{name}")).filter(|_| is_git));
        let (kind, place) =
            written.map_or(("", ""), |written| written.split_once(':').unwrap_or((written, "")));
        let wanted = match kind {
            "kustomization" => Some(SourceType::Kustomize),
            _ => (!kind.is_empty() && !path::name(kind).starts_with(OVERRIDE))
                .then_some(SourceType::Helm),
        };
        let source = source_of(application, wanted, home.tree);
        let folder = path::clean(source.text_at("path").unwrap_or_default());
        let invalid = |why: &str| {
            let remedy = "write `kustomization`, `helmvalues`, or either with `:` and a path in the repository";
            report(
                Code::InvalidAnnotation,
                "gitConfig.writeBackTarget",
                format!("its write-back target {why}"),
                remedy,
            )
        };
        let resolve = |place: &str| {
            let found = if place.starts_with('/') {
                path::clean(place)
            } else {
                folder.as_ref().and_then(|folder| path::join(folder, place))
            };
            found
                .filter(|found| !found.split('/').any(|part| part.eq_ignore_ascii_case(".git")))
                .ok_or_else(|| invalid("leaves the repository"))
        };
        let [named, plain] = names.map(|name| resolve(&format!("{OVERRIDE}{name}.yaml")));
        // A file without the namespace shows that Argo CD itself runs there.
        let own = if !named.as_ref().is_ok_and(|file| home.tree.exists(file))
            && plain.as_ref().is_ok_and(|file| home.tree.exists(file))
        {
            plain
        } else {
            named
        }?;
        let target = match kind {
            "" => WriteTarget::Override,
            "kustomization" => WriteTarget::Kustomization(resolve(place)?),
            "helmvalues" => {
                WriteTarget::Values(resolve(if place.is_empty() { "values.yaml" } else { place })?)
            }
            _ if !place.is_empty() || path::is_kustomization(kind) => {
                return Err(invalid("is of no known kind"));
            }
            file => match resolve(&format!("/{file}"))? {
                file if file == own => WriteTarget::Override,
                file => WriteTarget::Values(file),
            },
        };
        if matches!(&target, WriteTarget::Values(file) if !path::is_yaml(file) || path::name(file).starts_with(OVERRIDE))
        {
            return Err(invalid("is no file of values, and not its own override file"));
        }
        let source_url = source.text_at("repoURL").filter(|_| source.get("chart").is_none());
        let url = repository.or(source_url);
        let is_same =
            |other: &&Node| other.text_at("repoURL").map(key_of_url) == url.map(key_of_url);
        let holder = [&source]
            .into_iter()
            .chain(application_sources(application))
            .find(is_same)
            .or(source_url.and(Some(&source)));
        let branch =
            branch.and_then(|branch| branch.split(':').next()).filter(|branch| !branch.is_empty());
        let revision = branch
            .or(holder.and_then(|holder| holder.text_at("targetRevision")))
            .filter(|revision| *revision != "HEAD");
        let base = revision.map(|revision| revision.trim_start_matches("refs/heads/").to_owned());
        let override_file = Some(own).filter(|_| source_url.is_some() && is_same(&&source));
        let found = Self { is_git, base, target, source: source.clone(), override_file };
        let skipped = |name, cause: String, remedy| {
            Ok((
                None,
                Some(
                    warning
                        .clone()
                        .unwrap_or_else(|| report(Code::SkippedApplication, name, cause, remedy)),
                ),
            ))
        };
        match (url, found.base.as_deref()) {
            _ if matches!(found.target, WriteTarget::Override) && found.override_file.is_none() => {
                let cause = "it has no write-back target, and Argo CD reads no override file for a chart or a source of another repository".to_owned();
                skipped(
                    "gitConfig.writeBackTarget",
                    cause,
                    "name a file of values with `helmvalues:/PATH`, and its repository with `git-repository`",
                )
            }
            (None, _) => skipped(
                "method",
                "its source is a chart, and nothing names the repository to write to".to_owned(),
                "name it with `git-repository`",
            ),
            (Some(url), _) if !home.is_at(url, found.folder()) => {
                let cause = format!(
                    "it is skipped, because it writes to another repository, `{}`",
                    key_of_url(url)
                );
                skipped(
                    "gitConfig.repository",
                    cause,
                    "to update that one, serve it with `policiesFrom` set to this one",
                )
            }
            (_, Some(revision)) if is_git && !may_be_branch(revision) => Err(report(
                Code::SkippedApplication,
                "gitConfig.branch",
                format!("its revision `{revision}` is no branch"),
                "name the branch to update with `git-branch`",
            )),
            _ => Ok((Some(found), warning)),
        }
    }

    /// The files that it may write. Of a kustomization's names, the first that exists counts.
    pub fn files(&self) -> Vec<String> {
        match &self.target {
            WriteTarget::Kustomization(folder) => {
                path::KUSTOMIZATIONS.iter().filter_map(|name| path::join(folder, name)).collect()
            }
            WriteTarget::Values(file) => vec![file.clone()],
            WriteTarget::Override => Vec::from_iter(self.override_file.clone()),
        }
    }

    pub fn folder(&self) -> &str {
        match &self.target {
            WriteTarget::Kustomization(folder) => folder,
            WriteTarget::Values(file) => path::parent(file),
            WriteTarget::Override => {
                path::parent(self.override_file.as_deref().unwrap_or_default())
            }
        }
    }
}

/// Of several sources, the one whose images Image Updater sets.
fn source_of(application: &Node, wanted: Option<SourceType>, tree: &Tree) -> Node {
    let (all, is_wanted) = (application_sources(application), |source: &Node| {
        Some(SourceType::of(source, tree)) == wanted
    });
    let has_block = |source: &Node| BLOCKS.iter().any(|block| source.get(block).is_some());
    let is_known = |source: &Node| SourceType::of(source, tree) != SourceType::Other;
    let best = all
        .iter()
        .rev()
        .max_by_key(|source| (is_wanted(source), is_known(source), has_block(source)));
    best.map_or_else(|| application.map([]), |source| Node::clone(source))
}

/// Not a commit, a tag by its full name, or a range of versions.
fn may_be_branch(revision: &str) -> bool {
    let is_commit = revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    !(is_commit
        || revision.starts_with("refs/")
        || revision.contains(['*', '^', '~', '>', '<', ' ', '$']))
}
