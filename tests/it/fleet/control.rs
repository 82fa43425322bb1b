//! `defaults`, `enforce`, `freeze` and `{repo}`.

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::forge::{Check, Kind};
use crate::support::manifests::{app, automation, policy};
use crate::support::world::{World, fleet};

const NOTHING: &[&str] = &[];
const OPENED: &[&str] = &["push", "open"];

/// `web` is at 1.0.0, and 1.0.5 and 1.1.0 are due.
fn under(operator: &str, own: &str, command: &[&str]) -> Outcome {
    let files = [
        ("flux.yaml", policy("web") + &automation("all", ".", "")),
        ("web.yaml", app("web", "1.0.0")),
        (".imagebump.yaml", own.to_owned()),
    ];
    let folder = Folder::of(&files);
    folder.registry.set("web", &["1.0.0", "1.0.5", "1.1.0"]);
    folder.bot.write("bot.yaml", operator);
    folder.run(&[command, &["--config=bot.yaml"]].concat())
}

#[test]
fn a_repository_replaces_a_default_and_can_only_tighten_what_is_enforced() {
    let ban = |version| format!("rules: [{{match: registry.test/web, ignore: [{version}]}}]");
    let (enforced_ban, default_ban) =
        (format!("enforce: {{{}}}", ban("1.1")), format!("defaults: {{{}}}", ban("1.1")));
    for (operator, own, new, is_overruled) in [
        ("defaults: {minimumAge: 3d}", "", None, false),
        ("defaults: {minimumAge: 3d}", "minimumAge: 0s", Some("1.1.0"), false),
        ("defaults: {automations: [{match: ns/all, minimumAge: 3d}]}", "", None, false),
        ("enforce: {minimumAge: 3d}", "minimumAge: 0s", None, true),
        ("enforce: {minimumAge: 3d}", "automations: [{match: ns/all, minimumAge: 0s}]", None, true),
        ("enforce: {minimumAge: 3d}", "trustBuildTime: ['*']", None, true),
        ("enforce: {minimumAge: 0s}", "minimumAge: 3d", None, false),
        ("enforce: {labels: [a]}", "labels: [b]", Some("1.1.0"), false),
        ("enforce: {dashboard: true}", "dashboard: false", Some("1.1.0"), true),
        ("freeze: true", "freeze: false", None, false),
        ("freeze: {until: 2020-01-01}", "freeze: [{from: 2999-01-01}]", Some("1.1.0"), false),
        ("", "freeze: true\nautomations: [{match: ns/all, freeze: no}]", Some("1.1.0"), false),
        (&default_ban, &ban("1.0.5"), Some("1.1.0"), false),
        (&enforced_ban, "", Some("1.0.5"), false),
        (&enforced_ban, &ban("1.0.5"), None, false),
        (
            "enforce: {rules: [{match: other, paths: [other], ignore: true}]}",
            "",
            Some("1.1.0"),
            false,
        ),
    ] {
        let outcome = under(operator, own, &["plan", "--output=json"]).exits(0);
        let changes = Vec::from_iter(new.map(|tag| format!("ns/all web.yaml {tag}")));
        assert_eq!(outcome.changes(), changes, "{operator} | {own}");
        let warnings =
            Vec::from_iter(is_overruled.then_some("overruled-setting .imagebump.yaml:1"));
        assert_eq!(outcome.diagnostics(), warnings, "{operator} | {own}");
    }
}

#[test]
fn explain_says_where_each_setting_is_from() {
    let operator = "defaults: {draft: true, split: image}\nenforce: {autoMerge: false}";
    under(operator, "split: major\nautoMerge: patch", &["explain", "ns:web"])
        .says("draft, from the operator's `defaults`\n")
        .says("split, from .imagebump.yaml:1\n")
        .says("autoMerge, from .imagebump.yaml:2 and the operator's `enforce`;");
}

#[test]
fn explain_names_the_operator_for_the_keys_of_a_whole_repository_and_for_what_it_ignores() {
    let operator = "defaults: {follow: all}\nenforce: {rules: [{match: db, majors: false}], ignore: {policies: [ns/web]}}";
    under(operator, "dashboard: true", &["explain", "ns:web"])
        .says("follow, from the operator's `defaults`\n")
        .says("dashboard, from .imagebump.yaml:1\n")
        .says("rules, from the operator's `enforce`\n")
        .says("`enforce` ignores the policy");
}

