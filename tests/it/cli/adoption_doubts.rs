//! What `init` must not guess, and how it saves.

use crate::support::folder::Folder;
use crate::support::registry::digest;

const POD: &str =
    "kind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n    - image: registry.test/web:1.0.0\n";

fn folder_of(files: &[(&str, &str)]) -> Folder {
    Folder::of(&Vec::from_iter(files.iter().map(|(file, text)| (*file, (*text).to_owned()))))
}

/// The files that `init` marks, and the reasons for what it leaves.
fn init(folder: &Folder) -> (Vec<String>, String) {
    let report = folder.run(&["init", "--write", "--output=json"]).exits(0).json();
    let adopted = report["adopted"].as_array().unwrap().iter();
    (
        adopted.map(|one| one["file"].as_str().unwrap().to_owned()).collect(),
        report["skipped"].to_string(),
    )
}

fn compose(image: &str) -> String {
    format!("services:\n  a:\n    image: {image}\n")
}

#[test]
fn a_tag_and_its_digest_move_together_and_another_images_digest_stays() {
    let (old, new) = (digest("web", "1.0.0"), digest("web", "1.1.0"));
    let values = |tag: &str, pin: &str| {
        format!(
            "imageRegistry: registry.test\nimage: web\nimageTag: {tag}\nimageDigest: {pin}\nb:\n  image: other\n  digest: {old}\n  jobImage: registry.test/web:{tag}\n  imageName: none\nc:\n  imageName: registry.test/web:{tag}\n"
        )
    };
    let folder = folder_of(&[("values.yaml", &values("1.0.0", &old))]);
    init(&folder);
    folder.apply().exits(0);
    let text = folder.read("values.yaml");
    let bare: String =
        text.lines().map(|line| line.split(" #").next().unwrap().to_owned() + "\n").collect();
    assert_eq!(bare, values("1.1.0", &new));
}

#[test]
fn a_registry_that_another_key_may_give_is_not_taken_for_docker_hub() {
    let image = "app:\n  image:\n    repository: web\n    tag: 1.0.0\n";
    for (own, chart) in [
        ("hub: a.test\n", ""),
        ("global: {image: {registry: a.test}}\n", ""),
        ("global: {cattle: {systemDefaultRegistry: a.test}}\n", ""),
        ("image: {registry: a.test}\n", ""),
        ("", "imageRegistry: a.test\n"),
    ] {
        let folder =
            folder_of(&[("values-prod.yaml", &format!("{own}{image}")), ("values.yaml", chart)]);
        let (adopted, skipped) = init(&folder);
        assert!(adopted.is_empty() && skipped.contains("may give its registry"), "{skipped}");
        assert!(folder.registry.asked("").is_empty());
    }
}

#[test]
fn what_another_file_or_a_post_renderer_does_to_an_image_keeps_it_from_docker_hub() {
    let (image, global) =
        ("image:\n  repository: web\n  tag: 1.0.0\n", "global: {imageRegistry: a.test}");
    let release = |spec: &str| format!("kind: HelmRelease\nmetadata: {{name: a}}\nspec:\n{spec}");
    let plain = release("  values:\n    image: web:1.0.0\n");
    let patch = release("  values: {image: {registry: a.test}}");
    let renamed = plain.clone()
        + "  postRenderers: [{kustomize: {images: [{name: web, newName: a.test/web}]}}]";
    let service = compose("web:1.0.0");
    for files in [
        [("values.yaml", image), ("values-prod.yaml", global)],
        [("charts/inner/values.yaml", image), ("values.yaml", global)],
        [("base/a.yaml", &plain), ("prod/a.yaml", &patch)],
        [("a.yaml", &renamed), ("b.yaml", "")],
        [
            ("compose.yaml", &service),
            ("compose.ci.yaml", "services: {b: {build: {tags: ['web:1']}}}"),
        ],
        [("compose.yaml", &service), ("compose/dev.yaml", "services: {a: {build: ..}}")],
        [("docker-compose.yml", "a:\n  build: .\n  image: web:1.0.0\n"), ("b.yaml", "")],
    ] {
        let folder = folder_of(&files);
        let (adopted, skipped) = init(&folder);
        assert!(adopted.is_empty() && skipped.contains("web:1.0.0"), "{files:?}: {skipped}");
        assert!(folder.registry.asked("").is_empty());
    }
}

