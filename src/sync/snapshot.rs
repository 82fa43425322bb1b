//! Reads a repository's files, from a folder or a commit, with all that finding its objects needs.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;

use crate::domain::catalog::AutomationView;
use crate::domain::catalog::Declarations;
use crate::domain::catalog::finders::argocd::{self, Applications};
use crate::domain::flux;
use crate::domain::flux::{Checkout, Objects};
use crate::domain::settings::{Follow, OperatorLayers, RepositorySettings};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{FileContent, FileEdit, Tree, path};
use crate::domain::types::variables::Variables;
use crate::git;
use crate::git::GitCache;
use crate::sys::folder;

pub struct Snapshot {
    pub tree: Tree,
    /// What stands before its paths when it is the policy repository of another repository.
    label: String,
    origin: git::CheckoutOrigin,
    /// A folder's branch may be a person's copy of another.
    is_commit: bool,
}

impl Borrow<Tree> for Snapshot {
    fn borrow(&self) -> &Tree {
        &self.tree
    }
}

/// What the command line adds to every repository.
#[derive(Default)]
pub struct CliOverrides {
    pub variables: Variables,
    pub follow: Option<Follow>,
    pub policy_repos: Vec<Snapshot>,
}

impl CliOverrides {
    pub async fn read(
        variables: &[String],
        policy_repos: &[impl AsRef<Path>],
    ) -> Result<Self, Diagnostic> {
        let mut overrides = Self {
            variables: crate::domain::settings::variables_of(variables)?,
            ..Self::default()
        };
        for dir in policy_repos {
            let policy_repo = Snapshot::of_folder(dir.as_ref()).await.and_then(|policy_repo| {
                let cause = format!("`{}` holds no YAML file", dir.as_ref().display());
                let is_filled = policy_repo.tree.yaml().next().is_some();
                is_filled
                    .then_some(policy_repo)
                    .ok_or_else(|| Problem::new(cause, "check the repository out there"))
            });
            let mut policy_repo = policy_repo
                .map_err(|problem| problem.about("`--policies-from`").general(Code::Settings))?;
            while overrides.policy_repos.iter().any(|other| other.label == policy_repo.label) {
                policy_repo.label.insert(0, '_');
            }
            overrides.policy_repos.push(policy_repo);
        }
        Ok(overrides)
    }

    /// The names of its policy repositories and variables. A value could be a secret.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.policy_repos
            .iter()
            .map(|policy_repo| &policy_repo.label)
            .chain(self.variables.keys())
            .cloned()
    }
}

