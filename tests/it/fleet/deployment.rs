//! The Helm chart and the alert rules that an operator installs.

use std::env;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::bot::{Bot, Outcome};

fn tool(variable: &str, args: &[&str]) -> Outcome {
    let mut command = Command::new(env::var(variable).unwrap());
    Outcome::of(command.args(args).current_dir(env!("CARGO_MANIFEST_DIR")))
}

fn render(values: &[&str]) -> Outcome {
    tool("IMAGEBUMP_TEST_HELM", &[&["template", "bot", "charts/imagebump"], values].concat())
}

#[test]
#[ignore = "needs the helm of tests/run"]
fn real_helm_renders_a_bot_and_a_job_whose_settings_and_shards_are_accepted() {
    let given = [
        "--set=image=registry.test/imagebump:1",
        "--set=shards=3",
        "--set=settings.repositories[0].url=https://github.com/acme/fleet",
    ];
    for (mode, kinds) in [
        ("bot", ["ConfigMap", "Service", "StatefulSet"].as_slice()),
        ("job", &["ConfigMap", "CronJob"]),
    ] {
        let text = render(&[&given[..], &[&format!("--set=mode={mode}")]].concat()).exits(0).text();
        let objects = Vec::from_iter(
            serde_yaml::Deserializer::from_str(&text).map(|own| Value::deserialize(own).unwrap()),
        );
        assert_eq!(json!(Vec::from_iter(objects.iter().map(|own| &own["kind"]))), json!(kinds));
        let bot = Bot::new();
        bot.write("repo/a.yaml", "");
        bot.write("bot.yaml", objects[0]["data"]["settings.yaml"].as_str().unwrap());
        bot.run(&["check", "repo", "--config=bot.yaml"]).exits(0);
        let spec = &objects.last().unwrap()["spec"];
        let spec = spec.get("jobTemplate").map_or(spec, |job| &job["spec"]);
        assert_eq!(spec.get("replicas").unwrap_or(&spec["completions"]), 3);
        let args = spec["template"]["spec"]["containers"][0]["args"].as_array().unwrap().iter();
        let args = Vec::from_iter(args.map(|arg| arg.as_str().unwrap().replace("$(SHARD)", "2")));
        assert!(args.contains(&"--shard=2/3".to_owned()), "{args:?}");
        imagebump::testing::command_line()
            .try_get_matches_from([&["imagebump".to_owned()], &args[..]].concat())
            .unwrap();
    }
    render(&given[1..]).exits(1).says("image");
    render(&[&given[..], &["--set=shards=0"]].concat()).exits(1).says("shards");
}

#[test]
#[ignore = "needs the promtool of tests/run"]
fn real_promtool_sees_the_alerts_fire() {
    tool("IMAGEBUMP_TEST_PROMTOOL", &["check", "rules", "examples/prometheus/alerts.yaml"])
        .exits(0);
    tool("IMAGEBUMP_TEST_PROMTOOL", &["test", "rules", "tests/it/fleet/alerts.yaml"]).exits(0);
}
