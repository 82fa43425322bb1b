//! Reads a page of tags into little more memory than its text.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::domain::types::image::is_tag;

#[derive(Default)]
pub struct TagPage {
    /// The valid tags, each followed by a newline.
    pub lines: String,
    /// Of all names, valid or not.
    pub count: usize,
    pub invalid: usize,
    pub last: Option<String>,
}

#[derive(Deserialize)]
struct Body {
    name: Option<String>,
    /// Null, or even absent, when there are none.
    #[serde(default, deserialize_with = "present")]
    tags: Option<Option<TagPage>>,
}

/// It is copied only if it has an escape.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<TagPage>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl TagPage {
    /// `None` if it is not a list of tags.
    pub fn read(body: &[u8]) -> Option<Self> {
        match serde_json::from_slice(body).ok()? {
            Body { tags: Some(tags), .. } => Some(tags.unwrap_or_default()),
            Body { name, .. } => name.map(|_| Self::default()),
        }
    }
}

impl<'de> Deserialize<'de> for TagPage {
    fn deserialize<D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        list.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for TagPage {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tags")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut names: A) -> Result<Self, A::Error> {
        let mut last = None;
        while let Some(Name(name)) = names.next_element()? {
            if is_tag(&name) {
                self.lines.push_str(&name);
                self.lines.push('\n');
            } else {
                self.invalid += 1;
            }
            self.count += 1;
            last = Some(name);
        }
        Ok(Self { last: last.map(Cow::into_owned), ..self })
    }
}
