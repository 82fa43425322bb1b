//! Seeded, random histories of a repository, played against the real `sync_repository`,
//! catalog and planner. The forge, git and the registry are models in memory.

mod bot;
mod fleet;
mod found;
mod git;
mod rules;
mod world;

use std::collections::BTreeMap;

use bot::{Fate, pass};
use fleet::Planner;
use rules::{Verdict, require};
use world::{Act, BREAKABLE, World};

const QUICK_SAMPLE: u64 = 200;
const STEPS: usize = 24;
const KINDS: usize = 21;
/// The first so many also happen during a pass. No forge can guard a body against a second editor.
const RACING_KINDS: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Step {
    Do(Act),
    Pass(Fate),
}

fn play(planner: &Planner, steps: &[Step]) -> Verdict {
    let mut world = World::new();
    for step in steps {
        match *step {
            Step::Do(act) => world.act(act),
            Step::Pass(fate) => world = checked_pass(planner, &world, fate)?,
        }
    }
    world.heal();
    checked_pass(planner, &world, Fate::Undisturbed).map(drop)
}

fn checked_pass(planner: &Planner, before: &World, fate: Fate) -> Result<World, &'static str> {
    let trace = pass(planner, before, fate);
    rules::invariants(before, &trace)?;
    if !matches!(fate, Fate::Races(..) | Fate::Overtaken(_)) {
        rules::nothing_offered_again(before, &trace.world)?;
        rules::no_bump_dropped(before, &trace.world)?;
    }
    let undisturbed = |world: &World| pass(planner, world, Fate::Undisturbed);
    match fate {
        Fate::Undisturbed => {
            let next = (trace.writes > 0).then(|| undisturbed(&trace.world));
            // A text that a pass had to put right lets the next one merge.
            let is_due = next.as_ref().is_some_and(|next| next.merges > 0);
            require(
                is_due || next.is_none_or(|next| next.writes == 0),
                "wrote on unchanged inputs",
            )?;
            if before.is_healthy() && !before.is_suspended() && !is_due {
                rules::settled(&trace.world)?;
            }
        }
        Fate::Dies(_) if before.is_healthy() && trace.writes > 0 => {
            let ends = [&trace.world, before].map(|world| {
                let end = undisturbed(world).world;
                let has_passed = end.branches.values().any(|tip| end.checks.contains_key(tip));
                let next = has_passed.then(|| undisturbed(&end)).filter(|next| next.merges > 0);
                rules::appearance(next.as_ref().map_or(&end, |next| &next.world))
            });
            require(ends[0] == ends[1], "the next pass did not finish the job")?;
        }
        _ => {}
    }
    Ok(trace.world)
}

