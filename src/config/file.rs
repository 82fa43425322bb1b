//! Reads a settings file into a type.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;

use crate::diagnostic::{Code, Diagnostic, Place, Problem};
use crate::text::{regex, without_bom};

/// `None` if the file holds nothing but comments.
pub fn parse<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    remedy: &str,
) -> Result<Option<T>, Diagnostic> {
    // A string in the wrong place might be a secret, so it is not repeated.
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"string "(\\.|[^"\\])*""#));
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| {
        Problem::new("the file is not UTF-8", "save it as UTF-8").in_file(Code::Settings, file)
    })?;
    serde_yaml::from_str(without_bom(text)).map_err(|error| {
        let place = Place::new(file, error.location().map_or(1, |at| at.line()));
        Problem::new(QUOTED.replace_all(&error.to_string(), "a string"), remedy)
            .at(Code::Settings, &place)
    })
}
