//! Completions and schemas.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::bot::Bot;

#[test]
fn bash_completes_commands_flags_and_values() {
    let bot = Bot::new();
    bot.write("completions", bot.run(&["completions", "bash"]).exits(0).stdout);
    for (line, expected) in
        [("ser", "serve"), ("serve --sh", "--shard"), ("run --forge gitl", "gitlab")]
    {
        let script = format!(
            "source completions; COMP_WORDS=(imagebump {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _imagebump imagebump \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD-1]}}\"; echo ${{COMPREPLY[@]}}"
        );
        let output =
            Command::new("bash").args(["-c", &script]).current_dir(bot.path("")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected);
    }
    for shell in ["zsh", "fish", "powershell"] {
        bot.run(&["completions", shell]).exits(0).says("dry-run");
    }
}

/// Every key of every map in a schema, with its own schema.
fn keys(schema: &Value) -> Vec<(&String, &Value)> {
    let Some(fields) = schema.as_object() else {
        return schema.as_array().into_iter().flatten().flat_map(keys).collect();
    };
    let own = fields.get("properties").and_then(Value::as_object);
    assert!(
        own.is_none() || fields["additionalProperties"] == false,
        "{schema} takes unknown keys"
    );
    own.into_iter().flatten().chain(fields.values().flat_map(keys)).collect()
}

#[test]
fn the_schemas_in_the_manual_are_current_and_it_explains_each_key() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let pages = fs::read_dir(&docs)
        .unwrap()
        .filter_map(|page| fs::read_to_string(page.unwrap().path()).ok());
    let manual: String = pages.collect();
    for file in ["operator", "repository"] {
        let outcome = Bot::new().run(&["schema", file]).exits(0);
        let kept = format!("schemas/{file}.json");
        let is_current =
            fs::read_to_string(docs.join(&kept)).is_ok_and(|text| text == outcome.stdout);
        assert!(is_current, "run `imagebump schema {file} >docs/{kept}`");
        for (key, schema) in keys(&outcome.json()) {
            assert!(schema["description"].is_string(), "`{key}` needs a doc comment");
            assert!(
                manual.contains(&format!("{key}`")) || manual.contains(&format!("{key}:")),
                "no page has `{key}`"
            );
        }
    }
}
