//! The memory's ref: what it ends, what it costs, and what happens when it is lost or wrong.
//! Every pass here starts with an empty cache, unless it says otherwise.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{NOTHING, green, sets, tick_start_over};
use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{App, Check, Git, Kind, MergeStyle};
use crate::support::image::Image;
use crate::support::manifests::{ONE_X, app, automation, marked, policy_for};
use crate::support::world::{MEMORY, Pass, Person, World, fleet, fleet_registry};

on_every_forge![
    it_is_written_once_for_each_new_fact_and_never_by_a_dry_run,
    a_hold_outlives_the_path_and_is_read_again_when_the_memory_is_lost,
    a_held_version_costs_three_calls_and_start_over_is_seen,
];

const BOTH: &[&str] = &["linux/amd64", "linux/arm64"];
const OLD: &str = "2024-01-01T00:00:00Z";
const DECLINED: &str = "declined in pull request 1";

fn cold(world: &World) -> Pass {
    fs::remove_dir_all(world.bot.path(".cache")).ok();
    world.run()
}

/// A pass that must write nothing, and its API calls.
fn idle_calls(world: &World) -> usize {
    world.forge.take_request_counts();
    cold(world).remembered(0).wrote(NOTHING).exits(0);
    world.forge.take_request_counts().0
}

fn build(world: &World, image: &str, tag: &str, platforms: &[&str]) {
    let labels = [("org.opencontainers.image.description", "only for the publisher")];
    world.registry.push(
        image,
        tag,
        &Image::described(&format!("{image}{tag}"), platforms, OLD, &labels),
    );
}

fn others(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|n| format!("work-{n}"))
}

fn declined(kind: Kind) -> World {
    let (world, pull) = World::with_open_pull(kind);
    world.forge.close(pull.number);
    cold(&world).remembered(1).wrote(NOTHING).exits(0).says(DECLINED);
    world
}

/// So many policies of the image `web`, each with one value at 1.0.0.
fn many_policies(kind: Kind, count: usize) -> World {
    let names = || (0..count).map(|n| format!("p{n}"));
    let policies = names().map(|name| policy_for(&name, "registry.test/web", ONE_X));
    let values = names().map(|name| marked(&name, "1.0.0", &format!("{name}:tag")));
    let files = [
        ("flux/policies.yaml", policies.collect()),
        ("flux/images.yaml", automation("images", "./apps", "")),
        ("apps/all.yaml", values.collect()),
    ];
    World::of(kind, &files)
}

