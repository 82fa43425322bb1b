//! Which entry of an ImageUpdater serves an Application, and with which settings.

use std::cmp::Reverse;

use super::annotations::as_reference;
use crate::domain::flux::{Fields, Name, Patterns, Selector};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml::Node;
use crate::go::path_match::to_regex;
use crate::go::regexp::Pattern;

const WILDCARDS: [char; 4] = ['*', '?', '[', ']'];
/// The settings that an entry takes from `spec`, and an image from its entry.
const INHERITED: [&str; 3] = ["commonUpdateSettings", "imagesVerification", "writeBackConfig"];

pub struct Updater {
    /// Of its Applications.
    pub namespace: Option<String>,
    /// The most specific comes first.
    pub references: Vec<ApplicationRef>,
}

pub struct ApplicationRef {
    /// With what it inherits.
    pub node: Node,
    pattern: Pattern,
    selector: Selector,
}

/// A map with the settings that it does not set itself taken from another.
pub fn inheriting(own: &Node, from: &Node) -> Node {
    INHERITED.iter().fold(own.clone(), |all, key| match (from.get(key), own.get(key)) {
        (Some(lower), Some(upper)) => all.with(&own.string(*key), lower.overlaid(upper)),
        (Some(lower), None) => all.with(&own.string(*key), lower.clone()),
        (None, _) => all,
    })
}

impl Updater {
    pub fn read(object: &Node, patterns: &Patterns) -> Result<Self, Diagnostic> {
        let spec = object.get("spec").unwrap_or(object);
        let read = |entry: &Node| {
            let invalid = |cause: String| {
                Problem::new(cause, "write a name, or a pattern such as `web-*`")
                    .at(Code::InvalidAnnotation, &entry.place())
            };
            let name = entry
                .text_at("namePattern")
                .ok_or_else(|| invalid("this entry has no `namePattern`".to_owned()))?;
            let pattern = patterns.compile(&to_regex(name, false), || entry.place());
            let pattern =
                pattern.map_err(|_| invalid(format!("the `namePattern` `{name}` is invalid")))?;
            let selector = Selector::read(&Fields::root(entry, "", patterns).get("labelSelectors"));
            let selector = selector
                .map_err(|error| error.problem.at(Code::InvalidAnnotation, &error.location))?;
            Ok(ApplicationRef { node: inheriting(entry, spec), pattern, selector })
        };
        let mut references =
            spec.items_at("applicationRefs").map(read).collect::<Result<Vec<_>, Diagnostic>>()?;
        references.sort_by_key(|reference| Reverse(reference.specificity()));
        let namespace = spec.text_at("namespace").or(object.text_at("metadata.namespace"));
        Ok(Self { namespace: namespace.map(str::to_owned), references })
    }

    pub fn fits(&self, entry: &ApplicationRef, application: &Node) -> bool {
        let (id, labels) =
            (Name::at(application, "metadata"), application.texts_at("metadata.labels"));
        id.is_in(self.namespace.as_deref())
            && entry.pattern.is_match(&id.name)
            && entry
                .selector
                .matches(&labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    /// The position of the entry that serves an Application, and its settings.
    pub fn settings_of(&self, application: &Node) -> Option<(usize, Node)> {
        let mut fitting =
            self.references.iter().enumerate().filter(|(_, own)| self.fits(own, application));
        fitting.find_map(|(at, own)| {
            Some((
                at,
                if own.uses_annotations() { as_reference(application)? } else { own.node.clone() },
            ))
        })
    }
}

impl ApplicationRef {
    pub fn uses_annotations(&self) -> bool {
        self.node.is_true("useAnnotations")
    }

    pub fn name_pattern(&self) -> &str {
        self.node.text_at("namePattern").unwrap_or_default()
    }

    pub fn is_exact(&self) -> bool {
        !self.name_pattern().contains(WILDCARDS)
    }

    fn specificity(&self) -> usize {
        let literals = self.name_pattern().chars().filter(|c| !WILDCARDS.contains(c)).count();
        let selects = self
            .node
            .get("labelSelectors")
            .map_or(0, |_| 10_000 + 100 * self.selector.keys().count());
        usize::from(self.is_exact()) * 1_000_000 + literals + selects
    }
}
