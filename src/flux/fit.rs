//! Whether a marker can do what it is meant to: its value must have the shape that it writes, and
//! nothing beside it may decide in its place.

use std::collections::{BTreeSet, HashMap};

use super::markers::Field;
use super::parts::{Part, Parts, has_host, role_of_key};
use crate::diagnostic::{Code, Problem};
use crate::registry::is_digest;
use crate::yaml::Slot;

/// Why a marked value stays.
#[derive(Debug)]
pub struct Misfit {
    pub code: Code,
    pub reason: &'static str,
    pub problem: Problem,
}

/// The values of a file whose keys name a part of an image, by their map and the image's stem.
pub struct Neighbours<'a> {
    by_stem: HashMap<(usize, String), Vec<(Part, &'a Slot)>>,
}

impl<'a> Neighbours<'a> {
    pub fn new(slots: impl Iterator<Item = &'a Slot>) -> Self {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for slot in slots.filter(|slot| !["", "~", "null"].contains(&&*slot.value)) {
            let Some((stem, part)) = role_of_key(&slot.key) else { continue };
            by_stem.entry((slot.parent, stem)).or_default().push((part, slot));
        }
        Self { by_stem }
    }

    /// Those of the same image. Keys without a stem go with any image that has no rival among them.
    fn of(&self, slot: &Slot) -> impl Iterator<Item = (Part, &'a Slot)> {
        let stem = role_of_key(&slot.key).map(|(stem, _)| stem).unwrap_or_default();
        let with =
            |stem: &str| self.by_stem.get(&(slot.parent, stem.to_owned())).into_iter().flatten();
        let is_taken =
            with("").any(|(part, _)| matches!(part, Part::Name | Part::Repository | Part::Tag));
        let bare = with("").filter(|_| !stem.is_empty() && !is_taken);
        let all: Vec<_> = with(&stem)
            .chain(bare)
            .filter(|(_, it)| it.offset() != slot.offset())
            .copied()
            .collect();
        all.into_iter()
    }

    /// `setter` is the marker's `NAMESPACE:NAME`, and `marked` has the offsets of all marked values.
    pub fn misfit(
        &self,
        slot: &Slot,
        field: Field,
        setter: &str,
        marked: &BTreeSet<usize>,
    ) -> Option<Misfit> {
        let parts = Parts::of(field, &slot.value);
        let is_bare = parts.prefix.is_empty() || parts.prefix.starts_with('$');
        let key = role_of_key(&slot.key).map(|(_, part)| part).filter(|_| is_bare);
        let beside = |wanted: Part| self.of(slot).find(|(part, _)| is_bare && *part == wanted);
        let holds = match field {
            Field::Whole
                if parts.tag.is_none() && parts.digest.is_none() && beside(Part::Tag).is_some() =>
            {
                Shape::Name
            }
            _ => shape(&slot.value, key),
        };
        if let Some(remedy) = holds.remedy(field, setter) {
            let cause = format!(
                "this marker writes {}, but the value is {}, so it stays",
                written(field),
                holds.noun()
            );
            let is_known = field == Field::Whole && key == Some(Part::Tag);
            let code = if is_known { Code::ImageOnTagKey } else { Code::MisfitMarker };
            let reason = if is_known {
                "a whole image would replace a tag"
            } else {
                "its marker does not fit it"
            };
            return Some(Misfit { code, reason, problem: Problem::new(cause, remedy) });
        }
        if let Some((_, registry)) =
            beside(Part::Registry).filter(|_| parts.name.is_some_and(|it| !has_host(it)))
        {
            let cause = format!(
                "this marker writes the image with its registry, which `{}` gives already, so the value stays",
                registry.key
            );
            let problem = Problem::new(cause, format!("mark only the tag, with `{setter}:tag`"));
            return Some(Misfit {
                code: Code::MisfitMarker,
                reason: "its marker does not fit it",
                problem,
            });
        }
        let pins = |(part, other): &(Part, &Slot)| match part {
            _ if marked.contains(&other.offset()) => false,
            Part::Digest => {
                other.key.to_ascii_lowercase().contains("digest") || is_hash(&other.value)
            }
            _ => other.value.contains("@sha256"),
        };
        let (_, pin) = self
            .of(slot)
            .find(pins)
            .filter(|_| is_bare && parts.tag.is_some() && parts.digest.is_none())?;
        let problem = Problem::new(
            format!(
                "this tag stays: the digest in `{}` has no marker, and would keep the old image running",
                pin.key
            ),
            format!(
                "give the digest a value of its own with the marker `{setter}:digest`, or remove it"
            ),
        );
        Some(Misfit {
            code: Code::MisfitMarker,
            reason: "a digest beside it has no marker",
            problem,
        })
    }
}

