//! `autoMerge`: what a pull request must offer, and what must still be true when it is merged.

use super::{MERGED, NOTHING, green, merge_state as state, offering, sets, tick_start_over};
use crate::support::forge::{Check, Kind};
use crate::support::image::{Image, ago};
use crate::support::manifests::{app, automation, closed_window, marked, policy_for};
use crate::support::registry::digest;
use crate::support::world::{World, fleet};

on_every_forge![
    it_merges_what_passed_before_the_bot_looked,
    it_merges_only_while_every_bump_qualifies,
    what_qualifies_is_merged_first_and_a_newer_tag_gets_the_next_one,
    several_merge_in_one_pass,
    a_persons_push_is_never_merged,
    nothing_merges_while_suspended_outside_the_window_or_with_a_typo,
    a_deleted_tag_is_not_merged,
    a_tag_that_was_pushed_again_needs_new_checks,
    a_base_that_moves_at_the_last_moment_is_planned_again,
    it_ends_when_a_person_changes_the_base,
    the_implicit_automation_merges_only_where_an_entry_asks,
    a_tag_that_its_policy_does_not_accept_waits_for_a_person,
    the_window_of_any_automation_that_covers_a_value_stops_its_merge,
    what_takes_the_place_of_a_draft_is_a_draft,
];

fn the_window_of_any_automation_that_covers_a_value_stops_its_merge(kind: Kind) {
    let (world, number) = green(kind, "");
    world.person.pushes("main", &[("flux/prod.yaml", automation("prod", "./apps", ""))]);
    let window = format!("automations: [{{match: ns/prod, window: {}}}]", closed_window());
    sets(&world, &format!("autoMerge: patch\n{window}"));
    world.run().outcome.exits(0).says("off").says("the `window` is closed");
    assert!(!world.forge.is_merged(number));
}

fn what_takes_the_place_of_a_draft_is_a_draft(kind: Kind) {
    let (world, number) = offering(kind, "");
    world.forge.make_draft(number);
    let stays_open = || {
        world.run().outcome.exits(0);
        world.forge.report(world.only_open_pull().number, Check::Passed);
        assert_eq!(
            state(&world.run().outcome.exits(0)),
            "waiting the pull request is a draft; mark it as ready"
        );
    };
    world.registry.set("web", &["1.0.0"]);
    world.run().wrote(&["edit", "delete"]).exits(0);
    world.registry.publish("web", "1.0.1");
    stays_open();
    sets(&world, "autoMerge: patch\nsplit: image");
    stays_open();
    world.person.pushes("main", &[("flux/images.yaml", automation("images", ".", ""))]);
    stays_open();
}

#[test]
fn a_digest_that_changed_before_auto_merge_was_set_needs_new_checks() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.require_checks();
    world.forge.report(pull.number, Check::Passed);
    world.registry.push("web", "1.1.0", &Image::described("again", &[], &ago(1), &[]));
    world.run().wrote(&["push", "edit"]).exits(0);
    sets(&world, "autoMerge: minor");
    world.run().outcome.exits(0);
    assert!(!world.forge.is_merged(pull.number));
}

#[test]
fn checks_that_never_end_are_a_warning() {
    let (world, _) = offering(Kind::GitHub, "");
    world.person.backdates(&world.only_open_pull().head, 25);
    assert_eq!(world.run().wrote(NOTHING).exits(0).says("after a day").diagnostics(), ["no-merge"]);
}

fn it_merges_what_passed_before_the_bot_looked(kind: Kind) {
    let (world, number) = offering(kind, "");
    assert_eq!(state(&world.run().wrote(NOTHING).exits(0)).get(..13), Some("on its checks"));
    world.forge.report(number, Check::Pending);
    assert_eq!(state(&world.run().wrote(NOTHING).exits(0)), "on its checks are running");
    world.forge.report(number, Check::Passed);
    let dry = world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]);
    assert_eq!(dry.wrote(NOTHING).exits(0).each("action"), ["merge"]);

    let outcome = world.run().merged().exits(0);
    assert_eq!((outcome.each("action"), state(&outcome)), (vec!["merge".into()], "merged".into()));
    assert_eq!(outcome.changes(), ["ns/images apps/web.yaml 1.0.1"]);
    assert!(world.forge.is_merged(number));
    assert_eq!(world.tags_on("main"), ["1.0.1", "1.0.0"]);
    assert_eq!(world.person.tip(&world.forge.pulls()[0].head), None);
    world.run().wrote(NOTHING).exits(0);
}

