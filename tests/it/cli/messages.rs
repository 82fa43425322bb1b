//! What holds and errors say, how wide the output is, and what logs look like.

use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::folder::Folder;
use crate::support::forge::{Kind, MergeStyle};
use crate::support::manifests::{ONE_X, app, automation, marked, object, policy, policy_for};
use crate::support::world::World;

/// The `reason` of each target.
fn reasons(folder: &Folder) -> Vec<String> {
    let report = folder.plan().report();
    let targets = report["targets"].as_array().unwrap().iter();
    targets.map(|target| target["reason"].as_str().unwrap_or_default().to_owned()).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in: {text}"));
}

#[test]
fn a_refused_login_is_the_reason_of_the_value_and_of_its_partner() {
    let folder = Folder::of(&[
        ("flux.yaml", policy("web") + &policy("api")),
        ("a.yaml", app("web", "1.0.0")),
        ("b.yaml", app("api", "1.0.0")),
    ]);
    folder.registry.fail("/api/", 401);
    let refusal = ["`registry.test/api`", &folder.registry.host, "401", "docker login"];
    assert_eq!(reasons(&folder)[0], "");
    assert_has(&reasons(&folder)[1], &refusal);
    let text = folder.run(&["plan"]).exits(1).stdout;
    let (_, row) = text.split_once("\nb.yaml:1").unwrap();
    assert_has(row.split("\n\n").next().unwrap(), &["unknown: ", "401"]);

    // In a log, each message stays on one line.
    folder.run(&["apply"]).exits(1).says(&reasons(&folder)[1]);

    folder.write(".imagebump.yaml", "together: [web, api]");
    let [web, api] = reasons(&folder).try_into().unwrap();
    assert_has(&web, &[&refusal[..], &["`ns/web` moves only `together`"]].concat());
    assert!(api.starts_with("cannot list the tags of `registry.test/api`"), "{api}");
}

#[test]
fn a_reason_names_the_policy_the_cause_and_the_way_out() {
    let with = |spec: &str| policy_for("web", "registry.test/web", spec);
    for (file, text, parts) in [
        (
            "flux.yaml",
            with("policy: {semver: {range: one}}"),
            ["`ns/web`", "flux.yaml:10", "`one`", "write a range"],
        ),
        (
            "flux.yaml",
            with("policy: {semver: {range: 9.x}}"),
            ["`ns/web`", "registry.test/web", "9.x", "change the range"],
        ),
        (
            "flux.yaml",
            with(&format!("{ONE_X}, suspend: true")),
            ["`ns/web`", "suspended", "remove", "`suspend: true`"],
        ),
        (
            "b.yaml",
            automation("all", ".", "suspend: true"),
            ["`ns/web`", "`ns/all`", "remove", "`suspend: true`"],
        ),
        (
            ".imagebump.yaml",
            "promoteFrom: ns/gone".to_owned(),
            ["`ns/web`", ".imagebump.yaml:1", "`promoteFrom: ns/gone`", "name"],
        ),
        (
            ".github/imagebump.yml",
            "ignore: {policies: web}".to_owned(),
            ["`ns/web`", "`.github/imagebump.yml`", "take it out", "`ignore.policies`"],
        ),
        (
            ".imagebump.yml",
            "ignore: {paths: a.yaml}".to_owned(),
            ["`ns/web`", "`.imagebump.yml`", "take it out", "`ignore.paths`"],
        ),
    ] {
        let folder = Folder::of(&[
            ("flux.yaml", policy("web")),
            ("a.yaml", app("web", "1.0.0")),
            (file, text),
        ]);
        assert_has(&reasons(&folder)[0], &parts);
    }
}

#[test]
fn a_pull_request_says_whose_values_stay_and_which_file_says_so() {
    let world = World::new(Kind::GitHub);
    world.person.pushes(
        "main",
        &[(".github/imagebump.yml", "ignore: {policies: api}\nautoMerge: patch".to_owned())],
    );
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    assert_has(
        &world.only_open_pull().body,
        &[
            "- `.github/imagebump.yml` ignores the policy `ns/api`; take it out of `ignore.policies`",
            "`autoMerge` does not list `minor`, the kind of the update of `ns/web`; merge it by hand",
        ],
    );
}

