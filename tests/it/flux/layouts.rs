//! The ways in which real repositories are laid out, and which scope's policy a marker gets.

use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{
    ONE_X, app, automation, bare, bootstrap, object, policy, policy_for, range_patch, source, sync,
};
use crate::support::world::World;

fn web() -> String {
    app("web", "1.0.0")
}

/// `dev` and `prod` apply `parts`, and dev patches its range. `auto` gives each its automation.
fn two_clusters(auto: impl Fn(&str) -> String) -> Vec<(&'static str, String)> {
    let widened = format!("patches: [{}]", range_patch("2.x"));
    vec![
        ("parts/web.yaml", policy("web")),
        ("dev/gotk-sync.yaml", bootstrap("dev")),
        (
            "dev/all.yaml",
            sync("parts", "parts", &widened) + &sync("apps", "apps/dev", "") + &auto("dev"),
        ),
        ("prod/gotk-sync.yaml", bootstrap("prod")),
        (
            "prod/all.yaml",
            sync("parts", "parts", "") + &sync("apps", "apps/prod", "") + &auto("prod"),
        ),
        ("apps/dev/web.yaml", web()),
        ("apps/prod/web.yaml", web()),
    ]
}

fn own_folder(cluster: &str) -> String {
    automation("auto", &format!("apps/{cluster}"), "")
}

const EACH_ITS_OWN: [&str; 2] =
    ["ns/auto apps/dev/web.yaml 2.0.0", "ns/auto apps/prod/web.yaml 1.1.0"];

#[test]
fn the_namespace_is_in_the_policys_file() {
    let other = policy("web").replace("namespace: ns", "namespace: other").replace("1.x", "2.x");
    let folder = Folder::cluster(&[("c/web.yaml", policy("web") + &other)]);
    assert_eq!(folder.plan().exits(0).changes(), ["default c/app.yaml 1.1.0"]);
}

#[test]
fn the_namespace_comes_from_a_kustomization_and_overwrites() {
    let folder = Folder::cluster(&[
        ("c/a/web.yaml", bare(&policy("web"))),
        ("c/a/kustomization.yaml", "namespace: ns\nresources: [web.yaml]\n".into()),
        ("c/b/web.yaml", policy("web").replace("1.x", "2.x")),
        ("c/b/kustomization.yml", "namespace: other\nresources: [web.yaml]\n".into()),
    ]);
    assert_eq!(folder.plan().exits(0).changes(), ["default c/app.yaml 1.1.0"]);
}

#[test]
fn the_namespace_is_set_by_another_repository() {
    let folder = Folder::of(&[("policies/web.yaml", bare(&policy("web"))), ("app.yaml", web())]);
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), ["default app.yaml 1.1.0"]);
    assert_eq!(outcome.report()["targets"][0]["policy"], "ns/web");
    assert!(outcome.diagnostics().is_empty());
}

#[test]
fn the_rule_comes_from_a_patch_with_an_annotation_selector() {
    let custom = policy_for("api", "registry.test/web", "policy: {semver: {range: 1.0.x}}")
        .replace("namespace: ns", "namespace: ns, annotations: {custom: 'yes'}");
    let patches = "patches:\n- path: rule.yaml\n  target: {kind: ImagePolicy, annotationSelector: custom != yes}\n";
    let folder = Folder::cluster(&[
        ("c/api.yaml", app("api", "1.0.0")),
        ("c/p/all.yaml", policy_for("web", "registry.test/web", "") + &custom),
        ("c/p/rule.yaml", object("ImagePolicy", "ignored", ONE_X)),
        ("c/p/kustomization.yaml", format!("resources: [all.yaml]\n{patches}")),
    ]);
    assert_eq!(
        folder.plan().exits(0).changes(),
        ["default c/api.yaml 1.0.5", "default c/app.yaml 1.1.0"]
    );
    assert!(folder.check().exits(0).diagnostics().is_empty(), "a patch file is never an object");
}

#[test]
fn the_rule_is_changed_per_cluster_by_flux_or_by_kustomize() {
    let folder = Folder::of(&two_clusters(own_folder));
    assert_eq!(folder.plan().exits(0).changes(), EACH_ITS_OWN);

    folder.write("parts/kustomization.yaml", "resources: [web.yaml]\n");
    folder.write("wide/kustomization.yaml", "bases: [../parts]\npatchesStrategicMerge: [p.yaml]\n");
    folder.write("wide/p.yaml", object("ImagePolicy", "web", "policy: {semver: {range: 2.x}}"));
    folder.write("dev/all.yaml", sync("parts", "wide", "") + &own_folder("dev"));
    assert_eq!(folder.plan().exits(0).changes(), EACH_ITS_OWN);
    folder
        .run(&["explain", "apps/dev/web.yaml:1"])
        .exits(0)
        .says("wide/p.yaml:5")
        .says("cluster `dev`");
}

