//! `window`. The tests use the real clock, with windows that are half a day away from it.

use super::{NOTHING, sets};
use crate::support::bot::Bot;
use crate::support::forge::Kind;
use crate::support::manifests::{app, automation, closed_window};
use crate::support::world::{World, fleet, fleet_registry};

on_every_forge![outside_it_nothing_is_opened_updated_or_closed];

fn outside_it_nothing_is_opened_updated_or_closed(kind: Kind) {
    let world = World::new(kind);
    sets(&world, &format!("window: {}", closed_window()));
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["none"]);
    world.registry.publish("web", "1.1.0");
    let outcome = world.run().wrote(NOTHING).exits(0);
    assert!(outcome.each("reason")[0].starts_with("the `window` is closed until 2"));

    sets(&world, &format!("window: [{}, '* * * * *']", closed_window()));
    world.run().wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    assert!(pull.body.contains("**Window:** newer versions are held outside `* "));

    sets(&world, &format!("window: {}", closed_window()));
    world.registry.publish("api", "1.1.0");
    let outcome = world.run().wrote(NOTHING).exits(0);
    assert_eq!(outcome.report()["automations"][0]["pullRequest"]["number"], pull.number);
    world.person.pushes("main", &[("flux/images.yaml", automation("renamed", "./apps", ""))]);
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["hold", "hold"]);
    assert_eq!(world.only_open_pull(), pull);
}

#[test]
fn plan_explain_and_apply_show_the_hold_of_one_automation() {
    let (bot, registry) = (Bot::new(), fleet_registry());
    fleet().iter().for_each(|(file, text)| bot.write(file, text));
    bot.write("flux/edge.yaml", automation("edge", "./edge", ""));
    bot.write("edge/web.yaml", app("web", "1.0.0"));
    let entry = format!("{{match: ns/images, window: {}}}", closed_window());
    bot.write(".imagebump.yaml", format!("timeZone: Europe/London\nautomations: [{entry}]"));
    registry.publish("web", "1.1.0");
    let run = |args: &[&str]| bot.run(&[args, &["--mirror", &registry.as_mirror()]].concat());

    let reason = "the `window` is closed until 2";
    run(&["plan"]).exits(0).says(reason);
    run(&["explain", "apps/web.yaml:1"]).exits(0).says(reason);
    let outcome = run(&["apply", "--output=json"]).exits(0);
    assert_eq!(outcome.changes(), ["ns/edge edge/web.yaml 1.1.0"]);
    let web = &outcome.report()["targets"][1];
    assert_eq!([&web["file"], &web["state"], &web["wanted"]], ["apps/web.yaml", "held", "1.1.0"]);
    assert!(web["reason"].as_str().unwrap().starts_with(reason));
    assert_eq!(std::fs::read_to_string(bot.path("apps/web.yaml")).unwrap(), app("web", "1.0.0"));
}

#[test]
fn a_setting_that_is_not_understood_is_named_with_its_line() {
    let bot = Bot::new();
    fleet().iter().for_each(|(file, text)| bot.write(file, text));
    for (setting, words) in [
        ("window: '* 25 * * *'", "25"),
        ("window: ['* * * * *', weekdays]", "weekdays"),
        ("window: 9", "`9` is no cron line"),
        ("timeZone: Mars/Base", "Mars/Base"),
        ("split: minor", "`none`, `major`, `kind`, `image`"),
        ("autoMerge: [small]", "`digest`, `build`, `patch`"),
        ("autoMerge: small", "`digest`, `build`, `patch`"),
        ("autoMerge: true", "`autoMerge: [patch]`"),
    ] {
        bot.write(".imagebump.yaml", format!("labels: []\n{setting}\n"));
        bot.run(&["check"]).exits(2).says(words).says(".imagebump.yaml:");
    }
}
