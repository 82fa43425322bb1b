//! Settings files, and passes over several repositories.

use serde_json::Value;

use crate::support::bot::{Bot, Outcome};
use crate::support::folder::Folder;
use crate::support::forge::{Git, Kind};
use crate::support::manifests::app;
use crate::support::world::{Person, World, fleet, fleet_registry};

fn run(bot: &Bot, settings: &str, args: &[&str]) -> Outcome {
    bot.write("etc/settings.yaml", settings);
    bot.run(&[&["run", "--config", "etc/settings.yaml", "--output=json"], args].concat())
}

/// For each repository, its first action or else its first diagnostic's code.
fn results(outcome: &Outcome) -> Vec<Value> {
    let result = |repository: &Value| {
        repository["automations"][0]
            .get("action")
            .unwrap_or(&repository["diagnostics"][0]["code"])
            .clone()
    };
    outcome.json()["repositories"].as_array().unwrap().iter().map(result).collect()
}

#[test]
fn one_repositorys_failure_stops_no_other_and_images_are_listed_once() {
    let (github, gitlab) = (World::new(Kind::GitHub), World::new(Kind::GitLab));
    github.registry.publish("web", "1.1.0");
    let (hub, lab) = (github.forge.repo_url(), gitlab.forge.repo_url());
    let settings = format!(
        "\u{feff}schedule: '*/5 * * * *'\r\nlisten: 127.0.0.1:8080\r\nwebhookSecretEnv: HOOK\r\n\
         mirrors: {{'*': 'http://{}'}}\r\nrepositories:\r\n\
         - {{url: 'http://127.0.0.1:1/a/b', forge: gitea, tokenEnv: HUB}}\r\n\
         - {{url: '{hub}', forge: github, tokenEnv: HUB, schedule: '@daily'}}\r\n\
         - {{url: '{hub}', forge: github, tokenEnv: UNSET}}\r\n\
         - {{url: '{hub}', forge: github, tokenEnv: HUB, branch: gone}}\r\n\
         - {{url: '{lab}', forge: gitlab, apiUrl: '{}', tokenEnv: LAB}}\r\n",
        github.registry.host,
        gitlab.forge.api_url(),
    );
    let bot = Bot::new()
        .with("HUB", &github.forge.token())
        .with("LAB", &format!("{}\n", gitlab.forge.token()));

    let outcome = run(&bot, &settings, &[]).exits(1).says("set UNSET").says("no branch `gone`");

    assert_eq!(results(&outcome), ["git", "open", "settings", "git", "open"]);
    assert_eq!((github.open_pulls().len(), gitlab.open_pulls().len()), (1, 1));
    assert_eq!(github.registry.asked("/web/tags/list").len(), 1);
}

#[test]
fn the_forges_usual_variable_is_used_after_our_own() {
    let world = World::new(Kind::GitHub);
    let args = [
        "run",
        "--repo",
        &world.forge.repo_url(),
        "--forge=github",
        "--mirror",
        &world.registry.as_mirror(),
    ];
    let bot = Bot::new().with("GITHUB_TOKEN", &world.forge.token());
    bot.with("IMAGEBUMP_TOKEN", "").run(&args).exits(0).says("nothing to offer");
    bot.with("IMAGEBUMP_TOKEN", "s3cret")
        .run(&args)
        .exits(1)
        .says("refused the token")
        .hides("s3cret");
}

#[test]
fn a_former_authors_pull_request_is_taken_over() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.forge.close(pull.number);
    let theirs = world.forge.open(&pull.head, "main", &pull.title, &pull.body);
    world.registry.publish("web", "1.2.0");
    let settings = format!(
        "formerAuthors: [person]\nrepositories: [{{url: '{}', forge: github}}]",
        world.forge.repo_url()
    );
    let report =
        run(&world.bot, &settings, &["--mirror", &world.registry.as_mirror()]).exits(0).report();
    assert_eq!(report["automations"][0]["action"], "update");
    assert_eq!(report["automations"][0]["pullRequest"]["number"], theirs);
}

#[test]
fn bad_settings_exit_with_2_before_anything_is_asked() {
    let bot = Bot::new().with("IMAGEBUMP_TOKEN", "s3cret");
    let entry = |port| format!("- {{url: 'http://127.0.0.1:{port}/a/b', forge: gitea}}\n");
    for (settings, words) in [
        (String::new(), "`repositories` is empty"),
        (
            format!("repositories:\n{}token: s3cret\n", entry(1)),
            "settings.yaml:3: unknown field `token`",
        ),
        ("repositories:\n- url: a\n  apiUri: b\n".to_owned(), "settings.yaml:3"),
        ("repositories:\n- https://s3cret@127.0.0.1/a/b\n".to_owned(), "settings.yaml:2"),
        ("repositories: [\n".to_owned(), "settings.yaml:"),
        (format!("repositories:\n{}{}", entry(1), entry(2)), "give each a `tokenEnv`"),
        (
            format!("repositories:\n{}", entry(1).replace('}', ", tokenEnv: s3cret}")),
            "there is no token",
        ),
    ] {
        run(&bot, &settings, &[]).exits(2).says(words).hides("s3cret");
    }
}

#[test]
fn each_repository_falls_in_exactly_one_shard() {
    let (bot, registry) = (Bot::new(), fleet_registry());
    let names = ["a.git", "b.git", "c.git", "d.git", "e.git"];
    for name in names {
        Git::at(&bot.path("")).run(&[
            "init",
            "--quiet",
            "--bare",
            "--initial-branch=main",
            &format!("etc/{name}"),
        ]);
        Person::founds(bot.path("etc").join(name).to_str().unwrap(), &fleet());
    }
    let settings =
        format!("repositories:\n{}", names.map(|name| format!("- url: {name}\n")).concat());
    let mut served = Vec::new();
    for shard in ["0/3", "1/3", "2/3"] {
        let json = run(&bot, &settings, &["--shard", shard, "--mirror", &registry.as_mirror()])
            .exits(0)
            .json();
        served.extend(
            json["repositories"]
                .as_array()
                .unwrap()
                .iter()
                .map(|r| r["url"].as_str().unwrap().to_owned()),
        );
    }
    served.sort();
    assert_eq!(served, names);
}

#[test]
fn a_repositorys_setting_that_is_not_understood_stops_its_updates() {
    let folder = Folder::with_web();
    folder.write("app.yaml", app("web", "1.0.0"));
    folder.write(".imagebump.yaml", "# nothing yet\n");
    folder.plan().exits(0);
    folder.write(".imagebump.yaml", "# typo\nminimumAeg: 72h\n");
    folder.apply().exits(2).says(".imagebump.yaml:2").says("minimumAeg");
    assert_eq!(folder.read("app.yaml"), app("web", "1.0.0"));

    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[(".imagebump.yaml", "minimumAeg: 72h\n".to_owned())]);
    world.registry.publish("web", "1.1.0");
    assert_eq!(world.run().wrote(&[]).exits(1).diagnostics(), ["settings .imagebump.yaml:1"]);
}