fn it_is_written_once_for_each_new_fact_and_never_by_a_dry_run(kind: Kind) {
    let world = World::new(kind);
    cold(&world).remembered(0).wrote(NOTHING).exits(0);
    world.registry.publish("web", "1.1.0");
    let dry = world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]);
    dry.remembered(0).wrote(NOTHING).exits(0);
    cold(&world).remembered(1).wrote(&["push", "open"]).exits(0);
    cold(&world).remembered(0).wrote(NOTHING).exits(0);
    assert!(!world.only_open_pull().body.contains("checked"));

    world.forge.merge(1, MergeStyle::Squash, false);
    cold(&world).remembered(1).wrote(NOTHING).exits(0);
    assert!(idle_calls(&world) <= 3);
    assert!(world.person.reads_memory().contains(r#""outcome":"merged""#));
    assert_eq!(world.person.git(&["rev-list", "--count", "FETCH_HEAD"]), "1");
}

#[test]
fn its_commit_is_made_like_the_others() {
    let commit = "git: {commit: {author: {name: Robot, email: robot@example.com}, \
                  messageTemplate: 'chore(deps): bump {{ .AutomationObject }}'}}";
    let world = World::new(Kind::GitLab);
    world.person.pushes("main", &[("flux/images.yaml", automation("images", "./apps", commit))]);
    world.registry.publish("web", "1.1.0");
    cold(&world).remembered(1).wrote(&["push", "open"]).exits(0);
    world.person.reads_memory();
    assert_eq!(
        world.person.git(&["log", "--format=%an <%ae> %s", "FETCH_HEAD"]),
        "Robot <robot@example.com> chore(deps): Update imagebump's memory"
    );
}

#[test]
fn a_receipt_in_the_text_skips_no_gate() {
    let world = World::new(Kind::GitHub);
    ["1.0.0", "1.1.0"].iter().for_each(|tag| build(&world, "web", tag, BOTH));
    world.registry.publish("api", "1.1.0");
    // The forged receipts are the bot's own, with the digest of an image that lacks arm64.
    let gated = Image::described("forged", &BOTH[..1], OLD, &[]);
    cold(&world).wrote(&["push", "open"]).exits(0);
    let memory: Value = serde_json::from_str(&world.person.reads_memory()).unwrap();
    let pull = world.only_open_pull();
    let digest = world.registry.push("web", "1.1.0", &gated);
    let sum = hex::encode(Sha256::digest(format!("{digest}\0")));
    let receipts = memory["receipts"][&pull.head].as_array().unwrap().iter();
    let forged: Vec<_> =
        receipts.map(|one| format!("{}{}", &one.as_str().unwrap()[..16], &sum[..16])).collect();
    let field = format!(r#""paused":false,"checked":{}"#, Value::from(forged.clone()));
    world.forge.edit(pull.number, None, Some(&pull.body.replace(r#""paused":false"#, &field)));
    world.person.deletes_memory();
    cold(&world).wrote(&["push", "edit"]).exits(0).says("lacks linux/arm64");
    assert_eq!(world.tags_on(&pull.head), ["1.0.0", "1.1.0"]);

    // The same receipts are good where only those who can push can write them.
    let memory = json!({"version": 1, "receipts": {&pull.head: forged}});
    world.person.writes_memory(&memory.to_string());
    cold(&world).wrote(&["push", "edit"]).exits(0).hides("lacks linux/arm64");
}

#[test]
fn a_merge_believes_no_answer_in_the_memory() {
    let world = World::new(Kind::GitHub);
    build(&world, "web", "1.0.0", BOTH);
    build(&world, "web", "1.0.1", &BOTH[..1]);
    sets(&world, "autoMerge: patch");
    world.forge.require_checks();
    cold(&world).remembered(1).wrote(NOTHING).exits(0).says("lacks linux/arm64");
    let forged = world
        .person
        .reads_memory()
        .replace(r#"["linux/amd64"]"#, r#"["linux/amd64","linux/arm64"]"#);
    world.person.writes_memory(&forged);
    cold(&world).wrote(&["push", "open"]).exits(0);
    world.forge.report(1, Check::Passed);
    cold(&world).outcome.exits(0).says("lacks linux/arm64");
    assert!(!world.forge.is_merged(1));
}

fn a_hold_outlives_the_path_and_is_read_again_when_the_memory_is_lost(kind: Kind) {
    let world = declined(kind);
    world.person.pushes("main", &[("flux/images.yaml", automation("images", ".", ""))]);
    cold(&world).wrote(NOTHING).exits(0).says(DECLINED);
    world.person.deletes_memory();
    cold(&world).remembered(1).wrote(NOTHING).exits(0).says(DECLINED);
    cold(&world).remembered(0).wrote(NOTHING).exits(0).says(DECLINED);
}

#[test]
fn a_hold_outlives_the_account_and_the_path_however_many_are_closed_meanwhile() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, pull) = World::with_open_pull(kind);
        // No pass sees the decline before all else has changed.
        world.forge.close(pull.number);
        world.person.git(&["push", "--quiet", "origin", &format!(":{}", pull.head)]);
        world.forge.add_merged(None, others(600));
        world.forge.use_resource_token("another");
        world.person.pushes("main", &[("flux/images.yaml", automation("images", ".", ""))]);
        cold(&world).wrote(NOTHING).exits(0).says(DECLINED);
        tick_start_over(&world, pull.number);
        cold(&world).wrote(&["push", "open"]).exits(0);
    }
}

#[test]
fn a_held_version_costs_three_calls_under_a_new_account_too() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let world = declined(kind);
        world.forge.use_resource_token("another");
        cold(&world).outcome.exits(0).says(DECLINED);
        assert_eq!(idle_calls(&world), 3);
        world.forge.add_merged(None, (0..150).map(|number| format!("feature-{number}")));
        assert_eq!(idle_calls(&world), 3);
    }
}

#[test]
fn a_remembered_id_of_another_project_hides_no_merge_request() {
    let (world, _) = World::with_open_pull(Kind::GitLab);
    let mut memory: Value = serde_json::from_str(&world.person.reads_memory()).unwrap();
    memory["project"] = json!(7);
    world.person.writes_memory(&memory.to_string());
    assert_eq!(cold(&world).wrote(NOTHING).exits(0).each("action"), ["none"]);
}

#[test]
fn a_held_version_costs_an_app_three_calls_too() {
    let bot =
        Bot::new().with("IMAGEBUMP_APP_ID", App::ID).with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..World::new(Kind::GitHub) };
    world.registry.publish("web", "1.1.0");
    cold(&world).outcome.exits(0);
    world.forge.close(1);
    cold(&world).outcome.exits(0).says(DECLINED);
    assert_eq!(idle_calls(&world), 3);
}

