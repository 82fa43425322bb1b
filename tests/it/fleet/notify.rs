//! What `notify` tells a chat.

use crate::support::chat::Chat;
use crate::support::forge::{Kind, MergeStyle};
use crate::support::world::World;

#[test]
fn a_failure_and_a_stuck_update_are_told_once_and_again_when_they_clear() {
    let (world, chat) = (World::new(Kind::GitHub), Chat::start());
    let pass = |wait: &str| {
        world
            .run_settings(&format!("notify: [{{urlFile: chat, stuckAfter: {wait}}}]"), &[""])
            .outcome
            .hides("s3cret");
        chat.take()
    };
    world.bot.write("chat", format!("{}-wrong\n", chat.url));
    world.person.pushes("main", &[(".imagebump.yaml", "<!channel> @here: 1".to_owned())]);
    world
        .run_settings("notify: {urlFile: chat}", &[""])
        .outcome
        .says("not-notified")
        .hides("s3cret");
    world.bot.write("chat", format!("{}\n", chat.url));
    let told = pass("3d");
    assert!(
        told.contains("Failed: ") && told.contains("&lt;!channel&gt;") && !told.contains("@here"),
        "{told}"
    );
    assert_eq!(pass("3d"), "");

    world.person.pushes("main", &[(".imagebump.yaml", String::new())]);
    world.registry.publish("web", "1.1.0");
    assert!(pass("3d").ends_with("acme/fleet\n• Cleared: the error `settings` in .imagebump.yaml"));
    let told = pass("0s");
    assert!(
        told.contains("`registry.test/web` in apps/web.yaml: it waits to be merged http"),
        "{told}"
    );
    world.registry.publish("web", "1.2.0");
    assert_eq!(pass("0s"), "");
    let good = crate::support::manifests::app("web", "1.0.0");
    for text in [format!("{good}\n: ["), good] {
        world.person.pushes("main", &[("apps/web.yaml", text)]);
        let told = pass("0s");
        assert!(!told.contains("the update of"), "{told}");
    }
    world.forge.merge(world.only_open_pull().number, MergeStyle::Merge, true);
    assert!(pass("0s").contains("Cleared: the update of `registry.test/web`"));
    assert_eq!(pass("0s"), "");
}

#[test]
fn a_major_update_waits_too() {
    let compose =
        ("compose.yaml", "services: {web: {image: 'registry.test/web:1.0.0'}}\n".to_owned());
    let (world, chat) = (World::of(Kind::GitHub, &[compose]), Chat::start());
    world.registry.set("web", &["1.0.0", "2.0.0"]);
    world.bot.write("chat", &chat.url);
    world
        .run_settings("defaults: {follow: all}\nnotify: {urlFile: chat, stuckAfter: 0s}", &[""])
        .wrote(&["push", "open"]);
    assert!(chat.take().contains("compose.yaml: it waits to be merged http"));
}
