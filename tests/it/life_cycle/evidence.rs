//! What a body tells of a bump, where that comes from, and that it never causes a write.

use regex::Regex;

use super::{NOTHING, sets};
use crate::support::forge::{Forge, Kind, Release, Source};
use crate::support::image::Image;
use crate::support::manifests::{app, marked, policy};
use crate::support::registry::Registry;
use crate::support::world::{Person, World, fleet};

on_every_forge![
    a_body_has_release_notes_commits_and_links,
    a_source_that_is_not_public_is_quoted_only_if_the_operator_says_so,
];

const COMMITS: [&str; 4] =
    ["Start", "Retry uploads\n\nA long story.", "Fixes #1 for @all", "/close <b>`it`</b>"];
const RELEASES: [Release; 4] = [
    release("v1.0.0", "Too old"),
    release("v1.0.1", "Uploads are retried."),
    Release { is_draft: true, ..release("v1.0.2", "Not yet announced") },
    release("v1.1.0", "## New\r\n\r\n* Carts by @all, closes #1\n/merge\n<!-- imagebump:end -->"),
];

const fn release(tag: &'static str, text: &'static str) -> Release {
    Release { tag, text, is_draft: false }
}

/// Pushes an image whose labels name this source and revision.
fn build(registry: &Registry, (image, tag): (&str, &str), page: &str, revision: &str) -> String {
    let labels = [("source", page), ("revision", revision)]
        .map(|(name, value)| (format!("org.opencontainers.image.{name}"), value));
    let labels = labels.each_ref().map(|(name, value)| (name.as_str(), *value));
    let platforms = ["linux/amd64", "linux/arm64"];
    registry.push(image, tag, &Image::described(tag, &platforms, "2024-03-01T10:00:00Z", &labels))
}

/// The image's 1.0.0 and `tag`, from the first and last commit.
fn builds(world: &World, (image, tag): (&str, &str), (source, page): &(Source, String)) {
    build(&world.registry, (image, "1.0.0"), page, &source.commits[0].0);
    build(&world.registry, (image, tag), page, &source.commits[3].0);
}

/// The open pull request's title and body, without what differs from run to run.
pub(super) fn shown(world: &World) -> String {
    let pull = world.only_open_pull();
    let mut text = format!("{}\n\n{}", pull.title, pull.body);
    for (pattern, name) in [
        (r"127\.0\.0\.1:\d+", "HOST"),
        (r"acme-[0-9a-f-]+", "acme"),
        (r"sha256:[0-9a-f]+", "sha256:DIGEST"),
        (r"\b[0-9a-f]{40}\b|\b[0-9a-f]{7}\b", "COMMIT"),
        (r"\d+ days", "N days"),
        (r"(?m)^<!-- imagebump:(text|record) .*", "<!-- imagebump:$1 … -->"),
    ] {
        text = Regex::new(pattern).unwrap().replace_all(&text, name).into_owned();
    }
    text
}

fn a_body_has_release_notes_commits_and_links(kind: Kind) {
    let world = World::new(kind);
    builds(&world, ("web", "1.1.0"), &world.forge.add_source("web", true, &COMMITS, &RELEASES));
    builds(&world, ("api", "1.0.1"), &world.forge.add_source("backend", true, &COMMITS, &[]));
    world.run().wrote(&["push", "open"]).exits(0);
    insta::assert_snapshot!(world.forge.flag(), shown(&world));

    // The notes are cached by digest.
    let comparisons = world.forge.watch(("GET", "/compare"));
    let pull = world.only_open_pull();
    world.forge.edit(pull.number, None, Some(&pull.body.replace("Retry", "Lose")));
    world.run().wrote(&["edit"]).exits(0);
    assert_eq!((world.only_open_pull().body, comparisons.count()), (pull.body, 0));
}

fn a_source_that_is_not_public_is_quoted_only_if_the_operator_says_so(kind: Kind) {
    let world = World::new(kind);
    let source = world.forge.add_source("web", false, &COMMITS, &RELEASES);
    builds(&world, ("web", "1.1.0"), &source);
    let allowed = format!("privateSources: ['{}']", source.0.path.replace("/web", "/w*"));
    let mirror = world.registry.as_mirror();
    let body = |entry: &str| {
        let (url, flag) = (world.forge.repo_url(), world.forge.flag());
        world
            .bot
            .write("bot.yaml", format!("repositories: [{{url: '{url}', forge: {flag}, {entry}}}]"));
        let args = ["run", "--dry-run", "--output=json", "--config=bot.yaml", "--mirror", &mirror];
        world.bot.run(&args).exits(0).each("body").remove(0)
    };
    assert!(body(&allowed).contains("Uploads are retried."));
    // The cache has the notes by now.
    for entry in ["", "privateSources: [other]"] {
        let body = body(entry);
        assert!(body.contains("compare/") && !body.contains("etr"), "{body}");
    }
}

