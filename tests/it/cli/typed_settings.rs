//! Settings as people name and type them.

use crate::support::folder::Folder;
use crate::support::manifests::{app, automation, policy};

const HOLD: &str = "ignore: {policies: [ns/web]}\n";

fn with(file: &str, text: &str) -> Folder {
    Folder::of(&[
        ("flux.yaml", policy("web")),
        ("a.yaml", app("web", "1.0.0")),
        (file, text.to_owned()),
    ])
}

#[test]
fn settings_are_found_under_every_usual_name_but_only_once() {
    for file in [
        ".imagebump.yml",
        "imagebump.yaml",
        "ImageBump.YML",
        ".github/imagebump.yml",
        ".gitlab/.imagebump.yaml",
    ] {
        let folder = with(file, HOLD);
        assert_eq!(folder.verdict(), "held: ", "{file}");
        assert!(folder.dry_run().exits(0).changes().is_empty(), "{file}");
        folder.write(".imagebump.yaml", "");
        folder.plan().exits(2).says(file).says("holds settings too");
    }
}

#[test]
fn a_namesake_of_another_format_or_in_another_folder_is_no_settings_file() {
    for (file, text) in [
        ("imagebump.yaml", "repositories: [{url: 'https://git.test/a/b'}]\ntimeZone: UTC\n"),
        (
            "imagebump.yaml",
            "apiVersion: v1\nkind: Namespace\n---\napiVersion: batch/v1\nkind: CronJob\n",
        ),
        (".gitlab/imagebump.yml", "variables: {A: b}\nbump: {script: [imagebump run]}\n"),
        (".gitlab/imagebump.yml", "bump: {extends: .base}\n"),
        (".gitlab/imagebump.yml", "spec: {inputs: {}}\n---\nbump: {script: [a]}\n"),
        (".github/workflows/imagebump.yml", HOLD),
    ] {
        assert_eq!(with(file, text).verdict(), "1.1.0", "{text}");
    }
}

#[test]
fn broken_settings_without_the_dot_are_an_error() {
    with("imagebump.yaml", "# no apiVersion: here\nignore: [")
        .plan()
        .exits(2)
        .says("not valid YAML");
}

#[test]
fn each_spelling_with_one_meaning_is_obeyed() {
    for text in [
        "Ignore: {Policies: ns/web}",
        "IGNORE:\n  policies: web\n---\n",
        "ignore: {paths: a.yaml}\nminimum-age: 3 Days\nsplit: Major\nlabels: images\ndraft: Yes",
        "ignore: {policies: [w*]}\nautomerge: No\nMergeMethod: SQUASH\nplatforms: off\nsplit: no",
        "automations: {Match: default, ignore: {policies: web}, autoMerge: Patch, minimumAge: 500ms}",
    ] {
        assert_eq!(with(".imagebump.yaml", text).verdict(), "held: ", "{text}");
    }
    let folder = with(".imagebump.yaml", "");
    folder.dry_run().exits(0);
    folder.bot.write("own.yaml", "Repositories: {URL: repo, Forge: Git}\nretries: {HostTimeout: 1 Minute, pause: 500ms, tries: '2'}\nApiCommits: no");
    let mirror = folder.registry.as_mirror();
    folder
        .bot
        .run(&["run", "--config=own.yaml", "--dry-run", "--mirror", &mirror])
        .exits(0)
        .says("1.1.0");
}

#[test]
fn a_slip_is_named_at_its_own_line_with_what_was_meant() {
    for (text, line, words) in [
        ("# minimumAg\ndraft: no\nminimumAg: 3d", 3, "did you mean `minimumAge`?"),
        (
            "automations:\n  - match: a/b\n    ignore:\n      polices: [a]",
            4,
            "did you mean `policies`?",
        ),
        ("\nsplit: majr", 2, "did you mean `major`?"),
        ("\nautoMerge: [pach]", 2, "did you mean `patch`?"),
        ("draft: no\nDraft: yes", 2, "`draft` is given twice"),
        ("draft: no\n---\ndraft: yes", 3, "second document"),
        ("\nminimumAge: 3M", 2, "minutes or months"),
        ("\nminimumAge:\u{a0}3d\ndraft: no", 2, "no-break space"),
        ("draft: no\nminimumAge:\u{a0}3d\nsplit: no", 2, "no-break space"),
        ("variables:\n  A: b\n  1st: c", 3, "`1st`"),
    ] {
        let outcome = with(".imagebump.yaml", text).run(&["plan"]).exits(2).says(words);
        outcome.says(&format!(".imagebump.yaml:{line}"));
    }
}

#[test]
fn a_finding_has_the_line_of_its_setting_and_not_of_a_comment() {
    let text = "# window: '@weekly', ns/gone, soak\nlabels: ['@weekly', ns/gone]\nwindow: '@weekly'\n\
                ignore:\n  policies: [ns/gone]\nautomations:\n  - match: default\n    soak: 1h\n";
    assert_eq!(
        with(".github/imagebump.yml", text).check().says("`* 0 * * 0`").diagnostics(),
        [
            "narrow-window .github/imagebump.yml:3",
            "unmatched-setting .github/imagebump.yml:5",
            "unmatched-setting .github/imagebump.yml:8"
        ]
    );
}

#[test]
fn a_name_that_two_namespaces_have_holds_both_and_says_so() {
    for (text, code) in [
        ("ignore: {policies: web}", "unmatched-setting"),
        ("together: [web, ns/web]", "invalid-gate"),
    ] {
        let folder = with(".imagebump.yaml", text);
        let other = |text: String| text.replace(": ns}", ": other}").replace("ns:", "other:");
        folder.write(
            "other.yaml",
            other(policy("web") + &automation("a", ".", "")) + &automation("a", ".", ""),
        );
        folder.write("b.yaml", other(app("web", "1.0.0")));
        assert!(folder.plan().says(code).says("`ns/web` and `other/web`").changes().is_empty());
    }
}
