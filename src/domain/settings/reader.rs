//! Gives serde the nodes of a settings file, as people type them: keys and fixed values in any
//! letter case, `yes` and `no`, and one value for a list. An error has the line of its key.

use std::collections::BTreeSet;
use std::fmt;

use serde::de;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Expected, Unexpected, Visitor};

use crate::domain::types::setting::folded;
use crate::domain::yaml::Node;
use crate::go::spelling::nearest;

#[derive(Debug)]
pub struct Error {
    pub message: String,
    /// Such as `automations[0].soak`.
    pub path: String,
    pub line: Option<usize>,
    pub suggestion: Option<&'static str>,
}

impl Error {
    /// `step` leads to the value that failed.
    fn below(mut self, step: &str, line: usize) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        Self { line: self.line.or(Some(line)), ..self }
    }

    fn unknown(what: &str, word: &str, known: &'static [&'static str]) -> Self {
        let all: Vec<_> = known.iter().map(|key| folded(key)).collect();
        let word_folded = folded(word);
        let similar = nearest(&word_folded, all.iter().map(String::as_str)).or_else(|| {
            let mut longer =
                all.iter().filter(|key| word_folded.len() > 2 && key.starts_with(&word_folded));
            longer.next().map(String::as_str)
        });
        let suggestion = similar.and_then(|similar| meant(similar, known));
        let list: Vec<_> = known.iter().map(|key| format!("`{key}`")).collect();
        let message = match suggestion {
            Some(_) => format!("unknown {what} `{word}`"),
            None => format!("unknown {what} `{word}`, expected one of {}", list.join(", ")),
        };
        Self { suggestion, ..de::Error::custom(message) }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), path: String::new(), line: None, suggestion: None }
    }

    /// A string in the wrong place might be a secret, so it is not repeated.
    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found =
            if let Unexpected::Str(_) = found { Unexpected::Other("a string") } else { found };
        Self::custom(format!("invalid type: {found}, expected {expected}"))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("field", key, known)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("variant", word, known)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.path, if self.path.is_empty() { "" } else { ": " }, self.message)
    }
}

impl std::error::Error for Error {}

fn meant(word: &str, known: &'static [&'static str]) -> Option<&'static str> {
    let word = folded(word);
    known.iter().copied().find(|key| folded(key) == word)
}

pub fn switch(word: &str) -> Option<bool> {
    match &*word.to_ascii_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

pub struct SettingsReader<'a>(pub &'a Node);

impl SettingsReader<'_> {
    /// `known` are the keys of a struct.
    fn entries<'de, V: Visitor<'de>>(
        &self,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !self.0.is_map() && !self.0.is_null() {
            return SettingsReader(self.0).deserialize_any(visitor);
        }
        let entries = self.0.entries().into_iter();
        visitor.visit_map(Entries { entries, known, seen: BTreeSet::new(), next: None })
    }
}

/// Where a count is wanted, quotes around it change nothing.
macro_rules! counts {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match self.0.text().and_then(|text| text.parse().ok()) {
                Some(number) => visitor.visit_u64(number),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for SettingsReader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(text) = self.0.text() else {
            return if self.0.is_map() {
                self.entries(&[], visitor)
            } else {
                self.deserialize_seq(visitor)
            };
        };
        match (switch(text), text.parse(), text.parse()) {
            _ if self.0.is_null() => visitor.visit_unit(),
            (Some(is_on), ..) => visitor.visit_bool(is_on),
            (_, Ok(number), _) if !self.0.is_string() => visitor.visit_i64(number),
            (_, _, Ok(number)) if !self.0.is_string() => visitor.visit_f64(number),
            _ => visitor.visit_str(text),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0.text() {
            Some(text) => visitor.visit_str(if self.0.is_null() { "" } else { text }),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let lone = || Vec::from_iter(Some(self.0).filter(|node| !node.is_null()));
        let is_list = self.0.items().is_some();
        let items = self.0.items().map_or_else(lone, Iterator::collect);
        visitor.visit_seq(Items { items: items.into_iter().enumerate(), is_list })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.entries(&[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0.text() {
            // In `policiesFrom`, an address stands for the map that has nothing else.
            Some(_) if name == "PolicyRepo" && !self.0.is_null() => {
                SettingsReader(&self.0.map([(self.0.string("url"), self.0.clone())]))
                    .entries(known, visitor)
            }
            // serde would take the items of a list for the fields, in their order.
            _ if self.0.items().is_some() => {
                Err(de::Error::invalid_type(Unexpected::Seq, &visitor))
            }
            _ => self.entries(known, visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some(word) = self.0.text() else { return self.deserialize_any(visitor) };
        let off = meant("none", known).filter(|_| switch(word) == Some(false));
        visitor.visit_enum(StrDeserializer::new(meant(word, known).or(off).unwrap_or(word)))
    }

    counts!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

struct Items<'a> {
    items: std::iter::Enumerate<std::vec::IntoIter<&'a Node>>,
    is_list: bool,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let Some((index, item)) = self.items.next() else { return Ok(None) };
        let located = |error: Error| {
            if self.is_list { error.below(&format!("[{index}]"), item.line) } else { error }
        };
        seed.deserialize(SettingsReader(item)).map(Some).map_err(located)
    }
}

struct Entries<'a> {
    entries: std::vec::IntoIter<(&'a Node, &'a Node)>,
    known: &'static [&'static str],
    seen: BTreeSet<&'a str>,
    /// The name and line of the key that was read, and its value.
    next: Option<(&'a str, usize, &'a Node)>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        let written = key.text().unwrap_or_default();
        let name = meant(written, self.known).unwrap_or(written);
        self.next = Some((name, key.line, value));
        let outcome = match self.seen.insert(name) {
            true => seed.deserialize(StrDeserializer::new(name)).map(Some),
            false => Err(de::Error::custom(format!("`{name}` is given twice"))),
        };
        outcome.map_err(|error| Error { line: Some(key.line), ..error })
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (name, line, value) =
            self.next.take().ok_or_else(|| de::Error::custom("a key is missing"))?;
        seed.deserialize(SettingsReader(value)).map_err(|error| error.below(name, line))
    }
}
