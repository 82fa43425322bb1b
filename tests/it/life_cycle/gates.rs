//! What the gates do to a pull request over time.

use super::{NOTHING, green, merge_state, sets};
use crate::support::forge::{Check, Kind, MergeStyle, Protection};
use crate::support::image::{Image, ago};
use crate::support::manifests::{app, automation, policy};
use crate::support::registry::reply;
use crate::support::world::World;

on_every_forge![
    a_tag_that_a_listing_lacks_stays_on_offer_while_it_is_served,
    a_tag_that_was_pushed_again_goes_through_the_gates_anew,
    the_loss_of_a_rare_platform_is_stated_and_waits_for_a_person,
    soak_counts_from_the_merge,
    a_busy_staging_does_not_starve_production,
    a_reverted_promotion_does_not_come_back,
];

fn push(world: &World, tag: &str, platforms: &[&str]) {
    world.registry.push("web", tag, &Image::described(tag, platforms, &ago(1000), &[]));
}

fn a_tag_that_a_listing_lacks_stays_on_offer_while_it_is_served(kind: Kind) {
    let (world, _) = World::with_open_pull(kind);
    let stale = r#"{"name": "web", "tags": ["1.0.0"]}"#;
    world.registry.quirk(|asked| asked.is("/web/tags/list").then(|| reply(200, &[], stale)));
    world.run().wrote(NOTHING).exits(0);
    world.registry.fail("/manifests/", 403);
    world.run().wrote(&["edit"]).exits(1);
}

fn a_tag_that_was_pushed_again_goes_through_the_gates_anew(kind: Kind) {
    let world = World::new(kind);
    for tag in ["1.0.0", "1.1.0"] {
        push(&world, tag, &["linux/amd64", "linux/arm64"]);
    }
    world.run().wrote(&["push", "open"]).exits(0);
    push(&world, "1.1.0", &["linux/amd64"]);
    let outcome = world.run().wrote(&["edit", "delete"]).exits(0).says("lacks linux/arm64");
    assert_eq!(outcome.diagnostics(), ["lasting-hold apps/web.yaml:1"]);
}

fn the_loss_of_a_rare_platform_is_stated_and_waits_for_a_person(kind: Kind) {
    let (world, number) = green(kind, "");
    push(&world, "1.0.0", &["linux/amd64", "linux/s390x"]);
    push(&world, "1.0.1", &["linux/amd64"]);
    world.run().outcome.exits(0);
    assert!(world.only_open_pull().body.contains("1.0.1 lacks linux/s390x"));
    world.forge.report(number, Check::Passed);
    assert!(merge_state(&world.run().wrote(NOTHING).exits(0)).starts_with("off 1.0.1 lacks"));

    sets(&world, "platforms: [linux/s390x]");
    assert_eq!(world.run().outcome.exits(0).each("action"), ["close"]);
}

/// `ns/prod` is promoted from `ns/staging`, and both have had 1.0.0 for long.
fn stages(kind: Kind, more: &str) -> World {
    let files = [
        (
            "flux.yaml",
            policy("web") + &automation("staging", "staging", "") + &automation("prod", "prod", ""),
        ),
        ("staging/app.yaml", app("web", "1.0.0")),
        ("prod/app.yaml", app("web", "1.0.0")),
        (
            ".imagebump.yaml",
            format!("automations: [{{match: ns/prod, promoteFrom: ns/staging, {more}}}]"),
        ),
    ];
    let world = World::of(kind, &files);
    world.person.backdates("main", 500);
    world
}

fn stages_at(world: &World, tag: &str, hours: i64) {
    world.registry.publish("web", tag);
    world.person.pushes("main", &[("staging/app.yaml", app("web", tag))]);
    if hours > 0 {
        world.person.backdates("main", hours);
    }
}

fn offered_to_prod(world: &World) -> Vec<String> {
    let changes = world.run().outcome.exits(0).changes().into_iter();
    changes.filter_map(|one| Some(one.strip_prefix("ns/prod prod/app.yaml ")?.to_owned())).collect()
}

fn soak_counts_from_the_merge(kind: Kind) {
    let world = stages(kind, "soak: 24h");
    world.forge.protect(Protection { linear: true, ..Protection::default() });
    world.registry.publish("web", "1.0.1");
    world.run().outcome.exits(0);
    let pull = world.only_open_pull();
    world.person.backdates(&pull.head, 48);
    world.forge.await_checked();
    world.forge.merge(pull.number, MergeStyle::FastForward, true);
    let tomorrow = ago(-24);
    world.run().wrote(NOTHING).exits(0).says(&format!("in `ns/staging` until {}", &tomorrow[..10]));
}

fn a_busy_staging_does_not_starve_production(kind: Kind) {
    let world = stages(kind, "soak: 24h");
    for (tag, hours) in [("1.0.1", 100), ("1.0.2", 70), ("1.0.3", 40), ("1.0.4", 20), ("1.0.5", 1)]
    {
        stages_at(&world, tag, hours);
    }
    assert_eq!(offered_to_prod(&world), ["1.0.2"]);
    // Staging goes below it, and then forward again.
    stages_at(&world, "1.0.1", 0);
    stages_at(&world, "1.0.5", 0);
    assert_eq!(offered_to_prod(&world), ["1.0.1"]);
    stages_at(&world, "1.0.0", 0);
    assert_eq!(offered_to_prod(&world), NOTHING);
}

fn a_reverted_promotion_does_not_come_back(kind: Kind) {
    let world = stages(kind, "autoMerge: patch");
    world.forge.require_checks();
    stages_at(&world, "1.0.1", 0);
    assert_eq!(offered_to_prod(&world), ["1.0.1"]);
    world.forge.report(world.only_open_pull().number, Check::Passed);
    world.run().merged().exits(0);
    world.person.pushes("main", &[("prod/app.yaml", app("web", "1.0.0"))]);
    stages_at(&world, "1.0.2", 0);
    assert_eq!(offered_to_prod(&world), ["1.0.2"]);
    stages_at(&world, "1.0.1", 0);
    assert_eq!(offered_to_prod(&world), NOTHING);
    assert_eq!(offered_to_prod(&world), NOTHING);
}
