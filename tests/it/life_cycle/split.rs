//! `split`: several pull requests for one automation, and turning that on and off.

use super::{NOTHING, sets, tick_start_over};
use crate::support::forge::{Kind, MergeStyle, Pull, State};
use crate::support::manifests::{app, automation, policy_for};
use crate::support::world::{World, fleet};

on_every_forge![
    major_bumps_and_downgrades_get_a_second_pull_request,
    bumps_move_when_split_is_turned_on_and_off,
    a_decline_holds_wherever_split_puts_the_bump,
];

/// The fleet, with policies that take any version.
fn world(kind: Kind, settings: &str) -> World {
    let any = |name: &str| {
        policy_for(name, &format!("registry.test/{name}"), "policy: {semver: {range: '*'}}")
    };
    let mut files = fleet();
    files.extend([("flux/web.yaml", any("web")), ("flux/api.yaml", any("api"))]);
    files.push((".imagebump.yaml", settings.to_owned()));
    World::of(kind, &files)
}

/// Of each open pull request: the end of its branch's name, and its tags of web and api.
fn offers(world: &World) -> Vec<String> {
    let describe = |pull: &Pull| {
        let part = pull.head.split_once("--").map_or("own", |(_, part)| part);
        format!("{} {}", part.split('-').next().unwrap(), world.tags_on(&pull.head).join(" "))
    };
    let mut all: Vec<_> = world.open_pulls().iter().map(describe).collect();
    all.sort();
    all
}

fn open_on(world: &World, part: &str) -> Pull {
    world.open_pulls().into_iter().find(|pull| pull.head.contains(&format!("--{part}"))).unwrap()
}

fn major_bumps_and_downgrades_get_a_second_pull_request(kind: Kind) {
    let world = world(kind, "automations: [{match: ns/images, split: major}]");
    world.registry.publish("web", "1.1.0");
    world.registry.publish("api", "1.0.1");
    world.run().wrote(&["push", "open"]).exits(0);
    let own = world.only_open_pull();

    world.registry.publish("web", "2.0.0");
    let outcome = world.run().wrote(&["push", "open", "push", "edit"]).exits(0);
    assert_eq!(outcome.each("branch"), [own.head.clone(), format!("{}--major", own.head)]);
    assert_eq!(outcome.report()["automations"][1]["changes"][0]["kind"], "major");
    assert_eq!(offers(&world), ["major 2.0.0 1.0.0", "own 1.0.0 1.0.1"]);
    let major = open_on(&world, "major");
    assert_eq!(major.title, "Update registry.test/web to 2.0.0 in apps (major)");
    world.run().wrote(NOTHING).exits(0);

    // Going back to a version that the other branch once merged is no revert.
    world.forge.merge(major.number, MergeStyle::Squash, true);
    world.registry.publish("web", "2.0.1");
    world.run().wrote(&["push", "edit"]).exits(0);
    world.forge.merge(own.number, MergeStyle::Merge, true);
    world.registry.set("web", &["2.0.0"]);
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(offers(&world), ["major 2.0.0 1.0.1"]);
    assert!(world.only_open_pull().body.contains("**downgrade**"));
}

fn bumps_move_when_split_is_turned_on_and_off(kind: Kind) {
    let world = world(kind, "");
    ["web", "api"].iter().for_each(|image| world.registry.publish(image, "1.1.0"));
    world.run().wrote(&["push", "open"]).exits(0);
    let own = world.only_open_pull();

    sets(&world, "split: image");
    world.run().wrote(&["push", "open", "push", "open", "edit", "delete"]).exits(0);
    assert_eq!(offers(&world), ["api 1.0.0 1.1.0", "web 1.1.0 1.0.0"]);
    assert!(world.forge.pulls()[0].body.contains("belong in another now"));
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["none", "none"]);

    sets(&world, "split: none");
    world.run().wrote(&["push", "open", "edit", "delete", "edit", "delete"]).exits(0);
    assert_eq!(offers(&world), ["own 1.1.0 1.1.0"]);
    assert_eq!(world.only_open_pull().head, own.head);
    world.run().wrote(NOTHING).exits(0);
}

