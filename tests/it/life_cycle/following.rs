//! The pull requests of followed values, and the settings that divide and limit them.

use serde_json::json;

use super::{NOTHING, sets};
use crate::support::forge::{Check, Kind, MergeStyle, Pull};
use crate::support::helm::{chart_with_db, index};
use crate::support::image::{Image, OCI};
use crate::support::world::World;

on_every_forge![a_major_comes_beside_the_routine_update_and_is_declined_alone];

/// `web` at 1.0.0 through a variable, and `api` at 1.0.0 in a Dockerfile.
fn world(kind: Kind, settings: &str, more: &[(&str, String)]) -> World {
    let files = [
        (".imagebump.yaml", format!("follow: all\n{settings}")),
        (
            "compose.yaml",
            "services:\n  web: {image: 'registry.test/web:${WEB:-1.0.0}'}\n".to_owned(),
        ),
        ("Dockerfile", "FROM registry.test/api:1.0.0\n".to_owned()),
    ];
    World::of(kind, &[&files, more].concat())
}

fn titles(world: &World) -> Vec<String> {
    let mut titles = Vec::from_iter(
        world.open_pulls().iter().map(|pull| pull.title.replace("registry.test/", "")),
    );
    titles.sort();
    titles
}

fn titled(world: &World, words: &str) -> Pull {
    world.open_pulls().into_iter().find(|pull| pull.title.contains(words)).unwrap()
}

fn a_major_comes_beside_the_routine_update_and_is_declined_alone(kind: Kind) {
    let world = world(kind, "", &[]);
    world.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
    world.registry.publish("api", "2.0.0");
    world.run().wrote(&["push", "open", "push", "open", "push", "open"]).exits(0);
    assert_eq!(
        titles(&world),
        ["Update api to 2.0.0", "Update web to 1.1.0", "Update web to 2.0.0"]
    );

    world.forge.close(titled(&world, "web to 2.0.0").number);
    world.forge.merge(titled(&world, "1.1.0").number, MergeStyle::Squash, true);
    let targets = &world.run().wrote(NOTHING).exits(0).report()["targets"];
    assert!(targets[1]["majorReason"].as_str().unwrap().contains("declined"), "{targets}");

    world.registry.publish("web", "2.0.1");
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(titles(&world), ["Update api to 2.0.0", "Update web to 2.0.1"]);
}

#[test]
fn a_major_is_rebuilt_on_the_routine_update_and_takes_it_along_when_merged() {
    let world = world(Kind::GitHub, "", &[]);
    world.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
    world.run().outcome.exits(0);
    world.forge.merge(titled(&world, "1.1.0").number, MergeStyle::Squash, true);
    world.run().wrote(&["push", "edit"]).exits(0);
    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "open"]).exits(0);
    world.forge.merge(titled(&world, "2.0.0").number, MergeStyle::Squash, true);
    world.run().wrote(&["edit", "delete"]).exits(0);
    assert_eq!(world.run().wrote(NOTHING).each("name"), ["follow/default"]);
}

#[test]
fn a_failed_lookup_keeps_a_followed_update_and_no_follow_withdraws_it() {
    let world = world(Kind::GitHub, "", &[]);
    world.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
    world.run().outcome.exits(0);
    world.registry.fail("/web/", 403);
    world.run().wrote(&["edit", "edit"]).exits(1);
    world.registry.publish("api", "1.0.1");
    world.run().wrote(&["push", "edit"]).exits(1);
    let branch = format!("origin/{}:compose.yaml", titled(&world, "2 images").head);
    world.person.git(&["fetch", "--quiet"]);
    assert!(world.person.git(&["show", &branch]).contains("${WEB:-1.1.0}"));
    sets(&world, "");
    world.run().outcome.exits(0);
    assert!(world.open_pulls().is_empty());
}

#[test]
fn patches_merge_by_themselves_while_minors_and_majors_wait() {
    let world =
        world(Kind::GitHub, "split: kind\nautoMerge: patch\ntitlePrefix: 'chore(deps):'", &[]);
    world.forge.require_checks();
    world.registry.set("web", &["1.0.0", "1.0.1", "2.0.0"]);
    world.registry.publish("api", "1.1.0");
    world.run().outcome.exits(0);
    let others = ["chore(deps): Update api to 1.1.0 (minor)", "chore(deps): Update web to 2.0.0"];
    assert_eq!(titles(&world), [others[0], "chore(deps): Update web to 1.0.1", others[1]]);
    world.open_pulls().iter().for_each(|pull| world.forge.report(pull.number, Check::Passed));
    world.run().outcome.exits(0);
    assert_eq!(titles(&world), others);
    world.person.reads_memory();
    let branch = format!("origin/{}", titled(&world, "api").head);
    assert!(
        world.person.git(&["log", "-1", "--format=%s", "FETCH_HEAD"]).starts_with("chore(deps): ")
    );
    world.person.git(&["fetch", "--quiet"]);
    assert!(
        world.person.git(&["log", "-1", "--format=%s", &branch]).starts_with("chore(deps): Update")
    );
}

