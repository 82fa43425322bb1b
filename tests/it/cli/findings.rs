//! Slips that leave an image where it is, or move it wrongly, and what is said about each.

use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, automation, marked, object, policy, policy_for};

#[test]
fn a_missing_update_path_names_the_folder_probably_meant() {
    for (path, meant) in [
        ("services", "clusters/prod/services"),
        ("clusters/prod/servcies", "clusters/prod/services"),
        ("fleet/clusters/dev", "clusters/dev"),
        ("Clusters/Dev", "clusters/dev"),
        ("apps/service", "clusters/prod/services"),
    ] {
        let folder = Folder::of(&[
            ("clusters/dev/services/a.yaml", String::new()),
            ("clusters/prod/services/a.yaml", String::new()),
            ("clusters/prod/auto.yaml", automation("auto", path, "")),
        ]);
        let outcome =
            folder.check().exits(1).says("`ns/auto`").says(&format!("did you mean `./{meant}`?"));
        assert_eq!(outcome.diagnostics(), ["missing-update-path clusters/prod/auto.yaml:5"]);
        outcome.hides(folder.bot.path("").to_str().unwrap());
    }
}

#[test]
fn an_unknown_policy_suggests_other_namespaces_and_near_names() {
    let elsewhere = policy("web").replace("namespace: ns", "namespace: shop");
    let folder =
        Folder::of(&[("flux.yaml", elsewhere + &policy("webs")), ("a.yaml", app("web", "1.0.0"))]);
    folder.check().exits(0).says("did you mean `shop:web` or `ns:webs`?");
}

#[test]
fn a_variable_in_a_marker_is_never_expanded() {
    let folder = Folder::of(&[("flux.yaml", policy("web")), ("a.yaml", app("${app}", "1.0.0"))]);
    let outcome =
        folder.run(&["plan", "--output=json", "--var=app=web"]).exits(0).says("never expands");
    assert_eq!(
        (outcome.diagnostics(), outcome.changes()),
        (vec!["malformed-marker a.yaml:1".to_owned()], vec![])
    );
}

#[test]
fn only_check_reports_an_unused_policy_a_second_rule_and_another_image() {
    let two =
        policy_for("web", "registry.test/web", "policy: {numerical: {}, semver: {range: 1.x}}");
    let folder = Folder::of(&[
        ("flux.yaml", two + &policy("idle")),
        ("a.yaml", marked("image", "other.test/web:1.0.0", "web")),
    ]);
    let outcome = folder.plan().exits(0);
    assert_eq!(
        (outcome.changes(), outcome.diagnostics()),
        (vec!["default a.yaml registry.test/web:1.1.0".to_owned()], vec![])
    );
    assert_eq!(
        folder.check().exits(0).diagnostics(),
        ["other-image a.yaml:1", "two-rules flux.yaml:10", "unused-policy flux.yaml:17"]
    );
}

#[test]
fn a_whole_image_never_replaces_a_bare_tag() {
    for (key, value, warns, changes) in [
        ("tag", "1.0.0", true, 0),
        ("version", "1.0.0", true, 0),
        ("newTag", "v1", true, 0),
        ("version", "registry.test/web:1.0.0", true, 1),
        ("image", "web", false, 1),
    ] {
        let folder =
            Folder::of(&[("flux.yaml", policy("web")), ("a.yaml", marked(key, value, "web"))]);
        assert_eq!(
            folder.check().exits(0).diagnostics(),
            Vec::from_iter(warns.then_some("image-on-tag-key a.yaml:1"))
        );
        let outcome = folder.plan().exits(0);
        assert_eq!(
            (outcome.changes().len(), outcome.diagnostics().len()),
            (changes, 1 - changes),
            "{key}: {value}"
        );
    }
}

#[test]
fn access_from_must_admit_a_policy_of_another_namespace() {
    let admit = |labels: &str| {
        format!("accessFrom: {{namespaceSelectors: [{{matchLabels: {{{labels}}}}}]}}")
    };
    let namespace =
        "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: ns, labels: {team: a}}\n";
    for (access, namespace, is_admitted) in [
        (String::new(), "", false),
        (admit(""), "", true),
        (admit("kubernetes.io/metadata.name: ns"), "", true),
        (admit("kubernetes.io/metadata.name: other"), "", false),
        (admit("team: a"), namespace, true),
        (admit("team: b"), namespace, false),
        (admit("team: b"), "", true),
    ] {
        let repository =
            object("ImageRepository", "web", &format!("image: registry.test/web, {access}"));
        let uses_it = object(
            "ImagePolicy",
            "web",
            &format!("imageRepositoryRef: {{name: web, namespace: shared}}, {ONE_X}"),
        );
        let folder = Folder::cluster(&[(
            "c/all.yaml",
            repository.replace("namespace: ns", "namespace: shared") + &uses_it + namespace,
        )]);
        let expected =
            Vec::from_iter((!is_admitted).then_some("forbidden-reference c/all.yaml:10"));
        assert_eq!(folder.check().diagnostics(), expected, "{access}");
        assert_eq!(folder.plan().changes().len(), usize::from(is_admitted));
    }
}
