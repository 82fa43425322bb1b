//! Markers that do not fit their value, and digests that do not fit their tag.

use crate::support::folder::Folder;
use crate::support::manifests::{AUTOMATED, ONE_X, deployment, marked, policy_for};
use crate::support::registry::digest;

#[test]
fn a_value_that_its_marker_does_not_fit_stays_with_a_warning() {
    let pin = digest("web", "1.0.0");
    for (key, value, setter, beside) in [
        ("image", "registry.test/web:1.0.0", "web:tag", String::new()),
        ("image", "web", "web:tag", String::new()),
        ("image", "registry.test/web:1.0.0", "web:name", String::new()),
        ("image", &format!("registry.test/web:1.0.0@{pin}"), "web:digest", String::new()),
        ("image", "''", "web:tag", String::new()),
        ("tag", "''", "web:name", String::new()),
        ("image", "docker-daemon:registry.test/web:1.0.0", "web", String::new()),
        ("image", "docker:web:1.0.0", "web", String::new()),
        ("a", "1.0.0", "web", String::new()),
        ("a", "v1.0.0", "web:name", String::new()),
        ("tag", "1.0.0", "web:digest", String::new()),
        ("digest", &pin, "web:tag", String::new()),
        ("digest", &pin, "web", String::new()),
        ("sha", &pin[7..], "web:digest", String::new()),
        ("a", "${TAG}", "web:tag", String::new()),
        ("a", "${HOST}/web:1.0.0", "web", String::new()),
        ("a", "docker run registry.test/web:1.0.0", "web", String::new()),
        ("a", "https://registry.test/web/1.0.0.tgz", "web", String::new()),
        ("url", "oci://registry.test/web", "web", String::new()),
        ("repository", "registry.test/web", "web", "tag: 1.0.0".to_owned()),
        ("repository", "web", "web:name", "registry: registry.test".to_owned()),
        ("tag", "1.0.0", "web:tag", format!("digest: {pin}")),
        ("tag", "1.0.0", "web:tag", format!("sha: {}", &pin[7..])),
        ("tag", "1.0.0", "web:tag", format!("repository: registry.test/web@{pin}")),
        ("tag", "1.0.0", "web:tag", format!("hash: {pin}")),
        ("tag", "1.0.0", "web:tag", "digest: ${DIGEST}".to_owned()),
        ("tag", "1.0.0", "web:tag", format!("a: &a {pin}\ndigest: *a")),
        ("tag", "1.0.0", "web:tag", format!("a: &a {{digest: '{pin}'}}\n<<: *a")),
        ("tag", "&a 1.0.0", "web:tag", format!("image: {{tag: *a, digest: '{pin}'}}")),
        (
            "- name: image.tag\n  value",
            "1.0.0",
            "web:tag",
            format!("- {{name: image.digest, value: '{pin}'}}"),
        ),
        ("tag", "1.0.0", "web:tag", marked("sha", &pin[7..], "web:digest")),
        ("tag", "1.0.0", "web:tag", marked("digest", &pin, "web:tag")),
        ("tag", "${TAG}", "web:tag", marked("digest", &pin, "web:digest")),
        ("repository", "registry.test/old", "web:name", format!("digest: {pin}")),
        ("imageTag", "1.0.0", "web:tag", format!("imageDigest: {pin}")),
        ("image", "registry.test/web:1.0.0", "web", format!("digest: {pin}")),
    ] {
        let text = marked(key, value, setter) + &beside + "\n";
        let in_patch =
            format!("patch: |\n{}", text.lines().map(|it| format!("  {it}\n")).collect::<String>());
        for text in [text, in_patch] {
            let folder = Folder::with_web();
            folder.write("a.yaml", &text);
            assert_eq!(folder.verdict(), "held: misfit-marker", "{text}");
        }
    }
}

#[test]
fn a_digest_that_is_empty_marked_or_another_images_stops_nothing() {
    let pin = digest("web", "1.0.0");
    for (key, beside) in [
        ("tag", "digest: ''".to_owned()),
        ("tag", "sha: 3f2a9c1".to_owned()),
        ("tag", "digest: false".to_owned()),
        ("tag", marked("digest", &pin, "web:digest")),
        ("tag", format!("jobDigest: {pin}")),
        ("tag", format!("job: {{digest: '{pin}'}}")),
        ("jobTag", format!("image: other\ndigest: {pin}")),
    ] {
        let folder = Folder::with_web();
        folder.write("a.yaml", marked(key, "1.0.0", "web:tag") + &beside);
        assert_eq!(folder.verdict(), "1.1.0", "{beside}");
    }
}

#[test]
fn a_digest_whose_marker_names_another_policy_holds_its_tag() {
    let folder = Folder::with_web();
    let pin = marked("digest", &digest("web", "1.0.0"), "wbe:digest");
    folder.write("a.yaml", marked("tag", "1.0.0", "web:tag") + &pin);
    assert_eq!(folder.verdict(), "held: misfit-marker unknown-policy");
}

#[test]
fn an_empty_tag_takes_no_whole_image() {
    let folder = Folder::with_web();
    folder.write("a.yaml", marked("tag", "''", "web"));
    assert_eq!(folder.verdict(), "held: image-on-tag-key");
}

#[test]
fn a_name_that_would_not_change_draws_no_warning_beside_its_registry() {
    let text = marked("repository", "acme/web", "web:name") + "registry: docker.io\n";
    let folder =
        Folder::of(&[("flux.yaml", policy_for("web", "acme/web", ONE_X)), ("a.yaml", text)]);
    folder.run(&["check", "--strict"]).exits(0);
}

#[test]
fn under_if_not_present_only_the_digest_of_another_tag_is_corrected() {
    let right = digest("web", "1.1.0");
    for (pinned, verdict) in
        [("1.0.0", &*right), ("1.1.0", "current: "), ("gone", "held: lasting-hold")]
    {
        let spec = format!("{ONE_X}, digestReflectionPolicy: IfNotPresent");
        let text = marked("digest", &digest("web", pinned), "web:digest")
            + &marked("tag", "1.1.0", "web:tag");
        let folder = Folder::of(&[
            ("flux.yaml", policy_for("web", "registry.test/web", &spec)),
            ("a.yaml", text),
        ]);
        assert_eq!(folder.verdict(), verdict, "{pinned}");
    }
}

#[test]
fn equal_build_times_never_move_a_flux_v1_value() {
    for tag in ["a", "b", "c"] {
        let folder = Folder::empty();
        ["a", "b", "c"]
            .iter()
            .for_each(|it| drop(folder.registry.publish_at("web", it, "2025-04-05T08:00:00Z")));
        folder.write("a.yaml", deployment(AUTOMATED, &format!("registry.test/web:{tag}")));
        assert_eq!(folder.verdict(), "current: ", "{tag}");
    }
}
