//! ImageUpdaters, ApplicationSets and overlays: which Applications there are, and what serves them.

use super::{IN_KUSTOMIZATION, REPOSITORY, WEB, shop};
use crate::support::folder::Folder;
use crate::support::manifests::application;

fn updater(spec: &str) -> String {
    format!(
        "apiVersion: argocd-image-updater.argoproj.io/v1alpha1\nkind: ImageUpdater\nmetadata: {{name: all}}\nspec:\n{spec}\n"
    )
}

fn entry(pattern: &str, more: &str, range: &str) -> String {
    format!(
        "  - {{namePattern: '{pattern}', images: [{{alias: web, imageName: 'registry.test/web:{range}'}}], {more}}}\n"
    )
}

const TO_GIT: &str = "  writeBackConfig: {method: git, gitConfig: {writeBackTarget: kustomization}}\n  applicationRefs:\n";

#[test]
fn the_most_specific_entry_decides_and_an_application_that_none_fits_follows_its_annotations() {
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION]);
    let unlabelled = "labelSelectors: {matchExpressions: [{key: tier, operator: DoesNotExist}]}";
    for (entries, wanted) in [
        ([entry("*", "", "2.x"), entry("sh*", "", "1.0.x")], "1.0.5"),
        ([entry("sho*", "", "1.0.x"), entry("*", unlabelled, "2.x")], "2.0.0"),
        ([entry("*", "", "2.x"), entry("shop", "useAnnotations: true", "1.0.x")], "1.1.0"),
        (
            [
                entry("*", "labelSelectors: {matchLabels: {tier: a}}", "2.x"),
                entry("other", "", "2.x"),
            ],
            "1.1.0",
        ),
    ] {
        folder.write("argocd/updater.yaml", updater(&(TO_GIT.to_owned() + &entries.concat())));
        assert_eq!(folder.verdict(), wanted);
    }
    folder.run(&["check"]).exits(0).says("no Application in Git fits `other`");
}

#[test]
fn an_entry_that_names_its_target_needs_no_application_and_a_key_lifts_its_hold() {
    let folder = shop("path: app", &[]);
    let target = format!(
        "writeBackConfig: {{gitConfig: {{repository: '{REPOSITORY}', writeBackTarget: 'helmvalues:/chart/values.yaml'}}}}"
    );
    let write = |more: &str| {
        let spec = format!(
            "  namespace: team\n  imagesVerification: {{cosignKey: {{secretName: a}}}}\n{TO_GIT}{}",
            entry("by-hand", &format!("{target}, {more}"), "1.x")
        );
        folder.write("argocd/updater.yaml", updater(&spec));
    };
    write("imagesVerification: {enabled: false}");
    assert_eq!(folder.plan().exits(0).changes(), ["argocd/team_by-hand chart/values.yaml 1.1.0"]);
    write("");
    folder.plan().exits(0).says("its key is not in Git");
    folder.write(
        ".imagebump.yaml",
        "verify: [{repository: github.com/acme/web, policies: [argocd/team_by-hand.web]}]",
    );
    assert!(folder.check().exits(0).diagnostics().is_empty());
}

#[test]
fn applications_are_read_after_their_overlays() {
    let folder = shop("path: gone", &[WEB]);
    folder.write("argocd/kustomization.yaml", "resources: [shop.yaml]\n");
    let patch = "[{op: replace, path: /spec/source/path, value: app}]";
    folder.write("prod/kustomization.yaml", format!("resources: [../argocd]\nnamePrefix: prod-\nnamespace: team\npatches: [{{target: {{kind: Application}}, patch: '{patch}'}}]\n"));
    let outcome = folder.plan().exits(0);
    assert_eq!(
        outcome.changes(),
        ["argocd/team_prod-shop app/.argocd-source-team_prod-shop.yaml registry.test/web:1.1.0"]
    );
    assert!(outcome.diagnostics().is_empty());
}

