//! Flux v1's patterns, and ordering by the time at which an image was built.

use crate::support::bot::Bot;
use crate::support::distribution::Distribution;
use crate::support::folder::Folder;
use crate::support::image::{DOCKER, Image, OCI};
use crate::support::manifests::{AUTOMATED, deployment};
use crate::support::registry::reply;

fn day(day: usize) -> String {
    format!("2026-03-{day:02}T12:00:00Z")
}

/// `web` at `current` under a filter, with these tags built on successive days.
fn built(filter: &str, current: &str, tags: &[&str]) -> Folder {
    let folder = Folder::empty();
    tags.iter()
        .enumerate()
        .for_each(|(index, tag)| drop(folder.registry.publish_at("web", tag, &day(index + 1))));
    let filter =
        if filter.is_empty() { String::new() } else { format!("fluxcd.io/tag.web: '{filter}'") };
    folder.write(
        "a.yaml",
        deployment(&format!("{AUTOMATED}, {filter}"), &format!("registry.test/web:{current}")),
    );
    folder
}

fn chosen(folder: &Folder) -> Vec<String> {
    folder
        .plan()
        .exits(0)
        .changes()
        .iter()
        .map(|change| change.rsplit(':').next().unwrap().to_owned())
        .collect()
}

#[test]
fn each_kind_of_pattern_has_flux_v1s_rules() {
    let tags = [
        "old",
        "1.10",
        "1.9.0",
        "2",
        "3.0.0-rc.1",
        "main-b",
        "a.c",
        "abc",
        "main-a",
        "x-main-c",
        "Latest",
        "latest",
        "sha256-ab.sig",
        "sha256-cd",
    ];
    for (filter, winner) in [
        ("", "x-main-c"),
        ("glob:main-*", "main-a"),
        ("main-*", "main-a"),
        ("glob:a.c", "a.c"),
        ("glob:latest", "latest"),
        ("regexp:main", "x-main-c"),
        ("regex:^main|test", "main-a"),
        ("semver:1.x", "1.10"),
        ("semver:*", "2"),
        ("semver:>=1.0.0-0", "3.0.0-rc.1"),
        ("semver:>=1.0.0-0, <4", "2"),
    ] {
        assert_eq!(chosen(&built(filter, "old", &tags)), [winner], "{filter}");
    }
}

#[test]
fn an_invalid_pattern_is_an_error_and_matches_nothing() {
    for filter in ["regexp:(", "semver:one", "semver:", "senver:1.x"] {
        let folder = built(filter, "a", &["a", "b"]);
        let outcome = folder.plan().exits(1).says(filter);
        assert_eq!(
            (outcome.diagnostics(), outcome.changes()),
            (vec!["invalid-annotation a.yaml:4".to_owned()], vec![])
        );
        folder.check().exits(1);
    }
}

#[test]
fn only_matching_tags_are_dated_and_a_tie_goes_to_the_least() {
    let folder = built("glob:m-*", "m-0", &["m-0", "other"]);
    for tag in ["m-b", "m-a"] {
        folder.registry.publish_at("web", tag, &day(9));
    }
    assert_eq!(chosen(&folder), ["m-a"]);
    assert!(folder.registry.asked("other").is_empty());
    folder.run(&["explain", "a.yaml:5"]).exits(0).says("m-a, m-b, m-0");
}

#[test]
fn an_unknown_or_zero_time_is_reported_and_never_taken_as_old() {
    for (tag, created) in
        [("b", ""), ("b", "0001-01-01T00:00:00Z"), ("b", "1970-01-01T00:00:00Z"), ("a", "")]
    {
        let folder = built("", "a", &["a", "b", "c"]);
        folder.registry.publish_at("web", tag, created);
        let outcome = folder.plan().exits(1).says(&format!("registry.test/web:{tag}"));
        assert_eq!(
            (outcome.diagnostics(), outcome.changes()),
            (vec!["unknown-time a.yaml:4".to_owned()], vec![])
        );
    }
    let outcome = built("", "gone", &["a"]).plan().exits(1).says("no such image");
    assert_eq!(outcome.report()["targets"][0]["state"], "unknown");
}

#[test]
fn a_newer_tag_in_git_that_the_listing_lacks_stays() {
    let folder = built("", "c", &["a", "b", "c"]);
    folder
        .registry
        .quirk(|asked| asked.is("/tags/list").then(|| reply(200, &[], r#"{"tags": ["a", "b"]}"#)));
    assert!(chosen(&folder).is_empty());
}

#[test]
fn a_second_pass_over_a_thousand_tags_downloads_nothing_and_sees_a_moved_tag() {
    let folder = built("", "t0", &[]);
    for n in 0..1000 {
        folder.registry.publish_at(
            "web",
            &format!("t{n}"),
            &format!("2026-03-01T12:{:02}:{:02}Z", n / 60, n % 60),
        );
    }
    assert_eq!(chosen(&folder), ["t999"]);
    assert_eq!(folder.registry.downloads(), 2000);
    folder.registry.publish_at("web", "t5", &day(2));
    assert_eq!(chosen(&folder), ["t5"]);
    assert_eq!(folder.registry.downloads(), 2002);
}

#[test]
fn a_corrupt_or_unusable_cache_changes_no_result() {
    let folder = built("", "a", &["a", "c", "b"]);
    assert_eq!(chosen(&folder), ["b"]);
    let files = walkdir::WalkDir::new(folder.bot.path(".cache"))
        .into_iter()
        .flatten()
        .filter(|one| one.file_type().is_file());
    assert!(files.map(|one| std::fs::write(one.path(), "{\"cut").unwrap()).count() >= 3);
    assert_eq!(chosen(&folder), ["b"]);
    folder.run(&["plan", "--cache-dir", "repo/a.yaml"]).exits(0).says("web:b");
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn times_come_from_images_and_indexes_in_the_real_registry() {
    let (registry, bot) = (Distribution::open(), Bot::new());
    let repository = registry.unique("web");
    bot.write("repo/a.yaml", deployment(AUTOMATED, &format!("registry.test/{repository}:z")));
    let winner = || {
        bot.run(&[
            "plan",
            "repo",
            "--output=json",
            "--mirror",
            &format!("*=http://{}", registry.host()),
        ])
        .exits(0)
        .changes()
    };
    registry.publish_at(&repository, "z", &day(1));
    registry.push(&repository, "y", &Image::single(DOCKER, "y", &day(3)));
    let platforms =
        [("unknown/unknown", &*day(9)), ("linux/arm64", &*day(8)), ("linux/amd64", &*day(2))];
    registry.push(&repository, "x", &Image::index(OCI, "x", &platforms));
    assert_eq!(winner(), [format!("default a.yaml registry.test/{repository}:y")]);

    registry.push(&repository, "w", &Image::index(DOCKER, "w", &[("linux/amd64", &day(4))]));
    assert_eq!(winner(), [format!("default a.yaml registry.test/{repository}:w")]);
}
