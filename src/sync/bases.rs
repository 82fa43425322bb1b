//! Loads a repository's base branches, whether they are to be planned or promoted from.

use std::borrow::Borrow;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use super::environment::Environment;
use crate::domain::catalog::{AutomationView, Catalog, Declarations};

use crate::domain::gates::Promotion;
use crate::domain::plan::{DeployedValues, PromotionSources};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::Refs;
use crate::domain::types::tree::Tree;

/// The base branches of a repository, at the commits that one attempt sees.
pub struct Bases<'a, E: Environment> {
    env: &'a E,
    refs: &'a Refs,
    /// The branch that holds the settings and the Flux objects.
    pub home: LoadedBase<'a, E::Files>,
}

pub struct LoadedBase<'a, F> {
    pub name: &'a str,
    pub commit: &'a str,
    pub files: Rc<F>,
    pub declared: Rc<Declarations>,
    /// Whether a cluster follows this branch, so that its objects are not the home branch's.
    pub has_own_objects: bool,
}

pub enum LoadError {
    NoSuchBranch,
    Git(Problem),
    Settings(Diagnostic),
}

impl<F: Borrow<Tree>> LoadedBase<'_, F> {
    pub fn tree(&self) -> &Tree {
        (*self.files).borrow()
    }
}

impl<'a, E: Environment> Bases<'a, E> {
    /// Loads the home branch.
    pub async fn new(env: &'a E, refs: &'a Refs) -> Result<Self, Diagnostic> {
        let failure = |problem: Problem| problem.general(Code::Git);
        let (name, commit) = home_branch(env.options().home.as_deref(), refs).map_err(failure)?;
        env.prefetch(commit, refs).await.map_err(failure)?;
        let files = Rc::new(env.read_files(name, commit).await.map_err(failure)?);
        let declared = env.read_declarations(&files, None)?;
        let home = LoadedBase { name, commit, files, declared, has_own_objects: false };
        Ok(Self { env, refs, home })
    }

    pub async fn load_base(&self, name: &str) -> Result<LoadedBase<'a, E::Files>, LoadError> {
        let Self { env, refs, home } = self;
        let (name, commit) = refs.branches.get_key_value(name).ok_or(LoadError::NoSuchBranch)?;
        let is_home = name == home.name;
        let files = match is_home {
            true => Rc::clone(&home.files),
            false => Rc::new(env.read_files(name, commit).await.map_err(LoadError::Git)?),
        };
        let has_own_objects = !is_home && home.declared.objects.are_followed_on(name);
        let declared = match has_own_objects {
            true => {
                env.read_declarations(&home.files, Some(&files)).map_err(LoadError::Settings)?
            }
            false => Rc::clone(&home.declared),
        };
        Ok(LoadedBase { name, commit, files, declared, has_own_objects })
    }

    pub fn catalog(&self, base: &LoadedBase<'_, E::Files>) -> Catalog {
        let view = AutomationView::Branch { name: base.name, home: self.home.name };
        Catalog::build(&base.declared, base.tree(), view)
    }

    /// What the sources of a base's promotions have deployed, on whichever branch they are.
    pub async fn promotion_sources(&self, catalog: &Catalog, tree: &Tree) -> PromotionSources {
        let mut sources = DeployedValues::of_sources(catalog, tree);
        for (&automation, promotion) in &catalog.promotions {
            if let Entry::Vacant(source) = sources.entry(automation) {
                source.insert(self.deployed(promotion).await);
            }
        }
        sources
    }

    async fn deployed(&self, promotion: &Promotion) -> Result<DeployedValues, Diagnostic> {
        let name = promotion.base.as_deref().unwrap_or(self.home.name);
        let base = self.load_base(name).await.map_err(|error| match error {
            LoadError::NoSuchBranch => missing_source(name, promotion).general(Code::InvalidGate),
            LoadError::Git(problem) => problem.general(Code::Git),
            LoadError::Settings(error) => error,
        })?;
        let catalog = Catalog::of_source(&base.declared, base.tree(), name, self.home.name);
        let source = catalog.automations.position(|automation| {
            automation.path == promotion.path
                && promotion.source.split('@').next() == Some(&automation.title)
        });
        let source = source.ok_or_else(|| {
            let cause = format!("the branch `{name}` has no automation `{}`", promotion.source);
            Problem::new(cause, "add it there, or correct `promoteFrom`").general(Code::InvalidGate)
        })?;
        Ok(DeployedValues::of(&catalog, base.tree(), source, None))
    }
}

/// Says that the branch from which a promotion takes its tags does not exist.
pub fn missing_source(branch: &str, promotion: &Promotion) -> Problem {
    let cause = format!("the base branch `{branch}` of `{}` does not exist", promotion.source);
    Problem::new(cause, "create it, or correct `promoteFrom`")
}

/// The name and tip of the branch that holds the Flux objects: `named`, or else the default one.
pub fn home_branch<'a>(
    named: Option<&'a str>,
    refs: &'a Refs,
) -> Result<(&'a str, &'a str), Problem> {
    let remedy = "name an existing branch with `--branch`, or `branch` in the settings";
    let name = named.or(refs.default.as_deref()).ok_or_else(|| {
        Problem::new(
            "the repository is empty, or has no default branch",
            format!("push a first commit, or {remedy}"),
        )
    })?;
    let commit = (refs.branches.get(name))
        .ok_or_else(|| Problem::new(format!("there is no branch `{name}`"), remedy))?;
    Ok((name, commit))
}