fn it_merges_only_while_every_bump_qualifies(kind: Kind) {
    let (world, number) = offering(kind, "");
    world.registry.publish("api", "1.1.0");
    let outcome = world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(
        state(&outcome),
        "off `autoMerge` does not list `minor`, the kind of the update of `ns/api`; merge it by hand"
    );
    assert!(world.only_open_pull().body.contains("**No auto-merge:**"));
    world.forge.report(number, Check::Passed);
    world.run().wrote(NOTHING).exits(0);

    world.registry.set("api", &["1.0.0", "1.0.2"]);
    world.run().wrote(&["push", "edit"]).exits(0);
    world.forge.report(number, Check::Passed);
    world.run().merged().exits(0);
    assert_eq!(world.tags_on("main"), ["1.0.1", "1.0.2"]);
}

fn what_qualifies_is_merged_first_and_a_newer_tag_gets_the_next_one(kind: Kind) {
    let (world, number) = green(kind, "");
    world.registry.publish("web", "1.0.2");
    world.registry.publish("api", "1.1.0");
    assert_eq!(world.run().outcome.exits(0).each("action"), ["merge", "open"]);
    assert!(world.forge.is_merged(number));
    assert_eq!(world.tags_on("main"), ["1.0.1", "1.0.0"]);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.0.2", "1.1.0"]);
}

fn several_merge_in_one_pass(kind: Kind) {
    let (world, _) = offering(kind, "split: image");
    world.registry.publish("api", "1.0.1");
    world.run().outcome.exits(0);
    world.open_pulls().iter().for_each(|pull| world.forge.report(pull.number, Check::Passed));
    assert_eq!(world.run().outcome.exits(0).each("action")[..2], ["merge", "merge"]);
    assert_eq!(world.tags_on("main"), ["1.0.1", "1.0.1"]);
}

fn a_persons_push_is_never_merged(kind: Kind) {
    let (world, number) = offering(kind, "");
    world.person.pushes(&world.only_open_pull().head, &[("notes.txt", "mine".to_owned())]);
    world.forge.report(number, Check::Passed);
    assert_eq!(world.run().wrote(&["edit"]).exits(0).each("action"), ["hold"]);
    world.run().wrote(NOTHING).exits(0);
}

fn nothing_merges_while_suspended_outside_the_window_or_with_a_typo(kind: Kind) {
    let (world, _) = green(kind, "");
    let defines = |more| {
        world.person.pushes("main", &[("flux/images.yaml", automation("images", "./apps", more))]);
    };
    defines("suspend: true");
    world.run().wrote(NOTHING).exits(0).says("it is suspended");
    defines("");
    sets(&world, &format!("autoMerge: patch\nwindow: {}", closed_window()));
    world.run().wrote(NOTHING).exits(0).says("`window`");
    sets(&world, "autoMerge: patch\nminimumAeg: 3d");
    world.run().wrote(NOTHING).exits(1).says("minimumAeg");
    sets(&world, "autoMerge: patch");
    world.registry.fail("/web/tags", 403);
    world.run().wrote(&["edit"]).exits(1);
    world.registry.heal();
    world.run().merged().exits(0);
}

fn a_deleted_tag_is_not_merged(kind: Kind) {
    let (world, _) = green(kind, "");
    world.registry.set("web", &["1.0.0"]);
    assert_eq!(world.run().wrote(&["edit", "delete"]).exits(0).each("action"), ["close"]);
}

fn a_tag_that_was_pushed_again_needs_new_checks(kind: Kind) {
    let (world, number) = green(kind, "");
    world.registry.publish_at("web", "1.0.1", &ago(0));
    world.run().wrote(&["push", "edit"]).exits(0);
    world.run().wrote(NOTHING).exits(0);
    world.forge.report(number, Check::Passed);
    world.run().merged().exits(0);
}

