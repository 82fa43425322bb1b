//! Labels, reviewers, assignees, drafts and `ignore`, from `.imagebump.yaml`.

use super::{NOTHING, edit_method_and_route, sets};
use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{Attachments, Kind};
use crate::support::manifests::{app, automation};
use crate::support::world::{World, fleet, fleet_registry};

on_every_forge![
    each_is_added_once_and_what_a_person_removes_stays_away,
    a_name_that_the_forge_lacks_is_a_warning_and_costs_no_other,
    a_label_that_failed_is_added_by_the_next_pass,
];

fn names(names: &[&str]) -> std::collections::BTreeSet<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn each_is_added_once_and_what_a_person_removes_stays_away(kind: Kind) {
    let world = World::new(kind);
    ["images", "área: ops"].iter().for_each(|name| world.forge.create_label(name));
    let entry = "automations: [{match: ns/images, reviewers: ['@person'], draft: true}]";
    sets(&world, &format!("labels: [images]\nreviewers: [bot]\nassignees: [bot, person]\n{entry}"));
    world.registry.publish("web", "1.1.0");
    world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]).wrote(NOTHING);
    assert_eq!(world.run().outcome.exits(0).each("action"), ["open"]);
    let number = world.only_open_pull().number;
    let expected = Attachments {
        labels: names(&["images"]),
        reviewers: names(&["person"]),
        teams: names(&[]),
        assignees: names(&["bot", "person"]),
        draft: true,
    };
    assert_eq!(world.forge.attachments(number), expected);
    assert!(world.run().wrote(NOTHING).exits(0).diagnostics().is_empty());

    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.forge.attachments(number), expected);

    world.forge.strip(number);
    world.registry.publish("web", "1.3.0");
    sets(&world, &format!("labels: [images, 'área: ops']\nassignees: [person]\n{entry}"));
    world.run().outcome.exits(0);
    let added = Attachments { labels: names(&["área: ops"]), ..Attachments::default() };
    assert_eq!(world.forge.attachments(number), added);
    assert!(world.only_open_pull().title.starts_with("Update registry.test/web to 1.3.0"));
}

fn a_name_that_the_forge_lacks_is_a_warning_and_costs_no_other(kind: Kind) {
    let world = World::new(kind);
    sets(
        &world,
        "labels: [new]\nreviewers: [nobody, Owners, acme/none, person]\nassignees: [absent]",
    );
    world.registry.publish("web", "1.1.0");
    let outcome = world.run().outcome.exits(0);
    let outcome = outcome.says("add the reviewer `nobody`").says("add the team `none`");
    let warnings = outcome.says("add the assignee `absent`").diagnostics();
    assert_eq!(warnings, vec!["refused-setting"; if kind == Kind::GitHub { 3 } else { 4 }]);
    let expected = Attachments {
        labels: names(if kind == Kind::Gitea { &[] } else { &["new"] }),
        reviewers: names(&["person"]),
        teams: names(if kind == Kind::GitLab { &[] } else { &["Owners"] }),
        ..Attachments::default()
    };
    assert_eq!(world.forge.attachments(world.only_open_pull().number), expected);
    world.run().wrote(NOTHING).exits(0);
}

fn a_label_that_failed_is_added_by_the_next_pass(kind: Kind) {
    let world = World::new(kind);
    world.forge.create_label("images");
    sets(&world, "labels: [images]");
    world.registry.publish("web", "1.1.0");
    let (method, route, write) = match kind {
        Kind::GitLab => (edit_method_and_route(kind).0, "", "edit"),
        _ => ("POST", "/labels", "attach"),
    };
    world.forge.fail(method, route, 403);
    let failed =
        world.run().wrote(&["push", "open", write]).exits(1).says("add the label `images`");
    let number = world.only_open_pull().number;
    assert_eq!(failed.report()["automations"][0]["pullRequest"]["number"], number);
    world.forge.heal();
    assert_eq!(world.run().wrote(&[write, "edit"]).exits(0).each("action"), ["update"]);
    assert_eq!(world.forge.attachments(number).labels, names(&["images"]));
}

#[test]
fn a_repository_without_drafts_gets_a_ready_pull_request() {
    let world = World::new(Kind::GitHub);
    world.forge.refuse_drafts();
    sets(&world, "draft: true");
    world.registry.publish("web", "1.1.0");
    let outcome = world.run().wrote(&["push", "open", "open"]).exits(0);
    assert_eq!(outcome.diagnostics(), ["refused-setting"]);
    assert!(!world.forge.attachments(world.only_open_pull().number).draft);
}

#[test]
fn what_is_ignored_leaves_the_pull_request() {
    let (world, pull) = World::with_open_pull(Kind::GitLab);
    world.registry.publish("api", "1.3.0");
    sets(&world, "ignore: {policies: [ns/web]}");
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.tags_on(&pull.head), ["1.0.0", "1.3.0"]);
    sets(&world, "ignore: {paths: [apps]}");
    world.run().wrote(&["edit", "delete"]).exits(0);
}

