//! How Flux's objects decide which values move.

use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, automation, object, policy, policy_for};

/// `web` at 1.0.0 in each of these files.
fn with_apps(files: &[&str]) -> Folder {
    let folder = Folder::with_web();
    files.iter().for_each(|file| folder.write(file, app("web", "1.0.0")));
    folder
}

#[test]
fn an_update_path_is_a_folder_or_a_file_and_the_rest_is_uncovered() {
    let folder = with_apps(&["apps/a.yaml", "apps-old/a.yaml", "one.yaml"]);
    folder.write(
        "auto.yaml",
        automation("a", "./apps/", "") + &automation("b", "/x/../one.yaml", ""),
    );
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), ["ns/a apps/a.yaml 1.1.0", "ns/b one.yaml 1.1.0"]);
    assert_eq!(outcome.each("path"), ["apps", "one.yaml"]);
    assert_eq!(outcome.diagnostics(), ["uncovered-marker apps-old/a.yaml:1"]);
    assert!(outcome.report()["targets"][0]["automation"].is_null());
}

#[test]
fn overlapping_automations_both_list_a_value_and_it_is_edited_once() {
    let folder = with_apps(&["apps/a.yaml"]);
    folder.write("auto.yaml", automation("all", "", "") + &automation("narrow", "apps", ""));
    let outcome = folder.apply().exits(0);
    assert_eq!(outcome.changes(), ["ns/all apps/a.yaml 1.1.0", "ns/narrow apps/a.yaml 1.1.0"]);
    assert_eq!(outcome.report()["targets"][0]["automation"], "ns/narrow");
    assert_eq!(folder.read("apps/a.yaml"), app("web", "1.1.0"));
}

#[test]
fn an_automation_serves_its_own_namespace_and_a_missing_one_matches_any() {
    let folder = with_apps(&["a.yaml"]);
    folder
        .write("auto.yaml", automation("a", ".", "").replace("namespace: ns", "namespace: other"));
    assert_eq!(folder.plan().exits(0).diagnostics(), ["uncovered-marker a.yaml:1"]);

    folder.write("auto.yaml", automation("a", ".", "").replace(", namespace: ns", ""));
    folder.write("flux.yaml", policy("web").replace(", namespace: ns", ""));
    assert_eq!(folder.plan().exits(0).changes(), ["ns/a a.yaml 1.1.0"]);
}

#[test]
fn a_selector_needs_every_label_and_expression() {
    let folder = with_apps(&["a.yaml"]);
    folder.write(
        "flux.yaml",
        policy("web").replace("namespace: ns", "namespace: ns, labels: {tier: web, a.b/c: '1'}"),
    );
    let expression = |text| format!("matchExpressions: [{{{text}}}]");
    for (selector, selects) in [
        (String::new(), true),
        ("matchLabels: {tier: web, a.b/c: '1'}".to_owned(), true),
        ("matchLabels: {tier: web, team: x}".to_owned(), false),
        (expression("key: tier, operator: In, values: [db, web]"), true),
        (expression("key: tier, operator: NotIn, values: [web]"), false),
        (expression("key: team, operator: NotIn, values: [x]"), true),
        (expression("key: team, operator: DoesNotExist"), true),
        (expression("key: team, operator: Exists") + ", matchLabels: {tier: web}", false),
    ] {
        folder.write("auto.yaml", automation("a", ".", &format!("policySelector: {{{selector}}}")));
        let outcome = folder.plan().exits(0);
        assert_eq!(
            (outcome.changes().len(), outcome.diagnostics().len()),
            (selects.into(), (!selects).into()),
            "{selector}"
        );
    }
}

#[test]
fn suspending_any_of_the_three_objects_holds_the_value_without_a_lookup() {
    for suspended in ["image: ", "imageRepositoryRef: ", "sourceRef: "] {
        let folder = with_apps(&["a.yaml"]);
        let objects = policy("web") + &automation("a", ".", "");
        folder
            .write("flux.yaml", objects.replace(suspended, &format!("suspend: true, {suspended}")));
        let outcome = folder.plan().exits(0).says("is suspended");
        assert_eq!(outcome.report()["targets"][0]["state"], "held");
        assert!(outcome.changes().is_empty() && folder.registry.asked("").is_empty());
    }
}

