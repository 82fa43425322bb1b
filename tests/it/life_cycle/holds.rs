//! What the gates decide, as pull requests show it.

use super::evidence::shown;
use super::{NOTHING, sets};
use crate::support::forge::{Check, Kind, State};
use crate::support::image::Image;
use crate::support::manifests::{app, policy_for};
use crate::support::world::{World, fleet};

const BOTH: [&str; 2] = ["linux/amd64", "linux/arm64"];

fn build(world: &World, (image, tag): (&str, &str), platforms: &[&str], created: &str) {
    world.registry.push(image, tag, &Image::described(tag, platforms, created, &[]));
}

fn world(settings: &str) -> World {
    let world = World::new(Kind::GitHub);
    sets(&world, settings);
    for image in ["web", "api"] {
        build(&world, (image, "1.0.0"), &BOTH, "2024-01-01T00:00:00Z");
    }
    world
}

#[test]
fn each_hold_is_listed_with_its_reason_and_written_once() {
    let world = world("minimumAge: 72h\ntrustBuildTime: true");
    build(&world, ("web", "1.1.0"), &BOTH, "2024-02-01T00:00:00Z");
    world.run().wrote(&["push", "open"]).exits(0);
    build(&world, ("web", "1.2.0"), &BOTH, "2200-01-01T00:00:00Z");
    build(&world, ("api", "1.1.0"), &BOTH[..1], "2024-02-01T00:00:00Z");
    world.run().wrote(&["edit"]).exits(0);
    insta::assert_snapshot!("gates", shown(&world));
    world.run().wrote(NOTHING).exits(0);

    world.registry.set("web", &["1.0.0", "1.2.0"]);
    world.run().wrote(&["edit", "delete"]).exits(0);
    let closed = world.forge.pulls().remove(0);
    assert!(closed.state == State::Closed && closed.body.contains("a gate holds them"));
    assert!(closed.body.contains("linux/arm64"));
}

#[test]
fn an_unchecked_bump_is_marked_and_does_not_merge_until_it_is_checked() {
    let world = world("autoMerge: [patch]");
    world.forge.require_checks();
    build(&world, ("web", "1.0.1"), &BOTH, "2024-02-01T00:00:00Z");
    world.registry.fail("/manifests/", 403);
    world.run().wrote(&["push", "open"]).exits(0);
    insta::assert_snapshot!("unchecked", shown(&world));
    world.run().wrote(NOTHING).exits(0);

    world.registry.heal();
    world.run().wrote(&["push", "edit"]).exits(0);
    assert!(!world.only_open_pull().body.contains("nchecked"));
    world.registry.fail("/manifests/", 403);
    world.run().wrote(NOTHING).exits(0);
    world.registry.heal();
    world.forge.report(1, Check::Passed);
    world.run().merged().exits(0);
}

#[test]
fn policies_that_move_together_share_a_pull_request_whatever_split_says() {
    let world = world("split: image\ntogether: [[ns/web, ns/api]]");
    for image in ["web", "api"] {
        build(&world, (image, "1.1.0"), &BOTH, "2024-02-01T00:00:00Z");
    }
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.1.0"]);
}

#[test]
fn a_major_hold_shows_in_the_only_pull_request_and_a_new_digest_merges_by_itself() {
    let world = world("split: major\nautoMerge: [digest]");
    let pinned = format!("1.0.0@sha256:{}", "0".repeat(64));
    let any = policy_for("api", "registry.test/api", "policy: {semver: {range: '*'}}");
    world.person.pushes("main", &[("apps/web.yaml", app("web", &pinned))]);
    let always = fleet()[0]
        .1
        .replace("policy: {", "digestReflectionPolicy: Always, interval: 1h, policy: {");
    world.person.pushes("main", &[("flux/api.yaml", any), ("flux/web.yaml", always)]);
    world.forge.require_checks();
    build(&world, ("api", "2.0.0"), &BOTH[..1], "2024-02-01T00:00:00Z");
    world.run().wrote(&["push", "open"]).exits(0);
    let body = world.only_open_pull().body;
    assert!(body.contains("| `1.0.0@sha256:000000000000` |") && body.contains("` | digest |"));
    assert!(body.contains("2.0.0 lacks linux/arm64"), "{body}");
}
