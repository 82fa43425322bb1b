//! The command `report`.

use serde_json::json;

use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::image::Image;
use crate::support::manifests::{app, pod, policy};
use crate::support::world::World;

#[test]
fn it_lists_every_image_with_its_age_and_the_newest_versions() {
    let files = [
        ("flux.yaml", policy("web")),
        ("web.yaml", app("web", "1.0.0")),
        ("=cmd|a,\"b.yaml", pod("web:1.0.0")),
    ];
    let folder = Folder::of(&files);
    for name in ["web", "library/web"] {
        for tag in ["1.0.0", "1.1.0", "2.0.0"] {
            folder.registry.push(
                name,
                tag,
                &Image::described(tag, &["linux/amd64"], "2024-01-01T00:00:00Z", &[]),
            );
        }
    }
    let rows = |more: &[&str]| {
        let all = folder.run(&[&["report", "--output=json"], more].concat()).exits(0).json();
        let keys = ["image", "version", "built", "newestInRange", "newest", "state"];
        json!(Vec::from_iter(
            all["images"].as_array().unwrap().iter().map(|row| keys.map(|key| row[key].clone()))
        ))
    };
    let marked =
        json!(["registry.test/web", "1.0.0", "2024-01-01T00:00:00Z", "1.1.0", "2.0.0", "bump"]);
    assert_eq!(rows(&[]), json!([["web", "1.0.0", null, null, null, "unmanaged"], marked]));
    assert_eq!(
        rows(&["--follow=all"]),
        json!([["web", "1.0.0", "2024-01-01T00:00:00Z", "1.1.0", "2.0.0", "bump"], marked])
    );
    folder
        .run(&["report"])
        .exits(0)
        .says("2 references: 1 behind the newest version, 1 not compared.")
        .says(" days");
    folder
        .run(&["report", "--output=csv"])
        .exits(0)
        .says("\"repository\",\"base\",")
        .says(",\"'=cmd|a,\"\"b.yaml\",\"6\",\"web\",");
    folder.run(&["plan", "--output=csv"]).exits(2).says("for `report` only");
}

#[test]
fn for_a_fleet_it_knows_the_pull_requests_and_writes_nothing() {
    let (world, pull) = World::with_open_pull(Kind::GitLab);
    world.run_entries(&[""]).outcome.exits(0);
    let report = || {
        let memory = world.person.reads_memory();
        let outcome = world.bot.run(&[
            "report",
            "--config=bot.yaml",
            "--mirror",
            &world.registry.as_mirror(),
        ]);
        assert_eq!(world.person.reads_memory(), memory);
        outcome.exits(0).says(&world.forge.repo_url())
    };
    report().says("its update waits in http");
    world.forge.close(pull.number);
    report().says("declined in pull request 1");
    assert!(world.open_pulls().is_empty());
}
