//! Which tag each strategy and filter chooses.

use super::{IN_KUSTOMIZATION, WEB, shop};
use crate::support::image::{Image, OCI};
use crate::support::registry::digest;

#[test]
fn settings_that_would_match_nothing_are_errors_at_their_line() {
    for (annotations, line) in [
        ([WEB, "web.allow-tags: ^v1"], 8),
        ([WEB, "allow-tags: regexp:("], 8),
        (["image-list: web=registry.test/web:latest", ""], 7),
        (["image-list: web=registry.test/web", "update-strategy: Digest"], 7),
    ] {
        let folder = shop(
            "path: app",
            &Vec::from_iter(annotations.into_iter().filter(|line| !line.is_empty())),
        );
        assert_eq!(
            folder.check().exits(1).diagnostics(),
            [format!("invalid-annotation argocd/shop.yaml:{line}")]
        );
        assert_eq!(folder.verdict(), "unknown: invalid-annotation");
    }
}

#[test]
fn the_newest_build_is_among_those_for_a_wanted_platform_and_none_is_skipped() {
    let annotations = [
        "image-list: web=registry.test/web",
        "update-strategy: latest",
        "web.platforms: linux/arm, linux/s390x",
    ];
    let folder = shop("path: app", &annotations);
    folder.write(".imagebump.yaml", "platforms: false");
    folder.registry.set("web", &[""; 0]);
    for (tag, platform, day) in [
        ("a", "linux/arm/v7", 2),
        ("b", "linux/arm/v6", 2),
        ("c", "linux/arm64", 3),
        ("d", "linux/s390x", 1),
    ] {
        folder.registry.push(
            "web",
            tag,
            &Image::index(OCI, tag, &[(platform, &format!("2025-01-0{day}T00:00:00Z"))]),
        );
    }
    assert_eq!(folder.verdict(), "registry.test/web:b");
    folder.registry.push("web", "e", &Image::index(OCI, "e", &[("linux/s390x", "")]));
    assert_eq!(folder.verdict(), "unknown: unknown-time");
}

#[test]
fn a_digest_is_written_beside_its_tag() {
    let folder = shop(
        "path: app",
        &[
            "image-list: web=registry.test/web:1.0.0",
            "web.update-strategy: digest",
            IN_KUSTOMIZATION,
        ],
    );
    folder.apply().exits(0);
    assert!(
        folder
            .read("app/kustomization.yaml")
            .ends_with(&format!("    newTag: 1.0.0\n    digest: {}\n", digest("web", "1.0.0")))
    );
    let moved = folder.registry.publish_at("web", "1.0.0", "2025-01-01T00:00:00Z");
    assert_eq!(folder.verdict(), moved);
}

#[test]
fn explain_shows_the_range_and_what_lies_beyond_it() {
    let folder = shop("path: app", &[WEB, IN_KUSTOMIZATION]);
    folder
        .run(&["explain", "argocd/shop.web"])
        .exits(0)
        .says("semver 1.x (argocd/shop.yaml:7)")
        .says("2.0.0, which is out of range");
}
