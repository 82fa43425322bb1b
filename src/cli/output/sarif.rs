//! Diagnostics as a SARIF 2.1.0 log, with the fields that GitHub code scanning needs.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::text::printable;
use crate::domain::types::tree::path::ROOT;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(diagnostics: &[Diagnostic]) -> Value {
    let codes = Vec::from_iter(diagnostics.iter().map(|d| d.code).collect::<BTreeSet<_>>());
    let results: Vec<_> = diagnostics.iter().map(|found| result(found, &codes)).collect();
    let driver = json!({
        "name": env!("CARGO_PKG_NAME"),
        "version": env!("CARGO_PKG_VERSION"),
        "rules": codes.iter().map(|&code| rule(code)).collect::<Vec<_>>(),
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    })
}

fn rule(code: Code) -> Value {
    let description = message(code.meaning());
    let entry = format!("docs/reference/diagnostics.md#{}", code.as_str());
    json!({
        "id": code.as_str(),
        "shortDescription": description,
        "fullDescription": description,
        "help": message(&format!("{} The manual of imagebump has this code at {entry}.", code.meaning())),
        "defaultConfiguration": {"level": code.severity().as_str()},
    })
}

fn result(Diagnostic { file, line, code, problem }: &Diagnostic, codes: &[Code]) -> Value {
    // Code scanning wants a location for each result: the root stands in for a missing one.
    let location = json!({
        "artifactLocation": {"uri": uri(file.as_deref().unwrap_or(ROOT)), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": line.unwrap_or(1).max(1)},
    });
    json!({
        "ruleId": code.as_str(),
        "ruleIndex": codes.partition_point(|other| other < code),
        "level": code.severity().as_str(),
        "message": message(&format!("{}; {}", problem.cause, problem.remedy)),
        "locations": [{"physicalLocation": location}],
    })
}

/// In SARIF a single brace starts a placeholder, and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace('{', "{{").replace('}', "}}").replace("](", r"\](")})
}

fn uri(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED_IN_PATH).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::types::diagnostic::Problem;

    #[test]
    fn a_result_without_a_file_stands_at_the_root() {
        let log = log(&[Problem::new("{0}", "b").general(Code::OldTemplateField)]);
        let result = &log["runs"][0]["results"][0];
        assert_eq!(result["level"], "note");
        assert_eq!(result["message"]["text"], "{{0}}; b");
        assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], ".");
    }
}
