//! Webhooks from the real registry and the real Gitea.

use std::time::Instant;

use serde_json::json;

use super::{ready, settings};
use crate::support::distribution::Distribution;
use crate::support::forge::{Check, Kind, MergeStyle};
use crate::support::manifests::{ONE_X, app, policy_for};
use crate::support::served::{SECRET, Served};
use crate::support::world::World;

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_notifies_and_real_gitea_gets_the_pull_request() {
    let world = World::of(Kind::Gitea, &[("README.md", String::new())]);
    let served = Served::ready(&world.bot, &settings(&world), &[]);
    let (registry, _process) =
        Distribution::notifying(&format!("{}/hooks/registry", served.origin), SECRET);
    registry.publish("web", "1.0.0");
    let policy = policy_for("web", &format!("{}/web", registry.host()), ONE_X);
    world.person.pushes("main", &[("flux.yaml", policy), ("web.yaml", app("web", "1.0.0"))]);
    served.reload(&settings(&world));
    let passes = served.settled_passes();

    registry.publish("unused", "1.1.0");
    registry.publish("web", "1.1.0");
    let pushed = Instant::now();
    served.until("a pull request is open", |served| served.logged("opened a pull").len() == 1);
    // docs/reference/performance.md gives this figure.
    #[expect(clippy::print_stderr)]
    {
        eprintln!("from push to pull request: {:.2?}", pushed.elapsed());
    }
    assert_eq!(world.person.sees(&world.only_open_pull().head, "web.yaml"), "1.1.0");
    assert_eq!(served.settled_passes(), passes + 1, "the bot's own requests woke it");
    assert!(served.logged("refused a webhook").is_empty());
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_wakes_the_bot_for_people_and_not_for_the_bot() {
    let world = World::new(Kind::Gitea);
    world.forge.settle();
    let served = ready(&world);
    for content_type in ["json", "form"] {
        let config = json!({"url": format!("{}/hooks/gitea", served.origin), "content_type": content_type, "secret": SECRET});
        let hook = json!({"type": "gitea", "active": true, "events": ["push", "pull_request"], "config": config});
        world.forge.gitea("POST", "/repos/{owner}/fleet/hooks", hook);
    }
    let heard = |outcome: &str| {
        served.metric(&format!(r#"imagebump_webhooks_total{{sender="gitea",outcome="{outcome}""#))
    };

    world.registry.publish("web", "1.1.0");
    world.person.pushes("main", &[("README.md", "Hello".to_owned())]);
    served.until("the bot's push and pull request came back twice", |_| heard("ignored") >= 4);
    assert_eq!(heard("woke"), 2);

    world.forge.close(world.only_open_pull().number);
    served.until("the decline shows", |served| served.jobs()[0]["targets"][1]["state"] == "held");
    world.registry.publish("web", "1.2.0");
    world.person.pushes("main", &[("README.md", "Again".to_owned())]);
    served.until("another is open", |served| served.metric("imagebump_open_pull_requests") == 1);
    world.forge.merge(world.only_open_pull().number, MergeStyle::Squash, true);
    served.until("the merge shows", |served| served.jobs()[0]["targets"][1]["value"] == "1.2.0");
    assert_eq!(heard("refused"), 0);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_tells_of_a_passed_check_and_the_bot_merges() {
    let world = World::new(Kind::Gitea);
    world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: patch".to_owned())]);
    world.forge.require_checks();
    world.registry.publish("web", "1.0.1");
    let served = ready(&world);
    let config = json!({"url": format!("{}/hooks/gitea", served.origin), "content_type": "json", "secret": SECRET});
    let hook = json!({"type": "gitea", "active": true, "events": ["status"], "config": config});
    world.forge.gitea("POST", "/repos/{owner}/fleet/hooks", hook);
    served.settled_passes();

    let number = world.only_open_pull().number;
    world.forge.report(number, Check::Passed);
    served.until("it is merged", |_| world.forge.is_merged(number));
    assert_eq!(served.metric(r#"imagebump_webhooks_total{sender="gitea",outcome="woke""#), 1);
}
