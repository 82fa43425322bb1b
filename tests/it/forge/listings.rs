//! What other people's refs and pull requests cost a pass.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use crate::support::forge::{Git, Kind, Reply};
use crate::support::world::World;

const ALWAYS: usize = usize::MAX;

/// The bodies of the forge's replies to the bot's matching requests, from now on.
fn replies(world: &World, route: (&str, &str)) -> Arc<Mutex<Vec<String>>> {
    let bodies = Arc::new(Mutex::new(Vec::new()));
    let noted = bodies.clone();
    world.forge.meddle(route, ALWAYS, move |attempt| {
        let reply = (attempt.serve)();
        noted.lock().unwrap().push(String::from_utf8_lossy(&reply.body).into_owned());
        reply
    });
    bodies
}

#[test]
fn the_server_sends_only_head_the_branches_and_the_bots_refs() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    let folder = world.forge.local_remote().unwrap().folder;
    let tip = world.person.tip("main").unwrap();
    let packed: String = (0..20_000).map(|n| format!("{tip} refs/pull/9{n:05}/head\n")).collect();
    fs::write(format!("{folder}/packed-refs"), packed).unwrap();
    for name in ["refs/tags/v1", "refs/imagebump/other"] {
        Git::at(folder.as_ref()).run(&["update-ref", name, &tip]);
    }
    // This pass fetches the branch, so that the next is sent only the refs.
    world.run().wrote(&[]).exits(0);
    let sent = replies(&world, ("POST", "/git-upload-pack"));
    world.run().wrote(&[]).exits(0);
    let sent = sent.lock().unwrap().concat();
    assert!(sent.contains("refs/imagebump/other") && !sent.contains("refs/tags/"), "{sent}");
    assert!(sent.len() < 1000, "{sent}");
}

#[test]
fn refs_are_also_listed_in_the_old_protocol_and_where_git_is_told_to_go_instead() {
    for is_old in [true, false] {
        let (world, pull) = World::with_open_pull(Kind::GitHub);
        let (url, folder) = (world.forge.repo_url(), world.forge.local_remote().unwrap().folder);
        let elsewhere = format!("[url \"file://{folder}\"]\ninsteadOf = {url}\n");
        world
            .bot
            .write(".gitconfig", if is_old { "[protocol]\nversion = 0\n" } else { &elsewhere });
        let outcome = world.run().wrote(&[]).exits(0);
        assert_eq!(outcome.report()["automations"][0]["pullRequest"]["number"], pull.number);
    }
}

#[test]
fn over_ssh_the_server_sends_no_more_if_it_can_filter() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    let folder = world.forge.local_remote().unwrap().folder;
    Git::at(folder.as_ref()).run(&["tag", "unasked", "main"]);
    let path = format!("{}:{}", world.bot.path("bin").display(), std::env::var("PATH").unwrap());
    for (start, filters) in [("", true), ("unset GIT_PROTOCOL", false)] {
        let ssh = format!("#!/bin/sh\n{start}\ngit upload-pack '{folder}' | tee \"$HOME/sent\"\n");
        world.bot.write("bin/ssh", ssh);
        fs::set_permissions(world.bot.path("bin/ssh"), Permissions::from_mode(0o755)).unwrap();
        let (api, mirror) = (world.forge.api_url(), world.registry.as_mirror());
        let args =
            ["run", "--repo=git@127.0.0.1:acme/fleet.git", "--forge=github", "--output=json"];
        let args = [&args[..], &["--api-url", &api, "--mirror", &mirror]].concat();
        // The first pass also fetches.
        let [_, idle] = [(); 2].map(|()| world.bot.with("PATH", &path).run(&args).exits(0));
        assert_eq!(idle.each("action"), ["none"]);
        let sent = fs::read_to_string(world.bot.path("sent")).unwrap();
        assert_eq!(sent.contains("refs/tags/unasked"), !filters, "{sent}");
    }
}

#[test]
fn a_listing_of_refs_that_breaks_off_is_no_listing() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    world.forge.meddle(("POST", "/git-upload-pack"), ALWAYS, |attempt| {
        let whole = (attempt.serve)();
        Reply { body: whole.body.slice(..whole.body.len() - 4), ..whole }
    });
    let outcome = world.run_settings("retries: {pause: 1ms}", &[""]).wrote(&[]).exits(1);
    assert_eq!(outcome.diagnostics(), ["git"]);
}

#[test]
fn gitlab_never_sends_the_merge_requests_of_strangers() {
    let (world, pull) = World::with_open_pull(Kind::GitLab);
    let closed = world.forge.open_from_fork(&pull.head, "main", "Spam", "Spam");
    world.forge.close(closed);
    world.forge.open_from_fork("spam", "main", "Spam", "Spam");
    let sent = replies(&world, ("GET", "/merge_requests"));
    world.run().wrote(&[]).exits(0);
    world.forge.close(pull.number);
    world.run().wrote(&[]).exits(0).says("declined");
    assert!(!sent.lock().unwrap().concat().contains("Spam"));
}

/// Makes every listing of everyone's open pull requests larger than the bot reads.
fn flood(world: &World) {
    world.forge.meddle(("GET", "state=open"), ALWAYS, |attempt| {
        let filters = ["head", "poster", "author_username", "source_branch"];
        if filters.iter().any(|name| attempt.request.query().contains_key(*name)) {
            (attempt.serve)()
        } else {
            Reply::new(200, vec![b' '; 9 << 20])
        }
    });
}

fn a_flood_of_pull_requests_hides_none_of_the_bots(kind: Kind) -> World {
    let world = World::new(kind);
    flood(&world);
    let run = || world.run_settings("formerAuthors: [deleted-long-ago]", &[""]);
    world.registry.publish("web", "1.1.0");
    run().wrote(&["push", "open"]).exits(0);
    world.registry.publish("web", "1.2.0");
    run().wrote(&["push", "edit"]).exits(0);
    world
}

#[test]
fn a_flood_on_the_stand_ins_hides_no_pull_request_from_the_bots_branch() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let world = a_flood_of_pull_requests_hides_none_of_the_bots(kind);
        let pull = world.only_open_pull();
        world.forge.close(pull.number);
        world.forge.open(&pull.head, "main", "Mine", "");
        assert_eq!(world.run().wrote(&[]).exits(1).diagnostics(), ["foreign-pull-request"]);
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn a_flood_on_real_gitea() {
    a_flood_of_pull_requests_hides_none_of_the_bots(Kind::Gitea);
}

#[test]
fn many_pages_of_other_peoples_pull_requests_cost_one_more_request() {
    let (world, _) = World::with_open_pull(Kind::GitHub);
    for branch in ["a", "b", "c", "d", "e"] {
        world.forge.open_from_fork(branch, "main", "Other work", "");
    }
    world.forge.set_page_size(1);
    let listings = world.forge.watch(("GET", "state=open"));
    world.run().wrote(&[]).exits(0);
    assert_eq!(listings.count(), 2);
}

#[test]
fn every_request_to_an_api_names_the_program() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let world = World::new(kind);
        world.registry.publish("web", "1.1.0");
        let asked = ["GET", "POST"].map(|method| {
            world.forge.meddle((method, "/api/"), ALWAYS, |attempt| {
                let agents = Vec::from_iter(attempt.request.headers.get_all("user-agent"));
                assert_eq!(agents, [concat!("imagebump/", env!("CARGO_PKG_VERSION"))]);
                (attempt.serve)()
            })
        });
        world.run().wrote(&["push", "open"]).exits(0);
        assert!(asked.iter().all(|requests| requests.count() > 0));
    }
}