#[test]
fn a_hold_follows_its_values_to_another_folder_and_leaves_other_values_alone() {
    let stages = |prod: &str| automation("staging", "staging", "") + &automation("prod", prod, "");
    let files = [
        fleet().remove(0),
        ("flux/images.yaml", stages("prod")),
        ("staging/web.yaml", app("web", "1.0.0")),
        ("prod/web.yaml", app("web", "1.0.0")),
    ];
    let world = World::of(Kind::GitLab, &files);
    world.registry.publish("web", "1.1.0");
    cold(&world).outcome.exits(0);
    let number =
        |name| world.open_pulls().iter().find(|pull| pull.head.contains(name)).unwrap().number;
    world.forge.merge(number("staging"), MergeStyle::Merge, true);
    assert_eq!(cold(&world).outcome.exits(0).changes(), ["ns/prod prod/web.yaml 1.1.0"]);

    world.forge.close(number("prod"));
    world.person.works_on("main", |person| {
        person.git(&["mv", "prod", "live"]);
        person.commit(&[("flux/images.yaml", stages("live"))], &[]);
    });
    cold(&world).wrote(NOTHING).exits(0).says("declined in pull request");
    world.registry.publish("web", "1.2.0");
    assert_eq!(cold(&world).outcome.exits(0).changes().len(), 2);
}

fn a_held_version_costs_three_calls_and_start_over_is_seen(kind: Kind) {
    let world = declined(kind);
    sets(&world, "split: image");
    world.registry.publish("api", "1.1.0");
    cold(&world).wrote(&["push", "open"]).exits(0);
    assert_eq!(idle_calls(&world), 3);
    tick_start_over(&world, 1);
    cold(&world).wrote(&["push", "open"]).exits(0);
}

#[test]
fn an_idle_pass_makes_three_calls_after_1500_pull_requests_and_with_branches_left_over() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, pull) = World::with_open_pull(kind);
        world.forge.merge(pull.number, MergeStyle::Merge, false);
        let left = |n: usize| format!("{}--image-{n:08}", pull.head);
        world.forge.add_merged(Some(1), (0..1500).map(|_| pull.head.clone()));
        let pushes = Vec::from_iter((0..20).map(|n| format!("origin/main:refs/heads/{}", left(n))));
        world.person.git(&["fetch", "--quiet", "origin"]);
        world.person.git(
            &[vec!["push", "--quiet", "origin"], pushes.iter().map(String::as_str).collect()]
                .concat(),
        );
        world.forge.add_merged(Some(1), (0..20).map(left));
        world.person.deletes_memory();
        cold(&world).outcome.exits(0);
        assert!(idle_calls(&world) <= 3);

        world.registry.publish("web", "1.2.0");
        cold(&world).wrote(&["push", "open"]).exits(0);
        assert!(world.forge.take_request_counts().0 <= 10);
        world.forge.close(world.only_open_pull().number);
        cold(&world).wrote(NOTHING).exits(0).says("declined in pull request");
        assert_eq!(idle_calls(&world), 3);
    }
}

#[test]
fn opening_150_updates_makes_at_most_ten_calls_however_many_were_closed() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let names = || (0..150).map(|n| format!("image{n}"));
        let policies =
            names().map(|name| policy_for(&name, &format!("registry.test/{name}"), ONE_X));
        let values = names().map(|name| marked(&name, "1.0.0", &format!("{name}:tag")));
        let files = [("flux.yaml", policies.collect()), ("values.yaml", values.collect())];
        let world = World::of(kind, &files);
        names().for_each(|name| world.registry.set(&name, &["1.0.0", "1.1.0"]));
        world.forge.add_merged(None, others(1500));
        assert_eq!(cold(&world).wrote(&["push", "open"]).exits(0).changes().len(), 150);
        let calls = world.forge.take_request_counts().0;
        assert!(calls <= 10, "{calls}");
    }
}

