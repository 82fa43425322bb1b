//! The Applications that Image Updater serves, as overlays and ApplicationSets make them.

use std::collections::{BTreeMap, BTreeSet};

use super::annotations::as_reference;
use super::generators::SetGenerators;
use super::updaters::{Updater, inheriting};
use super::write_back::{HomeRepository, WriteBack};
use super::{ESCAPED_GROUP, GROUP, NAMESPACE, sets};
use crate::domain::catalog::automations::{Automation, AutomationKind};
use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::flux::{Checkout, Name, Objects, Patterns, declares, is_chart_template};
use crate::domain::types::collections::{grouped, narrow};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::path;
use crate::domain::yaml::{Node, mentions, narrowed};

const KINDS: [&str; 3] = ["Application", "ApplicationSet", "ImageUpdater"];

#[derive(Default)]
pub struct Applications {
    pub(super) served: Vec<ServedApplication>,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// The texts of settings that cannot be followed.
    pub(super) doubted: Vec<String>,
    /// Those of Applications that have no target in this repository.
    unserved: Vec<String>,
}

pub(super) struct ServedApplication {
    /// `NAME`, or `NS_NAME` outside Argo CD's own namespace.
    pub name: String,
    /// Empty if Git does not have the Application.
    pub object: Node,
    /// Of its annotations, or of the entry of an ImageUpdater.
    pub location: Location,
    /// With the settings that they inherit.
    pub images: Vec<Node>,
    pub write_back: WriteBack,
    /// Why the cluster may have other settings.
    pub fault: Option<Diagnostic>,
}

/// An object as one scope applies it.
struct AppliedObject {
    node: Node,
    scope: usize,
    fault: Option<Diagnostic>,
}

/// Whether a file has an annotation or an object that is not commented out.
pub(super) fn is_relevant(bytes: &[u8]) -> bool {
    let is_live = |line: &[u8]| {
        !line.trim_ascii_start().starts_with(b"#")
            && [GROUP, ESCAPED_GROUP]
                .iter()
                .any(|group| mentions(line, &format!("{group}image-list")))
    };
    mentions(bytes, GROUP.trim_end_matches('/'))
        && (mentions(bytes, GROUP) || mentions(bytes, ESCAPED_GROUP))
        && !mentions(bytes, "openAPIV3Schema")
        && (narrowed(bytes).split(|byte| *byte == b'\n').any(is_live)
            || (declares(bytes, "ImageUpdater") && mentions(bytes, "applicationRefs")))
}

