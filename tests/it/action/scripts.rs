//! The Action's scripts, each by itself.

use std::fs;

use super::{Machine, PROJECT, output_of};
use crate::support::bot::Outcome;

/// On a machine that has no copy yet.
fn fetch(machine: &Machine, server: &str, repository: &str) -> Outcome {
    let _ = fs::remove_dir_all(machine.home.path("temp/imagebump"));
    machine.step("fetch", &[], &[("GITHUB_SERVER_URL", server), ("ACTION_REPOSITORY", repository)])
}

#[test]
fn a_release_is_used_only_for_its_own_source_and_with_its_checksum() {
    let machine = Machine::new();
    let server = machine.release();
    let output = |name| output_of(&machine.read("outputs"), name);
    machine.home.write("action/README.md", "not part of the binary");
    fetch(&machine, &server, "maker/imagebump").exits(0).says("Fetched imagebump-");
    let key = output("key");
    assert_eq!(output("found"), "true");

    for fork in ["fork/imagebump", ""] {
        fetch(&machine, &server, fork).exits(0).says("No release");
        assert_eq!([output("found"), output("key")], ["false", &key]);
    }
    machine.home.write("action/src/new.rs", "");
    fetch(&machine, &server, "maker/imagebump").exits(0).says("other source");
    assert!(output("found") == "false" && output("key") != key);

    fs::remove_file(machine.home.path("action/src/new.rs")).unwrap();
    machine.script("dist/imagebump", "touch ran");
    machine.step("package", &["archive", "dist/imagebump", "release"], &[]).exits(0);
    fetch(&machine, &server, "maker/imagebump").exits(1).says("::error").says("checksum");
    assert!(!machine.home.path("ran").exists() && !machine.home.path("temp/imagebump").exists());
}

