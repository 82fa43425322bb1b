//! Entries that name an organisation, a group or an App's installation.

use serde_json::json;

use crate::registry::requests::BASIC;
use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{App, Kind};
use crate::support::served::Served;
use crate::support::world::World;

fn owner_url(world: &World) -> String {
    world.forge.repo_url().split('/').take(4).collect::<Vec<_>>().join("/")
}

fn settings(world: &World, discover: &str) -> String {
    let (url, forge) = (owner_url(world), world.forge.flag());
    format!("repositories:\n- {{url: '{url}', forge: {forge}, discover: {discover}}}\n")
}

fn run(world: &World, settings: &str, args: &[&str]) -> Outcome {
    world.bot.write("bot.yaml", settings);
    let own =
        ["run", "--config=bot.yaml", "--output=json", "--mirror", &world.registry.as_mirror()];
    world.bot.run(&[&own, args].concat())
}

/// The last part of each URL in the report.
fn served(outcome: &Outcome) -> Vec<String> {
    let name = |one: &serde_json::Value| {
        one["url"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()
    };
    outcome.json()["repositories"].as_array().unwrap().iter().map(name).collect()
}

/// The owner also has an archived `fleet-2019` with the topic, an empty `policies` and a `website`.
/// Its fork `experiment` has the topic too.
fn finds_by_topic_and_name(world: &World) {
    world.registry.publish("web", "1.1.0");
    assert_eq!(served(&run(world, &settings(world, "{topic: gitops}"), &[]).exits(0)), ["fleet"]);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.0.0"]);
    let by_name = run(world, &settings(world, "{names: ['*', '!web*']}"), &[]).exits(0);
    assert_eq!(served(&by_name), ["fleet", "policies"]);
    let nothing = run(world, &settings(world, "{topic: gitops, names: ['*-2019']}"), &[]).exits(0);
    assert_eq!(nothing.diagnostics(), ["nothing-discovered"]);
}

fn serves_a_fork_only_if_asked(world: &World) {
    let picked = |more: &str| {
        let discover = format!("{{names: [experiment], {more}}}");
        served(&run(world, &settings(world, &discover), &["--dry-run"])) == ["experiment"]
    };
    assert_eq!(["", "forks: false", "forks: true"].map(picked), [false, false, true]);
}

#[test]
fn the_stand_ins_list_a_fork() {
    [Kind::GitHub, Kind::GitLab].map(stand_in).iter().for_each(serves_a_fork_only_if_asked);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_lists_a_fork() {
    let (world, other) = (World::new(Kind::Gitea), World::new(Kind::Gitea));
    let owner = owner_url(&world).rsplit('/').next().unwrap().to_owned();
    let fork = json!({"organization": owner, "name": "experiment"});
    other.forge.gitea("POST", "/repos/{owner}/fleet/forks", fork);
    let access = json!({"permission": "write"});
    world.forge.gitea("PUT", "/repos/{owner}/experiment/collaborators/bot", access);
    serves_a_fork_only_if_asked(&world);
}

fn stand_in(kind: Kind) -> World {
    let world = World::new(kind);
    world.forge.add_sibling();
    world.forge.set_page_size(1);
    world
}

#[test]
fn a_github_organisation() {
    finds_by_topic_and_name(&stand_in(Kind::GitHub));
}

#[test]
fn a_gitlab_group_with_its_subgroups() {
    finds_by_topic_and_name(&stand_in(Kind::GitLab));
}

#[test]
fn an_apps_installation_is_listed_with_a_token_that_can_do_nothing_else() {
    let bot =
        Bot::new().with("IMAGEBUMP_APP_ID", App::ID).with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..stand_in(Kind::GitHub) };
    finds_by_topic_and_name(&world);
    let minted = world.forge.with_app(|app| app.minted.clone());
    assert_eq!(
        (&minted[0].permissions, &minted[1].repositories),
        (&json!({"metadata": "read"}), &json!(["fleet"]))
    );
    assert_eq!(served(&run(&world, &settings(&world, ""), &[]).exits(0)), ["fleet", "policies"]);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn a_real_gitea_organisation() {
    let world = World::new(Kind::Gitea);
    let api = |method, route: &str, body| world.forge.gitea(method, route, body);
    for name in ["fleet-2019", "policies", "website"] {
        api("POST", "/orgs/{owner}/repos", json!({"name": name, "private": true}));
        api(
            "PUT",
            &format!("/repos/{{owner}}/{name}/collaborators/bot"),
            json!({"permission": "write"}),
        );
    }
    for name in ["fleet", "fleet-2019"] {
        api("PUT", &format!("/repos/{{owner}}/{name}/topics"), json!({"topics": ["gitops"]}));
    }
    api("PATCH", "/repos/{owner}/fleet-2019", json!({"archived": true}));
    finds_by_topic_and_name(&world);
}

#[test]
fn an_own_entry_wins_a_failed_listing_stops_no_other_and_shards_split_what_is_found() {
    let world = stand_in(Kind::GitHub);
    let found = settings(&world, "{names: ['!website']}");
    let both = format!("{found}- {{url: '{}', forge: github}}\n", world.forge.repo_url());
    assert_eq!(served(&run(&world, &both, &[]).exits(0)), ["policies", "fleet.git"]);
    let mut parts = ["0/3", "1/3", "2/3"]
        .map(|part| served(&run(&world, &found, &["--shard", part]).exits(0)))
        .concat();
    parts.sort();
    assert_eq!(parts, ["fleet", "policies"]);

    world.registry.publish("web", "1.1.0");
    world.forge.fail("GET", "/orgs/acme/repos?sort=full_name&per_page=100&page=2", 404);
    let outcome = run(&world, &both, &[])
        .exits(1)
        .says("cannot find the repositories of acme")
        .says("name an organisation");
    assert_eq!(
        (served(&outcome), world.open_pulls().len()),
        (vec!["fleet.git".into(), "acme".into()], 1)
    );
}

#[test]
fn the_first_entry_that_picks_a_repository_serves_it_even_if_its_own_listing_fails() {
    let world = stand_in(Kind::GitLab);
    world.person.creates("release");
    world.registry.publish("web", "1.1.0");
    world.forge.fail("GET", "topic=gitops", 500);
    let first = settings(&world, "{topic: gitops}, branch: release");
    let second = settings(&world, "{names: [fleet]}").replace("repositories:\n", "");
    run(&world, &(first + &second), &[]).exits(1);
    assert_eq!(world.only_open_pull().base, "release");
}

#[test]
fn an_entry_that_cannot_discover_says_why() {
    let bot = Bot::new().with("IMAGEBUMP_TOKEN", "t");
    for (entry, why) in [
        (
            "url: 'http://127.0.0.1:1', forge: github, discover: {}",
            "needs the URL of an organisation",
        ),
        ("url: 'http://127.0.0.1:1/a', forge: git, discover: {}", "needs a forge's API"),
        (
            "url: 'http://127.0.0.1:1/a', forge: gitea, discover: {topics: [a]}",
            "unknown field `topics`",
        ),
        (
            "url: 'http://127.0.0.1:1/a', forge: gitea, discover: true",
            "a map of `topic`, `names` and `forks`",
        ),
    ] {
        bot.write("bot.yaml", format!("repositories: [{{{entry}}}]"));
        bot.run(&["run", "--config=bot.yaml"]).exits(2).says(why);
    }
}

#[test]
fn serve_keeps_what_it_found_through_a_failed_listing_and_drops_what_is_no_longer_picked() {
    let world = stand_in(Kind::GitHub);
    world.registry.publish("web", "1.1.0");
    let with = |discover| format!("schedule: '0 0 29 2 *'\n{}", settings(&world, discover));
    let served = Served::ready(
        &world.bot,
        &with("{names: ['!website']}"),
        &["--mirror", &world.registry.as_mirror()],
    );
    let jobs = || {
        served.settled_passes();
        let show = |job: &serde_json::Value| {
            format!(
                "{} {}",
                job["name"].as_str().unwrap().rsplit('/').next().unwrap(),
                job["lastPass"]["ok"]
            )
        };
        served.jobs().iter().map(show).collect::<Vec<_>>()
    };
    assert_eq!(
        (jobs(), world.open_pulls().len()),
        (vec!["* true".into(), "fleet true".into(), "policies true".into()], 1)
    );
    world.forge.fail("GET", "/orgs/", 500);
    served.reload(&with("{topic: gitops}"));
    assert_eq!(jobs(), ["* false", "fleet true"]);
}

#[test]
fn a_discovered_repository_gets_no_login_until_its_registries_are_limited() {
    [Kind::GitHub, Kind::GitLab].map(stand_in).into_iter().for_each(withholds_logins);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn nor_does_one_on_real_gitea() {
    withholds_logins(World::new(Kind::Gitea));
}

fn withholds_logins(world: World) {
    world.registry.publish("web", "1.1.0");
    world.registry.demand_tokens(BASIC);
    world.bot.write("secret", "s3cret");
    let login = format!(
        "registries: {{'{}': {{username: user, passwordFile: secret}}}}\n",
        world.registry.host
    );
    let with = |top: &str, own: &str| {
        let entry = settings(&world, &format!("{{names: [fleet]}}, {own}"));
        run(&world, &format!("{login}{top}\n{entry}"), &["--dry-run"])
    };
    with("", "").exits(1).says("unless `allowedRegistries` is set");
    assert!(world.registry.asked("").iter().all(|asked| asked.authorization != BASIC));

    let [here, elsewhere] =
        ["registry", "other"].map(|one| format!("allowedRegistries: [{one}.test]"));
    for (top, own) in [(&*here, ""), ("", &here), (&elsewhere, &here)] {
        assert_eq!(with(top, own).exits(0).changes().len(), 1, "{top} {own}");
    }
    with(&here, &elsewhere).exits(1).says("allowedRegistries");
    with("", "allowedRegistries: ['https://a b']").exits(2).says("allowedRegistries");
}
