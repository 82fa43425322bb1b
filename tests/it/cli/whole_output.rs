//! All that each command prints, so that a renamed field, variant or word fails a test.
//!
//! `INSTA_UPDATE=always cargo test --test it whole_output` rewrites the snapshots.

use regex::Regex;

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::forge::{Check, Kind};
use crate::support::image::Image;
use crate::support::manifests::{
    AUTOMATED, ONE_X, app, automation, deployment, marked, policy, policy_for,
};
use crate::support::registry::Registry;
use crate::support::world::World;

const FORMATS: [&str; 2] = ["text", "json"];

/// A value in each state, a bump of each kind, a tag in each standing, a warning and an error.
fn shop() -> Vec<(&'static str, String)> {
    let web = format!("filterTags: {{pattern: '^[0-9]'}}, {ONE_X}");
    let any = "policy: {semver: {range: '*'}}";
    let policies = [
        policy_for("web", "registry.test/web", &web),
        policy("api"),
        policy("gone"),
        policy_for("db", "registry.test/db", any),
        policy_for(
            "pinned",
            "registry.test/db",
            &format!("digestReflectionPolicy: Always, interval: 1h, {any}"),
        ),
    ];
    let standings = ["1.0.9", "a.sig", "latest", "1.x.y", "2.0.0"];
    let standings = standings.iter().enumerate();
    let db = [("major", "1.0.0"), ("patch", "2.0.0"), ("current", "2.0.1"), ("down", "3.0.0")];
    let stale = format!("registry.test/db:2.0.1@sha256:{}", "0".repeat(64));
    vec![
        (".imagebump.yaml", "minimumAge: 72h\ntrustBuildTime: true\n".to_owned()),
        ("flux/policies.yaml", policies.concat()),
        ("flux/images.yaml", automation("images", "./apps", "")),
        ("apps/web.yaml", marked("image", "registry.test/web:1.0.0", "web")),
        ("apps/api.yaml", app("api", "1.0.0")),
        ("apps/gone.yaml", app("gone", "1.0.0")),
        ("apps/typo.yaml", app("wbe", "1.0.0")),
        ("apps/db.yaml", db.map(|(key, tag)| marked(key, tag, "db:tag")).concat()),
        ("apps/pinned.yaml", marked("image", &stale, "pinned")),
        (
            "apps/standings.yaml",
            standings.map(|(n, tag)| marked(&format!("tag{n}"), tag, "web:tag")).collect(),
        ),
        ("apps/unmanaged.yaml", deployment("", "registry.test/db:2.0.0")),
    ]
}

fn publish_shop(registry: &Registry) {
    let both = ["linux/amd64", "linux/arm64"];
    let build = |image, tag, platforms: &[&str]| {
        registry.push(image, tag, &Image::described(tag, platforms, "2024-01-01T00:00:00Z", &[]));
    };
    for tag in ["1.0.0", "1.1.0", "1.3.0-rc.1", "1.x.y", "2.0.0", "a.sig", "latest"] {
        build("web", tag, &both);
    }
    build("web", "1.2.0", &both[..1]);
    build("api", "1.0.0", &both);
    build("api", "1.1.0", &both[..1]);
    for tag in ["1.0.0", "2.0.0", "2.0.1"] {
        build("db", tag, &both);
    }
}

fn shop_folder() -> Folder {
    let folder = Folder::empty();
    shop().iter().for_each(|(file, text)| folder.write(file, text));
    publish_shop(&folder.registry);
    folder
}

