//! What kustomizations and Flux Kustomizations do to a policy, and what happens when they are broken.

use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{
    app, automation, bare, bootstrap, object, policy, range_patch, sync,
};
use crate::support::world::World;

const KUSTOMIZATION: &str = "over/kustomization.yaml";

/// The cluster applies `over`, which has these lines and lists `base`, where `web` takes 1.x.
fn overlay(lines: &str) -> Folder {
    Folder::cluster(&[
        ("c/sync.yaml", sync("images", "over", "")),
        ("base/web.yaml", policy("web")),
        ("base/kustomization.yaml", "resources: [web.yaml]\n".into()),
        (KUSTOMIZATION, format!("resources:\n- ../base\n{lines}\n")),
    ])
}

fn json_patch(operation: &str) -> String {
    format!("patches: [{{target: {{kind: ImagePolicy}}, patch: '[{{{operation}}}]'}}]")
}

#[test]
fn flux_replaces_the_namespace_and_affixes_and_appends_patches_and_components() {
    let folder = overlay(&format!(
        "namespace: wrong\nnamePrefix: wrong-\npatches: [{}]",
        range_patch("1.0.x")
    ));
    let reference = "[{op: replace, path: /spec/imageRepositoryRef/name, value: a-web-z}]";
    folder.write(
        "extra/kustomization.yaml",
        format!(
            "kind: Component\npatches: [{{target: {{kind: ImagePolicy}}, patch: '{reference}'}}]\n"
        ),
    );
    let more = "targetNamespace: ns, namePrefix: a-, nameSuffix: -z, components: [../extra]";
    folder.write("c/sync.yaml", sync("images", "over", more));
    folder.plan().exits(0).says("did you mean `ns:a-web-z`");

    folder.write("c/app.yaml", app("a-web-z", "1.0.0"));
    assert_eq!(folder.plan().exits(0).changes(), ["default c/app.yaml 1.0.5"]);
    folder.write(
        "c/sync.yaml",
        sync("images", "over", &format!("{more}, patches: [{}]", range_patch("2.x"))),
    );
    assert_eq!(folder.plan().exits(0).changes(), ["default c/app.yaml 2.0.0"]);
}

#[test]
fn a_prefix_does_not_rewrite_the_reference_to_the_repository() {
    let folder = overlay("namePrefix: a-");
    folder.write("c/app.yaml", app("a-web", "1.0.0"));
    assert!(folder.plan().exits(1).says("no ImageRepository `web`").changes().is_empty());
}

#[test]
fn labels_from_an_overlay_or_from_flux_count_for_the_selector() {
    for (lines, more, changes) in [
        ("", "", 0),
        ("commonLabels: {tier: web}", "", 1),
        ("labels: [{pairs: {tier: web}}]", "", 1),
        ("", "commonMetadata: {labels: {tier: web}}", 1),
    ] {
        let folder = overlay(lines);
        let auto = automation("auto", ".", "policySelector: {matchLabels: {tier: web}}");
        folder.write("c/sync.yaml", sync("images", "over", more) + &auto);
        assert_eq!(folder.plan().exits(0).changes().len(), changes, "{lines}{more}");
    }
}

#[test]
fn a_patch_that_adds_a_rule_must_remove_the_old_one() {
    let folder = overlay("patches: [{path: p.yaml}]");
    folder.write("over/p.yaml", object("ImagePolicy", "web", "policy: {alphabetical: {}}"));
    let outcome = folder
        .plan()
        .exits(1)
        .says("`semver` from base/web.yaml:10 and `alphabetical` from over/p.yaml:5");
    assert!(outcome.changes().is_empty());

    folder.write(
        "over/p.yaml",
        object("ImagePolicy", "web", "policy: {alphabetical: {}, semver: null}"),
    );
    assert_eq!(folder.plan().exits(0).changes(), ["default c/app.yaml 2.0.0"]);
}

