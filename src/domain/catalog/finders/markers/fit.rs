//! Whether a marker can do what it is meant to: its value must have the shape that it writes, and
//! nothing beside it may decide in its place.

use std::collections::HashMap;

use crate::domain::policy::{KeyMeaning, Parts, RefPart, has_host, role_of_key};
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::image::is_digest;
use crate::domain::types::reason::HoldReason;
use crate::domain::yaml::Scalar;

/// Why a marked value stays.
#[derive(Debug)]
pub struct MarkerMisfit {
    pub code: Code,
    pub reason: HoldReason,
    pub problem: Problem,
    /// It does no harm as long as the marker writes the name that the value has.
    pub is_for_new_name: bool,
}

/// By its offset, the `NAMESPACE:NAME` and the field of each marked value.
pub type Marks = HashMap<usize, (String, RefPart)>;

/// A map, and the stem that tells one of its images from the others.
type ImageKeys = (usize, String);

/// The values of a file whose keys name a part of an image.
#[derive(Default)]
pub struct Neighbours {
    members: HashMap<ImageKeys, Vec<(KeyMeaning, Scalar)>>,
    /// By a value's offset.
    groups: HashMap<usize, Vec<ImageKeys>>,
}

impl MarkerMisfit {
    pub(super) fn new(reason: HoldReason, cause: String, remedy: String) -> Self {
        let problem = Problem::new(cause, remedy);
        Self { code: Code::MisfitMarker, reason, problem, is_for_new_name: false }
    }
}

impl Neighbours {
    pub fn new(keyed: Vec<Scalar>) -> Self {
        let mut all = Self::default();
        for scalar in keyed {
            let Some((stem, meaning)) = role_of_key(&scalar.key) else { continue };
            let group = (scalar.parent, stem);
            all.groups.entry(scalar.offset()).or_default().push(group.clone());
            if !["", "~", "null"].contains(&&*scalar.value) {
                all.members.entry(group).or_default().push((meaning, scalar));
            }
        }
        all
    }

    /// Those of the same image. Keys without a stem go with any image that has no rival among them.
    fn of(&self, scalar: &Scalar) -> Vec<&(KeyMeaning, Scalar)> {
        let mut found = Vec::new();
        for (map, stem) in self.groups.get(&scalar.offset()).into_iter().flatten() {
            let with =
                |stem: &str| self.members.get(&(*map, stem.to_owned())).into_iter().flatten();
            let is_taken = with("").any(|(meaning, _)| {
                matches!(meaning, KeyMeaning::Name | KeyMeaning::Repository | KeyMeaning::Tag)
            });
            found.extend(with(stem).chain(with("").filter(|_| !stem.is_empty() && !is_taken)));
        }
        found.retain(|(_, other)| other.offset() != scalar.offset());
        found
    }

    /// Of a value that is among `marks`.
    pub fn misfit(&self, scalar: &Scalar, marks: &Marks) -> Option<MarkerMisfit> {
        let (setter, part) = marks.get(&scalar.offset())?;
        let parts = Parts::of(*part, &scalar.value);
        let beside = if is_bare(&parts) { self.of(scalar) } else { Vec::new() };
        let moves = |other: &Scalar| {
            let mark =
                marks.get(&other.offset()).filter(|(other_setter, _)| other_setter == setter);
            mark.is_some_and(|(_, part)| self.wrong_shape(other, *part, setter).is_none())
        };
        let stuck =
            beside.iter().filter(|(_, other)| !moves(other)).find_map(|(meaning, other)| {
                let is_marked = marks.contains_key(&other.offset());
                let misfit = match meaning {
                    _ if pins(*meaning, other) && parts.digest.is_none() => {
                        stuck_digest(other, setter)
                    }
                    KeyMeaning::Tag if is_marked && parts.tag.is_none() => stuck_tag(other, setter),
                    _ => return None,
                };
                Some(MarkerMisfit { is_for_new_name: *part == RefPart::Name, ..misfit })
            });
        let registry = beside.iter().find(|(meaning, _)| *meaning == KeyMeaning::Registry);
        let registry = registry.filter(|_| parts.name.is_some_and(|name| !has_host(name)));
        let twice = registry.map(|(_, registry)| {
            let cause = format!(
                "this marker writes the image with its registry, which `{}` gives already, so the value stays",
                registry.key
            );
            let remedy = format!("mark only the tag, with `{setter}:tag`");
            MarkerMisfit { is_for_new_name: true, ..MarkerMisfit::new(HoldReason::MisfitMarker, cause, remedy) }
        });
        self.wrong_shape(scalar, *part, setter).or(stuck).or(twice)
    }

