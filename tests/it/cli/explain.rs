//! `explain`: why a value moves or stays.

use serde_json::{Value, json};

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::manifests::{
    ONE_X, app, automation, marked, marker, object, policy, policy_for,
};
use crate::support::registry::digest;

fn explain(folder: &Folder, what: &str) -> Outcome {
    folder.run(&["explain", what, "--output", "json"])
}

/// The policy `web` with this `spec` and these tags, and a value at 1.0.0 in `a.yaml`.
fn with(spec: &str, tags: &str) -> Folder {
    let folder = Folder::empty();
    folder.registry.set("web", &tags.split_whitespace().collect::<Vec<_>>());
    folder.write("flux.yaml", policy_for("web", "registry.test/web", spec));
    folder.write("a.yaml", app("web", "1.0.0"));
    folder
}

fn funnel(folder: &Folder) -> Value {
    explain(folder, "ns:web").json()["policies"][0]["funnel"].clone()
}

/// Each as `KIND WINNER`.
fn hints(funnel: &Value) -> Vec<String> {
    let describe = |hint: &Value| {
        format!("{} {}", hint["kind"].as_str().unwrap(), hint["wouldWin"].as_str().unwrap_or("-"))
    };
    funnel["hints"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn the_text_shows_the_chain_the_funnel_and_the_newer_tags_that_lost() {
    let folder = with(ONE_X, "1.0.0 1.1.0 1.2.0-rc.1 2.0.0 latest a.sig");
    folder.write("auto.yaml", automation("images", ".", ""));
    let outcome = folder.run(&["explain", "ns:web"]).exits(0);
    let funnel = "
  tags listed   6
  excluded      1  a.sig
  filtered out  0
  unparsable    1  latest
  out of range  2  2.0.0, 1.2.0-rc.1
  candidates    2  1.1.0, 1.0.0
  winner        1.1.0
";
    outcome
        .says("Value a.yaml:1\n  value         1.0.0\n  policy        ns/web (flux.yaml:")
        .says("  automation    ns/images, path . (auto.yaml:")
        .says("  result        bump to 1.1.0\n")
        .says("  image         registry.test/web (flux.yaml:")
        .says("  rule          semver 1.x (flux.yaml:")
        .says(funnel)
        .says("write the range as `1.x-0`, and `1.2.0-rc.1` wins (flux.yaml:")
        .says("change the range to `2.x`, and `2.0.0` wins");
    assert_eq!(folder.read("a.yaml"), app("web", "1.0.0"));
}

#[test]
fn every_spelling_names_the_same_value() {
    let folder = with(ONE_X, "1.0.0 1.1.0");
    let expected = explain(&folder, "ns:web").exits(0).json();
    assert_eq!(expected["targets"][0]["new"], "1.1.0");
    let absolute =
        format!("{}:1", folder.bot.path("repo/a.yaml").canonicalize().unwrap().display());
    for what in
        ["ns/web", "ns:web:tag", "a.yaml:1", "./a.yaml:1", "repo/a.yaml:1", "a.yaml:1:6", &absolute]
    {
        assert_eq!(explain(&folder, what).exits(0).json(), expected, "{what}");
    }
}

#[test]
fn only_the_image_concerned_is_looked_up_and_only_its_faults_count() {
    let folder = with(ONE_X, "1.0.0 1.1.0");
    folder.write("api.yaml", policy("api") + "---\n" + &app("api", "1.0.0"));
    folder.write("bad.yaml", policy_for("bad", "registry.test/bad", "policy: {}"));
    assert_eq!(explain(&folder, "a.yaml:1").exits(0).diagnostics(), [""; 0]);
    assert!(folder.registry.asked("api").is_empty());
    assert_eq!(folder.registry.asked("web/tags/list").len(), 1);
}

#[test]
fn each_state_is_the_one_that_plan_decides() {
    let folder = with(ONE_X, "1.0.0 1.1.0");
    let lines = [("a", "1.1.0"), ("b", "2.0.0"), ("c", "1.5.0")];
    folder.write("a.yaml", lines.map(|(key, tag)| marked(key, tag, "web:tag")).concat());
    // The digest stays only because of the tag beside it.
    let pinned = marked("digest", &digest("old", "old"), "web:digest");
    folder.write("b.yaml", app("web", "1.1.0") + &pinned);
    let planned = folder.plan().json()["targets"].as_array().unwrap().clone();
    assert_eq!(planned.len(), 5);
    for target in planned {
        let what = format!("{}:{}", target["file"].as_str().unwrap(), target["line"]);
        let explained = explain(&folder, &what).exits(0).json()["targets"].clone();
        assert_eq!(explained.as_array().unwrap().len(), 1);
        for (key, value) in target.as_object().unwrap() {
            assert_eq!(&explained[0][key], value, "{what} {key}");
        }
    }
    folder
        .run(&["explain", "ns:web"])
        .says("2.0.0 (this tag is out of range)")
        .says("1.5.0 (the registry does not list this tag)")
        .says("bump to 1.1.0, a downgrade");
}

#[test]
fn following_a_hint_gives_the_winner_that_it_names() {
    let semver = |range: &str| format!("policy: {{semver: {{range: '{range}'}}}}");
    let numerical = "policy: {numerical: {}}";
    let filtered = |filter: &str, rule: &str| format!("filterTags: {filter}, {rule}");
    let stamp = |extract: &str| format!("{{pattern: '^m-(?P<ts>[0-9]+)$', extract: '{extract}'}}");
    let alpine = r"{pattern: '^(?P<version>v?[0-9]+\.[0-9]+)-alpine$', extract: '$version.0'}";
    let bounded = ">=1.0.0-0 <2.0.0-0";
    let cases = [
        (
            "1.1.0-rc.1 2.0.0-rc.1",
            semver(">=1.0.0 <2.0.0"),
            "prerelease 1.1.0-rc.1",
            bounded,
            semver(bounded),
        ),
        ("0.9.0 3.1.0 3.0.0", semver("1.x"), "out-of-range 3.1.0", "`3.x`", semver("3.x")),
        (
            "1.9-alpine 1.10-alpine 2.0-alpine",
            semver("1.x"),
            "short-version 1.10-alpine",
            alpine,
            filtered(alpine, ONE_X),
        ),
        (
            "9 10 latest",
            numerical.into(),
            "not-a-number 10",
            "`^[0-9]+$`",
            filtered("{pattern: '^[0-9]+$'}", numerical),
        ),
        (
            "m-9 m-10",
            filtered(&stamp("$time"), numerical),
            "unknown-group m-10",
            "extract: '$ts'",
            filtered(&stamp("$ts"), numerical),
        ),
        (
            "1.0.0 1.1.0",
            filtered("{pattern: ^v}", ONE_X),
            "filtered-out 1.1.0",
            "remove `filterTags`",
            ONE_X.into(),
        ),
    ];
    for (tags, spec, hint, advice, repaired) in cases {
        let folder = with(&spec, tags);
        let outcome = explain(&folder, "ns:web").exits(1);
        let found = outcome.json()["policies"][0]["funnel"].clone();
        assert_eq!((&found["winner"], hints(&found)[0].as_str()), (&Value::Null, hint));
        let remedy = found["hints"][0]["remedy"].as_str().unwrap();
        assert!(remedy.contains(advice), "{remedy}");
        let planned = folder.plan().json()["diagnostics"].clone();
        assert_eq!(outcome.json()["diagnostics"], planned);
        assert_eq!(
            (&planned[0]["code"], &planned[0]["remedy"]),
            (&json!("no-candidate"), &json!(remedy))
        );

        folder.write("flux.yaml", policy_for("web", "registry.test/web", &repaired));
        assert_eq!(funnel(&folder)["winner"], found["hints"][0]["wouldWin"], "{hint}");
    }
}

#[test]
fn a_hint_names_no_winner_where_it_knows_none() {
    let glob = "filterTags: {pattern: '^main-*$'}, policy: {alphabetical: {}}";
    for (spec, tags, expected) in [
        (glob, "main-a main-b", &["filtered-out -"][..]),
        (ONE_X, "latest main", &["no-version -"]),
        (ONE_X, "a.sig", &["excluded -"]),
        ("policy: {numerical: {}}", "latest", &["not-a-number -"]),
        (ONE_X, "", &[]),
        // Older tags that lost are no news.
        (ONE_X, "0.9.0 1.0 1.1.0-rc.1 1.1.0", &[]),
    ] {
        assert_eq!(hints(&funnel(&with(spec, tags))), expected, "{tags}");
    }
}

#[test]
fn an_exclusion_that_drops_a_better_tag_is_named() {
    let folder = with(ONE_X, "1.0.0 1.1.0");
    for (list, winner) in [("['^x', '1']", Value::Null), (r"['^x', '^1\.1']", json!("1.0.0"))] {
        let spec = format!("image: registry.test/web, exclusionList: {list}");
        let policy = format!("imageRepositoryRef: {{name: web}}, {ONE_X}");
        let objects =
            object("ImageRepository", "web", &spec) + &object("ImagePolicy", "web", &policy);
        folder.write("flux.yaml", objects);
        let found = funnel(&folder);
        assert_eq!((&found["winner"], hints(&found)), (&winner, vec!["excluded 1.1.0".to_owned()]));
        assert!(!found["hints"][0]["remedy"].as_str().unwrap().contains("^x"));
    }
}

#[test]
fn a_policy_without_a_marker_still_has_its_funnel() {
    let folder = Folder::with_web();
    folder.run(&["explain", "ns:web"]).exits(0).says("No marker names").says("winner        1.1.0");
    folder.registry.set("web", &["latest"]);
    explain(&folder, "ns:web").exits(1).says("no-candidate");
    folder.registry.fail("tags", 403);
    explain(&folder, "ns:web").exits(1).says(r#""code": "registry""#);
}

#[test]
fn a_held_value_shows_why_and_what_would_win() {
    let folder = with(ONE_X, "1.0.0 1.1.0");
    folder.write("other/b.yaml", "a: 1\n");
    for (automation, diagnostics) in [
        (automation("images", ".", "suspend: true"), &[][..]),
        (automation("images", "other", ""), &["uncovered-marker a.yaml:1"]),
    ] {
        folder.write("auto.yaml", automation);
        assert_eq!(explain(&folder, "a.yaml:1").exits(0).diagnostics(), diagnostics);
        folder.run(&["explain", "a.yaml:1"]).says("held, because").says("winner        1.1.0");
    }
    folder.write("auto.yaml", automation("images", "nowhere", ""));
    explain(&folder, "a.yaml:1").exits(1).says("missing-update-path");
}

#[test]
fn equal_definitions_share_a_funnel_and_others_have_their_own() {
    let folder = Folder::empty();
    folder.registry.set("web", &["1.1.0", "2.0.0"]);
    for (cluster, range) in [("a", "1.x"), ("b", "2.x"), ("c", "1.x")] {
        folder.write(&format!("{cluster}/flux.yaml"), policy("web").replace("1.x", range));
    }
    let report = explain(&folder, "ns:web").json();
    let summary = |policy: &Value| {
        let definitions = policy["definitions"].as_array().unwrap().iter();
        json!([
            policy["funnel"]["winner"],
            definitions.map(|d| &d["at"]["file"]).collect::<Vec<_>>()
        ])
    };
    let found: Vec<_> = report["policies"].as_array().unwrap().iter().map(summary).collect();
    assert_eq!(
        found,
        [json!(["1.1.0", ["a/flux.yaml", "c/flux.yaml"]]), json!(["2.0.0", ["b/flux.yaml"]])]
    );
    assert_eq!(folder.registry.asked("tags/list").len(), 1);

    folder.write("app.yaml", app("web", "1.0.0"));
    let outcome = folder.run(&["explain", "app.yaml:1"]).exits(1);
    outcome.says("ambiguous-policy").says("Policy ns/web, variant 2 of 2");
}

#[test]
fn a_broken_policy_or_registry_leaves_the_value_unknown() {
    let folder = with("policy: {semver: {range: newest}}", "1.1.0");
    let outcome = folder.run(&["explain", "a.yaml:1"]).exits(1);
    outcome.says("unknown, because").says("invalid-policy").hides("tags listed");
    assert!(folder.registry.asked("").is_empty());

    folder.write("flux.yaml", policy("web"));
    folder.registry.fail("tags", 403);
    let report = explain(&folder, "a.yaml:1").exits(1).json();
    assert_eq!(report["targets"][0]["state"], "unknown");
    assert_eq!(report["policies"][0]["funnel"], Value::Null);
    assert_eq!(report["diagnostics"], folder.plan().json()["diagnostics"]);
}

#[test]
fn a_subject_that_names_nothing_is_bad_usage_with_a_suggestion() {
    let folder = with(ONE_X, "1.1.0");
    for (what, suggestion) in [
        ("ns:wbe", "did you mean `ns:web`?"),
        ("other:web", "did you mean `ns:web`?"),
        ("wbe", "did you mean `ns:web`?"),
        ("ns:12345", "name one of `ns:web`"),
        ("ns:web:colour", "NAMESPACE:NAME"),
        ("", "NAMESPACE:NAME"),
        ("a.yaml:3", "marked lines: 1"),
        ("a.yaml", "marked lines: 1"),
        ("flux.yaml:1", "no working marker"),
        ("../a.yaml:1", "there is no file"),
    ] {
        assert_eq!(explain(&folder, what).exits(2).says(suggestion).stdout, "", "{what}");
    }
    assert!(folder.registry.asked("").is_empty());
}

#[test]
fn a_marker_that_does_nothing_is_explained_by_its_diagnostic() {
    let folder = with(ONE_X, "1.1.0");
    folder.write("b.yaml", format!("{}\n{}", marker("web"), app("wbe", "1.0.0")));
    explain(&folder, "b.yaml:1").exits(1).says("misplaced-marker").says("marked lines: 2");
    assert_eq!(explain(&folder, "b.yaml:2").exits(0).diagnostics(), ["unknown-policy b.yaml:2"]);
    folder.write("flux.yaml", policy("web") + "a: b: c\n");
    explain(&folder, "ns:web").exits(1).says("invalid-yaml");
    explain(&folder, "ns:api").exits(1).says("invalid-yaml");
}

#[test]
fn beside_a_bump_a_folder_without_a_remote_says_that_it_cannot_see_what_was_declined() {
    let folder = Folder::with_web();
    folder.write("app.yaml", app("web", "1.0.0"));
    folder.run(&["explain", "ns:web"]).exits(0).says("knows no declined versions");
    folder.write("app.yaml", app("web", "1.1.0"));
    folder.run(&["explain", "ns:web"]).exits(0).hides("knows no declined versions");
}
