//! A value that a finder points at: where it stands, what it goes by, and how it is written.

use std::ops::Range;

use super::finders;
use super::frame::{Frame, FramedValue};
use super::image_fields::ChartSpelling;
use super::missing::MissingValue;
use crate::domain::types::diagnostic::Location;
use crate::domain::yaml;
use crate::domain::yaml::{Node, Scalar, ScalarEdit};

/// Where a value stands in its file. Each format has its own edit and verification.
#[derive(Clone, Debug)]
pub enum ValueSpan {
    Yaml(Scalar),
    /// Bytes of a file that is not YAML, from this offset on.
    Text {
        value: String,
        start: usize,
    },
    /// Another of these, of which only a part may change.
    Framed(Box<FramedValue>),
    /// The YAML file, or its key, is made when the value first changes.
    Missing(Box<MissingValue>),
}

impl ValueSpan {
    /// The value, without quotes. For one that is framed, it is the whole tag.
    pub fn text(&self) -> &str {
        match self {
            Self::Yaml(scalar) => &scalar.value,
            Self::Text { value, .. } => value,
            Self::Framed(framed) => &framed.text,
            Self::Missing(missing) => &missing.text,
        }
    }

    /// The value as its file has it.
    pub fn whole(&self) -> &Self {
        if let Self::Framed(framed) = self { &framed.whole } else { self }
    }

    pub fn frame(&self) -> Option<&Frame> {
        if let Self::Framed(framed) = self { Some(&framed.frame) } else { None }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing(_))
    }

    /// What the file has if the value's text is `text`.
    pub fn stored(&self, text: &str) -> String {
        self.frame().and_then(|frame| frame.stored(text)).unwrap_or_else(|| text.to_owned())
    }

    /// The value's text if the file has `stored`. `None` if that does not fit the value's frame.
    pub fn read(&self, stored: &str) -> Option<String> {
        self.frame().map_or_else(|| Some(stored.to_owned()), |frame| frame.read(stored))
    }

    /// Where the value starts, in bytes.
    pub fn offset(&self) -> usize {
        match self {
            Self::Yaml(scalar) => scalar.offset(),
            Self::Text { start, .. } => *start,
            Self::Framed(framed) => framed.whole.offset(),
            Self::Missing(missing) => missing.offset,
        }
    }

    /// A number that the values of one document share.
    pub fn document(&self) -> usize {
        self.whole().as_yaml().map_or(0, |scalar| scalar.document)
    }

    /// A number that the values of one map or list share.
    pub fn parent(&self) -> usize {
        self.whole().as_yaml().map_or(self.offset(), |scalar| scalar.parent)
    }

    pub fn as_yaml(&self) -> Option<&Scalar> {
        if let Self::Yaml(scalar) = self { Some(scalar) } else { None }
    }

    /// A file's text with new values in it, or why that edit could not be verified.
    pub fn edit<'a>(
        (file, text): (&str, &str),
        changes: impl Iterator<Item = (&'a Self, &'a str)>,
    ) -> Result<String, String> {
        let (mut stored, mut assignments) = (Vec::new(), Vec::new());
        for (span, new) in changes {
            if let Self::Missing(missing) = span {
                assignments.extend(missing.assignments(new));
                continue;
            }
            let value = span.stored(new);
            if span.read(&value).as_deref() != Some(new) {
                return Err("it does not fit the text around the variable".to_owned());
            }
            stored.push((span.whole(), value));
        }
        // Several images may share one value.
        stored.sort_by_key(|(span, _)| span.offset());
        stored.dedup_by(|a, b| (a.0.offset(), &a.1) == (b.0.offset(), &b.1));
        let scalars =
            stored.iter().map(|(span, value)| Some(ScalarEdit { slot: span.as_yaml()?, value }));
        let edited = match scalars.collect::<Option<Vec<_>>>() {
            Some(edits) if edits.is_empty() => text.to_owned(),
            Some(edits) => yaml::edit(text, &edits)?,
            None => edit_text(file, text, &stored)?,
        };
        assignments.iter().try_fold(edited, |text, assignment| assignment.apply(&text))
    }
}

/// Reads the result as the file's own format. It must have the same values, but for those edited.
fn edit_text(file: &str, text: &str, edits: &[(&ValueSpan, String)]) -> Result<String, String> {
    let bytes = |span: &ValueSpan| span.offset()..span.offset() + span.text().len();
    let splices: Vec<(Range<usize>, _)> =
        edits.iter().map(|(span, new)| (bytes(span), new.clone())).collect();
    let edited = yaml::spliced(text, splices).ok_or("two edits overlap")?;
    let edits = std::collections::HashMap::<_, _>::from_iter(
        edits.iter().map(|(span, new)| (span.offset(), new)),
    );
    let [old, new] =
        [text, &edited].map(|text| finders::text_values(file, text).unwrap_or_default());
    let is_intended = |(old, new): (&PlacedValue, &PlacedValue)| {
        let wanted = edits.get(&old.span.offset()).map_or(old.span.text(), |new| new);
        old.key == new.key && new.span.text() == wanted
    };
    let is_sound =
        !old.is_empty() && old.len() == new.len() && old.iter().zip(&new).all(is_intended);
    if is_sound { Ok(edited) } else { Err("it would not read back as intended".to_owned()) }
}

/// What a value goes by in any version of its file. Several values may share a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueKey(pub(super) String);

/// A value of a file, with all that a target needs to know of its place.
#[derive(Clone, Debug)]
pub struct PlacedValue {
    pub location: Location,
    pub span: ValueSpan,
    pub key: ValueKey,
    pub owner: OwnerObject,
}

impl PlacedValue {
    /// The `bytes` of the text of a file that is not YAML. `name` tells them from others there.
    pub fn in_text(
        (file, text): (&str, &str),
        line: usize,
        name: &str,
        bytes: Range<usize>,
    ) -> Option<Self> {
        let span = ValueSpan::Text { start: bytes.start, value: text.get(bytes)?.to_owned() };
        let (location, key) = (Location::new(file, line), ValueKey(format!("{file} {name}")));
        Some(Self { location, span, key, owner: OwnerObject::default() })
    }

    /// Its file and offset, which no other value has.
    pub fn id(&self) -> (String, usize) {
        (self.location.file.clone(), self.span.offset())
    }
}

/// How the planner may write a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteRules {
    /// The image's name stays as the value has it, which may be without its registry.
    pub keep_image_name: bool,
    /// Set if the value is the version of a Helm chart.
    pub chart_version: Option<ChartSpelling>,
    /// A tag gets its digest beside it, unless another value holds that.
    pub adds_digest: bool,
    /// No digest may be added, since more than one image reads the value.
    pub refuses_digest: bool,
    pub role: Role,
}

impl WriteRules {
    /// Whether a digest can follow the tag in this value.
    pub fn has_room_for_digest(self) -> bool {
        self.chart_version.is_none() && !self.refuses_digest
    }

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
