//! The files of one repository, as a build reads them. Each is parsed once, and only if a byte
//! search shows that it may hold an object of a wanted kind.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::artifact::Artifact;
use super::build::Build;
use super::overlay::Overlay;
use super::replacements;
use super::resource::Resource;
use super::{traces, unread};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{Node, documents_of, is_sops, mentions, narrowed};

/// Of the objects that are kept, by [`Node::size`].
const MAX_KEPT: usize = 128 << 20;

/// By folder, the path and content of its kustomization file.
type Overlays<'t> = BTreeMap<&'t str, (&'t str, Rc<Overlay>)>;

pub struct Files<'t> {
    pub tree: &'t Tree,
    /// What a diagnostic puts before a path.
    pub label: &'t str,
    /// What the paths of a build are paths of.
    pub artifact: Rc<Artifact>,
    /// `None` keeps objects of every kind.
    wanted: Option<Vec<ObjectKind>>,
    /// The names of other kinds that are wanted.
    pub other_kinds: &'static [&'static str],
    /// The kinds that are kept only because `replacements` read from them; `None` for all.
    sources: Option<BTreeSet<String>>,
    pub overlays: Rc<Overlays<'t>>,
    resources: RefCell<HashMap<&'t str, Rc<[Resource]>>>,
    kept: Cell<usize>,
}

/// Parses the kustomizations whose path `is_wanted`.
pub fn overlays<'t>(tree: &'t Tree, label: &str, is_wanted: impl Fn(&str) -> bool) -> Overlays<'t> {
    let mut overlays = BTreeMap::new();
    let linked = tree.linked_yaml().filter_map(|(link, file)| Some((link, tree.bytes(file)?)));
    for (file, content) in tree.yaml().chain(linked) {
        if !path::is_kustomization(file) || is_chart_template(tree, file) || !is_wanted(file) {
            continue;
        }
        if let Some(overlay) = Overlay::read(tree, file, &format!("{label}{file}"), content) {
            overlays.entry(path::parent(file)).or_insert((file, Rc::new(overlay)));
        }
    }
    overlays
}

impl<'t> Files<'t> {
    pub fn new(tree: &'t Tree, label: &'t str, wanted: &[ObjectKind]) -> Self {
        let mut files = Self {
            tree,
            label,
            artifact: Rc::default(),
            wanted: Some(wanted.to_vec()),
            other_kinds: &[],
            sources: None,
            overlays: Rc::new(overlays(tree, label, |_| true)),
            resources: RefCell::default(),
            kept: Cell::new(0),
        };
        let all = files.overlays.iter().flat_map(|(folder, (_, overlay))| {
            let entries = overlay.list("replacements").cloned();
            replacements::of(&mut Build::default(), &files, folder, entries).unwrap_or_default()
        });
        let is_kept = |name: &str| wanted.iter().any(|kind| kind.name() == name);
        files.sources = replacements::source_kinds(&all.collect::<Vec<_>>(), is_kept);
        files
    }

    /// The same files, with objects of every kind.
    pub fn unfiltered(&self) -> Self {
        let (overlays, artifact) = (Rc::clone(&self.overlays), Rc::clone(&self.artifact));
        let (resources, kept) = Default::default();
        Self { wanted: None, sources: None, overlays, artifact, resources, kept, ..*self }
    }

