//! Rate limits: a short one is sat out, and no request is sent during one, by any pass.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::bot::{Bot, Outcome};
use crate::support::clock::Clock;
use crate::support::forge::{App, Kind, Reply};
use crate::support::served::Served;
use crate::support::world::World;

const ALWAYS: usize = usize::MAX;
const HOUR: Duration = Duration::from_secs(3600);

fn with_bump(kind: Kind) -> (World, Clock) {
    let world = World::new(kind);
    world.registry.publish("web", "1.1.0");
    let clock = world.bot.skip_waits();
    (world, clock)
}

/// Says that the quota is spent for so many seconds. The server's clock is far from the bot's.
fn spent(reply: Reply, seconds: u64) -> Reply {
    let reply = reply.with("date", "Thu, 01 Jan 1970 00:00:00 GMT");
    reply.with("x-ratelimit-remaining", "0").with("x-ratelimit-reset", &seconds.to_string())
}

fn primary(seconds: u64) -> Reply {
    spent(Reply::json(403, &json!({"message": "API rate limit exceeded"})), seconds)
}

fn secondary() -> Reply {
    Reply::json(403, &json!({"message": "You have exceeded a secondary rate limit."}))
}

fn graphql(seconds: u64) -> Reply {
    let errors = json!([{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]);
    spent(Reply::json(200, &json!({"errors": errors})), seconds)
}

fn retry_later() -> Reply {
    Reply::new(429, "Retry later")
}

/// A pass, one at a time, over a branch of the repository for each name.
fn run_branches(world: &World, branches: &[&str]) -> Outcome {
    let entries: Vec<_> = branches.iter().map(|branch| format!("branch: {branch}")).collect();
    let entries: Vec<_> = entries.iter().map(String::as_str).collect();
    world.run_settings("concurrency: 1", &entries).outcome
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn each_kind_of_short_limit_is_sat_out_with_real_libfaketime() {
    type Limit = fn() -> Reply;
    let limits: [(_, _, Limit, u64); 7] = [
        (Kind::GitHub, ("GET", "/pulls"), || primary(90), 90),
        (Kind::GitHub, ("POST", "/pulls"), secondary, 60),
        (Kind::GitHub, ("POST", "/pulls"), || secondary().with("retry-after", "20"), 20),
        (Kind::GitHub, ("POST", "/graphql"), || graphql(100), 100),
        (Kind::GitLab, ("POST", "/api/"), || retry_later().with("retry-after", "120"), 120),
        (Kind::GitLab, ("POST", "/git-upload-pack"), retry_later, 60),
        (Kind::GitLab, ("GET", "service=git-receive-pack"), retry_later, 60),
    ];
    for (kind, route, limit, seconds) in limits {
        let (world, clock) = with_bump(kind);
        if route.1 == "/graphql" {
            world.forge.use_workflow_token();
        }
        let asked = world.forge.meddle(route, 1, move |_| limit());
        assert_eq!(world.run().outcome.exits(0).each("action"), ["open"]);
        let pause = clock.at(asked.times()[1]) - clock.at(asked.times()[0]);
        assert!((seconds..seconds + 15).contains(&pause.as_secs()), "{route:?}: {pause:?}");
    }
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_limit_that_stays_costs_a_pass_one_wait_and_grows_with_real_libfaketime() {
    for route in ["/api/", "/info/refs"] {
        let (world, clock) = with_bump(Kind::GitHub);
        let limit = if route == "/api/" { secondary } else { retry_later };
        let asked = world.forge.meddle(("GET", route), ALWAYS, move |_| limit());
        let (started, branches) = (clock.now(), if route == "/api/" { 6 } else { 1 });
        run_branches(&world, &vec!["main"; branches]).exits(1).says("rate limit lasts");
        assert!(asked.count() == 2 && clock.now() - started < Duration::from_secs(90), "{route}");
        // It sits out the rest of two minutes, and is then told to stay away for four.
        run_branches(&world, &["main"]).exits(1);
        run_branches(&world, &["main"]).exits(1);
        assert_eq!(asked.count(), 3);
    }
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn run_remembers_a_long_limit_for_its_token_alone_with_real_libfaketime() {
    let (world, clock) = with_bump(Kind::GitHub);
    world.forge.meddle(("GET", "/api/"), 1, |_| primary(3600));
    world.run().wrote(&[]).exits(1).says("run again when the rate limit allows");
    world.forge.take_request_counts();
    world.run().wrote(&[]).exits(1).says("rate limit lasts");
    assert_eq!(world.forge.take_request_counts(), (0, 0));

    let mut grep = Command::new("grep");
    grep.args(["-r", &world.forge.token()]).arg(world.bot.path(".cache"));
    assert_eq!(grep.status().unwrap().code(), Some(1));
    let other = World { bot: world.bot.with("IMAGEBUMP_TOKEN", "other"), ..world.clone() };
    other.run().outcome.exits(1).says("refused the token");

    clock.advance(HOUR);
    world.run().wrote(&["push", "open"]).exits(0);
}

#[test]
fn the_reply_that_takes_the_last_of_a_quota_ends_the_requests() {
    let (world, _) = with_bump(Kind::GitHub);
    let asked = world.forge.meddle(("GET", "/api/"), 1, |attempt| spent((attempt.serve)(), 3600));
    world.run().outcome.exits(1).says("rate limit lasts");
    assert_eq!(asked.count(), 1);
}

#[test]
fn an_apps_limit_holds_for_all_its_tokens() {
    let bot = Bot::new().with("IMAGEBUMP_APP_ID", App::ID);
    let bot = bot.with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..World::new(Kind::GitHub) };
    world.forge.meddle(("GET", "/pulls"), 1, |_| primary(3600));
    for _ in 0..2 {
        world.run().wrote(&[]).exits(1).says("rate limit lasts");
    }
    assert_eq!(world.forge.with_app(|app| app.minted.len()), 1);
}

#[test]
fn a_spent_graphql_quota_stops_only_graphql() {
    let (world, _) = with_bump(Kind::GitHub);
    world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: minor".to_owned())]);
    let asked = world.forge.meddle(("POST", "/graphql"), ALWAYS, |_| graphql(3600));
    world.run().outcome.hides("panic");
    world.run().outcome.exits(1).says("GraphQL API");
    world.person.pushes("main", &[(".imagebump.yaml", String::new())]);
    world.registry.publish("web", "1.2.0");
    world.run().outcome.exits(0);
    assert!(asked.count() == 1 && world.only_open_pull().body.contains("1.2.0"));
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn the_repository_that_has_waited_longest_goes_first_with_real_libfaketime() {
    let world = World::new(Kind::GitHub);
    let (clock, branches) = (world.bot.skip_waits(), ["a", "b", "c"]);
    branches.iter().for_each(|branch| world.person.creates(branch));
    // Each hour's quota is enough for one of them.
    let listings = AtomicUsize::new(0);
    world.forge.meddle(("GET", "state=open"), ALWAYS, move |attempt| {
        let is_first = listings.fetch_add(1, Ordering::Relaxed).is_multiple_of(2);
        if is_first { (attempt.serve)() } else { primary(3600) }
    });
    let served = || {
        let json = run_branches(&world, &branches).exits(1).json();
        (0..3).position(|n| json["repositories"][n]["diagnostics"] == json!([]))
    };
    for expected in [0, 1, 2, 0] {
        assert_eq!([served(), served()], [Some(expected), None]);
        clock.advance(HOUR);
    }
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn serve_needs_no_cache_to_remember_a_limit_and_wakes_at_its_end_with_real_libfaketime() {
    let (world, clock) = with_bump(Kind::GitHub);
    world.bot.write(".cache", "not a folder");
    let asked = world.forge.meddle(("GET", "/api/"), 1, |_| primary(3600));
    let entry = format!("{{url: '{}', forge: github}}", world.forge.repo_url());
    let settings = format!("schedule: '0 0 29 2 *'\nrepositories: [{entry}]");
    let served = Served::ready(&world.bot, &settings, &["--mirror", &world.registry.as_mirror()]);
    served.reload(&settings);
    assert_eq!((served.settled_passes(), asked.count()), (2, 1));

    clock.advance(HOUR);
    served.until("a pull request is open", |_| world.open_pulls().len() == 1);
}
