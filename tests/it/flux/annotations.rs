//! Flux v1 annotations: which objects and values they manage.

use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{AUTOMATED, annotated, automation, deployment, marker, policy};
use crate::support::registry::digest;
use crate::support::world::World;

const ONE_X: &str = "fluxcd.io/automated: 'true', fluxcd.io/tag.web: 'semver:1.x'";

fn release(annotations: &str, values: &str) -> String {
    annotated(
        "HelmRelease",
        &format!("{AUTOMATED}, {annotations}"),
        &format!("{{values: {values}}}"),
    )
}

/// Applies, and gives the file's text.
fn applied(text: &str) -> (Folder, String) {
    let folder = Folder::of(&[("a.yaml", text.to_owned())]);
    folder.apply().exits(0);
    let text = folder.read("a.yaml");
    (folder, text)
}

#[test]
fn every_prefix_works_and_only_true_counts() {
    for (annotations, changes, diagnostics) in [
        (ONE_X, 1, vec![]),
        ("flux.weave.works/automated: true, flux.weave.works/tag.web: 'semver:1.x'", 1, vec![]),
        ("flux.weave.works/automated: 'true', filter.fluxcd.io/web: 'semver:1.x'", 1, vec![]),
        (&format!("{ONE_X}, fluxcd.io/ignore: sync_only, fluxcd.io/locked: 'false'"), 1, vec![]),
        (&format!("{ONE_X}, flux.weave.works/locked: 'true'"), 0, vec![]),
        (&format!("{ONE_X}, fluxcd.io/ignore: 'true'"), 0, vec![]),
        (&ONE_X.replace("true", "false"), 0, vec![]),
        (&ONE_X.replace("true", "True"), 0, vec!["idle-annotation a.yaml:4"]),
        (&format!("{ONE_X}, fluxcd.io/tag_all: 'glob:x'"), 1, vec!["idle-annotation a.yaml:4"]),
        (&format!("{ONE_X}, fluxcd.io/tag.wbe: 'glob:x'"), 1, vec!["idle-annotation a.yaml:4"]),
        (
            &format!("{ONE_X}, filter.fluxcd.io/web: 'semver:2.x'"),
            0,
            vec!["invalid-annotation a.yaml:4"],
        ),
        (
            &format!("{ONE_X}, flux.weave.works/automated: 'false'"),
            0,
            vec!["invalid-annotation a.yaml:4"],
        ),
    ] {
        let outcome =
            Folder::of(&[("a.yaml", deployment(annotations, "registry.test/web:1.0.0"))]).plan();
        assert_eq!(outcome.changes().len(), changes, "{annotations}");
        assert_eq!(outcome.diagnostics(), diagnostics, "{annotations}");
    }
}

#[test]
fn a_locked_object_is_held_without_a_lookup() {
    let folder = Folder::of(&[(
        "a.yaml",
        deployment(&format!("{ONE_X}, fluxcd.io/locked: 'true'"), "registry.test/web:1.0.0"),
    )]);
    let target = &folder.plan().exits(0).report()["targets"][0];
    assert_eq!(
        [&target["state"], &target["policy"], &target["image"]],
        ["held", "default/app.web", "registry.test/web"]
    );
    assert!(folder.registry.asked("").is_empty());
}

#[test]
fn every_shape_of_values_gets_its_tag_and_nothing_else() {
    for (container, values) in [
        ("chart-image", "{image: 'registry.test/web:1.0.0'}"),
        ("chart-image", "{image: registry.test/web, tag: 1.0.0}"),
        ("chart-image", "{registry: registry.test, image: 'web:1.0.0'}"),
        ("chart-image", "{registry: registry.test, image: web, tag: 1.0.0}"),
        ("chart-image", "{image: {repository: 'registry.test/web:1.0.0'}}"),
        ("chart-image", "{image: {repository: registry.test/web, tag: \"1.0.0\"}}"),
        ("chart-image", "{image: {registry: registry.test, repository: 'web:1.0.0'}}"),
        ("chart-image", "{image: {registry: registry.test, repository: web, tag: 1.0.0}}"),
    ] {
        let below =
            format!("{{api: {values}, deep: {{er: {{image: 'registry.test/web:0.1.0'}}}}}}");
        for (container, values) in [(container, values), ("api", &below)] {
            let before = release(&format!("filter.fluxcd.io/{container}: 'semver:1.x'"), values);
            let (folder, after) = applied(&before);
            assert_eq!(after, before.replace("1.0.0", "1.1.0"));
            assert_eq!(folder.plan().report()["targets"][0]["image"], "registry.test/web");
        }
    }
}