    /// The repository's file that has the content of a path of the artifact.
    pub fn file(&self, path: &str) -> Option<&'t str> {
        self.tree.file(self.artifact.file(self.tree, path)?)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.artifact.is_folder(self.tree, path)
    }

    pub fn yaml_in(&self, folder: &str) -> BTreeMap<Cow<'t, str>, &'t str> {
        self.artifact.yaml_in(self.tree, folder)
    }

    pub fn overwriter_of(&self, path: &str) -> Option<&Diagnostic> {
        self.artifact.overwriter_of(self.tree, path)
    }

    /// The file and content of the kustomization in a folder of the artifact.
    pub fn overlay(&self, folder: &str) -> Option<(&'t str, Rc<Overlay>)> {
        if let Artifact::Repository(ignore) = &*self.artifact {
            let found = self.overlays.get(folder);
            return found.filter(|(file, _)| ignore.rule_against(file).is_none()).cloned();
        }
        path::KUSTOMIZATIONS.iter().find_map(|name| {
            let file = self.artifact.file(self.tree, &path::join(folder, name)?)?;
            let known = self
                .overlays
                .get(path::parent(file))
                .filter(|(overlay_file, _)| *overlay_file == file);
            known.cloned().or_else(|| {
                let content = self.tree.bytes(file)?;
                Some((file, Rc::new(Overlay::read(self.tree, file, &self.shown(file), content)?)))
            })
        })
    }

    /// Where the first automation stands among the files that were read, applied or not.
    pub fn first_automation(&self) -> Option<Location> {
        let all = self.resources.borrow();
        let automations = all
            .values()
            .flat_map(|documents| documents.iter())
            .filter(|r| r.is(ObjectKind::Automation));
        automations.map(Resource::place).min()
    }

    /// A path as diagnostics give it.
    pub fn shown(&self, path: &str) -> String {
        format!("{}{path}", self.label)
    }

    /// Whether an object belongs in the result of a build.
    pub fn wants(&self, object: &Node) -> bool {
        let has_kind =
            |wanted: &Vec<_>| ObjectKind::of(object).is_some_and(|kind| wanted.contains(&kind));
        self.wanted.as_ref().is_none_or(has_kind)
            || object.text_at("kind").is_some_and(|kind| self.other_kinds.contains(&kind))
    }

    /// Whether it is needed on the way there.
    pub fn keeps(&self, object: &Node) -> bool {
        let is_source = |kind| self.sources.as_ref().is_none_or(|all| all.contains(kind));
        self.wants(object) || object.text_at("kind").is_some_and(is_source)
    }

    pub fn may_matter(&self, file: &str) -> bool {
        let (Some(wanted), Some(sources), Some(bytes)) =
            (&self.wanted, &self.sources, self.tree.searchable(file))
        else {
            return true;
        };
        let bytes = &*narrowed(bytes);
        let has = |word: &str| memchr::memmem::find(bytes, word.as_bytes()).is_some();
        let of_flux = has("fluxcd.");
        // Flux's CRDs name every kind, and are long.
        let is_near = has("image.toolkit.")
            || (has("Image") && ObjectKind::IMAGE.iter().any(|kind| declares(bytes, kind.name())))
            || traces::may_have_key(bytes)
            || (has("instance:") && has("sync:"));
        (is_near && !has("openAPIV3Schema"))
            || sources.iter().any(|kind| declares(bytes, kind))
            || (self.other_kinds.iter().any(|kind| declares(bytes, kind))
                && !has("openAPIV3Schema"))
            || wanted.iter().any(|kind| match kind.group() {
                "" => declares(bytes, kind.name()),
                group => of_flux && has(&format!("{group}/v")) && has(kind.name()),
            })
    }

    pub fn bytes(&self, file: &str) -> Result<&'t [u8], Diagnostic> {
        let unreadable =
            || Problem::new("cannot be read", "make it a file that this user may read");
        let content = self.tree.bytes(file).ok_or_else(unreadable);
        let content = content.and_then(|content| content.map_err(Problem::clone));
        content.map_err(|problem| problem.in_file(Code::UnreadableFile, &self.shown(file)))
    }

    pub fn open(&self, file: &str) -> Result<Vec<Rc<Node>>, Diagnostic> {
        documents_of(&self.shown(file), self.bytes(file)?)
    }

    /// What a file that cannot be opened seems to hold.
    pub fn guesses(&self, file: &str, error: &Diagnostic) -> Vec<Node> {
        let at = Node::blank(&self.shown(file), error.line.unwrap_or(1));
        unread::objects(self.tree.searchable(file).unwrap_or_default(), &at)
    }

    pub fn resources(&self, file: &'t str) -> Rc<[Resource]> {
        Rc::clone(self.resources.borrow_mut().entry(file).or_insert_with(|| self.read(file).into()))
    }

    fn read(&self, file: &str) -> Vec<Resource> {
        if !self.may_matter(file) {
            return Vec::new();
        }
        if is_chart_template(self.tree, file) {
            return self.in_template(file);
        }
        let documents = match self.open(file) {
            Ok(documents) => documents,
            Err(error) => return self.stand_ins(file, &error),
        };
        let is_sops = is_sops(&documents);
        let objects = documents.iter().flat_map(|root| unpacked(root));
        let resource = |node: &Node| match ObjectKind::of(node) {
            Some(kind) if is_sops && kind.is_image() => {
                let cause = format!("this {} is not used: SOPS encrypted its file", kind.name());
                let problem = Problem::new(cause, "move it to a file that is not encrypted");
                Resource::guess(node.clone(), Some(problem.at(Code::SopsFile, &node.place())))
            }
            _ => Resource::new(node.clone()),
        };
        let is_values = path::name(file).contains("values");
        let implied: Vec<_> = objects.clone().flat_map(|node| implied(node, is_values)).collect();
        let objects: Vec<_> = objects.filter(|node| node.is_map() && self.keeps(node)).collect();
        let kept = self.kept.get() + objects.iter().map(|node| node.size()).sum::<usize>();
        if kept > MAX_KEPT {
            let cause = format!("with this file the objects take over {} MiB", MAX_KEPT >> 20);
            let problem = Problem::new(cause, "split the repository; until then it is not used");
            return self.stand_ins(file, &problem.in_file(Code::BuildLimit, &self.shown(file)));
        }
        self.kept.set(kept);
        objects.into_iter().map(resource).chain(implied).collect()
    }

    /// Besides the guesses, a nameless object of each kind that the file may hold: there may
    /// be more in it than was guessed.
    fn stand_ins(&self, file: &str, error: &Diagnostic) -> Vec<Resource> {
        let bytes = self.tree.searchable(file);
        let has = |word: &str| bytes.is_none_or(|bytes| mentions(bytes, word));
        let at = Node::blank(&self.shown(file), error.line.unwrap_or(1));
        let kinds = ObjectKind::IMAGE.into_iter().chain([ObjectKind::Source]);
        let nameless = kinds.filter(|kind| has(kind.group()) && has(kind.name()));
        let nameless = nameless.map(|kind| traces::stand_in(kind, &at, error.clone()));
        let outlines = self.guesses(file, error).into_iter();
        outlines.map(|node| Resource::guess(node, Some(error.clone()))).chain(nameless).collect()
    }

    fn in_template(&self, file: &str) -> Vec<Resource> {
        let text = String::from_utf8_lossy(self.tree.searchable(file).unwrap_or_default());
        let at = Node::blank(&self.shown(file), 1);
        let how = "stands in this Helm template, which is not rendered";
        let stand_in = |kind| {
            let mut made = traces::unread(kind, &at, how);
            for fault in made.faults.iter_mut().filter(|_| kind == ObjectKind::Automation) {
                (fault.code, fault.line) = (Code::SkippedFile, None);
            }
            made
        };
        traces::in_text(&text).map(stand_in).collect()
    }
}

