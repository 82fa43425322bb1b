//! What is written for each kind of target, and what would deploy nothing.

use std::process::Command;

use super::{IN_KUSTOMIZATION, REPOSITORY, WEB, shop};
use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::helm::real_helm;
use crate::support::manifests::{application, pod, policy};
use crate::support::registry::digest;

const PROD: &str = "write-back-target: helmvalues:prod.yaml";
const WITH_PROD: &str = "path: chart, helm: {valueFiles: [prod.yaml]}";

/// Applies twice, and gives the file that the first time changed.
#[track_caller]
fn applied(folder: &Folder, file: &str) -> String {
    let outcome = folder.apply().exits(0);
    assert!(outcome.diagnostics().is_empty(), "{}", outcome.text());
    assert!(
        outcome.changes().iter().all(|change| change.starts_with(&format!("argocd/shop {file} ")))
    );
    assert!(folder.apply().exits(0).changes().is_empty());
    folder.read(file)
}

#[test]
fn a_missing_entry_is_appended_once_there_is_an_update() {
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION]);
    folder.registry.set("web", &["1.0.0"]);
    assert_eq!(folder.verdict(), "current: ");
    folder.registry.publish("web", "1.10");
    folder.write("app/kustomization.yaml", "resources:\r\n  - pod.yaml\r\n# the end\r\n");
    assert_eq!(
        applied(&folder, "app/kustomization.yaml"),
        "resources:\r\n  - pod.yaml\r\nimages:\r\n  - name: registry.test/web\r\n    newTag: \"1.10\"\r\n# the end\r\n"
    );
}

#[test]
fn a_new_entry_renames_and_keeps_a_digest_of_a_lower_layer() {
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION, "web.kustomize.image-name: web"]);
    folder.write("app/pod.yaml", pod(&format!("web:1.0.0@{}", digest("web", "1.0.0"))));
    let entry = format!(
        "  - name: web\n    newName: registry.test/web\n    newTag: 1.1.0\n    digest: {}\n",
        digest("web", "1.1.0")
    );
    assert_eq!(
        applied(&folder, "app/kustomization.yaml"),
        format!("resources:\n  - pod.yaml\nimages:\n{entry}")
    );
}

#[test]
fn a_new_override_file_starts_with_the_applications_own_list() {
    let folder = shop("path: app, kustomize: {images: ['db:7']}", &[WEB]);
    assert_eq!(
        applied(&folder, "app/.argocd-source-shop.yaml"),
        "kustomize:\n  images:\n  - db:7\n  - registry.test/web:1.1.0\n"
    );

    let source = "path: chart, helm: {parameters: [{name: replicas, value: '2'}]}";
    let folder = shop(
        source,
        &[
            "image-list: web=registry.test/web:1.x, job=registry.test/web:1.0.x",
            "job.helm.image-spec: job",
        ],
    );
    folder.write(
        "chart/.argocd-source.yaml",
        "helm: {parameters: [{name: job, value: 'web:1.0.0'}]}\n",
    );
    assert_eq!(
        applied(&folder, "chart/.argocd-source-shop.yaml"),
        "helm:\n  parameters:\n  - name: job\n    value: web:1.0.5\n    forcestring: true\n  - name: image.tag\n    value: 1.1.0\n    forcestring: true\n"
    );
}

#[test]
fn a_missing_key_or_file_of_values_is_made() {
    for (before, after) in [
        (None, "image:\n  tag: 1.1.0\n"),
        (
            Some("image:\n    pullPolicy: 'Always' # why\n\nreplicas: 2"),
            "image:\n    pullPolicy: 'Always' # why\n    tag: '1.1.0'\n\nreplicas: 2",
        ),
        (Some("image.tag: 1.0.5\n"), "image.tag: 1.1.0\n"),
    ] {
        let folder = shop(WITH_PROD, &[WEB, PROD]);
        before.inspect(|text| folder.write("chart/prod.yaml", text));
        assert_eq!(applied(&folder, "chart/prod.yaml"), after);
    }
}