#[test]
fn every_version_of_a_release_counts() {
    for (api, kind) in [
        ("helm.integrations.flux.weave.works/v1alpha2", "FluxHelmRelease"),
        ("flux.weave.works/v1beta1", "HelmRelease"),
        ("helm.fluxcd.io/v1", "HelmRelease"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
    ] {
        let before = release(
            "fluxcd.io/tag.chart-image: 'semver:1.x'",
            "{image: 'registry.test/web:1.0.0'}",
        )
        .replace("example.test/v1", api)
        .replace("HelmRelease", kind);
        assert_eq!(applied(&before).1, before.replace("1.0.0", "1.1.0"));
    }
}

#[test]
fn a_value_of_an_unexpected_type_is_skipped_with_a_note() {
    for values in [
        "42",
        "[a]",
        "{repository: registry.test/web, tag: 1.2}",
        "{repository: registry.test/web, tag: null}",
        "{repository: {a: b}}",
        "{repository: registry.test/web}",
        "{repository: registry.test/web, tag: v1, sha: ab12}",
    ] {
        let before = release(
            "filter.fluxcd.io/ok: 'semver:1.x'",
            &format!("{{image: {values}, ok: {{image: 'registry.test/web:1.0.0'}}}}"),
        );
        let (folder, after) = applied(&before);
        assert_eq!(after, before.replace("1.0.0", "1.1.0"));
        assert_eq!(
            folder.run(&["check", "--strict", "--output=json"]).exits(0).diagnostics(),
            ["skipped-value a.yaml:5"],
            "{values}"
        );
    }
}

#[test]
fn path_annotations_work_below_values_and_from_the_root_of_any_kind() {
    let paths = |root: &str| {
        format!(
            "repository.fluxcd.io/w: {root}a.name, registry.fluxcd.io/w: {root}host, tag.fluxcd.io/w: {root}a.versions.0, filter.fluxcd.io/w: 'semver:1.x'"
        )
    };
    let values = "{host: registry.test, a: {name: web, versions: [1.0.0]}}";
    for before in [
        release(&paths(""), values),
        annotated("Database", &format!("{AUTOMATED}, {}", paths("spec.")), values),
        release(
            "repository.fluxcd.io/w: image.repository, tag.fluxcd.io/w: image.v, filter.fluxcd.io/w: 'semver:1.x'",
            "{image: {repository: registry.test/web, v: 1.0.0}}",
        ),
    ] {
        assert_eq!(applied(&before).1, before.replace("1.0.0", "1.1.0"));
    }
    let (folder, _) = applied(&release(&paths("gone."), values));
    folder.plan().says("there is no value at `gone.host`");
}

#[test]
fn containers_are_found_at_any_depth_and_in_lists_and_their_absence_warns() {
    let pod = "{a: [{b: {initContainers: [{name: web, image: 'registry.test/web:1.0.0'}]}}]}";
    let object =
        format!("{{kind: Rollout, metadata: {{name: x, annotations: {{{ONE_X}}}}}, spec: {pod}}}");
    let before = format!("kind: List\nitems:\n- {object}\n");
    assert_eq!(applied(&before).1, before.replace("1.0.0", "1.1.0"));

    for spec in
        ["{image: 'registry.test/web:1.0.0'}", "{containers: [{image: '${REGISTRY}/web:1.0.0'}]}"]
    {
        let (folder, _) = applied(&annotated("Thing", AUTOMATED, spec));
        assert!(
            matches!(&folder.plan().diagnostics()[..], [only] if only.starts_with("no-image a.yaml"))
        );
    }
}

#[test]
fn a_pinned_digest_moves_with_its_tag() {
    let (old, new) = (digest("web", "1.0.0"), digest("web", "1.1.0"));
    let filter = "filter.fluxcd.io/chart-image: 'semver:1.x'";
    for before in [
        deployment(ONE_X, &format!("registry.test/web:1.0.0@{old}")),
        release(
            "repository.fluxcd.io/w: a.name, tag.fluxcd.io/w: a.v, filter.fluxcd.io/w: 'semver:1.x'",
            &format!("{{a: {{name: registry.test/web, v: 1.0.0, digest: '{old}'}}}}"),
        ),
        release(
            filter,
            &format!("{{image: {{registry: registry.test, repository: web, tag: '1.0.0@{old}'}}}}"),
        ),
        release(
            filter,
            &format!("{{image: {{repository: registry.test/web, tag: 1.0.0, digest: '{old}'}}}}"),
        ),
    ] {
        let (folder, after) = applied(&before);
        assert_eq!(after, before.replace("1.0.0", "1.1.0").replace(&old, &new));
        let asked = folder.registry.asked("manifests").len();
        assert!(folder.plan().changes().is_empty());
        // One question shows that the digest is still its tag's.
        assert_eq!(folder.registry.asked("manifests").len(), asked + 1);
    }
}

#[test]
fn annotations_beside_image_policies_are_leftovers_unless_the_settings_say_otherwise() {
    let marked = deployment(ONE_X, "registry.test/web:1.0.0")
        .replace("'}]", &format!("' {}\n    }}]", marker("web")));
    let folder = Folder::of(&[
        ("flux.yaml", policy("web").replace("1.x", "2.x")),
        ("a.yaml", deployment(ONE_X, "registry.test/web:1.0.0")),
        ("b.yaml", marked),
    ]);
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), ["default b.yaml registry.test/web:2.0.0"]);
    assert_eq!(
        outcome.diagnostics(),
        ["leftover-annotation a.yaml:4", "leftover-annotation b.yaml:4"]
    );

    folder.write(".imagebump.yaml", "fluxV1: false\n");
    let outcome = folder.plan().exits(0);
    assert_eq!((outcome.changes().len(), outcome.diagnostics().len()), (1, 0));

    folder.write(".imagebump.yaml", "fluxV1: true\n");
    let changes = folder.plan().exits(0).changes();
    assert_eq!(
        changes,
        ["default a.yaml registry.test/web:1.1.0", "default b.yaml registry.test/web:2.0.0"],
        "the marker wins"
    );
}