fn set(generator: &str, [name, range]: [&str; 2], more: &str) -> Folder {
    let folder = shop("path: app", &[]);
    let template = application(
        &format!("'{name}'"),
        REPOSITORY,
        "path: app",
        &format!("image-list: 'registry.test/web:{range}'"),
    );
    let template = String::from_iter(template.lines().skip(3).map(|line| format!("    {line}\n")));
    let generator = generator.replace("HERE", &format!("repoURL: '{REPOSITORY}', revision: HEAD"));
    let head = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}";
    folder.write(
        "argocd/shop.yaml",
        format!("{head}\nspec:\n  generators:\n  - {generator}\n  template:\n{template}{more}"),
    );
    folder.write("envs/Prod_EU/config.json", r#"{"limits": {"range": "1.0.x"}}"#);
    folder.write("envs/test/config.json", r#"[{"limits": {"range": "2.x"}}]"#);
    folder
}

#[test]
fn generators_that_git_settles_are_expanded_in_both_template_forms() {
    let (files, go) =
        ("git: {HERE, files: [{path: 'envs/**/config.json'}]}", "  goTemplate: true\n");
    let patch = "  goTemplate: true\n  templatePatch: |\n    {{ if .pinned }}\n    metadata:\n      annotations:\n\
                 \x20       argocd-image-updater.argoproj.io/image-list: registry.test/web:1.0.x\n    {{ end }}\n";
    let matrix = "matrix: {generators: [{list: {elements: [{env: test}]}}, {git: {HERE, files: [{path: 'envs/{{.env}}/*.json'}]}}]}";
    let merge = "merge: {mergeKeys: [env], generators: [{list: {elements: [{env: a, range: 1.x}, {env: b, range: 1.x}]}}, {list: {elements: [{env: b, range: 2.x}]}}]}";
    let selected = "{list: {elements: [{env: a}, {env: b}]}, selector: {matchLabels: {env: b}}}";
    for (generator, fields, more, wanted) in [
        (
            files,
            ["{{path.basenameNormalized}}", "{{limits.range}}"],
            "",
            "prod-eu 1.0.5, test 2.0.0",
        ),
        (
            files,
            ["{{index .path.segments 1 | normalize}}", "{{.limits.range}}"],
            go,
            "prod-eu 1.0.5, test 2.0.0",
        ),
        (matrix, ["{{.env}}", "{{.limits.range}}"], go, "test 2.0.0"),
        (merge, ["{{env}}", "{{ range }}"], "", "a 1.1.0, b 2.0.0"),
        (selected, ["{{env}}", "1.x"], "", "b 1.1.0"),
        (
            "list: {elements: [{env: a}, {env: b, pinned: true}]}",
            ["{{.env}}", "1.x"],
            patch,
            "a 1.1.0, b 1.0.5",
        ),
    ] {
        let changes = set(generator, fields, more).plan().exits(0).changes();
        let brief = |change: &String| {
            format!(
                "{} {}",
                &change[7..change.find(' ').unwrap()],
                change.rsplit(':').next().unwrap()
            )
        };
        assert_eq!(Vec::from_iter(changes.iter().map(brief)).join(", "), wanted, "{generator}");
    }
}

#[test]
fn what_git_does_not_settle_is_reported_and_follow_leaves_its_images() {
    let in_template = shop("path: app", &[]);
    in_template.write(
        "chart/templates/app.yaml",
        application("{{ .Release.Name }}", REPOSITORY, "path: app", WEB),
    );
    for (folder, place) in [
        (set("clusters: {}", ["{{name}}", "1.0.x"], ""), "argocd/shop.yaml:6"),
        (in_template, "chart/templates/app.yaml:7"),
        (shop("path: app, plugin: {name: own}", &[WEB]), "argocd/shop.yaml:7"),
        (
            shop(&format!("path: app, targetRevision: {}", "a".repeat(40)), &[WEB]),
            "argocd/shop.yaml:7",
        ),
    ] {
        assert_eq!(folder.check().exits(0).diagnostics(), [format!("skipped-application {place}")]);
        assert!(
            folder.run(&["plan", "--follow=all", "--output=json"]).exits(0).changes().is_empty(),
            "{place}"
        );
    }
    let remote_chart = shop("chart: shop, targetRevision: 1.0.0", &[WEB]);
    remote_chart.run(&["check"]).exits(0).says("Argo CD reads no override file");
}
