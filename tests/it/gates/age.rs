//! `minimumAge`: which clock counts, and what is offered while the best tag is too young.

use std::fs;
use std::time::Duration;

use super::promotion::stages;
use super::{BOTH, NOTHING, OLD, push, settings, states, web};
use crate::support::clock::Clock;
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::image::ago;
use crate::support::manifests::{app, automation, closed_window, policy};
use crate::support::world::World;

pub const AGE: &str = "minimumAge: 3d";
pub const TRUSTED: &str = "minimumAge: 3d\ntrustBuildTime: [registry.test/*]";
pub const BY_SIGHT: &str = "by first sight";

pub fn pass_hours(clock: &Clock, hours: u64) {
    clock.advance(Duration::from_secs(hours * 3600));
}

#[test]
fn no_build_time_counts_by_default() {
    for created in [OLD, "2000-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "2200-01-01T00:00:00Z", ""]
    {
        let folder = web(AGE);
        push(&folder.registry, "1.1.0", BOTH, created);
        let outcome = folder.apply().exits(0).says(BY_SIGHT).hides("build time");
        assert_eq!((states(&outcome), outcome.diagnostics()), (vec!["held 1.1.0".into()], vec![]));
        assert_eq!(folder.read("app.yaml"), app("web", "1.0.0"));
        assert_eq!(folder.registry.manifest_gets(), 0);
    }
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn first_sight_counts_and_starts_again_with_a_new_digest_under_real_libfaketime() {
    let folder = web(AGE);
    let clock = folder.bot.skip_waits();
    push(&folder.registry, "1.1.0", BOTH, "1970-01-01T00:00:00Z");
    let reason =
        |folder: &Folder| folder.plan().exits(0).report()["targets"][0]["reason"].to_string();
    let first = reason(&folder);
    let time = |after: &str| {
        let text = &first.split_once(after).unwrap().1[..16];
        format!("{text}Z").parse::<jiff::Timestamp>().unwrap()
    };
    assert_eq!(time("until ").duration_since(time("by first sight, ")).as_hours(), 72);
    assert_eq!(clock.time().duration_since(time("by first sight, ")).as_hours(), 0);
    pass_hours(&clock, 71);
    assert_eq!(reason(&folder), first);
    pass_hours(&clock, 2);
    assert_eq!(states(&folder.plan().exits(0).says(BY_SIGHT)), ["bump 1.1.0"]);
    push(&folder.registry, "1.1.0", BOTH, OLD);
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.1.0"]);
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_lost_memory_delays_and_never_hastens_under_real_libfaketime() {
    let world = World::new(Kind::GitHub);
    let clock = world.bot.skip_waits();
    world.person.pushes("main", &[settings(AGE)]);
    push(&world.registry, "1.1.0", BOTH, OLD);
    let after = |hours| {
        pass_hours(&clock, hours);
        fs::remove_dir_all(world.bot.path(".cache")).ok();
        world.run()
    };
    after(0).wrote(NOTHING).exits(0).says(BY_SIGHT);
    world.person.git(&["push", "--quiet", "origin", ":refs/imagebump/memory"]);
    after(73).wrote(NOTHING).exits(0).says(BY_SIGHT);
    after(71).wrote(NOTHING).exits(0);
    after(2).wrote(&["push", "open"]).exits(0);
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_version_that_newer_ones_follow_every_day_is_offered_under_real_libfaketime() {
    let folder = web(AGE);
    let clock = folder.bot.skip_waits();
    let on_day = |day: usize| {
        push(&folder.registry, &format!("1.{day}.0"), BOTH, OLD);
        let state = states(&folder.plan().exits(0)).remove(0);
        pass_hours(&clock, 25);
        state
    };
    let days = ["held 1.1.0", "held 1.2.0", "held 1.3.0", "bump 1.1.0", "bump 1.2.0"];
    assert_eq!(Vec::from_iter((1..=5).map(on_day)), days);
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn hundreds_of_young_tags_cost_few_requests_and_stop_nothing_under_real_libfaketime() {
    let folder = web("minimumAge: 3d\nplatforms: false");
    let clock = folder.bot.skip_waits();
    let publish = |minors: std::ops::Range<usize>| {
        minors.for_each(|minor| folder.registry.publish("web", &format!("1.{minor}.0")));
        let before = folder.registry.asked("/manifests/").len();
        let state = states(&folder.plan().exits(0)).remove(0);
        (state, folder.registry.asked("/manifests/").len() - before)
    };
    let (state, heads) = publish(1..600);
    assert!(state == "held 1.599.0" && (64..130).contains(&heads), "{state} {heads}");
    pass_hours(&clock, 73);
    let (state, heads) = publish(600..800);
    let minor: usize = state.strip_prefix("bump 1.").unwrap()[..3].parse().unwrap();
    assert!((560..600).contains(&minor) && heads < 110, "{state} {heads}");
    assert_eq!(folder.registry.manifest_gets(), 0);
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_tag_ages_while_something_else_holds_it_under_real_libfaketime() {
    let is_bumped_after = |folder: Folder, lift: &dyn Fn(&Folder)| {
        let clock = folder.bot.skip_waits();
        assert!(states(&folder.plan().exits(0).hides("younger")).contains(&"held 1.1.0".into()));
        pass_hours(&clock, 73);
        lift(&folder);
        assert!(states(&folder.plan().exits(0).says(BY_SIGHT)).contains(&"bump 1.1.0".into()));
    };
    let with_tag = |settings: &str| {
        let folder = web(settings);
        push(&folder.registry, "1.1.0", BOTH, OLD);
        folder
    };
    let closed = with_tag(&format!("{AGE}\nwindow: {}", closed_window()));
    is_bumped_after(closed, &|folder| folder.write(".imagebump.yaml", AGE));

    let joint = with_tag(&format!("{AGE}\ntogether: [ns/web, ns/api]"));
    joint.write("api.yaml", policy("api") + "---\n" + &app("api", "1.0.0"));
    joint.registry.publish("api", "1.0.0");
    is_bumped_after(joint, &|folder| folder.write(".imagebump.yaml", AGE));

    let staged = Folder::of(&stages(
        "minimumAge: 3d\nautomations: [{match: ns/prod, promoteFrom: ns/staging}, {match: ns/staging, minimumAge: 0}]",
    ));
    is_bumped_after(staged, &|folder| folder.write("staging/app.yaml", app("next", "1.1.0")));
}

#[test]
fn the_newest_trusted_tag_that_is_old_enough_is_chosen() {
    let folder = web(TRUSTED);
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
    let folder = web(AGE);
    push(&folder.registry, "1.1.0", BOTH, &ago(2));
    folder.write("app.yaml", app("web", "1.1.0"));
    assert_eq!(states(&folder.plan().exits(0)), ["current"]);
    push(&folder.registry, "1.2.0", BOTH, &ago(1));
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.2.0"]);
    folder.write("app.yaml", app("web", "2.0.0"));
    assert_eq!(states(&folder.plan().exits(0).says("never goes back")), ["held 1.2.0"]);
}

#[test]
fn a_trusted_image_without_a_time_has_first_sight_and_a_push_time_comes_first() {
    let folder = web(TRUSTED);
    for created in ["", "1970-01-01T00:00:00Z"] {
        push(&folder.registry, "1.1.0", BOTH, created);
        assert_eq!(states(&folder.plan().exits(0).says(BY_SIGHT)), ["held 1.1.0"]);
    }
    folder.registry.set_push_time("web", "1.1.0", OLD);
    push(&folder.registry, "1.2.0", BOTH, OLD);
    folder.registry.set_push_time("web", "1.2.0", &ago(1));
    let outcome = folder.plan().exits(0).says("by its push time, 2024-01-01 00:00 UTC");
    assert_eq!(states(&outcome), ["bump 1.1.0"]);
}

#[test]
fn trust_is_for_the_listed_images_and_must_be_given_by_every_automation() {
    let folder = web("");
    push(&folder.registry, "1.1.0", BOTH, OLD);
    for name in ["lab", "prod"] {
        folder.write(&format!("{name}.yaml"), automation(name, ".", ""));
    }
    let entry = |keys| format!("{TRUSTED}\nautomations: [{{match: ns/prod, {keys}}}]");
    for (settings, state) in [
        (format!("{AGE}\ntrustBuildTime: registry.test/web"), "bump 1.1.0"),
        (format!("{AGE}\ntrustBuildTime: [registry.test/api, web]"), "held 1.1.0"),
        (entry("trustBuildTime: []"), "held 1.1.0"),
        (entry("trustBuildTime: false, minimumAge: 0"), "bump 1.1.0"),
    ] {
        folder.write(".imagebump.yaml", &settings);
        assert_eq!(states(&folder.plan().exits(0)), [state], "{settings}");
    }
    for (value, cause) in
        [("[ghcr.io]", "`ghcr.io/*`"), ("['a.io/web:1']", "has a tag"), ("{}", "a list")]
    {
        folder.write(".imagebump.yaml", format!("{AGE}\ntrustBuildTime: {value}"));
        folder.run(&["check"]).exits(2).says(".imagebump.yaml:2").says(cause);
    }
}

#[test]
fn a_repository_that_borrows_policies_cannot_trust_what_the_lender_does_not() {
    let folder = Folder::empty();
    let own = crate::support::manifests::source("fleet", "acme/shop");
    folder.bot.write("fleet/all.yaml", own + &automation("shop", ".", "") + &policy("web"));
    folder.write("app.yaml", app("web", "1.0.0"));
    push(&folder.registry, "1.1.0", BOTH, OLD);
    let entry = |keys: &str| format!("automations: [{{match: ns/shop, {keys}}}]\n");
    let (trust, both) = ("trustBuildTime: true", "minimumAge: 1d, trustBuildTime: true");
    for (lent, own, state) in [
        (entry(AGE), TRUSTED, "held 1.1.0"),
        (entry(AGE), trust, "held 1.1.0"),
        (entry("trustBuildTime: false"), TRUSTED, "held 1.1.0"),
        (entry(both), AGE, "held 1.1.0"),
        (entry(trust), AGE, "held 1.1.0"),
        (entry(both), TRUSTED, "bump 1.1.0"),
        (entry(AGE) + trust, "", "bump 1.1.0"),
        (entry("draft: true"), TRUSTED, "bump 1.1.0"),
    ] {
        folder.bot.write("fleet/.imagebump.yaml", &lent);
        folder.write(".imagebump.yaml", own);
        let outcome = folder.run(&["plan", "--output=json", "--policies-from", "fleet"]);
        assert_eq!(states(&outcome.exits(0)), [state], "{lent} {own}");
    }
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
fn an_offer_that_rests_on_trust_ends_with_it() {
    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[settings(TRUSTED)]);
    push(&world.registry, "1.1.0", BOTH, OLD);
    world.run().wrote(&["push", "open"]).exits(0);
    world.person.pushes("main", &[settings(AGE)]);
    world.run().wrote(&["edit", "delete"]).exits(0).says(BY_SIGHT);
}

#[test]
fn a_trusted_time_that_cannot_be_read_keeps_the_offer_and_fails_the_pass() {
    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[settings(TRUSTED)]);
    push(&world.registry, "1.1.0", BOTH, OLD);
    let branch = world.run().wrote(&["push", "open"]).exits(0).each("branch").remove(0);
    push(&world.registry, "1.2.0", BOTH, &ago(1));
    world.registry.fail("/blobs/", 503);
    assert_eq!(states(&world.run().wrote(&["edit"]).exits(1)), ["current", "unknown"]);
    world.registry.heal();
    assert_eq!(states(&world.run().outcome.exits(0)), ["current", "bump 1.1.0"]);
    assert_eq!((world.open_pulls().len(), &*world.tags_on(&branch)[0]), (1, "1.1.0"));
}
