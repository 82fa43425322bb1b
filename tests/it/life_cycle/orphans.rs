//! Automations that are deleted or renamed, or only seem so.

use super::NOTHING;
use crate::support::forge::{Git, Kind, State};
use crate::support::manifests::{app, automation, object};
use crate::support::world::{Person, World, fleet};

on_every_forge![
    a_renamed_or_deleted_automation_has_its_pull_request_closed,
    the_old_pull_request_stays_until_the_new_one_has_every_bump
];

fn defines(world: &World, branch: &str, text: String) {
    world.person.pushes(branch, &[("flux/images.yaml", text)]);
}

/// One that has nothing to update, so that the implicit automation stays out of it.
fn idle() -> String {
    automation("idle", "flux", "")
}

fn a_renamed_or_deleted_automation_has_its_pull_request_closed(kind: Kind) {
    let (world, declined) = World::with_open_pull(kind);
    world.forge.close(declined.number);
    world.registry.publish("api", "1.3.0");
    world.run().wrote(&["push", "open"]).exits(0);

    defines(&world, "main", automation("renamed", "apps", ""));
    let dry = world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]);
    assert_eq!(dry.wrote(NOTHING).each("action"), ["open", "close"]);
    let outcome = world.run().wrote(&["push", "open", "edit", "delete"]).exits(0);
    assert_eq!(outcome.each("name"), ["ns/renamed", &declined.head]);
    let [_, old, new] = world.forge.pulls().try_into().unwrap();
    assert!(old.state == State::Closed && old.body.contains("its automation was deleted"));
    assert_eq!(world.tags_on(&new.head), ["1.0.0", "1.3.0"]);

    // A pass that dies before it deletes the branch is finished by the next.
    defines(&world, "main", idle());
    world.forge.fail("GET", "git-receive-pack", 403);
    world.run().wrote(&["edit"]).exits(1);
    world.forge.heal();
    assert_eq!(world.run().wrote(&["delete"]).exits(0).each("action"), ["none", "delete"]);

    defines(&world, "main", automation("renamed", "apps", ""));
    world.run().wrote(&["push", "open"]).exits(0);
}

#[test]
fn what_may_hide_an_automation_closes_nothing() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    let own = automation("images", "apps", "");
    let source = |spec: &str| object("GitRepository", "fleet", spec);
    let sync = |path: &str| {
        let spec = format!("path: '{path}', sourceRef: {{kind: GitRepository, name: fleet}}");
        object("Kustomization", "more", &spec).replace("image.", "kustomize.")
    };
    let other = object("GitRepository", "other", "url: 'https://example.com/acme/other'");
    let home = source(&format!("url: '{}'", world.forge.repo_url()));
    for hidden in [
        own.clone() + "broken: [",
        own.replace("Automation", "Automaton"),
        automation("images", "../outside", ""),
        automation("images", "${FOLDER}", ""),
        automation("'${NAME}'", "flux", ""),
        automation("images", "apps", "git: {checkout: {ref: {branch: missing}}}"),
        own.clone() + &source("ref: {branch: a}") + &source("ref: {branch: b}"),
        own.replace("name: fleet", "name: other") + &other + &home,
        own.clone() + "sops: {version: 3.9.0}",
        sync("missing"),
        sync("${CLUSTER}"),
    ] {
        world.person.pushes("main", &[("flux/images.yaml", hidden), ("flux/idle.yaml", idle())]);
        world.run().wrote(NOTHING).says("its automation was not found, but");
    }
}

fn the_old_pull_request_stays_until_the_new_one_has_every_bump(kind: Kind) {
    let (world, _) = World::with_open_pull(kind);
    defines(&world, "main", automation("renamed", "apps", ""));
    world.registry.fail("/web/", 403);
    world.run().wrote(NOTHING).exits(1).says("this pass had an error");
    world.registry.heal();
    world.run().wrote(&["push", "open", "edit", "delete"]).exits(0);
}

#[test]
fn an_edited_or_retargeted_pull_request_outlives_its_automation() {
    let (world, pull) = World::with_open_pull(Kind::GitLab);
    defines(&world, "main", idle());
    world.person.creates("release");
    world.forge.retarget(pull.number, "release");
    world.run().wrote(NOTHING).exits(0);
    world.forge.retarget(pull.number, "main");
    world.person.pushes(&pull.head, &[("apps/api.yaml", app("api", "0.1.0"))]);
    world.run().wrote(NOTHING).exits(0).says("edited by hand");
}

