//! The issue that `dashboard` keeps.

use super::NOTHING;
use crate::support::forge::{Issue, Kind};
use crate::support::world::World;

on_every_forge![
    it_is_written_on_change_closed_when_empty_and_stays_closed_until_there_is_news,
    a_tick_frees_one_declined_version,
];

const ISSUE: &[&str] = &["issue"];

fn set(world: &World, more: &str) {
    world.person.pushes("main", &[(".imagebump.yaml", format!("dashboard: true\n{more}"))]);
}

#[track_caller]
fn shows(world: &World, is_open: bool, words: &str) -> Issue {
    let issue = world.forge.issues().pop().unwrap();
    assert!(issue.is_open == is_open && issue.body.contains(words), "{issue:?}");
    issue
}

fn tick(issue: Issue, image: &str) -> Issue {
    let line = |line: &str| {
        if line.contains(image) { line.replace("[ ]", "[x]") } else { line.to_owned() }
    };
    Issue { body: Vec::from_iter(issue.body.lines().map(line)).join("\r\n"), ..issue }
}

/// `web` and `api` at 1.1.0 were declined.
fn declined(kind: Kind) -> World {
    let world = World::new(kind);
    set(&world, "");
    ["web", "api"].into_iter().for_each(|image| world.registry.publish(image, "1.1.0"));
    world.run().wrote(&["push", "open"]).exits(0);
    world.forge.close(world.only_open_pull().number);
    world.run().wrote(ISSUE).exits(0);
    world
}

fn it_is_written_on_change_closed_when_empty_and_stays_closed_until_there_is_news(kind: Kind) {
    let world = World::new(kind);
    world.forge.open_issue("<!-- imagebump:dashboard 0 -->");
    set(&world, "freeze: {reason: '@all /close'}");
    world.run().wrote(NOTHING).exits(0);
    world.registry.publish("web", "1.1.0");
    world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]).wrote(NOTHING);
    world.run().wrote(ISSUE).exits(0);
    let issue = shows(
        &world,
        true,
        "## Held\n\n- `registry.test/web` `1.1.0` in `apps/web.yaml`: `a freeze is on (@all /close)`",
    );
    world.run().remembered(0).wrote(NOTHING);
    world.forge.edit_issue(&Issue { is_open: false, ..issue });
    world.person.deletes_memory();
    world.run().wrote(NOTHING);
    world.registry.publish("web", "2.0.0");
    world.run().wrote(ISSUE);
    shows(&world, true, "## Newer versions outside a range");
    set(&world, "minimumAg: 3d");
    world.run().wrote(ISSUE).exits(1);
    shows(&world, true, "## Broken\n\n- `.imagebump.yaml:2`");
    world.registry.set("web", &["1.0.0"]);
    set(&world, "");
    world.run().wrote(ISSUE).exits(0);
    shows(&world, false, "Nothing is held");
    world.run().wrote(NOTHING);
    assert_eq!(world.forge.issues().len(), 2);
}

fn a_tick_frees_one_declined_version(kind: Kind) {
    let world = declined(kind);
    world.forge.edit_issue(&tick(shows(&world, true, "## Declined"), "/web"));
    let changes = world.run().wrote(&["push", "open", "issue"]).exits(0).changes();
    assert_eq!(changes, ["ns/images apps/web.yaml 1.1.0"]);
    assert!(!shows(&world, true, "/api").body.contains("/web"));
    world.run().wrote(NOTHING).exits(0);
    world.person.deletes_memory();
    assert_eq!(world.run().wrote(NOTHING).exits(0).changes(), changes);
}

#[test]
fn a_tick_during_a_pass_is_left_for_the_next() {
    let world = declined(Kind::GitHub);
    world.registry.publish("api", "1.2.0");
    let (forge, ticked) = (world.forge.clone(), tick(shows(&world, true, "/web"), "/web"));
    world.forge.before_next("POST", "/pulls", move || forge.edit_issue(&ticked));
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(world.run().wrote(&["push", "edit", "issue"]).exits(0).changes().len(), 2);
    shows(&world, false, "Nothing is held");
}

#[test]
fn a_forge_that_refuses_issues_stops_no_update_and_turning_it_off_closes_it() {
    let world = declined(Kind::GitLab);
    world.forge.fail("GET", "/issues", 403);
    world.registry.publish("api", "1.2.0");
    world.run().wrote(&["push", "open"]).exits(0).says("dashboard-not-written");
    world.forge.heal();
    world.person.pushes("main", &[(".imagebump.yaml", String::new())]);
    world.run().wrote(ISSUE).exits(0);
    shows(&world, false, "Nothing is held");
    world.forge.fail("GET", "/issues", 403);
    world.run().wrote(NOTHING).exits(0).hides("dashboard-not-written");
}
