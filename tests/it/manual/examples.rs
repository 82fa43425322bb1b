//! Every command line and every example of settings in the manual, given to the real parsers.

use clap::error::ErrorKind;
use imagebump::testing::{FileContent, RepositorySettings, Tree, command_line};
use serde::Deserialize;
use serde_json::Value;

use super::markdown::{Part, command_lines, file_name, parts, words};
use super::{pages, read};
use crate::support::bot::Bot;

/// The blocks of all pages in one language, each with its place.
fn blocks(wanted: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    for page in pages() {
        for (line, part) in parts(&read(&page)) {
            if let Part::Block { language, text } = part
                && language == wanted
            {
                blocks.push((format!("{page}:{line}"), text));
            }
        }
    }
    blocks
}

#[test]
fn every_command_line_is_understood() {
    let mut seen = 0;
    for (place, block) in blocks("sh") {
        for line in command_lines(&block) {
            let words = words(&line);
            // The program itself, or its container image.
            let is_program = |(at, word): (usize, &String)| {
                (at == 0 && word == "imagebump")
                    || (line.starts_with("docker run") && word.contains("imagebump:"))
            };
            let Some(start) = words.iter().enumerate().position(is_program) else { continue };
            if let Err(error) = command_line().try_get_matches_from(&words[start..]) {
                let is_request =
                    matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
                assert!(is_request, "{place}: {line}\n{error}");
            }
            seen += 1;
        }
    }
    assert!(seen > 15, "{seen}");
}

/// A block belongs to a settings file if its first line names that, or if it has only keys of it.
#[test]
fn every_example_of_settings_is_accepted() {
    let schema =
        |file| serde_json::from_str::<Value>(&read(&format!("docs/schemas/{file}.json"))).unwrap();
    let (repository, operator) = (schema("repository"), schema("operator"));
    let mut seen = [0, 0];
    for (place, block) in blocks("yaml") {
        let documents = serde_yaml::Deserializer::from_str(&block).map(Value::deserialize);
        let documents: Vec<_> =
            documents.collect::<Result<_, _>>().unwrap_or_else(|error| panic!("{place}: {error}"));
        let is_for = |name, schema: &Value| match (file_name(&block), documents[0].as_object()) {
            (Some(file), _) => file == name,
            (None, map) => {
                map.is_some_and(|map| map.keys().all(|key| schema["properties"].get(key).is_some()))
            }
        };
        if is_for(".imagebump.yaml", &repository) {
            let mut tree = Tree::default();
            tree.add_file(".imagebump.yaml", FileContent::of(block.clone()));
            let error = RepositorySettings::read(&tree).err();
            assert!(error.is_none(), "{place}: {error:?}");
            seen[0] += 1;
        } else if is_for("operator.yaml", &operator) {
            let bot = Bot::new();
            bot.write("repo/a.yaml", "");
            bot.write("operator.yaml", &block);
            let outcome = bot.run(&["check", "repo", "--config=operator.yaml"]);
            assert_eq!(outcome.code, 0, "{place}: {}", outcome.text());
            seen[1] += 1;
        }
    }
    assert!(seen.iter().all(|seen| *seen > 5), "{seen:?}");
}
