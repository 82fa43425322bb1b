//! Registries that fail, hang or send too much.

use std::io::{self, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures::{StreamExt, stream};

use super::requests::{BUMPED, add_image, behind, page, plan_with};
use crate::support::manifests::{ONE_X, app, marked, policy_for};
use crate::support::registry::reply;

fn streamed(status: u16, encoding: &str, first: Vec<u8>, then: Option<Vec<u8>>) -> Response {
    let rest = match then {
        Some(chunk) => stream::repeat(Bytes::from(chunk)).boxed(),
        None => stream::pending().boxed(),
    };
    let chunks = stream::iter([Bytes::from(first)]).chain(rest).map(io::Result::Ok);
    let response = Response::builder().status(status).header("content-encoding", encoding);
    response.body(Body::from_stream(chunks)).unwrap()
}

fn hanging() -> Response {
    streamed(200, "identity", b"{".into(), None)
}

/// A gzip stream of blanks without end: a header, then one flushed block again and again.
fn gzip_bomb() -> Response {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut flushed = || {
        encoder.write_all(&[b' '; 1 << 16]).and_then(|()| encoder.flush()).unwrap();
        std::mem::take(encoder.get_mut())
    };
    streamed(200, "gzip", flushed(), Some(flushed().repeat(16)))
}

#[test]
fn each_passing_fault_is_asked_again_and_no_other() {
    let folder = behind();
    let statuses = [408, 429, 499, 500, 502, 503, 504, 522, 409, 403, 404, 501];
    for status in statuses {
        add_image(&folder, &format!("s{status}"));
        let asked_before = AtomicUsize::new(0);
        folder.registry.quirk(move |asked| {
            let fails = asked.is(&format!("/s{status}/tags/list"))
                && asked_before.fetch_add(1, Ordering::Relaxed) < 2;
            // GHCR's wait is in the message, and passes at once.
            let body = r#"{"errors": [{"message": "retry-after: 1.2ms, allowed: 44000/minute"}]}"#;
            fails.then(|| reply(status, &[], body))
        });
    }
    assert_eq!(plan_with(&folder, "").exits(1).changes().len(), 9);
    let tries = statuses.map(|status| folder.registry.asked(&format!("/s{status}/tags/")).len());
    assert_eq!(tries, [3, 3, 3, 3, 3, 3, 3, 3, 1, 1, 1, 1]);
}

#[test]
fn a_reply_that_breaks_off_is_asked_again() {
    let (folder, asked_before) = (behind(), AtomicUsize::new(0));
    folder.registry.quirk(move |asked| {
        let chunks = [Ok(r#"{"tags": ["1.0.1""#), Err(io::Error::other("cut"))];
        (asked.is("/list") && asked_before.fetch_add(1, Ordering::Relaxed) == 0)
            .then(|| Response::new(Body::from_stream(stream::iter(chunks))))
    });
    assert_eq!(plan_with(&folder, "").exits(0).changes(), BUMPED);
}

#[test]
fn a_short_wait_is_obeyed_and_a_long_one_is_not_waited_for() {
    for (header, tries, words) in [
        (("retry-after", "1"), 2, "pause_ms=1000"),
        (("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), 2, "429"),
        (("retry-after", "Fri, 31 Dec 2100 00:00:00 GMT"), 1, "higher limit"),
        (("retry-after", "3600"), 1, "higher limit"),
        (("ratelimit-remaining", "0;w=21600"), 1, "allowance of pulls is spent"),
    ] {
        let folder = behind();
        folder.bot.skip_waits();
        folder.registry.quirk(move |asked| asked.is("/list").then(|| reply(429, &[header], "")));
        plan_with(&folder, "retries: {tries: 2, pause: 1ms}").exits(1).says(words);
        assert_eq!(folder.registry.asked("/list").len(), tries, "{header:?}");
    }
}

#[test]
fn a_host_that_stays_down_is_given_up_however_many_images_it_holds() {
    // Refusals that come at once may let every image have its turn within the host's time.
    let refusing = || reply(503, &[], "");
    let faults =
        [(hanging as fn() -> Response, 0, true), (refusing, 50, true), (refusing, 0, false)];
    for (fault, milliseconds, is_slow) in faults {
        let folder = behind();
        let clock = folder.bot.skip_waits();
        (1..60).for_each(|n| add_image(&folder, &format!("image{n}")));
        // Its token service stays up, which must not count as a sign of life.
        folder.registry.demand_tokens("");
        folder.registry.quirk(move |_| {
            clock.advance(Duration::from_millis(milliseconds));
            Some(fault())
        });
        let host = &folder.registry.host;
        let settings = format!(
            "retries: {{hostTimeout: 1s, tries: 99}}\nregistries: {{'{host}': {{concurrency: 2}}}}"
        );
        let outcome = plan_with(&folder, &settings).exits(1);
        let saying = |words: &str| {
            let (report, words) = (outcome.json(), format!("{host} {words}"));
            let all = report["diagnostics"].as_array().unwrap().iter();
            all.filter(|diagnostic| diagnostic["message"].as_str().unwrap().contains(&words))
                .count()
        };
        let (given_up, refused) = (saying("gave no good answer"), saying("answered 503"));
        assert_eq!((outcome.diagnostics().len(), given_up + refused), (60, 60));
        assert!(!is_slow || (given_up > 0 && folder.registry.asked("/list").len() < 60));
    }
}

#[test]
fn a_host_that_accepts_and_says_nothing_does_not_hold_up_another() {
    let (folder, mute) = (behind(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mute = mute.local_addr().unwrap();
    folder
        .write("api.yaml", policy_for("api", "mute.test/api", ONE_X) + "---\n" + &app("api", "1"));
    folder.bot.skip_waits();
    let outcome = plan_with(&folder, &format!("mirrors: {{mute.test: 'http://{mute}'}}"));
    assert_eq!(outcome.exits(1).says(&format!("{mute} gave no good answer")).changes(), BUMPED);
}

#[test]
fn an_image_that_hangs_does_not_stop_later_questions_about_another() {
    let folder = behind();
    folder.write("app.yaml", marked("digest", "''", "web:digest"));
    add_image(&folder, "api");
    folder.registry.quirk(|asked| asked.is("/api/tags/list").then(hanging));
    folder.bot.skip_waits();
    let outcome = plan_with(&folder, "").exits(1);
    assert_eq!((outcome.diagnostics().len(), outcome.changes().len()), (1, 1));
}

#[test]
fn what_has_no_end_is_refused_and_other_images_go_on() {
    type Replies = fn(usize) -> Response;
    let faults: [(Replies, &str); 4] = [
        (|_| gzip_bomb(), "sent a reply of more than 64 MiB"),
        (|_| streamed(403, "identity", b"[".into(), Some(b"0,".repeat(999))), "answered 403"),
        (|n| page(Some(&format!("?p={n}")), &["1.2.0"]), "sent a list of more than 100 pages"),
        (|_| page(None, &vec![""; 1_000_001]), "sent a list of more than 1000000 tags"),
    ];
    for (fault, words) in faults {
        let (folder, count) = (behind(), AtomicUsize::new(0));
        add_image(&folder, "api");
        folder.registry.quirk(move |asked| {
            asked.is("/api/tags/list").then(|| fault(count.fetch_add(1, Ordering::Relaxed)))
        });
        let outcome = folder.plan().exits(1).says(&format!("{} {words}", folder.registry.host));
        assert_eq!(outcome.changes(), BUMPED);
    }
}

#[test]
fn a_host_that_keeps_sending_too_much_is_cut_short() {
    let folder = behind();
    (0..20).for_each(|n| add_image(&folder, &format!("huge{n}")));
    folder.registry.quirk(|asked| {
        let endless = || streamed(200, "identity", Vec::new(), Some(vec![b' '; 1 << 20]));
        asked.url.path().contains("huge").then(endless)
    });
    let outcome = folder.plan().exits(1).says("after several replies");
    assert!(outcome.json()["diagnostics"].to_string().matches("more than 64 MiB").count() <= 5);
    assert_eq!(outcome.changes(), BUMPED);
}

#[test]
fn an_image_of_150_000_tags_is_within_the_limits() {
    let folder = behind();
    let mut tags: Vec<_> = (0..150_000).map(|build| format!("build-{build}")).collect();
    tags.push("1.1.0".to_owned());
    folder.registry.set("web", &tags);
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);
}
