//! A forge or git server that fails, limits, loses a reply or hangs.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::bot::Outcome;
use crate::support::forge::{Kind, Reply};
use crate::support::manifests::{app, automation, policy};
use crate::support::world::World;

const ALWAYS: usize = usize::MAX;
const QUICK: &str = "{pause: 1ms}";

fn with_bump(kind: Kind) -> World {
    let world = World::new(kind);
    world.registry.publish("web", "1.1.0");
    world
}

/// A pass over `urls`, and then the world's repository `copies` times.
fn run(world: &World, retries: &str, urls: &[String], copies: usize) -> Outcome {
    let own = vec![world.forge.repo_url(); copies];
    let entry =
        |url| json!({"url": url, "forge": world.forge.flag(), "tokenEnv": "IMAGEBUMP_TOKEN"});
    let entries: Vec<_> = urls.iter().chain(&own).map(entry).collect();
    world
        .bot
        .write("settings.yaml", format!("retries: {retries}\nrepositories: {}", json!(entries)));
    if world.forge.flag() != "gitea" {
        world.bot.skip_waits();
    }
    let mirror = world.registry.as_mirror();
    world.bot.run(&["run", "--output=json", "-vv", "--config=settings.yaml", "--mirror", &mirror])
}

fn a_lost_reply_is_looked_up_and_nothing_is_written_twice(kind: Kind) {
    let losses: [fn() -> Reply; 2] = [Reply::cut, || Reply::new(504, "Gateway Timeout")];
    for lose in losses {
        let world = with_bump(kind);
        // Runs of `git push`: within one, curl itself repeats a request on a connection that broke.
        let pushes = world.forge.watch(("GET", "service=git-receive-pack"));
        let routes = [("POST", "/git-receive-pack"), ("POST", "/api/")];
        let [_, creates] = routes.map(|route| {
            world.forge.meddle(route, 1, move |attempt| {
                (attempt.serve)();
                lose()
            })
        });
        let report = run(&world, QUICK, &[], 1).exits(0).report();
        assert_eq!(report["automations"][0]["action"], "open");
        assert_eq!(
            report["automations"][0]["pullRequest"]["number"],
            world.only_open_pull().number
        );
        // One push is the branch's, and one the memory's.
        assert_eq!([pushes.count(), creates.count()], [2, 1]);
    }
}

#[test]
fn the_stand_ins_lose_replies() {
    a_lost_reply_is_looked_up_and_nothing_is_written_twice(Kind::GitHub);
    a_lost_reply_is_looked_up_and_nothing_is_written_twice(Kind::GitLab);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_loses_replies() {
    a_lost_reply_is_looked_up_and_nothing_is_written_twice(Kind::Gitea);
}

#[test]
fn a_create_is_not_sent_again_while_nothing_can_say_what_became_of_it() {
    let world = with_bump(Kind::GitHub);
    let forge = world.forge.clone();
    world.forge.before_next("POST", "/pulls", move || forge.fail("GET", "/pulls", 503));
    let posts = world.forge.meddle(("POST", "/pulls"), 1, |_| Reply::cut());
    run(&world, QUICK, &[], 1).exits(1).says("no answer from");
    assert_eq!(posts.count(), 1);
}

#[test]
fn every_step_survives_a_passing_fault() {
    let faults: [fn() -> Reply; 2] = [Reply::cut, || Reply::new(503, "")];
    for (kind, fault) in [Kind::GitHub, Kind::GitLab].into_iter().zip(faults) {
        let world = with_bump(kind);
        let edit = if kind == Kind::GitHub { "PATCH" } else { "PUT" };
        let steps = [
            ("GET", "service=git-upload-pack"),
            ("GET", "/user"),
            ("GET", "state="),
            ("POST", "/git-receive-pack"),
            ("POST", "/api/"),
            (edit, "/api/"),
        ];
        let tries = steps.map(|route| world.forge.meddle(route, 2, move |_| fault()));
        // The fetch, and not the listing of branches before it.
        let cut = AtomicBool::new(false);
        world.forge.meddle(("POST", "/git-upload-pack"), ALWAYS, move |attempt| {
            let fetches = String::from_utf8_lossy(&attempt.request.body).contains("command=fetch");
            if fetches && !cut.swap(true, Ordering::Relaxed) { fault() } else { (attempt.serve)() }
        });
        assert_eq!(run(&world, QUICK, &[], 1).exits(0).each("action"), ["open"]);
        world.registry.publish("web", "1.2.0");
        assert_eq!(run(&world, QUICK, &[], 1).exits(0).each("action"), ["update"]);
        assert!(tries.iter().all(|step| step.count() >= 3));
        assert!(world.only_open_pull().body.contains("1.2.0"));
    }
}

#[test]
fn a_host_that_hangs_is_given_up_for_all_its_repositories() {
    // It takes connections, and never reads them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap();
    let urls: Vec<_> = (0..40).map(|n| format!("http://{host}/acme/fleet-{n}")).collect();
    let world = with_bump(Kind::GitHub);
    let json = run(&world, "{}", &urls, 1).exits(1).says("is not asked again").json();
    assert_eq!(json["repositories"][40]["automations"][0]["action"], "open");
    silent.set_nonblocking(true).unwrap();
    assert!(silent.incoming().map_while(Result::ok).count() <= 17);
}

#[test]
fn so_is_one_whose_api_or_push_alone_hangs() {
    for route in [("GET", "/user"), ("POST", "/git-receive-pack")] {
        let world = with_bump(Kind::GitLab);
        let asked = world.forge.meddle(route, ALWAYS, |_| Reply::silence());
        run(&world, "{hostTimeout: 3s, pause: 1ms}", &[], 2).exits(1).says("retries.hostTimeout");
        assert!(asked.count() <= 2 && world.forge.pulls().is_empty());
    }
}

#[test]
fn an_outage_does_not_cost_the_cache() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    world.registry.publish("web", "1.2.0");
    world.forge.fail("POST", "/git-receive-pack", 502);
    run(&world, QUICK, &[], 1).exits(1).says("502").hides("empty cache");
}

#[test]
fn after_a_burst_writes_to_github_are_a_second_apart() {
    let names: Vec<_> = (0..10).map(|n| format!("app{n}/web.yaml")).collect();
    let automations = (0..10).map(|n| automation(&format!("a{n}"), &format!("app{n}"), ""));
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), app("web", "1.0.0"))).collect();
    files.push(("flux.yaml", policy("web") + &automations.collect::<String>()));
    let world = World::of(Kind::GitHub, &files);
    world.registry.publish("web", "1.1.0");
    let posts = world.forge.watch(("POST", "/pulls"));
    let clock = world.bot.skip_waits();
    world.run().outcome.exits(0);
    let times: Vec<_> = posts.times().into_iter().map(|time| clock.at(time)).collect();
    assert_eq!(times.len(), 10);
    assert!(times[7..].windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)));
}