#[test]
fn a_held_version_was_either_declined_or_reverted() {
    let reason = |world: &World| {
        let report = world.run().outcome.exits(0).report();
        report["targets"][1]["reason"].as_str().unwrap().to_owned()
    };
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.close(pull.number);
    let declined =
        format!("1.1.0 of `registry.test/web` was declined in pull request {}", pull.number);
    assert_has(&reason(&world), &[&declined, "Start over"]);

    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.merge(pull.number, MergeStyle::Merge, true);
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.0"))]);
    let reverted =
        format!("1.1.0 of `registry.test/web` was reverted after pull request {}", pull.number);
    assert_has(&reason(&world), &[&reverted, "Start over"]);
}

#[test]
fn init_and_plan_fit_100_columns_lose_no_text_and_end_with_the_summary() {
    let path = format!("platform-engineering/{}/payments-gateway", ["a-long-project"; 5].join("/"));
    let image = format!("europe-west4-docker.example.test/{path}");
    let file = format!("clusters/production/{}/deployment.yaml", ["a-long-folder"; 7].join("/"));
    let folder = Folder::empty();
    folder.registry.set(&path, &["1.0.0", "1.1.0"]);
    let digest = |tag| crate::support::registry::digest(&path, tag);
    let compose = format!(
        "services:\n  a:\n    image: {image}:1.0.0@{}\n  b:\n    image: {image}-gone:1.0.0\n",
        digest("1.0.0")
    );
    folder.write(&file.replace("deployment", "compose"), compose);
    let ending = |args: &[&str], code| {
        let text = folder.run(args).exits(code).stdout;
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
        let joined = Regex::new(r"\n[-+ ] ↪ |\s").unwrap().replace_all(&text, "").into_owned();
        (joined, Vec::from_iter(text.lines().rev().take(2).map(str::to_owned)))
    };
    let (text, last) = ending(&["init", "--write"], 1);
    assert_has(&text, &[&format!("+image:{image}:1.0.0@{}#{{", digest("1.0.0"))]);
    assert_eq!(last[1], "2 images: 1 with a new marker, 1 left alone.");

    let lost = object("ImageRepository", "lost", &format!("image: {image}-gone"))
        + &object("ImagePolicy", "lost", &format!("imageRepositoryRef: {{name: lost}}, {ONE_X}"));
    folder.write(
        &file,
        lost + &automation("all", ".", "") + "---\n" + &marked("tag", "1.0.0", "lost:tag"),
    );
    let (text, last) = ending(&["plan"], 1);
    assert_has(&text, &[&file, &format!("+image:{image}:1.1.0@{}#{{", digest("1.1.0"))]);
    assert_eq!(
        last,
        [
            "Nothing was written. `imagebump apply` would edit 1 file.",
            "2 managed values: 1 behind, 1 unknown."
        ]
    );
}

#[test]
fn the_log_of_a_pass_has_no_rust_syntax() {
    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[(".imagebump.yaml", "labels: images".to_owned())]);
    world.registry.publish("web", "1.1.0");
    let log = world.run().outcome.exits(0).says("running git").says("attached").stderr;
    let rust = Regex::new(r#"=(Some\(|None\b|Ok\(|Err\(|[\[{]|[A-Z][a-z]+[( \n])"#).unwrap();
    assert_eq!(log.lines().find(|line| rust.is_match(line)), None);
}

/// `{:?}` may build a key, but it may not stand among words, and no field of a log may be `?value`.
#[test]
fn no_message_or_log_field_is_formatted_for_debugging() {
    let field = Regex::new(
        r"\b(trace|debug|info|warn|error|\w+_span|event)!\(([^;]*[(,=]\s*)?\?[\w&*][^;]*",
    )
    .unwrap();
    let literal = Regex::new(r#""(?s:\\.|[^"\\])*""#).unwrap();
    let [debug, word] =
        [r"\{\w*:#?\?\}", r#"[ "][a-z]+[ ,"]"#].map(|text| Regex::new(text).unwrap());
    let mut found = Vec::new();
    for entry in
        WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).into_iter().map(Result::unwrap)
    {
        let file = entry.path().strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().to_str().unwrap();
        if !file.ends_with(".rs") || file.contains("tests") || file.contains("fuzz") {
            continue;
        }
        let text = fs::read_to_string(entry.path()).unwrap().replace("'\"'", "");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let messages = literal
            .find_iter(code)
            .filter(|text| debug.is_match(text.as_str()) && word.is_match(text.as_str()));
        found.extend(
            field.find_iter(code).chain(messages).map(|text| format!("{file}: {}", text.as_str())),
        );
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}