/// What a value is, judged alone.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Whole,
    Name,
    /// A name that may or may not be meant to get a tag.
    Path,
    Tag,
    Digest,
    /// A placeholder, which could stand for any part.
    Word,
    /// Text that holds more than an image, such as a command or a variable.
    Other,
}

fn is_hash(text: &str) -> bool {
    is_digest(text) || is_digest(&format!("sha256:{text}"))
}

/// `key` is the part that the value's key names.
fn shape(value: &str, key: Option<Part>) -> Shape {
    let parts = Parts::of(Field::Whole, value);
    let name = parts.name.unwrap_or_default();
    let is_odd = |text: &str| text.contains(['$', '{', '}', ',', '=', ' ', '\t', '\n', '"', '\'']);
    let is_version = name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    match (parts.tag, key) {
        _ if [parts.name, parts.tag, parts.digest].into_iter().flatten().any(is_odd) => {
            Shape::Other
        }
        _ if name.contains("://")
            || (name.is_empty() && parts.digest.is_some())
            || is_hash(name) =>
        {
            Shape::Other
        }
        (Some(_), _) if ["sha256", "sha512"].contains(&name) => Shape::Digest,
        (Some(_), _) => Shape::Whole,
        _ if name.contains('/') && parts.digest.is_some() => Shape::Whole,
        _ if parts.prefix.contains("oci://") => Shape::Name,
        _ if name.contains('/') => {
            if key == Some(Part::Repository) {
                Shape::Name
            } else {
                Shape::Path
            }
        }
        _ if name.is_empty() => Shape::Word,
        _ if is_version || key == Some(Part::Tag) => Shape::Tag,
        (_, Some(Part::Repository)) => Shape::Name,
        (_, Some(Part::Name)) => Shape::Path,
        _ => Shape::Word,
    }
}

fn written(field: Field) -> &'static str {
    match field {
        Field::Whole => "a whole image reference",
        Field::Name => "an image's name",
        Field::Tag => "a tag",
        Field::Digest => "a digest",
    }
}

impl Shape {
    fn noun(self) -> &'static str {
        match self {
            Self::Whole | Self::Path => written(Field::Whole),
            Self::Name => written(Field::Name),
            Self::Tag => written(Field::Tag),
            Self::Digest => written(Field::Digest),
            Self::Word | Self::Other => "something else",
        }
    }

    /// `None` if the marker fits.
    fn remedy(self, field: Field, setter: &str) -> Option<String> {
        let suffix = match (self, field) {
            (Self::Word, _)
            | (Self::Whole | Self::Path, Field::Whole)
            | (Self::Name | Self::Path, Field::Name)
            | (Self::Tag, Field::Tag)
            | (Self::Digest, Field::Digest) => return None,
            (Self::Other, _) => {
                return Some("give that part a value of its own; a variable may stand around it as `${VAR:-…}`".to_owned());
            }
            (Self::Whole | Self::Path, _) => "",
            (Self::Name, _) => ":name",
            (Self::Tag, _) => ":tag",
            (Self::Digest, _) => ":digest",
        };
        Some(format!("write the marker as `{setter}{suffix}`"))
    }
}
