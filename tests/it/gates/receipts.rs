//! What a pull request remembers of the gates, with no cache.

use std::fs;

use super::promotion::stages;
use super::{AMD, BOTH, NOTHING, OLD, push, settings};
use crate::support::forge::Kind;
use crate::support::manifests::app;
use crate::support::world::World;

#[test]
fn an_offered_bump_costs_no_get_until_its_tag_or_the_settings_change() {
    let world = World::new(Kind::GitLab);
    world.person.pushes("main", &[settings("minimumAge: 1h\ntrustBuildTime: true")]);
    push(&world.registry, "1.0.0", BOTH, OLD);
    push(&world.registry, "1.1.0", BOTH, OLD);
    world.run().wrote(&["push", "open"]).exits(0);
    let gets = world.registry.manifest_gets();
    fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    world.run().wrote(NOTHING).exits(0);
    world.registry.fail("/manifests/", 403);
    assert!(world.run().wrote(NOTHING).exits(0).diagnostics().is_empty());
    world.registry.heal();
    assert_eq!(world.registry.manifest_gets(), gets);

    world.person.pushes("main", &[settings("minimumAge: 5000w\ntrustBuildTime: true")]);
    let dry = ["--dry-run", "--mirror", &world.registry.as_mirror()];
    assert!(world.run_with(&dry).outcome.exits(0).says("younger").changes().is_empty());
    world.person.pushes("main", &[settings("minimumAge: 1h\ntrustBuildTime: true")]);
    push(&world.registry, "1.1.0", AMD, OLD);
    assert!(world.run().outcome.exits(0).says("lacks linux/arm64").changes().is_empty());
}

#[test]
fn a_promotion_stays_on_offer_when_staging_moves_on() {
    let world = World::of(Kind::GitLab, &stages("promoteFrom: ns/staging"));
    for tag in ["1.1.0", "2.0.0", "2.1.0"] {
        world.registry.publish("web", tag);
        world.person.pushes("main", &[("staging/app.yaml", app("next", tag))]);
        assert_eq!(world.run().outcome.exits(0).changes(), ["ns/prod prod/app.yaml 1.1.0"]);
    }
    world.run().wrote(NOTHING).exits(0);
}

/// With default settings and a pull request for web 1.1.0.
fn offering() -> World {
    let world = World::new(Kind::GitLab);
    push(&world.registry, "1.0.0", BOTH, OLD);
    push(&world.registry, "1.1.0", BOTH, OLD);
    world.run().wrote(&["push", "open"]).exits(0);
    world
}

#[test]
fn an_idle_pass_asks_about_an_offered_tag_with_one_head() {
    let world = offering();
    let before = world.registry.asked("/v2/web/manifests").len();
    fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    world.run().wrote(NOTHING).exits(0);
    let asked = world.registry.asked("/v2/web/manifests");
    assert_eq!(Vec::from_iter(asked[before..].iter().map(|one| &*one.method)), ["HEAD"]);
}

#[test]
fn an_offered_tag_is_checked_again_before_it_is_committed_beside_a_new_bump() {
    let world = offering();
    let head = world.only_open_pull().head;
    world.registry.publish("api", "1.0.1");
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.tags_on(&head), ["1.1.0", "1.0.1"]);

    push(&world.registry, "1.1.0", AMD, OLD);
    world.registry.publish("api", "1.0.2");
    world.run().wrote(&["push", "edit"]).exits(0).says("lacks linux/arm64");
    assert_eq!(world.tags_on(&head), ["1.0.0", "1.0.2"]);
    world.run().wrote(NOTHING).exits(0);
}
