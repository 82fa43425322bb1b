//! A forge that needs time to take in a write.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::forge::{Check, Kind, Reply};
use crate::support::world::World;

fn no_branch() -> Value {
    json!({"message": {"source_branch": ["does not exist"]}})
}

fn locked() -> Value {
    json!({"message": "409 Conflict: Resource lock"})
}

/// Refuses the matching requests for so many seconds from the first.
fn lags(world: &World, route: (&str, &str), seconds: u64, (status, body): (u16, Value)) {
    let (clock, first) = (world.bot.skip_waits(), OnceLock::new());
    world.forge.meddle(route, usize::MAX, move |attempt| {
        let end = *first.get_or_init(|| clock.now()) + Duration::from_secs(seconds);
        if clock.now() < end { Reply::json(status, &body) } else { (attempt.serve)() }
    });
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn gitlab_gets_a_minute_to_see_a_branch_or_to_free_a_lock_with_real_libfaketime() {
    let world = World::new(Kind::GitLab);
    world.registry.publish("web", "1.1.0");
    lags(&world, ("POST", "/merge_requests"), 75, (400, no_branch()));
    world.run().outcome.exits(1).says("did not find the pushed branch within a minute");
    world.forge.heal();

    lags(&world, ("POST", "/merge_requests"), 40, (400, no_branch()));
    assert_eq!(world.run().outcome.exits(0).each("action"), ["open"]);

    world.registry.publish("web", "1.2.0");
    lags(&world, ("PUT", "/merge_requests"), 40, (409, locked()));
    assert_eq!(world.run().outcome.exits(0).each("action"), ["update"]);
    assert!(world.only_open_pull().body.contains("1.2.0"));
}

#[test]
fn github_gets_time_to_see_a_new_pull_request() {
    let world = World::new(Kind::GitHub);
    world.person.pushes("main", &[(".imagebump.yaml", "reviewers: [acme/Owners]".to_owned())]);
    world.registry.publish("web", "1.1.0");
    let errors = ["Could not resolve to a node with the global id of 'PR_kwDOAAAQBM4AAV-R'."];
    lags(&world, ("POST", "/requested_reviewers"), 3, (422, json!({"errors": errors})));
    assert!(world.run().outcome.exits(0).diagnostics().is_empty());
    assert_eq!(world.forge.attachments(1).teams.len(), 1);
}

#[test]
fn a_merge_that_meets_a_lock_or_a_limit_is_not_sent_again_on_old_facts() {
    let refusals: [(fn() -> Reply, i32); 2] = [
        (|| Reply::json(409, &locked()), 0),
        (|| Reply::new(429, "Retry later").with("retry-after", "30"), 1),
    ];
    for (refusal, code) in refusals {
        let world = World::new(Kind::GitLab);
        world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: minor".to_owned())]);
        world.forge.require_checks();
        world.registry.publish("web", "1.1.0");
        world.run().outcome.exits(0);
        world.run().outcome.exits(0);
        world.forge.report(1, Check::Passed);
        let merges = world.forge.meddle(("PUT", "/1/merge"), 1, move |_| refusal());
        world.run().outcome.exits(code);
        assert_eq!((merges.count(), world.forge.is_merged(1)), (1, false));
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn a_first_push_is_waited_for_and_told_from_pull_requests_that_are_off_on_real_gitea() {
    let world = World::new(Kind::Gitea);
    world.registry.publish("web", "1.1.0");
    let not_found = json!({"message": "not found"});
    world.forge.meddle(("GET", "/pulls"), 1, move |_| Reply::json(404, &not_found));
    let is_empty = AtomicBool::new(true);
    world.forge.meddle(("GET", "/api/v1/repos/"), usize::MAX, move |attempt| {
        let reply = (attempt.serve)();
        let mut body: Value = serde_json::from_slice(&reply.body).unwrap();
        if body.get("empty").is_none() || !is_empty.swap(false, Ordering::Relaxed) {
            return reply;
        }
        body["empty"] = json!(true);
        Reply::json(200, &body)
    });
    assert_eq!(world.run().outcome.exits(0).each("action"), ["open"]);

    world.forge.gitea("PATCH", "/repos/{owner}/fleet", json!({"has_pull_requests": false}));
    world.run().wrote(&[]).exits(1).says("turn on pull requests");
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn any_refusal_to_name_the_account_leads_to_the_search_on_real_gitea() {
    let (world, _) = World::with_open_pull(Kind::Gitea);
    let refusal = json!({"message": "token is limited to specific repositories"});
    world.forge.meddle(("GET", "/api/v1/user"), usize::MAX, move |_| Reply::json(403, &refusal));
    world.registry.publish("web", "1.2.0");
    assert_eq!(world.run().outcome.exits(0).each("action"), ["update"]);
}
