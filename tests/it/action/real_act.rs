//! The whole Action under `act`, on this machine, against the GitHub stand-in.

use std::process::Command;
use std::{env, fs};

use serde_json::json;

use super::{Machine, PROJECT, split_url};
use crate::support::bot::Outcome;
use crate::support::forge::{App, Git, Kind};
use crate::support::manifests::app;
use crate::support::world::World;

const SHOW: &str = "{shell: bash, env: {O: '${{ toJSON(steps.bump.outputs) }}'}, run: 'echo $O'}";

/// Stands in for actions/cache, with a folder.
fn add_cache(machine: &Machine) {
    let restore = r#"if [ -d "$KEPT" ]; then mkdir -p "$AT"; cp -a "$KEPT/." "$AT"; fi"#;
    for (name, run) in [("restore", restore), ("save", r#"cp -a "$AT" "$KEPT""#)] {
        let kept = machine.place("kept-${{ inputs.key }}");
        let step =
            json!({"shell": "bash", "run": run, "env": {"AT": "${{ inputs.path }}", "KEPT": kept}});
        let action = json!({
            "name": name, "description": name,
            "inputs": {"path": {"description": ""}, "key": {"description": ""}},
            "runs": {"using": "composite", "steps": [step]},
        });
        machine.home.write(&format!("cache/{name}/action.yml"), action.to_string());
    }
}

/// The manual's workflow, with `with` as its inputs, on a fresh runner of the given server.
fn act(machine: &Machine, world: &World, server: &str, with: &str) -> Outcome {
    let example = fs::read_to_string(format!("{PROJECT}/examples/github/imagebump.yml")).unwrap();
    let example = example.replace("OWNER/", "maker/");
    let more = format!("        id: bump\n        with: {{{with}}}\n      - {SHOW}\n");
    machine.home.write("work/.github/workflows/bump.yml", example + &more);
    // Outside a repository, act fills its log with complaints.
    let git = Git::at(&machine.home.path("work"));
    git.run(&["init", "--quiet", "--initial-branch=main"]);
    git.run(&["commit", "--quiet", "--allow-empty", "--message=Start"]);
    add_cache(machine);
    let _ = fs::remove_dir_all(machine.home.path(".cache"));
    let variables = [
        format!("GITHUB_SERVER_URL={server}"),
        format!("GITHUB_API_URL={}", world.forge.api_url()),
        format!("GITHUB_REPOSITORY={}", split_url(&world.forge.repo_url()).1),
    ];
    let stand_ins = [
        format!("maker/imagebump@v{}={}", env!("CARGO_PKG_VERSION"), machine.place("action")),
        format!(
            "actions/cache@caa296126883cff596d87d8935842f9db880ef25={}",
            machine.place("cache")
        ),
    ];
    let mut act = machine.command(&env::var("IMAGEBUMP_TEST_ACT").unwrap());
    act.args(["workflow_dispatch", "-C", "work", "-P", "ubuntu-latest=-self-hosted"]);
    act.args(["--no-cache-server", "--container-daemon-socket=-", "--action-offline-mode"]);
    act.args(["--secret=GITHUB_TOKEN", "--secret=KEY"]).env("ACT_DISABLE_VERSION_CHECK", "1");
    act.env("GITHUB_TOKEN", world.forge.token()).env("KEY", App::private_key());
    act.args(variables.map(|variable| format!("--env={variable}")));
    act.args(stand_ins.map(|place| format!("--local-repository={place}")));
    Outcome::of(&mut act)
}

fn behind() -> World {
    let world = World::new(Kind::GitHub);
    world.forge.use_workflow_token();
    world.registry.publish("web", "1.1.0");
    world
}

#[test]
#[ignore = "needs act"]
fn builds_once_without_a_release_and_opens_a_pull_request_with_the_workflows_own_values() {
    let (machine, world) = (Machine::new(), behind());
    let server = split_url(&world.forge.repo_url()).0;
    let mirror = format!("args: '--mirror={}'", world.registry.as_mirror());
    act(&machine, &world, &server, &mirror)
        .exits(0)
        .says("No release")
        .says(r#""changes": "1""#)
        .says(r#"\"number\":1"#);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.0.0"]);

    world.registry.publish("api", "1.1.0");
    let mirrors = format!("mirrors: {{'*': 'http://{}'}}", world.registry.host);
    let settings = format!("settings: \"{mirrors}\\nformerAuthors: ['github-actions[bot]']\"");
    let with = format!("{settings}, app-id: {}, app-key: '${{{{ secrets.KEY }}}}'", App::ID);
    act(&machine, &world, &server, &with).exits(0).says("from the cache").hides(App::TOKEN_PREFIX);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.1.0"]);
    assert_eq!(world.forge.with_app(|app| app.minted.len()), 1);
    let builds = machine.read("builds");
    assert!(builds.starts_with("build --locked --release") && builds.lines().count() == 1);
    assert!(!builds.contains(&world.forge.token()));
}

#[test]
#[ignore = "needs act"]
fn fetches_a_release_and_checks_a_checkout() {
    let (machine, world) = (Machine::new(), behind());
    machine.home.write("checkout/a.yaml", app("web", "1.0.0"));
    let with = format!("command: check, strict: true, path: '{}'", machine.place("checkout"));
    act(&machine, &world, &machine.release(), &with)
        .exits(1)
        .says("Fetched imagebump-")
        .says("::warning file=a.yaml,line=1,title=unknown-policy");
    assert_eq!(machine.read("builds"), "");
}

#[test]
#[ignore = "needs actionlint"]
fn actionlint_accepts_the_workflows_and_the_examples_inputs() {
    // Named as a local action, it is read too, and the inputs are checked against it.
    let machine = Machine::new();
    let remote = format!("OWNER/imagebump@v{}", env!("CARGO_PKG_VERSION"));
    for folder in [".github/workflows", "examples/github"] {
        for file in fs::read_dir(format!("{PROJECT}/{folder}")).unwrap().flatten() {
            let text = fs::read_to_string(file.path()).unwrap().replace(&remote, "./");
            assert!(!text.contains("OWNER/"), "{file:?} names another version");
            machine
                .home
                .write(&format!("action/.github/workflows/{}", file.file_name().display()), text);
        }
    }
    machine.home.write("action/.git/HEAD", "");
    let mut actionlint = Command::new(env::var("IMAGEBUMP_TEST_ACTIONLINT").unwrap());
    Outcome::of(actionlint.current_dir(machine.home.path("action"))).exits(0);

    let action: serde_json::Value =
        serde_yaml::from_str(&machine.read("action/action.yml")).unwrap();
    for step in action["runs"]["steps"].as_array().unwrap() {
        assert!(!step["run"].to_string().contains("${{"), "{step}");
    }
}