#[test]
fn enforcing_a_limit_on_merging_turns_none_on() {
    let operator = "enforce: {autoMerge: [patch, minor], autoMergeWithoutChecks: true}";
    under(operator, "", &["explain", "ns:web"]).hides("autoMerge");
    under(operator, "autoMerge: patch", &["explain", "ns:web"])
        .says("autoMerge,")
        .hides("WithoutChecks");
}

#[test]
fn only_false_exempts_an_entry_from_the_fleets_freeze() {
    let world = World::new(Kind::GitHub);
    world.registry.publish("web", "1.1.0");
    world.run_settings("freeze: true", &["freeze: {until: 2020-01-01}"]).wrote(NOTHING);
    world.run_settings("freeze: true", &["freeze: false"]).wrote(OPENED);
}

#[test]
fn a_mistake_in_the_operators_settings_stops_everything() {
    for (operator, words) in [
        ("enforce:\n  minimumAg: 3d", "bot.yaml:2"),
        ("enforce: {automations: [{match: follow/prod, freeze: true}]}", "move it to `defaults`"),
        ("enforce: {rules: [{versions: 1.x}]}", "move it to `defaults`"),
        ("freeze: {from: 2027-01-04, until: 2026-12-20}", "before it starts"),
        ("freeze: soon", "`true`, `false`, or a list"),
        // The repository has that file, but must not supply the operator's key.
        ("enforce: {verify: [{key: web.yaml}]}", "`web.yaml` cannot be read"),
    ] {
        under(operator, "", &["apply"]).exits(2).says(words);
    }
}

#[test]
fn an_entry_replaces_the_top_and_a_default_may_turn_on_following() {
    let compose =
        ("compose.yaml", "services: {web: {image: 'registry.test/web:1.0.0'}}\n".to_owned());
    let world = World::of(Kind::GitHub, &[compose]);
    world.registry.publish("web", "1.1.0");
    let top = "defaults: {follow: all}\nenforce: {minimumAge: 3d}";
    world.run_settings(top, &[""]).wrote(NOTHING).exits(0).says("minimumAge");
    world.run_settings(top, &["enforce: {}"]).wrote(OPENED).exits(0);
}

#[test]
fn under_a_freeze_nothing_is_opened_pushed_merged_or_closed() {
    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: minor".to_owned())]);
    world.forge.require_checks();
    world.registry.publish("web", "1.1.0");
    let frozen = || {
        let pass = world.run_settings("freeze: {until: 2999-01-04, reason: holidays}", &[""]);
        pass.wrote(NOTHING).exits(0).says("a `freeze` is on through 2999-01-04 (holidays)");
    };
    frozen();
    world.run_entries(&[""]).wrote(OPENED);
    let pull = world.only_open_pull();
    world.forge.report(pull.number, Check::Passed);
    frozen();
    world.registry.publish("web", "1.2.0");
    frozen();
    world.person.pushes("main", &[("flux/images.yaml", automation("renamed", ".", ""))]);
    frozen();
    assert_eq!(world.only_open_pull().number, pull.number);
}

#[test]
fn a_repository_may_name_only_the_images_below_its_own_name() {
    let own = |name: &str| {
        let compose = (
            "compose.yaml",
            format!("services: {{web: {{image: 'registry.test/{name}/web:1.0.0'}}}}\n"),
        );
        [compose, (".imagebump.yaml", "follow: all".to_owned())]
    };
    let world = World::of(Kind::GitHub, &fleet());
    let url = world.forge.repo_url();
    let name = url.rsplit('/').next().unwrap().trim_end_matches(".git");
    let top = "allowedRegistries: ['registry.test/{repo}', registry.test/web, registry.test/api]";
    for (folder, code) in [(format!("{name}-2"), 1), (name.to_owned(), 0)] {
        world.registry.set(&format!("{folder}/web"), &["1.0.0", "1.1.0"]);
        world.person.pushes("main", &own(&folder));
        let outcome = world.run_settings(top, &[""]).outcome.exits(code);
        assert_eq!(
            outcome.text().contains("outside the operator's `allowedRegistries`"),
            code == 1
        );
    }
    assert_eq!(world.open_pulls().len(), 1);
}