fn a_base_that_moves_at_the_last_moment_is_planned_again(kind: Kind) {
    let (world, number) = green(kind, "");
    let other = world.clone();
    world.forge.before_next("GET", "/status", move || sets(&other, "autoMerge: false"));
    world.run().wrote(&["edit"]).exits(0);
    assert!(!world.forge.is_merged(number));
}

fn it_ends_when_a_person_changes_the_base(kind: Kind) {
    let (world, number) = green(kind, "");
    world.person.creates("prod");
    world.forge.retarget(number, "prod");
    world.run().wrote(NOTHING).exits(0).says("base to `prod`");
}

fn the_implicit_automation_merges_only_where_an_entry_asks(kind: Kind) {
    let (world, _) = offering(kind, "");
    let files = [("flux/images.yaml", String::new()), ("prod/web.yaml", app("web", "1.0.0"))];
    world.person.pushes("main", &files);
    assert_eq!(
        world.run().outcome.exits(0).says("`match: default`").diagnostics(),
        ["no-merge .imagebump.yaml:1"]
    );
    let pull = world.only_open_pull();
    assert!(pull.body.contains("has no ImageUpdateAutomation"), "{}", pull.body);
    world.forge.report(pull.number, Check::Passed);
    world.run().wrote(NOTHING).exits(0);

    sets(&world, "automations: [{match: default, autoMerge: patch}]");
    assert!(world.run().merged().exits(0).diagnostics().is_empty());
}

fn a_tag_that_its_policy_does_not_accept_waits_for_a_person(kind: Kind) {
    let (world, number) = offering(kind, "");
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.1-hotfix"))]);
    sets(&world, "autoMerge: [digest, build, patch, minor, major]");
    world.run().outcome.exits(0);
    world.forge.report(number, Check::Passed);
    let outcome = world.run().wrote(NOTHING).exits(0);
    assert_eq!(state(&outcome), "off `ns/web` does not accept the current tag, 1.0.1-hotfix");
    assert!(world.only_open_pull().body.contains("**Check before merging:**"));
}

#[test]
fn a_receipt_in_the_text_spares_no_check_before_a_merge() {
    let (world, _) = green(Kind::GitHub, "");
    world.registry.fail("/manifests/1.0.1", 403);
    assert_eq!(
        state(&world.run().wrote(NOTHING).exits(0)),
        "waiting a lookup or a file has failed"
    );
    world.registry.heal();
    world.run().wrote(MERGED).exits(0);
}

#[test]
fn starting_over_comes_before_a_merge() {
    let (world, number) = green(Kind::GitHub, "");
    tick_start_over(&world, number);
    world.run().wrote(&["edit"]).exits(0);
    world.run().wrote(MERGED).exits(0);
}

#[test]
fn a_version_that_was_rolled_back_in_one_place_waits_for_a_person() {
    let (world, _) = green(Kind::GitHub, "");
    world.run().wrote(MERGED).exits(0);
    let split =
        [("apps/staging.yaml", app("web", "1.0.1")), ("apps/web.yaml", app("web", "1.0.0"))];
    world.person.pushes("main", &split);
    assert!(
        state(&world.run().outcome.exits(0))
            .starts_with("off this version of `ns/web` was merged before")
    );
    world.forge.report(world.only_open_pull().number, Check::Passed);
    world.run().wrote(NOTHING).exits(0);

    world.registry.publish("web", "1.0.2");
    assert_eq!(state(&world.run().outcome.exits(0)), "on");
}

#[test]
fn a_digest_without_its_tag_qualifies_only_if_the_policy_has_one_tag() {
    let major = "off `autoMerge` does not list `major`, the kind of the update of `ns/web`; merge it by hand";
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
        world.person.backdates(&world.only_open_pull().head, 1);
        world.run().outcome.exits(0);
        assert_eq!(world.forge.is_merged(1), is_merged, "{entry}");
    }
}
