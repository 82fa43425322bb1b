//! An edit changes the marked values and no other byte.
//!
//! Each generated file is written twice, with the old values and with the new ones, by code that
//! knows nothing of the product's. `apply` must turn the one into the other.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::folder::Folder;
use crate::support::manifests::{marker, policy_for};

const FILES: usize = 400;

/// The policy, its only tag, and whether YAML would read that as something other than a string.
const TAGS: [(&str, &str, bool); 5] = [
    ("version", "1.22.333", false),
    ("short", "v", false),
    ("float", "1.10", true),
    ("flag", "on", true),
    ("date", "2026-01-02", true),
];

#[derive(Clone, Debug)]
struct Value {
    policy: (&'static str, &'static str, bool),
    whole: bool,
    old: &'static str,
    prefix: &'static str,
    quote: &'static str,
    gap: &'static str,
    place: Place,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    AfterKey,
    Anchored,
    ListItem,
    BelowComment,
    OwnLine,
    FlowList,
    FlowMap,
    Block(&'static str),
}

#[derive(Clone, Debug)]
enum Entry {
    Marked(Value),
    /// Lines to leave alone. `KEY` is replaced, and `MARKER` by a marker.
    Other(&'static str),
    Map(Vec<Entry>),
    ListOfMaps(Vec<Entry>),
    Patch(Vec<Entry>),
}

fn value() -> impl Strategy<Value = Value> {
    use Place::*;
    let places = vec![
        AfterKey,
        Anchored,
        ListItem,
        BelowComment,
        OwnLine,
        FlowList,
        FlowMap,
        Block("|"),
        Block(">-"),
    ];
    let text = (
        select(&["0.9.0", "x", "7", "a-rather-long-old-tag"][..]),
        select(&["", "", "KEY=", "--set=é.tag="][..]),
    );
    let spelling = (select(&["", "", "'", "\""][..]), select(&[" ", "    ", "\t"][..]));
    (select(&TAGS[..]), any::<bool>(), text, spelling, select(places)).prop_map(
        |(policy, whole, (old, prefix), (quote, gap), place)| Value {
            policy,
            whole,
            old,
            prefix,
            quote,
            gap,
            place,
        },
    )
}

fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let others = [
        "KEY: 0.9.0",
        "KEY:    'Grüße 🌍'   # 0.9.0  ",
        "KEY: \"a # b\\\" \\u00e9\"",
        "# KEY: 0.9.0 MARKER\nKEY: ~",
        "KEY: MARKER",
        "KEY: [0.9.0, {a: 1.10}] MARKER",
        "KEY: >+\n  0.9.0 MARKER\n\n",
        "KEY: |2\n     odd\n  \ttab",
        "KEY: plain text\n  on two lines\n",
        "? KEY\n: !custom 0x1F",
    ];
    let leaf = prop_oneof![
        value().prop_map(Entry::Marked),
        select(others.to_vec()).prop_map(Entry::Other)
    ];
    let entry = leaf.prop_recursive(3, 24, 4, |inner| {
        let nested = vec(inner, 1..4);
        prop_oneof![
            nested.clone().prop_map(Entry::Map),
            nested.clone().prop_map(Entry::ListOfMaps),
            nested.prop_map(Entry::Patch)
        ]
    });
    vec(entry, 1..6)
}

struct Writer {
    updated: bool,
    step: usize,
    keys: usize,
}

impl Writer {
    fn entries(&mut self, entries: &[Entry]) -> String {
        entries.iter().map(|entry| self.entry(entry) + "\n").collect()
    }

    fn entry(&mut self, entry: &Entry) -> String {
        self.keys += 1;
        let (key, step) = (format!("clé版{}", self.keys), " ".repeat(self.step));
        let indented =
            |text: String| text.lines().map(|line| format!("\n{step}{line}")).collect::<String>();
        match entry {
            Entry::Marked(value) => self.marked(&key, value),
            Entry::Other(text) => {
                text.replace("KEY", &key).replace("MARKER", &marker("version:tag"))
            }
            Entry::Map(inner) => format!("{key}:{}", indented(self.entries(inner))),
            Entry::ListOfMaps(inner) => {
                format!("{key}:\n-{}name: x{}", &step[1..], indented(self.entries(inner)))
            }
            Entry::Patch(inner) => format!("{key}: |-{}", indented(self.entries(inner))),
        }
    }

