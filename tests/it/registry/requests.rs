//! Logins, pages and faults.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::bot::Outcome;
use crate::support::distribution::{Distribution, PASSWORD, USER};
use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, marked, policy, policy_for};
use crate::support::registry::{Registry, digest, manifest, reply};

pub const BUMPED: [&str; 1] = ["default app.yaml 1.1.0"];
/// `user:s3cret`.
pub const BASIC: &str = "Basic dXNlcjpzM2NyZXQ=";

pub fn behind() -> Folder {
    let folder = Folder::with_web();
    folder.write("app.yaml", app("web", "1.0.0"));
    folder
}

/// `plan` under the operator's `settings`, logging all that it can. No test waits for a pause.
pub fn plan_with(folder: &Folder, settings: &str) -> Outcome {
    let pause = if settings.contains("retries:") { "" } else { "retries: {pause: 1ms}" };
    folder.bot.write("etc/settings.yaml", format!("{settings}\n{pause}\n"));
    let folder =
        Folder { bot: folder.bot.with("RUST_LOG", "trace"), registry: folder.registry.clone() };
    folder.run(&["plan", "--output=json", "--config=etc/settings.yaml"])
}

/// One more image, which is behind too.
pub fn add_image(folder: &Folder, name: &str) {
    folder.registry.publish(name, "1.1.0");
    folder.write(&format!("{name}.yaml"), policy(name) + "---\n" + &app(name, "1.0.0"));
}

pub fn log_in(folder: &Folder, host: &str, entry: Value) {
    folder.bot.write(".docker/config.json", json!({"auths": {host: entry}}).to_string());
}

