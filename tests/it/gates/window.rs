//! A closed window, and the automations whose own is open.

use super::promotion::stages;
use super::{NOTHING, settings, states, web};
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{app, automation, closed_window, policy};
use crate::support::world::World;

fn closed() -> String {
    format!("automations: [{{match: ns/prod, window: {}}}]", closed_window())
}

#[test]
fn a_shared_value_waits_for_every_window_but_an_offer_stays() {
    let files = [
        (
            "flux.yaml",
            policy("web") + &automation("all", "./", "") + &automation("prod", "prod", ""),
        ),
        ("prod/app.yaml", app("web", "1.0.0")),
        settings(&closed()),
    ];
    let folder = Folder::of(&files);
    assert_eq!(states(&folder.apply().exits(0).says("`window` is closed")), ["held 1.1.0"]);
    assert_eq!(folder.read("prod/app.yaml"), app("web", "1.0.0"));

    let world = World::of(Kind::GitLab, &files);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(NOTHING).exits(0);
    world.person.pushes("main", &[settings("")]);
    world.run().outcome.exits(0);
    let open = world.open_pulls().len();
    world.person.pushes("main", &[settings(&closed())]);
    world.run().outcome.exits(0);
    assert!(open > 0 && world.open_pulls().len() == open);
}

#[test]
fn it_holds_all_that_move_together() {
    let folder = Folder::of(&stages(&format!("together: [ns/web, ns/next]\n{}", closed())));
    let outcome = folder
        .plan()
        .exits(0)
        .says("1.1.0 moves only `together` with `ns/web`, where the `window` is closed");
    assert_eq!(states(&outcome), ["held 1.1.0", "held 2.0.0"]);
}

#[test]
fn check_warns_of_one_that_is_open_for_a_minute() {
    let outcome = web("window: '0 9-17 * * 1-5'").check().exits(0).says("`* 9-17 * * 1-5`");
    assert_eq!(outcome.diagnostics(), ["narrow-window .imagebump.yaml:1"]);
    assert!(web("window: '0-30 9 * * *'").check().exits(0).diagnostics().is_empty());
}
