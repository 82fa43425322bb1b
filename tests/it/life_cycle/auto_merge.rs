//! `autoMerge`, through each forge's own.

use super::{NOTHING, sets};
use crate::support::bot::Outcome;
use crate::support::forge::{Check, Kind, State};
use crate::support::manifests::{app, automation, closed_window, marked, policy_for};
use crate::support::registry::digest;
use crate::support::world::{World, fleet};

on_every_forge![
    it_is_on_only_while_every_bump_qualifies,
    without_checks_nothing_is_merged_unless_the_settings_say_so,
    it_stays_off_once_a_person_turns_it_off_or_edits_the_branch,
    it_ends_when_a_person_changes_the_base,
];

fn state(outcome: &Outcome) -> String {
    let own = &outcome.report()["automations"][0]["autoMerge"];
    let parts = [&own["state"], &own["reason"]].map(|part| part.as_str().unwrap_or_default());
    parts.join(" ").trim().to_owned()
}

/// GitLab has nothing to wait for until the pipeline starts, so it is asked by the next pass.
fn starts_checks(world: &World, number: u64) {
    world.forge.report(number, Check::Pending);
    assert_eq!(state(&world.run().outcome.exits(0)), "on");
    assert!(world.forge.is_armed(number));
}

/// With a pull request for web 1.0.1 that merges once its check passes.
fn armed(kind: Kind) -> (World, u64) {
    let world = World::new(kind);
    sets(&world, "autoMerge: []\nautomations: [{match: ns/images, autoMerge: [patch, digest]}]");
    world.forge.require_checks();
    world.registry.publish("web", "1.0.1");
    world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]).wrote(NOTHING);
    assert_eq!(world.run().outcome.exits(0).each("action"), ["open"]);
    let number = world.only_open_pull().number;
    assert_eq!(world.forge.is_armed(number), kind != Kind::GitLab);
    starts_checks(&world, number);
    (world, number)
}

fn it_is_on_only_while_every_bump_qualifies(kind: Kind) {
    let (world, number) = armed(kind);
    assert_eq!(state(&world.run().wrote(NOTHING).exits(0)), "on");

    world.registry.publish("api", "1.1.0");
    let outcome = world.run().wrote(&["edit", "disarm", "push", "edit"]).exits(0);
    assert_eq!(state(&outcome), "off `autoMerge` does not list `minor`");
    assert!(!world.forge.is_armed(number));
    assert!(world.only_open_pull().body.contains("**No auto-merge:**"));
    world.forge.report(number, Check::Passed);
    world.run().wrote(NOTHING).exits(0);

    world.registry.set("api", &["1.0.0", "1.0.2"]);
    world.run().outcome.exits(0);
    assert_eq!(world.only_open_pull().number, number);
    starts_checks(&world, number);
    world.forge.report(number, Check::Passed);
    world.forge.await_merge(number);
    assert_eq!(world.tags_on("main"), ["1.0.1", "1.0.2"]);
}

fn without_checks_nothing_is_merged_unless_the_settings_say_so(kind: Kind) {
    let world = World::new(kind);
    sets(&world, "autoMerge: [patch]");
    world.registry.publish("web", "1.0.1");
    let outcome = world.run().outcome.exits(0);
    let number = world.only_open_pull().number;
    if kind == Kind::GitHub {
        assert_eq!(outcome.says("clean status").diagnostics(), ["refused-setting"]);
        assert_eq!(state(&world.run().wrote(NOTHING).exits(0)), "refused the forge refused it");
        return;
    }
    assert!(state(&outcome).contains("`autoMergeWithoutChecks` is not set"));
    world.run().wrote(NOTHING).exits(0);

    // Neither forge would wait for a failed check that is not required.
    sets(&world, "autoMerge: [patch]\nautoMergeWithoutChecks: true");
    world.forge.report(number, Check::Failed);
    let outcome = world.run().wrote(&["edit"]).exits(0);
    assert_eq!(state(&outcome), "waiting its checks have not passed");
    world.forge.report(number, Check::Passed);
    assert_eq!(world.run().outcome.exits(0).each("action"), ["update"]);
    world.forge.await_merge(number);

    world.registry.publish("web", "1.0.2");
    world.run().outcome.exits(0);
    world.forge.await_merge(number + 1);
    assert_eq!(world.tags_on("main")[0], "1.0.2");
}

