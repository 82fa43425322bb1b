//! Which repository an automation updates.

use super::round::{Applied, Start, Walk};
use super::sources::GitSources;
use super::{Checkout, HOME, sources};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::Resource;
use crate::domain::types::tree::path;

/// The repository that an automation updates.
pub enum Destination {
    Home,
    /// With the key of its address, if that is known.
    Elsewhere(Option<String>),
    /// Another repository, which for all that is known could be the home one.
    Unsure(String),
}

/// An automation's GitRepository: each definition that counts, and where they lead.
pub struct Link {
    pub sources: Vec<Resource>,
    pub destination: Destination,
}

/// `is_free` says which GitRepositories of other scopes it may take if its own has none.
pub fn link(
    checkouts: &[Checkout<'_>],
    sources: &GitSources,
    (start, walk): (Start<'_, '_>, &Walk<'_>),
    automation: &Applied,
    is_free: impl Fn(&Resource) -> bool,
) -> Link {
    let Applied { resource, repository, .. } = automation;
    let wanted = sources::reference(resource).unwrap_or_default();
    let mut found = walk.objects.named(ObjectKind::Source, &wanted);
    if found.is_empty() {
        found = sources.nearest(&wanted, &resource.place().file, is_free);
    }
    let owner = |source: &Resource| sources.owner(source, HOME);
    let destination = match (start, found.iter().find(|source| owner(source) != Some(HOME))) {
        (Start::Root(root), _)
            if sources::reference(&root.kustomization)
                .is_some_and(|reference| reference.matches(&wanted)) =>
        {
            if root.repository == HOME {
                Destination::Home
            } else {
                Destination::Elsewhere(None)
            }
        }
        (_, Some(other)) => match sources::key(other) {
            Some(key) if owner(other).is_some() || (sources.knows_home && !key.contains("${")) => {
                Destination::Elsewhere(Some(key))
            }
            key => Destination::Unsure(key.unwrap_or_default()),
        },
        // Without its GitRepository, only its path can tell that it is for the repository it is in.
        (_, None) => {
            let path = resource.node().text_at("spec.update.path").and_then(path::clean);
            let is_in =
                |index: usize| path.as_ref().is_some_and(|path| checkouts[index].tree.exists(path));
            let is_theirs = found.is_empty() && !is_in(HOME) && is_in(*repository);
            if is_theirs { Destination::Elsewhere(None) } else { Destination::Home }
        }
    };
    Link { sources: found.into_iter().cloned().collect(), destination }
}