#[test]
fn one_policy_name_in_several_scopes_goes_by_who_reads_the_file_and_is_never_guessed() {
    let folder = Folder::of(&two_clusters(|_| automation("auto", ".", "")));
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), EACH_ITS_OWN);
    assert_eq!(outcome.each("path"), ["."], "identical automations merge");

    folder.write("shared/web.yaml", web());
    let outcome = folder.plan().exits(1);
    assert_eq!(outcome.diagnostics(), ["ambiguous-policy shared/web.yaml:1"]);
    assert_eq!(outcome.changes(), EACH_ITS_OWN);
    outcome
        .says("parts/web.yaml:7 in cluster `dev` (semver 2.x from dev/all.yaml:5")
        .says("parts/web.yaml:7 in cluster `prod` (semver 1.x");
}

#[test]
fn a_suspended_or_broken_automation_does_not_hand_its_files_to_another_cluster() {
    for (more, exit) in [("suspend: true", 0), ("suspend: maybe", 1)] {
        let auto =
            |cluster: &str| automation("auto", ".", if cluster == "prod" { more } else { "" });
        let folder = Folder::of(&two_clusters(auto));
        assert_eq!(folder.plan().exits(exit).changes(), EACH_ITS_OWN[..1]);
    }
}

#[test]
fn one_automation_name_in_several_scopes_gets_a_pull_request_for_each() {
    let world = World::of(Kind::GitHub, &two_clusters(own_folder));
    world.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
    let outcome = world.run().wrote(&["push", "open", "push", "open"]).exits(0);
    let tags = |branch: &String| {
        ["dev", "prod"].map(|c| world.person.sees(branch, &format!("apps/{c}/web.yaml")))
    };
    let branches = outcome.each("branch");
    assert_eq!(
        branches.iter().map(tags).collect::<Vec<_>>(),
        [["2.0.0", "1.0.0"], ["1.0.0", "1.1.0"]]
    );
    assert_eq!(world.open_pulls().len(), 2);
    world.run().wrote(&[]).exits(0);
}

#[test]
fn each_cluster_gives_a_shared_automation_its_own_base() {
    let on = |cluster: &str, branch: &str| {
        bootstrap(cluster).replace("fleet'}", &format!("fleet', ref: {{branch: {branch}}}}}"))
    };
    let mut files = two_clusters(|_| String::new());
    files.extend([
        ("parts/auto.yaml", automation("auto", "apps/prod", "")),
        ("dev/gotk-sync.yaml", on("dev", "next")),
        ("prod/gotk-sync.yaml", on("prod", "main")),
    ]);
    let world = World::of(Kind::GitLab, &files);
    world.person.creates("next");
    // The cluster that follows `next` has not got this yet.
    world.person.pushes("main", &[("dev/all.yaml", sync("parts", "parts", ""))]);
    world.forge.take_writes();
    world.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
    let outcome = world.run().wrote(&["push", "open", "push", "open"]).exits(0);
    assert_eq!(outcome.each("base"), ["main", "next"]);
    assert_eq!(
        outcome.changes(),
        ["ns/auto apps/prod/web.yaml 1.1.0", "ns/auto apps/prod/web.yaml 2.0.0"]
    );
    let flags = [
        "run",
        "--dry-run",
        "--forge=gitlab",
        "--repo",
        &world.forge.repo_url(),
        "--mirror",
        &world.registry.as_mirror(),
    ];
    world.bot.run(&flags).says("web.yaml:1 on main  ns/web  registry.test/web  1.0.0    1.1.0");
}

#[test]
fn a_variable_sets_the_update_path() {
    let folder = Folder::cluster(&[
        ("c/sync.yaml", sync("images", "images", "postBuild: {substitute: {ROOT: ./teams/a}}")),
        ("images/all.yaml", policy("web") + &automation("auto", "${ROOT}/apps", "")),
        ("teams/a/apps/web.yaml", web()),
    ]);
    assert_eq!(folder.plan().exits(0).changes(), ["ns/auto teams/a/apps/web.yaml 1.1.0"]);
}

