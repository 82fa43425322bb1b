//! Files as people save them give the same result, or a message that names the cause.

use std::fs;

use crate::support::folder::Folder;
use crate::support::manifests::{app, object, policy_for};

type Variant = (&'static str, fn(&str) -> Vec<u8>);

const UTF_8: [Variant; 6] = [
    ("BOM", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("BOM and CRLF", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
    ("mixed endings", |text| text.replacen('\n', "\r\n", 1).into()),
    ("no last newline", |text| text.trim_end().into()),
    ("accents", |text| format!("# Größe, café, 日本語 🚀\n\n{text}").into()),
];

const UTF_16: [Variant; 3] = [
    ("PowerShell", |text| wide(&format!("\u{feff}# é\n{text}"), u16::to_le_bytes)),
    ("big-endian", |text| wide(&format!("\u{feff}{text}"), u16::to_be_bytes)),
    ("no BOM", |text| wide(text, u16::to_le_bytes)),
];

fn wide(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.replace('\n', "\r\n").encode_utf16().flat_map(bytes).collect()
}

fn latin(text: &str) -> Vec<u8> {
    [b"# caf\xe9\n", text.as_bytes()].concat()
}

const SETTINGS: (&str, &str) = (".imagebump.yaml", "variables:\n  NAME: web\n");

/// Only if every one is read does the tag become 1.1.0.
fn files() -> [(&'static str, String); 6] {
    let sync = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
        metadata: {name: apps, namespace: ns}\nspec:\n  path: ./o\n  sourceRef: {kind: GitRepository, name: fleet}\n\
        \x20 postBuild: {substituteFrom: [{kind: Secret, name: more}, {kind: ConfigMap, name: vars}]}\n";
    let overlay = "resources:\n  - policy.yaml\npatches:\n  - path: patch.yaml\n\
        configMapGenerator:\n  - {name: vars, namespace: ns, envs: [vars.env]}\n";
    [
        ("web.yaml", app("web", "1.0.0")),
        ("sync.yaml", sync.to_owned()),
        ("o/kustomization.yaml", overlay.to_owned()),
        (
            "o/policy.yaml",
            policy_for("web", "registry.test/${NAME}", "policy: {semver: {range: 2.x}}"),
        ),
        ("o/patch.yaml", object("ImagePolicy", "web", "policy: {semver: {range: '${MAJOR}.x'}}")),
        ("o/vars.env", "MAJOR=1\n".to_owned()),
    ]
}

fn fleet() -> Folder {
    let folder = Folder::empty();
    folder.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
    files().iter().for_each(|(file, text)| folder.write(file, text));
    folder.write(SETTINGS.0, SETTINGS.1);
    folder
}

#[test]
fn utf_8_and_utf_16_in_any_form_give_the_same_edit() {
    for (name, save) in UTF_8.into_iter().chain(UTF_16) {
        let folder = fleet();
        files().iter().for_each(|(file, text)| folder.write(file, save(text)));
        folder.write(SETTINGS.0, save(SETTINGS.1));
        folder.run(&["check", "--strict"]).exits(0).says("1 managed value");
        for outcome in [folder.dry_run(), folder.apply()] {
            assert_eq!(outcome.exits(0).changes(), ["default web.yaml 1.1.0"], "{name}");
        }
        assert_eq!(
            fs::read(folder.bot.path("repo/web.yaml")).unwrap(),
            save(&app("web", "1.1.0")),
            "{name}"
        );
    }
}

#[test]
fn a_manifest_in_another_encoding_is_named_and_nothing_is_guessed() {
    for (file, text) in files() {
        let cut_short = [UTF_16[0].1(&text), vec![b'#']].concat();
        let encodings = [(cut_short, "damaged UTF-16"), (latin(&text), "is not UTF-8")];
        for (bytes, cause) in encodings {
            let folder = fleet();
            folder.write(file, bytes);
            for outcome in [folder.plan(), folder.dry_run()] {
                assert!(outcome.exits(1).says(file).says(cause).changes().is_empty(), "{file}");
            }
            folder.run(&["check"]).exits(1).says(file).says(cause);
        }
    }
}

#[test]
fn settings_work_in_utf_16_too() {
    let folder = fleet();
    folder.dry_run().exits(0);
    let operator = "repositories:\n  - url: repo\n";
    let mirror = folder.registry.as_mirror();
    let run = ["run", "--config=own.yaml", "--dry-run", "--output=json", "--mirror", &mirror];
    for (name, save) in UTF_8.into_iter().chain(UTF_16) {
        folder.write(SETTINGS.0, save(SETTINGS.1));
        folder.bot.write("own.yaml", save(operator));
        for outcome in [folder.plan(), folder.bot.run(&run)] {
            assert_eq!(outcome.exits(0).changes(), ["default web.yaml 1.1.0"], "{name}");
        }
    }
    folder.bot.write("own.yaml", latin(operator));
    folder.bot.run(&run).exits(2).says("own.yaml").says("not UTF-8");
}

#[cfg(unix)]
#[test]
fn settings_under_another_name_or_behind_a_link_are_not_ignored() {
    let folder = fleet();
    let [right, wrong] =
        ["yaml", "yml.txt"].map(|e| folder.bot.path(&format!("repo/.imagebump.{e}")));
    fs::rename(&right, wrong).unwrap();
    folder.dry_run().exits(1).says("rename it to `.imagebump.yaml`");
    std::os::unix::fs::symlink(".imagebump.yml.txt", right).unwrap();
    folder.dry_run().exits(1).says("it is a link");
}

#[cfg(unix)]
#[test]
fn odd_folder_names_change_nothing() {
    let folder = Folder::with_web();
    let mut names = [
        "my apps (1)",
        "cafe\u{301}",
        "日本",
        "-rf",
        "a&b;$c*[d]",
        "q'\"\\",
        ":x#%20",
        "t\tn\n",
        "d.yaml",
    ];
    names.sort_unstable();
    names.iter().for_each(|name| folder.write(&format!("{name}/{name}.yml"), app("web", "1.0.0")));
    let expected = names.map(|name| format!("default {name}/{name}.yml 1.1.0"));
    assert_eq!(folder.dry_run().exits(0).changes(), expected);
    assert_eq!(folder.run(&["run", "--output=json", "--repo"]).exits(0).each("action"), ["push"]);
    assert_eq!(folder.run(&["run", "--output=json", "--repo"]).exits(0).each("action"), ["none"]);
    assert_eq!(folder.apply().exits(0).changes(), expected);
}

#[test]
fn a_no_break_space_does_not_hide_a_kustomizations_patches() {
    let folder = fleet();
    let text = folder.read("o/kustomization.yaml").replace("patches:", "patches\u{a0}:");
    folder.write("o/kustomization.yaml", text);
    assert!(folder.plan().exits(1).says("u{a0}` is not ASCII").changes().is_empty());
}

#[test]
fn a_patch_with_a_misspelt_kind_is_not_skipped_in_silence() {
    let folder = fleet();
    folder.write("o/patch.yaml", folder.read("o/patch.yaml").replace("ImagePolicy", "imagepolicy"));
    folder.plan().says("unmatched-patch").says("no imagepolicy `ns/web`");
}