fn a_decline_holds_wherever_split_puts_the_bump(kind: Kind) {
    let world = world(kind, "split: image");
    ["web", "api"].iter().for_each(|image| world.registry.publish(image, "1.1.0"));
    world.run().outcome.exits(0);
    let web = open_on(&world, "web");
    world.forge.close(web.number);
    world.person.git(&["push", "--quiet", "origin", &format!(":{}", web.head)]);

    sets(&world, "");
    world.run().outcome.exits(0);
    assert_eq!(offers(&world), ["own 1.0.0 1.1.0"]);
    let own = world.only_open_pull();
    assert!(own.body.split_once("**Held**").unwrap().1.contains("`registry.test/web`"));

    tick_start_over(&world, own.number);
    world.run().wrote(&["push", "edit"]).exits(0);
    sets(&world, "split: image");
    world.run().outcome.exits(0);
    assert_eq!(offers(&world), ["api 1.0.0 1.1.0", "web 1.1.0 1.0.0"]);
    world.run().wrote(NOTHING).exits(0);
}

#[test]
fn what_was_declined_before_the_split_stays_declined_in_a_busy_repository() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.close(pull.number);
    world.registry.publish("api", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    world.forge.close(world.only_open_pull().number);
    world.forge.set_page_size(1);
    sets(&world, "split: image");
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["hold", "hold"]);
    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(offers(&world), ["web 1.2.0 1.0.0"]);
}

#[test]
fn a_bump_stays_where_it_is_until_it_can_move() {
    let (world, pull) = World::with_open_pull(Kind::GitLab);
    sets(&world, "split: image");
    world.registry.fail("/web/tags", 503);
    world.run().wrote(&["edit"]).exits(1);
    world.registry.heal();

    world.forge.fail("POST", "/merge_requests", 403);
    world.run().wrote(&["push", "open", "edit"]).exits(1);
    world.forge.heal();
    assert_eq!(offers(&world), ["own 1.1.0 1.0.0"]);

    world.person.pushes(&pull.head, &[("notes.txt", "mine".to_owned())]);
    world.run().outcome.exits(0);
    assert!(world.only_open_pull().body.contains("**Paused:**"));
    tick_start_over(&world, pull.number);
    world.run().outcome.exits(0);
    assert_eq!(offers(&world), ["web 1.1.0 1.0.0"]);
}

#[test]
fn one_image_s_failure_and_conflicts_leave_the_others_alone_until_the_automation_goes() {
    let world = world(Kind::GitLab, "split: image");
    ["web", "api"].iter().for_each(|image| world.registry.publish(image, "1.1.0"));
    world.run().outcome.exits(0);
    world.registry.fail("/web/tags", 503);
    world.person.pushes("main", &[("apps/api.yaml", app("api", "1.1.0"))]);
    world.run().wrote(&["edit", "delete", "edit"]).exits(1);
    assert_eq!(offers(&world), ["web 1.1.0 1.0.0"]);

    world.registry.heal();
    let old = world.only_open_pull();
    world.person.pushes("main", &[("flux/images.yaml", automation("renamed", "./apps", ""))]);
    world.run().wrote(&["push", "open", "edit", "delete"]).exits(0);
    assert_eq!(world.forge.pulls()[old.number as usize - 1].state, State::Closed);
    assert!(world.only_open_pull().head.starts_with("imagebump/ns-renamed-"));
}

#[test]
fn without_a_forge_the_branches_are_split_and_joined_too() {
    let world = world(Kind::GitLab, "split: image");
    ["web", "api"].iter().for_each(|image| world.registry.publish(image, "1.1.0"));
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    let args = ["run", "--output=json", "--forge=git", "--repo", &url, "--mirror", &mirror];
    assert_eq!(world.bot.run(&args).exits(0).each("action"), ["push", "push"]);
    sets(&world, "");
    let outcome = world.bot.run(&args).exits(0);
    assert_eq!(outcome.each("action"), ["push", "delete", "delete"]);
    assert_eq!(world.tags_on(&outcome.each("branch")[0]), ["1.1.0", "1.1.0"]);
}
