//! `autoMerge` and the forge: checks, reviews, the base's rules, and queues.

use super::{MERGED, NOTHING, green, merge_state as state, offering, sets, tick_start_over};
use crate::support::forge::{Check, Kind, Protection};
use crate::support::manifests::automation;
use crate::support::world::World;

on_every_forge![
    a_failed_check_stops_it_though_it_is_not_required,
    a_draft_or_a_request_for_changes_stops_it,
    an_administrator_bypasses_nothing,
    without_a_required_check_the_others_get_a_minute,
    without_checks_nothing_is_merged_unless_the_settings_say_so,
    a_branch_that_must_be_up_to_date_is_rebuilt,
    the_method_is_one_that_the_base_allows,
    a_label_that_cannot_be_added_stops_nothing,
];

const CHECK: Protection = Protection {
    check: true,
    up_to_date: false,
    approval: false,
    squash_only: false,
    linear: false,
    queue: false,
};

/// With a pull request for web 1.0.1.
fn under(kind: Kind, protection: Protection, settings: &str) -> (World, u64) {
    let world = World::new(kind);
    sets(&world, &format!("autoMerge: patch\n{settings}"));
    world.forge.protect(protection);
    world.registry.publish("web", "1.0.1");
    world.run().outcome.exits(0);
    let number = world.only_open_pull().number;
    (world, number)
}

fn a_failed_check_stops_it_though_it_is_not_required(kind: Kind) {
    let (world, number) = green(kind, "");
    world.forge.report_as("lint", number, Check::Pending);
    assert_eq!(state(&world.run().wrote(NOTHING).exits(0)), "on its checks are running");
    world.forge.report_as("lint", number, Check::Failed);
    assert_eq!(
        state(&world.run().wrote(NOTHING).exits(0)),
        "waiting a check has failed; the pull request shows which to repair or run again"
    );
    world.forge.report_as("lint", number, Check::Skipped);
    world.run().merged().exits(0);
}

fn a_draft_or_a_request_for_changes_stops_it(kind: Kind) {
    let (world, number) = green(kind, "");
    world.forge.make_draft(number);
    assert_eq!(
        state(&world.run().wrote(NOTHING).exits(0)),
        "waiting the pull request is a draft; mark it as ready"
    );
    world.forge.strip(number);
    world.forge.review(number, false);
    let outcome = world.run().wrote(NOTHING).exits(0);
    assert_eq!(
        state(&outcome),
        "waiting a reviewer has requested changes; have them approve, or dismiss the review"
    );
    world.forge.review(number, true);
    world.run().merged().exits(0);
}

fn an_administrator_bypasses_nothing(kind: Kind) {
    let (world, number) = under(kind, Protection { approval: true, up_to_date: true, ..CHECK }, "");
    world.forge.make_bot_administrator();
    world.forge.report_as("lint", number, Check::Passed);
    world.run().wrote(NOTHING).exits(0);
    world.forge.report(number, Check::Passed);
    assert!(state(&world.run().wrote(NOTHING).exits(0)).starts_with("waiting"));
    world.forge.review(number, true);
    moves_main(&world);
    assert_eq!(world.run().outcome.exits(0).each("action"), ["update"]);
    world.forge.report(number, Check::Passed);
    world.run().merged().exits(0);
}

/// Gitea counts the commits by which a branch is behind in the background.
fn moves_main(world: &World) {
    world.person.pushes("main", &[("notes.txt", "more".to_owned())]);
    world.forge.await_checked();
}

fn without_a_required_check_the_others_get_a_minute(kind: Kind) {
    let (world, number) = under(kind, Protection::default(), "");
    world.forge.report_as("lint", number, Check::Passed);
    assert_eq!(
        state(&world.run().wrote(NOTHING).exits(0)),
        "on its commit must be a minute old, in case more checks appear"
    );
    world.person.backdates(&world.only_open_pull().head, 1);
    world.forge.report_as("lint", number, Check::Skipped);
    world.run().merged().exits(0);
}