/// SplitMix64, so that a seed means the same in every release.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// It starts with an open pull request, and draws on a few kinds of event only: with all of
    /// them in each history, the rare combinations would hardly ever come up.
    fn history(&mut self) -> Vec<Step> {
        let kinds: Vec<_> = (0..3 + self.below(10)).map(|_| self.below(KINDS)).collect();
        let mut steps = vec![Step::Do(Act::Publish(self.below(2), 1)), Step::Pass(self.fate())];
        while steps.len() < STEPS {
            let kind = self.pick(&kinds);
            steps.push(match self.below(10) {
                0..4 => Step::Pass(self.fate()),
                4 => Step::Do(self.act(0)),
                _ => Step::Do(self.act(kind)),
            });
        }
        steps
    }

    /// The same, with `split` and `autoMerge` set and changed on the way.
    fn history_with_settings(&mut self) -> Vec<Step> {
        let mut steps = self.history();
        for _ in 0..1 + self.below(4) {
            let settings =
                Act::Settings(self.pick(&["none", "major", "image"]), self.below(2) == 0);
            steps.insert(self.below(STEPS), Step::Do(settings));
            steps.insert(self.below(STEPS), Step::Do(Act::LookElsewhere));
        }
        steps
    }

    /// The same, with `autoMerge` set from the start and checks that run before many a pass.
    fn history_with_merges(&mut self) -> Vec<Step> {
        let mut steps = self.history();
        for _ in 0..2 + self.below(6) {
            let checks = Act::RunChecks(self.below(6) > 0);
            steps.insert(2 + self.below(STEPS - 2), Step::Do(checks));
        }
        steps.insert(0, Step::Do(Act::Settings(self.pick(&["none", "major", "image"]), true)));
        steps
    }

    /// Any of these, with the memory lost, refused or written by another pass at many a step.
    fn history_with_losses(&mut self) -> Vec<Step> {
        let kinds = [Self::history, Self::history_with_settings, Self::history_with_merges];
        let mut steps = Vec::new();
        for step in self.pick(&kinds)(self) {
            let kind = self.below(RACING_KINDS);
            match (step, self.below(8)) {
                (_, 0 | 1) => steps.extend([Step::Do(self.memory_loss()), step]),
                (Step::Pass(_), 2) => steps.push(Step::Pass(Fate::Overtaken(self.act(kind)))),
                (Step::Pass(_), 3) => {
                    steps.push(Step::Pass(Fate::Races(self.below(4), Act::LoseMemory)));
                }
                _ => steps.push(step),
            }
        }
        steps
    }

    /// Any of these, with edits that add a line. An Application cannot be suspended, its name is a
    /// part of its policies' names, and those have no files of their own.
    fn history_with_insertions(&mut self) -> Vec<Step> {
        let kinds = [Self::history, Self::history_with_settings, Self::history_with_merges];
        let mut steps = self.pick(&kinds)(self);
        steps.retain(|step| {
            !matches!(step, Step::Do(Act::Automation(..) | Act::ToggleBroken(2 | 3)))
        });
        [vec![Step::Do(Act::UseImageUpdater)], steps].concat()
    }

    fn memory_loss(&mut self) -> Act {
        use Act::*;
        self.pick(&[LoseMemory, LoseMemory, DamageMemory, RefuseMemory(true), RefuseMemory(false)])
    }

    fn fate(&mut self) -> Fate {
        match self.below(16) {
            0..8 => Fate::Undisturbed,
            8..13 => Fate::Dies(self.pick(&[1, 1, 1, 1, 2, 2, 3, 4, 5])),
            13..15 => {
                let kind = self.below(RACING_KINDS);
                Fate::Races(self.below(3), self.act(kind))
            }
            _ => Fate::CannotListFinished,
        }
    }

    fn act(&mut self, kind: usize) -> Act {
        use Act::*;
        let all: [Act; KINDS] = [
            Publish(self.below(2), self.pick(&[1, 2, 3])),
            Merge { squash: self.below(2) == 0, delete: self.below(2) == 0 },
            Close,
            DeleteBranch,
            Commit,
            RemoveNewestTag(self.below(2)),
            ToggleOutage(self.below(2)),
            ToggleBroken(self.below(BREAKABLE.len())),
            Automation(self.pick(&["one", "two"]), self.below(4) == 0),
            SetValue(self.below(fleet::SLOTS.len()), self.pick(&[0, 1, 2, 3])),
            EditNearby,
            Revert,
            Reopen,
            Amend,
            UpdateBranch,
            StartOver,
            self.pick(&[Retitle, AddText, RemoveLabel]),
            WipeBody,
            PushAgain(self.below(2)),
            self.pick(&[RunChecks(true), RunChecks(false), ToggleDraft]),
            self.memory_loss(),
        ];
        all[kind]
    }
}

/// Drops every step that the breach does not need.
fn shrunk(planner: &Planner, mut steps: Vec<Step>, breach: &'static str) -> Vec<Step> {
    for index in (0..steps.len()).rev().chain((0..steps.len()).rev()) {
        let fewer =
            [&steps[..index.min(steps.len())], steps.get(index + 1..).unwrap_or(&[])].concat();
        if play(planner, &fewer) == Err(breach) {
            steps = fewer;
        }
    }
    steps
}

#[test]
fn random_histories_keep_the_invariants_and_settle() {
    sample(Dice::history);
}

#[test]
fn random_histories_do_so_with_split_and_auto_merge_too() {
    sample(Dice::history_with_settings);
}

#[test]
fn random_histories_have_only_merges_that_qualify_when_they_are_made() {
    sample(Dice::history_with_merges);
}

#[test]
fn random_histories_lose_no_decline_with_the_memory() {
    sample(Dice::history_with_losses);
}

#[test]
fn random_histories_keep_the_invariants_where_a_key_must_be_inserted() {
    sample(Dice::history_with_insertions);
}

/// `IMAGEBUMP_TEST_SEQUENCES` sets how many histories are played. `IMAGEBUMP_TEST_SEED` picks one.
fn sample(history: fn(&mut Dice) -> Vec<Step>) {
    let number = |name| Some(std::env::var(name).ok()?.parse::<u64>().unwrap());
    let count = number("IMAGEBUMP_TEST_SEQUENCES").unwrap_or(QUICK_SAMPLE);
    let seeds = number("IMAGEBUMP_TEST_SEED").map_or(0..count, |seed| seed..seed + 1);
    let (planner, mut breaches) = (Planner::default(), BTreeMap::<_, Vec<_>>::new());
    for seed in seeds {
        let steps = history(&mut Dice(seed));
        if let Err(breach) = play(&planner, &steps) {
            let examples = breaches.entry(breach).or_default();
            if examples.len() < 8 {
                examples.push(format!("seed {seed}: {:?}", shrunk(&planner, steps, breach)));
            }
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}
