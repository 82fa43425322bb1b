//! `init`, `migrate` and `check --coverage`.

use serde_json::Value;

use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{app, automation, marker, policy};
use crate::support::registry::digest;
use crate::support::world::{Person, World};

const POLICIES: &str = "imagebump/policies.yaml";

fn pod(images: &[&str]) -> String {
    let container =
        |(n, image): (usize, &&str)| format!("    - name: c{n}\n      image: {image}\n");
    "kind: Pod\nmetadata:\n  name: app\nspec:\n  containers:\n".to_owned()
        + &images.iter().enumerate().map(container).collect::<String>()
}

fn with_annotations(object: &str, annotations: &[&str]) -> String {
    let lines: String = annotations.iter().map(|line| format!("    {line}\n")).collect();
    object.replacen("  name: app\n", &format!("  name: app\n  annotations:\n{lines}"), 1)
}

/// Runs a command with `--write`, after which a second run and `check` must find nothing.
fn adopt(folder: &Folder, command: &str) -> Value {
    let report = folder.run(&[command, "--write", "--output=json"]).exits(0).json();
    let again = folder.run(&[command, "--write", "--output=json"]).exits(0).json();
    assert_eq!(again["files"], serde_json::json!([]), "{again}");
    folder.run(&["check", "--strict"]).exits(0);
    report
}

fn new_values(folder: &Folder) -> Vec<String> {
    folder
        .plan()
        .exits(0)
        .changes()
        .iter()
        .map(|change| change.rsplit(' ').next().unwrap().to_owned())
        .collect()
}

#[test]
fn each_scheme_of_tags_moves_within_its_kind() {
    for (current, others, next) in [
        ("1.4.0", "1.10.2 2.0.0 1.11.0-rc.1 1.12.0-alpine v1.13.0 latest", "1.10.2"),
        ("v0.3.1", "v0.9.0 v1.0.0 0.10.0", "v0.9.0"),
        ("1.25.3-alpine", "1.27.0-alpine 1.28.0 1.29.0-alpine-slim 2.0.0-alpine", "1.27.0-alpine"),
        ("16.1-alpine", "16.9-alpine 16.10-alpine 16.11 17.0-alpine 16-alpine", "16.10-alpine"),
        ("7.2", "7.10 7.4 8.0 7.11.1 17.20", "7.10"),
        ("7.2.4-debian-12-r9", "7.2.4-debian-12-r10 7.4.0-debian-13-r0", "7.2.4-debian-12-r10"),
        ("1.2.3-3f2a9c1", "1.3.0-0aa11bb 1.4.0-alpine", "1.3.0-0aa11bb"),
        (
            "main-3f2a9c1-999999999",
            "main-1234567-1700000000 dev-abcdef0-1800000000",
            "main-1234567-1700000000",
        ),
        ("main-1234567-1700000000", "main-00aa11b-1700000001", "main-00aa11b-1700000001"),
        ("build-998", "build-1000 test-2000", "build-1000"),
        ("2024.12.15", "2025.1.0 2025.2.0b1", "2025.1.0"),
        ("20240110", "20250301 20250401-slim 99999999", "20250301"),
        ("2024-01-10", "2024-11-02", "2024-11-02"),
        (
            "bookworm-20240110-slim",
            "bookworm-20250203-slim trixie-20260101-slim",
            "bookworm-20250203-slim",
        ),
        ("20240110-3f2a9c1", "20240111-0aa11bb", "20240111-0aa11bb"),
        (
            "RELEASE.2024-01-16T16-07-38Z",
            "RELEASE.2024-02-01T01-02-03Z RELEASE.2025-01-01T00-00-00Z.fips",
            "RELEASE.2024-02-01T01-02-03Z",
        ),
        ("2024.12", "2025.1", "2025.1"),
        ("4.6.2-r0-ls305", "4.6.3-r1-ls310", "4.6.3-r1-ls310"),
        (
            "pr-123-3f2a9c1-1700000000",
            "pr-123-0aa11bb-1700000001 pr-999-0aa11bb-1800000000",
            "pr-123-0aa11bb-1700000001",
        ),
        ("22.04", "22.10", &format!("22.04@{}", digest("web", "22.04"))),
        ("2019-latest", "2025-latest", &format!("2019-latest@{}", digest("web", "2019-latest"))),
        ("latest", "2.0.0", &format!("latest@{}", digest("web", "latest"))),
        ("16-alpine", "17-alpine", &format!("16-alpine@{}", digest("web", "16-alpine"))),
    ] {
        let folder = Folder::of(&[("a.yaml", pod(&[&format!("registry.test/web:{current}")]))]);
        folder.registry.set("web", &others.split(' ').chain([current]).collect::<Vec<_>>());
        let report = folder.run(&["init", "--write"]).exits(0).text();
        assert_eq!(new_values(&folder), [format!("registry.test/web:{next}")], "{report}");
    }
}

