//! What is edited in each file format, and what stays.

use super::following;
use crate::support::manifests::policy;

/// In each file, `[A>B]` stands for a text that `apply` changes from A to B.
#[track_caller]
fn edits(files: &[(&str, &str)]) -> String {
    let step = regex::Regex::new(r"\[([^\[\]>]*)>([^\[\]>]*)\]").unwrap();
    let mut output = String::new();
    for ending in ["\n", "\r\n"] {
        let folder = following(&[]);
        let spelt = |text: &str, end| step.replace_all(text, end).replace('\n', ending);
        files.iter().for_each(|(file, text)| folder.write(file, spelt(text, "$1")));
        output = folder.run(&["apply"]).exits(0).text();
        for (file, text) in files {
            assert_eq!(folder.read(file), spelt(text, "$2"), "{file}: {output}");
        }
    }
    output
}

#[test]
fn a_dockerfile_moves_in_its_instructions_and_their_arguments() {
    let text = "# syntax=registry.test/web:[1.0.0>1.1.0]\n\
        ARG VERSION=\"[1.0.0>1.0.5]\" OTHER=1.0.0\n\
        ARG IMAGE=web:[1.0.0>1.1.0]\n\
        ARG REGISTRY\n\
        # FROM web:1.0.0\n\
        FROM --platform=$BUILDPLATFORM web:${VERSION}-alpine AS web\n\
        from $IMAGE\n\
        FROM ${REGISTRY}/web:1.0.0\n\
        FROM web\n\
        FROM scratch\n\
        RUN echo FROM web:1.0.0\n\
        COPY --from=web /a /b\n\
        ONBUILD COPY --from=registry.test/web:[1.0.0>1.1.0] /a /b\n\
        COPY --chown=1 \\\n  --from=registry.test/web:[1.0.0>1.1.0] /a /b\n";
    edits(&[("Dockerfile", text), ("build/api.Containerfile", text)]);
}

#[test]
fn a_release_has_the_values_that_its_overlays_give_it() {
    let release = |spec: &str| {
        format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: web\nspec:\n{spec}"
        )
    };
    let base = |tag: &str| {
        release(&format!(
            "  chartRef:\n    name: web\n  values:\n    image:\n      repository: registry.test/web\n      tag: {tag}\n"
        ))
    };
    for (tag, patch) in
        [("1.0.0", "repository: mirror/$web"), ("[1.0.0>1.1.0]", "tag: [1.0.5>1.1.0]")]
    {
        edits(&[
            ("base/kustomization.yaml", "resources:\n- web.yaml\n"),
            ("base/web.yaml", &base(tag)),
            ("prod/kustomization.yaml", "resources:\n- ../base\npatches:\n- path: web.yaml\n"),
            ("prod/web.yaml", &release(&format!("  values:\n    image:\n      {patch}\n"))),
        ]);
    }
}

#[test]
fn patches_hidden_folders_and_an_applications_files_of_values_count() {
    let patches = "patches:\n- patch: |-\n    kind: Pod\n    spec:\n      containers:\n      - image: web:[1.0.0>1.1.0]\n\
        - patch: |-\n    - op: replace\n      path: /spec/containers/0/image\n      value: web:[1.0.0>1.1.0]\n";
    let application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    path: chart\n    helm:\n      valueFiles:\n      - ../prod.yaml\n";
    edits(&[
        (".k8s/kustomization.yaml", patches),
        (
            "k8s/patch.yaml",
            "- op: add\n  path: /spec/containers/0/image\n  value: web:[1.0.0>1.1.0]\n",
        ),
        (".tool/settings.yaml", "image: web:1.0.0\n"),
        ("shop.yaml", application),
        ("chart/values.yaml", "image:\n  repository: web\n"),
        ("prod.yaml", "image:\n  tag: [1.0.0>1.1.0]\n"),
    ]);
}

#[test]
fn a_compose_variable_is_edited_where_it_gets_its_value() {
    let services = "services:\n\
        \x20 a: {image: 'web:${SET:-1.0.0}'}\n\
        \x20 b: {image: 'web:${UNSET:-[1.0.0>1.1.0]}'}\n\
        \x20 c: {image: '${REGISTRY:-registry.test}/web:[1.0.0>1.1.0]'}\n\
        \x20 d: {image: '${UNKNOWN}/web:1.0.0'}\n\
        \x20 e: {image: 'other.test/web:1.0.0', build: .}\n\
        \x20 f: {image: 'web:${SHARED}'}\n\
        \x20 g: {image: 'web:${SHARED}-alpine'}\n\
        \x20 h: {image: 'web:latest', command: 'run web:1.0.0'}\n";
    let variables = "export SET=\"[1.0.0>1.1.0]\" # why\nSHARED=[1.0.0>1.0.5]\nUNUSED=1.0.0\n";
    edits(&[("shop/compose.yaml", services), ("shop/.env", variables)]);
}