#[test]
fn what_a_kustomization_does_to_an_image_decides_what_is_adopted() {
    let over = |entry: &str| {
        format!("resources: [../base]\nimages:\n  - name: registry.test/web\n    {entry}\n")
    };
    let flux = "kind: Kustomization\nspec: {path: ./base, images: [{name: registry.test/web, newName: a.test/web}]}";
    let component = "kind: Component\nimages: [{name: registry.test/web, newName: a.test/web}]";
    for (files, adopted, reason) in [
        (
            vec![("a/kustomization.yaml", over("newTag: 1.0.5"))],
            &["a/kustomization.yaml"][..],
            "sets its tag",
        ),
        (
            vec![("a/kustomization.yaml", over("newName: a.test/web"))],
            &[],
            "renames it to `a.test/web`",
        ),
        (vec![("sync.yaml", flux.to_owned())], &[], "renames it"),
        (vec![("a/kustomization.yaml", over("tagSuffix: -fips"))], &[], "adds `-fips`"),
        (
            vec![("a/kustomization.yaml", over("newName: a.test/web").replace("registry.test/", ".*/"))],
            &[],
            "renames it",
        ),
        (
            vec![
                ("a/kustomization.yaml", "resources: [../base]\ntransformers: [t.yaml]".to_owned()),
                ("a/t.yaml", "imageTag: {name: registry.test/web, newName: a.test/web}".to_owned()),
            ],
            &[],
            "renames it",
        ),
        (
            vec![(
                "a/kustomization.yaml",
                "resources: [../base]\nreplacements: [{targets: [{select: {kind: Pod}, fieldPaths: [spec.containers.0.image]}]}]".to_owned(),
            )],
            &[],
            "replaces it",
        ),
        (
            vec![
                ("a/kustomization.yaml", "resources: [../base]\ncomponents: [../c]".to_owned()),
                ("c/kustomization.yaml", component.to_owned()),
            ],
            &[],
            "renames it",
        ),
        (
            vec![
                ("a/kustomization.yaml", over("newTag: 1.0.5")),
                ("b/kustomization.yaml", "resources: [../base]".to_owned()),
            ],
            &["a/kustomization.yaml", "base/pod.yaml"],
            "",
        ),
        (
            vec![("a/kustomization.yaml", over("newName: a.test/web").replace("../base", ""))],
            &["base/pod.yaml"],
            "",
        ),
    ] {
        let folder = Folder::of(&files);
        folder.write("base/pod.yaml", POD);
        folder.write("base/kustomization.yaml", "resources: [pod.yaml]");
        let (found, skipped) = init(&folder);
        assert!(found == adopted && skipped.contains(reason), "{files:?}: {found:?} {skipped}");
    }
}

#[test]
fn an_image_that_compose_builds_or_never_pulls_is_left() {
    for (file, text) in [
        ("compose.yaml", compose("web") + "  b: {image: 'web:dev', build: .}\n"),
        ("compose.yaml", compose("web") + "    pull_policy: never\n"),
        ("compose.override.yaml", "services: {a: {build: .}}\n".to_owned()),
        ("tools/compose.yaml", "services: {z: {build: ., image: web}}\n".to_owned()),
    ] {
        let folder = folder_of(&[("compose.yaml", &compose("web")), (file, &text)]);
        assert_eq!(init(&folder).0, [""; 0], "{text}");
        assert!(folder.registry.asked("").is_empty());
    }
}

#[test]
fn a_policy_that_init_wrote_follows_only_the_form_of_its_tag() {
    for (tag, later, verdict) in [
        ("1.0.0", "v1.1.0 v1.2.0 1.1.0", "registry.test/web:1.1.0"),
        ("shop-v4.1.7", "shop-v4.2.0", "registry.test/web:shop-v4.2.0"),
        ("v3.2.0-vendor.6", "v3.2.0-vendor.7", "registry.test/web:v3.2.0-vendor.7"),
        ("2.6.0-b7e19c0", "2.6.0-0fa3d21", "current: "),
        ("2.6.0-b7e19c0", "2.7.0-0fa3d21", "registry.test/web:2.7.0-0fa3d21"),
        ("2.6.0-b7e19c0", "2.7.0-0fa3d21 2.7.0-9730416", "held: lasting-hold"),
        (
            "ubuntu-2204",
            "ubuntu-2404",
            &format!("registry.test/web:ubuntu-2204@{}", digest("web", "ubuntu-2204")),
        ),
    ] {
        let folder = Folder::empty();
        folder.registry.set("web", &[tag]);
        folder.write("compose.YML", compose(&format!("registry.test/web:{tag}")));
        assert_eq!(init(&folder).0, ["compose.YML"]);
        later.split(' ').for_each(|tag| folder.registry.publish("web", tag));
        assert_eq!(folder.verdict(), verdict, "{later}");
    }
}

#[cfg(unix)]
fn paths(folder: &Folder) -> Vec<String> {
    let all = walkdir::WalkDir::new(folder.bot.path("repo")).min_depth(1).sort_by_file_name();
    all.into_iter().map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect()
}

#[cfg(unix)]
#[test]
fn when_the_disk_is_full_nothing_is_written() {
    let large = format!("{POD}#{}\n", "x".repeat(1 << 20));
    let folder = folder_of(&[("a.yaml", POD), ("z.yaml", &large)]);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -f 200 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_imagebump")]);
    limited.args([
        "init",
        "--write",
        "repo",
        "--cache-dir=cache",
        "--mirror",
        &folder.registry.as_mirror(),
    ]);
    let outcome = crate::support::bot::Outcome::of(limited.current_dir(folder.bot.path("")));
    outcome.exits(1).says("z.yaml").says("No file was written");
    assert_eq!(
        (paths(&folder), folder.read("a.yaml")),
        (["a.yaml", "z.yaml"].map(String::from).into(), POD.to_owned())
    );
}

#[cfg(unix)]
#[test]
fn an_interrupt_while_saving_leaves_no_draft() {
    let names: Vec<_> = (0..200).map(|n| format!("a{n:03}.yaml")).collect();
    let folder = folder_of(&Vec::from_iter(names.iter().map(|name| (&**name, POD))));
    let mut command =
        folder.bot.command(&["init", "--write", "repo", "--mirror", &folder.registry.as_mirror()]);
    let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
    while !folder.bot.path("repo/imagebump").exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    if child.try_wait().unwrap().is_none() {
        std::process::Command::new("kill")
            .args(["-INT", &child.id().to_string()])
            .status()
            .unwrap();
    }
    child.wait().unwrap();
    assert_eq!(
        paths(&folder),
        [names.clone(), vec!["imagebump".into(), "policies.yaml".into()]].concat()
    );
    assert!(names.iter().all(|name| folder.read(name).contains("$imagepolicy")));
}
