//! One suite of stories, told on all three forges. Every pass also checks that the bot wrote only
//! to its own branches and never showed its token.

use crate::support::forge::Kind;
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

mod auto_merge;
mod evidence;
mod failures;
mod gates;
mod holds;
mod interruptions;
mod merge_rules;
mod options;
mod orphans;
mod people;
mod settings;
mod split;
mod updates;
mod upgrades;
mod window;

const NOTHING: &[&str] = &[];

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
