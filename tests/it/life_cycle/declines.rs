//! How long a declined or reverted version stays held.

use super::{NOTHING, green, tick_start_over};
use crate::support::forge::Kind;
use crate::support::image::ago;
use crate::support::manifests::{app, automation};
use crate::support::registry::digest;
use crate::support::world::World;

on_every_forge![
    a_reverted_version_does_not_come_back_when_a_later_one_is_withdrawn,
    a_hold_ends_when_the_base_has_moved_past_it,
    a_declined_version_stays_held_under_another_digest,
    a_reverted_version_does_not_come_back_through_another_automation,
    holds_outlast_a_new_path_or_name_also_for_an_image_that_fails_then,
];

fn a_reverted_version_does_not_come_back_through_another_automation(kind: Kind) {
    let (world, number) = green(kind, "");
    world.person.pushes("main", &[("flux/other.yaml", automation("other", "./apps", ""))]);
    world.run().merged().exits(0);
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.0"))]);
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["hold", "hold"]);
    tick_start_over(&world, number);
    assert_eq!(world.run().outcome.exits(0).each("action"), ["open", "open"]);
}

fn holds_outlast_a_new_path_or_name_also_for_an_image_that_fails_then(kind: Kind) {
    let (world, declined) = World::with_open_pull(kind);
    world.forge.close(declined.number);
    world.registry.publish("api", "1.1.0");
    for (name, path) in [("images", "."), ("renamed", "./apps")] {
        world.person.pushes("main", &[("flux/images.yaml", automation(name, path, ""))]);
        world.registry.fail("/web/tags", 403);
        world.run().outcome.exits(1);
        world.registry.heal();
        world.run().outcome.exits(0).says("declined in pull request 1");
        assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.0.0", "1.1.0"]);
    }
    tick_start_over(&world, world.only_open_pull().number);
    world.run().outcome.exits(0);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.1.0"]);
}

fn a_reverted_version_does_not_come_back_when_a_later_one_is_withdrawn(kind: Kind) {
    let (world, first) = green(kind, "");
    world.run().merged().exits(0);
    world.registry.publish("web", "1.0.2");
    world.run().wrote(&["push", "open"]).exits(0);
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.0"))]);
    world.run().outcome.exits(0);
    world.registry.set("web", &["1.0.0", "1.0.1"]);
    world.run().wrote(&["edit", "delete"]).exits(0);
    let way_out = format!("reverted after pull request {first}; to have it offered again, tick");
    world.run().wrote(NOTHING).exits(0).says(&way_out).says("in pull request 2");

    world.registry.publish("api", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    let (pull, sign) = (world.only_open_pull(), if kind == Kind::GitLab { '!' } else { '#' });
    assert!(pull.body.contains(&format!("| {sign}{first} |")), "{}", pull.body);
    tick_start_over(&world, pull.number);
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.tags_on(&pull.head), ["1.0.1", "1.1.0"]);
}

fn a_hold_ends_when_the_base_has_moved_past_it(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.forge.close(pull.number);
    world.registry.publish("web", "1.3.0");
    world.run().wrote(&["push", "open"]).exits(0);
    assert!(!world.only_open_pull().body.contains(r#""declined":[]"#));
    world.registry.publish("web", "1.2.0");
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.2.0"))]);
    world.run().wrote(&["push", "edit"]).exits(0);
    assert!(world.only_open_pull().body.contains(r#""declined":[]"#));
}

fn a_declined_version_stays_held_under_another_digest(kind: Kind) {
    let world = World::new(kind);
    let pinned = format!("1.0.0@{}", digest("web", "1.0.0"));
    world.person.pushes("main", &[("apps/web.yaml", app("web", &pinned))]);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    world.forge.close(1);
    world.registry.publish_at("web", "1.1.0", &ago(0));
    world.run().wrote(NOTHING).exits(0).says("declined in pull request 1");
}