#[test]
fn check_says_which_edit_would_deploy_nothing() {
    let inline =
        "path: chart, helm: {valueFiles: [prod.yaml], valuesObject: {image: {tag: 1.0.0}}}";
    let leftover =
        ("app/.argocd-source-shop.yaml", "kustomize:\n  images: ['registry.test/web:1.0.0']\n");
    let upper = (
        "prod/kustomization.yaml",
        "resources: [../app]\nimages: [{name: registry.test/web, newTag: 1.0.0}]\n",
    );
    let patched = "resources: [../app]\npatches: [{target: {kind: Pod}, patch: '[{op: replace, path: /spec/containers/0/image, value: \"registry.test/web:1.0.0\"}]'}]\n";
    let renamed = "resources: [pod.yaml]\nimages: [{name: registry.test/web, newName: registry.test/fork, newTag: 1.0.0}]\n";
    for (source, target, file, place) in [
        (inline, PROD, None, "argocd/shop.yaml:11"),
        (
            "path: chart, helm: {valueFiles: [prod.yaml]}",
            "write-back-target: helmvalues",
            Some(("chart/prod.yaml", "image: {tag: 1.0.0}")),
            "chart/prod.yaml:1",
        ),
        ("path: app", IN_KUSTOMIZATION, Some(leftover), "app/.argocd-source-shop.yaml:2"),
        (
            "path: prod",
            "write-back-target: kustomization:../app",
            Some(upper),
            "prod/kustomization.yaml:2",
        ),
        ("path: app", IN_KUSTOMIZATION, Some(("app/pod.yaml", "image: db")), "argocd/shop.yaml:7"),
        (
            "path: app",
            IN_KUSTOMIZATION,
            Some(("app/pod.yaml", "spec: {image: 'registry.test/web:1.0.0'}")),
            "argocd/shop.yaml:7",
        ),
        (
            "path: prod",
            "write-back-target: kustomization:../app",
            Some(("prod/kustomization.yaml", patched)),
            "prod/kustomization.yaml:2",
        ),
        (
            "path: app",
            IN_KUSTOMIZATION,
            Some(("app/kustomization.yaml", renamed)),
            "app/kustomization.yaml:2",
        ),
        (
            WITH_PROD,
            PROD,
            Some(("chart/prod.yaml", "image: {repository: registry.test/api}")),
            "chart/prod.yaml:1",
        ),
        (
            WITH_PROD,
            PROD,
            Some(("chart/prod.yaml", "image: {digest: 'sha256:1'}")),
            "chart/prod.yaml:1",
        ),
    ] {
        let folder = shop(source, &[WEB, target]);
        file.inspect(|(file, text)| folder.write(file, text));
        assert_eq!(folder.check().exits(0).diagnostics(), [format!("masked-value {place}")]);
        assert_eq!(folder.verdict(), "held: masked-value");
    }
}

#[test]
fn a_version_is_written_where_the_lower_layers_lead() {
    let folder = shop("path: prod", &[WEB, IN_KUSTOMIZATION, "web.kustomize.image-name: app"]);
    folder.write("app/pod.yaml", pod("app:1.0.0"));
    folder.write(
        "app/kustomization.yaml",
        "resources: [pod.yaml]\nimages: [{name: app, newName: registry.test/web}]\n",
    );
    folder.write("prod/kustomization.yaml", "resources: [../app]\n");
    assert!(
        applied(&folder, "prod/kustomization.yaml")
            .ends_with("- name: registry.test/web\n  newTag: 1.1.0\n")
    );

    let folder =
        shop(WITH_PROD, &[WEB, PROD, "web.helm.image-name: image", "web.helm.image-tag: image"]);
    folder.write("chart/prod.yaml", "image: registry.test/web:1.0.0\n");
    assert_eq!(applied(&folder, "chart/prod.yaml"), "image: registry.test/web:1.1.0\n");

    let folder = shop(WITH_PROD, &[WEB, PROD, "web.helm.image-tag: sub.image.tag"]);
    folder.write(
        "chart/charts/sub/values.yaml",
        "image: {repository: registry.test/web, tag: 1.0.0}\n",
    );
    assert_eq!(applied(&folder, "chart/prod.yaml"), "sub:\n  image:\n    tag: 1.1.0\n");
}

#[test]
fn follow_keeps_off_an_annotated_image_that_is_not_written_or_lies_below_its_target() {
    let source =
        "chart: web, helm: {valuesObject: {image: {repository: registry.test/web, tag: 1.0.0}}}";
    for (source, first) in [(source, 0), ("path: app", 1)] {
        let folder = shop(source, &["image-list: web=registry.test/web:~1.0"]);
        folder.write(".imagebump.yaml", "follow: images\nignore: {paths: [chart]}");
        assert_eq!([(); 2].map(|()| folder.apply().exits(0).changes().len()), [first, 0]);
    }
}

#[test]
fn a_json_patch_may_add_the_list_of_images() {
    let folder = shop("path: app", &[IN_KUSTOMIZATION]);
    let patch = "[{op: add, path: /metadata/annotations/argocd-image-updater.argoproj.io~1image-list, value: registry.test/web:1.x}]";
    folder.write("argocd/kustomization.yaml", format!("resources: [shop.yaml]\npatches:\n- target: {{kind: Application}}\n  patch: '{patch}'\n"));
    assert_eq!(folder.verdict(), "1.1.0");
}

#[test]
fn a_version_that_git_does_not_show_is_unknown() {
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION]);
    folder.write("app/kustomization.yaml", "resources: ['https://git.test/acme/base']\n");
    assert_eq!(folder.verdict(), "unknown: skipped-application");
}

