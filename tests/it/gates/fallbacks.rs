//! What a gate may offer in place of the policy's choice.

use super::promotion::stages;
use super::{AMD, BOTH, NOTHING, OLD, push, settings, states, web};
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::image::{Image, ago};
use crate::support::manifests::{app, marked};
use crate::support::world::World;

#[test]
fn a_downgrade_goes_no_deeper_than_the_policy_asks() {
    let folder = Folder::of(&stages("promoteFrom: ns/staging"));
    for current in ["1.3.0-hotfix.1", "1.3.0"] {
        folder.write("prod/app.yaml", app("web", current));
        assert_eq!(states(&folder.plan().exits(0))[0], "held 1.1.0");
    }
    folder.write("staging/app.yaml", app("next", "1.1.0"));
    assert_eq!(states(&folder.plan().exits(0))[0], "bump 1.1.0");
}

#[test]
fn a_value_with_no_place_in_the_order_gets_no_older_candidate() {
    let folder = web("minimumAge: 72h\ntrustBuildTime: true");
    let young = push(&folder.registry, "1.1.0", BOTH, &ago(1));
    folder.write("app.yaml", app("web", "main-abc"));
    assert_eq!(states(&folder.plan().exits(0).says("younger")), ["held 1.1.0"]);
    folder.write("app.yaml", marked("digest", &format!("sha256:{}", "a".repeat(64)), "web:digest"));
    assert_eq!(states(&folder.plan().exits(0)), [format!("held {young}")]);
}

#[test]
fn such_a_value_keeps_the_bump_that_is_on_offer() {
    let world = World::new(Kind::GitLab);
    let files = [
        settings("minimumAge: 72h\ntrustBuildTime: true"),
        ("apps/web.yaml", app("web", "main-abc")),
    ];
    world.person.pushes("main", &files);
    push(&world.registry, "1.1.0", BOTH, OLD);
    world.run().wrote(&["push", "open"]).exits(0);
    push(&world.registry, "1.2.0", BOTH, OLD);
    push(&world.registry, "1.3.0", BOTH, &ago(1));
    assert_eq!(states(&world.run().outcome.exits(0))[1], "bump 1.1.0");
}

#[test]
fn a_name_moves_only_with_its_tag() {
    let folder = web("minimumAge: 72h\ntrustBuildTime: true");
    push(&folder.registry, "1.1.0", BOTH, OLD);
    push(&folder.registry, "1.3.0", BOTH, &ago(1));
    let name = marked("repository", "old.test/web", "web:name");
    folder.write("other.yaml", name.clone() + &app("web", "1.2.0"));
    let expected = ["bump 1.1.0", "held registry.test/web", "held 1.3.0"];
    assert_eq!(states(&folder.plan().exits(0)), expected);
    folder.write(
        "other.yaml",
        name.clone() + &app("web", "1.2.0") + &marked("b2", "1.0.0", "web:tag"),
    );
    assert!(folder.plan().exits(0).says("needs the image's new name").changes().is_empty());
    folder.write("other.yaml", name + &app("web", "1.0.0"));
    let expected = ["bump 1.1.0", "bump registry.test/web", "bump 1.1.0"];
    assert_eq!(states(&folder.plan().exits(0)), expected);
}

#[test]
fn a_renamed_image_is_compared_with_the_old_one() {
    let folder = web("");
    folder.registry.push("old", "0.9.0", &Image::described("old", BOTH, OLD, &[]));
    push(&folder.registry, "1.1.0", AMD, OLD);
    folder.write("app.yaml", marked("image", "registry.test/old:0.9.0", "web"));
    let outcome = folder.plan().exits(0).says("1.1.0 lacks linux/arm64");
    assert_eq!(states(&outcome), ["bump registry.test/web:1.0.0"]);
}

#[test]
fn a_checked_offer_is_not_swapped_for_an_unchecked_tag() {
    let world = World::new(Kind::GitLab);
    for (tag, platforms) in [("1.0.0", BOTH), ("1.1.0", BOTH), ("1.2.0", AMD)] {
        push(&world.registry, tag, platforms, OLD);
    }
    let branch = world.run().wrote(&["push", "open"]).exits(0).each("branch").remove(0);
    let tip = world.person.tip(&branch);
    std::fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    world.registry.fail("/manifests/", 403);
    let outcome = world.run().outcome.exits(0).says("so the checked 1.1.0 stays");
    assert_eq!((&*states(&outcome)[1], world.person.tip(&branch)), ("bump 1.1.0", tip));
    world.run().wrote(NOTHING).exits(0);
}