#[test]
fn another_configured_forge_is_asked_without_a_token_and_no_other_host_at_all() {
    let (world, other) = (World::new(Kind::GitHub), Forge::start(Kind::GitLab));
    Person::founds(&other.person_remote(), &[("README.md", String::new())]);
    builds(&world, ("web", "1.1.0"), &other.add_source("web", true, &COMMITS, &RELEASES));
    builds(&world, ("api", "1.1.0"), &other.add_source("api", false, &COMMITS, &[]));
    let with_token = [other.watch(("GET", "%2Fweb")), other.watch(("GET", "%2Fapi"))];
    let entry = |forge: &Forge| {
        format!(
            "{{url: '{}', forge: {}, tokenEnv: IMAGEBUMP_TOKEN}}",
            forge.repo_url(),
            forge.flag()
        )
    };
    world
        .bot
        .write("bot.yaml", format!("repositories: [{}, {}]", entry(&world.forge), entry(&other)));
    let mirror = world.registry.as_mirror();
    let args = ["run", "--dry-run", "--output=json", "--config=bot.yaml", "--mirror", &mirror];
    let body = world.bot.run(&args).exits(0).each("body").remove(0);
    assert!(body.contains("Uploads are retried.") && !body.contains("Retry uploads"), "{body}");
    assert_eq!(with_token.map(|arrivals| arrivals.count()), [0, 0]);

    let stranger = Registry::start();
    let page = format!("http://{}/acme/web", stranger.host);
    build(&world.registry, ("web", "1.0.0"), &page, "aaaaaaa");
    build(&world.registry, ("web", "1.1.0"), &page, "bbbbbbb");
    world.run().wrote(&["push", "open"]).exits(0);
    assert!(world.only_open_pull().body.contains(&format!("({page}/compare/aaaaaaa...bbbbbbb)")));
    assert!(stranger.asked("/").is_empty());
}

#[test]
fn revisions_that_the_source_lacks_give_no_link() {
    let world = World::new(Kind::GitHub);
    let (_, page) = world.forge.add_source("base", true, &COMMITS, &RELEASES);
    build(&world.registry, ("web", "1.0.0"), &page, "aaaaaaa");
    build(&world.registry, ("web", "1.1.0"), &page, "bbbbbbb");
    world.run().wrote(&["push", "open"]).exits(0);
    let body = world.only_open_pull().body;
    assert!(body.contains("`linux/arm64`") && !body.contains("/base"), "{body}");
}

#[test]
fn evidence_that_fails_comes_back_or_moves_blocks_nothing_and_causes_no_write() {
    let world = World::new(Kind::GitHub);
    builds(&world, ("web", "1.1.0"), &world.forge.add_source("web", true, &COMMITS, &RELEASES));
    world.forge.fail("GET", "/repos/acme/web", 503);
    assert!(world.run().wrote(&["push", "open"]).exits(0).diagnostics().is_empty());
    let (pull, base) = (world.only_open_pull(), world.person.tip("main").unwrap());
    assert!(pull.body.contains(&format!("/blob/{base}/apps/web.yaml#L1)")));
    assert!(pull.body.contains("/compare/") && !pull.body.contains("Uploads"));

    world.forge.heal();
    let (asked, downloads) = (world.forge.watch(("GET", "/acme/web")), world.registry.downloads());
    let moved = format!("---\n# A comment\n{}", app("api", "1.0.0"));
    world.person.pushes("main", &[("apps/api.yaml", moved)]);
    let idle = || {
        std::fs::remove_dir_all(world.bot.path(".cache")).unwrap();
        world.run().wrote(NOTHING).exits(0);
        assert_eq!((asked.count(), world.registry.downloads()), (0, downloads));
    };
    idle();
    world.forge.close(pull.number);
    idle();
}