#[test]
fn every_file_that_the_binary_embeds_is_in_the_source_hash_and_the_image() {
    let read = |file: &str| fs::read_to_string(format!("{PROJECT}/{file}")).unwrap();
    let (hashed, copied) = (read(".github/action/common.sh"), read(".dockerignore"));
    let embedded =
        regex::Regex::new(r#"include_\w+!\((?:concat!\()?"(?:\.\./)+([^"]+?)/?""#).unwrap();
    let mut seen = 0;
    for entry in walkdir::WalkDir::new(format!("{PROJECT}/src")).into_iter().flatten() {
        let text = fs::read_to_string(entry.path()).unwrap_or_default();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let is_test = entry.file_name().to_string_lossy().ends_with("tests.rs");
        for found in embedded.captures_iter(product).filter(|_| !is_test) {
            let file = &found[1];
            if !file.starts_with("tests/") && fs::exists(format!("{PROJECT}/{file}")).unwrap() {
                assert!(hashed.contains(file) && copied.contains(file), "{file} of {entry:?}");
                seen += 1;
            }
        }
    }
    assert!(seen > 0);
}

#[test]
fn a_build_takes_a_newer_rust_if_it_must() {
    let machine = Machine::new();
    fs::rename(machine.home.path("bin/cargo"), machine.home.path("bin/newer")).unwrap();
    machine.script("bin/cargo", "echo cargo 1.80.1");
    machine.script("bin/rustup", "echo \"rustup $*\"; [ $1 != run ] || { shift 3; newer \"$@\"; }");
    let variables = [("FOLDER", &*machine.place("tool")), ("ANY_KEY", "s3cret")];
    let build = || machine.step("build", &[], &variables).exits(0);
    build().says(&format!("rustup toolchain install {} ", env!("CARGO_PKG_RUST_VERSION")));
    build().says("from the cache");
    assert_eq!(machine.read("builds").lines().count(), 1);
    assert!(!machine.read("builds").contains("s3cret"));
}

#[test]
fn inputs_become_single_arguments_or_are_refused() {
    let machine = Machine::new();
    machine.script("tool/imagebump", "printf '<%s>' \"$@\" \"$GITHUB_TOKEN\" \"$IMAGEBUMP_TOKEN\"");
    let run = |given: &[(&str, &str)]| {
        let unset = "REPOSITORY API_URL BRANCH APP_ID APP_KEY SETTINGS CONFIG DRY_RUN SHARD FOLLOW PATH STRICT ARGS";
        let unset: Vec<_> = unset.split(' ').map(|name| format!("INPUT_{name}")).collect();
        let mut variables: Vec<_> = unset.iter().map(|name| (name.as_str(), "")).collect();
        variables.extend([
            ("FOLDER", "tool"),
            ("GITHUB_SERVER_URL", "https://hub.test"),
            ("GITHUB_API_URL", "https://api.test"),
            ("GITHUB_REPOSITORY", "a/b"),
            ("WORKFLOW_TOKEN", "own"),
            ("INPUT_TOKEN", "own"),
            ("INPUT_COMMAND", "run"),
        ]);
        machine.step("run", &[], &[&variables, given].concat())
    };
    let given = [
        ("INPUT_BRANCH", "$(id) `id`; *"),
        ("INPUT_ARGS", " --var=a=b c\r\n\n-v"),
        ("INPUT_DRY_RUN", "true"),
        ("INPUT_SHARD", "0/2"),
        ("INPUT_FOLLOW", "all"),
        ("INPUT_TOKEN", "given"),
    ];
    assert_eq!(
        run(&given).stdout,
        "<run><--output=github><--follow=all><--var=a=b c><-v><--dry-run><--shard=0/2><--repo=https://hub.test/a/b>\
         <--forge=github><--api-url=https://api.test><--branch=$(id) `id`; *><><given>"
    );
    assert_eq!(run(&[("INPUT_CONFIG", "-c")]).stdout, "<run><--output=github><--config=-c><own><>");
    machine.script("other/imagebump", "echo \"$IMAGEBUMP_GITHUB_TOKEN_FOR\"");
    assert_eq!(run(&[("FOLDER", "other")]).stdout, "https://hub.test\n");
    let foreign = "x\n::group::y";
    for (given, words) in [
        (&[("INPUT_COMMAND", foreign)][..], "run or check"),
        (&[("INPUT_DRY_RUN", foreign)], "true or false"),
        (&[("INPUT_REPOSITORY", foreign)], "OWNER/NAME"),
        (&[("INPUT_APP_ID", foreign)], "give both"),
        (&[("INPUT_TOKEN", ""), ("GITHUB_TOKEN", "own")], "token is empty"),
        (&[("INPUT_SETTINGS", foreign), ("INPUT_CONFIG", "c")], "keep one"),
        (&[("INPUT_SETTINGS", foreign), ("INPUT_BRANCH", "b")], "do not apply"),
        (&[("INPUT_COMMAND", "check"), ("INPUT_PATH", foreign)], "actions/checkout"),
    ] {
        run(given).exits(1).says(words).hides("group").hides("<");
    }
}

#[test]
fn the_hook_fetches_the_release_once_and_builds_nothing() {
    let machine = Machine::new();
    let origin = |url: &str| {
        machine.home.write("action/.git/config", format!("[remote \"origin\"]\nurl = {url}\n"))
    };
    let server = machine.release();
    machine.home.write("fleet/a.yaml", "image: web:1.0.0 # {\"$imagepolicy\": \"ns:missing\"}\n");
    origin(&format!("{server}/other/imagebump"));
    machine.step("hook", &["fleet"], &[]).exits(1).says("Set `rev` to the tag");
    origin(&format!("{server}/maker/imagebump.git"));
    machine.step("hook", &["fleet"], &[]).exits(0).says("Fetched").says("unknown-policy");
    machine.step("hook", &["--strict", "fleet"], &[]).exits(1).hides("Fetched");
    assert_eq!(machine.read("builds"), "");
}
