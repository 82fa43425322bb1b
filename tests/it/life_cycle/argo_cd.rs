//! The pull requests of Applications, whose edits may make a key or a file.

use super::{NOTHING, sets};
use crate::support::forge::{Check, Kind, MergeStyle};
use crate::support::manifests::{application, pod};
use crate::support::world::World;

on_every_forge![a_new_file_is_refreshed_kept_merged_and_not_offered_again_after_a_revert];

const FILE: &str = "app/.argocd-source-shop.yaml";

fn world(kind: Kind, source: &str) -> World {
    let files = [
        ("app/kustomization.yaml", "resources: [pod.yaml]\n".to_owned()),
        ("app/pod.yaml", pod("registry.test/web:1.0.0")),
    ];
    let world = World::of(kind, &files);
    let shop =
        application("shop", &world.forge.repo_url(), source, "image-list: registry.test/web:1.x");
    world.person.pushes("main", &[("shop.yaml", shop)]);
    world.registry.publish("web", "1.0.1");
    world
}

fn a_new_file_is_refreshed_kept_merged_and_not_offered_again_after_a_revert(kind: Kind) {
    let world = world(kind, "path: app");
    assert_eq!(world.run().wrote(&["push", "open"]).exits(0).each("name"), ["argocd/shop"]);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "edit"]).exits(0);
    world.registry.fail("/web/", 403);
    world.run().wrote(&["edit"]).exits(1);
    world.registry.heal();
    let pull = world.only_open_pull();
    assert_eq!(pull.title, "Update registry.test/web to 1.1.0 for argocd/shop");

    world.forge.merge(pull.number, MergeStyle::Squash, true);
    world.run().wrote(NOTHING).exits(0);
    world.person.works_on("main", |person| {
        person.git(&["rm", "--quiet", FILE]);
        person.commit(&[], &[]);
    });
    world.run().wrote(NOTHING).exits(0).says("reverted");
}

#[test]
fn a_new_file_merges_by_itself_into_the_applications_own_branch() {
    let world = world(Kind::GitHub, "path: app, targetRevision: staging");
    world.run().wrote(NOTHING).exits(1).says("base branch `staging` does not exist");
    world.person.creates("staging");
    sets(&world, "autoMerge: patch");
    world.forge.require_checks();
    world.run().wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    assert_eq!(pull.base, "staging");
    world.forge.report(pull.number, Check::Passed);
    world.run().merged().exits(0);
}

#[test]
fn an_application_is_served_only_in_the_repository_that_it_names() {
    let world = world(Kind::GitLab, "path: app");
    world.run().wrote(&["push", "open"]).exits(0);
    let shop = application(
        "shop",
        "https://git.test/other/fleet",
        "path: app",
        "image-list: registry.test/web:1.x",
    );
    world.person.pushes("main", &[("shop.yaml", shop.clone() + "broken: [\n")]);
    world.run().wrote(NOTHING).exits(1);
    world.person.pushes("main", &[("shop.yaml", shop)]);
    world.run().wrote(&["edit", "delete"]).exits(0).says("another repository, `other/fleet`");
}
