//! New tags, a moving base and merges, with nobody in the way.

use super::NOTHING;
use crate::support::distribution::Distribution;
use crate::support::forge::{Kind, MergeStyle, State};
use crate::support::manifests::{ONE_X, app, automation, marked, object, policy, policy_for};
use crate::support::world::{MEMORY, World};

on_every_forge![
    a_pull_request_follows_the_tags_until_it_is_merged,
    a_moved_base_rebuilds_the_branch_only_when_it_must,
    every_style_of_merge_ends_the_pull_request,
    with_no_bumps_left_it_is_closed_and_nothing_is_declined,
    clusters_share_a_pull_request_only_if_base_and_path_are_the_same,
    a_dry_run_decides_the_same_and_writes_nothing,
    a_long_table_is_shortened_and_its_record_still_works,
    as_plain_git_it_has_branches_only_and_no_declines,
];

fn a_pull_request_follows_the_tags_until_it_is_merged(kind: Kind) {
    let world = World::new(kind);
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["none"]);

    world.registry.publish("web", "1.1.0");
    let report = world.run().wrote(&["push", "open"]).exits(0).report();
    let (pull, automation) = (world.only_open_pull(), &report["automations"][0]);
    assert_eq!(
        (pull.title.as_str(), pull.base.as_str()),
        ("Update registry.test/web to 1.1.0 in apps", "main")
    );
    assert!(pull.body.contains(
        "| `registry.test/web` | `1.0.0` | `1.1.0` | minor | unknown | [`apps/web.yaml:1`]("
    ));
    assert_eq!(
        (&automation["action"], &automation["branch"]),
        (&"open".into(), &pull.head.as_str().into())
    );
    assert_eq!(automation["pullRequest"]["number"], pull.number);
    assert!(
        automation["pullRequest"]["url"].as_str().unwrap().ends_with(&format!("/{}", pull.number))
    );
    assert_eq!(report["url"], world.forge.repo_url());
    world.run().wrote(NOTHING).exits(0);

    world.registry.publish("web", "1.2.0");
    world.registry.publish("api", "1.0.1");
    assert_eq!(world.run().wrote(&["push", "edit"]).exits(0).each("action"), ["update"]);
    assert_eq!(world.tags_on(&pull.head), ["1.2.0", "1.0.1"]);
    assert_eq!(
        world.person.git(&["rev-list", "--count", &format!("origin/main..origin/{}", pull.head)]),
        "1"
    );
    let updated = world.only_open_pull();
    assert_eq!((updated.number, updated.title.as_str()), (pull.number, "Update 2 images in apps"));

    world.registry.set("web", &["1.0.0", "1.1.0"]);
    world.run().wrote(&["push", "edit"]).exits(0);
    assert!(!world.only_open_pull().body.contains("1.2.0"));

    world.forge.merge(pull.number, MergeStyle::Squash, true);
    world.run().wrote(NOTHING).exits(0);
    assert_eq!(world.tags_on("main"), ["1.1.0", "1.0.1"]);
    assert!(world.open_pulls().is_empty());
}

fn a_moved_base_rebuilds_the_branch_only_when_it_must(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.person.works_on("main", |person| {
        (0..6).for_each(|n| person.commit(&[("notes.txt", n.to_string())], &[]));
        person.commit(
            &[("apps/web.yaml", app("web", "1.0.0").replace("replicas: 1", "replicas: 2"))],
            &[],
        );
    });
    world.run().wrote(NOTHING).exits(0);

    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.5"))]);
    world.run().wrote(&["push", "edit"]).exits(0);

    world.person.pushes("main", &[("apps/more.yaml", app("web", "1.0.0"))]);
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.person.sees(&pull.head, "apps/more.yaml"), "1.1.0");
    assert_eq!(world.only_open_pull().number, pull.number);
}

fn every_style_of_merge_ends_the_pull_request(kind: Kind) {
    let (world, mut pull) = World::with_open_pull(kind);
    for (next, style) in
        [("1.2.0", MergeStyle::Merge), ("1.3.0", MergeStyle::Rebase), ("1.4.0", MergeStyle::Squash)]
    {
        if style == MergeStyle::Squash {
            world.person.pushes(&pull.head, &[("notes.txt", "a fix-up".to_owned())]);
            world.forge.settle();
        }
        world.forge.merge(pull.number, style, false);
        world.run().wrote(NOTHING).exits(0);

        world.registry.publish("web", next);
        world.run().wrote(&["push", "open"]).exits(0);
        pull = world.only_open_pull();
    }
    assert_eq!(world.forge.pulls().len(), 4);
}

fn with_no_bumps_left_it_is_closed_and_nothing_is_declined(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.1.0"))]);
    assert_eq!(world.run().wrote(&["edit", "delete"]).exits(0).each("action"), ["close"]);
    let closed = world.forge.pulls().remove(0);
    assert!(closed.state == State::Closed && closed.body.contains("no updates are left"));
    assert_eq!(world.person.tip(&pull.head), None);
    world.run().wrote(NOTHING).exits(0);

    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.0"))]);
    world.run().wrote(&["push", "open"]).exits(0);
    assert_ne!(world.only_open_pull().number, pull.number);
}

