//! Registries that refuse a HEAD or a page size.

use super::requests::{BUMPED, add_image, behind, page, plan_with};
use crate::support::folder::Folder;
use crate::support::manifests::marked;
use crate::support::registry::{digest, reply};

#[test]
fn a_manifest_that_head_does_not_find_is_asked_for_by_get() {
    for status in [404, 405, 501] {
        let folder = Folder::with_web();
        folder.write("app.yaml", marked("digest", "''", "web:digest"));
        folder
            .registry
            .quirk(move |asked| (asked.method == "HEAD").then(|| reply(status, &[], "")));
        // The second pass has the manifest on disk.
        for _ in 0..2 {
            let outcome = folder.plan().exits(0);
            assert_eq!(outcome.changes(), [format!("default app.yaml {}", digest("web", "1.1.0"))]);
            assert!(outcome.diagnostics().is_empty());
        }
        folder.registry.fail("/manifests/1.1.0", 404);
        assert!(folder.plan().says("no manifest for 1.1.0").changes().is_empty());
    }
}

#[test]
fn a_page_size_that_is_refused_is_made_smaller_and_then_left_out() {
    for (most, status, sizes) in [(100, 400, "1000 100 100"), (50, 405, "1000 100 none none")] {
        let folder = behind();
        add_image(&folder, "api");
        folder.registry.quirk(move |asked| {
            let body = r#"{"errors": [{"code": "PAGINATION_NUMBER_INVALID"}]}"#;
            (asked.parameter("n")?.parse::<u32>().ok()? > most).then(|| reply(status, &[], body))
        });
        let settings = format!("registries: {{'{}': {{concurrency: 1}}}}", folder.registry.host);
        assert_eq!(plan_with(&folder, &settings).exits(0).changes().len(), 2);
        let asked = folder.registry.asked("/list").into_iter();
        let asked =
            Vec::from_iter(asked.map(|asked| asked.parameter("n").unwrap_or("none".into())));
        assert_eq!(asked.join(" "), sizes);
    }
}

#[test]
fn a_smaller_page_that_is_full_and_has_no_link_is_not_the_end() {
    let (folder, full) = (behind(), Vec::from_iter((0..100).map(|patch| format!("1.0.{patch}"))));
    folder.registry.quirk(move |asked| {
        Some(match (asked.parameter("n")?.as_str(), asked.parameter("last")) {
            ("100", None) => page(None, &full),
            ("100", Some(_)) => page(None, &["1.1.0"]),
            _ => reply(400, &[], ""),
        })
    });
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
}
