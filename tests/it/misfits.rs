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
