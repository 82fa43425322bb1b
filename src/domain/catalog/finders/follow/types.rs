//! What a file format implements, what it is given, and the references that it finds.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::interpolation::{Binding, expand};
use super::is_downloaded;
use super::pieces::SpeltImage;
use crate::domain::catalog::parsed_files::{ParsedFile, ParsedFiles};
use crate::domain::catalog::value::{PlacedValue, WriteRules};
use crate::domain::flux::{Layout, Objects};
use crate::domain::policy::RefPart;
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location};
use crate::domain::types::image::Image;
use crate::domain::types::tree::Tree;
use crate::domain::yaml::{Node, mentions, text_of};

/// Finds the images or charts that files of one format name.
pub trait FormatFinder: Sync {
    /// Whether it needs a file of this name.
    fn reads(&self, file: &str) -> bool;

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference>;

    /// For a format other than YAML: every value that a marker or an edit can reach, in file order.
    fn values(&self, _file: &str, _text: &str) -> Result<Vec<PlacedValue>, Diagnostic> {
        Ok(Vec::new())
    }

    /// Otherwise a comment after a value would become a part of it.
    fn has_trailing_comments(&self) -> bool {
        false
    }

    fn is_of_charts(&self) -> bool {
        false
    }
}

pub struct FormatContext<'a> {
    pub tree: &'a Tree,
    pub files: &'a ParsedFiles<'a>,
    pub objects: &'a Objects,
    pub budget: &'a Budget,
    pub warnings: RefCell<Vec<Diagnostic>>,
    pub layout: OnceCell<Layout>,
    pub may_alter_objects: OnceCell<bool>,
}

impl<'a> FormatContext<'a> {
    /// Whether a build could make of any object more than its own file says.
    pub fn may_alter_objects(&self) -> bool {
        const WORDS: [&str; 5] =
            ["patches", "replacements", "transformers", "postBuild", "ResourceSet"];
        let mut files = self.tree.yaml().filter_map(|(_, bytes)| bytes.ok());
        let has_word = |bytes| WORDS.iter().any(|word| mentions(bytes, word));
        *self.may_alter_objects.get_or_init(|| files.any(has_word))
    }

    /// The releases, charts and their sources, as each cluster applies them.
    pub fn layout(&self) -> &Layout {
        self.layout
            .get_or_init(|| self.objects.layout_with(self.tree, &super::charts::KINDS, self.budget))
    }

    /// The YAML files that pass a test of their name and bytes, and parse.
    pub fn yaml_files(
        &self,
        fits: impl Fn(&str, &[u8]) -> bool,
    ) -> Vec<(&'a str, Rc<ParsedFile<'a>>)> {
        let files =
            self.tree.yaml().filter(|(file, bytes)| bytes.is_ok_and(|bytes| fits(file, bytes)));
        files.filter_map(|(file, _)| Some((file, self.files.open(file).ok()?))).collect()
    }

    /// The references in each file of a format other than YAML.
    pub fn in_texts(
        &self,
        format: &dyn FormatFinder,
        read: impl Fn(&str, &str) -> Result<Vec<Reference>, Diagnostic>,
    ) -> Vec<Reference> {
        let files =
            self.tree.updatable().filter(|(file, _)| format.reads(file) && !is_downloaded(file));
        files.flat_map(|(file, _)| self.in_text(file, &read).unwrap_or_default()).collect()
    }

    /// What `read` makes of a file's text. `None` comes with a warning.
    pub fn in_text<T>(
        &self,
        file: &str,
        read: impl Fn(&str, &str) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let bytes = self
            .tree
            .bytes(file)?
            .map_err(|problem| problem.clone().in_file(Code::SkippedFile, file));
        let outcome = bytes.and_then(|bytes| read(file, text_of(file, bytes)?));
        outcome.map_err(|error| self.warn(Diagnostic { code: Code::SkippedFile, ..error })).ok()
    }

    /// The image that a YAML scalar names, with the variables that `lookup` knows.
    pub fn image_at(&self, node: &Node, lookup: &dyn Fn(&str) -> Binding) -> Option<Reference> {
        let written = node.text().filter(|text| !text.is_empty() && !node.is_null())?;
        Some(match self.files.value(node) {
            Ok(value) => SpeltImage::new(&value, &expand(value.clone(), lookup)).reference(),
            Err(why) => Reference::unplaced(node.place(), written.to_owned(), Err(why.to_owned())),
        })
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.warnings.borrow_mut().push(warning);
    }
}

/// One use of an image or chart. Several may have their tag in one value, such as a variable.
pub struct Reference {
    /// Of the value that holds the tag.
    pub location: Location,
    /// Where that value starts, if it is known.
    pub offset: Option<usize>,
    /// The name and the tag.
    pub shown: String,
    /// Or why it stays.
    pub followable: Result<Followable, String>,
    /// The file and offset of each other value that it is made of.
    pub(super) other_values: Vec<(String, usize)>,
    /// It was read alone, and gives way to a reading of the same value with its overlays.
    pub(super) is_provisional: bool,
}

impl Reference {
    pub(super) fn new(
        value: &PlacedValue,
        shown: String,
        followable: Result<Followable, String>,
    ) -> Self {
        let (location, offset) = (value.location.clone(), Some(value.span.offset()));
        Self {
            location,
            offset,
            shown,
            followable,
            other_values: Vec::new(),
            is_provisional: false,
        }
    }

    /// One whose tag is at `node`, if that has a place in a file.
    pub(super) fn at(
        files: &ParsedFiles<'_>,
        node: &Node,
        shown: String,
        followable: Result<Followable, String>,
    ) -> Self {
        let own = followable
            .as_ref()
            .ok()
            .and_then(|own| own.values.first())
            .map(|own| own.value.clone());
        match own.map_or_else(|| files.value(node), Ok) {
            Ok(value) => Self::new(&value, shown, followable),
            Err(_) => Self::unplaced(node.place(), shown, followable),
        }
    }

    pub(super) fn unplaced(
        location: Location,
        shown: String,
        followable: Result<Followable, String>,
    ) -> Self {
        Self {
            location,
            offset: None,
            shown,
            followable,
            other_values: Vec::new(),
            is_provisional: false,
        }
    }

    /// The same, but it stays if there is a reason.
    pub(super) fn unless(self, reason: Option<&str>) -> Self {
        Self { followable: reason.map_or(self.followable, |reason| Err(reason.to_owned())), ..self }
    }

    pub(super) fn provisional(self) -> Self {
        Self { is_provisional: true, ..self }
    }
}

pub struct Followable {
    pub image_as_written: String,
    pub image: Image,
    /// As the registry has it. `None` if only `latest` is implied.
    pub tag: Option<String>,
    /// The start and the end of the tag that other values give, and that every later tag must have.
    pub(super) fixed: [String; 2],
    /// The value with the tag, and then the one with the digest if it has its own.
    pub(super) values: Vec<ReferenceValue>,
}

impl Followable {
    pub fn is_chart(&self) -> bool {
        self.values.iter().any(|own| own.write.chart_version.is_some())
    }
}

pub struct ReferenceValue {
    pub value: PlacedValue,
    pub part: RefPart,
    pub write: WriteRules,
}

impl ReferenceValue {
    pub fn new(value: PlacedValue, part: RefPart) -> Self {
        Self { value, part, write: WriteRules::default() }
    }
}
