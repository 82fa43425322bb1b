//! Git over SSH, and commits signed with the operator's key, against OpenSSH and GnuPG themselves.

use std::fs;
use std::process::Command;

use crate::support::bot::Bot;
use crate::support::forge::{Git, Kind};
use crate::support::world::World;

/// Runs a program in a home folder, with a keyring there.
fn tool(home: &Bot, words: &[&str]) -> String {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(home.path("")).env("GNUPGHOME", home.path(""));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The private and the public half.
fn ssh_key(passphrase: &str) -> [String; 2] {
    let home = Bot::new();
    tool(&home, &["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", "key"]);
    ["key", "key.pub"].map(|file| fs::read_to_string(home.path(file)).unwrap())
}

/// Git in the person's clone, with the bot's branch fetched; and that branch.
fn fetched(world: &World) -> (Git, String) {
    world.person.git(&["fetch", "--quiet", "origin"]);
    let clone = world.person.git(&["rev-parse", "--show-toplevel"]);
    (Git::at(clone.as_ref()), format!("origin/{}", world.only_open_pull().head))
}

fn with(world: &World, name: &str, value: &str) -> World {
    World { bot: world.bot.with(name, value), ..world.clone() }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn real_ssh_keygen_signs_what_git_verifies_and_no_pass_rebuilds_it() {
    let ([private, public], plain) = (ssh_key(""), World::new(Kind::GitHub));
    plain.forge.use_workflow_token();
    plain.registry.publish("web", "1.1.0");
    let locked = with(&plain, "IMAGEBUMP_SIGNING_KEY", &ssh_key("passphrase")[0]);
    locked.run().wrote(&[]).exits(1).says("cannot sign").says("ssh-agent");
    with(&plain, "IMAGEBUMP_SIGNING_KEY", "s3cret").run().wrote(&[]).exits(2).hides("s3cret");

    let world = with(&plain, "IMAGEBUMP_SIGNING_KEY", private.trim_end());
    let world = with(&world, "IMAGEBUMP_COMMITTER", "Ops <ops@example.com>");
    world.run().wrote(&["push", "open"]).exits(0).hides(private.lines().nth(2).unwrap());
    world.bot.write("signers", format!("ops@example.com {public}"));
    let signers = format!("gpg.ssh.allowedSignersFile={}", world.bot.path("signers").display());
    let (git, branch) = fetched(&world);
    git.run(&["-c", &signers, "verify-commit", &branch]);
    assert_eq!(
        git.run(&["log", "-1", "--format=%an, %cn %ce", &branch]),
        "imagebump, Ops ops@example.com"
    );
    world.run().wrote(&[]).exits(0);
    plain.run().wrote(&[]).exits(0);
}

#[test]
#[ignore = "needs gpg"]
fn real_gpg_signs_with_a_mounted_key_and_its_passphrase() {
    let (keyring, world) = (Bot::new(), World::new(Kind::GitLab));
    let gpg = ["gpg", "--batch", "--pinentry-mode=loopback", "--passphrase=two words"];
    keyring.write("gpg-agent.conf", "s2k-count 65536\n");
    tool(&keyring, &[&gpg[..], &["--quick-generate-key", "ops@example.com", "ed25519"]].concat());
    let key = tool(&keyring, &[&gpg[..], &["--armor", "--export-secret-keys"]].concat());
    tool(&keyring, &["gpgconf", "--kill", "gpg-agent"]);
    world.registry.publish("web", "1.1.0");
    world.bot.write("key.asc", key);
    let settings = format!(
        "signing: {{keyFile: key.asc, passphraseEnv: PHRASE}}\nrepositories: [{{url: '{}', forge: gitlab}}]",
        world.forge.repo_url()
    );
    world.bot.write("settings.yaml", settings);
    let args = ["run", "-vv", "--config=settings.yaml", "--mirror", &world.registry.as_mirror()];
    world
        .bot
        .with("PHRASE", "s3cret")
        .run(&args)
        .exits(1)
        .says("check the passphrase")
        .hides("s3cret");
    assert!(world.forge.take_writes().is_empty());

    world.bot.with("PHRASE", "two words\n").run(&args).exits(0).hides("two words");
    let (git, branch) = fetched(&world);
    let verify =
        git.command().env("GNUPGHOME", keyring.path("")).args(["verify-commit", &branch]).output();
    assert!(verify.as_ref().unwrap().status.success(), "{verify:?}");
    assert!(!world.bot.path(".gnupg").exists());
    world.forge.take_writes();
    world.run().wrote(&[]).exits(0);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_is_reached_by_real_ssh_with_a_known_host_and_no_question() {
    let ([private, public], [stranger, other_public]) = (ssh_key(""), ssh_key(""));
    let world = World::new(Kind::Gitea);
    world.registry.publish("web", "1.1.0");
    let url = world.forge.add_deploy_key(public.trim());
    let known = std::env::var("IMAGEBUMP_TEST_GITEA_KNOWN_HOST").unwrap();
    let (api, mirror) = (world.forge.api_url(), world.registry.as_mirror());
    let args =
        ["run", "-vv", "--repo", &url, "--forge=gitea", "--api-url", &api, "--mirror", &mirror];
    let run = |key: &str, hosts: &str| {
        world.bot.with("IMAGEBUMP_SSH_KEY", key).with("IMAGEBUMP_KNOWN_HOSTS", hosts).run(&args)
    };
    let changed = format!("{} {other_public}", known.split(' ').next().unwrap());
    for hosts in ["# none", &changed] {
        run(&private, hosts).exits(1).says("check the server's key");
    }
    for key in [&stranger, &ssh_key("passphrase")[0]] {
        run(key, &known).exits(1).says("add the SSH key's public half");
    }

    // A mounted key is readable by all, which ssh alone would refuse.
    world.bot.write("etc/key", &private);
    world.bot.write("etc/known hosts", &known);
    let settings = format!(
        "ssh: {{keyFile: key, knownHostsFile: known hosts}}\n\
         repositories: [{{url: '{url}', forge: gitea, apiUrl: '{api}'}}]"
    );
    world.bot.write("etc/settings.yaml", settings);
    world.bot.run(&["run", "--config=etc/settings.yaml", "--mirror", &mirror]).exits(0);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.0.0"]);
    run(&private, &known).exits(0).says("up to date").hides(private.lines().nth(2).unwrap());

    // The operator's own command is left as it is.
    world.bot.write(
        ".gitconfig",
        "[ssh]\nvariant = ssh\n[core]\nsshCommand = \"echo my-own-ssh >&2; false\"\n",
    );
    world.bot.run(&args).exits(1).says("my-own-ssh");
}
