//! Reads a file before and after an edit with serde_yaml, which shares no code with the parser
//! that found the spans. Only the intended values may differ.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::node::{Node, NodeKind};
use super::parse::parse_documents;
use super::splice::ScalarEdit;
use crate::domain::types::text::without_bom;

pub fn verify(before: &str, after: &str, edits: &[ScalarEdit<'_>]) -> Result<(), String> {
    verify_stream(before, after, edits, 0)
}

/// `nesting` counts the literal blocks that this stream lies in.
fn verify_stream(
    before: &str,
    after: &str,
    edits: &[ScalarEdit<'_>],
    nesting: usize,
) -> Result<(), String> {
    let guide = parse_documents("", before).map_err(|error| error.message)?;
    let mut edits = edits.to_vec();
    edits.sort_by_key(|edit| edit.slot.route.get(nesting));
    let (old, new) = (read(before)?, read(after)?);
    if old.len() != new.len() || old.len() != guide.len() {
        return Err("the number of documents would change".to_owned());
    }
    let mut documents = guide.iter().zip(old.iter().zip(&new));
    documents.try_for_each(|(node, (old, new))| compare(node, old, new, &edits, nesting))
}

fn read(text: &str) -> Result<Vec<Data>, String> {
    // Collecting stops at the first error, which matters: the reader repeats one for ever.
    let documents = serde_yaml::Deserializer::from_str(without_bom(text));
    documents.map(|document| Data::deserialize(document).map_err(|e| e.to_string())).collect()
}

/// Walks both readings along `node`, which tells where the edited values and their aliases are.
/// `edits` are in file order.
fn compare(
    node: &Node,
    old: &Data,
    new: &Data,
    edits: &[ScalarEdit<'_>],
    nesting: usize,
) -> Result<(), String> {
    let as_intended = match (&node.kind, old, new) {
        (_, Data::Tagged(old_tag, old), Data::Tagged(new_tag, new)) if old_tag == new_tag => {
            return compare(node, old, new, edits, nesting);
        }
        (NodeKind::List(nodes), Data::List(old), Data::List(new))
        | (NodeKind::Map(nodes), Data::Map(old), Data::Map(new))
            if nodes.len() == old.len() && old.len() == new.len() =>
        {
            let mut children = nodes.iter().zip(old.iter().zip(new));
            return children
                .try_for_each(|(node, (old, new))| compare(node, old, new, edits, nesting));
        }
        (NodeKind::Scalar { start, .. }, ..) => {
            let first = edits.partition_point(|edit| edit.slot.route.get(nesting) < Some(start));
            let end = edits.partition_point(|edit| edit.slot.route.get(nesting) <= Some(start));
            let here = &edits[first..end];
            match (here.first(), old, new) {
                (None, ..) => old == new,
                (Some(edit), Data::Text(old), Data::Text(new))
                    if edit.slot.route.len() > nesting + 1 =>
                {
                    return verify_stream(old, new, here, nesting + 1);
                }
                (Some(ScalarEdit { slot, value }), Data::Text(old), Data::Text(new))
                    if slot.style.is_block() =>
                {
                    *new == old.replacen(&slot.value, value, 1)
                }
                (Some(edit), _, new) => matches!(new, Data::Text(new) if new == edit.value),
            }
        }
        _ => false,
    };
    if as_intended { Ok(()) } else { Err("it would not read back as intended".to_owned()) }
}

/// Any YAML value. Unlike `serde_yaml::Value` it keeps repeated keys, as Flux does.
#[derive(Debug, PartialEq)]
enum Data {
    Text(String),
    /// A null, boolean or number, as Rust prints it.
    Other(String),
    List(Vec<Data>),
    /// Keys and values, alternating.
    Map(Vec<Data>),
    Tagged(String, Box<Data>),
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor)
    }
}

struct DataVisitor;

macro_rules! visit_other {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Data, E> {
            Ok(Data::Other(format!("{value:?}")))
        }
    )*};
}

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    visit_other!(visit_bool(bool), visit_f64(f64));
    visit_other!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_unit<E>(self) -> Result<Data, E> {
        Ok(Data::Other("null".to_owned()))
    }

    fn visit_none<E: serde::de::Error>(self) -> Result<Data, E> {
        self.visit_unit()
    }

    fn visit_str<E>(self, text: &str) -> Result<Data, E> {
        Ok(Data::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Data, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Data::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Data, A::Error> {
        let mut children = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            children.extend([key, value]);
        }
        Ok(Data::Map(children))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Data, A::Error> {
        let (tag, content) = tagged.variant::<String>()?;
        Ok(Data::Tagged(tag, Box::new(content.newtype_variant()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::yaml::parse::parse;

    #[test]
    fn only_the_intended_difference_passes() {
        let before = "tag: &t v1\ncopy: *t\nother: v1\n";
        let parsed = parse(before).unwrap();
        let edits = [ScalarEdit { slot: &parsed.values[0].slot, value: "1.10" }];
        let passes = |after| verify(before, after, &edits).is_ok();
        assert!(passes("tag: &t '1.10'\ncopy: *t\nother: v1\n"));
        for after in [
            before,
            "tag: &t 1.10\ncopy: *t\nother: v1\n",
            "tag: &t '1.10'\ncopy: *t\nother: '1.10'\n",
            "tag: &t '1.10'\ncopy: v1\nother: v1\n",
            "tag: &t '1.10'\ncopy: *t\nother: v1\nmore: 1\n",
            "tag: &t '1.10'\ncopy: *t\nother: v1\n---\n",
            "tag: &t '1.10\ncopy: *t\nother: v1\n",
        ] {
            assert!(!passes(after), "{after}");
        }
    }
}