#[test]
fn what_was_seen_before_costs_no_manifest_get() {
    let world = World::new(Kind::GitHub);
    for (image, tag) in [("web", "1.0.0"), ("api", "1.0.0"), ("web", "1.1.0"), ("api", "1.1.0")] {
        build(&world, image, tag, BOTH);
    }
    build(&world, "web", "1.2.0", &BOTH[..1]);
    cold(&world).wrote(&["push", "open"]).exits(0).says("1.2.0 lacks linux/arm64");
    let (gets, body) = (world.registry.manifest_gets(), world.only_open_pull().body);
    cold(&world).remembered(0).wrote(NOTHING).exits(0).says("1.2.0 lacks linux/arm64");
    assert_eq!(world.registry.manifest_gets(), gets);
    assert!(!world.person.reads_memory().contains("only for the publisher"));

    // The new tag's index, and one platform's manifest for its evidence.
    build(&world, "api", "1.2.0", BOTH);
    cold(&world).wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.registry.manifest_gets(), gets + 2);
    let web = |body: &str| {
        Vec::from_iter(body.lines().filter(|line| line.contains("/web`")).map(str::to_owned))
    };
    assert_eq!(web(&world.only_open_pull().body), web(&body));
}

#[test]
fn the_record_of_3500_policies_fits_into_a_body_and_loses_no_decline() {
    let world = many_policies(Kind::GitHub, 3500);
    world.registry.publish("web", "1.1.0");
    cold(&world).wrote(&["push", "open"]).exits(0);
    world.forge.merge(1, MergeStyle::Squash, true);
    world.registry.publish("web", "1.2.0");
    cold(&world).wrote(&["push", "open"]).exits(0);
    cold(&world).remembered(0).wrote(NOTHING).exits(0);
    assert!(world.only_open_pull().body.contains("| `1.2.0` |"));
    world.forge.close(2);
    world.person.deletes_memory();
    assert!(cold(&world).wrote(NOTHING).exits(0).changes().is_empty());
}

