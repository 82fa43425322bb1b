//! Reads JSON in which any field may be missing.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// The field `key` of each object in a list.
pub fn each<'a>(list: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).map(move |item| &item[key])
}

/// The first of these JSON pointers that leads to a string which is not empty.
pub fn first_text<'a>(body: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    let at = |pointer: &&str| body.pointer(pointer)?.as_str().filter(|text| !text.is_empty());
    pointers.iter().find_map(at)
}
