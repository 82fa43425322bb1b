//! The image that `tests/shipping/container.sh` builds, entered under a read-only root.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::bot::{Bot, Outcome};
use crate::support::forge::Kind;
use crate::support::world::World;

/// No entry of the image's /etc/passwd.
const STRANGER: &str = "1000720000:0";

fn variable(name: &str) -> String {
    std::env::var(name).unwrap()
}

fn configured(key: &str) -> Vec<String> {
    let config: Value = serde_json::from_str(&variable("IMAGEBUMP_TEST_IMAGE_CONFIG")).unwrap();
    serde_json::from_value(config[key].clone())
        .unwrap_or_else(|_| vec![config[key].as_str().unwrap().into()])
}

/// `words` in the image, as its first process. The folder of `secrets` is /secrets.
fn enter(secrets: &Bot, user: &str, words: &[String]) -> Command {
    fs::set_permissions(secrets.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new("unshare");
    command.args(["--mount", "--pid", "--kill-child"]).current_dir(secrets.path(""));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shipping/enter.sh"));
    command.args([&variable("IMAGEBUMP_TEST_IMAGE_ROOT"), user]).args(words).env_clear();
    command.envs(configured("Env").iter().filter_map(|pair| pair.split_once('=')));
    command
}

fn start(world: &World, user: &str, args: &[&str]) -> Command {
    world.bot.write("token", world.forge.token());
    let mut command = enter(&world.bot, user, &configured("Entrypoint"));
    command.args(args).args(["--mirror", &world.registry.as_mirror()]);
    command.env("IMAGEBUMP_TOKEN_FILE", "/secrets/token");
    command
}

fn behind() -> World {
    let world = World::new(Kind::Gitea);
    world.registry.publish("web", "1.1.0");
    world
}

#[test]
#[ignore = "needs the image"]
fn real_container_is_not_root_and_has_certificates() {
    let script =
        "id -u; ! touch /etc/a \"$HOME/a\" && grep -c BEGIN /etc/ssl/certs/ca-certificates.crt";
    let words = ["sh", "-c", script].map(str::to_owned);
    let home = Bot::new();
    let outcome = Outcome::of(&mut enter(&home, &configured("User")[0], &words)).exits(0);
    let numbers: Vec<u32> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(numbers[0] != 0 && numbers[1] > 100, "{numbers:?}");
    outcome.says("Read-only file system");
    Outcome::of(enter(&home, STRANGER, &configured("Entrypoint")).arg("demo")).exits(0);
}

#[test]
#[ignore = "needs the image"]
fn real_container_opens_a_signed_pull_request_over_ssh_as_any_uid() {
    let world = behind();
    let mut keygen = Command::new("ssh-keygen");
    Outcome::of(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(world.bot.path("key")))
        .exits(0);
    let [private, public] =
        ["key", "key.pub"].map(|f| fs::read_to_string(world.bot.path(f)).unwrap());
    let (url, api) = (world.forge.add_deploy_key(public.trim()), world.forge.api_url());
    let mut pass =
        start(&world, STRANGER, &["run", "--repo", &url, "--forge=gitea", "--api-url", &api]);
    pass.env("IMAGEBUMP_SSH_KEY", &private).env("IMAGEBUMP_SIGNING_KEY", &private);
    pass.env("IMAGEBUMP_KNOWN_HOSTS", variable("IMAGEBUMP_TEST_GITEA_KNOWN_HOST"));
    Outcome::of(&mut pass).exits(0).says("opened pull request");
    let branch = world.only_open_pull().head;
    assert_eq!(world.tags_on(&branch), ["1.1.0", "1.0.0"]);
    assert!(
        world.person.git(&["cat-file", "commit", &format!("origin/{branch}")]).contains("gpgsig")
    );
}

#[test]
#[ignore = "needs the image"]
fn real_container_serves_over_http_and_ends_cleanly_on_sigterm_to_its_first_process() {
    let world = behind();
    let entry = format!("{{url: '{}', forge: gitea}}", world.forge.repo_url());
    world.bot.write("settings.yaml", format!("listen: 127.0.0.1:0\nrepositories: [{entry}]"));
    let mut command = start(&world, STRANGER, &["serve", "--config=/secrets/settings.yaml"]);
    let mut outside = command.stderr(Stdio::piped()).spawn().unwrap();
    let id = outside.id();
    // The signal arrives while the pull request is being opened.
    world.forge.before_next("POST", "/pulls", move || {
        let first = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
        Outcome::of(Command::new("sh").args(["-c", "kill -TERM $0", first.trim()])).exits(0);
    });
    let mut log = BufReader::new(outside.stderr.take().unwrap()).lines().map(Result::unwrap);
    let fault = log.find(|line| line.contains("ERROR"));
    if fault.is_some() {
        outside.kill().unwrap();
    }
    assert!(outside.wait().unwrap().success(), "{fault:?}");
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.0.0"]);
}