#[test]
fn an_object_joins_the_automation_whose_path_covers_it_or_else_the_implicit_one() {
    let web = deployment(ONE_X, "registry.test/web:1.0.0");
    let folder = Folder::of(&[
        ("apps/a.yaml", web.clone()),
        ("old/a.yaml", web),
        ("auto.yaml", automation("apps", "apps", "")),
    ]);
    assert_eq!(
        folder.plan().exits(0).changes(),
        [
            "ns/apps apps/a.yaml registry.test/web:1.1.0",
            "default old/a.yaml registry.test/web:1.1.0"
        ]
    );

    folder.write("auto.yaml", automation("apps", "apps", "suspend: true"));
    assert_eq!(folder.plan().exits(0).changes(), ["default old/a.yaml registry.test/web:1.1.0"]);
    folder.write("auto.yaml", automation("apps", "apps", "suspend: maybe"));
    assert!(folder.plan().exits(1).changes().is_empty());
}

#[test]
fn one_value_for_two_containers_moves_only_if_their_filters_agree() {
    let spec =
        "{containers: [{name: web, image: &i 'registry.test/web:1.0.0'}, {name: side, image: *i}]}";
    let with = |range: &str| {
        annotated("Pod", &format!("{ONE_X}, fluxcd.io/tag.side: 'semver:{range}'"), spec)
    };
    assert_eq!(applied(&with("1.x")).1, with("1.x").replace("1.0.0", "1.1.0"));
    let outcome = Folder::of(&[("a.yaml", with("2.x"))])
        .plan()
        .exits(1)
        .says("`default/app.web`")
        .says("`default/app.side`");
    assert!(outcome.changes().is_empty());
}

#[test]
fn charts_and_encrypted_files_are_not_edited_and_a_broken_file_is_named() {
    let web = deployment(ONE_X, "registry.test/web:1.0.0");
    let outcome = Folder::of(&[
        ("chart/Chart.yaml", String::new()),
        ("chart/values.yaml", String::new()),
        ("chart/files/a.yaml", web.clone() + "{{- end }}"),
        ("broken.yaml", web.clone() + "a: ]"),
        ("secret.yaml", web.clone() + "sops: {mac: x}\n"),
        ("web.yaml", web),
    ])
    .plan()
    .exits(1);
    assert_eq!(outcome.diagnostics(), ["invalid-yaml broken.yaml:6", "sops-file secret.yaml:5"]);
    assert_eq!(outcome.changes(), ["default web.yaml registry.test/web:1.1.0"]);
}

const PATCHED: &str = "version: 1\npatchUpdated:\n  generators: [{command: touch ran}]\n  patchFile: flux-patch.yaml\n";

#[test]
fn under_a_flux_yaml_the_patch_file_that_sets_the_image_gets_the_update() {
    let manifest = deployment(ONE_X, "registry.test/web:0.1.0");
    let folder = Folder::of(&[
        (".flux.yaml", PATCHED.into()),
        ("base/app.yaml", manifest.clone()),
        ("prod/flux-patch.yaml", deployment("", "registry.test/web:1.0.0")),
        (
            "dev/flux-patch.yaml",
            deployment("fluxcd.io/tag.web: 'semver:2.x'", "registry.test/web:1.0.0"),
        ),
        (
            "frozen/flux-patch.yaml",
            deployment("fluxcd.io/locked: 'true'", "registry.test/web:1.0.0"),
        ),
    ]);
    let outcome = folder.apply().exits(0);
    assert_eq!(
        outcome.changes(),
        [
            "default dev/flux-patch.yaml registry.test/web:2.0.0",
            "default prod/flux-patch.yaml registry.test/web:1.1.0"
        ]
    );
    assert_eq!((outcome.diagnostics().len(), folder.read("base/app.yaml")), (0, manifest));
    assert!(!folder.bot.path("repo/ran").exists() && !folder.bot.path("ran").exists());

    folder.write("prod/flux-patch.yaml", "a: ]");
    assert!(
        folder.plan().exits(1).changes().is_empty(),
        "the manifest is overridden by something unread"
    );
}

