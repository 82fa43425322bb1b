//! Starting, schedules, signals and the bound on concurrency.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::{QUIET, announce, entry, ready, settings, stall, start};
use crate::registry::requests::page;
use crate::support::bot::Bot;
use crate::support::forge::Kind;
use crate::support::manifests::{app, policy};
use crate::support::served::{SECRET, Served};
use crate::support::world::World;

#[test]
fn the_first_pass_opens_a_pull_request_and_sigterm_exits_0() {
    let world = World::new(Kind::GitHub);
    world.registry.publish("web", "1.1.0");
    let mut served = ready(&world);
    assert_eq!(world.tags_on(&world.only_open_pull().head), ["1.1.0", "1.0.0"]);
    assert_eq!(served.get("/healthz").status, 200);
    let opened = &served.logged("opened a pull request")[0];
    assert_eq!(
        (&opened["level"], &opened["span"]["url"]),
        (&"INFO".into(), &world.forge.repo_url().into())
    );
    served.signal("TERM");
    assert_eq!(served.exit_code(), Some(0));
    assert!(!served.log().contains(&world.forge.token()));
}

#[test]
fn each_repository_has_its_own_schedule_and_time_zone() {
    let world = World::new(Kind::GitLab);
    let own = "branch: main, schedule: '15 9 * * 1', timeZone: Asia/Kolkata";
    let entries = entry(&world, "") + &entry(&world, own);
    let served = start(&world, &format!("timeZone: Asia/Tokyo\n{QUIET}repositories:\n{entries}"));
    assert_eq!(served.settled_passes(), 2);
    let next = |job: &serde_json::Value| {
        job["nextPass"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    };
    let jobs = served.jobs();
    assert_eq!(next(&jobs[0]).strftime("%m-%d %H:%M").to_string(), "02-28 15:00");
    assert_eq!(next(&jobs[1]).strftime("%a %H:%M").to_string(), "Mon 03:45");
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn the_schedule_brings_another_pass_under_real_libfaketime() {
    let world = World::new(Kind::GitLab);
    // The bot's clock starts just before a full minute.
    let second = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() % 60;
    world.bot.skip_waits().advance(Duration::from_secs(117 - second));
    world.registry.publish("web", "1.1.0");
    // The first pass does not see the new tag.
    let is_first = AtomicBool::new(true);
    world.registry.quirk(move |asked| {
        (asked.is("/web/tags/list") && is_first.swap(false, SeqCst)).then(|| page(None, &["1.0.0"]))
    });
    let mut served =
        start(&world, &format!("schedule: '* * * * *'\nrepositories:\n{}", entry(&world, "")));
    served.until("a pull request is open", |_| world.open_pulls().len() == 1);
    assert_eq!(world.registry.asked("/web/tags/list").len(), 2);
    served.signal("TERM");
    assert_eq!(served.exit_code(), Some(0));
}

#[test]
fn triggers_during_a_pass_give_exactly_one_more_even_during_the_first() {
    let world = World::new(Kind::GitHub);
    let (arrival, release) = stall(&world, "GET", "/pulls");
    let served = start(&world, &settings(&world));
    arrival.recv().unwrap();
    assert_eq!((served.get("/readyz").status, served.get("/healthz").status), (503, 200));
    let event = r#"{"events": [{"action": "push", "target": {"repository": "web", "tag": "2"}}]}"#;
    assert_eq!(served.post("/hooks/registry", &[("authorization", SECRET)], event).status, 202);
    release.send(()).unwrap();
    assert_eq!(served.settled_passes(), 2);
}

#[test]
fn a_triggered_pass_waits_for_the_one_that_runs() {
    let world = World::new(Kind::GitHub);
    let files = [("flux.yaml", policy("db")), ("db.yaml", app("db", "1.0.0"))];
    let witness = World::of(Kind::GitHub, &files);
    world.registry.publish("db", "1.0.0");
    let entries = [&world, &witness].map(|each| entry(each, "tokenEnv: IMAGEBUMP_TOKEN")).concat();
    let served = start(&world, &format!("{QUIET}repositories:\n{entries}"));
    assert_eq!(served.settled_passes(), 2);

    let (arrival, release) = stall(&world, "GET", "/pulls");
    announce(&served, "web");
    arrival.recv().unwrap();
    let listings = world.forge.watch(("GET", "/info/refs"));
    for name in ["web", "api", "web", "db"] {
        assert_eq!(announce(&served, name).body, "queued 1 job\n");
    }
    // The witness was triggered last, so by the end of its pass the other triggers are overdue.
    served.until("the witness has had its pass", |served| {
        served.metric("imagebump_passes_total") == 3
    });
    assert_eq!(listings.count(), 0, "a second pass began beside the first");
    release.send(()).unwrap();
    assert_eq!(served.settled_passes(), 5);
}

#[test]
fn sigterm_finishes_the_write_in_hand_and_starts_no_other() {
    let world = World::new(Kind::GitLab);
    let second = crate::support::manifests::automation("more", "./more", "");
    world
        .person
        .pushes("main", &[("flux/more.yaml", second), ("more/web.yaml", app("web", "1.0.0"))]);
    world.registry.publish("web", "1.1.0");
    let (arrival, release) = stall(&world, "POST", "git-receive-pack");
    let mut served = start(&world, &settings(&world));
    arrival.recv().unwrap();
    served.signal("TERM");
    served.until("it is stopping", |served| served.logged("stopping once").len() == 1);
    assert_eq!(served.get("/readyz").status, 503);
    release.send(()).unwrap();
    assert_eq!(served.exit_code(), Some(0));
    assert_eq!((world.forge.take_writes().len(), world.open_pulls().len()), (2, 1));
}

#[test]
fn sigterm_does_not_wait_for_a_read() {
    let world = World::new(Kind::GitHub);
    let (arrival, _never) = stall(&world, "GET", "/info/refs");
    let mut served = start(&world, &settings(&world));
    arrival.recv().unwrap();
    served.signal("TERM");
    assert_eq!(served.exit_code(), Some(0));
    assert!(served.logged("finished a pass").is_empty());
}

#[test]
fn sighup_takes_new_settings_and_keeps_the_old_when_they_are_bad() {
    let (world, other) = (World::new(Kind::GitHub), World::new(Kind::GitHub));
    let served = ready(&world);
    let good = settings(&other);
    for (bad, why) in [
        (good.replace("0 0 29 2 *", "0 0 30 2 *"), "that day never comes"),
        (good.replace("HOOK_SECRET", "UNSET"), "set UNSET"),
        (good.replace("forge:", "forgery:"), "unknown field `forgery`"),
        (format!("listen: localhost:0\n{good}"), "restart the bot"),
        (String::new(), "`repositories` is empty"),
    ] {
        served.reload(&bad);
        assert!(
            served.status()["settingsError"]["message"].as_str().unwrap().contains(why),
            "{why}"
        );
        assert_eq!(served.metric("imagebump_settings_valid"), 0);
    }
    assert!(served.get("/").body.contains("The last reload was refused"));
    world.registry.publish("web", "1.1.0");
    announce(&served, "web");
    assert_eq!((served.settled_passes(), world.open_pulls().len()), (2, 1));

    served.reload(&good);
    assert_eq!((served.settled_passes(), other.open_pulls().len()), (3, 1));
    let urls: Vec<_> = served.jobs().iter().map(|job| job["url"].clone()).collect();
    assert_eq!(
        (urls, served.metric("imagebump_settings_valid")),
        (vec![other.forge.repo_url().into()], 1)
    );
    assert_eq!(served.metric("imagebump_passes_total"), 1, "a removed repository keeps its series");
}

#[test]
fn concurrency_is_bounded_and_repositories_that_are_due_together_share_their_listings() {
    let files = [("flux.yaml", policy("web")), ("web.yaml", app("web", "1.0.0"))];
    let worlds = [(); 3].map(|()| World::of(Kind::GitHub, &files));
    let (now, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let order = Arc::new(Mutex::new(Vec::new()));
    for (position, world) in worlds.iter().enumerate() {
        let (now, most, order) = (now.clone(), most.clone(), order.clone());
        world.forge.meddle(("GET", "/api/"), usize::MAX, move |attempt| {
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            order.lock().unwrap().push(position);
            let reply = (attempt.serve)();
            now.fetch_sub(1, SeqCst);
            reply
        });
    }
    let entries: String = worlds.iter().map(|w| entry(w, "tokenEnv: IMAGEBUMP_TOKEN")).collect();
    let served = start(&worlds[0], &format!("concurrency: 1\n{QUIET}repositories:\n{entries}"));
    assert_eq!(served.settled_passes(), 3);
    assert_eq!((most.load(SeqCst), worlds[0].registry.asked("/tags/list").len()), (1, 1));
    let order = order.lock().unwrap();
    assert_eq!(order.chunk_by(|a, b| a == b).count(), 3, "passes were interleaved: {order:?}");
}

#[test]
fn a_dry_run_writes_nothing_and_shards_split_the_repositories() {
    let world = World::new(Kind::GitLab);
    world.registry.publish("web", "1.1.0");
    let actions = ["0/2", "1/2"].map(|shard| {
        let args = ["--dry-run", "--shard", shard, "--mirror", &world.registry.as_mirror()];
        let jobs = Served::ready(&world.bot, &settings(&world), &args).jobs();
        jobs.iter().map(|job| job["automations"][0]["action"].clone()).collect::<Vec<_>>()
    });
    assert_eq!((actions.concat(), world.forge.take_writes()), (vec!["open".into()], vec![]));
}

#[test]
fn bad_settings_stop_the_start_and_name_the_cause() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let bot = Bot::new().with("IMAGEBUMP_TOKEN", "t");
    for (line, why) in [
        (
            "schedule: '*/5 * * * * *'",
            "bot.yaml:2: schedule: `*/5 * * * * *` is no cron line: it needs five",
        ),
        ("\ntimeZone: Berlin", "bot.yaml:3: timeZone: `Berlin` is no IANA time zone"),
        ("retries:\n  tries: 1\n  pause: soon", "bot.yaml:4: retries.pause: expected a time"),
        ("listen: 8080", "`listen` is not HOST:PORT"),
        ("concurrency: 0", "nonzero"),
        ("statusTokenFile: absent", "the file that `statusTokenFile` names cannot be read"),
        (&format!("listen: {}", taken.local_addr().unwrap()), "set `listen` to a free port"),
    ] {
        bot.write(
            "bot.yaml",
            format!("repositories: [{{url: 'http://127.0.0.1:1/a/b', forge: gitea}}]\n{line}\n"),
        );
        bot.run(&["serve", "--config=bot.yaml"]).exits(2).says(why);
    }
    let complaint = bot.run(&["serve", "--config=absent.yaml", "--output=json"]).exits(2).stderr;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&complaint).unwrap()["code"], "settings");
}