pub fn page(link: Option<&str>, tags: &[impl serde::Serialize]) -> axum::response::Response {
    let link = link.map(|target| format!(r#"<{target}>; rel="next""#));
    let headers: Vec<_> = link.iter().map(|link| ("link", link.as_str())).collect();
    reply(200, &headers, &json!({"tags": tags}).to_string())
}

#[test]
fn each_image_is_listed_once_however_it_is_spelt_and_all_at_the_same_time() {
    let folder = Folder::empty();
    for (name, image) in
        [("a", "redis"), ("b", "index.docker.io/library/redis"), ("c", "acme/c"), ("d", "r.test/d")]
    {
        folder.write(
            &format!("{name}.yaml"),
            policy_for(name, image, ONE_X) + "---\n" + &app(name, "1.0.0"),
        );
    }
    ["library/redis", "acme/c", "d"]
        .iter()
        .for_each(|image| folder.registry.publish(image, "1.1.0"));
    folder.registry.demand_tokens("");
    // No listing is answered until all three have been asked for.
    let (arrived, all_here) = (Mutex::new(0), Condvar::new());
    folder.registry.quirk(move |_| {
        *arrived.lock().unwrap() += 1;
        all_here.notify_all();
        let waited =
            all_here
                .wait_timeout_while(arrived.lock().unwrap(), Duration::from_secs(30), |n| *n < 3);
        waited.unwrap().1.timed_out().then(|| reply(400, &[], ""))
    });
    assert_eq!(folder.plan().exits(0).changes().len(), 4);
    assert_eq!(folder.registry.asked("/tags/list").len(), 3);
}

#[test]
fn a_token_is_fetched_with_dockers_login_in_each_of_its_forms() {
    for entry in [
        json!({"auth": &BASIC[6..]}),
        json!({"username": "user", "password": "s3cret", "auth": ""}),
    ] {
        let folder = behind();
        folder.registry.demand_tokens(BASIC);
        folder.plan().exits(1).says("docker login").says("there is no");
        log_in(&folder, &format!("http://{}/v2/", folder.registry.host), entry);
        let outcome = folder.run(&["plan", "-vv", "--output=json"]).exits(0);
        assert_eq!(
            outcome.hides("s3cret").hides(&BASIC[6..]).hides("for-repository").changes(),
            BUMPED
        );
    }
}

#[test]
fn identity_and_registry_tokens_work() {
    let folder = behind();
    folder.registry.quirk(|asked| {
        let refreshes = asked.method == "POST"
            && asked.body.contains("grant_type=refresh_token&refresh_token=s3cret");
        refreshes.then(|| reply(200, &[], r#"{"token": "for-repository:web:pull"}"#))
    });
    folder.registry.demand_tokens(BASIC);
    for entry in
        [json!({"identitytoken": "s3cret"}), json!({"registrytoken": "for-repository:web:pull"})]
    {
        log_in(&folder, &folder.registry.host, entry);
        assert_eq!(folder.plan().exits(0).changes(), BUMPED);
    }
}

#[test]
fn a_refused_token_is_renewed_with_the_scope_that_the_refusal_names() {
    let folder = behind();
    let challenge = format!(
        r#"Bearer realm="http://{}/token",service="a, b",scope="read""#,
        folder.registry.host
    );
    folder.registry.quirk(move |asked| {
        let refusal = || reply(401, &[("www-authenticate", &challenge)], "");
        asked.is("/tags/list").then(|| {
            if asked.authorization == "Bearer for-read" {
                page(None, &["1.1.0"])
            } else {
                refusal()
            }
        })
    });
    folder.registry.demand_tokens("");
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
}

#[test]
fn a_login_goes_to_its_own_host_only() {
    let (folder, other) = (behind(), Registry::start());
    other.publish("web", "1.1.0");
    other.demand_tokens("");
    let location = format!("http://{}/v2/web/tags/list?n=5", other.host);
    folder.registry.quirk(move |asked| match asked.authorization.as_str() {
        BASIC => Some(reply(307, &[("location", &location)], "")),
        _ => Some(reply(401, &[("www-authenticate", r#"Basic realm="x""#)], "")),
    });

    log_in(&folder, "registry.test", json!({"auth": &BASIC[6..]}));
    folder.plan().exits(1).says("has no entry for 127.0.0.1");
    assert!(
        folder.registry.asked("").iter().all(|asked| asked.authorization.is_empty()),
        "a mirror got the login"
    );

    log_in(&folder, &folder.registry.host, json!({"auth": &BASIC[6..]}));
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
    assert!(
        other.asked("").iter().all(|asked| asked.authorization != BASIC),
        "a redirect took the login along"
    );
}

#[test]
fn a_refusal_that_echoes_the_login_is_shown_without_it() {
    let folder = behind();
    log_in(&folder, &folder.registry.host, json!({"auth": &BASIC[6..]}));
    folder.registry.quirk(|asked| {
        let body =
            json!({"errors": [{"message": format!("no to {} (s3cret)", asked.authorization)}]});
        Some(reply(401, &[("www-authenticate", r#"Basic realm="x""#)], &body.to_string()))
    });
    folder.plan().exits(1).says("no to Basic ***").hides("s3cret");
}

#[test]
fn every_page_is_read() {
    let folder = behind();
    folder.registry.set("web", &["0.1.0", "0.2.0", "1.0.0", "1.0.1", "1.1.0"]);
    folder.registry.set_page_size(2);
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
}

#[test]
fn a_link_gives_its_query_only_and_an_empty_page_is_not_the_end() {
    let folder = behind();
    folder.registry.quirk(|asked| {
        asked.is("/v2/web/tags/list").then(|| match asked.parameter("cursor").as_deref() {
            None => page(
                Some("http://127.0.0.1:1/repository/x/v2/web/tags/list?cursor=a%2Bb"),
                &["1.0.0"],
            ),
            Some("a+b") => page(Some("?cursor=c"), &[""; 0]),
            Some(_) => page(None, &["1.1.0", "1.0.0"]),
        })
    });
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
}

#[test]
fn a_full_page_without_a_link_is_followed_by_its_last_tag() {
    let full: Vec<_> = (0..1000).map(|patch| format!("1.0.{patch}")).collect();
    for (status, more, expected) in [
        (200, vec!["1.1.0".to_owned()], "1.1.0"),
        (200, full.clone(), "1.0.999"),
        (400, vec![], "1.0.999"),
    ] {
        let (folder, full) = (behind(), full.clone());
        folder.registry.publish("web", expected);
        folder.registry.quirk(move |asked| {
            asked.is("/tags/list").then(|| match asked.parameter("last").as_deref() {
                Some("1.0.999") => reply(status, &[], &json!({"tags": more}).to_string()),
                _ => page(None, &full),
            })
        });
        assert_eq!(folder.plan().exits(0).changes(), [format!("default app.yaml {expected}")]);
    }
}

#[test]
fn a_partial_listing_is_an_error_and_other_images_go_on() {
    let faults: [(fn() -> _, &str); 5] = [
        (|| reply(503, &[("retry-after", "0")], ""), "503"),
        (|| reply(429, &[("retry-after", "21600")], ""), "429"),
        (|| reply(404, &[], ""), "page 2"),
        (|| reply(200, &[], "<html>"), "not a list of tags"),
        (|| page(Some("?cursor=2"), &["1.2.0"]), "circle"),
    ];
    for (second_page, words) in faults {
        let folder = behind();
        add_image(&folder, "api");
        folder.registry.quirk(move |asked| {
            let first_page = || page(Some("?cursor=2"), &["1.1.0"]);
            asked
                .is("/web/tags/list")
                .then(|| asked.parameter("cursor").map_or_else(first_page, |_| second_page()))
        });
        let outcome = plan_with(&folder, "").exits(1).says(words);
        assert_eq!(outcome.diagnostics(), ["registry flux.yaml:2"]);
        assert_eq!(outcome.changes(), ["default api.yaml 1.1.0"]);
    }
}

#[test]
fn a_passing_fault_is_asked_again() {
    let (folder, asked_before) = (behind(), AtomicUsize::new(0));
    folder.registry.quirk(move |asked| {
        (asked.is("/tags/list") && asked_before.fetch_add(1, Ordering::Relaxed) == 0)
            .then(|| reply(502, &[], ""))
    });
    assert_eq!(plan_with(&folder, "").exits(0).changes(), BUMPED);
}

#[test]
fn null_tags_are_none_and_a_name_that_is_no_tag_is_never_written() {
    let folder = behind();
    folder.registry.quirk(|_| Some(reply(200, &[], r#"{"name": "web", "tags": null}"#)));
    folder.plan().exits(1).says("lists no tags");

    folder.registry.heal();
    folder.write("flux.yaml", policy_for("web", "registry.test/web", "policy: {alphabetical: {}}"));
    folder.registry.set("web", &["1.1.0", "z\nprivileged: true", "z\" #"]);
    assert_eq!(folder.plan().exits(0).says("not valid tags").changes(), BUMPED);
}

#[test]
fn without_a_digest_header_the_manifest_is_hashed() {
    let folder = Folder::with_web();
    folder.write("app.yaml", marked("digest", "''", "web:digest"));
    folder
        .registry
        .quirk(|asked| asked.is("/1.1.0").then(|| reply(200, &[], &manifest("web", "1.1.0"))));
    assert_eq!(
        folder.plan().exits(0).changes(),
        [format!("default app.yaml {}", digest("web", "1.1.0"))]
    );
    let asked = folder.registry.asked("/manifests/");
    assert_eq!(
        asked.iter().map(|a| (a.method.as_str(), a.accept.split(',').count())).collect::<Vec<_>>(),
        [("HEAD", 4), ("GET", 4)]
    );
}

#[test]
fn a_host_that_is_down_is_named() {
    let folder = behind();
    folder.bot.write("bot.yaml", "retries: {pause: 1ms}");
    let mirror = "--mirror=registry.test=http://127.0.0.1:1";
    let outcome = folder.bot.run(&["plan", "repo", "--config=bot.yaml", mirror]);
    outcome.exits(1).says("flux.yaml:2").says("no answer from http://127.0.0.1:1");
}

/// A folder whose image is in the real registry, and the reference that `plan` should choose.
pub fn pinned_in(registry: &Distribution) -> (Folder, [String; 1]) {
    let (folder, path) = (Folder::empty(), registry.unique("web"));
    let digests = ["1.9.0", "1.10.0", "2.0.0"].map(|tag| registry.publish(&path, tag));
    let image = format!("{}/{path}", registry.host());
    folder.write(
        "flux.yaml",
        policy_for("web", &image, &format!("{ONE_X}, digestReflectionPolicy: Always")),
    );
    folder.write("app.yaml", marked("image", "x", "web"));
    (folder, [format!("default app.yaml {image}:1.10.0@{}", digests[1])])
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn the_real_registry_gives_the_digest_of_the_whole_index() {
    let (folder, expected) = pinned_in(&Distribution::open());
    assert_eq!(folder.bot.run(&["plan", "repo", "--output=json"]).exits(0).changes(), expected);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn the_real_registry_takes_a_password_from_dockers_config() {
    let registry = Distribution::with_password();
    let (folder, expected) = pinned_in(&registry);
    let plan = |password: &str| {
        let auth = BASE64_STANDARD.encode(format!("{USER}:{password}"));
        folder.bot.write(
            "docker/config.json",
            json!({"auths": {registry.host(): {"auth": auth}}}).to_string(),
        );
        folder
            .bot
            .with("DOCKER_CONFIG", "docker")
            .run(&["plan", "repo", "--output=json"])
            .hides(password)
    };
    plan("wrong-password").exits(1).says("401");
    assert_eq!(plan(PASSWORD).exits(0).changes(), expected);
}
