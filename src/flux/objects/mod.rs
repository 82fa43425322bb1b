//! Collects Flux's image objects and GitRepositories from the files as they are written.

mod automation;
mod fields;
mod policy;
mod repository;
mod schema;
mod selector;

use std::collections::{BTreeMap, BTreeSet};

pub use automation::{Author, AutomationSpec};
use fields::{Fault, Fields};
pub use policy::{DigestMode, PolicySpec};
pub use repository::RepositorySpec;
pub use selector::Selector;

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
    pub labels: BTreeMap<String, String>,
    pub place: Place,
    /// `None` if the object is broken, which has been reported.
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
        for (file, content) in tree.yaml().filter(|(file, _)| !is_chart_template(tree, file)) {
            match content {
                Ok(bytes) => objects.read_file(file, bytes),
                Err(_) => objects.incomplete.extend(Kind::ALL),
            }
        }
        objects
    }

    fn read_file(&mut self, file: &str, bytes: &[u8]) {
        let mentioned = |kind: &Kind| mentions(bytes, kind.group()) && mentions(bytes, kind.name());
        let kinds: Vec<Kind> = Kind::ALL.into_iter().filter(mentioned).collect();
        if kinds.is_empty() {
            return;
        }
        let source = match Source::open(file, bytes) {
            Ok(source) => source,
            Err(error) => {
                self.diagnostics.extend((kinds != [Kind::Source]).then_some(error));
                return self.incomplete.extend(kinds);
            }
        };
        let is_sops = source.is_sops();
        for root in &source.parsed.documents {
            for node in unpacked(root) {
                match Kind::of(node) {
                    Some(kind) if is_sops => {
                        self.skip_encrypted(kind, &Place::new(file, node.line))
                    }
                    Some(kind) => self.add(kind, file, node),
                    None => {}
                }
            }
        }
    }

    fn skip_encrypted(&mut self, kind: Kind, place: &Place) {
        self.incomplete.insert(kind);
        if kind != Kind::Source {
            let cause =
                format!("this {} is not used, because SOPS encrypted its file", kind.name());
            let problem = Problem::new(cause, "move it to a file that is not encrypted");
            self.diagnostics.push(problem.at(Code::SopsFile, place));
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

struct Reader<'a> {
    kind: Kind,
    file: &'a str,
    node: &'a Node,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    /// False if not even the object's name could be read.
    fn read_into<Spec>(
        &mut self,
        objects: &mut ByName<Spec>,
        read_spec: impl Fn(&Fields<'_>) -> Result<Spec, Fault>,
    ) -> bool {
        let root = Fields::root(self.node);
        let metadata = root.get("metadata");
        let identity =
            Name::read(&metadata).and_then(|id| Ok((id, metadata.get("labels").strings()?)));
        let (id, labels) = match identity {
            Ok(identity) => identity,
            Err(fault) => {
                self.report(self.kind.code(), self.kind.name(), fault);
                return false;
            }
        };
        let subject = format!("{} `{id}`", self.kind.name());
        for fault in schema::unknown_fields(self.kind, self.node) {
            self.report(Code::UnknownField, &subject, fault);
        }
        let spec = read_spec(&root.get("spec"));
        let spec = spec.map_err(|fault| self.report(self.kind.code(), &subject, fault)).ok();
        let place = Place::new(self.file, self.node.line);
        objects.entry(id.name.clone()).or_default().push(Object { id, labels, place, spec });
        true
    }

    fn report(&mut self, code: Code, subject: &str, Fault { line, problem }: Fault) {
        self.diagnostics.push(problem.about(subject).at(code, &Place::new(self.file, line)));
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
