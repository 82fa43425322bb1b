//! Takes out the annotations that markers have replaced.

use super::settings::{AnnotationSettings, Switch, filtered_by, is_about_updates, name_of};
use crate::domain::yaml;
use crate::domain::yaml::{Node, Splice};

/// The lines to remove from a file, once the values that start at `replaced` have markers. An object
/// keeps `automated` while any image needs it. Nothing goes that is not a line of its own.
pub fn removals(text: &str, replaced: &[usize]) -> Vec<Splice> {
    let Ok(parsed) = yaml::parse_file("", text) else { return Vec::new() };
    let is_replaced =
        |node: &Node| parsed.slot(node).is_some_and(|scalar| replaced.contains(&scalar.offset()));
    let mut keys = Vec::new();
    let expected: Vec<_> =
        parsed.documents.iter().map(|root| cleared(root, &is_replaced, &mut keys)).collect();
    yaml::without_lines(text, &keys, &expected).unwrap_or_default()
}

/// The object without them. Their keys are added to `keys`.
fn cleared<'a>(
    object: &'a Node,
    is_replaced: &impl Fn(&Node) -> bool,
    keys: &mut Vec<&'a Node>,
) -> Node {
    if let Some(list) = object
        .get("items")
        .filter(|_| object.text_at("kind").is_some_and(|kind| kind.ends_with("List")))
    {
        let items: Vec<_> = list
            .items()
            .into_iter()
            .flatten()
            .map(|item| cleared(item, is_replaced, keys))
            .collect();
        return object.with_at(&["items"], list.list(items));
    }
    let settings = AnnotationSettings::of(object);
    let (done, others): (Vec<_>, Vec<_>) = settings
        .images()
        .into_iter()
        .partition(|image| image.as_ref().is_ok_and(|fields| is_replaced(fields.tagged())));
    let Some(metadata) =
        object.get("metadata").filter(|_| settings.switch() == Switch::On && !done.is_empty())
    else {
        return object.clone();
    };
    let is_spent = |key: &str| match others.is_empty() {
        true => is_about_updates(key),
        false => {
            filtered_by(key).is_some_and(|name| others.iter().all(|image| name_of(image) != name))
        }
    };
    let annotations = metadata.get("annotations").map(Node::entries).unwrap_or_default();
    let (spent, kept): (Vec<_>, Vec<_>) =
        annotations.into_iter().partition(|(key, _)| key.text().is_some_and(is_spent));
    keys.extend(spent.into_iter().map(|(key, _)| key));
    if kept.is_empty() {
        keys.extend(
            metadata
                .entries()
                .into_iter()
                .map(|(key, _)| key)
                .find(|key| key.text() == Some("annotations")),
        );
        return object.with_at(&["metadata"], metadata.without("annotations"));
    }
    let kept = kept.into_iter().map(|(key, value)| (key.clone(), value.clone()));
    object.with_at(&["metadata", "annotations"], metadata.map(kept))
}