#[test]
fn without_a_forge_an_idle_pass_downloads_nothing_either() {
    let world = World::new(Kind::GitLab);
    build(&world.registry, ("web", "1.0.0"), "", "");
    build(&world.registry, ("web", "1.1.0"), "", "");
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    let args = ["run", "--output=json", "--forge=git", "--repo", &url, "--mirror", &mirror];
    assert_eq!(world.bot.run(&args).exits(0).each("action"), ["push"]);
    let downloads = world.registry.downloads();
    std::fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    assert_eq!(world.bot.run(&args).exits(0).each("action"), ["none"]);
    assert_eq!(world.registry.downloads(), downloads);
}

#[test]
fn a_body_shows_pins_a_downgrade_and_the_settings() {
    let mut files = fleet();
    let stale = format!("sha256:{}", "0".repeat(64));
    let apart = marked("tag", "1.0.0", "api:tag") + &marked("digest", &stale, "api:digest");
    files.extend([
        ("apps/web.yaml", app("web", "1.2.0")),
        ("apps/api.yaml", apart),
        ("apps/a (1).yaml", marked("image", "registry.test/api:1.0.0", "api")),
        ("apps/old.yaml", app("api", "1.0.0")),
    ]);
    let world = World::of(Kind::GitLab, &files);
    let (source, page) = world.forge.add_source("web", true, &COMMITS, &[]);
    build(&world.registry, ("web", "1.0.0"), &page, &source.commits[0].0);
    build(&world.registry, ("web", "1.2.0"), &page, &source.commits[1].0);
    world.person.pushes("main", &[("flux/web.yaml", fleet()[0].1.replace("1.x", "1.0.x"))]);
    build(&world.registry, ("api", "1.0.1"), "", "");
    let window = "window: '* * * * *'\ntimeZone: Europe/Berlin";
    sets(&world, &format!("autoMerge: [patch]\nignore: {{paths: [apps/old.yaml]}}\n{window}"));
    world.run().wrote(&["push", "open"]).exits(0);
    insta::assert_snapshot!("settings", shown(&world));
}

#[test]
fn a_body_of_the_first_format_is_taken_over_with_its_holds() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    let record = pull.body.lines().find(|line| line.contains("imagebump:record")).unwrap();
    let record = record.split(r#","sources""#).next().unwrap();
    let old =
        format!("<!-- imagebump:begin -->\n\nA table\n\n{record}}} -->\n<!-- imagebump:end -->");
    world.forge.edit(pull.number, None, Some(&old));
    assert!(world.run().wrote(&["edit"]).exits(0).diagnostics().is_empty());
    let restored = pull.body.split(r#","tags""#).next().unwrap();
    assert!(world.only_open_pull().body.starts_with(restored));
    world.forge.edit(pull.number, None, Some(&old));
    world.forge.close(pull.number);
    assert_eq!(world.run().wrote(NOTHING).exits(0).each("action"), ["hold"]);
}

#[test]
fn a_platform_mentions_nobody_and_closes_nothing() {
    let world = World::new(Kind::GitHub);
    let platforms = ["linux/amd64", "closes #1 @all/amd64"];
    let image = Image::described("1.1.0", &platforms, "2024-03-01T10:00:00Z", &[]);
    world.registry.push("web", "1.1.0", &image);
    world.run().wrote(&["push", "open"]).exits(0);
    let body = world.only_open_pull().body;
    assert!(body.contains("closes #\u{200b}1 @\u{200b}all"), "{body}");
}

#[test]
fn a_large_body_keeps_its_first_links_and_says_what_was_not_fetched() {
    let names: Vec<_> = (0..300).map(|number| format!("app{number:03}")).collect();
    let value = |name: &String| marked(name, "1.0.0", &format!("{name}:tag"));
    let mut files = fleet();
    files.extend([
        ("flux/many.yaml", names.iter().map(|name| policy(name)).collect()),
        ("apps/many.yaml", names.iter().map(value).collect()),
        (".imagebump.yaml", "platforms: false".to_owned()),
    ]);
    let world = World::of(Kind::GitHub, &files);
    names.iter().for_each(|name| world.registry.set(name, &["1.0.0", "1.1.0"]));
    world.run().wrote(&["push", "open"]).exits(0);
    let body = world.only_open_pull().body;
    assert!(body.contains("many.yaml#L1)") && body.contains("| `apps/many.yaml:300` |"), "{body}");
    assert_eq!(body.matches("| not fetched |").count(), 150);
    assert!(body.len() <= 65_536);
}
