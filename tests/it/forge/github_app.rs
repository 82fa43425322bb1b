//! A GitHub App and the workflow token: tokens for one repository, and commits that GitHub signs.

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{App, Kind, Reply};
use crate::support::manifests::{app, automation, policy};
use crate::support::world::{Person, World};

const SIGNED: [&str; 4] = ["tree", "commit", "push", "open"];

/// The fleet with web 1.1.0 published, and a bot that has the App's variables and no token.
fn with_app() -> World {
    let bot = Bot::new().with("IMAGEBUMP_APP_ID", App::ID);
    let bot = bot.with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..World::new(Kind::GitHub) };
    world.registry.publish("web", "1.1.0");
    world
}

fn scopes(world: &World) -> Vec<Value> {
    let minted = world.forge.with_app(|app| app.minted.clone());
    minted.iter().map(|one| json!([one.repositories, one.permissions])).collect()
}

fn shown(world: &World, args: &[&str]) -> String {
    world.person.git(&["fetch", "--quiet", "origin"]);
    world.person.git(&[args, &[&format!("origin/{}", world.only_open_pull().head)]].concat())
}

#[test]
fn a_utf_16_manifest_keeps_its_encoding_in_a_commit_through_git_or_the_api() {
    let wide = |tag: &str| -> String {
        app("web", tag).chars().flat_map(|c| [c, '\0']).collect::<String>() + "#\0\u{7f}\u{7}"
    };
    for world in [with_app(), World::new(Kind::GitHub)] {
        world.registry.publish("web", "1.1.0");
        world.person.pushes("main", &[("apps/wide.yaml", wide("1.0.0"))]);
        world.run().outcome.exits(0);
        let branch = format!("origin/{}:apps/wide.yaml", world.only_open_pull().head);
        world.person.git(&["fetch", "--quiet", "origin"]);
        assert_eq!(world.person.git(&["show", &branch]), wide("1.1.0"));
        world.forge.take_writes();
        world.run().wrote(&[]).exits(0);
    }
}

#[test]
fn an_app_gets_one_narrow_token_and_a_verified_commit_that_later_passes_leave_alone() {
    let world = with_app();
    // An Action always has the workflow's token too.
    let world = World { bot: world.bot.with("IMAGEBUMP_TOKEN", "not-this-one"), ..world };
    let dry = ["--dry-run", "--mirror", &world.registry.as_mirror()];
    world.run_with(&dry).wrote(&[]).exits(0);
    world.run().wrote(&SIGNED).exits(0);
    let narrow = json!([["fleet"], {"contents": "write", "pull_requests": "write"}]);
    assert_eq!(scopes(&world), [narrow.clone(), narrow]);
    let commit = shown(&world, &["cat-file", "commit"]);
    assert!(commit.contains("\ngpgsig ") && commit.contains("author bumper[bot] <"), "{commit}");

    world.run().wrote(&[]).exits(0);
    world.person.pushes("main", &[("notes.txt", String::new())]);
    std::fs::remove_dir_all(world.bot.path(".cache")).unwrap();
    world.run().wrote(&[]).exits(0);
    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["tree", "commit", "push", "edit"]).exits(0);
}

