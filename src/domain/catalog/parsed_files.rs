//! A tree's YAML files, each parsed once, and the place of any node that came from one of them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;

use super::value::{OwnerObject, PlacedValue, ValueKey, ValueSpan};
use crate::domain::flux::unpacked;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::Tree;
use crate::domain::yaml::{MAX_NESTED_BLOCKS, Node, Parsed, Scalar, YamlFile};

pub struct ParsedFiles<'t> {
    pub tree: &'t Tree,
    files: RefCell<BTreeMap<String, Result<Rc<ParsedFile<'t>>, Diagnostic>>>,
}

pub struct ParsedFile<'t> {
    pub source: YamlFile<'t>,
    /// By line, and by the offset in the file or in the block that holds it.
    values: OnceCell<BTreeMap<(usize, usize), KeyedScalar>>,
}

#[derive(Clone)]
pub struct KeyedScalar {
    pub key: ValueKey,
    pub scalar: Scalar,
    owner: Rc<OwnerObject>,
}

impl<'t> ParsedFiles<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        Self { tree, files: RefCell::default() }
    }

    /// A link stands for the file that it leads to.
    pub fn open(&self, file: &str) -> Result<Rc<ParsedFile<'t>>, Diagnostic> {
        let file = self.tree.file(file).unwrap_or(file);
        if let Some(known) = self.files.borrow().get(file) {
            return known.clone();
        }
        let missing = Problem::new("there is no such YAML file", "correct the path that names it");
        let bytes =
            self.tree.bytes(file).map_or(Err(missing), |bytes| bytes.map_err(Problem::clone));
        let source = bytes.map_err(|problem| problem.in_file(Code::UnreadableFile, file));
        let source = source.and_then(|bytes| YamlFile::open(file, bytes));
        let parsed = source.map(|source| Rc::new(ParsedFile { source, values: OnceCell::new() }));
        self.files.borrow_mut().insert(file.to_owned(), parsed.clone());
        parsed
    }

    /// The first document of a file, unless it is empty.
    pub fn root(&self, file: &str) -> Result<Option<Node>, Diagnostic> {
        Ok(self.open(file)?.objects().into_iter().find(|root| !root.is_null()).cloned())
    }

    /// Where a scalar is written, or why it cannot be edited there.
    pub fn value(&self, node: &Node) -> Result<PlacedValue, &'static str> {
        let is_same =
            |value: &PlacedValue| Some(value.span.text()) == node.text().map(str::trim_ascii);
        let found = self.values(node, node.start()..=node.start())?.pop().filter(is_same);
        found.ok_or("it is computed, lies in a string, or has a key that is given twice")
    }

    /// The values on the line of a node. One that a variable was put into has kept only its line.
    pub fn on_line_of(&self, node: &Node) -> Vec<PlacedValue> {
        self.values(node, 0..=usize::MAX).unwrap_or_default()
    }

    fn values(
        &self,
        node: &Node,
        starts: std::ops::RangeInclusive<usize>,
    ) -> Result<Vec<PlacedValue>, &'static str> {
        let file = self.open(node.file()).map_err(|_| "its file cannot be read")?;
        if file.source.is_sops() {
            return Err("SOPS encrypted the file");
        }
        let all = file.values.get_or_init(|| {
            let mut all = BTreeMap::new();
            each_scalar(&file.source, &mut |node, value| {
                all.entry((node.line, node.start())).or_insert(value);
            });
            all
        });
        let found = all.range((node.line, *starts.start())..=(node.line, *starts.end()));
        Ok(found.map(|(_, value)| value.clone().at(node.place())).collect())
    }

    /// The errors of the files that were asked for, are loaded and do not parse.
    pub fn syntax_errors(&self) -> Vec<Diagnostic> {
        let files = self.files.borrow();
        let errors = files.values().filter_map(|file| file.as_ref().err());
        errors.filter(|error| error.code == Code::InvalidYaml).cloned().collect()
    }
}

impl ParsedFile<'_> {
    /// Its documents, with the items of each `kind: List` in its place.
    pub fn objects(&self) -> Vec<&Node> {
        self.source.parsed.documents.iter().flat_map(|root| unpacked(root)).collect()
    }
}

impl KeyedScalar {
    fn at(self, location: Location) -> PlacedValue {
        let owner = Rc::unwrap_or_clone(self.owner);
        PlacedValue { location, span: ValueSpan::Yaml(self.scalar), key: self.key, owner }
    }
}

/// Every scalar value of a file, with those inside literal blocks. Its key is its object and path,
/// in which an item of a list goes by its name if it has one. A document without a name, such as a
/// Compose file, goes by its file.
pub fn each_scalar(source: &YamlFile<'_>, visit: &mut dyn FnMut(&Node, KeyedScalar)) {
    for object in source.parsed.documents.iter().flat_map(|root| unpacked(root)) {
        let owner = Rc::new(OwnerObject::of(object));
        let name = if owner.name.is_empty() { object.file() } else { &owner.name };
        let path = format!("{} {}/{name} ", owner.kind, owner.namespace);
        ScalarWalk { text: source.text, owner, path, visit }.walk(object, &source.parsed, 0);
    }
}

struct ScalarWalk<'a> {
    text: &'a str,
    owner: Rc<OwnerObject>,
    path: String,
    visit: &'a mut dyn FnMut(&Node, KeyedScalar),
}

impl ScalarWalk<'_> {
    fn walk(&mut self, node: &Node, parsed: &Parsed, nesting: usize) {
        let length = self.path.len();
        for (index, item) in node.items().into_iter().flatten().enumerate() {
            let _ = match item_name(item) {
                Some(name) => write!(self.path, "[{name}]"),
                None => write!(self.path, "[{index}]"),
            };
            self.walk(item, parsed, nesting);
            self.path.truncate(length);
        }
        for (key, value) in node.entries() {
            self.path.extend([".", key.text().unwrap_or_default()]);
            self.walk(value, parsed, nesting);
            self.path.truncate(length);
        }
        let Some(scalar) = parsed.slot(node) else { return };
        match parsed.block(self.text, node).filter(|_| nesting < MAX_NESTED_BLOCKS) {
            Some(inner) => {
                inner.documents.iter().for_each(|root| self.walk(root, &inner, nesting + 1))
            }
            None => {
                let (key, owner) = (ValueKey(self.path.clone()), Rc::clone(&self.owner));
                (self.visit)(node, KeyedScalar { key, scalar: scalar.clone(), owner });
            }
        }
    }
}

/// Without a version, which an edit would change. An item that is an image goes by that.
fn item_name(item: &Node) -> Option<&str> {
    let name = item.text_at("name").or(item.text().filter(|text| text.contains(':')))?;
    let name = name.split('@').next().unwrap_or_default();
    Some(name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name))
}
