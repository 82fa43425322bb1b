//! The ways in which known registries differ, each played by the stand-in.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::requests::{BASIC, BUMPED, behind, log_in, page, plan_with};
use crate::support::folder::Folder;
use crate::support::manifests::{app, marked, policy_for};
use crate::support::registry::{Registry, digest, reply};

fn pinned() -> (Folder, [String; 1]) {
    let folder = Folder::with_web();
    folder.write("app.yaml", marked("digest", "''", "web:digest"));
    (folder, [format!("default app.yaml {}", digest("web", "1.1.0"))])
}

#[test]
fn each_registrys_way_to_link_leads_to_the_next_page() {
    for (registry, link) in [
        ("distribution", "/v2/web/tags/list?last=a&n=100"),
        ("ECR", "http://HOST/v2/web/tags/list?last=ukD7%2F%2B%3D%3D"),
        ("Quay", "/v2/web/tags/list?n=50&next_page=gAAA-_%3D"),
        ("Artifactory", "/v2/tags/list?last=a&n=1000"),
        ("Nexus", "http://127.0.0.1:1/repository/hosted/v2/web/tags/list?n=1000&last=a"),
    ] {
        let folder = behind();
        let link = link.replace("HOST", &folder.registry.host);
        folder.registry.quirk(move |asked| {
            asked.is("/v2/web/tags/list").then(|| match asked.url.query().unwrap() {
                "n=1000" => page(Some(&link), &["1.0.5", "0.1.0"]),
                query if link.ends_with(&format!("?{query}")) => page(None, &["1.1.0", "1.0.5"]),
                _ => reply(405, &[], r#"{"errors": [{"code": "UNSUPPORTED"}]}"#),
            })
        });
        assert_eq!(folder.plan().exits(0).changes(), BUMPED, "{registry}");
    }
}

#[test]
fn a_link_without_a_query_is_followed_on_its_own_host_only() {
    let (folder, other) = (behind(), Registry::start());
    let serve = |link: String| {
        folder.registry.heal();
        folder.registry.quirk(move |asked| match asked.url.path() {
            "/v2/web/tags/list" => Some(page(Some(&link), &["1.0.0"])),
            path => (path == "/pages/2").then(|| page(None, &["1.1.0"])),
        });
        folder.plan()
    };
    assert_eq!(serve("/pages/2".to_owned()).exits(0).changes(), BUMPED);
    serve(format!("http://{}/pages/2", other.host)).exits(1).says("leads nowhere");
    assert!(other.asked("").is_empty());
}

#[test]
fn a_list_may_ignore_the_page_size_come_unordered_as_plain_text_and_hold_more() {
    let folder = behind();
    let mut tags: Vec<_> = (0..1500).map(|patch| format!("1.0.{patch}")).collect();
    tags.insert(700, "1.1.0".to_owned());
    let google = json!({"child": [], "manifest": {"sha256:0": {"tag": ["1.9.0"]}}, "tags": tags});
    // `reply` sends text/plain, as ECR does.
    folder.registry.quirk(move |_| Some(reply(200, &[], &google.to_string())));
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
    assert_eq!(folder.registry.asked("/tags/list").len(), 1);
}

#[test]
fn exactly_one_full_page_in_changing_order_is_the_whole_list() {
    let (folder, turn) = (behind(), AtomicUsize::new(0));
    folder.registry.quirk(move |_| {
        let mut tags: Vec<_> = (0..1000).map(|patch| format!("1.0.{patch}")).collect();
        tags.rotate_left(turn.fetch_add(1, Ordering::Relaxed));
        Some(page(None, &tags))
    });
    assert_eq!(folder.plan().exits(0).changes(), ["default app.yaml 1.0.999"]);
    assert_eq!(folder.registry.asked("/tags/list").len(), 2);
}

#[test]
fn a_signature_is_not_chosen() {
    let folder = behind();
    folder.write("flux.yaml", policy_for("web", "registry.test/web", "policy: {alphabetical: {}}"));
    folder.registry.set("web", &["1.1.0".to_owned(), format!("sha256-{}.sig", "a".repeat(64))]);
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
}

#[test]
fn a_placeholder_scope_is_ignored_and_one_token_serves_the_repository() {
    let (folder, expected) = pinned();
    folder.write("more.yaml", app("web", "1.1.0"));
    folder.registry.set_page_size(1);
    folder.registry.demand_tokens("");
    assert_eq!(folder.plan().exits(0).changes(), expected);
    let scopes: Vec<_> =
        folder.registry.asked("/token").iter().map(|a| a.parameter("scope").unwrap()).collect();
    assert_eq!(scopes, ["repository:web:pull"]);
}

#[test]
fn listing_and_pulling_may_need_different_scopes_and_ours_goes_first() {
    let ((folder, expected), realm) = (pinned(), Registry::start());
    realm.quirk(|asked| {
        Some(reply(200, &[], &json!({"token": asked.parameter("scope")}).to_string()))
    });
    folder.registry.quirk(move |asked| {
        let action = if asked.is("/tags/list") { "metadata_read" } else { "pull" };
        let (scope, host) = (format!("repository:web:{action}"), &realm.host);
        let bearer = format!(r#"bearer Realm="http://{host}/t?k=v",scope="registry:x:* {scope}""#);
        let challenges = [("www-authenticate", "Basic realm=x"), ("www-authenticate", &bearer)];
        (asked.authorization != format!("Bearer {scope}")).then(|| reply(401, &challenges, ""))
    });
    assert_eq!(folder.plan().exits(0).changes(), expected);
}

#[test]
fn a_token_that_expires_between_pages_is_renewed_and_a_useless_one_only_once() {
    for (uses, works) in [(1, true), (0, false)] {
        let (folder, issued, left) = (behind(), AtomicUsize::new(0), AtomicUsize::new(0));
        folder.registry.set_page_size(1);
        folder.registry.quirk(move |asked| {
            if asked.is("/token") {
                left.store(uses, Ordering::Relaxed);
                let token = format!("t{}", issued.fetch_add(1, Ordering::Relaxed));
                return Some(reply(
                    200,
                    &[],
                    &json!({"token": token, "expires_in": 1}).to_string(),
                ));
            }
            let challenge = [("www-authenticate", r#"Bearer realm="/token""#)];
            (left.swap(0, Ordering::Relaxed) == 0).then(|| reply(401, &challenge, ""))
        });
        if works {
            assert_eq!(folder.plan().exits(0).changes(), BUMPED);
        } else {
            folder.plan().exits(1).says("missing or not permitted");
            assert_eq!(folder.registry.asked("/token").len(), 2);
        }
    }
}

#[test]
fn an_identity_token_is_sent_by_get_where_there_is_no_post() {
    let folder = behind();
    log_in(&folder, &folder.registry.host, json!({"identitytoken": "s3cret"}));
    folder.registry.quirk(|asked| (asked.method == "POST").then(|| reply(404, &[], "")));
    // `<token>:s3cret`.
    folder.registry.demand_tokens("Basic PHRva2VuPjpzM2NyZXQ=");
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
    let form = &folder.registry.asked("/token")[0].body;
    assert!(form.ends_with("client_id=imagebump&scope=repository%3Aweb%3Apull&service=a%2C+b"));
}

#[test]
fn a_fault_of_the_token_service_is_named_and_tried_again() {
    let folder = behind();
    folder.registry.fail("/token", 503);
    folder.registry.demand_tokens("");
    plan_with(&folder, "").exits(1).says("no token").says("503").says("asking again");

    folder.registry.heal();
    folder.registry.quirk(|asked| asked.is("/token").then(|| reply(200, &[], "<html>")));
    folder.registry.demand_tokens("");
    folder.plan().exits(1).says("no token");
}

#[test]
fn a_registry_that_only_redirects_is_paged_and_signed_urls_stay_out_of_logs() {
    let ((folder, expected), regional) = (pinned(), Registry::start());
    regional.set("web", &["1.0.0", "1.1.0"]);
    regional.set_page_size(1);
    let host = regional.host.clone();
    folder.registry.quirk(move |asked| {
        let (path, query) = (asked.url.path(), asked.url.query().unwrap_or_default());
        let location = format!("http://{host}{path}?{query}&signature=s3cret");
        (path != "/v2/").then(|| reply(307, &[("location", &location)], ""))
    });
    assert_eq!(plan_with(&folder, "").exits(0).hides("s3cret").changes(), expected);

    regional.quirk(|_| Some(reply(302, &[("location", "http://127.0.0.1:1/s3cret?s3cret")], "")));
    plan_with(&folder, "").exits(1).says("no answer from http://127.0.0.1:1").hides("s3cret");
}

#[test]
fn redirects_end() {
    let folder = behind();
    folder.registry.quirk(|asked| {
        asked.is("/tags/list").then(|| reply(302, &[("location", asked.url.as_str())], ""))
    });
    folder.plan().exits(1).says("redirects without end");
}

#[test]
fn an_error_is_reported_whatever_its_body() {
    let denied =
        r#"{"errors": [{"code": "DENIED", "message": "no\nentry", "detail": [{"a": 1}]}]}"#;
    for (status, body, words) in [
        (403, denied, "403 Forbidden (no entry): missing or not permitted"),
        (
            404,
            r#"{"errors": [{"code": "NAME_UNKNOWN", "detail": null}]}"#,
            "(NAME_UNKNOWN): missing",
        ),
        (401, "", "401 Unauthorized: missing or not permitted"),
        (404, "404 page not found", "404 Not Found: missing"),
        (400, "<html>", "400 Bad Request"),
        (200, "<html>", "not a list of tags"),
        (200, r#"{"errors": []}"#, "not a list of tags"),
    ] {
        let folder = behind();
        folder.registry.quirk(move |asked| asked.is("/list").then(|| reply(status, &[], body)));
        folder.plan().exits(1).says(words).says(&folder.registry.host);
        // A 400 may be about the page size.
        assert_eq!(folder.registry.asked("/list").len(), if status == 400 { 3 } else { 1 });
    }
}

#[test]
fn a_page_of_html_has_no_digest_and_a_refused_head_is_not_a_missing_tag() {
    for (status, words) in [(200, "not a manifest"), (403, "missing or not permitted")] {
        let (folder, _) = pinned();
        log_in(&folder, &folder.registry.host, json!({"auth": &BASIC[6..]}));
        folder
            .registry
            .quirk(move |asked| asked.is("/1.1.0").then(|| reply(status, &[], "<html>")));
        assert!(folder.plan().exits(1).says(words).changes().is_empty());
    }
}

#[test]
fn a_digest_costs_no_pull() {
    let (folder, expected) = pinned();
    folder.write(".imagebump.yaml", "platforms: false");
    assert_eq!(folder.plan().exits(0).changes(), expected);
    assert_eq!(folder.registry.downloads(), 0);
}
