//! What happens to the base branch, and to the branches beside the bot's.

use super::NOTHING;
use crate::support::forge::{Kind, MergeStyle, State};
use crate::support::manifests::automation;
use crate::support::world::World;

on_every_forge![
    after_a_force_push_an_untouched_branch_is_rebuilt,
    renaming_the_default_branch_leaves_one_pull_request_and_every_hold,
    a_merge_during_a_pass_opens_nothing_on_the_old_base,
    a_persons_copy_is_never_deleted,
];

fn after_a_force_push_an_untouched_branch_is_rebuilt(kind: Kind) {
    let world = World::new(kind);
    world.person.pushes("main", &[("secret.txt", "leaked".to_owned())]);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    world.person.works_on("main", |person| drop(person.git(&["reset", "--hard", "HEAD^"])));
    assert_eq!(world.run().outcome.exits(0).each("action"), ["update"]);
    let head = world.only_open_pull().head;
    assert_eq!(world.tags_on(&head)[0], "1.1.0");
    let parent = world.person.git(&["rev-parse", &format!("origin/{head}^")]);
    assert_eq!(Some(parent), world.person.tip("main"));

    world.person.pushes(&head, &[("notes.txt", "mine".to_owned())]);
    world.person.works_on("main", |person| person.commit(&[], &["--amend", "--message=Anew"]));
    assert_eq!(world.run().outcome.exits(0).each("action"), ["hold"]);
}

fn renaming_the_default_branch_leaves_one_pull_request_and_every_hold(kind: Kind) {
    let (world, declined) = World::with_open_pull(kind);
    world.forge.close(declined.number);
    world.registry.publish("api", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    for name in ["trunk", "live"] {
        world.forge.rename_default_branch(name);
        world.run().outcome.exits(0);
        let pull = world.only_open_pull();
        assert_eq!(
            (&*pull.base, world.tags_on(&pull.head)),
            (name, ["1.0.0", "1.1.0"].map(String::from))
        );
        world.run().wrote(NOTHING).exits(0);
    }
}

fn a_merge_during_a_pass_opens_nothing_on_the_old_base(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    world.registry.publish("web", "1.2.0");
    let (forge, route) = (world.forge.clone(), super::edit_method_and_route(kind).1);
    world
        .forge
        .before_next("GET", route, move || forge.merge(pull.number, MergeStyle::Squash, false));
    world.run().wrote(&["push", "open"]).exits(0);
    let head = world.only_open_pull().head;
    assert_eq!(world.tags_on(&head)[0], "1.2.0");
    let parent = world.person.git(&["rev-parse", &format!("origin/{head}^")]);
    assert_eq!(Some(parent), world.person.tip("main"));
}

fn a_persons_copy_is_never_deleted(kind: Kind) {
    let (world, pull) = World::with_open_pull(kind);
    let copies = [
        "imagebump/keep".to_owned(),
        "imagebump/keep-20260101".to_owned(),
        format!("{}--keep-20260101", pull.head),
    ];
    world.tags_on(&pull.head);
    for copy in &copies {
        world.person.git(&["push", "origin", &format!("origin/{}:refs/heads/{copy}", pull.head)]);
    }
    world.run().wrote(NOTHING).exits(0);
    world.person.pushes("main", &[("flux/images.yaml", automation("idle", "./flux", ""))]);
    world.run().wrote(&["edit", "delete"]).exits(0);
    world.run().wrote(NOTHING).exits(0);
    assert_eq!(world.forge.pulls()[0].state, State::Closed);
    assert!(copies.iter().all(|copy| world.person.tip(copy).is_some()));
}