impl Applications {
    /// The first checkout is the repository to update, whose `branch` may be known.
    pub fn read(checkouts: &[Checkout<'_>], objects: &Objects, branch: Option<&str>) -> Self {
        let mut all = Self::default();
        for (position, checkout) in checkouts.iter().enumerate() {
            let tree = checkout.tree;
            let files = Vec::from_iter(
                tree.yaml()
                    .map(|(file, _)| file)
                    .filter(|file| tree.searchable(file).is_some_and(is_relevant)),
            );
            if !files.is_empty() {
                let home =
                    HomeRepository { tree: checkouts[0].tree, objects, branch, is_named: false };
                let mut own = Self::default();
                own.note_unread(checkout, &files);
                own.add_all(*checkout, home);
                // A repository that lends its Applications has some for others too.
                own.diagnostics.retain(|diagnostic| position == 0 || diagnostic.is_error());
                all.served.append(&mut own.served);
                all.diagnostics.append(&mut own.diagnostics);
                all.doubted.append(&mut own.doubted);
                all.doubted.extend(own.unserved.into_iter().filter(|_| position == 0));
            }
        }
        all
    }

    fn note_unread(&mut self, Checkout { tree, label, .. }: &Checkout<'_>, files: &[&str]) {
        let parsed = ParsedFiles::new(tree);
        for file in files {
            let bytes = tree.searchable(file).unwrap_or_default();
            let is_for_helm = path::name(file).contains("values") || declares(bytes, "HelmRelease");
            let diagnostic = match parsed.open(file) {
                _ if is_chart_template(tree, file)
                    || (is_for_helm && !declares(bytes, "Application")) =>
                {
                    let line =
                        bytes.split(|byte| *byte == b'\n').position(|line| mentions(line, GROUP));
                    let cause = "Image Updater's settings here are not followed, because Helm makes the object and nothing is rendered";
                    let problem = Problem::new(
                        cause,
                        "keep the Application or an ImageUpdater as plain YAML, or use `follow` with `argoCD: false`",
                    );
                    problem
                        .at(Code::SkippedApplication, &Location::new(file, line.unwrap_or(0) + 1))
                }
                Ok(_) => continue,
                Err(error) => error,
            };
            self.diagnostics
                .push(Diagnostic { file: Some(format!("{label}{file}")), ..diagnostic });
            self.doubted.push(String::from_utf8_lossy(&narrowed(bytes)).into_owned());
        }
    }

    fn skip(&mut self, diagnostic: Diagnostic, settings: &Node) {
        self.diagnostics.push(diagnostic);
        self.doubted.push(settings.data().to_string());
    }

    fn add_all(&mut self, checkout: Checkout<'_>, mut home: HomeRepository<'_>) {
        let budget = &home.objects.budget;
        let (layout, patterns) =
            (home.objects.layout_of(checkout, &KINDS, budget), &Patterns::new(budget));
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        let standing = |scope: usize| layout.scopes[scope].standing;
        let members = layout.members.iter().map(|member| (member.scope, &member.applied.resource));
        let members = members.filter(|(_, own)| {
            !own.is_guess
                && own.node().text_at("apiVersion").is_some_and(|api| api.contains("argoproj.io/"))
        });
        let by_name =
            grouped(members, |(_, own)| (own.kind_name().to_owned(), own.id().to_string()));
        for ((kind, _), copies) in by_name {
            // A file that no kustomization lists gives way to its namesake that one does.
            let best = copies.iter().map(|(scope, _)| standing(*scope)).max();
            let copies = copies.into_iter().filter(|(scope, _)| Some(standing(*scope)) == best);
            by_kind.entry(kind).or_default().extend(copies.map(|(scope, own)| AppliedObject {
                node: own.node().clone(),
                scope,
                fault: own.faults.first().cloned(),
            }));
        }
        let [mut applications, sets, objects] =
            KINDS.map(|kind| by_kind.remove(kind).unwrap_or_default());
        let mut all = applications.iter().chain(&sets).chain(&objects);
        home.is_named = all
            .any(|own| own.node.has_text(&|text| text.contains('/') && home.objects.is_home(text)));
        let mut updaters = Vec::new();
        for object in objects {
            match Updater::read(&object.node, patterns) {
                Ok(updater) => updaters.push((updater, object)),
                Err(error) => self.skip(error, &object.node),
            }
        }
        let generators = SetGenerators { home, files: &ParsedFiles::new(home.tree), patterns };
        for AppliedObject { node: set, scope, fault } in sets {
            let is_annotated = set.has_text(&|text| text.contains(GROUP));
            if is_annotated || !updaters.is_empty() {
                let (made, faults) = sets::expand(&set, &generators);
                applications.extend(made.into_iter().map(|node| AppliedObject {
                    node,
                    scope,
                    fault: fault.clone(),
                }));
                let may_match = || {
                    updaters
                        .iter()
                        .flat_map(|(updater, _)| &updater.references)
                        .any(|own| !own.is_exact())
                };
                faults
                    .into_iter()
                    .filter(|_| is_annotated || may_match())
                    .for_each(|fault| self.skip(fault, &set));
            }
        }
        self.serve(&applications, &updaters, home);
    }

    fn serve(
        &mut self,
        applications: &[AppliedObject],
        updaters: &[(Updater, AppliedObject)],
        home: HomeRepository<'_>,
    ) {
        let mut used = BTreeSet::new();
        for application in applications {
            let serving = |(at, (updater, _)): (usize, &(Updater, _))| {
                Some((at, updater.settings_of(&application.node)?))
            };
            let mut found = Vec::from_iter(updaters.iter().enumerate().filter_map(serving));
            used.extend(found.iter().map(|(at, (entry, _))| (*at, *entry)));
            narrow(&mut found, |(at, _)| updaters[*at].1.scope == application.scope);
            let annotated = as_reference(&application.node).filter(|_| found.is_empty());
            let found = found
                .into_iter()
                .map(|(at, (_, settings))| (settings, updaters[at].1.fault.as_ref()));
            for (settings, fault) in found.chain(annotated.map(|settings| (settings, None))) {
                self.add(
                    &Name::at(&application.node, "metadata"),
                    Some(&application.node),
                    &settings,
                    fault.or(application.fault.as_ref()),
                    home,
                );
            }
        }
        for (at, (updater, object)) in updaters.iter().enumerate() {
            for (_, entry) in updater
                .references
                .iter()
                .enumerate()
                .filter(|(entry, _)| !used.contains(&(at, *entry)))
            {
                let id = Name {
                    namespace: updater.namespace.clone(),
                    name: entry.name_pattern().to_owned(),
                };
                let named = || applications.iter().map(|own| Name::at(&own.node, "metadata"));
                if entry.is_exact()
                    && !entry.uses_annotations()
                    && !named().any(|own| own.matches(&id))
                    && WriteBack::is_complete(&entry.node)
                {
                    self.add(&id, None, &entry.node, object.fault.as_ref(), home);
                } else if !applications.iter().any(|own| updater.fits(entry, &own.node)) {
                    let cause = format!(
                        "no Application in Git fits `{}`, so nothing is updated for it",
                        id.name
                    );
                    let remedy = "add the Application; or give the entry an exact name, a `repository` and a `writeBackTarget` that starts at the root";
                    self.skip(
                        Problem::new(cause, remedy)
                            .at(Code::SkippedApplication, &entry.node.place()),
                        &entry.node,
                    );
                }
            }
        }
    }

    fn add(
        &mut self,
        id: &Name,
        object: Option<&Node>,
        settings: &Node,
        fault: Option<&Diagnostic>,
        home: HomeRepository<'_>,
    ) {
        let name = match id.namespace.as_deref().filter(|own| *own != NAMESPACE) {
            Some(namespace) => format!("{namespace}_{}", id.name),
            None => id.name.clone(),
        };
        let object = object.cloned().unwrap_or_else(|| settings.map([]));
        let images =
            Vec::from_iter(settings.items_at("images").map(|image| inheriting(image, settings)));
        let about = |error: Diagnostic| Diagnostic {
            problem: error.problem.about(format!("Application `{name}`")),
            ..error
        };
        match WriteBack::of([&name, &id.name], &object, settings, home) {
            _ if images.is_empty() => {}
            Ok((write_back, warning)) => {
                self.diagnostics.extend(warning.map(about));
                self.unserved.extend(write_back.is_none().then(|| settings.data().to_string()));
                let (location, fault) = (settings.place(), fault.cloned());
                self.served.extend(write_back.map(|write_back| ServedApplication {
                    name,
                    object,
                    location,
                    images,
                    write_back,
                    fault,
                }));
            }
            Err(error) => self.skip(about(error), settings),
        }
    }

    /// One for each Application that is written to Git. `home` is the base of those that name none.
    pub fn automations(&self, home: Option<&str>) -> Vec<Automation> {
        let mut all = BTreeMap::new();
        for own in self.served.iter().filter(|own| own.write_back.is_git) {
            let (base, folder) = (own.write_back.base.as_deref().or(home), own.write_back.folder());
            let automation = all.entry((&own.name, folder, base)).or_insert_with(|| {
                let mut automation = Automation::new(
                    AutomationKind::Files(Vec::new()),
                    Some(NAMESPACE),
                    &own.name,
                    base,
                );
                automation.path = folder.to_owned();
                (automation.location, automation.definition) =
                    (Some(own.location.clone()), Some(own.object.place()));
                automation
            });
            if let AutomationKind::Files(files) = &mut automation.kind {
                files.extend(own.write_back.files());
            }
        }
        all.into_values().collect()
    }
}