impl Snapshot {
    pub async fn of_folder(dir: &Path) -> Result<Self, Problem> {
        let mut tree = folder::read(dir)?;
        let referenced_files = referenced_files(&tree);
        folder::add_referenced_files(dir, &mut tree, &referenced_files);
        let whole = dir.canonicalize().unwrap_or_default();
        let name = whole.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            tree,
            label: format!("{name}:"),
            origin: git::origin_of(dir).await,
            is_commit: false,
        })
    }

    /// `key` is the host and path of the repository.
    pub async fn of_commit(
        cache: &GitCache,
        (branch, commit): (&str, &str),
        url: &str,
        key: &str,
    ) -> Result<Self, Problem> {
        let mut tree = cache.tree(commit).await?;
        let referenced_files = referenced_files(&tree);
        cache.add_referenced_files(commit, &mut tree, &referenced_files).await?;
        let mut last: Vec<_> = key.rsplit('/').take(2).collect();
        last.reverse();
        let (urls, branch) = (vec![url.to_owned()], Some(branch.to_owned()));
        let origin = git::CheckoutOrigin { urls, branch, default_branch: None };
        Ok(Self { tree, label: format!("{}:", last.join("/")), origin, is_commit: true })
    }

    /// The addresses of its remotes.
    pub fn urls(&self) -> &[String] {
        &self.origin.urls
    }

    /// For a folder that is to be edited.
    pub fn view(&self) -> AutomationView<'_> {
        let default = self.origin.default_branch.as_deref();
        self.origin
            .branch
            .as_deref()
            .map_or(AutomationView::Folder, |branch| AutomationView::Checkout { branch, default })
    }

    fn checkout<'a>(&'a self, label: &'a str) -> Checkout<'a> {
        let git::CheckoutOrigin { urls, branch, .. } = &self.origin;
        Checkout { tree: &self.tree, label, urls, branch: branch.as_deref() }
    }

    /// As it would be with these edits.
    pub fn edited(&self, edits: &[FileEdit]) -> Self {
        let mut tree = self.tree.clone();
        for FileEdit { file, new, .. } in edits {
            path::ancestors(file).for_each(|folder| tree.add_folder(folder));
            tree.add_file(file, FileContent::of(new.clone().into_bytes()));
        }
        Self {
            tree,
            label: self.label.clone(),
            origin: self.origin.clone(),
            is_commit: self.is_commit,
        }
    }

    /// The text of one of its files, as a policy repository, by the name that diagnostics give it.
    pub fn text_of_labelled_file(&self, file: &str) -> Option<&str> {
        self.tree.text(file.strip_prefix(&self.label)?)
    }

    /// Its settings and objects, with those of `policy_repos` and of the command line's.
    pub fn declarations(
        &self,
        policy_repos: &[&Self],
        overrides: &CliOverrides,
        operator: &OperatorLayers,
    ) -> Result<Declarations, Diagnostic> {
        self.declarations_on(self, policy_repos, overrides, operator)
    }

    /// Those of another of its branches, under this one's settings.
    pub fn declarations_on(
        &self,
        branch: &Self,
        policy_repos: &[&Self],
        overrides: &CliOverrides,
        operator: &OperatorLayers,
    ) -> Result<Declarations, Diagnostic> {
        let settings = operator.complete(RepositorySettings::read(&self.tree)?);
        let variables = settings.variables(&overrides.variables);
        let home = branch.checkout("");
        let policy_repos = policy_repos.iter().copied().chain(&overrides.policy_repos);
        let others =
            policy_repos.clone().map(|policy_repo| policy_repo.checkout(&policy_repo.label));
        let mut checkouts = Vec::from_iter([home].into_iter().chain(others));
        let objects = Objects::read(&checkouts, &variables);
        checkouts[0] = self.checkout("");
        let applications = match settings.argo_cd {
            Some(false) => Applications::default(),
            _ => Applications::read(
                &checkouts,
                &objects,
                self.origin.branch.as_deref().filter(|_| self.is_commit),
            ),
        };
        let mut active = operator.over(settings, &self.tree, overrides.follow, Timestamp::now())?;
        for Self { tree, label, .. } in policy_repos {
            if objects.supplied_by(label).next().is_some() {
                let options = RepositorySettings::read(tree);
                let options = options
                    .and_then(|settings| settings.layers().for_other_repos().with_files(tree));
                let options = options.map_err(|error| Diagnostic {
                    file: error.file.map(|file| format!("{label}{file}")),
                    ..error
                })?;
                active.from_policy_repos.push((label.clone(), options));
            }
        }
        Ok(Declarations { objects, applications, settings: active })
    }
}

/// The files, other than YAML, that overlays, generators and the settings name.
fn referenced_files(tree: &Tree) -> Vec<String> {
    // A fault in the settings is reported when they are used.
    let options = RepositorySettings::read(tree).unwrap_or_default().layers();
    let keys =
        options.files().filter(|file| tree.file(file) == Some(file) && tree.bytes(file).is_none());
    let all: BTreeSet<_> = flux::referenced_files(tree)
        .into_iter()
        .chain(keys.chain(argocd::referenced_files(tree)).map(str::to_owned))
        .collect();
    all.into_iter().collect()
}