fn clusters_share_a_pull_request_only_if_base_and_path_are_the_same(kind: Kind) {
    let source = |branch| object("GitRepository", "fleet", &format!("ref: {{branch: {branch}}}"));
    let files = [
        ("flux.yaml", policy("web")),
        ("clusters/a/auto.yaml", automation("images", "./prod", "git: {push: {branch: main}}")),
        ("clusters/a/sync.yaml", source("main")),
        (
            "clusters/b/auto.yaml",
            automation("images", "prod/", "git: {checkout: {ref: {branch: main}}}"),
        ),
        (
            "clusters/c/auto.yaml",
            automation("images", "dev", "git: {checkout: {ref: {name: refs/heads/main}}}"),
        ),
        ("clusters/d/auto.yaml", automation("images", "prod", "")),
        ("clusters/d/sync.yaml", source("next")),
        ("prod/web.yaml", app("web", "1.0.0")),
        ("dev/web.yaml", app("web", "1.0.0")),
    ];
    let world = World::of(kind, &files);
    world.registry.publish("web", "1.1.0");
    world
        .run()
        .wrote(&["push", "open", "push", "open"])
        .exits(1)
        .says("base branch `next` does not exist");

    world.person.creates("next");
    world.person.pushes("next", &[("prod/web.yaml", app("web", "1.0.5"))]);
    world.run().wrote(&["push", "open"]).exits(0);
    let values = |head: &str| {
        ["dev/web.yaml", "prod/web.yaml"].map(|file| world.person.sees(head, file)).join(" ")
    };
    let pulls = world.open_pulls();
    let found: Vec<_> =
        pulls.iter().map(|pull| format!("{} {}", pull.base, values(&pull.head))).collect();
    assert_eq!(found, ["main 1.1.0 1.0.0", "main 1.0.0 1.1.0", "next 1.0.0 1.1.0"]);
    assert!(pulls[2].body.contains("`1.0.5`"));
    world.run().wrote(NOTHING).exits(0);
}

fn a_dry_run_decides_the_same_and_writes_nothing(kind: Kind) {
    let world = World::new(kind);
    for (tag, action, writes) in [
        ("1.1.0", "open", ["push", "open"]),
        ("1.2.0", "update", ["push", "edit"]),
        ("1.0.0", "close", ["edit", "delete"]),
    ] {
        world.registry.set("web", &[tag]);
        let dry = world
            .run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()])
            .wrote(NOTHING)
            .exits(0);
        let real = world.run().wrote(&writes).exits(0);
        assert_eq!(dry.each("action"), [action]);
        assert_eq!(
            (dry.each("action"), dry.each("body"), dry.changes()),
            (real.each("action"), real.each("body"), real.changes())
        );
    }
}

fn a_long_table_is_shortened_and_its_record_still_works(kind: Kind) {
    let values: String =
        (0..1100).map(|n| marked(&format!("t{n}"), &format!("0.{n}.0"), "web:tag")).collect();
    let world = World::of(
        kind,
        &[("flux.yaml", policy("web")), ("app.yaml", app("web", "1.0.0") + &values)],
    );
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    assert!(pull.body.contains("more that do not fit") && pull.body.len() < 65_536);
    world.forge.close(pull.number);
    world.run().wrote(NOTHING).exits(0);
}

fn as_plain_git_it_has_branches_only_and_no_declines(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.forge.close(pull.number);
    world.person.git(&["push", "--quiet", "origin", &format!(":{}", pull.head)]);
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    world.bot.run(&["run", "--repo", &url, "--forge=git", "--mirror", &mirror]).exits(0);
    // Within one second the commit is the same as before, and then the memory has no news.
    let mut writes = world.forge.take_writes();
    writes.pop_if(|write| *write == format!("push {MEMORY}"));
    assert_eq!(writes, [format!("push refs/heads/{}", pull.head)]);
}

/// The main story with nothing mirrored: the images live in the real registry.
fn with_the_real_registry(kind: Kind) {
    let registry = Distribution::open();
    let path = registry.unique("web");
    let policy = policy_for("web", &format!("{}/{path}", registry.host()), ONE_X);
    let world = World::of(kind, &[("flux.yaml", policy), ("web.yaml", app("web", "1.0.0"))]);
    let base = world.person.tip("main");

    registry.publish(&path, "1.1.0");
    world.run_with(&[]).wrote(&["push", "open"]).exits(0);
    world.run_with(&[]).wrote(NOTHING).exits(0);

    registry.publish(&path, "1.2.0");
    world.run_with(&[]).wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.person.tip("main"), base);

    world.forge.merge(world.only_open_pull().number, MergeStyle::Merge, true);
    world.run_with(&[]).wrote(NOTHING).exits(0);
    assert_eq!(world.person.sees("main", "web.yaml"), "1.2.0");
    assert_eq!(
        world.forge.pulls().iter().map(|pull| pull.state).collect::<Vec<_>>(),
        [State::Merged]
    );
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn from_the_real_registry_to_the_real_gitea() {
    with_the_real_registry(Kind::Gitea);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn from_the_real_registry_to_both_stand_ins() {
    with_the_real_registry(Kind::GitHub);
    with_the_real_registry(Kind::GitLab);
}
