//! The request counts from which docs/reference/performance.md works out what a fleet costs.

use std::fs;

use crate::support::bot::Bot;
use crate::support::forge::{App, Kind};
use crate::support::world::World;

/// API calls and git requests for each row of the manual's table.
fn counts(world: &World) -> [(usize, usize); 5] {
    let pass = || {
        world.run().outcome.exits(0);
        world.forge.take_request_counts()
    };
    pass();
    let up_to_date = pass();
    world.registry.publish("web", "1.1.0");
    let opening = pass();
    pass();
    let idle = pass();
    fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    let cold = pass();
    world.registry.publish("web", "1.2.0");
    [up_to_date, idle, cold, opening, pass()]
}

#[test]
fn a_pass_makes_the_requests_that_the_manual_counts() {
    assert_eq!(counts(&World::new(Kind::GitHub)), [(2, 2), (2, 2), (2, 6), (5, 8), (5, 6)]);
    assert_eq!(counts(&World::new(Kind::GitLab)), [(2, 2), (3, 2), (3, 6), (4, 8), (5, 6)]);
}

#[test]
fn so_does_one_with_a_github_app() {
    let bot = Bot::new().with("IMAGEBUMP_APP_ID", App::ID);
    let bot = bot.with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..World::new(Kind::GitHub) };
    assert_eq!(counts(&world), [(2, 2), (2, 2), (2, 6), (9, 8), (9, 6)]);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn so_does_one_on_real_gitea() {
    assert_eq!(counts(&World::new(Kind::Gitea)), [(2, 2), (2, 2), (2, 6), (6, 8), (5, 6)]);
}

fn while_a_merge_waits(kind: Kind) -> (usize, usize) {
    let world = World::new(kind);
    world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: minor".to_owned())]);
    world.forge.require_checks();
    world.registry.publish("web", "1.1.0");
    world.run().outcome.exits(0);
    world.run().outcome.exits(0);
    world.forge.take_request_counts();
    world.run().outcome.exits(0);
    world.forge.take_request_counts()
}

#[test]
fn a_merge_that_waits_for_its_checks_costs_what_the_manual_says() {
    assert_eq!([Kind::GitHub, Kind::GitLab].map(while_a_merge_waits), [(8, 2), (7, 2)]);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn so_does_a_merge_that_waits_on_real_gitea() {
    assert_eq!(while_a_merge_waits(Kind::Gitea), (7, 2));
}