fn it_stays_off_once_a_person_turns_it_off_or_edits_the_branch(kind: Kind) {
    let (world, number) = armed(kind);
    world.forge.disarm(number);
    world.run().wrote(NOTHING).exits(0);
    assert!(!world.forge.is_armed(number));

    world.registry.publish("web", "1.0.2");
    world.run().outcome.exits(0);
    starts_checks(&world, number);
    world.person.pushes(&world.only_open_pull().head, &[("notes.txt", "mine".to_owned())]);
    assert_eq!(world.run().outcome.exits(0).each("action"), ["hold"]);
    assert!(!world.forge.is_armed(number));
    world.run().wrote(NOTHING).exits(0);
}

#[test]
fn no_bump_is_pushed_while_it_cannot_be_turned_off() {
    let (world, number) = armed(Kind::GitHub);
    world.registry.publish("web", "1.1.0");
    world.forge.fail("POST", "/graphql", 403);
    world.run().wrote(&["edit", "disarm"]).exits(1).says("cannot turn off auto-merge");
    assert_eq!(world.tags_on(&world.only_open_pull().head)[0], "1.0.1");
    world.forge.heal();
    world.run().wrote(&["disarm", "push", "edit"]).exits(0);
    assert!(!world.forge.is_armed(number));
}

#[test]
fn it_survives_an_outage_and_ends_with_its_setting() {
    let (world, number) = armed(Kind::GitLab);
    world.registry.fail("/web/tags", 503);
    world.run().wrote(NOTHING).exits(1);
    world.registry.heal();
    sets(&world, "");
    assert_eq!(state(&world.run().wrote(&["edit", "disarm", "edit"]).exits(0)), "");
    world.forge.report(number, Check::Passed);
    assert_eq!(world.forge.pulls()[0].state, State::Open);
}

#[test]
fn a_draft_waits_until_it_is_ready() {
    let world = World::new(Kind::GitHub);
    sets(&world, "autoMerge: [patch]\ndraft: true");
    world.forge.require_checks();
    world.registry.publish("web", "1.0.1");
    let outcome = world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(state(&outcome), "waiting the pull request is a draft");
    world.forge.strip(1);
    world.run().wrote(&["arm", "edit"]).exits(0);
}

fn it_ends_when_a_person_changes_the_base(kind: Kind) {
    let (world, number) = armed(kind);
    world.person.creates("prod");
    world.forge.retarget(number, "prod");
    world.run().wrote(&["edit", "disarm", "edit"]).exits(0).says("base to `prod`");
    assert!(!world.forge.is_armed(number));
    world.run().wrote(NOTHING).exits(0);
}

#[test]
fn a_version_that_was_rolled_back_in_one_place_waits_for_a_person() {
    let (world, number) = armed(Kind::GitHub);
    world.forge.report(number, Check::Passed);
    world.forge.await_merge(number);
    let split =
        [("apps/staging.yaml", app("web", "1.0.1")), ("apps/web.yaml", app("web", "1.0.0"))];
    world.person.pushes("main", &split);
    assert!(state(&world.run().outcome.exits(0)).starts_with("off a version was merged before"));
    world.run().wrote(NOTHING).exits(0);
    assert!(!world.forge.is_armed(world.only_open_pull().number));

    world.registry.publish("web", "1.0.2");
    assert_eq!(state(&world.run().outcome.exits(0)), "on");
}

#[test]
fn a_closed_window_does_not_keep_it_on() {
    let changes: [fn(&World); 3] = [
        |world| sets(world, &format!("autoMerge: false\nwindow: {}", closed_window())),
        |world| world.person.pushes(&world.only_open_pull().head, &[("wip", String::new())]),
        |world| {
            world.person.creates("prod");
            world.forge.retarget(world.only_open_pull().number, "prod");
        },
    ];
    for change in changes {
        let (world, number) = armed(Kind::GitHub);
        sets(&world, &format!("autoMerge: patch\nwindow: {}", closed_window()));
        world.run().wrote(NOTHING).exits(0);
        change(&world);
        assert_eq!(
            world.run().wrote(&["edit", "disarm", "edit"]).exits(0).each("action"),
            ["hold"]
        );
        assert!(!world.forge.is_armed(number));
        world.run().wrote(NOTHING).exits(0);
    }
}

