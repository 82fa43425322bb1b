//! Opens a file as YAML, or says why it is none.

use std::borrow::Cow;
use std::rc::Rc;

use memchr::memmem;

use super::Lines;
use super::node::Node;
use super::parse::{Parsed, SyntaxError, parse_documents, parse_file};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::text::is_wide;

pub struct YamlFile<'a> {
    pub text: &'a str,
    pub parsed: Parsed,
}

impl<'a> YamlFile<'a> {
    pub fn open(file: &str, bytes: &'a [u8]) -> Result<Self, Diagnostic> {
        let text = text_of(file, bytes)?;
        Ok(Self { text, parsed: parse_file(file, text).map_err(|error| invalid(file, error))? })
    }

    pub fn is_sops(&self) -> bool {
        is_sops(&self.parsed.documents)
    }
}

/// The documents of a file that is not going to be edited.
pub fn documents_of(file: &str, bytes: &[u8]) -> Result<Vec<Rc<Node>>, Diagnostic> {
    parse_documents(file, text_of(file, bytes)?).map_err(|error| invalid(file, error))
}

/// Whether SOPS encrypted their file. Its checksum covers the clear values too.
pub fn is_sops(documents: &[Rc<Node>]) -> bool {
    let is_metadata =
        |node: &Node| ["mac", "lastmodified", "version"].iter().any(|key| node.get(key).is_some());
    documents.iter().filter_map(|root| root.get("sops")).any(is_metadata)
}

fn invalid(file: &str, error: SyntaxError) -> Diagnostic {
    let (what, remedy) = match error.is_limit {
        true => ("the file is past a limit", "split or simplify it"),
        false => ("not valid YAML", "correct the syntax"),
    };
    fault(file, error.line, &format!("{what}: {}", error.message), remedy)
}

pub fn text_of<'a>(file: &str, bytes: &'a [u8]) -> Result<&'a str, Diagnostic> {
    let refusal = |line, cause| fault(file, line, cause, "save it as UTF-8");
    match (bytes, str::from_utf8(bytes)) {
        ([0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..], _) => {
            Err(refusal(1, "the file is UTF-32"))
        }
        _ if is_wide(bytes) => Err(refusal(1, "the file is damaged UTF-16")),
        (_, Ok(text)) => Ok(text),
        (_, Err(error)) => {
            Err(refusal(Lines::of(bytes).at(error.valid_up_to()), "the file is not UTF-8"))
        }
    }
}

fn fault(file: &str, line: usize, cause: &str, remedy: &str) -> Diagnostic {
    Problem::new(cause, format!("{remedy}; until then nothing in this file is used"))
        .at(Code::InvalidYaml, &Location::new(file, line))
}

/// A file's bytes, such that its ASCII can be searched even if it is UTF-32 or damaged UTF-16.
pub fn narrowed(bytes: &[u8]) -> Cow<'_, [u8]> {
    if is_wide(bytes) {
        bytes.iter().copied().filter(|&byte| byte != 0).collect()
    } else {
        bytes.into()
    }
}

/// Whether a file holds an ASCII word. Most files need no more than this.
pub fn mentions(bytes: &[u8], word: &str) -> bool {
    memmem::find(&narrowed(bytes), word.as_bytes()).is_some()
}
