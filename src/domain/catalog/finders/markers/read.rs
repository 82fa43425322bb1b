//! Reads the `$imagepolicy` markers of a file.

use std::collections::BTreeMap;

use super::fit::{MarkerMisfit, Neighbours};
use super::roles::Roles;
use crate::domain::catalog::finders::FoundValue;
use crate::domain::catalog::image_fields::{ChartSpelling, chart_versions};
use crate::domain::catalog::value::{OwnerObject, Role, ValueKey, ValueSpan, WriteRules};
use crate::domain::flux::Name;
use crate::domain::policy::RefPart;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::path;
use crate::domain::yaml;
use crate::domain::yaml::{Anchorage, Comment, Lines, Scalar, YamlFile, mentions};

pub const KEY: &str = "$imagepolicy";
/// What `$imagePolicy`, a common slip, shares with the key.
const STEM: &str = "$image";

#[derive(Debug)]
pub struct Marker {
    pub namespace: String,
    pub name: String,
    pub part: RefPart,
    pub location: Location,
    pub value: ValueSpan,
    pub owner: OwnerObject,
    /// Set if the value is the version of a Helm chart.
    pub chart: Option<ChartSpelling>,
    pub role: Role,
    pub misfit: Option<MarkerMisfit>,
}

impl Marker {
    /// The marker stays with its value, so it is what the value goes by.
    pub fn key(&self) -> ValueKey {
        ValueKey(format!("{} {:?}", self.policy(), self.part))
    }

    pub fn into_value(self) -> FoundValue {
        let (key, policy_name) = (self.key(), self.policy());
        let Self { location, value, part, owner, chart, role, .. } = self;
        let write = WriteRules {
            keep_image_name: false,
            chart_version: chart,
            role,
            ..WriteRules::default()
        };
        FoundValue { location, value, key, part, write, owner, policy_name }
    }

    pub fn id(&self) -> Name {
        Name { namespace: Some(self.namespace.clone()), name: self.name.clone() }
    }

