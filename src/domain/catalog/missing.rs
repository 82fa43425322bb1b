//! A value that its file does not have yet, because a lower layer gives it.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::parsed_files::each_scalar;
use super::value::{OwnerObject, PlacedValue, ValueSpan};
use crate::domain::types::diagnostic::Location;
use crate::domain::types::tree::Tree;
use crate::domain::yaml::{Assignment, KeyStep, Node, YamlFile};

/// The tag of a trial, by which the new value is found again.
const PLACEHOLDER: &str = "imagebump-trial";

#[derive(Clone, Debug)]
pub struct MissingValue {
    /// What counts while it is missing.
    pub text: String,
    /// Past the end of any file. It stands for the value's key.
    pub offset: usize,
    pub path: Vec<KeyStep>,
    /// What must be there before it, and what goes after it.
    pub before: Vec<Assignment>,
    pub after: Vec<Assignment>,
}

impl MissingValue {
    pub fn new(path: Vec<KeyStep>, text: &str) -> Self {
        Self { text: text.to_owned(), offset: 0, path, before: Vec::new(), after: Vec::new() }
    }

    pub(super) fn assignments(&self, new: &str) -> Vec<Assignment> {
        let own = Assignment {
            path: self.path.clone(),
            value: Node::blank("", 1).string(new),
            replaces: true,
        };
        [&self.before[..], &[own], &self.after].concat()
    }

    /// Tries to write it, to learn what it will go by. `start` is what comes before its tag.
    pub fn placed(mut self, tree: &Tree, file: &str, start: &str) -> Result<PlacedValue, String> {
        let (old, trial) = (tree.text(file).unwrap_or_default(), format!("{start}{PLACEHOLDER}"));
        if tree.text(file).is_none() && (tree.exists(file) || tree.is_behind_link(file)) {
            return Err("it cannot be read, or lies behind a symbolic link".to_owned());
        }
        let new = self
            .assignments(&trial)
            .iter()
            .try_fold(old.to_owned(), |text, one| one.apply(&text))?;
        let (source, mut found) =
            (YamlFile::open(file, new.as_bytes()).map_err(|error| error.problem.cause)?, None);
        each_scalar(&source, &mut |node, value| {
            if value.scalar.value == trial {
                found = Some((node.line, value.key));
            }
        });
        let (line, key) = found
            .filter(|_| !source.is_sops())
            .ok_or("SOPS encrypted it, or it would not read back as intended")?;
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        self.offset = hasher.finish() as usize | !(usize::MAX >> 1);
        let location = Location::new(file, line.min(old.lines().count().max(1)));
        Ok(PlacedValue {
            location,
            span: ValueSpan::Missing(self.into()),
            key,
            owner: OwnerObject::default(),
        })
    }
}
