//! What `plan`, `explain` and `check` say of followed values, and of versions beyond a range.

use serde_json::json;

use super::{compose, following};
use crate::support::folder::Folder;
use crate::support::manifests::app;

#[test]
fn a_major_stands_beside_the_routine_update() {
    let folder = following(&[("compose.yaml", &compose("web:1.0.0"))]);
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), ["follow/default compose.yaml web:1.1.0"]);
    assert_eq!(outcome.each("name"), ["follow/default"]);
    let [target] = &outcome.report()["targets"].as_array().unwrap().clone()[..] else { panic!() };
    assert_eq!(
        [&target["wanted"], &target["major"], &target["newer"]],
        [&json!("web:1.1.0"), &json!("web:2.0.0"), &json!(null)]
    );
    folder.run(&["plan"]).says("MAJOR").says("1 major update besides");
    for name in ["web", "docker.io/library/web:1.0.0", "compose.yaml:3"] {
        folder
            .run(&["explain", name])
            .exits(0)
            .says("bump to web:1.1.0")
            .says("major         web:2.0.0");
    }
    folder.run(&["explain", "wbe"]).exits(2).says("name one of `web`");
    folder.run(&["apply", "--major"]).exits(0);
    assert_eq!(folder.read("compose.yaml"), compose("web:2.0.0"));
}

#[test]
fn a_stray_tag_gives_way_and_nothing_waits_for_it() {
    let folder = following(&[("compose.yaml", &compose("web:1.0.0"))]);
    for (tag, year) in [("1.0.0", 2025), ("2.0.0", 2025), ("9.0.0", 2020)] {
        folder.registry.publish_at("library/web", tag, &format!("{year}-01-01T00:00:00Z"));
    }
    assert_eq!(folder.plan().exits(0).hides("9.0.0").report()["targets"][0]["major"], "web:2.0.0");
}

#[test]
fn a_version_outside_any_range_is_mentioned() {
    let marked = Folder::with_web();
    marked.write("app.yaml", app("web", "1.1.0"));
    let narrowed = following(&[("compose.yaml", &compose("web:1.0.0"))]);
    narrowed.write(".imagebump.yaml", "follow: all\nrules: [{match: web, versions: 1.0.x}]");
    for folder in [marked, narrowed] {
        assert_eq!(folder.plan().exits(0).report()["targets"][0]["newer"], "2.0.0");
        folder.run(&["plan"]).says("OUT OF RANGE");
        folder.run(&["explain", "web"]).exits(0).says("2.0.0, which is out of range");
    }
}

#[test]
fn coverage_counts_every_reference_and_an_unmanaged_repository_hears_of_follow() {
    let folder = Folder::of(&[
        ("compose.yaml", compose("web:1.0.0")),
        ("Dockerfile", "FROM web:1.0.0\nFROM redis\n".to_owned()),
        (".gitlab-ci.yml", "image: $CI_REGISTRY/web:1.0.0\n".to_owned()),
    ]);
    folder.run(&["plan"]).exits(0).says("`follow: all`");
    folder.run(&["check"]).exits(0).says("`follow: all`");
    folder.run(&["explain", "web"]).says("`--follow all`");
    folder.run(&["check", "--coverage"]).exits(0).says("0 of 4 images managed");
    let outcome = folder.run(&["check", "--coverage", "--follow", "all"]).exits(0);
    outcome.says("2 of 4 images managed").says("because it has no tag");
    assert!(folder.registry.asked("").is_empty());
}

#[test]
fn coverage_without_follow_finds_no_fault_with_what_follow_would_manage() {
    let folder = Folder::of(&[("compose.yaml", compose("web:${WEB:-1.4.0}"))]);
    let outcome = folder.run(&["check", "--coverage"]).exits(0).says("0 of 1 image managed");
    outcome.says("web:1.4.0").says("`follow` does not cover it").hides("no variable replaced");
}

#[test]
fn coverage_without_follow_has_every_image_of_a_line() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n\
               spec: {containers: [{name: a, image: 'web:1.0.0'}, {name: b, image: 'api:${TAG}'}]}\n";
    let outcome = Folder::of(&[("pod.yaml", pod.to_owned())]).run(&["check", "--coverage"]);
    outcome.says("0 of 2 images managed").says("web:1.0.0").says("api:${TAG}");
}

#[test]
fn coverage_has_a_dependency_whose_repository_only_helm_knows() {
    let chart = "apiVersion: v2\nname: a\nversion: 1.0.0\ndependencies:\n- {name: db, version: 1.0.0, repository: '@stable'}\n";
    let outcome = following(&[("Chart.yaml", chart)]).run(&["check", "--coverage"]).exits(0);
    outcome.says("0 of 1 image managed").says("db:1.0.0").says("write its URL");
}

#[test]
fn a_tag_from_which_another_differs_only_by_a_hash_is_held() {
    for (current, state) in [
        ("1.0.0-abc1234", "held"),
        ("1.0.0-def5678", "held"),
        ("0.9.0-abc1234", "held"),
        ("2.0.0-abc1234", "current"),
    ] {
        let folder = following(&[("compose.yaml", &compose(&format!("db:{current}")))]);
        let tags =
            ["0.9.0-abc1234", "0.9.0-def5678", "1.0.0-abc1234", "1.0.0-def5678", "2.0.0-abc1234"];
        folder.registry.set("library/db", &tags);
        let target = &folder.run(&["plan", "--output=json"]).exits(0).json()["targets"][0];
        assert_eq!(target["state"], state, "{target}");
        assert_eq!(
            target["reason"].as_str().is_some_and(|why| why.contains("commit hash")),
            state == "held"
        );
    }
}

#[test]
fn a_tag_that_cannot_move_costs_no_request() {
    let folder = following(&[
        ("compose.yaml", &compose("web:latest")),
        ("Dockerfile", "FROM web:sha-3f2a9c1\n"),
    ]);
    let targets = &folder.plan().exits(0).report()["targets"];
    assert_eq!([&targets[0]["state"], &targets[1]["state"]], ["held", "current"]);
    assert!(folder.registry.asked("").is_empty());
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let folder = following(&[("compose.yaml", &compose("web:1.0.0"))]);
    for (settings, exit, words) in [
        ("follow: everything", 2, "expected `all`, `images`, `charts` or `false`"),
        ("maxOpen: 0", 2, "1 or more"),
        ("split: [kind, images]", 2, "did you mean `image`"),
        ("titlePrefix: \"a\\nb\"", 2, "one line"),
        (
            "follow: all\nrules: [{match: wbe, ignore: true}]",
            0,
            "`wbe` in `rules` matches no image",
        ),
        (
            "follow: all\ngroups: {prod: [overlays/prod]}",
            0,
            "`overlays/prod` in `groups` matches no file",
        ),
    ] {
        folder.write(".imagebump.yaml", settings);
        folder.run(&["check"]).exits(exit).says(words).says(".imagebump.yaml:");
    }
}