/// Runs a command on the fleet, in which everything is behind and `images` is defined for `apps`
/// and for `apps/web.yaml`.
fn in_folder(settings: &str, command: &[&str]) -> Outcome {
    let (bot, registry) = (Bot::new(), fleet_registry());
    fleet().into_iter().for_each(|(file, text)| bot.write(file, text));
    bot.write("flux/narrow.yaml", automation("images", "apps/web.yaml", ""));
    bot.write(".imagebump.yaml", settings);
    ["web", "api"].iter().for_each(|image| registry.publish(image, "1.1.0"));
    let outcome =
        bot.run(&[command, &["--output=json", "--mirror", &registry.as_mirror()]].concat());
    if outcome.stdout.contains("ignores the") {
        assert_eq!(
            std::fs::read_to_string(bot.path("apps/web.yaml")).unwrap(),
            app("web", "1.0.0")
        );
    }
    outcome
}

#[test]
fn every_command_holds_an_ignored_value_and_says_why() {
    let commands: [&[&str]; 4] = [&["plan"], &["apply"], &["check"], &["explain", "ns:web"]];
    for (settings, what) in [
        ("ignore: {policies: ['ns:web']}", "policy"),
        ("automations: [{match: ns/images, ignore: {paths: ['**/w*.yaml']}}]", "path"),
    ] {
        for command in commands {
            let report = in_folder(settings, command).exits(0).report();
            let targets = report["targets"].as_array().unwrap();
            let held: Vec<_> = targets.iter().filter(|target| target["state"] == "held").collect();
            let [target] = held[..] else { panic!("{report}") };
            assert_eq!(target["file"], "apps/web.yaml");
            let reason = target["reason"].as_str().unwrap();
            assert!(
                reason.starts_with(&format!("`.imagebump.yaml` ignores the {what} ")),
                "{reason}"
            );
        }
    }
}

#[test]
fn a_path_picks_one_of_two_automations_and_ignores_add_up() {
    let settings = "ignore: {policies: ['*/api']}\n\
                    automations: [{match: ns/images@./apps/, ignore: {policies: [ns/web]}}]";
    let report = in_folder(settings, &["plan"]).exits(0).report();
    let changes = |index: usize| report["automations"][index]["changes"].as_array().unwrap().len();
    assert_eq!((changes(0), changes(1)), (0, 1), "{report}");
    assert_eq!(report["automations"][1]["path"], "apps/web.yaml");
}

#[test]
fn a_name_that_fits_nothing_is_reported_and_a_wrong_key_is_refused() {
    let settings = "automations:\n- match: ns/imagse\n- match: ns/images@prod\n\
                    ignore:\n  policies: [ns/wbe]\n  paths: [web.yaml]";
    let outcome = in_folder(settings, &["plan"]).exits(0).says("such as `ns/images`");
    let expected = [2, 3, 5, 6].map(|line| format!("unmatched-setting .imagebump.yaml:{line}"));
    assert_eq!(outcome.diagnostics(), expected);
    for (settings, words) in [
        ("automations: [{match: ns/images, lables: [a]}]", "unknown field `lables`"),
        ("automations: [{labels: [a]}]", "missing field `match`"),
        ("ignore: {path: [apps]}", "unknown field `path`"),
        ("ignore: [apps]", "a map of `policies` and `paths`"),
        ("ignore: {policies: [a/b/web]}", "NAMESPACE/NAME"),
        ("ignore: {paths: [../apps]}", "leaves the repository"),
        ("labels: ['']", "blank"),
    ] {
        in_folder(settings, &["plan"]).exits(2).says(words).says(".imagebump.yaml");
    }
}

#[test]
fn the_ignore_of_a_match_that_names_nothing_still_holds() {
    let outcome =
        in_folder("automations: [{match: ns/renamed, ignore: {policies: [ns/web]}}]", &["apply"]);
    assert_eq!(
        outcome.exits(0).says("unmatched-setting").changes(),
        ["ns/images apps/api.yaml 1.1.0"]
    );
}

#[test]
fn what_a_person_writes_while_labels_are_added_stays() {
    let world = World::of(
        Kind::GitHub,
        &[fleet(), vec![(".imagebump.yaml", "labels: [images]".into())]].concat(),
    );
    world.registry.publish("web", "1.1.0");
    let person = world.clone();
    world.forge.before_next("POST", "/labels", move || {
        let pull = person.only_open_pull();
        person.forge.edit(pull.number, None, Some(&format!("Not before Monday.\n\n{}", pull.body)));
    });
    world.run().outcome.exits(0);
    assert!(world.only_open_pull().body.starts_with("Not before Monday."));
    world.run().wrote(&[]).exits(0);
}