    fn marked(&self, key: &str, value: &Value) -> String {
        let Value { policy: (name, tag, is_ambiguous), whole, old, prefix, quote, gap, place } =
            *value;
        let image = if whole { format!("registry.test/{name}:") } else { String::new() };
        let bare = format!("{prefix}{image}{}", if self.updated { tag } else { old });
        let gains_quotes = self.updated && is_ambiguous && bare == tag && quote.is_empty();
        let text =
            if gains_quotes { format!("\"{bare}\"") } else { format!("{quote}{bare}{quote}") };
        let comment = marker(&format!("{name}{}", if whole { "" } else { ":tag" }));
        let anchor = format!("a{}", self.keys);
        match place {
            Place::AfterKey => format!("{key}: {text}{gap}{comment}"),
            Place::Anchored => format!("{key}: &{anchor} {text}{gap}{comment}\n{key}x: *{anchor}"),
            Place::ListItem => format!("{key}:\n- {old}\n- {text}{gap}{comment}\n- {old}"),
            Place::BelowComment => format!("{key}:\n  - {old}\n  {comment}\n  - {text}"),
            Place::OwnLine => format!("{key}:\n  {comment}\n  {text}"),
            Place::FlowList => format!("{key}: [\n  {old}, {text},{gap}{comment}\n  {old} ]"),
            Place::FlowMap => format!("{key}: {{ a: {old},\n  b: {text}{gap}{comment}\n  }}"),
            Place::Block(header) => format!("{key}: {header} {comment}\n   {bare}"),
        }
    }
}

/// A file before and after its update.
fn file() -> impl Strategy<Value = [String; 2]> {
    let start = select(&["", "---\n", "\u{feff}", "\u{feff}---\n", "# header\n\n"][..]);
    (vec(entries(), 1..3), start, 2..5usize, any::<(bool, bool)>()).prop_map(
        |(documents, start, step, (crlf, cut))| {
            [false, true].map(|updated| {
                let mut writer = Writer { updated, step, keys: 0 };
                let documents: Vec<_> =
                    documents.iter().map(|entries| writer.entries(entries)).collect();
                let text = format!("{start}{}", documents.join("---\n"));
                let text = if cut { text.trim_end_matches('\n') } else { &text };
                if crlf { text.replace('\n', "\r\n") } else { text.to_owned() }
            })
        },
    )
}

#[test]
fn on_generated_yaml_an_edit_changes_the_marked_values_and_no_other_byte() {
    let folder = Folder::empty();
    for (name, tag, _) in TAGS {
        folder.registry.publish(name, tag);
        let policy =
            policy_for(name, &format!("registry.test/{name}"), "policy: {alphabetical: {}}");
        folder.write(&format!("flux/{name}.yaml"), policy);
    }
    let (mut runner, strategy) = (TestRunner::deterministic(), file());
    let files: Vec<_> =
        (0..FILES).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    for (number, [before, _]) in files.iter().enumerate() {
        folder.write(&format!("{number}.yaml"), before);
    }

    let outcome = folder.apply();

    for (number, [before, after]) in files.iter().enumerate() {
        assert_eq!(&folder.read(&format!("{number}.yaml")), after, "{number}.yaml was:\n{before}");
    }
    assert!(outcome.exits(0).changes().len() > 2 * FILES);
}

#[cfg(unix)]
#[test]
fn apply_replaces_a_file_in_one_step_and_keeps_its_mode() {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::with_web();
    let before = crate::support::manifests::app("web", "1.0.0");
    folder.write("app.yaml", &before);
    let path = folder.bot.path("repo/app.yaml");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o451)).unwrap();
    let reader = fs::File::open(&path).unwrap();

    folder.apply().exits(0);

    assert_eq!(folder.read("app.yaml"), before.replace("1.0.0", "1.1.0"));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o451);
    assert_eq!(std::io::read_to_string(reader).unwrap(), before, "the old file was written to");
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 2);
}
