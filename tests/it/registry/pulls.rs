//! Docker Hub's allowance of pulls.

use std::collections::BTreeSet;
use std::fs;

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::image::Image;
use crate::support::manifests::{
    ONE_X, app, automation, closed_window, deployment, marked, policy_for,
};
use crate::support::registry::{Registry, reply};
use crate::support::world::World;

const WAITS: &str = "waits for a later pass";
const BOTH: &[&str] = &["linux/amd64", "linux/arm64"];

fn push(registry: &Registry, name: &str, tag: &str, platforms: &[&str]) {
    let image = Image::described(&format!("{name}:{tag}"), platforms, "2024-01-01T00:00:00Z", &[]);
    registry.push(&format!("acme/{name}"), tag, &image);
}

fn on_hub(name: &str) -> String {
    policy_for(name, &format!("acme/{name}"), ONE_X)
}

/// So many images on Docker Hub, each with an update whose check takes two pulls.
fn images(count: usize) -> Folder {
    let folder = Folder::empty();
    for name in (0..count).map(|n| format!("image{n}")) {
        ["1.0.0", "1.1.0"].iter().for_each(|tag| push(&folder.registry, &name, tag, BOTH));
        folder.write(&format!("{name}.yaml"), on_hub(&name) + "---\n" + &app(&name, "1.0.0"));
    }
    folder
}

fn held(outcome: &Outcome) -> usize {
    let report = outcome.report();
    let waits = |target: &&serde_json::Value| {
        target["state"] == "held" && target["reason"].as_str().unwrap().contains(WAITS)
    };
    report["targets"].as_array().unwrap().iter().filter(waits).count()
}

#[test]
fn half_of_the_allowance_is_left_and_the_rest_waits_for_later_passes() {
    let folder = images(12);
    for (remaining, checked) in [(20, 5), (10, 5), (13, 6), (20, 11), (20, 12)] {
        folder.registry.count_pulls(20, remaining);
        let outcome = folder.plan().exits(0);
        assert_eq!((outcome.changes().len(), held(&outcome)), (checked, 12 - checked));
        let codes = outcome.diagnostics();
        assert!(
            codes.len() == 12 - checked && codes.iter().all(|it| it.starts_with("pull-limit "))
        );
        assert!(folder.registry.pulls_left() >= 10);
    }
    assert_eq!(folder.registry.manifest_gets(), 24);
}

#[test]
fn no_pull_is_made_where_others_have_used_their_half_and_other_registries_go_on() {
    let folder = images(3);
    super::requests::add_image(&folder, "elsewhere");
    folder.registry.count_pulls(100, 50);
    let outcome = folder.plan().exits(0).says("is left to others");
    assert_eq!(held(&outcome), 3);
    assert!(folder.registry.asked("/acme/").iter().all(|it| it.method == "HEAD" || it.is("/list")));
    assert_eq!(outcome.changes().len(), 1);
}

#[test]
fn the_first_429_ends_the_pulls_with_or_without_headers() {
    for headers in [&[][..], &[("ratelimit-remaining", "0;w=21600")], &[("retry-after", "1")]] {
        let folder = images(8);
        folder.registry.quirk(move |asked| {
            let is_pull = asked.method == "GET" && asked.url.path().contains("/manifests/");
            is_pull.then(|| reply(429, headers, "You have reached your pull rate limit."))
        });
        assert_eq!(held(&folder.plan().exits(0).says("allowance of pulls is spent")), 8);
        assert_eq!(folder.registry.manifest_gets(), 1);
    }
}

#[test]
fn an_account_without_a_limit_checks_everything_and_soon_stops_asking_for_one() {
    let folder = images(12);
    assert_eq!(folder.plan().exits(0).changes().len(), 12);
    assert_eq!(folder.registry.asked("/manifests/").len(), 24 + 3);
}