#[test]
fn files_that_are_not_yaml_are_read_from_a_folder_and_from_a_commit() {
    let patches = "patchesJson6902: [{path: p.json, target: {kind: ImagePolicy, name: web}}]";
    let files = [
        ("c/gotk-sync.yaml", bootstrap("c")),
        ("c/app.yaml", app("web", "1.0.0")),
        (
            "c/sync.yaml",
            sync("images", "over", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"),
        ),
        (
            "c/vars/kustomization.yaml",
            "configMapGenerator: [{name: vars, namespace: ns, envs: [vars.env]}]\n".into(),
        ),
        ("c/vars/vars.env", "\u{feff}# the major\r\nmajor=2\r\n".into()),
        ("over/web.yaml", policy("web")),
        (
            "over/p.json",
            r#"[{"op": "replace", "path": "/spec/policy/semver/range", "value": "${major}.x"}]"#
                .into(),
        ),
        (KUSTOMIZATION, format!("resources: [web.yaml]\n{patches}\n")),
    ];
    assert_eq!(Folder::of(&files).plan().exits(0).changes(), ["default c/app.yaml 2.0.0"]);
    let world = World::of(Kind::GitHub, &files);
    world.registry.set("web", &["1.1.0", "2.0.0"]);
    assert_eq!(
        world.run().wrote(&["push", "open"]).exits(0).changes(),
        ["default c/app.yaml 2.0.0"]
    );
}

#[test]
fn a_bad_entry_is_named_and_the_rest_goes_on() {
    for (entry, code, words) in [
        ("gone.yaml", "missing-entry", "`over/gone.yaml` does not exist"),
        ("../../outside", "missing-entry", "leads out of the repository"),
        ("/etc/hostname", "missing-entry", "leads out of the repository"),
        ("../over", "cycle", "`over` includes itself"),
    ] {
        let outcome = overlay(&format!("- {entry}")).plan().exits(0).says(words);
        assert_eq!(outcome.diagnostics(), [format!("{code} {KUSTOMIZATION}:3")]);
        assert_eq!(outcome.changes(), ["default c/app.yaml 1.1.0"]);
    }
}

#[test]
fn a_bad_path_of_a_flux_kustomization_is_named_and_the_rest_goes_on() {
    for (path, words) in
        [("gone", "no folder"), ("../up", "leads out"), ("${env}", "variable `env`")]
    {
        let folder = Folder::cluster(&[("c/all.yaml", sync("bad", path, "") + &policy("web"))]);
        let outcome = folder.plan().exits(0).says(words);
        assert_eq!(outcome.diagnostics(), ["missing-entry c/all.yaml:5"]);
        assert_eq!(outcome.changes().len(), 1);
    }
}

/// Each kustomization is also built alone, and then it meets no fault.
#[test]
fn a_fault_that_only_the_scan_of_a_cluster_meets_is_named() {
    let component = "kind: Component\npatches: [path: patch.yaml]\n".to_owned();
    for (kustomization, warning) in [
        ("resources: [..]\n".to_owned(), "cycle a/x/kustomization.yaml:1"),
        (component, "unmatched-patch a/x/kustomization.yaml:2"),
    ] {
        let folder = Folder::cluster(&[
            ("c/a.yaml", sync("a", "a", "")),
            ("a/web.yaml", policy("web")),
            ("a/x/kustomization.yaml", kustomization),
            ("a/x/patch.yaml", object("ImagePolicy", "web", "policy: {semver: {range: 1.0.x}}")),
        ]);
        assert_eq!(folder.plan().diagnostics(), [warning]);
    }
}

#[test]
fn cycles_end_with_a_warning_and_lose_no_object() {
    let folder = Folder::of(&[
        ("a/kustomization.yaml", "resources: [../b]\n".into()),
        ("b/kustomization.yaml", "resources: [../a, web.yaml]\n".into()),
        ("b/web.yaml", policy("web")),
        ("app.yaml", app("web", "1.0.0")),
    ]);
    let outcome = folder.plan().exits(0);
    assert_eq!(
        (outcome.diagnostics(), outcome.changes().len()),
        (vec!["cycle b/kustomization.yaml:1".to_owned()], 1)
    );

    let folder = Folder::cluster(&[
        ("c/a.yaml", sync("a", "a", "")),
        ("a/b.yaml", sync("b", "b", "")),
        ("b/a.yaml", sync("a", "a", "") + &policy("web")),
    ]);
    let outcome = folder.plan().exits(0);
    assert_eq!(
        (outcome.diagnostics(), outcome.changes().len()),
        (vec!["cycle b/a.yaml:2".to_owned()], 1)
    );
}

#[test]
fn a_remote_base_is_never_fetched() {
    let folder = overlay("");
    let remote = folder.registry.as_mirror().replace("*=", "");
    folder.write(
        KUSTOMIZATION,
        format!(
            "resources:\n- ../base\n- {remote}/remote.yaml?token=hush\n- github.com/a/b//c?ref=v1\n"
        ),
    );
    let outcome = folder.plan().exits(0);
    assert!(outcome.diagnostics().is_empty() && outcome.changes().len() == 1);
    assert!(folder.registry.asked("remote").is_empty());
    let notes = folder.check().exits(0).hides("hush").diagnostics();
    assert_eq!(notes, [3, 4].map(|line| format!("remote-base {KUSTOMIZATION}:{line}")));
}

#[test]
fn a_policy_is_not_followed_unpatched_when_its_overlay_or_patch_is_broken() {
    let narrow = object("ImagePolicy", "web", "policy: {semver: {range: 1.0.x}}");
    let targeted = "patches: [{path: p.yaml, target: {kind: ImagePolicy}}]";
    for (lines, file, text, diagnostic, exit) in [
        ("patches: ]", "x.txt", String::new(), "invalid-yaml over/kustomization.yaml:3", 1),
        (
            "patches: {path: p.yaml}",
            "x.txt",
            String::new(),
            "invalid-yaml over/kustomization.yaml:3",
            1,
        ),
        (targeted, "over/p.yaml", "a: ]".into(), "invalid-yaml over/p.yaml:1", 1),
        (targeted, "x.txt", String::new(), "missing-entry over/kustomization.yaml:3", 0),
        (
            "patches: [{path: p.yaml}]",
            "over/p.yaml",
            narrow.clone() + "a: ]",
            "invalid-yaml over/p.yaml:6",
            1,
        ),
        (
            "patches: [{path: p.yaml}]",
            "over/p.yaml",
            bare(&narrow),
            "unmatched-patch over/kustomization.yaml:3",
            0,
        ),
        (
            &json_patch("op: remove, path: /spec/gone"),
            "x.txt",
            String::new(),
            "failed-patch over/kustomization.yaml:3",
            1,
        ),
        ("", "c/sync.yaml", sync("images", "over", "patches: ]"), "invalid-yaml c/sync.yaml:5", 1),
    ] {
        let folder = overlay(lines);
        folder.write(file, text);
        let outcome = folder.plan().exits(exit);
        assert_eq!(outcome.diagnostics(), [diagnostic], "{lines}");
        assert_eq!(outcome.report()["targets"][0]["state"], "unknown", "{lines}");
    }
}

#[test]
fn a_cluster_that_loses_its_policy_to_a_typo_keeps_its_pull_request() {
    let files = |path: &str| {
        vec![
            ("c/gotk-sync.yaml", bootstrap("c")),
            ("c/all.yaml", sync("parts", path, "") + &automation("auto", "apps", "")),
            ("other/gotk-sync.yaml", bootstrap("other") + &sync("parts", "parts", "")),
            ("parts/web.yaml", policy("web")),
            ("apps/web.yaml", app("web", "1.0.0")),
        ]
    };
    let world = World::of(Kind::GitHub, &files("parts"));
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    world.person.pushes("main", &files("prats"));
    world.forge.take_writes();
    let outcome = world.run().outcome.says("missing-entry");
    assert_eq!(world.person.sees(&outcome.each("branch")[0], "apps/web.yaml"), "1.1.0");
    assert_eq!(world.open_pulls().len(), 1);
}

#[test]
fn a_transformer_that_is_not_applied_warns_and_holds_only_what_it_could_alter() {
    let replacement = |kind: &str, field: &str| {
        format!(
            "replacements: [{{source: {{kind: ConfigMap}}, targets: [{{select: {{kind: {kind}}}, fieldPaths: [{field}]}}]}}]"
        )
    };
    for (lines, warnings, changes) in [
        (replacement("Deployment", "spec.replicas"), 0, 1),
        (replacement("ImageRepository", "spec.interval"), 0, 1),
        (replacement("ImagePolicy", "spec.policy.semver.range"), 1, 0),
        ("transformers: [t.yaml]".to_owned(), 1, 0),
        ("vars: [{name: UNUSED}]".to_owned(), 0, 1),
    ] {
        let folder = overlay(&lines);
        folder.write(
            "over/t.yaml",
            "apiVersion: builtin\nkind: PatchTransformer\ntarget: {kind: ImagePolicy}\n",
        );
        let outcome = folder.plan().exits(0);
        assert!(
            outcome.diagnostics().iter().all(|found| found.starts_with("unsupported-transformer"))
        );
        assert_eq!(
            (outcome.diagnostics().len(), outcome.changes().len()),
            (warnings, changes),
            "{lines}"
        );
    }
}

#[test]
fn a_field_outside_the_schema_is_blamed_on_the_patch_that_put_it_there() {
    let patch = "patches:\n- target: {name: web}\n  patch: |\n    kind: Job\n    spec:\n      template: {}\n";
    let outcome = overlay(patch)
        .check()
        .exits(0)
        .says("ImagePolicy `ns/web`: `spec.template`")
        .says("narrow the patch's `target`");
    assert_eq!(outcome.diagnostics(), [0, 1].map(|_| format!("unknown-field {KUSTOMIZATION}:8")));

    let outcome = overlay(&json_patch("op: add, path: /spec/replicas, value: 1")).plan().exits(0);
    assert_eq!(outcome.diagnostics(), [format!("unknown-field {KUSTOMIZATION}:3")]);
    assert_eq!(outcome.changes().len(), 1);
}

#[test]
fn a_flux_patch_without_a_target_must_name_an_object_of_its_build() {
    for (patch, warns) in [
        ("{apiVersion: batch/v1, kind: Job, metadata: {name: seed}}", false),
        ("{apiVersion: batch/v1, kind: Job, metadata: {name: seed, namespace: jobs}}", false),
        ("{apiVersion: batch/v1, kind: Job, metadata: {name: other}}", true),
        ("{apiVersion: apps/v1, kind: Deployment, metadata: {name: seed}}", true),
        ("[{op: add, path: /spec/x, value: 1}]", true),
    ] {
        let folder = overlay("- ../jobs");
        folder.write("jobs/kustomization.yaml", "namespace: jobs\nresources: [job.yaml]\n");
        folder.write("jobs/job.yaml", "apiVersion: batch/v1\nkind: Job\nmetadata: {name: seed}\n");
        folder.write(
            "c/sync.yaml",
            sync("images", "over", &format!("patches: [{{patch: '{patch}'}}]")),
        );
        let outcome = folder.plan().exits(0);
        assert_eq!(
            outcome.diagnostics(),
            Vec::from_iter(warns.then_some("unmatched-patch c/sync.yaml:5")),
            "{patch}"
        );
        assert_eq!(outcome.changes().len(), 1);
    }
}

#[test]
fn a_patch_that_may_apply_but_cannot_be_followed_holds_the_value() {
    let pin = object("ImagePolicy", "web", "policy: {semver: {range: 1.0.x}}");
    let on = |target: &str| {
        format!("patches: [{}]", range_patch("1.0.x").replace("kind: ImagePolicy", target))
    };
    let artifact =
        sync("images", "over", &on("kind: ImagePolicy")).replace("GitRepository", "OCIRepository");
    for (lines, file, text, code) in [
        ("patches: [{path: pin.yaml}]", "over/pin.yml", pin.clone(), "missing-entry"),
        (
            "transformers: ['t.yaml']",
            "over/t.yaml",
            "kind: PatchTransformer\npath: ../pin.yaml\n".into(),
            "unsupported-transformer",
        ),
        ("", "c/sync.yaml", sync("images", "over", &on("name: '${APP}'")), "unknown-variable"),
        (
            "",
            "c/sync.yaml",
            sync("images", "over", "components: ['../${ENV}'], ignoreMissingComponents: true"),
            "unknown-variable",
        ),
        ("", "c/sync.yaml", artifact, "unsupported-transformer"),
    ] {
        let folder = overlay(lines);
        folder.write("pin.yaml", if lines.contains("t.yaml") { &pin } else { "" });
        folder.write(file, &text);
        let outcome = folder.plan().says(code);
        assert_eq!(outcome.report()["targets"][0]["state"], "unknown", "{lines}{text}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_a_yaml_file_is_that_file_and_a_linked_component_holds_the_value() {
    let link = |folder: &Folder, from: &str, to: &str| {
        let _ = std::fs::remove_file(folder.bot.path(&format!("repo/{from}")));
        std::os::unix::fs::symlink(to, folder.bot.path(&format!("repo/{from}"))).unwrap();
    };
    let folder = overlay("");
    folder.write("shared/overlay.yaml", "resources: [../base]\npatches: [{path: pin.yaml}]\n");
    folder
        .write("shared/pin.yaml", object("ImagePolicy", "web", "policy: {semver: {range: 1.0.x}}"));
    link(&folder, KUSTOMIZATION, "../shared/overlay.yaml");
    link(&folder, "over/pin.yaml", "../shared/pin.yaml");
    let outcome = folder.plan().exits(0);
    assert_eq!(
        (outcome.changes(), outcome.diagnostics()),
        (vec!["default c/app.yaml 1.0.5".to_owned()], vec![])
    );

    let folder = overlay("components: [linked]");
    link(&folder, "over/linked", "../base");
    assert!(folder.plan().says("leads through a symbolic link").changes().is_empty());
}
