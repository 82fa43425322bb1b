//! Reads a settings file into a type.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_path_to_error::{Error, Segment};

use crate::diagnostic::{Code, Diagnostic, Place, Problem};
use crate::text::{is_wide, regex, without_bom};
use crate::tree::{MAX_FILE, Tree};
use crate::yaml::{self, Node};

/// The bytes of a file or pipe, unless it is too large.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE >> 20)));
    }
    Ok(bytes)
}

/// Settings that are there but not read could be meant to hold an update back.
pub fn check_is_read(tree: &Tree, file: &str) -> Result<(), Diagnostic> {
    if tree.bytes(file).is_some() {
        return Ok(());
    }
    let unread = |found: &str, cause: &str, remedy: &str| {
        let problem = Problem::new(format!("these settings are not read: {cause}"), remedy);
        Err(problem.in_file(Code::Settings, found))
    };
    if tree.exists(file) {
        return unread(file, "it is a link or a folder", "make it a plain file");
    }
    let slips = [format!("{}.yml", file.trim_end_matches(".yaml")), format!("{file}.txt")];
    match slips.iter().find(|slip| tree.exists(slip)) {
        Some(slip) => unread(slip, "it has the wrong name", &format!("rename it to `{file}`")),
        None => Ok(()),
    }
}

/// `None` if the file holds nothing but comments.
pub fn parse<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    remedy: &str,
) -> Result<Option<T>, Diagnostic> {
    // A string in the wrong place might be a secret, so it is not repeated.
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"string "(\\.|[^"\\])*""#));
    let text = decode(bytes).map_err(|problem| problem.in_file(Code::Settings, file))?;
    // serde_yaml would copy a long text for each of its aliases.
    let parsed = yaml::parse_file(file, &text);
    if let Err(error) = &parsed
        && error.is_limit
    {
        let cause = format!("the file is past a limit: {}", error.message);
        let place = Place::new(file, error.line);
        return Err(Problem::new(cause, "simplify it").at(Code::Settings, &place));
    }
    let reader = serde_yaml::Deserializer::from_str(without_bom(&text));
    serde_path_to_error::deserialize(reader).map_err(|error| {
        let root = parsed.as_ref().ok().and_then(|parsed| parsed.documents.first());
        let (line, cause) = root.and_then(|root| at_its_key(root, &error)).unwrap_or_else(|| {
            (error.inner().location().map_or(1, |at| at.line()), error.inner().to_string())
        });
        Problem::new(QUOTED.replace_all(&cause, "a string"), remedy)
            .at(Code::Settings, &Place::new(file, line))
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

/// serde_yaml blames a value that its type refuses on the map or list around it.
fn at_its_key(root: &Node, error: &Error<serde_yaml::Error>) -> Option<(usize, String)> {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^[\w.\[\]]+: | at line \d+ column \d+$"));
    let (path, said) = (error.path().to_string(), error.inner().to_string());
    if path == "." || said.starts_with(&format!("{path}: ")) || said.contains("unknown field") {
        return None;
    }
    let (line, _) = error.path().iter().try_fold((1, root), |(_, node), step| match step {
        Segment::Seq { index } => node.items()?.nth(*index).map(|item| (item.line, item)),
        Segment::Map { key } => {
            let (name, value) =
                node.entries().into_iter().find(|(name, _)| name.text() == Some(key))?;
            Some((name.line, value))
        }
        _ => None,
    })?;
    Some((line, format!("{path}: {}", PLACE.replace_all(&said, ""))))
}

/// UTF-8, or UTF-16 in either byte order, as PowerShell and Notepad write it.
fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let text = match bytes.as_chunks() {
        (pairs, []) if is_wide(bytes) => {
            let is_big = matches!(bytes, [0xfe, 0xff, ..] | [0, ..]);
            let unit = if is_big { u16::from_be_bytes } else { u16::from_le_bytes };
            char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect()
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    text.filter(|text| !text.contains('\0'))
        .ok_or_else(|| Problem::new("the file is not UTF-8 or UTF-16", "save it as UTF-8"))
}
