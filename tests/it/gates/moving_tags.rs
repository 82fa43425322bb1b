//! A tag that is pushed more often than `minimumAge`.

use super::age::{AGE, pass_hours};
use super::{AMD, BOTH, NOTHING, OLD, settings, states};
use crate::support::clock::Clock;
use crate::support::folder::Folder;
use crate::support::forge::{Check, Kind};
use crate::support::image::{Image, ago};
use crate::support::manifests::{ONE_X, app, marked, policy_for};
use crate::support::registry::{Registry, reply};
use crate::support::world::{World, fleet};

fn always() -> String {
    let spec = format!("digestReflectionPolicy: Always, interval: 1h, {ONE_X}");
    policy_for("web", "registry.test/web", &spec)
}

/// Moves 1.0.0 to a build, and returns the digest.
fn build(registry: &Registry, number: usize) -> String {
    registry.push("web", "1.0.0", &Image::described(&number.to_string(), BOTH, OLD, &[]))
}

fn pinning(digest: &str) -> String {
    app("web", &format!("1.0.0@{digest}"))
}

/// A folder that pins build 0, and has seen builds 1 to 4 on four days, of which today is the last.
fn daily() -> (Folder, Clock, Vec<String>) {
    let folder = Folder::empty();
    let (clock, mut digests) = (folder.bot.skip_waits(), vec![build(&folder.registry, 0)]);
    folder.write("flux.yaml", always());
    folder.write("app.yaml", pinning(&digests[0]));
    folder.write(".imagebump.yaml", "minimumAge: 4d");
    for number in 1..=4 {
        pass_hours(&clock, 25);
        digests.push(build(&folder.registry, number));
        assert!(folder.plan().exits(0).changes().is_empty());
    }
    (folder, clock, digests)
}

fn offer(folder: &Folder) -> Option<String> {
    let changes = folder.plan().exits(0).changes();
    changes.first().map(|change| change.rsplit_once('@').unwrap().1.to_owned())
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn the_newest_digest_that_has_aged_and_is_served_is_offered_under_real_libfaketime() {
    let (folder, clock, digests) = daily();
    folder.plan().says("1.0.0 is younger").says(&format!("1.0.0@{:.19} is younger", digests[1]));
    pass_hours(&clock, 50);
    assert_eq!(offer(&folder).as_ref(), Some(&digests[2]));

    let drop = |digest: &String| {
        let digest = digest.clone();
        folder.registry.quirk(move |asked| asked.is(&digest).then(|| reply(404, &[], "")));
    };
    drop(&digests[2]);
    assert_eq!(offer(&folder).as_ref(), Some(&digests[1]));
    assert_eq!(folder.plan().diagnostics(), [""; 0]);
    drop(&digests[1]);
    let outcome = folder.plan().exits(0).says("no longer serves");
    assert_eq!(outcome.diagnostics(), ["lasting-hold app.yaml:1"]);

    folder.registry.heal();
    folder.apply().exits(0);
    assert_eq!((folder.read("app.yaml"), offer(&folder)), (pinning(&digests[2]), None));
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn an_aged_digest_is_never_a_step_back_or_a_withdrawn_one_under_real_libfaketime() {
    let (folder, clock, digests) = daily();
    pass_hours(&clock, 50);
    folder.write("app.yaml", pinning(&digests[3]));
    assert_eq!(offer(&folder), None);

    // This build comes and goes between two passes.
    folder.write("app.yaml", pinning(&build(&folder.registry, 5)));
    let sixth = build(&folder.registry, 6);
    assert_eq!(offer(&folder), None);
    pass_hours(&clock, 97);
    build(&folder.registry, 7);
    assert_eq!(offer(&folder), Some(sixth.clone()));

    assert_eq!(build(&folder.registry, 6), sixth);
    folder.plan().exits(0);
    pass_hours(&clock, 97);
    build(&folder.registry, 8);
    assert_eq!(offer(&folder), Some(sixth));
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_tag_that_returns_to_the_digest_in_git_withdraws_the_others_under_real_libfaketime() {
    let (folder, clock, digests) = daily();
    pass_hours(&clock, 1);
    assert_eq!(build(&folder.registry, 0), digests[0]);
    assert_eq!(offer(&folder), None);
    pass_hours(&clock, 200);
    build(&folder.registry, 5);
    assert_eq!(offer(&folder), None);
}

/// With Google's push times: an old build and then a new one of 1.1.0, each seen by one pass.
fn pushed_again(values: &str, platforms: &[&str]) -> (Folder, String) {
    let folder = super::web(AGE);
    folder.write("flux.yaml", always());
    folder.write("app.yaml", values);
    let aged = super::push(&folder.registry, "1.1.0", platforms, OLD);
    folder.registry.set_push_time("web", "1.1.0", OLD);
    folder.plan().exits(0);
    super::push(&folder.registry, "1.1.0", BOTH, &ago(1));
    folder.registry.set_push_time("web", "1.1.0", &ago(1));
    (folder, aged)
}

#[test]
fn an_earlier_digest_needs_values_that_pin_it_and_passes_every_gate() {
    let whole = marked("image", "registry.test/web:1.0.0", "web");
    let (folder, aged) = pushed_again(&whole, BOTH);
    assert_eq!(states(&folder.plan().exits(0)), [format!("bump registry.test/web:1.1.0@{aged}")]);

    let (folder, _) = pushed_again(&format!("{whole}---\n{}", app("web", "1.0.0")), BOTH);
    assert!(!folder.plan().exits(0).changes().concat().contains("1.1.0"));

    let (folder, _) = pushed_again(&whole, AMD);
    assert!(!folder.plan().exits(0).says("lacks linux/arm64").changes().concat().contains("1.1.0"));
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn the_bot_merges_a_tag_that_moves_before_every_pass_under_real_libfaketime() {
    let world = World::of(Kind::GitHub, &fleet());
    let (clock, first) = (world.bot.skip_waits(), build(&world.registry, 0));
    let files = [("flux/web.yaml", always()), ("apps/web.yaml", pinning(&first))];
    world.person.pushes("main", &files);
    world.person.pushes("main", &[settings("minimumAge: 2d\nautoMerge: [digest]")]);
    world.forge.require_checks();
    let day = |number| {
        pass_hours(&clock, 25);
        (format!("1.0.0@{}", build(&world.registry, number)), world.run())
    };
    let builds = [1, 2].map(|number| {
        let (value, pass) = day(number);
        pass.wrote(NOTHING).exits(0);
        value
    });
    day(3).1.wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    assert_eq!(world.tags_on(&pull.head)[0], builds[0]);
    world.run().wrote(NOTHING).exits(0);

    // The second build has aged by now, and gets the next pull request.
    world.forge.report(pull.number, Check::Passed);
    day(4).1.outcome.exits(0);
    assert!(world.forge.is_merged(pull.number));
    assert_eq!(world.tags_on("main")[0], builds[0]);
    assert_eq!(world.tags_on(&world.only_open_pull().head)[0], builds[1]);
}
