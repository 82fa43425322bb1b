//! One suite of stories, told on all three forges. Every pass also checks that the bot wrote only
//! to its own branches and never showed its token.

use crate::support::distribution::Distribution;
use crate::support::forge::{Kind, MergeStyle, State};
use crate::support::manifests::{ONE_X, app, automation, object, policy, policy_for};
use crate::support::world::{World, fleet};

macro_rules! on_every_forge {
    ($($story:ident),* $(,)?) => {
        mod github { $(#[test] fn $story() { super::$story(super::Kind::GitHub) })* }
        mod gitlab { $(#[test] fn $story() { super::$story(super::Kind::GitLab) })* }
        mod real_gitea {
            $(
                #[test]
                #[ignore = "needs the servers of tests/run"]
                fn $story() { super::$story(super::Kind::Gitea) }
            )*
        }
    };
}

on_every_forge![
    a_pull_request_follows_the_tags_until_it_is_merged,
    a_moved_base_rebuilds_the_branch_only_when_it_must,
    updating_the_branch_from_the_base_leaves_it_the_bots,
    a_persons_commit_is_never_overwritten_unless_they_ask,
    an_edited_branch_without_a_pull_request_is_an_error,
    every_style_of_merge_ends_the_pull_request,
    with_no_bumps_left_it_is_closed_and_nothing_is_declined,
    a_failed_lookup_keeps_its_bump_and_the_others_proceed,
    a_broken_file_drops_no_bump_and_closes_nothing,
    a_pass_that_died_after_any_write_is_finished_by_the_next,
    a_pull_request_from_a_fork_is_ignored,
    clusters_share_a_pull_request_only_if_base_and_path_are_the_same,
    a_dry_run_decides_the_same_and_writes_nothing,
    a_declined_or_reverted_version_stays_away_and_the_next_one_comes,
    what_a_person_wrote_in_the_title_and_body_stays,
    a_commit_pushed_during_a_pass_is_not_lost,
    two_passes_at_once_open_one_pull_request,
    a_pull_request_closed_during_an_edit_declines_only_what_it_showed,
    a_pull_request_that_is_no_longer_the_bots_business_is_left_alone,
];

const NOTHING: &[&str] = &[];

fn edit_method_and_route(kind: Kind) -> (&'static str, &'static str) {
    if kind == Kind::GitLab { ("PUT", "/merge_requests") } else { ("PATCH", "/pulls") }
}

fn tick_start_over(world: &World, number: u64) {
    let pull = world.forge.pulls().into_iter().find(|pull| pull.number == number).unwrap();
    world.forge.edit(number, None, Some(&pull.body.replace("- [ ]", "- [x]")));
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
    assert!(
        pull.body
            .contains("| `registry.test/web` | `1.0.0` | `1.1.0` | `ns/web` | `apps/web.yaml` |")
    );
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

fn updating_the_branch_from_the_base_leaves_it_the_bots(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    for (n, how) in ["merge", "rebase"].into_iter().enumerate() {
        world
            .person
            .pushes("main", &[("apps/web.yaml", app("web", "1.0.0") + &format!("n: {n}\n"))]);
        world
            .person
            .works_on(&pull.head, |person| drop(person.git(&[how, "--quiet", "origin/main"])));
        assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["none"]);
    }
    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "edit"]).exits(0);
}

fn a_persons_commit_is_never_overwritten_unless_they_ask(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.person.pushes(&pull.head, &[("notes.txt", "mine".to_owned())]);
    world.registry.publish("api", "1.3.0");
    assert_eq!(
        world.run().wrote(&["edit"]).exits(0).says("edited by hand").each("action"),
        ["hold"]
    );
    let body = world.only_open_pull().body;
    let (offered, waiting) = body.split_once("**Waiting**").unwrap();
    assert!(
        offered.contains("edited by hand")
            && offered.contains("`1.1.0`")
            && waiting.contains("`1.3.0`")
    );
    world.run().wrote(NOTHING).exits(0);

    tick_start_over(&world, pull.number);
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.tags_on(&pull.head), ["1.1.0", "1.3.0"]);

    // An amended commit keeps the bot's author and trailers. With no bumps left it still stays.
    let amended = [("apps/web.yaml", app("web", "1.1.0").replace("replicas: 1", "replicas: 9"))];
    world.person.works_on(&pull.head, |person| person.commit(&amended, &["--amend", "--no-edit"]));
    ["web", "api"].iter().for_each(|image| world.registry.set(image, &["1.0.0"]));
    world.run().wrote(&["edit"]).exits(0);
    assert_eq!(world.only_open_pull().number, pull.number);
}

fn an_edited_branch_without_a_pull_request_is_an_error(kind: Kind) {
    let world = World::new(kind);
    let branch = world.run().wrote(NOTHING).each("branch").remove(0);
    world.person.creates(&branch);
    world.person.pushes(&branch, &[("apps/web.yaml", app("web", "1.1.0"))]);
    world.registry.publish("web", "1.1.0");
    assert_eq!(world.run().wrote(NOTHING).exits(1).says(&branch).diagnostics(), ["edited-branch"]);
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

fn a_failed_lookup_keeps_its_bump_and_the_others_proceed(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.set("web", &["no-version"]);
    assert_eq!(world.run().wrote(NOTHING).exits(1).diagnostics(), ["no-candidate flux/web.yaml:7"]);

    world.registry.set("web", &["1.0.0", "1.1.0"]);
    world.registry.fail("/web/", 503);
    world.registry.publish("api", "1.3.0");
    world.person.pushes("main", &[("apps/web.yaml", format!("{}more: 1\n", app("web", "1.0.0")))]);
    world.run().wrote(&["push", "edit"]).exits(1);
    assert_eq!(world.tags_on(&pull.head), ["1.1.0", "1.3.0"]);
    assert!(world.only_open_pull().body.contains("`1.1.0`"));

    world.registry.heal();
    world.run().wrote(NOTHING).exits(0);

    // Where the base has changed the value, the base wins; and no failure closes the pull request.
    world.registry.fail("/web/", 403);
    world.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.5"))]);
    world.run().wrote(&["push", "edit"]).exits(1);
    assert_eq!(world.tags_on(&pull.head), ["1.0.5", "1.3.0"]);
    world.person.pushes("main", &[("apps/api.yaml", app("api", "1.3.0"))]);
    assert_eq!(world.run().wrote(NOTHING).exits(1).each("action"), ["hold"]);
}

fn a_broken_file_drops_no_bump_and_closes_nothing(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    for file in ["apps/web.yaml", "flux/images.yaml", "flux/web.yaml"] {
        let mut files = fleet();
        files
            .iter_mut()
            .filter(|(name, _)| *name == file)
            .for_each(|(_, text)| *text += "broken: [");
        world.person.pushes("main", &files);
        world.run().wrote(NOTHING).exits(1).says(file);
    }
    world.registry.publish("api", "1.3.0");
    world.run().wrote(&["push", "edit"]).exits(1);
    assert_eq!(world.tags_on(&pull.head), ["1.1.0", "1.3.0"]);
}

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

fn a_pull_request_from_a_fork_is_ignored(kind: Kind) {
    let world = World::new(kind);
    world.registry.publish("web", "1.1.0");
    let dry_run =
        world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]).wrote(NOTHING);
    let [branch, title, body] =
        ["branch", "title", "body"].map(|field| dry_run.each(field).remove(0));
    let fork = world.forge.open_from_fork(&branch, "main", &title, &body);
    world.run().wrote(&["push", "open"]).exits(0);

    // Nor does its record decline anything once it is closed.
    world.forge.close(fork);
    world.registry.set("web", &["1.0.0"]);
    world.run().wrote(&["edit", "delete"]).exits(0);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(world.forge.pulls()[0].body, body);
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

fn a_declined_or_reverted_version_stays_away_and_the_next_one_comes(kind: Kind) {
    let (world, declined) = World::with_open_pull(kind);
    world.forge.close(declined.number);
    assert_eq!(world.run().wrote(NOTHING).exits(0).says("declined").each("action"), ["hold"]);

    world.registry.publish("api", "1.3.0");
    world.run().wrote(&["push", "open"]).exits(0);
    let merged = world.only_open_pull();
    assert_eq!(world.tags_on(&merged.head), ["1.0.0", "1.3.0"]);
    assert!(merged.body.split_once("**Held**").unwrap().1.contains("`1.1.0`"));

    world.forge.merge(merged.number, MergeStyle::Squash, true);
    world.person.pushes("main", &[("apps/api.yaml", app("api", "1.0.0"))]);
    world.run().wrote(NOTHING).exits(0);

    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(world.tags_on(&merged.head), ["1.2.0", "1.0.0"]);

    let last = world.only_open_pull().number;
    world.forge.close(last);
    tick_start_over(&world, last);
    let outcome = world.run().outcome.exits(0);
    assert_eq!((outcome.each("action"), outcome.changes().len()), (vec!["open".to_owned()], 2));
}

fn what_a_person_wrote_in_the_title_and_body_stays(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    let body = format!("Above\n\n{}\n\nBelow", pull.body).replace('\n', "\r\n");
    world.forge.edit(pull.number, Some(&format!("WIP: {}", pull.title)), Some(&body));
    world.run().wrote(NOTHING).exits(0);

    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "edit"]).exits(0);
    let updated = world.only_open_pull();
    assert_eq!(updated.title, "WIP: Update registry.test/web to 1.2.0 in apps");
    assert!(
        updated.body.starts_with("Above")
            && updated.body.ends_with("Below")
            && !updated.body.contains("1.1.0")
    );

    world.forge.edit(pull.number, Some("Friday's release"), None);
    world.registry.publish("web", "1.3.0");
    world.run().wrote(&["push", "edit"]).exits(0);
    world.forge.edit(pull.number, None, Some("All mine"));
    assert_eq!(world.run().wrote(&["edit"]).exits(0).diagnostics(), ["malformed-record"]);
    let restored = world.only_open_pull();
    assert!(
        restored.title == "Friday's release"
            && restored.body.starts_with("All mine\n\n")
            && restored.body.contains("1.3.0")
    );
    world.run().wrote(NOTHING).exits(0);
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

