//! Collects Flux's image objects and GitRepositories from the files as they are written.

mod automation;
mod fields;
mod policy;
mod reader;
mod repository;
mod schema;
mod selector;
mod unread;

use std::collections::{BTreeMap, BTreeSet};

pub use automation::{Author, AutomationSpec};
use fields::{Fault, Fields};
pub use policy::{DigestMode, PolicySpec};
use reader::Reader;
pub use repository::RepositorySpec;
pub use selector::Selector;
use unread::Sighting;

use super::source::{Source, mentions};
use crate::diagnostic::{Code, Diagnostic, Place, Problem};
use crate::tree::{Tree, path};
use crate::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Repository,
    Policy,
    Automation,
    Source,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Repository, Self::Policy, Self::Automation, Self::Source];

    fn name(self) -> &'static str {
        match self {
            Self::Repository => "ImageRepository",
            Self::Policy => "ImagePolicy",
            Self::Automation => "ImageUpdateAutomation",
            Self::Source => "GitRepository",
        }
    }

    fn group(self) -> &'static str {
        match self {
            Self::Source => "source.toolkit.fluxcd.io",
            _ => "image.toolkit.fluxcd.io",
        }
    }

    fn may_be_in(self, bytes: &[u8]) -> bool {
        mentions(bytes, self.group()) && mentions(bytes, self.name())
    }

    fn of(object: &Node) -> Option<Self> {
        let (group, _) = object.get("apiVersion")?.text()?.split_once('/')?;
        let name = object.get("kind")?.text()?;
        Self::ALL.into_iter().find(|kind| kind.name() == name && kind.group() == group)
    }

    fn code(self) -> Code {
        match self {
            Self::Repository => Code::InvalidImageRepository,
            Self::Policy => Code::InvalidPolicy,
            Self::Automation | Self::Source => Code::InvalidAutomation,
        }
    }
}

/// An object's name, or a reference to one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub namespace: Option<String>,
    pub name: String,
}

impl Name {
    fn read(fields: &Fields<'_>) -> Result<Self, Fault> {
        let namespace = fields.get("namespace").filled()?.map(str::to_owned);
        Ok(Self { namespace, name: fields.get("name").required()?.to_owned() })
    }

    /// A missing namespace, on either side, matches any.
    pub fn is_in(&self, namespace: Option<&str>) -> bool {
        self.namespace.as_deref().zip(namespace).is_none_or(|(own, other)| own == other)
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Debug)]
pub struct Object<Spec> {
    pub id: Name,
    /// `None` if they could not be read, so that any selector might match.
    pub labels: Option<BTreeMap<String, String>>,
    pub place: Place,
    /// `None` if the object is broken or unread.
    pub spec: Option<Spec>,
}

/// The objects of one kind by name, without the namespace.
pub type ByName<Spec> = BTreeMap<String, Vec<Object<Spec>>>;