#[test]
fn a_tools_cluster_updates_files_that_it_does_not_apply() {
    let folder = Folder::cluster(&[
        ("tools/gotk-sync.yaml", bootstrap("tools")),
        ("tools/all.yaml", policy("web") + &automation("auto", ".", "")),
        ("c/web.yaml", policy("web").replace("1.x", "2.x")),
    ]);
    assert_eq!(folder.plan().exits(0).changes(), ["ns/auto c/app.yaml 1.1.0"]);
}

#[test]
fn a_policy_that_no_root_reaches_borrows_and_draws_a_note() {
    let uses_web = format!("imageRepositoryRef: {{name: web}}, {ONE_X}");
    let repository = object("ImageRepository", "web", "image: registry.test/web");
    let folder = Folder::cluster(&[
        ("c/all.yaml", repository + &automation("auto", ".", "")),
        ("off/web.yaml", object("ImagePolicy", "web", &uses_web)),
    ]);
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), ["ns/auto c/app.yaml 1.1.0"]);
    assert_eq!(outcome.diagnostics(), ["unapplied-policy off/web.yaml:2"]);

    folder.write("c/web.yaml", object("ImagePolicy", "web", &uses_web.replace("1.x", "2.x")));
    folder.write("off/web.yaml", object("ImagePolicy", "web", ""));
    let outcome = folder.plan().exits(0);
    assert_eq!(outcome.changes(), ["ns/auto c/app.yaml 2.0.0"]);
    assert!(outcome.diagnostics().is_empty(), "a spare copy may be broken");
}

#[test]
fn without_bootstrap_files_kustomizations_are_still_followed() {
    let mut files = two_clusters(own_folder);
    files.retain(|(file, _)| !file.ends_with("gotk-sync.yaml"));
    let outcome = Folder::of(&files).plan().exits(0);
    assert_eq!(outcome.changes(), EACH_ITS_OWN);
    assert!(outcome.diagnostics().is_empty());
}

#[test]
fn with_no_automation_in_the_repository_the_implicit_one_serves_every_cluster() {
    let outcome = Folder::of(&two_clusters(|_| String::new())).plan().exits(0);
    assert_eq!(outcome.changes(), EACH_ITS_OWN.map(|change| change.replace("ns/auto", "default")));
}

#[test]
fn a_marker_that_no_automation_of_its_policys_cluster_covers_stays() {
    let folder = Folder::cluster(&[
        ("c/all.yaml", policy("web") + &automation("auto", "apps", "")),
        ("apps/x.yaml", "".into()),
    ]);
    let outcome = folder.plan().exits(0).says("outside every `update.path`");
    assert_eq!(outcome.diagnostics(), ["uncovered-marker c/app.yaml:1"]);

    folder.write("c/all.yaml", policy("web"));
    folder.write("other/gotk-sync.yaml", bootstrap("other") + &automation("auto", ".", ""));
    let outcome = folder.plan().exits(0).says("the automation `ns/auto` is in cluster `other`");
    assert!(outcome.changes().is_empty());
}

#[test]
fn a_cluster_does_not_borrow_another_clusters_image_repository() {
    let folder = Folder::cluster(&[
        (
            "c/web.yaml",
            object("ImagePolicy", "web", &format!("imageRepositoryRef: {{name: web}}, {ONE_X}")),
        ),
        (
            "other/gotk-sync.yaml",
            bootstrap("other") + &object("ImageRepository", "web", "image: registry.test/web"),
        ),
    ]);
    let outcome = folder
        .plan()
        .exits(1)
        .says("cluster `c` does not apply the one at other/gotk-sync.yaml:12");
    assert!(outcome.changes().is_empty());
}

#[test]
fn a_root_is_found_by_what_it_does_and_not_by_its_name() {
    let instance = "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {name: flux, namespace: ns}\n\
        spec: {sync: {kind: GitRepository, url: 'https://git.test/acme/fleet', ref: refs/heads/main, path: live}}\n";
    let moved = "resources: [../template, web.yaml]\npatches:\n- target: {kind: Kustomization}\n  \
        patch: '[{op: replace, path: /spec/path, value: ./live}]'\n";
    for files in [
        vec![("elsewhere/gotk-sync.yaml", bootstrap("live"))],
        vec![("live/self.yaml", bootstrap("./live/") + &source("other", "acme/other"))],
        vec![("live/kustomization.yaml", bootstrap("live"))],
        vec![("install/flux.yaml", instance.to_owned())],
        vec![
            ("template/sync.yaml", bootstrap("TO-BE-SET")),
            ("template/kustomization.yaml", "resources: [sync.yaml]\n".to_owned()),
            ("live/kustomization.yaml", moved.to_owned()),
        ],
    ] {
        let rest = [
            ("live/web.yaml", policy("web")),
            ("clusters/old/web.yaml", policy("web").replace("1.x", "2.x")),
            ("app.yaml", web()),
        ];
        let outcome = Folder::of(&[&files[..], &rest].concat()).plan().exits(0);
        assert_eq!(outcome.changes(), ["default app.yaml 1.1.0"], "{files:?}");
        assert!(outcome.diagnostics().is_empty(), "{}", outcome.text());
    }
}