fn without_checks_nothing_is_merged_unless_the_settings_say_so(kind: Kind) {
    let (world, _) = under(kind, Protection::default(), "");
    world.person.backdates(&world.only_open_pull().head, 1);
    let outcome = world.run().wrote(NOTHING).exits(0);
    assert!(state(&outcome).contains("`autoMergeWithoutChecks` is not set"));
    assert_eq!(outcome.diagnostics(), ["no-merge"]);
    sets(&world, "autoMerge: patch\nautoMergeWithoutChecks: true");
    world.run().merged().exits(0);
}

fn a_branch_that_must_be_up_to_date_is_rebuilt(kind: Kind) {
    let (world, first) = under(kind, Protection { up_to_date: true, ..CHECK }, "split: image");
    world.registry.publish("api", "1.0.1");
    world.run().outcome.exits(0);
    world.forge.report(first, Check::Passed);
    world.run().outcome.exits(0);
    assert!(world.forge.is_merged(first));
    world.forge.await_checked();
    for _ in 0..2 {
        world.open_pulls().iter().for_each(|pull| world.forge.report(pull.number, Check::Passed));
        world.run().outcome.exits(0);
    }
    assert_eq!(world.tags_on("main"), ["1.0.1", "1.0.1"]);
    let merges = world.person.git(&["rev-list", "--merges", "origin/main"]);
    let last = merges.lines().next().unwrap();
    let [fork, base] =
        ["^2^", "^1"].map(|to| world.person.git(&["rev-parse", &format!("{last}{to}")]));
    assert_eq!(fork, base);
}

fn the_method_is_one_that_the_base_allows(kind: Kind) {
    for (protection, settings) in [
        (Protection { squash_only: true, ..CHECK }, ""),
        (Protection { linear: true, ..CHECK }, ""),
        (CHECK, "mergeMethod: squash"),
    ] {
        let (world, number) = under(kind, protection, settings);
        moves_main(&world);
        for _ in 0..2 {
            world.open_pulls().iter().for_each(|_| world.forge.report(number, Check::Passed));
            world.run().outcome.exits(0);
        }
        assert_eq!(world.tags_on("main")[0], "1.0.1");
        assert_eq!(world.person.git(&["rev-list", "--merges", "origin/main"]), "");
    }
    let squashes = Protection { squash_only: true, ..CHECK };
    let (world, number) = under(kind, squashes, "mergeMethod: merge");
    world.forge.report(number, Check::Passed);
    let outcome = world.run().wrote(NOTHING).exits(0).says("`mergeMethod`");
    assert!(state(&outcome).starts_with("refused"));
}

fn a_label_that_cannot_be_added_stops_nothing(kind: Kind) {
    let (world, number) = offering(kind, "");
    sets(&world, "autoMerge: patch\nlabels: [images]\nreviewers: [nobody]");
    let (method, route) = match kind {
        Kind::GitLab => ("GET", "/users"),
        _ => ("POST", "/requested_reviewers"),
    };
    world.forge.fail(method, route, 500);
    world.run().outcome.exits(1);
    world.forge.report(number, Check::Passed);
    world.run().merged().exits(0);
}

#[test]
fn checks_that_cannot_be_read_are_not_taken_for_none() {
    let (world, number) = green(Kind::GitHub, "");
    world.forge.hide_check_runs();
    world.forge.report(number, Check::Failed);
    world.run().wrote(NOTHING).exits(0);
    world.forge.report(number, Check::Passed);
    world.run().wrote(MERGED).exits(0);

    let (world, number) = under(Kind::GitHub, Protection::default(), "");
    world.forge.hide_check_runs();
    world.person.backdates(&world.only_open_pull().head, 1);
    world.run().wrote(NOTHING).exits(0).says("Checks and Commit statuses");
    sets(&world, "autoMerge: patch\nautoMergeWithoutChecks: true");
    world.forge.report(number, Check::Pending);
    world.run().outcome.exits(0).says("a check has not passed");
    world.forge.report(number, Check::Passed);
    world.run().wrote(MERGED).exits(0);
}