/// The objects that a document stands for without being them.
pub fn implied(document: &Node, is_values: bool) -> Vec<Resource> {
    if let Some(meant) = misspelt(document) {
        return vec![meant];
    }
    // The other kinds are understood, with their patches and templates.
    if !matches!(ObjectKind::of(document), None | Some(ObjectKind::ConfigMap | ObjectKind::Secret))
    {
        return Vec::new();
    }
    traces::inside(document, is_values).into_iter().chain(instance(document)).collect()
}

/// The FluxInstance that the chart flux-instance makes from a release or a file of values.
fn instance(document: &Node) -> Option<Resource> {
    let spec = document.at("spec.values").unwrap_or(document).get("instance")?;
    spec.at("sync.url")?;
    let namespace = ["spec.targetNamespace", "metadata.namespace"].map(|at| document.text_at(at));
    let outline = serde_json::json!({
        "apiVersion": format!("{}/v1", ObjectKind::Instance.group()),
        "kind": ObjectKind::Instance.name(),
        "metadata": {"name": "flux", "namespace": namespace.into_iter().flatten().next()},
    });
    Some(Resource::new(spec.json(&outline).with_at(&["spec"], spec.clone())))
}

/// A stand-in for an image object that a slip hides. The implicit automation, say, must not take
/// the place of one that is narrower or suspended.
fn misspelt(object: &Node) -> Option<Resource> {
    let kind = ObjectKind::nearly_of(object)?;
    let api = format!("{}/v1", kind.group());
    let problem = Problem::new(
        format!(
            "this looks like an {}, but its `kind` or `apiVersion` is not that of one",
            kind.name()
        ),
        format!("write `apiVersion: {api}` and `kind: {}`; until then it is not used", kind.name()),
    );
    let meant = object
        .with_at(&["apiVersion"], object.string(api))
        .with_at(&["kind"], object.string(kind.name()));
    Some(Resource::guess(meant, Some(problem.at(Code::MisspeltObject, &object.place()))))
}

/// Whether `kind: NAME` stands somewhere, in any quoting.
pub fn declares(bytes: &[u8], name: &str) -> bool {
    memchr::memmem::find_iter(bytes, name.as_bytes()).any(|start| {
        let gap = bytes[..start].iter().rev().take_while(|byte| b": \t\r\n\"'".contains(byte));
        bytes[..start - gap.count()].ends_with(b"kind")
    })
}

/// The items of a `kind: List`, or else the document itself.
pub fn unpacked(root: &Node) -> Vec<&Node> {
    let is_list = root.text_at("kind").is_some_and(|kind| kind.ends_with("List"));
    let items = root.get("items").filter(|_| is_list).and_then(Node::items);
    items.map_or_else(|| vec![root], Iterator::collect)
}

/// Helm makes objects from these files; they are none themselves.
pub fn is_chart_template(tree: &Tree, file: &str) -> bool {
    path::ancestors(file).any(|folder| {
        folder.strip_suffix("templates").is_some_and(|chart| {
            (chart.is_empty() || chart.ends_with('/')) && tree.exists(&format!("{chart}Chart.yaml"))
        })
    })
}
