//! Which repository a GitRepository stands for: one of those at hand, or a foreign one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::roots::{Root, path_of, source_of};
use super::units::Unit;
use super::{Checkout, HOME};
use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::flux::kustomize::Resource;
use crate::domain::types::diagnostic::Location;
use crate::domain::types::tree::path;

/// What servers put before a repository's path in their HTTP addresses only.
const WEB_PREFIXES: [&str; 4] = ["scm", "gitlab", "gitea", "forgejo"];

/// The whole path, in lower case and without `.git`; of a folder, its last two names. It holds no
/// login, so it can be shown.
pub fn key_of_url(url: &str) -> String {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default().to_lowercase();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", &url));
    let rest = rest.rsplit('@').next().unwrap_or_default().trim_end_matches('/');
    let rest = rest.trim_end_matches(".git");
    let (host, path) = match scheme {
        "" if rest.contains("${") && !rest.contains(':') => ("${}", rest),
        "" => rest.split_once(':').filter(|(host, _)| !host.contains('/')).unwrap_or(("", rest)),
        _ => rest.split_once('/').unwrap_or(("${}", rest)),
    };
    let mut parts: Vec<_> =
        path.split('/').filter(|part| !part.is_empty() && *part != "_git").collect();
    match (host.strip_suffix(".visualstudio.com"), &parts[..]) {
        _ if host.is_empty() => drop(parts.drain(..parts.len().saturating_sub(2))),
        (_, ["v3", _, _, _]) if !scheme.starts_with("http") => drop(parts.remove(0)),
        (Some(organization), ["defaultcollection", ..]) => parts[0] = organization,
        (Some(organization), _) => parts.insert(0, organization),
        (_, [first, _, _, ..]) if scheme.starts_with("http") && WEB_PREFIXES.contains(first) => {
            parts.remove(0);
        }
        _ => {}
    }
    parts.join("/")
}

pub fn key(source: &Resource) -> Option<String> {
    source.node().text_at("spec.url").filter(|url| !url.starts_with("ENC[")).map(key_of_url)
}

/// The GitRepository that a Flux Kustomization or an automation names.
pub fn reference(object: &Resource) -> Option<Name> {
    let (node, namespace) = (object.node(), object.id().namespace.as_deref());
    let (kind, source) = source_of(object);
    let flat = Name::at(node, "spec.checkout.gitRepositoryRef").seen_from(namespace);
    (kind == ObjectKind::Source.name()).then_some(if source.name.is_empty() {
        flat
    } else {
        source
    })
}

#[derive(Default)]
pub struct GitSources {
    /// The repository that each key stands for.
    owners: BTreeMap<String, usize>,
    /// The GitRepositories of all units, by name and then by each folder above their file.
    by_folder: HashMap<String, HashMap<String, Vec<usize>>>,
    all: Vec<Resource>,
    /// By place, the keys that hold a variable.
    unexpanded: BTreeMap<Location, String>,
    /// Whether anything says what the home repository is called.
    pub knows_home: bool,
}

impl GitSources {
    pub fn new(checkouts: &[Checkout<'_>], units: &[Unit<'_>], roots: &[Root]) -> Self {
        let resources = units.iter().flat_map(|unit| &unit.build.resources);
        let mut sources = Self::default();
        resources
            .filter(|resource| resource.is(ObjectKind::Source))
            .for_each(|resource| sources.add(resource));
        for (index, checkout) in checkouts.iter().enumerate() {
            checkout.urls.iter().for_each(|url| sources.claim(key_of_url(url), index));
        }
        roots.iter().filter(|root| !root.is_doubtful).for_each(|root| sources.claim_for(root));
        sources.claim_only_one(checkouts, units);
        for root in roots.iter().filter(|root| root.is_doubtful) {
            let others = usages(units, |unit| unit.repository == root.repository);
            let is_open = !sources.is_named(root.repository)
                && others.into_iter().all(|(user, _)| !sources.near(user).is_empty());
            if is_open {
                sources.claim_for(root);
            }
        }
        sources.claim_from_outside(checkouts, units);
        sources.knows_home = sources.is_named(HOME);
        sources
    }

    fn add(&mut self, source: &Resource) {
        let (location, folders) =
            (source.place(), self.by_folder.entry(source.id().name.clone()).or_default());
        for folder in path::ancestors(&location.file).chain([path::ROOT]) {
            folders.entry(folder.to_owned()).or_default().push(self.all.len());
        }
        self.unexpanded
            .extend(key(source).filter(|key| key.contains("${")).map(|key| (location, key)));
        self.all.push(source.clone());
    }

    /// Whether the address of an artifact has the name of a repository in it.
    pub fn is_named_after(&self, url: &str, repository: usize) -> bool {
        let own = self.owners.iter().filter(|(_, owner)| **owner == repository);
        let parts = format!("/{}/", key_of_url(url));
        own.into_iter()
            .any(|(key, _)| ['/', '-'].iter().any(|end| parts.contains(&format!("/{key}{end}"))))
    }

    pub fn of_home(&self) -> Option<Name> {
        let is_home = |source: &&Resource| {
            self.owner(source, HOME) == Some(HOME) && !source.id().has_variable()
        };
        self.all.iter().find(is_home).map(|source| source.id().clone())
    }

    fn claim(&mut self, key: String, repository: usize) {
        self.owners.entry(key).or_insert(repository);
    }

    fn is_named(&self, repository: usize) -> bool {
        self.owners.values().any(|owner| *owner == repository)
    }

