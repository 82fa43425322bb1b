//! The sweep: what an unchanged fleet costs, and that each kind of change still gets its pass.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::bot::{Bot, Outcome};
use crate::support::chat::Chat;
use crate::support::forge::{App, Check, Issue, Kind, State};
use crate::support::manifests::{app, policy};
use crate::support::served::{SECRET, Served};
use crate::support::world::{Person, World};

const FORGES: [Kind; 2] = [Kind::GitHub, Kind::GitLab];
const HOUR: Duration = Duration::from_secs(3600);

/// A world's repository, and ten more in which nothing is due.
struct Fleet {
    world: World,
    owner_of_idle: Person,
    top: String,
    more: Vec<String>,
}

impl Fleet {
    fn new(world: World, top: &str) -> Self {
        world.registry.publish("db", "1.0.0");
        let files = [("db.yaml", app("db", "1.0.0")), ("policy.yaml", policy("db"))];
        let owner_of_idle = Person::founds(&world.forge.add_sibling().1, &files);
        Self { more: world.forge.idle_fleet(), world, owner_of_idle, top: top.to_owned() }
    }

    fn settings(&self) -> String {
        let urls = [self.world.forge.repo_url()].into_iter().chain(self.more.clone());
        let entries =
            urls.map(|url| format!("- {{url: '{url}', forge: {}}}\n", self.world.forge.flag()));
        format!("{}\nrepositories:\n{}", self.top, String::from_iter(entries))
    }

    fn run(&self) -> Outcome {
        self.world.bot.write("bot.yaml", self.settings());
        self.world.forge.take_request_counts();
        let mirror = self.world.registry.as_mirror();
        self.world.bot.run(&[
            "run",
            "--config=bot.yaml",
            "--mirror",
            &mirror,
            "--output=json",
            "--log-format=json",
            "-v",
        ])
    }

    /// How many repositories got a whole pass.
    fn passes(&self) -> u64 {
        whole_passes(&self.run().exits(0))
    }

    /// The pass after a write finds nothing to do, and may learn of a dashboard or write the memory.
    #[track_caller]
    fn settle(&self) {
        assert!((0..4).any(|_| self.passes() == 0));
    }

    fn sets(&self, settings: &str) {
        self.world.person.pushes("main", &[(".imagebump.yaml", settings.to_owned())]);
    }
}

fn whole_passes(outcome: &Outcome) -> u64 {
    let line = outcome.stderr.lines().find(|line| line.contains("swept the repositories")).unwrap();
    let line: Value = serde_json::from_str(line).unwrap();
    line["swept"].as_u64().unwrap() - line["unchanged"].as_u64().unwrap()
}

#[test]
fn an_unchanged_fleet_costs_a_sweep_and_gives_the_same_report() {
    for (kind, requests) in [(Kind::GitHub, (1, 0)), (Kind::GitLab, (3, 22))] {
        let top = "defaults: {labels: [images], rules: [{match: other, ignore: [2.0.0]}]}";
        let fleet = Fleet::new(World::new(kind), top);
        fleet.world.person.pushes("main", &[("flux/spare.yaml", policy("spare"))]);
        fleet.world.registry.publish("web", "1.1.0");
        assert_eq!(fleet.passes(), 11);
        let whole = fleet.run().exits(0);
        assert_eq!(whole_passes(&whole), 1);
        let swept = fleet.run().exits(0);
        assert_eq!((whole_passes(&swept), fleet.world.forge.take_request_counts()), (0, requests));
        assert_eq!(swept.json(), whole.json());
    }
}

#[test]
fn each_change_on_the_forge_or_in_a_registry_gets_a_pass() {
    for kind in FORGES {
        let mut fleet = Fleet::new(World::new(kind), "");
        let world = fleet.world.clone();
        fleet.sets("dashboard: true");
        fleet.settle();
        world.person.creates("feature");
        assert_eq!(fleet.passes(), 0);

        world.registry.publish("web", "1.1.0");
        assert_eq!((fleet.passes(), world.open_pulls().len()), (1, 1));
        fleet.settle();
        world.forge.close(1);
        fleet.run().exits(0).says("declined in pull request 1");
        fleet.settle();
        fleet.run().says("declined in pull request 1");
        let issue = world.forge.issues().remove(0);
        world.forge.edit_issue(&Issue { body: issue.body.replace("[ ]", "[x]"), ..issue });
        assert_eq!((fleet.passes(), world.open_pulls().len()), (1, 1));
        fleet.settle();
        world.person.pushes("main", &[("apps/web.yaml", app("web", "1.1.0"))]);
        assert_eq!((fleet.passes(), world.open_pulls().len()), (1, 0));
        fleet.settle();

        fleet.owner_of_idle.pushes("main", &[]);
        assert_eq!(fleet.passes(), 10);
        fleet.top = "freeze: true".to_owned();
        assert_eq!(fleet.passes(), 11);
    }
}

#[test]
fn a_tag_that_moves_and_a_check_that_passes_are_seen() {
    let fleet = Fleet::new(World::new(Kind::GitHub), "");
    let world = &fleet.world;
    world.registry.publish("web", "1.0.1");
    fleet.settle();
    world.registry.publish_at("web", "1.0.1", "2024-05-05T00:00:00Z");
    assert_eq!(fleet.passes(), 1);

    fleet.sets("autoMerge: patch");
    world.forge.require_checks();
    assert_eq!([(); 3].map(|()| fleet.passes()), [1; 3]);
    world.forge.report(1, Check::Passed);
    fleet.passes();
    assert_eq!(world.forge.pulls()[0].state, State::Merged);
}

