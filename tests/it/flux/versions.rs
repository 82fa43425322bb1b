//! Digests and downgrades.

use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, marked, marker, policy_for};
use crate::support::registry::{digest, reply};

/// Applies to lines of value and setter, and returns the new values. `OLD` is a digest that the
/// registry does not have, and `NEW` that of 1.1.0.
fn applied(mode: &str, lines: &[(&str, &str)]) -> (Folder, Vec<String>) {
    let (old, new) = (format!("sha256:{}", "a".repeat(64)), digest("web", "1.1.0"));
    let folder = Folder::with_web();
    folder.write(
        "flux.yaml",
        policy_for("web", "web.test/web", &format!("{ONE_X}, digestReflectionPolicy: {mode}")),
    );
    folder.write(".imagebump.yaml", "platforms: false");
    let text: String = lines
        .iter()
        .map(|(key_and_value, setter)| format!("{key_and_value} {}\n", marker(setter)))
        .collect();
    folder.write("app.yaml", text.replace("OLD", &old));
    folder.apply().exits(0);
    let text = folder.read("app.yaml").replace(&old, "OLD").replace(&new, "NEW");
    let values = text
        .lines()
        .filter_map(|line| Some(line.split_once(" #")?.0.rsplit(' ').next()?.to_owned()));
    (folder, values.collect())
}

#[test]
fn each_value_gets_the_digest_that_its_form_and_policy_ask_for() {
    for (value, setter, [never, if_not_present, always]) in [
        (
            "web.test/web:1.0.0",
            "web",
            ["web.test/web:1.1.0", "web.test/web:1.1.0@NEW", "web.test/web:1.1.0@NEW"],
        ),
        ("web.test/web:1.0.0@OLD", "web", ["web.test/web:1.1.0@NEW"; 3]),
        ("web.test/web@OLD", "web", ["web.test/web:1.1.0@NEW"; 3]),
        ("old.test/web:1.1.0@OLD", "web", ["web.test/web:1.1.0@NEW"; 3]),
        (
            "web.test/web:1.1.0@OLD",
            "web",
            ["web.test/web:1.1.0@OLD", "web.test/web:1.1.0@OLD", "web.test/web:1.1.0@NEW"],
        ),
        ("1.0.0", "web:tag", ["1.1.0"; 3]),
        ("1.0.0@OLD", "web:tag", ["1.1.0@NEW"; 3]),
        ("1.1.0@OLD", "web:tag", ["1.1.0@OLD", "1.1.0@OLD", "1.1.0@NEW"]),
        ("1.1.0@sha256:todo", "web:tag", ["1.1.0@NEW"; 3]),
        ("OLD", "web:digest", ["NEW"; 3]),
    ] {
        for (mode, expected) in
            [("Never", never), ("IfNotPresent", if_not_present), ("Always", always)]
        {
            let (folder, values) = applied(mode, &[(&format!("a: {value}"), setter)]);
            assert_eq!(values, [expected], "{value} under {mode}");
            // A digest that is not its tag's is looked for under the other candidate too.
            let is_doubted = expected.ends_with("OLD");
            assert_eq!(
                folder.registry.asked("/manifests/").len(),
                usize::from(expected.ends_with("NEW")) + 2 * usize::from(is_doubted)
            );
        }
    }
}

#[test]
fn a_digest_is_kept_only_beside_the_chosen_tag_and_image() {
    let lines = [
        ("current:\n  tag: 1.1.0", "web:tag"),
        ("  digest: OLD", "web:digest"),
        ("behind:\n  digest: OLD", "web:digest"),
        ("  tag: 1.0.0", "web:tag"),
    ];
    assert_eq!(applied("IfNotPresent", &lines).1, ["1.1.0", "OLD", "NEW", "1.1.0"]);

    let lines = [
        ("name: old.test/web", "web:name"),
        ("tag: 1.1.0", "web:tag"),
        ("digest: OLD", "web:digest"),
    ];
    assert_eq!(applied("IfNotPresent", &lines).1, ["web.test/web", "1.1.0", "NEW"]);
}

#[test]
fn a_tag_does_not_move_without_its_digest() {
    for status in [404, 503] {
        let folder = Folder::with_web();
        folder.write("app.yaml", app("web", "1.0.0") + &marked("digest", "''", "web:digest"));
        folder.registry.fail("/manifests/", status);
        assert!(folder.plan().exits(i32::from(status != 404)).changes().is_empty());
        folder.write(".imagebump.yaml", "platforms: false");
        let outcome = folder.plan().exits(1);
        assert_eq!(outcome.diagnostics(), ["registry flux.yaml:7"]);
        assert!(outcome.changes().is_empty());
    }
}

#[test]
fn a_current_tag_that_the_listing_lacks_stays_if_its_manifest_exists() {
    let folder = Folder::with_web();
    folder.write("app.yaml", app("web", "1.2.0"));
    let found = || reply(200, &[("docker-content-digest", &digest("web", "1.2.0"))], "");
    folder.registry.quirk(move |asked| asked.is("/manifests/1.2.0").then(found));
    assert_eq!(folder.plan().exits(0).report()["targets"][0]["state"], "current");

    folder.registry.heal();
    folder.registry.fail("/manifests/", 503);
    assert_eq!(folder.plan().exits(1).report()["targets"][0]["state"], "unknown");
}

#[test]
fn every_other_downgrade_is_offered_and_labelled() {
    // The first is gone from the registry, which a GET confirms after the HEAD. The second is out of
    // range, so nobody asks.
    for (current, manifests) in [("1.2.0", 2), ("2.0.0", 0)] {
        let folder = Folder::with_web();
        folder.write("app.yaml", app("web", current));
        folder.write(".imagebump.yaml", "platforms: false");
        let automation = &folder.plan().exits(0).report()["automations"][0];
        assert_eq!(folder.registry.asked("/manifests/").len(), manifests);
        assert_eq!(automation["changes"][0]["downgrade"], true);
        assert!(
            automation["commitMessage"]
                .as_str()
                .unwrap()
                .starts_with("Downgrade registry.test/web to 1.1.0")
        );
        folder.run(&["plan"]).says("1.1.0 (downgrade)");
    }
}

#[test]
fn a_whole_reference_in_another_file_does_not_vouch_for_a_digest() {
    let folder = Folder::with_web();
    folder.write("staging.yaml", marked("image", "registry.test/web:1.1.0", "web"));
    folder.write("prod.yaml", marked("digest", &digest("web", "1.0.0"), "web:digest"));
    assert_eq!(
        folder.plan().exits(0).changes(),
        [format!("default prod.yaml {}", digest("web", "1.1.0"))]
    );
}