#[test]
fn a_silent_host_holds_up_no_other_repository() {
    let (silent, world) = (World::new(Kind::GitHub), World::new(Kind::GitHub));
    world.registry.publish("web", "1.1.0");
    let (_arrival, release) = stall(&silent, "GET", "/info/refs");
    let entries = [&silent, &world].map(|one| entry(one, "tokenEnv: IMAGEBUMP_TOKEN")).concat();
    world.bot.skip_waits();
    let patient = "retries: {hostTimeout: 1h, requestTimeout: 1h}";
    let served = start(&world, &format!("{patient}\n{QUIET}repositories:\n{entries}"));
    served.until("a pull request is open", |_| world.open_pulls().len() == 1);
    // Its branches are read after this, so the tags that the other was given are too old for it.
    world.registry.publish("web", "1.2.0");
    release.send(()).unwrap();
    assert_eq!(served.settled_passes(), 2);
    assert_eq!(silent.tags_on(&silent.only_open_pull().head), ["1.2.0", "1.0.0"]);
}

#[test]
fn connections_that_stall_make_room_for_others() {
    use std::io::{Read, Write};
    let world = World::new(Kind::GitHub);
    let served = ready(&world);
    let stall = |_| {
        let mut socket = std::net::TcpStream::connect(&served.origin["http://".len()..]).unwrap();
        let head =
            "POST /hooks/github HTTP/1.1\r\nx-hub-signature-256: 0\r\ncontent-length: 9\r\n\r\n";
        socket.write_all(head.as_bytes()).unwrap();
        socket
    };
    let mut sockets: Vec<_> = (0..60).map(stall).collect();
    // Once it has taken these in, their time of grace ends.
    served.get("/healthz");
    served.clock.advance(Duration::from_secs(1));
    sockets.extend((0..10).map(stall));
    assert_eq!((served.get("/healthz").status, announce(&served, "web").status), (200, 202));
    assert_eq!(sockets[0].read(&mut [0]).unwrap_or(0), 0, "the oldest was not cut off");
}