#[test]
fn a_root_that_another_walks_into_is_part_of_it() {
    let folder = Folder::cluster(&[
        ("c/all.yaml", sync("inner", "inner", "") + &automation("auto", ".", "")),
        ("inner/all.yaml", sync("inner", "inner", "") + &policy("web")),
    ]);
    assert_eq!(folder.plan().exits(0).changes(), ["ns/auto c/app.yaml 1.1.0"]);
    folder.run(&["explain", "ns:web"]).exits(0).says("cluster `c`").hides("cluster `inner`");
}

#[test]
fn every_api_version_gives_the_same_result() {
    let flat = "checkout: {gitRepositoryRef: {name: fleet}, branch: main}, update: {path: c}, \
        commit: {authorName: n, authorEmail: e, messageTemplate: 'By {{.AutomationObject}}'}";
    let git = "git: {commit: {author: {email: e}, messageTemplate: 'By {{.AutomationObject}}'}}";
    for version in ["v1alpha1", "v1alpha2", "v1beta1", "v1beta2", "v1"] {
        let auto = match version {
            "v1alpha1" => object("ImageUpdateAutomation", "auto", flat),
            _ => automation("auto", "c", git),
        };
        let folder = Folder::cluster(&[(
            "c/all.yaml",
            (policy("web") + &auto).replace("/v1\n", &format!("/{version}\n")),
        )]);
        let outcome = folder.plan().exits(0);
        assert_eq!(outcome.changes(), ["ns/auto c/app.yaml 1.1.0"]);
        assert_eq!(
            (outcome.each("commitMessage"), outcome.diagnostics()),
            (vec!["By ns/auto".to_owned()], vec![])
        );
        let notes = folder.run(&["check", "--strict", "--output=json"]).exits(0).diagnostics();
        assert_eq!(notes.len(), if version == "v1" { 0 } else { 3 });
    }
}

#[test]
fn each_cluster_that_a_hub_serves_has_its_own_names() {
    let spoke =
        |name: &str| sync(name, name, &format!("kubeConfig: {{secretRef: {{name: {name}}}}}"));
    let folder = Folder::of(&[
        ("hub/gotk-sync.yaml", bootstrap("hub") + &spoke("dev") + &spoke("prod")),
        ("dev/all.yaml", policy("web").replace("1.x", "2.x") + &own_folder("dev")),
        ("prod/all.yaml", policy("web") + &own_folder("prod")),
        ("apps/dev/web.yaml", web()),
        ("apps/prod/web.yaml", web()),
    ]);
    assert_eq!(folder.plan().exits(0).changes(), EACH_ITS_OWN);
}

#[test]
fn a_patch_that_its_kustomization_no_longer_lists_harms_nothing() {
    let outcome = Folder::of(&[
        ("app/kustomization.yaml", "resources: [web.yaml]\n# patches: [{path: old.yaml}]\n".into()),
        ("app/web.yaml", policy("web")),
        ("app/old.yaml", object("ImagePolicy", "web", "policy: {semver: {range: 2.x}}")),
        ("a.yaml", web()),
    ])
    .plan()
    .exits(0);
    assert_eq!(
        (outcome.changes(), outcome.diagnostics()),
        (vec!["default a.yaml 1.1.0".to_owned()], vec![])
    );
}

#[test]
fn in_a_folder_a_value_that_each_base_treats_differently_stays_with_a_note() {
    let on = |cluster: &str| {
        automation(
            "auto",
            ".",
            &format!(
                "git: {{commit: {{author: {{email: a@b.test}}}}, checkout: {{ref: {{branch: {cluster}}}}}}}"
            ),
        )
    };
    let folder = Folder::of(&two_clusters(on));
    folder.write("shared/web.yaml", web());
    assert_eq!(
        folder.run(&["check", "--strict", "--output=json"]).exits(0).diagnostics(),
        ["several-bases shared/web.yaml:1"]
    );
    assert_eq!(folder.plan().exits(0).changes(), EACH_ITS_OWN);
}
