//! Reads a settings file into a type.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::reader::SettingsReader;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::yaml;
use crate::domain::yaml::Node;

/// The file's one document. A file of nothing but comments has an empty one.
pub fn document(file: &str, bytes: &[u8]) -> Result<Node, Diagnostic> {
    let fault = |cause: String, remedy, line| {
        Problem::new(cause, remedy).at(Code::Settings, &Location::new(file, line))
    };
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
        let cause = "the file is not UTF-8 or UTF-16";
        Problem::new(cause, "save it as UTF-8").in_file(Code::Settings, file)
    })?;
    let parsed = yaml::parse_file(file, text).map_err(|error| match error.is_limit {
        true => {
            fault(format!("the file is past a limit: {}", error.message), "simplify it", error.line)
        }
        false => {
            fault(format!("not valid YAML: {}", error.message), "correct the syntax", error.line)
        }
    })?;
    let mut documents = parsed.documents.iter().filter(|root| !root.is_null());
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(fault(
            "the file has a second document".to_owned(),
            "remove the `---` above",
            second.line,
        )),
        (first, None) => Ok(first.map_or_else(|| Node::blank(file, 1), |root| Node::clone(root))),
    }
}

pub fn parse<T: DeserializeOwned>(root: &Node, remedy: &str) -> Result<T, Diagnostic> {
    T::deserialize(SettingsReader(root)).map_err(|error| {
        let remedy =
            error.suggestion.map_or(remedy.to_owned(), |key| format!("did you mean `{key}`?"));
        let location = Location { line: error.line.unwrap_or(root.line), ..root.place() };
        Problem::new(error.to_string(), remedy).at(Code::Settings, &location)
    })
}

/// For `deserialize_with`: a key without a value is an empty one, which differs from no key.
pub fn present<'de, T, D>(field: D) -> Result<Option<T>, D::Error>
where
    T: Deserialize<'de> + Default,
    D: Deserializer<'de>,
{
    Ok(Some(Option::deserialize(field)?.unwrap_or_default()))
}
