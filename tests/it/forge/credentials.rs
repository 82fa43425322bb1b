//! Where tokens come from, where they go, and where they never show.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use walkdir::WalkDir;

use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{App, Kind, Reply};
use crate::support::manifests::{app, automation, policy};
use crate::support::registry::{Registry, reply};
use crate::support::world::World;

fn with_settings(bot: &Bot, settings: &str, registry: &Registry) -> Outcome {
    bot.write("etc/settings.yaml", settings);
    bot.run(&["run", "--config=etc/settings.yaml", "--mirror", &registry.as_mirror()])
}

#[test]
fn a_token_in_a_file_is_read_at_each_use() {
    let world = World::new(Kind::GitLab);
    world.registry.publish("web", "1.1.0");
    let (bot, token) = (Bot::new(), world.forge.token());
    let entry = format!(
        "repositories: [{{url: '{}', forge: gitlab, tokenFile: token}}]",
        world.forge.repo_url()
    );
    let run = || with_settings(&bot, &entry, &world.registry);
    run().exits(2).says("the file that `tokenFile` names cannot be read");
    for (content, words) in
        [("\n", "is empty"), ("s\0e\0", "not UTF-8"), ("s3cret x", "has blanks")]
    {
        bot.write("etc/token", content);
        run().exits(2).says(words).hides("s3cret");
    }

    bot.write("etc/token", format!("\u{feff}{token}\r\n"));
    let rotator = bot.clone();
    world.forge.before_next("GET", "/user", move || rotator.write("etc/token", "revoked"));
    run().exits(1).says("401");
    bot.write("etc/token", &token);
    let bot = bot.with("IMAGEBUMP_TOKEN_FILE", "etc/token");
    World { bot, ..world }.run().wrote(&["push", "open"]).exits(0);
}

#[test]
fn gitlabs_project_and_group_tokens_work_and_a_job_token_is_told_why_not() {
    for login in ["project_4100_bot_5f1e", "group_7_bot_9c2a"] {
        let world = World::new(Kind::GitLab);
        world.forge.use_resource_token(login);
        world.registry.publish("web", "1.1.0");
        let bot = Bot::new().with("CI_JOB_TOKEN", "job").with("GITLAB_TOKEN", &world.forge.token());
        let world = World { bot, ..world };
        world.run().wrote(&["push", "open"]).exits(0);
        world.run().wrote(&[]).exits(0);
    }
    let server = Registry::start();
    let url = format!("http://{}/a/b", server.host);
    let in_job = Bot::new().with("CI_JOB_TOKEN", "s3cret");
    let by_prefix = Bot::new().with("IMAGEBUMP_TOKEN", "glcbt-s3cret");
    for bot in [in_job.with("GITLAB_TOKEN", "s3cret"), in_job, by_prefix] {
        let outcome = bot.run(&["run", "--repo", &url, "--forge=gitlab"]).exits(2);
        outcome.says("CI_JOB_TOKEN, which GitLab does not let create").hides("s3cret");
    }
    assert!(server.asked("").is_empty());
}

#[test]
fn a_credential_goes_only_to_the_host_that_it_was_given_for() {
    let (world, other) = (World::new(Kind::GitHub), Registry::start());
    other.quirk(|_| Some(reply(404, &[], "")));
    let own = format!("{{url: '{}', forge: github}}", world.forge.repo_url());
    let foreign = format!("http://{}/acme/fleet", other.host);
    let both = format!("repositories: [{own}, {{url: '{foreign}', forge: github}}]");
    let app = format!("githubApp: {{id: {}, keyEnv: KEY}}\n", App::ID);
    let bot = world.bot.with("KEY", &App::private_key());
    let run = |settings: &str| with_settings(&bot, settings, &world.registry);
    run(&both).exits(2).says("several hosts");
    run(&format!("{app}{both}")).exits(2).says("several hosts");
    assert!(other.asked("").is_empty());

    for login in ["", &app] {
        run(&format!("{login}policiesFrom: '{foreign}'\nrepositories: [{own}]")).exits(1);
    }
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, target) = (World::new(kind), format!("{foreign}/user"));
        world
            .forge
            .meddle(("GET", "/user"), 1, move |_| Reply::new(307, "").with("location", &target));
        world.run().wrote(&[]).exits(1);
    }
    let asked = other.asked("");
    assert!(!asked.is_empty() && asked.iter().all(|one| one.authorization.is_empty()), "{asked:?}");
}

