//! Sets a value whose key, entry or file may not exist yet. Every byte that was there stays, but
//! for a `null` or the old value.

use serde_yaml::Value;

use super::comment_edits::{Splice, spliced};
use super::layout::FileLayout;
use super::node::Node;
use super::parse::parse;
use super::splice::{ScalarEdit, edit};
use crate::domain::types::text::without_bom;

/// One step towards a value. What it leads to is made if it is missing, except by `Index`.
#[derive(Clone, Debug, PartialEq)]
pub enum KeyStep {
    Key(String),
    Index(usize),
    /// The item of a list that has this `name`.
    Named(String),
    /// A new item at the end of a list.
    Append,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub path: Vec<KeyStep>,
    pub value: Node,
    /// Otherwise a value that is there stays.
    pub replaces: bool,
}

impl KeyStep {
    pub fn key(key: &str) -> Self {
        Self::Key(key.to_owned())
    }

    /// The node that it leads to, even if that is null, with its key in a map.
    pub fn from<'a>(&self, parent: &'a Node) -> Option<(Option<&'a Node>, &'a Node)> {
        match self {
            Self::Key(name) => {
                let mut entries = parent.entries().into_iter();
                entries
                    .find(|(key, _)| key.text() == Some(name))
                    .map(|(key, value)| (Some(key), value))
            }
            Self::Index(index) => Some((None, parent.items()?.nth(*index)?)),
            Self::Named(name) => {
                Some((None, parent.items()?.find(|item| item.text_at("name") == Some(name))?))
            }
            Self::Append => None,
        }
    }

    /// The value at the end of a path. Null counts as absent.
    pub fn find<'a>(path: &[Self], root: &'a Node) -> Option<&'a Node> {
        path.iter()
            .try_fold(root, |node, step| Some(step.from(node)?.1))
            .filter(|node| !node.is_null())
    }
}

impl Assignment {
    /// The new text, once a second parser agrees that nothing else changed.
    pub fn apply(&self, text: &str) -> Result<String, String> {
        let parsed = parse(text).map_err(|error| error.message)?;
        let (mut holder, mut key, mut rest) = (None, None, &self.path[..]);
        let mut node = parsed.documents.first().map(|root| &**root);
        while let (Some(parent), [step, more @ ..]) = (node, rest)
            && let Some((own_key, child)) = step.from(parent)
        {
            (holder, key, node, rest) = (Some(parent), own_key, Some(child), more);
        }
        let layout = FileLayout::of(text, &parsed);
        let content = nested(rest, self.value.clone()).ok_or("an item of a list is missing");
        let splices: Option<Vec<Splice>> =
            match (node.filter(|node| !node.is_null()), holder.zip(key)) {
                (Some(_), _) if rest.is_empty() && !self.replaces => return Ok(text.to_owned()),
                (Some(old), _) if rest.is_empty() => {
                    let (slot, value) = parsed
                        .slot(old)
                        .zip(self.value.text())
                        .ok_or("a map or list stands in its place")?;
                    return edit(text, &[ScalarEdit { slot, value }]);
                }
                (Some(collection), _) => layout.extend(collection, key, &content?),
                (None, Some((map, key))) => {
                    layout.fill(map, key, node.and_then(|null| parsed.slot(null)), &content?)
                }
                (None, None) => Some(layout.append(&content?)).filter(|_| holder.is_none()),
            };
        let edited =
            splices.and_then(|splices| spliced(text, splices)).ok_or("there is no place for it")?;
        let read = |text| {
            serde_yaml::from_str::<Value>(without_bom(text)).map_err(|error| error.to_string())
        };
        let mut expected = read(text)?;
        let is_set = self.set(&mut expected).is_some();
        (is_set && read(&edited)? == expected)
            .then_some(edited.clone())
            .ok_or_else(|| "it would not read back as intended".to_owned())
    }

    fn set(&self, mut place: &mut Value) -> Option<()> {
        for step in &self.path {
            if place.is_null() {
                *place = if let KeyStep::Key(_) = step {
                    Value::Mapping(Default::default())
                } else {
                    Value::Sequence(Vec::new())
                };
            }
            place = match step {
                KeyStep::Key(key) => {
                    place.as_mapping_mut()?.entry(key.as_str().into()).or_insert(Value::Null)
                }
                KeyStep::Index(index) => place.get_mut(index)?,
                KeyStep::Named(_) | KeyStep::Append => {
                    let (items, name) = (
                        place.as_sequence_mut()?,
                        if let KeyStep::Named(name) = step { Some(name.as_str()) } else { None },
                    );
                    let at =
                        name.and_then(|name| items.iter().position(|item| item["name"] == name));
                    if at.is_none() {
                        items.push(
                            serde_yaml::to_value(
                                name.map(|name| serde_json::json!({"name": name})),
                            )
                            .ok()?,
                        );
                    }
                    let last = items.len() - 1;
                    items.get_mut(at.unwrap_or(last))?
                }
            };
        }
        *place = serde_yaml::to_value(self.value.data()).ok()?;
        Some(())
    }
}

