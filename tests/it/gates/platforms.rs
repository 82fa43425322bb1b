use serde_json::json;

use super::{AMD, BOTH, NOTHING, OLD, push, states, web};
use crate::support::bot::Bot;
use crate::support::distribution::Distribution;
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::image::{DOCKER, Image, OCI, config};
use crate::support::manifests::{ONE_X, app, automation, marked, policy_for};
use crate::support::registry::reply;
use crate::support::world::World;

const LACKS: &str = "1.1.0 lacks linux/arm64, which the current image has";

#[test]
fn a_tag_that_lacks_a_platform_is_held_and_every_output_says_why() {
    let folder = web("");
    push(&folder.registry, "1.1.0", AMD, OLD);
    let outcome = folder.apply().exits(0);
    assert_eq!(states(&outcome), ["held 1.1.0"]);
    assert_eq!(outcome.report()["targets"][0]["reason"], LACKS);
    assert!(outcome.changes().is_empty());
    assert_eq!(outcome.diagnostics(), ["lasting-hold app.yaml:1"]);
    assert_eq!(folder.read("app.yaml"), app("web", "1.0.0"));
    folder.run(&["plan"]).exits(0).says(&format!("held: {LACKS}"));
    folder.run(&["explain", "ns:web"]).exits(0).says(&format!("held, because {LACKS}"));

    push(&folder.registry, "1.1.0", &["linux/arm64/v8", "linux/amd64", "linux/s390x"], OLD);
    assert_eq!(states(&folder.plan().exits(0)), ["bump 1.1.0"]);
}

#[test]
fn the_best_tag_that_passes_is_offered_while_a_newer_one_waits() {
    let folder = web("");
    for (tag, platforms) in [("1.0.1", BOTH), ("1.0.2", BOTH), ("1.0.3", AMD), ("1.1.0", AMD)] {
        push(&folder.registry, tag, platforms, OLD);
    }
    let outcome = folder.plan().exits(0);
    assert_eq!(states(&outcome), ["bump 1.0.2"]);
    assert_eq!(outcome.report()["targets"][0]["waiting"], "1.1.0");
    folder.run(&["plan"]).says(&format!("1.0.2\n  held: {LACKS}"));
    folder.run(&["explain", "app.yaml:1"]).says(LACKS).says("bump to 1.0.2");

    folder.write("app.yaml", app("web", "1.0.2") + &marked("other", "1.0.0", "web:tag"));
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.1.0", "bump 1.0.2"]);
}

#[test]
fn a_bump_costs_two_requests_and_no_get_once_it_is_cached() {
    let folder = web("");
    push(&folder.registry, "1.1.0", BOTH, OLD);
    assert_eq!(states(&folder.plan().exits(0)), ["bump 1.1.0"]);
    assert_eq!(folder.registry.asked("/v2/web/").len(), 3);
    assert_eq!(states(&folder.apply().exits(0)), ["bump 1.1.0"]);
    assert_eq!(folder.registry.downloads(), 2);
    let before = folder.registry.asked("/v2/web/").len();
    assert_eq!(states(&folder.plan().exits(0)), ["current"]);
    assert_eq!(folder.registry.asked("/v2/web/").len(), before + 1);
}

#[test]
fn attestations_and_charts_have_no_platforms_and_a_tag_that_is_gone_has_none_to_keep() {
    let folder = web("");
    push(&folder.registry, "1.1.0", AMD, OLD);
    push(&folder.registry, "1.0.0", &["linux/amd64", "unknown/unknown"], OLD);
    assert_eq!(states(&folder.plan().exits(0)), ["bump 1.1.0"]);

    folder.write("app.yaml", app("web", "0.9.0"));
    assert_eq!(states(&folder.plan().exits(0)), ["bump 1.1.0"]);

    let chart = [OCI[0], OCI[1], "application/vnd.cncf.helm.config.v1+json", OCI[3]];
    for tag in ["0.9.0", "1.2.0"] {
        folder.registry.push("web", tag, &Image::with_config(chart, &json!({"version": tag})));
    }
    let outcome = folder.plan().exits(0);
    assert!(states(&outcome) == ["bump 1.2.0"] && outcome.diagnostics().is_empty());
}

#[test]
fn a_pinned_value_is_compared_by_its_digest_and_a_missing_manifest_is_held() {
    let folder = web("");
    let pinned = push(&folder.registry, "1.0.0", BOTH, OLD);
    push(&folder.registry, "1.0.0", AMD, OLD);
    let new = push(&folder.registry, "1.1.0", AMD, OLD);
    let values = app("web", "1.0.0") + &marked("digest", &pinned, "web:digest");
    folder.write("app.yaml", values);
    let held = ["held 1.1.0".to_owned(), format!("held {new}")];
    assert_eq!(states(&folder.plan().exits(0).says(LACKS)), held);

    folder.registry.quirk(|asked| asked.is("/manifests/1.1.0").then(|| reply(404, &[], "")));
    assert!(folder.plan().exits(0).says("no manifest for 1.1.0").changes().is_empty());
    folder.write("app.yaml", app("web", "1.0.0"));
    assert_eq!(states(&folder.plan().exits(0).says("no manifest for 1.1.0")), ["held 1.1.0"]);
}

