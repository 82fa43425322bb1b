//! Finds a key that is not known. A slip and a new feature alike leave the cluster with something
//! else than what is read here.

use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml::Node;
use crate::go::spelling::nearest;

/// The keys whose maps, or lists of maps, are checked too, and the keys that those may have.
const INNER: [(&str, &str); 12] = [
    ("patches patchesJson6902", "path patch target options"),
    ("target select reject", "group version kind name namespace labelSelector annotationSelector"),
    ("replacements", "source sourceValue targets path"),
    ("source", "group version kind name namespace fieldPath options"),
    ("targets", "select reject fieldPaths options"),
    ("options", "delimiter index create encoding allowNameChange allowKindChange"),
    ("postBuild", "substitute substituteFrom substituteStrategy"),
    ("substituteFrom", "kind name optional"),
    ("commonMetadata", "labels annotations"),
    ("sourceRef", "apiVersion kind name namespace"),
    ("ref", "branch tag semver name commit"),
    ("include", "repository fromPath toPath"),
];

fn has(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// The warning for the first such key in a map. `known` are its own keys.
pub fn unknown_key(map: &Node, known: &str) -> Option<Diagnostic> {
    map.entries().into_iter().find_map(|(key, value)| {
        let name = key.text().unwrap_or_default();
        if has(known, name) {
            let (_, inner) = INNER.iter().find(|(keys, _)| has(keys, name))?;
            let mut maps = value.items().into_iter().flatten().chain([value]);
            return maps.find_map(|map| unknown_key(map, inner));
        }
        let remedy = match nearest(name, known.split_whitespace()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "remove it, or keep the image objects out of its reach".to_owned(),
        };
        let cause =
            format!("the key `{name}` is not known, so the values that it could change stay");
        Some(Problem::new(cause, remedy).at(Code::UnsupportedTransformer, &key.place()))
    })
}
