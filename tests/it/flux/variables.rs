//! postBuild substitution, and the variables that people supply.

use crate::support::folder::Folder;
use crate::support::manifests::{app, automation, policy, policy_for, sync};

/// The cluster applies `web` with this range, through a Kustomization with this `postBuild`.
fn ranged(range: &str, post_build: &str) -> Folder {
    Folder::cluster(&[
        ("c/sync.yaml", sync("images", "images", &format!("postBuild: {{{post_build}}}"))),
        ("images/web.yaml", policy("web").replace("1.x", &format!("\"{range}\""))),
    ])
}

fn store(kind: &str, name: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: ns}}\ndata: {{{data}}}\n"
    )
}

fn from(sources: &[&str]) -> String {
    let entry = |source: &&str| {
        source.split_once(' ').map(|(kind, name)| format!("{{kind: {kind}, name: {name}}}"))
    };
    format!("substituteFrom: [{}]", sources.iter().filter_map(entry).collect::<Vec<_>>().join(", "))
}

/// The new tag, or the code of the one diagnostic.
fn result(folder: &Folder, flags: &[&str]) -> String {
    let outcome = folder.run(&[&["plan", "--output=json"], flags].concat());
    match (&outcome.changes()[..], &outcome.diagnostics()[..]) {
        ([change], []) => change.rsplit(' ').next().unwrap().to_owned(),
        ([], [diagnostic]) if outcome.code == 1 => diagnostic.split(' ').next().unwrap().to_owned(),
        _ => panic!("{}", outcome.text()),
    }
}

#[test]
fn later_sources_win_and_substitute_wins_over_all() {
    for (post_build, tag) in [
        (from(&["ConfigMap one"]), "1.1.0"),
        (from(&["ConfigMap one", "ConfigMap two"]), "2.0.0"),
        (from(&["Secret absent", "ConfigMap two"]), "2.0.0"),
        (from(&["ConfigMap two", "Secret absent"]), "unknown-variable"),
        (from(&["ConfigMap two", "Secret absent"]) + ", substitute: {v: '1.0'}", "1.0.5"),
        (from(&["ConfigMap two"]) + ", substitute: {v: '1.0'}", "1.0.5"),
    ] {
        let folder = ranged("${v}.x", &post_build);
        folder.write(
            "c/vars.yaml",
            store("ConfigMap", "one", "v: '1'") + &store("ConfigMap", "two", "v: \"2\\n\""),
        );
        assert_eq!(result(&folder, &[]), tag, "{post_build}");
    }
}

#[test]
fn a_config_map_may_come_from_a_later_kustomization_that_has_variables_itself() {
    let folder = ranged("${v}.x", &from(&["ConfigMap vars"]));
    folder.write("c/z.yaml", sync("config", "config", "postBuild: {substitute: {major: '2'}}"));
    folder.write("config/vars.yaml", store("ConfigMap", "vars", "v: '${major}'"));
    assert_eq!(result(&folder, &[]), "2.0.0");
}

#[test]
fn a_default_applies_only_where_the_variable_is_known_to_be_unset() {
    for (post_build, expected) in [
        ("substitute: {other: x}".to_owned(), "2.0.0"),
        ("substituteStrategy: Always".to_owned(), "2.0.0"),
        (from(&["Secret unrelated"]), "2.0.0"),
        (String::new(), "unknown-variable"),
        (from(&["Secret absent"]), "unknown-variable"),
        (from(&["Secret hush"]), "unknown-variable"),
        (from(&["ConfigMap encrypted"]), "unknown-variable"),
    ] {
        let folder = ranged("${v:=2}.x", &post_build);
        let secrets =
            store("Secret", "unrelated", "w: eA==") + &store("Secret", "hush", "v: aHVzaA==");
        folder.write(
            "c/vars.yaml",
            secrets + &store("ConfigMap", "encrypted", "v: 'ENC[AES256_GCM,data:x]'"),
        );
        assert_eq!(result(&folder, &[]), expected, "{post_build}");
        folder.run(&["check"]).hides("aHVzaA");
    }
}

#[test]
fn an_unknown_variable_is_named_with_its_scope_its_source_and_the_remedy() {
    let outcome = ranged("${v}.x", &from(&["Secret hush"])).plan().exits(1);
    assert_eq!(outcome.diagnostics(), ["unknown-variable images/web.yaml:10"]);
    assert_eq!(outcome.report()["targets"][0]["state"], "unknown");
    outcome
        .says("in cluster `c`")
        .says("Secret `ns/hush`")
        .says("c/sync.yaml:2")
        .says("--var v=VALUE");
}

#[test]
fn supplied_variables_fill_in_what_git_lacks_and_nothing_else() {
    let folder = ranged("${v}.x", &from(&["Secret hush"]));
    folder.write(".imagebump.yaml", "variables:\n  v: 1.0\n");
    assert_eq!(result(&folder, &[]), "1.0.5");
    assert_eq!(result(&folder, &["--var", "v=2"]), "2.0.0");
    assert_eq!(result(&ranged("${v}.x", "substitute: {v: '1'}"), &["--var", "v=2"]), "1.1.0");

    let loose = Folder::of(&[
        ("web.yaml", policy("web").replace("1.x", "'${v}'")),
        ("a.yaml", app("web", "1.0.0")),
    ]);
    assert_eq!(result(&loose, &[]), "unknown-variable");
    assert_eq!(result(&loose, &["--var", "v=>=1.0.0 <2.0.0"]), "1.1.0");
}

