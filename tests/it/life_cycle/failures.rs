//! Failed lookups, broken files and refused pushes.

use super::NOTHING;
use crate::support::forge::{Kind, MergeStyle};
use crate::support::manifests::{app, marked, policy, policy_for};
use crate::support::world::{World, fleet};

on_every_forge![
    a_failed_lookup_keeps_its_bump_and_the_others_proceed,
    a_broken_file_drops_no_bump_and_closes_nothing,
    a_file_that_stops_parsing_keeps_its_bumps_while_the_others_proceed,
    two_policies_of_one_name_that_disagree_keep_the_bump_and_are_both_named,
    a_failed_lookup_ends_no_hold,
    a_branch_in_the_way_is_named_and_stays,
];

fn a_failed_lookup_keeps_its_bump_and_the_others_proceed(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.set("web", &["no-version"]);
    assert_eq!(
        world.run().wrote(&["edit"]).exits(1).diagnostics(),
        ["no-candidate flux/web.yaml:7"]
    );

    world.registry.set("web", &["1.0.0", "1.1.0"]);
    world.registry.fail("/web/", 503);
    world.registry.publish("api", "1.3.0");
    world.person.pushes("main", &[("apps/web.yaml", format!("{}more: 1\n", app("web", "1.0.0")))]);
    world.run().wrote(&["push", "edit"]).exits(1);
    assert_eq!(world.tags_on(&pull.head), ["1.1.0", "1.3.0"]);
    assert!(world.only_open_pull().body.contains("`1.1.0`"));

    world.registry.heal();
    world.run().wrote(&["edit"]).exits(0);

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

fn a_file_that_stops_parsing_keeps_its_bumps_while_the_others_proceed(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    let broken = |tag| app("web", tag) + "broken: [";
    world.person.pushes("main", &[("apps/web.yaml", broken("1.0.0"))]);
    // The second time, the branch itself starts from the broken file.
    for api in ["1.3.0", "1.4.0"] {
        world.registry.publish("api", api);
        world.run().wrote(&["push", "edit"]).exits(1).says("invalid-yaml");
        assert_eq!(world.tags_on(&pull.head), ["1.1.0", api]);
    }
    let file = world.person.git(&["show", &format!("origin/{}:apps/web.yaml", pull.head)]);
    assert_eq!(file, broken("1.1.0"));
    assert!(world.only_open_pull().body.contains("| `registry.test/web` | `1.0.0` | `1.1.0` |"));
    world.run().wrote(NOTHING).exits(1);

    // A line that cannot be found again is not guessed at.
    world.person.pushes("main", &[("apps/web.yaml", format!("  {}", broken("1.0.0")))]);
    assert_eq!(world.run().wrote(NOTHING).exits(1).each("action"), ["hold"]);

    world.person.pushes("main", &fleet());
    world.run().wrote(NOTHING).exits(0);
    world.forge.merge(pull.number, MergeStyle::Squash, true);
    assert_eq!(world.tags_on("main"), ["1.1.0", "1.4.0"]);
}

fn two_policies_of_one_name_that_disagree_keep_the_bump_and_are_both_named(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    let rival = policy_for("web", "registry.test/web", "policy: {semver: {range: 1.0.x}}");
    world.person.pushes("main", &[("flux/rival.yaml", rival)]);
    world.registry.publish("api", "1.3.0");
    let outcome = world.run().wrote(&["push", "edit"]).exits(1);
    outcome.says("ambiguous-policy").says("flux/rival.yaml:7").says("flux/web.yaml:7");
    assert_eq!(world.tags_on(&pull.head), ["1.1.0", "1.3.0"]);
    world.run().wrote(NOTHING).exits(1);

    world.person.pushes("main", &[("flux/rival.yaml", policy("web"))]);
    world.run().wrote(&["edit"]).exits(0);
}

fn a_failed_lookup_ends_no_hold(kind: Kind) {
    let (world, declined) = World::with_open_pull(kind);
    world.forge.close(declined.number);
    world.registry.fail("/web/", 403);
    world.person.pushes("main", &[("apps/api.yaml", marked("tag", "0.9.0", "api:tag"))]);
    world.run().wrote(&["push", "open"]).exits(1);
    world.registry.heal();
    world.run().wrote(&["edit"]).exits(0).says("declined");
    assert_eq!(world.tags_on(&declined.head), ["1.0.0", "1.0.0"]);
}

fn a_branch_in_the_way_is_named_and_stays(kind: Kind) {
    let world = World::new(kind);
    let branch = world.run().wrote(NOTHING).each("branch").remove(0);
    world.registry.publish("web", "1.1.0");
    for other in ["imagebump".to_owned(), format!("{branch}/x")] {
        world.person.creates(&other);
        assert_eq!(world.run().outcome.exits(1).says(&other).diagnostics(), ["git"]);
        assert!(world.person.tip(&other).is_some() && world.forge.pulls().is_empty());
        world.person.git(&["push", "--quiet", "origin", &format!(":{other}")]);
    }
}
