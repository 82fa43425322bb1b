//! Continues from what each release stored. `tests/stored/README.md` describes the files.

use std::fs;
use std::path::PathBuf;

use reqwest::Method;
use serde_json::{Value, json};

use super::NOTHING;
use crate::support::forge::{Check, Kind, MergeStyle};
use crate::support::image::Image;
use crate::support::registry::Registry;
use crate::support::served::request;
use crate::support::world::World;

on_every_forge![all_that_0_1_0_stored_still_counts];

const BOTH: &[&str] = &["linux/amd64", "linux/arm64"];

fn stored(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/stored/0.1.0", file].iter().collect()
}

fn image(name: &str, tag: &str) -> Image {
    Image::described(&format!("{name}:{tag}"), BOTH, "2024-01-01T00:00:00Z", &[])
}

/// The registry as it was, with the same digests.
fn fill(registry: &Registry) {
    for name in ["platforms", "age", "verify", "soak", "declined", "reverted", "armed", "stopped"] {
        for tag in ["1.0.0", "1.0.1"] {
            registry.push(name, tag, &image(name, tag));
        }
    }
    let [payload, signature] =
        ["payload.json", "payload.sig"].map(|file| fs::read_to_string(stored(file)).unwrap());
    let tag = image("verify", "1.0.1").digest().replace(':', "-") + ".sig";
    registry.push("verify", &tag, &Image::signature(&payload, signature.trim()));
}

/// On the stand-ins as the person, who counts as a former author.
fn open(world: &World, kind: Kind, [head, title, body]: [&str; 3]) -> u64 {
    if kind != Kind::Gitea {
        return world.forge.open(head, "main", title, body);
    }
    let repository = world.forge.repo_url();
    let path = repository.splitn(4, '/').last().unwrap().trim_end_matches(".git");
    let url = format!("{}/repos/{path}/pulls", world.forge.api_url());
    let login = format!("token {}", world.forge.token());
    let headers = [("authorization", &*login), ("content-type", "application/json")];
    let pull = json!({"head": head, "base": "main", "title": title, "body": body});
    let answer = request(Method::POST, &url, &headers, &pull.to_string());
    world.forge.take_writes();
    serde_json::from_str::<Value>(&answer.body).unwrap()["number"].as_u64().unwrap()
}

fn restore(kind: Kind) -> World {
    let world = World::of(kind, &[]);
    fill(&world.registry);
    world.person.imports(&stored("repository.fast-export"));
    world.forge.require_checks();
    let pulls: Vec<Value> =
        serde_json::from_slice(&fs::read(stored("pulls.json")).unwrap()).unwrap();
    for pull in pulls {
        let [head, title, body] = ["head", "title", "body"].map(|key| pull[key].as_str().unwrap());
        if pull["state"] == "merged" {
            world.person.creates(head);
            world.person.pushes(head, &[("notes.txt", String::new())]);
        } else {
            assert_eq!(json!(world.person.tip(head)), pull["commit"]);
        }
        let number = open(&world, kind, [head, title, body]);
        match pull["state"].as_str() {
            Some("closed") => world.forge.close(number),
            Some("merged") => {
                world.forge.report(number, Check::Passed);
                world.forge.merge(number, MergeStyle::Merge, true);
            }
            _ if pull["armed"] == true => world.forge.arm(number),
            _ => {}
        }
    }
    world
}