#[test]
fn what_cannot_be_inferred_is_listed_with_its_reason_and_left() {
    for (image, reason) in [
        ("registry.test/web:3f2a9c1", "commit hashes have no order"),
        ("registry.test/web:2.0.0-rc.1", "prerelease"),
        ("registry.test/web:1809", "no known scheme"),
        ("registry.test/web:pr-123", "no known scheme"),
        ("registry.test/web:16.1-acme5", "counts builds or names something"),
        ("registry.test/web:1.4.0-3f2a9c1", "differ only by a commit hash"),
        ("registry.test/web:5.0.0", "neither `5.0.0` nor a later tag"),
        ("registry.test/web:${TAG}", "invalid tag"),
        (&format!("registry.test/web@{}", digest("web", "1.0.0")), "no tag to follow"),
    ] {
        let folder = Folder::of(&[("a.yaml", pod(&[image]))]);
        ["1.4.0-3f2a9c1", "1.4.0-0f2a9c1"]
            .iter()
            .for_each(|tag| folder.registry.publish("web", tag));
        folder
            .run(&["init", "--write"])
            .exits(0)
            .says("a.yaml:7")
            .says(reason)
            .says("Nothing to change");
        assert_eq!(folder.read("a.yaml"), pod(&[image]));
    }
    let folder =
        Folder::of(&[("a.yaml", pod(&["registry.test/gone:1.0.0", "registry.test/web:1.0.0"]))]);
    folder.run(&["init", "--write"]).exits(1).says("its tags cannot be listed");
    assert_eq!(new_values(&folder), ["registry.test/web:1.1.0"]);
}

