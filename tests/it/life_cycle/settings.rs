//! Settings whose automation is not found, or is supplied by another repository.

use super::{NOTHING, merge_state, sets};
use crate::support::forge::{Check, Git, Kind};
use crate::support::manifests::{app, automation, closed_window, policy, source};
use crate::support::world::{Person, World};

on_every_forge![
    a_gate_whose_automation_is_not_found_stops_every_base,
    a_lenders_entries_apply_and_can_only_be_tightened,
    a_tenant_that_is_served_is_not_foreign_and_hears_of_a_policy_that_is_hidden,
];

fn a_gate_whose_automation_is_not_found_stops_every_base(kind: Kind) {
    let on_release = automation("prod", "apps", "git: {checkout: {ref: {branch: release}}}");
    let files = [
        ("flux.yaml", policy("web") + &automation("staging", "apps", "") + &on_release),
        ("apps/web.yaml", app("web", "1.0.0")),
        (".imagebump.yaml", "automations: [{match: ns/prd, minimumAge: 3d}]".to_owned()),
    ];
    let world = World::of(kind, &files);
    world.person.creates("release");
    world.registry.publish("web", "1.1.0");
    world.run().wrote(NOTHING).exits(1).says("`match: ns/prd` names no automation");

    // It might be in the file that cannot be read.
    let broken = automation("prd", "apps", "") + "broken: [\n";
    world.person.pushes("main", &[("more.yaml", broken)]);
    world.run().wrote(NOTHING).exits(1);

    world.person.pushes("main", &[("more.yaml", String::new())]);
    sets(&world, "automations: [{match: ns/prd, labels: []}]");
    assert_eq!(world.run().outcome.exits(0).each("action"), ["open", "open"]);
}

/// A tenant that is behind, and the repository `fleet.git` that supplies its automation `ns/shop`.
fn tenant(kind: Kind, lent_settings: &str) -> (World, Person) {
    let world = World::of(kind, &[("apps/web.yaml", app("web", "1.0.0"))]);
    world.registry.publish("web", "1.0.1");
    let init = ["init", "--quiet", "--bare", "--initial-branch=main", "fleet.git"];
    Git::at(&world.bot.path("")).run(&init);
    let objects = source("shop", "x").replace("https://git.test/x", &world.forge.repo_url())
        + &automation("shop", "apps", "").replace("name: fleet}", "name: shop}")
        + &source("blog", "acme/blog")
        + &policy("web");
    let files = [("all.yaml", objects), (".imagebump.yaml", lent_settings.to_owned())];
    let lender = Person::founds(world.bot.path("fleet.git").to_str().unwrap(), &files);
    (world, lender)
}

fn a_lenders_entries_apply_and_can_only_be_tightened(kind: Kind) {
    let entry = |keys: &str| format!("automations: [{{match: ns/shop, {keys}}}]\n");
    let closed = format!("window: {}", closed_window());
    let (world, lender) = tenant(kind, &entry(&closed));
    let lends = |text: String| lender.pushes("main", &[(".imagebump.yaml", text)]);
    let run = || world.run_entries(&["policiesFrom: fleet.git"]);
    world.forge.require_checks();
    sets(&world, &entry("window: []"));
    run().wrote(NOTHING).exits(0).says("the `window` is closed");

    let hour = closed_window();
    lends(entry(&format!("window: {hour}")) + "timeZone: Asia/Tokyo\n");
    run().wrote(NOTHING).exits(0).says("JST");

    lends(entry("minimumAge: 520w"));
    sets(&world, &entry("minimumAge: 0"));
    run().wrote(NOTHING).exits(0).says("minimumAge");

    lends(entry("minimumAge: 520w").replace("shop", "shp"));
    sets(&world, "");
    run().wrote(NOTHING).exits(1).says("correct it in that repository");

    lends(entry("autoMerge: digest") + "minimumAge: 520w\n");
    sets(&world, &entry("autoMerge: [digest, patch]"));
    let outcome = run().wrote(&["push", "open"]).exits(0);
    assert_eq!(
        merge_state(&outcome),
        "off `autoMerge` does not list `patch`, the kind of the update of `ns/web`; merge it by hand"
    );

    let number = world.only_open_pull().number;
    world.forge.report(number, Check::Passed);
    lends(entry("autoMerge: patch"));
    sets(&world, "autoMerge: false");
    run().outcome.exits(0);
    assert!(!world.forge.is_merged(number));
    sets(&world, "");
    run().merged().exits(0);
}

fn a_tenant_that_is_served_is_not_foreign_and_hears_of_a_policy_that_is_hidden(kind: Kind) {
    let (world, _lender) = tenant(kind, "");
    world.person.pushes("main", &[("policy.yaml", policy("web"))]);
    let tenant = format!(
        "- {{url: '{}', forge: {}, policiesFrom: fleet.git}}",
        world.forge.repo_url(),
        world.forge.flag()
    );
    let codes = |more: &str| {
        world.bot.write("bot.yaml", format!("repositories:\n- {{url: fleet.git}}\n{more}\n"));
        let mirror = world.registry.as_mirror();
        world.bot.run(&["run", "--config=bot.yaml", "--dry-run", "--mirror", &mirror]).exits(0)
    };
    codes("").says("foreign-automation");
    codes(&tenant).hides("foreign-automation").says("warning[hidden-policy] policy.yaml:");
}