#[test]
fn a_registry_that_will_not_answer_leaves_the_bump_unchecked() {
    let folder = web("");
    push(&folder.registry, "1.1.0", AMD, OLD);
    for (part, status) in [("/manifests/1.1.0", 429), ("/manifests/1.0.0", 403)] {
        folder.registry.fail(part, status);
        let outcome = folder.plan().exits(0);
        assert_eq!(states(&outcome), ["bump 1.1.0"]);
        assert_eq!(outcome.report()["targets"][0]["unchecked"], true);
        assert_eq!(outcome.diagnostics(), ["unchecked flux.yaml:7"]);
        folder.run(&["plan"]).says("1.1.0 (unchecked)");
        folder.registry.heal();
    }
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.1.0"]);
}

#[test]
fn an_automation_can_turn_it_off_and_a_shared_value_must_pass_for_both() {
    let folder = web("automations: [{match: ns/lab, platforms: false}]");
    push(&folder.registry, "1.1.0", AMD, OLD);
    folder.write("lab/app.yaml", app("web", "1.0.0"));
    folder.write("lab/shared/app.yaml", app("web", "1.0.0"));
    folder.write("auto.yaml", automation("lab", "lab", "") + &automation("prod", "lab/shared", ""));
    assert_eq!(folder.plan().exits(0).changes(), ["ns/lab lab/app.yaml 1.1.0"]);
}

#[test]
fn an_annotated_value_is_held_too_and_can_be_migrated_meanwhile() {
    let folder = Folder::empty();
    push(&folder.registry, "1.0.0", BOTH, OLD);
    push(&folder.registry, "1.1.0", AMD, OLD);
    let text = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app\n  annotations:\n    \
                fluxcd.io/automated: 'true'\n    fluxcd.io/tag.web: semver:~1\nspec:\n  \
                containers:\n  - name: web\n    image: registry.test/web:1.0.0\n";
    folder.write("app.yaml", text);
    folder.plan().exits(0).says(LACKS);
    folder.run(&["migrate", "--write"]).exits(0);
    assert!(folder.read("app.yaml").contains("$imagepolicy"));
    assert_eq!(states(&folder.plan().exits(0)), ["held registry.test/web:1.1.0"]);
}

#[test]
fn a_held_tag_leaves_the_pull_request_open_with_the_older_bump() {
    let world = World::new(Kind::GitLab);
    push(&world.registry, "1.0.0", BOTH, OLD);
    push(&world.registry, "1.0.1", BOTH, OLD);
    world.run().wrote(&["push", "open"]).exits(0);
    let branch = world.run().wrote(NOTHING).each("branch").remove(0);
    let tip = world.person.tip(&branch);
    push(&world.registry, "1.1.0", AMD, OLD);
    world.run().outcome.exits(0).says(LACKS);
    assert_eq!((world.open_pulls().len(), world.person.tip(&branch)), (1, tip));
    world.run().wrote(NOTHING).exits(0);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn single_images_and_indexes_are_compared_in_the_real_registry() {
    let (registry, bot) = (Distribution::open(), Bot::new());
    let path = registry.unique("web");
    bot.write("r/flux.yaml", policy_for("web", &format!("{}/{path}", registry.host()), ONE_X));
    bot.write("r/app.yaml", app("web", "1.0.0"));
    registry.push(&path, "1.0.0", &Image::single(DOCKER, "a", OLD));
    registry.push(&path, "1.0.1", &Image::described("b", BOTH, OLD, &[]));
    registry.push(&path, "1.1.0", &Image::with_config(OCI, &config("c", "linux/arm64", OLD)));
    let outcome = bot.run(&["plan", "r", "--output=json"]).exits(0).says("1.1.0 lacks linux/amd64");
    assert_eq!(states(&outcome), ["bump 1.0.1"]);
}

#[test]
fn only_the_platforms_that_matter_hold_a_tag() {
    for (setting, platforms, state) in [
        ("", BOTH, "bump 1.1.0"),
        ("", &["linux/amd64", "linux/s390x"], "held 1.1.0"),
        ("platforms: [linux/amd64]", AMD, "bump 1.1.0"),
        ("platforms: linux/s390x", BOTH, "held 1.1.0"),
        ("platforms: [linux/riscv64]", AMD, "bump 1.1.0"),
        ("platforms: [linux/riscv64]", &["windows/amd64"], "held 1.1.0"),
    ] {
        let folder = web(setting);
        push(&folder.registry, "1.0.0", &["linux/amd64", "linux/arm64", "linux/s390x"], OLD);
        push(&folder.registry, "1.1.0", platforms, OLD);
        assert_eq!(states(&folder.plan().exits(0)), [state], "{setting} {platforms:?}");
    }
}
