//! Passes that die, and passes that race.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use super::{NOTHING, edit_method_and_route};
use crate::support::forge::{Kind, MergeStyle, Reply, State};
use crate::support::world::World;

on_every_forge![
    a_pass_that_died_after_any_write_is_finished_by_the_next,
    a_commit_pushed_during_a_pass_is_not_lost,
    two_passes_at_once_open_one_pull_request,
    a_pull_request_closed_during_an_edit_declines_only_what_it_showed,
    a_pull_request_merged_during_an_edit_keeps_the_text_that_was_merged,
];

fn a_pass_that_died_after_any_write_is_finished_by_the_next(kind: Kind) {
    let world = World::new(kind);
    let (edit, pulls) = edit_method_and_route(kind);
    let dies_at = |method, path, writes: &[&str]| {
        world.forge.fail(method, path, 500);
        world.run().wrote(writes).exits(1);
        world.forge.heal();
        std::fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    };
    world.registry.publish("web", "1.1.0");
    dies_at("GET", pulls, NOTHING);
    dies_at("POST", pulls, &["push", "open"]);
    world.registry.set("web", &["1.0.0"]);
    assert_eq!(world.run().wrote(&["delete"]).exits(0).each("action"), ["delete"]);

    world.registry.publish("web", "1.1.0");
    dies_at("POST", pulls, &["push", "open"]);
    world.run().wrote(&["open"]).exits(0);

    world.registry.publish("web", "1.2.0");
    dies_at(edit, pulls, &["push", "edit"]);
    world.run().wrote(&["edit"]).exits(0);
    assert!(world.only_open_pull().body.contains("`1.2.0`"));

    world.registry.set("web", &["1.0.0"]);
    dies_at("GET", "git-receive-pack", &["edit"]);
    world.run().wrote(&["delete"]).exits(0);
}

fn a_commit_pushed_during_a_pass_is_not_lost(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.publish("web", "1.2.0");
    let (person, branch) = (world.person.clone(), pull.head.clone());
    world.forge.before_next("POST", "git-receive-pack", move || {
        person.pushes(&branch, &[("mine.txt", "it is".to_owned())])
    });
    assert_eq!(world.run().wrote(&["push", "edit"]).exits(0).each("action"), ["hold"]);
    assert_eq!(world.person.sees(&pull.head, "mine.txt"), "is");
}

fn two_passes_at_once_open_one_pull_request(kind: Kind) {
    let world = World::new(kind);
    world.registry.publish("web", "1.1.0");
    let rival = world.clone();
    let (_, pulls) = edit_method_and_route(kind);
    world.forge.before_next("POST", pulls, move || {
        assert_eq!(rival.run().outcome.exits(0).each("action"), ["open"])
    });
    let report = world.run().outcome.exits(0).report();
    assert_eq!(report["automations"][0]["pullRequest"]["number"], world.only_open_pull().number);
}

/// Gitea's API reopens a pull request even if its branch has another, which gives what a race does.
#[test]
#[ignore = "needs the servers of tests/run"]
fn a_duplicate_that_real_gitea_lets_through_is_closed_and_declines_nothing() {
    let world = World::new(Kind::Gitea);
    world.registry.publish("web", "1.1.0");
    let forge = world.forge.clone();
    world.forge.meddle(("POST", "pulls"), 1, move |attempt| {
        let first = (attempt.serve)();
        forge.close(1);
        (attempt.serve)();
        forge.reopen(1);
        first
    });
    world.run().wrote(&["push", "open", "edit"]).exits(0);
    assert_eq!(world.only_open_pull().number, 2);
    world.run().wrote(NOTHING).exits(0).hides("was declined");
    world.person.deletes_memory();
    world.run().wrote(NOTHING).exits(0).hides("was declined");
    world.forge.close(2);
    world.run().wrote(NOTHING).exits(0).says("was declined in pull request 2");
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn an_edit_that_real_gitea_refuses_for_another_at_the_same_moment_is_a_lost_race() {
    let (world, _) = World::with_open_pull(Kind::Gitea);
    world.registry.publish("web", "1.2.0");
    let refusal = serde_json::json!({"message": "the issue is already changed"});
    world.forge.meddle(("PATCH", "pulls"), 1, move |_| Reply::json(400, &refusal));
    world.run().wrote(&["push", "edit", "edit"]).exits(0);
    assert!(world.only_open_pull().body.contains("`1.2.0`"));
}

fn a_pull_request_closed_during_an_edit_declines_only_what_it_showed(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.publish("api", "1.3.0");
    let (edit, _) = edit_method_and_route(kind);
    let forge = world.forge.clone();
    world.forge.before_next(edit, "", move || forge.close(pull.number));
    world.run().wrote(&["push", "edit", "edit", "push", "open"]).exits(0);
    assert_eq!(world.tags_on(&pull.head), ["1.0.0", "1.3.0"]);
}

fn a_pull_request_merged_during_an_edit_keeps_the_text_that_was_merged(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.set("web", &["1.0.0"]);
    let (forge, (edit, _)) = (world.forge.clone(), edit_method_and_route(kind));
    world.forge.before_next(edit, "", move || forge.merge(pull.number, MergeStyle::Squash, true));
    let _ = world.run();
    let merged = world.forge.pulls().remove(0);
    assert_eq!((merged.state, merged.body), (State::Merged, pull.body));
}

/// Sends the signal once the forge has made the pass's `n`th write, and before it answers.
fn kill_at(world: &World, n: usize, (name, number): (&'static str, i32)) {
    let (sender, receiver) = mpsc::channel::<u32>();
    world.forge.after_write(n, move || {
        let command = format!("kill -{name} {}", receiver.recv().unwrap());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
        // A signal takes a while to act, so the answer waits for the bot's end.
        receiver.recv().unwrap_err();
    });
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    let args = ["run", "--repo", &url, "--forge", world.forge.flag(), "--mirror", &mirror];
    let mut child = world.bot.command(&args).stdout(Stdio::null()).spawn().unwrap();
    sender.send(child.id()).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(number));
    drop(sender);
    assert_eq!(world.forge.take_writes().len(), n);
}

/// Each write meets both signals, and both a kept and an empty cache.
#[test]
fn a_pass_killed_at_any_write_is_finished_by_the_next() {
    let world = World::new(Kind::GitLab);
    world.person.pushes("main", &[(".imagebump.yaml", "labels: [images]".to_owned())]);
    for round in 0..8 {
        let (signal, position) = ([("KILL", 9), ("TERM", 15)][round / 4], round % 4);
        let survives = |tag: &str, n: usize, rest: &[&str]| {
            world.registry.set("web", &[tag]);
            kill_at(&world, n, signal);
            if position / 2 != round / 4 {
                let cache = world.bot.path(".cache");
                std::fs::rename(&cache, cache.with_extension(format!("{round}-{tag}"))).unwrap();
            }
            world.run().wrote(rest).exits(0);
        };
        // The label is the first edit, and the note of it in the record the second.
        let rest: [&[&str]; 4] =
            [&["open", "edit", "edit"], &["edit", "edit"], &["edit", "edit"], &[]];
        survives("1.1.0", position + 1, rest[position]);
        let n = position % 2 + 1;
        survives("1.2.0", n, &["push", "edit"][n..]);
        let pull = world.only_open_pull();
        assert!(pull.body.contains("`1.2.0`") && world.tags_on(&pull.head)[0] == "1.2.0");
        assert!(world.forge.attachments(pull.number).labels.contains("images"));
        survives("1.0.0", n, &["edit", "delete"][n..]);
        assert!(world.open_pulls().is_empty() && world.person.tip(&pull.head).is_none());
    }
}