#[test]
fn a_badly_supplied_variable_is_a_usage_error() {
    let folder = ranged("1.x", "");
    folder.run(&["plan", "--var", "hush"]).exits(2).says("NAME=VALUE").hides("hush");
    folder.run(&["plan", "--var", "a.b=hush"]).exits(2).says("`a.b`").hides("hush");
    folder.write(".imagebump.yaml", "variables: {1x: y}\n");
    folder.run(&["check"]).exits(2).says(".imagebump.yaml").says("`1x`");
}

#[test]
fn children_inherit_nothing_and_a_disabled_object_is_left_alone() {
    let folder = ranged("${v}.x", "substitute: {other: x}");
    let child = |post_build: &str| {
        sync("images", "images", &format!("postBuild: {{substitute: {{{post_build}}}}}"))
    };
    folder.write("c/sync.yaml", sync("parent", "parent", "postBuild: {substitute: {v: '2'}}"));
    folder.write("parent/child.yaml", child("other: x"));
    assert_eq!(result(&folder, &[]), "unknown-variable");
    folder.write("parent/child.yaml", child("v: '${v}'"));
    assert_eq!(result(&folder, &[]), "2.0.0");

    let off = "namespace: ns, annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}";
    folder.write("images/web.yaml", folder.read("images/web.yaml").replace("namespace: ns", off));
    folder.plan().exits(1).says("is disabled on the object");
}

#[test]
fn a_value_brings_its_own_type_and_quotes() {
    let folder = ranged("${range}", r#"substitute: {range: "'>=1.0.0 <1.1.0'", paused: 'false'}"#);
    folder.write(
        "images/web.yaml",
        folder.read("images/web.yaml").replace("{image: ", "{suspend: '${paused}', image: "),
    );
    assert_eq!(result(&folder, &[]), "1.0.5");
}

#[test]
fn a_group_in_extract_must_survive_substitution() {
    for (extract, post_build, expected) in [
        ("$ts", "substitute: {a: b}", "x-10"),
        ("$${ts}", "substitute: {a: b}", "x-10"),
        ("${ts}", "", "x-10"),
        ("${ts}", "substitute: {a: b}", "substituted-extract"),
        ("${1}", "substitute: {a: b}", "substituted-extract"),
        ("${ts}", "substitute: {ts: '5'}", "substituted-extract"),
        ("$${ts}", "", "substituted-extract"),
        ("${epoch}$ts", "substitute: {a: b}", "unknown-variable"),
    ] {
        let folder = ranged("1.x", post_build);
        folder.registry.set("web", &["y-9", "x-10"]);
        let spec = format!(
            "policy: {{numerical: {{}}}}, filterTags: {{pattern: '-(?P<ts>[0-9]+)$', extract: '{extract}'}}"
        );
        folder.write("images/web.yaml", policy_for("web", "registry.test/web", &spec));
        assert_eq!(result(&folder, &[]), expected, "{extract} with {post_build}");
    }
}

#[test]
fn a_policy_whose_name_is_unknown_is_not_reported_as_missing() {
    let folder = ranged("1.x", &from(&["Secret hush"]));
    folder.write(
        "images/web.yaml",
        policy_for("'w${rest}'", "registry.test/web", "policy: {semver: {range: 1.x}}"),
    );
    assert_eq!(result(&folder, &[]), "unknown-variable");
    assert_eq!(result(&folder, &["--var", "rest=eb"]), "1.1.0");
}

#[test]
fn an_unknown_variable_matters_only_where_it_decides() {
    let folder = ranged("1.x", &from(&["Secret hush"]));
    let git = "git: {push: {branch: '${x}'}, commit: {author: {email: '${x}'}, messageTemplate: 'For ${x}'}}";
    let labelled = policy("web").replace("namespace: ns", "namespace: ns, labels: {env: '${x}'}");
    folder.write(
        "images/web.yaml",
        labelled + &policy_for("idle", "${x}/idle", "policy: {numerical: {}}"),
    );
    folder.write("images/auto.yaml", automation("auto", ".", git));
    assert_eq!(result(&folder, &[]), "1.1.0");
    assert_eq!(folder.plan().each("commitMessage"), ["For ${x}"]);

    folder.write(
        "images/auto.yaml",
        automation("auto", ".", "policySelector: {matchLabels: {env: prod}}"),
    );
    assert_eq!(result(&folder, &[]), "unknown-variable");
    assert_eq!(result(&folder, &["--var=x=prod"]), "1.1.0");

    folder.write("images/auto.yaml", automation("auto", "${x}", ""));
    let outcome = folder.plan().exits(1).says("`spec.update.path` needs the variable `x`");
    assert!(outcome.changes().is_empty());
}

#[test]
fn a_supplied_variable_leaves_a_default_that_git_settles() {
    let flags = ["--var", "v=2"];
    assert_eq!(result(&ranged("${v:=1}.x", "substitute: {other: x}"), &flags), "1.1.0");
    assert_eq!(result(&ranged("${v}.x", "substitute: {other: x}"), &flags), "2.0.0");
    assert_eq!(result(&ranged("${v:=1}.x", &from(&["Secret hush"])), &flags), "2.0.0");
}