#[test]
fn beyond_max_open_the_rest_wait_visibly_and_routine_updates_go_first() {
    let world = world(Kind::GitLab, "split: image\nmaxOpen: 2", &[]);
    world.registry.set("web", &["1.0.0", "1.1.0"]);
    world.registry.set("api", &["1.0.0", "1.1.0", "2.0.0"]);
    let dry =
        world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]).wrote(NOTHING);
    let outcome = world.run().wrote(&["push", "open", "push", "open"]).exits(0);
    assert_eq!([dry.each("action"), outcome.each("action")], [["open", "open", "hold"]; 2]);
    outcome.says("`maxOpen` is 2, and the repository has 2 open pull requests");
    assert_eq!(titles(&world), ["Update api to 1.1.0", "Update web to 1.1.0"]);

    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "edit"]).exits(0);
    world.forge.merge(titled(&world, "web").number, MergeStyle::Squash, true);
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(titles(&world), ["Update api to 1.1.0", "Update api to 2.0.0"]);
}

#[test]
fn a_group_is_promoted_from_another_and_keeps_its_own_declines() {
    let settings = "groups: {staging: [staging], prod: [prod]}\n\
                    automations: [{match: follow/prod, promoteFrom: follow/staging}]";
    let file = "ARG V=1.0.0\nFROM registry.test/db:${V}-alpine\n".to_owned();
    let world = world(
        Kind::GitHub,
        settings,
        &[("staging/Dockerfile", file.clone()), ("prod/Dockerfile", file)],
    );
    world.registry.set("db", &["1.0.0-alpine", "1.1.0-alpine", "2.0.0-alpine"]);
    world.run().outcome.exits(0);
    let [routine, major] = ["1.1.0", "2.0.0"]
        .map(|tag| move |group| format!("Update db to {tag}-alpine for follow/{group}"));
    assert_eq!(titles(&world), [routine("staging"), major("staging")]);
    world.forge.merge(titled(&world, "1.1.0").number, MergeStyle::Squash, true);
    world.run().outcome.exits(0);
    assert_eq!(titles(&world), [routine("prod"), major("staging")]);
    world.forge.close(titled(&world, "prod").number);
    world.forge.merge(titled(&world, "2.0.0").number, MergeStyle::Squash, true);
    world.run().outcome.exits(0);
    assert_eq!(titles(&world), [major("prod")]);
}

#[test]
fn a_token_that_may_not_push_workflows_holds_only_those() {
    let workflow = "jobs:\n  a: {container: 'registry.test/web:1.0.0'}\n".to_owned();
    let world = world(Kind::GitHub, "", &[(".github/workflows/ci.yml", workflow)]);
    world.forge.refuse_workflows();
    world.registry.publish("web", "1.1.0");
    let mirror = world.registry.as_mirror();
    let args = [
        "run",
        "--output=json",
        "--forge=github",
        "--repo",
        &world.forge.repo_url(),
        "--mirror",
        &mirror,
    ];
    let outcome = world.bot.run(&args).exits(0).says("`workflows: write`");
    assert_eq!(outcome.each("name"), ["follow/default", "follow/workflows"]);
    assert_eq!(outcome.each("action"), ["open", "hold"]);
    assert_eq!(outcome.diagnostics(), ["no-workflow-right"]);
}

#[test]
fn a_charts_pull_request_tells_what_the_chart_says_of_itself() {
    let charts =
        [("a/Chart.yaml", "https://charts.test"), ("b/Chart.yaml", "oci://registry.test/charts")];
    let world =
        world(Kind::GitHub, "", &charts.map(|(file, url)| (file, chart_with_db(url, "1.0.0"))));
    let changes = "- {kind: fixed, description: 'Ask @all about #1'}\\n- plain";
    let new = format!(
        "1.1.0, appVersion: '16.4', deprecated: true, annotations: {{artifacthub.io/changes: \"{changes}\"}}"
    );
    world.registry.put_file("/index.yaml", index("db", &["1.0.0, appVersion: '16.3'", &new]));
    for (tag, app) in [("1.0.0", "7.0"), ("1.0.1", "7.2")] {
        let types = [OCI[0], OCI[1], "application/vnd.cncf.helm.config.v1+json", OCI[3]];
        world.registry.push(
            "charts/db",
            tag,
            &Image::with_config(types, &json!({"appVersion": app})),
        );
    }
    world.run().wrote(&["push", "open"]).exits(0);
    let Pull { title, body, .. } = world.only_open_pull();
    assert_eq!(title, "Update 2 charts");
    for words in [
        "`16.3` → `16.4`",
        "`7.0` → `7.2`",
        "**This chart is deprecated.**",
        "- `fixed: Ask @\u{200b}all",
        "- `plain`",
    ] {
        assert!(body.contains(words), "{words}: {body}");
    }
    world.run().wrote(NOTHING).exits(0);
}