#[test]
fn no_secret_shows_in_trace_logs_errors_arguments_or_files() {
    let (world, spy) = (World::new(Kind::GitHub), Bot::new());
    let (path, key) = (std::env::var("PATH").unwrap(), App::private_key());
    spy.write(
        "git",
        format!("#!/bin/sh\necho \"$@\" >>\"$HOME/arguments\"\nPATH='{path}' exec git \"$@\"\n"),
    );
    fs::set_permissions(spy.path("git"), fs::Permissions::from_mode(0o755)).unwrap();
    let trace = world.bot.path("trace").display().to_string();
    world.bot.write(".gitconfig", format!("[trace2]\neventTarget = {trace}\nconfigParams = *\n"));
    let bot = world.bot.with("PATH", &format!("{}:{path}", spy.path("").display()));
    let bot =
        bot.with("RUST_LOG", "trace").with("GIT_TRACE_CURL", &trace).with("GIT_TRACE_REDACT", "0");
    let as_app = bot.with("IMAGEBUMP_APP_ID", App::ID).with("IMAGEBUMP_APP_KEY", &key);
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    let mut seen = String::new();
    for (bot, tag) in [(&bot, "1.1.0"), (&as_app, "1.2.0")] {
        let mut run = |code| {
            let outcome = bot.run(&["run", "--repo", &url, "--forge=github", "--mirror", &mirror]);
            seen += &outcome.exits(code).text();
        };
        world.registry.publish("web", tag);
        // Servers and proxies can repeat what they were sent.
        world.forge.meddle(("GET", "/info/refs"), 1, |attempt| {
            let request = attempt.request;
            let echo =
                format!("{:?} {:?}", request.header("authorization"), request.basic_password());
            Reply::new(400, echo).with("content-type", "text/plain")
        });
        run(1);
        world.forge.meddle(("POST", "/pulls"), 1, |attempt| {
            Reply::json(400, &json!({"message": attempt.request.header("authorization")}))
        });
        run(1);
        run(0);
        let pull = world.only_open_pull();
        world.forge.close(pull.number);
    }
    assert!(
        seen.contains("Basic ***") && seen.contains("Bearer ***") && seen.contains("running git")
    );
    assert!(
        fs::read_to_string(world.bot.path("arguments")).unwrap().contains("--force-with-lease")
    );
    for entry in WalkDir::new(world.bot.path("")).into_iter().map(Result::unwrap) {
        seen += &String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default());
    }
    let (minted, jwts) = world.forge.with_app(|app| (app.minted.clone(), app.jwts.clone()));
    assert!(!minted.is_empty() && !jwts.is_empty());
    let tokens = minted.into_iter().map(|one| one.token).chain([world.forge.token()]);
    let forms = tokens.flat_map(|t| [BASE64_STANDARD.encode(format!("x-access-token:{t}")), t]);
    for secret in forms.chain(jwts).chain(key.lines().filter(|l| l.len() == 64).map(str::to_owned))
    {
        assert!(!seen.contains(&secret), "{secret}");
    }
}

#[test]
fn names_that_look_like_options_are_only_names() {
    let base = "--upload-pack=false";
    let spec = format!("git: {{checkout: {{ref: {{branch: '{base}'}}}}}}");
    let files = [
        ("flux.yaml", policy("web") + &automation("'--force'", "--all", &spec)),
        ("--all/--output=x.yaml", app("web", "1.0.0")),
    ];
    let world = World::of(Kind::GitHub, &files);
    world.person.creates(base);
    world.registry.publish("web", "1.1.0");
    world.run().wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    assert_eq!(pull.base, base);
    assert_eq!(world.person.sees(&pull.head, "--all/--output=x.yaml"), "1.1.0");
    let args = [&format!("--branch={base}"), "--mirror", &world.registry.as_mirror()];
    // Read from another branch, it is another source, which signs the record once.
    world.run_with(&args).wrote(&["edit"]).exits(0);
    world.run_with(&args).wrote(&[]).exits(0);
}

#[test]
fn links_and_dots_in_a_commit_lead_nowhere() {
    let kustomization = "resources: [../outside/web.yaml, link.yaml, folder/web.yaml]\n";
    let automations = [("up", "../outside"), ("through", "folder"), ("all", ".")];
    let automations = automations.map(|(name, path)| automation(name, path, "")).concat();
    let files = [
        ("flux.yaml", policy("web") + &automations),
        ("kustomization.yaml", kustomization.to_owned()),
    ];
    let world = World::of(Kind::GitHub, &files);
    world.registry.publish("web", "1.1.0");
    let outside = app("web", "1.0.0");
    world.bot.write("outside/web.yaml", &outside);
    world.person.works_on("main", |person| {
        let clone = person.git(&["rev-parse", "--show-toplevel"]);
        symlink(world.bot.path("outside/web.yaml"), format!("{clone}/link.yaml")).unwrap();
        symlink(world.bot.path("outside"), format!("{clone}/folder")).unwrap();
        person.commit(&[], &[]);
    });
    let outcome =
        world.run().wrote(&[]).exits(1).says("is not followed").says("missing-update-path");
    assert_eq!(outcome.report()["targets"], json!([]));
    assert_eq!(fs::read_to_string(world.bot.path("outside/web.yaml")).unwrap(), outside);
}