#[test]
fn entries_that_read_other_branches_close_only_what_they_all_lost() {
    let world = World::new(Kind::GitLab);
    let onto_main = |name| automation(name, "apps", "git: {checkout: {ref: {branch: main}}}");
    world.person.creates("edge");
    defines(&world, "edge", onto_main("images") + &onto_main("extra"));
    world.registry.publish("web", "1.1.0");
    let (main, edge) = (|| world.run_entries(&[""]), || world.run_entries(&["branch: edge"]));
    main().wrote(&["push", "open"]).exits(0);
    edge().wrote(&["push", "open", "edit"]).exits(0);
    world.run_entries(&["", "branch: edge"]).wrote(NOTHING).exits(0);

    defines(&world, "main", idle());
    main().wrote(&["edit"]).exits(0);
    world.run_entries(&["", "branch: edge"]).wrote(NOTHING).exits(0);
    assert_eq!(world.open_pulls().len(), 2);

    defines(&world, "edge", onto_main("extra"));
    edge().wrote(&["edit", "delete"]).exits(0);
    assert!(world.only_open_pull().head.contains("extra"));
}

#[test]
fn a_pass_without_the_lender_or_with_variables_closes_nothing() {
    let world = World::of(Kind::GitLab, &fleet());
    defines(&world, "main", idle());
    Git::at(&world.bot.path("")).run(&[
        "init",
        "--quiet",
        "--bare",
        "--initial-branch=main",
        "lender",
    ]);
    let lent = |text| [("images.yaml", text)];
    let files = lent(automation("images", "apps", "") + &fleet()[0].1);
    let lender = Person::founds(world.bot.path("lender").to_str().unwrap(), &files);
    let borrowing = || world.run_entries(&["policiesFrom: ./lender"]);
    world.registry.publish("web", "1.1.0");
    borrowing().wrote(&["push", "open"]).exits(0);
    world.run().wrote(NOTHING).exits(0);
    lender.pushes("main", &lent(automation("images", "apps", "") + "broken: ["));
    borrowing().wrote(NOTHING).says("its automation was not found, but");
    lender.pushes("main", &lent(String::new()));
    borrowing().wrote(&["edit", "delete"]).exits(0);

    defines(&world, "main", automation("'${CLUSTER}'", "apps", ""));
    for cluster in ["--var=CLUSTER=a", "--var=CLUSTER=b"] {
        let pass = world.run_with(&[cluster, "--mirror", &world.registry.as_mirror()]);
        pass.wrote(&["push", "open"]).exits(0);
    }
}

#[test]
fn a_slip_in_the_only_automation_or_in_a_policy_closes_nothing_and_widens_nothing() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    let own = automation("images", "apps", "");
    for (from, to) in [
        ("Automation", "Automaton"),
        ("kind: Image", "Kind: Image"),
        ("fluxcd.io", "flux.io"),
        ("apiVersion: image.toolkit.fluxcd.io/v1\n", ""),
    ] {
        defines(&world, "main", own.replace(from, to));
        world.run().wrote(NOTHING).says("misspelt-object");
    }
    let web = fleet().remove(0);
    world.person.pushes(
        "main",
        &[("flux/images.yaml", own), (web.0, web.1.replace("ImagePolicy", "ImagePolcy"))],
    );
    assert_eq!(world.run().outcome.says("misspelt-object").changes().len(), 1);
    assert_eq!(world.open_pulls().len(), 1);
}

#[cfg(unix)]
#[test]
fn an_automation_behind_a_link_is_not_gone() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    world.person.works_on("main", |person| {
        person.commit(
            &[("flux/images.yaml", "../../outside.yaml".into()), ("flux/idle.yaml", idle())],
            &[],
        );
        let blob = person.git(&["rev-parse", "HEAD:flux/images.yaml"]);
        person.git(&[
            "update-index",
            "--cacheinfo",
            &format!("120000,{},flux/images.yaml", blob.trim()),
        ]);
        person.git(&["commit", "--quiet", "--message=A link"]);
    });
    world.run().wrote(NOTHING).says("a YAML file or link is not read");
}
