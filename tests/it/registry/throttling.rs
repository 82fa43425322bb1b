//! Registries that allow few requests a second.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::requests::{BUMPED, add_image, behind};
use crate::support::clock::Clock;
use crate::support::folder::Folder;
use crate::support::registry::reply;

/// Lets `most` requests pass in any `window` of seconds. Returns the bot's clock.
fn throttle(folder: &Folder, most: usize, window: u64, retry_after: Option<&'static str>) -> Clock {
    let (clock, passed) = (folder.bot.skip_waits(), Mutex::new(Vec::<Instant>::new()));
    let own = clock.clone();
    folder.registry.quirk(move |_| {
        let (mut passed, now) = (passed.lock().unwrap(), own.now());
        passed.retain(|then| now - *then < Duration::from_secs(window));
        if passed.len() < most {
            passed.push(now);
            return None;
        }
        let headers = Vec::from_iter(retry_after.map(|wait| ("retry-after", wait)));
        let body = r#"{"errors": [{"code": "TOOMANYREQUESTS", "message": "Rate exceeded"}]}"#;
        Some(reply(429, &headers, body))
    });
    clock
}

#[test]
fn a_long_listing_is_read_at_one_page_a_second() {
    let folder = behind();
    let tags = (0..29).map(|patch| format!("1.0.{patch}")).chain(["1.1.0".to_owned()]);
    folder.registry.set("web", &Vec::from_iter(tags));
    folder.registry.set_page_size(1);
    throttle(&folder, 1, 1, None);
    let outcome = folder.plan().exits(0);
    assert!(outcome.changes() == BUMPED && outcome.diagnostics().is_empty());
    let requests = folder.registry.asked("/list").len();
    assert!(requests < 45, "{requests} requests for 30 pages");
}

#[test]
fn many_images_share_the_hosts_rate_and_all_are_checked() {
    for (most, window, retry_after) in [(1, 1, None), (1, 1, Some("1")), (10, 10, None)] {
        let folder = behind();
        (1..12).for_each(|n| add_image(&folder, &format!("image{n}")));
        throttle(&folder, most, window, retry_after);
        let outcome = folder.plan().exits(0);
        assert_eq!((outcome.changes().len(), outcome.diagnostics().len()), (12, 0));
        // A listing and two manifests for each.
        let requests = folder.registry.asked("").len();
        assert!(requests < 2 * 36 + 12, "{requests} requests");
    }
}

#[test]
fn an_image_that_is_always_refused_uses_the_time_allowed_and_fails_alone() {
    let folder = behind();
    add_image(&folder, "api");
    let clock = folder.bot.skip_waits();
    folder.registry.quirk(|asked| asked.is("/api/tags/list").then(|| reply(429, &[], "")));
    let start = clock.now();
    let outcome =
        folder.plan().exits(1).says("answered 429 Too Many Requests until its time ran out");
    assert!(outcome.changes() == BUMPED && outcome.diagnostics().len() == 1);
    assert!(clock.now() - start >= Duration::from_secs(20));
    assert!(folder.registry.asked("/api/").len() < 20);
}