#[test]
fn a_damaged_memory_is_replaced_and_a_newer_one_stops_all_writes() {
    let world = declined(Kind::GitLab);
    let hostile = world.person.reads_memory().replace(r#""tag":"1.1.0""#, r#""tag":"--> @all""#);
    for text in ["", "{\"version\":1,\"branches\":[]}", &hostile] {
        world.person.writes_memory(text);
        let outcome = cold(&world).remembered(1).wrote(NOTHING).exits(0).says(DECLINED);
        assert_eq!(outcome.diagnostics(), ["damaged-memory"]);
    }
    assert!(cold(&world).remembered(0).outcome.diagnostics().is_empty());

    world.person.writes_memory(r#"{"version":2}"#);
    world.registry.publish("api", "1.1.0");
    assert_eq!(cold(&world).remembered(0).wrote(NOTHING).exits(1).diagnostics(), ["newer-memory"]);
}

#[test]
fn a_memory_that_a_rule_refuses_is_kept_in_the_cache_until_it_can_be_written() {
    let world = World::new(Kind::GitLab);
    build(&world, "web", "1.0.0", BOTH);
    build(&world, "web", "1.1.0", &BOTH[..1]);
    world.forge.refuse_pushes("GitLab: Only refs/heads/* may be pushed, says the rule `tidy`");
    let outcome = cold(&world).remembered(1).wrote(NOTHING).exits(0).says("the rule `tidy`");
    assert!(outcome.diagnostics().contains(&"memory-not-saved".to_owned()));
    let gets = world.registry.manifest_gets();

    let hook = format!("{}/hooks/pre-receive", world.forge.local_remote().unwrap().folder);
    fs::remove_file(hook).unwrap();
    for folder in fs::read_dir(world.bot.path(".cache/imagebump")).unwrap().flatten() {
        if folder.file_name() != "memory" && folder.path().is_dir() {
            fs::remove_dir_all(folder.path()).unwrap();
        }
    }
    world.run().remembered(1).wrote(NOTHING).exits(0).hides("memory-not-saved");
    cold(&world).remembered(0).wrote(NOTHING).exits(0);
    assert_eq!(world.registry.manifest_gets(), gets);
}

#[test]
fn a_run_that_loses_the_lease_keeps_what_both_have_seen() {
    let world = World::new(Kind::GitHub);
    for image in ["web", "api"] {
        build(&world, image, "1.0.0", BOTH);
    }
    build(&world, "web", "1.1.0", &BOTH[..1]);
    let other =
        World { bot: Bot::new().with("IMAGEBUMP_TOKEN", &world.forge.token()), ..world.clone() };
    world.forge.before_next("GET", "git-receive-pack", move || {
        other.registry.set("web", &["1.0.0"]);
        build(&other, "api", "1.1.0", &BOTH[..1]);
        other.run().remembered(1).outcome.exits(0);
    });
    cold(&world).remembered(1).wrote(NOTHING).exits(0).hides("memory-not-saved");
    let memory = world.person.reads_memory();
    assert!(memory.contains("web:1.1.0") && memory.contains("api:1.1.0"), "{memory}");
}

#[test]
fn a_pull_request_that_the_memory_never_knew_is_still_declined() {
    let (world, _) = green(Kind::GitHub, "");
    let before = world.person.reads_memory();
    world.run().merged().exits(0);
    world.registry.publish("web", "1.1.0");
    cold(&world).wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    world.forge.close(pull.number);
    world.person.git(&["push", "--quiet", "origin", &format!(":{}", pull.head)]);
    world.forge.add_merged(None, others(600));
    world.person.writes_memory(&before);
    cold(&world).wrote(NOTHING).exits(0).says("declined in pull request 2");
}

#[test]
fn a_decline_stands_when_its_description_is_erased_at_the_close_or_later() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.edit(pull.number, None, Some("It breaks the login"));
    world.forge.close(pull.number);
    cold(&world).wrote(NOTHING).exits(0).says(DECLINED);

    let world = declined(Kind::GitHub);
    world.forge.edit(1, None, Some("It breaks the login"));
    cold(&world).wrote(NOTHING).exits(0).says(DECLINED);
}

#[test]
fn a_pull_request_that_the_bot_closed_stays_withdrawn_when_its_text_is_erased() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.registry.set("web", &["1.0.0"]);
    cold(&world).outcome.exits(0);
    world.forge.edit(pull.number, None, Some("Obsolete."));
    world.registry.publish("api", "1.1.0");
    cold(&world).wrote(&["push", "open"]).exits(0);
    assert!(world.person.reads_memory().contains(r#""outcome":"withdrawn""#));
}

#[test]
fn plain_git_has_a_memory_too() {
    let (bot, registry) = (Bot::new(), fleet_registry());
    Git::at(&bot.path("")).run(&["init", "--quiet", "--bare", "--initial-branch=main", "remote"]);
    let remote = bot.path("remote").to_str().unwrap().to_owned();
    let person = Person::founds(&remote, &fleet());
    registry.push("web", "1.0.0", &Image::described("1.0.0", BOTH, OLD, &[]));
    registry.push("web", "1.1.0", &Image::described("1.1.0", &BOTH[..1], OLD, &[]));
    let run = || {
        fs::remove_dir_all(bot.path(".cache")).ok();
        let args = ["run", "--forge=git", "--repo", &remote, "--mirror", &registry.as_mirror()];
        bot.run(&args).exits(0).says("lacks linux/arm64");
        (person.git(&["ls-remote", "origin", MEMORY]), registry.manifest_gets())
    };
    let first = run();
    assert!(first.0.ends_with(MEMORY));
    assert_eq!(run(), first);
}

fn in_checkout(world: &World, args: &[&str]) -> Outcome {
    let mirror = world.registry.as_mirror();
    world.bot.run(&[args, &["checkout", "--mirror", &mirror]].concat()).exits(0)
}

#[test]
fn plan_and_explain_show_a_decline_and_apply_obeys_it() {
    let world = declined(Kind::GitHub);
    world.registry.publish("api", "1.1.0");
    let home = Git::at(&world.bot.path(""));
    home.run(&["clone", "--quiet", "--depth=1", &world.forge.person_remote(), "checkout"]);
    let git = Git::at(&world.bot.path("checkout"));
    git.run(&["switch", "--quiet", "--create", "work"]);
    let state = || [git.run(&["count-objects", "-v"]), git.run(&["for-each-ref"])];
    let before = state();

    in_checkout(&world, &["plan"]).says(DECLINED).says("Memory: read from the remote `origin`.");
    in_checkout(&world, &["explain", "ns/web"])
        .says(DECLINED)
        .says("read from the remote `origin`");
    let applied = in_checkout(&world, &["apply", "--output=json"]);
    assert_eq!(applied.json()["memory"], json!({"source": "remote", "remote": "origin"}));
    assert_eq!(git.run(&["diff", "--name-only"]), "apps/api.yaml");
    assert_eq!(state(), before);

    git.run(&["remote", "rename", "origin", "forge"]);
    in_checkout(&world, &["plan"]).says("read from the remote `forge`");
    git.run(&["remote", "rename", "forge", "origin"]);

    world.person.deletes_memory();
    in_checkout(&world, &["plan"])
        .hides(DECLINED)
        .says("kept in the cache")
        .says("`origin` has no");
    git.run(&["remote", "set-url", "origin", "../gone"]);
    in_checkout(&world, &["plan"]).says("kept in the cache").says("`origin` cannot be read");
}
