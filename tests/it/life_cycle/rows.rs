//! Declining one update of a pull request by its box, and the list of failed lookups.

use std::fs;

use super::{NOTHING, sets, tick_start_over};
use crate::support::forge::{Check, Forge, Issue, Kind, MergeStyle, State};
use crate::support::world::World;

on_every_forge![one_row_is_declined_and_the_rest_goes_on, a_tick_during_a_pass_is_not_lost];

/// With a pull request for web and api 1.0.1.
fn offering_both(kind: Kind, settings: &str) -> (World, String) {
    let world = World::new(kind);
    sets(&world, settings);
    ["web", "api"].into_iter().for_each(|image| world.registry.publish(image, "1.0.1"));
    world.run().wrote(&["push", "open"]).exits(0);
    let head = world.only_open_pull().head;
    (world, head)
}

fn tick(forge: &Forge, image: &str) {
    let line = |line: &str| {
        if line.contains(&format!("/{image}`")) {
            line.replace("- [ ]", "- [x]")
        } else {
            line.to_owned()
        }
    };
    forge.edit(
        1,
        None,
        Some(&Vec::from_iter(forge.pulls()[0].body.lines().map(line)).join("\r\n")),
    );
}

fn one_row_is_declined_and_the_rest_goes_on(kind: Kind) {
    let (world, head) = offering_both(kind, "");
    tick(&world.forge, "web");
    world.run().wrote(&["push", "edit"]).exits(0).says("declined in pull request 1");
    assert_eq!(world.tags_on(&head), ["1.0.0", "1.0.1"]);
    world.person.deletes_memory();
    fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    world.run().wrote(NOTHING).exits(0).says("declined in pull request 1");

    world.forge.merge(1, MergeStyle::Merge, true);
    world.run().wrote(NOTHING).exits(0).says("declined in pull request 1");
    world.registry.publish("web", "1.0.2");
    world.run().wrote(&["push", "open"]).exits(0);
}

fn a_tick_during_a_pass_is_not_lost(kind: Kind) {
    let (world, head) = offering_both(kind, "");
    world.registry.publish("api", "1.0.2");
    let forge = world.forge.clone();
    world.forge.after_write(1, move || tick(&forge, "web"));
    world.run().outcome.exits(0).says("declined in pull request 1");
    assert_eq!(world.tags_on(&head), ["1.0.0", "1.0.2"]);
}

#[test]
fn a_tick_just_before_the_merge_stops_it() {
    let (world, head) = offering_both(Kind::GitHub, "autoMerge: patch");
    world.forge.require_checks();
    world.forge.report(1, Check::Passed);
    let forge = world.forge.clone();
    world.forge.before_next("GET", "/check-runs", move || tick(&forge, "web"));
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.tags_on(&head), ["1.0.0", "1.0.1"]);
}

#[test]
fn start_over_brings_a_row_back_and_ticking_all_closes_the_pull_request() {
    let (world, head) = offering_both(Kind::GitLab, "");
    tick(&world.forge, "api");
    world.run().wrote(&["push", "edit"]).exits(0);
    tick_start_over(&world, 1);
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.tags_on(&head), ["1.0.1", "1.0.1"]);

    ["web", "api"].into_iter().for_each(|image| tick(&world.forge, image));
    world.run().wrote(&["edit", "delete"]).exits(0);
    let pull = world.forge.pulls().remove(0);
    assert!(pull.state == State::Closed && pull.body.contains("were declined"), "{}", pull.body);
    world.run().wrote(NOTHING).exits(0).says("declined in pull request 1");
}

#[test]
fn the_dashboard_frees_a_row_even_while_the_pull_request_cannot_be_written() {
    let (world, head) = offering_both(Kind::GitHub, "dashboard: true");
    tick(&world.forge, "web");
    world.run().wrote(&["push", "edit", "issue"]).exits(0);
    let issue = world.forge.issues().remove(0);
    world.forge.edit_issue(&Issue { body: issue.body.replace("[ ]", "[x]"), ..issue });
    world.run_settings("freeze: true", &[""]).wrote(&["issue"]).exits(0);
    world.run().outcome.exits(0).hides("was declined");
    assert_eq!(world.tags_on(&head), ["1.0.1", "1.0.1"]);
    tick(&world.forge, "web");
    world.run().outcome.exits(0).says("was declined");
}

#[test]
fn an_open_pull_request_lists_a_failed_lookup_until_it_works_again() {
    let (world, before) = World::with_open_pull(Kind::GitHub);
    world.registry.fail("api/tags", 403);
    world.run().wrote(&["edit"]).exits(1);
    let body = world.only_open_pull().body;
    assert!(
        body.contains("**Lookup failed** for `registry.test/api`.") && body.ends_with(&before.body),
        "{body}"
    );
    world.run().wrote(NOTHING).exits(1);
    world.registry.heal();
    world.run().wrote(&["edit"]).exits(0);
    assert_eq!(world.only_open_pull().body, before.body);
}