#[test]
fn an_exclusion_list_replaces_the_default_one() {
    let folder = with_apps(&["a.yaml"]);
    folder.registry.set("web", &["a", "b", "c.sig", "d"]);
    for (list, tag) in [("[]", "d"), ("['d']", "c.sig"), ("['d', 'sig']", "b")] {
        let objects =
            policy_for("web", "registry.test/web", "policy: {alphabetical: {order: asc}}");
        folder.write(
            "flux.yaml",
            objects.replace("image: ", &format!("exclusionList: {list}, image: ")),
        );
        assert_eq!(folder.plan().exits(0).changes(), [format!("default a.yaml {tag}")]);
    }
}

#[test]
fn a_broken_object_is_named_at_its_field_and_everything_else_goes_on() {
    let image = "registry.test/bad";
    let rule = |spec| policy_for("bad", image, spec);
    for (objects, diagnostic, words) in [
        (
            rule("policy: {semver: {range: '>=1 && <2'}}"),
            "invalid-policy bad.yaml:10",
            "`>=1 && <2`",
        ),
        (
            rule("policy: {numerical: {}}, suspend: false, suspend: true"),
            "invalid-policy bad.yaml:10",
            "given twice",
        ),
        (rule("policy: {}"), "invalid-policy bad.yaml:10", "has no rule"),
        (rule("policy: semver"), "invalid-policy bad.yaml:10", "`spec.policy` is not a map"),
        (rule("policy: {numerical: {order: up}}"), "invalid-policy bad.yaml:10", "`asc` or `desc`"),
        (
            rule("policy: {numerical: {}}, filterTags: {pattern: 'a++'}"),
            "invalid-policy bad.yaml:10",
            "`a++`",
        ),
        (
            rule("policy: {numerical: {}}, suspend: 'true'"),
            "invalid-policy bad.yaml:10",
            "not a boolean",
        ),
        (rule("policy: {semver: {range: 9.x}}"), "no-candidate bad.yaml:7", "semver 9.x"),
        (
            rule(ONE_X).replace("Ref: {name: bad", "Ref: {name: wbe"),
            "invalid-policy bad.yaml:10",
            "did you mean `web`",
        ),
        (
            policy_for("bad", "registry.test/bad:1", ONE_X),
            "invalid-image-repository bad.yaml:5",
            "has a tag",
        ),
        (
            policy_for("bad", "registry.test/gone", ONE_X),
            "registry bad.yaml:2",
            "missing or not permitted",
        ),
    ] {
        let folder = with_apps(&["a.yaml"]);
        folder.registry.publish("bad", "1.5.0");
        folder.write("bad.yaml", objects);
        folder.write("b.yaml", app("bad", "1.0.0"));
        let outcome = folder.plan().exits(1).says(words);
        assert_eq!(outcome.diagnostics(), [diagnostic]);
        assert_eq!(outcome.changes(), ["default a.yaml 1.1.0"]);
        assert_eq!(outcome.report()["targets"][1]["state"], "unknown");
    }
}

#[test]
fn a_broken_automation_is_not_replaced_by_the_implicit_one() {
    for (text, diagnostic) in [
        (automation("a", "../outside", ""), "invalid-automation auto.yaml:5"),
        (automation("a", "gone", ""), "missing-update-path auto.yaml:5"),
        (
            automation("a", ".", "policySelector: {matchExpressions: [{key: a, operator: In}]}"),
            "invalid-automation auto.yaml:5",
        ),
        (automation("a", ".", "a: ]"), "invalid-yaml auto.yaml:5"),
    ] {
        let folder = with_apps(&["a.yaml"]);
        folder.write("auto.yaml", text);
        let outcome = folder.plan().exits(1);
        assert_eq!(outcome.diagnostics(), ["uncovered-marker a.yaml:1", diagnostic]);
        assert!(outcome.changes().is_empty());
    }
}