#[test]
fn a_patch_file_may_hold_the_annotations_and_only_the_tag() {
    let values = "{values: {image: {repository: registry.test/web, tag: 0.1.0}}}";
    let folder = Folder::of(&[
        (".flux.yaml", PATCHED.into()),
        ("app.yaml", annotated("HelmRelease", "", values)),
        (
            "flux-patch.yaml",
            release("filter.fluxcd.io/chart-image: 'semver:1.x'", "{image: {tag: 1.0.0}}"),
        ),
    ]);
    assert_eq!(folder.plan().exits(0).changes(), ["default flux-patch.yaml 1.1.0"]);
}

#[test]
fn where_no_patch_file_sets_the_image_the_manifest_is_updated_with_a_warning() {
    for (settings, warnings) in
        [(PATCHED, 1), ("commandUpdated: {generators: []}", 1), ("scanForFiles: {}", 0)]
    {
        let folder = Folder::of(&[
            ("env/.flux.yaml", settings.into()),
            ("env/app.yaml", deployment(ONE_X, "registry.test/web:1.0.0")),
        ]);
        let outcome = folder.plan().exits(0);
        assert_eq!(outcome.diagnostics(), ["generated-manifest env/app.yaml:5"][..warnings]);
        assert_eq!(
            (outcome.changes().len(), outcome.text().contains("env/.flux.yaml")),
            (1, warnings == 1)
        );
    }
}

#[test]
fn explain_follows_an_annotated_value() {
    let folder = Folder::of(&[("a.yaml", deployment(ONE_X, "registry.test/web:1.0.0"))]);
    for what in ["a.yaml:5", "default:app.web"] {
        folder
            .run(&["explain", what])
            .exits(0)
            .says("annotations of Deployment `app`")
            .says("semver 1.x (a.yaml:4)")
            .says("bump to registry.test/web:1.1.0");
    }
}

#[test]
fn an_annotated_bump_gets_a_pull_request_and_outlasts_an_outage() {
    let two = "fluxcd.io/automated: 'true', filter.fluxcd.io/web: 'semver:1.x', filter.fluxcd.io/api: 'semver:1.x'";
    let values = "\n  values:\n    web: {image: registry.test/web, tag: 1.0.0}\n    api: {image: registry.test/api, tag: 1.0.0}";
    let before = annotated("HelmRelease", two, values);
    let world = World::of(Kind::GitHub, &[("a.yaml", before.clone())]);
    world.registry.publish("api", "1.2.0");
    let branch = world.run().wrote(&["push", "open"]).exits(0).each("branch").remove(0);

    world.registry.set("api", &[] as &[&str]);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "edit"]).exits(1);
    world.person.git(&["fetch", "--quiet", "origin"]);
    let after = before.replacen("1.0.0", "1.1.0", 1).replace("1.0.0", "1.2.0");
    assert_eq!(
        world.person.git(&["show", &format!("origin/{branch}:a.yaml")]).trim(),
        after.trim()
    );
}

#[test]
fn a_chart_version_has_a_plus_where_its_tag_has_an_underscore() {
    let marked = |kind: &str, spec: &str| {
        format!(
            "kind: {kind}\nspec:\n  {}: 1.0.0 {}\n",
            spec.replace(' ', ":\n     "),
            marker("web:tag")
        )
    };
    let chart = "kind: HelmRelease\nspec:\n  chart:\n    spec:\n      version: 1.0.0 ".to_owned()
        + &marker("web:tag");
    for (text, new) in [
        (chart, "1.2.0+b.4"),
        (marked("OCIRepository", "ref tag"), "1.2.0_b.4"),
        (marked("HelmRelease", "values version"), "1.1.0"),
    ] {
        let folder = Folder::of(&[("flux.yaml", policy("web")), ("a.yaml", text)]);
        folder.registry.publish("web", "1.2.0_b.4");
        assert_eq!(folder.apply().exits(0).changes(), [format!("default a.yaml {new}")]);
        assert!(folder.plan().exits(0).changes().is_empty());
    }
}

#[test]
fn a_broken_file_that_may_hold_a_policy_drops_no_annotated_bump() {
    let world =
        World::of(Kind::GitHub, &[("a.yaml", deployment(ONE_X, "registry.test/web:1.0.0"))]);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    world.person.pushes("main", &[("new.yaml", policy("other") + "x: [")]);
    world.run().wrote(&[]).exits(1).says("seems to hold an ImagePolicy");
}