#[test]
fn a_target_stays_inside_the_repository() {
    for target in
        ["helmvalues:../../outside.yaml", "helmvalues:/.git/hooks/a.yaml", "app/kustomization.yaml"]
    {
        let folder = shop(WITH_PROD, &[WEB, &format!("write-back-target: {target}")]);
        let outcome = folder.apply().exits(1);
        assert_eq!(
            (outcome.changes().len(), outcome.diagnostics()),
            (0, vec!["invalid-annotation argocd/shop.yaml:8".to_owned()])
        );
    }
}

#[test]
fn a_marker_wins_over_an_annotation_and_both_over_follow() {
    let folder = shop("path: app", &["image-list: web=registry.test/web:~1.0", IN_KUSTOMIZATION]);
    folder.write(".imagebump.yaml", "follow: all\nignore: {paths: [chart]}");
    assert_eq!(folder.plan().exits(0).changes(), ["argocd/shop app/kustomization.yaml 1.0.5"]);
    folder.write(".imagebump.yaml", "follow: all\nignore: {paths: [chart]}\nargoCD: false");
    assert_eq!(
        folder.plan().exits(0).changes(),
        ["follow/default app/pod.yaml registry.test/web:1.1.0"]
    );
    folder.write(".imagebump.yaml", "");
    folder.write("flux.yaml", policy("web"));
    let entry = "images:\n- name: registry.test/web\n  newTag: 1.0.0 # {\"$imagepolicy\": \"ns:web:tag\"}\n";
    folder.write("app/kustomization.yaml", format!("resources: [pod.yaml]\n{entry}"));
    assert_eq!(folder.plan().exits(0).changes(), ["default app/kustomization.yaml 1.1.0"]);
}

#[test]
fn two_applications_must_agree_on_one_value() {
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION]);
    let other = |range| {
        application(
            "other",
            REPOSITORY,
            "path: app",
            &format!("image-list: registry.test/web:{range}\n{IN_KUSTOMIZATION}"),
        )
    };
    folder.write("argocd/other.yaml", other("1.0.x"));
    assert!(
        folder
            .apply()
            .exits(1)
            .says("argocd/shop.yaml:7")
            .says("argocd/other.yaml:7")
            .changes()
            .is_empty()
    );
    folder.write("argocd/other.yaml", other("1.x"));
    assert_eq!(folder.apply().exits(0).changes().len(), 2);
    assert_eq!(folder.read("app/kustomization.yaml").matches("newTag: 1.1.0").count(), 1);
}

/// Argo CD itself does not run here: the test hands an override file to each program as it would.
#[test]
#[ignore = "needs the programs of tests/run"]
fn real_helm_and_real_kustomize_render_the_new_tag_from_each_kind_of_target() {
    let kustomize = |folder: &Folder, args: &[&str]| {
        let mut command = Command::new(std::env::var("IMAGEBUMP_TEST_KUSTOMIZE").unwrap());
        Outcome::of(command.args(args).current_dir(folder.bot.path("repo/app"))).exits(0)
    };
    let overrides = |folder: &Folder, file: &str, list: &str| {
        let all: serde_json::Value = serde_yaml::from_str(&applied(folder, file)).unwrap();
        all.pointer(list).unwrap().as_array().unwrap().clone()
    };
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION]);
    applied(&folder, "app/kustomization.yaml");
    kustomize(&folder, &["build"]).says("image: registry.test/web:1.1.0");

    let folder = shop("path: app", &[WEB]);
    for image in overrides(&folder, "app/.argocd-source-shop.yaml", "/kustomize/images") {
        kustomize(&folder, &["edit", "set", "image", image.as_str().unwrap()]);
    }
    kustomize(&folder, &["build"]).says("image: registry.test/web:1.1.0");

    let folder = shop(WITH_PROD, &[WEB, PROD]);
    folder.registry.publish("web", "1.10");
    applied(&folder, "chart/prod.yaml");
    real_helm(&folder, &["template", "chart", "--values=chart/prod.yaml"])
        .says("registry.test/web:1.10'");

    let folder = shop("path: chart, helm: {parameters: [{name: note, value: kept}]}", &[WEB]);
    let flag = |one: &serde_json::Value| {
        format!("--set-string={}={}", one["name"].as_str().unwrap(), one["value"].as_str().unwrap())
    };
    let flags = Vec::from_iter(
        overrides(&folder, "chart/.argocd-source-shop.yaml", "/helm/parameters").iter().map(flag),
    );
    let args =
        Vec::from_iter(["template", "chart"].into_iter().chain(flags.iter().map(String::as_str)));
    real_helm(&folder, &args).says("registry.test/web:1.1.0").says("# kept");
}
