use serde_json::json;

use super::{BOTH, NOTHING, OLD, push, settings, states, web};
use crate::support::forge::Kind;
use crate::support::image::ago;
use crate::support::manifests::{ONE_X, app, automation, policy_for};
use crate::support::registry::reply;
use crate::support::world::World;

#[test]
fn the_newest_tag_that_is_old_enough_is_chosen() {
    let folder = web("minimumAge: 3d");
    push(&folder.registry, "1.1.0", BOTH, &ago(200));
    push(&folder.registry, "1.2.0", BOTH, &ago(73));
    for minor in 3..30 {
        push(&folder.registry, &format!("1.{minor}.0"), BOTH, &ago(71));
    }
    push(&folder.registry, "1.30.0", BOTH, "2200-01-01T00:00:00Z");
    let reason = "1.30.0 is younger than `minimumAge` (3d) until 2200-01-04 00:00 UTC, \
                  by its build time, 2200-01-01 00:00 UTC";
    assert_eq!(states(&folder.plan().exits(0).says(reason)), ["bump 1.2.0"]);
    let passed = "1.2.0 is older than `minimumAge` (3d) by its build time";
    folder.run(&["explain", "ns:web"]).exits(0).says(reason).says(passed);
}

#[test]
fn nothing_older_than_the_current_tag_is_chosen() {
    let folder = web("minimumAge: 72h");
    push(&folder.registry, "1.1.0", BOTH, &ago(2));
    folder.write("app.yaml", app("web", "1.1.0"));
    assert_eq!(states(&folder.plan().exits(0)), ["current"]);
    push(&folder.registry, "1.2.0", BOTH, &ago(1));
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.2.0"]);
    folder.write("app.yaml", app("web", "2.0.0"));
    assert_eq!(states(&folder.plan().exits(0).says("never goes back")), ["held 1.2.0"]);
}

#[test]
fn an_unknown_age_is_a_hold_and_a_push_time_comes_first() {
    let folder = web("minimumAge: 72h");
    for (created, why) in [("", "no creation time"), ("1970-01-01T00:00:00Z", "reproducible")] {
        push(&folder.registry, "1.1.0", BOTH, created);
        let outcome = folder.plan().exits(0).says("the age of 1.1.0 is unknown").says(why);
        assert_eq!(states(&outcome), ["held 1.1.0"]);
    }
    folder.registry.set_push_time("web", "1.1.0", OLD);
    push(&folder.registry, "1.2.0", BOTH, OLD);
    folder.registry.set_push_time("web", "1.2.0", &ago(1));
    let outcome = folder.plan().exits(0).says("by its push time, 2024-01-01 00:00 UTC");
    assert_eq!(states(&outcome), ["bump 1.1.0"]);
}

#[test]
fn docker_hub_is_asked_for_push_times_unless_only_its_registry_is_mirrored() {
    let folder = web("minimumAge: 72h");
    folder.write("flux.yaml", policy_for("web", "acme/web", ONE_X));
    let digest = folder.registry.publish_at("acme/web", "1.1.0", OLD);
    assert_eq!(states(&folder.plan().exits(0).says("build time")), ["bump 1.1.0"]);
    let tag = json!({"name": "1.1.0", "digest": digest, "tag_last_pushed": ago(1)}).to_string();
    let route = "/v2/repositories/acme/web/tags/1.1.0";
    folder.registry.quirk(move |asked| asked.is(route).then(|| reply(200, &[], &tag)));
    assert_eq!(states(&folder.plan().exits(0).says("push time")), ["held 1.1.0"]);
    let mirror = format!("docker.io=http://{}", folder.registry.host);
    let outcome = folder.bot.run(&["plan", "repo", "--output=json", "--mirror", &mirror]);
    assert_eq!(states(&outcome.exits(0)), ["bump 1.1.0"]);

    folder.registry.heal();
    folder.registry.fail(route, 429);
    assert_eq!(states(&folder.plan().exits(1)), ["unknown"]);
}

#[test]
fn an_automation_sets_its_own_age() {
    let folder = web("minimumAge: 1w\nautomations: [{match: ns/lab, minimumAge: 0}]");
    push(&folder.registry, "1.1.0", BOTH, &ago(1));
    for name in ["lab", "prod"] {
        folder.write(&format!("{name}/app.yaml"), app("web", "1.0.0"));
        folder.write(&format!("{name}/auto.yaml"), automation(name, name, ""));
    }
    assert_eq!(folder.plan().exits(0).changes(), ["ns/lab lab/app.yaml 1.1.0"]);
}

#[test]
fn an_age_that_cannot_be_read_keeps_the_offer_and_fails_the_pass() {
    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[settings("minimumAge: 72h")]);
    push(&world.registry, "1.1.0", BOTH, OLD);
    let branch = world.run().wrote(&["push", "open"]).exits(0).each("branch").remove(0);
    push(&world.registry, "1.2.0", BOTH, &ago(1));
    world.registry.fail("/blobs/", 503);
    assert_eq!(states(&world.run().wrote(NOTHING).exits(1)), ["current", "unknown"]);
    world.registry.heal();
    assert_eq!(states(&world.run().outcome.exits(0)), ["current", "bump 1.1.0"]);
    assert_eq!((world.open_pulls().len(), &*world.tags_on(&branch)[0]), (1, "1.1.0"));
}