#[test]
fn without_a_cache_each_pass_finishes_some_images_and_none_starves() {
    let (folder, mut checked) = (images(3), BTreeSet::new());
    // The chance that a fair order misses one of three in 60 passes is below one in a billion.
    for pass in 0..60 {
        folder.registry.count_pulls(4, 4);
        let cache = format!("--cache-dir=cache{pass}");
        let changes = folder.run(&["plan", "--output=json", &cache]).exits(0).changes();
        assert_eq!(changes.len(), 1);
        checked.extend(changes);
        if checked.len() == 3 {
            break;
        }
    }
    assert_eq!(checked.len(), 3);
}

#[test]
fn build_times_are_gathered_over_several_passes_even_by_one_pull_at_a_time() {
    let folder = Folder::empty();
    for (tag, time) in [("a", "2024-01-01T00:00:00Z"), ("b", "2024-02-01T00:00:00Z")] {
        folder.registry.push("acme/web", tag, &Image::described(tag, BOTH, time, &[]));
    }
    folder.write("app.yaml", deployment("fluxcd.io/automated: 'true'", "acme/web:a"));
    folder.write(".imagebump.yaml", "platforms: false");
    let changes = [(); 4].map(|()| {
        folder.registry.count_pulls(100, 51);
        folder.plan().exits(0).changes().len()
    });
    assert_eq!(changes, [0, 0, 0, 1]);
}

#[test]
fn a_closed_window_or_a_suspension_costs_no_pull() {
    let window = format!("window: {}\nminimumAge: 1h", closed_window());
    let partner = format!(
        "together: [ns/image0, ns/image1]\nautomations: [{{match: ns/a, window: {}}}]",
        closed_window()
    );
    let both = automation("a", "a", "") + &automation("b", "b", "");
    for (settings, automations, words) in [
        (window, both.clone(), "the `window` is closed until"),
        (partner, both, "only `together` with `ns/image0`, where the `window` is closed"),
        (String::new(), automation("a", "./", "suspend: true"), "suspended"),
    ] {
        let folder = images(2);
        for (place, name) in [("a", "image0"), ("b", "image1")] {
            folder.write(&format!("{name}.yaml"), on_hub(name));
            let values = app(name, "1.0.0") + &marked("digest", "''", &format!("{name}:digest"));
            folder.write(&format!("{place}/app.yaml"), values);
        }
        folder.write("automations.yaml", automations);
        folder.write(".imagebump.yaml", settings);
        assert!(folder.plan().exits(0).says(words).changes().is_empty());
        assert_eq!(folder.registry.downloads(), 0);
    }
}

#[test]
fn an_open_offer_stays_while_nothing_can_be_checked() {
    let files = [("flux.yaml", on_hub("web")), ("apps/web.yaml", app("web", "1.0.0"))];
    let world = World::of(Kind::GitHub, &files);
    ["1.0.0", "1.0.5", "1.1.0"].iter().for_each(|tag| push(&world.registry, "web", tag, BOTH));
    let branch = world.run().wrote(&["push", "open"]).exits(0).each("branch").remove(0);
    let stays = || {
        fs::remove_dir_all(world.bot.path(".cache")).unwrap();
        let outcome = world.run().outcome.exits(0).says("pull-limit");
        assert_eq!(world.person.sees(&branch, "apps/web.yaml"), "1.1.0", "{}", outcome.text());
        world.only_open_pull()
    };
    world.registry.count_pulls(100, 50);
    push(&world.registry, "web", "1.2.0", BOTH);
    assert!(stays().body.contains(WAITS));

    // The offer's receipt no longer holds, for its tag has moved.
    push(&world.registry, "web", "1.1.0", &["linux/amd64", "linux/arm64", "linux/s390x"]);
    stays();
    // Docker Hub then refuses a HEAD too.
    world.registry.count_pulls(100, 0);
    stays();

    world.registry.count_pulls(100, 100);
    world.run().outcome.exits(0).hides("pull-limit");
    assert_eq!(world.person.sees(&branch, "apps/web.yaml"), "1.2.0");
}