#[test]
fn a_failed_check_on_a_later_page_counts() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, number) = green(kind, "");
        world.forge.set_page_size(1);
        world.forge.report_as("lint", number, Check::Passed);
        world.forge.report_as("scan", number, Check::Failed);
        assert_eq!(
            state(&world.run().wrote(NOTHING).exits(0)),
            "waiting a check has failed; the pull request shows which to repair or run again"
        );
    }
}

#[test]
fn a_refusal_is_a_warning_with_the_forges_words() {
    let (world, _) = green(Kind::GitLab, "");
    world.forge.fail("PUT", "/1/merge", 403);
    let outcome = world.run().wrote(&["merge"]).exits(0).says("403");
    assert_eq!(
        (outcome.diagnostics(), &state(&outcome)[..7]),
        (vec!["no-merge".into()], "refused")
    );
}

fn queued(kind: Kind) -> (World, u64) {
    let (world, number) = under(kind, Protection { queue: true, ..CHECK }, "");
    world.forge.report(number, Check::Passed);
    let outcome = world.run().wrote(&["edit", "enqueue", "edit"]).exits(0);
    assert_eq!(outcome.each("action"), ["merge"]);
    assert!(world.forge.is_queued(number) && !world.forge.is_merged(number));
    (world, number)
}

#[test]
fn a_queued_branch_stays_as_it_is() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, _) = queued(kind);
        world.registry.publish("web", "1.0.2");
        assert_eq!(state(&world.run().wrote(NOTHING).exits(0)), "on it is in the merge queue");
    }
}

#[test]
fn what_stops_qualifying_leaves_the_queue() {
    fn defines(world: &World, text: String) {
        world.person.pushes("main", &[("flux/images.yaml", text)]);
    }
    let changes: [fn(&World); 7] = [
        |world| sets(world, "autoMerge: false"),
        |world| sets(world, "autoMerg: patch"),
        |world| defines(world, automation("images", "./apps", "suspend: true")),
        |world| defines(world, automation("other", "./flux", "")),
        |world| world.registry.set("web", &["1.0.0"]),
        |world| world.registry.fail("/web/tags", 403),
        |world| world.forge.report_as("lint", 1, Check::Failed),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        for kind in [Kind::GitHub, Kind::GitLab] {
            let (world, number) = queued(kind);
            change(&world);
            let outcome = world.run().outcome;
            assert!(!world.forge.is_queued(number), "{kind:?} {index}: {}", outcome.text());
            assert!(!outcome.text().contains("GH006"), "{}", outcome.text());
        }
    }
}

#[test]
fn what_someone_took_out_of_the_queue_stays_out() {
    let (world, number) = queued(Kind::GitHub);
    world.forge.set_queued(number, false);
    assert!(state(&world.run().outcome.exits(0)).starts_with("off it was taken out"));
    world.run().wrote(NOTHING).exits(0);
    tick_start_over(&world, number);
    world.run().wrote(&["edit"]).exits(0);
    world.run().wrote(&["edit", "enqueue", "edit"]).exits(0);
}

#[test]
fn a_branch_that_a_person_has_queued_is_waited_for() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.set_queued(pull.number, true);
    world.registry.publish("web", "1.2.0");
    let outcome = world.run().wrote(&["push"]).exits(0).says("is in the merge queue");
    assert_eq!(outcome.each("action"), ["hold"]);
}

#[test]
fn a_workflows_own_token_never_enqueues() {
    let world = World::new(Kind::GitHub);
    world.forge.use_workflow_token();
    sets(&world, "autoMerge: patch");
    world.forge.protect(Protection { queue: true, ..CHECK });
    world.registry.publish("web", "1.0.1");
    world.run().outcome.exits(0);
    world.forge.report(1, Check::Passed);
    let outcome = world.run().wrote(NOTHING).exits(0).says("starts no checks");
    assert_eq!(outcome.diagnostics(), ["no-merge"]);
}