/// The value inside all that the steps make.
fn nested(steps: &[KeyStep], value: Node) -> Option<Node> {
    steps.iter().rev().try_fold(value, |inner, step| match step {
        KeyStep::Key(key) => Some(inner.map([(inner.string(key), inner.clone())])),
        KeyStep::Index(_) => None,
        KeyStep::Named(name) => Some(
            inner.list([inner.map([(inner.string("name"), inner.string(name))]).overlaid(&inner)]),
        ),
        KeyStep::Append => Some(inner.list([inner.clone()])),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In the text, `«…»` is what the assignment adds. `*` in the path appends, and `=NAME` names an item.
    #[track_caller]
    fn adds(path: &str, value: &str, marked: &str) {
        let step = |word: &str| match word.strip_prefix('=') {
            Some(name) => KeyStep::Named(name.to_owned()),
            None if word == "*" => KeyStep::Append,
            None => KeyStep::key(word),
        };
        let value = Node::blank("", 1).string(value);
        let assignment =
            Assignment { path: path.split(' ').map(step).collect(), value, replaces: true };
        for marked in [marked.to_owned(), marked.replace('\n', "\r\n")] {
            let old = String::from_iter(marked.split(['«', '»']).step_by(2));
            if old.contains('\r') == marked.contains('\r') {
                assert_eq!(assignment.apply(&old), Ok(marked.replace(['«', '»'], "")));
            }
        }
    }

    #[test]
    fn a_key_is_added_in_the_files_own_style() {
        for marked in [
            "«image:\n  tag: v2\n»",
            "\u{feff}# only this\n«image:\n  tag: v2\n»",
            "---\n«image:\n  tag: v2\n»",
            "a:\n    b: 1\n«image:\n    tag: v2\n»\n# the end\n",
            "image:\n   name: web # why\n   # deeper\n      # still\n   args:\n   - |\n     # text\n«   tag: v2\n»\n# next\nb: 1\n",
            "image: &i\n  name: web«\n  tag: v2»",
            "image: # none yet\n«  tag: v2\n»b: 1\n",
            "image:\n  tag:« v2» # none yet\n",
            "other: {tag: 'v1'}\nimage: {name: web«, tag: 'v2'» }\n",
            "image: {«tag: v2»}\n",
            "{\"image\": {\"name\": \"a}\"«, \"tag\": \"v2\"»}}",
            "image:\n  name: \"web\"\n«  tag: \"v2\"\n»",
        ] {
            adds("image tag", "v2", marked);
        }
        adds("image tag", "1.10", "a: '1'\n«image:\n  tag: '1.10'\n»");
    }

    #[test]
    fn an_entry_is_appended_with_the_files_own_dashes() {
        for marked in [
            "resources:\n- a\n«images:\n- name: web\n  newTag: v2\n»",
            "resources:\n    - a\n«images:\n    - name: web\n      newTag: v2\n»",
            "images:\n  -   name: db\n      newTag: v1\n«  -   name: web\n      newTag: v2\n»\nresources: [a]\n",
            "images:\n- name: web\n  newName: a.io/web\n«  newTag: v2\n»- name: db\n",
            "images: [«{name: web, newTag: v2}»] # none\n",
            "images: [\n  {name: db},« {name: web, newTag: v2}» # ]\n]\n",
        ] {
            adds("images =web newTag", "v2", marked);
        }
        adds(
            "kustomize images *",
            "a=b.io/web:2",
            "kustomize:\n  images:\n  - db:1\n«  - a=b.io/web:2\n»",
        );
    }

    #[test]
    fn what_would_change_another_value_is_refused() {
        let path = vec![KeyStep::key("image"), KeyStep::key("tag")];
        let assignment =
            Assignment { path, value: Node::blank("", 1).string("v2"), replaces: true };
        for text in [
            "a: &a {name: web}\nimage: *a\n",
            "image: &a\n  name: web\nb: *a\n",
            "image: web\n",
            "image: [a]\n",
            "a: 1\n---\nb: 1\n",
        ] {
            assert!(assignment.apply(text).is_err(), "{text}");
        }
        assert_eq!(assignment.apply("image: ~\n").unwrap(), "image:\n  tag: v2\n");
    }
}