#[test]
fn a_failed_check_is_seen_once_a_chat_is_to_be_told_and_until_it_passes() {
    let (mut world, pull) = World::with_open_pull(Kind::GitHub);
    let chat = Chat::start();
    world.bot = world.bot.with("CHAT_URL", &chat.url);
    world.forge.report(pull.number, Check::Failed);
    let mut fleet = Fleet::new(world, "");
    fleet.settle();
    fleet.top = "notify: [{urlEnv: CHAT_URL}]".to_owned();
    let checks = || fleet.run().exits(0).report()["automations"][0]["checks"].clone();
    assert_eq!(checks(), "failed");
    fleet.world.forge.report(pull.number, Check::Passed);
    assert_eq!(checks(), "awaited");
}

#[test]
fn what_the_sweep_misses_is_never_unchanged() {
    let mut fleet = Fleet::new(World::new(Kind::GitHub), "retries: {tries: 1}");
    let world = fleet.world.clone();
    fleet.settle();
    world.forge.fail("POST", "/graphql", 502);
    let sweeps = world.forge.watch(("POST", "/graphql"));
    assert_eq!(fleet.passes(), 11);
    assert!(sweeps.count() <= 4);
    world.forge.heal();
    fleet.settle();

    world.registry.fail("web/tags", 503);
    assert_eq!([(); 2].map(|()| whole_passes(&fleet.run().exits(1))), [1; 2]);
    world.registry.heal();
    fleet.more.push(fleet.more[0].replace("idle-0", "deleted"));
    assert_eq!([(); 2].map(|()| whole_passes(&fleet.run().exits(1))), [2, 1]);
}

#[test]
#[ignore = "needs the programs of tests/run"]
fn real_libfaketime_a_hold_or_freeze_that_runs_out_and_the_slow_round_get_a_pass() {
    let fleet = Fleet::new(World::new(Kind::GitHub), "");
    let (world, clock) = (&fleet.world, fleet.world.bot.skip_waits());
    fleet.sets("minimumAge: 2h");
    world.registry.publish("web", "1.1.0");
    fleet.settle();
    clock.advance(HOUR);
    assert_eq!(fleet.passes(), 0);
    clock.advance(HOUR * 2);
    assert_eq!((fleet.passes(), world.open_pulls().len()), (1, 1));

    // To noon, at least three days later.
    clock.advance(HOUR * 108 - Duration::from_secs(clock.time().as_second() as u64 % 86_400));
    assert_eq!(fleet.passes(), 11);
    let today = clock.time().strftime("%Y-%m-%d").to_string();
    fleet.sets(&format!("freeze: [{{until: {today}}}]"));
    world.registry.publish("web", "1.2.0");
    fleet.settle();
    let offered = || world.person.sees(&world.only_open_pull().head, "apps/web.yaml");
    assert_eq!(offered(), "1.1.0");
    clock.advance(HOUR * 13);
    fleet.passes();
    assert_eq!(offered(), "1.2.0");
}

#[test]
fn an_app_sweeps_with_one_token_that_only_reads() {
    let bot =
        Bot::new().with("IMAGEBUMP_APP_ID", App::ID).with("IMAGEBUMP_APP_KEY", &App::private_key());
    let fleet = Fleet::new(World { bot, ..World::new(Kind::GitHub) }, "");
    let forge = &fleet.world.forge;
    forge.with_app(|app| {
        app.repositories.extend((0..10).map(|number| &*format!("idle-{number}").leak()))
    });
    fleet.settle();
    forge.with_app(|app| app.minted.clear());
    assert_eq!((fleet.passes(), forge.take_request_counts()), (0, (1, 0)));
    let minted = forge
        .with_app(|app| Vec::from_iter(app.minted.iter().map(|token| token.permissions.clone())));
    assert_eq!(minted, [json!({"contents": "read", "pull_requests": "read"})]);
}

/// The stand-in loses every note of a push, as GitLab may lose one.
#[test]
fn with_webhooks_gitlab_is_asked_for_no_refs_and_a_hook_gets_a_pass() {
    let fleet =
        Fleet::new(World::new(Kind::GitLab), "webhookSecretEnv: HOOK_SECRET\nschedule: '@yearly'");
    let world = &fleet.world;
    fleet.settle();
    world.forge.take_request_counts();
    let served =
        Served::ready(&world.bot, &fleet.settings(), &["--mirror", &world.registry.as_mirror()]);
    assert_eq!((served.settled_passes(), world.forge.take_request_counts()), (11, (3, 0)));

    world.person.pushes("main", &[("apps/web.yaml", app("web", "0.9.0"))]);
    let project =
        json!({"web_url": world.forge.repo_url(), "path_with_namespace": "acme/platform/fleet"});
    let event = json!({"object_kind": "push", "ref": "refs/heads/main", "project": project});
    served.post("/hooks/gitlab", &[("x-gitlab-token", SECRET)], &event.to_string());
    served.until("it has opened a pull request", |_| world.open_pulls().len() == 1);
}