#[test]
fn every_kind_of_file_gets_markers_and_only_comments_are_added() {
    let release = "kind: HelmRelease\nspec:\n  chart:\n    spec:\n      chart: web\n      version: 1.0.0\n      sourceRef: {name: charts}\n  \
        values:\n    a:\n      b:\n        image:\n          registry: registry.test\n          repository: web\n          tag: '1.0.0'\n";
    let files = [
        ("pod.yaml", pod(&["registry.test/web:1.0.0"])),
        ("compose.yml", "\u{feff}services:\r\n  db:\r\n    image: \"registry.test/web:1.0.0\"".to_owned()),
        ("k/kustomization.yaml", "images:\n  - name: placeholder\n    newName: registry.test/web\n    newTag: 1.0.0\n".into()),
        ("chart/values.yaml", "image:\n  repository: registry.test/web\n  tag: 1.0.0\nlogo:\n  image: logo.png\n".into()),
        ("release.yaml", release.into()),
        ("oci.yaml", "kind: OCIRepository\nspec:\n  url: oci://registry.test/web\n  ref:\n    tag: 1.0.0\n".into()),
        ("charts.yaml", "kind: HelmRepository\nmetadata: {name: charts}\nspec: {type: oci, url: 'oci://registry.test'}\n".into()),
    ];
    let folder = Folder::of(&files);
    folder.write(".github/workflows/ci.yaml", "container:\n  image: registry.test/web:1.0.0\n");
    folder
        .run(&["check", "--coverage"])
        .exits(0)
        .says("0 of 7 images managed")
        .says("not managed\n  because it has no marker");
    folder.run(&["init"]).exits(0).says("+kind: ImageUpdateAutomation").says("Nothing was written");
    assert!(!folder.bot.path("repo/imagebump").exists());

    assert_eq!(adopt(&folder, "init")["adopted"].as_array().unwrap().len(), 7);
    let comment = regex::Regex::new(r#" # \{"\$imagepolicy": "flux-system:web(:tag)?"\}"#).unwrap();
    files
        .iter()
        .for_each(|(file, text)| assert_eq!(comment.replace_all(&folder.read(file), ""), *text));
    assert_eq!(folder.read(POLICIES).matches("kind: Image").count(), 3);
    assert!(new_values(&folder).iter().filter(|new| new.ends_with("1.1.0")).count() == 7);
    let coverage = folder.run(&["check", "--coverage", "--output=json"]).exits(0).json();
    assert!(
        coverage["coverage"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["managed"] == true && one["policy"] == "flux-system/web")
    );
}

#[test]
fn a_comment_on_the_value_moves_above_it_and_a_crowded_line_is_left() {
    let crowded = "services: {a: {image: 'registry.test/web:1.0.0'}}\n";
    let folder = Folder::of(&[
        ("a.yaml", pod(&["registry.test/web:1.0.0  # why"])),
        ("b.yaml", crowded.into()),
    ]);
    let report = adopt(&folder, "init");
    assert!(folder.read("a.yaml").ends_with("      # why\n      image: registry.test/web:1.0.0 # {\"$imagepolicy\": \"flux-system:web\"}\n"));
    assert_eq!(
        (report["skipped"][0]["file"].as_str(), &*folder.read("b.yaml")),
        (Some("b.yaml"), crowded)
    );
}

#[test]
fn a_later_run_only_adds_to_the_file_and_reuses_what_fits() {
    let folder = Folder::of(&[("a.yaml", pod(&["registry.test/web:1.0.0"]))]);
    adopt(&folder, "init");
    let first = folder.read(POLICIES);
    folder.write("b.yaml", pod(&["registry.test/web:1.0.0", "registry.test/web:2.0.0"]));
    adopt(&folder, "init");
    let added = folder.read(POLICIES).strip_prefix(&first).unwrap().to_owned();
    assert_eq!(
        (added.matches("kind: ImagePolicy").count(), added.contains("Automation")),
        (1, false)
    );
    assert_eq!(new_values(&folder), ["registry.test/web:1.1.0"; 2]);
}

#[test]
fn in_a_flux_repository_new_images_join_its_automation_or_get_their_own() {
    for (path, names) in [(".", ["ns/auto", "ns/auto"]), ("c", ["ns/auto", "ns/imagebump"])] {
        let folder = Folder::cluster(&[
            ("c/all.yaml", policy("web") + &automation("auto", path, "")),
            ("more/a.yaml", pod(&["registry.test/web:1.0.0"])),
        ]);
        adopt(&folder, "init");
        let outcome = folder.plan().exits(0);
        assert_eq!(
            outcome.changes(),
            [
                format!("{} c/app.yaml 1.1.0", names[0]),
                format!("{} more/a.yaml registry.test/web:1.1.0", names[1])
            ]
        );
        assert!(
            outcome.diagnostics().is_empty() && folder.read("c/app.yaml") == app("web", "1.0.0")
        );
    }
}

const AUTOMATED: &str = "fluxcd.io/automated: \"true\"";

#[test]
fn init_keeps_annotations_working() {
    let annotated = with_annotations(
        &pod(&["registry.test/web:1.0.0"]),
        &[AUTOMATED, "fluxcd.io/tag.c0: semver:~1.0"],
    );
    let folder =
        Folder::of(&[("a.yaml", annotated.clone()), ("b.yaml", pod(&["registry.test/web:1.0.0"]))]);
    adopt(&folder, "init");
    assert_eq!(
        (folder.read("a.yaml"), &*folder.read(".imagebump.yaml")),
        (annotated, "fluxV1: true\n")
    );
    assert_eq!(new_values(&folder), ["registry.test/web:1.0.5", "registry.test/web:1.1.0"]);
}

#[test]
fn migrate_turns_a_range_into_a_policy_and_removes_its_annotations() {
    let plain = pod(&["registry.test/web:1.0.0"]);
    let marked =
        plain.replace("1.0.0", &format!("1.0.0 {}", marker("web").replace("ns:", "flux-system:")));
    for kept in [vec![], vec!["team: shop"]] {
        let annotations = [&[AUTOMATED, "filter.fluxcd.io/c0: semver:~1.0"], &kept[..]].concat();
        let folder = Folder::of(&[("a.yaml", with_annotations(&plain, &annotations))]);
        let before = folder.plan().changes();
        folder
            .run(&["migrate"])
            .exits(0)
            .says("`plan` is the same before and after: 1 change")
            .says("Nothing was written");
        assert_eq!(adopt(&folder, "migrate")["files"], serde_json::json!([POLICIES, "a.yaml"]));
        assert_eq!(
            folder.read("a.yaml"),
            if kept.is_empty() { marked.clone() } else { with_annotations(&marked, &kept) }
        );
        assert_eq!(folder.plan().exits(0).changes(), before);
    }
}

#[test]
fn migrate_leaves_working_what_flux_v2_cannot_say() {
    let filters = [
        "fluxcd.io/tag.c0: semver:1.x",
        "fluxcd.io/tag.c1: glob:main-*",
        "fluxcd.io/tag.c2: semver:*",
    ];
    let images = ["registry.test/web:1.0.0", "registry.test/api:main-b", "registry.test/db:1.0.0"];
    let folder = Folder::of(&[
        ("a.yaml", with_annotations(&pod(&images), &[&[AUTOMATED], &filters[..]].concat())),
        (".imagebump.yaml", "variables: {a: b}".into()),
    ]);
    folder.registry.publish_at("api", "main-b", "2026-01-01T00:00:00Z");
    folder.registry.publish_at("api", "main-a", "2026-01-02T00:00:00Z");
    folder.registry.set("db", &["1.0.0", "1.2"]);
    let before = new_values(&folder);
    folder
        .run(&["migrate"])
        .exits(0)
        .says("ordered by creation time")
        .says("skips tags such as `1.2`")
        .says("fluxV1: true");
    adopt(&folder, "migrate");
    let text = folder.read("a.yaml");
    assert_eq!(
        [AUTOMATED, filters[0], filters[1], filters[2]].map(|line| text.contains(line)),
        [true, false, true, true]
    );
    assert_eq!(folder.read(".imagebump.yaml"), "variables: {a: b}\nfluxV1: true\n");
    assert_eq!((new_values(&folder), before.len()), (before, 3));
}

#[test]
fn the_file_for_the_policies_must_lie_in_the_repository() {
    let folder = Folder::of(&[("a.yaml", pod(&["registry.test/web:1.0.0"]))]);
    for file in ["../out.yaml", "/tmp/out.yaml", "notes.txt"] {
        folder.run(&["init", "--write", "--file", file]).exits(2).says("--file");
    }
    folder.run(&["init", "--write", "--file", "./ops/images.yml"]).exits(0);
    assert!(folder.read("ops/images.yml").contains("range: '>=1.0.0 <2.0.0'"));
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn plain_manifests_and_compose_go_from_init_to_a_pull_request_on_real_gitea() {
    let folder = Folder::of(&[
        ("k8s/pod.yaml", pod(&["registry.test/web:1.0.0"])),
        ("compose.yaml", "services:\n  api:\n    image: registry.test/api:1.0.0\n".into()),
    ]);
    folder.registry.set("api", &["1.0.0"]);
    adopt(&folder, "init");
    let files = ["k8s/pod.yaml", "compose.yaml", POLICIES].map(|file| (file, folder.read(file)));
    let world = World::of(Kind::Gitea, &files);
    world.registry.publish("web", "1.1.0");
    world.registry.publish("api", "1.2.0");
    let branch = world.run().wrote(&["push", "open"]).exits(0).each("branch").remove(0);
    let person: &Person = &world.person;
    person.git(&["fetch", "--quiet", "origin"]);
    assert_eq!(
        person.git(&["diff", "--shortstat", "origin/main", &format!("origin/{branch}")]).trim(),
        "2 files changed, 2 insertions(+), 2 deletions(-)"
    );
    assert_eq!(world.only_open_pull().title, "Update 2 images for flux-system/imagebump");
}

#[test]
fn argo_cd_and_the_looser_shapes_of_values_are_adopted_too() {
    let application = "kind: Application\nspec:\n  sources:\n    - repoURL: registry.test\n      chart: web\n      targetRevision: 1.0.0\n    \
        - kustomize:\n        images:\n          - old=registry.test/web:1.0.0\n";
    let values = "a:\n  image:\n    name: registry.test/web\n    tag: 1.0.0\nb:\n  image: registry.test/web\n  imageTag: 1.0.0\n\
        c:\n  repository: registry.test/web\n  tag: 1.0.0\ninitImage: registry.test/web:1.0.0\n";
    let folder = Folder::of(&[("app.yaml", application.into()), ("values.yaml", values.into())]);
    adopt(&folder, "init");
    assert_eq!(
        new_values(&folder),
        [
            "1.1.0",
            "old=registry.test/web:1.1.0",
            "1.1.0",
            "1.1.0",
            "1.1.0",
            "registry.test/web:1.1.0"
        ]
    );
}

#[test]
fn an_image_that_a_marker_would_mishandle_is_listed_and_left() {
    let (web, parts) = (
        pod(&["registry.test/web:1.0.0"]),
        "image:\n  repository: registry.test/web\n  tag: 1.0.0\n",
    );
    let inline = "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n        image: registry.test/web:1.0.0\n";
    for (text, beside, reason) in [
        (with_annotations(&web, &["fluxcd.io/locked: 'true'"]), "x.txt", "locks or ignores"),
        (with_annotations(&web, &[AUTOMATED]), ".imagebump.yaml", "`migrate` converts"),
        (web.clone(), ".flux.yaml", "`.flux.yaml` decides"),
        (format!("{parts}  sha: 0123abcd\n"), "x.txt", "`sha` pins it"),
        (
            format!("{parts}global: {{imageRegistry: other.test}}\n"),
            "x.txt",
            "may replace its registry",
        ),
        (
            parts.replace("tag: ", "tag: &v ") + "b:\n  image: registry.test/side\n  tag: *v\n",
            "x.txt",
            "shares its tag",
        ),
        ("image:\n  tag: 1.0.0\n".to_owned(), "x.txt", "only the chart knows"),
        (inline.to_owned(), "x.txt", "block of text"),
    ] {
        let folder = Folder::of(&[("a.yaml", text), (beside, "fluxV1: false\n".into())]);
        folder.run(&["init"]).exits(0).says(reason).says("Nothing to change");
        folder.run(&["check", "--coverage"]).exits(0).says(reason).says("0 of ");
    }
}

#[test]
fn a_pinned_value_gets_a_policy_that_flux_would_keep_pinned() {
    let pinned = format!("registry.test/web:1.0.0@{}", digest("web", "1.0.0"));
    let folder = Folder::of(&[("a.yaml", pod(&[&pinned, "registry.test/web:1.0.0"]))]);
    adopt(&folder, "init");
    assert_eq!(folder.read(POLICIES).matches("digestReflectionPolicy: IfNotPresent").count(), 1);
    assert_eq!(
        new_values(&folder),
        [
            format!("registry.test/web:1.1.0@{}", digest("web", "1.1.0")),
            "registry.test/web:1.1.0".to_owned()
        ]
    );
}

#[test]
fn migrate_keeps_comments_and_the_annotations_of_an_image_that_is_skipped() {
    let annotations = [
        AUTOMATED,
        "filter.fluxcd.io/c0: semver:~1.0 # 1.1 breaks",
        "filter.fluxcd.io/c1: semver:1.x",
    ];
    let folder = Folder::of(&[(
        "a.yaml",
        with_annotations(&pod(&["registry.test/web:1.0.0", "42"]), &annotations),
    )]);
    adopt(&folder, "migrate");
    assert!(
        folder
            .read("a.yaml")
            .contains(&format!("    {AUTOMATED}\n    # 1.1 breaks\n    {}\n", annotations[2]))
    );
}

#[test]
fn a_guessed_policy_leaves_an_upgrade_by_hand_until_it_is_inferred_anew() {
    for (first, by_hand, newer, next) in [
        ("16.4-alpine", "17.2-alpine", "16.10-alpine", "17.3-alpine"),
        ("1.4.0", "2.0.0", "1.5.0", "2.1.0"),
    ] {
        let folder = Folder::empty();
        [first, by_hand, newer, next].iter().for_each(|tag| folder.registry.publish("db", tag));
        folder.write("app.yaml", pod(&[&format!("registry.test/db:{first}")]));
        adopt(&folder, "init");
        folder.write("app.yaml", folder.read("app.yaml").replace(first, by_hand));
        assert!(new_values(&folder).is_empty());
        let outcome = folder.check().exits(0).says("imagebump init --write");
        assert_eq!(outcome.diagnostics(), ["unaccepted-tag app.yaml:7"]);

        let guessed = folder.read(POLICIES);
        folder.write(POLICIES, guessed.replace("managed-by: imagebump", "managed-by: us"));
        folder.run(&["plan"]).exits(0).says(&format!("{newer} (downgrade"));

        folder.write(POLICIES, guessed);
        adopt(&folder, "init");
        assert_eq!(new_values(&folder), [format!("registry.test/db:{next}")]);
    }
}