#[test]
fn copies_of_a_policy_count_as_one_unless_they_differ() {
    let folder = with_apps(&["a.yaml"]);
    folder.write("copy.yaml", policy("web"));
    assert_eq!(folder.plan().exits(0).changes(), ["default a.yaml 1.1.0"]);

    folder.write("copy.yaml", policy("web").replace("1.x", "2.x"));
    let outcome = folder
        .plan()
        .exits(1)
        .says("copy.yaml:7 in folder `.` (semver 2.x")
        .says("; flux.yaml:7 in");
    assert_eq!(outcome.diagnostics(), ["ambiguous-policy a.yaml:1"]);
    assert!(outcome.changes().is_empty() && outcome.report()["targets"][0]["image"].is_null());

    folder.write("copy.yaml", policy("web").replace("test/web", "test/other"));
    assert!(folder.plan().exits(1).says("ImageRepository `web` differs").changes().is_empty());
}

#[test]
fn a_field_outside_the_schema_draws_a_warning_and_cluster_fields_do_not() {
    let folder = with_apps(&["a.yaml"]);
    let unused = "{interval: 1m, secretRef: {name: s}, serviceAccountName: a, provider: aws, insecure: true, image: ";
    let objects = policy_for("web", "registry.test/web", &format!("{ONE_X}, filterTag: {{}}"))
        .replace("{image: ", unused);
    let git = "git: {push: {branch: x}, commit: {author: {email: e}, signingKey: {secretRef: {name: k}}}}";
    folder.write("flux.yaml", objects + &automation("a", ".", git));
    let outcome = folder.plan().exits(0).says("did you mean `filterTags`");
    assert_eq!(outcome.diagnostics(), ["unknown-field flux.yaml:10"]);
    assert_eq!(outcome.changes(), ["ns/a a.yaml 1.1.0"]);
}

#[test]
fn objects_are_found_in_lists_and_through_merge_keys_but_not_in_charts() {
    let folder = with_apps(&["a.yaml"]);
    let list = "kind: List\nitems:\n\
        - &base {apiVersion: image.toolkit.fluxcd.io/v1beta2, kind: ImageRepository,\n   \
           metadata: {name: web}, spec: {image: registry.test/web}}\n\
        - {<<: *base, kind: ImagePolicy, spec: {imageRepositoryRef: {name: web}, policy: {semver: {range: 1.0}}}}\n";
    folder.registry.publish("web", "1.0.7");
    folder.write("flux.yaml", list);
    folder.write("chart/Chart.yaml", "name: x\n");
    folder.write("chart/templates/p.yaml", object("ImagePolicy", "web", "") + "{{- end }}\n");
    assert_eq!(folder.plan().exits(0).changes(), ["default a.yaml 1.0.7"]);
}

#[test]
fn a_namesake_does_not_take_the_place_of_an_object_in_a_broken_file() {
    let uses_web = "imageRepositoryRef: {name: web}, policy: {semver: {range: 1.0.x}}";
    for (broken, changes) in [
        (object("ImagePolicy", "web", uses_web), 0),
        (object("ImageRepository", "web", "image: registry.test/other"), 0),
        (object("ImagePolicy", "web-rc", uses_web), 1),
    ] {
        let folder = with_apps(&["a.yaml"]);
        folder.write("prod.yaml", broken + "bad: ]");
        let outcome = folder.plan().exits(1);
        assert_eq!(outcome.diagnostics(), ["invalid-yaml prod.yaml:6"]);
        assert_eq!(outcome.changes().len(), changes);
    }
}

#[test]
fn an_automation_in_a_chart_is_not_replaced_by_the_implicit_one() {
    let folder = with_apps(&["a.yaml"]);
    folder.write("chart/Chart.yaml", "name: x\n");
    folder.write("chart/templates/a.yaml", automation("'{{ .Release.Name }}'", "staging", ""));
    let outcome = folder.plan().exits(0);
    assert_eq!(
        outcome.diagnostics(),
        ["uncovered-marker a.yaml:1", "skipped-file chart/templates/a.yaml:null"]
    );
    assert!(outcome.changes().is_empty());
}