#[test]
fn a_digest_without_its_tag_qualifies_only_if_the_policy_has_one_tag() {
    let major = "off `autoMerge` does not list `major`";
    for (rule, tag, expected) in [
        ("filterTags: {pattern: '^latest$'}, policy: {alphabetical: {}}", "latest", "on"),
        ("policy: {semver: {range: 2.0.0}}", "2.0.0", "on"),
        ("policy: {semver: {range: '*'}}", "2.0.0", major),
        // The tag in the other file takes only a patch.
        ("policy: {semver: {range: '*'}}", "2.0.1", major),
    ] {
        let spec = format!("digestReflectionPolicy: Always, interval: 1h, {rule}");
        let mut files = fleet();
        files.extend([
            ("flux/web.yaml", policy_for("web", "registry.test/web", &spec)),
            ("apps/web.yaml", app("web", &tag.replace("2.0.1", "2.0.0"))),
            ("apps/pin.yaml", marked("digest", &digest("web", "1.0.0"), "web:digest")),
            (".imagebump.yaml", "autoMerge: [digest, build, patch]".to_owned()),
        ]);
        let world = World::of(Kind::GitHub, &files);
        world.forge.require_checks();
        world.registry.publish("web", tag);
        assert_eq!(state(&world.run().outcome.exits(0)), expected, "{rule} {tag}");
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_a_skipped_check_is_none() {
    let world = World::new(Kind::Gitea);
    sets(&world, "autoMerge: patch");
    world.registry.publish("web", "1.0.1");
    world.run().outcome.exits(0);
    let number = world.only_open_pull().number;
    world.forge.set_status(number, "skipped");
    assert!(state(&world.run().wrote(NOTHING).exits(0)).contains("has no checks"));
    world.forge.report(number, Check::Passed);
    world.run().outcome.exits(0);
    world.forge.await_merge(number);
}

#[test]
fn it_comes_back_with_an_automation_that_was_gone_during_a_failed_pass() {
    let (world, number) = armed(Kind::GitHub);
    let defines = |name, path| {
        world.person.pushes("main", &[("flux/images.yaml", automation(name, path, ""))]);
    };
    sets(&world, "autoMerge: patch");
    defines("idle", "flux");
    world.forge.fail("POST", "/graphql", 403);
    world.run().wrote(&["edit", "disarm"]).exits(1);
    world.forge.heal();
    // As if only the answer had been lost.
    world.forge.disarm(number);
    defines("images", "./apps");
    assert_eq!(state(&world.run().wrote(&["arm", "edit"]).exits(0)), "on");
    assert!(world.forge.is_armed(number));
}

#[test]
fn an_entry_that_names_no_automation_limits_it_for_all() {
    for (entry, is_merged) in [
        ("match: ns/imags, autoMerge: false", false),
        ("match: ns/imags, autoMerge: [digest, major]", false),
        ("match: ns/imags, autoMergeWithoutChecks: false", false),
        ("match: ns/imags, draft: true", false),
        ("match: ns/imags, autoMerge: [patch, minor], labels: [x]", true),
        ("match: 'ns:images', autoMerge: false", false),
    ] {
        let world = World::new(Kind::GitLab);
        let shared = "autoMerge: patch\nautoMergeWithoutChecks: true";
        sets(&world, &format!("{shared}\nautomations: [{{{entry}}}]"));
        world.registry.publish("web", "1.0.1");
        let warnings = world.run().outcome.exits(0).diagnostics().len();
        assert_eq!(warnings, usize::from(entry.contains("imags")), "{entry}");
        assert_eq!(world.forge.pulls()[0].state == State::Merged, is_merged, "{entry}");
    }
}