#[test]
fn the_files_that_a_pipeline_includes_count() {
    let job = "test:\n  image: web:[1.0.0>1.1.0]\n  services: ['web:[1.0.0>1.1.0]']\n";
    edits(&[
        (
            ".gitlab-ci.yml",
            "include: [/ci/a.yml, {local: 'jobs/**.yml'}, {project: a/b, file: ci/other.yml}]\n",
        ),
        ("ci/a.yml", "include: ci/b.yml\n"),
        ("ci/b.yml", &format!("include: {{local: ci/a.yml}}\n{job}")),
        ("jobs/deep/c.yml", job),
        ("ci/other.yml", "test:\n  services: ['web:1.0.0']\n"),
    ]);
}

#[test]
fn a_tag_that_is_a_number_moves_if_helm_prints_it_as_written() {
    let values = |tag: &str| format!("image:\n  repository: registry.test/db\n  tag: {tag}\n");
    let folder =
        following(&[("a/values.yaml", &values("1.22")), ("b/values.yaml", &values("1.20"))]);
    folder.registry.set("db", &["1.20", "1.22", "1.30"]);
    folder.run(&["apply"]).exits(0);
    assert_eq!(
        [folder.read("a/values.yaml"), folder.read("b/values.yaml")],
        [values("\"1.30\""), values("1.20")]
    );
}

#[test]
fn pipelines_units_and_terraform_move() {
    let workflow = "jobs:\n  a:\n    container: web:[1.0.0>1.1.0]\n    services:\n      db: {image: 'web:[1.0.0>1.1.0]'}\n\
        \x20   steps:\n      - uses: docker://web:[1.0.0>1.1.0]\n      - uses: acme/web@1.0.0\n      - run: docker run web:1.0.0\n\
        \x20 b:\n    container: {image: 'web:${{ matrix.version }}'}\n";
    let pipeline = "image: web:[1.0.0>1.1.0]\ntest:\n  image: {name: 'web:[1.0.0>1.1.0]'}\n\
        \x20 services: ['web:[1.0.0>1.1.0]', {name: '$CI_REGISTRY/web:1.0.0'}]\n  script: docker run web:1.0.0\n";
    let terraform = "resource \"docker_image\" \"a\" {\n  name = \"web:[1.0.0>1.1.0]\" # é\n}\n\
        resource \"x\" \"b\" {\n  name = \"web:1.0.0\"\n  container {\n    image = \"web:[1.0.0>1.1.0]\"\n  }\n\
        \x20 other {\n    image = \"${var.registry}/web:1.0.0\"\n  }\n}\n";
    edits(&[
        (".github/workflows/ci.yml", workflow),
        (".gitlab-ci.yml", pipeline),
        (
            "web.container",
            "[Container]\n#Image=web:1.0.0\nImage=docker.io/library/web:[1.0.0>1.1.0]\n",
        ),
        ("built.container", "[Container]\nImage=web.build\n"),
        ("main.tf", terraform),
        ("node_modules/a/Dockerfile", "FROM web:1.0.0\n"),
    ]);
}

#[test]
fn markers_work_on_the_line_above_and_one_that_cannot_draws_a_warning() {
    let (whole, tag) = (r#"{"$imagepolicy": "ns:web"}"#, r#"{"$imagepolicy": "ns:web:tag"}"#);
    let output = edits(&[
        (".imagebump.yaml", "follow: false\n"),
        ("flux.yaml", &policy("web")),
        (
            "Dockerfile",
            &format!(
                "# {tag}\nARG V=[1.0.0>1.1.0]\n# {whole}\nFROM registry.test/web:[1.0.0>1.1.0] AS a\nFROM web:1.0.0\n"
            ),
        ),
        (".env", &format!("# {tag}\nA=[1.0.0>1.1.0]\nB=1.0.0 # {tag}\n")),
        (
            "web.container",
            &format!("[Container]\n; {whole}\nImage=registry.test/web:[1.0.0>1.1.0]\n"),
        ),
        ("main.tf", &format!("locals {{\n  tag = \"[1.0.0>1.1.0]\" // {tag}\n}}\n")),
    ]);
    assert!(output.contains("warning[misplaced-marker] .env:3"), "{output}");
}

#[test]
fn a_marker_that_breaks_its_line_is_told_where_to_go() {
    let folder = following(&[]);
    folder.write("flux.yaml", policy("web"));
    folder.write("Dockerfile", "\nFROM web:1.0.0 # {\"$imagepolicy\": \"ns:web\"}\n");
    folder.run(&["check"]).says("Dockerfile:2").says("put the marker on a line of its own");
}

#[test]
fn a_file_that_does_not_parse_is_named_and_stops_no_other() {
    let output =
        edits(&[("main.tf", "image = \"web:1.0.0\n"), ("Dockerfile", "FROM web:[1.0.0>1.1.0]\n")]);
    assert!(output.contains("warning[skipped-file] main.tf:1"), "{output}");
}