fn all_that_0_1_0_stored_still_counts(kind: Kind) {
    let world = restore(kind);
    world.registry.set_push_time("age", "1.0.1", "2024-01-01T00:00:00Z");
    let pull =
        |name: &str| world.forge.pulls().into_iter().find(|one| one.head.contains(name)).unwrap();
    let run = || world.run_settings("formerAuthors: [person]", &[""]);
    // The commit of `armed` does not name the digests that its checks ran for, so it is made anew.
    let stored = || {
        let pulls = world.forge.pulls().into_iter().filter(|one| !one.head.contains("armed"));
        Vec::from_iter(pulls.map(|one| (one.state, world.person.tip(&one.head))))
    };
    let (before, [armed, stopped]) = (stored(), ["armed", "stopped"].map(|name| pull(name).number));
    assert!(world.forge.is_armed(armed));

    let outcome = run().outcome.exits(0).says("declined in pull request 3");
    // The stored commits are too old to be waiting for their checks.
    assert!(outcome.diagnostics().iter().all(|one| one == "no-merge"), "{}", outcome.text());
    assert_eq!(stored(), before);
    assert!(!world.forge.is_armed(armed));
    assert!(
        !["armed", "platforms", "verify"].iter().any(|name| pull(name).body.contains("checked"))
    );
    let memory: Value = serde_json::from_str(&world.person.reads_memory()).unwrap();
    for (name, kind, number) in [("declined", "declined", 3), ("reverted", "merged", 5)] {
        let holds = memory["branches"][pull(name).head][kind].as_object().unwrap();
        assert_eq!(Vec::from_iter(holds.values()), [&json!({"pull": number})]);
    }
    let gets = world.registry.manifest_gets();
    fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    run().remembered(0).wrote(NOTHING).exits(0);
    assert_eq!(world.registry.manifest_gets(), gets);

    for number in [armed, stopped] {
        world.forge.report(number, Check::Passed);
    }
    run().merged().exits(0).says("its auto-merge was turned off");
    assert!(world.forge.is_merged(armed) && !world.forge.is_merged(stopped));

    for name in ["stopped", "declined", "reverted"] {
        world.registry.push(name, "1.0.2", &image(name, "1.0.2"));
    }
    run().outcome.exits(0);
    world.forge.report(stopped, Check::Passed);
    for name in ["declined", "reverted"] {
        world.registry.set(name, &["1.0.0", "1.0.1"]);
    }
    let changes = run().outcome.exits(0).changes();
    assert!(world.forge.is_merged(stopped));
    assert!(!changes.iter().any(|one| one.contains("declined") || one.contains("reverted")));
}

#[test]
fn an_offer_that_0_1_0_made_on_a_build_time_waits_for_first_sight() {
    let world = restore(Kind::GitHub);
    let outcome = world.run_settings("formerAuthors: [person]", &[""]).outcome.exits(0);
    assert!(!outcome.says("by first sight").changes().iter().any(|one| one.starts_with("ns/age ")));
}

#[test]
fn an_armed_pull_request_is_disarmed_even_if_the_settings_cannot_be_read() {
    let world = restore(Kind::GitHub);
    super::sets(&world, "autoMerg: patch");
    world.run_settings("formerAuthors: [person]", &[""]).outcome.exits(1);
    assert!(!world.forge.is_armed(2));
}

/// The forge has no pull request, so the hold can come only from the stored memory.
#[test]
fn all_that_the_first_format_of_the_memory_stores_still_counts() {
    let world = World::new(Kind::GitHub);
    for (name, tag) in [("web", "1.0.0"), ("web", "1.1.0"), ("api", "1.0.0"), ("api", "1.1.0")] {
        world.registry.push(name, tag, &image(name, tag));
    }
    let lacking = Image::described("api:1.2.0", &BOTH[..1], "2024-01-01T00:00:00Z", &[]);
    world.registry.push("api", "1.2.0", &lacking);
    let file = stored("../memory-1/memory.json");
    world.person.writes_memory(&fs::read_to_string(file).unwrap());
    let dry = world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]);
    let outcome = dry.outcome.exits(0).hides("damaged-memory").says("1.2.0 lacks linux/arm64");
    let changes = outcome.says("declined in pull request 1").changes();
    assert_eq!(changes, ["ns/images apps/api.yaml 1.1.0"]);
    assert_eq!(world.registry.manifest_gets(), 0);
}
