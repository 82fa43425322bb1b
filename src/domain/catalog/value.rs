//! A value that a finder points at: where it stands, what it goes by, and how it is written.

use super::image_fields::ChartSpelling;
use crate::domain::flux::unpacked;
use crate::domain::yaml;
use crate::domain::yaml::{Node, Parsed, Scalar, ScalarEdit};

/// Where a value stands in its file. Each format has its own edit and verification.
#[derive(Clone, Debug)]
pub enum ValueSpan {
    Yaml(Scalar),
}

impl ValueSpan {
    /// The value, without quotes.
    pub fn text(&self) -> &str {
        match self {
            Self::Yaml(scalar) => &scalar.value,
        }
    }

    /// Where the value starts, in bytes.
    pub fn offset(&self) -> usize {
        match self {
            Self::Yaml(scalar) => scalar.offset(),
        }
    }

    /// A number that the values of one document share.
    pub fn document(&self) -> usize {
        match self {
            Self::Yaml(scalar) => scalar.document,
        }
    }

    /// A number that the values of one map or list share.
    pub fn parent(&self) -> usize {
        match self {
            Self::Yaml(scalar) => scalar.parent,
        }
    }

    pub fn as_yaml(&self) -> Option<&Scalar> {
        match self {
            Self::Yaml(scalar) => Some(scalar),
        }
    }

    /// A file's text with new values in it, or why that edit could not be verified.
    pub fn edit<'a>(
        text: &str,
        changes: impl Iterator<Item = (&'a Self, &'a str)>,
    ) -> Result<String, String> {
        let edit = |(span, value): (&'a Self, &'a str)| match span {
            Self::Yaml(slot) => ScalarEdit { slot, value },
        };
        yaml::edit(text, &Vec::from_iter(changes.map(edit)))
    }
}

/// What a value goes by in any version of its file. Several values may share a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueKey(pub(super) String);

impl ValueKey {
    /// Every scalar value, by its object and path. An item of a list goes by its `name` if it has one.
    pub(super) fn by_path(parsed: &Parsed) -> Vec<(Self, &Node)> {
        fn walk<'a>(path: String, node: &'a Node, found: &mut Vec<(ValueKey, &'a Node)>) {
            for (index, item) in node.items().into_iter().flatten().enumerate() {
                let name = item.text_at("name").map_or_else(|| index.to_string(), str::to_owned);
                walk(format!("{path}[{name}]"), item, found);
            }
            for (key, value) in node.entries() {
                walk(format!("{path}.{}", key.text().unwrap_or_default()), value, found);
            }
            found.extend(node.text().map(|_| (ValueKey(path), node)));
        }
        let mut found = Vec::new();
        for object in parsed.documents.iter().flat_map(|root| unpacked(root)) {
            let OwnerObject { kind, name, namespace, .. } = OwnerObject::of(object);
            walk(format!("{kind} {namespace}/{name} "), object, &mut found);
        }
        found
    }
}

/// How the planner may write a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteRules {
    /// The image's name stays as the value has it, which may be without its registry.
    pub keep_image_name: bool,
    /// Set if the value is the version of a Helm chart.
    pub chart_version: Option<ChartSpelling>,
    pub role: Role,
}

impl WriteRules {
    /// A tag as the value would have it.
    pub fn written_tag(self, tag: &str) -> String {
        match self.chart_version {
            Some(ChartSpelling::Version) => tag.replace('_', "+"),
            _ => tag.to_owned(),
        }
    }
}

/// What a value is for, by the keys above it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A label or selector. Kubernetes refuses a digest there.
    Label,
    /// An annotation or environment variable, which may or may not choose an image.
    Remark,
    #[default]
    Other,
}

/// The object that holds a value, as its file has it. Any part may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnerObject {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

impl OwnerObject {
    pub fn of(document: &Node) -> Self {
        let text = |path| document.text_at(path).unwrap_or_default().to_owned();
        Self {
            api_version: text("apiVersion"),
            kind: text("kind"),
            name: text("metadata.name"),
            namespace: text("metadata.namespace"),
        }
    }
}
