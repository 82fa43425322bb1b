//! One suite of stories, told on all three forges. Every pass also checks that the bot wrote only
//! to its own branches and never showed its token.

use crate::support::bot::Outcome;
use crate::support::forge::{Check, Kind};
use crate::support::world::World;

macro_rules! on_every_forge {
    ($($story:ident),* $(,)?) => {
        mod github { $(#[test] fn $story() { super::$story(super::Kind::GitHub) })* }
        mod gitlab { $(#[test] fn $story() { super::$story(super::Kind::GitLab) })* }
        mod real_gitea {
            $(
                #[test]
                #[ignore = "needs the servers of tests/run"]
                fn $story() { super::$story(super::Kind::Gitea) }
            )*
        }
    };
}

mod argo_cd;
mod auto_merge;
mod base;
mod dashboard;
mod declines;
mod evidence;
mod failures;
mod following;
mod gates;
mod holds;
mod interruptions;
mod memory;
mod merge_rules;
mod options;
mod origin;
mod orphans;
mod people;
mod rows;
mod settings;
mod split;
mod updates;
mod upgrades;
mod window;

const NOTHING: &[&str] = &[];
const MERGED: &[&str] = &["merge", "delete"];

/// Of the first automation: its state, and the reason.
fn merge_state(outcome: &Outcome) -> String {
    let own = &outcome.report()["automations"][0]["autoMerge"];
    let parts = [&own["state"], &own["reason"]].map(|part| part.as_str().unwrap_or_default());
    parts.join(" ").trim().to_owned()
}

/// With a pull request for web 1.0.1 that merges once its required check passes.
fn offering(kind: Kind, settings: &str) -> (World, u64) {
    let world = World::new(kind);
    sets(&world, &format!("autoMerge: patch\n{settings}"));
    world.forge.require_checks();
    world.registry.publish("web", "1.0.1");
    assert_eq!(merge_state(&world.run().wrote(&["push", "open"]).exits(0)), "on");
    let number = world.only_open_pull().number;
    (world, number)
}

/// The same, after the check has passed.
fn green(kind: Kind, settings: &str) -> (World, u64) {
    let (world, number) = offering(kind, settings);
    world.forge.report(number, Check::Passed);
    (world, number)
}

fn edit_method_and_route(kind: Kind) -> (&'static str, &'static str) {
    if kind == Kind::GitLab { ("PUT", "/merge_requests") } else { ("PATCH", "/pulls") }
}

fn sets(world: &World, settings: &str) {
    world.person.pushes("main", &[(".imagebump.yaml", settings.to_owned())]);
}

fn tick_start_over(world: &World, number: u64) {
    let pull = world.forge.pulls().into_iter().find(|pull| pull.number == number).unwrap();
    world.forge.edit(number, None, Some(&pull.body.replace("- [ ]", "- [x]")));
}