#[derive(Debug, Default)]
pub struct Objects {
    pub(super) repositories: ByName<RepositorySpec>,
    pub(super) policies: ByName<PolicySpec>,
    pub(super) automations: ByName<AutomationSpec>,
    /// Each GitRepository with the branch that it follows, if any.
    pub(super) sources: ByName<Option<String>>,
    /// Kinds of which an object may have gone unread, so that absence proves nothing.
    pub(super) incomplete: BTreeSet<Kind>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Objects {
    pub fn read(tree: &Tree) -> Self {
        let mut objects = Self::default();
        for (file, content) in tree.yaml() {
            match content {
                Ok(bytes) if !Kind::ALL.iter().any(|kind| kind.may_be_in(bytes)) => {}
                Ok(bytes) if is_chart_template(tree, file) => objects.skip_template(file, bytes),
                Ok(bytes) => objects.read_file(file, bytes),
                Err(_) => objects.incomplete.extend(Kind::ALL),
            }
        }
        objects
    }

    fn read_file(&mut self, file: &str, bytes: &[u8]) {
        let source = match Source::open(file, bytes) {
            Ok(source) => source,
            Err(error) => return self.skip_unparsable(file, bytes, error),
        };
        let is_sops = source.is_sops();
        for node in source.parsed.documents.iter().flat_map(|root| unpacked(root)) {
            match Kind::of(node) {
                Some(kind) if is_sops && kind != Kind::Source => {
                    let place = Place::new(file, node.line);
                    let name =
                        node.get("metadata").and_then(|metadata| metadata.get("name")?.text());
                    self.add_unread(kind, name, &place);
                    let cause =
                        format!("this {} is not used: SOPS encrypted its file", kind.name());
                    let problem = Problem::new(cause, "move it to a file that is not encrypted");
                    self.diagnostics.push(problem.at(Code::SopsFile, &place));
                }
                Some(kind) => self.add(kind, file, node),
                None => {}
            }
        }
    }

    fn skip_unparsable(&mut self, file: &str, bytes: &[u8], error: Diagnostic) {
        let place = Place::new(file, error.line.unwrap_or(1));
        for Sighting { kind, name } in unread::sightings(bytes) {
            self.add_unread(kind, name.as_deref(), &place);
        }
        let kinds: Vec<_> = Kind::ALL.into_iter().filter(|kind| kind.may_be_in(bytes)).collect();
        self.diagnostics.extend((kinds != [Kind::Source]).then_some(error));
        self.incomplete.extend(kinds);
    }

    /// An automation in a chart may be narrower than the implicit one, which must not stand in.
    fn skip_template(&mut self, file: &str, bytes: &[u8]) {
        if unread::sightings(bytes).iter().any(|sighting| sighting.kind == Kind::Automation) {
            self.incomplete.insert(Kind::Automation);
            let cause = "this ImageUpdateAutomation is not used: Helm templates are not rendered";
            let problem = Problem::new(cause, "define it in a plain manifest");
            self.diagnostics.push(problem.in_file(Code::SkippedFile, file));
        }
    }

    /// Keeps the place of an object that cannot be read, so that no namesake takes it.
    fn add_unread(&mut self, kind: Kind, name: Option<&str>, place: &Place) {
        fn keep<Spec>(objects: &mut ByName<Spec>, name: &str, place: &Place) {
            let id = Name { namespace: None, name: name.to_owned() };
            let object = Object { id, labels: None, place: place.clone(), spec: None };
            objects.entry(name.to_owned()).or_default().push(object);
        }
        self.incomplete.insert(kind);
        match (kind, name) {
            (Kind::Repository, Some(name)) => keep(&mut self.repositories, name, place),
            (Kind::Policy, Some(name)) => keep(&mut self.policies, name, place),
            (Kind::Source, Some(name)) => keep(&mut self.sources, name, place),
            (Kind::Automation, _) | (_, None) => {}
        }
    }

    fn add(&mut self, kind: Kind, file: &str, node: &Node) {
        let mut reader = Reader { kind, file, node, diagnostics: &mut self.diagnostics };
        let named = match kind {
            Kind::Repository => reader.read_into(&mut self.repositories, RepositorySpec::read),
            Kind::Policy => reader.read_into(&mut self.policies, PolicySpec::read),
            Kind::Automation => reader.read_into(&mut self.automations, AutomationSpec::read),
            Kind::Source => {
                // A broken GitRepository matters only to an automation that needs it.
                Reader { diagnostics: &mut Vec::new(), ..reader }
                    .read_into(&mut self.sources, |spec| automation::branch_of(&spec.get("ref")))
            }
        };
        if !named {
            self.incomplete.insert(kind);
        }
    }
}

/// The items of a `kind: List`, or else the document itself.
fn unpacked(root: &Node) -> Vec<&Node> {
    let is_list = root.get("kind").and_then(Node::text).is_some_and(|kind| kind.ends_with("List"));
    let items = root.get("items").filter(|_| is_list).and_then(Node::items);
    items.map_or_else(|| vec![root], Iterator::collect)
}

/// Helm makes objects from these files; they are none themselves.
fn is_chart_template(tree: &Tree, file: &str) -> bool {
    path::ancestors(file).any(|folder| {
        folder.strip_suffix("templates").is_some_and(|chart| {
            (chart.is_empty() || chart.ends_with('/')) && tree.exists(&format!("{chart}Chart.yaml"))
        })
    })
}