    fn wrong_shape(&self, scalar: &Scalar, part: RefPart, setter: &str) -> Option<MarkerMisfit> {
        let parts = Parts::of(part, &scalar.value);
        let key = role_of_key(&scalar.key).map(|(_, meaning)| meaning).filter(|_| is_bare(&parts));
        let has_tag_beside =
            || self.of(scalar).iter().any(|(meaning, _)| *meaning == KeyMeaning::Tag);
        let is_name = part == RefPart::Whole && parts.tag.or(parts.digest).is_none();
        let holds = match is_name && is_bare(&parts) && has_tag_beside() {
            true => Shape::Name,
            false => shape(&scalar.value, key),
        };
        let remedy = holds.remedy(part, setter)?;
        let (wanted, found) = (written(part), holds.noun());
        let cause = format!("this marker writes {wanted}, but the value is {found}, so it stays");
        let misfit = MarkerMisfit::new(HoldReason::MisfitMarker, cause, remedy);
        Some(match (part, key) {
            (RefPart::Whole, Some(KeyMeaning::Tag)) => MarkerMisfit {
                code: Code::ImageOnTagKey,
                reason: HoldReason::ImageOnTagKey,
                ..misfit
            },
            _ => misfit,
        })
    }
}

/// Whether its key in the map speaks for it, and not one in the text.
fn is_bare(parts: &Parts<'_>) -> bool {
    parts.prefix.is_empty() || parts.prefix.starts_with('$')
}

/// Whether a value holds a digest, or a variable for one.
fn pins(meaning: KeyMeaning, scalar: &Scalar) -> bool {
    let is_variable =
        scalar.value.contains(['$', '{']) && scalar.key.to_lowercase().contains("digest");
    match meaning {
        KeyMeaning::Digest => {
            is_hash(&scalar.value) || scalar.value.contains("sha256:") || is_variable
        }
        _ => scalar.value.contains("@sha256"),
    }
}

fn stuck_digest(digest: &Scalar, setter: &str) -> MarkerMisfit {
    let cause = format!(
        "this value stays: no marker of its policy moves the digest in `{}`, which would keep the old image running",
        digest.key
    );
    let remedy = format!(
        "give the digest a value of its own with the marker `{setter}:digest`, or remove it"
    );
    MarkerMisfit::new(HoldReason::DigestWouldStay, cause, remedy)
}

fn stuck_tag(tag: &Scalar, setter: &str) -> MarkerMisfit {
    let cause =
        format!("this value stays, because the tag in `{}` would not move with it", tag.key);
    let remedy = format!("give the tag a value of its own with the marker `{setter}:tag`");
    MarkerMisfit::new(HoldReason::TagWouldStay, cause, remedy)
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

/// Whether a `:` in a name comes before anything but a port, as in `docker-daemon:web`.
fn has_prefix(name: &str) -> bool {
    let after = name.rsplit(']').next().unwrap_or(name).split_once(':');
    after.is_some_and(|(_, after)| {
        after.split('/').next().is_none_or(|rest| rest.parse::<u16>().is_err())
    })
}

/// `key` is the part that the value's key names.
fn shape(value: &str, key: Option<KeyMeaning>) -> Shape {
    let parts = Parts::of(RefPart::Whole, value);
    let name = parts.name.unwrap_or_default();
    let is_odd = |text: &str| text.contains(['$', '{', '}', ',', '=', ' ', '\t', '\n', '"', '\'']);
    let is_version = name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    match (parts.tag, key) {
        _ if [parts.name, parts.tag, parts.digest].into_iter().flatten().any(is_odd) => {
            Shape::Other
        }
        _ if has_prefix(name) || (name.is_empty() && parts.digest.is_some()) || is_hash(name) => {
            Shape::Other
        }
        (Some(_), _) if ["sha256", "sha512"].contains(&name) => Shape::Digest,
        (Some(_), _) => Shape::Whole,
        _ if name.contains('/') && parts.digest.is_some() => Shape::Whole,
        _ if parts.prefix.contains("oci://") => Shape::Name,
        _ if name.contains('/') => {
            if key == Some(KeyMeaning::Repository) {
                Shape::Name
            } else {
                Shape::Path
            }
        }
        _ if is_version || name == "latest" || key == Some(KeyMeaning::Tag) => Shape::Tag,
        (_, Some(KeyMeaning::Digest)) => Shape::Digest,
        (_, Some(KeyMeaning::Repository)) => Shape::Name,
        (_, Some(KeyMeaning::Name)) => Shape::Path,
        _ => Shape::Word,
    }
}

fn written(part: RefPart) -> &'static str {
    match part {
        RefPart::Whole => "a whole image reference",
        RefPart::Name => "an image's name",
        RefPart::Tag => "a tag",
        RefPart::Digest => "a digest",
    }
}

impl Shape {
    fn noun(self) -> &'static str {
        match self {
            Self::Whole | Self::Path => written(RefPart::Whole),
            Self::Name => written(RefPart::Name),
            Self::Tag => written(RefPart::Tag),
            Self::Digest => written(RefPart::Digest),
            Self::Word | Self::Other => "something else",
        }
    }

    /// `None` if the marker fits.
    fn remedy(self, part: RefPart, setter: &str) -> Option<String> {
        let suffix = match (self, part) {
            (Self::Word, _)
            | (Self::Whole | Self::Path, RefPart::Whole)
            | (Self::Name | Self::Path, RefPart::Name)
            | (Self::Tag, RefPart::Tag)
            | (Self::Digest, RefPart::Digest) => return None,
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