#[test]
fn a_commit_made_through_the_api_is_gits_but_for_its_author() {
    let author = "git: {commit: {author: {name: Images, email: images@example.com}}}";
    let files = [
        ("flux.yaml", policy("web") + &automation("images", ".", author)),
        ("apps/é \"x\".yaml", format!("\u{feff}{}", app("web", "1.0.0").replace('\n', "\r\n"))),
        ("run.yaml", app("web", "1.0.0")),
    ];
    let world = World::of(Kind::GitHub, &files);
    world.forge.use_workflow_token();
    world.registry.publish("web", "1.1.0");
    world.person.works_on("main", |person| {
        person.git(&["update-index", "--chmod=+x", "run.yaml"]);
        person.git(&["commit", "--quiet", "--message=Mode"]);
        person.git(&["reset", "--quiet", "--hard"]);
    });
    let substance = || shown(&world, &["log", "-1", "--format=%T %P %B"]);
    let start_again = || {
        world.forge.edit(1, None, Some(&world.only_open_pull().body.replace("[ ]", "[x]")));
        world.person.pushes(&world.only_open_pull().head, &[]);
    };
    let plain = World { bot: world.bot.with("IMAGEBUMP_API_COMMITS", "false"), ..world.clone() };
    plain.run().wrote(&["push", "open"]).exits(0);
    let by_git = substance();
    assert_eq!(shown(&world, &["log", "-1", "--format=%an"]), "Images");
    world.run().wrote(&[]).exits(0);

    // Once from the reply alone, and once fetched, as where the server signs nothing.
    start_again();
    let forge = world.forge.clone();
    world.forge.before_next("POST", "/git/commits", move || forge.fail("POST", "upload-pack", 400));
    let outcome = world.run().outcome;
    world.forge.heal();
    outcome.exits(0);
    assert_eq!(substance(), by_git);
    assert_eq!(shown(&world, &["log", "-1", "--format=%an"]), "github-actions[bot]");
    start_again();
    world.forge.stop_signing();
    world.run().outcome.exits(0);
    assert_eq!(substance(), by_git);
    world.run().wrote(&[]).exits(0);
}

#[test]
fn a_verified_commit_never_replaces_a_persons_and_a_wrong_one_is_never_pushed() {
    let world = with_app();
    let wrong = world.person.git(&["rev-parse", "HEAD^{tree}"]);
    world
        .forge
        .meddle(("POST", "/git/trees"), 1, move |_| Reply::json(201, &json!({"sha": wrong})));
    world.run().wrote(&["tree", "commit"]).exits(1).says("not the one that was asked for");
    world.run().wrote(&SIGNED).exits(0);

    world.registry.publish("web", "1.2.0");
    let (person, branch) = (world.person.clone(), world.only_open_pull().head);
    world.forge.before_next("POST", "/git/commits", move || {
        person.pushes(&branch, &[("mine.txt", "it is".to_owned())]);
    });
    assert_eq!(world.run().wrote(&["tree", "commit", "edit"]).exits(0).each("action"), ["hold"]);
    assert_eq!(world.person.sees(&world.only_open_pull().head, "mine.txt"), "is");
}

#[test]
fn a_token_is_replaced_before_it_expires_and_when_it_is_refused() {
    let world = with_app();
    world.forge.with_app(|app| app.next_lifetime = Some(Duration::from_secs(60)));
    world.bot.skip_waits();
    for (method, path) in [("GET", "service=git-receive-pack"), ("POST", "/pulls")] {
        let forge = world.forge.clone();
        world.forge.before_next(method, path, move || {
            forge.with_app(|app| app.minted.iter_mut().for_each(|one| one.revoked = true));
        });
    }
    world.run().outcome.exits(0);
    assert_eq!((scopes(&world).len(), world.open_pulls().len()), (4, 1));
}

#[test]
fn a_new_token_that_is_refused_for_some_seconds_is_tried_again() {
    for (route, status, words) in [
        ("/api/v3/repos/", 401, "Bad credentials"),
        ("/info/refs", 401, "Invalid username or token."),
        ("/info/refs", 404, "Repository not found."),
    ] {
        let world = with_app();
        let (clock, first) = (world.bot.skip_waits(), OnceLock::new());
        let asked = world.forge.meddle(("GET", route), usize::MAX, move |attempt| {
            if clock.now() > *first.get_or_init(|| clock.now()) + Duration::from_secs(5) {
                return (attempt.serve)();
            }
            Reply::new(status, words).with("content-type", "text/plain")
        });
        world.run().wrote(&SIGNED).exits(0);
        assert!(asked.count() > 3 && scopes(&world).len() == 1, "{words}");
    }
}

