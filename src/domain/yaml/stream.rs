//! Reads a stream that is too large to hold, one scalar at a time.

use granit_parser::{Event, Parser, ScalarStyle};

use super::parse::MAX_DEPTH;

/// One step from a document's root towards a value.
#[derive(Debug, PartialEq)]
pub enum NodeStep {
    Key(String),
    Index(usize),
}

/// Calls `visit` with the path and text of each scalar value but null. Aliases are left out.
pub fn each_scalar(
    chars: impl Iterator<Item = char>,
    visit: &mut dyn FnMut(&[NodeStep], &str),
) -> Result<(), String> {
    // For each open collection: whether it is a map that awaits a key.
    let (mut path, mut awaits_key) = (Vec::new(), Vec::new());
    for item in Parser::new_from_iter(chars) {
        let (event, _) =
            item.map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
        match (event, path.last_mut(), awaits_key.last()) {
            (Event::Scalar { value, .. }, Some(NodeStep::Key(key)), Some(true)) => {
                *key = value.into_owned()
            }
            (Event::Scalar { value, style, .. }, ..) => {
                if !(matches!(style, ScalarStyle::Plain { .. }) && ["~", "null"].contains(&&*value))
                {
                    visit(&path, &value);
                }
            }
            (start @ (Event::MappingStart { .. } | Event::SequenceStart { .. }), ..) => {
                let is_map = matches!(start, Event::MappingStart { .. });
                path.push(if is_map { NodeStep::Key(String::new()) } else { NodeStep::Index(0) });
                awaits_key.push(is_map);
                if path.len() > MAX_DEPTH {
                    return Err(format!("it nests more than {MAX_DEPTH} levels deep"));
                }
                continue;
            }
            (Event::MappingEnd { .. } | Event::SequenceEnd { .. }, ..) => {
                drop((path.pop(), awaits_key.pop()))
            }
            (Event::Alias { .. }, ..) => {}
            _ => continue,
        }
        match (path.last_mut(), awaits_key.last_mut()) {
            (Some(NodeStep::Index(index)), _) => *index += 1,
            (_, Some(awaits_key)) => *awaits_key = !*awaits_key,
            _ => {}
        }
    }
    Ok(())
}