fn a_pull_request_closed_during_an_edit_declines_only_what_it_showed(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.publish("api", "1.3.0");
    let (edit, _) = edit_method_and_route(kind);
    let forge = world.forge.clone();
    world.forge.before_next(edit, "", move || forge.close(pull.number));
    world.run().wrote(&["push", "edit", "edit", "push", "open"]).exits(0);
    assert_eq!(world.tags_on(&pull.head), ["1.0.0", "1.3.0"]);
}

fn a_pull_request_that_is_no_longer_the_bots_business_is_left_alone(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.publish("web", "1.2.0");

    world
        .person
        .pushes("main", &[("flux/images.yaml", automation("images", "apps", "suspend: true"))]);
    world.run().wrote(NOTHING).exits(0).says("suspended");
    world.person.pushes("main", &fleet());

    world.forge.edit(
        pull.number,
        None,
        Some(&pull.body.replace(r#""version":1"#, r#""version":2"#)),
    );
    assert_eq!(world.run().wrote(NOTHING).exits(1).diagnostics(), ["newer-record"]);
    world.forge.edit(pull.number, None, Some(&pull.body));

    world.person.creates("release");
    world.forge.retarget(pull.number, "release");
    world.run().wrote(NOTHING).exits(0).says("base to `release`");

    world.forge.close(pull.number);
    let theirs = world.forge.open(&pull.head, "main", "Mine", "");
    let outcome = world.run().wrote(NOTHING).exits(1).says(&format!("pull request {theirs}"));
    assert_eq!(outcome.diagnostics(), ["foreign-pull-request"]);
}
