//! The before-and-after repositories in `tests/cases`. `after` holds the files that must change,
//! `major` those that `apply --major` then changes, `http` what every host serves, and `case.json`
//! the registry's tags, the exit status and words that `apply` and `check` must print.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::support::folder::Folder;
use crate::support::registry::digest;

#[derive(Deserialize)]
struct Case {
    tags: BTreeMap<String, Vec<Tag>>,
    /// Null stands for 0.
    exit: Option<i32>,
    mentions: Vec<String>,
    check: Option<Check>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Tag {
    Plain(String),
    Dated { tag: String, created: String },
}

#[derive(Deserialize)]
struct Check {
    exit: Option<i32>,
    #[serde(default)]
    mentions: Vec<String>,
}

/// `@@digest(acme/web:1.2.0)@@` stands for that tag's digest.
fn files(root: &Path) -> BTreeMap<PathBuf, String> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"@@digest\(([^():]+):([^()]+)\)@@").unwrap());
    let entries = WalkDir::new(root)
        .into_iter()
        .filter(|_| root.exists())
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let file = |entry: walkdir::DirEntry| {
        let text = fs::read_to_string(entry.path()).unwrap();
        let text =
            PLACEHOLDER.replace_all(&text, |found: &Captures<'_>| digest(&found[1], &found[2]));
        (entry.path().strip_prefix(root).unwrap().to_owned(), text.into_owned())
    };
    entries.map(file).collect()
}

fn holds(path: &Path) {
    let case: Case = serde_json::from_slice(&fs::read(path.join("case.json")).unwrap()).unwrap();
    let folder = Folder::empty();
    folder.registry.demand_tokens("");
    for (repository, tags) in &case.tags {
        let has_dates = tags.iter().any(|tag| matches!(tag, Tag::Dated { .. }));
        for tag in tags {
            match tag {
                Tag::Plain(tag) if has_dates => {
                    drop(folder.registry.publish_at(repository, tag, "2024-01-01T00:00:00Z"))
                }
                Tag::Plain(tag) => folder.registry.publish(repository, tag),
                Tag::Dated { tag, created } => {
                    drop(folder.registry.publish_at(repository, tag, created))
                }
            }
        }
    }
    for (file, text) in files(&path.join("http")) {
        folder.registry.put_file(&format!("/{}", file.display()), text);
    }
    let mut expected = files(&path.join("before"));
    expected.iter().for_each(|(file, text)| folder.write(file.to_str().unwrap(), text));
    let root = folder.bot.path("repo");

    if let Some(Check { exit, mentions }) = &case.check {
        let outcome = folder.run(&["check"]).exits(exit.unwrap_or(0));
        mentions.iter().fold(outcome, |outcome, words| outcome.says(words));
        assert!(folder.registry.asked("").is_empty(), "check sent a request in {path:?}");
    }

    folder.run(&["plan"]).exits(case.exit.unwrap_or(0));
    assert_eq!(files(&root), expected, "plan changed {path:?}");

    expected.extend(files(&path.join("after")));
    case.mentions
        .iter()
        .fold(folder.run(&["apply"]).exits(case.exit.unwrap_or(0)), |outcome, words| {
            outcome.says(words)
        });
    assert_eq!(files(&root), expected, "{path:?}");

    assert!(folder.apply().exits(case.exit.unwrap_or(0)).changes().is_empty(), "{path:?}");
    assert_eq!(files(&root), expected, "a second apply changed {path:?}");

    if path.join("major").exists() {
        expected.extend(files(&path.join("major")));
        folder.run(&["apply", "--major"]).exits(case.exit.unwrap_or(0));
        assert_eq!(files(&root), expected, "the majors of {path:?}");
    }
}

#[test]
fn every_case_holds() {
    let cases = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    assert!(cases.map(|case| holds(&case.unwrap().path())).count() >= 58);
}