/// The exit status and both streams, without what differs from run to run.
fn shown(outcome: &Outcome) -> String {
    let Outcome { code, stdout, stderr } = outcome;
    let mut text = format!("--- exit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}");
    for (pattern, name) in [
        (r"127\.0\.0\.1:\d+", "HOST"),
        (r"\b[0-9a-f]{40}\b", "COMMIT"),
        (r"imagebump:text [0-9a-f]+", "imagebump:text HASH"),
        (r"\d+ days", "N days"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
        (concat!(r#""version": ""#, env!("CARGO_PKG_VERSION")), r#""version": "RELEASE"#),
    ] {
        text = Regex::new(pattern).unwrap().replace_all(&text, name).into_owned();
    }
    text
}

/// One snapshot for each format, each from a new folder.
fn assert_prints(name: &str, folder: fn() -> Folder, command: &[&str], formats: &[&str]) {
    for format in formats {
        let outcome = folder().run(&[command, &["--output", format]].concat());
        insta::assert_snapshot!(format!("{name}_{format}"), shown(&outcome), &command.join(" "));
    }
}

#[test]
fn plan() {
    assert_prints("plan", shop_folder, &["plan"], &FORMATS);
}

#[test]
fn apply() {
    assert_prints("apply", shop_folder, &["apply"], &FORMATS);
}

#[test]
fn check() {
    assert_prints("check", shop_folder, &["check"], &["text", "json", "sarif", "github"]);
    assert_prints("coverage", shop_folder, &["check", "--coverage"], &FORMATS);
}

#[test]
fn explain() {
    assert_prints("explain_policy", shop_folder, &["explain", "ns:web"], &FORMATS);
    assert_prints("explain_unknown", shop_folder, &["explain", "apps/gone.yaml:1"], &FORMATS);
}

#[test]
fn init_and_migrate() {
    fn workload(annotations: &str, tag: &str) -> String {
        format!(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app\n{annotations}\
             spec:\n  template:\n    spec:\n      containers:\n        - name: web\n          \
             image: registry.test/web:{tag}\n"
        )
    }
    let folder = || {
        let v1 = format!("  annotations:\n    {AUTOMATED}\n    fluxcd.io/tag.web: semver:~1.0\n");
        Folder::of(&[
            ("plain.yaml", workload("", "1.0.0")),
            ("latest.yaml", workload("", "latest")),
            ("v1.yaml", workload(&v1, "1.0.0")),
        ])
    };
    assert_prints("init", folder, &["init"], &FORMATS);
    assert_prints("migrate", folder, &["migrate"], &FORMATS);
}

fn pass(world: &World, forge: &str, format: &str, more: &[&str]) -> String {
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    let args = ["run", "--repo", &url, "--forge", forge, "--mirror", &mirror, "--output", format];
    shown(&world.bot.run(&[&args, more].concat()))
}

#[test]
fn run() {
    for format in FORMATS {
        let world = World::of(Kind::GitHub, &shop());
        publish_shop(&world.registry);
        insta::assert_snapshot!(format!("run_{format}"), pass(&world, "github", format, &[]));
    }
}

#[test]
fn run_with_each_action() {
    for format in FORMATS {
        let flux = policy("web") + &automation("images", ".", "");
        let files = [("flux.yaml", flux), ("web.yaml", app("web", "1.0.0"))];
        let world = World::of(Kind::GitLab, &files);
        let mut passes = String::new();
        let mut step = |title: &str, forge: &str, tags: &[&str], more: &[&str]| {
            world.registry.set("web", tags);
            passes += &format!("=== {title}\n{}\n", pass(&world, forge, format, more));
        };
        step("push", "git", &["1.0.0", "1.0.1"], &[]);
        step("delete", "git", &["1.0.0"], &[]);
        step("dry run", "gitlab", &["1.0.0", "1.0.1"], &["--dry-run"]);
        step("open", "gitlab", &["1.0.0", "1.0.1"], &[]);
        step("none", "gitlab", &["1.0.0", "1.0.1"], &[]);
        step("close", "gitlab", &["1.0.0"], &[]);

        world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: patch".to_owned())]);
        world.forge.require_checks();
        step("open, to be merged", "gitlab", &["1.0.0", "1.0.2"], &[]);
        step("update", "gitlab", &["1.0.0", "1.0.3"], &[]);
        world.forge.report(world.only_open_pull().number, Check::Passed);
        step("merge", "gitlab", &["1.0.0", "1.0.3"], &[]);

        world.forge.fail("POST", "/merge_requests", 403);
        step("fail", "gitlab", &["1.0.3", "1.1.0"], &[]);
        world.forge.heal();
        step("open after the failure", "gitlab", &["1.0.3", "1.1.0"], &[]);
        world.person.pushes(&world.only_open_pull().head, &[("note.txt", "Mine".to_owned())]);
        step("hold", "gitlab", &["1.0.3", "1.2.0"], &[]);
        insta::assert_snapshot!(format!("actions_{format}"), passes);
    }
}