#[test]
fn a_right_that_only_a_label_or_a_team_takes_is_named_in_one_warning() {
    let world = with_app();
    let settings = "labels: [new, bug]\nreviewers: [acme/Owners, person]";
    world.person.pushes("main", &[(".imagebump.yaml", settings.to_owned())]);
    let outcome = world.run().outcome.exits(0).says("Issues: write").says("Members: read");
    assert_eq!(outcome.diagnostics(), ["refused-setting"; 2]);
    let attached = world.forge.attachments(1);
    assert_eq!((attached.labels.len(), attached.reviewers.len(), attached.teams.len()), (1, 1, 0));
    assert!(world.run().wrote(&[]).exits(0).diagnostics().is_empty());

    world.forge.with_app(|app| {
        (app.permissions["issues"], app.permissions["members"]) = (json!("write"), json!("read"));
    });
    world.forge.close(1);
    world.registry.publish("web", "1.2.0");
    assert!(world.run().outcome.exits(0).diagnostics().is_empty());
    let attached = world.forge.attachments(2);
    assert_eq!((attached.labels.len(), attached.teams.len()), (2, 1));
}

#[test]
fn an_app_in_the_settings_also_reads_the_repository_of_the_policies() {
    let world = World::of(Kind::GitHub, &[("apps/web.yaml", app("web", "1.0.0"))]);
    world.registry.publish("web", "1.1.0");
    let (policies, folder) = world.forge.add_sibling();
    Person::founds(&folder, &[("web.yaml", policy("web"))]);
    let bot = Bot::new();
    bot.write("etc/app.pem", App::private_key().replace('\n', "\r\n"));
    let settings = format!(
        "githubApp: {{id: {}, keyFile: app.pem}}\npoliciesFrom: '{policies}'\n\
         repositories: [{{url: '{}', forge: github}}]",
        App::CLIENT_ID,
        world.forge.repo_url()
    );
    bot.write("etc/settings.yaml", settings);
    let run =
        || bot.run(&["run", "--config=etc/settings.yaml", "--mirror", &world.registry.as_mirror()]);
    run().exits(0).says("opened pull request");
    assert_eq!(scopes(&world)[1..], [json!([["policies"], {"contents": "read"}])]);

    world.forge.with_app(|app| app.repositories = vec!["fleet"]);
    run().exits(1).says("install the App on acme/policies");
}

#[test]
fn each_mistake_with_an_app_has_its_remedy() {
    let world = with_app();
    let with = |name, value: &str| -> Outcome {
        World { bot: world.bot.with(name, value), ..world.clone() }.run().wrote(&[])
    };
    with("IMAGEBUMP_APP_ID", "1").exits(1).says("the id and the key are of one App");
    with("IMAGEBUMP_APP_ID", "").exits(2).says("both an id and a private key");
    with("IMAGEBUMP_APP_KEY", "s3cret").exits(2).says("no RSA private key").hides("s3cret");
    with("IMAGEBUMP_APP_KEY_FILE", "key").exits(2).says("unset one");

    world.forge.with_app(|app| app.permissions = json!({"contents": "read"}));
    let on_one_line = App::private_key().replace('\n', r"\n");
    with("IMAGEBUMP_APP_KEY", &on_one_line).exits(1).says("no `pull_requests` permission");
    world.forge.with_app(|app| app.permissions["pull_requests"] = json!("read"));
    world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]).wrote(&[]).exits(0);
    world.run().outcome.exits(1).says("write access");
    world.forge.with_app(|app| app.repositories.clear());
    world.run().wrote(&[]).exits(1).says("install the App on acme/fleet");
}

#[test]
fn a_token_reads_checks_and_statuses_if_the_app_may() {
    let world = with_app();
    world.forge.with_app(|app| {
        (app.permissions["checks"], app.permissions["statuses"]) = (json!("write"), json!("read"));
    });
    world.run().wrote(&SIGNED).exits(0);
    let rights = json!({"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"});
    assert_eq!(scopes(&world), [json!([["fleet"], rights])]);
}
