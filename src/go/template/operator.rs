//! The Flux operator's dialect, for ResourceSets: `<<` and `>>` as delimiters, a few more
//! functions, and a missing key as an error. Argo CD's ApplicationSets add some of the same.

use super::budget::RunBudget;
use super::fault::{TemplateFault, TemplateResult};
use super::json;
use super::json::JsonStyle;
use super::value::Value;

pub const FUNCTIONS: [&str; 5] = ["inputs", "toYaml", "mustToYaml", "slugify", "bool"];
pub const ARGO_CD_FUNCTIONS: [&str; 5] =
    ["toYaml", "fromYaml", "fromYamlArray", "slugify", "normalize"];
const MAX_SLUG: usize = 63;

/// The text between the actions, and the actions without their delimiters, in turn.
pub fn pieces(mut source: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some((text, (action, rest))) =
        source.split_once("<<").and_then(|(text, rest)| Some((text, rest.split_once(">>")?)))
    {
        pieces.extend([text, action]);
        source = rest;
    }
    pieces.push(source);
    pieces
}

/// The same template with Go's usual delimiters.
pub fn translated(source: &str) -> String {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.replace('{', r#"{{"{"}}"#),
        _ => ["{{", piece, "}}"].concat(),
    };
    pieces(source).into_iter().enumerate().map(piece).collect()
}

pub fn call(
    name: &str,
    arguments: &[Value],
    inputs: &Value,
    budget: &RunBudget,
) -> TemplateResult<Value> {
    let unsupported = || TemplateFault::value(format!("`{name}` is not supported for this value"));
    match (name, arguments) {
        ("inputs", []) => Ok(inputs.clone()),
        ("bool", [Value::Bool(value)]) => Ok((*value).into()),
        ("bool", [Value::Text(text)]) => {
            text.parse::<bool>().map(Value::from).or(Err(unsupported()))
        }
        ("slugify", [Value::Text(text)]) => {
            budget.read(text)?;
            slug(text).map(Value::from).ok_or_else(unsupported)
        }
        ("normalize", [Value::Text(text)]) => {
            budget.read(text)?;
            Ok(normalized(text).into())
        }
        ("fromYaml" | "fromYamlArray", [Value::Text(text)]) => {
            budget.read(text)?;
            // An alias could make it grow past the budget.
            let data = Some(text)
                .filter(|text| !text.contains('&'))
                .and_then(|text| serde_yaml::from_str(text).ok());
            data.map(json::convert).ok_or_else(unsupported)
        }
        ("toYaml" | "mustToYaml", [value]) => {
            let data = serde_json::from_str(&json::encode(value, JsonStyle::Raw, budget)?).ok();
            let text = data.and_then(|data: serde_json::Value| serde_yaml::to_string(&data).ok());
            Ok(text.ok_or_else(unsupported)?.trim_end().into())
        }
        _ => Err(unsupported()),
    }
}

/// A name that Kubernetes accepts.
pub fn normalized(text: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '.';
    let name = String::from_iter(
        text.to_lowercase().chars().map(|c| if is_kept(c) { c } else { '-' }).take(253),
    );
    name.trim_matches(['-', '.']).to_owned()
}

/// `None` where the operator would transliterate or shorten.
fn slug(text: &str) -> Option<String> {
    let words = text.split([' ', '.', '/', '-', ':']).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    let is_plain = slug.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_plain && slug.len() <= MAX_SLUG).then(|| slug.trim_matches(['-', '_']).to_owned())
}