    fn claim_for(&mut self, root: &Root) {
        let sources = match root.sources.is_empty() {
            true => self.near(&root.kustomization),
            false => root.sources.iter().collect(),
        };
        let keys: Vec<_> = sources.into_iter().filter_map(key).collect();
        keys.into_iter().for_each(|key| self.claim(key, root.repository));
    }

    /// The only GitRepository of the home repository is itself, unless its paths are not there. One
    /// that is named but not defined counts as a second.
    fn claim_only_one(&mut self, checkouts: &[Checkout<'_>], units: &[Unit<'_>]) {
        let own = units.iter().filter(|unit| unit.repository == HOME);
        let own = own.flat_map(|unit| &unit.build.resources).filter(|r| r.is(ObjectKind::Source));
        let keys: BTreeSet<_> = own.filter_map(key).collect();
        let users = usages(units, |unit| unit.repository == HOME);
        let are_all_defined = users.iter().all(|(user, _)| !self.near(user).is_empty());
        let mut paths = users.iter().filter_map(|(_, path)| path.as_ref()).peekable();
        let fits = paths.peek().is_none() || paths.any(|path| checkouts[HOME].tree.exists(path));
        if keys.len() == 1 && are_all_defined && fits {
            keys.into_iter().for_each(|key| self.claim(key, HOME));
        }
    }

    /// With no name for the home repository, it is the only other one whose paths it has.
    fn claim_from_outside(&mut self, checkouts: &[Checkout<'_>], units: &[Unit<'_>]) {
        let users = usages(units, |unit| unit.repository != HOME && !self.is_named(HOME));
        let fits =
            |path: &Option<String>| path.as_ref().is_some_and(|p| checkouts[HOME].tree.exists(p));
        let fitting = users.iter().filter(|(_, path)| fits(path));
        let keys = fitting.flat_map(|(user, _)| self.near(user)).filter_map(key);
        let keys: BTreeSet<_> = keys.filter(|key| !self.owners.contains_key(key)).collect();
        if keys.len() == 1 {
            keys.into_iter().for_each(|key| self.claim(key, HOME));
        }
    }

    /// The GitRepositories of any unit that an object could mean.
    pub fn near(&self, user: &Resource) -> Vec<&Resource> {
        let nearest = |wanted| self.nearest(&wanted, &user.place().file, |_| true);
        reference(user).map(nearest).unwrap_or_default()
    }

    /// Every cluster has a GitRepository of the same name, so those nearest to `file` count.
    pub fn nearest(
        &self,
        wanted: &Name,
        file: &str,
        counts: impl Fn(&Resource) -> bool,
    ) -> Vec<&Resource> {
        let Some(folders) = self.by_folder.get(&wanted.name) else { return Vec::new() };
        let above =
            path::ancestors(file).chain([path::ROOT]).filter_map(|folder| folders.get(folder));
        let mut found = above.map(|indexes| {
            let all = indexes.iter().map(|&index| &self.all[index]);
            all.filter(|source| source.id().matches(wanted) && counts(source)).collect::<Vec<_>>()
        });
        found.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// `None` for a foreign repository, or one whose address is not known. `default` stands for a
    /// GitRepository without an address.
    pub fn owner(&self, source: &Resource, default: usize) -> Option<usize> {
        let Some(key) = key(source) else { return (!source.is_guess).then_some(default) };
        // Units have their variables unexpanded, and were claimed so.
        let unexpanded = || self.owners.get(self.unexpanded.get(&source.place())?);
        self.owners.get(&key).or_else(unexpanded).copied()
    }
}

/// The objects that use a GitRepository, each with its path unless that is unknown.
fn usages<'a>(
    units: &'a [Unit<'_>],
    counts: impl Fn(&Unit<'_>) -> bool,
) -> Vec<(&'a Resource, Option<String>)> {
    let resources = units.iter().filter(|unit| counts(unit)).flat_map(|unit| &unit.build.resources);
    let usage = |resource: &'a Resource| {
        let path = match resource.kind()? {
            ObjectKind::Kustomization => path_of(resource),
            ObjectKind::Automation => {
                path::clean(resource.node().text_at("spec.update.path").unwrap_or_default())
            }
            _ => return None,
        };
        reference(resource).filter(|source| !source.name.is_empty() && !source.has_variable())?;
        Some((resource, path.filter(|path| !path.contains("${"))))
    };
    resources.filter_map(usage).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_has_one_key() {
        for url in [
            "https://github.com/Acme/Fleet",
            "https://bot:secret@github.com/acme/fleet.git/",
            "ssh://git@git.example.com:2222/acme/fleet.git",
            "git@github.com:acme/fleet.git",
            "https://git.example.com/scm/acme/fleet.git?token=x",
            "https://git.example.com:8443/gitlab/acme/fleet",
            "/srv/git/acme/fleet.git",
            "file:///srv/git/acme/fleet.git",
        ] {
            assert_eq!(key_of_url(url), "acme/fleet", "{url}");
        }
    }

    #[test]
    fn a_key_is_the_whole_path() {
        for url in [
            "https://gitlab.com/org/acme/fleet.git",
            "git@gitlab.com:org/acme/fleet.git",
            "https://org@dev.azure.com/org/acme/_git/fleet",
            "ssh://git@ssh.dev.azure.com/v3/org/acme/fleet",
            "https://org.visualstudio.com/DefaultCollection/acme/_git/fleet",
            "https://org.visualstudio.com/acme/_git/fleet",
        ] {
            assert_eq!(key_of_url(url), "org/acme/fleet", "{url}");
        }
    }
}
