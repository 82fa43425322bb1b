//! What editors and shells need to know about the program, made from its own types.

use clap_complete::Shell;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::json;

use crate::cli::args::SettingsFile;
use crate::cli::command_line;
use crate::config::OperatorSettings;
use crate::domain::settings::RepositorySettings;

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), env!("CARGO_PKG_NAME"), &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn schema(file: SettingsFile) -> Schema {
    match file {
        SettingsFile::Operator => of::<OperatorSettings>("imagebump's settings, for --config"),
        SettingsFile::Repository => of::<RepositorySettings>("A repository's .imagebump.yaml"),
    }
}

/// Draft 7 is the one that every YAML editor reads.
fn of<T: JsonSchema>(title: &str) -> Schema {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(as_yaml_reads));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("title".to_owned(), title.into());
    schema.remove("description");
    schema
}

/// A key without a value is an empty map or list, and one value is a list. Derived defaults are Rust's values, not YAML's.
fn as_yaml_reads(schema: &mut Schema) {
    schema.remove("default");
    let may_be_empty = schema.get("required").is_none();
    if let Some(kind) = schema.get_mut("type").filter(|kind| *kind == "array" || *kind == "object")
        && may_be_empty
    {
        *kind = json!([kind, "null"]);
    }
    let is_of_words = schema.get("items").is_some_and(|items| {
        items.get("type").is_some_and(|kind| kind != "object" && kind != "array")
    });
    if let Some(kinds) =
        schema.get_mut("type").and_then(|kinds| kinds.as_array_mut()).filter(|_| is_of_words)
    {
        kinds.push("string".into());
    }
}