    /// The policy as `NS/NAME`.
    pub fn policy(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

#[derive(Default)]
pub struct MarkedFile {
    pub markers: Vec<Marker>,
    pub warnings: Vec<Diagnostic>,
    pub is_sops: bool,
}

pub fn read(file: &str, bytes: &[u8]) -> Result<MarkedFile, Diagnostic> {
    if !mentions(bytes, STEM) || !(mentions(bytes, KEY) || mentions(bytes, "\"$imagePolicy\"")) {
        return Ok(MarkedFile::default());
    }
    if !path::is_yaml(file) {
        return super::text::read(file, bytes);
    }
    let source = match YamlFile::open(file, bytes) {
        Ok(source) => source,
        Err(error) if mentions(bytes, &format!("\"{KEY}\"")) => return Err(error),
        // Without its quotes the key is only a word, as in the comments of a Helm template.
        Err(_) => return Ok(MarkedFile::default()),
    };
    let lines = Lines::of(bytes);
    let mut marked = MarkedFile { is_sops: source.is_sops(), ..MarkedFile::default() };
    let mut documents = BTreeMap::new();
    let (comments, scalars) = yaml::comments_with(STEM, source.text, &source.parsed);
    for comment in comments {
        if is_prose(&comment) || !comment.text.to_ascii_lowercase().contains(KEY) {
            continue;
        }
        let here = Location::new(file, lines.at(comment.offset));
        match (setter(&comment.text), placed(comment.anchorage)) {
            (Ok((namespace, name, part)), Ok(scalar)) => {
                let location = Location::new(file, lines.at(scalar.offset()));
                let document = source.parsed.documents.get(scalar.document);
                let (owner, charts, roles) =
                    documents.entry(scalar.document).or_insert_with(|| {
                        document
                            .map(|root| {
                                (OwnerObject::of(root), chart_versions(root), Roles::of(root))
                            })
                            .unwrap_or_default()
                    });
                let owner = owner.clone();
                let chart = charts
                    .iter()
                    .find(|(node, _)| {
                        part == RefPart::Tag && source.parsed.slot(node) == Some(&scalar)
                    })
                    .map(|(_, chart)| *chart);
                let role = roles.at(location.line, &scalar.value);
                marked.markers.push(Marker {
                    namespace,
                    name,
                    part,
                    location,
                    value: ValueSpan::Yaml(scalar),
                    owner,
                    chart,
                    role,
                    misfit: None,
                });
            }
            (Err(problem), _) => marked.warnings.push(problem.at(Code::MalformedMarker, &here)),
            (_, Err(problem)) => marked.warnings.push(problem.at(Code::MisplacedMarker, &here)),
        }
    }
    let mark = |marker: &Marker| {
        (marker.value.offset(), (format!("{}:{}", marker.namespace, marker.name), marker.part))
    };
    let (neighbours, marks) = (Neighbours::new(scalars), marked.markers.iter().map(mark).collect());
    marked.markers.iter_mut().for_each(|marker| {
        marker.misfit = marker.value.as_yaml().and_then(|scalar| neighbours.misfit(scalar, &marks))
    });
    Ok(marked)
}

fn content(comment: &str) -> &str {
    comment.trim_start_matches('#').trim()
}

/// A commented-out line, or a sentence about markers: nobody meant it to do anything.
fn is_prose(comment: &Comment) -> bool {
    comment.own_line && !content(&comment.text).starts_with('{')
}

pub(super) fn setter(comment: &str) -> Result<(String, String, RefPart), Problem> {
    let malformed = |cause: String| {
        Problem::new(
            format!("this marker does nothing: {cause}"),
            r#"write it as `# {"$imagepolicy": "NAMESPACE:NAME"}`, with `:tag`, `:name` or `:digest` after NAME if needed"#,
        )
    };
    let object = serde_json::from_str::<BTreeMap<String, String>>(content(comment));
    let value = object.ok().and_then(|mut object| object.remove(KEY)).ok_or_else(|| {
        malformed(format!("the comment must be one JSON object of strings with the key `{KEY}`"))
    })?;
    let (namespace, name, part) = match value.split(':').collect::<Vec<_>>()[..] {
        [namespace, name] => (namespace, name, RefPart::Whole),
        [namespace, name, "name"] => (namespace, name, RefPart::Name),
        [namespace, name, "tag"] => (namespace, name, RefPart::Tag),
        [namespace, name, "digest"] => (namespace, name, RefPart::Digest),
        [_, _, suffix] => {
            return Err(malformed(format!("`{value}` has the unknown suffix `{suffix}`")));
        }
        _ => ("", "", RefPart::Whole),
    };
    if value.contains("${") {
        return Err(Problem::new(
            format!("this marker does nothing: Flux never expands the variable in `{value}`"),
            "write the policy's namespace and name as the cluster has them",
        ));
    }
    if namespace.is_empty() || name.is_empty() {
        return Err(malformed(format!("`{value}` is not NAMESPACE:NAME")));
    }
    Ok((namespace.to_owned(), name.to_owned(), part))
}

fn placed(anchorage: Anchorage) -> Result<Scalar, Problem> {
    let (cause, remedy) = match anchorage {
        Anchorage::On(scalar) => return Ok(scalar),
        Anchorage::Nothing => (
            "no value stands before it",
            "put it right after the value, on the same line; for an alias, mark its anchor",
        ),
        Anchorage::RepeatedKey => {
            ("it lies under a key that its map has twice", "remove one of the two keys")
        }
        Anchorage::LongBlock => (
            "it heads a block of several lines or with a marker inside, which an update would wipe out",
            "put it after the value inside the block",
        ),
        Anchorage::InsideText => (
            "it is part of a string, not a comment",
            "put a space before the `#`; in a block, markers work only if it is `|` and holds YAML",
        ),
    };
    Err(Problem::new(format!("this marker does nothing: {cause}"), remedy))
}
