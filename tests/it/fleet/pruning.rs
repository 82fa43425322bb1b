//! What passes leave on disk.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::support::forge::Kind;
use crate::support::manifests::policy;
use crate::support::world::{Person, World};

fn files(folder: &Path) -> BTreeSet<PathBuf> {
    let all = WalkDir::new(folder).into_iter().flatten();
    all.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

#[test]
fn an_idle_pass_makes_no_commit() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    world.person.pushes("main", &[("README.md", "The base moves on.".to_owned())]);
    world.run().wrote(&[]).exits(0).hides("fast-import");
    let before = files(&world.bot.path(".cache"));
    world.run().wrote(&[]).exits(0).says("running git").hides("fast-import");
    assert_eq!(files(&world.bot.path(".cache")), before);
}

#[test]
fn a_repository_that_is_served_and_has_the_policies_of_another_is_downloaded_once() {
    let world = World::new(Kind::GitHub);
    let (url, folder) = world.forge.add_sibling();
    Person::founds(&folder, &[("policy.yaml", policy("spare"))]);
    let (own, flag) = (world.forge.repo_url(), world.forge.flag());
    let entries = format!(
        "repositories:\n- {{url: '{url}', forge: git}}\n- {{url: '{own}', forge: {flag}, policiesFrom: '{url}'}}\n"
    );
    world.bot.write("bot.yaml", entries);
    let run = || {
        world
            .bot
            .run(&["run", "--config=bot.yaml", "--mirror", &world.registry.as_mirror(), "-vv"])
            .exits(0)
    };
    run().says("fetch --quiet");
    run().hides("fetch --quiet");
}

#[test]
fn what_has_long_been_unused_goes_and_a_persons_files_stay() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    let cache = world.bot.path(".cache/imagebump");
    let foreign = [
        "git/project/README",
        "git/project.bundle-0123456789abcdef",
        "memory/backup-2026010112000000",
        "memory/0123456789abcdef.txt",
    ];
    let unused = [
        "git/0123456789abcdef/HEAD",
        "memory/0123456789abcdef0123456789abcdef",
        "images-4/tag-0123456789abcdef",
    ];
    for name in foreign.iter().chain(&unused).chain(&["git/0123456789abcdef.lock"]) {
        world.bot.write(&format!(".cache/imagebump/{name}"), "");
    }
    for file in files(&cache) {
        File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(31 * 86_400))
            .unwrap();
    }
    world.run().wrote(&[]).exits(0);
    assert!(foreign.iter().all(|name| fs::exists(cache.join(name)).unwrap()));
    assert!(!unused.iter().any(|name| fs::exists(cache.join(name)).unwrap()));
    world.run().wrote(&[]).exits(0).hides("fetch --quiet");
}
