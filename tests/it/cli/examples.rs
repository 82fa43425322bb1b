//! What the files in `examples/` ask of the binary.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use crate::support::bot::{Bot, Outcome};
use crate::support::forge::Kind;
use crate::support::world::World;

fn example(file: &str) -> String {
    fs::read_to_string(format!("{}/examples/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The first value of `key` at any depth of any document.
fn find(file: &str, key: &str) -> Option<Value> {
    fn within(value: &Value, key: &str) -> Option<Value> {
        let lists = value.as_array().into_iter().flatten();
        let mut children = lists.chain(value.as_object().into_iter().flat_map(|map| map.values()));
        value.get(key).cloned().or_else(|| children.find_map(|child| within(child, key)))
    }
    serde_yaml::Deserializer::from_str(&example(file))
        .find_map(|document| within(&Value::deserialize(document).unwrap(), key))
}

#[test]
fn the_settings_and_arguments_are_accepted() {
    let bot = Bot::new();
    bot.write("repo/a.yaml", "");
    bot.write("compose.yaml", example("compose/settings.yaml"));
    bot.run(&["check", "repo", "--config=compose.yaml"]).exits(0);
    for (file, key) in [
        ("kubernetes/sharded.yaml", "settings.yaml"),
        ("kubernetes/deployment.yaml", "settings.yaml"),
        ("github/shards.yml", "settings"),
    ] {
        bot.write("settings.yaml", find(file, key).unwrap().as_str().unwrap());
        bot.run(&["check", "repo", "--config=settings.yaml"]).exits(0);
    }
    for (file, key) in [
        ("kubernetes/cronjob.yaml", "args"),
        ("kubernetes/sharded.yaml", "args"),
        ("kubernetes/deployment.yaml", "args"),
        ("compose/compose.yaml", "command"),
    ] {
        let args = find(file, key).unwrap().to_string().replace("$(SHARD)", "2");
        let args = args.replace("/etc/imagebump", "missing");
        // The flags are understood. With no token or settings it then stops, before any request.
        bot.run(&serde_json::from_str::<Vec<&str>>(&args).unwrap())
            .exits(2)
            .hides("Usage:")
            .hides("invalid value");
    }
}

#[test]
fn the_gitlab_job_opens_a_merge_request() {
    let world = World::new(Kind::GitLab);
    world.registry.publish("web", "1.1.0");
    let script = find("gitlab/gitlab-ci.yml", "script").unwrap();
    let script = format!("{} --mirror \"$MIRROR\"", script[0].as_str().unwrap());
    let folder = Path::new(env!("CARGO_BIN_EXE_imagebump")).parent().unwrap();
    let mut job = Command::new("sh");
    job.args(["-c", &script]).env_clear().env("HOME", world.bot.path("")).envs([
        ("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())),
        ("CI_PROJECT_URL", world.forge.repo_url().trim_end_matches(".git").to_owned()),
        ("CI_API_V4_URL", world.forge.api_url()),
        ("CI_JOB_TOKEN", "glcbt-unused".to_owned()),
        ("GITLAB_TOKEN", world.forge.token()),
        ("MIRROR", world.registry.as_mirror()),
    ]);
    Outcome::of(&mut job).exits(0);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.0.0"]);
}
