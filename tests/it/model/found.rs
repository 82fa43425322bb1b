//! Histories that once broke a rule.

use super::Step::{Do, Pass};
use super::bot::Fate::{Dies, Races, Undisturbed};
use super::fleet::Planner;
use super::world::Act::*;
use super::{Step, play};

const PASS: Step = Pass(Undisturbed);

/// `steps` follow the opening of a pull request for web 1.1.0.
#[track_caller]
fn holds(steps: &[Step]) {
    let steps = [&[Do(Publish(0, 1)), PASS], steps].concat();
    assert_eq!(play(&Planner::default(), &steps), Ok(()));
}

#[test]
fn a_paused_request_with_a_lost_record_that_a_person_closes_frees_its_branch() {
    holds(&[Do(WipeBody), Do(Commit), PASS, Do(Close)]);
}

#[test]
fn starting_over_with_nothing_left_survives_a_death_before_the_branch_is_deleted() {
    holds(&[Do(Commit), Do(StartOver), Do(RemoveNewestTag(0)), Pass(Dies(1))]);
}

#[test]
fn a_failure_drops_no_bump_that_follows_a_partial_revert() {
    let merge = Do(Merge { squash: true, delete: true });
    for failure in [ToggleOutage(0), ToggleBroken(1), ToggleBroken(2)] {
        holds(&[merge, Do(SetValue(0, 0)), PASS, Do(failure), Do(Publish(1, 1)), PASS]);
    }
}

#[test]
fn a_version_that_is_declined_during_a_failure_stays_declined() {
    holds(&[Do(ToggleOutage(0)), Do(SetValue(2, 3)), PASS, Do(Close)]);
    holds(&[
        Do(Publish(0, 2)),
        Pass(Dies(1)),
        Do(ToggleBroken(2)),
        Do(Publish(1, 1)),
        PASS,
        Do(Close),
    ]);
}

#[test]
fn a_bump_kept_in_a_broken_file_spreads_to_no_other() {
    holds(&[Do(ToggleBroken(1)), Do(RemoveNewestTag(0)), PASS, Do(ToggleOutage(0)), PASS]);
}

#[test]
fn a_hold_does_not_keep_the_branch_of_a_request_that_the_bot_closed() {
    holds(&[Do(Close), Do(Publish(1, 1)), PASS, Do(RemoveNewestTag(1)), Pass(Dies(1))]);
}

#[test]
fn a_box_left_ticked_on_a_closed_request_frees_nothing_that_is_declined_later() {
    let [on, off] = ["image", "none"].map(|split| Do(Settings(split, false)));
    holds(&[Do(Commit), on, Do(StartOver), PASS, Do(Close), off]);
}

#[test]
fn a_box_that_is_ticked_after_the_bot_closed_gives_up_a_commit_that_raced_it() {
    holds(&[Do(Settings("image", true)), Pass(Races(0, Commit)), Do(LookElsewhere), Do(StartOver)]);
}

#[test]
fn a_bump_that_is_kept_through_a_failure_obeys_a_decline_on_another_branch() {
    holds(&[
        Do(Settings("image", true)),
        Pass(Dies(5)),
        Do(DeleteBranch),
        Do(ToggleOutage(0)),
        PASS,
    ]);
}

#[test]
fn checks_vouch_for_no_other_digest_when_the_record_is_lost() {
    let green = [Do(Settings("none", true)), PASS, Do(RunChecks(true))];
    holds(&[&green[..], &[Do(PushAgain(0)), Do(WipeBody), PASS, PASS]].concat());
}

#[test]
fn a_reverted_version_stays_held_while_a_newer_one_comes_and_goes() {
    let merged = [Do(Settings("none", true)), PASS, Do(RunChecks(true)), PASS];
    let newer = [Do(Publish(0, 2)), PASS, Do(RemoveNewestTag(0)), PASS];
    holds(&[&merged[..], &[Do(Revert), PASS], &newer, &[Do(RunChecks(true))]].concat());
}

#[test]
fn a_hold_that_the_base_has_passed_ends_though_only_another_branch_knows_its_tag() {
    let merged = [Do(Settings("major", true)), Do(Publish(0, 1)), PASS, Do(RunChecks(true)), PASS];
    let passed = [Do(SetValue(2, 2)), Pass(Dies(2)), Do(SetValue(0, 3))];
    assert_eq!(play(&Planner::default(), &[&merged[..], &passed].concat()), Ok(()));
}

#[test]
fn a_decline_from_a_gone_automation_does_not_reach_an_edited_branch_a_pass_late() {
    let edited = [Do(Settings("image", true)), Do(Publish(0, 1)), PASS, Do(Commit), Do(WipeBody)];
    let declined = [Do(Automation("two", false)), PASS, Do(Close)];
    let back = [Do(SetValue(1, 3)), Do(Automation("one", false))];
    assert_eq!(play(&Planner::default(), &[&edited[..], &declined, &back].concat()), Ok(()));
}

#[test]
fn a_conflict_that_arises_as_the_bot_asks_for_the_merge_is_refused_and_mended() {
    let offered = [Do(Settings("image", true)), Do(Publish(1, 2)), Do(Publish(0, 2)), PASS];
    let raced = [Do(RunChecks(true)), Pass(Races(0, Merge { squash: true, delete: false }))];
    assert_eq!(play(&Planner::default(), &[&offered[..], &raced].concat()), Ok(()));
}

#[test]
fn a_failed_lookup_is_listed_by_the_pass_that_removes_the_only_other_branch() {
    let apart = [Do(Settings("major", false)), Do(ToggleOutage(1)), Do(SetValue(0, 2)), PASS];
    let together = [Do(Publish(0, 3)), PASS];
    assert_eq!(play(&Planner::default(), &[&apart[..], &together].concat()), Ok(()));
}
